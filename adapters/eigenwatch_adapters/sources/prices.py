"""Turns closes into returns, continuing from stored closes where there are any."""

from dataclasses import dataclass

import numpy as np

from eigenwatch.arrays import Array, Index, Mask, Singles
from eigenwatch_adapters.sources.dates import Days
from eigenwatch_adapters.sources.units import ticks

LONGEST_GAP_DAYS = 366  # After that, the ticker may well belong to another company.
_LONGEST_HOLIDAY = 2  # weekdays on which the whole market may shut without making a gap
_FLOAT32_NOISE = 2e-6  # Vendors adjust prices in single precision.
_CACHED_CELLS = 2**15  # scratch arrays of this size stay in the processor's cache


@dataclass(frozen=True)
class Moves:
    returns: Array
    spanning: Mask
    tolerance: Singles
    rescaled: Array  # for each asset, its new closes over the stored ones


def price_moves(days: Days, closes: Array, stored: Array | None = None) -> Moves:
    """Each close over the asset's previous one. `stored` has the same days and assets."""
    prices, scale = closes, np.ones(closes.shape[1])
    if stored is not None:
        prices = np.where(np.isnan(closes), stored, closes)
    tick = ticks(prices)
    if stored is not None:
        scale = _rescaling(closes, stored)
        np.multiply(prices, scale, out=prices, where=np.isnan(closes))
    known = ~np.isnan(prices)
    gaps = _Gaps.find(days, known)

    returns, tolerance = np.empty(prices.shape), np.empty(prices.shape, np.float32)
    returns[0] = np.nan
    np.divide(prices[1:], prices[:-1], out=returns[1:])
    after, before = (gaps.rows, gaps.columns), (gaps.previous_rows, gaps.columns)
    returns[after] = prices[after] / prices[before]
    returns[1:][np.diff(days).astype(int) > LONGEST_GAP_DAYS] = np.nan
    if stored is not None:
        returns[~_is_news(closes, stored, gaps, scale)] = np.nan
    spanning = _spanning(days, known, gaps)
    step = _CACHED_CELLS // prices.shape[1] + 1
    for first in range(0, len(days), step):
        rows = slice(first, first + step)
        ratios = returns[rows]
        # Half a tick on each of two closes, in this delivery and in the one before.
        tolerance[rows] = tick * (1 + ratios) * ratios / prices[rows] + _FLOAT32_NOISE
        spanning[rows] &= ~np.isnan(ratios)
        ratios -= 1
    return Moves(returns, spanning, tolerance, scale)


@dataclass(frozen=True)
class _Gaps:
    """The closes whose predecessor is further back than the row above."""

    rows: Index
    columns: Index
    previous_rows: Index

    @classmethod
    def find(cls, days: Days, known: Mask) -> "_Gaps":
        rows, columns = np.divmod(np.flatnonzero(known[1:] != known[:-1]), known.shape[1])
        order = np.argsort(columns, kind="stable")
        rows, columns = rows[order], columns[order]
        stops = np.flatnonzero(known[rows, columns][:-1] & (columns[:-1] == columns[1:]))
        stops = stops[
            (days[rows[stops + 1] + 1] - days[rows[stops]]).astype(int) <= LONGEST_GAP_DAYS
        ]
        return cls(rows[stops + 1] + 1, columns[stops], rows[stops])

    def previous(self, cells: Mask) -> Mask:
        """For each close, what `cells` holds at the asset's previous close."""
        shifted = np.zeros_like(cells)
        shifted[1:] = cells[:-1]
        shifted[self.rows, self.columns] = cells[self.previous_rows, self.columns]
        return shifted


def _spanning(days: Days, known: Mask, gaps: _Gaps) -> Mask:
    """The closes that follow a missed trading day.

    A weekend row, or one in which few assets have a close, is no day to have missed.
    """
    counts = np.count_nonzero(known, axis=1)
    lately = np.lib.stride_tricks.sliding_window_view(np.pad(counts, (5, 0)), 6).max(axis=1)
    is_open = (counts > 0.2 * lately) & np.is_busday(days)
    sessions, open_rows = np.cumsum(is_open), np.flatnonzero(is_open)
    spanning = np.zeros(known.shape, bool)
    spanning[gaps.rows, gaps.columns] = sessions[gaps.rows - 1] > sessions[gaps.previous_rows]
    unlisted = np.busday_count(days[open_rows[:-1]], days[open_rows[1:]]) - 1
    spanning[open_rows[1:][unlisted > _LONGEST_HOLIDAY]] = True
    return spanning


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


def _is_news(new: Array, stored: Array, gaps: _Gaps, scale: Array) -> Mask:
    """Which returns the delivery speaks of. The others stay as they are stored."""
    given = ~np.isnan(new)
    changed = given & (np.isnan(stored) | ((new != stored) & (scale == 1)))
    both_given = given & gaps.previous(given)
    news: Mask = both_given | changed | gaps.previous(changed)
    return news
