"""`report`, `backtest --report` and `demo`."""

import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from eigenwatch_adapters import demo, open_database
from eigenwatch_adapters.runner import Runner
from eigenwatch_adapters.sources.csv_output import write_csv
from tests.report.support import ASSETS, DAYS, MARKET, replay


def test_report_of_a_day_and_a_model(cli, market_db):
    result = cli("report", "--db", market_db, "--as-of", DAYS[300], "--model", "raw")
    html = Path("report.html").read_text(encoding="utf-8")
    assert (result.code, result.out) == (0, "Wrote report.html.\n")
    assert f"{DAYS[300]}</title>" in html
    assert "model raw" in html


def test_report_needs_no_extra(market_db, tmp_path):
    program = (
        "import sys; sys.modules.update(fastapi=None, starlette=None, pandas=None);"
        "from eigenwatch_adapters.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "report", "--db", market_db]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "report.html").stat().st_size > 1e6


def test_a_database_without_forecasts_says_what_to_do(cli, db):
    with Runner(db) as runner:
        runner.start()
    assert "eigenwatch replay FILE" in cli("report", "--db", db).out
    assert "The database is empty" in Path("report.html").read_text(encoding="utf-8")
    replay(db, MARKET.panel.rows(slice(12)))
    assert "holds 12 trading days" in cli("report", "--db", db).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--as-of", "1999-01-01"], "The first is of"),
        (["--model", "other"], "It has default, raw"),
        (["-o", "absent/report.html"], "no folder"),
        (["-o", "."], "is a folder"),
        (["-o", "mine.db"], "not an .html file"),
    ],
)
def test_report_refuses_clearly(cli, market_db, arguments, message):
    Path("mine.db").write_text("precious")
    result = cli("report", "--db", market_db, *arguments)
    assert result.code == 2
    assert message in result.err
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("mine.db", "precious")]


def test_backtest_writes_a_report_and_checks_its_place_first(cli):
    write_csv(Path("r.csv"), "date", DAYS[:140], ASSETS[:10], MARKET.panel.returns[:140, :10])
    refused = cli("backtest", "r.csv", "--report", "r.csv")
    assert (refused.code, refused.out) == (2, "")
    result = cli("backtest", "r.csv", "--workers", 1, "--report", "b.html")
    html = Path("b.html").read_text(encoding="utf-8")
    volatilities = re.findall(r"[\d.]+% ± [\d.]+%", result.out)
    assert len(volatilities) == 3
    assert all(figure in html for figure in volatilities)


def test_demo_finds_the_break_and_leaves_real_data_alone(cli, monkeypatch):
    monkeypatch.setenv("EIGENWATCH_DB", "real.db")
    result = cli("demo")
    said = " ".join(result.out.split())
    named, right = map(int, re.search(r"Of the (\d+) stocks named, (\d+) had", said).groups())
    assert result.code == 0
    assert right >= 0.8 * named
    assert int(re.search(r"risk by (\d+)%", said)[1]) > 15
    assert "before it: none" in said
    assert all(path.name.startswith("eigenwatch-demo.") for path in Path().iterdir())
    html = Path("eigenwatch-demo.html").read_text(encoding="utf-8")
    assert "Yes, flagged on" in html
    assert "Models side by side" in html


@pytest.fixture
def small_demo(monkeypatch):
    monkeypatch.setattr(demo, "demo_market", lambda: MARKET)


def test_demo_resumes_and_repeats(cli, small_demo):
    begun = replace(MARKET, panel=MARKET.panel.rows(slice(400)))
    demo.replay(begun, "eigenwatch-demo.db", lambda *_: None)
    first = cli("demo")
    with open_database("eigenwatch-demo.db") as database:
        status = database.status()
        assert (first.code, status.last_day) == (0, DAYS[-1])
        assert cli("demo").out == first.out
        assert database.status() == status


@pytest.mark.parametrize("owner", ["a user", "a user, with no days yet", "the demo, then a user"])
def test_demo_refuses_a_database_that_is_not_its_own(cli, small_demo, market_db, owner):
    path = Path("eigenwatch-demo.db")
    if owner == "a user":
        shutil.copy(market_db, path)
    elif owner == "a user, with no days yet":
        with Runner(path) as runner:
            runner.start()
    else:
        start = MARKET.panel.rows(slice(5))
        demo.replay(replace(MARKET, panel=start), str(path), lambda *_: None)
        replay(path, replace(start, returns=start.returns / 2))
    before = path.read_bytes()
    result = cli("demo")
    assert result.code == 2
    assert "left alone" in result.err
    assert path.read_bytes() == before


def test_demo_refuses_a_server(cli, postgres_db):
    result = cli("demo", "--db", postgres_db)
    assert result.code == 2
    assert "SQLite" in result.err
