"""Textbook models against the batch formulas."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eigenwatch import Config, Engine, ModelConfig, clean_eigenvalues
from eigenwatch.rmt.cleaning import METHODS
from tests.engine.feeding import (
    assert_positive_definite,
    days,
    engine_with,
    feed,
    gaussian,
    off_diagonal,
    sectors,
    snapshot_after,
)


def batch(returns, window=None, half_lives=()):
    if window:
        return returns[-window:].T @ returns[-window:] / len(returns[-window:])
    decays = [0.5 ** (np.arange(len(returns))[::-1] / half_life) for half_life in half_lives]
    weights = np.mean([decay / decay.sum() for decay in decays], axis=0)
    return (returns.T * weights) @ returns


def assert_equal(matrix, truth):
    deviations = np.sqrt(truth.diagonal())
    assert np.abs((matrix - truth) / np.outer(deviations, deviations)).max() < 1e-10


MEMORIES = st.one_of(
    st.builds(dict, window=st.integers(2, 150)),
    st.builds(dict, half_lives=st.lists(st.floats(1, 500), min_size=1, max_size=3)),
)


@settings(max_examples=30)
@given(MEMORIES, st.integers(1, 9), st.integers(40, 220), st.sampled_from([1, 5, 100]))
def test_streaming_equals_batch(memory, n_assets, n_days, clean_every):
    returns = gaussian(sectors(n_assets), n_days, seed=n_days)
    snapshot = snapshot_after(returns, ModelConfig.plain(clean_every=clean_every, **memory))
    truth = batch(returns, **memory)
    assert_equal(snapshot.sample_covariance, truth)
    np.testing.assert_allclose(snapshot.volatility, np.sqrt(truth.diagonal()), rtol=1e-10)


def test_no_drift_in_100_000_days():
    memories = {"rolling": {"window": 250}, "ewma": {"half_lives": (60,)}}
    models = {name: ModelConfig.plain(clean_every=9_999, **m) for name, m in memories.items()}
    engine = engine_with(models=models, data_checks=False)
    returns = gaussian(sectors(4), 100_000)
    feed(engine, returns)
    for name, memory in memories.items():
        assert_equal(engine.snapshot(name).sample_covariance, batch(returns, **memory))


@pytest.mark.parametrize("clean_every", [5, 1000])
def test_an_outlier_leaves_no_trace_once_it_leaves_the_window(clean_every):
    returns = gaussian(sectors(6), 200)
    returns[72, 2] = 1e9
    engine = engine_with(ModelConfig.plain(window=50, clean_every=clean_every))
    for day, _ in enumerate(days(engine, returns), 1):
        if day >= 123:
            truth = batch(returns[:day], window=50)
            assert_equal(engine.snapshot().sample_covariance, truth)
            np.testing.assert_allclose(engine.snapshot().volatility ** 2, truth.diagonal(), 1e-10)


def test_riskmetrics_is_its_own_sample():
    returns = gaussian(sectors(8), 133)
    model = ModelConfig.plain(half_lives=(11.2,), cleaner="none", clean_every=1)
    assert_equal(snapshot_after(returns, model).covariance, batch(returns, half_lives=(11.2,)))


def test_the_engine_cleans_as_the_batch_function_does():
    returns = gaussian(sectors(40), 150)
    cleaning = snapshot_after(returns, ModelConfig.plain(window=100)).cleaning
    deviations = np.sqrt(batch(returns, 100).diagonal())
    raw = np.linalg.eigvalsh(batch(returns, 100) / np.outer(deviations, deviations))
    np.testing.assert_allclose(cleaning.eigenvalues, clean_eigenvalues(raw, n_samples=100), 1e-8)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_assets", [1, 30, 130])
@pytest.mark.parametrize("preset", ["plain", "default"])
def test_every_cleaner_serves_a_model(method, n_assets, preset):
    truth = sectors(n_assets)
    returns = gaussian(truth, 100)
    returns[:50, 1:2] = returns[70, 2:3] = np.nan
    model = ModelConfig(preset=preset, window=90, cleaner=method, clean_every=25, calibrate=False)
    snapshot = snapshot_after(returns, model)
    assert_positive_definite(snapshot)
    assert np.abs(snapshot.correlation - truth).mean() < 0.13


def test_holes_are_not_zeros():
    truth = sectors(40)
    returns = gaussian(truth, 1000)
    whole = snapshot_after(returns, ModelConfig.plain(window=1000))
    returns[np.random.default_rng(1).random(returns.shape) < 0.1] = np.nan
    holed = snapshot_after(returns, ModelConfig.plain(window=1000))
    assert np.mean(holed.volatility / whole.volatility) == pytest.approx(1, abs=0.01)
    ratio = off_diagonal(holed.correlation).mean() / off_diagonal(whole.correlation).mean()
    assert ratio == pytest.approx(1, abs=0.03)


def test_models_give_the_same_numbers_together_and_alone():
    models = {
        "rie": ModelConfig.plain(window=60),
        "clip": ModelConfig.plain(window=60, cleaner="clip", sector_pull=0.3),
        "cv": ModelConfig.plain(window=60, cleaner="cv"),
        "slow": ModelConfig.plain(window=60, clean_every=7),
        "best": ModelConfig(),
    }
    returns = gaussian(sectors(12), 93)
    engine = Engine(Config(models=models))
    feed(engine, returns)
    for name, model in models.items():
        alone = snapshot_after(returns, model)
        assert np.array_equal(engine.snapshot(name).covariance, alone.covariance)
