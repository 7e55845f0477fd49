"""The engine's daily portfolio work: scheduled rebalances, then the monitored portfolios."""

from collections.abc import Callable, Mapping
from datetime import date
from functools import cache

from eigenwatch.arrays import Array
from eigenwatch.episodes import Episodes
from eigenwatch.events import Event
from eigenwatch.portfolio import rebalancer, watch
from eigenwatch.portfolio.schedule import Calendar
from eigenwatch.portfolio.settings import PortfolioConfig, RebalanceConfig
from eigenwatch.snapshot import Snapshot
from eigenwatch.state import State, Stateful


class Desk(Stateful):
    """What cannot be done becomes an alert: a portfolio's trouble never stops the engine."""

    STATE = ("_calendar", "_episodes")

    def __init__(
        self,
        portfolios: Mapping[str, PortfolioConfig],
        rebalances: Mapping[str, RebalanceConfig],
        sectors: Mapping[str, str],
    ) -> None:
        self._portfolios, self._rebalances, self._sectors = portfolios, rebalances, sectors
        self._calendar, self._episodes = Calendar(), Episodes()
        self._open_books()

    def _open_books(self) -> None:
        self._rebalancers = {
            name: rebalancer.Rebalancer(name, config, self._sectors, self._episodes)
            for name, config in self._rebalances.items()
        }
        self._watches = {
            name: watch.Watch(name, config, self._episodes)
            for name, config in self._portfolios.items()
        }
        self._may_have_orphans = True

    def observe(
        self,
        day: date,
        assets: tuple[str, ...],
        returns: Array,
        snapshot: Callable[[str | None], Snapshot],
    ) -> list[Event]:
        self._calendar.advance(day)
        events = self._close_orphans(day) if self._may_have_orphans else []
        if not (self._rebalancers or self._watches):
            return events
        snapshot = cache(snapshot)
        for job in self._rebalancers.values():
            today = snapshot(job.config.model)
            job.earn(assets, returns, today)
            events += job.trade(assets, returns, today, self._calendar.is_due(job.config.every))
        for name, config in self._portfolios.items():
            positions, model = config.positions, config.model
            if config.follows:
                job = self._rebalancers[config.follows]
                positions, model = job.book.holdings(), model or job.config.model
            events += self._watches[name].observe(assets, returns, snapshot(model), positions)
        return events

    def _close_orphans(self, day: date) -> list[Event]:
        """Ends the episodes of what has been removed from the config."""
        self._may_have_orphans = False
        events: list[Event] = []
        for kinds, owners in ((watch.KINDS, self._watches), (rebalancer.KINDS, self._rebalancers)):
            for kind in kinds:
                for name in sorted(set(self._episodes.subjects(kind)) - owners.keys()):
                    events += self._episodes.close(day, kind, name)
        return events

    def _books(self) -> dict[str, Stateful]:
        return {f"rebalance:{name}": job for name, job in self._rebalancers.items()} | {
            f"portfolio:{name}": job for name, job in self._watches.items()
        }

    def state(self) -> State:
        return super().state() | {key: book.state() for key, book in self._books().items()}

    def restore(self, state: State) -> None:
        """The config may have changed since: what is new in it starts afresh."""
        super().restore(state)
        self._open_books()
        for key, book in self._books().items():
            if key in state:
                book.restore(state[key])
