"""Weights that tame wild days: Maronna's and Tyler's M-estimators (review, 3.1.3)."""

import numpy as np
from scipy.linalg import LinAlgError, cholesky, solve_triangular

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError
from eigenwatch.rmt.linalg import gram


def robust_day_weights(table: Array, tail_index: float = 0.0) -> Array:
    """Each day's U in the fixed point M = (1/T) Σ U(y'M⁻¹y/N)·yy' (3.8), for centred returns.

    U(x) = (ν + N)/(ν + Nx) is Maronna's estimator for Student returns with `tail_index` ν; ν = 0 is
    Tyler's, scaled to keep the sample's trace. Multiplied by √U, the rows have the Marčenko–Pastur
    spectrum of equally weighted days.
    """
    days, n = table.shape
    if not tail_index >= 0:
        raise InputError(f"The tail index must be zero or more, not {tail_index}.")
    sizes = np.einsum("ij,ij->i", table, table)
    moved = sizes > 0
    if not np.isfinite(sizes).all() or moved.sum() <= n:
        raise InputError("Robust weights need complete returns, and more days than assets.")
    weights = np.ones(days)
    for _ in range(500):
        try:
            root = cholesky(gram(table * np.sqrt(weights / days)[:, None]), lower=True)
        except LinAlgError:
            raise InputError("Robust weights need assets that are not collinear.") from None
        distances = np.sum(solve_triangular(root, table.T, lower=True) ** 2, axis=0)
        previous, weights = weights, (tail_index + n) / (tail_index + np.where(moved, distances, n))
        # The fixed point has mean weight 1 when ν > 0; imposing that speeds the iteration.
        weights /= weights.mean() if tail_index else weights @ sizes / sizes.sum()
        if np.abs(weights / previous - 1).max() < 1e-8:
            break
    return weights
