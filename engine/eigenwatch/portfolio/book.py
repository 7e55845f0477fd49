"""Holdings that drift with prices between rebalances."""

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.estimation.universe import Columns
from eigenwatch.state import State, Stateful


class Aligner:
    """Reorders values by name, with NaN for absent names. Cheap while the names stay the same."""

    def __init__(self) -> None:
        self._columns = Columns((), ())

    def __call__(self, values: Array, source: tuple[str, ...], wanted: tuple[str, ...]) -> Array:
        if self._columns.assets != source or self._columns.universe != wanted:
            self._columns = Columns(source, wanted)
        return self._columns.align(values)


class Book(Stateful):
    """Weights by asset; the rest of the value is cash, which earns nothing."""

    STATE = ("assets", "weights")

    def __init__(self) -> None:
        self.assets: tuple[str, ...] = ()
        self.weights: Array = np.zeros(0)
        self._align = Aligner()

    def restore(self, state: State) -> None:
        super().restore(state)
        self.assets = tuple(self.assets)

    def holdings(self) -> dict[str, float]:
        return {self.assets[row]: self.weights.item(row) for row in np.flatnonzero(self.weights)}

    def earn(self, assets: tuple[str, ...], returns: Array) -> float:
        """The day's return. A holding without one is carried at its last price."""
        moves = self._align(returns, assets, self.assets)
        moves[np.isnan(moves)] = 0.0
        return self._grow(moves)

    def follow(self, assets: tuple[str, ...], delisting_return: float = 0.0) -> float:
        """Moves to a model's universe. What has left it earns one last return, then is cash."""
        if assets == self.assets:
            return 0.0
        staying = set(assets)
        gain = self._grow(np.array([delisting_return * (a not in staying) for a in self.assets]))
        self.weights = np.nan_to_num(Columns(self.assets, assets).align(self.weights))
        self.assets = assets
        return gain

    def _grow(self, moves: Array) -> float:
        gain = float(self.weights @ moves)
        # A levered book can lose everything, and then holds nothing.
        self.weights = self.weights * (1 + moves) * (1 / (1 + gain) if gain > -1 else 0.0)
        return gain
