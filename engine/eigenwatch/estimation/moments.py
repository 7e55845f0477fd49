"""Weighted second moments about zero, Σ wₛ·xₛ·xₛ', kept up to date in batches.

Rows wait in a buffer and are folded in by one symmetric rank-k update. Nothing is changed in
place, so a shallow copy is a frozen view that a snapshot can read at leisure.
"""

from abc import ABC, abstractmethod
from copy import copy
from typing import Self

import numpy as np
from scipy.linalg.blas import dsyrk

from eigenwatch.arrays import Array, Index
from eigenwatch.estimation.universe import Move
from eigenwatch.rmt import SampleWeights
from eigenwatch.state import State, Stateful

BATCH_DAYS = 64
# Subtracting from a sum loses the digits by which it has shrunk.
MAX_SHRINKAGE = 100


class Sum(Stateful):
    """A weighted sum of outer products, and each asset's part of the weight. NaN is a hole.

    `triangle` is the lower one, or just the diagonal where nothing more is needed.
    """

    STATE = ("triangle", "seen", "weight")

    def __init__(self, triangle: Array, seen: Array, weight: float) -> None:
        self.triangle, self.seen, self.weight = triangle, seen, weight

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros((0, 0), order="F"), np.zeros(0), 0.0)

    @property
    def diagonal(self) -> Array:
        return self.triangle if self.triangle.ndim == 1 else self.triangle.diagonal()

    def plus(self, rows: Array, weights: Array, keep: float = 1.0, sign: float = 1.0) -> "Sum":
        """keep · self + sign · Σ weights · row · row'."""
        scaled, weight = rows * np.sqrt(weights)[:, None], float(weights.sum())
        seen = keep * self.seen + sign * weight
        if np.isnan(np.vdot(rows, rows)):
            holes = np.isnan(rows)
            scaled[holes] = 0
            seen -= sign * (weights @ holes)
        if self.triangle.ndim == 1:
            triangle = keep * self.triangle + sign * np.einsum("ij,ij->j", scaled, scaled)
        else:
            triangle = dsyrk(sign, scaled.T, keep, self.triangle, lower=1)
        return Sum(triangle, seen, keep * self.weight + sign * weight)

    def moved(self, move: Move) -> "Sum":
        return Sum(move.matrix(self.triangle), move.vectors(self.seen), self.weight)


class Moments(Stateful, ABC):
    def __init__(self) -> None:
        self.days = 0
        self.sums: list[Sum] = []
        self.rows: tuple[Array, ...] = ()  # the latest days, as many as are needed
        self.pending = 0  # how many of them are not yet in the sums

    def add(self, row: Array) -> None:
        self.rows += (row,)
        self.days += 1
        self.pending += 1
        if self.pending == BATCH_DAYS:
            self.fold()

    def fold(self) -> None:
        if self.pending:
            self._fold()
            self.pending = 0

    def mean(self) -> tuple[Array, Array]:
        """The lower triangle of the moments with holes as zeros, and each asset's coverage."""
        self.fold()
        first, *others = self.sums
        share = 1 / len(self.sums)
        triangle, seen = first.triangle * (share / first.weight), first.seen / first.weight
        for other in others:
            triangle += other.triangle * (share / other.weight)
            seen += other.seen / other.weight
        return triangle, seen * share

    def variances(self) -> Array:
        """Each asset's second moment over the days that it has, without folding; 0 if none."""
        diagonals = self.frozen()
        diagonals.sums = [Sum(part.diagonal, part.seen, part.weight) for part in self.sums]
        squares, seen = diagonals.mean()
        return np.where(seen > 1e-9, squares / np.maximum(seen, 1e-9), 0.0)

    def frozen(self) -> Self:
        return copy(self)

    def move(self, move: Move) -> None:
        self.sums = [part.moved(move) for part in self.sums]
        if self.rows:
            self.rows = tuple(move.vectors(np.array(self.rows), np.nan))

    def state(self) -> State:
        return {
            "days": self.days,
            "pending": self.pending,
            "rows": np.array(self.rows),
            "sums": [part.state() for part in self.sums],
        }

    def restore(self, state: State) -> None:
        self.days, self.pending = state["days"], state["pending"]
        self.rows = tuple(np.array(state["rows"]))
        self.sums = [Sum(**part) for part in state["sums"]]

    @abstractmethod
    def _fold(self) -> None: ...

    @abstractmethod
    def weights(self, overlap: float) -> SampleWeights:
        """The days' weights, if it takes `overlap` rows to be worth one independent day."""

    @abstractmethod
    def effective_days(self) -> float:
        """1 / Σw²."""

    @abstractmethod
    def share_since(self, ages: Index) -> Array:
        """The share of the weight that lies in the last `ages` days."""

    @abstractmethod
    def weighted_rows(self) -> tuple[Array, Array]:
        """The rows that are kept, and their weights."""


