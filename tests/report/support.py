"""Small databases, and ways to look inside a page."""

import base64

import numpy as np

from eigenwatch import Config, ModelConfig
from eigenwatch_adapters import open_database
from eigenwatch_adapters.report.blocks import Fold
from eigenwatch_adapters.report.overview import overview
from eigenwatch_adapters.runner import Runner
from eigenwatch_adapters.sources.simulated import simulate_market

MARKET = simulate_market(60, 440, n_sectors=3, movers=20, break_row=260, sector_share=0.35)
DAYS, ASSETS = MARKET.panel.days, MARKET.panel.assets
CONFIG = Config(
    models={"default": ModelConfig(), "raw": ModelConfig.plain(window=80, cleaner="none")},
    sectors=MARKET.sectors,
    rebalances={"monthly": {"long_only": True}},
    portfolios={
        "core": {"positions": dict.fromkeys(ASSETS[::3], 1e6), "amounts": True},
        "low-risk": {"follows": "monthly"},
    },
)


def replay(db, panel, config=None):
    with Runner(db, config) as runner:
        runner.ingest(panel)
    return db


def page_of(db, as_of=None, model=None, today=DAYS[-1]):
    with open_database(db) as database:
        return overview(database, as_of, model, today)


def all_blocks(blocks):
    for block in blocks:
        yield block
        if isinstance(block, Fold):
            yield from all_blocks(block.blocks)


def find(page, title):
    """The first block whose title starts like this."""
    blocks = all_blocks(block for section in page.sections for block in section.blocks)
    return next(block for block in blocks if getattr(block, "title", "").startswith(title))


def trace(chart, name):
    return next(trace for trace in chart.figure["data"] if trace["name"] == name)


def unpacked(array):
    shape = [int(size) for size in array["shape"].split(",")]
    return np.frombuffer(base64.b64decode(array["bdata"]), array["dtype"]).reshape(shape)
