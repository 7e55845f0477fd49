"""Decides which columns of a table hold the assets and their values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError
from eigenwatch_adapters.sources import headers
from eigenwatch_adapters.sources.cells import Body
from eigenwatch_adapters.sources.dates import Days
from eigenwatch_adapters.sources.headers import Header, find_stated, find_word, listed, word
from eigenwatch_adapters.sources.numbers import MISSING, has_numbers
from eigenwatch_adapters.sources.options import ReadOptions

_COUNTERS = ("", "index", "indexlevel0", "unnamed0")
_REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks", "source", "currency")
_ALSO_TICKERS = ("ret", "prc", "nav", "last", "value", "open", "high", "low", "vol", "bid", "ask")


@dataclass(frozen=True)
class Columns:
    values: list[int]
    names: list[str] | None = None  # of the asset in each of `values`, in a wide table
    asset: int | None = None  # the column of names, in a long table
    field: str | None = None
    notes: tuple[str, ...] = ()


def choose_columns(
    body: Body, header: Header, days: Days, options: ReadOptions, usual: ReadOptions
) -> Columns:
    others = [column for column in range(len(body.labels)) if column != header.date_column]
    if header.fields:
        fields = [header.fields[column] for column in others]
        field = fields[_value_column(body.source, fields, options, usual)]
        values = [column for column in others if header.fields[column] == field]
        return Columns(values, [body.labels[column] for column in values], field=field)

    others = [column for column in others if not _is_filler(body, column)]
    if options.wide or (usual.wide and not options.value_column):
        return _wide(body, others)
    asset = _asset_column(body, others, days, options, usual)
    others = [column for column in others if column != asset]
    labels = [body.labels[column] for column in others]
    stated = options.value_column or (usual.value_column in labels)
    if asset is None and not stated and not _are_fields(labels):
        return _wide(body, others)
    if asset is not None and not stated and find_word(labels, headers.VALUE_WORDS) is None:
        others = [column for column in others if has_numbers(body.columns[column])] or others
        labels = [body.labels[column] for column in others]
    column = others[_value_column(body.source, labels, options, usual)]
    return Columns([column], asset=asset, field=body.labels[column])


def refuse_bars(source: str, names: Sequence[str], values: Array) -> None:
    """Recognises open, high, low and close by their numbers, in whatever language they come."""
    if len(names) > 12:
        return
    for first in range(len(names) - 3):
        four = values[:, first : first + 4]
        four = four[(four > 0).all(axis=1)]
        are_words = all(
            name[1:].islower() and name[0].isupper() for name in names[first : first + 4]
        )
        if len(four) < (5 if are_words else 20):
            continue
        low, one, other, high = four[:, np.argsort(four.sum(axis=0))].T
        bounded = (low <= np.minimum(one, other)) & (np.maximum(one, other) <= high)
        # Two real assets rarely keep swapping places between the same two others.
        swaps = np.mean(np.diff(one > other))
        if bounded.mean() > 0.95 and swaps > 0.2 and np.median(high / low) < 1.2:
            raise InputError(
                f"{source}: {listed(names[first : first + 4])} look like the open, high, low and "
                "close of one asset. Name the close with --value-column, or give --wide if they "
                "are separate assets."
            )


def _is_filler(body: Body, column: int) -> bool:
    """An empty column without a name, or the row counter that pandas and R write."""
    label, cells = body.labels[column], body.columns[column]
    if word(label) not in _COUNTERS or (label and not word(label)):
        return False
    text = cells.cast(pl.String).str.strip_chars().fill_null("")
    is_counter = column in (0, len(body.columns) - 1) and text.str.contains(r"^\d+(\.0)?$").all()
    return (is_counter and label != "INDEX") or (not label and (text == "").all())


def _is_text(cells: pl.Series) -> bool:
    """Words alone. Spreadsheet errors such as #DIV/0! are numbers gone wrong."""
    if has_numbers(cells):
        return False
    text = cells.drop_nulls().cast(pl.String).str.strip_chars()
    words = text.filter(~text.str.contains(MISSING))
    return len(words) > 0 and not words.str.starts_with("#").any()


