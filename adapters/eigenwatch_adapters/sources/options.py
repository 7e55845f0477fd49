"""The choices that settle a file which can be read in more than one way."""

from datetime import date
from typing import Annotated, Literal, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator, model_validator

from eigenwatch.errors import InputError
from eigenwatch.settings import Section

Kind = Literal["prices", "returns", "log-returns", "percent"]
DateOrder = Literal["dmy", "mdy"]
Decimal = Literal["point", "comma"]


def _known_zone(name: str) -> str:
    if name not in available_timezones():
        raise ValueError(f"'{name}' is not a time zone such as Asia/Tokyo")
    return name


TimeZone = Annotated[str, AfterValidator(_known_zone)]


class DoubtError(InputError):
    """A spelling that reads two ways. An option or another file of the feed can settle it."""


class Alias(Section):
    """A renamed ticker: from `since` on, the feed's `new` is the asset known so far as `old`."""

    old: str
    new: str
    since: date

    @model_validator(mode="after")
    def _two_names(self) -> Self:
        if not self.old or not self.new or self.old == self.new:
            raise ValueError("an alias needs two different names")
        return self


class ReadOptions(Section):
    """The `[input]` section. What is left unset is worked out from the file."""

    kind: Kind | None = None
    date_order: DateOrder | None = None
    decimal: Decimal | None = None
    date_column: str | None = None
    asset_column: str | None = None
    value_column: str | None = None
    wide: bool = False  # every column is an asset, whatever it looks like
    sheet: str | None = None
    time_zone: TimeZone | None = None  # the market's, for timestamps in UTC
    trust_units: bool = False  # take a move as real although it looks like a change of units
    aliases: tuple[Alias, ...] = ()
