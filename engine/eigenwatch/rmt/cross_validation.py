"""The oracle, measured: the variance of each eigenvector on days that it has not seen."""

import numpy as np
from scipy.linalg.blas import dgemm
from scipy.optimize import isotonic_regression

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError
from eigenwatch.rmt.linalg import decompose, gram


def two_sample_oracle(vectors: Array, other_sample: Array) -> Array:
    """uᵢ'S̃uᵢ for an independent sample matrix S̃, however short: unbiased for the oracle (33)."""
    variances: Array = np.einsum("ij,ij->j", vectors, other_sample @ vectors)
    return variances


def cross_validated(table: Array, day_weights: Array, folds: int = 10) -> Array:
    """Out-of-fold variances by rank, made monotonic (overlap paper, III.C).

    Folds are interleaved, so that each has the same profile of weights as the whole.
    """
    used = day_weights > 0
    rows = table[used] * np.sqrt(day_weights[used] / day_weights.sum())[:, None]
    folds = min(folds, len(rows))
    if folds < 2:
        raise InputError("Cross-validation needs at least 2 days and 2 folds.")
    whole, total = gram(rows), np.zeros(rows.shape[1])
    for fold in range(folds):
        held_out = np.ascontiguousarray(rows[fold::folds])
        _, vectors = decompose(whole - gram(held_out))
        variances = np.sum(dgemm(1.0, held_out, vectors) ** 2, axis=0)
        null_size = len(vectors) - (len(rows) - len(held_out))
        if null_size > 0:  # these eigenvectors are arbitrary; only their mean variance is not
            variances[:null_size] = variances[:null_size].mean()
        total += variances
    return isotonic_regression(total).x
