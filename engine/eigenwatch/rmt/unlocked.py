"""LAPACK's eigendecomposition, called so that other threads run meanwhile.

scipy's Python wrapper holds the interpreter lock throughout, which for 3,000 assets would freeze
a service for seconds. Its Cython interface exports the same routine, and ctypes lets the lock go.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray


@cache
def _routine(name: str) -> Callable[..., None]:
    capsule = import_module("scipy.linalg.cython_lapack").__pyx_capi__[name]
    api, text, held = ctypes.pythonapi, ctypes.c_char_p, ctypes.py_object
    signature = ctypes.PYFUNCTYPE(text, held)(("PyCapsule_GetName", api))(capsule)
    address = ctypes.PYFUNCTYPE(ctypes.c_void_p, held, text)(("PyCapsule_GetPointer", api))
    return ctypes.CFUNCTYPE(None, text, text, *[ctypes.c_void_p] * 9)(address(capsule, signature))


def syevd(matrix: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], int]:
    """Eigenvalues, eigenvectors and LAPACK's status, from a Fortran-ordered upper triangle.

    The matrix is overwritten.
    """
    n = len(matrix)
    name = {"float32": "ssyevd", "float64": "dsyevd"}[matrix.dtype.name]
    if matrix.shape != (n, n) or not matrix.flags.f_contiguous:
        raise ValueError("the matrix must be square and in Fortran order")
    values = np.empty(n, matrix.dtype)
    work, indices = np.empty(1 + 6 * n + 2 * n * n, matrix.dtype), np.empty(3 + 5 * n, np.intc)
    order, work_size, indices_size, status = (
        np.array(number, np.intc) for number in (n, len(work), len(indices), 0)
    )
    arrays = order, matrix, order, values, work, work_size, indices, indices_size, status
    _routine(name)(b"V", b"U", *(array.ctypes.data for array in arrays))
    return values, matrix, int(status)
