"""Read access to everything that has been published."""

import copy
import math
from collections.abc import Iterator
from datetime import UTC, date, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sqlalchemy as sa

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError
from eigenwatch.events import Rebalanced
from eigenwatch.snapshot import Cleaning
from eigenwatch_adapters.errors import DamagedError
from eigenwatch_adapters.sources.panel import Panel
from eigenwatch_adapters.store import alerts, rebalances, tables
from eigenwatch_adapters.store.connection import Location
from eigenwatch_adapters.store.forecasts import snapshot_parts, unpack_cleaning
from eigenwatch_adapters.store.journal import as_panel, is_empty
from eigenwatch_adapters.store.records import (
    Series,
    Status,
    StoredAlert,
    StoredRebalance,
    StoredSnapshot,
)
from eigenwatch_adapters.store.schema import require_current
from eigenwatch_adapters.store.status import read_status
from eigenwatch_adapters.store.view import View

if TYPE_CHECKING:
    from eigenwatch.config import Config


def open_database(db: str | Path = "eigenwatch.db", known_at: datetime | None = None) -> "Database":
    """Opens a SQLite file or a PostgreSQL URL for reading, beside any running writer.

    With `known_at`, it shows what had been published by then; a time with no zone is local.
    """
    location = Location(db)
    database = Database(location.connect())
    try:
        require_current(location, database.engine)
        return database if known_at is None else database.at(known_at)
    except BaseException:
        database.close()
        raise


