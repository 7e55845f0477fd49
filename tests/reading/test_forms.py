"""A file as people save it gives the same panel as a clean one."""

import gzip
import io
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from eigenwatch.errors import InputError
from eigenwatch_adapters.sources.csv_output import write_csv
from eigenwatch_adapters.sources.files import read_returns
from tests.reading.support import random_returns, read, table, weekdays, write

DAYS = (date(2024, 1, 11), date(2024, 1, 12), date(2024, 1, 15))
ASSETS = ("NA", "0005")
RETURNS = [[0.0125, -0.02], [np.nan, 0.005], [-0.0075, 0.011]]
CLEAN = "date,NA,0005\n2024-01-11,0.0125,-0.02\n2024-01-12,,0.005\n2024-01-15,-0.0075,0.011\n"
LONG = (
    "Ticker,Date,Return\nNA,2024-01-11,0.0125\n0005,2024-01-11,-0.02\n0005,2024-01-12,0.005\n"
    "NA,2024-01-15,-0.0075\n0005,2024-01-15,0.011\n"
)
HEADER, *ROWS = CLEAN.splitlines(keepends=True)


def assert_clean(panel):
    assert (panel.days, panel.assets) == (DAYS, ASSETS)
    assert_allclose(panel.returns, RETURNS, rtol=1e-12)
    assert panel.returns.flags.c_contiguous


def with_dates(spell):
    text = CLEAN
    for day in DAYS:
        text = text.replace(str(day), spell(day))
    return text


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces after commas": CLEAN.replace(",", ", "),
    "quoted, with spaces": '"' + CLEAN.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": ("Société – rendements\n" + CLEAN).encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Returns, daily, in fractions, for the desk\n\n" + CLEAN,
    "padded title": "Returns,,\n,,\n" + CLEAN,
    "details with a date": "Date,2024-02-01\nSource,Desk\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "group row": "Details,Values,\n" + CLEAN,
    "units row": HEADER + ",USD,HKD\n" + "".join(ROWS),
    "footer": CLEAN + "\nCopyright 2024, all rights reserved",
    "totals": CLEAN + "Total,0.005,-0.004\n",
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in data only": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "newest first": HEADER + "".join(reversed(ROWS)),
    "repeated row and header": CLEAN + HEADER + ROWS[0],
    "upper case": CLEAN.upper(),
    "unnamed dates": CLEAN.removeprefix("date"),
    "row counter": "," + HEADER + "".join(f"{i},{row}" for i, row in enumerate(ROWS)),
    "remarks": HEADER.replace("\n", ",Checked by\n") + "".join(ROWS).replace("\n", ",desk\n"),
    "percent": "date,NA,0005\n2024-01-11,1.25%,(2%)\n2024-01-12,,.5 %\n2024-01-15,−0.75%,1.1%",
    "long": LONG,
    "long with other words": LONG.replace("Ticker,Date,Return", "Titel,Tag,Rendite"),
    **{
        f"missing as {mark}": CLEAN.replace(",,", f",{mark},")
        for mark in ("#N/A N/A", "#N/A", "null", "NA", "NaN", "n/a", "-", ".", "-99.99", "-999")
    },
    **{
        f"dates as {spelling}": with_dates(lambda day, spelling=spelling: day.strftime(spelling))
        for spelling in (
            *("%Y%m%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%d%b%Y"),
            *('"%B %d, %Y"', "%m/%d/%Y 4:00 PM", "%Y-%m-%dT00:00:00+09:00"),
            *("%Y-%m-%d 23:00:00-05:00", "%Y-%m-%dT21:00:00Z"),
        )
    },
    "serial dates": with_dates(lambda day: str((day - date(1899, 12, 30)).days)),
    "unix time": with_dates(lambda day: str((day - date(1970, 1, 1)).days * 86_400_000)),
}


@pytest.mark.parametrize("form", FORMS)
def test_form_reads_as_the_clean_file(tmp_path, form):
    assert_clean(read(tmp_path, FORMS[form]))


@pytest.mark.parametrize("method", ["write_parquet", "write_ipc", "write_ipc_stream"])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo", "America/New_York"])
def test_columnar_formats_keep_the_local_date(tmp_path, method, zone):
    stamps = pl.Series([datetime(day.year, day.month, day.day) for day in DAYS])
    frame = pl.DataFrame(np.array(RETURNS), schema=ASSETS, orient="row")
    getattr(frame.with_columns(when=stamps.dt.replace_time_zone(zone)), method)(tmp_path / "data")
    assert_clean(read_returns(tmp_path / "data"))


