"""The demo: a simulated market with a planted break, replayed and backtested."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from eigenwatch.config import Config
from eigenwatch.errors import InputError
from eigenwatch.estimation.settings import ModelConfig
from eigenwatch.portfolio.settings import PortfolioConfig, RebalanceConfig
from eigenwatch_adapters.backtest import Backtest, backtest
from eigenwatch_adapters.report import comparison
from eigenwatch_adapters.report.blocks import Page, spoken
from eigenwatch_adapters.report.overview import overview
from eigenwatch_adapters.runner import Progress, Runner
from eigenwatch_adapters.sources.panel import Panel
from eigenwatch_adapters.sources.simulated import SimulatedMarket, simulate_market
from eigenwatch_adapters.store.connection import Location
from eigenwatch_adapters.store.database import Database, open_database

MODELS = {
    "default": ModelConfig(),
    "rolling": ModelConfig.plain(window=250),
    "ewma": ModelConfig.plain(half_lives=(90,)),
}
UNCLEANED = {
    f"{name}-raw": MODELS[name].model_copy(update={"cleaner": "none"})
    for name in ("rolling", "ewma")
}

_MARK = "demo"


def demo_market() -> SimulatedMarket:
    return simulate_market(150, 750, movers=30, break_row=700)


def replay(market: SimulatedMarket, db: str, progress: Progress) -> None:
    """Fills a new database, or finishes one that the demo began. Any other is left alone."""
    path = Location(db).path
    if path is None:
        raise InputError("The demo runs on a SQLite file of its own. Give --db a new file name.")
    if path.exists() and not _is_demo(path, market.panel):
        raise InputError(
            f"{db} holds data that is not the demo's, so it was left alone. "
            "Give --db a new file name."
        )
    with Runner(db, _config(market), progress=progress) as runner:
        runner.remember(_MARK, True)
        runner.ingest(market.panel)


def compare_models(market: SimulatedMarket) -> Backtest:
    return backtest(market.panel, MODELS | UNCLEANED)


def demo_page(market: SimulatedMarket, database: Database, models: Backtest) -> Page:
    """The dashboard as on the market's last evening, with the backtest before the data checks."""
    assert market.break_day is not None
    page = overview(database, today=market.panel.days[-1])
    *first, data = page.sections
    return replace(
        page,
        subtitle=f"{page.subtitle}. A simulated market: {len(market.movers)} assets were made to "
        f"change sector on {spoken(market.break_day)}.",
        sections=[*first, comparison.section(models), data],
    )


def _config(market: SimulatedMarket) -> Config:
    equal_weights = dict.fromkeys(market.panel.assets, 1 / len(market.panel.assets))
    return Config(
        models=MODELS,
        sectors=market.sectors,
        rebalances={"monthly": RebalanceConfig()},
        portfolios={
            "equal-weight": PortfolioConfig(positions=equal_weights),
            "minimum-variance": PortfolioConfig(follows="monthly"),
        },
    )


def _is_demo(path: Path, panel: Panel) -> bool:
    try:
        with open_database(path) as database:
            return bool(database.memo(_MARK)) and _holds_start_of(database, panel)
    except InputError:
        return False


def _holds_start_of(database: Database, panel: Panel) -> bool:
    stored = database.returns()
    start = panel.rows(slice(len(stored.days)))
    return not stored.days or (
        (stored.days, stored.assets) == (start.days, start.assets)
        and np.array_equal(stored.returns, start.returns)
    )
