"""Which trading days a cadence fires on, from the days seen so far and nothing else."""

from datetime import date

from eigenwatch.portfolio.settings import Cadence
from eigenwatch.state import Stateful


class Calendar(Stateful):
    STATE = ("_count", "_today", "_yesterday")

    def __init__(self) -> None:
        self._count = -1
        self._today: date | None = None
        self._yesterday: date | None = None

    def advance(self, day: date) -> None:
        self._count += 1
        self._yesterday, self._today = self._today, day

    def is_due(self, every: Cadence) -> bool:
        """Whether today is each n-th day from the first, or the first of a new week or month."""
        if isinstance(every, int):
            return self._count % every == 0
        if self._today is None or self._yesterday is None:
            return False
        if every == "weekly":
            return self._today.isocalendar()[:2] != self._yesterday.isocalendar()[:2]
        return self._today.replace(day=1) != self._yesterday.replace(day=1)
