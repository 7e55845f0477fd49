"""Reads new input against what a database remembers of its feed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from statistics import median_low
from typing import Any, Protocol

import numpy as np
from pydantic import Field

from eigenwatch.arrays import Array, Mask
from eigenwatch.errors import InputError
from eigenwatch.settings import Section
from eigenwatch_adapters.sources import units
from eigenwatch_adapters.sources.cells import Table
from eigenwatch_adapters.sources.dates import check_daily
from eigenwatch_adapters.sources.headers import RETURN_WORDS, listed, word
from eigenwatch_adapters.sources.inputs import read_inputs
from eigenwatch_adapters.sources.layouts import Quotes
from eigenwatch_adapters.sources.merging import Grid, apply_aliases, match_spellings, merge
from eigenwatch_adapters.sources.numbers import first_cell
from eigenwatch_adapters.sources.options import Alias, Kind, ReadOptions
from eigenwatch_adapters.sources.panel import Panel
from eigenwatch_adapters.sources.prices import LONGEST_GAP_DAYS, price_moves

_ENOUGH_MOVES = 100  # to revise what is remembered of a feed's size and precision


class History(Protocol):
    """What the reader needs from a store."""

    def feed_memo(self) -> dict[str, Any] | None:
        """The memo of the latest delivery."""

    def closes(self, first: date, last: date) -> Iterable[tuple[date, tuple[str, ...], Array]]:
        """The latest closes of each stored day from `first` to `last`, both included."""


class Memo(Section):
    """What a database remembers of its feed."""

    version: int = 1
    options: ReadOptions = ReadOptions()
    assets: tuple[str, ...] = ()
    usual_move: float | None = None  # of returns, as a fraction
    tolerance: float = 0.0  # of returns
    # How much lower, and so more coarsely rounded, an asset's closes were before a rescaling.
    coarser: dict[str, float] = Field(default_factory=dict)


@dataclass(frozen=True)
class Delivery:
    panel: Panel
    memo: dict[str, Any]  # JSON, to be saved in the same transaction as the days
    notes: tuple[str, ...]  # how the input was read, for the user
    layout: str
    kind: Kind


def read_feed(
    inputs: Iterable[Path | Table], options: ReadOptions, history: History | None = None
) -> Delivery:
    """Reads files, folders or tables in memory. One fault refuses them all."""
    memo = Memo.model_validate((history.feed_memo() if history else None) or {})
    tables, usual = read_inputs(inputs, options, memo.options)
    source = tables[0].source + (f" and {len(tables) - 1:,} more" if len(tables) > 1 else "")
    for table in tables:
        check_daily(table.source, table.days, scattered_is_fine=bool(memo.assets))
    kind, reason = _decide_kind(source, tables, options.kind, memo.options.kind)
    notes = [note for table in tables for note in table.notes]
    if any(table.settled.date_order for table in tables):
        notes.append(f"dates have the {'day' if usual.date_order == 'dmy' else 'month'} first")
    if any(table.settled.decimal == "comma" for table in tables):
        notes.append("numbers have a decimal comma")
    for table in tables:
        units.check_kind(table, kind, reason)
    if kind == "prices":
        notes += filter(None, map(_clean_closes, tables))
    else:
        tolerance, memo = _convert_returns(tables, kind, reason, memo, options.trust_units)

    aliases = tuple({alias.new: alias for alias in memo.options.aliases + options.aliases}.values())
    grid = _name_assets(merge(source, tables), aliases, memo.assets, notes)
    check_daily(source, grid.days, scattered_is_fine=bool(memo.assets))
    if not memo.assets and np.isnan(grid.values).all():
        raise InputError(f"{source} has dates but no values.")
    if kind == "prices":
        panel, memo = _from_closes(grid, history if memo.assets else None, memo, notes)
        if not options.trust_units:
            units.check_price_jumps(source, panel.days, panel.returns)
    else:
        panel = Panel(tuple(grid.days.tolist()), grid.assets, grid.values, tolerance=tolerance)

    usual = usual.model_copy(update={"kind": kind, "aliases": aliases})
    assets = tuple(dict.fromkeys((*memo.assets, *panel.assets)))
    memo = memo.model_copy(update={"options": usual, "assets": assets})
    layout = "; ".join(dict.fromkeys(table.layout for table in tables))
    notes = [f"{source}: {layout}", f"read as {kind}: {reason}", *dict.fromkeys(notes)]
    return Delivery(panel, memo.model_dump(mode="json"), tuple(notes), layout, kind)


def _decide_kind(
    source: str, tables: Sequence[Quotes], stated: Kind | None, remembered: Kind | None
) -> tuple[Kind, str]:
    if stated:
        return stated, "as stated"
    if remembered:
        return remembered, "like the earlier data in this database"
    # Values with percent signs are right in any case, and say nothing of those without.
    tables = [table for table in tables if not table.percent] or tables
    if declared := next(filter(None, map(units.declared_kind, tables)), None):
        return declared
    grid = merge(source, tables)
    is_return = any(word(table.field or "") in RETURN_WORDS for table in tables)
    return units.infer_kind(source, grid.assets, grid.values, is_return)


def _name_assets(
    grid: Grid, aliases: Sequence[Alias], known: Sequence[str], notes: list[str]
) -> Grid:
    new_names = [alias.new for alias in aliases]
    grid = match_spellings(grid, [*known, *new_names])
    for alias in aliases:
        if alias.new in known and alias.old not in (*known, *grid.assets, *new_names):
            raise InputError(
                f"An alias renames {alias.old} to {alias.new}, but the database knows only "
                f"{alias.new}. Give the old ticker first, as in --alias FB=META@2022-06-09."
            )
        if alias.new in grid.assets:
            notes.append(f"{alias.new} is kept under its earlier name, {alias.old}")
    return apply_aliases(grid, aliases)


def _clean_closes(table: Quotes) -> str | None:
    if cell := first_cell(table.values < 0):
        raise InputError(
            f"{table.where(*cell)}: {table.values[cell]} cannot be a price. "
            "Correct it or leave the cell empty."
        )
    zeros = table.values == 0
    table.values[zeros] = np.nan
    return "a close of zero counts as missing" if zeros.any() else None


def _convert_returns(
    tables: Sequence[Quotes], kind: Kind, reason: str, memo: Memo, trusted: bool
) -> tuple[float, Memo]:
    """Makes simple returns of each table's values, in place. Gives their tolerance."""
    samples, tolerance = [], memo.tolerance
    for table in tables:
        values = table.values
        in_percent = kind == "percent" or table.percent
        tick = units.ticks(units.moves_in(values)[:, None])[0] / (100 if in_percent else 1)
        # Round numbers in a small file do not make the feed coarser than a basis point.
        tolerance = max(tolerance, min(tick, 1e-4) / 2 + 2e-7)
        if in_percent:
            values /= 100
        if kind == "log-returns":
            np.expm1(np.minimum(values, 100), out=values)
        samples.append(units.moves_in(values))
    moves = np.concatenate(samples)
    # Among several files, one in other units stands out against the rest.
    sizes = [units.usual_move(sample) for sample in samples if len(sample) >= 3]
    usual = memo.usual_move or (median_low(sizes) if len(sizes) > 1 else None)
    for table, sample in zip(tables, samples, strict=True):
        if not trusted and not table.percent:
            units.check_size(table.source, sample, kind, reason, usual)
        if cell := first_cell(table.values < -1):
            raise InputError(
                f"{table.where(*cell)}: read as {kind}, this is a loss of "
                f"{-table.values[cell]:.0%}, more than everything. Correct it, or give "
                "the right --kind."
            )
    if len(moves) >= (_ENOUGH_MOVES if memo.usual_move else 3):
        memo = memo.model_copy(
            update={"usual_move": units.usual_move(moves), "tolerance": float(tolerance)}
        )
    return float(tolerance), memo


