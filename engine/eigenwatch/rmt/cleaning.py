"""One entry point for every cleaner."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError
from eigenwatch.methods import Method
from eigenwatch.rmt.classical import Rows, clip, factor_model, linear_shrinkage
from eigenwatch.rmt.cross_validation import cross_validated
from eigenwatch.rmt.inverse_wishart import iw_regularised
from eigenwatch.rmt.linalg import decompose, rebuild
from eigenwatch.rmt.marchenko_pastur import count_factors
from eigenwatch.rmt.quest import population_spectrum, quest
from eigenwatch.rmt.rie import rie
from eigenwatch.rmt.spectrum import floored
from eigenwatch.rmt.weights import SampleWeights

METHODS: tuple[Method, ...] = get_args(Method)


@dataclass(frozen=True)
class CleanedMatrix:
    """`correlation` is Σ ξᵢuᵢuᵢ' of `eigenvalues` and `eigenvectors`, scaled to a unit diagonal."""

    correlation: Array
    raw_eigenvalues: Array
    eigenvalues: Array
    eigenvectors: Array
    factors: int


def check_method(method: Method, n_assets: int, weights: SampleWeights) -> None:
    """Refuse a method that does not exist, or whose formula does not hold for this sample."""
    if method not in METHODS:
        raise _unknown(method)
    if method in ("iw", "iws") and not _algorithm_1_applies(n_assets, weights):
        raise InputError(
            f"Method {method!r} needs equally weighted days, and more of them than assets. "
            "Use 'rie', which has neither limit."
        )


def clean_spectrum(
    values: Array, weights: SampleWeights, method: Method = "rie", rows: Rows | None = None
) -> Array:
    """Positive cleaned eigenvalues with the same trace, for ascending `values`.

    They ascend too, except under `iw`, which is `iws` without the sorting. Where those two are
    undefined they give way to `rie`, so that a stream survives a window with too few days.
    """
    values = floored(values)
    if method == "none" or (len(values) == 1 and method in METHODS):
        return values
    cleaned = _shrink(values, weights, method, rows)
    return floored(cleaned * (values.sum() / cleaned.sum()))


def clean_matrix(
    correlation: Array, weights: SampleWeights, method: Method = "rie", rows: Rows | None = None
) -> CleanedMatrix:
    """Clean a sample correlation matrix into one that is symmetric and positive definite.

    `rows` is the standardised days × assets table and each day's weight. `cv` needs it, and
    `linear` uses it to allow for fat tails. A float32 matrix is cleaned in float32.
    """
    raw, vectors = decompose(correlation, single=correlation.dtype == np.float32)
    return clean_decomposed(raw, vectors, weights, method, rows)


def clean_decomposed(
    raw: Array,
    vectors: Array,
    weights: SampleWeights,
    method: Method = "rie",
    rows: Rows | None = None,
) -> CleanedMatrix:
    """`clean_matrix` from the result of `decompose`, in the precision of its vectors."""
    factors = count_factors(raw, weights)
    if method == "factor":
        matrix = factor_model(raw, vectors, factors)
        return CleanedMatrix(matrix, raw, *decompose(matrix), factors)
    values = clean_spectrum(raw, weights, method, rows)
    correlation = rebuild(vectors, values, unit_diagonal=True)
    return CleanedMatrix(correlation, raw, values, vectors, factors)


def _shrink(values: Array, weights: SampleWeights, method: Method, rows: Rows | None) -> Array:
    match method:
        case "iw" | "iws" if _algorithm_1_applies(len(values), weights):
            cleaned = iw_regularised(values, len(values) / weights.days)
            return np.sort(cleaned) if method == "iws" else cleaned
        case "rie" | "iw" | "iws":
            return rie(values, weights)
        case "quest":
            return quest(values, weights)
        case "substitution":
            return population_spectrum(values, weights)
        case "clip":
            return clip(values, weights)
        case "linear":
            return linear_shrinkage(values, weights, rows)
        case "cv" if rows is not None:
            return cross_validated(*rows)
        case "cv" | "factor":
            raise InputError(
                f"Method {method!r} needs more than eigenvalues. Give the returns to `clean`."
            )
    raise _unknown(method)


def _algorithm_1_applies(n_assets: int, weights: SampleWeights) -> bool:
    return weights.is_flat and n_assets < weights.days


def _unknown(method: object) -> InputError:
    return InputError(f"There is no method {method!r}. Choose from: {', '.join(METHODS)}.")
