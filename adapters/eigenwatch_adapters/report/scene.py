"""Everything that a page shows of one day, with nothing from the days after it."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

from eigenwatch.config import Config
from eigenwatch.errors import InputError
from eigenwatch.portfolio.book import Book
from eigenwatch.portfolio.risk import Risk, portfolio_risk
from eigenwatch.portfolio.settings import PortfolioConfig
from eigenwatch.snapshot import Snapshot
from eigenwatch_adapters.store.database import Database
from eigenwatch_adapters.store.records import Series, StoredAlert

CHARTED = timedelta(days=3 * 365)
JUDGED_DAYS = 250  # of a portfolio's outcomes, as in the Basel traffic light


@dataclass(frozen=True, eq=False)
class Portfolio:
    name: str
    config: PortfolioConfig
    history: Series  # the judged days
    risk: Risk | None
    trouble: str = ""  # why there is no risk


@dataclass(frozen=True, eq=False)
class Scene:
    snapshot: Snapshot
    config: Config
    days: list[date]  # the trading days up to the snapshot's
    last_day: date  # the database's last trading day
    health: Series
    stability: Series
    alerts: list[StoredAlert]  # oldest first; one that ended later counts as open
    portfolios: list[Portfolio]

    @property
    def day(self) -> date:
        return self.snapshot.as_of

    def alerts_of(self, family: str) -> list[StoredAlert]:
        return [alert for alert in self.alerts if alert.kind.startswith(f"{family}.")]


def read_scene(database: Database, as_of: date | None = None, model: str | None = None) -> Scene:
    database = database.at()
    snapshot = database.snapshot(as_of, model)
    day, all_days = snapshot.as_of, database.trading_days()
    days, last_day = all_days[: all_days.index(day) + 1], all_days[-1]
    is_latest = day == last_day
    config = database.config()
    if not is_latest:
        then = database.stored_config(database.day_configs(day, day)[day])
        config = then.model_copy(update={"sectors": then.sectors or config.sectors})
    return Scene(
        snapshot=snapshot,
        config=config,
        days=days,
        last_day=last_day,
        health=database.health(snapshot.model, day - CHARTED, day),
        stability=database.measures("stability", None, day),
        # A late feed is reported after the last day that it delivered.
        alerts=database.alerts() if is_latest else _alerts_by(database, day),
        portfolios=[
            _portfolio(database, config, name, snapshot, days[-JUDGED_DAYS:][0])
            for name in config.portfolios
        ],
    )


def _alerts_by(database: Database, day: date) -> list[StoredAlert]:
    return [
        replace(alert, closed=None) if alert.closed and alert.closed > day else alert
        for alert in database.alerts(None, day)
    ]


def _portfolio(
    database: Database, config: Config, name: str, shown: Snapshot, first: date
) -> Portfolio:
    book, day = config.portfolios[name], shown.as_of
    history = database.measures(f"portfolio:{name}", first, day)
    followed = config.rebalances[book.follows].model if book.follows else None
    model = book.model or followed or next(iter(config.models))
    try:
        snapshot = shown if model == shown.model else database.snapshot(day, model)
        risk = portfolio_risk(
            snapshot,
            _holdings(database, book.follows, snapshot) if book.follows else book.positions,
            amounts=book.amounts,
            benchmark=book.benchmark,
            sectors=config.sectors,
            proxies=book.proxies,
            confidence=book.confidence,
        )
    except InputError as error:
        return Portfolio(name, book, history, None, str(error))
    return Portfolio(name, book, history, risk)


def _holdings(database: Database, rebalance: str, snapshot: Snapshot) -> dict[str, float]:
    """The last scheduled weights, drifted with prices since."""
    day = snapshot.as_of
    issued = database.rebalances(rebalance, None, day, limit=1)
    if issued and not issued[0].scheduled:
        issued = [one for one in database.rebalances(rebalance, None, day) if one.scheduled]
    if not issued:
        raise InputError(f"It follows the rebalance {rebalance}, which has not traded yet.")
    book, last = Book(), issued[-1]
    book.assets, book.weights = last.assets, last.weights
    since = set(database.trading_days(last.day, day)) - {last.day}
    for entry in database.journal(last.day, day):
        if entry.day in since:
            book.earn(entry.assets, entry.values)
    book.follow(snapshot.assets)
    return book.holdings()
