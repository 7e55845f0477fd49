"""How much each day counts in a sample matrix E = Σ wₛ xₛxₛ', and the noise that follows."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import spence

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError

Complex = NDArray[np.complex128]

# A day this many half-lives old weighs about 1e-12 of today.
_HORIZON = 40
# Equal weights are given this slight fall in log weight, so that one formula serves every stretch.
_LEAST_FALL = 1e-4
_KNOT_SPACING = np.r_[0, 1.7 ** np.arange(40)]


class SampleWeights:
    """The days' weights, heaviest first, as a few stretches of geometric decay. They add up to one.

    The theory needs only sums over days, and over such a stretch those are integrals in closed
    form. So the cost is the same for any number of days, and one stretch is exact for an EWMA.
    """

    def __init__(self, ranks: Array, log_weights: Array) -> None:
        falls = np.maximum(log_weights[:-1] - log_weights[1:], _LEAST_FALL)
        days_per_fall = np.zeros(len(ranks) + 1)
        days_per_fall[1:-1] = (ranks[1:] - ranks[:-1]) / falls
        levels = np.ones(len(ranks))
        levels[1:] = np.exp(-falls.cumsum())
        # Σ over days of f(w) is Σ over knots of kinks · F(level), where F'(w) = f(w) / w.
        self._kinks: Array = days_per_fall[1:] - days_per_fall[:-1]
        self._levels: Array = levels / (self._kinks @ levels)
        self.days = float(ranks[-1])
        """How many days count at all, which bounds the rank of the sample matrix."""
        self.effective_days = 2 / float(self._kinks @ self._levels**2)
        """1 / Σw²: the length of a flat sample whose entries are as noisy."""
        self.is_flat = bool(levels[-1] > 0.99)

    @classmethod
    def flat(cls, n_days: float) -> Self:
        """Equal weights. To impose an effective ratio q_eff, give N / q_eff days."""
        _check_days(n_days)
        weights = cls(np.array([0.0, n_days]), np.zeros(2))
        weights.effective_days = weights.days
        return weights

    @classmethod
    def exponential(cls, half_lives: Sequence[float], days: float | None = None) -> "SampleWeights":
        """An equal mix of EWMAs, each normalised over the `days` seen (None: the steady state)."""
        if not len(half_lives) or not all(0 < life < math.inf for life in half_lives):
            raise InputError(f"A half-life must be a positive number of days, not {half_lives}.")
        span = float(math.ceil(_HORIZON * max(half_lives)))
        if days is not None:
            _check_days(days)
            span = min(span, days)
        return _exponential(tuple(half_lives), span)

    @classmethod
    def of(cls, weights: Array) -> Self:
        """Any weights, one a day, on any scale."""
        weights = np.asarray(weights, dtype=np.float64)
        if weights.ndim != 1 or not np.isfinite(weights).all() or (weights < 0).any():
            raise InputError("Weights must be one finite, non-negative number a day.")
        if not weights.any():
            raise InputError("At least one day must have a positive weight.")
        logs = np.log(np.sort(weights[weights > weights.max() * 2.0**-_HORIZON])[::-1])
        days = len(logs)
        if logs[0] - logs[-1] < _LEAST_FALL:
            return cls.flat(days)
        # Knots at growing ranks follow the heavy days; knots at even falls catch steps.
        steps = np.searchsorted(-logs, np.linspace(-logs[0], -logs[-1], 9)[1:])
        ranks = np.unique(
            np.r_[_KNOT_SPACING[days > _KNOT_SPACING], steps - 0.5, steps + 0.5, days]
        )
        return cls(ranks, np.interp(ranks, np.arange(days) + 0.5, logs))

    @classmethod
    def autocorrelated(cls, n_days: int, correlation_time: float) -> Self:
        """Equal weights on days whose correlation fades as exp(−lag / correlation_time).

        Such a sample is like independent days weighted by the eigenvalues of their correlation
        matrix, which follow the power spectrum of an AR(1) process (review, 9.1).
        """
        _check_days(n_days)
        if not 0 < correlation_time < math.inf:
            raise InputError(f"The correlation time must be positive, not {correlation_time}.")
        memory = math.exp(-1 / correlation_time)
        frequencies = np.pi * (np.arange(n_days) + 0.5) / n_days
        return cls.of(1 / (1 + memory**2 - 2 * memory * np.cos(frequencies)))

    def days_above(self, share: float) -> float:
        """A soft count of the days that weigh more than `share` of a typical day."""
        return float(self._kinks @ np.log1p(self._levels * (self.effective_days / share)))

    @property
    def heaviest(self) -> float:
        return float(self._levels[0])

    def t_transform(self, theta: Complex, n_assets: int) -> tuple[Complex, Complex]:
        """t = Σ wθ / (1 − Nwθ), and dt/dθ.

        For the sample's resolvent G = (z − E)⁻¹ and the true matrix C, this ties the observable
        t = Tr(EG)/N to θ = Tr(CG)/N, which holds the oracle.
        """
        if self.is_flat:
            gain = 1 / (1 - n_assets / self.days * theta)
            return theta * gain, gain * gain
        gaps = 1 - theta[:, None] * (n_assets * self._levels)
        return _log(gaps) @ (self._kinks / -n_assets), (1 / gaps) @ (self._kinks * self._levels)

    def theta(
        self, t: Complex, n_assets: int, guess: Complex | None = None
    ) -> tuple[Complex, Complex]:
        """The θ that gives this t, for Im t > 0, and dt/dθ there.

        Very uneven weights allow two roots close to the real axis; a `guess` picks the right one.
        """
        q = n_assets / self.days
        if self.is_flat:
            gain = 1 + q * t
            return t / gain, gain * gain
        # Newton on log(1 + qt) against depth = −log(1 − Nθ·max w): a straight line for equal
        # weights and nearly one for a steady EWMA. Im θ > 0 means 0 < Im depth < π.
        top, wanted = n_assets * self.heaviest, t + 1 / q
        if guess is None and top * np.abs(t).max() < 1:  # little noise: one step will do
            guess = t / (1 + n_assets / self.effective_days * t)
        if guess is None:
            depth: Complex = np.log(q * wanted)
            depth *= self.days / self.effective_days
            depth.imag = 2 * np.tanh(depth.imag / 2)
        else:
            depth = -np.log(1 - top * guess)
        for _ in range(40):
            gap = np.exp(-depth)
            reached, slope = self.t_transform((1 - gap) / top, n_assets)
            reached += 1 / q
            step = np.log(wanted / reached) * reached / (gap * slope) * top
            size = np.abs(step)
            if size.max() < 0.05:  # this last step leaves an error well below its square
                depth += step
                break
            depth += step / np.maximum(size, 1)
            depth.imag = np.minimum(np.abs(depth.imag), 3.1)
        return (1 - np.exp(-depth)) / top, slope

    def log_potential(self, theta: Complex, n_assets: int) -> Complex:
        """(1/N) Σ log(1 − Nwθ), the days' part of log det(z − E)."""
        if self.is_flat:
            return _log(1 - theta * (n_assets / self.days)) * (self.days / n_assets)
        dilogarithms = spence(1 - theta[:, None] * (n_assets * self._levels))
        return np.asarray(dilogarithms @ (self._kinks / -n_assets), dtype=np.complex128)


def _log(values: Complex) -> Complex:
    """Several times faster than numpy's complex logarithm."""
    result = np.empty_like(values)
    np.log(np.abs(values), out=result.real)
    np.arctan2(values.imag, values.real, out=result.imag)
    return result


@lru_cache(maxsize=16)
def _exponential(half_lives: tuple[float, ...], span: float) -> SampleWeights:
    ages = min(half_lives) * _KNOT_SPACING[: None if len(half_lives) > 1 else 1]
    ages = np.append(ages[ages < span], span)
    rates = math.log(2) / np.array(half_lives)
    mix = np.exp(-ages[:, None] * rates) @ (rates / -np.expm1(-rates * span))
    return SampleWeights(ages, np.log(mix))


def _check_days(days: float) -> None:
    if not 1 <= days < math.inf:
        raise InputError(f"A sample needs at least 1 day, not {days}.")
