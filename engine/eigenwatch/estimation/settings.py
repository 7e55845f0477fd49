"""A model's settings: volatility, memory, cleaner and calibration."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from eigenwatch.methods import Method
from eigenwatch.settings import Section

HalfLife = Annotated[float, Field(ge=1, le=100_000)]

_PLAIN = {"volatility": "none", "fill_holes": False, "sector_pull": 0.0, "calibrate": False}


class ModelConfig(Section):
    """The defaults are the best model. `preset = "plain"` starts from a textbook one instead."""

    volatility: Literal["split", "total", "none"] = "split"
    common_level: bool = True  # with "split" only
    downside: bool = True  # with "split" only

    half_lives: tuple[HalfLife, ...] = Field(default=(300.0,), max_length=4)
    window: int | None = Field(default=None, ge=2, le=100_000)
    summed_days: int = Field(default=1, ge=1, le=21)
    fill_holes: bool = True

    cleaner: Method = "rie"
    clean_every: int = Field(default=5, ge=1)
    sector_pull: float = Field(default=0.35, ge=0, le=1)

    calibrate: bool = True

    @classmethod
    def plain(cls, **settings: object) -> Self:
        """A rolling or EWMA covariance of the raw returns, cleaned and nothing more."""
        return cls.model_validate({"preset": "plain", **settings})

    def sample_key(self) -> tuple[object, ...] | None:
        """Equal for models whose moments are the same; None if they depend on the cleaning."""
        if self.fill_holes:
            return None
        others = self.model_dump(exclude={"cleaner", "sector_pull", "calibrate"})
        return (*others.values(), self.cleaner == "cv" and self.window is None)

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
        if given.get("cleaner") == "none":  # fills from a singular matrix would keep it singular
            given.setdefault("fill_holes", False)
        return _PLAIN | given if preset == "plain" else given

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if (self.window is None) == (not self.half_lives):
            raise ValueError("give a model either a window or half_lives, and not both")
        if self.cleaner in ("iw", "iws") and self.window is None:
            raise ValueError(f"{self.cleaner} needs equal weights: give a window, or use rie")
        if self.volatility == "none" and (self.fill_holes or self.calibrate):
            raise ValueError(
                'fill_holes and calibrate need standardised returns; with volatility = "none", '
                'set preset = "plain"'
            )
        return self
