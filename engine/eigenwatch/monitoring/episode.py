"""Decides when unusual scores are a new event, and when that event is over."""

from eigenwatch.monitoring.baseline import CRITICAL
from eigenwatch.state import Stateful

CALM_SCORE = 1.0
SETTLED_READINGS = 2  # until then, a rising score is the same shock entering the window
FRESH_READINGS = 6  # after these, the window has no day in common with the one that opened


class Episode(Stateful):
    """One at a time, since a single event tends to move several statistics.

    An episode holds on, so that a lasting change is reported once. But a drifting market has a
    low threshold and is often in an episode, which must give way to the next shock.
    """

    STATE = ("statistic", "_raised", "_peak", "_age", "_calm")

    def __init__(self) -> None:
        self.statistic: str | None = None  # the one that opened the episode
        self._raised: list[str] = []  # those that passed the threshold and have not calmed down
        self._peak = 0.0
        self._age = 0
        self._calm = 0

    def advance(self, scores: dict[str, float], threshold: float, *, drifts: bool) -> bool:
        """Takes a reading, and says whether a new episode starts with it."""
        self._age += 1
        news = self._news({name: x for name, x in scores.items() if x >= threshold}, drifts=drifts)
        if news:
            self.statistic = max(news, key=scores.__getitem__)
            self._peak, self._age = 0.0, 0
        if self.statistic:
            self._peak = max(self._peak, *scores.values())
            self._raised = [
                name
                for name, score in scores.items()
                if score >= (CALM_SCORE if name in self._raised else threshold)
            ]
            self._calm = 0 if self._raised else self._calm + 1
            if self._calm >= (2 if drifts and self._peak < CRITICAL else FRESH_READINGS):
                self.statistic = None
        return bool(news)

    def _news(self, high: dict[str, float], *, drifts: bool) -> list[str]:
        """Which of the statistics beyond the threshold tell of something not yet reported."""
        if self.statistic is None:
            return list(high)
        modest = drifts and self._peak < CRITICAL
        if self._age >= FRESH_READINGS:
            known = [self.statistic, *self._raised]
            again = self._peak if modest else 2 * self._peak
            anew = 0.0 if drifts else self._peak / 2
            return [name for name, x in high.items() if x > (again if name in known else anew)]
        if modest and self._age >= SETTLED_READINGS:
            return [name for name, score in high.items() if score >= CRITICAL]
        return []
