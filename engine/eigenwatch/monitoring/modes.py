"""The top modes of a reference period, against which later days are compared.

Only the largest eigenvalues matter here, and single precision is ample for those.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenwatch.arrays import Array, Index, Singles

MOST_MODES = 10
MOST_PEERS = 40
LONGEST_JUMP = 2.5  # from the day's mean, in spreads
LEAST_SPECIFIC = 0.05  # of an asset's variance: a duplicate has none, and would divide by zero
THIN_DAY = 0.8  # of the usual number of assets
TINY = 1e-20


def level_days(days: Array) -> Array:
    """Scales each day to the same spread across assets, and trims single assets' jumps.

    This removes common volatility. The spread is taken about the day's mean, so a large move of
    the market stays large; a tenth of the mean is left in for universes too small for a spread.
    """
    filled, count = days, days.shape[1]
    if math.isnan(days.sum()):
        holes = np.isnan(days)
        filled, count = np.where(holes, 0.0, days), np.maximum(count - holes.sum(axis=1), 1)
    mean = filled.sum(axis=1) / count
    spread = np.sqrt(np.vecdot(filled, filled) / count - 0.9 * mean**2 + TINY)
    levelled: Array = days / spread[:, None]
    centre = (mean / spread)[:, None]
    np.minimum(levelled, centre + LONGEST_JUMP, out=levelled)
    np.maximum(levelled, centre - LONGEST_JUMP, out=levelled)
    return levelled


def standardise(days: Singles) -> tuple[Singles, Singles | None]:
    """Each column at a mean square of one, and where the holes were (ones; None without any).

    Holes become zeros.
    """
    squares = np.einsum("ti,ti->i", days, days)
    if not math.isnan(squares.sum()):
        return days * np.sqrt(len(days) / (squares + TINY)), None
    missing = np.isnan(days)
    table, holes = days.copy(), missing.astype(np.float32)
    table[missing] = 0
    table *= np.sqrt((len(days) - holes.sum(axis=0)) / (np.einsum("ti,ti->i", table, table) + TINY))
    return table, holes


@dataclass(frozen=True, eq=False)
class Modes:
    """The eigenpairs of a correlation matrix that stand clear of noise, the market mode first."""

    vectors: Singles  # assets × modes
    values: Singles
    days: int
    typical_move: float  # of the market: its mean absolute return over its root mean square

    @classmethod
    def fit(cls, days: Singles) -> "Modes":
        """From days × assets, with NaN for holes and at least two assets."""
        table, holes = standardise(days)
        if holes is not None:  # a day that lacks much of the market would misstate the modes
            present = days.shape[1] - holes.sum(axis=1)
            if (thin := present < THIN_DAY * np.median(present)).any():
                table, holes = standardise(days[~thin])
        factors = _top_factors(table)
        # Each asset is regressed over the days it has, so holes do not dilute its loadings.
        exposure = len(table) if holes is None else np.maximum(len(table) - holes.T @ factors**2, 1)
        vectors, roots, _ = np.linalg.svd(table.T @ factors / exposure, full_matrices=False)
        vectors[:, 0] *= math.copysign(1.0, vectors[:, 0].sum())
        typical_move = min(max(float(np.abs(factors[:, 0]).sum()) / len(table), 0.1), 0.85)
        return cls(np.ascontiguousarray(vectors), roots**2 + 1e-6, len(table), typical_move)

    @cached_property
    def freedom(self) -> int:
        """The number of directions in which a mode can leave the top subspace."""
        return len(self.vectors) - len(self.values)

    @cached_property
    def damping(self) -> list[float]:
        """How much less each mode's loadings vary as correlations than they would as slopes."""
        shares = self.vectors**2 * self.values
        specific = np.maximum(1 - shares.sum(axis=1), 0)
        return [max(1 - x / len(shares), 0.1) for x in ((1 + specific / 2) @ shares).tolist()]

    @cached_property
    def peers(self) -> Index:
        """Assets that between them show the kinds of loadings in this market."""
        count = len(self.vectors)
        if count <= MOST_PEERS:
            return np.arange(count)
        # Steps of the golden ratio cover any layout of sectors, in runs or interleaved.
        places: Array = np.arange(MOST_PEERS) * (math.sqrt(5) - 1) / 2 % 1
        return (places * count).astype(np.intp)

    @cached_property
    def self_weights(self) -> tuple[Singles, Singles]:
        """One plus each asset's weight in its own mix of the later modes, and in each peer's."""
        later = self.vectors[:, 1:]
        return 1 + np.vecdot(later, later), 1 + later[self.peers] @ later.T


def _top_factors(table: Singles) -> Singles:
    """The returns of the modes above the Marčenko–Pastur edge, at unit variance: days × modes."""
    from scipy.linalg import eigh  # late, since reading snapshots needs no scipy

    n_days, n_assets = table.shape
    gram = table @ table.T if n_days < n_assets else table.T @ table
    most = max(1, min(MOST_MODES, len(gram) // 4))
    values, vectors = eigh(gram, subset_by_index=(len(gram) - most, len(gram) - 1), driver="evx")
    edge = 1.15 * (1 + math.sqrt(n_assets / n_days)) ** 2  # unequal specific variances widen it
    left, count = float(gram.trace()), 0
    for value in values[::-1].tolist():
        left -= value
        if value < edge * max(left / (n_assets - count - 1), LEAST_SPECIFIC * n_days):
            break
        count += 1
    vectors = vectors[:, ::-1][:, : max(count, 1)]
    factors = vectors if n_days < n_assets else table @ vectors
    return standardise(np.ascontiguousarray(factors, dtype=np.float32))[0]
