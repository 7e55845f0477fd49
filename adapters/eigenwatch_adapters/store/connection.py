"""Reaching SQLite or PostgreSQL, and the lock that admits one writer."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from eigenwatch.errors import InputError
from eigenwatch_adapters.errors import BusyError, UnavailableError
from eigenwatch_adapters.json_text import to_json

Row = dict[str, Any]

_BUSY_SECONDS = 600  # a rebalance may have to wait for a long correction to commit
_LOCK_SECONDS = 1  # a killed writer's server session takes a moment to end
_SQLITE_PRAGMAS = (
    "page_size = 32768",  # applies to a new file only
    "synchronous = FULL",
    "secure_delete = OFF",  # some builds would write zeros over each dropped checkpoint
    "wal_autocheckpoint = 128",  # pages; a longer log would now and then hold up a live day
    "cache_size = -32768",
    "journal_size_limit = 67108864",
)


class Location:
    """A database, given as a path or a URL. Printing it shows no password."""

    def __init__(self, db: str | Path) -> None:
        self.url = _parse(str(db))
        is_file = self.url.get_backend_name() == "sqlite"
        self.path = Path(self.url.database or "").expanduser().resolve() if is_file else None

    def __str__(self) -> str:
        return str(self.url.database if self.path else self.url.set(query={}))

    def connect(self, *, create: bool = False) -> sa.Engine:
        engine = self._sqlite(self.path, create) if self.path else self._postgres()
        sa.event.listen(engine, "handle_error", self._explain)
        return engine

    def _sqlite(self, path: Path, create: bool) -> sa.Engine:
        if path.is_dir():
            raise InputError(f"{self} is a folder. Give --db the name of a file.")
        if not path.parent.is_dir():
            raise InputError(f"There is no folder for the database {self}. Create it first.")
        if not create and not path.exists():
            raise self.missing()

        def open_file() -> sqlite3.Connection:
            connection = sqlite3.connect(
                f"{path.as_uri()}?mode={'rwc' if create else 'rw'}",
                uri=True,
                timeout=_BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            for pragma in _SQLITE_PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
            return connection

        return sa.create_engine(
            "sqlite://",
            creator=open_file,
            json_serializer=to_json,
            poolclass=sa.QueuePool,
            max_overflow=-1,
        )

    def _postgres(self) -> sa.Engine:
        timeout = {} if "connect_timeout" in self.url.query else {"connect_timeout": 10}
        engine = sa.create_engine(
            self.url,
            json_serializer=to_json,
            pool_pre_ping=True,
            max_overflow=20,
            connect_args=timeout,
        )
        sa.event.listen(engine, "before_cursor_execute", _choose_format)
        return engine

    def _explain(self, context: sa.engine.ExceptionContext) -> None:
        if context.is_pre_ping or not isinstance(context.sqlalchemy_exception, sa.exc.DBAPIError):
            return
        error = context.original_exception
        if getattr(error, "sqlite_errorname", None) == "SQLITE_NOTADB":
            raise InputError(f"{self} is not a database. Give --db another file.")
        reason = str(error).partition("\n")[0].rstrip(".")
        raise UnavailableError(f"The database {self} failed: {reason}.")

    def missing(self) -> InputError:
        return InputError(
            f"There is no eigenwatch database at {self}. "
            "Start one with `eigenwatch replay FILE`, or name another with --db."
        )


def _parse(text: str) -> sa.URL:
    if "://" not in text:
        url = sa.URL.create("sqlite", database=text)
    else:
        try:
            url = sa.make_url(text)
        except (sa.exc.ArgumentError, ValueError):
            url = sa.URL.create("unreadable")
    # An "@" in the host is the tail of an unescaped password, which errors would then show.
    if url.get_backend_name() in {"postgres", "postgresql"} and "@" not in (url.host or ""):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in {None, "", ":memory:"}:
        return url
    raise InputError(
        "The database must be a SQLite file, or a URL such as postgresql://user@host:5432/name "
        "with any special characters percent-encoded."
    )


def _choose_format(connection: sa.Connection, cursor: Any, *_: Any) -> None:
    """In PostgreSQL's text format an array travels as hex, at twice the size."""
    if connection.get_execution_options().get("binary"):
        cursor.format = type(cursor.format).BINARY


def fetch(engine: sa.Engine, query: sa.Executable) -> Sequence[Any]:
    with engine.connect() as connection:
        return connection.execution_options(binary=True).execute(query).all()


def begin(connection: sa.Connection) -> None:
    if connection.dialect.name == "sqlite":
        # Taking the write lock first means waiting for it, where taking it later could fail.
        connection.exec_driver_sql("BEGIN IMMEDIATE")


@contextmanager
def transaction(engine: sa.Engine) -> Iterator[sa.Connection]:
    with engine.begin() as connection:
        begin(connection)
        yield connection


def insert(connection: sa.Connection, table: sa.Table, rows: Sequence[Row]) -> None:
    if rows:
        connection.execute(table.insert(), rows)


def insert_new(connection: sa.Connection, table: sa.Table, rows: Sequence[Row]) -> None:
    """Inserts the rows whose keys are not there yet."""
    if rows:
        connection.execute(_dialect_insert(connection, table).on_conflict_do_nothing(), rows)


def upsert(connection: sa.Connection, table: sa.Table, rows: Sequence[Row]) -> None:
    """Inserts the rows or overwrites those with their keys, unless their `data` is the same."""
    if rows:
        statement = _dialect_insert(connection, table)
        new = statement.excluded
        update = statement.on_conflict_do_update(
            index_elements=list(table.primary_key),
            set_={column.name: new[column.name] for column in table.c if not column.primary_key},
            where=table.c.data != new.data if "data" in table.c else None,
        )
        connection.execute(update, rows)


def _dialect_insert(connection: sa.Connection, table: sa.Table) -> Any:
    return import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table)


@contextmanager
def sole_writer(location: Location, engine: sa.Engine) -> Iterator[sa.Connection]:
    """A connection for the one process that advances the engine. The lock dies with it."""
    taken = BusyError(
        f"Another process is already ingesting into {location}. Wait for it to end or stop it; "
        "reading and rebalancing work beside it."
    )
    if location.path:
        with _locked_file(location, taken), engine.connect() as connection:
            yield connection
        return
    with engine.connect() as connection:
        try:
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{_LOCK_SECONDS}s'")
            try:
                connection.exec_driver_sql(
                    "SELECT pg_advisory_lock(hashtext('eigenwatch'), hashtext(current_schema()))"
                )
            except UnavailableError as error:
                if getattr(error.__cause__, "sqlstate", None) == "55P03":  # lock_not_available
                    raise taken from None
                raise
            connection.commit()
            yield connection
        finally:
            connection.invalidate()  # back in the pool, it would go on holding the lock


@contextmanager
def _locked_file(location: Location, taken: InputError) -> Iterator[None]:
    """SQLite's own locking, on an empty file beside the database, works on every platform."""
    try:
        lock = sqlite3.connect(
            f"{location.path}.lock", timeout=0, isolation_level=None, check_same_thread=False
        )
    except sqlite3.OperationalError:
        raise InputError(f"Cannot write in the folder of {location}.") from None
    with closing(lock):
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise taken from None
            raise UnavailableError(f"Cannot lock the database {location}: {error}.") from None
        yield
