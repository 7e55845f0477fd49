"""A small market, ways to send it, and a service in this process."""

import asyncio
import json
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import httpx
import numpy as np

from eigenwatch import ModelConfig
from eigenwatch_adapters.service.messages import Message
from eigenwatch_adapters.service.server import Service
from eigenwatch_adapters.settings import Settings
from eigenwatch_adapters.sources.simulated import simulate_market

MARKET = simulate_market(6, 80, seed=2, n_sectors=2).panel
DAYS, ASSETS = MARKET.days, MARKET.assets
PRICES = 100 * np.cumprod(1 + MARKET.returns, axis=0)
KNOWN = 60  # the days that a database starts with; the next is a Wednesday
HISTORY = MARKET.rows(slice(KNOWN))
WEST, EAST = ASSETS[:3], ASSETS[3:]


def settings(**sections):
    usual = {
        "models": {"default": ModelConfig.plain(window=50)},
        "rebalances": {"daily": {"every": 1, "min_coverage": 0}},
        "service": {"port": 0},
    }
    return Settings.model_validate(usual | sections)


def day(row, assets=ASSETS, kind="returns"):
    values = MARKET.returns if kind == "returns" else PRICES
    return {"day": str(DAYS[row]), kind: {a: values[row, ASSETS.index(a)] for a in assets}}


def csv(rows, assets=ASSETS, kind="returns"):
    lines = [[DAYS[row], *day(row, assets, kind)[kind].values()] for row in rows]
    return "".join(",".join(map(str, line)) + "\n" for line in [["date", *assets], *lines])


def send(intake, body):
    text = body if isinstance(body, str) else json.dumps(body)
    return intake.receive("test", Message("the message", text.encode()).read)


def holds(database, count):
    """Whether the journal is exactly the market's first days."""
    panel = database.returns()
    return panel.days == DAYS[:count] and np.array_equal(panel.returns, MARKET.returns[:count])


class Clock:
    def __init__(self, row=KNOWN, hour=21):
        self.set(row, hour)

    def set(self, row, hour, minute=0):
        self.now = datetime(*DAYS[row].timetuple()[:3], hour, minute, tzinfo=UTC)

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)

    def __call__(self):
        return self.now

    def seconds(self):
        return self.now.timestamp()


async def eventually(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


@asynccontextmanager
async def running(db, config):
    """The service on a port of its own, and a client for it."""
    service = Service(db, config)
    task = asyncio.create_task(service.run())
    try:
        async with httpx.AsyncClient(base_url=service.url, trust_env=False, timeout=30) as client:
            await eventually(lambda: "schedule" not in service.problems())
            yield service, client
    finally:
        service.stop()
        await task
