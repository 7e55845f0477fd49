"""Faults in the feed are named once, and do no harm."""

from datetime import timedelta

import numpy as np
import pytest

from eigenwatch import Alert, ModelConfig
from eigenwatch.events import AlertClosed
from eigenwatch_adapters.sources.simulated import simulate_market
from tests.engine.feeding import START, alerts, engine_with, feed, gaussian, sectors, snapshot_after


@pytest.fixture
def returns():
    return gaussian(sectors(20), 400)


def test_a_clean_market_raises_nothing():
    events = feed(engine_with(), simulate_market(30, 750, tail_index=8).panel.returns)
    assert not [event for event in events if isinstance(event, Alert)]


def test_a_frozen_price_is_one_episode(returns):
    returns[100:300, 3] = 0
    opened, closed = (e for e in feed(engine_with(), returns) if type(e) in (Alert, AlertClosed))
    assert (opened.kind, opened.assets) == ("data.frozen", ("A0003",))
    assert (opened.day, closed.day) == (START + timedelta(105), START + timedelta(321))


def test_an_illiquid_asset_is_not_frozen(returns):
    returns[np.random.default_rng(2).random(400) < 0.4, 3] = 0
    assert not alerts(returns, "data.frozen")


@pytest.mark.parametrize("since", [0, 100])
@pytest.mark.parametrize(
    "model", [ModelConfig(), ModelConfig.plain(window=100), ModelConfig.plain(half_lives=(30,))]
)
def test_a_frozen_price_never_looks_riskless(since, model):
    returns = gaussian(sectors(20), 1500)
    returns[since:, 3] = 0
    assert snapshot_after(returns, model).volatility[3] == pytest.approx(0.01, rel=0.35)


@pytest.mark.parametrize("prints", [(9, -0.9), (-0.5, 0.0)])
def test_a_bad_print_and_its_reversal_are_one_episode(returns, prints):
    returns[200:202, 5] = prints
    [alert] = alerts(returns, "data.bad_print")
    assert (alert.day, alert.assets) == (START + timedelta(201), ("A0005",))


def test_a_crash_is_no_bad_print(returns):
    returns[200] -= 0.2
    assert not alerts(returns, "data.bad_print")


def test_duplicates_are_one_episode_despite_rounding_holes_and_dividends(returns):
    returns[:, 7] = returns[:, 2].round(6)
    returns[::17, 7] = np.nan
    returns[::63, 2] += 0.005
    [alert] = alerts(returns, "data.duplicate")
    assert alert.assets == ("A0002", "A0007")


def test_holidays_on_end_are_one_episode(returns):
    returns[100:102] = 0
    returns[200, 1:] = np.nan
    assert [alert.assets for alert in alerts(returns, "data.holiday")] == [(), ("A0000",)]


def spike(series):
    series[-2] = 100


def early_spike(series):
    series[1] = 100


def percent(series):
    series[-60:] = np.abs(series[-60:]) * 100


def freeze(series):
    series[200:] = 0


@pytest.mark.parametrize("spoil", [spike, early_spike, percent, freeze])
def test_one_bad_series_spoils_no_other(returns, spoil):
    before = snapshot_after(returns)
    spoil(returns[:, 0])
    after = snapshot_after(returns)
    np.testing.assert_allclose(after.volatility[1:], before.volatility[1:], rtol=0.05)
    assert np.abs(after.correlation - before.correlation)[1:, 1:].max() < 0.06


@pytest.mark.parametrize("spoil", [spike, early_spike])
def test_a_bad_print_barely_moves_its_own_volatility(returns, spoil):
    spoil(returns[:, 0])
    assert snapshot_after(returns).volatility[0] < 0.016


def test_a_wild_first_move_spoils_no_other(returns):
    returns[:, 0] = 0
    before = snapshot_after(returns[:398])
    returns[397, 0] = 1e6
    after = snapshot_after(returns[:398])
    np.testing.assert_allclose(after.volatility[1:], before.volatility[1:], rtol=0.05)


def test_a_real_jump_in_volatility_is_followed(returns):
    returns[:300, 0] /= 100
    assert snapshot_after(returns).volatility[0] == pytest.approx(0.01, rel=0.35)
