"""Checks on a list of eigenvalues."""

import numpy as np
from numpy.typing import ArrayLike

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError

# Below this share of the largest eigenvalue, rounding decides an eigenvalue's sign.
_RESOLUTION = 1e-13
# Eigenvalues from a float32 decomposition may be this far below zero, relative to the largest.
_ROUNDING = 1e-5


def checked_spectrum(values: ArrayLike) -> Array:
    """The eigenvalues of a covariance matrix, in ascending order, or an error."""
    try:
        spectrum = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Eigenvalues must be real numbers: {error}") from None
    if spectrum.ndim != 1 or not len(spectrum):
        raise InputError(f"Give eigenvalues as one non-empty list, not shape {spectrum.shape}.")
    if not np.isfinite(spectrum).all():
        raise InputError("Eigenvalues must be finite, but there is a NaN or an infinity.")
    if (spectrum[1:] < spectrum[:-1]).any():
        raise InputError("Eigenvalues must be in ascending order; sort them first.")
    if spectrum[-1] <= 0 or spectrum[0] < -_ROUNDING * spectrum[-1]:
        raise InputError(
            f"Eigenvalues from {spectrum[0]:.3g} to {spectrum[-1]:.3g} are not those of a "
            "covariance matrix: none may be negative, and one must be positive."
        )
    return spectrum


def floored(values: Array) -> Array:
    """The eigenvalues, with those lost in rounding lifted just clear of it."""
    lifted: Array = np.maximum(values, _RESOLUTION * values.max())
    return lifted
