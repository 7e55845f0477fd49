"""What arrives over HTTP or NATS: one day as JSON, or any file that `replay` reads."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from typing import Annotated, Any, Self, TypeVar

import polars as pl
from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from eigenwatch.checks import MAX_ASSETS
from eigenwatch.errors import InputError
from eigenwatch.settings import Section
from eigenwatch_adapters.sources.cells import Table
from eigenwatch_adapters.sources.feed import Delivery, History, Memo, read_feed
from eigenwatch_adapters.sources.options import Kind, ReadOptions
from eigenwatch_adapters.sources.tables import FrameTable, parse_table

MAX_JSON_BYTES = 4 << 20  # far more than the largest universe needs


def _written_out(given: object) -> object:
    if not isinstance(given, str) or given.isdecimal():  # which would count as Unix time
        raise ValueError("write the date as in 2024-01-31")
    return given


IsoDate = Annotated[date, BeforeValidator(_written_out)]
Number = Annotated[float, Field(strict=True)]
Values = Annotated[dict[str, Number | None], Field(min_length=1, max_length=MAX_ASSETS)]
Document = TypeVar("Document", bound=BaseModel)


class Day(Section):
    """Simple returns as fractions, or closing prices, by asset. Null is no value."""

    day: IsoDate
    returns: Values | None = None
    prices: Values | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.returns is None) == (self.prices is None):
            raise ValueError("give either returns or prices")
        return self


def parse_json(model: type[Document], source: str, data: bytes) -> Document:
    if len(data) > MAX_JSON_BYTES:
        raise InputError(f"{source} is over the limit for JSON, {MAX_JSON_BYTES >> 20} MB.")
    try:
        return model.model_validate(json.loads(data, object_pairs_hook=_without_repeats))
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))[:100] or "the JSON"
        reason = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"{source}, {key}: {reason}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not usable JSON: {error}.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Otherwise the last of two lots in one asset would silently replace the first."""
    if len(found := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"{key[:100]} appears more than once")
    return found


@dataclass(frozen=True)
class Message:
    source: str  # names it in errors
    data: bytes

    def read(self, options: ReadOptions, history: History) -> Delivery:
        usual = Memo.model_validate(history.feed_memo() or {}).options
        if self.data[:100].lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"[")):
            return self._read_day(options, usual, history)
        table = parse_table(self.source, self.data, options.sheet, usual.sheet)
        return read_unnamed(table, options, history)

    def _read_day(self, options: ReadOptions, usual: ReadOptions, history: History) -> Delivery:
        day = parse_json(Day, self.source, self.data)
        kind: Kind = "prices" if day.prices else "returns"
        feed_kind = options.kind or usual.kind or kind
        if (feed_kind == "prices") != (kind == "prices"):
            # Each price is measured from the one before, so returns cannot fill in for a day.
            needed = "returns" if day.prices else "prices"
            raise InputError(f'{self.source} gives {kind}, but this feed needs "{needed}".')
        values = day.prices or day.returns or {}
        try:
            frame = pl.DataFrame(
                {"date": day.day, "asset": list(values), "value": list(values.values())},
                schema_overrides={"value": pl.Float64},
            )
        except UnicodeError:
            raise InputError(f"{self.source} has an asset name that is not valid text.") from None
        fixed = ReadOptions(
            kind=kind,
            date_column="date",
            asset_column="asset",
            value_column="value",
            aliases=options.aliases,
            trust_units=options.trust_units,
        )
        delivery = read_feed([FrameTable(self.source, frame)], fixed, history)
        # This layout says nothing of how the feed's files are to be read.
        learnt = {"kind": feed_kind, "aliases": delivery.memo["options"]["aliases"]}
        memo = delivery.memo | {"options": usual.model_dump(mode="json") | learnt}
        return replace(delivery, memo=memo, notes=delivery.notes[2:])


def read_unnamed(table: Table, options: ReadOptions, history: History) -> Delivery:
    """For a table that is no file, and so cannot lend its name to a lone column of closes."""
    delivery = read_feed([table], options, history)
    if table.source in delivery.panel.assets:
        raise InputError(f"{table.source} names no asset. Add a column called asset.")
    return delivery
