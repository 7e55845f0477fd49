"""Eigenvalues that stand apart from the bulk, and how much of their direction a sample recovers.

These overlaps are plain squared cosines, between 0 and 1, unless they say otherwise.
"""

import numpy as np
from numpy.typing import ArrayLike

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError


def outlier_position(spike: float, bulk: ArrayLike, q: float) -> float:
    """The sample eigenvalue θ(μ) = μ·(1 + q·mean(b/(μ − b))) of a true one beside `bulk` (3.62)."""
    return _position_and_slope(spike, bulk, q)[0]


def outlier_overlap(spike: float, bulk: ArrayLike, q: float) -> float:
    """⟨u, v⟩² = μθ'(μ)/θ(μ) between an outlier's sample and true eigenvectors (4.14).

    For two independent samples it is the product of their two values (4.51).
    """
    position, slope = _position_and_slope(spike, bulk, q)
    return spike * slope / position


def outlier_bulk_overlaps(spike: float, bulk: ArrayLike, q: float) -> Array:
    """N⟨u, vⱼ⟩² between an outlier's sample eigenvector and each true one of the bulk (4.16)."""
    mu = np.asarray(bulk, dtype=np.float64)
    return q * mu / (outlier_position(spike, bulk, q) * (1 - mu / spike) ** 2)


def observed_outlier_overlaps(values: Array, q: float, count: int) -> Array:
    """`outlier_overlap` for the top `count` of ascending sample eigenvalues, from those alone.

    −m/(λm') as in (4.53), where m leaves each outlier's own pole out.
    """
    n = len(values)
    if not 0 <= count < n:
        raise InputError(f"A spectrum of {n} eigenvalues cannot have {count} outliers.")
    top = values[n - count :]
    gaps = top[:, None] - values
    gaps[np.arange(count), np.arange(n - count, n)] = np.inf
    dual_zeros = 1 - q * (n - 1) / n
    m = q * np.mean(1 / gaps, axis=1) + dual_zeros / top
    overlaps: Array = m / (top * q * np.mean(gaps**-2, axis=1) + dual_zeros / top)
    return overlaps


def _position_and_slope(spike: float, bulk: ArrayLike, q: float) -> tuple[float, float]:
    mu = np.asarray(bulk, dtype=np.float64)
    if spike not in mu:
        pull = mu / (spike - mu)
        position, slope = spike * (1 + q * float(pull.mean())), 1 - q * float(np.mean(pull**2))
        if position > 0 and slope > 0:
            return position, slope
    raise InputError(f"At q = {q:g}, a true eigenvalue of {spike:g} is lost in the bulk.")
