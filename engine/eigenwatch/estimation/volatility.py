"""Takes volatility out of returns before their correlation is measured."""

from collections.abc import Callable
from typing import NamedTuple

from eigenwatch.arrays import Array, Index
from eigenwatch.estimation.screen import Observation
from eigenwatch.estimation.universe import Move
from eigenwatch.state import Stateful


class Fill(NamedTuple):
    """What the other assets say about the standardised returns that are missing."""

    assets: Index
    mean: Array
    variance: Array
    draw: Array


Filler = Callable[[Array], Fill | None]


class Volatility(Stateful):
    """Takes nothing out: the moments are those of the raw returns.

    A subclass writes each return as market·f + scale·u, where f and u have unit variance and are
    uncorrelated, and forecasts `market` and `scale` for the next day.
    """

    scale: Array | None = None
    market: Array | None = None

    def standardise(self, day: Observation, filler: Filler | None) -> tuple[Array, Array]:
        """The day's row u, and its returns with the holes filled as far as they can be."""
        return day.returns, day.returns

    def move(self, move: Move) -> None:
        pass


class TotalVolatility(Volatility):
    """Divides each return by the asset's own volatility forecast."""

    STATE = ("scale",)

    def standardise(self, day: Observation, filler: Filler | None) -> tuple[Array, Array]:
        row, self.scale = day.surprises, day.next_volatility
        if filler and day.unusable is not None and (fill := filler(row)):
            row = row.copy()
            row[fill.assets] = fill.draw
        return row, row * day.volatility

    def move(self, move: Move) -> None:
        if self.scale is not None:
            self.scale = move.vectors(self.scale)
