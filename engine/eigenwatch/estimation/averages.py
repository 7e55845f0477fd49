"""Exponentially weighted averages, normalised over the days that they have seen."""

from collections.abc import Sequence

import numpy as np

from eigenwatch.arrays import Array, Index, Mask
from eigenwatch.estimation.universe import Move
from eigenwatch.state import Stateful


class Average(Stateful):
    """One series at several half-lives, from a first guess that is worth `days` days."""

    STATE = ("means", "_weights")

    def __init__(self, half_lives: Sequence[float], guess: float, days: float) -> None:
        self._decays = [0.5 ** (1 / half_life) for half_life in half_lives]
        self.means = [guess] * len(half_lives)
        self._weights = [min(days, 1 / (1 - decay)) for decay in self._decays]

    def add(self, value: float) -> None:
        for i, decay in enumerate(self._decays):
            self._weights[i] = weight = self._weights[i] * decay + 1
            self.means[i] += (value - self.means[i]) / weight

    @property
    def mean(self) -> float:
        return sum(self.means) / len(self.means)


class AssetAverages(Stateful):
    """One series for each asset, at several half-lives. A day without a value ages nothing."""

    STATE = ("_sums", "_weights")

    def __init__(self, shares: dict[float, float]) -> None:
        """`shares` maps each half-life to its share in the `mean`."""
        self._decays = 0.5 ** (1 / np.array(list(shares)))[:, None]
        self._shares = np.array(list(shares.values()))
        self._sums = np.zeros((len(shares), 0))
        self._weights = np.zeros((len(shares), 0))

    def start(self, assets: Index, guess: Array, weight: Array | float) -> None:
        self._sums[:, assets] = guess * weight
        self._weights[:, assets] = weight

    def add(self, values: Array, skip: Mask | None, weight: float = 1.0) -> None:
        """`values` come already multiplied by the day's `weight`."""
        sums, weights = self._sums * self._decays, self._weights * self._decays
        sums += values
        weights += weight
        if skip is not None:
            np.copyto(sums, self._sums, where=skip)
            np.copyto(weights, self._weights, where=skip)
        self._sums, self._weights = sums, weights

    def mean(self) -> Array:
        """Zero for an asset that has not started."""
        mean: Array = self._shares.dot(self._sums / self._weights)
        return mean

    def move(self, move: Move) -> None:
        self._sums, self._weights = move.vectors(self._sums), move.vectors(self._weights, 1.0)
