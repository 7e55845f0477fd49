"""Cleans a model's sample correlation, time after time."""

import math

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.estimation.sample import Sample, SampleCorrelation
from eigenwatch.estimation.settings import ModelConfig
from eigenwatch.rmt import CleanedMatrix, clean_decomposed, rebuild
from eigenwatch.state import Stateful

_SINGLE_UP_TO_CONDITION = 5e4
_REFIT_AFTER_MOVE = 0.08  # of any eigenvalue


class Cleaner(Stateful):
    """The RIE takes two shortcuts, both far below its sampling noise.

    A large, well-conditioned matrix is decomposed in single precision, in half the time. And the
    default kind of model keeps the curve from raw to cleaned eigenvalues until the spectrum moves.
    """

    STATE = ("_well_conditioned", "_fitted_to", "_ratios", "_factors")

    def __init__(self, config: ModelConfig) -> None:
        self._method = config.cleaner
        self._keeps_curve = config.volatility == "split" and config.cleaner == "rie"
        self._single_from = 50 if self._keeps_curve else 256 if self._method == "rie" else math.inf
        self._well_conditioned = True
        self._fitted_to, self._ratios, self._factors = np.zeros(0), np.zeros(0), 0

    def clean(self, sample: Sample, matrix: SampleCorrelation) -> CleanedMatrix:
        if self._well_conditioned and len(matrix.seen) >= self._single_from:
            cleaned = self._clean(sample, matrix, single=True)
            if self._well_conditioned:
                return cleaned
        return self._clean(sample, matrix, single=False)

    def _clean(self, sample: Sample, matrix: SampleCorrelation, single: bool) -> CleanedMatrix:
        raw, vectors = matrix.spectrum(single)
        if self._keeps_curve and self._curve_holds(raw):
            values = raw * np.interp(raw, self._fitted_to, self._ratios)
            correlation = rebuild(vectors, values, unit_diagonal=True)
            cleaned = CleanedMatrix(correlation, raw, values, vectors, self._factors)
        else:
            rows = sample.weighted_rows(matrix) if self._method == "cv" else None
            cleaned = clean_decomposed(raw, vectors, sample.weights(), self._method, rows)
            self._fitted_to, self._factors = raw, cleaned.factors
            self._ratios = cleaned.eigenvalues / np.maximum(raw, 1e-100)
        smallest, largest = cleaned.eigenvalues[0], cleaned.eigenvalues[-1]
        self._well_conditioned = bool(largest < _SINGLE_UP_TO_CONDITION * smallest)
        return cleaned

    def _curve_holds(self, raw: Array) -> bool:
        if len(raw) != len(self._fitted_to):
            return False
        return bool((np.abs(raw - self._fitted_to) < _REFIT_AFTER_MOVE * raw).all())
