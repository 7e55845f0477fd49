"""Holds a model to account on its own minimum-variance portfolio."""

import math

import numpy as np
from scipy.linalg import blas, lapack

from eigenwatch.arrays import Array
from eigenwatch.estimation.averages import Average
from eigenwatch.state import Stateful

_LARGEST_MISS = 100.0  # of realised over forecast variance in one day
_LONG_MEMORY = 360  # days
_NOISE = 0.2  # about the relative error of that ratio over the short memory
_SWOLLEN = 3.0  # times the variance that the book had when it was chosen


class Calibration(Stateful):
    """An optimiser leans on a matrix's errors, so its book is riskier than the matrix says.

    The shortfall δ is measured out of sample. Adding δ·11' mends that book's risk and leaves its
    weights alone.
    """

    STATE = ("weights", "variance", "_when_chosen", "_days", "_usually", "_lately", "_misses")

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self.weights = np.zeros(0)
        self.variance = self._when_chosen = 0.0  # the book's forecast, before δ
        self._days, self._usually = 0, 1.0  # realised over that forecast
        self._lately = Average((10,), guess=1.0, days=3)
        self._misses = Average((40,), guess=1.0, days=20)

    def forecast(
        self, correlation: Array, cholesky: Array, scale: Array, market: Array | None, fresh: bool
    ) -> None:
        """Forecasts the book's variance. A `fresh` correlation gets a new book."""
        if not fresh:
            self.variance = _variance(self.weights, correlation, scale, market)
        # One bad series can swell the book's risk, and must not swell δ with it.
        if fresh or self.variance > _SWOLLEN * self._when_chosen:
            self.weights = _least_risky(cholesky, scale, market)
            self.variance = self._when_chosen = _variance(self.weights, correlation, scale, market)

    def score(self, returns: Array) -> None:
        outcome = blas.ddot(self.weights, returns)
        if math.isnan(outcome):
            outcome = float(np.nansum(self.weights * returns))
        miss = min(outcome * outcome / max(self.variance, 1e-300), _LARGEST_MISS)
        self._misses.add(miss / self._factor())
        self._lately.add(miss)
        # A young model improves quickly, so the long memory grows with its age.
        self._days += 1
        self._usually += (miss - self._usually) / min(4 + self._days / 5, _LONG_MEMORY)

    def _factor(self) -> float:
        # Shortfalls come in bursts. The short memory takes over when it is clear of its own noise.
        burst = self._lately.mean - _NOISE * self._usually
        return max(1.0, self._usually, burst) if self._enabled else 1.0

    @property
    def recent_bias(self) -> float:
        return math.sqrt(self._misses.mean)

    def common(self, market: Array | None, scale: Array) -> Array:
        """The rows of `Snapshot.common`: the market, then √δ."""
        if not self._enabled:
            return np.zeros((0, len(scale))) if market is None else market[None, :]
        delta = (self._factor() - 1) * self.variance
        rows = np.full((1 if market is None else 2, len(scale)), math.sqrt(delta))
        if market is not None:
            # δ reaches every fully invested book, so the market gives back what it would gain.
            index = (blas.ddot(market, inverse := 1 / scale) / inverse.sum()) ** 2
            surplus = delta * index / max(index, self.variance) ** 2
            rows[0] = market * math.sqrt(max(1 - surplus, 0.5))
        return rows


def _least_risky(cholesky: Array, scale: Array, market: Array | None) -> Array:
    targets = np.array([1 / scale] if market is None else [1 / scale, market / scale]).T
    solved, _ = lapack.dpotrs(cholesky, targets, lower=1)
    book: Array = solved[:, 0]
    if market is not None:  # Sherman–Morrison for the market's rank-one term
        exposures = targets[:, 1] @ solved
        book = book - solved[:, 1] * (exposures[0] / (1 + exposures[1]))
    book = book / scale
    return book / float(book.sum())


def _variance(weights: Array, correlation: Array, scale: Array, market: Array | None) -> float:
    risks = weights * scale
    own: float = blas.ddot(risks, blas.dsymv(1.0, correlation.T, risks))
    return own if market is None else own + blas.ddot(weights, market) ** 2
