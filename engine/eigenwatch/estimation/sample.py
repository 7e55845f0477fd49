"""A model's raw material: standardised days and their moments. Models may share one."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from eigenwatch.arrays import Array, Index
from eigenwatch.estimation.moments import ExponentialMoments, Moments, RollingMoments
from eigenwatch.estimation.screen import Observation
from eigenwatch.estimation.settings import ModelConfig
from eigenwatch.estimation.split import SplitVolatility
from eigenwatch.estimation.universe import Move
from eigenwatch.estimation.volatility import Filler, TotalVolatility, Volatility
from eigenwatch.rmt import SampleWeights, decompose
from eigenwatch.state import Stateful

_PARTING = 0.06  # of an asset's volatility, which leaves duplicates correlated at 0.996


@dataclass
class SampleCorrelation:
    """The members' correlation with holes as zeros. Only the lower triangle is filled."""

    members: Index
    triangle: Array
    deviations: Array  # what the rows were divided by
    seen: Array  # each member's share of the weight
    _spectra: dict[bool, tuple[Array, Array]] = field(default_factory=dict)

    @classmethod
    def of(cls, moments: Moments, members: Index) -> "SampleCorrelation":
        triangle, seen = moments.mean()
        if len(members) < len(seen):
            triangle = triangle.T.take(members, axis=0).take(members, axis=1).T
            seen = seen[members]
        deviations = np.sqrt(triangle.diagonal())
        deviations[deviations < 1e-150] = np.inf  # no moves, so no correlation
        triangle *= (inverse := 1 / deviations)
        triangle *= inverse[:, None]
        np.fill_diagonal(triangle, 1.0)
        return cls(members, triangle, deviations, seen)

    def spectrum(self, single: bool) -> tuple[Array, Array]:
        if single not in self._spectra:
            self._spectra[single] = decompose(self.triangle, single=single)
        return self._spectra[single]


class Sample(Stateful):
    STATE = ("volatility", "moments", "_recent", "_fallback")

    def __init__(self, config: ModelConfig) -> None:
        self.volatility = (
            SplitVolatility(config.common_level, config.downside)
            if config.volatility == "split"
            else TotalVolatility()
            if config.volatility == "total"
            else Volatility()
        )
        self.moments: Moments = (
            RollingMoments(config.window)
            if config.window
            else ExponentialMoments(config.half_lives, keep_rows=config.cleaner == "cv")
        )
        self.filler: Filler | None = None
        self.returns = np.zeros(0)  # the latest day's, with holes filled where they could be
        self._summed_days = config.summed_days
        # Overlapping sums of k days are as noisy as independent days, (2k² + 1)/3k times fewer.
        self._overlap = (2 * config.summed_days**2 + 1) / (3 * config.summed_days)
        self._recent = np.zeros((config.summed_days - 1, 2, 0))  # returns and surprises
        self._fallback = np.zeros(0)
        self._correlation: SampleCorrelation | None = None

    def move(self, move: Move) -> None:
        self.volatility.move(move)
        self.moments.move(move)
        self._recent = move.vectors(self._recent, np.nan)
        self._fallback = move.vectors(self._fallback)

    def add(self, day: Observation) -> None:
        if day.duplicates and self.volatility.scale is not None:
            day = self._parted(day)
        if self._summed_days > 1:
            day = self._summed(day)
        row, self.returns = self.volatility.standardise(day, self.filler)
        self._fallback, self._correlation = day.next_volatility, None
        if self.moments.days or not np.isnan(row).all():
            self.moments.add(row)

    def _parted(self, day: Observation) -> Observation:
        """Gives duplicates the spread of two share classes.

        A spread that is exactly riskless draws unbounded leverage, and copies do part: vendors
        fill the past of a new share class from the old one.
        """
        copies, noise = np.concatenate(day.duplicates), np.zeros(len(day.returns))
        noise[copies] = np.random.default_rng([self.moments.days, 1]).normal(
            0, _PARTING, len(copies)
        )
        return day._replace(
            returns=day.returns + noise * day.volatility, surprises=day.surprises + noise
        )

    def _summed(self, day: Observation) -> Observation:
        """Sums the last few days, in daily units, so that moves a day apart still meet."""
        days = np.concatenate([self._recent, [[day.returns, day.surprises]]])
        if day.suspect is not None:
            days[-1, 0, day.suspect] = np.nan
        self._recent = days[1:]
        known = ~np.isnan(days)
        sums = np.nansum(days, axis=0) / np.sqrt(np.maximum(known.sum(axis=0), 1))
        returns, surprises = np.where(known[-1], sums, [day.returns, day.surprises])
        return day._replace(returns=returns, surprises=surprises)

    def weights(self) -> SampleWeights:
        return self.moments.weights(self._overlap)

    def effective_days(self) -> float:
        return self.moments.effective_days() / self._overlap

    def weighted_rows(self, correlation: SampleCorrelation) -> tuple[Array, Array]:
        """The rows that make up `correlation`, and their weights."""
        rows, weights = self.moments.weighted_rows()
        return np.nan_to_num(rows[:, correlation.members]) / correlation.deviations, weights

    def correlation(self, members: Index) -> SampleCorrelation:
        """Worked out once a day, for all the models that ask."""
        if self._correlation is None:
            self._correlation = SampleCorrelation.of(self.moments, members)
        return self._correlation

    def forecast(self, members: Index) -> tuple[Array, Array | None]:
        """The members' `scale` and `market` for the next day."""
        scale, market = self.volatility.scale, self.volatility.market
        if scale is None:
            variances = self.moments.variances()
            scale = np.where(variances > 0, np.sqrt(variances), self._fallback)
        if len(members) == len(scale):
            return scale, market
        return scale[members], None if market is None else market[members]

    def covariance(self, members: Index, scale: Array, market: Array | None) -> Callable[[], Array]:
        """Today's covariance before cleaning, to be worked out if anyone asks."""
        moments = self.moments.frozen()

        def build() -> Array:
            triangle = SampleCorrelation.of(moments, members).triangle
            matrix: Array = (triangle + np.tril(triangle, -1).T) * np.outer(scale, scale)
            return matrix if market is None else matrix + np.outer(market, market)

        return build
