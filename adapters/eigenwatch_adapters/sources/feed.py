"""Reads new input against what a database remembers of its feed."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Protocol

from eigenwatch.arrays import Array
from eigenwatch_adapters.sources.files import read_returns
from eigenwatch_adapters.sources.options import ReadOptions
from eigenwatch_adapters.sources.panel import Panel


class History(Protocol):
    """What the reader needs from a store."""

    def feed_memo(self) -> dict[str, Any] | None:
        """The memo of the latest delivery."""

    def closes(self, first: date, last: date) -> Iterable[tuple[date, tuple[str, ...], Array]]:
        """The latest closes of each stored day from `first` to `last`, both included."""


@dataclass(frozen=True)
class Delivery:
    panel: Panel
    memo: dict[str, Any]  # JSON, to be saved in the same transaction as the days
    notes: tuple[str, ...]  # how the input was read, for the user


def read_feed(paths: Iterable[Path], options: ReadOptions, history: History) -> Delivery:
    return Delivery(read_returns(paths, options), {}, ())
