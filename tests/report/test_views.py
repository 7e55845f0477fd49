"""The numbers behind the charts."""

from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eigenwatch import Config, ModelConfig
from eigenwatch_adapters import open_database
from eigenwatch_adapters.backtest import backtest, model_grid
from eigenwatch_adapters.report import structure
from eigenwatch_adapters.report.blocks import Bar, Bars, Chart, Table
from eigenwatch_adapters.report.comparison import backtest_page
from eigenwatch_adapters.report.figures import trailing_rms
from eigenwatch_adapters.report.rendering import offline_html
from eigenwatch_adapters.report.scene import read_scene
from eigenwatch_adapters.report.spectrum import noise_band
from eigenwatch_adapters.sources.simulated import simulate_market
from tests.report.support import (
    ASSETS,
    CONFIG,
    DAYS,
    MARKET,
    all_blocks,
    find,
    page_of,
    replay,
    trace,
    unpacked,
)


def test_a_past_day_shows_what_was_shown_then(db):
    then = page_of(replay(db, MARKET.panel.rows(slice(300)), CONFIG))
    assert then.answers[1].headline.startswith("Yes")
    other_books = CONFIG.model_dump() | {"portfolios": {"new": {"positions": {"A001": 1.0}}}}
    now = page_of(replay(db, MARKET.panel, Config(**other_books)), DAYS[299])
    assert now.answers[0].headline == "This is a past day"
    assert (now.answers[1:], now.sections) == (then.answers[1:], then.sections)


def test_a_model_added_later_can_be_seen_on_past_days(sqlite_db):
    replay(sqlite_db, MARKET.panel.rows(slice(70)))
    replay(sqlite_db, MARKET.panel.rows(slice(80)), Config(models=CONFIG.models))
    assert "model raw" in page_of(sqlite_db, DAYS[65], "raw").subtitle


@pytest.mark.parametrize("row", [300, 311, -1])
def test_contributions_are_of_the_book_that_the_engine_watched(market_db, row):
    with open_database(market_db) as database:
        scene = read_scene(database, DAYS[row], "raw")
    for book in scene.portfolios:
        watched = book.history.values["volatility"][-1]
        assert sum(book.risk.by_asset.values()) == pytest.approx(watched, rel=1e-9)


def test_breaches_are_the_losses_beyond_the_line(market_db):
    fold = find(page_of(market_db), "core")
    chart = next(b for b in fold.blocks if getattr(b, "title", "").startswith("Value at risk"))
    results, line = (unpacked(trace(chart, name)["y"]) for name in ("Day's result", "VaR"))
    np.testing.assert_allclose(results, 1e6 * MARKET.panel.returns[-250:, ::3].sum(axis=1), 1e-5)
    expected = [str(day) for day in np.array(DAYS[-250:])[results < line]]
    assert trace(chart, "Breach")["x"] == expected != []


def test_the_heat_map_is_the_forecast_with_sectors_together(market_db):
    [heat] = find(page_of(market_db, DAYS[259]), "Forecast correlation").figure["data"]
    with open_database(market_db) as database:
        correlation = database.snapshot(DAYS[259]).correlation
    order = [ASSETS.index(name) for name in heat["x"]]
    np.testing.assert_allclose(unpacked(heat["z"]), 100 * correlation[order][:, order], atol=0.51)
    assert len(list(groupby(heat["x"], MARKET.sectors.get))) == 3


def test_a_large_heat_map_averages_neighbours(market_db, monkeypatch):
    [whole] = find(page_of(market_db), "Forecast correlation").figure["data"]
    monkeypatch.setattr(structure, "MOST_CELLS", 9)
    [coarse] = find(page_of(market_db), "Forecast correlation").figure["data"]
    cells, means = unpacked(whole["z"]), unpacked(coarse["z"])
    assert means.shape == (9, 9)
    assert means[0, 8] == pytest.approx(cells[:7, 56:].mean(), abs=1)
    assert coarse["x"][8] == f"{whole['x'][56]} and 3 more"


def test_modes_agree_with_a_full_eigendecomposition(market_db):
    with open_database(market_db) as database:
        values, vectors = np.linalg.eigh(database.snapshot().correlation)
    mode = find(page_of(market_db), "Mode 1")
    loadings = np.abs(vectors[:, -1]) * np.sqrt(values[-1])
    assert f"{values[-1] / 60:.1%}" in mode.title
    assert mode.groups[1][0].label == ASSETS[loadings.argmax()]
    assert mode.groups[1][0].value == pytest.approx(loadings.max(), abs=1e-3)


