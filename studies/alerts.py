"""The figures in docs/alerts.md: false alerts, planted breaks, the test's level, real panels.

python -m studies.alerts quiet | disturbed | breaks | level
python -m studies.alerts real FILE...
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from eigenwatch import Alert, Config, Engine, ModelConfig, stability_test
from eigenwatch.arrays import Array
from eigenwatch.monitoring.settings import StabilityConfig
from eigenwatch_adapters import read_returns
from eigenwatch_adapters.sources.panel import Panel
from eigenwatch_adapters.sources.simulated import simulate_market

YEAR = 252
FIRST_SEED = 1000
# Stability alerts do not depend on the models, so the cheapest will do.
CHEAP = {"plain": ModelConfig.plain(half_lives=(60,), cleaner="none", clean_every=10**6)}

Market = Callable[[int, int], Panel]  # from a number of days and a seed


def alerts(panel: Panel, **settings: float) -> list[Alert]:
    engine = Engine(Config(models=CHEAP, stability=StabilityConfig(**settings)))
    return [
        event
        for row, day in enumerate(panel.days)
        for event in engine.ingest(
            day, panel.returns[row], panel.assets, spanning=panel.spanning_assets(row)
        )
        if isinstance(event, Alert) and event.kind.startswith("stability.")
    ]


def sectors(count: int, **options: float) -> Market:
    return lambda days, seed: simulate_market(count, days, seed=seed, **options).panel


def garch(shocks: Array) -> Array:
    """The GARCH(0.08, 0.90) volatility that unit shocks drive, column by column."""
    variance = np.ones_like(shocks)
    for row in range(1, len(shocks)):
        variance[row] = 0.02 + (0.08 * shocks[row - 1] ** 2 + 0.9) * variance[row - 1]
    return np.sqrt(variance)


def garch_market(count: int, clustered: str) -> Market:
    """Five sectors and t(5) shocks, with GARCH on each "asset", the "market" or all "parts"."""

    def market(days: int, seed: int) -> Panel:
        truth = simulate_market(count, days, seed=seed)
        shocks = np.random.default_rng(seed + 1).standard_t(5, (days, 6 + count)) * np.sqrt(3 / 5)
        driven = {"asset": 0, "market": 1, "parts": 6 + count}[clustered]
        shocks[:, :driven] *= garch(shocks[:, :driven])
        on_market, on_sector = truth.market_loadings, truth.sector_loadings
        returns = shocks[:, :1] * on_market + shocks[:, 1 + np.arange(count) % 5] * on_sector
        returns += shocks[:, 6:] * np.sqrt(1 - on_market**2 - on_sector**2)
        if clustered == "asset":
            returns *= garch(returns)
        return replace(truth.panel, returns=np.maximum(returns / 100, -0.95))

    return market


def table(header: str, rows: Iterable[Iterable[object]]) -> None:
    print(f"| {header} |\n" + "|---" * (header.count("|") + 1) + "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)


def quiet() -> None:
    markets = {
        "20 assets": sectors(20),
        "60 assets": sectors(60),
        "200 assets": sectors(200),
        "500 assets": sectors(500),
        "200, t(3), volatility swings twice as wide": sectors(200, tail_index=3, clustering=0.6),
        "200, market share 50%": sectors(200, market_share=0.5),
        "200, in 20 sectors": sectors(200, n_sectors=20),
        "200, GARCH on each asset": garch_market(200, "asset"),
        "200, GARCH on the market factor alone": garch_market(200, "market"),
        "200, GARCH on each factor and each specific return": garch_market(200, "parts"),
    }
    runs, years = 30, 6

    def rate(market: Market) -> str:
        found = sum(len(alerts(market(years * YEAR, FIRST_SEED + run))) for run in range(runs))
        return f"{5 * found / (runs * years):.2f}"

    table("Market | Alerts in five years", ((name, rate(m)) for name, m in markets.items()))


def disturbed() -> None:
    """Counts the runs that alert within 60 days of a disturbance that is no change of structure."""
    start, runs = 2 * YEAR, 100
    disturbances = {
        "none": (np.s_[:0], 1.0),
        "all volatilities double": (np.s_[start:], 2.0),
        "one sector's volatilities double": (np.s_[start:, :20], 2.0),
        "10 listings": (np.s_[:start, ::10], np.nan),
        "10 delistings": (np.s_[start:, ::10], np.nan),
        "one bad print": (np.s_[start, 7], 100.0),
    }

    def alerted(cells: object, factor: float, seed: int) -> bool:
        panel = simulate_market(100, start + 60, seed=seed).panel
        panel.returns[cells] = np.maximum(panel.returns[cells] * factor, -0.95)
        return any(alert.day >= panel.days[start] for alert in alerts(panel))

    table(
        f"Disturbance | Runs that alert, of {runs}",
        (
            (name, sum(alerted(*change, FIRST_SEED + run) for run in range(runs)))
            for name, change in disturbances.items()
        ),
    )


def breaks() -> None:
    def row(sector_share: float, years: int) -> list[object]:
        delays, right, runs = [], [], 100
        for run in range(runs):
            start = years * YEAR + run % 30  # so that it meets every phase of the monitor
            market = simulate_market(
                200,
                start + 30,
                seed=FIRST_SEED + run,
                movers=30,
                break_row=start,
                sector_share=sector_share,
            )
            if found := [a for a in alerts(market.panel) if a.day >= market.break_day]:
                delays.append(market.panel.days.index(found[0].day) - start + 1)
                right.append(sum(asset in market.movers for asset in found[0].assets[:10]))
        return [
            *(
                f"{sector_share:.0%}",
                years,
                f"{len(delays) / runs:.0%}",
                f"{np.median(delays):.0f}",
            ),
            *(f"{np.mean(right):.1f}", f"{np.mean(np.array(right) >= 8):.0%}"),
        ]

    table(
        "Sector share | Years before | Caught | Median days | Right, of 10 | 8 or more right",
        (row(*case) for case in ((0.2, 2), (0.2, 1), (0.3, 2), (0.15, 2), (0.1, 2))),
    )


def level() -> None:
    cases = {
        "50 assets": (sectors(50), 250, 250),
        "50, t(3), volatility swings twice as wide": (
            sectors(50, tail_index=3, clustering=0.6),
            500,
            60,
        ),
        "150 assets": (sectors(150), 120, 40),
        "50, GARCH on each asset": (garch_market(50, "asset"), 250, 120),
        "50, GARCH on the market factor alone": (garch_market(50, "market"), 250, 120),
        "50, GARCH on each factor and each specific return": (garch_market(50, "parts"), 250, 120),
    }

    def rejected(market: Market, before: int, after: int) -> str:
        samples = (market(before + after, FIRST_SEED + run).returns for run in range(1000))
        chances = np.array([stability_test(x[:before], x[before:]).p_value for x in samples])
        return f"{np.mean(chances <= 0.05):.1%}"

    table(
        "Market | Days | Rejected at 5%",
        ((name, f"{a} and {b}", rejected(m, a, b)) for name, (m, a, b) in cases.items()),
    )


def real(*paths: str) -> None:
    for path in paths:
        panel = read_returns(path)
        years = (panel.days[-1] - panel.days[0]).days / 365.25
        found = {rate: alerts(panel, alerts_per_year=rate) for rate in (0.5, 1.0, 2.5, 4.0)}
        print(f"\n{path}: {len(panel.assets)} assets, {years:.1f} years\n")
        table("Setting | Episodes a year", ((k, f"{len(v) / years:.1f}") for k, v in found.items()))
        print(dict(Counter(alert.kind for alert in found[2.5])))
        for alert in found[2.5]:
            print(alert.day, alert.kind, alert.severity, *alert.assets[:5])


if __name__ == "__main__":
    studies = {study.__name__: study for study in (quiet, disturbed, breaks, level, real)}
    if len(sys.argv) < 2 or sys.argv[1] not in studies:
        sys.exit(__doc__)
    studies[sys.argv[1]](*sys.argv[2:])
