"""Named constraints on weights, and the quadratic programme over them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import piqp
from scipy.optimize import linprog

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError

_VIOLATION = 1e-6  # of the book's value; more than this is not rounding
_DUST = 1e-8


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


class _Pieces:
    """Each weight as an anchor plus up to three bounded pieces, cut at zero and at its holding.

    Absolute values are linear on a piece, so they need no constraint rows of their own, which is
    what keeps a dense solver quick. Filling pieces out of order only overstates them.
    """

    def __init__(self, constraints: Sequence[Constraint], held: Array, costly: bool) -> None:
        bounds = [each for each in constraints if isinstance(each, Bound)]
        totals = [each for each in constraints if isinstance(each, Total)]
        count = len(held)
        lower = np.max([np.full(count, -np.inf), *(each.lower for each in bounds)], axis=0)
        upper = np.min([np.full(count, np.inf), *(each.upper for each in bounds)], axis=0)
        trades = costly or any(each.turnover for each in totals)
        cut = held * trades
        self.anchor = np.clip(np.minimum(cut, 0), lower, upper)
        zero = np.zeros(count)
        if trades or any(each.gross for each in totals):
            knot = np.clip(np.maximum(cut, 0), lower, upper)
            sign = np.repeat([-1.0, 1.0, 1.0], count)
            least = np.zeros(3 * count)
            most = np.concatenate([self.anchor - lower, knot - self.anchor, upper - knot])
            inside = np.concatenate([zero - np.inf, (self.anchor + knot) / 2, zero + np.inf])
        else:
            sign, least, most, inside = zero + 1, lower - self.anchor, upper - self.anchor, zero
        kept = np.flatnonzero(most > least)
        self.asset, self.sign = kept % count, sign[kept]
        self.least, self.most = least[kept], most[kept]
        self.turnover = self.sign * np.sign(inside[kept] - held[self.asset])
        gross = self.sign * np.sign(inside[kept])
        self.rows = np.zeros((len(totals), len(kept)))
        for row, each in zip(self.rows, totals, strict=True):
            row += self.linear(each.net + zero) + each.gross * gross + each.turnover * self.turnover
        self.lower = np.array([each.lower - each.value(self.anchor, held) for each in totals])
        self.upper = np.array([each.upper - each.value(self.anchor, held) for each in totals])

    def linear(self, coefficients: Array) -> Array:
        return self.sign * coefficients[self.asset]

    def weights(self, pieces: Array) -> Array:
        # An interior-point solver stops just short of its bounds.
        pieces = np.where(pieces - self.least < _DUST, self.least, pieces)
        pieces = np.where(self.most - pieces < _DUST, self.most, pieces)
        return self.anchor + np.bincount(self.asset, self.sign * pieces, len(self.anchor))

    def lowest(self, coefficients: Array) -> float | None:
        """The least that coefficients'w can be; None if the constraints conflict."""
        if not len(self.asset):
            met = (self.lower <= _DUST).all() and (self.upper >= -_DUST).all()
            return float(coefficients @ self.anchor) if met else None
        limits = np.concatenate([self.upper, -self.lower])
        finite = np.isfinite(limits)
        result = linprog(
            self.linear(coefficients),
            A_ub=np.vstack([self.rows, -self.rows])[finite],
            b_ub=limits[finite],
            bounds=np.column_stack([self.least, self.most]),
        )
        if result.status == 2:
            return None
        return -np.inf if result.fun is None else float(result.fun + coefficients @ self.anchor)


def minimise(
    covariance: Array, pull: Array, penalty: float, held: Array, constraints: Sequence[Constraint]
) -> Array:
    """The minimum of ½ w'Σw − pull'w + penalty · Σ|w − held|, checked against the constraints."""
    pieces = _Pieces(constraints, held, costly=penalty > 0)
    _require_feasible(constraints, held)
    if not len(pieces.asset):
        return pieces.anchor
    # Solvers stop on absolute tolerances, and daily variances are tiny.
    scale = (1 / covariance.diagonal()).sum()
    quadratic = covariance[np.ix_(pieces.asset, pieces.asset)]
    quadratic *= np.outer(scale * pieces.sign, pieces.sign)
    linear = pieces.linear(covariance @ pieces.anchor - pull) + penalty * pieces.turnover
    equal = pieces.lower == pieces.upper
    solver = piqp.DenseSolver()
    solver.settings.eps_abs = solver.settings.eps_duality_gap_abs = 1e-9
    solver.settings.eps_rel = solver.settings.eps_duality_gap_rel = 1e-10
    solver.setup(
        quadratic.T,
        scale * linear,
        np.asfortranarray(pieces.rows[equal]),
        pieces.upper[equal],
        np.asfortranarray(pieces.rows[~equal]),
        pieces.lower[~equal],
        pieces.upper[~equal],
        pieces.least,
        pieces.most,
    )
    status = solver.solve()
    weights = pieces.weights(solver.result.x)
    if status != piqp.Status.PIQP_SOLVED or not meets(constraints, weights, held, _VIOLATION):
        raise InputError(
            f"The solver found no reliable optimum ({status.name}) under these constraints: "
            f"{'; '.join(each.name for each in constraints)}. Loosen the tightest."
        )
    return weights


def meets(
    constraints: Sequence[Constraint], weights: Array, held: Array, slack: float = 1e-12
) -> bool:
    return all(each.excess(weights, held) <= slack for each in constraints)


def net_range(constraints: Sequence[Constraint], held: Array) -> tuple[float, float]:
    """The least and the most that the weights can add up to."""
    _require_feasible(constraints, held)
    pieces, ones = _Pieces(constraints, held, costly=False), np.ones(len(held))
    return pieces.lowest(ones) or 0.0, -(pieces.lowest(-ones) or 0.0)


def _require_feasible(constraints: Sequence[Constraint], held: Array) -> None:
    """Raises with a set of constraints that conflict, none of which can be spared."""

    def conflict(some: Sequence[Constraint]) -> bool:
        return _Pieces(some, held, costly=False).lowest(np.zeros(len(held))) is None

    if not conflict(constraints):
        return
    culprits = list(constraints)
    for candidate in constraints:
        if conflict(others := [each for each in culprits if each is not candidate]):
            culprits = others
    raise InfeasibleError([each.name for each in culprits])
