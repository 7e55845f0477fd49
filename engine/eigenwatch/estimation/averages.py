"""Exponentially weighted averages, normalised over the days that they have seen."""

from collections.abc import Sequence

import numpy as np

from eigenwatch.arrays import Array, Index, Mask
from eigenwatch.estimation.universe import Move
from eigenwatch.state import Stateful


class Average(Stateful):
    """An even mix of averages of one series, from a first guess that is worth `days` days."""

    STATE = ("mean", "_parts")

    def __init__(self, half_lives: Sequence[float], guess: float, days: float) -> None:
        self._decays = [0.5 ** (1 / half_life) for half_life in half_lives]
        self.restart(guess, days)

    def restart(self, guess: float, days: float) -> None:
        self.mean = guess
        self._parts = [[decay, min(days, 1 / (1 - decay)), guess] for decay in self._decays]

    def add(self, value: float) -> None:
        total = 0.0
        for part in self._parts:
            decay, weight, mean = part
            part[1] = weight = weight * decay + 1
            part[2] = mean = mean + (value - mean) / weight
            total += mean
        self.mean = total / len(self._parts)


class AssetAverages(Stateful):
    """One series for each asset, at several half-lives. A day without a value ages nothing."""

    STATE = ("_decays", "_sums", "_weights")

    def __init__(self, half_lives: Sequence[float]) -> None:
        self._half_lives = np.array(half_lives)[:, None]
        self._decays = self._sums = self._weights = np.zeros((len(half_lives), 0))

    def start(self, assets: Index, guess: Array, weight: Array | float) -> None:
        self._sums[:, assets] = guess * weight
        self._weights[:, assets] = weight

    def add(self, values: Array, skip: Mask | None, weight: float = 1.0) -> None:
        """`values` come already multiplied by the day's `weight`."""
        sums, weights = self._sums * self._decays + values, self._weights * self._decays + weight
        if skip is not None:
            np.copyto(sums, self._sums, where=skip)
            np.copyto(weights, self._weights, where=skip)
        self._sums, self._weights = sums, weights

    def means(self) -> Array:
        """Half-lives × assets; zero for an asset that has not started."""
        return self._sums / self._weights

    def move(self, move: Move) -> None:
        self._sums, self._weights = move.vectors(self._sums), move.vectors(self._weights, 1.0)
        # At full size, since broadcasting costs more than the arithmetic in a small universe.
        self._decays = 0.5 ** (np.ones_like(self._sums) / self._half_lives)


class Blend(Stateful):
    """How far to go from a slow estimate toward a quick one, by regressing outcomes on their gap.

    Where nothing really changes, the quick estimate is only noise and its share falls to zero.
    """

    STATE = ("share", "_agreement", "_evidence")

    _DECAY = 0.5 ** (1 / 500)

    def __init__(self, at_most: float) -> None:
        self.share = self._at_most = at_most
        self._agreement, self._evidence = 10 * at_most, 10.0

    def add(self, gap_times_error: float, gap_squared: float) -> None:
        """The error is that of the blend. Both are in units of the outcome's noise."""
        self._agreement = self._DECAY * self._agreement + gap_times_error + self.share * gap_squared
        self._evidence = self._DECAY * self._evidence + gap_squared + 1e-12
        self.share = min(max(self._agreement / self._evidence, 0.0), self._at_most)
