"""Target weights for a strategy under one snapshot.

Each objective has an ideal portfolio. Where that breaks a constraint or costs too much to reach,
the target is the permitted portfolio that tracks it best. For minimum variance and Markowitz,
this is the same as optimising the objective under the constraints.
"""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cache

import numpy as np
from scipy.optimize import brentq

from eigenwatch.arrays import Array, Mask
from eigenwatch.errors import InputError
from eigenwatch.events import Rebalanced
from eigenwatch.portfolio.constraints import Bound, Constraint, InfeasibleError, Total, meets
from eigenwatch.portfolio.ideal import markowitz, risk_parity
from eigenwatch.portfolio.positions import UNCLASSIFIED, listed, match
from eigenwatch.portfolio.program import Program, net_range
from eigenwatch.portfolio.risk import volatility_of
from eigenwatch.portfolio.settings import Strategy
from eigenwatch.portfolio.tails import ANNUAL
from eigenwatch.snapshot import Snapshot

_MONTH = 21  # trading days of variance that a trade's cost is weighed against


@dataclass(frozen=True, eq=False)
class Target:
    """Weights set at the close of `as_of`, to be held from the next day. The rest is cash."""

    as_of: date
    model: str
    assets: tuple[str, ...]
    weights: Array
    trades: Array
    volatility: float  # predicted, daily

    @property
    def annual_volatility(self) -> float:
        return ANNUAL * self.volatility

    @property
    def turnover(self) -> float:
        return float(np.abs(self.trades).sum())

    def event(self, name: str) -> Rebalanced:
        return Rebalanced(
            self.as_of, name, self.model, self.assets, self.weights, self.trades, self.volatility
        )


def target_weights(
    snapshot: Snapshot,
    strategy: Strategy | None = None,
    *,
    holdings: Mapping[str, float] | None = None,
    sectors: Mapping[str, str] | None = None,
    frozen: Collection[str] = (),
) -> Target:
    """The strategy's weights; minimum variance by default.

    `holdings` are the current weights. Without any, the book is bought from cash, free of the
    turnover limit and cost. Assets in `frozen` cannot be traded, so they stay as they are.
    """
    strategy = strategy or Strategy()
    remedy = "Check the spelling, or enter what is to be sold as cash."
    held = match(holdings or {}, snapshot.assets, owner="the holdings", remedy=remedy).exposure
    if not held.any():
        strategy = strategy.model_copy(update={"max_turnover": None, "cost_bps": 0.0})
    stuck = _among(snapshot.assets, frozen)
    wanted = _among(snapshot.assets, strategy.signals or snapshot.assets)
    if not (wanted & ~stuck).any():
        which = "with a signal " if strategy.signals else ""
        raise InputError(f"No asset {which}has a forecast and a return on {snapshot.as_of}.")

    rows = np.flatnonzero((wanted & ~stuck) | (held != 0))
    names = [snapshot.assets[row] for row in rows]
    covariance = snapshot.covariance
    if len(rows) < len(held):
        covariance = covariance[np.ix_(rows, rows)]
    constraints = _bounds(strategy, names, held[rows], stuck[rows], wanted[rows])
    constraints += _sector_caps(strategy, names, sectors or {}) + _totals(strategy)
    weights = np.zeros(len(held))
    if strategy.objective == "markowitz":
        signals = np.array([strategy.signals.get(name, 0.0) for name in names])
        weights[rows] = _on_signals(covariance, signals, held[rows], strategy, constraints)
    else:
        weights[rows] = _on_risk(covariance, held[rows], strategy, constraints)
    trades = weights - held
    volatility = volatility_of(snapshot, weights)
    return Target(snapshot.as_of, snapshot.model, snapshot.assets, weights, trades, volatility)


def _among(assets: tuple[str, ...], chosen: Collection[str]) -> Mask:
    members = set(chosen)
    return np.array([asset in members for asset in assets])


def _bounds(
    strategy: Strategy, names: list[str], held: Array, stuck: Mask, wanted: Mask
) -> list[Constraint]:
    def bound(name: str, where: Mask, lower: Array | float, upper: Array | float) -> Bound:
        return Bound(name, np.where(where, lower, -np.inf), np.where(where, upper, np.inf))

    bounds: list[Constraint] = []
    if strategy.long_only or strategy.objective in ("risk-parity", "equal-weight"):
        bounds.append(bound("long only", ~stuck, 0.0, np.inf))
    if cap := strategy.max_weight:
        name = f"max weight {cap:g} on each of {(~stuck).sum()} assets"
        bounds.append(bound(name, ~stuck, -cap, cap))
    if stuck.any():
        name = f"no trade in {listed(np.array(names)[stuck])}, for lack of a return"
        bounds.append(bound(name, stuck, held, held))
    if not wanted.all():
        name = "no new position without a signal"
        bounds.append(bound(name, ~wanted, np.minimum(held, 0), np.maximum(held, 0)))
    return bounds


