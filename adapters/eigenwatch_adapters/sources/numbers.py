"""Turns cells into numbers: decimal commas, thousands marks, signs and marks for no value."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from eigenwatch.arrays import Array, Mask
from eigenwatch.errors import InputError
from eigenwatch_adapters.sources.cells import Body
from eigenwatch_adapters.sources.options import Decimal, DoubtError

MISSING = r"(?i)^(#?n[/.]?a\.?|#n/a .*|#nv|<na>|-?nan|nat|null|none|nil|nd|\\n|[-–—.]*)$"
_CURRENCY = r"(?:US|HK|NZ|[ACRS])?\p{Sc}|\b(?:USD|EUR|GBP|GBp|GBX|CHF|JPY|CAD|AUD|SEK|NOK|DKK|kr)\b"
_MARKS: dict[Decimal, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
_BLOCK_CELLS = 2_000_000
_BLOCK_COLUMNS = 128
_SAMPLE_CELLS = 1_000


@dataclass(frozen=True)
class Numbers:
    values: Array  # rows × columns, as written: "1.5%" is 1.5
    decimal: Decimal | None = None  # if the cells show it
    percent: bool = False
    currency: bool = False


def read_numbers(
    body: Body,
    columns: Sequence[int],
    *,
    stated: Decimal | None = None,
    usual: Decimal | None = None,
    missing: str = MISSING,
) -> Numbers:
    """Refuses the first cell that is neither a number nor a mark for a missing one."""
    cells = [body.columns[column] for column in columns]
    if all(column.dtype.is_numeric() or column.dtype == pl.Null for column in cells):
        numbers = Numbers(np.empty((len(body.row_numbers), len(cells))))
        for first in range(0, len(cells), _BLOCK_COLUMNS):  # A block turns to C order in the cache.
            block = cells[first : first + _BLOCK_COLUMNS]
            frame = pl.DataFrame(
                {str(i): column.cast(pl.Float64) for i, column in enumerate(block)}
            )
            numbers.values[:, first : first + _BLOCK_COLUMNS] = frame.to_numpy()
    else:
        numbers = _from_text(body, columns, stated, usual, missing)
    if cell := first_cell(np.isinf(numbers.values)):
        row, column = cell
        raise InputError(f"{body.where(row, columns[column])}: the number is infinite.")
    return numbers


def first_cell(mask: Mask) -> tuple[int, int] | None:
    """The row and column of the first true cell."""
    return divmod(int(mask.argmax()), mask.shape[1]) if mask.any() else None


def has_numbers(cells: pl.Series) -> bool:
    if cells.dtype.is_numeric():
        return True
    text = cells.drop_nulls().cast(pl.String)
    if text.tail(5).cast(pl.Float64, strict=False).is_finite().any():
        return True
    bare = _bare(text.unique())
    return any(bare.str.contains(_pattern(decimal)).any() for decimal in _MARKS)


def _from_text(
    body: Body, columns: Sequence[int], stated: Decimal | None, usual: Decimal | None, missing: str
) -> Numbers:
    height = len(body.row_numbers)
    cells = pl.concat([body.columns[column].cast(pl.String) for column in columns], rechunk=False)

    def where(cell: int) -> str:
        return body.where(cell % height, columns[cell // height])

    shown, doubtful = _decimal_mark(cells, body.separator)
    decimal = stated or shown or usual
    if decimal is None and doubtful is not None:
        raise DoubtError(
            f"{where(cells.index_of(doubtful) or 0)}: the mark in '{doubtful}' may stand before "
            "decimals or thousands. Give the decimal mark with --decimal point or --decimal comma."
        )
    values = np.empty(len(cells))
    percent, currency = np.zeros(len(cells), bool), False
    for start in range(0, len(cells), _BLOCK_CELLS):
        block = cells.slice(start, _BLOCK_CELLS)
        parsed = _plain(block, decimal or "point")
        values[start : start + len(block)] = parsed.to_numpy()
        odd = (parsed.is_null() & block.is_not_null()).arg_true()
        if odd.is_empty():
            continue
        text, at = block.gather(odd).str.strip_chars(), odd.to_numpy() + start
        written = ~text.str.contains(missing)
        text, at = text.filter(written), at[written.to_numpy()]
        parsed = _dressed(text, decimal or "point")
        for index in parsed.is_null().arg_true().head(1):
            raise InputError(
                f"{where(at[index])}: '{text[index][:40]}' is not a number"
                f"{' with a decimal comma' if decimal == 'comma' else ''}. "
                "Correct it or leave the cell empty."
            )
        values[at] = parsed.to_numpy()
        percent[at] = text.str.contains("[%％]").to_numpy()
        currency = currency or text.str.contains(_CURRENCY).any()
    if percent.any():
        for cell in np.flatnonzero(~percent & (np.abs(values) > 0) & (values > -99))[:1]:
            raise InputError(
                f"{where(cell)}: '{cells[int(cell)]}' has no percent sign, but other values do. "
                "Write them all in one unit."
            )
    grid = np.ascontiguousarray(values.reshape(len(columns), height).T)
    return Numbers(grid, stated or shown, bool(percent.any()), currency)


def _plain(cells: pl.Series, decimal: Decimal) -> pl.Series:
    """The quick way, for cells without signs or thousands marks."""
    if decimal == "comma":
        cells = cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


def _dressed(cells: pl.Series, decimal: Decimal) -> pl.Series:
    bare = _bare(cells)
    digits = bare.str.replace_all(f"[{_MARKS[decimal][1]} '’]", "")
    return _plain(digits, decimal).set(~bare.str.contains(_pattern(decimal)), None)


def _bare(cells: pl.Series) -> pl.Series:
    return (
        cells.str.normalize("NFKC")
        .str.replace_all(f"{_CURRENCY}|%", "")
        .str.strip_chars()
        .str.replace(
            r"^\(\s*(.*?)\s*\)$|^[-−–]\s*(.*)$", "-${1}${2}"
        )  # (1.5) is an accountant's -1.5
    )


def _pattern(decimal: Decimal) -> str:
    mark, thousands = _MARKS[decimal]
    whole = rf"\d+|[1-9]\d{{0,2}}([{thousands} '’]\d{{2,3}})*[{thousands} '’]\d{{3}}"
    return rf"^[-+]?(({whole})([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"


def _decimal_mark(cells: pl.Series, separator: str) -> tuple[Decimal | None, str | None]:
    """The mark that the cells show, or else a cell such as 1,234 that reads both ways."""
    written = cells.drop_nulls()
    sample = written.gather_every(len(written) // _SAMPLE_CELLS + 1)
    if not sample.str.contains("[.,]\\d").any():
        sample = written.filter(written.str.contains("[.,]\\d")).head(_SAMPLE_CELLS)
    bare = _bare(sample)
    point, comma = (bare.str.contains(_pattern(decimal)) for decimal in _MARKS)
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    if points or commas:
        return "point" if points >= commas else "comma", None
    # 1.234 is in doubt only beside semicolons, which go with decimal commas.
    doubtful = sample.filter(point & bare.str.contains("[.,]" if separator == ";" else ","))
    return None, doubtful[0] if len(doubtful) else None
