"""What withdrawing days or assets does to the journal and to the stored closes."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from eigenwatch.errors import InputError
from eigenwatch_adapters.store.journal import gaps, is_empty
from eigenwatch_adapters.store.records import Entry
from eigenwatch_adapters.store.view import View


def retraction(
    view: View, first: date | None, last: date | None, assets: Collection[str]
) -> tuple[list[Entry], list[Entry]]:
    """The altered journal entries and closes. No `assets` means all; a day may end up empty."""
    returns, lost_returns = _split(view.journal(first, last), assets)
    closes, lost_closes = _split(view.closing_prices(first, last), assets)
    found = {asset for _, asset, _, _ in _values(lost_returns + lost_closes)} if assets else set()
    if unknown := [asset for asset in assets if asset not in found]:
        raise InputError(f"{unknown[0]} has no values there, so nothing was retracted.")
    if not returns and not closes:
        raise InputError("The journal has no values there, so nothing was retracted.")
    if lost_closes and last and last < date.max:
        later = view.journal(last + timedelta(days=1))
        leaves_hole = any(not is_empty(entry) for entry in returns)
        returns += _bridged(later, lost_returns, lost_closes, leaves_hole)
    return returns, closes


def _split(entries: Iterable[Entry], assets: Collection[str]) -> tuple[list[Entry], list[Entry]]:
    """What remains of each entry that loses a value, and what it loses."""
    names = set(assets)
    kept, lost = [], []
    for entry in entries:
        gone = np.array([not names or asset in names for asset in entry.assets])
        loss = replace(entry, values=np.where(gone, entry.values, np.nan))
        if not is_empty(loss):
            kept.append(replace(entry, values=np.where(gone, np.nan, entry.values)))
            lost.append(loss)
    return kept, lost


def _values(entries: list[Entry]) -> Iterator[tuple[date, str, float, bool]]:
    for entry in entries:
        spanning = gaps(entry)
        for column in np.flatnonzero(~np.isnan(entry.values)):
            yield entry.day, entry.assets[column], entry.values[column], spanning[column]


def _bridged(
    later: Iterator[Entry], returns: list[Entry], closes: list[Entry], leaves_hole: bool
) -> Iterator[Entry]:
    """The return after a withdrawn close was measured from it, and must start further back."""
    moves = {(day, asset): (value, spans) for day, asset, value, spans in _values(returns)}
    carried: dict[str, tuple[float, bool]] = {}
    for day, asset, _, _ in _values(closes):
        # A first close has no return, and leaves nothing to measure from.
        move, spans = moves.get((day, asset), (np.nan, False))
        growth, spanned = carried.get(asset, (1.0, leaves_hole))
        carried[asset] = growth * (1 + move), spanned or spans
    for entry in later:
        values, spanning = entry.values.copy(), gaps(entry).copy()
        waiting = len(carried)
        for column, asset in enumerate(entry.assets):
            if asset in carried and not np.isnan(values[column]):
                growth, spanned = carried.pop(asset)
                values[column] = growth * (1 + values[column]) - 1
                spanning[column] |= spanned
        if len(carried) < waiting:
            yield Entry(entry.day, entry.assets, values, spanning)
        if not carried:
            return
