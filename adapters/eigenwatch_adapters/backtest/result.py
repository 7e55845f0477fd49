"""What a backtest returns."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.portfolio.scores import max_drawdown, root_mean, standard_error, wealth
from eigenwatch.portfolio.tails import ANNUAL, TRADING_DAYS


@dataclass(frozen=True)
class Summary:
    """A run's scores, as fractions. Each `_error` is one standard error."""

    model: str
    strategy: str
    annual_volatility: float  # realised, after costs
    annual_volatility_error: float
    bias: float  # realised over forecast volatility; 1 is right
    bias_error: float
    log_likelihood: float  # the model's, per asset and day; higher is better
    log_likelihood_error: float
    annual_return: float  # compounded, after costs
    max_drawdown: float
    annual_turnover: float  # purchases plus sales, without the first purchase
    rebalances: int
    skipped: int  # rebalances that were due and never done


@dataclass(frozen=True, eq=False)
class Run:
    """One strategy on one model."""

    model: str
    strategy: str
    # One value for each of the backtest's days:
    returns: Array  # after costs
    gross_returns: Array
    forecasts: Array  # of the book's volatility on that day, made the evening before
    log_likelihood: Array  # per asset
    # One for each rebalance:
    rebalance_days: tuple[date, ...]
    weights: Array  # rebalances × the backtest's assets
    turnover: Array
    skipped: int
    notes: tuple[str, ...]  # why a rebalance was put off or not done

    @property
    def wealth(self) -> Array:
        return wealth(self.returns)

    def summary(self) -> Summary:
        years = len(self.returns) / TRADING_DAYS
        volatility, volatility_error = root_mean((self.returns - self.returns.mean()) ** 2)
        invested = self.forecasts > 0
        bias, bias_error = root_mean((self.gross_returns[invested] / self.forecasts[invested]) ** 2)
        return Summary(
            model=self.model,
            strategy=self.strategy,
            annual_volatility=ANNUAL * volatility,
            annual_volatility_error=ANNUAL * volatility_error,
            bias=bias,
            bias_error=bias_error,
            log_likelihood=float(np.mean(self.log_likelihood)),
            log_likelihood_error=standard_error(self.log_likelihood),
            annual_return=float(self.wealth[-1] ** (1 / years) - 1),
            max_drawdown=max_drawdown(self.returns),
            annual_turnover=float(self.turnover[1:].sum() / years),
            rebalances=len(self.rebalance_days),
            skipped=self.skipped,
        )


@dataclass(frozen=True, eq=False)
class Backtest:
    days: tuple[date, ...]  # the trading days after the warm-up, the same for every run
    assets: tuple[str, ...]
    cost_bps: float
    runs: tuple[Run, ...]  # by model, then by strategy

    def summaries(self) -> list[Summary]:
        return [run.summary() for run in self.runs]
