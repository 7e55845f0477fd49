"""Decides when unusual scores are a new event, and when that event is over."""

from eigenwatch.state import Stateful

CALM_SCORE = 1.0
CALM_READINGS = 2
FRESH_READINGS = 6  # after these, the window has no day in common with the one that opened


class Episode(Stateful):
    """One at a time, since a single event tends to move several statistics."""

    STATE = ("statistic", "_raised", "_peak", "_age", "_calm")

    def __init__(self) -> None:
        self.statistic: str | None = None  # the one that opened the episode
        self._raised: list[str] = []  # those that passed the threshold and have not calmed down
        self._peak = 0.0
        self._age = 0
        self._calm = 0

    def advance(self, scores: dict[str, float], threshold: float) -> bool:
        """Takes a reading, and says whether a new episode starts with it."""
        leader = max(scores, key=scores.__getitem__)
        self._age += 1
        starts = scores[leader] >= threshold and self._is_news(leader, scores)
        if starts:
            self.statistic, self._peak, self._age = leader, 0.0, 0
        if self.statistic:
            self._peak = max(self._peak, scores[leader])
            self._raised = [
                name
                for name, score in scores.items()
                if score >= (CALM_SCORE if name in self._raised else threshold)
            ]
            self._calm = 0 if self._raised else self._calm + 1
            if self._calm >= CALM_READINGS:
                self.statistic = None
        return starts

    def _is_news(self, leader: str, scores: dict[str, float]) -> bool:
        """An open episode must not hide the next shock, nor report its own twice."""
        if self.statistic is None:
            return True
        if self._age >= FRESH_READINGS:
            is_new = leader not in self._raised and leader != self.statistic
            return is_new or scores[leader] >= 1.5 * self._peak
        return leader not in self._raised and scores[leader] >= 2 * max(
            self._peak, scores[self.statistic]
        )