class ExponentialMoments(Moments):
    """An equal mix of EWMAs, each normalised over the days seen so far."""

    def __init__(self, half_lives: tuple[float, ...], keep_rows: bool) -> None:
        super().__init__()
        self.half_lives = half_lives
        self.sums = [Sum.empty() for _ in half_lives]
        self._kept_days = round(7 * max(half_lives)) if keep_rows else 0  # 99% of the weight

    def _fold(self) -> None:
        rows, ages = np.array(self.rows[-self.pending :]), np.arange(self.pending)[::-1]
        self.sums = [
            part.plus(rows, 0.5 ** (ages / half_life), keep=0.5 ** (self.pending / half_life))
            for part, half_life in zip(self.sums, self.half_lives, strict=True)
        ]
        self.rows = self.rows[max(len(self.rows) - self._kept_days, 0) :]

    def weights(self, overlap: float) -> SampleWeights:
        half_lives = [half_life / overlap for half_life in self.half_lives]
        return SampleWeights.exponential(half_lives, max(round(self.days / overlap), 1))

    def effective_days(self) -> float:
        def total(decay: float) -> float:
            return (1 - decay**self.days) / (1 - decay)

        decays = [0.5 ** (1 / half_life) for half_life in self.half_lives]
        squares = sum(total(a * b) / (total(a) * total(b)) for a in decays for b in decays)
        return float(len(decays) ** 2 / squares)

    def share_since(self, ages: Index) -> Array:
        ages = np.minimum(ages, self.days)
        shares = [(1 - 0.5 ** (ages / h)) / (1 - 0.5 ** (self.days / h)) for h in self.half_lives]
        share: Array = np.mean(shares, axis=0)
        return share

    def weighted_rows(self) -> tuple[Array, Array]:
        ages = np.arange(len(self.rows))[::-1]
        decays = 0.5 ** (ages / np.array(self.half_lives)[:, None])
        return np.array(self.rows), (decays / decays.sum(axis=1, keepdims=True)).mean(axis=0)


class RollingMoments(Moments):
    """Equal weights on the last `window` days."""

    def __init__(self, window: int) -> None:
        super().__init__()
        self.window = window
        self.sums = [Sum.empty()]
        self._peak = np.zeros(0)  # each diagonal's highest value since the sum was rebuilt

    def _fold(self) -> None:
        arrived, left = self.rows[-self.pending :], self.rows[: -self.window]
        self.rows = self.rows[-self.window :]
        total = self._with(self.sums[0], arrived)
        self._peak = np.maximum(self._peak, total.diagonal)
        if left:
            total = self._with(total, left, sign=-1.0)
            window_renewed = self.days % self.window < self.pending
            if window_renewed or (self._peak > MAX_SHRINKAGE * total.diagonal).any():
                total = self._with(total, self.rows, keep=0.0)
                self._peak = total.diagonal.copy()
        self.sums = [total]

    @staticmethod
    def _with(total: Sum, rows: tuple[Array, ...], keep: float = 1.0, sign: float = 1.0) -> Sum:
        return total.plus(np.array(rows), np.ones(len(rows)), keep, sign)

    def weights(self, overlap: float) -> SampleWeights:
        return SampleWeights.flat(max(round(min(self.days, self.window) / overlap), 1))

    def effective_days(self) -> float:
        return min(self.days, self.window)

    def share_since(self, ages: Index) -> Array:
        return np.minimum(ages / min(self.days, self.window), 1.0)

    def weighted_rows(self) -> tuple[Array, Array]:
        return np.array(self.rows), np.full(len(self.rows), 1 / len(self.rows))

    def move(self, move: Move) -> None:
        super().move(move)
        self._peak = move.vectors(self._peak)

    def state(self) -> State:
        return super().state() | {"peak": self._peak}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._peak = state["peak"]
