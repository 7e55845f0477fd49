"""Broken input gets one message that says where it is broken."""

import gzip
import io

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eigenwatch.errors import InputError
from eigenwatch_adapters.sources import limits
from eigenwatch_adapters.sources.files import read_returns
from tests.reading.support import random_prices, read, table, weekdays, write
from tests.reading.test_forms import CLEAN, LONG, workbook

START = "date,A,B\n2024-01-02,0.01,-0.02\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (START + "2024-01-03,abc,0.01\n", "row 3, column A: 'abc' is not a number"),
        (START + "\n2024-01-03,0.01,#DIV/0!\n", "row 4, column B"),
        (START + "2024-01-03,0.01,C\n", "row 3, column B"),
        (START + "2024-01-03,0.01,inf\n", "row 3, column B"),
        (START + '2024-01-03,0.01,"0,5"\n', "row 3, column B"),
        (START + "2024-01-03,0.01,-1.5\n", "row 3, column B.*loss of 150%"),
        (START + "2024-01-03,1%,2%\n", "row 2, column A.*percent sign"),
        (START + "2024-01-02,0.01,0.03\n", "row 3, column B.*in row 2"),
        ("date,A,A\n2024-01-02,0.01,0.02\n", "row 2, column A.*duplicate"),
        (LONG + "NA,2024-01-11,0.5\n", "row 7, column Return.*in row 2"),
        (LONG + ",2024-01-16,0.01\n", "row 7, column Ticker"),
        (LONG + "000", "row 7, column Date.*truncated"),
        (START + "2024-01-03,0.01", "row 3, column B.*truncated"),
        (START + "2024-01-0", "row 3, column A.*truncated"),
        (START + '2024-01-03,0.01,"0.0', "row 3.*quotation mark"),
        (START + "2024-01-03,0,01,0,02\n", "row 3, column 4"),
        (START + "2024-01-03,0.01\n2024-01-04,0.01,0.02,0.03\n", "row 4, column 4"),
        ("date,A,B\n2024-01-03,0.01,0.02,0.03\n2024-01-04,0.01\n", "row 2, column 4"),
        (START + "2099-01-05,0.01,0.01\n", "row 3, column date.*future"),
        (START + "2024-02-30,0.01,0.01\n", "row 3, column date.*not a date"),
        (START + ",0.01,0.01\n", "row 3, column date"),
        (START + "soon,0.01,0.01\n2024-01-04,0.01,0.01\n", "row 3, column date"),
        ("date,A\nsoon,0.01\n2024-01-04,0.01\n", "row 2, column date"),
        ("date,A\n13/01/2024,0.01\n01/16/2024,0.01\n", "row 3, column date"),
        ("date,Close\n2024-01-02,10\n2024-01-03,-10\n", "--kind|row 3"),
        ("date,A,\n2024-01-02,0.01,0.02\n", "column 3.*no name"),
        ("2024-01-02,0.01\n2024-01-03,0.02\n", "header"),
        ("asset,2024-01-02,2024-01-03\nA,0.01,0.02\n", "down a column"),
        ("date,ticker\n2024-01-02,0005\n2024-01-03,0005\n", "no column of values"),
        ("date,A\n", "no rows"),
        ("date,A\n2024-01-02,\n", "no values"),
        ("", "no rows"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0\0", "not CSV"),
        (START.encode("utf-16-le"), "UTF-16 without a byte-order mark"),
        (gzip.compress(START.encode())[:-9], "ended before"),
        (b"PAR1 cut short", ""),
        (workbook("Returns")[:-50], ""),
    ],
    ids=lambda value: ascii(value[-24:]) if isinstance(value, str) else "binary",
)
def test_fault_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"data\.csv.*({message})"):
        read(tmp_path, text)


def test_file_cut_inside_its_last_number(tmp_path):
    text = table(weekdays(10), "AB", random_prices(10, 2), ".2f")
    with pytest.raises(InputError, match=r"row 11, column B.*cut short"):
        read(tmp_path, text[:-5])
    assert len(read(tmp_path, text[:-1]).days) == 9


def test_files_that_contradict_each_other(tmp_path):
    paths = [write(tmp_path, START, "a.csv"), write(tmp_path, START.replace("1,", "2,"), "b.csv")]
    with pytest.raises(InputError, match=r"b\.csv, row 2, column A.*a\.csv"):
        read_returns(paths)


def test_missing_file_and_empty_folder(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_returns(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="holds no"):
        read_returns(tmp_path)


def parquet(text):
    content = io.BytesIO()
    pl.read_csv(text.encode()).write_parquet(content)
    return content.getvalue()


@pytest.mark.parametrize(
    ("limit", "value", "content"),
    [
        ("MAX_ASSETS", 1, CLEAN),
        ("MAX_ASSETS", 1, LONG),
        ("MAX_CELLS", 5, CLEAN),
        ("MAX_CELLS", 5, parquet(CLEAN)),
        ("MAX_CELLS", 5, workbook("Returns")),
        ("MAX_BYTES", 50, CLEAN),
        ("MAX_BYTES", 500, gzip.compress(CLEAN.encode() * 100)),
    ],
    ids=lambda value: value if str(value).startswith("MAX") else "",
)
def test_limits(tmp_path, monkeypatch, limit, value, content):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match="limit"):
        read(tmp_path, content)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    text=st.sampled_from([CLEAN, LONG]),
    edits=st.lists(
        st.tuples(st.integers(0, 130), st.integers(0, 12), st.text(',;\n\r"-.%e09é ', max_size=3)),
        min_size=1,
        max_size=3,
    ),
)
def test_damage_gives_a_panel_or_an_input_error(tmp_path_factory, text, edits):
    for start, length, inserted in edits:
        text = text[:start] + inserted + text[start + length :]
    try:
        panel = read(tmp_path_factory.getbasetemp(), text)
    except InputError as error:
        message = str(error)
    else:
        assert panel.returns.shape == (len(panel.days), len(panel.assets))
        return
    assert "data.csv" in message
