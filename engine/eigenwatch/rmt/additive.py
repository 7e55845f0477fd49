"""Additive noise: S = C + W, with Gaussian entries of variance σ²/N in W (overlap paper, II.C).

The resolvent of S is close to (ζ − C)⁻¹, where ζ = z − σ²g(z).
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError
from eigenwatch.rmt.weights import Complex


def additive_rie(values: Array, noise: float) -> Array:
    """λ − 2σ²·h(λ) for ascending eigenvalues, made monotonic; h is the Hilbert transform (D.40)."""
    _check_noise(noise)
    gaps = values[:, None] - values
    hilbert = np.mean(gaps / (gaps**2 + noise**2 / len(values)), axis=1)
    return isotonic_regression(values - 2 * noise**2 * hilbert).x


def additive_density(points: ArrayLike, population: ArrayLike, noise: float) -> Array:
    """The density of the eigenvalues of S, given those of C and σ."""
    return -_zeta(points, population, noise).imag / (math.pi * noise**2)


def additive_overlap_with_truth(values: ArrayLike, population: ArrayLike, noise: float) -> Array:
    """σ²/|ζ(λ) − μ|² for bulk eigenvalues λ of S (rows) and every eigenvalue μ of C (D.37)."""
    zeta = _zeta(values, population, noise)
    overlaps: Array = noise**2 / np.abs(zeta[:, None] - np.asarray(population)) ** 2
    return overlaps


def additive_overlap(
    values: ArrayLike,
    other_values: ArrayLike,
    population: ArrayLike,
    noise: float,
    other_noise: float,
    correlation: float = 0.0,
) -> Array:
    """Φ(λ, λ̃) between two noisy copies of C, rows by columns: (19), with (20) corrected.

    [2(σ̃²λ − σ²λ̃)·Re(ζ − ζ̃) + (σ² − σ̃²)(|ζ|² − |ζ̃|²)] / (|ζ − ζ̃|²·|ζ − conj ζ̃|²). The part that
    correlated noises share joins C, so ρσσ̃ comes off each variance.
    """
    x, y = _points(values)[:, None], _points(other_values)
    shared = _shared_variance(noise, other_noise, correlation)
    own, other_own = noise**2 - shared, other_noise**2 - shared
    a = _zeta(values, population, noise)[:, None]
    b = _zeta(other_values, population, other_noise)
    a, b = x - (x - a) * own / noise**2, y - (y - b) * other_own / other_noise**2
    same = np.abs(a - b) < -1e-3 * a.imag  # 0/0, whose limit is the self-overlap
    numerator = 2 * (other_own * x - own * y) * (a - b).real
    numerator += (own - other_own) * (np.abs(a) ** 2 - np.abs(b) ** 2)
    overlaps = numerator / np.where(same, 1, np.abs((a - b) * (a - b.conj())) ** 2)
    limit = _self_overlap(values, population, noise, own)
    return np.where(same, limit[:, None], overlaps)


def additive_self_overlap(
    values: ArrayLike, population: ArrayLike, noise: float, correlation: float = 0.0
) -> Array:
    """Φ(λ, λ) = σ²·∂Re ζ / (2·(Im ζ)²·|∂ζ|²) for two noises of equal size (21)."""
    own = noise**2 - _shared_variance(noise, noise, correlation)
    return _self_overlap(values, population, noise, own)


def _self_overlap(values: ArrayLike, population: ArrayLike, noise: float, own: float) -> Array:
    zeta, share = _zeta(values, population, noise), own / noise**2
    slope = 1 / (1 - noise**2 * np.mean((zeta[:, None] - np.asarray(population)) ** -2, axis=1))
    slope = 1 - (1 - slope) * share
    overlaps: Array = own * slope.real / (2 * (share * zeta.imag * np.abs(slope)) ** 2)
    return overlaps


def _zeta(points: ArrayLike, population: ArrayLike, noise: float) -> Complex:
    """Solves λ = ζ + σ²·mean(1/(ζ − μ)) below the real axis, closing in on it by Newton steps."""
    _check_noise(noise)
    x, mu = _points(points), _points(population)
    zeta = (x - 1.5j * noise).astype(np.complex128)
    for eta in noise * 4.0 ** -np.arange(14):
        for _ in range(50):
            poles = 1 / (zeta[:, None] - mu)
            miss = x - 1j * eta - zeta - noise**2 * poles.mean(axis=1)
            step = miss / (1 - noise**2 * (poles * poles).mean(axis=1))
            reach = np.abs(step / zeta.imag)  # beyond the real axis lie false roots
            zeta = zeta + step / np.maximum(reach / 0.8, 1)
            if reach.max() < 0.01:
                break
    return zeta


def _shared_variance(noise: float, other_noise: float, correlation: float) -> float:
    _check_noise(min(noise, other_noise))
    shared = correlation * noise * other_noise
    if not 0 <= shared < min(noise, other_noise) ** 2:
        raise InputError(
            f"The noises' correlation must be at least 0 and below the ratio of the smaller σ to "
            f"the larger, not {correlation}."
        )
    return shared


def _check_noise(noise: float) -> None:
    if not 0 < noise < math.inf:
        raise InputError(f"The noise σ must be positive, not {noise}.")


def _points(values: ArrayLike) -> Array:
    return np.atleast_1d(np.asarray(values, dtype=np.float64))