def _from_closes(
    grid: Grid, history: History | None, memo: Memo, notes: list[str]
) -> tuple[Panel, Memo]:
    days, closes, stored = grid.days, grid.values, None
    if history and (earlier := _stored_closes(grid, history, memo)):
        days = np.union1d(grid.days, np.array(list(earlier), "datetime64[D]"))
        closes, stored = np.full((2, len(days), len(grid.assets)), np.nan)
        closes[np.searchsorted(days, grid.days)] = grid.values
        for day, row in earlier.items():
            stored[np.searchsorted(days, np.datetime64(day))] = row
    moves = price_moves(days, closes, stored)
    coarser = dict(memo.coarser)
    if rescaled := {grid.assets[i]: moves.rescaled[i] for i in np.flatnonzero(moves.rescaled != 1)}:
        notes.append(f"earlier closes of {listed(rescaled)} were rescaled, which is no correction")
        coarser |= {a: float(s * coarser.get(a, 1)) for a, s in rescaled.items() if s > 1}
    if coarser:
        moves.tolerance[:] *= [coarser.get(asset, 1) for asset in grid.assets]
    if history:
        known = ~np.isnan(closes if stored is None else np.fmax(closes, stored))
        if names := listed(grid.assets[i] for i in np.flatnonzero(known.sum(axis=0) == 1)):
            notes.append(f"no earlier close is stored for {names}, so returns start with the next")
    # A corrected close also changes the return of the stored day after it.
    keep = np.isin(days, grid.days) | ~np.isnan(moves.returns).all(axis=1)
    rows = slice(None) if keep.all() else keep
    panel = Panel(
        tuple(days[rows].tolist()),
        grid.assets,
        moves.returns[rows],
        moves.spanning[rows],
        closes[rows],
        moves.tolerance[rows],
    )
    return panel, memo.model_copy(update={"coarser": coarser})


def _stored_closes(grid: Grid, history: History, memo: Memo) -> dict[date, Array]:
    """The grid's assets on the stored days around it, as far as their neighbouring closes lie."""
    first, last = grid.days[0].item(), grid.days[-1].item()
    near, far, one = timedelta(14), timedelta(LONGEST_GAP_DAYS), timedelta(1)
    rows: dict[date, Array] = {}

    def load(start: date, end: date) -> Mask:
        """Says which assets have a close in those days."""
        found, names, columns = np.zeros(len(grid.assets), bool), None, np.zeros(0, np.intp)
        for day, assets, closes in history.closes(start, end):
            if assets != names:
                positions = {asset: position for position, asset in enumerate(assets)}
                names, columns = assets, np.array([positions.get(a, -1) for a in grid.assets])
            rows[day] = np.append(closes, np.nan)[columns]
            found |= ~np.isnan(rows[day])
        return found

    quoted = ~np.isnan(grid.values).all(axis=0) & np.isin(grid.assets, memo.assets)
    load(first, last)
    if (quoted & ~load(first - near, first - one)).any():
        load(first - far, first - near - one)
    if (quoted & ~load(last + one, last + near)).any():
        load(last + near + one, last + far)
    return rows
