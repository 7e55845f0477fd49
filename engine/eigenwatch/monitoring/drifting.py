"""Whether a market's correlations drift at all. Real ones do; many simulated ones stand still."""

import math

import numpy as np

from eigenwatch.arrays import Singles
from eigenwatch.monitoring.modes import TINY, Modes
from eigenwatch.monitoring.window import normal_score
from eigenwatch.state import Stateful

PARTS = 4
FEWEST_DIRECTIONS = 40
NEGLIGIBLE_RATIO = 1.02
KEPT_TESTS = 42  # ten years, at one every 60 days
TESTS_A_SAMPLE = 3.5  # successive tests share most of their days
LARGEST_SCORE = 2.5  # so that one break does not pass for constant drift


class DriftEvidence(Stateful):
    """Adds up years of tests that the market mode differs between the quarters of a year."""

    STATE = ("_scores",)

    def __init__(self) -> None:
        self._scores: list[float] = []

    def add(self, days: Singles, modes: Modes) -> None:
        """An analysis of variance on the signs of returns, which no volatility or tail can bias."""
        days, vectors = days[len(days) % PARTS :], modes.vectors
        signs = (days > 0).astype(np.float32) - (days < 0)
        factors = signs @ vectors
        if modes.freedom >= FEWEST_DIRECTIONS:
            pulls = (signs - factors @ vectors.T) * (signs * signs) * factors[:, :1]
            score = _parts_differ(pulls, modes.freedom)
        else:  # too few assets to see the mode turn, so its strength has to tell
            score = _parts_differ(factors[:, :1] ** 2, 1)
        self._scores = [*self._scores, min(max(score, -LARGEST_SCORE), LARGEST_SCORE)][-KEPT_TESTS:]

    @property
    def convincing(self) -> bool:
        """Whether the tests together reject a market that stands still, at about 1%."""
        count = len(self._scores)
        samples = 1 + (count - 1) / TESTS_A_SAMPLE
        return count > 0 and sum(self._scores) / count * math.sqrt(samples) > 2.3


def _parts_differ(series: Singles, freedom: int) -> float:
    """The variance of the columns' means between parts over that within them, as a normal score."""
    part_days = len(series) // PARTS
    means = series.reshape(PARTS, part_days, -1).sum(axis=1) / part_days
    within = float(np.vdot(series, series) - part_days * np.vdot(means, means))
    means -= means.sum(axis=0) / PARTS
    between = part_days * float(np.vdot(means, means)) / (PARTS - 1)
    ratio = between / (max(within, 0.0) / (len(series) - PARTS) + TINY)
    return normal_score(ratio / NEGLIGIBLE_RATIO, (PARTS - 1) * freedom)
