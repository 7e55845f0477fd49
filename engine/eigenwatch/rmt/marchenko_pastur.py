"""Spectra of pure noise: the Marčenko–Pastur law, its edge, and what stands beyond it."""

import math

import numpy as np
from numpy.typing import ArrayLike

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError
from eigenwatch.rmt.weights import SampleWeights

# The 99% quantile of the Tracy–Widom law F₁.
_TRACY_WIDOM_99 = 2.0234
# Values of Nθ·max w that crowd toward both ends of (0, 1), where the edge's lies for extreme q.
_LOADS = 1 / (1 + np.exp(np.linspace(7, -7, 29)))


def marchenko_pastur_edges(q: float, variance: float = 1.0) -> tuple[float, float]:
    """variance · (1 ∓ √q)², with q = assets / days: the band of the non-zero eigenvalues."""
    if not 0 < q < math.inf:
        raise InputError(f"The ratio q = assets / days must be positive, not {q}.")
    return variance * (1 - math.sqrt(q)) ** 2, variance * (1 + math.sqrt(q)) ** 2


def marchenko_pastur_density(points: ArrayLike, q: float, variance: float = 1.0) -> Array:
    """√((λ₊ − λ)(λ − λ₋)) / (2πqλ·variance). For q > 1, a further mass 1 − 1/q sits at zero."""
    x = np.asarray(points, dtype=np.float64)
    low, high = marchenko_pastur_edges(q, variance)
    height = np.sqrt(np.maximum((high - x) * (x - low), 0))
    return height / (2 * math.pi * q * variance * np.where(height > 0, x, 1))


def noise_edge(n_assets: int, weights: SampleWeights) -> tuple[float, float]:
    """The upper edge of the spectrum of white noise, and the Tracy–Widom scale around it.

    For C = I, z(θ) = (1 + t(θ))/θ. The edge is its minimum and the scale is (z''/2N²)^⅓ there:
    (1 + √q)² and √q·λ₊^⅔·N^−⅔ for equal weights (review, 3.51).
    """
    if weights.is_flat:
        q = n_assets / weights.days
        edge = marchenko_pastur_edges(q)[1]
        return edge, math.sqrt(q) * (edge / n_assets) ** (2 / 3)
    theta = _LOADS / (n_assets * weights.heaviest)
    z = (1 + weights.t_transform(theta + 0j, n_assets)[0].real) / theta
    at = min(max(int(z.argmin()), 1), len(z) - 2)
    (x0, x1, x2), (z0, z1, z2) = theta[at - 1 : at + 2].tolist(), z[at - 1 : at + 2].tolist()
    half_curvature = ((z2 - z1) / (x2 - x1) - (z1 - z0) / (x1 - x0)) / (x2 - x0)
    return z1, (half_curvature / n_assets**2) ** (1 / 3)


def tracy_widom_edge(n_assets: int, weights: SampleWeights) -> float:
    """The level that the top eigenvalue of white noise passes in 1% of samples."""
    edge, scale = noise_edge(n_assets, weights)
    return edge + _TRACY_WIDOM_99 * scale


def count_factors(values: Array, weights: SampleWeights) -> int:
    """How many eigenvalues pass the Tracy–Widom edge of white noise with the same trace (7.66)."""
    level = tracy_widom_edge(len(values), weights) * values.sum() / len(values)
    return int(np.count_nonzero(values > level))


def cross_correlation_edges(n: float, m: float) -> tuple[float, float]:
    """The band of singular values between two unrelated, whitened sets of series (review, 9.9).

    `n` and `m` are the numbers of series in each set, divided by the number of days.
    """
    if not (0 < n < 1 and 0 < m < 1):
        raise InputError(f"Each set needs fewer series than days, but the ratios are {n} and {m}.")
    one, other = math.sqrt(n * (1 - m)), math.sqrt(m * (1 - n))
    return abs(one - other), one + other


def cross_correlation_density(points: ArrayLike, n: float, m: float) -> Array:
    """The density of those singular values (9.8), per day: it integrates to min(n, m).

    When n + m > 1, a part n + m − 1 of that mass sits at exactly 1 instead.
    """
    c = np.asarray(points, dtype=np.float64)
    low, high = cross_correlation_edges(n, m)
    height = np.sqrt(np.maximum((c**2 - low**2) * (high**2 - c**2), 0)) * (c > 0)
    density: Array = height / np.where(height > 0, math.pi * c * (1 - c**2), 1)
    return density
