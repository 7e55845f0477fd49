"""The rotationally invariant estimator for any weights."""

import numpy as np
from scipy.optimize import isotonic_regression

from eigenwatch.arrays import Array
from eigenwatch.rmt.weights import SampleWeights


def rie(values: Array, weights: SampleWeights) -> Array:
    n = len(values)
    live = values[values > 1e-11 * values[-1]]
    z = live * (1 - 1j / np.sqrt(n))
    terms = live / (z[:, None] - live)
    t = (terms.sum(axis=1) - terms.diagonal()) / n
    loads, shares = n * weights.levels, weights.counts * weights.levels
    theta = t / (1 + loads @ shares * t)
    for _ in range(8):  # Newton on 1/t as a function of 1/θ, which is nearly linear
        poles = 1 / (1 - np.outer(theta, loads))
        gain = poles @ shares
        theta = 1 / (1 / theta + (theta * gain / t - 1) * gain / (theta * (poles**2 @ shares)))
    cleaned = live / (np.abs(1 - np.outer(theta, loads)) ** -2 @ shares)
    zeros = n - len(live)
    null = max(values.sum() - cleaned.sum(), 0.1 * zeros * cleaned.min()) / max(zeros, 1)
    return isotonic_regression(np.r_[np.full(zeros, null * (n >= weights.days)), cleaned]).x
