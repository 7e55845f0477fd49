"""One portfolio, day after day: its forecast, what came of it, and its limits."""

from collections.abc import Mapping
from datetime import date

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.episodes import Episodes
from eigenwatch.errors import InputError
from eigenwatch.events import Alert, Event, Measured
from eigenwatch.portfolio.book import Book
from eigenwatch.portfolio.positions import UnknownAssetsError, match
from eigenwatch.portfolio.risk import benchmark_exposure, volatility_of
from eigenwatch.portfolio.settings import PortfolioConfig
from eigenwatch.portfolio.tails import ANNUAL, chance_of_at_least, coverage_p_value, tail_multiples
from eigenwatch.snapshot import Snapshot
from eigenwatch.state import State, Stateful

KINDS = ("risk.position", "risk.coverage", "risk.volatility", "risk.var", "risk.tracking_error")
_RECENT_DAYS = 250
_CLOSE_BELOW = 0.95  # of a limit, so that a figure which hovers there is one episode


class Watch(Stateful):
    STATE = ("_book", "_forecast", "_confidence", "_days", "_breaches", "_recent")

    def __init__(self, name: str, config: PortfolioConfig, episodes: Episodes) -> None:
        self._name, self._config, self._episodes = name, config, episodes
        self._multiples = tail_multiples(config.confidence)
        self._book = Book()  # as at the last forecast
        self._forecast: dict[str, float] = {}
        self._matched: tuple[tuple[str, ...], Mapping[str, float], Array, Array | None] | None
        self._matched = None
        self._start_counting()

    def _start_counting(self) -> None:
        self._confidence = self._config.confidence
        self._days = self._breaches = 0
        self._recent: list[int] = []  # the day counts of the latest breaches

    def restore(self, state: State) -> None:
        super().restore(state)
        self._recent = list(self._recent)
        if self._confidence != self._config.confidence:
            self._forecast = {}
            self._start_counting()

    def observe(
        self,
        assets: tuple[str, ...],
        returns: Array,
        snapshot: Snapshot,
        positions: Mapping[str, float],
    ) -> list[Event]:
        day = snapshot.as_of
        outcome = self._outcome(assets, returns) if self._forecast else {}
        events = self._check_coverage(day) if outcome else []
        self._forecast = {}
        try:
            exposure, benchmark = self._exposures(snapshot, positions)
        except InputError as error:
            unknown = error.assets if isinstance(error, UnknownAssetsError) else ()
            message = f"Portfolio {self._name} has no risk forecast. {error}"
            events += self._episodes.open(
                Alert(day, "risk.position", unknown, message, "critical", self._name)
            )
        else:
            events += self._episodes.close(day, "risk.position", self._name)
            if exposure.any():
                events += self._predict(snapshot, exposure, benchmark)
        if values := self._forecast | outcome:
            events.append(Measured(day, f"portfolio:{self._name}", values))
        return events

    def _exposures(
        self, snapshot: Snapshot, positions: Mapping[str, float]
    ) -> tuple[Array, Array | None]:
        config, known = self._config, self._matched
        if known is None or known[0] != snapshot.assets or known[1] is not positions:
            exposure = match(positions, snapshot.assets, config.proxies).exposure
            benchmark = None
            if config.benchmark:
                amounts = positions if config.amounts else None
                benchmark = benchmark_exposure(snapshot, config.benchmark, amounts, config.proxies)
            known = self._matched = snapshot.assets, positions, exposure, benchmark
        return known[2:]

    def _predict(self, snapshot: Snapshot, exposure: Array, benchmark: Array | None) -> list[Event]:
        config = self._config
        self._book.assets, self._book.weights = snapshot.assets, exposure
        volatility = volatility_of(snapshot, exposure)
        value_at_risk, shortfall = (multiple * volatility for multiple in self._multiples)
        self._forecast = {
            "volatility": volatility,
            "value_at_risk": value_at_risk,
            "expected_shortfall": shortfall,
        }
        active, tracking_error = exposure, 0.0
        if benchmark is not None:
            active = exposure - benchmark
            tracking_error = self._forecast["tracking_error"] = volatility_of(snapshot, active)
        figures = {
            "risk.volatility": ("annual volatility", ANNUAL * volatility, exposure),
            "risk.var": ("one-day value at risk", value_at_risk, exposure),
            "risk.tracking_error": ("annual tracking error", ANNUAL * tracking_error, active),
        }
        limits = config.max_volatility, config.max_value_at_risk, config.max_tracking_error
        events: list[Event] = []
        for (kind, (label, value, book)), limit in zip(figures.items(), limits, strict=True):
            if limit is None or value < _CLOSE_BELOW * limit:
                events += self._episodes.close(snapshot.as_of, kind, self._name)
            elif value > limit and not self._episodes.is_open(kind, self._name):
                events += self._episodes.open(self._over(snapshot, kind, label, value, limit, book))
        return events

    def _over(
        self, snapshot: Snapshot, kind: str, label: str, value: float, limit: float, book: Array
    ) -> Alert:
        parts = book * snapshot.times(book)
        largest = tuple(snapshot.assets[row] for row in np.argsort(-parts)[:10] if parts[row] > 0)
        style = ",.0f" if self._config.amounts else ".2%"
        message = (
            f"The {label} of portfolio {self._name} is {value:{style}}, over its limit of "
            f"{limit:{style}}. The most comes from {', '.join(largest[:3])}."
        )
        evidence = {"value": value, "limit": limit}
        return Alert(snapshot.as_of, kind, largest, message, "warning", self._name, evidence)

    def _outcome(self, assets: tuple[str, ...], returns: Array) -> dict[str, float]:
        realised = self._book.earn(assets, returns)
        breach = realised < -self._forecast["value_at_risk"]
        self._days += 1
        self._breaches += breach
        self._recent = [at for at in self._recent if at > self._days - _RECENT_DAYS]
        if breach:
            self._recent.append(self._days)
        return {
            "realised": realised,
            "prior_volatility": self._forecast["volatility"],
            "prior_value_at_risk": self._forecast["value_at_risk"],
            "breach": float(breach),
            "days": float(self._days),
            "breaches": float(self._breaches),
            "coverage_p_value": coverage_p_value(self._breaches, self._days, self._confidence),
        }

    def _check_coverage(self, day: date) -> list[Event]:
        breaches, days = len(self._recent), min(self._days, _RECENT_DAYS)
        chance = chance_of_at_least(breaches, days, self._confidence)
        if chance > 0.05:
            return self._episodes.close(day, "risk.coverage", self._name)
        if chance >= 0.01 or breaches < 3:
            return []
        message = (
            f"Portfolio {self._name} lost more than its {100 * self._confidence:g}% value at risk "
            f"on {breaches} of the last {days} days; {days * (1 - self._confidence):.1f} would be "
            "expected. Its risk is being understated."
        )
        evidence = {"breaches": breaches, "days": days, "p_value": chance}
        return self._episodes.open(
            Alert(day, "risk.coverage", (), message, "warning", self._name, evidence)
        )
