"""Delimited text as rows of cells."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from eigenwatch.arrays import Index
from eigenwatch.errors import InputError
from eigenwatch_adapters.sources import limits
from eigenwatch_adapters.sources.cells import TOP_ROWS, Body, place, readable

# Tried in order, after any byte-order mark. A statistical guess would sometimes rename an asset.
_ENCODINGS = ["utf-8", "cp1252", "latin-1"]
_QUOTED = '"[^"]*"'


class TextTable:
    def __init__(self, source: str, data: bytes) -> None:
        self.source = source
        if not data.isascii():
            from bs4.dammit import UnicodeDammit  # slow to import, and seldom needed

            data = (UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup or "").encode()
        if b"\0" in data:
            raise InputError(
                f"{source} is not CSV, Parquet, Arrow or xlsx, or else is UTF-16 without a "
                "byte-order mark. Save it as CSV in UTF-8."
            )
        self._data = data if b"\n" in data else data.replace(b"\r", b"\n")
        lines = [line.decode() for line in islice(io.BytesIO(self._data), TOP_ROWS)]
        self.separator = _separator(lines)
        limits.check_shape(source, 0, max((s.count(self.separator) + 1 for s in lines), default=0))
        if any(f'{self.separator} "' in line for line in lines):  # polars would keep the quotes
            self._data = self._data.replace(
                f'{self.separator} "'.encode(), f'{self.separator}"'.encode()
            )
        self.top = [self._split(line) for line in lines]

    def _split(self, line: str) -> list[str]:
        rows = csv.reader([line.rstrip("\r\n")], delimiter=self.separator, skipinitialspace=True)
        return list(map(str.strip, next(rows)))

    def body(self, start: int, labels: list[str], only_text: int | None = None) -> Body:
        width, frame = len(labels), None
        with readable(self.source):
            if self._seems_regular(start, width):
                with suppress(pl.exceptions.PolarsError):
                    frame = self._read(start, width, only_text, ragged=False)
                    short = np.zeros(frame.height, bool)
            if frame is None:
                fields = self._count_fields(start, width)
                frame = self._read(start, width, only_text, ragged=True)
                short = fields[: frame.height] < width
        numbers = np.arange(frame.height) + start + 1
        unterminated = not self._data.endswith((b"\n", b"\r"))
        return Body(
            self.source, labels, frame.get_columns(), numbers, short, unterminated, self.separator
        )

    def _seems_regular(self, start: int, width: int) -> bool:
        """Whether the separators add up. Then a row can be short only if another is too long."""
        offset = self._offset(start)
        codes = np.frombuffer(self._data, np.uint8, offset=offset)
        chunks = [codes[first : first + 2**18] for first in range(0, len(codes), 2**18)]
        separators, breaks = (
            sum(int(np.count_nonzero(chunk == ord(mark))) for chunk in chunks)
            for mark in (self.separator, "\n")
        )
        rows = breaks + (not self._data.endswith(b"\n"))
        limits.check_shape(self.source, rows, width)
        return self._data.find(b'"', offset) < 0 and separators == rows * (width - 1)

    def _count_fields(self, start: int, width: int) -> Index:
        """polars pads short rows without a word, and does not say which row is too long."""
        line = pl.first().str.replace_all(_QUOTED, "x") if b'"' in self._data else pl.first()
        counts = (
            pl.scan_lines(self._data)
            .slice(start)
            .select(
                fields=line.str.count_matches(self.separator, literal=True) + 1,
                padding=line.str.len_bytes()
                - line.str.strip_chars_end(self.separator + " ").str.len_bytes(),
                open_quote=line.str.contains('"', literal=True),
            )
        )
        fields, padding, open_quote = (c.to_numpy().astype(np.intp) for c in counts.collect())
        for row in np.flatnonzero(open_quote):
            raise InputError(
                f"{self.source}, row {start + row + 1}: a quotation mark is not closed on this "
                "line. Is the file cut short, or does a cell hold a line break?"
            )
        for row in np.flatnonzero(fields - padding > width)[:1].tolist():
            raise InputError(
                f"{place(self.source, start + row + 1, width + 1)}: the row has {fields[row]} "
                f"fields and the header {width}. Put a value with '{self.separator}' in quotes."
            )
        return fields

    def _read(self, start: int, width: int, only_text: int | None, *, ragged: bool) -> pl.DataFrame:
        text = pl.Schema({str(column): pl.String for column in range(width)})
        read = partial(
            pl.read_csv,
            self._data,
            skip_lines=start,
            has_header=False,
            separator=self.separator,
            truncate_ragged_lines=ragged,
            raise_if_empty=False,
            extra_columns="ignore" if ragged else "raise",
            missing_columns="insert",
        )
        if only_text is not None:  # Plain numbers parse twice as fast without a stop as text.
            with suppress(pl.exceptions.ComputeError):
                numbers = dict.fromkeys(text, pl.Float64()) | {str(only_text): pl.String()}
                commas = self.separator == ";" and "," in "".join(self.top[start])
                frame = read(schema=numbers, decimal_comma=commas)
                if not commas or not self._has_points(start, frame.to_series(only_text)):
                    return frame
        return read(schema=text)

    def _has_points(self, start: int, text: pl.Series) -> bool:
        """Whether any number has a point: polars takes it for a decimal mark even beside commas."""
        points = self._data.count(b".", self._offset(start))
        return points > text.str.count_matches(".", literal=True).sum()

    def _offset(self, row: int) -> int:
        return sum(map(len, islice(io.BytesIO(self._data), row)))


def _separator(lines: list[str]) -> str:
    """The one that gives most lines the same width. Title rows defeat `csv.Sniffer`."""
    bare = [re.sub(_QUOTED, "", line) for line in lines]

    def agreement(separator: str) -> int:
        widths = Counter(line.count(separator) for line in bare if separator in line)
        return max(widths.values(), default=0)

    return max("\t;|,", key=agreement)  # The comma loses ties: it may be the decimal mark.
