"""Cleaning returns with holes, without diluting correlations.

Zeros in the holes would shrink a young asset's correlations, and pairwise estimates do not form a
valid matrix. So holes are filled with what the other assets imply. The filled table is cleaned
like any other, and the variance that the filling lacks is added back. This is one step of the EM
algorithm from a good start: more steps would fit the noise of a short history.
"""

import numpy as np
from scipy.linalg import blas, eigh, eigvalsh, lapack

from eigenwatch.arrays import Array, Index, Mask
from eigenwatch.methods import Method
from eigenwatch.rmt.cleaning import CleanedMatrix, clean_matrix
from eigenwatch.rmt.linalg import decompose, gram, rebuild
from eigenwatch.rmt.marchenko_pastur import count_factors
from eigenwatch.rmt.weights import SampleWeights

_RIDGE = 1e-6  # lets exact duplicates be inverted


def clean_with_holes(
    table: Array, seen: Mask, day_weights: Array, weights: SampleWeights, method: Method
) -> CleanedMatrix:
    """`table` holds standardised returns where `seen`, and zeros elsewhere."""
    root_weights = np.sqrt(day_weights)[:, None]
    guess = _first_guess(table * root_weights, np.where(seen, root_weights, 0), weights)
    filled, uncertainty = _fill(table, _gaps(seen), day_weights, guess)
    sample = gram(filled * root_weights)
    scale = np.sqrt(sample.diagonal() + _RIDGE**2)
    cleaned = clean_matrix(_as_correlation(sample), weights, method, (filled / scale, day_weights))
    estimate = _as_correlation(cleaned.correlation * np.outer(scale, scale) + uncertainty)
    raw = eigvalsh(_as_correlation(sample + uncertainty)).astype(np.float64)
    return CleanedMatrix(estimate, raw, *decompose(estimate), count_factors(raw, weights))


def _first_guess(rows: Array, presence: Array, weights: SampleWeights) -> Array:
    """Pairwise correlations, shrunk toward a factor model as far as their shared days require."""
    squares = blas.dgemm(1.0, (rows * rows).T, np.sign(presence).T, trans_b=True)
    pairwise = gram(rows) / np.maximum(np.sqrt(squares * squares.T), np.finfo(float).tiny)
    np.fill_diagonal(pairwise, 1.0)
    shared = gram(presence)
    days = shared * weights.effective_days

    # Each pair counts by its shared days, so that short histories cannot create modes.
    market = _factor_fit(pairwise, days, decompose(shared * pairwise)[1][:, -1:])
    values, vectors = decompose(market + shared / shared.max() * (pairwise - market))
    modes = vectors[:, -max(1, count_factors(values, weights)) :]
    model = _factor_fit(pairwise, days, modes, market)

    own = np.sqrt(1 - model.diagonal())
    np.fill_diagonal(model, 1.0)
    unexplained = np.abs(pairwise - model) / np.outer(own, own)
    twins = (unexplained > 0.7) & (unexplained**2 * days > 36)
    # This weight keeps the noise in what the modes miss to half of an asset's own variance.
    trust = np.where(twins, 1, days / (days + 4 * len(model)))
    if twins.any():
        values, vectors = decompose(np.where(twins, pairwise, model))
        model = rebuild(vectors, np.abs(values) + _RIDGE, unit_diagonal=True)
    # Entries from different days can conspire to a hedge that is not there, so no portfolio may
    # have less than half of its variance under the model.
    ratios, portfolios = eigh(model + trust * (pairwise - model), model)
    root = blas.dgemm(1.0, model.T, portfolios) * np.sqrt(np.maximum(ratios, 0.5))
    return _as_correlation(gram(root.T))


def _factor_fit(pairwise: Array, days: Array, modes: Array, start: Array | float = 0.0) -> Array:
    """ββ', where β is each asset's row of correlations read along the modes."""
    trust, model = days / (days + 1), start
    np.fill_diagonal(trust, 0)
    for _ in range(8):  # the diagonal, and pairs that never traded together, take the last fit
        along = blas.dgemm(1.0, (model + trust * (pairwise - model)).T, modes)
        strengths, rotation = decompose(modes.T @ along)
        strengths = np.maximum(strengths, 0.1)
        # Few days cannot measure a loading on a weak mode. The top mode is left whole.
        evidence = 2 * strengths * days.diagonal()[:, None] / len(modes)
        gains = evidence / (evidence + 1)
        gains[:, -1] = 1
        loadings = along @ rotation * gains / np.sqrt(strengths)
        loadings /= np.maximum(1, np.linalg.norm(loadings, axis=1) / 0.99)[:, None]
        model = gram(loadings.T)
    return np.asarray(model)


def _gaps(seen: Mask) -> list[tuple[list[int], Index]]:
    """Days grouped by which assets they lack."""
    groups: dict[bytes, list[int]] = {}
    for day in np.flatnonzero(~seen.all(axis=1)).tolist():
        groups.setdefault(seen[day].tobytes(), []).append(day)
    return [(days, np.flatnonzero(~seen[days[0]])) for days in groups.values()]


def _fill(
    table: Array, gaps: list[tuple[list[int], Index]], day_weights: Array, estimate: Array
) -> tuple[Array, Array]:
    """Each hole's expected value, and the weighted sum of the covariances around those values."""
    precision = _inverse(estimate + _RIDGE * np.eye(len(estimate)))
    filled, uncertainty = table.copy(), np.zeros_like(precision)
    pulls = blas.dgemm(-1.0, precision.T, table.T).T
    for days, assets in gaps:
        block, cells = (assets[:, None], assets), (np.array(days)[:, None], assets)
        covariance = _inverse(precision[block])
        filled[cells] = blas.dgemm(1.0, pulls[cells], covariance.T)
        uncertainty[block] += day_weights[days].sum() * covariance
    return filled, uncertainty


def _inverse(positive_definite: Array) -> Array:
    root, _ = lapack.dtrtri(lapack.dpotrf(positive_definite.T)[0], overwrite_c=1)
    return gram(root.T)


def _as_correlation(covariance: Array) -> Array:
    """A series that never moves comes out uncorrelated."""
    scale = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
    correlation: Array = covariance / np.outer(scale, scale)
    np.fill_diagonal(correlation, 1.0)
    return correlation
