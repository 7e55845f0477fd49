"""Reads files of prices or returns into a panel."""

from collections.abc import Iterable
from pathlib import Path

from eigenwatch_adapters.sources.feed import Delivery, read_feed
from eigenwatch_adapters.sources.options import ReadOptions
from eigenwatch_adapters.sources.panel import Panel


def read_returns(
    paths: str | Path | Iterable[str | Path], options: ReadOptions | None = None
) -> Panel:
    """Simple daily returns from a file, a folder or several of either."""
    files = [Path(paths)] if isinstance(paths, str | Path) else map(Path, paths)
    return days_with_returns(read_feed(files, options or ReadOptions()))


def days_with_returns(delivery: Delivery) -> Panel:
    """Without stored closes to continue from, the first day of prices has no returns."""
    return delivery.panel.rows(slice(1, None)) if delivery.kind == "prices" else delivery.panel
