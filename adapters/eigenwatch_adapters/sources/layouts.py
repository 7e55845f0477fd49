"""Reads one table, wide or long, into quotes: a number for each day and asset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import polars as pl

from eigenwatch.arrays import Array, Index
from eigenwatch.errors import InputError
from eigenwatch_adapters.sources import limits
from eigenwatch_adapters.sources.cells import Body, Table, place
from eigenwatch_adapters.sources.columns import Columns, choose_columns, refuse_bars
from eigenwatch_adapters.sources.dates import Days, read_dates
from eigenwatch_adapters.sources.headers import (
    ASSET_WORDS,
    asset_names,
    find_header,
    find_word,
    word,
)
from eigenwatch_adapters.sources.numbers import MISSING, read_numbers
from eigenwatch_adapters.sources.options import ReadOptions
from eigenwatch_adapters.sources.rows import data_rows
from eigenwatch_adapters.sources.tables import DATA_FILE

_MISSING_CODES = (-99.99, -999.0, -999.99, -9999.0, -99999.0)
# CRSP says why a return is missing with a letter or one of these numbers.
_CRSP_RETURNS = ("ret", "retx", "dlyret")
_CRSP_CODES = (-44.0, -55.0, -66.0, -77.0, -88.0, -99.0)


@dataclass(frozen=True)
class Quotes:
    """The numbers of one table as written, before anyone has decided what they are."""

    source: str
    days: Days  # ascending
    assets: tuple[str, ...]
    values: Array
    where: Callable[[int, int], str]  # the place in the file of a row and column of `values`
    layout: str
    field: str | None  # the header over the values, unless that is the asset's name
    percent: bool
    currency: bool
    settled: ReadOptions  # the date order and decimal mark, where the table has any
    notes: tuple[str, ...]


def read_quotes(table: Table, options: ReadOptions, usual: ReadOptions) -> Quotes:
    """`usual` is how earlier tables of the feed were read. It settles what this one leaves open."""
    header = find_header(table, options.date_column, usual.date_column)
    if header.fields is None:
        limits.check_panel(table.source, 0, len(header.labels) - 1)
    only_numbers = len(header.labels) > 50 and not (options.asset_column or options.decimal)
    only_numbers = only_numbers and find_word(header.labels, ASSET_WORDS) is None
    body = table.body(header.start, header.labels, header.date_column if only_numbers else None)
    body, date_cells, notes = data_rows(body, header.date_column)
    dates = read_dates(
        date_cells, lambda row: body.where(row, header.date_column), options, usual.date_order
    )
    columns = choose_columns(body, header, dates.days, options, usual)
    field = word(columns.field or "")
    crsp = field in _CRSP_RETURNS
    numbers = read_numbers(
        body,
        columns.values,
        stated=options.decimal,
        usual=usual.decimal,
        missing=f"{MISSING}|^\\.?[A-E]$" if crsp else MISSING,
    )
    values = numbers.values
    _blank_codes(values, _MISSING_CODES + (_CRSP_CODES if crsp else ()))
    if field in ("prc", "dlyprc"):  # CRSP negates a price that is the middle of bid and ask.
        np.abs(values, out=values)

    days, day_of_row = np.unique(dates.days, return_inverse=True)
    if columns.asset is None:
        names = columns.names or [DATA_FILE.sub("", PurePath(table.source).name)]
        assets = tuple(dict.fromkeys(names))
        positions = {asset: position for position, asset in enumerate(assets)}
        asset_of_cell = np.array([[positions[name] for name in names]])
    else:
        assets, asset_of_cell = _named_in_rows(body, columns.asset)
    limits.check_panel(table.source, len(days), len(assets))

    cell_places = _Places(
        table.source,
        body.row_numbers,
        [_label(body.labels, header.fields, column) for column in columns.values],
        day_of_row,
        asset_of_cell,
    )
    grid = _arrange(values, cell_places, days, assets)
    if columns.field is None and not options.wide:
        refuse_bars(table.source, assets, grid)
    return Quotes(
        table.source,
        days,
        assets,
        grid,
        cell_places.of_value,
        _layout(columns, body.labels),
        columns.field,
        numbers.percent,
        numbers.currency,
        ReadOptions(date_order=dates.order, decimal=numbers.decimal),
        (*notes, *columns.notes),
    )


@dataclass(frozen=True)
class _Places:
    """Where each cell of the table goes in the grid of days and assets, and the way back."""

    source: str
    row_numbers: Index
    labels: list[str]
    day_of_row: Index
    asset_of_cell: Index  # one row if the table is wide, one column if it is long

    def of_cell(self, row: int, column: int) -> str:
        return place(self.source, self.row_numbers[row], self.labels[column])

    def of_value(self, day: int, asset: int) -> str:
        cells = np.argwhere((self.day_of_row == day)[:, None] & (self.asset_of_cell == asset))
        return self.of_cell(*cells[-1])


def _arrange(values: Array, places: _Places, days: Days, assets: Sequence[str]) -> Array:
    """Sorts the cells into days × assets. A value may be repeated, but not contradicted."""
    wide = len(places.asset_of_cell) == 1
    if wide and values.shape == (len(days), len(assets)):
        in_order = (np.diff(places.day_of_row) > 0).all()
        return values if in_order else values[np.argsort(places.day_of_row)]
    present = ~np.isnan(values)
    slots = (places.day_of_row[:, None] * len(assets) + places.asset_of_cell)[present]
    given = values[present]
    grid = np.full(len(days) * len(assets), np.nan)
    grid[slots] = given
    for slot in slots[grid[slots] != given][:1]:
        rivals = np.flatnonzero(slots == slot)
        first, second = rivals[0], rivals[given[rivals] != given[rivals[0]]][0]
        cells = np.argwhere(present)
        day, asset = divmod(int(slot), len(assets))
        raise InputError(
            f"{places.of_cell(*cells[second])}: {assets[asset]} on {days[day]} is {given[second]}, "
            f"but its duplicate is {given[first]} in row {places.row_numbers[cells[first][0]]}. "
            "Keep one value for each day and asset"
            + (", or name the column of assets with --asset-column." if wide else ".")
        )
    return grid.reshape(len(days), len(assets))


def _named_in_rows(body: Body, column: int) -> tuple[tuple[str, ...], Index]:
    """The assets of a long table, and which of them each row is about."""
    cells = body.columns[column]
    written = cells.unique(maintain_order=True)
    names = asset_names(written)
    if (blank := names.index_of("")) is not None:
        row = cells.index_of(written[blank]) or 0
        raise InputError(f"{body.where(row, column)}: the asset's name is missing.")
    assets = names.unique(maintain_order=True)
    positions = names.cast(pl.Enum(assets)).to_physical()
    return tuple(assets), cells.replace_strict(written, positions).to_numpy()[:, None]


def _blank_codes(values: Array, codes: tuple[float, ...]) -> None:
    low = values <= max(codes)
    if low.any():  # Rounding lets a code match although it was stored in float32.
        values[low] = np.where(np.isin(values[low].round(3), codes), np.nan, values[low])


def _label(labels: list[str], fields: list[str] | None, column: int) -> str:
    return f"{labels[column]} {fields[column]}" if fields else labels[column]


def _layout(columns: Columns, labels: list[str]) -> str:
    if columns.asset is not None:
        return f"long, with assets in {labels[columns.asset]} and values in {columns.field}"
    if not columns.names:
        return f"one asset named after the file, with values in {columns.field}"
    if columns.field:
        return f"wide, with several fields for each asset and values in {columns.field}"
    return "wide, with a column for each asset"
