"""A cleaning must leave the interpreter to the threads that answer requests."""

import threading

import numpy as np
import pytest
from scipy.linalg import lapack

from eigenwatch.rmt import decompose, linalg

MATRIX = np.corrcoef(np.random.default_rng(0).normal(size=(300, 400)))


@pytest.mark.parametrize("solve", [lapack.ssyevd, lapack.dsyevd])
def test_a_large_decomposition_has_the_same_bits_as_scipys(solve):
    found = decompose(MATRIX, single=solve is lapack.ssyevd)
    for ours, theirs in zip(found, solve(MATRIX.T), strict=False):
        np.testing.assert_array_equal(ours, theirs)


def test_another_thread_sees_the_decomposition_under_way():
    matrix = np.asfortranarray(np.corrcoef(np.random.default_rng(0).normal(size=(900, 1000))))
    worker, seen = threading.Thread(target=linalg.syevd, args=[matrix]), set()
    worker.start()
    while worker.is_alive():
        seen.add(matrix[0, 0])
    assert seen - {1.0, matrix[0, 0]}  # neither the input nor the result
