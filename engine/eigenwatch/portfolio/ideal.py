"""The best weights for each objective when nothing but their sign is constrained."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular
from scipy.optimize import nnls

from eigenwatch.arrays import Array


def markowitz(covariance: Array, signals: Array, *, long_only: bool) -> Array:
    """Minimises ½ w'Σw − signals'w. Signals of 1 give the shape of minimum variance."""
    if not long_only:
        return _solve(covariance, signals)
    # Such a book holds few assets, so solve on a working set and add those that would help.
    deviation = np.sqrt(covariance.diagonal())
    weights = np.zeros(len(signals))
    working = np.zeros(len(signals), dtype=bool)
    gain = signals / deviation
    tolerance = 1e-11 * np.abs(gain).max()
    while len(wanted := np.flatnonzero(~working & (gain > tolerance))):
        working[wanted[np.argsort(-gain[wanted])[: max(32, working.sum() // 2)]]] = True
        rows = np.flatnonzero(working)
        scale = deviation[rows]
        root = cholesky(covariance[np.ix_(rows, rows)] / np.outer(scale, scale), check_finite=False)
        aim = solve_triangular(root, signals[rows] / scale, trans="T", check_finite=False)
        weights[rows] = nnls(root, aim, maxiter=30 * len(rows))[0] / scale
        gain = (signals - weights[rows] @ covariance[rows]) / deviation
    return weights


def risk_parity(covariance: Array) -> Array:
    """Positive weights with equal contributions: Newton's method on ½ w'Σw − Σ log w."""

    def objective(weights: Array) -> float:
        return float(weights @ covariance @ weights / 2 - np.log(weights).sum())

    weights = 1 / np.sqrt(covariance.diagonal())
    weights *= np.sqrt(len(weights) / (weights @ covariance @ weights))
    for _ in range(100):  # rounding can keep a near-singular matrix from the last digits
        gradient = covariance @ weights - 1 / weights
        step = _solve(covariance + np.diag(weights**-2), gradient)
        decrement = gradient @ step
        # The objective is self-concordant: close to the minimum, whole steps are safe.
        if decrement > 0.1:
            before = objective(weights)
            while (step >= weights).any() or objective(weights - step) > before - decrement / 4:
                step, decrement = step / 2, decrement / 2
        weights = weights - step
        if decrement < 1e-10:
            break
    return weights


def _solve(matrix: Array, vector: Array) -> Array:
    solution: Array = cho_solve(cho_factor(matrix, check_finite=False), vector, check_finite=False)
    return solution
