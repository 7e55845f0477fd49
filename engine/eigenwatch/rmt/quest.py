"""QuEST: the true spectrum whose expected sample eigenvalues match the observed ones (8.1.3)."""

import math

import numpy as np
from scipy.optimize import isotonic_regression

from eigenwatch.arrays import Array, Index
from eigenwatch.rmt.direct import SampleLaw
from eigenwatch.rmt.rie import rie
from eigenwatch.rmt.spectrum import checked_spectrum, floored
from eigenwatch.rmt.weights import SampleWeights

_KNOTS = 40
_MOST_STEPS = 12
# Many true spectra fit a sample about equally well. This weight picks the one that bends least.
_SMOOTHING = 3.0


def population_spectrum(values: Array, weights: SampleWeights) -> Array:
    """Estimate the true eigenvalues from a sample's, by inverting the Marčenko–Pastur equation.

    Gauss–Newton in logarithms, so that outliers and tiny eigenvalues count like the rest. The
    Jacobian is free: d log λᵢ / d log μₖ is the squared overlap of the two eigenvectors.
    """
    values = floored(checked_spectrum(values))
    n = len(values)
    if n == 1:
        return values
    start = np.log(rie(values, weights))
    knots, basis, bend = _knots(start)
    ranks = knots[knots >= SampleLaw(values, weights).null_size]
    observed = np.log(values)
    precision = 1 / _standard_errors(observed, weights)[ranks]
    trace_precision = math.sqrt(weights.effective_days / 2) * values.sum() / np.linalg.norm(values)

    def misfit(change: Array) -> tuple[Array, Array]:
        logs = start + basis @ change
        order = np.argsort(logs)
        law = SampleLaw(np.exp(logs), weights)
        expected, trace = law.eigenvalues(ranks), law.population.sum()
        residuals = np.r_[
            precision * (np.log(expected) - observed[ranks]),
            trace_precision * math.log(trace / values.sum()),
            bend @ change,
        ]
        sensitivity = np.vstack(
            [
                precision[:, None] * law.overlaps(expected) / n,
                trace_precision * law.population / trace,
            ]
        )
        return residuals, np.vstack([sensitivity @ basis[order], bend])

    change = np.zeros(len(knots))
    residuals, jacobian = misfit(change)
    caution = 1.0
    for _ in range(_MOST_STEPS):
        curvature = jacobian.T @ jacobian + caution * np.eye(len(knots))
        step = np.linalg.solve(curvature, -jacobian.T @ residuals)
        step /= max(1, np.abs(step).max())
        if residuals @ residuals - np.sum((residuals + jacobian @ step) ** 2) < 0.05:
            break
        trial, trial_jacobian = misfit(change + step)
        if trial @ trial < residuals @ residuals:
            change, residuals, jacobian, caution = change + step, trial, trial_jacobian, caution / 3
        else:
            caution = 10 * caution + 10
    population = np.sort(np.exp(start + basis @ change))
    scaled: Array = population * (values.sum() / population.sum())
    return scaled


def quest(values: Array, weights: SampleWeights) -> Array:
    """The oracle Σₖ μₖ⟨uᵢ, vₖ⟩² that the fitted population predicts at each rank (8.10)."""
    law = SampleLaw(population_spectrum(values, weights), weights)
    oracle = law.overlaps(law.eigenvalues()) @ law.population / len(values)
    return isotonic_regression(oracle).x


def _knots(logs: Array) -> tuple[Index, Array, Array]:
    """Ranks spread evenly along a log spectrum, their linear interpolation, and its roughness."""
    n = len(logs)
    along = 2 * np.linspace(0, 1, n) + logs
    even = np.searchsorted(along, np.linspace(along[0], along[-1], _KNOTS)).clip(0, n - 1)
    gaps = np.flatnonzero(np.diff(logs) > 0.2)
    by_rank = np.linspace(0, n - 1, _KNOTS // 2).astype(np.intp)
    knots = np.unique(np.r_[even, by_rank, gaps, gaps + 1, max(0, n - 8) : n])
    unit = np.eye(len(knots))
    basis = np.column_stack([np.interp(along, along[knots], column) for column in unit])
    return (
        knots,
        basis,
        _SMOOTHING * np.diff(unit, axis=0) / np.sqrt(np.diff(along[knots]))[:, None],
    )


def _standard_errors(logs: Array, weights: SampleWeights) -> Array:
    """An eigenvalue strays by about its spacing in the bulk, and by √(2/T) when it stands alone."""
    padded = np.pad(logs, 4, mode="reflect", reflect_type="odd")
    spacing = (padded[8:] - padded[:-8]) / 8
    spare_days = weights.days - len(logs) + np.arange(len(logs)) + 1
    alone = np.sqrt(2 / np.clip(spare_days, 0.1, weights.effective_days))
    return np.clip(spacing, 1 / weights.effective_days, alone)
