"""Out-of-sample scores: how forecasts, and books built on them, really did."""

import math

import numpy as np
from scipy.linalg import blas, cholesky

from eigenwatch.arrays import Array
from eigenwatch.snapshot import Cleaning, Snapshot


class Likelihood:
    """Gaussian log-likelihood of a day's returns, in O(N²) a day between cleanings."""

    def __init__(self) -> None:
        self._cleaning: Cleaning | None = None
        self._root = np.zeros((0, 0))
        self._log_determinant = 0.0

    def __call__(self, snapshot: Snapshot, returns: Array) -> float:
        """Of the snapshot's assets that have a return, with the others integrated out."""
        if snapshot.cleaning is not self._cleaning:
            self._cleaning = snapshot.cleaning
            self._root = cholesky(snapshot.cleaning.correlation.T, lower=True, check_finite=False)
            self._log_determinant = 2 * np.log(self._root.diagonal()).sum()
        absent = np.isnan(returns)
        holes, common = np.flatnonzero(absent), len(snapshot.common)
        # Woodbury's identity adds the common factors. A hole is one more, of boundless variance.
        vectors = np.zeros((1 + common + len(holes), len(returns)))
        vectors[0] = np.where(absent, 0.0, returns / snapshot.scale)
        vectors[1 : 1 + common] = snapshot.common / snapshot.scale
        vectors[np.arange(1 + common, len(vectors)), holes] = 1.0
        white = self._whiten(vectors)
        distance = white[0] @ white[0]
        log_determinant = self._log_determinant + 2 * np.log(snapshot.scale[~absent]).sum()
        if len(factors := white[1:]):
            core = factors @ factors.T
            core[range(common), range(common)] += 1
            loadings = factors @ white[0]
            distance -= loadings @ np.linalg.solve(core, loadings)
            log_determinant += np.linalg.slogdet(core)[1]
        present = len(returns) - len(holes)
        return float(-(distance + log_determinant + present * math.log(2 * math.pi)) / 2)

    def _whiten(self, vectors: Array) -> Array:
        # The matrix routine first repacks the factor, which only pays for several vectors.
        if len(vectors) > 3:
            return np.asarray(blas.dtrsm(1.0, self._root, vectors.T, lower=1).T)
        return np.array([blas.dtrsv(self._root, vector, lower=1) for vector in vectors])


def standard_error(values: Array) -> float:
    """Of the mean of a series with memory, from the means of about √n runs of it."""
    runs = np.array_split(values, max(math.isqrt(len(values)), 2))
    return float(np.std([run.mean() for run in runs], ddof=1) / math.sqrt(len(runs)))


def root_mean(squares: Array) -> tuple[float, float]:
    """The square root of the mean, and its standard error."""
    root = math.sqrt(squares.mean())
    return root, standard_error(squares) / (2 * root) if root else 0.0


def wealth(returns: Array) -> Array:
    """What 1 grows to. A book that loses everything stays at 0."""
    return np.cumprod(np.maximum(1 + returns, 0.0), dtype=np.float64)


def max_drawdown(returns: Array) -> float:
    path = wealth(returns)
    return float((1 - path / np.maximum(np.maximum.accumulate(path), 1.0)).max())
