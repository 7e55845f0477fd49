"""A file as rows of cells, whatever its format, and how messages point into it."""

import csv
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

import fastexcel
import polars as pl

from eigenwatch.arrays import Index, Mask
from eigenwatch.errors import InputError

TOP_ROWS = 50  # the header must be among these


@dataclass(frozen=True)
class Body:
    """The rows below a header."""

    source: str
    labels: list[str]
    columns: list[pl.Series]
    row_numbers: Index  # as the user's editor counts them
    cut_short: Mask  # rows with fewer fields than the header
    unterminated: bool = False  # no line break ends the last row
    separator: str = ""

    def where(self, row: int, column: int) -> str:
        return place(self.source, self.row_numbers[row], self.labels[column] or column + 1)

    def filter(self, keep: Mask) -> "Body":
        if keep.all():
            return self
        mask = pl.Series(keep)
        return replace(
            self,
            columns=[column.filter(mask) for column in self.columns],
            row_numbers=self.row_numbers[keep],
            cut_short=self.cut_short[keep],
            unterminated=self.unterminated and bool(keep[-1]),
        )


class Table(Protocol):
    source: str  # names the input in messages
    top: list[list[str]]  # the first rows as text, in which to look for the header

    def body(self, start: int, labels: list[str], only_text: int | None = None) -> Body:
        """The rows from `top[start]` on. `only_text` hints that the other columns are numbers."""


def place(source: str, row_number: int, column: str | int) -> str:
    return f"{source}, row {row_number}, column {column}"


@contextmanager
def readable(source: str) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        EOFError,
        csv.Error,
        zlib.error,
        zipfile.BadZipFile,
        fastexcel.FastExcelError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"Cannot read {source}: {reason}.") from None
