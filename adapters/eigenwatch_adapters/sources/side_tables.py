"""Reads the small tables that give one value for each asset: positions, sectors, signals."""

from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from eigenwatch.errors import InputError
from eigenwatch_adapters.sources import numbers
from eigenwatch_adapters.sources.cells import Body
from eigenwatch_adapters.sources.headers import ASSET_WORDS, asset_names, find_word, word
from eigenwatch_adapters.sources.options import Decimal
from eigenwatch_adapters.sources.tables import open_table

Value = TypeVar("Value", float, str)


def read_numbers(
    path: Path, *columns: str, decimal: Decimal | None = None
) -> tuple[str, dict[str, float]]:
    """The first of `columns` that the file has, and its number for each asset. 5% is 0.05."""
    body, assets, column = _open(path, columns)
    read = numbers.read_numbers(body, [column], stated=decimal)
    values = read.values[:, 0] / (100 if read.percent else 1)
    for row in np.flatnonzero(np.isnan(values))[:1]:
        raise InputError(f"{body.where(row, column)}: {assets[row]} has no value. Fill it in.")
    found = next(name for name in columns if word(name) == word(body.labels[column]))
    # A header such as "Weight (%)" gives the unit as well as a sign in each cell does.
    if "%" in body.labels[column] and not read.percent:
        values /= 100
    return found, _by_asset(body, column, assets, values.tolist())


def read_labels(path: Path, *columns: str) -> dict[str, str]:
    """The text in the first of `columns` that the file has, for each asset that has any."""
    body, assets, column = _open(path, columns)
    cells: list[str] = (
        body.columns[column].cast(pl.String).str.strip_chars().fill_null("").to_list()
    )
    labels = _by_asset(body, column, assets, cells)
    return {asset: label for asset, label in labels.items() if label}


def _open(path: Path, columns: tuple[str, ...]) -> tuple[Body, list[str], int]:
    table = open_table(path)
    for index, labels in enumerate(table.top):
        asset_column = find_word(labels, ASSET_WORDS)
        column = find_word(labels, [word(name) for name in columns])
        if column is None or len(labels) < 2:
            continue
        if asset_column is None and not labels[0]:  # as pandas writes a series
            asset_column = 0
        if asset_column is None:
            continue
        body = table.body(index + 1, labels)
        names = asset_names(body.columns[asset_column])
        filled = body.columns[column].cast(pl.String).str.strip_chars().fill_null("") != ""
        named = (names != "").to_numpy()
        for row in np.flatnonzero(~named & filled.to_numpy())[:1]:
            raise InputError(f"{body.where(row, asset_column)}: the asset's name is missing.")
        keep = named & ~names.is_in(["Total", "total", "Sum", "Grand Total"]).to_numpy()
        if not keep.any():
            raise InputError(f"{path} has a header but no rows.")
        return body.filter(keep), names.filter(pl.Series(keep)).to_list(), column
    raise InputError(f"{path} needs a header with the columns asset and {' or '.join(columns)}.")


def _by_asset(body: Body, column: int, assets: list[str], values: list[Value]) -> dict[str, Value]:
    first_rows: dict[str, int] = {}
    for row, asset in enumerate(assets):
        first = first_rows.setdefault(asset, row)
        # A number given twice may be a repeat or a second lot; a label can only be a repeat.
        if first != row and (isinstance(values[row], float) or values[row] != values[first]):
            raise InputError(
                f"{body.where(row, column)}: {asset} is also in row {body.row_numbers[first]}. "
                "Keep one row for each asset."
            )
    return dict(zip(assets, values, strict=True))
