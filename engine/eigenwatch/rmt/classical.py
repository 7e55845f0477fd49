"""The cleaners before the RIE: linear shrinkage, clipping and factor models (7.2, 7.3)."""

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError
from eigenwatch.rmt.linalg import rebuild
from eigenwatch.rmt.marchenko_pastur import count_factors
from eigenwatch.rmt.weights import SampleWeights

Rows = tuple[Array, Array]
"""The days × assets table behind a sample matrix, and each day's weight."""


def linear_shrinkage(values: Array, weights: SampleWeights, rows: Rows | None = None) -> Array:
    """Eigenvalues pulled toward their mean (7.50), with Ledoit and Wolf's intensity."""
    mean = float(values.mean())
    noise = _sampling_noise(float(values.sum()), float(values @ values), weights, rows)
    return mean + (1 - _intensity(noise, float(np.sum((values - mean) ** 2)))) * (values - mean)


def shrink_to_prior(
    sample: Array, prior: Array, weights: SampleWeights, rows: Rows | None = None
) -> Array:
    """α·sample + (1 − α)·prior (5.3) for a fixed prior, with Ledoit and Wolf's intensity."""
    if sample.shape != prior.shape:
        raise InputError(f"The prior has shape {prior.shape}, but the sample has {sample.shape}.")
    noise = _sampling_noise(float(sample.trace()), float(np.sum(sample**2)), weights, rows)
    return sample + _intensity(noise, float(np.sum((sample - prior) ** 2))) * (prior - sample)


def clip(values: Array, weights: SampleWeights) -> Array:
    """Eigenvalues beyond the noise edge are kept; the others share their trace equally (7.55)."""
    bulk = len(values) - count_factors(values, weights)
    return np.concatenate([np.full(bulk, values[:bulk].mean()), values[bulk:]])


def factor_model(values: Array, vectors: Array, factors: int) -> Array:
    """ββ' off the diagonal and ones on it (7.68), where β is the top principal components."""
    if not factors:
        return np.eye(len(values))
    matrix = rebuild(vectors[:, -factors:], values[-factors:])
    matrix *= 1 - np.sqrt(np.finfo(matrix.dtype).eps)  # an asset explained in full stays invertible
    np.fill_diagonal(matrix, 1.0)
    return matrix


def _sampling_noise(
    trace: float, square: float, weights: SampleWeights, rows: Rows | None
) -> float:
    """E‖E − C‖², from Tr E and Tr E²: measured on the rows, or else as for Gaussian returns."""
    if rows is None:
        return (trace**2 + square) / (weights.effective_days + 2)
    table, day_weights = rows
    shares = day_weights / day_weights.sum()
    return float(shares @ np.einsum("ij,ij->i", table, table) ** 2 - square) * float(
        shares @ shares
    )


def _intensity(noise: float, distance: float) -> float:
    return max(noise, 0) / distance if distance > max(noise, 0) else 1.0
