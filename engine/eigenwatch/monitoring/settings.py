"""The `[stability]` section of the configuration."""

from pydantic import Field

from eigenwatch.settings import Section

USUAL_RATE = 2.5


class StabilityConfig(Section):
    enabled: bool = True
    # About how many episodes a year to open on a market that keeps drifting, as real ones do.
    # A market that stands still raises far fewer.
    alerts_per_year: float = Field(default=USUAL_RATE, gt=0, le=5)
