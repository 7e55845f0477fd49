"""The quadratic programme behind constrained weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import piqp  # type: ignore[import-untyped]
from scipy.optimize import linprog

from eigenwatch.arrays import Array, Mask
from eigenwatch.errors import InputError
from eigenwatch.portfolio.constraints import Bound, Constraint, InfeasibleError, Total, meets

_VIOLATION = 1e-6  # of the book's value; more than this is not rounding
_DUST = 1e-8
_PATIENCE = 12  # rounds after which the working set only grows, so that it cannot cycle


class _Pieces:
    """Each weight as an anchor plus up to three bounded pieces, cut at zero and at its holding.

    Absolute values are linear on a piece, so they need no constraint rows of their own, which is
    what keeps a dense solver quick. Filling pieces out of order only overstates them.
    """

    def __init__(self, constraints: Sequence[Constraint], held: Array, costly: bool) -> None:
        bounds = [each for each in constraints if isinstance(each, Bound)]
        totals = [each for each in constraints if isinstance(each, Total)]
        count, zero = len(held), np.zeros(len(held))
        lower = np.max([zero - np.inf, *(each.lower for each in bounds)], axis=0)
        upper = np.min([zero + np.inf, *(each.upper for each in bounds)], axis=0)
        self.counts_trades = costly or any(each.turnover for each in totals)
        cut = held * self.counts_trades
        anchor = np.clip(np.minimum(cut, 0), lower, upper)
        if self.counts_trades or any(each.gross for each in totals):
            knot = np.clip(np.maximum(cut, 0), lower, upper)
            sign = np.repeat([-1.0, 1.0, 1.0], count)
            origin, least = np.concatenate([anchor, anchor, knot]), np.zeros(3 * count)
            most = np.concatenate([anchor - lower, knot - anchor, upper - knot])
        else:
            sign, origin, least, most = zero + 1, anchor, lower - anchor, upper - anchor
        kept = np.flatnonzero(most > least)
        self.anchor: Array = anchor
        self.sign: Array = sign[kept]
        self.asset, self.origin = kept % count, origin[kept]
        self.least, self.most = least[kept], most[kept]

        inside = self.origin + self.sign * self.most / 2
        self.turnover = self.sign * np.sign(inside - held[self.asset])
        gross = self.sign * np.sign(inside)
        self.rows = np.zeros((len(totals), len(kept)))
        for row, each in zip(self.rows, totals, strict=True):
            row += self.linear(each.net + zero) + each.gross * gross + each.turnover * self.turnover
        self.lower = np.array([each.lower - each.value(anchor, held) for each in totals])
        self.upper = np.array([each.upper - each.value(anchor, held) for each in totals])

    def linear(self, coefficients: Array) -> Array:
        return self.sign * coefficients[self.asset]

    def weights(self, fill: Array) -> Array:
        return self.anchor + np.bincount(self.asset, self.sign * fill, len(self.anchor))

    def fill(self, weights: Array) -> Array:
        return self.snap(self.sign * (weights[self.asset] - self.origin))

    def snap(self, fill: Array) -> Array:
        """An interior-point solver stops just short of its bounds."""
        fill = np.where(fill - self.least < _DUST, self.least, fill)
        return np.where(self.most - fill < _DUST, self.most, fill)

    def inward(self, fill: Array) -> Array:
        """The way that each piece can leave its bound: +1, −1, or 0 if it is at neither."""
        return np.where(fill == self.least, 1.0, np.where(fill == self.most, -1.0, 0.0))

    def cheapest(self, costs: Array) -> Array | None:
        """The permitted fill of least cost; infinite if unbounded, None if there is none."""
        if not len(self.asset):
            return costs if (self.lower <= _DUST).all() and (self.upper >= -_DUST).all() else None
        limits = np.concatenate([self.upper, -self.lower])
        finite = np.isfinite(limits)
        result = linprog(
            costs,
            A_ub=np.vstack([self.rows, -self.rows])[finite],
            b_ub=limits[finite],
            bounds=list(zip(self.least, self.most, strict=True)),
        )
        if result.status == 2:
            return None
        return np.copysign(np.inf, -costs) if result.x is None else np.asarray(result.x, float)


class Program:
    """Minimises ½ w'Σw − pull'w + penalty · Σ|w − held|. Each solution starts the next."""

    def __init__(self, covariance: Array, held: Array) -> None:
        self._covariance, self._held = covariance, held
        # Solvers stop on absolute tolerances, and daily variances are tiny.
        self._scale = (1 / covariance.diagonal()).sum()
        self._last: Array | None = None

    def minimise(
        self, pull: Array, penalty: float, constraints: Sequence[Constraint], guess: Array
    ) -> Array:
        """Most pieces end at a bound, so the solver sees only a working set of them.

        Those outside it join while its multipliers show that they would lower the objective.
        """
        pieces = _Pieces(constraints, self._held, costly=penalty > 0)

        def gradient(fill: Array) -> Array:
            slope = pieces.linear(self._covariance @ pieces.weights(fill) - pull)
            return np.asarray(self._scale * (slope + penalty * pieces.turnover))

        start = self._held if pieces.counts_trades else guess
        fill = pieces.fill(start if self._last is None else self._last)
        inward = pieces.inward(fill)
        # Any permitted point near the start, found by moving as little as possible off bounds.
        permitted = pieces.cheapest(inward)
        if permitted is None:
            raise _infeasible(constraints, self._held)
        working = (inward == 0) | (permitted != fill)
        rounds, solved = 0, not len(fill)
        while len(fill):
            fixed = np.where(working, 0.0, fill)
            if answer := self._solve(pieces, working, fixed, gradient(fixed)):
                fill, prices = answer
            elif working.all():
                break
            else:
                working[:] = True
                rounds = _PATIENCE
                continue
            slope, inward = gradient(fill), pieces.inward(fill)
            gain = -inward * (slope + prices @ pieces.rows)
            wanted = np.flatnonzero(~working & (gain > 1e-9 * (1 + np.abs(slope).max())))
            if solved := not len(wanted):
                break
            if (rounds := rounds + 1) < _PATIENCE:
                working &= gain >= 0
            working[wanted[np.argsort(-gain[wanted])[: max(100, 2 * working.sum())]]] = True

        self._last = weights = pieces.weights(fill)
        if not (solved and meets(constraints, weights, self._held, _VIOLATION)):
            raise InputError(
                "The solver found no reliable optimum under these constraints: "
                f"{'; '.join(each.name for each in constraints)}. Loosen the tightest."
            )
        return weights

    def _solve(
        self, pieces: _Pieces, working: Mask, fixed: Array, linear: Array
    ) -> tuple[Array, Array] | None:
        """The best fill of the working pieces, and each row's multiplier. None on failure."""
        if not working.any():
            return fixed, np.zeros(len(pieces.rows))
        assets, sign = pieces.asset[working], pieces.sign[working]
        quadratic = self._covariance[np.ix_(assets, assets)]
        quadratic *= self._scale * sign
        quadratic *= sign[:, None]
        used, equal = pieces.rows @ fixed, pieces.lower == pieces.upper
        rows, lower, upper = pieces.rows[:, working], pieces.lower - used, pieces.upper - used
        result = _piqp(
            quadratic.T,
            linear[working],
            np.asfortranarray(rows[equal]),
            upper[equal],
            np.asfortranarray(rows[~equal]),
            lower[~equal],
            upper[~equal],
            pieces.least[working],
            pieces.most[working],
        )
        if result is None:
            return None
        fill, prices = fixed.copy(), np.zeros(len(rows))
        fill[working] = result.x
        prices[equal], prices[~equal] = result.y, result.z_u - result.z_l
        return pieces.snap(fill), prices