def workbook(*sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name in sheets:
            sheet = book.add_worksheet(name)
            sheet.write("B2", "Daily returns")
            sheet.write_row("B4", ["Date", *ASSETS])
            for row, (day, values) in enumerate(zip(DAYS, RETURNS, strict=True)):
                sheet.write_row(4 + row, 1, [day, *("#N/A N/A" if v != v else v for v in values)])
            sheet.write("B9", "Source: the desk")
        book.add_worksheet("Read me").write("A1", "Exported in 2024")
    return content.getvalue()


def test_workbook_with_title_and_footer(tmp_path):
    assert_clean(read(tmp_path, workbook("Returns"), "data.xlsx"))


def test_one_of_several_sheets_must_be_named(tmp_path):
    with pytest.raises(InputError, match="--sheet"):
        read(tmp_path, workbook("US", "EU"), "data.xlsx")
    assert_clean(read(tmp_path, workbook("US", "EU"), "data.xlsx", sheet="EU"))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ('"$1,000.00"', '"$1,010.50"'),
        ('"1.000,00 €"', '"1.010,5 €"'),
        ('"1\u00a0000,0"', '"1 010,50"'),
        ("CHF 1'000", "CHF 1'010.5"),
        ("1e3", "１０１０.５"),
    ],
)
def test_prices_with_signs_and_thousands_marks(tmp_path, first, second):
    panel = read(tmp_path, f"date,A\n2024-01-02,{first}\n2024-01-03,{second}\n")
    assert_allclose(panel.returns, [[0.0105]])


def test_times_in_utc_that_fall_on_sundays_need_the_zone(tmp_path):
    text = "date,A\n2024-01-14T15:00:00Z,0.01\n2024-01-15T15:00:00Z,-0.01\n"
    with pytest.raises(InputError, match="--time-zone"):
        read(tmp_path, text)
    assert read(tmp_path, text, time_zone="Asia/Tokyo").days[0] == date(2024, 1, 15)


@pytest.mark.parametrize("mark", ["", "#N/A"])
def test_table_wide_enough_for_the_quick_path(tmp_path, mark):
    returns = random_returns(300, 80)
    returns[:200, -1] = np.nan
    text = table(weekdays(300), [f"{i:04}" for i in range(80)], returns).replace(
        ",\n", f",{mark}\n"
    )
    panel = read(tmp_path, text + "\nEnd of data\n")
    assert panel.assets[5] == "0005"
    assert_array_equal(panel.returns, returns)


@pytest.mark.parametrize("last", ["1.001", "1001"])
def test_wide_table_with_decimal_commas_keeps_thousands_points_apart(tmp_path, last):
    header = ";".join(["Datum", *(f"A{i}" for i in range(60))])
    text = f"{header}\n11.01.2024{';990,5' * 60}\n12.01.2024{';991,5' * 59};{last}\n"
    assert read(tmp_path, text).closes[0, -2:].tolist() == [991.5, 1001]


def test_files_of_a_folder_settle_each_others_date_order(tmp_path):
    write(tmp_path, "date,A\n11/01/2024,0.01\n", "1.csv")
    write(tmp_path, "date,A\n15/01/2024,-0.01\n", "2.csv")
    write(tmp_path, "not data", ".hidden.csv")
    assert read_returns(tmp_path).days == (DAYS[0], DAYS[2])


names = st.text("=+-@'\",;|éß€株 XYZ019", min_size=1, max_size=6).map(str.strip).filter(bool)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(assets=st.lists(names, min_size=1, max_size=4, unique=True), seed=st.integers(0, 99))
def test_written_csv_reads_back_exactly(tmp_path_factory, assets, seed):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    returns = random_returns(30, len(assets), seed)
    write_csv(path, "date", weekdays(30), assets, returns)
    panel = read_returns(path)
    assert panel.assets == tuple(assets)
    assert_array_equal(panel.returns, returns)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    name=st.text("éèüÖßñç£€–’ÃÅAb. ", min_size=1, max_size=12).map(lambda text: f"A{text}z"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_names_survive_any_unicode_encoding(tmp_path_factory, name, encoding):
    content = CLEAN.replace("NA", name).encode(encoding)
    assert read(tmp_path_factory.getbasetemp(), content).assets[0] == name


@pytest.mark.parametrize(
    "name", ["Nestlé", "Société Générale", "Münchener Rück", "L’Oréal", "Ørsted"]
)
def test_names_survive_cp1252(tmp_path, name):
    assert read(tmp_path, CLEAN.replace("NA", name).encode("cp1252")).assets[0] == name


def test_accents_as_macos_composes_them(tmp_path):
    assert read(tmp_path, CLEAN.replace("NA", "Nestle\u0301")).assets[0] == "Nestl\u00e9"


def test_formulas_are_written_as_text(tmp_path):
    write_csv(tmp_path / "out.csv", "asset", ["=1+1"], ["@A", "B"], np.array([[-0.1, np.nan]]))
    assert (tmp_path / "out.csv").read_text() == "asset,'@A,B\n'=1+1,-0.1,\n"
