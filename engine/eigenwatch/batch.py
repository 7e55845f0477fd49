"""Cleaning in one call, for a table of returns or for a list of eigenvalues."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eigenwatch.arrays import Array, Mask
from eigenwatch.errors import InputError
from eigenwatch.methods import Method
from eigenwatch.rmt import (
    CleanedMatrix,
    SampleWeights,
    check_method,
    clean_matrix,
    clean_spectrum,
    gram,
)
from eigenwatch.rmt.holes import clean_with_holes
from eigenwatch.rmt.spectrum import checked_spectrum
from eigenwatch.tables import read_table
from eigenwatch.threads import threads_for

# A frozen price gets this share of the median volatility, which keeps the matrix invertible.
_FROZEN_VOLATILITY = 1e-4
# From this many assets, the RIE is tried in float32, which is nearly twice as fast. The result
# stands if its smallest eigenvalue is at least this share of the largest, far above the rounding.
_SINGLE_FROM = 256
_SINGLE_RANGE = 5e-5


@dataclass(frozen=True)
class Cleaned:
    """A cleaned covariance matrix, in the units of the returns. Rows follow `assets`.

    The two spectra are those of the correlation matrix, ascending. `factors` counts the raw
    eigenvalues that stand clear of the noise.
    """

    assets: tuple[Hashable, ...]
    covariance: Array
    correlation: Array
    volatility: Array
    mean: Array
    raw_eigenvalues: Array
    eigenvalues: Array
    factors: int


def clean(
    returns: Any,
    method: Method = "rie",
    half_life: float | None = None,
    *,
    q_eff: float | None = None,
) -> Cleaned:
    """Clean the correlations of a days × assets table, and keep its sample volatilities.

    `returns` is a numpy array or a pandas or polars frame, oldest day first; NaN or null is a day
    without a return. Days count equally, or fade with `half_life`. `q_eff` replaces the ratio
    assets / days, to allow for autocorrelation or fat tails.
    """
    table, assets = read_table(returns)
    seen = _seen(table, assets)
    whole = seen.all()
    if not whole:  # a holiday ages nothing
        traded = seen.any(axis=1)
        table, seen = table[traded], seen[traded]
        whole = seen.all()

    # Removing the mean uses up one day.
    weights = _sample_weights(len(assets), len(table) - 1, half_life, q_eff)
    check_method(method, len(assets), weights)
    ages = np.arange(len(table))[::-1]
    day_weights = np.exp2(-np.minimum(ages / (half_life or np.inf), 200))
    day_weights /= day_weights.sum()

    mean, scale, volatility = _moments(table, None if whole else seen, day_weights)
    with threads_for(len(assets)):
        if whole:
            result = _clean_whole(table, mean, scale, day_weights, weights, method)
        else:
            rows = np.where(seen, (table - mean) * scale, 0)
            result = clean_with_holes(rows, seen, day_weights, weights, method)
    correlation = result.correlation.astype(np.float64, copy=False)
    covariance = np.outer(volatility, volatility)
    covariance *= correlation
    return Cleaned(
        assets,
        covariance,
        correlation,
        volatility,
        mean,
        result.raw_eigenvalues,
        result.eigenvalues,
        result.factors,
    )


def clean_eigenvalues(
    values: ArrayLike,
    n_samples: float | None = None,
    method: Method = "rie",
    *,
    half_life: float | None = None,
    q_eff: float | None = None,
) -> Array:
    """Clean the ascending eigenvalues of a sample matrix, zeros included, keeping their sum.

    Describe the sample by `n_samples`, by `half_life` for an EWMA, by both for an EWMA that has
    seen only so many days, or by the effective ratio `q_eff` of assets to days.
    """
    spectrum = checked_spectrum(values)
    weights = _sample_weights(len(spectrum), n_samples, half_life, q_eff)
    check_method(method, len(spectrum), weights)
    return clean_spectrum(spectrum, weights, method)


def _clean_whole(
    table: Array,
    mean: Array,
    scale: Array,
    day_weights: Array,
    weights: SampleWeights,
    method: Method,
) -> CleanedMatrix:
    def correlation(dtype: type[np.floating[Any]]) -> Array:
        rows = np.subtract(table, mean, out=np.empty_like(table, dtype), casting="same_kind")
        rows *= scale.astype(dtype)
        rows *= np.sqrt(day_weights).astype(dtype)[:, None]
        sample: Array = gram(rows)
        np.fill_diagonal(sample, 1.0)
        return sample

    if method == "rie" and len(mean) >= _SINGLE_FROM:
        result = clean_matrix(correlation(np.float32), weights)
        if result.eigenvalues[0] > _SINGLE_RANGE * result.eigenvalues[-1]:
            return result
    rows = ((table - mean) * scale, day_weights) if method in ("cv", "linear") else None
    return clean_matrix(correlation(np.float64), weights, method, rows)


def _sample_weights(
    n_assets: int, days: float | None, half_life: float | None, q_eff: float | None
) -> SampleWeights:
    if q_eff is not None:
        if half_life is not None:
            raise InputError(
                "Give half_life or q_eff, not both: a half-life sets the noise itself."
            )
        if not 0 < q_eff <= n_assets:
            raise InputError(f"q_eff must be above 0 and at most {n_assets}, not {q_eff}.")
        return SampleWeights.flat(n_assets / q_eff)
    if half_life is not None:
        return SampleWeights.exponential([half_life], days)
    if days is None:
        raise InputError("Say how the sample was made: give n_samples, half_life or q_eff.")
    return SampleWeights.flat(days)


def _seen(table: Array, assets: tuple[Hashable, ...]) -> Mask:
    """Where the table has returns."""
    if len(table) < 2:
        raise InputError(f"A covariance needs at least 2 days of returns, not {len(table)}.")
    seen = np.isfinite(table)
    if seen.all():
        return seen
    for day, column in np.argwhere(np.isinf(table))[:1]:
        raise InputError(
            f"Asset {assets[column]!r} has an infinite return in row {day}. Use NaN for no return."
        )
    for column in np.flatnonzero(seen.sum(axis=0) < 2)[:1]:
        raise InputError(f"Asset {assets[column]!r} has fewer than 2 returns. Leave it out.")
    return seen


def _moments(table: Array, seen: Mask | None, day_weights: Array) -> tuple[Array, Array, Array]:
    """Over each asset's own days: its mean, the factor that standardises it, and its volatility."""

    def average(values: Array) -> Array:
        total: Array = np.einsum("i,ij->j", day_weights, values)
        return total if seen is None else total / presence

    if seen is None:
        concentration = day_weights @ day_weights
        mean = average(table)
        deviations = table - mean
    else:
        presence = np.einsum("i,ij->j", day_weights, seen)
        concentration = np.einsum("i,ij->j", day_weights**2, seen) / presence**2
        mean = average(np.where(seen, table, 0))
        deviations = np.where(seen, table - mean, 0)
    with np.errstate(over="ignore"):
        spread = np.sqrt(average(np.square(deviations, out=deviations)))
    if not spread.max() < 1e30:
        raise InputError("The returns are too large to square. Check their units.")
    moving = spread > np.maximum(1e-12 * np.abs(mean), 1e-30)
    if not moving.any():
        raise InputError("No asset's returns ever change, so there is no covariance to estimate.")
    volatility = spread / np.sqrt(np.maximum(1 - concentration, 1e-12))
    if not moving.all():
        volatility[~moving] = _FROZEN_VOLATILITY * np.median(volatility[moving])
    return mean, moving / np.where(moving, spread, 1), volatility
