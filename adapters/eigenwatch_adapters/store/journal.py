"""What a delivery does to the journal."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from eigenwatch.arrays import Index, Mask, Singles
from eigenwatch.checks import check_names, check_returns, check_size
from eigenwatch.errors import InputError
from eigenwatch_adapters.sources.panel import Panel
from eigenwatch_adapters.store.records import Entry
from eigenwatch_adapters.store.view import View

_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


@lru_cache(maxsize=8)
def _join(known: tuple[str, ...], others: tuple[str, ...]) -> tuple[tuple[str, ...], Index]:
    """`known` followed by the names that it lacks, and the places of `others` among them."""
    place = {asset: index for index, asset in enumerate(dict.fromkeys(known + others))}
    return tuple(place), np.array([place[asset] for asset in others], dtype=np.intp)


def is_empty(entry: Entry) -> bool:
    return bool(np.isnan(entry.values).all())


def gaps(entry: Entry) -> Mask:
    return np.zeros(len(entry.assets), dtype=bool) if entry.spanning is None else entry.spanning


def _merged(old: Entry, new: Entry, tolerance: Singles | float) -> Entry | None:
    """`old` with the values that `new` adds or changes, or None if there are none."""
    assets, places = _join(old.assets, new.assets)
    values, spanning = np.full(len(assets), np.nan), np.zeros(len(assets), dtype=bool)
    values[: len(old.assets)], spanning[: len(old.assets)] = old.values, gaps(old)
    same = np.abs(new.values - values[places]) <= np.fmax(tolerance, 0.0)
    changed = ~np.isnan(new.values) & ~same
    if not changed.any():
        return None
    values[places[changed]] = new.values[changed]
    spanning[places[changed]] = gaps(new)[changed]
    return Entry(old.day, assets, values, spanning)


def check(panel: Panel) -> None:
    """Finds now what the engine would refuse midway, so that a bad file stores nothing."""
    for before, day in pairwise(panel.days):
        if day <= before:
            raise InputError(f"{day} comes after {before}. Give each day once, in order.")
    if panel.days:
        check_names(panel.days[0], panel.assets)
        for asset in filter(_UNSTORABLE.search, panel.assets):
            raise InputError(f"The asset name {asset!r} has a character that cannot be stored.")
        check_returns(panel.days, panel.assets, panel.returns)
        counts = np.count_nonzero(~np.isnan(panel.returns), axis=1)
        check_size(panel.days[counts.argmax()], int(counts.max()))


def delivered(view: View, panel: Panel) -> tuple[list[Entry], deque[Entry]]:
    """The journal entries and the closes that the panel adds or alters, each day in full."""
    if not panel.days:
        return [], deque()
    span, closes = (panel.days[0], panel.days[-1]), deque[Entry]()
    if panel.closes is not None:
        prices = Panel(panel.days, panel.assets, panel.closes)
        closes += _changes(prices, view.closing_prices(*span))
    return _changes(panel, view.journal(*span)), closes


def _changes(panel: Panel, stored: Iterator[Entry]) -> list[Entry]:
    entries = []
    tolerance = np.broadcast_to(panel.tolerance, panel.returns.shape)
    old = next(stored, None)
    for row, day in enumerate(panel.days):
        spanning = None if panel.spanning is None else panel.spanning[row]
        new = Entry(day, panel.assets, panel.returns[row], spanning)
        while old and old.day < day:
            old = next(stored, None)
        entry = _merged(old, new, tolerance[row]) if old and old.day == day else new
        if entry and not is_empty(entry):
            entries.append(entry)
    return entries


def as_panel(entries: Sequence[Entry]) -> Panel:
    universes = {id(entry.assets): entry.assets for entry in entries}.values()
    assets = tuple(sorted(set().union(*universes)))
    returns = np.full((len(entries), len(assets)), np.nan)
    spanning = np.zeros(returns.shape, dtype=bool)
    for row, entry in enumerate(entries):
        _, places = _join(assets, entry.assets)
        returns[row, places], spanning[row, places] = entry.values, gaps(entry)
    days = tuple(entry.day for entry in entries)
    kept = np.flatnonzero(~np.isnan(returns).all(axis=0))
    if len(kept) < len(assets):
        assets = tuple(assets[column] for column in kept)
        returns, spanning = returns.take(kept, axis=1), spanning.take(kept, axis=1)
    return Panel(days, assets, returns, spanning if spanning.any() else None)
