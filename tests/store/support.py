"""A small market, a clock that tests set, and a database's content as comparable values."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np

from eigenwatch import Engine, ModelConfig
from eigenwatch_adapters.runner import Runner
from eigenwatch_adapters.settings import Settings
from eigenwatch_adapters.sources.csv_output import write_csv
from eigenwatch_adapters.sources.panel import Panel
from eigenwatch_adapters.sources.simulated import simulate_market

MARKET = simulate_market(6, 140, seed=1, n_sectors=2).panel
DAYS, ASSETS = MARKET.days, MARKET.assets
ROLLING = ModelConfig.plain(window=50)


def settings(**sections):
    """Two models, a weekly rebalance, and a book that is over its limit from the first day."""
    book = {"positions": dict.fromkeys(ASSETS[:2], 0.5), "max_volatility": 0.001}
    usual = {
        "models": {"default": ModelConfig(), "rolling": ROLLING},
        "portfolios": {"book": book},
        "rebalances": {"weekly": {"every": "weekly"}},
    }
    return Settings.model_validate(usual | sections)


def days(start, stop=None):
    return MARKET.rows(slice(start, stop))


def one_day(row, **returns):
    return Panel((DAYS[row],), tuple(returns), np.array([list(returns.values())], dtype=float))


def changed(panel, row, column, value):
    returns = panel.returns.copy()
    returns[row, column] = value
    return replace(panel, returns=returns)


def ingest(db, panel, config=None, **options):
    with Runner(db, config, **options) as runner:
        return runner.ingest(panel)


def in_memory(panel, config=None):
    """Yields the engine and its events after each day."""
    engine = Engine(config)
    for row, day in enumerate(panel.days):
        spanning = panel.spanning_assets(row)
        yield engine, engine.ingest(day, panel.returns[row], panel.assets, spanning=spanning)


def save(path, panel):
    write_csv(path, "date", panel.days, panel.assets, panel.returns)
    return path


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


class Clock:
    """Moves on by a millisecond at each reading."""

    def __init__(self, day):
        self.now = datetime(day.year, day.month, day.day, 22, tzinfo=UTC)

    def __call__(self):
        self.now += timedelta(milliseconds=1)
        return self.now


def content(database, every=1):
    """All that a clean replay of the same data would have to match, bit for bit."""
    journal = database.returns()
    forecasts = {}
    for model in database.models():
        for day in database.health(model).days[::-every]:
            snapshot = database.snapshot(day, model)
            forecasts[model, day] = snapshot.assets, snapshot.covariance.tobytes()
    series = [
        *map(database.health, database.models()),
        *map(database.measures, database.subjects()),
    ]
    return {
        "journal": (journal.days, journal.assets, np.nan_to_num(journal.returns, nan=9).tobytes()),
        "trading days": database.trading_days(),
        "forecasts": forecasts,
        "series": [(s.days, {name: v.tobytes() for name, v in s.values.items()}) for s in series],
        "alerts": database.alerts(),
    }
