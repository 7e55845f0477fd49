"""The `[stability]` section of the configuration."""

from pydantic import Field

from eigenwatch.settings import Section


class StabilityConfig(Section):
    enabled: bool = True
    # About how many episodes a year to open on a market that keeps drifting, as real ones do.
    # A market that stands still raises far fewer.
    alerts_per_year: float = Field(default=2.5, gt=0, le=12)
