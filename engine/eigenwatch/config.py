"""The engine's configuration."""

from pydantic import Field

from eigenwatch.estimation.settings import ModelConfig
from eigenwatch.monitoring.settings import StabilityConfig
from eigenwatch.portfolio.settings import PortfolioConfig, RebalanceConfig
from eigenwatch.settings import Section


class Config(Section):
    """What an engine runs. The first model is the one read when none is named."""

    models: dict[str, ModelConfig] = Field(default={"default": ModelConfig()}, min_length=1)
    data_checks: bool = True
    stability: StabilityConfig = StabilityConfig()
    sectors: dict[str, str] = Field(default_factory=dict)  # asset -> sector
    portfolios: dict[str, PortfolioConfig] = Field(default_factory=dict)
    rebalances: dict[str, RebalanceConfig] = Field(default_factory=dict)
