"""Portfolios to monitor, ways to choose weights, and when to choose them."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from eigenwatch.portfolio.positions import check_weights
from eigenwatch.settings import Section

Objective = Literal["min-variance", "markowitz", "risk-parity", "equal-weight"]
Cadence = PositiveInt | Literal["weekly", "monthly"]  # a number counts trading days


class PortfolioConfig(Section):
    """A book whose risk is forecast and checked every day.

    Limits are in the units of the positions. Volatilities are annual; value at risk is for a day.
    """

    positions: dict[str, float] = Field(default_factory=dict)
    amounts: bool = False  # the positions are money, not weights
    follows: str | None = None  # instead of positions: hold this scheduled rebalance's book
    benchmark: dict[str, float] = Field(default_factory=dict)
    proxies: dict[str, str] = Field(default_factory=dict)
    model: str | None = None
    confidence: float = Field(default=0.99, gt=0.5, lt=1)
    max_volatility: PositiveFloat | None = None
    max_value_at_risk: PositiveFloat | None = None
    max_tracking_error: PositiveFloat | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.positions) == bool(self.follows):
            raise ValueError("give either positions, or follows with the name of a rebalance")
        if not self.amounts:
            check_weights(self.positions, "positions", "Give fractions, or set amounts = true.")
        if self.max_tracking_error and not self.benchmark:
            raise ValueError("max_tracking_error needs a benchmark")
        if self.benchmark and sum(self.benchmark.values()) <= 0:
            raise ValueError("the benchmark's weights must add up to more than zero")
        return self


class Strategy(Section):
    """An objective and its constraints. Weights are fractions of the book's value."""

    objective: Objective = "min-variance"
    signals: dict[str, float] = Field(default_factory=dict)  # expected returns, for markowitz
    long_only: bool = False
    max_weight: PositiveFloat | None = None  # of any asset, long or short
    max_sector: PositiveFloat | None = None  # net weight of any sector
    sector_caps: dict[str, NonNegativeFloat] = Field(default_factory=dict)  # overrides max_sector
    max_leverage: PositiveFloat | None = None  # sum of absolute weights
    target_volatility: float | None = Field(default=None, gt=0, lt=1)  # annual: 0.1 is 10%
    max_turnover: NonNegativeFloat | None = None  # purchases plus sales
    cost_bps: NonNegativeFloat = 0.0  # of the value traded
    risk_aversion: PositiveFloat = 10.0  # weighs a month's variance against that cost

    @model_validator(mode="after")
    def _signals_match_objective(self) -> Self:
        if self.objective == "markowitz" and not any(self.signals.values()):
            raise ValueError("the markowitz objective needs signals, and not all of them zero")
        if self.signals and self.objective != "markowitz":
            raise ValueError(f"{self.objective} ignores signals; set the objective to markowitz")
        return self


class RebalanceConfig(Strategy):
    """A strategy on a schedule. Each target is taken as filled, and drifts until the next."""

    every: Cadence = "monthly"
    model: str | None = None
    holdings: dict[str, float] = Field(default_factory=dict)  # weights before the first rebalance
    min_coverage: float = Field(default=0.9, ge=0, le=1)  # share of assets with a return on the day

    @model_validator(mode="after")
    def _holdings_are_weights(self) -> Self:
        check_weights(self.holdings, "holdings", "Give fractions of the book's value.")
        return self
