"""The rotationally invariant estimator, for any weights and any number of assets.

The oracle ξⱼ = uⱼ'Cuⱼ cannot be seen, but its transform θ(z) = (1/N) Σ ξⱼ/(z − λⱼ) follows from
the sample's eigenvalues wherever z is clear of the real axis. So cleaning is a deconvolution: find
the rising curve ξ(λ) with that transform. Zero eigenvalues and outliers are points like any other.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.optimize import isotonic_regression

from eigenwatch.arrays import Array, Mask
from eigenwatch.rmt.weights import Complex, SampleWeights

# Up to this many eigenvalues are all knots. Beyond, no line joins two that differ by this ratio.
_ALL_KNOTS = 40
_GAP = 1.3
# Rounds of adding back what the wide windows blur; more would amplify noise.
_SHARPENINGS = 5
# A narrow window overrules the wide one only when it differs by this many standard errors.
_SIGNIFICANCE = 3.0


def rie(values: Array, weights: SampleWeights) -> Array:
    """Cleaned eigenvalues for two or more positive, ascending `values`, before rescaling."""
    n = len(values)
    knots, basis = _interpolation(values)
    size = len(knots)
    widths = _window_widths(knots, values, weights)

    offsets = knots[:, None] - values
    parts = np.empty((2, 2, size, n))  # real, imaginary × wide, narrow × knot × eigenvalue
    np.reciprocal(offsets * offsets + (widths * widths)[:, :, None], out=parts[1])
    np.multiply(offsets, parts[1], out=parts[0])
    sums = parts.reshape(-1, n) if basis is None else parts.reshape(-1, n) @ basis
    # `transform` takes a curve's values at the knots to its θ(z) at both widths.
    transform = np.empty((2 * size, size), dtype=np.complex128)
    np.divide(sums[: 2 * size], n, out=transform.real)
    np.multiply(sums[2 * size :], widths.reshape(-1, 1) / n, out=transform.imag)

    z = (knots - 1j * widths).ravel()
    g = transform.sum(axis=1)
    t = z * g - 1
    wide, narrow = slice(size), slice(size, None)

    theta, _ = weights.theta(t[wide], n)
    curve = _deconvolve(transform[wide], theta, g[wide], t[wide], knots)

    expected = transform[narrow] @ curve
    theta, slope = weights.theta(t[narrow], n, guess=expected)
    noise = np.abs((1 / t[narrow] - 1 / (theta * slope)) * z[narrow]) / widths[1]
    curve *= _significant(np.abs(theta.imag) / expected.imag, noise / n)
    # Noise only ever widens a spectrum. This binds when the sample is calmer than its weights say.
    curve = np.minimum(np.maximum(curve, values[0]), values[-1])
    return isotonic_regression(curve if basis is None else basis @ curve).x


def _window_widths(knots: Array, values: Array, weights: SampleWeights) -> Array:
    """The distance of z from the real axis at each knot: a wide row and a narrow row.

    Noise blurs the spectrum on the scale of its bulk, so that sets the wide window. Both shrink
    with a small eigenvalue, which keeps truly collinear series apart from the bulk, unless the
    sample is short enough to produce such eigenvalues by itself.
    """
    n, days = len(values), weights.effective_days
    rank = weights.days_above(1e-4)
    first_reliable = n - rank + min(3 * math.sqrt(n), rank / 2)
    sink = np.interp(first_reliable, np.arange(n), values) if first_reliable > 0 else 0.0
    bulk = values[:-1].sum() / (n - 1)
    widths = np.empty((2, len(knots)))
    widths[1] = 0.7 * days ** (-1 / 3) * knots + 0.1 * sink
    blur = (13 * bulk + (0.3 + 60 / days) * knots) / math.sqrt(days)
    widths[0] = np.minimum(blur, 6 * knots + sink)
    return widths


def _deconvolve(transform: Complex, theta: Complex, g: Complex, t: Complex, knots: Array) -> Array:
    """The smooth curve that explains θ in the wide windows.

    At each z, the line a + bλ has the transform a·g + b·t: two real equations for a and b. Read at
    the knot, that line is exact for an inverse-Wishart C however wide the window. Reading the
    residual in the same way then removes most of the blur that curvature causes.
    """
    mirrored = g.conj()
    spread = (t * mirrored).imag + 1e-3 * g.imag  # equal eigenvalues leave the slope open
    reading = (1 - (t.imag - knots * g.imag) / spread * mirrored) / g.imag
    blurred = (reading * theta).imag
    unblur = np.eye(len(knots)) - (reading[:, None] * transform).imag
    curve = blurred
    for _ in range(_SHARPENINGS):
        curve = blurred + unblur @ curve
    sharpened: Array = np.maximum(curve, 0.2 * np.abs(blurred))
    return sharpened


def _significant(ratios: Array, noise: Array) -> Array:
    """The ratios that noise cannot explain, fading smoothly to one for those that it can."""
    surprise, threshold = np.log(ratios), _SIGNIFICANCE * noise
    doubt = threshold / np.maximum(np.abs(surprise), threshold)
    kept: Array = np.exp(surprise * (1 - doubt**4))
    return kept


def _interpolation(values: Array) -> tuple[Array, Array | None]:
    """Knots among the eigenvalues, and the matrix that joins values at them by straight lines."""
    if len(values) <= _ALL_KNOTS:
        return values, None
    chosen = _fixed_knots(len(values)).copy()
    gaps = values[1:] > _GAP * values[:-1]
    chosen[1:] |= gaps
    chosen[:-1] |= gaps
    left = chosen.cumsum() - 1  # the knot at or below each eigenvalue
    left[-1] -= 1
    knots = values[chosen]
    start = knots[left]
    along = (values - start) / (knots[left + 1] - start + 1e-9 * start)
    basis = np.zeros((len(values), len(knots)))
    rows = np.arange(len(values))
    basis[rows, left] = 1 - along
    basis[rows, left + 1] = along
    return knots, basis


@lru_cache(maxsize=16)
def _fixed_knots(n: int) -> Mask:
    """Ranks that crowd at both ends."""
    from_top = np.r_[1:8, np.geomspace(8, max(8, n / 7), 8)]
    ranks = np.r_[0, 1, 3, n / 50, np.linspace(0, n - 1, 24), n - from_top]
    return np.isin(np.arange(n), ranks.astype(np.intp))
