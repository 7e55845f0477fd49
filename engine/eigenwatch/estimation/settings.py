"""A model's settings: volatility, memory, cleaner and calibration."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from eigenwatch.methods import Method
from eigenwatch.settings import Section

HalfLife = Annotated[float, Field(ge=1, le=100_000)]

_PLAIN = {"standardise": False}


class ModelConfig(Section):
    """The defaults are the best model. `preset = "plain"` starts from a textbook one instead."""

    standardise: bool = True
    half_lives: tuple[HalfLife, ...] = Field(default=(60.0, 500.0), max_length=4)
    window: int | None = Field(default=None, ge=2, le=100_000)
    summed_days: int = Field(default=1, ge=1, le=21)
    cleaner: Method = "rie"
    clean_every: int = Field(default=5, ge=1)

    @classmethod
    def plain(cls, **settings: object) -> Self:
        """A rolling or EWMA covariance of the raw returns, cleaned and nothing more."""
        return cls.model_validate({"preset": "plain", **settings})

    @model_validator(mode="before")
    @classmethod
    def _fill_in_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = dict(given)
        preset = given.pop("preset", "default")
        if preset not in ("default", "plain"):
            raise ValueError(f'preset is "default" or "plain", not {preset!r}')
        if given.get("window") is not None:
            given.setdefault("half_lives", ())
        return _PLAIN | given if preset == "plain" else given

    @model_validator(mode="after")
    def _has_one_memory(self) -> Self:
        if (self.window is None) == (not self.half_lives):
            raise ValueError("give a model either a window or half_lives, and not both")
        return self
