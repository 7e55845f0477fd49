"""The engine: one day's returns in, events out."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date

import numpy as np
from numpy.typing import ArrayLike

from eigenwatch.arrays import Array, Mask
from eigenwatch.checks import check_day, check_size, named_returns
from eigenwatch.config import Config
from eigenwatch.errors import InputError
from eigenwatch.estimation.model import Model
from eigenwatch.estimation.sample import Sample
from eigenwatch.estimation.screen import Observation, Screen
from eigenwatch.estimation.universe import RETURNS_TO_JOIN, Universe
from eigenwatch.events import Cleaned, Event, Holiday
from eigenwatch.monitoring.data_checks import DataChecks
from eigenwatch.monitoring.stability_monitor import StabilityMonitor
from eigenwatch.portfolio.desk import Desk
from eigenwatch.snapshot import Snapshot
from eigenwatch.state import State, Stateful
from eigenwatch.threads import threads_for

# Raised whenever the same config and days would give other numbers.
ALGORITHM_VERSION = 1


class Engine(Stateful):
    """A deterministic function of its config and the days that it has seen."""

    STATE = ("last_day", "_as_of", "_universe", "_screen", "_checks", "_stability", "_desk")

    def __init__(self, config: Config | None = None) -> None:
        self.config = config = config or Config()
        self.last_day: date | None = None
        self._as_of: date | None = None  # the last trading day
        self._universe = Universe()
        self._screen = Screen()
        self._checks = DataChecks()
        self._stability = StabilityMonitor(config.stability, config.sectors)
        self._desk = Desk(config.portfolios, config.rebalances, config.sectors)
        self._snapshots: dict[str, Snapshot] = {}

        self._samples: dict[str, Sample] = {}  # under the first name, in sorted order, to use each
        self._models: dict[str, Model] = {}
        owners: dict[object, str] = {}
        for name, model in sorted(config.models.items()):
            if (owner := owners.setdefault(model.sample_key() or name, name)) == name:
                self._samples[name] = Sample(model)
            self._models[name] = Model(name, model, self._samples[owner])

    def ingest(
        self,
        day: date,
        returns: Mapping[str, float | None] | ArrayLike,
        assets: Sequence[str] | None = None,
        *,
        spanning: Collection[str] = (),
    ) -> list[Event]:
        """Takes a day's simple returns, by name or as an array beside its `assets`.

        NaN, None or absence means no return. The returns of the `spanning` assets cover a gap of
        several days: they count in profit and loss, and not as one day's volatility.
        Bad input raises `InputError` and changes nothing.
        """
        day = check_day(day, self.last_day)
        names, values = named_returns(day, returns, assets)
        universe = self._universe
        columns = universe.columns(day, names)
        newcomers = columns.newcomers(values)
        check_size(day, len(universe.assets) + len(newcomers))

        self.last_day = day
        moved = np.abs(values) > 0
        if not universe.opens(int(np.count_nonzero(moved))):
            return self._holiday(day, [str(names[i]) for i in np.flatnonzero(moved)])
        self._as_of, self._snapshots = day, {}
        if newcomers:
            self._change_universe({*universe.assets, *newcomers})
            columns = universe.columns(day, names)
        with threads_for(len(universe.assets)):
            return self._trade(day, columns.align(values), spanning)

    @property
    def ready(self) -> bool:
        """Whether there are snapshots."""
        return all(model.cleaning for model in self._models.values())

    def snapshot(self, model: str | None = None) -> Snapshot:
        """The forecast for the day after the last trading day; by default the first model's."""
        name = next(iter(self.config.models)) if model is None else model
        if name not in self._snapshots:
            if name not in self._models:
                raise InputError(f"There is no model {name!r}, only {', '.join(self._models)}.")
            if self._as_of is None or not self._models[name].cleaning:
                raise InputError(
                    f"There is no snapshot yet: an asset needs {RETURNS_TO_JOIN} trading days of "
                    f"returns, and the engine has seen {self._universe.days} days."
                )
            self._snapshots[name] = self._models[name].snapshot(self._as_of, self._universe)
        return self._snapshots[name]

    def state(self) -> State:
        """A checkpoint as plain data, from which `restore` goes on with the same numbers."""
        return super().state() | {
            "samples": {name: sample.state() for name, sample in self._samples.items()},
            "models": {name: model.state() for name, model in self._models.items()},
        }

    def restore(self, state: State) -> None:
        """Takes up a checkpoint that was made with the same models."""
        if set(state["models"]) != set(self._models):
            raise InputError(f"The checkpoint is of other models: {', '.join(state['models'])}.")
        super().restore(state)
        for name, sample in self._samples.items():
            sample.restore(state["samples"][name])
        for name, model in self._models.items():
            model.restore(state["models"][name])
        self._snapshots = {}

    def _holiday(self, day: date, moved: list[str]) -> list[Event]:
        events: list[Event] = [Holiday(day)]
        if self.config.data_checks:
            events += self._checks.holiday(day, moved, max(len(self._universe.assets), len(moved)))
        return events

    def _trade(self, day: date, returns: Array, spanning: Collection[str]) -> list[Event]:
        universe, assets = self._universe, self._universe.assets
        seen = self._observe(returns, spanning)
        for sample in self._samples.values():
            sample.add(seen)
        for model in self._models.values():
            model.score()

        events = self._checks.observe(day, assets, seen) if self.config.data_checks else []
        if self.config.stability.enabled:
            events += self._stability.observe(day, assets, seen.surprises)
        if leavers := universe.leavers():
            self._change_universe(set(assets) - leavers)
        for model in self._models.values():
            if cleaning := model.advance(day, universe):
                events.append(Cleaned(day, model.name, cleaning))
        if self.ready:
            events += self._desk.observe(day, assets, returns, self.snapshot)
        return events

    def _observe(self, returns: Array, spanning: Collection[str]) -> Observation:
        universe = self._universe
        missing: Mask | None = np.isnan(returns) if np.isnan(returns.dot(returns)) else None
        universe.advance(missing)
        if spanning:
            returns = np.where(np.isin(universe.assets, list(spanning)), np.nan, returns)
            missing = np.isnan(returns)
        return self._screen.observe(returns, missing, universe.joined, universe.days)

    def _change_universe(self, assets: set[str]) -> None:
        move = self._universe.change(assets)
        self._screen.move(move)
        for sample in self._samples.values():
            sample.move(move)
        for model in self._models.values():
            model.move(move)
