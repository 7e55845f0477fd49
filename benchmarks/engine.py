"""The engine in memory: a plain day, a plain cleaning, and the default model."""

import warnings
from collections.abc import Iterator
from copy import deepcopy
from functools import partial

import numpy as np
from precise import EwaCovariance
from skfolio.moments import RegimeAdjustedEWCovariance
from squeeze_kernel import SqueezeKernel
from threadpoolctl import threadpool_limits

from benchmarks.harness import Comparison, compare, seconds
from eigenwatch import Config, Engine, ModelConfig
from eigenwatch_adapters.sources.panel import Panel
from eigenwatch_adapters.sources.simulated import simulate_market

READ_EVERY = 5


def cases() -> Iterator[Comparison]:
    for assets, days in [(20, 2000), (500, 640), (3000, 128)]:
        yield _plain_day(simulate_market(assets, days + 64).panel)
    for assets in (20, 500, 3000):
        yield _plain_cleaning(assets)
    for assets, days in [(20, 3000), (60, 3000), (200, 1500), (500, 750)]:
        yield from _default(simulate_market(assets, days).panel)
    panel = simulate_market(3000, 60).panel
    yield compare(
        "default model, a day, N = 3000",
        partial(_run, panel),
        "skfolio's regime-adjusted EWMA",
        partial(_skfolio, panel),
        rounds=1,
        per=len(panel.days),
    )


def _plain(**settings: object) -> Engine:
    model = ModelConfig.plain(half_lives=(250,), **settings)
    return Engine(Config.model_validate({"models": {"m": model}, "stability": {"enabled": False}}))


def _feed(engine: Engine, panel: Panel) -> None:
    for day, returns in zip(panel.days, panel.returns, strict=True):
        engine.ingest(day, returns, panel.assets)


def _plain_day(panel: Panel) -> Comparison:
    warm, panel, rounds = panel.rows(slice(64)), panel.rows(slice(64, None)), 3
    _feed(started := _plain(clean_every=10**9), warm)
    engines = [deepcopy(started) for _ in range(rounds)]

    def peer() -> None:
        model = EwaCovariance(r=1 - 0.5 ** (1 / 250))
        for returns in panel.returns:
            model.partial_fit(returns)

    return compare(
        f"plain EWMA day with data checks, N = {len(panel.assets)}",
        lambda: _feed(engines.pop(), panel),
        "precise's EwaCovariance",
        peer,
        at_most=1 / 3 if len(panel.assets) == 500 else None,
        rounds=rounds,
        per=len(panel.days),
    )


def _plain_cleaning(assets: int) -> Comparison:
    """The day on which a cleaning falls, with the folding of the five before it."""
    history, rounds = 3000, 2 if assets > 1000 else 15
    panel = simulate_market(assets, history + 5 * rounds).panel
    _feed(waiting := _plain(clean_every=history), panel.rows(slice(history)))
    (engine := _plain()).restore(waiting.state())
    ours, theirs = [], []
    for start in range(history, len(panel.days), 5):
        _feed(engine, panel.rows(slice(start, start + 4)))
        ours.append(seconds(partial(_feed, engine, panel.rows(slice(start + 4, start + 5)))))
        snapshot = engine.snapshot()
        matrix = snapshot.sample_covariance / np.outer(snapshot.volatility, snapshot.volatility)
        theirs.append(seconds(partial(np.linalg.eigh, matrix)))
    target = {500: 1.3, 3000: 1.2}.get(assets)
    return Comparison(f"plain RIE cleaning, N = {assets}", "eigh", min(ours), min(theirs), target)


def _run(panel: Panel) -> None:
    engine = Engine()
    for row, day in enumerate(panel.days, 1):
        engine.ingest(day, panel.returns[row - 1], panel.assets)
        if row % READ_EVERY == 0 and engine.ready:
            _ = engine.snapshot().covariance


def _squeeze_kernel(panel: Panel) -> None:
    model = SqueezeKernel()
    for row, returns in enumerate(panel.returns, 1):
        model.update(returns)
        if row % READ_EVERY == 0:
            model.covariance()


def _skfolio(panel: Panel) -> None:
    model = RegimeAdjustedEWCovariance(half_life=40, corr_half_life=250, min_observations=20)
    with warnings.catch_warnings(action="ignore"):  # one for each matrix that it repairs
        model.partial_fit(panel.returns[:40])
        for start in range(40, len(panel.days), READ_EVERY):
            model.partial_fit(panel.returns[start : start + READ_EVERY])


def _default(panel: Panel) -> Iterator[Comparison]:
    size = len(panel.assets)
    job = partial(compare, f"default model, a day, N = {size}", partial(_run, panel))
    job = partial(job, rounds=3, per=len(panel.days))
    with threadpool_limits(1):
        limit = 1 / 3 if size >= 200 else 1 / 2
        yield job("squeeze-kernel, one thread each", partial(_squeeze_kernel, panel), at_most=limit)
        if size in (20, 500):
            yield job("skfolio's regime-adjusted EWMA, one thread each", partial(_skfolio, panel))
    if size >= 200:
        yield job(
            "itself on one thread", threadpool_limits.wrap(1)(partial(_run, panel)), at_most=1
        )
