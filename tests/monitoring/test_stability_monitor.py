import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eigenwatch import Alert, Config, Engine, ModelConfig
from eigenwatch.events import AlertClosed, Measured
from eigenwatch.monitoring.episode import Episode
from eigenwatch.monitoring.settings import StabilityConfig
from eigenwatch.monitoring.stability_monitor import StabilityMonitor
from eigenwatch.monitoring.window import STATISTICS
from eigenwatch_adapters.sources.simulated import simulate_market

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CHEAP = {"plain": ModelConfig.plain(half_lives=(60,), cleaner="none", clean_every=10**6)}
START = 400


def watch(panel, sectors=None, **stability):
    engine = Engine(Config(models=CHEAP, sectors=sectors or {}, stability=stability))
    return [
        event
        for day, row in zip(panel.days, panel.returns, strict=True)
        for event in engine.ingest(day, row, panel.assets)
        if getattr(event, "kind", getattr(event, "subject", "")).startswith("stability")
    ]


def only(events, kind):
    return [event for event in events if isinstance(event, kind)]


def unit_market(count, days, **options):
    """Returns of unit volatility, to change and then pass to `as_panel`."""
    market = simulate_market(count, days, **options)
    return market, market.panel.returns / market.volatility


def as_panel(market, shocks):
    return replace(market.panel, returns=shocks * market.volatility)


@pytest.mark.parametrize(("count", "options"), [(15, {}), (60, {"tail_index": 3}), (150, {})])
def test_a_still_market_raises_at_most_one_alert_in_five_years(count, options):
    panels = [simulate_market(count, 1260, seed=seed, **options).panel for seed in range(4)]
    assert sum(len(only(watch(panel), Alert)) for panel in panels) <= len(panels)


@pytest.mark.parametrize(
    ("cells", "factor"),
    [
        (np.s_[START:], 2.0),
        (np.s_[START:, :12], 2.0),
        (np.s_[:START, ::6], np.nan),
        (np.s_[START:, :24], np.nan),
        (np.s_[START, 7], 40.0),
    ],
    ids=["volatility doubles", "in one sector", "listings", "two sectors delist", "bad print"],
)
def test_what_is_no_change_of_structure_raises_nothing(cells, factor):
    panel = simulate_market(60, START + 250).panel
    panel.returns[cells] = np.maximum(panel.returns[cells] * factor, -0.9)
    events = watch(panel)
    assert events[-1].day >= panel.days[-5]
    assert not only(events, Alert)


@pytest.mark.parametrize(
    "cells",
    [np.s_[START:, 50:], np.s_[:START, np.arange(200) % 4 > 0], np.s_[START : START + 14, ::2]],
    ids=["most leave", "most arrive", "half pause"],
)
def test_a_change_of_universe_raises_nothing(cells):
    panel = simulate_market(200, START + 260, sector_share=0.3).panel
    panel.returns[cells] = np.nan
    assert not only(watch(panel), Alert)


def test_a_change_of_sector_is_caught_in_30_days_and_its_movers_named():
    def succeeds(seed):
        start = 252 + seed
        market = simulate_market(200, start + 30, seed=seed, movers=30, break_row=start)
        alerts = [a for a in only(watch(market.panel), Alert) if a.day >= market.break_day]
        return len(alerts) == 1 and len(market.movers.keys() & alerts[0].assets[:10]) >= 8

    assert sum(map(succeeds, range(20))) >= 18


def test_a_lasting_change_is_one_explained_episode_that_closes_by_itself():
    market = simulate_market(200, START + 300, movers=30, break_row=START)
    events = watch(market.panel, market.sectors)
    (alert,), (closed,) = only(events, Alert), only(events, AlertClosed)
    assert (closed.kind, closed.opened) == ("stability.regrouping", alert.day)

    first, evidence = alert.assets[0], json.loads(json.dumps(alert.evidence, allow_nan=False))
    assert f"{first} ({market.sectors[first]})" in alert.message
    assert f"{evidence['observed']:.2f}" in alert.message
    assert evidence["observed"] < evidence["expected"]
    assert tuple(row["asset"] for row in evidence["assets"]) == alert.assets
    assert market.sectors[evidence["assets"][0]["resembles"]] == market.movers[first]

    (reading,) = [event.values for event in only(events, Measured) if event.day == alert.day]
    assert set(reading) == {*STATISTICS, "threshold", "share_of_variance"}
    assert reading["regrouping"] == evidence["score"] >= reading["threshold"]


def test_assets_that_leave_the_market_rotate_its_mode():
    market, shocks = unit_market(100, START + 40, sector_share=0, market_share=0.4)
    shocks[START:, :25] = np.random.default_rng(0).standard_normal((40, 25))
    (alert,) = only(watch(as_panel(market, shocks)), Alert)
    assert alert.kind == "stability.market_rotation"
    assert sum(asset in market.panel.assets[:25] for asset in alert.assets) >= 8
    assert alert.evidence["assets"][0]["score"] < 0


