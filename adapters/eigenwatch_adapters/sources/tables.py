"""Opens text, Parquet, Arrow and xlsx files as a grid of cells, without interpreting them."""

import gzip
import io
import logging
import re
import zipfile
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from eigenwatch.errors import InputError
from eigenwatch_adapters.sources import limits
from eigenwatch_adapters.sources.cells import TOP_ROWS, Body, Table, readable
from eigenwatch_adapters.sources.text import TextTable

DATA_FILE = re.compile(r"\.(csv|tsv|txt|parquet|pq|arrow|feather|ipc|xlsx)(\.gz)?$", re.IGNORECASE)

# It warns of every empty column on standard error.
logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)


def open_table(path: Path, sheet: str | None = None, usual_sheet: str | None = None) -> Table:
    with readable(str(path)):
        limits.check_limit(str(path), path.stat().st_size, limits.MAX_BYTES, "bytes")
        return parse_table(str(path), path.read_bytes(), sheet, usual_sheet)


def parse_table(
    source: str, data: bytes, sheet: str | None = None, usual_sheet: str | None = None
) -> Table:
    """The format is told by the first bytes, whatever the file is called."""
    with readable(source):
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


def _gunzip(source: str, data: bytes) -> bytes:
    # The size in gzip's trailer wraps at 4 GiB and is noise in a cut file, so count instead.
    with gzip.open(io.BytesIO(data)) as file:
        if file.seek(limits.MAX_BYTES + 1) > limits.MAX_BYTES:
            raise InputError(f"{source} unpacks to over the limit of {limits.MAX_BYTES:,} bytes.")
    return gzip.decompress(data)


def _as_text(frame: pl.DataFrame) -> list[list[str]]:
    return [["" if cell is None else str(cell).strip() for cell in row] for row in frame.rows()]


def _holds_data(row: list[str]) -> bool:
    """Unlike the rows of a cover sheet."""
    return sum(map(bool, row)) > 1 and any(re.match(r"\W?\d", cell) for cell in row)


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
        rows = {name: _as_text(top.to_polars()) for name, top in tops.items()}
        filled = [name for name in rows if any(map(_holds_data, rows[name]))]
        filled = filled or [name for name in rows if rows[name]]
        if len(filled) != 1:
            names = ", ".join(self._book.sheet_names)
            raise InputError(f"{source} has the sheets {names}. Name one with data with --sheet.")
        [self._sheet] = filled
        self.top = rows[self._sheet]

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
        with readable(self.source):
            sheet = self._book.load_sheet(
                self._sheet, header_row=None, skip_rows=start, schema_sample_rows=None
            )
            return _whole_rows(self.source, labels, sheet.to_polars(), start + 1)
