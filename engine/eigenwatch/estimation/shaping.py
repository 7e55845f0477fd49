"""Steps that reshape a cleaned correlation matrix and keep it positive definite."""

import numpy as np
from scipy.linalg.blas import get_blas_funcs

from eigenwatch.arrays import Array

_STRONG_MODE = 2.0  # eigenvalues of a correlation matrix that stand clear of its bulk
_TINY_MODE = 0.2
_TWINS = 0.9


def product(symmetric: Array, columns: Array) -> Array:
    result: Array = get_blas_funcs("gemm", dtype=symmetric.dtype)(1.0, symmetric.T, columns)
    return result


def add_exposures(correlation: Array, books: Array, covariances: Array, exposures: Array) -> Array:
    """The correlation of z + exposures·books'·z, given `covariances` = correlation·books.

    Works in place. Rounding leaves the result only nearly symmetric.
    """
    half = covariances + exposures @ (0.5 * books.T @ covariances)
    left, right = np.hstack([exposures, half]), np.hstack([half, exposures])
    gemm = get_blas_funcs("gemm", dtype=correlation.dtype)
    matrix: Array = gemm(1.0, left, right, 1.0, correlation.T, trans_b=1, overwrite_c=1).T
    inverse = 1 / np.sqrt(matrix.diagonal())
    matrix *= inverse
    matrix *= inverse[:, None]
    return matrix


def pull_toward_sectors(correlation: Array, values: Array, vectors: Array, pull: float) -> Array:
    """Moves each entry toward its square, which keeps clusters and damps the noise between them.

    That would also shrink the strong modes and lift the tiny ones of near-collinear assets. Both
    are real, so they get their variance back.
    """
    pulled = correlation * pull
    pulled += 1 - pull
    pulled *= correlation
    kept = (values < _TINY_MODE) | (values > _STRONG_MODE)
    if not kept.any():
        return pulled
    modes, values = vectors[:, kept], values[kept]
    covariances = product(pulled, modes)
    variances = np.maximum(np.einsum("ik,ik->k", modes, covariances), 1e-12)
    allowed = np.minimum(variances, values * (1 + 2 * values / _TINY_MODE))
    ratios = np.where(values > _STRONG_MODE, values, allowed) / variances
    exposures = modes * (np.sqrt(ratios) - 1).astype(modes.dtype)
    return add_exposures(pulled, modes, covariances, exposures)


def find_twins(triangle: Array) -> list[tuple[int, int, float]]:
    """Each asset that nearly coincides with an earlier one, that one, and their correlation."""
    close = np.abs(triangle.T) > _TWINS
    if np.count_nonzero(close) == len(triangle):
        return []
    followers = np.flatnonzero(close.sum(axis=0) > 1)
    leaders = [int(np.abs(triangle[i, :i]).argmax()) for i in followers]
    return [(i, j, triangle[i, j]) for i, j in zip(followers.tolist(), leaders, strict=True)]


def rejoin_twins(correlation: Array, twins: list[tuple[int, int, float]]) -> None:
    """Gives twins their sample correlation back, where cleaning has driven them apart.

    With few days an eigenvalue cannot tell their spread from noise, but the pair itself can.
    """
    for follower, leader, sample in twins:
        cleaned = correlation[follower, leader]
        ratio = max(1 - sample**2, 0) / max(1 - cleaned**2, 1e-300)
        if ratio < 0.9:
            own = correlation[follower] - cleaned * correlation[leader]
            row = sample * correlation[leader] + np.sqrt(ratio) * own
            row[follower] = 1
            correlation[follower] = correlation[:, follower] = row
