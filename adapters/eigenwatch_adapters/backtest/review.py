"""The out-of-sample test of Bun, Bouchaud and Potters, Physics Reports 666 (2017), §8.2–8.3.

Returns lose their mean and are divided by the day's cross-sectional size (8.13), so that only
correlations are on trial. Portfolios are w = Σ⁻¹g / g'Σ⁻¹g for a predictor g of length √N (8.17).
"""

from dataclasses import dataclass
from datetime import date

import numpy as np

from eigenwatch.arrays import Array, Index
from eigenwatch.errors import InputError
from eigenwatch.estimation.universe import TRADING_SHARE
from eigenwatch.methods import Method
from eigenwatch.portfolio.scores import standard_error
from eigenwatch.portfolio.tails import ANNUAL
from eigenwatch.rmt import SampleWeights, clean_spectrum, decompose
from eigenwatch_adapters.sources.panel import Panel

PREDICTORS = ("min-variance", "omniscient", "mean-reversion", "random")
_METHODS: dict[str, Method] = {"rie": "rie", "iws": "iws", "clipping": "clip", "linear": "linear"}
CLEANERS = (*_METHODS, "identity", "sample")
_SAME_SECURITY = 0.99


@dataclass(frozen=True)
class Cell:
    predictor: str
    cleaner: str
    annual_volatility: float  # the mean over periods
    error: float
    looks_ahead: bool  # the predictor is the next period's return: no strategy could use it


@dataclass(frozen=True)
class OraclePoint:
    """Means over the eigenvalues of all periods that fall in one band."""

    sample: float
    rie: float
    realised: float  # the eigenvectors' variance in the next period (8.15)
    count: int


@dataclass(frozen=True, eq=False)
class Review:
    window: int
    hold: int
    days: tuple[date, ...]  # the last training day of each period
    volatility: Array  # periods × PREDICTORS × CLEANERS; realised, daily
    spectra: Array  # sample, RIE and realised × the eigenvalues of all periods

    def table(self) -> list[Cell]:
        return [
            Cell(predictor, cleaner, float(v.mean()), standard_error(v), predictor == "omniscient")
            for predictor, row in zip(PREDICTORS, self.volatility.transpose(1, 2, 0), strict=True)
            for cleaner, v in zip(CLEANERS, ANNUAL * row, strict=True)
        ]

    def oracle_curve(self) -> list[OraclePoint]:
        bands = np.floor(np.log2(np.maximum(self.spectra[0], 2.0**-7)))
        groups = [self.spectra[:, bands == band] for band in np.unique(bands)]
        return [
            OraclePoint(float(sample.mean()), float(rie.mean()), float(realised.mean()), len(rie))
            for sample, rie, realised in groups
        ]


def review_protocol(panel: Panel, window: int = 1000, hold: int = 60, seed: int = 0) -> Review:
    """Trains on `window` trading days, holds for `hold`, and moves on by `hold`."""
    if window < 20 or hold < 1:
        raise InputError("Give a window of at least 20 days, and hold for at least one.")
    returns = panel.returns
    if panel.spanning is not None:
        returns = np.where(panel.spanning, np.nan, returns)
    moved, listed = (np.abs(returns) > 0).sum(axis=1), np.isfinite(returns).sum(axis=1)
    lately = [listed[max(row - 5, 0) : row + 1].max() for row in range(len(listed))]
    trading = np.flatnonzero(moved > TRADING_SHARE * np.array(lately))
    ends = range(window, len(trading) - hold + 1, hold)
    if len(ends) < 2:
        raise InputError(
            f"The protocol needs {window + 2 * hold} trading days, and there are {len(trading)}. "
            "Give a longer history or a shorter window."
        )
    days = tuple(panel.days[trading[end - 1]] for end in ends)
    random = np.random.default_rng(seed)
    periods = [
        _period(returns[trading[end - window : end + hold]], window, random, day)
        for end, day in zip(ends, days, strict=True)
    ]
    volatility, spectra = zip(*periods, strict=True)
    return Review(window, hold, days, np.array(volatility), np.hstack(spectra))


def _universe(past: Array, day: date) -> Index:
    """The assets that traded throughout the training period, each security once."""
    traded = (np.isnan(past).mean(axis=0) <= 0.05) & ((np.abs(past) > 0).mean(axis=0) > 0.5)
    columns = np.flatnonzero(traded & np.isfinite(past[-1]))
    unit = np.nan_to_num(past[:, columns])
    unit /= np.linalg.norm(unit, axis=0)
    # Two tickers for one security look like a riskless spread, until the day they part.
    columns = columns[~np.triu(np.abs(unit.T @ unit) > _SAME_SECURITY, 1).any(axis=0)]
    if len(columns) < 2:
        raise InputError(
            f"Fewer than two assets traded throughout the {len(past)} days up to {day}. "
            "Give a shorter window."
        )
    return columns


def _period(
    returns: Array, window: int, random: np.random.Generator, day: date
) -> tuple[Array, Array]:
    returns = returns[:, _universe(returns[:window], day)]
    centred = np.nan_to_num(returns - np.nanmean(returns[:window], axis=0))
    sizes = np.linalg.norm(centred, axis=1, keepdims=True)
    # Back on the training period's scale, so that the figures read as returns.
    steady = centred * (np.sqrt(np.mean(sizes[:window] ** 2)) / np.where(sizes > 0, sizes, 1.0))
    deviation = np.sqrt(np.mean(steady[:window] ** 2, axis=0))
    training, test = np.split(steady / deviation, [window])
    values, vectors = decompose(training.T @ training / window)

    weights, rows = SampleWeights.flat(window), (training, np.full(window, 1 / window))
    spectra = {name: clean_spectrum(values, weights, how, rows) for name, how in _METHODS.items()}
    spectra |= {"identity": np.ones(len(values)), "sample": clean_spectrum(values, weights, "none")}
    predictors = np.array(
        [
            np.ones(len(values)),
            np.prod(1 + np.nan_to_num(returns[window:]), axis=0) - 1,
            -steady[window - 1],
            random.standard_normal(len(values)),
        ]
    )
    predictors /= np.sqrt(np.mean(predictors**2, axis=1, keepdims=True))

    # In the eigenbasis every cleaned matrix is diagonal.
    signals, outcomes = (predictors / deviation) @ vectors, test @ vectors
    books = signals[:, None] / np.array([spectra[name] for name in CLEANERS])
    books /= (books * signals[:, None]).sum(axis=2, keepdims=True)
    volatility = np.sqrt(np.mean((books @ outcomes.T) ** 2, axis=2))
    realised = np.mean(outcomes**2, axis=0)
    return volatility, np.array([values, spectra["rie"], realised / realised.mean()])
