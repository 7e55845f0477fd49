"""The default volatility model: a market factor, betas and residuals, each on its own clock."""

import math

import numpy as np

from eigenwatch.arrays import Array, Index, Mask
from eigenwatch.estimation.averages import AssetAverages, Average, Blend
from eigenwatch.estimation.screen import BAD_PRINT, CAP, WARM_UP_RETURNS, Observation, middle
from eigenwatch.estimation.universe import Move
from eigenwatch.estimation.volatility import Fill, Filler, Volatility
from eigenwatch.state import Stateful

_RESIDUAL_SHARES = np.array([0.1, 0.45, 0.45])  # of a short, a medium and a long memory
_RESIDUAL_CAPS = np.array([[CAP], [CAP], [BAD_PRINT]])  # only the long memory counts jumps
_LEAST_RESIDUAL = 1e-5  # of an asset's volatility
_PRIOR_DAYS = 15  # what the average asset's beta is worth to a newcomer


class CommonLevel(Stateful):
    """The factor by which residual variances as a whole stand above their own averages.

    Pooled over assets, a day or two measures it well. A slow part restores what the caps remove.
    """

    STATE = ("factor", "_lately", "_jumps")

    def __init__(self) -> None:
        self.factor = 1.0
        self._lately = Average((2,), guess=1.0, days=2)
        self._jumps = Average((250,), guess=1.0, days=60)

    def add(self, sizes: Array) -> None:
        """`sizes`: the residuals over their forecast volatility, a row for each cap."""
        count = sizes.shape[1]
        capped, _, with_jumps = (np.vecdot(sizes, sizes) * (self.factor / count)).tolist()
        trust = count / (count + 10)  # a few assets say little about a common level
        self._jumps.add(with_jumps / (1 + 0.75 * trust * (self._lately.mean - 1)))
        self._lately.add(capped)
        self.factor = 1 + 0.75 * trust * (self._lately.mean - 1)
        self.factor *= 1 + trust * (self._jumps.mean - 1)


class MarketVariance(Stateful):
    STATE = ("mean", "_quick", "_slow", "_blend")

    def __init__(self, downside: bool) -> None:
        self.mean = 1.0
        self._downside = 0.6 if downside else 0.0  # a fall counts 1.6 times, a rise 0.4 times
        self._quick = Average((5, 20), guess=1.0, days=0)
        self._slow = Average((250,), guess=1.0, days=0)
        self._blend = Blend(at_most=0.8)

    def restart(self, guess: float, days: int) -> None:
        self.mean = guess
        self._quick.restart(guess, days)
        self._slow.restart(guess, days)

    def add(self, market: float) -> None:
        square, gap = market * market, (self._quick.mean - self._slow.mean) / self.mean
        self._blend.add(gap * (min(square / self.mean, CAP**2) - 1), gap * gap)
        self._quick.add(square * (1 - math.copysign(self._downside, market)))
        self._slow.add(square)
        slow = self._slow.mean
        self.mean = slow + self._blend.share * (self._quick.mean - slow)


