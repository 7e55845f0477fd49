"""Tells the rows of data from empty rows and footers, and notices a file that was cut short."""

import re

import numpy as np
import polars as pl

from eigenwatch.arrays import Mask
from eigenwatch.errors import InputError
from eigenwatch_adapters.sources.cells import Body
from eigenwatch_adapters.sources.dates import is_date

_SUMMARY = re.compile(
    r"\W*(grand|total|sum|mean|average|avg|count|rows|std|min|max)", re.IGNORECASE
)


def data_rows(body: Body, date_column: int) -> tuple[Body, pl.Series, list[str]]:
    """The rows of data, the text of their dates, and a note on what was left out."""
    dates = body.columns[date_column].cast(pl.String).str.strip_chars().fill_null("")
    distinct = dates.unique()
    unusual = distinct.filter(~distinct.str.contains(r"^\d[^\s]*$"))
    undated = [cell for cell in unusual if not is_date(cell)]
    keep = ~dates.is_in(undated).to_numpy()
    if not keep.any() and not any(undated):
        raise InputError(f"{body.source} has no rows of data with a date.")
    footer = _footer_rows(body, date_column, keep) if undated else []
    body, dates = body.filter(keep), dates.filter(pl.Series(keep))
    for row in np.flatnonzero(body.cut_short)[:1]:
        raise _cut_short(body, row)
    if body.unterminated and _ends_inside_number(body.columns[-1]):
        raise InputError(
            f"{body.where(-1, len(body.columns) - 1)}: the file seems cut short inside this value. "
            "Fetch it again or, if it is whole, end the last row with a line break."
        )
    return body, dates, [f"left out the footer from row {footer[0]} on"] if footer else []


def _footer_rows(body: Body, date_column: int, dated: Mask) -> list[int]:
    """Refuses a row without a date unless it is empty, the header again, or below the data."""
    rows = np.flatnonzero(~dated)
    last_dated = np.flatnonzero(dated)[-1] if dated.any() else len(dated)
    frame = pl.DataFrame({str(i): column.gather(rows) for i, column in enumerate(body.columns)})
    text = frame.select(pl.all().cast(pl.String).str.strip_chars().fill_null(""))
    filled = text.select(pl.any_horizontal(pl.all() != "")).to_series()
    footer = []
    for row, cells in zip(rows[filled.to_numpy()], text.filter(filled).iter_rows(), strict=True):
        if list(cells) == body.labels:
            continue
        # In a table that starts with the asset, a cut row is the beginning of a name.
        ends_file = body.unterminated and row == len(dated) - 1
        if ends_file and date_column and _starts_a_name(body.columns[0].head(row), cells[0]):
            raise _cut_short(body, row)
        has_numbers = any(re.fullmatch(r"[-+$(]*[\d.,]*\d[%)]*", cell) for cell in cells)
        if row < last_dated or (has_numbers and not any(map(_SUMMARY.match, cells))):
            raise InputError(
                f"{body.where(row, date_column)}: '{cells[date_column][:40]}' is not a date. "
                "Correct it or remove the row; a file holds one table."
            )
        footer.append(int(body.row_numbers[row]))
    return footer


def _starts_a_name(names: pl.Series, cell: str) -> bool:
    return names.dtype == pl.String and names.str.starts_with(cell).any()


def _cut_short(body: Body, row: int) -> InputError:
    filled = [i for i, column in enumerate(body.columns) if column[int(row)] is not None]
    column = min(max(filled, default=-1) + 1, len(body.columns) - 1)
    return InputError(
        f"{body.where(row, column)}: the row has fewer fields than the header, as in a truncated "
        "file. Fetch the file again or complete the row."
    )


def _ends_inside_number(cells: pl.Series) -> bool:
    """Whether the last cell has fewer decimals than a column that never varies in them."""
    if cells.dtype != pl.String or len(cells) < 6:
        return False
    tail = cells.tail(21).fill_null("").str.strip_chars()
    *earlier, last = tail.str.extract(r"[.,](\d*)$").str.len_bytes().fill_null(0)
    fixed = min(earlier) == max(earlier) > 0
    is_number = re.fullmatch(r"[-+$\d.,]*", tail[-1]) is not None
    return is_number and bool(last < min(earlier) if fixed else last < min(earlier) - 6)
