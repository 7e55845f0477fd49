"""Which assets exist, and where each sits in the engine's arrays."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from eigenwatch.arrays import Array, Index, Mask
from eigenwatch.errors import InputError
from eigenwatch.state import State, Stateful

MAX_ASSETS = 10_000
SILENT_DAYS_TO_LEAVE = 21
RETURNS_TO_JOIN = 40
RETURNS_WHEN_OVERDUE = 60
TRADING_SHARE = 0.2


@dataclass(frozen=True)
class Move:
    """A change of universe: each asset's old position, or -1 for a newcomer."""

    source: Index

    def vectors(self, values: np.ndarray, fill: float = 0.0) -> np.ndarray:
        """Rearranges the last axis."""
        padding = np.full((*values.shape[:-1], 1), fill, dtype=values.dtype)
        return np.concatenate([values, padding], axis=-1).take(self.source, axis=-1)

    def matrix(self, values: Array) -> Array:
        """Rearranges both axes. Names keep their order, so a triangle stays a triangle."""
        return self.vectors(self.vectors(values).T).T if len(values) else self._zeros()

    def _zeros(self) -> Array:
        return np.zeros((len(self.source),) * 2, order="F")


@dataclass(frozen=True)
class Columns:
    """Where the universe's assets sit among a caller's columns."""

    assets: tuple[str, ...]
    universe: tuple[str, ...]

    @cached_property
    def positions(self) -> Index:
        """Each member's column, or -1."""
        column = {asset: i for i, asset in enumerate(self.assets)}
        return np.array([column.get(asset, -1) for asset in self.universe], dtype=np.intp)

    @cached_property
    def absent(self) -> Index:
        return np.flatnonzero(self.positions < 0)

    @cached_property
    def outsiders(self) -> Index:
        return np.setdiff1d(np.arange(len(self.assets)), self.positions)

    def align(self, values: Array) -> Array:
        aligned = values[self.positions] if len(values) else np.empty(len(self.universe))
        if len(self.absent):
            aligned[self.absent] = np.nan
        return aligned

    def newcomers(self, values: Array) -> list[str]:
        if not len(self.outsiders):
            return []
        return [self.assets[i] for i in self.outsiders[~np.isnan(values[self.outsiders])]]


def check_names(day: date, assets: tuple[str, ...]) -> None:
    for asset in assets:
        if not isinstance(asset, str) or not asset:
            raise InputError(f"{day}: asset names must be non-empty text, not {asset!r}.")
    if len(set(assets)) < len(assets):
        [(repeated, _)] = Counter(assets).most_common(1)
        raise InputError(f"{day}: {repeated} appears more than once. Give one return per asset.")


class Universe(Stateful):
    """Assets sorted by name, from their first return until they have been silent for a month."""

    STATE = ("assets", "days", "missed", "last_seen", "holidays_running")

    def __init__(self) -> None:
        self.assets: tuple[str, ...] = ()
        self.days = 0  # trading days so far
        self.missed = np.zeros(0, dtype=np.intp)  # those without a return, per asset
        self.last_seen = np.zeros(0, dtype=np.intp)
        self.holidays_running = 0
        self._columns = Columns((), ())

    def restore(self, state: State) -> None:
        super().restore(state)
        self.assets = tuple(self.assets)

    def columns(self, day: date, assets: tuple[str, ...]) -> Columns:
        """Checks and matches the names; free when they are the same as last time."""
        known = self._columns
        if known.assets != assets:
            check_names(day, assets)
        elif known.universe is self.assets:
            return known
        self._columns = Columns(assets, self.assets)
        return self._columns

    def is_trading_day(self, values: Array) -> bool:
        """Whether a fair share of the universe moved.

        A feed that has shrunk for good would never trade again, so after a week of thin rows
        any move counts.
        """
        moved = np.count_nonzero(np.abs(values) > 0)
        needed = TRADING_SHARE * len(self.assets) if self.holidays_running < 5 else 0
        return bool(moved > 0 and moved >= needed)

    def advance(self, seen: Mask) -> None:
        self.days += 1
        self.missed = self.missed + ~seen
        self.last_seen = np.where(seen, self.days, self.last_seen)

    def leavers(self) -> Mask:
        return self.last_seen <= self.days - SILENT_DAYS_TO_LEAVE

    def history(self) -> Index:
        """The number of returns that each asset has."""
        return self.days - self.missed

    def change(self, assets: list[str]) -> Move:
        position = {asset: i for i, asset in enumerate(self.assets)}
        self.assets = tuple(sorted(map(str, assets)))
        move = Move(np.array([position.get(a, -1) for a in self.assets], dtype=np.intp))
        self.missed = move.vectors(self.missed, self.days)
        self.last_seen = move.vectors(self.last_seen, self.days)
        return move
