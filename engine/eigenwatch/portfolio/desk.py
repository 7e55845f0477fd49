"""The engine's daily portfolio work."""

from collections.abc import Callable, Mapping
from datetime import date

from eigenwatch.arrays import Array
from eigenwatch.events import Event
from eigenwatch.portfolio.schedule import Calendar
from eigenwatch.portfolio.settings import PortfolioConfig, RebalanceConfig
from eigenwatch.snapshot import Snapshot
from eigenwatch.state import Stateful


class Desk(Stateful):
    STATE = ("_calendar",)

    def __init__(
        self,
        portfolios: Mapping[str, PortfolioConfig],
        rebalances: Mapping[str, RebalanceConfig],
        sectors: Mapping[str, str],
    ) -> None:
        self._calendar = Calendar()

    def observe(
        self,
        day: date,
        assets: tuple[str, ...],
        returns: Array,
        snapshot: Callable[[str | None], Snapshot],
    ) -> list[Event]:
        self._calendar.advance(day)
        return []
