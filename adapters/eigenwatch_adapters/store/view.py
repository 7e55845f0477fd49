"""The database as of one revision: its journal, its configs, and the way to query the rest."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from eigenwatch.errors import InputError
from eigenwatch_adapters.errors import DamagedError
from eigenwatch_adapters.store import tables
from eigenwatch_adapters.store.connection import fetch
from eigenwatch_adapters.store.packing import json_digest, unpack
from eigenwatch_adapters.store.records import Entry, Revision

if TYPE_CHECKING:
    from eigenwatch.config import Config

Condition = sa.ColumnElement[bool]

_PAGE_DAYS = 128


def between(table: sa.Table, first: date | None, last: date | None) -> Condition:
    return table.c.day.between(first or date.min, last or date.max)


class View:
    """Reads at `revision`, or follows the latest if that is None. Safe to share among threads."""

    def __init__(self, engine: sa.Engine, revision: int | None = None) -> None:
        self.engine, self.revision = engine, revision
        self.assets = lru_cache(maxsize=16)(self._assets)
        self.config_row = lru_cache(maxsize=4)(self._config_row)
        self.stored_config = lru_cache(maxsize=4)(self._stored_config)

    def rows(self, query: sa.Executable) -> Sequence[Any]:
        return fetch(self.engine, query)

    def row(self, query: sa.Select[*tuple[Any, ...]]) -> Any:
        """The first row, or None."""
        return next(iter(self.rows(query.limit(1))), None)

    def visible(self, table: sa.FromClause) -> Condition:
        current = table.c.superseded.is_(None)
        if self.revision is None:
            return current
        return (table.c.revision <= self.revision) & (
            current | (table.c.superseded > self.revision)
        )

    def select(
        self, table: sa.Table, first: date | None = None, last: date | None = None, *columns: Any
    ) -> sa.Select[Any]:
        """The rows that hold in this view, from `first` to `last` inclusive."""
        query = sa.select(*columns or [table]).select_from(table)
        return query.where(self.visible(table), between(table, first, last))

    def last_revision(self, known_at: datetime | None = None) -> Revision | None:
        table = tables.revisions
        query = table.select().order_by(table.c.id.desc())
        if self.revision is not None:
            query = query.where(table.c.id <= self.revision)
        if known_at is not None:
            query = query.where(table.c.recorded_at <= known_at)
        row = self.row(query)
        return row and Revision(*row)

    def last_day(self) -> date | None:
        """The journal's last day, be it a holiday."""
        day = tables.days.c.day
        row = self.row(self.select(tables.days, None, None, day).order_by(day.desc()))
        return row.day if row else None

    def day_configs(self, first: date | None = None, last: date | None = None) -> dict[date, str]:
        """The id of the config under which each journal day was computed, in order."""
        day, config = tables.days.c["day", "config"]
        return dict(self.rows(self.select(tables.days, first, last, day, config).order_by(day)))

    def journal(self, first: date | None = None, last: date | None = None) -> Iterator[Entry]:
        return self._entries(tables.journal, self.select(tables.journal, first, last))

    def closing_prices(self, first: date | None, last: date | None) -> Iterator[Entry]:
        table = tables.closes
        return self._entries(table, table.select().where(between(table, first, last)))

    def _entries(self, table: sa.Table, query: sa.Select[Any]) -> Iterator[Entry]:
        page = query = query.order_by(table.c.day).limit(_PAGE_DAYS)
        while True:
            rows = self.rows(page)
            for row in rows:
                data = unpack(row.data, f"{table.name} entry for {row.day}")
                yield Entry(row.day, self.assets(row.universe), **data)
            if len(rows) < _PAGE_DAYS:
                return
            page = query.where(table.c.day > rows[-1].day)

    def by_id(self, table: sa.Table, key: str) -> Any:
        return self.row(table.select().where(table.c.id == key))

    def _assets(self, universe: str) -> tuple[str, ...]:
        row = self.by_id(tables.universes, universe)
        if row is None or json_digest(row.assets) != universe:
            raise DamagedError(f"list of assets {universe}")
        return tuple(row.assets)

    def _config_row(self, key: str) -> Any:
        """Its `algorithm` and `settings`, as stored."""
        row = self.by_id(tables.configs, key)
        if row is None or json_digest([row.algorithm, row.settings]) != key:
            raise DamagedError(f"config {key}")
        return row

    def _stored_config(self, key: str) -> "Config":
        from pydantic import ValidationError

        from eigenwatch.config import Config

        try:
            return Config.model_validate(self.config_row(key).settings)
        except ValidationError as error:
            setting = ".".join(map(str, error.errors()[0]["loc"]))
            raise InputError(
                f"This version of eigenwatch cannot use the database's setting {setting}. "
                "Recompute from the journal with `eigenwatch replay --rebuild --config FILE`, "
                "where the file names the models."
            ) from None
