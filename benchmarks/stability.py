"""The monitor's share of the engine's time, and the two-sample test beside bare LAPACK."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Comparison, compare, seconds
from eigenwatch import Config, Engine, ModelConfig, stability_test
from eigenwatch.monitoring.settings import StabilityConfig
from eigenwatch_adapters.sources.panel import Panel
from eigenwatch_adapters.sources.simulated import simulate_market

WARM_UP = 300  # the monitor's memory is full by then


def cases() -> Iterator[Comparison]:
    for count, days in ((20, 1200), (200, 600), (500, 300)):
        yield monitored_day(count, days, "the default model", ModelConfig())
    # At this size cleaning would hide the monitor, and take minutes to warm it up.
    uncleaned = ModelConfig.plain(half_lives=(60,), cleaner="none", clean_every=10**6)
    yield monitored_day(3000, 120, "an EWMA that is never cleaned", uncleaned)
    for count, days in ((20, 250), (500, 250), (500, 1000), (3000, 250)):
        yield two_sample(count, days)


def monitored_day(count: int, days: int, name: str, model: ModelConfig) -> Comparison:
    panel = simulate_market(count, WARM_UP + days).panel
    on, off = (
        Engine(Config(models={"model": model}, stability=StabilityConfig(enabled=flag)))
        for flag in (True, False)
    )
    feed(on, panel.rows(slice(WARM_UP)))
    off.restore(on.state())
    ours = theirs = 0.0
    for start in range(WARM_UP, WARM_UP + days, 10):
        rows = panel.rows(slice(start, start + 10))
        ours += seconds(lambda rows=rows: feed(on, rows))
        theirs += seconds(lambda rows=rows: feed(off, rows))
    return Comparison(
        f"a day of {name} with stability alerts, N = {count}",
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
        lambda: stability_test(*periods),
        "two bare eigh",
        lambda: [np.linalg.eigh(np.corrcoef(period.T)) for period in periods],
        rounds=1 if count > 500 else 3,
    )
