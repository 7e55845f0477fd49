"""One entry point for every cleaner."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.rmt.factors import count_factors
from eigenwatch.rmt.linalg import decompose, rebuild
from eigenwatch.rmt.rie import rie
from eigenwatch.rmt.weights import SampleWeights

Method = Literal[
    "rie", "iw", "iws", "quest", "cv", "clip", "linear", "substitution", "factor", "none"
]


@dataclass(frozen=True)
class CleanedMatrix:
    correlation: Array
    raw_eigenvalues: Array
    eigenvalues: Array
    eigenvectors: Array
    factors: int


def clean_spectrum(values: Array, weights: SampleWeights, method: Method = "rie") -> Array:
    if method != "none" and len(values) > 1:
        cleaned = rie(values, weights)
        values = cleaned * (values.sum() / cleaned.sum())
    return np.maximum(values, 1e-12 * values[-1])


def clean_matrix(
    correlation: Array,
    weights: SampleWeights,
    method: Method = "rie",
    rows: tuple[Array, Array] | None = None,
) -> CleanedMatrix:
    raw, vectors = decompose(correlation)
    values = clean_spectrum(raw, weights, method)
    matrix = rebuild(vectors, values, unit_diagonal=True)
    return CleanedMatrix(matrix, raw, values, vectors, count_factors(raw, weights))
