"""The monitor's share of the engine's time, and the two-sample test beside bare LAPACK."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Comparison, compare, seconds
from eigenwatch import Config, Engine, stability_test
from eigenwatch.monitoring.settings import StabilityConfig
from eigenwatch_adapters.sources.panel import Panel
from eigenwatch_adapters.sources.simulated import simulate_market

WARM_UP = 300  # the monitor's memory is full by then


def cases() -> Iterator[Comparison]:
    for count, days in ((20, 1200), (200, 600), (500, 300), (3000, 30)):
        yield monitored_day(count, days)
    for count, days in ((20, 250), (500, 250), (500, 1000), (3000, 250)):
        yield two_sample(count, days)


def monitored_day(count: int, days: int) -> Comparison:
    panel = simulate_market(count, WARM_UP + days).panel
    on, off = (Engine(Config(stability=StabilityConfig(enabled=flag))) for flag in (True, False))
    feed(on, panel.rows(slice(WARM_UP)))
    off.restore(on.state())
    ours = theirs = 0.0
    for start in range(WARM_UP, WARM_UP + days, 10):
        rows = panel.rows(slice(start, start + 10))
        ours += seconds(lambda rows=rows: feed(on, rows))
        theirs += seconds(lambda rows=rows: feed(off, rows))
    return Comparison(
        f"a day with stability alerts, N = {count}",
        "the same without",
        ours / days,
        theirs / days,
        1.3 if count == 500 else None,
    )


def feed(engine: Engine, panel: Panel) -> None:
    for day, returns in zip(panel.days, panel.returns, strict=True):
        engine.ingest(day, returns, panel.assets)


def two_sample(count: int, days: int) -> Comparison:
    periods = np.split(simulate_market(count, 2 * days).panel.returns, 2)
    return compare(
        f"stability_test, N = {count}, {days} days each",
        "two bare eigh",
        lambda: stability_test(*periods),
        lambda: [np.linalg.eigh(np.corrcoef(period.T)) for period in periods],
        rounds=1 if count > 500 else 3,
    )
