"""Opens text, Parquet, Arrow and xlsx files as a grid of cells, without interpreting them."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Protocol

import fastexcel
import numpy as np
import polars as pl
from charset_normalizer import from_bytes

from eigenwatch.arrays import Index, Mask
from eigenwatch.errors import InputError
from eigenwatch_adapters.sources import limits

TOP_ROWS = 50  # the header must be among these
DATA_FILE = re.compile(r"\.(csv|tsv|txt|parquet|pq|arrow|feather|ipc|xlsx)(\.gz)?$", re.IGNORECASE)
_ENCODINGS = ["utf_8", "cp1252", "utf_16", "utf_16_le"]  # in order of preference
_QUOTED = '"[^"]*"'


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


def open_table(path: Path, sheet: str | None = None, usual_sheet: str | None = None) -> Table:
    with _readable(str(path)):
        limits.check_limit(str(path), path.stat().st_size, limits.MAX_BYTES, "bytes")
        return parse_table(str(path), path.read_bytes(), sheet, usual_sheet)


def parse_table(
    source: str, data: bytes, sheet: str | None = None, usual_sheet: str | None = None
) -> Table:
    """The format is told by the first bytes, whatever the file is called."""
    with _readable(source):
        if data.startswith(b"\x1f\x8b"):
            data = _gunzip(source, data)
        if data.startswith((b"PAR1", b"ARROW1")):
            scan = pl.scan_parquet(data) if data.startswith(b"PAR1") else pl.scan_ipc(data)
            width = len(scan.collect_schema())
            limits.check_shape(source, 0, width)
            limits.check_shape(source, scan.select(pl.len()).collect().item(), width)
            return FrameTable(source, scan.collect())
        if data.startswith(b"\xff\xff\xff\xff"):
            return FrameTable(source, pl.read_ipc_stream(data))
        if data.startswith(b"PK\x03\x04"):
            return SheetTable(source, data, sheet, usual_sheet)
        return TextTable(source, data)


@contextmanager
def _readable(source: str) -> Iterator[None]:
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


def _gunzip(source: str, data: bytes) -> bytes:
    # The size in gzip's trailer wraps at 4 GiB and is noise in a cut file, so count instead.
    with gzip.open(io.BytesIO(data)) as file:
        if file.seek(limits.MAX_BYTES + 1) > limits.MAX_BYTES:
            raise InputError(f"{source} unpacks to over the limit of {limits.MAX_BYTES:,} bytes.")
    return gzip.decompress(data)


def _as_text(frame: pl.DataFrame) -> list[list[str]]:
    return [["" if cell is None else str(cell).strip() for cell in row] for row in frame.rows()]


def _whole_rows(source: str, labels: list[str], frame: pl.DataFrame, first_number: int) -> Body:
    columns = frame.get_columns()
    labels = labels + [""] * (len(columns) - len(labels))
    numbers = np.arange(frame.height) + first_number
    return Body(source, labels, columns, numbers, np.zeros(frame.height, bool))


class FrameTable:
    """Typed columns with names: Parquet, Arrow, or a table built in memory."""

    def __init__(self, source: str, frame: pl.DataFrame) -> None:
        self.source = source
        self._frame = frame.select(~pl.selectors.nested() & ~pl.selectors.binary())
        self.top = [[name.strip() for name in self._frame.columns], *_as_text(self._frame.head(3))]

    def body(self, start: int, labels: list[str], only_text: int | None = None) -> Body:
        return _whole_rows(self.source, labels, self._frame[start - 1 :], start)


class SheetTable:
    def __init__(self, source: str, data: bytes, sheet: str | None, usual: str | None) -> None:
        self.source = source
        self._check_size(data)
        self._book = fastexcel.read_excel(data)
        sheet = sheet or (usual if usual in self._book.sheet_names else None)
        tops = {
            name: self._book.load_sheet(
                name, header_row=None, skip_rows=0, n_rows=TOP_ROWS, dtypes="string"
            )
            for name in self._book.sheet_names
            if sheet in (None, name)
        }
        filled = [name for name, top in tops.items() if top.height]
        if len(filled) != 1:
            names = ", ".join(self._book.sheet_names)
            raise InputError(f"{source} has the sheets {names}. Name one with data with --sheet.")
        [self._sheet] = filled
        self.top = _as_text(tops[self._sheet].to_polars())

    def _check_size(self, data: bytes) -> None:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise InputError(f"{self.source} is a zip archive but no xlsx file. Unpack it.")
            size = sum(member.file_size for member in archive.infolist())
            limits.check_limit(self.source, size, limits.MAX_BYTES, "bytes unpacked")
            for name in archive.namelist():
                with archive.open(name) as part:
                    used = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
                if used:  # One stray cell far away makes the whole rectangle take memory.
                    width = sum((c - 64) * 26**i for i, c in enumerate(reversed(used[1])))
                    limits.check_shape(self.source, int(used[2]), width)

    def body(self, start: int, labels: list[str], only_text: int | None = None) -> Body:
        with _readable(self.source):
            sheet = self._book.load_sheet(
                self._sheet, header_row=None, skip_rows=start, schema_sample_rows=None
            )
            return _whole_rows(self.source, labels, sheet.to_polars(), start + 1)


class TextTable:
    def __init__(self, source: str, data: bytes) -> None:
        self.source = source
        if not data.isascii() or b"\0" in data[:100]:
            readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=10)
            # Not `best()`: it takes UTF-8 with few accents for cp1252, which would rename assets.
            texts = (str(r) for name in _ENCODINGS for r in readings if r.encoding == name)
            data = next((text for text in texts if "\0" not in text), "\0").encode()
        if b"\0" in data:
            raise InputError(
                f"{source} is not CSV, Parquet, Arrow or xlsx. Save it as one of them."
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
        return [cell.strip() for cell in next(rows)]

    def body(self, start: int, labels: list[str], only_text: int | None = None) -> Body:
        lines = io.BytesIO(self._data)
        data = self._data[sum(map(len, islice(lines, start))) :]
        with _readable(self.source):
            fields = self._count_fields(data, start, len(labels))
            frame = self._read(data, len(labels), only_text)
        numbers = np.arange(frame.height) + start + 1
        short = fields[: frame.height] < len(labels)
        unterminated = not data.endswith((b"\n", b"\r"))
        return Body(
            self.source, labels, frame.get_columns(), numbers, short, unterminated, self.separator
        )

    def _count_fields(self, data: bytes, start: int, width: int) -> Index:
        """polars pads short rows without a word, and does not say which row is too long."""
        line = pl.first().str.replace_all(_QUOTED, "x") if b'"' in data else pl.first()
        counts = pl.scan_lines(data).select(
            fields=line.str.count_matches(self.separator, literal=True) + 1,
            padding=line.str.len_bytes()
            - line.str.strip_chars_end(self.separator + " ").str.len_bytes(),
            open_quote=line.str.contains('"', literal=True),
        )
        fields, padding, open_quote = (c.to_numpy().astype(np.intp) for c in counts.collect())
        limits.check_shape(self.source, len(fields), width)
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

    def _read(self, data: bytes, width: int, only_text: int | None) -> pl.DataFrame:
        text = pl.Schema({str(column): pl.String for column in range(width)})
        read = partial(
            pl.read_csv,
            data,
            has_header=False,
            separator=self.separator,
            truncate_ragged_lines=True,
            raise_if_empty=False,
            extra_columns="ignore",
            missing_columns="insert",
        )
        if only_text is not None:  # Plain numbers parse twice as fast without a stop as text.
            with suppress(pl.exceptions.ComputeError):
                numbers = dict.fromkeys(text, pl.Float64()) | {str(only_text): pl.String()}
                return read(schema=numbers)
        return read(schema=text)


def _separator(lines: list[str]) -> str:
    """The one that gives most lines the same width. Title rows defeat `csv.Sniffer`."""
    bare = [re.sub(_QUOTED, "", line) for line in lines]

    def agreement(separator: str) -> int:
        widths = Counter(line.count(separator) for line in bare if separator in line)
        return max(widths.values(), default=0)

    return max("\t;|,", key=agreement)  # The comma loses ties: it may be the decimal mark.
