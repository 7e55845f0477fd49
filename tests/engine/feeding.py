"""Feeds tables of returns to an engine."""

from datetime import date, timedelta

import numpy as np

from eigenwatch import Alert, Config, Engine

START = date(1700, 1, 1)


def names(count):
    return tuple(f"A{i:04d}" for i in range(count))


def engine_with(model=None, **settings):
    models = {"models": {"model": model}} if model else {}
    return Engine(Config(**{"stability": {"enabled": False}, **models, **settings}))


def days(engine, returns, assets=None):
    """Ingests one row at a time, and yields its events."""
    assets = assets or names(returns.shape[1])
    for row in returns:
        yield engine.ingest((engine.last_day or START) + timedelta(1), row, assets)


def feed(engine, returns, assets=None):
    return [event for events in days(engine, returns, assets) for event in events]


def snapshot_after(returns, model=None):
    engine = engine_with(model)
    feed(engine, returns)
    return engine.snapshot()


def alerts(returns, kind):
    events = feed(engine_with(), returns)
    return [event for event in events if isinstance(event, Alert) and event.kind == kind]


def gaussian(correlation, n_days, seed=0, volatility=0.01):
    noise = np.random.default_rng(seed).standard_normal((n_days, len(correlation)))
    return noise @ np.linalg.cholesky(correlation).T * volatility


def sectors(n_assets, count=4, market=0.3, sector=0.2):
    labels = np.arange(n_assets) % count
    same = labels[:, None] == labels
    return market + sector * same + (1 - market - sector) * np.eye(n_assets)


def off_diagonal(matrix):
    return matrix[np.triu_indices(len(matrix), 1)]


def assert_positive_definite(snapshot):
    covariance = snapshot.covariance
    assert np.isfinite(covariance).all()
    assert np.array_equal(covariance, covariance.T)
    assert np.linalg.eigvalsh(snapshot.correlation)[0] > 0
    np.linalg.cholesky(covariance)
