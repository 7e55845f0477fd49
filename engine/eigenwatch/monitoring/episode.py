"""Decides when unusual scores are a new event, and when that event is over."""

from eigenwatch.monitoring.baseline import BEYOND_DOUBT, CRITICAL
from eigenwatch.state import Stateful

CALM_SCORE = 1.0
SETTLED_READINGS = 2  # until then, a rising score is the same shock entering the window
FRESH_READINGS = 6  # after these, the window has no day in common with the one that opened


class Episode(Stateful):
    """One at a time, since a single event tends to move several statistics.

    An episode holds on, so that a lasting change is reported once. But where a low threshold lets
    in modest ones, these give way readily, so that they cannot hide the next shock.
    """

    STATE = ("statistic", "_modest", "_raised", "_peak", "_age", "_calm")

    def __init__(self) -> None:
        self.statistic: str | None = None  # the one that opened the episode
        self._modest = False
        self._raised: list[str] = []  # those that passed the threshold and have not calmed down
        self._peak = 0.0
        self._age = 0
        self._calm = 0

    def advance(self, scores: dict[str, float], threshold: float) -> bool:
        """Takes a reading, and says whether a new episode starts with it."""
        self._age += 1
        news = self._news({name: score for name, score in scores.items() if score >= threshold})
        if news:
            self.statistic = max(news, key=scores.__getitem__)
            self._peak, self._age = 0.0, 0
        if self.statistic:
            self._peak = max(self._peak, *scores.values())
            self._modest = threshold < BEYOND_DOUBT and self._peak < CRITICAL
            self._raised = [
                name
                for name, score in scores.items()
                if score >= (CALM_SCORE if name in self._raised else threshold)
            ]
            self._calm = 0 if self._raised else self._calm + 1
            if self._calm >= (2 if self._modest else FRESH_READINGS):
                self.statistic = None
        return bool(news)

    def _news(self, high: dict[str, float]) -> list[str]:
        """Which of the statistics beyond the threshold tell of something not yet reported."""
        if self.statistic is None:
            return list(high)
        if self._age >= FRESH_READINGS:
            as_another, as_rise = (0.0, 1.0) if self._modest else (0.5, 2.0)
            known = [self.statistic, *self._raised]
            return [
                name
                for name, score in high.items()
                if score > self._peak * (as_rise if name in known else as_another)
            ]
        if self._modest and self._age >= SETTLED_READINGS:
            return [name for name, score in high.items() if score >= CRITICAL]
        return []
