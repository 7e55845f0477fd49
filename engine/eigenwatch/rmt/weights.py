"""How much each day counts in a sample matrix E = Σ wₛ xₛxₛ', and the noise that follows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(24)
# A day this many half-lives old weighs a billionth of today.
_HORIZON = 30


@dataclass(frozen=True, eq=False)
class SampleWeights:
    """`counts[k]` days weigh `levels[k]` each. All the weights add up to one.

    The theory needs only sums of smooth functions of the weights, so a few dozen levels, with
    fractional counts, stand for any number of days.
    """

    levels: Array
    counts: Array

    @classmethod
    def flat(cls, n_days: float) -> Self:
        """Equal weights. For autocorrelated days, give the effective number N / q_eff."""
        if not 1 <= n_days < math.inf:
            raise InputError(f"A sample needs at least 1 day, not {n_days}.")
        return cls(np.array([1 / n_days]), np.array([float(n_days)]))

    @classmethod
    def exponential(cls, half_lives: Sequence[float], days: int | None = None) -> Self:
        """An equal mix of EWMAs, each normalised over the `days` seen (None: the steady state)."""
        if not len(half_lives) or not all(0 < life < math.inf for life in half_lives):
            raise InputError(f"Half-lives must be positive numbers of days, not {half_lives}.")
        if days is not None and days < 1:
            raise InputError(f"A sample needs at least 1 day, not {days}.")
        span = min(days or math.inf, math.ceil(_HORIZON * max(half_lives)))
        if span <= len(_NODES):
            ages, counts = np.arange(span, dtype=np.float64), np.ones(int(span))
        else:  # Gauss–Legendre in log(age + shortest half-life): dense where weights are large
            shortest = min(half_lives)
            stretch = math.log1p(span / shortest) / 2
            shifted = shortest * np.exp(stretch * (_NODES + 1))
            ages, counts = shifted - shortest, stretch * _NODE_WEIGHTS * shifted
        decays = np.exp2(ages / -np.array(half_lives, dtype=np.float64)[:, None])
        return cls((1 / (len(half_lives) * (decays @ counts))) @ decays, counts)

    @classmethod
    def of(cls, weights: Array) -> Self:
        """Any weights, one a day, on any scale."""
        weights = np.asarray(weights, dtype=np.float64)
        if weights.ndim != 1 or not np.isfinite(weights).all() or (weights < 0).any():
            raise InputError("Weights must be one finite, non-negative number a day.")
        if not weights.any():
            raise InputError("At least one day must have a positive weight.")
        weights = weights[weights > 0] / weights.sum()
        depth = np.log(weights.max() / weights)
        if depth.max() < 1e-9:
            return cls.flat(len(weights))
        # Two levels a bin keep its count, mean and variance. Bins widen as the weights fade.
        bins = np.where(depth < 2, 4 * depth, 6 + depth).astype(np.intp)
        sizes = np.bincount(bins)
        used = sizes > 0
        mean = np.bincount(bins, weights)[used] / sizes[used]
        square = np.bincount(bins, weights**2)[used] / sizes[used]
        spread = np.sqrt(np.maximum(square - mean**2, 0))
        return cls(np.concatenate([mean + spread, mean - spread]), np.tile(sizes[used] / 2, 2))

    @property
    def effective_days(self) -> float:
        """1 / Σw²: the length of a flat sample whose entries are as noisy."""
        return 1 / float(self.counts @ self.levels**2)

    @property
    def days(self) -> float:
        """How many days count at all, which bounds the rank of the sample matrix."""
        return float(self.counts.sum())

    @property
    def is_flat(self) -> bool:
        return len(self.levels) == 1
