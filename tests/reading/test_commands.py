"""The reader as users meet it: through `inspect` and `replay`."""

import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from eigenwatch_adapters.sources.files import read_returns
from tests.reading.support import random_prices, random_returns, table, weekdays, write

DAYS = weekdays(80)


def test_inspect_reports_findings_and_stores_nothing(cli, tmp_path):
    prices = random_prices(40, 3)
    prices[:5, 0] = prices[10:13, 1] = np.nan
    prices[20:, 2] = 3 * prices[19, 2]
    path = write(tmp_path, table(DAYS[:40], ["=1+1", "[b]", "C"], prices))
    found = json.loads(cli("inspect", path, "--json").out)
    assert (found["kind"], found["days"], found["first_day"]) == ("prices", 40, "2024-01-02")
    assert (found["start_late"], found["most_holes"]) == (["=1+1"], {"[b]": 3})
    assert found["frozen"] == {"C": 19}
    assert found["largest_moves"] == [
        {"day": str(DAYS[20]), "asset": "C", "return": pytest.approx(2)}
    ]
    assert "[b] (3)" in cli("inspect", path).out
    assert list(tmp_path.iterdir()) == [path]


def test_inspect_writes_returns_but_not_over_its_input(cli, tmp_path):
    returns = random_returns(10, 2)
    path = write(tmp_path, table(DAYS[:10], "AB", 100 * returns))
    refused = cli("inspect", path, "-o", "out.csv")
    assert (refused.code, refused.out) == (2, "")
    assert "--kind percent" in refused.err
    assert cli("inspect", path, "--kind", "percent", "-o", path).code == 2
    assert cli("inspect", path, "--kind", "percent", "-o", "out.csv").code == 0
    assert_allclose(read_returns(tmp_path / "out.csv").returns, returns)


@pytest.mark.parametrize("flag", ["--alias=A=A@2024-01-02", "--alias=A", "--time-zone=Moon"])
def test_bad_option_is_one_message(cli, tmp_path, flag):
    outcome = cli("inspect", write(tmp_path, "date,A\n2024-01-02,0.01\n"), flag)
    assert (outcome.code, outcome.err.count("\n")) == (2, 1)


def test_price_feed_from_history_to_todays_closes(cli, tmp_path):
    prices = random_prices(80, 3)
    prices[70:78, 0] = np.nan
    split = prices * [0.25, 0.987, 1]

    def replay(rows, closes, assets="ABC", *flags):
        return cli(
            "replay", write(tmp_path, table(DAYS[rows], assets, closes[rows], ".4f")), *flags
        )

    def stored():
        cli("export", "returns", "-o", "stored.csv")
        return read_returns(tmp_path / "stored.csv").returns

    assert replay(slice(0, 78), prices).code == 0
    assert replay(slice(78, 79), prices).code == 0
    before = stored()
    assert replay(slice(0, 79), split).code == 0
    assert replay(slice(79, 80), 100 * split).code == 2
    assert replay(slice(79, 80), split, "ABC", "--alias", f"Z=A@{DAYS[79]}").code == 2
    np.testing.assert_array_equal(stored(), before)
    assert replay(slice(79, 80), split, "ZBC", "--alias", f"A=Z@{DAYS[79]}").code == 0

    expected = prices[1:] / prices[:-1] - 1
    expected[77, 0] = prices[78, 0] / prices[69, 0] - 1
    assert_allclose(stored(), expected, atol=1e-5)


def test_move_across_a_gap_does_not_count_as_volatility(cli, tmp_path):
    prices = random_prices(80, 3)
    prices[72:79, 0] = np.nan
    for name, jump in (("calm", 1), ("jump", 1.2)):
        prices[79, 0] *= jump
        cli("replay", write(tmp_path, table(DAYS, "ABC", prices)), "--db", f"{name}.db")
        assert cli("export", "covariance", "-o", f"{name}.csv", "--db", f"{name}.db").code == 0
    calm, jump = (pl.read_csv(tmp_path / f"{name}.csv")["A"][0] for name in ("calm", "jump"))
    assert jump == pytest.approx(calm, rel=0.01)


def test_names_are_printed_whatever_the_locale(tmp_path):
    prices = random_prices(10, 2)
    prices[4, 0] = np.nan
    path = write(tmp_path, table(DAYS[:10], ["トヨタ", "B"], prices))
    done = subprocess.run(
        [sys.executable, "-m", "eigenwatch_adapters", "inspect", path],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        check=True,
    )
    assert "トヨタ" in done.stdout.decode()
