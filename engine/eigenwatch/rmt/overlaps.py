"""Overlaps between eigenvectors of sample covariance matrices.

An overlap is Φ = N·E⟨u, ũ⟩², so unrelated directions give 1. Two-sample formulas assume that the
samples share no day. Equation numbers are the overlap paper's, or the review's where dotted.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError
from eigenwatch.rmt.direct import SampleLaw
from eigenwatch.rmt.quest import population_spectrum
from eigenwatch.rmt.weights import Complex, SampleWeights


def measured_overlaps(vectors: Array, other_vectors: Array) -> Array:
    """N⟨uᵢ, ũⱼ⟩² for two sets of eigenvectors (columns)."""
    overlaps: Array = len(vectors) * (vectors.T @ other_vectors) ** 2
    return overlaps


def smoothed_overlaps(
    overlaps: Array, values: Array, other_values: Array, width: float | None = None
) -> Array:
    """Each row's mean overlap with the other sample's eigenvectors of like eigenvalue (27).

    The Cauchy kernel's `width` is N^−½ by default.
    """
    width = width or 1 / math.sqrt(len(other_values))
    kernel = 1 / ((values[:, None] - other_values) ** 2 + width**2)
    smoothed: Array = (kernel * overlaps).sum(axis=1) / kernel.sum(axis=1)
    return smoothed


def predicted_overlaps(
    values: Array, weights: SampleWeights, other_values: Array, other_weights: SampleWeights
) -> Array:
    """Φᵢⱼ for two independent samples of one matrix, given only their ascending eigenvalues.

    The convolution (23) over the population that QuEST finds in the two samples. It covers the
    bulk, outliers and null spaces alike, for any weights.
    """
    if len(values) != len(other_values):
        raise InputError(
            f"Both samples need the same assets, not {len(values)} and {len(other_values)}."
        )
    samples = (values, weights), (other_values, other_weights)
    fits = [population_spectrum(*sample) for sample in samples]
    population = np.average(
        [fit / fit.mean() for fit in fits],
        axis=0,
        weights=[weights.effective_days, other_weights.effective_days],
    )
    one, other = SampleLaw(population, weights), SampleLaw(population, other_weights)
    convolved: Array = one.overlaps(one.eigenvalues()) @ other.overlaps(other.eigenvalues()).T
    return convolved / len(population)


def overlap_with_truth(values: ArrayLike, population: ArrayLike, q: float) -> Array:
    """qμ / (λ|1 − μm(λ)|²) for bulk eigenvalues λ (rows) and every true eigenvalue μ (14)."""
    x, m = _dual_stieltjes(values, population, q)
    mu = np.asarray(population, dtype=np.float64)
    overlaps: Array = q * mu / (x[:, None] * np.abs(1 - mu * m[:, None]) ** 2)
    return overlaps


def two_sample_overlap(
    values: ArrayLike, other_values: ArrayLike, population: ArrayLike, q: float, other_q: float
) -> Array:
    """Φ(λ, λ̃) for bulk eigenvalues of two samples, rows by columns: (12) with its sign corrected.

    [2(q̃λ − qλ̃)α − (q̃ − q)β] / (λλ̃γ), with α = Re m·|m̃|² − Re m̃·|m|², β = |m̃|² − |m|² and
    γ = |m − m̃|²·|m − conj m̃|². The population serves only to compute m and m̃.
    """
    x, m = (part[:, None] for part in _dual_stieltjes(values, population, q))
    y, n = _dual_stieltjes(other_values, population, other_q)
    alpha = m.real * np.abs(n) ** 2 - n.real * np.abs(m) ** 2
    beta = np.abs(n) ** 2 - np.abs(m) ** 2
    gamma = np.abs((m - n) * (m - n.conj())) ** 2
    same = np.abs(m - n) < 1e-2 * m.imag  # 0/0, whose limit is the self-overlap
    numerator = 2 * (other_q * x - q * y) * alpha - (other_q - q) * beta
    overlaps = numerator / (x * y * np.where(same, 1, gamma))
    return np.where(same, self_overlap(values, population, q)[:, None], overlaps)


def self_overlap(values: ArrayLike, population: ArrayLike, q: float) -> Array:
    """Φ(λ, λ) = q|m|⁴·∂(Re m/|m|²) / (2λ²·(Im m)²·|∂m|²) for two samples of equal length (15)."""
    x, m = _dual_stieltjes(values, population, q)
    mu = np.asarray(population, dtype=np.float64)
    slope = 1 / (q * np.mean((mu / (1 - mu * m[:, None])) ** 2, axis=1) - 1 / m**2)
    numerator = q * np.abs(m) ** 4 * (-slope / m**2).real
    overlaps: Array = numerator / (2 * (x * m.imag * np.abs(slope)) ** 2)
    return overlaps


def spectrum_variance(overlaps: Array, values: Array, other_values: Array) -> float:
    """The variance of the true eigenvalues, from two samples' measured overlaps.

    The slope of (26), Φ = 1 + variance·(λ − 1)(λ̃ − 1)/(q·q̃), for spectra scaled to a mean of one.
    Read as the mean of (λ − 1)·Φ·(λ̃ − 1), it needs no q and holds for a spectrum of any width.
    """
    n = len(values)
    return (
        float((values / values.mean() - 1) @ overlaps @ (other_values / other_values.mean() - 1))
        / n**2
    )


def _dual_stieltjes(values: ArrayLike, population: ArrayLike, q: float) -> tuple[Array, Complex]:
    """The points as an array, and m = qg + (1 − q)/λ just below them."""
    if not 0 < q < math.inf:
        raise InputError(f"The ratio q = assets / days must be positive, not {q}.")
    # Only the population's distribution matters here, so repeating it keeps the days above one.
    repeated = np.repeat(
        np.asarray(population, dtype=np.float64), math.ceil(1000 * q / np.size(population))
    )
    at = SampleLaw(repeated, SampleWeights.flat(len(repeated) / q)).resolvent(values)
    return at.z.real, 1 / at.zeta
