"""Snapshots with a known matrix, and small simulated markets."""

from datetime import date

import numpy as np

from eigenwatch import Config, ModelConfig
from eigenwatch.snapshot import Cleaning, Snapshot

DAY = date(2024, 1, 31)
PLAIN = ModelConfig.plain(half_lives=(60,), cleaner="rie")


def snapshot_of(covariance, day=DAY, common=None, assets=None, coverage=1.0):
    """The snapshot whose covariance is `covariance + common' common`."""
    covariance = np.asarray(covariance, dtype=float)
    count = len(covariance)
    scale = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(scale, scale)
    values, vectors = np.linalg.eigh(correlation)
    assets = assets or tuple(f"A{i:03}" for i in range(count))
    cleaning = Cleaning(day, assets, correlation, values, values, vectors[:, :-11:-1], 0.1, 1, 1.0)
    common = np.zeros((0, count)) if common is None else common
    return Snapshot("model", day, cleaning, scale, common, coverage, 1.0, lambda: covariance)


def random_covariance(count, seed=0):
    random = np.random.default_rng(seed)
    loadings = random.normal(0, 0.4, (count, 3))
    loadings[:, 0] += 0.8
    scale = 0.01 * np.exp(random.normal(0, 0.4, count))
    return (loadings @ loadings.T + np.eye(count)) * np.outer(scale, scale)


def random_snapshot(count, seed=0):
    return snapshot_of(random_covariance(count, seed))


def named(snapshot, values):
    return dict(zip(snapshot.assets, np.asarray(values).tolist(), strict=True))


def quiet_config(**sections):
    return Config(models={"plain": PLAIN}, stability={"enabled": False}, **sections)


def feed(engine, panel):
    return [
        event
        for day, returns in zip(panel.days, panel.returns, strict=True)
        for event in engine.ingest(day, returns, panel.assets)
    ]
