"""Kills the service at random moments, restarts its database and broker, and fills its disk.

After each fault, every acknowledged value must be stored. At the end, the database must match
that of an undisturbed run bit for bit. Linux only; it starts PostgreSQL and NATS of its own.

    python -m studies.chaos [--kills 200] [--seed 0] [--small-disk FOLDER]
"""

import argparse
import asyncio
import random
import resource
import shutil
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from eigenwatch_adapters import open_database
from eigenwatch_adapters.runner import Runner
from eigenwatch_adapters.service import open_days
from eigenwatch_adapters.service.intake import Intake
from eigenwatch_adapters.service.messages import Message
from eigenwatch_adapters.settings import load_settings
from eigenwatch_adapters.sources.panel import Panel
from eigenwatch_adapters.sources.simulated import simulate_market
from eigenwatch_adapters.store import tables
from studies.feeds import Feed, FolderFeed, HttpFeed, NatsFeed, Part, parts_of, published
from studies.processes import Nats, Postgres, Process, Server, wait_until

SOURCES = ("http", "nats", "folder")
_HISTORY = 60  # days replayed first, so that there are snapshots to lose
_SMALL_DISK = 512 << 20
_CONFIG = """
notify_days = 36500
[schedule]
grace_seconds = 3600
[portfolios.book]
positions = {{ A000 = 0.5, A001 = 0.5 }}
max_volatility = 0.01
{books}
[rebalances.weekly]
every = "weekly"
[notify.bus]
url = "{nats}/alerts"
{source}
"""
# Limits near the usual volatility, so that alerts keep opening and closing.
_BOOKS = "\n".join(
    f"[portfolios.b{n}]\npositions = {{ A00{n} = 1 }}\nmax_volatility = 0.2" for n in range(10)
)


class Trial:
    """One service with one feed, which sends all the while."""

    def __init__(self, server: Server, db: str, feed: Feed, chance: random.Random) -> None:
        self.server, self.db, self.feed, self._chance = server, db, feed, chance
        self._sending: Future[None]

    @contextmanager
    def feeding(self) -> Iterator[None]:
        feed, is_over = self.feed, False

        def send() -> None:
            while not is_over:
                feed.step(self.server)
                time.sleep(0.002 if isinstance(feed, HttpFeed) and self.server.is_up() else 0.02)

        with ThreadPoolExecutor(1) as pool:
            self._sending = pool.submit(send)
            try:
                yield
                feed.last = feed.sent + 5
                self._wait_for(feed.last)
            finally:
                is_over = True

    def _wait_for(self, count: int) -> None:
        wait_until(lambda: self.feed.acknowledged >= count or self._sending.done(), "progress")
        if self._sending.done():
            self._sending.result()

    def work(self, parts: int = 1) -> None:
        """Returns at a random moment, once the service has got on by this much."""
        self._wait_for(self.feed.acknowledged + parts)
        time.sleep(self._chance.uniform(0, 0.15))

    def kill(self, while_starting: bool) -> None:
        if while_starting:
            time.sleep(self._chance.uniform(0, 1.5))
        else:
            self.work()
        assert self.server.kill() == -signal.SIGKILL, "The service had died by itself."
        self.check_acknowledged()
        self.server.launch()

    def outlive(self, fault: Any) -> None:
        """The same process must carry on once the fault has passed."""
        self.work()
        with fault:
            time.sleep(0.5)
            before = self.feed.acknowledged
            time.sleep(1.5)
            # Only a repeat needs no write, and there is never more than one in a row.
            assert self.feed.acknowledged <= before + 1, "The fault had no effect."
            assert self.server.call("/health")[0] == 200
        self.work(3)
        self.check_acknowledged()

    def check_acknowledged(self) -> None:
        count = self.feed.acknowledged
        with open_database(self.db) as database:
            waiting = open_days.load(database)
            panel = open_days.overlay(waiting, database.returns())
        stored = {
            (day, asset): value
            for day, row in zip(panel.days, panel.returns.tolist(), strict=True)
            for asset, value in zip(panel.assets, row, strict=True)
        }
        later = _cells(self.feed.parts[count : self.feed.sent])
        for cell, value in _cells(self.feed.parts[:count]).items():
            assert stored.get(cell) in (value, later.get(cell, value)), f"{cell} was lost."


def _cells(parts: list[Part]) -> dict[tuple[date, str], float]:
    return {(part.day, asset): value for part in parts for asset, value in part.returns.items()}


@contextmanager
def _down(process: Process) -> Iterator[None]:
    process.kill()
    yield
    process.start()


@contextmanager
def _no_room_to_write(server: Server) -> Iterator[None]:
    pid, size = server.child.pid, resource.RLIMIT_FSIZE
    usual = resource.prlimit(pid, size)
    resource.prlimit(pid, size, (0, usual[1]))
    yield
    resource.prlimit(pid, size, usual)


