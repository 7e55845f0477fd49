"""What every source hands to the runner: a table of simple daily returns."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from eigenwatch.arrays import Array, Mask, Singles


@dataclass(frozen=True, eq=False)
class Panel:
    """Days × assets, in float64 and C order. NaN means no value that day."""

    days: tuple[date, ...]  # ascending
    assets: tuple[str, ...]
    returns: Array
    spanning: Mask | None = None  # returns that cover a gap of several days
    closes: Array | None = None  # the prices behind the returns, if the feed quotes prices
    # Two deliveries of a return that differ by no more than this differ by rounding alone.
    tolerance: Singles | float = 0.0

    def spanning_assets(self, row: int) -> tuple[str, ...]:
        """The `spanning` argument of `Engine.ingest` for one day."""
        if self.spanning is None:
            return ()
        return tuple(self.assets[column] for column in np.flatnonzero(self.spanning[row]))

    def rows(self, which: slice) -> "Panel":
        """A run of days, sharing this panel's memory."""
        return Panel(
            self.days[which],
            self.assets,
            self.returns[which],
            None if self.spanning is None else self.spanning[which],
            None if self.closes is None else self.closes[which],
            self.tolerance[which] if isinstance(self.tolerance, np.ndarray) else self.tolerance,
        )
