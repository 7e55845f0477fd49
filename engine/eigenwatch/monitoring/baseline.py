"""What is usual for this market, judged from the monitor's own past readings."""

import math

import numpy as np

from eigenwatch.monitoring.settings import USUAL_RATE
from eigenwatch.monitoring.window import STATISTICS
from eigenwatch.state import Stateful

FIRST_BLOCKS = 2  # before any score
KEPT_BLOCKS = 34  # four years
BLOCKS_A_YEAR = 8.4
BLOCKS_AN_EPISODE = 1.5

# Thresholds in standard deviations, at the usual rate. Any alert is beyond the first. Where nothing
# shows that the market drifts, a reading at the first is likely chance, so it takes the second.
BEYOND_NOISE, BEYOND_DOUBT = 2.0, 4.1
CRITICAL = 6.0


class Baseline(Stateful):
    """Readings come in blocks of 30 days. Each block is judged by those before it."""

    STATE = (
        "_past",
        "_block_sizes",
        "_peaks",
        "_block",
        "_peak",
        "_usual",
        "_spread",
        "threshold",
        "drifts",
    )

    def __init__(self, alerts_per_year: float) -> None:
        self._rate = alerts_per_year
        self._past = np.zeros((0, len(STATISTICS)))
        self._block_sizes: list[int] = []
        self._peaks: list[float] = []  # each block's highest score
        self._block: list[list[float]] = []
        self._peak = 0.0
        self._usual: list[float] = []
        self._spread: list[float] = []
        self.threshold = BEYOND_DOUBT
        self.drifts = False

    def score(self, reading: list[float]) -> dict[str, float] | None:
        """Records a reading, and says how many standard deviations each part is beyond usual."""
        self._block.append(reading)
        if not self._usual:
            return None
        scores = [(x - c) / s for x, c, s in zip(reading, self._usual, self._spread, strict=True)]
        scores[-1] = abs(scores[-1])  # the market's share can jump either way
        self._peak = max(self._peak, *scores)
        return dict(zip(STATISTICS, scores, strict=True))

    def close_block(self, *, drifts: bool) -> None:
        """`drifts` says whether this market is known to drift."""
        if not self._block:
            return
        if self._usual:
            self._peaks = [*self._peaks, self._peak][-KEPT_BLOCKS:]
        self._block_sizes = [*self._block_sizes, len(self._block)][-KEPT_BLOCKS:]
        self._past = np.concatenate([self._past, self._block])[-sum(self._block_sizes) :]
        self._block, self._peak = [], 0.0
        if (blocks := len(self._block_sizes)) < FIRST_BLOCKS:
            return
        middle = len(self._past) // 2
        usual = np.sort(self._past, axis=0)[middle]
        spread = 1.48 * np.sort(np.abs(self._past - usual), axis=0)[middle]
        # Never less than sampling noise, widened while the usual level is itself uncertain.
        self._spread = np.maximum(spread, math.sqrt(1 + 1 / blocks)).tolist()
        self._usual = usual.tolist()
        self.drifts = drifts and len(self._peaks) >= BLOCKS_A_YEAR
        self.threshold = self._threshold()

    def _threshold(self) -> float:
        # A normal tail grows e-fold over 0.3 standard deviations far out, and 0.5 nearer in.
        keenness = math.log(self._rate / USUAL_RATE)
        if not self.drifts:
            return BEYOND_DOUBT - 0.3 * keenness
        peaks = sorted(self._peaks, reverse=True)
        rank = len(peaks) * self._rate * BLOCKS_AN_EPISODE / BLOCKS_A_YEAR
        # Rates too low for the past to resolve go beyond its highest peak.
        beyond = max(0.0, -math.log(rank))
        return max(BEYOND_NOISE - 0.5 * keenness, peaks[min(int(rank), len(peaks) - 1)] + beyond)
