"""Steps that reshape a cleaned correlation matrix and keep it positive definite."""

import numpy as np
from scipy.linalg.blas import get_blas_funcs

from eigenwatch.arrays import Array
from eigenwatch.rmt import CleanedMatrix

_STRONG_MODE = 2.0  # eigenvalues of a correlation matrix that stand clear of its bulk
_TINY_MODE = 0.2
_TWINS = 0.9


def product(symmetric: Array, columns: Array) -> Array:
    result: Array = get_blas_funcs("gemm", dtype=symmetric.dtype)(1.0, symmetric.T, columns)
    return result


def symmetrised(matrix: Array) -> Array:
    """In double precision, and without the rounding that `add_exposures` leaves."""
    matrix *= 0.5
    total: Array = (matrix + matrix.T).astype(np.float64, copy=False)
    return total


def add_exposures(correlation: Array, books: Array, covariances: Array, exposures: Array) -> Array:
    """The correlation of z + exposures·books'·z, given `covariances` = correlation·books.

    Works in place. Rounding leaves the result only nearly symmetric.
    """
    half = covariances + exposures @ (0.5 * books.T @ covariances)
    left, right = np.concatenate([exposures, half], 1), np.concatenate([half, exposures], 1)
    gemm = get_blas_funcs("gemm", dtype=correlation.dtype)
    matrix: Array = gemm(1.0, left, right, 1.0, correlation.T, trans_b=1, overwrite_c=1).T
    inverse = 1 / np.sqrt(matrix.diagonal())
    matrix *= inverse
    matrix *= inverse[:, None]
    return matrix


def pull_toward_sectors(cleaned: CleanedMatrix, pull: float) -> Array:
    """Moves each entry toward its square, which keeps clusters and damps the noise between them.

    That would also shrink the strong modes and lift the tiny ones of near-collinear assets. Both
    are real, so they get their variance back.
    """
    correlation, values = cleaned.correlation, cleaned.eigenvalues
    pulled = correlation * pull
    pulled += 1 - pull
    pulled *= correlation
    kept = (values < _TINY_MODE) | (values > _STRONG_MODE)
    modes, values = cleaned.eigenvectors[:, kept], values[kept]
    if not len(values):
        return pulled
    covariances = product(pulled, modes)
    variances = np.maximum(np.einsum("ik,ik->k", modes, covariances), 1e-12)
    allowed = np.minimum(variances, values * (1 + 2 * values / _TINY_MODE))
    ratios = np.where(values > _STRONG_MODE, values, allowed) / variances
    exposures = modes * (np.sqrt(ratios) - 1).astype(modes.dtype)
    return add_exposures(pulled, modes, covariances, exposures)


def rejoin_twins(correlation: Array, sample_triangle: Array) -> None:
    """Gives near twins their sample correlation back, where cleaning has driven them apart.

    With few days an eigenvalue cannot tell their spread from noise, but the pair itself can.
    """
    close = np.abs(sample_triangle) > _TWINS
    if np.count_nonzero(close) == len(close):
        return
    earlier, later = np.count_nonzero(close, axis=1) - 1, np.count_nonzero(close, axis=0) - 1
    for follower in earlier.nonzero()[0]:
        leader = np.abs(sample_triangle[follower, :follower]).argmax()
        sample, cleaned = sample_triangle[follower, leader], correlation[follower, leader]
        ratio = max(1 - sample**2, 0) / max(1 - cleaned**2, 1e-300)
        # Mending a family pair by pair bends its finer spreads, so it must be worth that.
        alone = earlier[follower] == later[leader] == 1 and earlier[leader] == later[follower] == 0
        if ratio < (1.0 if alone else 0.3):
            own = correlation[follower] - cleaned * correlation[leader]
            row = sample * correlation[leader] + np.sqrt(ratio) * own
            row[follower] = 1
            correlation[follower] = correlation[:, follower] = row
