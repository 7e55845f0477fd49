"""Writes tables as CSV that is safe to open in a spreadsheet."""

import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import date
from pathlib import Path

import polars as pl

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError

# A spreadsheet runs a cell that starts like this; an apostrophe in front keeps it as text.
_FORMULA = r"'*\s*[=+\-@\t\r]"
ESCAPED = f"^'({_FORMULA})"  # how the reader undoes `as_text`


def as_text(name: str) -> str:
    return f"'{name}" if re.match(_FORMULA, name) else name


def write_csv(
    path: Path | None,
    corner: str,
    labels: Sequence[str] | Sequence[date],
    columns: Sequence[str],
    values: Array,
) -> None:
    """One row for each label, at full precision, to `path` or else to standard output."""
    frame = pl.from_numpy(values.reshape(len(labels), len(columns)), orient="row").fill_nan(None)
    frame.insert_column(0, pl.Series("label", [as_text(str(label)) for label in labels], pl.String))
    # The header goes as a row of its own because an asset may share its name with the corner.
    header = pl.DataFrame([[corner, *map(as_text, columns)]], orient="row")
    try:
        with path.open("wb") if path else nullcontext(sys.stdout) as file:
            for part in (header, frame):
                part.write_csv(file, include_header=False)
    except OSError as error:
        raise InputError(
            f"Cannot write {path or 'the output'}: {error.strerror or error}."
        ) from None
