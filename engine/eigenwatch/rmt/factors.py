"""How many eigenvalues stand clear of the noise."""

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.rmt.weights import SampleWeights


def count_factors(values: Array, weights: SampleWeights) -> int:
    edge = (1 + np.sqrt(len(values) / weights.effective_days)) ** 2
    return int((values > edge * values.mean()).sum())
