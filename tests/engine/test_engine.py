"""Input, time, the universe and checkpoints."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from eigenwatch import Config, Engine, InputError, ModelConfig
from eigenwatch.checks import MAX_ASSETS
from eigenwatch.events import Cleaned, Holiday
from tests.engine.feeding import (
    assert_positive_definite,
    days,
    engine_with,
    feed,
    gaussian,
    names,
    sectors,
    snapshot_after,
)

MODELS = {
    "default": ModelConfig(),
    "total": ModelConfig(volatility="total", window=70, summed_days=3),
    "summed": ModelConfig(summed_days=2),
    "rolling": ModelConfig.plain(window=30, clean_every=7),
    "ewma": ModelConfig.plain(half_lives=(20,), cleaner="cv", clean_every=11),
}


def messy(seed, n_assets, n_days=170):
    """Listings, pauses, delistings, holes, a frozen price, a duplicate, bad prints and holidays."""
    rng = np.random.default_rng(seed)
    returns = gaussian(sectors(n_assets), n_days, seed, 10 ** rng.uniform(-4, -1.2, n_assets))

    def pick():
        return rng.integers(n_assets)

    returns[:, pick()] = returns[:, pick()]
    returns[rng.random(returns.shape) < rng.choice([0, 0.02, 0.3])] = np.nan
    for value in (np.nan, np.nan, np.nan, 0.0):
        start, stop = np.sort(rng.integers(-40, n_days + 40, 2)).clip(0)
        returns[start:stop, pick()] = value
    returns[rng.integers(n_days), pick()] = rng.choice([-1, -0.9, 50, 1e12])
    returns[rng.integers(n_days)] = rng.choice([0, np.nan])
    return returns


def covariances(engine):
    return [engine.snapshot(name).covariance for name in engine.config.models if engine.ready]


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([1, 2, 3, 5, 12, 60]))
def test_every_snapshot_of_a_messy_market_is_positive_definite(seed, n_assets):
    engine = Engine(Config(models=MODELS))
    for _ in days(engine, messy(seed, n_assets)):
        for name in MODELS if engine.ready else ():
            assert_positive_definite(engine.snapshot(name))
            assert np.isfinite(engine.snapshot(name).health.recent_bias)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(0, 169))
def test_order_reads_and_resuming_change_nothing(seed, stop):
    returns, assets = messy(seed, 9), names(9)
    straight = Engine(Config(models=MODELS))
    expected = feed(straight, returns)

    order = np.random.default_rng(seed).permutation(9)
    shuffled = tuple(assets[i] for i in order)
    first, events = Engine(Config(models=MODELS)), []
    for new in days(first, returns[:stop, order], shuffled):
        events += new
        if first.ready:
            assert first.snapshot("rolling").sample_covariance.any()
    resumed = Engine(Config(models=dict(reversed(MODELS.items()))))
    state = first.state()
    feed(first, returns[stop:])
    resumed.restore(state)
    events += feed(resumed, returns[stop:])

    np.testing.assert_equal(covariances(resumed)[::-1], covariances(straight))
    assert [e for e in events if not isinstance(e, Cleaned)] == [
        e for e in expected if not isinstance(e, Cleaned)
    ]


def test_a_mapping_a_series_and_an_array_are_the_same():
    returns, assets = messy(3, 6, 80), names(6)
    by_mapping, by_series = Engine(), Engine()
    for offset, row in enumerate(returns):
        day = date(2020, 1, 1) + timedelta(offset)
        by_mapping.ingest(day, {a: r for a, r in zip(assets, row, strict=True) if not np.isnan(r)})
        by_series.ingest(pd.Timestamp(day), pd.Series(row, assets))
    for engine in (by_mapping, by_series):
        assert np.array_equal(engine.snapshot().covariance, snapshot_after(returns).covariance)


def test_a_snapshot_is_fixed_for_good():
    returns = gaussian(sectors(5), 120)
    engine = engine_with()
    feed(engine, returns[:62])
    snapshot = engine.snapshot()
    feed(engine, returns[62:])
    then = snapshot_after(returns[:62])
    for field in ("covariance", "correlation", "volatility", "sample_covariance"):
        assert np.array_equal(getattr(snapshot, field), getattr(then, field))
        assert not getattr(snapshot, field).flags.writeable


def test_a_snapshot_agrees_with_itself():
    snapshot = snapshot_after(gaussian(sectors(60), 303))
    book = np.random.default_rng(0).standard_normal(60)
    np.testing.assert_allclose(snapshot.times(book), snapshot.covariance @ book)
    np.testing.assert_allclose(snapshot.volatility**2, snapshot.covariance.diagonal())
    values, vectors = snapshot.modes
    np.testing.assert_allclose(values[:4], np.linalg.eigvalsh(snapshot.correlation)[:-5:-1], 1e-3)
    np.testing.assert_allclose(
        snapshot.correlation @ vectors[:, 0], values[0] * vectors[:, 0], 0.01
    )


def test_health():
    returns = gaussian(sectors(80), 500)
    returns[-1, :8] = np.nan
    health = snapshot_after(returns, ModelConfig(window=400)).health
    assert (health.effective_q, health.factors, health.coverage) == (0.2, 4, 0.9)
    assert 1 < health.condition_number < 1e4
    assert health.recent_bias == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(
    ("returns", "assets", "message"),
    [
        ({"A0000": 0.01, "NEW": np.inf}, None, "2000-01-03: the return of NEW, inf"),
        ({"A0001": -1.2}, None, "A0001, -1.2, is below -100%"),
        ({"A0001": "n/a"}, None, r"A0001 \('n/a'\) is not a number"),
        ({5: 0.01}, None, "names must be non-empty text, not 5"),
        ([0.01, 0.02], ["B", "B"], "B appears more than once"),
        ([0.01, 0.02], ["B"], "1 assets were named"),
        ([0.01], None, "Pass `assets=`"),
        (np.full(MAX_ASSETS, 0.01), [f"B{i}" for i in range(MAX_ASSETS)], "limit is 10,000"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(returns, assets, message):
    engine = Engine()
    feed(engine, gaussian(sectors(3), 47))
    before = engine.state()
    with pytest.raises(InputError, match=message):
        engine.ingest(date(2000, 1, 3), returns, assets)
    np.testing.assert_equal(engine.state(), before)


def test_days_must_come_in_order():
    engine = Engine()
    engine.ingest(date(2020, 1, 2), {"A": 0.01})
    for day in (date(2020, 1, 2), date(2020, 1, 1)):
        with pytest.raises(InputError, match=f"{day} is out of order"):
            engine.ingest(day, {"A": 0.01})


def test_asking_too_early_or_for_the_wrong_model():
    with pytest.raises(InputError, match="no snapshot yet"):
        Engine().snapshot()
    with pytest.raises(InputError, match="no model 'best', only default"):
        Engine().snapshot("best")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"half_life": 60}, "half_life"),
        ({"window": 100, "half_lives": [60]}, "not both"),
        ({"cleaner": "iws"}, "needs equal weights"),
        ({"volatility": "none"}, 'preset = "plain"'),
    ],
)
def test_senseless_models_are_refused(model, message):
    with pytest.raises(ValidationError, match=message):
        Config(models={"model": model})


def test_cleaning_follows_the_schedule():
    engine = engine_with(ModelConfig(clean_every=7))
    history = days(engine, gaussian(sectors(4), 60))
    cleaned = [day for day, new in enumerate(history, 1) if any(type(e) is Cleaned for e in new)]
    assert cleaned == [40, 42, 49, 56]


def test_holidays_age_nothing():
    returns = gaussian(sectors(20), 90)
    thin = np.where(np.arange(20) < 2, 0.01, np.nan)
    padded = np.insert(returns, [10, 50, 90], [np.zeros(20), thin, np.full(20, np.nan)], axis=0)
    engine = engine_with()
    assert sum(isinstance(event, Holiday) for event in feed(engine, padded)) == 3
    assert np.array_equal(engine.snapshot().covariance, snapshot_after(returns).covariance)
    assert engine.snapshot().as_of == engine.last_day - timedelta(1)


def test_a_feed_that_shrinks_for_good_trades_again():
    returns = gaussian(sectors(30), 120)
    returns[70:, 3:] = np.nan
    assert snapshot_after(returns).assets == names(3)


@pytest.mark.parametrize("clean_every", [5, 1000])
def test_assets_list_pause_leave_and_return(clean_every):
    returns = gaussian(sectors(6), 260)
    returns[:73, 0] = returns[100:120, 1] = returns[100:150, 2] = np.nan
    engine = engine_with(ModelConfig(clean_every=clean_every))
    held = [engine.snapshot().assets if engine.ready else () for _ in days(engine, returns)]
    lists, pauses, leaves = ([name in assets for assets in held] for name in names(3))
    assert not any(lists[: 73 + 39])
    assert all(lists[73 + 59 :])
    assert all(pauses[39:])
    assert leaves[119:121] == [True, False]
    assert all(leaves[150 + 59 :])


def test_a_move_across_a_gap_is_not_a_days_volatility():
    returns = gaussian(sectors(4), 80)
    engine = engine_with()
    feed(engine, returns)
    engine.ingest(date(2000, 1, 1), [0.09, 0.01, 0.01, 0.01], names(4), spanning=["A0000"])
    holed = snapshot_after(np.vstack([returns, [np.nan, 0.01, 0.01, 0.01]]))
    assert np.array_equal(engine.snapshot().covariance, holed.covariance)
