"""Locks, formats and failures, on real SQLite and PostgreSQL."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from eigenwatch import InputError
from eigenwatch_adapters import open_database
from eigenwatch_adapters.errors import UnavailableError
from eigenwatch_adapters.runner import Runner
from eigenwatch_adapters.store import schema, tables
from eigenwatch_adapters.store.connection import Location, transaction
from eigenwatch_adapters.store.verification import damage
from eigenwatch_adapters.store.writer import Writer
from tests.store import make_fixture
from tests.store.support import DAYS, Clock, days, ingest


def execute(db, statement):
    engine = Location(db).connect(create=True)
    with transaction(engine) as connection:
        connection.exec_driver_sql(statement)
    engine.dispose()


def test_the_migrations_build_the_declared_tables(db):
    with Runner(db) as runner, runner.database.engine.connect() as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table": schema.VERSION_TABLE}
        )
        assert compare_metadata(context, tables.metadata) == []
    head = ScriptDirectory.from_config(schema.alembic_config()).get_current_head()
    assert head == str(schema.FORMAT)


def test_a_format_1_database_still_reads_and_carries_on(tmp_path):
    db = tmp_path / "old.db"
    db.write_bytes(gzip.decompress(make_fixture.DATABASE.read_bytes()))
    engine = Location(db).connect()
    Writer(Location(db), engine, Clock(DAYS[0])).close()  # migrates
    with open_database(db) as database:
        assert make_fixture.summary(database) == json.loads(make_fixture.SUMMARY.read_text())
        assert list(damage(database)) == []
    with Runner(db, make_fixture.SETTINGS, rebuild=True) as runner:
        assert runner.start().recomputed == 70
    engine.dispose()


def test_a_second_writer_is_refused_until_the_first_has_closed(db):
    with Runner(db) as first:
        first.ingest(days(0, 5))
        with pytest.raises(InputError, match="Another process is already ingesting"):
            Runner(db)
        assert first.ingest(days(5, 6)).added == [DAYS[5]]
    assert ingest(db, days(0, 7)).added == [DAYS[6]]


def test_a_killed_writer_leaves_no_lock(db):
    code = "import sys; from eigenwatch_adapters.runner import Runner\n"
    code += "runner = Runner(sys.argv[1]); print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, db], **pipes) as writer:
        writer.stdout.readline()
        with pytest.raises(InputError, match="already ingesting"):
            Runner(db)
        writer.kill()
    assert len(ingest(db, days(0, 3)).added) == 3


def test_a_writer_that_lost_its_connection_takes_the_lock_again(postgres_db, postgres_server):
    def cut_off(runner):
        backend = runner._writer._connection.connection.dbapi_connection.info.backend_pid
        with postgres_server.connect() as connection:
            connection.execute(sa.select(sa.func.pg_terminate_backend(backend, 5000)))

    with Runner(postgres_db) as runner:
        runner.ingest(days(0, 5))
        cut_off(runner)
        with Runner(postgres_db) as other:
            other.ingest(days(5, 8))
            with pytest.raises(InputError, match="already ingesting"):
                runner.ingest(days(0, 10))
        assert runner.ingest(days(0, 10)).added == list(DAYS[8:10])
        cut_off(runner)
        assert runner.ingest(days(10, 11)).added == [DAYS[10]]
        with pytest.raises(InputError, match="already ingesting"):
            Runner(postgres_db)


def test_a_newer_database_is_refused_untouched(db):
    ingest(db, days(0, 5))
    execute(db, f"UPDATE {schema.VERSION_TABLE} SET version_num = '{schema.FORMAT + 1}'")
    path = Location(db).path
    before = path and path.read_bytes()
    for opener in (Runner, open_database):
        with pytest.raises(InputError, match="newer version of eigenwatch"):
            opener(db)
    assert before == (path and path.read_bytes())


def test_another_applications_tables_are_left_alone(db):
    execute(db, "CREATE TABLE alerts (mine INTEGER)")
    with pytest.raises(InputError, match="another application's table named alerts"):
        Runner(db)


def test_reading_creates_nothing(db, tmp_path):
    with pytest.raises(InputError, match="no eigenwatch database"):
        open_database(db)
    with pytest.raises(InputError, match="no eigenwatch database"):
        Runner(db, create=False)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("db", "message"),
    [
        ("returns.csv", "is not a database"),
        (".", "is a folder"),
        ("nowhere/a.db", "no folder"),
        ("", "must be a SQLite file"),
        ("mysql://user@host/name", "must be a SQLite file"),
    ],
)
def test_what_is_no_database_is_named(tmp_path, monkeypatch, db, message):
    monkeypatch.chdir(tmp_path)
    Path("returns.csv").write_text("date,A\n" * 100)
    with pytest.raises(InputError, match=message):
        Runner(db)
    assert [path.name for path in tmp_path.iterdir()] == ["returns.csv"]


@pytest.mark.parametrize("name", ["a b#1?%41.db", "sqlite:///by-url.db"])
def test_odd_file_names_are_taken_literally(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    ingest(name, days(0, 2))
    assert Path(name.removeprefix("sqlite:///")).exists()


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@/name?host={folder}",
        "postgres://me@/name?host={folder}&password=hunter2",
        "postgresql://me:x@hunter2@/name?host={folder}",
        "postgresql://me:hunter2/name?host={folder}",
    ],
)
def test_no_error_shows_a_password(tmp_path, url):
    with pytest.raises((InputError, UnavailableError)) as caught:
        open_database(url.format(folder=tmp_path))  # a socket folder with no server in it
    assert "hunter2" not in str(caught.value)
