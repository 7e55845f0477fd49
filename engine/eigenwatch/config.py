"""The engine's configuration."""

from typing import Self

from pydantic import Field, model_validator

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

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        users: dict[str, PortfolioConfig | RebalanceConfig] = {
            **{f"portfolios.{name}": book for name, book in self.portfolios.items()},
            **{f"rebalances.{name}": job for name, job in self.rebalances.items()},
        }
        for key, user in users.items():
            # A config without models takes a database's, and is checked again with those.
            if "models" in self.model_fields_set and user.model not in (None, *self.models):
                raise ValueError(f"{key}.model: there is no model {user.model!r}")
        for name, book in self.portfolios.items():
            if book.follows is not None and book.follows not in self.rebalances:
                raise ValueError(f"portfolios.{name}.follows: no rebalance is {book.follows!r}")
        return self
