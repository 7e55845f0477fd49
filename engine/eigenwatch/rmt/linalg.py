"""The dense linear algebra of a cleaning, all through scipy so that one thread pool does it."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError
from eigenwatch.rmt.unlocked import syevd

Precision = TypeVar("Precision", bound=np.floating[Any])

_SLOW_ORDER = 256  # from here on, other threads should not have to wait for a decomposition
_BLOCK = 128
_ABOVE_DIAGONAL = ~np.tri(_BLOCK, dtype=bool)


def decompose(matrix: NDArray[np.floating[Any]], *, single: bool = False) -> tuple[Array, Array]:
    """Ascending eigenvalues and their eigenvectors (columns), from the lower triangle.

    `single` works in float32 and returns float32 vectors. It is about twice as fast, and loses
    eigenvalues below about 1e-6 of the largest.
    """
    solve, dtype = (lapack.ssyevd, np.float32) if single else (lapack.dsyevd, np.float64)
    copy = np.array(matrix.T, dtype, order="F")
    is_slow = len(copy) >= _SLOW_ORDER
    values, vectors, failed = syevd(copy) if is_slow else solve(copy, lower=0, overwrite_a=1)
    if failed or not np.isfinite(values).all():
        raise InputError("The matrix has no eigendecomposition: it holds a NaN or an infinity.")
    return values.astype(np.float64, copy=False), vectors


def rebuild(
    vectors: NDArray[Precision], values: Array, *, unit_diagonal: bool = False
) -> NDArray[Precision]:
    """Σ ξᵢuᵢuᵢ', exactly symmetric, in the vectors' precision; optionally as a correlation."""
    n, count = vectors.shape
    # In a full basis the smallest value is a multiple of I, so its many vectors cost nothing.
    level = float(values.min()) if count == n else 0.0
    first = int(np.argmax(values > level))
    root = vectors[:, first:] * np.sqrt(values[first:] - level).astype(vectors.dtype)
    variances = np.einsum("ij,ij->i", root, root) + level
    if unit_diagonal:
        root *= 1 / np.sqrt(variances)[:, None]
    matrix = gram(root.T)
    np.fill_diagonal(matrix, 1.0 if unit_diagonal else variances)
    return matrix


def gram(rows: NDArray[Precision]) -> NDArray[Precision]:
    """rows' · rows, exactly symmetric, at half the cost of a general product."""
    syrk: Any = blas.ssyrk if rows.dtype == np.float32 else blas.dsyrk
    product = syrk(1.0, rows, trans=1) if rows.flags.f_contiguous else syrk(1.0, rows.T)
    matrix: NDArray[Precision] = product.T  # C order, with the lower triangle filled
    for start in range(0, len(matrix), _BLOCK):  # mirror by blocks that stay in cache
        stop = start + _BLOCK
        matrix[:start, start:stop] = matrix[start:stop, :start].T
        corner = matrix[start:stop, start:stop]
        np.copyto(corner, corner.T, where=_ABOVE_DIAGONAL[: len(corner), : len(corner)])
    return matrix
