"""Constraints on weights, each with the name that an error gives it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError


class InfeasibleError(InputError):
    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(
            f"No portfolio meets these constraints together: {'; '.join(names)}. Loosen one."
        )


@dataclass(frozen=True, eq=False)
class Bound:
    """lower ≤ w ≤ upper, asset by asset."""

    name: str
    lower: Array
    upper: Array

    def excess(self, weights: Array, held: Array) -> float:
        return float(np.maximum(self.lower - weights, weights - self.upper).max())


@dataclass(frozen=True, eq=False)
class Total:
    """lower ≤ net'w + gross · Σ|w| + turnover · Σ|w − held| ≤ upper."""

    name: str
    upper: float
    lower: float = -np.inf
    net: Array | float = 0.0
    gross: bool = False
    turnover: bool = False

    def value(self, weights: Array, held: Array) -> float:
        parts = self.net * weights + self.gross * abs(weights) + self.turnover * abs(weights - held)
        return float(parts.sum())

    def excess(self, weights: Array, held: Array) -> float:
        value = self.value(weights, held)
        return max(self.lower - value, value - self.upper)


Constraint = Bound | Total


def meets(
    constraints: Sequence[Constraint], weights: Array, held: Array, slack: float = 1e-12
) -> bool:
    return all(each.excess(weights, held) <= slack for each in constraints)
