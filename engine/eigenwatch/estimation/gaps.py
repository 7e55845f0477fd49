"""Keeps holes and short histories from diluting correlations, as zeros in their place would."""

import numpy as np
from scipy.linalg import lapack

from eigenwatch.arrays import Array, Index
from eigenwatch.estimation.shaping import add_exposures, product
from eigenwatch.estimation.volatility import Fill

COMPLETE = 0.98  # coverage that needs no mending
_MOST_EXPLAINED = 0.95


def fill_holes(cholesky: Array, members: Index, row: Array, seed: int) -> Fill | None:
    """The distribution of the members' missing values given the rest, under a correlation matrix.

    The moments take a draw from it: its mean alone would look like a return without noise.
    """
    values = row[members]
    holes = np.flatnonzero(np.isnan(values))
    if not len(holes):
        return None
    values[holes] = 0
    units = np.zeros((len(members), len(holes)), order="F")
    units[holes, np.arange(len(holes))] = 1
    precision, _ = lapack.dpotrs(cholesky, units, lower=1, overwrite_b=1)
    root, _ = lapack.dtrtri(lapack.dpotrf(precision[holes])[0])  # root·root' is their covariance
    mean = -root @ (values @ precision @ root)
    noise = root @ np.random.default_rng(seed).standard_normal(len(holes))
    return Fill(members[holes], mean, np.square(root).sum(axis=1), mean + noise)


def complete_histories(
    correlation: Array, modes: Array, listed: Array, seen: Array, effective_days: float
) -> Array:
    """Gives assets that lack part of the sample the loadings on `modes` that their own days show.

    `listed` is each asset's share of the sample's weight since its first return, and `seen` the
    share on which it had one. Zeros dilute its loadings by √seen, except on a mode made of assets
    that listed with it. The undiluted loadings are shrunk toward the average asset's.
    """
    short = np.flatnonzero(seen < COMPLETE)
    covariances = product(correlation, modes)
    sizes = np.sqrt(np.einsum("ik,ik->k", modes, covariances))
    diluted = covariances / sizes
    seen = np.maximum(seen, 1e-6)[:, None]
    loadings = diluted * np.sqrt(np.maximum(listed @ np.square(modes), listed[:, None]) / seen)

    say = seen[:, 0] / seen.sum()
    average = say @ loadings
    spread = say @ np.square(loadings - average) + 1e-12
    noise = (1 / seen[short] - 1) / effective_days
    old, new = diluted[short], average + (loadings[short] - average) * spread / (spread + noise)

    before = np.minimum(np.square(old).sum(axis=1, keepdims=True), 1 - 1e-6)
    wanted = np.square(new).sum(axis=1, keepdims=True) + 1e-12
    after = np.minimum(wanted, np.maximum(before, _MOST_EXPLAINED))
    exposures = np.zeros_like(diluted)
    exposures[short] = new * np.sqrt(after / wanted * (1 - before) / (1 - after)) - old
    return add_exposures(correlation, modes, covariances, exposures / sizes)