@contextmanager
def _filled(disk: Path, trial: Trial) -> Iterator[None]:
    with tempfile.TemporaryFile(dir=disk, buffering=0) as ballast:
        with suppress(OSError):
            while ballast.write(bytes(4096)):
                pass
        # SQLite reuses its log and its free pages for a while.
        wait_until(lambda: _is_stuck(trial.feed), "the database to outgrow its files")
        yield


def _is_stuck(feed: Feed) -> bool:
    before = feed.acknowledged
    time.sleep(1)
    return feed.acknowledged == before


def content(db: str | Path) -> dict[str, Any]:
    """A day stored twice would show as one more row in the journal's history."""
    with open_database(db) as database:
        panel, days = database.returns(), database.health().days
        return {
            "returns": (panel.days, panel.assets, np.nan_to_num(panel.returns).tobytes()),
            "journal rows": sorted(row.day for row in database.rows(tables.journal.select())),
            "open days": database.memo(open_days.MEMO),
            "forecasts": [database.snapshot(day).covariance.tobytes() for day in days],
            "alerts": database.alerts(),
            "notifications": sorted(row.id for row in database.rows(tables.outbox.select())),
            "rebalances": [(r.day, r.weights.tobytes()) for r in database.rebalances()],
        }


def _replay(db: str | Path, folder: Path, history: Panel) -> None:
    with Runner(db, load_settings(folder / "config.toml")) as runner:
        runner.ingest(history)


def _undisturbed(folder: Path, history: Panel, parts: list[Part]) -> dict[str, Any]:
    db = folder / "undisturbed.db"
    _replay(db, folder, history)
    with closing(Intake(db, load_settings(folder / "config.toml"))) as intake:
        for part in parts:
            intake.receive("http", Message("a part", part.json).read)
    return content(db)


def run(source: str, kills: int, folder: Path, seed: int = 0, disk: Path | None = None) -> str:
    """NATS feeds PostgreSQL, and both are restarted. The others feed SQLite, whose disk fills."""
    chance = random.Random(f"{source} {seed}")
    market = simulate_market(12, 1000 + 40 * kills, seed=seed).panel
    history = market.rows(slice(_HISTORY))
    parts = list(parts_of(market.rows(slice(_HISTORY, None)), chance))
    with ExitStack() as stack:
        broker = stack.enter_context(Nats(folder))
        faults: list[Callable[[], Any]]
        if source == "nats":
            postgres = stack.enter_context(Postgres(folder))
            db, feed = postgres.url, NatsFeed(parts, broker.url)
            faults = [lambda: _down(postgres), lambda: _down(broker)]
        else:
            home = stack.enter_context(tempfile.TemporaryDirectory(dir=disk or folder))
            db = f"{home}/chaos.db"
            feed = HttpFeed(parts) if source == "http" else FolderFeed(parts, folder / "in", db)
            faults = [lambda: _filled(disk, trial) if disk else _no_room_to_write(server)]
        config = _CONFIG.format(books=_BOOKS, nats=broker.url, source=feed.config)
        server = Server(folder, db, config)
        _replay(db, folder, history)
        trial = Trial(stack.enter_context(server), db, feed, chance)

        with trial.feeding():
            for number in range(kills):
                trial.kill(while_starting=number % 6 == 5)
            for fault in faults:
                trial.outlive(fault())
        with open_database(db) as database:
            wait_until(lambda: not database.status().undelivered_alerts, "the outbox to empty")
        assert server.kill(signal.SIGTERM) == 0, "SIGTERM did not stop the service cleanly."

        found, expected = content(db), _undisturbed(folder, history, parts[: feed.last])
        for name in expected:
            assert found[name] == expected[name], f"The {name} differ from an undisturbed run's."
        sent = {alert["id"] for alert in asyncio.run(published(f"{broker.url}/alerts"))}
        assert sent, "There were no alerts to lose."
        assert sent == set(expected["notifications"]), "An alert was not delivered."
    return (
        f"{source}: {kills} kills, {len(faults)} other faults, {feed.last} parts, "
        f"{len(found['returns'][0])} days, {len(found['rebalances'])} rebalances, "
        f"{len(sent)} alerts sent; identical to an undisturbed run"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--small-disk",
        type=Path,
        help="A file system of its own to fill, such as a tmpfs. Otherwise a file-size limit.",
    )
    given = parser.parse_args()
    if given.small_disk and shutil.disk_usage(given.small_disk).total > _SMALL_DISK:
        parser.error(f"--small-disk gets filled, so it may hold {_SMALL_DISK >> 20} MB at most")
    for index, source in enumerate(SOURCES):
        with tempfile.TemporaryDirectory() as folder:
            kills = len(range(index, given.kills, len(SOURCES)))
            print(run(source, kills, Path(folder), given.seed, given.small_disk), flush=True)


if __name__ == "__main__":
    main()
