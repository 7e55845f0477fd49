"""How much the reader takes. Each limit is checked before the memory is spent."""

from eigenwatch.checks import MAX_ASSETS
from eigenwatch.errors import InputError

MAX_BYTES = 2 * 1024**3  # of one file, unpacked
MAX_COLUMNS = 7 * MAX_ASSETS  # room for several fields per asset
MAX_CELLS = 200_000_000  # in one file, and days × assets over all files


def check_limit(source: str, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InputError(
            f"{source} has {count:,} {unit}; the limit is {limit:,}. Give a part of it."
        )


def check_shape(source: str, rows: int, columns: int) -> None:
    check_limit(source, columns, MAX_COLUMNS, "columns")
    check_limit(source, rows * columns, MAX_CELLS, "cells")


def check_panel(source: str, days: int, assets: int) -> None:
    check_limit(source, assets, MAX_ASSETS, "assets")
    check_shape(source, days, assets)
