"""Alerts when the market's correlation structure moves."""

from collections.abc import Mapping
from datetime import date

from eigenwatch.arrays import Array
from eigenwatch.events import Event
from eigenwatch.monitoring.settings import StabilityConfig
from eigenwatch.state import Stateful


class StabilityMonitor(Stateful):
    STATE = ("_days",)

    def __init__(self, config: StabilityConfig, sectors: Mapping[str, str]) -> None:
        self._config, self._sectors = config, sectors
        self._days = 0

    def observe(self, day: date, assets: tuple[str, ...], surprises: Array) -> list[Event]:
        self._days += 1
        return []
