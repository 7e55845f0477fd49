"""Turns closes into returns, continuing from stored closes where there are any."""

from dataclasses import dataclass

import numpy as np

from eigenwatch.arrays import Array, Index, Mask
from eigenwatch_adapters.sources.dates import Days
from eigenwatch_adapters.sources.units import ticks

LONGEST_GAP_DAYS = 366  # After that, the ticker may well belong to another company.
_LONGEST_HOLIDAY = 2  # weekdays on which the whole market may shut without making a gap
_FLOAT32_NOISE = 2e-6  # Vendors adjust prices in single precision.
_BLOCK_ASSETS = 64


@dataclass(frozen=True)
class Moves:
    returns: Array
    spanning: Mask
    tolerance: Array
    rescaled: Array  # for each asset, its new closes over the stored ones


def price_moves(days: Days, closes: Array, stored: Array | None = None) -> Moves:
    """Each close over the asset's previous one. `stored` has the same days and assets."""
    known = ~np.isnan(closes) if stored is None else ~(np.isnan(closes) & np.isnan(stored))
    sessions = _count_sessions(days, known)
    numbers = days.astype(np.intp)
    moves = Moves(
        np.empty(closes.shape),
        np.empty(closes.shape, bool),
        np.empty(closes.shape),
        np.ones(closes.shape[1]),
    )
    rows = np.arange(len(days))[:, None]
    for first in range(0, closes.shape[1], _BLOCK_ASSETS):  # Blocks keep the scratch arrays small.
        block = np.s_[:, first : first + _BLOCK_ASSETS]
        previous = np.zeros(known[block].shape, np.intp)
        np.maximum.accumulate((known[block] * rows)[:-1], axis=0, out=previous[1:])
        prices = new = np.ascontiguousarray(closes[block])
        tick = ticks(new if stored is None else np.where(np.isnan(new), stored[block], new))
        if stored is not None:
            scale = moves.rescaled[block[1]] = _rescaling(new, stored[block])
            prices = np.where(np.isnan(new), stored[block] * scale, new)
        before = np.take_along_axis(prices, previous, axis=0)
        returns = prices / before - 1
        returns[0] = np.nan
        returns[numbers[:, None] - numbers[previous] > LONGEST_GAP_DAYS] = np.nan
        if stored is not None:
            returns[~_is_news(new, stored[block], previous, scale)] = np.nan
        moves.returns[block] = returns
        missed = np.roll(sessions.ended, 1)[:, None] + sessions.unlisted[:, None]
        moves.spanning[block] = (missed > sessions.ended[previous]) & ~np.isnan(returns)
        # Half a tick on each of two closes, in this delivery and in the one before.
        error = tick * (1 / prices + 1 / before) + _FLOAT32_NOISE
        moves.tolerance[block] = np.where(np.isnan(returns), 0, error * (1 + returns))
    return moves


@dataclass(frozen=True)
class _Sessions:
    ended: Index  # trading days up to and including each row
    unlisted: Mask  # the row follows trading days that the table lacks


def _count_sessions(days: Days, known: Mask) -> _Sessions:
    """A weekend row, or one that few assets have a close in, is no day to have missed."""
    counts = np.count_nonzero(known, axis=1)
    lately = np.lib.stride_tricks.sliding_window_view(np.pad(counts, (5, 0)), 6).max(axis=1)
    is_open = (counts > 0.2 * lately) & np.is_busday(days)
    open_rows = np.flatnonzero(is_open)
    unlisted = np.zeros(len(days), bool)
    between = np.busday_count(days[open_rows[:-1]], days[open_rows[1:]]) - 1
    unlisted[open_rows[1:]] = between > _LONGEST_HOLIDAY
    return _Sessions(np.cumsum(is_open) + np.cumsum(unlisted), unlisted)


def _rescaling(new: Array, stored: Array) -> Array:
    """The factor by which the vendor has re-adjusted the start of each asset's history.

    One close that differs from the stored one is a correction. It is a re-adjustment if the next
    stored close differs alike, or if the file goes on beyond the stored days.
    """
    scale = np.ones(new.shape[1])
    ratios = new / stored
    overlaps = ~np.isnan(ratios)
    for column in np.flatnonzero(overlaps.any(axis=0)):
        rows = np.flatnonzero(overlaps[:, column])[:2]
        first, second = ratios[rows[[0, -1]], column]
        if len(rows) == 2:
            rounding = 0.02 / min(new[rows[0], column], stored[rows[0], column])
            alike = second != 1 and abs(first / second - 1) < rounding + _FLOAT32_NOISE
        else:
            alike = not np.isnan(new[rows[0] + 1 :, column]).all()
        if alike:
            scale[column] = first
    return scale


def _is_news(new: Array, stored: Array, previous: Index, scale: Array) -> Mask:
    """Which returns the delivery speaks of. The others stay as they are stored."""
    given = ~np.isnan(new)
    changed = given & (np.isnan(stored) | ((new != stored) & (scale == 1)))
    both_given = given & np.take_along_axis(given, previous, axis=0)
    news: Mask = both_given | changed | np.take_along_axis(changed, previous, axis=0)
    return news
