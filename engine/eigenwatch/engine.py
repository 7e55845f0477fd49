"""The engine: one day's returns in, events out."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date

import numpy as np
from numpy.typing import ArrayLike

from eigenwatch.config import Config
from eigenwatch.errors import InputError
from eigenwatch.estimation.model import Model
from eigenwatch.estimation.universe import Move, Universe
from eigenwatch.events import Cleaned, Event, Holiday
from eigenwatch.monitoring.stability_monitor import StabilityMonitor
from eigenwatch.portfolio.desk import Desk
from eigenwatch.snapshot import Snapshot
from eigenwatch.state import State

ALGORITHM_VERSION = 1


class Engine:
    def __init__(self, config: Config | None = None) -> None:
        self.config = config = config or Config()
        self.last_day: date | None = None
        self._universe = Universe()
        self._models = {name: Model(name, model) for name, model in config.models.items()}
        self._monitor = StabilityMonitor(config.stability, config.sectors)
        self._desk = Desk(config.portfolios, config.rebalances, config.sectors)
        self._sums, self._weights = np.zeros((2, 0)), np.zeros((2, 0))

    @property
    def ready(self) -> bool:
        return all(model.cleaning for model in self._models.values())

    def _move(self, move: Move) -> None:
        self._sums, self._weights = move.vectors(self._sums), move.vectors(self._weights)
        for model in self._models.values():
            model.move(move)

    def _volatility(self) -> np.ndarray:
        variance = (self._sums / np.maximum(self._weights, 1e-300)).mean(axis=0)
        return np.sqrt(np.where(variance > 0, variance, variance.max() or 1.0))

    def ingest(
        self,
        day: date,
        returns: Mapping[str, float] | ArrayLike,
        assets: Sequence[str] | None = None,
        *,
        spanning: Collection[str] = (),
    ) -> list[Event]:
        if self.last_day and day <= self.last_day:
            raise InputError(f"{day} is not after {self.last_day}. Give days in order.")
        if isinstance(returns, Mapping):
            assets, returns = tuple(returns), list(returns.values())
        values, universe = np.asarray(returns, dtype=float), self._universe
        columns = universe.columns(day, tuple(assets))
        if (bad := np.flatnonzero(np.isinf(values) | (values < -1))).size:
            raise InputError(f"{day}: {assets[bad[0]]} has a return of {values[bad[0]]}.")
        self.last_day = day
        if not universe.is_trading_day(values):
            universe.holidays_running += 1
            return [Holiday(day)]
        universe.holidays_running = 0
        if newcomers := columns.newcomers(values):
            self._move(universe.change([*universe.assets, *newcomers]))
        universe.advance(~np.isnan(universe.columns(day, columns.assets).align(values)))
        if (gone := universe.leavers()).any():
            self._move(universe.change([a for a, g in zip(universe.assets, gone) if not g]))
        row = universe.columns(day, columns.assets).align(values)
        volatility, usable = self._volatility(), np.abs(row) >= 0
        young = universe.history() <= 10
        z = row / volatility
        cap = 4 * max(1, np.median(np.abs(z[usable])) / 0.7)
        z = np.clip(z, -cap, cap)
        decay = 0.5 ** (1 / np.array([[20.0], [80.0]]))
        square = np.where(young, row, z * volatility) ** 2
        self._sums = np.where(row != 0, np.where(usable, decay * self._sums + square, self._sums), self._sums)
        self._weights = np.where(usable & (row != 0), decay * self._weights + 1, self._weights)
        z[young] = np.nan
        events: list[Event] = []
        members = np.flatnonzero(universe.history() >= 40)
        for model in self._models.values():
            model.update(row, z)
            stale = not model.cleaning or len(model.members) < len(model.cleaning.assets)
            if len(members) and (stale or universe.days % model.config.clean_every == 0):
                events.append(Cleaned(day, model.name, model.clean(day, universe.assets, members)))
        if self.config.stability.enabled:
            events += self._monitor.observe(day, universe.assets, z)
        if self.ready:
            events += self._desk.observe(day, universe.assets, row, self.snapshot)
        return events

    def snapshot(self, model: str | None = None) -> Snapshot:
        if not self.ready:
            raise InputError("No snapshot yet: the engine needs 40 days.")
        chosen = self._models[model or next(iter(self._models))]
        coverage = (self._universe.last_seen[chosen.members] == self._universe.days).mean()
        return chosen.snapshot(self.last_day, self._volatility(), float(coverage))

    def state(self) -> State:
        return {
            "last_day": self.last_day,
            "universe": self._universe.state(),
            "models": {name: model.state() for name, model in self._models.items()},
            "monitor": self._monitor.state(),
            "desk": self._desk.state(),
            "volatility": [self._sums, self._weights],
        }

    def restore(self, state: State) -> None:
        self.last_day = state["last_day"]
        self._universe.restore(state["universe"])
        for name, model in self._models.items():
            model.restore(state["models"][name])
        self._monitor.restore(state["monitor"])
        self._desk.restore(state["desk"])
        self._sums, self._weights = state["volatility"]
