"""Alerts when the market's correlation structure moves."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from datetime import date

import numpy as np

from eigenwatch.arrays import Array, Index, Mask, Singles
from eigenwatch.episodes import Episodes
from eigenwatch.estimation.universe import Move
from eigenwatch.events import Event, Measured
from eigenwatch.monitoring.baseline import Baseline
from eigenwatch.monitoring.drifting import DriftEvidence
from eigenwatch.monitoring.episode import Episode
from eigenwatch.monitoring.explanation import explain
from eigenwatch.monitoring.modes import Modes, level_days
from eigenwatch.monitoring.settings import StabilityConfig
from eigenwatch.monitoring.window import Window
from eigenwatch.state import State, Stateful

RECENT_DAYS, REFERENCE_DAYS, SHORTEST_REFERENCE = 30, 250, 60
READ_EVERY, REFIT_EVERY, TEST_DRIFT_EVERY = 5, 30, 60
RECENT_COVERAGE, REFERENCE_COVERAGE = 0.5, 0.6  # the share of days that an asset must have


class StabilityMonitor(Stateful):
    """Every few days, compares the last 30 with the top modes of the year before them."""

    STATE = (
        "_assets",
        "_count",
        "_pending",
        "_days",
        "_members",
        "_baseline",
        "_drift",
        "_episode",
        "_episodes",
    )

    def __init__(self, config: StabilityConfig, sectors: Mapping[str, str]) -> None:
        self._sectors = sectors
        self._assets: tuple[str, ...] = ()
        self._count = 0
        self._pending = np.zeros((0, 0))  # as they came, since the last reading
        self._days: Singles = np.zeros((0, 0), dtype=np.float32)  # levelled
        self._members: Index = np.zeros(0, dtype=np.intp)  # the assets that the modes cover
        self._modes: Modes | None = None
        self._baseline = Baseline(config.alerts_per_year)
        self._drift = DriftEvidence()
        self._episode = Episode()
        self._episodes = Episodes()

    def observe(self, day: date, assets: tuple[str, ...], surprises: Array) -> list[Event]:
        """Takes one trading day's returns, each over its volatility forecast; NaN for none."""
        if assets is not self._assets:
            self._realign(assets)
        self._pending[self._count % READ_EVERY] = surprises
        self._count += 1
        if self._count % READ_EVERY or not assets:
            return []
        kept = self._days[READ_EVERY - RECENT_DAYS - REFERENCE_DAYS :]
        self._days = np.concatenate([kept, level_days(self._pending)], dtype=np.float32)
        if len(self._days) < RECENT_DAYS + SHORTEST_REFERENCE:
            return []
        return self._read(day)

    def state(self) -> State:
        return super().state() | {"_modes": self._modes and asdict(self._modes)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._modes = state["_modes"] and Modes(**state["_modes"])

    def _realign(self, assets: tuple[str, ...]) -> None:
        before, self._assets = tuple(self._assets), assets
        if assets == before and len(self._pending):
            return
        position = {asset: i for i, asset in enumerate(before)}
        move = Move(np.array([position.get(asset, -1) for asset in assets], dtype=np.intp))
        pending = self._pending if len(self._pending) else np.zeros((READ_EVERY, 0))
        self._pending, self._days = move.vectors(pending, np.nan), move.vectors(self._days, np.nan)
        position = {asset: i for i, asset in enumerate(assets)}
        self._members = np.array([position.get(before[i], -1) for i in self._members], np.intp)
        if (self._members < 0).any():
            self._members, self._modes = self._members[:0], None

    def _read(self, day: date) -> list[Event]:
        if due := self._count % REFIT_EVERY == 0:
            self._baseline.close_block(drifts=self._drift.convincing)
        recent = self._days[-RECENT_DAYS:].take(self._members, axis=1)
        fading = math.isnan(recent.sum()) and not _covered(recent, RECENT_COVERAGE).all()
        if due or fading or self._modes is None:
            self._refit()
            recent = self._days[-RECENT_DAYS:].take(self._members, axis=1)
        if self._modes is None:
            ended, self._episode = self._episode.statistic, Episode()
            return self._episodes.close(day, f"stability.{ended}")
        if self._count % TEST_DRIFT_EVERY == 0:
            self._drift.add(self._days.take(self._members, axis=1), self._modes)
        window = Window(recent, self._modes)
        scores = self._baseline.score(window.statistics())
        if scores is None:
            return []

        threshold, earlier = self._baseline.threshold, self._episode.statistic
        values = scores | {"threshold": threshold, "share_of_variance": window.shares()[1]}
        events: list[Event] = [Measured(day, "stability", values)]
        starts = self._episode.advance(scores, threshold, drifts=self._baseline.drifts)
        statistic = self._episode.statistic
        if earlier and (starts or not statistic):
            events += self._episodes.close(day, f"stability.{earlier}")
        if starts and statistic:
            names = [self._assets[i] for i in self._members]
            alert = explain(day, statistic, values, window, names, self._sectors)
            events += self._episodes.open(alert)
        return events

    def _refit(self) -> None:
        reference, recent = self._days[:-RECENT_DAYS], self._days[-RECENT_DAYS:]
        covered = _covered(reference, REFERENCE_COVERAGE) & _covered(recent, RECENT_COVERAGE)
        self._members, self._modes = np.flatnonzero(covered), None
        if len(self._members) > 1:
            self._modes = Modes.fit(reference.take(self._members, axis=1))


def _covered(days: Singles, share: float) -> Mask:
    """Which assets have a value on at least this share of the days."""
    covered: Mask = np.isnan(days).sum(axis=0, dtype=np.int16) <= (1 - share) * len(days)
    return covered
