import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from eigenwatch_adapters import open_database
from eigenwatch_adapters.sources.csv_output import write_csv
from eigenwatch_adapters.sources.simulated import simulate_market

MARKET = simulate_market(10, 150)
PANEL = MARKET.panel
LAST = str(PANEL.days[-1])


def write(name, header, rows):
    Path(name).write_text("\n".join([header, *(f"{k},{v}" for k, v in rows.items())]) + "\n")
    return name


@pytest.fixture
def returns(cli):
    write_csv(Path("returns.csv"), "date", PANEL.days, PANEL.assets, PANEL.returns)
    return "returns.csv"


@pytest.fixture
def replayed(cli, returns):
    assert cli("replay", returns).code == 0


def succeeded(outcome):
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)


def refused(outcome):
    assert (outcome.code, outcome.out) == (2, "")
    return outcome.err


def test_risk_on_a_past_day(cli, replayed):
    book = write("book.csv", "Ticker,Amount", {"A003": 700, "NEW": -200, "Cash": 500})
    assert "NEW" in refused(cli("risk", book))
    options = [book, "--proxy", "NEW=A001", "--as-of", PANEL.days[99]]
    options += ["--sectors", write("sectors.csv", "asset,sector", MARKET.sectors)]
    options += ["--benchmark", write("index.csv", "asset,weight", {"A003": 1})]
    risk = succeeded(cli("risk", *options, "--json"))
    with open_database() as database:
        covariance = database.snapshot(PANEL.days[99]).covariance[np.ix_([3, 1], [3, 1])]
    held, active = np.array([700, -200]), np.array([-300, -200])
    assert risk["volatility"] == pytest.approx(np.sqrt(held @ covariance @ held))
    assert risk["tracking_error"] == pytest.approx(np.sqrt(active @ covariance @ active))
    assert risk["sample_volatility"] == pytest.approx(
        np.std(PANEL.returns[:100, [3, 1]] @ held, ddof=1)
    )
    assert set(risk["by_sector"]) == {MARKET.sectors["A003"], "Unclassified"}
    assert f"{risk['value_at_risk']:,.2f}" in cli("risk", *options).out


def test_percent_is_not_taken_for_weights(cli, replayed):
    assert "percent" in refused(cli("risk", write("book.csv", "asset,weight", {"A001": 100})))


def test_a_rebalance_is_written_stored_and_has_the_risk_predicted(cli, replayed):
    held = write("held.csv", "asset,amount", {"A001": 500, "A002": 300, "cash": 200})
    options = ["--long-only", "--holdings", held, "--max-turnover", 0.5, "--as-of", LAST]
    target = succeeded(cli("rebalance", *options, "-o", "w.csv", "--trades", "t.csv", "--json"))
    assert dict(pl.read_csv("w.csv").iter_rows()) == target["weights"]
    assert pl.read_csv("t.csv")["amount"].abs().sum() == pytest.approx(500)
    risk = succeeded(cli("risk", "w.csv", "--json"))
    assert risk["volatility"] == pytest.approx(target["volatility"])
    with open_database() as database:
        [stored] = database.rebalances()
    assert stored.weights.tolist() == list(target["weights"].values())
    assert (stored.inputs["max_turnover"], stored.inputs_changed) == (0.5, False)


def test_stale_or_incomplete_data_stop_a_rebalance_unless_forced(cli, replayed):
    assert "stale" in refused(cli("rebalance", "-o", "w.csv"))
    assert not Path("w.csv").exists()
    Path("thin.csv").write_text("date,A000,A001,A002,A003\n2025-01-02,0.01,-0.02,0.005,0.01\n")
    assert cli("replay", "thin.csv").code == 0
    assert "incomplete" in refused(cli("rebalance", "--as-of", "2025-01-02"))
    forced = cli("rebalance", "--force")
    assert forced.code == 0
    assert "A003" in forced.out
    assert "A004" not in forced.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--max-weight", 0.01], "max weight 0.01"),
        (["--max-turnover", 0.1], "--holdings"),
        (["--target-volatility", 10], "--target-volatility 10"),
        (["--objective", "markowitz"], "needs signals"),
        (["--objective", "best"], "risk-parity"),
        (["--sector-cap", "Energy"], "Energy=0.1"),
    ],
)
def test_a_bad_rebalance_is_refused_and_not_stored(cli, replayed, options, message):
    assert message in refused(cli("rebalance", "--force", *options))
    with open_database() as database:
        assert not database.rebalances()


def test_a_schedule_fires_alike_in_one_replay_and_in_pieces(cli, returns):
    write("signals.csv", "asset,signal", {"A001": 0.02, "A002": -0.01})
    write("book.csv", "asset,amount", {"A001": 1000})
    Path("desk.toml").write_text(
        '[rebalances.alpha]\nobjective = "markowitz"\nsignals = "signals.csv"\nevery = "weekly"\n'
        '[portfolios.book]\npositions = "book.csv"\nmax_value_at_risk = 1\n'
    )
    assert cli("replay", returns, "--config", "desk.toml", "--db", "whole.db").code == 0
    for day in [*PANEL.days[100:106], LAST]:
        assert cli("replay", returns, "--config", "desk.toml", "--until", day).code == 0
    with open_database("whole.db") as whole, open_database() as pieces:
        expected, found = (
            [(each.day, each.trades.tolist()) for each in database.rebalances("alpha")]
            for database in (whole, pieces)
        )
        assert [alert.subject for alert in pieces.alerts(kind="risk.var")] == ["book"]
    assert len(found) > 15
    assert found == expected


def test_backtest_sweeps_models_and_strategies_without_a_database(cli, returns):
    options = ["--window", "40,60", "--cleaner", "clip", "--plain", "--workers", 1, "--every", 10]
    options += ["--objective", "min-variance,equal-weight", "--long-only"]
    runs = succeeded(cli("backtest", returns, *options, "--json"))["runs"]
    assert [(run["model"], run["strategy"], run["rebalances"]) for run in runs] == [
        (model, strategy, 8)
        for model in ("w40-clip", "w60-clip")
        for strategy in ("min-variance", "equal-weight")
    ]
    assert f"{runs[0]['annual_volatility']:.2%} ±" in cli("backtest", returns, *options).out
    assert not Path("eigenwatch.db").exists()


def test_the_review_labels_what_looks_ahead(cli, returns):
    assert "omniscient (looks ahead)" in cli("backtest", returns, "--review", "--window", 30).out
    assert "1120 trading days" in refused(cli("backtest", returns, "--review"))


@pytest.mark.parametrize(
    "options",
    [["--cleaner", "soap"], ["--window", "x"], ["--half-life", "0"], ["--every", "often"]],
)
def test_a_bad_backtest_option_is_named(cli, returns, options):
    assert options[0] in refused(cli("backtest", returns, *options))
