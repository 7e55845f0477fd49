from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from eigenwatch import Alert, Engine
from eigenwatch.events import AlertClosed, Measured, Rebalanced
from eigenwatch.portfolio.desk import Desk
from eigenwatch.portfolio.risk import portfolio_risk
from eigenwatch.portfolio.schedule import Calendar
from eigenwatch.portfolio.settings import PortfolioConfig
from eigenwatch_adapters.sources.simulated import simulate_market
from tests.portfolio.markets import feed, quiet_config, snapshot_of

PANEL = simulate_market(8, 160).panel
BOOK = {"A001": 0.6, "A002": 0.3, "cash": 0.1}


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def episodes(events):
    return [
        (event.kind, "opens" if isinstance(event, Alert) else "closes", event.day)
        for event in of(Alert | AlertClosed, events)
        if event.kind.startswith("risk.")
    ]


def with_holes(rows, columns):
    returns = PANEL.returns.copy()
    returns[rows, columns] = np.nan
    return replace(PANEL, returns=returns)


def watch(volatilities, returns, **limits):
    """One asset, with the forecasts and outcomes given."""
    desk = Desk({"book": PortfolioConfig(positions={"A000": 1}, **limits)}, {}, {})
    events = []
    for number, (volatility, move) in enumerate(zip(volatilities, returns, strict=True), 1):
        today = snapshot_of([[volatility**2]], date.fromordinal(number))
        events += desk.observe(today.as_of, today.assets, np.array([move]), {None: today}.get)
    return [(kind, change, day.toordinal()) for kind, change, day in episodes(events)], events


@pytest.mark.parametrize(
    ("every", "expected"),
    [("monthly", [2, 5]), ("weekly", [1, 4, 5]), (2, [0, 2, 4])],
)
def test_cadences_fire_on_the_first_trading_day_of_a_period(every, expected):
    days = ["2024-12-27", "2024-12-31", "2025-01-02", "2025-01-03", "2025-01-07", "2026-01-06"]
    calendar, fired = Calendar(), []
    for number, day in enumerate(days):
        calendar.advance(date.fromisoformat(day))
        fired += [number] * calendar.is_due(every)
    assert fired == expected


def test_each_outcome_is_held_against_the_forecast_of_the_day_before():
    engine = Engine(
        quiet_config(portfolios={"book": {"positions": BOOK, "benchmark": {"A003": 1}}})
    )
    *_, yesterday, today = of(Measured, feed(engine, PANEL))
    risk = portfolio_risk(engine.snapshot(), BOOK, benchmark={"A003": 1})
    for figure in ("volatility", "value_at_risk", "expected_shortfall", "tracking_error"):
        assert today.values[figure] == pytest.approx(getattr(risk, figure))
    assert today.values["prior_volatility"] == yesterday.values["volatility"]
    assert today.values["realised"] == pytest.approx(PANEL.returns[-1, 1:3] @ [0.6, 0.3])


def test_a_limit_is_one_episode_while_the_figure_hovers_around_it():
    annual = np.array([0.1, 0.21, 0.199, 0.22, 0.15, 0.3])
    changes, events = watch(annual / 252**0.5, np.zeros(6), max_volatility=0.2)
    assert [change[1:] for change in changes] == [("opens", 2), ("closes", 5), ("opens", 6)]
    assert "21.00%, over its limit of 20.00%" in of(Alert, events)[0].message


def test_too_many_breaches_open_an_alert_that_closes_as_they_age():
    returns = np.zeros(500)
    returns[[100, 110, 120, 130, 140, 150, 160, 170]] = -0.027
    returns[[50, 60]] = -0.026, 0.1
    changes, events = watch(np.full(500, 0.01), returns)
    assert changes == [("risk.coverage", "opens", 151), ("risk.coverage", "closes", 371)]
    last = of(Measured, events)[-1].values
    assert (last["breaches"], last["days"]) == (8, 499)


def test_a_position_without_a_forecast_is_an_alert_and_not_a_zero():
    engine = Engine(quiet_config(portfolios={"book": {"positions": BOOK}}))
    events = feed(engine, with_holes(slice(100, None), 2))
    [alert] = [alert for alert in of(Alert, events) if alert.kind == "risk.position"]
    assert alert.assets == ("A002",)
    assert all(m.day < alert.day for m in of(Measured, events) if "volatility" in m.values)


def test_trades_are_from_the_drifted_book_and_a_follower_earns_its_return():
    config = quiet_config(
        rebalances={"safe": {"every": 10, "long_only": True}},
        portfolios={"book": {"follows": "safe"}},
    )
    events = feed(Engine(config), PANEL)
    first, second = of(Rebalanced, events)[:2]
    start = PANEL.days.index(first.day)
    assert second.day == PANEL.days[start + 10]
    grown = first.weights * np.prod(1 + PANEL.returns[start + 1 : start + 11], axis=0)
    assert second.trades == pytest.approx(second.weights - grown / grown.sum())
    realised = [1 + measured.values["realised"] for measured in of(Measured, events)[1:11]]
    assert np.prod(realised) == pytest.approx(grown.sum())


@pytest.mark.parametrize(
    ("settings", "reason"),
    [({"max_weight": 0.01}, "max weight 0.01"), ({"holdings": {"TYPO": 1}}, "TYPO")],
)
def test_a_rebalance_that_cannot_be_done_is_one_alert(settings, reason):
    events = feed(Engine(quiet_config(rebalances={"job": settings})), PANEL)
    [alert] = [alert for alert in of(Alert, events) if alert.kind == "risk.rebalance"]
    assert reason in alert.message
    assert not of(Rebalanced, events)


def test_a_rebalance_waits_for_complete_data():
    row = PANEL.days.index(date(2024, 11, 1))
    events = feed(Engine(quiet_config(rebalances={"job": {}})), with_holes(row, slice(3)))
    assert [event.day for event in of(Rebalanced, events)][-2] == date(2024, 11, 4)
    assert [change[1:] for change in episodes(events)] == [
        ("opens", date(2024, 11, 1)),
        ("closes", date(2024, 11, 4)),
    ]


def test_a_resumed_engine_repeats_an_unbroken_one():
    config = quiet_config(
        rebalances={"job": {"every": 7, "max_turnover": 0.2, "holdings": BOOK}},
        portfolios={"book": {"follows": "job", "max_volatility": 0.01}},
    )
    whole, resumed = Engine(config), Engine(config)
    feed(whole, PANEL.rows(slice(100)))
    resumed.restore(whole.state())
    expected, events = (feed(engine, PANEL.rows(slice(100, None))) for engine in (whole, resumed))
    assert of(Measured | Alert, events) == of(Measured | Alert, expected)
    assert len(of(Rebalanced, events)) >= 8


def test_a_changed_config_closes_old_episodes_and_keeps_the_replays_days():
    old = Engine(quiet_config(portfolios={"old": {"positions": BOOK, "max_value_at_risk": 1e-4}}))
    feed(old, PANEL.rows(slice(100)))
    config = quiet_config(rebalances={"new": {"every": 7}})
    live = Engine(config)
    live.restore(old.state())
    events = feed(live, PANEL.rows(slice(100, None)))
    assert episodes(events) == [("risk.var", "closes", PANEL.days[100])]
    replayed = [event.day for event in of(Rebalanced, feed(Engine(config), PANEL))]
    assert [e.day for e in of(Rebalanced, events)] == [d for d in replayed if d >= PANEL.days[100]]
