"""The first look at a day: how surprising each return is, and which ones are not real moves."""

import math
from typing import NamedTuple

import numpy as np

from eigenwatch.arrays import Array, Index, Mask
from eigenwatch.estimation.averages import AssetAverages
from eigenwatch.estimation.duplicates import Duplicates
from eigenwatch.estimation.universe import Move
from eigenwatch.state import Stateful

CAP = 4.0  # standard deviations that a return may count for on an ordinary day
BAD_PRINT = 15.0  # standard deviations beyond which it is suspect
WILDEST = 5.0  # how far a day that moves everything stretches both
WARM_UP_RETURNS = 10
FROZEN_AFTER = (5, 21)  # zeros on end: for a liquid asset, and for one that seldom trades
_FREEZE_BY_CHANCE = 1e-5
_TYPICAL_SURPRISE = 0.65  # the median of |z| for daily returns
_EVENLY = np.array([0.5, 0.5])


class Observation(NamedTuple):
    """A trading day, in the universe's order. A mask is None when it would be empty."""

    returns: Array  # NaN if missing or frozen
    surprises: Array  # capped, in units of `volatility`; also NaN if suspect or warming up
    volatility: Array  # the day before's forecast
    next_volatility: Array
    wildness: float  # at least 1: the typical surprise, against an ordinary day's
    unusable: Mask | None  # where `surprises` is NaN
    frozen: Mask | None
    suspect: Mask | None
    duplicates: list[list[int]]


def middle(values: Array) -> float:
    """The lower median, of an array that may be reordered. Sorting beats `np.median` here."""
    values.sort()
    return float(values[(len(values) - 1) // 2])


class Screen(Stateful):
    """Tracks each asset's total volatility, whatever the models, to judge its next return by."""

    STATE = (
        *("volatility", "_variance", "_duplicates"),
        *("_first", "_count", "_warming", "_zeros", "_zero_run"),
    )

    def __init__(self) -> None:
        self.volatility = np.zeros(0)
        self._variance = AssetAverages((20, 80))
        self._duplicates = Duplicates()
        self._first = np.zeros((WARM_UP_RETURNS, 0))
        self._count: Index = np.zeros(0, dtype=np.intp)  # how many of those are in
        self._warming: Mask | None = None
        self._zeros = np.zeros(0)
        self._zero_run = np.zeros(0)

    def move(self, move: Move) -> None:
        self._variance.move(move)
        self._duplicates.move(move)
        self.volatility = move.vectors(self.volatility, 1.0)
        self._first = move.vectors(self._first, np.nan)
        self._count = move.vectors(self._count)
        self._zeros, self._zero_run = move.vectors(self._zeros), move.vectors(self._zero_run)
        self._warming = self._count < WARM_UP_RETURNS

    def observe(self, returns: Array, missing: Mask | None, joined: Index, day: int) -> Observation:
        frozen = self._frozen(returns, missing, joined, day)
        if frozen is not None:
            returns, missing = np.where(frozen, np.nan, returns), _either(missing, frozen)
        volatility, unusable = self.volatility, _either(missing, self._warming)
        surprises = returns / volatility
        if unusable is not None:
            surprises[unusable] = np.nan

        ranked = np.abs(surprises)
        ranked.sort()
        count = len(ranked) - (0 if unusable is None else int(np.count_nonzero(unusable)))
        typical, largest = (ranked[(count - 1) // 2], ranked[count - 1]) if count else (0.0, 0.0)
        wildness = min(max(1.0, float(typical) / _TYPICAL_SURPRISE), WILDEST, count + 1.0)
        suspect = None
        if largest > CAP * wildness:
            sizes = np.abs(surprises)
            suspect = _suspects(returns, sizes, BAD_PRINT * wildness)
            surprises = np.copysign(np.minimum(sizes, CAP * wildness), surprises)

        # A suspect return still counts here, so that a real jump in volatility is followed.
        self._variance.add(np.square(surprises * volatility), unusable)
        if self._warming is None:
            self.volatility = np.sqrt(_EVENLY.dot(self._variance.means()))
        else:
            self._warm_up(returns, self._warming)
        if suspect is not None:
            surprises[suspect], unusable = np.nan, _either(unusable, suspect)
        self._duplicates.add(returns)
        return Observation(
            *(returns, surprises, volatility, self.volatility, wildness),
            *(unusable, frozen, suspect, self._duplicates.groups),
        )

    def _frozen(self, returns: Array, missing: Mask | None, joined: Index, day: int) -> Mask | None:
        """Assets with more zeros on end than their own share of zeros can explain."""
        if np.count_nonzero(returns) == len(returns) and missing is None:
            self._zero_run.fill(0)
            return None
        zero = (returns == 0).astype(np.float64)
        self._zeros += zero
        self._zero_run += zero
        self._zero_run *= zero if missing is None else zero + missing
        if self._zero_run[self._zero_run.argmax()] < FROZEN_AFTER[0]:
            return None
        share = np.clip((self._zeros - self._zero_run) / (day - joined), 1e-9, 0.99)
        needed = np.clip(math.log(_FREEZE_BY_CHANCE) / np.log(share), *FROZEN_AFTER)
        frozen: Mask = self._zero_run >= needed
        self._zeros -= frozen * zero
        return frozen if frozen.any() else None

    def _warm_up(self, returns: Array, warming: Mask) -> None:
        """Starts new assets from their first returns, capped around their median size."""
        started = (self._count > 0) | (returns != 0)
        new = np.flatnonzero(warming & started & ~np.isnan(returns))
        if len(new):
            self._first[self._count[new], new] = np.abs(returns[new])
            self._count[new] += 1
            sizes = self._first[:, new]
            limit = 8 * np.nanmedian(np.where(sizes > 0, sizes, np.nan), axis=0)
            variance = np.nanmean(np.minimum(sizes, limit) ** 2, axis=0)
            self._variance.start(new, variance, self._count[new].astype(float))
        volatility = np.sqrt(_EVENLY.dot(self._variance.means()))
        known = volatility > 0
        # A price that has never moved is unknown, not riskless.
        self.volatility = np.where(
            known, volatility, middle(volatility[known]) if known.any() else 1
        )
        warming = self._count < WARM_UP_RETURNS
        self._warming = warming if warming.any() else None


def _suspects(returns: Array, sizes: Array, limit: float) -> Mask | None:
    """Falls are judged near their logarithm, since a missed split takes off only half."""
    suspect: Mask = sizes > np.maximum(limit * np.sqrt(np.minimum(1 + returns, 1)), CAP)
    return suspect if np.count_nonzero(suspect) else None


def _either(first: Mask | None, second: Mask | None) -> Mask | None:
    if first is None or second is None:
        return second if first is None else first
    return first | second
