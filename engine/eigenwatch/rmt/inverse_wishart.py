"""Closed forms for an inverse-Wishart true matrix, and the review's cleaner built on them.

The true eigenvalues have mean 1 and variance 1/(2κ). The oracle is then linear shrinkage.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError
from eigenwatch.rmt.weights import Complex

# A κ this large stands for the identity matrix.
_WHITE = 1e6


def inverse_wishart_edges(q: float, kappa: float) -> tuple[float, float]:
    """The edges of the sample spectrum (3.42)."""
    centre, reach = (1 + q) * kappa + 1, math.sqrt((2 * kappa + 1) * (2 * q * kappa + 1))
    return (centre - reach) / kappa, (centre + reach) / kappa


def inverse_wishart_stieltjes(z: Complex, q: float, kappa: float) -> Complex:
    """The Stieltjes transform of the sample spectrum (3.41), with the κ that Algorithm 1 omits."""
    low, high = inverse_wishart_edges(q, kappa)
    root = kappa * np.sqrt(z - high) * np.sqrt(z - low)
    g: Complex = (z * (1 + kappa) - kappa * (1 - q) - root) / (z * (z + 2 * q * kappa))
    return g


def inverse_wishart_oracle(values: ArrayLike, q: float, kappa: float) -> Array:
    """1 + (λ − 1)/(1 + 2qκ), for bulk eigenvalues (6.24)."""
    return 1 + (np.asarray(values, dtype=np.float64) - 1) / (1 + 2 * q * kappa)


def inverse_wishart_self_overlap(values: ArrayLike, q: float, kappa: float) -> Array:
    """Φ(λ, λ) between two samples of equal length (4.46)."""
    x, v = np.asarray(values, dtype=np.float64), 1 + q * kappa
    room = 2 * x * (v + kappa) - x**2 * kappa + kappa * (2 * q * v - 1)
    return v * (x + 2 * q * kappa) ** 2 / (2 * q * kappa * room)


def inverse_wishart_kappa(values: Array, q: float) -> float:
    """κ from (1 − q)·Tr E⁻¹/N = 1 + 1/(2κ), which corrects (7.54). Infinite for white noise."""
    if not 0 < q < 1 or values.min() <= 0:
        raise InputError(
            "κ comes from the inverse of the sample, so it needs more days than assets."
        )
    excess = float((1 - q) * np.mean(values.mean() / values)) - 1
    return 1 / (2 * excess) if excess > 0 else math.inf


def iw_regularised(values: Array, q: float) -> Array:
    """The review's Algorithm 1, for ascending eigenvalues and q < 1, before rescaling.

    The empirical RIE (6.26) is too low at the left edge. It is lifted by the factor that would be
    exact for the inverse-Wishart matrix whose sample spectrum starts at the same eigenvalue.
    """
    n, x = len(values), values / values.mean()
    z = x - 1j / math.sqrt(n)
    g = np.array([np.sum(1 / (point - x)) for point in z]) - 1 / (z - x)  # own pole left out
    cleaned: Array = x / np.abs(1 - q + q * z * g / (n - 1)) ** 2

    room = (1 - q - x[0]) ** 2 - 4 * q * x[0]
    kappa = 2 * x[0] / room if room else _WHITE
    # κ is negative for a spectrum that starts above white noise's. The review uses it as it is,
    # but the shrinkage 1/(1 + 2qκ) has a pole nearby.
    if not (0 < kappa < _WHITE or -_WHITE < kappa < -0.6 / q):
        kappa = _WHITE
    smoothed = x / np.abs(1 - q + q * z * inverse_wishart_stieltjes(z, q, kappa)) ** 2
    lift = np.maximum(inverse_wishart_oracle(x, q, kappa) / smoothed, 1)
    cleaned[x < 1] *= lift[x < 1]
    return cleaned
