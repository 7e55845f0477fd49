"""Reading a file into returns, beside the bare polars call that only loads it."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Comparison, compare
from eigenwatch_adapters.sources.files import read_returns


def _returns(days: int, assets: int) -> pl.DataFrame:
    """Six decimals, and a third of the assets list late."""
    random = np.random.default_rng(0)
    values = random.normal(0, 0.015, (days, assets)).round(6)
    listed = random.integers(0, days // 2, assets) * (np.arange(assets) % 3 == 2)
    values[np.arange(days)[:, None] < listed] = np.nan
    frame = pl.from_numpy(values, [f"A{asset}" for asset in range(assets)], orient="row")
    dates = pl.Series("date", np.busday_offset("2000-01-03", np.arange(days)))
    return frame.fill_nan(None).insert_column(0, dates)


def _prices(returns: pl.DataFrame) -> pl.DataFrame:
    return returns.with_columns(((pl.exclude("date") + 1).cum_prod() * 100).round(2))


def _timed(
    job: str, path: Path, bare: Callable[[Path], object], at_most: float | None = None
) -> Comparison:
    ours, theirs = partial(read_returns, path), partial(bare, path)
    return compare(job, ours, "polars", theirs, at_most=at_most, rounds=3)


def cases() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data")
        for assets in (20, 500, 3000):
            returns, size = _returns(6000, assets), f"{assets:,} × 6,000"
            at_most = 3 if assets == 3000 else None
            returns.write_csv(path)
            yield _timed(f"read CSV of returns, {size}", path, pl.read_csv, at_most)
            _prices(returns).write_csv(path)
            yield _timed(f"read CSV of prices, {size}", path, pl.read_csv, at_most)

        returns, size = _returns(6000, 500), "500 × 6,000"
        returns.write_parquet(path)
        yield _timed(f"read Parquet, {size}", path, pl.read_parquet)
        returns.write_csv(path, separator=";", decimal_comma=True)
        german = partial(pl.read_csv, separator=";", decimal_comma=True)
        yield _timed(f"read CSV with decimal commas, {size}", path, german)
        returns.unpivot(index="date", variable_name="asset").drop_nulls().write_csv(path)
        yield _timed(f"read long CSV, {size}", path, pl.read_csv)

        path.unlink()
        dates, *closes = _prices(returns)
        for close in closes:
            file = Path(folder, f"{close.name}.csv")
            pl.DataFrame({"Date": dates, "Close": close}).drop_nulls().write_csv(file)
        yield _timed(
            f"read a file per ticker, {size}",
            Path(folder),
            lambda folder: [pl.read_csv(file) for file in folder.iterdir()],
        )
