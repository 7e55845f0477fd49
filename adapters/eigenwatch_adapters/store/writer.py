"""The one connection that publishes."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from datetime import date, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from eigenwatch_adapters.errors import UnavailableError
from eigenwatch_adapters.store import schema, tables
from eigenwatch_adapters.store.batch import Batch
from eigenwatch_adapters.store.connection import (
    Location,
    begin,
    insert,
    insert_new,
    sole_writer,
    upsert,
)
from eigenwatch_adapters.store.records import Revision

_RECOMPUTED = (tables.days, tables.snapshots, tables.measures, tables.alerts, tables.alert_ends)
_WRITE_WITH = {
    tables.configs: insert_new,
    tables.universes: insert_new,
    tables.outbox: insert_new,
    tables.closes: upsert,
    tables.memos: upsert,
    tables.cleanings: upsert,  # differs under the same id only if damaged, and so gets repaired
    tables.matrices: upsert,
}
_TICK = timedelta(microseconds=1)


class Writer:
    """Writes in a thread, so that the next batch is computed meanwhile.

    One job runs at a time, and its error is raised by the next call. Everything written between
    two commits makes one revision.
    """

    def __init__(self, location: Location, engine: sa.Engine, clock: Callable[[], datetime]):
        self._location, self._engine, self._clock = location, engine, clock
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="eigenwatch-writer")
        self._job: Future[None] | None = None
        self._lock = ExitStack()
        self.head: Revision | None = None  # as of the last `claim` or commit
        self._take_lock()

    def _take_lock(self) -> None:
        self._lock.close()
        location, engine = self._location, self._engine
        schema.stored_format(location, engine)  # a newer database is refused untouched
        with ExitStack() as lock:
            connection = lock.enter_context(sole_writer(location, engine))
            if schema.stored_format(location, engine) != schema.FORMAT:
                schema.migrate(connection)
            self._connection, self._lock = connection, lock.pop_all()

    def claim(self) -> bool:
        """Makes sure of the lock, and tells whether the head is still where we left it."""
        known = self.head
        try:
            self._read_head()
        except UnavailableError:
            if self._location.path:
                raise
            self._take_lock()  # PostgreSQL's lock ends with the connection
            self._read_head()
        return self.head == known

    def _read_head(self) -> None:
        if self._connection.closed or self._connection.invalidated:
            raise UnavailableError(f"The connection to {self._location} was lost.")
        query = tables.revisions.select().order_by(tables.revisions.c.id.desc()).limit(1)
        with self._connection.begin():
            row = self._connection.execute(query).first()
        self.head = Revision(*row) if row else None

    def close(self) -> None:
        self.abort()
        self._thread.shutdown()
        self._lock.close()

    def finish(self) -> None:
        """Waits for the job under way."""
        if self._job:
            self._job.result()

    def abort(self) -> None:
        if self._job:
            wait([self._job])
            self._job = None
        with suppress(UnavailableError):
            self._connection.rollback()

    def _submit(self, work: Callable[..., None], *arguments: Any) -> None:
        def in_transaction() -> None:
            if not self._connection.in_transaction():
                self._connection.begin()
                begin(self._connection)
            work(*arguments)

        self.finish()
        self._job = self._thread.submit(in_transaction)

    @property
    def _next(self) -> int:
        return self.head.id + 1 if self.head else 1

    def supersede(self, first: date, journal_days: list[date]) -> None:
        """Retires these days' entries and all that was computed from `first` on."""
        self._submit(self._supersede, first, journal_days)

    def write(self, batch: Batch) -> None:
        self._submit(lambda: self._write(batch, self._next))

    def commit(
        self, batch: Batch, reason: str, config: str, first: date | None, last: date | None
    ) -> None:
        self._submit(self._commit, batch, reason, config, first, last)

    def commit_quietly(self, batch: Batch) -> None:
        """For closes, memos and checkpoints, which publish nothing and so make no revision."""
        self._submit(self._commit_quietly, batch)

    def _supersede(self, first: date, journal_days: list[date]) -> None:
        def retire(table: sa.Table) -> sa.Update:
            current = table.update().where(table.c.superseded.is_(None))
            return current.values(superseded=self._next)

        for table in _RECOMPUTED:
            update = retire(table).where(table.c.day >= first)
            self._connection.execute(
                update.where(~table.c.external) if "external" in table.c else update
            )
        outdated = tables.checkpoints.c.day >= first
        self._connection.execute(tables.checkpoints.delete().where(outdated))
        one_entry = retire(tables.journal).where(tables.journal.c.day == sa.bindparam("changed"))
        if journal_days:
            self._connection.execute(one_entry, [{"changed": day} for day in journal_days])

    def _write(self, batch: Batch, revision: int) -> None:
        for checkpoint in batch.checkpoints:
            checkpoint.save(self._connection, revision)
        for table, rows in batch.rows.items():
            if "revision" in table.c:
                for row in rows:
                    row["revision"] = revision
            _WRITE_WITH.get(table, insert)(self._connection, table, rows)

    def _commit(
        self, batch: Batch, reason: str, config: str, first: date | None, last: date | None
    ) -> None:
        self._write(batch, self._next)
        # Revisions stay in order of time even if the clock is set back.
        now = max(self._clock(), self.head.recorded_at + _TICK) if self.head else self._clock()
        revision = Revision(self._next, now, reason, config, first, last)
        insert(self._connection, tables.revisions, [vars(revision)])
        self._connection.commit()
        self.head = revision

    def _commit_quietly(self, batch: Batch) -> None:
        self._write(batch, self._next - 1)
        self._connection.commit()