def test_a_crowded_trade_is_a_fleeting_mode():
    market, shocks = unit_market(200, START + 60)
    crowd = np.arange(0, 200, 4)
    unwind = np.random.default_rng(0).standard_normal(12)
    shocks[START : START + 12, crowd] += 1.5 * np.outer(unwind, np.resize([1, -1], len(crowd)))
    (alert,) = only(watch(as_panel(market, shocks)), Alert)
    assert alert.kind == "stability.fleeting_mode"
    assert sum(int(asset[1:]) in crowd for asset in alert.assets) >= 9


def test_a_jump_in_correlation_is_a_jump_in_market_share():
    market, shocks = unit_market(50, START + 40, market_share=0.15)
    shocks[START:] += 4 * np.outer(np.resize([1, -1, -1, 1], 40), market.market_loadings)
    alert = only(watch(as_panel(market, shocks)), Alert)[0]
    assert alert.kind == "stability.market_share"
    assert alert.evidence["observed"] > 2 * alert.evidence["expected"]
    assert "risen" in alert.message


def test_on_a_drifting_market_the_setting_is_about_the_rate():
    rng, years = np.random.default_rng(0), 16
    market, shocks = unit_market(60, years * 252)
    betas = rng.standard_normal(60)
    for row in shocks:
        betas = 0.99 * betas + 0.14 * rng.standard_normal(60)
        row += 0.35 * (1 + betas) * rng.standard_normal()
    panel = as_panel(market, shocks)
    low, high = (len(only(watch(panel, alerts_per_year=x), Alert)) / years for x in (0.5, 2.5))
    assert 0.1 < low < 0.9 < high < 4


def test_a_modest_episode_does_not_hide_a_shock_but_a_clear_one_reports_once():
    def starts(threshold, path):
        episode = Episode()
        steps = (episode.advance({"a": x}, threshold, drifts=threshold < 3) for x in path)
        return [i for i, started in enumerate(steps) if started]

    assert starts(2.0, [1, 2.5, 2, 2, 9, 12, 14]) == [1, 4]
    assert starts(4.1, [1, 4.5, 5, 9, 12, 11, 3, 0, 0, 14, 9]) == [1]


def observe_all(monitor, days, rows, names):
    return [
        event
        for day, row in zip(days, rows, strict=True)
        for event in monitor.observe(day, names(day), row[: len(names(day))])
    ]


@pytest.mark.parametrize("stop", [3, 131, 278, 300])
def test_a_restored_monitor_continues_exactly(stop):
    market, shocks = unit_market(80, 420, movers=25, break_row=250, sector_share=0.35)
    shocks[np.random.default_rng(0).random(shocks.shape) < 0.02] = np.nan
    days, assets = market.panel.days, market.panel.assets

    def names(day):
        return assets[:-3] if day.month % 4 == 0 else assets

    first, second = (StabilityMonitor(StabilityConfig(), {}) for _ in range(2))
    earlier = observe_all(first, days[:stop], shocks[:stop], names)
    second.restore(first.state())
    later = observe_all(first, days[stop:], shocks[stop:], names)
    assert only(earlier + later, Alert)
    assert observe_all(second, days[stop:], shocks[stop:], names) == later


def test_memory_stops_growing():
    market, shocks = unit_market(8, 5400)
    monitor, sizes = StabilityMonitor(StabilityConfig(), {}), []

    def count(part):
        if isinstance(part, dict | list):
            return sum(map(count, part.values() if isinstance(part, dict) else part))
        return np.size(part)

    for half in (np.s_[:2700], np.s_[2700:]):
        observe_all(monitor, market.panel.days[half], shocks[half], lambda _: market.panel.assets)
        sizes.append(count(monitor.state()))
    assert sizes[1] <= sizes[0] + 20  # the number of modes may differ


@settings(max_examples=60)
@given(
    count=st.sampled_from([1, 2, 3, 4, 5, 8, 9, 50]),
    holes=st.sampled_from([0, 0.3, 0.9]),
    fault=st.sampled_from(["none", "all alike", "opposite", "zeros", "outage", "one hot"]),
    start=st.sampled_from([0, 200]),
)
def test_degenerate_markets_give_finite_figures(count, holes, fault, start):
    market, shocks = unit_market(count, 330)
    late = shocks[start:]
    late[:] = {
        "none": late,
        "all alike": late[:, :1],
        "opposite": late[:, :1] * np.resize([1, -1], count),
        "zeros": 0.0,
        "outage": np.where(np.arange(len(late))[:, None] < 40, np.nan, late),
        "one hot": late * np.eye(1, count),
    }[fault]
    shocks[np.random.default_rng(0).random(shocks.shape) < holes] = np.nan
    monitor = StabilityMonitor(StabilityConfig(), {})
    events = observe_all(monitor, market.panel.days, shocks, lambda _: market.panel.assets)
    if count > 1 and fault == "none" and holes < 0.5:
        assert only(events, Measured)
    for event in only(events, Measured):
        assert np.isfinite(list(event.values.values())).all()
    for alert in only(events, Alert):
        json.dumps(alert.evidence, allow_nan=False)
    assert 0 <= len(only(events, Alert)) - len(only(events, AlertClosed)) <= 1