def _sector_caps(
    strategy: Strategy, names: list[str], sectors: Mapping[str, str]
) -> list[Constraint]:
    if strategy.max_sector is None and not strategy.sector_caps:
        return []
    if sectors.keys().isdisjoint(names):
        raise InputError("A sector cap needs the assets' sectors. Give a file of them.")
    known = {*sectors.values(), UNCLASSIFIED}
    if unknown := sorted(strategy.sector_caps.keys() - known):
        raise InputError(
            f"No sector is named {listed(unknown)}. There are {listed(sorted(known))}."
        )
    labels = np.array([sectors.get(name, UNCLASSIFIED) for name in names])
    return [
        Total(f"sector cap {cap:g} on {sector}", cap, -cap, net=(labels == sector).astype(float))
        for sector in np.unique(labels).tolist()
        if (cap := strategy.sector_caps.get(sector, strategy.max_sector)) is not None
    ]


def _totals(strategy: Strategy) -> list[Constraint]:
    totals: list[Constraint] = []
    if (leverage := strategy.max_leverage) is not None:
        totals.append(Total(f"max leverage {leverage:g}", leverage, gross=True))
    if (turnover := strategy.max_turnover) is not None:
        totals.append(Total(f"max turnover {turnover:g}", turnover, turnover=True))
    return totals


def _on_risk(
    covariance: Array, held: Array, strategy: Strategy, constraints: list[Constraint]
) -> Array:
    """Fully invested, or as much invested as meets the volatility target."""
    ideal = np.ones(len(held))
    if strategy.objective == "min-variance":
        ideal = markowitz(covariance, ideal, long_only=strategy.long_only)
    elif strategy.objective == "risk-parity":
        ideal = risk_parity(covariance)
    ideal /= ideal.sum()
    # At a fixed sum of weights, tracking minimum variance is minimising variance.
    pull = np.zeros(len(held)) if strategy.objective == "min-variance" else covariance @ ideal
    penalty = strategy.cost_bps / 1e4 / (_MONTH * strategy.risk_aversion)
    program = Program(covariance, held)

    def solve(invested: float) -> Array:
        if not penalty and meets(constraints, invested * ideal, held):
            return invested * ideal
        budget = Total(f"weights add up to {invested:.6g}", invested, invested, net=1.0)
        return program.minimise(invested * pull, penalty, [budget, *constraints], invested * ideal)

    if (goal := strategy.target_volatility) is None:
        return solve(1.0)
    first = goal / _annual(covariance, ideal)
    if not penalty and meets(constraints, first * ideal, held):
        return first * ideal
    least, most = net_range(constraints, held)
    span = min(max(least, 0.0), most), most
    weights = _sized(solve, lambda book: _annual(covariance, book) / goal, first, span)
    return _within_target(covariance, weights, goal, constraints, held)


def _on_signals(
    covariance: Array,
    signals: Array,
    held: Array,
    strategy: Strategy,
    constraints: list[Constraint],
) -> Array:
    """The efficient portfolio at the volatility target, or else at the permitted leverage or 1."""
    ideal = markowitz(covariance, signals, long_only=strategy.long_only)
    if not ideal.any():
        raise InputError(
            "No tradable asset has a signal worth holding. Long-only needs one above 0."
        )
    goal, leverage = strategy.target_volatility, strategy.max_leverage or 1.0
    cost, program = strategy.cost_bps / 1e4, Program(covariance, held)

    def fill(weights: Array) -> float:
        return _annual(covariance, weights) / goal if goal else np.abs(weights).sum() / leverage

    # Sizing by leverage keeps that limit by itself.
    binding = [each for each in constraints if goal or not (isinstance(each, Total) and each.gross)]

    def solve(appetite: float, under: list[Constraint] = binding) -> Array:
        if not cost and meets(under, appetite * ideal, held):
            return appetite * ideal
        return program.minimise(appetite * signals, appetite * cost, under, appetite * ideal)

    first = 1 / fill(ideal)
    weights = _sized(solve, fill, first, (0.0, 1024 * first))
    if goal:
        return _within_target(covariance, weights, goal, constraints, held)
    # The turnover limit can keep the book above its size, but never above a stated limit.
    return solve(first, constraints) if fill(weights) > 1 + 1e-6 else weights


def _sized(
    solve: Callable[[float], Array],
    fill: Callable[[Array], float],
    first: float,
    span: tuple[float, float],
) -> Array:
    """The solution whose `fill` is 1, or the one at the end of `span` that comes nearest."""
    solution = cache(solve)

    def gap(size: float) -> float:
        excess = fill(solution(size)) - 1
        return 0.0 if abs(excess) < 1e-7 else excess

    low = high = min(max(first, span[0]), span[1])
    while gap(high) < 0 and high < span[1]:
        low, high = high, min(2 * high, span[1])
    if gap(high) <= 0:
        return solution(high)
    if gap(low) > 0 and gap(low := span[0]) > 0:
        return solution(low)
    return solution(brentq(gap, low, high, xtol=1e-10 * high))


def _within_target(
    covariance: Array, weights: Array, goal: float, constraints: list[Constraint], held: Array
) -> Array:
    """Falling short of a volatility target is safe; overshooting it is not."""
    if (reached := _annual(covariance, weights)) <= goal * (1 + 1e-6):
        return weights
    against_selling = [each.name for each in constraints if not meets([each], 0 * held, held)]
    raise InfeasibleError([f"target volatility {goal:g} (at best {reached:.3g})", *against_selling])


def _annual(covariance: Array, weights: Array) -> float:
    return ANNUAL * math.sqrt(max(float(weights @ covariance @ weights), 0.0))