def _piqp(*problem: Array) -> Any:
    """PIQP's result, or None.

    With its usual regularisation it crawls along the spread of two near-duplicate assets, and
    with less it can stall on ordinary problems. So less is the second attempt.
    """
    for near_singular in (False, True):
        solver = piqp.DenseSolver()
        settings = solver.settings
        settings.eps_abs = settings.eps_duality_gap_abs = 1e-9
        settings.eps_rel = settings.eps_duality_gap_rel = 1e-10
        settings.max_iter = 100
        if near_singular:
            settings.rho_init = settings.reg_lower_limit = 1e-13
        solver.setup(*problem)
        if solver.solve() == piqp.Status.PIQP_SOLVED:
            return solver.result
    return None


def net_range(constraints: Sequence[Constraint], held: Array) -> tuple[float, float]:
    """The least and the most that the weights can add up to."""
    pieces = _Pieces(constraints, held, costly=False)
    least, most = pieces.cheapest(pieces.sign), pieces.cheapest(-pieces.sign)
    if least is None or most is None:
        raise _infeasible(constraints, held)
    return float(pieces.weights(least).sum()), float(pieces.weights(most).sum())


def _infeasible(constraints: Sequence[Constraint], held: Array) -> InfeasibleError:
    """Names a set of the constraints that conflict, none of which can be spared."""
    culprits = list(constraints)
    for candidate in constraints:
        others = [each for each in culprits if each is not candidate]
        pieces = _Pieces(others, held, costly=False)
        if pieces.cheapest(0 * pieces.sign) is None:
            culprits = others
    return InfeasibleError([each.name for each in culprits])
