"""Vendors' layouts and units are read rightly, or stopped with the option that settles them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from eigenwatch.errors import InputError
from eigenwatch_adapters.sources.files import read_returns
from tests.reading.support import random_prices, random_returns, read, table, weekdays, write

TWO_ASSETS = "2024-01-02,100,50,7000,8000\n2024-01-03,101,49,7500,8100\n"
BY_ASSET = "2024-01-02,100,7000,50,8000\n2024-01-03,101,7500,49,8100\n"


@pytest.mark.parametrize(
    "text",
    [
        "Price,Close,Close,Volume,Volume\nTicker,A,B,A,B\nDate,,,,\n" + TWO_ASSETS,
        "Ticker,A,A,B,B\nPrice,Close,Volume,Close,Volume\nDate,,,,\n" + BY_ASSET,
        ",A,,B,\nDates,PX_LAST,PX_VOLUME,PX_LAST,PX_VOLUME\n" + BY_ASSET,
        ",A,B\nDates,PX_LAST,PX_LAST\n2024-01-02,100,50\n2024-01-03,101,49\n",
        "date,A.Close,A.Volume,B.Close,B.Volume\n" + BY_ASSET,
        "date,Adj Close_A,Adj Close_B,Volume_A,Volume_B\n" + TWO_ASSETS,
        "symbol,date,open,close\nA,20240102,9,100\nA,20240103,9,101\n"
        "B,20240102,9,50\nB,20240103,9,49\n",
        "permno,date,prc\nA,20240102,100\nA,20240103,-101\nB,20240102,50\nB,20240103,49\n",
    ],
)
def test_closes_are_found_among_other_fields(tmp_path, text):
    panel = read(tmp_path, text)
    assert panel.assets == ("A", "B")
    assert_allclose(panel.returns, [[0.01, -0.02]])


def test_folder_with_a_file_per_ticker_uses_the_adjusted_close(tmp_path):
    header = "Date,Open,High,Low,Close,Adj Close,Volume\n"
    write(tmp_path, header + "2024-01-02,1,1,1,1,50,9\n2024-01-03,1,1,1,1,51,9\n", "BRK.B.csv")
    write(tmp_path, header + "2024-01-03,1,1,1,1,20,9\n2024-01-04,1,1,1,1,19,9\n", "NA.CSV")
    panel = read_returns(tmp_path)
    assert panel.assets == ("BRK.B", "NA")
    assert_allclose(panel.returns, [[0.02, np.nan], [np.nan, -0.05]])


def test_crsp_returns_beat_prices_and_its_codes_are_missing(tmp_path):
    panel = read(
        tmp_path,
        "PERMNO,date,TICKER,PRC,RET\n10107,20240102,A,35,C\n10107,20240103,B,99,0.01\n"
        "10107,20240104,B,99,-66.0\n",
    )
    assert panel.assets == ("10107",)
    assert_allclose(panel.returns[:, 0], [np.nan, 0.01, np.nan])


@pytest.mark.parametrize("assets", [("LOW", "OPEN", "AAPL"), ("SYM", "ID", "RET"), ("LOW",)])
def test_tickers_that_are_also_words_stay_assets(tmp_path, assets):
    text = table(weekdays(30), assets, random_prices(30, len(assets)))
    assert read(tmp_path, text).assets == assets


def test_bars_in_another_language_need_the_column_named(tmp_path):
    closes = random_prices(41, 1)[:, 0]
    ends = np.column_stack([closes[:-1], closes[1:]])
    bars = np.column_stack([ends[:, 0], ends.max(1) + 0.3, ends.min(1) - 0.3, ends[:, 1]])
    text = table(weekdays(40), ["Erster", "Hoch", "Tief", "Schluss"], bars)
    with pytest.raises(InputError, match="--value-column"):
        read(tmp_path, text)
    panel = read(tmp_path, text, value_column="schluss")
    assert_allclose(panel.returns[:, 0], closes[2:] / closes[1:-1] - 1)
    assert len(read(tmp_path, text, wide=True).assets) == 4


@pytest.mark.parametrize("days", [3, 8, 20, 100])
def test_ordinary_small_files_need_no_option(tmp_path, days):
    for seed in range(15):
        returns, prices = random_returns(days, 5, seed), random_prices(days, 5, seed)
        assert_allclose(read(tmp_path, table(weekdays(days), "ABCDE", returns)).returns, returns)
        panel = read(tmp_path, table(weekdays(days), "ABCDE", prices))
        assert_allclose(panel.returns, returns[1:], atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "written"), [("percent", lambda r: 100 * r), ("log-returns", np.log1p)]
)
def test_stated_kinds_become_simple_returns(tmp_path, kind, written):
    returns = random_returns(30, 3)
    panel = read(tmp_path, table(weekdays(30), "ABC", written(returns)), kind=kind)
    assert_allclose(panel.returns, returns)


@pytest.mark.parametrize(
    ("values", "options", "remedy"),
    [
        (100 * random_returns(60, 3), {}, "--kind percent"),
        (20 * random_returns(60, 3), {}, "--kind percent"),
        (100 * random_returns(60, 3), {"kind": "returns"}, "--kind"),
        (random_returns(60, 8) * [1, 1, 100, 1, 1, 1, 1, 1], {}, "C is too large"),
        (np.hstack([random_returns(60, 2), random_prices(60, 1)]), {}, "--kind"),
        (np.hstack([random_prices(60, 3), 1e6 * np.exp(30 * random_returns(60, 1))]), {}, "volume"),
        (1 + random_returns(60, 3), {}, "gross returns"),
        (random_prices(60, 3) / 10_000, {}, "--kind prices"),
        (random_prices(60, 3), {"kind": "returns"}, "--kind"),
        (random_prices(60, 3), {"kind": "percent"}, "--kind"),
        (random_prices(60, 3) / 10, {"kind": "percent"}, "--kind"),
        (random_returns(60, 3), {"kind": "prices"}, "--kind"),
    ],
)
def test_doubtful_units_are_stopped(tmp_path, values, options, remedy):
    with pytest.raises(InputError, match=remedy):
        read(tmp_path, table(weekdays(60), "ABCDEFGH"[: values.shape[1]], values), **options)


@pytest.mark.parametrize("count", [2, 12])
def test_one_file_in_percent_among_fractions_is_stopped(tmp_path, count):
    for index, day in enumerate(weekdays(count)):
        values = random_returns(1, 5, index) * (100 if index == 1 else 1)
        write(tmp_path, table([day], "ABCDE", values), f"{index}.csv")
    with pytest.raises(InputError, match="--kind"):
        read_returns(tmp_path)


def test_returns_still_headed_close_need_their_kind(tmp_path):
    returns = random_returns(30, 1)
    text = table(weekdays(30), ["Close"], returns)
    with pytest.raises(InputError, match="--kind"):
        read(tmp_path, text)
    assert_allclose(read(tmp_path, text, kind="returns").returns, returns)


def test_percent_signs_in_one_file_say_nothing_of_another(tmp_path):
    write(tmp_path, "date,A\n2024-01-02,1%\n", "1.csv")
    write(tmp_path, "date,A\n2024-01-03,-0.02\n", "2.csv")
    assert_allclose(read_returns(tmp_path).returns, [[0.01], [-0.02]])


def test_day_and_month_in_doubt(tmp_path):
    text = "date,A\n01/02/2024,0.01\n02/02/2024,-0.01\n"
    with pytest.raises(InputError, match=r"row 2, column date.*--date-order"):
        read(tmp_path, text)
    assert str(read(tmp_path, text, date_order="dmy").days[0]) == "2024-02-01"
    assert str(read(tmp_path, text, date_order="mdy").days[0]) == "2024-01-02"


@pytest.mark.parametrize("mark", ",.")
def test_decimal_or_thousands_mark_in_doubt(tmp_path, mark):
    text = f"date;Close\n2024-01-02;1{mark}200\n2024-01-03;1{mark}212\n"
    with pytest.raises(InputError, match=r"row 2, column Close.*--decimal"):
        read(tmp_path, text)
    assert read(tmp_path, text, decimal="comma").closes[0, 0] == (1.212 if mark == "," else 1212)


@pytest.mark.parametrize(
    "days",
    [
        [f"2023{month:02}" for month in range(1, 13)],
        [f"2023-{month:02}-28" for month in range(1, 13)],
        [f"2023-{month:02}" for month in range(1, 13)],
        weekdays(60)[::5],
    ],
)
def test_data_that_are_not_daily_are_refused(tmp_path, days):
    with pytest.raises(InputError, match="not daily"):
        read(tmp_path, table(days, "AB", random_returns(12, 2)))


@pytest.mark.parametrize("retyped", ["aapl", "\uff21\uff21\uff30\uff2c"])
def test_ticker_retyped_in_a_long_file_is_one_asset(tmp_path, retyped):
    rows = f"2024-01-02,AAPL,100\n2024-01-03,{retyped},101\n2024-01-04,AAPL,202\n"
    panel = read(tmp_path, "date,ticker,close\n" + rows)
    assert panel.assets == ("AAPL",)
    assert_allclose(panel.returns, [[0.01], [1.0]])


def test_tickers_that_differ_in_case_and_in_value_are_two_assets(tmp_path):
    panel = read(tmp_path, "date,BCPC,BCpC\n2024-01-02,100,50\n2024-01-03,101,49\n")
    assert panel.assets == ("BCPC", "BCpC")
    assert_allclose(panel.returns, [[0.01, -0.02]])
