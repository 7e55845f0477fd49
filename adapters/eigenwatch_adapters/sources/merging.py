"""Joins the quotes of several tables, and gives each asset the name that it is known by."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError
from eigenwatch_adapters.sources import limits
from eigenwatch_adapters.sources.dates import Days
from eigenwatch_adapters.sources.layouts import Quotes
from eigenwatch_adapters.sources.numbers import first_cell
from eigenwatch_adapters.sources.options import Alias


@dataclass(frozen=True)
class Grid:
    days: Days
    assets: tuple[str, ...]
    values: Array


def merge(source: str, tables: Sequence[Quotes]) -> Grid:
    if len(tables) == 1:
        return Grid(tables[0].days, tables[0].assets, tables[0].values)
    days = np.unique(np.concatenate([table.days for table in tables]))
    assets = tuple(dict.fromkeys(asset for table in tables for asset in table.assets))
    limits.check_panel(source, len(days), len(assets))
    columns = {asset: column for column, asset in enumerate(assets)}
    values = np.full((len(days), len(assets)), np.nan)
    for table in tables:
        positions = np.array([columns[asset] for asset in table.assets])
        block = np.ix_(np.searchsorted(days, table.days), positions)
        if cell := first_cell(np.abs(values[block] - table.values) > 0):
            row, column = cell
            day, asset = table.days[row], table.assets[column]
            other = next(t.source for t in tables if asset in t.assets and day in t.days)
            raise InputError(
                f"{table.where(row, column)}: {asset} on {day} conflicts with its duplicate in "
                f"{other}. If one file corrects the other, give it afterwards on its own."
            )
        values[block] = np.fmax(values[block], table.values)
    return Grid(days, assets, values)


def match_spellings(grid: Grid, known: Sequence[str]) -> Grid:
    """A name typed in another case or width is the same asset, unless their values disagree."""
    usual = {_folded(name): name for name in reversed([*known, *grid.assets])}
    familiar = set(known)
    strays = [name for name in grid.assets if name not in familiar and usual[_folded(name)] != name]
    if not strays:
        return grid
    columns = dict(zip(grid.assets, grid.values.T, strict=True))
    names = {name: name for name in grid.assets}
    for stray in strays:
        kept = usual[_folded(stray)]
        values = columns.get(kept, columns[stray])
        # Exchanges do list such pairs: BCPC is a share, and BCpC another firm's preferred.
        if not (np.abs(values - columns[stray]) > 0).any():
            columns[kept], names[stray] = np.fmax(values, columns[stray]), kept
    assets = tuple(dict.fromkeys(names.values()))
    return Grid(grid.days, assets, np.column_stack([columns[asset] for asset in assets]))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def apply_aliases(grid: Grid, aliases: Sequence[Alias]) -> Grid:
    """Moves the values under each new ticker to the old one, under which the history is kept."""
    for alias in sorted(aliases, key=lambda alias: alias.since, reverse=True):
        if alias.new not in grid.assets:
            continue
        columns = dict(zip(grid.assets, grid.values.T, strict=True))
        nothing = np.full(len(grid.days), np.nan)
        old, new = columns.get(alias.old, nothing), columns[alias.new]
        after = grid.days >= np.datetime64(alias.since)
        # Vendors file the whole history under the new ticker. But if the old one is quoted beside
        # it, the new one was another asset before the change, as the old one is afterwards.
        backfilled = np.isnan(old[~after]).all() and after.any()
        differs = (old != new) & ~np.isnan(old + new)
        moved = after | backfilled | (old == new)
        columns[alias.old] = np.where(moved & ~np.isnan(new), new, old)
        if differs[after].any():
            columns[alias.old] = np.where(moved, new, old)
            columns[f"{alias.old}@{alias.since}"] = np.where(after, old, np.nan)
        columns[alias.new] = np.where(moved, np.nan, new)
        if np.isnan(columns[alias.new]).all():
            del columns[alias.new]
        grid = Grid(grid.days, tuple(columns), np.column_stack(list(columns.values())))
    return grid
