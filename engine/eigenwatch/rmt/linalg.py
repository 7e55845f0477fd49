"""The dense linear algebra of a cleaning."""

import numpy as np

from eigenwatch.arrays import Array


def decompose(matrix: Array) -> tuple[Array, Array]:
    """Ascending eigenvalues and their eigenvectors (columns), from the lower triangle."""
    return np.linalg.eigh(matrix)


def rebuild(vectors: Array, values: Array, *, unit_diagonal: bool = False) -> Array:
    """Σ ξᵢuᵢuᵢ' for non-negative ξ, exactly symmetric; optionally rescaled to a correlation."""
    root = vectors * np.sqrt(values)
    if unit_diagonal:
        root /= np.sqrt(np.einsum("ij,ij->i", root, root))[:, None]
    matrix: Array = root @ root.T  # numpy sees the transpose and calls syrk
    if unit_diagonal:
        np.fill_diagonal(matrix, 1.0)
    return matrix