class Database(View):
    """Date ranges include both ends, and an end left out is open."""

    def __init__(self, engine: sa.Engine) -> None:
        super().__init__(engine)
        self.known_at: datetime | None = None
        self.cleaning = lru_cache(maxsize=2)(self._cleaning)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.engine.dispose()

    def at(self, known_at: datetime | None = None) -> Self:
        """A view that stays as the database was at `known_at`, or as it is now."""
        if known_at is None and self.revision is not None:
            return self
        view, revision = copy.copy(self), self.last_revision(known_at)
        if known_at and not revision:
            raise InputError(
                f"Nothing had been published by {known_at:%Y-%m-%d %H:%M:%S %Z}".rstrip()
                + ". That is the time of recording; to choose a trading day, use --as-of."
            )
        view.revision, view.known_at = revision.id if revision else 0, known_at
        return view

    def config(self) -> "Config":
        """The config last used, with its sectors and portfolios."""
        from eigenwatch.config import Config

        revision = self.last_revision()
        return self.stored_config(revision.config) if revision else Config()

    def models(self) -> list[str]:
        """The primary model comes first."""
        revision = self.last_revision()
        return list(self.config_row(revision.config).settings["models"]) if revision else []

    def _model(self, name: str | None) -> str:
        names = self.models()
        if name and names and name not in names:
            raise InputError(f"The database has no model {name}. It has {', '.join(names)}.")
        return name or next(iter(names), "")

    def status(self) -> Status:
        view = self.at()
        return read_status(view, view.models(), view.known_at)

    def trading_days(self, first: date | None = None, last: date | None = None) -> list[date]:
        day, holiday = tables.days.c["day", "holiday"]
        query = self.select(tables.days, first, last, day).where(~holiday).order_by(day)
        return [row.day for row in self.rows(query)]

    def snapshot(self, as_of: date | None = None, model: str | None = None) -> StoredSnapshot:
        """The forecast made on the last trading day up to `as_of`, as the engine held it."""
        view, table = self.at(), tables.snapshots
        model = view._model(model)
        query = view.select(table, None, as_of).where(table.c.model == model)
        row = view.row(query.order_by(table.c.day.desc()))
        if row is None:
            raise view._no_snapshot(as_of, model)
        cleaning = self.cleaning(row.cleaning)
        if cleaning is None:
            self.cleaning.cache_clear()  # a rebuild may bring it back
            raise view._pruned(row.day, model)
        return StoredSnapshot(
            model=model,
            as_of=row.day,
            cleaning=cleaning,
            sample=partial(view._sample, row.day, model),
            revision=row.revision,
            digest=row.digest,
            **snapshot_parts(row),
        )

    def _cleaning(self, key: str) -> Cleaning | None:
        summary, matrix = self.by_id(tables.cleanings, key), self.by_id(tables.matrices, key)
        if summary is None:
            raise DamagedError(f"cleaning {key}")
        if matrix is None:
            return None
        assets = self.assets(summary.universe)
        return unpack_cleaning(assets, summary.data, matrix.data, f"cleaning of {summary.day}")

    def _sample(self, day: date, model: str) -> Array:
        from eigenwatch_adapters.store.playback import sample_covariance

        return sample_covariance(self, day, model)

    def _no_snapshot(self, as_of: date | None, model: str) -> InputError:
        table = tables.snapshots
        query = self.select(table, None, None, table.c.day).where(table.c.model == model)
        if first := self.row(query.order_by(table.c.day)):
            return InputError(f"There is no snapshot by {as_of}. The first is of {first.day}.")
        return InputError(
            f"There is no snapshot yet: the database holds {len(self.trading_days())} trading "
            "days, and snapshots start by day 60. Replay more history."
        )

    def _pruned(self, day: date, model: str) -> InputError:
        table = tables.snapshots
        kept = self.select(table, None, None, table.c.day).where(
            table.c.model == model, table.c.cleaning.in_(sa.select(tables.matrices.c.id))
        )
        days = [row.day for row in self.rows(kept)]
        nearest = min(days, key=lambda other: abs(other - day), default="none")
        return InputError(
            f"The matrix for {day} has been pruned. The nearest day kept is {nearest}; "
            "`eigenwatch replay --rebuild` recomputes the rest from the journal."
        )

    def health(
        self, model: str | None = None, first: date | None = None, last: date | None = None
    ) -> Series:
        """The figures named in `tables.HEALTH`, for each day with a snapshot."""
        table = tables.snapshots
        query = self.select(table, first, last, *table.c["day", *tables.HEALTH])
        rows = self.rows(query.where(table.c.model == self._model(model)).order_by(table.c.day))
        values = np.array([row[1:] for row in rows], dtype=float).reshape(-1, len(tables.HEALTH))
        days = tuple(row.day for row in rows)
        return Series(days, dict(zip(tables.HEALTH, values.T, strict=True)))

    def subjects(self) -> list[str]:
        """What has measures: "stability" and "portfolio:NAME"."""
        query = self.select(tables.measures, None, None, tables.measures.c.subject).distinct()
        return sorted(row.subject for row in self.rows(query))

    def measures(self, subject: str, first: date | None = None, last: date | None = None) -> Series:
        table = tables.measures
        query = self.select(table, first, last, *table.c["day", "name", "value"])
        figures: dict[str, dict[date, float]] = {}
        for day, name, value in self.rows(query.where(table.c.subject == subject)):
            figures.setdefault(name, {})[day] = value
        days = tuple(sorted(set().union(*figures.values())))
        values = {
            name: np.array([figures[name].get(day, math.nan) for day in days])
            for name in sorted(figures)
        }
        return Series(days, values)

    def alerts(
        self,
        first: date | None = None,
        last: date | None = None,
        *,
        kind: str | None = None,
        asset: str | None = None,
        open_only: bool = False,
    ) -> list[StoredAlert]:
        """Oldest first, by the day that they opened. `kind` may be a family, such as "data"."""
        found = alerts.read(self, first, last, kind=kind, open_only=open_only)
        return [alert for alert in found if asset is None or asset in alert.assets]

    def alert(self, alert_id: str) -> StoredAlert | None:
        return next(iter(alerts.read(self, alert_id=alert_id)), None)

    def rebalances(
        self,
        name: str | None = None,
        first: date | None = None,
        last: date | None = None,
        *,
        limit: int | None = None,
    ) -> list[StoredRebalance]:
        """As issued, oldest first. `limit` keeps the latest."""
        return rebalances.read(self, self.known_at, name, first, last, limit)

    def record_rebalance(
        self, event: Rebalanced, snapshot: StoredSnapshot, inputs: dict[str, Any] | None = None
    ) -> int:
        """Stores a rebalance made outside the engine, with any JSON `inputs`; returns its id."""
        return rebalances.record(self.engine, event, snapshot, inputs or {}, datetime.now(UTC))

    def returns(self, first: date | None = None, last: date | None = None) -> Panel:
        """The journal, holidays included, with assets sorted by name."""
        return as_panel(list(self.at().journal(first, last)))

    def closes(self, first: date, last: date) -> Iterator[tuple[date, tuple[str, ...], Array]]:
        """The latest closes received, if the feed quotes prices."""
        entries = self.closing_prices(first, last)
        return ((entry.day, entry.assets, entry.values) for entry in entries if not is_empty(entry))

    def memo(self, name: str) -> Any:
        """The JSON value that a source last saved under this name, or None."""
        row = self.row(tables.memos.select().where(tables.memos.c.name == name))
        return row and row.value

    def feed_memo(self) -> dict[str, Any] | None:
        memo: dict[str, Any] | None = self.memo("feed")
        return memo
