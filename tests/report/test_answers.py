"""The three questions of the first screen."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from eigenwatch import Alert, Config, ModelConfig
from eigenwatch_adapters import open_database
from eigenwatch_adapters.report.blocks import Table
from eigenwatch_adapters.runner import Runner
from eigenwatch_adapters.sources.simulated import simulate_market
from tests.report.support import DAYS, MARKET, find, page_of, replay

SMALL = simulate_market(12, 200, clustering=0, tail_index=np.inf).panel


def with_returns(panel, change):
    returns = panel.returns.copy()
    change(returns)
    return replace(panel, returns=returns)


@pytest.mark.parametrize(
    ("today", "headline", "tone"),
    [
        (date(2024, 12, 31), "Yes", "good"),
        (date(2025, 1, 1), "Yes", "good"),
        (date(2025, 1, 2), "One weekday behind", "watch"),
        (date(2025, 1, 6), "No, 3 weekdays behind", "bad"),
    ],
)
def test_data_ages_by_weekdays(market_db, today, headline, tone):
    answer = page_of(market_db, today=today).answers[0]
    assert (answer.headline, answer.tone) == (headline, tone)


def test_friday_is_current_on_monday(sqlite_db):
    replay(sqlite_db, SMALL.rows(slice(-2)))
    assert page_of(sqlite_db, today=date(2024, 12, 30)).answers[0].headline == "Yes"


def test_a_late_feed_is_not_current(sqlite_db):
    with Runner(sqlite_db) as runner:
        runner.ingest(SMALL)
        runner.raise_alerts([Alert(date(2025, 1, 1), "data.late", (), "Nothing by 18:00.")])
    answer = page_of(sqlite_db, today=date(2025, 1, 1)).answers[0]
    assert answer.tone == "bad"
    assert "Nothing by 18:00." in answer.lines


def test_a_thin_day_is_current_only_in_part(sqlite_db):
    replay(sqlite_db, with_returns(SMALL, lambda returns: returns[-1, :4].fill(np.nan)))
    answer = page_of(sqlite_db).answers[0]
    assert answer.headline == "Only in part"
    assert "8 of 12 assets" in answer.lines[0]


def test_the_structure_answer_follows_the_episode(market_db):
    with open_database(market_db) as database:
        alert = database.alerts(MARKET.break_day, kind="stability")[0]
    before, during = (page_of(market_db, day).answers[1] for day in (DAYS[259], alert.day))
    assert page_of(market_db, DAYS[100]).answers[1].headline == "Too early to say"
    assert before.headline == "No"
    assert during.headline.startswith("Yes")
    assert alert.assets[0] in during.lines[0]
    assert page_of(market_db, alert.closed).answers[1].headline == "Not lately"


def test_a_monitor_that_is_off_does_not_reassure(sqlite_db):
    replay(sqlite_db, SMALL, Config(stability={"enabled": False}))
    assert page_of(sqlite_db).answers[1].headline == "Not monitored"


def test_forecasts_are_judged_without_any_portfolio(sqlite_db):
    # A raw sample at q = 0.6 understates its own optimal book's risk 1 / (1 − q) times.
    raw = ModelConfig.plain(window=20, cleaner="none")
    replay(sqlite_db, SMALL, Config(models={"default": ModelConfig(), "raw": raw}))
    assert page_of(sqlite_db).answers[2].headline == "Yes"
    assert page_of(sqlite_db, model="raw").answers[2].headline == "No, risk is understated"
    assert page_of(sqlite_db, SMALL.days[45]).answers[2].headline == "Too early to say"


def test_one_portfolio_in_trouble_decides_the_answer(sqlite_db):
    panel = with_returns(SMALL, lambda returns: returns[60::20, 0].fill(-0.3))
    books = {name: {"positions": {name: 1.0}} for name in ("A001", "A000")}
    models = {"slow": ModelConfig.plain(half_lives=(500,))}
    page = page_of(replay(sqlite_db, panel, Config(models=models, portfolios=books)))
    assert page.answers[2].tone == "bad"
    assert page.answers[2].lines[1].startswith("A000: 7 VaR breaches")
    assert find(page, "A000").is_open
    assert not find(page, "A001").is_open


def test_a_portfolio_without_a_forecast_says_why(sqlite_db):
    replay(sqlite_db, SMALL, Config(portfolios={"core": {"positions": {"TYPO": 1.0}}}))
    answer = page_of(sqlite_db).answers[2]
    assert answer.tone == "bad"
    assert "TYPO" in answer.lines[1]


def test_data_alerts_stay_in_their_own_folded_list(sqlite_db):
    with Runner(sqlite_db) as runner:
        runner.ingest(SMALL)
        quiet = page_of(sqlite_db)
        runner.raise_alerts(Alert(day, "data.frozen", (), "Flat.") for day in SMALL.days[:120])
    page = page_of(sqlite_db)
    fold = find(page, "Frozen prices")
    [table] = fold.blocks
    assert isinstance(table, Table)
    assert (fold.is_open, len(table.rows), fold.note) == (False, 100, "120 alerts, 120 open")
    assert page.sections[:-1] == quiet.sections[:-1]
