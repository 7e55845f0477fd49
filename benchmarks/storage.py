"""What the database adds: replay, a live day, a restart, and the commands that read."""

import itertools
import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import sqlalchemy as sa
from squeeze_kernel import SqueezeKernel
from threadpoolctl import threadpool_limits

from benchmarks.harness import Comparison, compare, seconds
from eigenwatch import Engine
from eigenwatch_adapters import open_database
from eigenwatch_adapters.runner import Runner
from eigenwatch_adapters.sources.panel import Panel
from eigenwatch_adapters.sources.simulated import simulate_market

POSTGRES = os.environ.get("EIGENWATCH_TEST_POSTGRES", "postgresql+psycopg://127.0.0.1:5432/test")
COMMAND = [sys.executable, "-c", "from eigenwatch_adapters.cli import main; main()"]
LONG_HISTORY = 6000  # 24 years


def cases() -> Iterator[Comparison]:
    for assets, days in [(20, 3000), (500, 1000), (3000, 100)]:
        yield from _replays(simulate_market(assets, days).panel)
    yield from _beside_squeeze_kernel(simulate_market(491, 500).panel)
    with tempfile.TemporaryDirectory() as folder:
        yield from _long_history(Path(folder))


def _in_memory(panel: Panel) -> None:
    engine = Engine()
    for day, returns in zip(panel.days, panel.returns, strict=True):
        engine.ingest(day, returns, panel.assets)


def _replay(db: str | Path, panel: Panel) -> None:
    with Runner(db) as runner:
        runner.ingest(panel)


@contextmanager
def _sqlite_files() -> Iterator[Callable[[], str]]:
    numbers = itertools.count()
    with tempfile.TemporaryDirectory() as folder:
        yield lambda: f"{folder}/{next(numbers)}.db"


@contextmanager
def _postgres_schemas() -> Iterator[Callable[[], str]]:
    server, schemas = sa.create_engine(POSTGRES, isolation_level="AUTOCOMMIT"), []
    with server.connect() as connection:

        def new() -> str:
            schemas.append(f"bench_{uuid.uuid4().hex}")
            connection.exec_driver_sql(f"CREATE SCHEMA {schemas[-1]}")
            url = server.url.update_query_dict({"options": f"-csearch_path={schemas[-1]}"})
            return url.render_as_string(hide_password=False)

        try:
            yield new
        finally:
            for schema in schemas:
                connection.exec_driver_sql(f"DROP SCHEMA {schema} CASCADE")


def _replays(panel: Panel) -> Iterator[Comparison]:
    size = len(panel.assets)
    for name, databases, limit in [
        ("SQLite", _sqlite_files, 1.5),
        ("PostgreSQL", _postgres_schemas, 2.0),
    ]:
        try:
            with databases() as new:
                yield compare(
                    f"replay to {name}, a day, N = {size}",
                    lambda: _replay(new(), panel),
                    "the same days in memory",
                    partial(_in_memory, panel),
                    at_most=limit,
                    rounds=1 if size > 1000 else 3,
                    per=len(panel.days),
                )
        except sa.exc.OperationalError:
            print(f"Skipping {name}: no server at {sa.make_url(POSTGRES)}", file=sys.stderr)


def _beside_squeeze_kernel(panel: Panel) -> Iterator[Comparison]:
    def peer() -> None:
        model = SqueezeKernel()
        with threadpool_limits(1):  # its fastest
            for row, returns in enumerate(panel.returns, 1):
                model.update(returns)
                if row % 5 == 0:
                    model.covariance()

    with _sqlite_files() as new:
        yield compare(
            f"replay to SQLite, a day, N = {len(panel.assets)}",
            lambda: _replay(new(), panel),
            "squeeze-kernel in memory",
            peer,
            at_most=0.5,
            rounds=2,
            per=len(panel.days),
        )


def _long_history(folder: Path) -> Iterator[Comparison]:
    db, live = folder / "long.db", 79  # ends just short of a checkpoint: the slowest restart
    panel = simulate_market(500, LONG_HISTORY + live).panel
    tenth = seconds(lambda: _replay(folder / "short.db", panel.rows(slice(LONG_HISTORY // 10))))
    whole = seconds(lambda: _replay(db, panel.rows(slice(LONG_HISTORY))))
    yield Comparison("replay of 24 years, N = 500", "a tenth of them", whole, tenth, 11)

    matrix = np.corrcoef(panel.returns[-1000:], rowvar=False)
    eigh = min(seconds(partial(np.linalg.eigh, matrix)) for _ in range(5))
    with Runner(db) as runner, open_database(db) as reader:
        runner.start()

        def commit_and_read(row: int) -> None:
            runner.ingest(panel.rows(slice(row, row + 1)))
            assert reader.snapshot().as_of == panel.days[row]

        times = [seconds(partial(commit_and_read, LONG_HISTORY + row)) for row in range(live)]
    for name, time in [("mean", np.mean(times)), ("slowest", max(times))]:
        yield Comparison(f"a live day committed and read, {name}, N = 500", "eigh", time, eigh, 3)

    book = folder / "book.csv"
    book.write_text("asset,weight\n" + "".join(f"{asset},0.002\n" for asset in panel.assets))
    for arguments, budget in [
        (["--help"], 0.3),
        (["status", "--db", db], 1.0),
        (["alerts", "--db", db], 1.0),
        (["export", "covariance", "--db", db, "-o", folder / "out.csv"], 1.0),
        (["risk", book, "--db", db], 1.0),
        (["replay", "--db", db], 2.0),  # with no file, this is a restart
    ]:
        run = partial(subprocess.run, [*COMMAND, *arguments], check=True, capture_output=True)
        name = "a restart" if arguments[0] == "replay" else f"eigenwatch {arguments[0]}"
        best = min(seconds(run) for _ in range(3))
        yield Comparison(f"{name}, 24 years, N = 500", f"a budget of {budget} s", best, budget, 1)
