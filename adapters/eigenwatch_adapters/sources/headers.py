"""Finds the header of a table of market data, and knows the words that vendors put in it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from eigenwatch.errors import InputError
from eigenwatch_adapters.sources.cells import Table
from eigenwatch_adapters.sources.csv_output import ESCAPED
from eigenwatch_adapters.sources.dates import is_date, is_period
from eigenwatch_adapters.sources.tables import FrameTable


def _words(text: str) -> list[str]:
    return text.split()


# Each list runs from the first choice to the last, spelled as `word` gives them.
DATE_WORDS = _words(
    "date dates tradedate tradingdate tradingday pricedate datadate dlycaldt caldt day asof "
    "asofdate datum fecha datetime timestamp time"
)
ASSET_WORDS = _words(
    "asset permno ticker symbol tic ric assetid secid securityid security instrument isin cusip "
    "sedol figi gvkey stock code id name variable"
)
LOG_WORDS = _words("logreturn logreturns logret")
RETURN_WORDS = [
    *_words("ret dlyret totalreturn return returns dailyreturn simplereturn returnpct retpct"),
    *LOG_WORDS,
]
PRICE_WORDS = _words(
    "adjclose adjustedclose closeadj adjusted adjprice close closelast closeprice closingprice "
    "pxlast lastprice price prices last prc dlyprc nav settle"
)
VALUE_WORDS = [*RETURN_WORDS, *PRICE_WORDS, "value"]
OTHER_FIELD_WORDS = _words(
    "open high low volume vol adjopen adjhigh adjlow adjvolume pxopen pxhigh pxlow pxvolume "
    "openint dividends stocksplits capitalgains change vwap bid ask"
)
FIELD_WORDS = frozenset([*VALUE_WORDS, *OTHER_FIELD_WORDS])

_JOINED = re.compile(r"\('(.*)', '(.*)'\)|(.+)[._ :|](adj.close)|(.+)[._ :|](.+)", re.IGNORECASE)
_FIELD_FIRST = re.compile(r"(adj.close|[a-z]+)[._ :|](.+)", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    start: int  # the first row of data
    date_column: int
    labels: list[str]
    fields: list[str] | None = None  # if each asset has several columns: what each one holds


@lru_cache(maxsize=4096)
def word(label: str) -> str:
    """A label without case, punctuation or a unit in brackets: 'Adj. Close ($)' is 'adjclose'."""
    return re.sub(r"(?<=.)\(.*\)$|[\W_]", "", label.casefold())


def find_word(labels: Sequence[str], words: Iterable[str]) -> int | None:
    """The column of the first of `words` that is among the labels."""
    columns = {word(label): column for column, label in reversed(list(enumerate(labels)))}
    return next((columns[wanted] for wanted in words if wanted in columns), None)


def find_stated(source: str, labels: Sequence[str], name: str, option: str) -> int:
    column = labels.index(name) if name in labels else find_word(labels, [word(name)])
    if column is None:
        raise InputError(f"{source} has no column '{name}' ({option}). It has {listed(labels)}.")
    return column


def listed(labels: Iterable[str]) -> str:
    names = [label[:30] for label in dict.fromkeys(labels) if label]
    return ", ".join(names[:12]) + (f" and {len(names) - 12:,} more" if len(names) > 12 else "")


def asset_names(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():  # A spreadsheet holds the identifier 10107 as 10107.0.
        cells = cells.cast(pl.String).str.strip_suffix(".0")
    names = cells.cast(pl.String).str.strip_chars().fill_null("")
    return names.str.normalize("NFC").str.replace(ESCAPED, "${1}")


def find_header(table: Table, date_name: str | None, usual_date_name: str | None) -> Header:
    if not date_name and any(usual_date_name in row for row in table.top):
        date_name = usual_date_name
    start, date_column = _first_date(table, date_name)
    for cell in filter(is_period, table.top[start][date_column : date_column + 1]):
        raise InputError(
            f"{table.source}: '{cell}' has no day, so the data are monthly or quarterly, not "
            "daily. Give daily data."
        )
    above = [row for row in table.top[:start] if any(row)][-3:]
    width = max(len(row) for row in above)
    padded = [asset_names(pl.Series(row)).to_list() + [""] * (width - len(row)) for row in above]

    def beside_date(row: list[str]) -> list[str]:
        return [cell for column, cell in enumerate(row) if cell and column != date_column]

    def fitness(row: list[str]) -> tuple[bool, int]:
        return word(row[date_column]) in DATE_WORDS, len(set(beside_date(row)))

    rows = [row for row in padded if date_column < width and beside_date(row)]
    if not rows:
        raise InputError(f"{table.source}: no row above the data names the columns. Add a header.")
    for fields in rows:
        if not _are_fields(beside_date(fields)):
            continue
        # Names stand in a row of their own when fields repeat, or when the row says so.
        repeats = len(set(beside_date(fields))) < len(beside_date(fields))
        names = [
            row
            for row in rows
            if row is not fields and (repeats or word(row[date_column]) in ASSET_WORDS)
        ]
        if names:
            labels = max(names, key=lambda row: len(set(beside_date(row))))
            return Header(start, date_column, _fill_merged(labels), fields)
    labels = max(reversed(rows), key=fitness)
    own_width = len(above[padded.index(labels)])  # A long title above it adds no column.
    return _split_joined(Header(start, date_column, labels[: max(own_width, date_column + 1)]))


def _first_date(table: Table, date_name: str | None) -> tuple[int, int]:
    """The first row of data and its column of dates."""
    top = table.top
    words = [word(date_name)] if date_name else DATE_WORDS

    def dated(row: int, column: int, counts_too: bool) -> bool:
        cells = top[row]
        return column < len(cells) and is_date(cells[column], counts_too=counts_too)

    header_only = False
    for row, labels in enumerate(top):
        column = find_word(labels, words)
        if column is None or len(labels) < 2 or any(map(is_date, labels[:3])):
            continue
        below = [later for later in range(row + 1, len(top)) if any(top[later])]
        header_only = not below
        for later in below[:3]:
            # A row of numbers is data even if its date is bad: that is refused, not skipped.
            if dated(later, column, True) or _has_decimals(top[later]):
                return later, column
        if isinstance(table, FrameTable) and below:
            return 1, column
    if header_only or not any(map(any, top)):
        raise InputError(f"{table.source} has no rows of data.")
    if not date_name:
        width = max(map(len, top))
        candidates = dict.fromkeys([*range(min(width, 3)), width - 1])
        rows = {c: [row for row in range(len(top)) if dated(row, c, False)] for c in candidates}
        column = max(rows, key=lambda candidate: len(rows[candidate]))
        for row in rows[column]:
            if not any(map(any, top[:row])) and _has_decimals(top[row]):
                raise InputError(f"{table.source}: the first row is data. Add a header above it.")
            if row and len(top[row]) > 1 and any(map(any, top[:row])):
                return (row - 1 if row > 1 and _has_decimals(top[row - 1]) else row), column
    widest = max(top, key=len)
    raise InputError(
        f"{table.source}: found no column of dates{f' called {date_name}' if date_name else ''} "
        f"among {listed(widest)}. Dates must run down a column, with values beside "
        "them; name that column with --date-column."
    )


def _has_decimals(cells: list[str]) -> bool:
    return any(re.fullmatch(r"[-+$]?\d*[.,]\d+%?", cell) for cell in cells[:20])


def _are_fields(labels: list[str]) -> bool:
    words = [word(label) for label in labels]
    known = sum(each in FIELD_WORDS for each in words)
    return known > len(words) / 2 and not set(words).isdisjoint(VALUE_WORDS)


def _fill_merged(labels: list[str]) -> list[str]:
    """A name in merged cells is written only in the first of them."""
    return pl.Series([label or None for label in labels]).forward_fill().fill_null("").to_list()


def _split_joined(header: Header) -> Header:
    """Parts labels such as AAPL.Close, Close_AAPL or ('Close', 'AAPL') into asset and field."""
    names, fields = list(header.labels), [""] * len(header.labels)
    for column, label in enumerate(header.labels):
        if column == header.date_column:
            continue
        matches = filter(None, (shape.fullmatch(label) for shape in (_JOINED, _FIELD_FIRST)))
        parts = [[part for part in match.groups() if part] for match in matches]
        pairs = [pair for each in parts if len(each) == 2 for pair in (each, each[::-1])]
        pair = next((pair for pair in pairs if word(pair[1]) in FIELD_WORDS), None)
        if pair is None or word(label) in FIELD_WORDS:
            return header
        names[column], fields[column] = pair
    if len(set(fields)) <= 2:  # One field throughout is just part of the names.
        return header
    return Header(header.start, header.date_column, names, fields)
