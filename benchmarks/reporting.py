"""The dashboard and the report, beside a lone heat map written by plotly's own Python API."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import plotly.graph_objects as go

from benchmarks.harness import Comparison, compare, seconds
from eigenwatch import Config, ModelConfig
from eigenwatch_adapters import open_database
from eigenwatch_adapters.report.overview import overview
from eigenwatch_adapters.report.rendering import offline_html
from eigenwatch_adapters.runner import Runner
from eigenwatch_adapters.sources.simulated import simulate_market

READY_SECONDS, DEMO_SECONDS = 2.0, 30.0


def cases() -> Iterator[Comparison]:
    for count, days in ((20, 750), (500, 6000), (3000, 45)):
        with TemporaryDirectory() as folder:
            yield from views(Path(folder), count, days)
    with TemporaryDirectory() as folder:
        taken = seconds(lambda: command(Path(folder), "demo"))
        yield Comparison("eigenwatch demo", "its budget", taken, DEMO_SECONDS, 1.0)


def command(folder: Path, name: str, *options: str) -> None:
    line = [sys.executable, "-m", "eigenwatch_adapters", name, *options]
    subprocess.run(line, cwd=folder, check=True, capture_output=True)


def fill(db: Path, count: int, days: int) -> None:
    """A page reads one cleaning, so rare ones make the database quickly and cost it the same."""
    market = simulate_market(count, days, movers=count // 5)
    config = Config(
        models={"default": ModelConfig(clean_every=250)},
        sectors=market.sectors,
        portfolios={
            f"book {first}": {"positions": dict.fromkeys(market.panel.assets[first::5], 5 / count)}
            for first in range(5)
        },
    )
    with Runner(db, config) as runner:
        runner.ingest(market.panel)


def views(folder: Path, count: int, days: int) -> Iterator[Comparison]:
    db, size = folder / "bench.db", f"N = {count}, {days:,} days, 5 portfolios"
    fill(db, count, days)

    def whole_page() -> str:
        with open_database(db) as database:
            return offline_html(overview(database))

    def heat_map() -> str:
        with open_database(db) as database:
            return str(go.Figure(go.Heatmap(z=database.snapshot().correlation)).to_html())

    built = compare(
        f"build the page, {size}", whole_page, "one plotly heat map", heat_map, rounds=3
    )
    yield built
    taken = min(seconds(lambda: command(folder, "report", "--db", str(db))) for _ in range(2))
    yield Comparison(f"eigenwatch report, {size}", "the page alone", taken, built.ours)
    if chromium := shutil.which("chromium"):
        yield Comparison(
            f"build the page and draw every chart in Chromium, {size}",
            "its budget",
            built.ours + drawing_seconds(chromium, folder / "report.html"),
            READY_SECONDS,
            1.0 if count <= 500 else None,
        )


def drawing_seconds(chromium: str, report: Path) -> float:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])

        def in_new_tab() -> float:
            with browser.new_page() as tab:
                return seconds(lambda: (tab.goto(report.as_uri()), tab.wait_for_selector(".ready")))

        return min(in_new_tab() for _ in range(3))