class SplitVolatility(Volatility):
    STATE = (
        *("scale", "market", "_anchor", "_beta", "_recent"),
        *("_betas", "_residuals", "_market_variance", "_level", "_beta_blend", "_beta_gap"),
    )

    def __init__(self, common_level: bool, downside: bool) -> None:
        self._level, self._follows_level = CommonLevel(), common_level
        self._market_variance = MarketVariance(downside)
        self._betas = AssetAverages((40, 200))
        self._beta_blend, self._beta_gap = Blend(at_most=0.6), np.zeros(0)
        self._residuals = AssetAverages((3, 30, 250))
        self._beta = np.zeros(0)
        self._anchor = np.zeros(0)  # volatility at entry, on the market's scale; 0 until then
        self._recent: list[Array] = []  # the last days' returns, for newcomers to start from
        self.scale: Array = np.zeros(0)
        self.market: Array = np.zeros(0)

    def move(self, move: Move) -> None:
        self._betas.move(move)
        self._residuals.move(move)
        self._beta = move.vectors(self._beta)
        self.market, self.scale = move.vectors(self.market), move.vectors(self.scale, 1.0)
        self._anchor, self._beta_gap = move.vectors(self._anchor), move.vectors(self._beta_gap)
        self._recent = [move.vectors(row, np.nan) for row in self._recent]

    def standardise(self, day: Observation, filler: Filler | None) -> tuple[Array, Array]:
        self._recent = [*self._recent[-WARM_UP_RETURNS:], day.returns]
        skip = own_skip = day.unusable
        usable = slice(None) if skip is None else ~skip
        surprises = day.surprises[usable]
        if not len(surprises):
            self._forecast(day)
            return day.surprises, day.surprises
        if np.count_nonzero(self._anchor[usable]) < len(surprises):
            self._start(day, np.flatnonzero((self._anchor == 0) & ~np.isnan(day.surprises)))

        # A mean of surprises gives a bond and a coin one vote each. Their size brings units back.
        market = float(np.add.reduce(surprises)) / len(surprises) * self._size(day, usable)
        explained = self._beta * market
        residuals = day.returns - explained
        caps, sizes = _RESIDUAL_CAPS * day.wildness, np.abs(residuals)
        standardised = np.minimum(sizes / self.scale, caps)
        # A residual that has been tiny so far must be free to grow.
        sizes = np.minimum(sizes, caps * np.maximum(self.scale, 0.25 * day.volatility))
        row, squares = np.copysign(standardised[0], residuals), sizes * sizes
        residuals = np.copysign(sizes[0], residuals)
        if self._follows_level:
            self._level.add(standardised[:, usable])
        gap = (self._beta_gap / self.scale)[usable]
        self._beta_blend.add(market * float(gap.dot(row[usable])), market**2 * float(gap.dot(gap)))

        returns = day.returns
        if skip is not None:
            row[skip], returns = np.nan, np.where(skip, explained, returns)
            if filler and (fill := filler(row)):
                skip = self._use_fill(fill, day, row, residuals, squares)
                returns[fill.assets] += fill.draw * self.scale[fill.assets]
            own_skip = skip if day.suspect is None else skip & ~day.suspect

        # Wild days weigh more than calm ones in a beta, but not by their whole variance.
        weight = market / math.sqrt(self._market_variance.mean)
        self._betas.add((explained + residuals) * weight, skip, market * weight)
        self._residuals.add(squares, own_skip)
        self._market_variance.add(market)
        self._forecast(day)
        return row, returns

    def _size(self, day: Observation, assets: Mask | slice) -> float:
        """The typical volatility, on a scale that no listing or single series can shift."""
        return middle(day.volatility[assets] / self._anchor[assets])

    def _forecast(self, day: Observation) -> None:
        betas = self._betas.means()
        self._beta_gap = betas[0] - betas[1]
        self._beta = betas[1] + self._beta_blend.share * self._beta_gap
        residual = np.sqrt(_RESIDUAL_SHARES.dot(self._residuals.means()) * self._level.factor)
        self.scale = np.maximum(residual, _LEAST_RESIDUAL * day.next_volatility)
        if day.unusable is not None:
            np.copyto(self.scale, day.next_volatility, where=self._anchor == 0)
        self.market = self._beta * math.sqrt(self._market_variance.mean)

    def _use_fill(
        self, fill: Fill, day: Observation, row: Array, residuals: Array, squares: Array
    ) -> Mask:
        """Lets expectations stand in for holes, so that near twins stay in step.

        Returns the assets whose averages must still skip the day.
        """
        assets, scale = fill.assets, self.scale[fill.assets]
        row[assets], residuals[assets] = fill.draw, fill.mean * scale
        expected = (fill.mean**2 + fill.variance) * scale**2
        squares[:, assets] = np.where(np.isnan(day.returns[assets]), expected, squares[:, assets])
        skip: Mask = np.isnan(row) | (self._anchor == 0)
        return skip if day.frozen is None else skip | day.frozen

    def _start(self, day: Observation, new: Index) -> None:
        """Regresses newcomers' first days on the market, leaning toward the average asset."""
        old, volatility = self._anchor > 0, day.volatility[new]
        size = self._size(day, old) if old.any() else 1.0
        self._anchor[new] = volatility / size
        recent = np.clip(np.array(self._recent) / day.volatility, -CAP, CAP)
        known, recent = ~np.isnan(recent) & (self._anchor > 0), np.nan_to_num(recent)
        market = size * (recent * known).sum(axis=1) / np.maximum(known.sum(axis=1), 1)

        known, recent = known[:, new], recent[:, new]
        days, information = known.sum(axis=0), np.square(market) @ known + 1e-12 * size**2
        slopes = market @ recent / information
        errors = np.square(recent - np.outer(market, slopes) * known).sum(axis=0)
        unexplained = np.where(days > 2, errors / np.maximum(days - 1, 1), 1.0)
        if old.any():
            average = np.mean(self._beta[old] / day.volatility[old])
        else:
            average = np.mean(slopes)
            self._market_variance.restart(float(np.mean(np.square(market))) + 1e-12, len(market))

        # The closer an asset follows the market, the less it needs a prior.
        variance = self._market_variance.mean
        prior = _PRIOR_DAYS * np.minimum(unexplained, 1) * variance
        self._beta[new] = volatility * (slopes + (average - slopes) * prior / (prior + information))
        self.scale = self.scale.copy()  # snapshots hold the old one
        self.scale[new] = np.maximum(np.sqrt(unexplained), _LEAST_RESIDUAL) * volatility
        self._betas.start(new, self._beta[new], (prior + information) / math.sqrt(variance))
        self._residuals.start(new, self.scale[new] ** 2, 5)