def _wide(body: Body, columns: list[int]) -> Columns:
    # In a row or two, words are more likely a fault than a column of remarks.
    remarks = [
        column
        for column in columns
        if (word(body.labels[column]) in _REMARKS or len(body.row_numbers) > 2)
        and _is_text(body.columns[column])
    ]
    values = [column for column in columns if column not in remarks]
    for column in values:
        if not body.labels[column]:
            raise InputError(f"{body.where(0, column)}: the column has no name. Name its asset.")
    if not values:
        raise InputError(f"{body.source} has no column of numbers beside the dates.")
    skipped = listed(body.labels[column] for column in remarks)
    notes = (f"left out {skipped}: text, not numbers",) if skipped else ()
    return Columns(values, [body.labels[column] for column in values], notes=notes)


def _are_fields(labels: list[str]) -> bool:
    """Whether the columns describe one asset. LOW and OPEN are tickers too."""
    fields = [label for label in labels if word(label) in headers.FIELD_WORDS]
    sure = [label for label in fields if word(label) not in _ALSO_TICKERS or not label.isupper()]
    if len(labels) == 1:
        return word(labels[0]) in headers.VALUE_WORDS
    if len(labels) > 50:
        return False
    has_value = find_word(sure, headers.VALUE_WORDS) is not None
    return has_value or len(sure) >= 2 or len(fields) >= max(3, len(labels) / 2)


def _asset_column(
    body: Body, columns: list[int], days: Days, options: ReadOptions, usual: ReadOptions
) -> int | None:
    if options.asset_column:
        return find_stated(body.source, body.labels, options.asset_column, "--asset-column")
    if len(columns) < 2:
        if columns and body.labels[columns[0]].lower() in ("asset", "ticker", "symbol", "permno"):
            raise InputError(f"{body.source} has dates and assets, but no column of values.")
        return None
    words = [*([word(usual.asset_column)] if usual.asset_column else []), *headers.ASSET_WORDS]
    named = [column for column in columns if word(body.labels[column]) in words]
    for column in sorted(named, key=lambda column: words.index(word(body.labels[column]))):
        if _could_be_names(body.columns[column]):  # ID is a ticker too
            return column
    if len(np.unique(days)) > 0.75 * len(days):
        return None
    text = [column for column in columns if _could_be_names(body.columns[column], r"\pL")]
    if len(text) > 1:
        raise InputError(
            f"{body.source}: dates repeat, so one of {listed(body.labels[c] for c in text)} should "
            "name the asset. Say which with --asset-column."
        )
    return text[0] if text else None


def _could_be_names(cells: pl.Series, pattern: str = ".") -> bool:
    text = headers.asset_names(cells.head(1000))
    names = text.filter((text == "NA") | ~text.str.contains(MISSING))
    has_decimals = names.str.contains(r"^[-+$]?\d*[.,]\d+([eE].\d+|%)?$").any()
    return len(names) > len(text) / 2 and not has_decimals and names.str.contains(pattern).any()


def _value_column(source: str, labels: list[str], options: ReadOptions, usual: ReadOptions) -> int:
    if options.value_column:
        return find_stated(source, labels, options.value_column, "--value-column")
    words = {
        None: [],
        "prices": headers.PRICE_WORDS,
        "log-returns": headers.LOG_WORDS,
    }.get(options.kind or usual.kind, headers.RETURN_WORDS)
    remembered = [word(usual.value_column)] if usual.value_column else []
    column = find_word(labels, [*remembered, *words, *headers.VALUE_WORDS])
    if column is None and len(labels) != 1:
        raise InputError(
            f"{source}: which of {listed(labels)} holds the closes or returns? Name it with "
            "--value-column, or give --wide if each column is an asset."
        )
    return column or 0
