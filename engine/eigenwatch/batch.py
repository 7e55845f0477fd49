"""Cleaning in one call, for a table of returns or for eigenvalues."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from eigenwatch.arrays import Array
from eigenwatch.rmt import Method, SampleWeights, clean_matrix, clean_spectrum


@dataclass(frozen=True)
class Cleaned:
    covariance: Array
    correlation: Array


def clean(returns: ArrayLike, method: Method = "rie", half_life: float | None = None) -> Cleaned:
    table = np.asarray(returns, dtype=np.float64)
    days = np.exp2(np.arange(1 - len(table), 1) / (half_life or np.inf))
    sample = np.cov(table.T, aweights=days)
    scale = np.sqrt(np.outer(sample.diagonal(), sample.diagonal()))
    correlation = clean_matrix(sample / scale, SampleWeights.of(days), method).correlation
    return Cleaned(correlation * scale, correlation)


def clean_eigenvalues(
    values: ArrayLike,
    n_samples: int | None = None,
    method: Method = "rie",
    *,
    half_life: float | None = None,
) -> Array:
    if half_life:
        weights = SampleWeights.exponential([half_life], n_samples)
    else:
        weights = SampleWeights.flat(n_samples or 0)
    return clean_spectrum(np.asarray(values, dtype=np.float64), weights, method)
