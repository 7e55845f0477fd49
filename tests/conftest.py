"""Fresh databases, and the command line run in this process."""

import os
import uuid
from typing import NamedTuple

import pytest
import sqlalchemy as sa
from hypothesis import settings

from eigenwatch_adapters.cli import main

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")

POSTGRES = os.environ.get("EIGENWATCH_TEST_POSTGRES", "postgresql+psycopg://127.0.0.1:5432/test")


@pytest.fixture(autouse=True)
def no_real_database(monkeypatch):
    monkeypatch.delenv("EIGENWATCH_DB", raising=False)


@pytest.fixture(scope="session")
def postgres_server():
    server = sa.create_engine(
        POSTGRES, isolation_level="AUTOCOMMIT", connect_args={"connect_timeout": 5}
    )
    try:
        server.connect().close()
    except sa.exc.OperationalError:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(f"No PostgreSQL at {server.url}; set EIGENWATCH_TEST_POSTGRES to use another.")
    yield server
    server.dispose()


@pytest.fixture
def new_postgres_db(postgres_server):
    """Makes URLs that each lead to an empty schema of their own."""
    schemas = []

    def new():
        schemas.append(f"test_{uuid.uuid4().hex}")
        with postgres_server.connect() as connection:
            connection.exec_driver_sql(f"CREATE SCHEMA {schemas[-1]}")
        url = postgres_server.url.update_query_dict({"options": f"-csearch_path={schemas[-1]}"})
        return url.render_as_string(hide_password=False)

    yield new
    with postgres_server.connect() as connection:
        for schema in schemas:
            connection.exec_driver_sql(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture
def postgres_db(new_postgres_db):
    return new_postgres_db()


@pytest.fixture
def sqlite_db(tmp_path):
    return str(tmp_path / "eigenwatch.db")


@pytest.fixture(params=["sqlite", "postgres"])
def db(request):
    """A value for `--db`, once for each kind of database."""
    return request.getfixturevalue(f"{request.param}_db")


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capfd, monkeypatch, tmp_path):
    """Runs `eigenwatch` with the given arguments in the test's own folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Outcome(ended.value.code or 0, *capfd.readouterr())

    return run
