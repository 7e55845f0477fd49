"""Which assets exist, and where each sits in the engine's arrays."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from eigenwatch.arrays import Array, Index, Mask
from eigenwatch.checks import check_names
from eigenwatch.state import State, Stateful

TRADING_SHARE = 0.2
THIN_ROWS_TO_GIVE_UP = 10
SILENT_DAYS_TO_LEAVE = 21
RETURNS_TO_JOIN = 40
RETURNS_WHEN_OVERDUE = 60

Scalar = TypeVar("Scalar", bound=np.generic)


@dataclass(frozen=True)
class Move:
    """A change of universe: each asset's old position, or -1 for a newcomer."""

    source: Index

    def vectors(self, values: NDArray[Scalar], fill: Any = 0) -> NDArray[Scalar]:
        """Rearranges the last axis."""
        padding = np.full((*values.shape[:-1], 1), fill, dtype=values.dtype)
        return np.concatenate([values, padding], axis=-1).take(self.source, axis=-1)

    def matrix(self, values: Array) -> Array:
        """Rearranges both axes. Names keep their order, so a triangle stays a triangle."""
        if not len(values):
            return np.zeros((len(self.source),) * 2, order="F")
        moved = values.T.take(self.source, axis=0).take(self.source, axis=1).T
        moved[self.source < 0] = moved[:, self.source < 0] = 0
        return moved

    def positions(self, old: Index) -> Index:
        """Where the assets at these positions are now, without those that left."""
        return np.flatnonzero(np.isin(self.source, old))


@dataclass(frozen=True)
class Columns:
    """Where the assets of a `universe` sit among a caller's `assets`."""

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
        """A new array in the universe's order, with NaN for assets that have no column."""
        aligned = values[self.positions] if len(values) else np.empty(len(self.universe))
        if len(self.absent):
            aligned[self.absent] = np.nan
        return aligned

    def newcomers(self, values: Array) -> list[str]:
        if not len(self.outsiders):
            return []
        return [self.assets[i] for i in self.outsiders[~np.isnan(values[self.outsiders])]]


class Universe(Stateful):
    """Assets sorted by name, from their first return until they have been silent for a month."""

    STATE = ("assets", "days", "thin_rows", "joined", "missed", "silent")

    def __init__(self) -> None:
        self.assets: tuple[str, ...] = ()
        self.days = 0  # trading days so far
        self.thin_rows = 0  # rows on end in which few assets moved
        self.joined: Index = np.zeros(0, dtype=np.intp)  # trading days before the first return
        self.missed: Index = np.zeros(0, dtype=np.intp)  # those since, without a return
        self.silent: Index | None = None  # those on end; None when all assets reported today
        self._columns = Columns((), ())

    def restore(self, state: State) -> None:
        super().restore(state)
        self.assets = tuple(self.assets)

    def columns(self, day: date, assets: tuple[str, ...]) -> Columns:
        """Checks and matches the names; free when they are the same as last time."""
        known = self._columns
        if known.assets is not assets and known.assets != assets:
            check_names(day, assets)
        elif known.universe is self.assets:
            return known
        self._columns = Columns(assets, self.assets)
        return self._columns

    def opens(self, moved: int) -> bool:
        """Whether a row in which this many assets moved is a trading day.

        A feed that has shrunk for good would never trade again, so in the end any move counts.
        """
        fair_share = moved > 0 and moved >= TRADING_SHARE * len(self.assets)
        self.thin_rows = 0 if fair_share else self.thin_rows + 1
        return fair_share or (moved > 0 and self.thin_rows > THIN_ROWS_TO_GIVE_UP)

    def advance(self, missing: Mask | None) -> None:
        self.days += 1
        if missing is None:
            self.silent = None
        else:
            self.missed += missing
            self.silent = missing * (1 if self.silent is None else self.silent + 1)

    def leavers(self) -> set[str]:
        if self.silent is None:
            return set()
        return {self.assets[i] for i in (self.silent >= SILENT_DAYS_TO_LEAVE).nonzero()[0]}

    def change(self, assets: set[str]) -> Move:
        position = {asset: i for i, asset in enumerate(self.assets)}
        self.assets = tuple(sorted(map(str, assets)))
        move = Move(np.array([position.get(asset, -1) for asset in self.assets], dtype=np.intp))
        self.joined = move.vectors(self.joined, self.days)
        self.missed = move.vectors(self.missed)
        if self.silent is not None:
            self.silent = move.vectors(self.silent)
        return move

    def ages(self) -> Index:
        """Trading days from each asset's first return on."""
        return self.days - self.joined

    def eligible(self) -> Index:
        """The assets with enough returns for a snapshot; half as many do for the first ones."""
        if self.days < RETURNS_TO_JOIN:
            return np.zeros(0, dtype=np.intp)
        needed = np.where(self.joined < RETURNS_TO_JOIN // 2, RETURNS_TO_JOIN // 2, RETURNS_TO_JOIN)
        return (self.ages() - self.missed >= needed).nonzero()[0]

    def overdue(self, members: Index) -> bool:
        """Whether an asset outside `members` cannot wait for the next scheduled cleaning."""
        if len(members) == len(self.assets):
            return False
        history = self.ages() - self.missed
        history[members] = 0
        return bool(history.max() >= RETURNS_WHEN_OVERDUE)

    def coverage(self, members: Index) -> float:
        """The share of `members` that had a return today."""
        if self.silent is None:
            return 1.0
        return 1 - int(np.count_nonzero(self.silent[members])) / len(members)
