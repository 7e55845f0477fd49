"""The choices that settle a file which can be read in more than one way."""

from datetime import date
from typing import Literal

from eigenwatch.settings import Section

Kind = Literal["prices", "returns", "log-returns", "percent"]
DateOrder = Literal["dmy", "mdy"]
Decimal = Literal["point", "comma"]


class Alias(Section):
    """A renamed ticker: from `since` on, the feed's `new` is the asset known so far as `old`."""

    old: str
    new: str
    since: date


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
    aliases: tuple[Alias, ...] = ()
