"""Reads the files and folders of one delivery, letting each settle what others leave open."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from eigenwatch.errors import InputError
from eigenwatch_adapters.sources import limits
from eigenwatch_adapters.sources.cells import Table
from eigenwatch_adapters.sources.layouts import Quotes, read_quotes
from eigenwatch_adapters.sources.options import DoubtError, ReadOptions
from eigenwatch_adapters.sources.tables import DATA_FILE, open_table

_REMEMBERED = {"date_column", "asset_column", "value_column", "wide", "sheet", "time_zone"}


def is_data_file(path: Path) -> bool:
    """Whether to read a file found in a folder. Hidden and Excel's lock files are passed over."""
    hidden = path.name.startswith((".", "~$", "_"))
    return not hidden and DATA_FILE.search(path.name) is not None and path.is_file()


def read_inputs(
    inputs: Iterable[Path | Table], options: ReadOptions, usual: ReadOptions
) -> tuple[list[Quotes], ReadOptions]:
    """The quotes of each table, and `usual` brought up to date with how they were read."""
    usual = usual.model_copy(update=options.model_dump(include=_REMEMBERED, exclude_defaults=True))
    options = options.model_copy(update={"time_zone": usual.time_zone})
    tables: list[Quotes] = []
    cells = 0

    def read(item: Path | Table) -> None:
        nonlocal usual, cells
        table = open_table(item, options.sheet, usual.sheet) if isinstance(item, Path) else item
        tables.append(quotes := read_quotes(table, options, usual))
        usual = usual.model_copy(update=quotes.settled.model_dump(exclude_defaults=True))
        cells += quotes.values.size

    in_doubt = []
    for item in _expand(inputs):
        try:
            read(item)
        except DoubtError:
            in_doubt.append(item)
        limits.check_limit("The input", cells, limits.MAX_CELLS, "cells")
    for item in in_doubt:
        read(item)
    if not tables:
        raise InputError("No file was given.")
    return tables, usual


def _expand(inputs: Iterable[Path | Table]) -> Iterator[Path | Table]:
    for item in inputs:
        if not isinstance(item, Path) or not item.is_dir():
            yield item
        elif files := sorted(filter(is_data_file, item.glob("*"))):
            yield from files
        else:
            raise InputError(f"The folder {item} holds no CSV, Parquet, Arrow or xlsx file.")
