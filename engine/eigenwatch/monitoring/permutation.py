"""P-values for the hypothesis that two samples have the same eigenvectors.

To first order, a mode loses overlap through the off-diagonal entries of the difference between
the two matrices, written in the basis of the pooled modes. Sums of their squares are quadratic in
the days, so one matrix of inner products between blocks of days serves every permutation.
"""

import numpy as np

from eigenwatch.arrays import Array, Singles
from eigenwatch.monitoring.modes import TINY, Modes, level_days, standardise
from eigenwatch.monitoring.window import Window

PERMUTATIONS = 1999
FEWEST_BLOCKS, MOST_BLOCKS, USUAL_BLOCK_DAYS = 10, 400, 20


def without_volatility(returns: Array, n_blocks: int) -> Singles:
    """Scales each asset within each block of days, and each day across assets.

    No block looks at another, so blocks stay exchangeable however volatility moves.
    """
    blocks = []
    for block in np.array_split(returns, n_blocks):
        holes = np.isnan(block)
        size = np.sqrt(np.nansum(block**2, axis=0) / np.maximum((~holes).sum(axis=0), 1))
        scaled = block / np.where(size > 0, size, np.nan)  # a frozen price says nothing
        table = standardise(level_days(scaled).astype(np.float32))[0]
        blocks.append(np.where(np.isnan(scaled), np.float32("nan"), table))
    return np.concatenate(blocks)


def p_values(before: Array, after: Array, seed: int) -> tuple[dict[str, float], int]:
    """For "market", "top", "bulk" and "all"; and the number of top modes."""
    shorter, total = min(len(before), len(after)), len(before) + len(after)
    size = min(shorter // FEWEST_BLOCKS, max(USUAL_BLOCK_DAYS, total // MOST_BLOCKS))
    counts = len(before) // size, len(after) // size
    rng = np.random.default_rng(seed)
    first = before[-counts[0] * size :].reshape(counts[0], size, -1)
    second = after[-counts[1] * size :].reshape(counts[1], size, -1)
    pooled = np.concatenate(
        [_with_holes_of(first, second, rng), _with_holes_of(second, first, rng)]
    )
    days = without_volatility(pooled.reshape(-1, before.shape[1]), len(pooled))
    window = Window(days, Modes.fit(days))

    is_after = np.tile(np.repeat([0.0, 1.0], counts), (PERMUTATIONS + 1, 1))
    is_after[1:] = rng.permuted(is_after[1:], axis=1)
    parts = {
        name: [_distances(kernel, is_after) for kernel in kernels]
        for name, kernels in _kernels(window, size).items()
    }
    parts["all"] = [row for rows in parts.values() for row in rows]
    return {name: _combine(np.array(rows)) for name, rows in parts.items()}, len(window.moments)


def _with_holes_of(blocks: Array, others: Array, rng: np.random.Generator) -> Array:
    """Gives a period the other's holes too, so that holes cannot tell the two apart."""
    holes = np.isnan(others)[np.resize(rng.permutation(len(others)), len(blocks))]
    return np.where(holes, np.nan, blocks)


def _kernels(window: Window, size: int) -> dict[str, list[Singles]]:
    """Blocks × blocks inner products of the matrix entries that each part of the test covers."""
    n_blocks, n_modes = len(window.table) // size, len(window.moments)
    factors = standardise(window.factors)[0].reshape(n_blocks, size, n_modes)
    residuals = window.whitened.reshape(n_blocks, size, -1)
    leaks = factors.mT @ residuals
    mixing = factors.mT @ factors
    # A later mode that comes or goes changes the subspace. The market mode's strength does not.
    variances = (residuals**2).sum(axis=1)
    level = variances.sum(axis=1) * (size * n_blocks / (variances.sum() + TINY))
    later = mixing[:, 1:, 1:] - level[:, None, None] * np.eye(n_modes - 1, dtype=np.float32)

    squared = np.square(window.gram, out=window.gram)
    bulk = squared.reshape(n_blocks, size, -1).sum(axis=1).reshape(n_blocks, -1, size).sum(axis=2)
    return {
        "market": [_products(leaks[:, 0]), _products(mixing[:, 0, 1:])],
        "top": [_products(leaks), _products(later)],
        "bulk": [bulk - _products(variances)],
    }


def _products(entries: Singles) -> Singles:
    flat = entries.reshape(len(entries), entries[0].size)
    return flat @ flat.T


def _distances(kernel: Singles, is_after: Array) -> Array:
    """For each split of the blocks, the unbiased squared distance between the two means."""
    products = kernel.astype(np.float64)
    np.fill_diagonal(products, 0.0)
    n_after = is_after[0].sum()
    n_before = len(products) - n_after
    within_after = np.vecdot(is_after @ products, is_after)
    across = is_after @ products.sum(axis=1) - within_after
    within_before = products.sum() - within_after - 2 * across
    distances: Array = (
        within_before / (n_before * (n_before - 1))
        + within_after / (n_after * (n_after - 1))
        - 2 * across / (n_before * n_after)
    )
    return distances


def _combine(distances: Array) -> float:
    """How often a split is as extreme as the first, the real one, on its most extreme row."""
    scores = (distances - distances.mean(axis=1)[:, None]) / (distances.std(axis=1)[:, None] + TINY)
    scores = scores.round(9)  # a split drawn twice ties with itself
    ranks = np.array([np.searchsorted(np.sort(row), row) for row in scores])
    extremes = ranks.max(axis=0) + scores.max(axis=0) / PERMUTATIONS  # size breaks ties of rank
    return float(np.mean(extremes >= extremes[0]))