@pytest.mark.parametrize("memory", [{"window": 300}, {"half_lives": (30, 300)}])
def test_white_noise_fills_its_band(sqlite_db, memory):
    noise = simulate_market(
        100, 400, market_share=0, sector_share=0, tail_index=np.inf, clustering=0
    )
    model = ModelConfig.plain(clean_every=100, **memory)
    replay(sqlite_db, noise.panel, Config(models={"m": model}, stability={"enabled": False}))
    with open_database(sqlite_db) as database:
        scene = read_scene(database)
    raw, points = scene.snapshot.cleaning.raw_eigenvalues, np.linspace(0.01, 6, 600)
    density, edge = noise_band(scene, points)
    assert np.abs(density.cumsum() * 0.01 - np.searchsorted(raw, points)).max() < 4
    assert raw[-1] == pytest.approx(edge, rel=0.12)


@pytest.mark.parametrize(("assets", "days"), [(1, 200), (2, 200), (3, 40), (150, 45)])
def test_odd_shapes_make_a_page(sqlite_db, assets, days):
    models = {"default": ModelConfig(), "raw": ModelConfig.plain(window=2, cleaner="none")}
    panel = simulate_market(assets, days).panel
    panel.returns[:, -1] = panel.returns[:, 0]
    books = {"all": {"positions": dict.fromkeys(panel.assets, 1 / assets)}}
    replay(sqlite_db, panel, Config(models=models, portfolios=books))
    for model in models:
        page = page_of(sqlite_db, model=model)
        own_part = offline_html(page).partition("</main>")[0]
        assert len(page.answers) == 3
        assert not any(bad in own_part for bad in (" NaN,", ">nan", " nan ", "Infinity"))


def test_every_chart_has_units_and_one_sentence(market_db):
    sections = page_of(market_db).sections
    charts = [b for s in sections for b in all_blocks(s.blocks) if isinstance(b, Chart | Bars)]
    assert len(charts) > 15
    for chart in charts:
        assert chart.reading.endswith(".")
        assert ". " not in chart.reading
        if isinstance(chart, Chart) and chart.shape != "square":
            layout = chart.figure["layout"]
            assert layout["yaxis"]["title"]["text"]
            assert layout["xaxis"]["type"] == "date" or layout["xaxis"]["title"]["text"]


def test_a_wide_sweep_lists_every_model_and_draws_a_few():
    models = model_grid(ModelConfig.plain(), windows=[70, 80, 90, 200], cleaners=["none", "rie"])
    result = backtest(MARKET.panel.rows(slice(260)), models)
    page = backtest_page(result)
    table = next(block for block in page.sections[0].blocks if isinstance(block, Table))
    calmest = min(result.runs, key=lambda run: run.returns.std())
    assert [row[0] for row in table.rows] == list(models)
    assert page.answers[0].headline == calmest.model
    assert len(find(page, "Growth").figure["data"]) == 6
    growth = unpacked(trace(find(page, "Growth"), calmest.model)["y"])
    assert growth[-1] == pytest.approx(np.prod(1 + calmest.returns), rel=1e-6)


@settings(max_examples=50)
@given(st.lists(st.floats(-1, 1) | st.just(np.nan), max_size=30), st.integers(1, 10))
def test_trailing_rms_is_that_of_each_window(values, days):
    for end, found in enumerate(trailing_rms(np.array(values), days), 1):
        known = [x for x in values[max(end - days, 0) : end] if not np.isnan(x)]
        enough = end >= days and len(known) > days / 2
        expected = np.sqrt(np.mean(np.square(known))) if enough else np.nan
        assert found == pytest.approx(expected, nan_ok=True)


@settings(max_examples=50)
@given(st.lists(st.floats(-1e9, 1e9, allow_subnormal=False), min_size=1, max_size=8))
def test_bars_stay_on_their_track_and_share_a_zero(values):
    bars = Bars("", "", [[Bar("", value, "") for value in values]])
    extents = [bars.extent(bar) for bar in bars.groups[0]]
    zeros = [left + width * (x < 0) for (left, width), x in zip(extents, values, strict=True)]
    assert all(left >= 0 and left + width <= 100.001 for left, width in extents)
    assert np.ptp(zeros) < 1e-6
