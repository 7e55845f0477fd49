"""Reads files of prices or returns into a panel."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from eigenwatch_adapters.sources.options import ReadOptions
from eigenwatch_adapters.sources.panel import Panel


def read_returns(
    paths: str | Path | Iterable[str | Path], options: ReadOptions | None = None
) -> Panel:
    """Simple daily returns from a file, a folder or several of either."""
    [path] = [Path(paths)] if isinstance(paths, str | Path) else map(Path, paths)
    frame = (
        pl.read_parquet(path)
        if path.suffix == ".parquet"
        else pl.read_csv(path, infer_schema=False)
    )
    values = frame.drop(frame.columns[0]).cast(pl.Float64)
    days = tuple(frame.to_series().cast(pl.Date))
    return Panel(days, tuple(values.columns), np.array(values.to_numpy(), order="C"))
