"""The three ways to take volatility out of returns before their correlation is measured."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from eigenwatch.arrays import Array, Index, Mask
from eigenwatch.estimation.averages import AssetAverages, Average
from eigenwatch.estimation.screen import BAD_PRINT, CAP, Observation, middle
from eigenwatch.estimation.universe import Move
from eigenwatch.state import Stateful


class Fill(NamedTuple):
    """What the other assets say about the standardised returns that are missing."""

    assets: Index
    mean: Array
    variance: Array
    draw: Array


Filler = Callable[[Array], Fill | None]


class Volatility(Stateful):
    """Takes nothing out: the moments are those of the raw returns.

    A subclass writes each return as market·f + scale·u, where f and u have unit variance and are
    uncorrelated, and forecasts `market` and `scale` for the next day.
    """

    scale: Array | None = None
    market: Array | None = None

    def standardise(self, day: Observation, filler: Filler | None) -> tuple[Array, Array]:
        """The day's row u, and its returns with the holes filled as far as they can be."""
        return day.returns, day.returns

    def move(self, move: Move) -> None:
        pass


class TotalVolatility(Volatility):
    """Divides each return by the asset's own volatility forecast."""

    STATE = ("scale",)

    def standardise(self, day: Observation, filler: Filler | None) -> tuple[Array, Array]:
        row, self.scale = day.surprises, day.next_volatility
        if filler and day.unusable is not None and (fill := filler(row)):
            row = row.copy()
            row[fill.assets] = fill.draw
        return row, row * day.volatility

    def move(self, move: Move) -> None:
        if self.scale is not None:
            self.scale = move.vectors(self.scale)


class SplitVolatility(Volatility):
    """Splits each return into beta × market and a residual, and forecasts the three apart."""

    STATE = ("scale", "market", "_anchor", "_beta", "_own", "_betas", "_owns", "_index", "_level")

    _RESIDUAL_CAPS = np.array([[CAP], [CAP], [BAD_PRINT]])  # only the long memory counts jumps

    def __init__(self, common_level: bool, downside: bool) -> None:
        self._level_response = 0.75 if common_level else 0.0
        self._downside = 0.6 if downside else 0.0
        self._betas = AssetAverages({40: 0.5, 160: 0.5})
        self._owns = AssetAverages({3: 0.1, 30: 0.45, 250: 0.45})
        self._index = Average((5, 20, 120), guess=0.3, days=2)  # the market's variance
        self._level = Average((2,), guess=1.0, days=2)  # realised over forecast residual variance
        self._anchor = np.zeros(0)  # volatility at entry, on the market's scale; 0 until then
        self._beta, self._own = np.zeros(0), np.zeros(0)
        self.scale: Array = np.zeros(0)
        self.market: Array = np.zeros(0)

    def move(self, move: Move) -> None:
        self._betas.move(move)
        self._owns.move(move)
        self._anchor, self._beta, self._own, self.scale, self.market = move.vectors(
            np.array([self._anchor, self._beta, self._own, self.scale, self.market])
        )

    def standardise(self, day: Observation, filler: Filler | None) -> tuple[Array, Array]:
        skip = day.unusable
        usable = slice(None) if skip is None else ~skip
        count = len(surprises := day.surprises[usable])
        if count == 0:
            self._forecast(day)
            return day.surprises, day.surprises
        if not self._anchor[usable].all():
            self._start(day, np.flatnonzero((self._anchor == 0) & ~np.isnan(day.surprises)))

        # An average of surprises gives bonds and crypto one vote each; the level restores its size.
        market = float(surprises.sum()) / count * self._volatility_level(day, usable)
        explained = self._beta * market
        residuals = day.returns - explained
        # A residual that has been tiny so far must be free to grow.
        unit = np.maximum(self.scale, 0.25 * day.volatility)
        unit *= day.wildness
        squares = np.minimum(np.abs(residuals), self._RESIDUAL_CAPS * unit)
        capped = np.copysign(squares[0], residuals)
        squares *= squares
        limit = CAP * day.wildness
        row = np.minimum(np.maximum(capped / self.scale, -limit), limit)
        excess = np.minimum(squares[0] / self._own, limit * limit * self._level_factor())
        self._level.add(float(excess[usable].sum()) / count)

        returns, own_skip = day.returns, skip
        if skip is not None:
            row[skip] = np.nan
            returns = np.where(skip, explained, returns)
            if filler and (fill := filler(row)):
                skip = self._use_fill(fill, day, skip, row, capped, squares)
                returns[fill.assets] += fill.draw * self.scale[fill.assets]
            own_skip = skip if day.suspect is None else skip & ~day.suspect

        weight = market / math.sqrt(self._index.mean)
        self._betas.add((explained + capped) * weight, skip, market * weight)
        self._owns.add(squares, own_skip)
        self._index.add(market * market * (1 - math.copysign(self._downside, market)))
        self._forecast(day)
        return row, returns

    def _use_fill(
        self, fill: Fill, day: Observation, skip: Mask, row: Array, capped: Array, squares: Array
    ) -> Mask:
        """Lets expected values stand in for holes, so that near twins stay in step."""
        assets, scale = fill.assets, self.scale[fill.assets]
        row[assets], capped[assets] = fill.draw, fill.mean * scale
        expected = (fill.mean**2 + fill.variance) * scale**2
        squares[:, assets] = np.where(np.isnan(day.returns[assets]), expected, squares[:, assets])
        skip = skip.copy()
        skip[assets] = False
        return skip if day.frozen is None else skip | day.frozen

    def _volatility_level(self, day: Observation, assets: Mask | slice) -> float:
        return middle(day.volatility[assets] / self._anchor[assets])

    def _level_factor(self) -> float:
        size = len(self._anchor)  # a few assets say little about a common level
        return 1 + self._level_response * size / (size + 10) * (self._level.mean - 1)

    def _start(self, day: Observation, new: Index) -> None:
        """Starts newcomers as an average asset of their own volatility, a guess worth few days."""
        old, volatility = self._anchor > 0, day.volatility[new]
        level, loading = 1.0, 0.5
        if old.any():
            level = self._volatility_level(day, old)
            loading = float(np.mean((self.market / np.hypot(self.market, self.scale))[old]))
        market_volatility = math.sqrt(self._index.mean)
        self._anchor[new] = volatility / level
        self._beta[new] = loading * volatility / market_volatility
        self._own[new] = max(1 - loading**2, 0.1) * volatility**2
        self.scale = np.where(old, self.scale, day.volatility)
        self._betas.start(new, self._beta[new], (8 if old.any() else 1) * market_volatility)
        self._owns.start(new, self._own[new], 5)

    def _forecast(self, day: Observation) -> None:
        variance = np.square(day.next_volatility)
        self._beta = self._betas.mean()
        self._own = np.maximum(self._owns.mean(), 1e-10 * variance)
        if day.unusable is not None:
            np.copyto(self._own, variance, where=self._anchor == 0)
        self.scale = np.sqrt(self._own * self._level_factor())
        self.market = self._beta * math.sqrt(self._index.mean)
