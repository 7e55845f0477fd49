"""One named model: cleans its sample on schedule, and forecasts every day."""

from datetime import date

import numpy as np
from scipy.linalg import lapack

from eigenwatch.arrays import Array, Index, read_only
from eigenwatch.estimation.calibration import Calibration
from eigenwatch.estimation.cleaner import Cleaner
from eigenwatch.estimation.gaps import COMPLETE, complete_histories, fill_holes
from eigenwatch.estimation.sample import Sample, SampleCorrelation
from eigenwatch.estimation.settings import ModelConfig
from eigenwatch.estimation.shaping import pull_toward_sectors, rejoin_twins, symmetrised
from eigenwatch.estimation.universe import Move, Universe
from eigenwatch.estimation.volatility import Fill
from eigenwatch.rmt import CleanedMatrix
from eigenwatch.snapshot import MODES, Cleaning, Snapshot
from eigenwatch.state import State

_MOST_FACTORS = 30  # on which a short history is completed
_RIDGE = 1e-10  # of each variance: keeps duplicates positive definite after rounding


class Model:
    def __init__(self, name: str, config: ModelConfig, sample: Sample) -> None:
        self.name, self.config, self.sample = name, config, sample
        self.cleaning: Cleaning | None = None
        self._members: Index = np.zeros(0, dtype=np.intp)  # the cleaning's assets in the universe
        self._cholesky = np.zeros((0, 0))
        self._cleaner = Cleaner(config)
        self._calibration = Calibration(config.calibrate)
        if config.fill_holes:
            sample.filler = self._fill

    def move(self, move: Move) -> None:
        self._members = move.positions(self._members)

    def score(self) -> None:
        """Holds yesterday's forecast against the day that the sample has just taken."""
        if self.cleaning:
            self._calibration.score(self.sample.returns[self._members])

    def advance(self, day: date, universe: Universe) -> Cleaning | None:
        """Makes tomorrow's forecast. Returns the new cleaning, if one was due."""
        due = (
            self.cleaning is None
            or universe.days % self.config.clean_every == 0
            or len(self._members) < len(self.cleaning.assets)
            or universe.overdue(self._members)
        )
        if due:
            self._members = universe.eligible()
            self._clean(day, universe)
        if self.cleaning and (due or self.config.volatility != "none"):
            scale, market = self.sample.forecast(self._members)
            correlation = self.cleaning.correlation
            self._calibration.forecast(correlation, self._cholesky, scale, market, fresh=due)
        return self.cleaning if due else None

    def snapshot(self, day: date, universe: Universe) -> Snapshot:
        assert self.cleaning is not None
        scale, market = self.sample.forecast(self._members)
        return Snapshot(
            self.name,
            day,
            self.cleaning,
            read_only(scale.copy()),
            read_only(self._calibration.common(market, scale)),
            universe.coverage(self._members),
            self._calibration.recent_bias,
            self.sample.covariance(self._members, scale, market),
        )

    def _fill(self, row: Array) -> Fill | None:
        return fill_holes(self._cholesky, self._members, row, seed=self.sample.moments.days)

    def _clean(self, day: date, universe: Universe) -> None:
        members = self._members
        if not len(members) or not self.sample.moments.days:
            self.cleaning, self._members = None, members[:0]
            return
        sample = self.sample.correlation(members)
        cleaned = self._cleaner.clean(self.sample, sample)
        correlation = self._shaped(cleaned, sample, universe)
        scale, market = self.sample.forecast(members)
        # Residuals that are tiny beside the market need a larger ridge to show in the whole.
        ridge = _RIDGE if market is None else _RIDGE * (1 + np.square(market / scale).max())
        is_plain = self.config.volatility == "none"
        self._cholesky = _factorise(correlation, 0.0 if is_plain else min(ridge, 0.5))

        assets = universe.assets
        if len(members) < len(assets):
            assets = tuple([assets[i] for i in members.tolist()])
        self.cleaning = Cleaning(
            day,
            assets,
            read_only(correlation),
            read_only(cleaned.raw_eigenvalues),
            read_only(cleaned.eigenvalues),
            read_only(np.array(_top(cleaned, MODES), dtype=np.float64, order="C")),
            effective_q=len(members) / self.sample.effective_days(),
            factors=cleaned.factors + (market is not None),
            condition_number=float(cleaned.eigenvalues.max() / cleaned.eigenvalues.min()),
        )

    def _shaped(
        self, cleaned: CleanedMatrix, sample: SampleCorrelation, universe: Universe
    ) -> Array:
        correlation, pull = cleaned.correlation, self.config.sector_pull
        if pull:
            correlation = pull_toward_sectors(cleaned, pull)
        if cleaned.factors and sample.seen.min() < COMPLETE:
            correlation = complete_histories(
                correlation,
                modes=_top(cleaned, min(cleaned.factors, _MOST_FACTORS)),
                listed=self.sample.moments.share_since(universe.ages()[sample.members]),
                seen=sample.seen,
                effective_days=self.sample.effective_days(),
            )
        correlation = symmetrised(correlation)
        if pull:
            rejoin_twins(correlation, sample.triangle)
        return correlation

    def state(self) -> State:
        return {
            "cleaning": vars(self.cleaning).copy() if self.cleaning else None,
            "members": self._members,
            "cleaner": self._cleaner.state(),
            "calibration": self._calibration.state(),
        }

    def restore(self, state: State) -> None:
        self._members, self.cleaning = state["members"], None
        self._cleaner.restore(state["cleaner"])
        self._calibration.restore(state["calibration"])
        if stored := state["cleaning"]:
            self.cleaning = Cleaning(**stored | {"assets": tuple(stored["assets"])})
            self._cholesky, _ = lapack.dpotrf(self.cleaning.correlation.T, lower=1, clean=0)


def _top(cleaned: CleanedMatrix, count: int) -> Array:
    return cleaned.eigenvectors[:, ::-1][:, :count]


def _factorise(correlation: Array, least_ridge: float) -> Array:
    """The Cholesky factor, after pulling the matrix toward the identity as little as will do."""
    for ridge in (least_ridge, _RIDGE, 1e-8, 1e-6, 1e-4):
        if ridge:
            correlation *= 1 - ridge
        np.fill_diagonal(correlation, 1.0)
        cholesky, failed = lapack.dpotrf(correlation.T, lower=1, clean=0)
        if not failed:
            return np.asarray(cholesky)
    raise np.linalg.LinAlgError("The cleaned correlation is not positive definite.")
