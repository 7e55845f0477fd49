"""A book's risk under one snapshot, in O(N²)."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import SupportsFloat

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError
from eigenwatch.portfolio.positions import UNCLASSIFIED, as_weights, match
from eigenwatch.portfolio.tails import ANNUAL, TRADING_DAYS, tail_multiples
from eigenwatch.snapshot import Snapshot


@dataclass(frozen=True)
class Risk:
    """In the units of the positions, and daily unless stated.

    Each breakdown adds up to `volatility`; a negative part is a hedge.
    """

    as_of: date
    model: str
    net: float  # exposure, without cash
    gross: float
    cash: float
    volatility: float
    annual_volatility: float
    sample_volatility: float | None  # under the raw sample covariance of `history`
    tracking_error: float | None
    confidence: float
    horizon: int  # trading days, for the next two
    value_at_risk: float  # a loss, so positive
    expected_shortfall: float
    by_asset: dict[str, float]  # the largest first
    by_sector: dict[str, float]  # likewise; empty without sectors
    by_mode: dict[str, float]  # "1" (the market), "2", ... and "rest"


def portfolio_risk(
    snapshot: Snapshot,
    positions: Mapping[str, float],
    *,
    amounts: bool = False,
    benchmark: Mapping[str, float] | None = None,
    sectors: Mapping[str, str] | None = None,
    proxies: Mapping[str, str] | None = None,
    confidence: float = 0.99,
    horizon: int = 1,
    history: tuple[Sequence[str], Array] | None = None,
) -> Risk:
    """The risk of `positions`, which are weights or, with `amounts`, money.

    `history`, asset names and their past returns by day, adds the raw sample's figure.
    """
    if not 1 <= horizon <= TRADING_DAYS:
        raise InputError(f"The horizon is {horizon}. Give 1 to {TRADING_DAYS} trading days.")
    value_at_risk, shortfall = tail_multiples(confidence)
    book = match(positions, snapshot.assets, proxies)
    pull = snapshot.times(book.exposure)
    volatility = _root(book.exposure @ pull)
    marginal = pull / (volatility or 1.0)
    by_asset = _ranked(zip(book.names, (book.sizes * marginal[book.rows]).tolist(), strict=True))

    tracking_error = sample_volatility = None
    if benchmark:
        index = benchmark_exposure(snapshot, benchmark, positions if amounts else None, proxies)
        tracking_error = volatility_of(snapshot, book.exposure - index)
    if history:
        held = {snapshot.assets[row]: book.exposure[row] for row in book.rows}
        sample_volatility = _sample_volatility(held, *history)
    return Risk(
        as_of=snapshot.as_of,
        model=snapshot.model,
        net=float(book.sizes.sum()),
        gross=float(np.abs(book.sizes).sum()),
        cash=book.cash,
        volatility=volatility,
        annual_volatility=volatility * ANNUAL,
        sample_volatility=sample_volatility,
        tracking_error=tracking_error,
        confidence=confidence,
        horizon=horizon,
        value_at_risk=value_at_risk * volatility * math.sqrt(horizon),
        expected_shortfall=shortfall * volatility * math.sqrt(horizon),
        by_asset=by_asset,
        by_sector=_by_sector(by_asset, sectors) if sectors else {},
        by_mode=_by_mode(snapshot, book.exposure, marginal),
    )


def volatility_of(snapshot: Snapshot, exposure: Array) -> float:
    return _root(exposure @ snapshot.times(exposure))


def benchmark_exposure(
    snapshot: Snapshot,
    benchmark: Mapping[str, float],
    amounts: Mapping[str, float] | None,
    proxies: Mapping[str, str] | None,
) -> Array:
    """The benchmark, scaled to the book's value: the sum of its `amounts`, or else 1."""
    value = 1.0 if amounts is None else math.fsum(amounts.values())
    if value <= 0:
        raise InputError(
            "A benchmark needs a book worth more than zero. Add a row named cash to the positions."
        )
    weights = as_weights(benchmark, "the benchmark")
    return value * match(weights, snapshot.assets, proxies, owner="the benchmark").exposure


def _sample_volatility(held: Mapping[str, float], assets: Sequence[str], returns: Array) -> float:
    """√(w'Sw) for the sample covariance S, without forming it. Holes leave variances unbiased."""
    book = match(held, assets, owner="the past returns", remedy="Give returns for each asset.")
    own = returns[:, book.rows]
    seen = np.isfinite(own).sum(axis=0)
    deviations = np.nan_to_num(own - np.nansum(own, axis=0) / np.maximum(seen, 1))
    return float(np.linalg.norm(deviations @ (book.sizes / np.sqrt(np.maximum(seen - 1, 1)))))


def _root(variance: SupportsFloat) -> float:
    # A perfect hedge can round to just below zero.
    return math.sqrt(max(float(variance), 0.0))


def _ranked(parts: Iterable[tuple[str, float]]) -> dict[str, float]:
    return dict(sorted(parts, key=lambda part: -abs(part[1])))


def _by_sector(by_asset: Mapping[str, float], sectors: Mapping[str, str]) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for name, part in by_asset.items():
        totals[sectors.get(name, UNCLASSIFIED)] += part
    return _ranked(totals.items())


def _by_mode(snapshot: Snapshot, exposure: Array, marginal: Array) -> dict[str, float]:
    """Splits the book into the correlation's eigenportfolios, and takes each one's contribution."""
    modes, scale = snapshot.modes[1], snapshot.volatility
    parts = ((exposure * scale) @ modes) * ((marginal / scale) @ modes)
    named = {str(rank): part for rank, part in enumerate(parts.tolist(), start=1)}
    return named | {"rest": float(exposure @ marginal - parts.sum())}
