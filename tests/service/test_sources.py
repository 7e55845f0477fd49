"""The folder, the SQL query and NATS."""

import json
import os
from decimal import Decimal

import numpy as np
import pytest
import sqlalchemy as sa

from eigenwatch.errors import InputError
from eigenwatch_adapters.errors import UnavailableError
from eigenwatch_adapters.service.broker import Broker
from eigenwatch_adapters.service.intake import BadDataError
from eigenwatch_adapters.service.settings import FolderSettings, SqlSettings
from eigenwatch_adapters.sources.folder import FolderSource
from eigenwatch_adapters.sources.sql import SqlSource
from tests.service.support import (
    ASSETS,
    DAYS,
    KNOWN,
    MARKET,
    csv,
    day,
    eventually,
    holds,
    running,
    send,
    settings,
)

CORRECTION = f"date,{ASSETS[0]}\n{DAYS[KNOWN]},0.0123\n"


class Folder:
    def __init__(self, path, intake, clock):
        path.mkdir()
        self.path, self.database, self._clock = path, intake.database, clock
        self._source = FolderSource(FolderSettings(path=path), intake, clock.seconds)

    def write(self, name, text):
        self._clock.wait(0.01)
        (self.path / name).write_text(text)
        os.utime(self.path / name, (self._clock.seconds(),) * 2)

    def watch(self, seconds):
        self._source.poll()
        for _ in range(seconds):
            self._clock.wait(1)
            self._source.poll()


@pytest.fixture
def folder(tmp_path, open_intake, clock):
    return Folder(tmp_path / "in", open_intake(), clock)


@pytest.mark.parametrize("cut", [0, 10, -60, -12])
def test_a_half_written_file_waits(folder, cut):
    text = csv([KNOWN])
    folder.write("day.csv", text[:cut])
    folder.write("next.csv.part", csv([KNOWN + 1]))
    folder.watch(10)
    assert holds(folder.database, KNOWN)
    folder.write("day.csv", text)
    folder.watch(2)
    assert holds(folder.database, KNOWN)
    folder.watch(1)
    assert holds(folder.database, KNOWN + 1)
    assert not folder.database.alerts(kind="data.rejected")


def test_a_file_that_grows_is_read_again(folder):
    for count in 1, 2:
        folder.write("all.csv", csv(range(KNOWN, KNOWN + count)))
        folder.watch(3)
        assert holds(folder.database, KNOWN + count)


def test_a_backlog_goes_in_by_date_in_one_commit(folder):
    before = folder.database.status().revision
    for name, row in zip("abc", [2, 0, 1], strict=True):
        folder.write(f"{name}.csv", csv([KNOWN + row]))
    folder.watch(3)
    assert holds(folder.database, KNOWN + 3)
    assert folder.database.status().revision == before + 1


def test_a_bad_file_is_set_aside_with_the_reason_and_holds_up_nothing(folder):
    for attempt in range(2):
        folder.write("bad.csv", CORRECTION.replace("0.0123", "oops"))
        folder.write("good.csv", csv([KNOWN + attempt]))
        folder.watch(3)
        assert holds(folder.database, KNOWN + attempt + 1)
        folder.watch(12)
    aside = folder.path / "rejected"
    assert sorted(path.name for path in aside.glob("*.csv")) == ["2-bad.csv", "bad.csv"]
    assert "row 2, column A000: 'oops' is not a number" in (aside / "bad.csv.reason").read_text()
    [alert] = folder.database.alerts(kind="data.rejected")
    assert "oops" in alert.message


def test_the_later_file_corrects_and_touching_the_earlier_does_not_undo_it(folder):
    folder.write("z.csv", csv([KNOWN]))
    folder.write("a.csv", CORRECTION)
    for _ in range(2):
        folder.watch(3)
        assert folder.database.returns().returns[KNOWN, 0] == 0.0123
        folder.write("z.csv", csv([KNOWN]))


class Warehouse:
    def __init__(self, db):
        self.url = db if "://" in db else f"sqlite:///{db}.warehouse"
        self._engine = sa.create_engine(self.url, poolclass=sa.NullPool)
        self.run("CREATE TABLE vendor (day DATE, ticker TEXT, ret NUMERIC)")

    def run(self, statement, rows=None):
        with self._engine.begin() as connection:
            connection.execute(sa.text(statement), rows)

    def add(self, row, assets=ASSETS):
        rows = [
            {"day": str(DAYS[row]), "ticker": asset, "ret": str(Decimal(repr(float(value))))}
            for asset, value in day(row, assets)["returns"].items()
        ]
        self.run("INSERT INTO vendor VALUES (:day, :ticker, :ret)", rows)

    def source(self, intake, query="SELECT * FROM vendor WHERE day >= :since"):
        return SqlSource(SqlSettings(url=self.url, query=query), intake)


def test_a_query_catches_up_waits_for_parts_and_sees_corrections(db, open_intake, tmp_path):
    intake, warehouse = open_intake(tmp_path / "own.db"), Warehouse(db)
    source = warehouse.source(intake)
    source.poll()
    for row in range(12):
        warehouse.add(row, ASSETS if row < 11 else ASSETS[:2])
    source.poll()
    assert intake.database.last_day() == DAYS[10]

    warehouse.add(11, ASSETS[2:])
    warehouse.run(f"UPDATE vendor SET ret = 0.01 WHERE day = '{DAYS[9]}' AND ticker = 'A000'")
    source.poll()
    expected = MARKET.returns[:12].copy()
    expected[9, 0] = 0.01
    np.testing.assert_allclose(intake.database.returns().returns, expected, rtol=1e-14)
    revision = intake.revision
    source.poll()
    assert intake.revision == revision


def test_a_bad_row_or_a_failing_query_is_reported_and_passes(sqlite_db, open_intake):
    intake, warehouse = open_intake(), Warehouse(sqlite_db)
    with pytest.raises(UnavailableError, match="no such table: absent"):
        warehouse.source(intake, "SELECT * FROM absent").poll()
    with pytest.raises(InputError, match="only :since is known"):
        warehouse.source(intake, "SELECT * FROM vendor WHERE day > :start")

    source = warehouse.source(intake)
    warehouse.add(KNOWN)
    warehouse.run(f"INSERT INTO vendor VALUES ('{DAYS[KNOWN]}', 'B', 'oops')")
    with pytest.raises(BadDataError, match="oops"):
        source.poll()
    assert intake.database.alerts(kind="data.rejected")
    warehouse.run("DELETE FROM vendor WHERE ticker = 'B'")
    source.poll()
    assert intake.database.last_day() == DAYS[KNOWN]


async def publish(url, *bodies):
    broker = Broker(url, "the test")
    async with broker.connect() as (jetstream, _):
        for body in bodies:
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            await jetstream.publish(broker.subject, data)


async def test_bad_messages_never_block_the_stream(db, subject):
    nul = {"day": str(DAYS[1]), "returns": {"A\0": "x"}}
    await publish(subject, day(0), b"", b"\x00\xff", b"{", nul, csv([1]).encode(), day(2))
    async with running(db, settings(sources={"nats": {"url": subject}})) as (service, _):
        await eventually(lambda: service.intake.database.last_day() == DAYS[2])
        assert holds(service.intake.database, 3)
        assert len(service.intake.database.alerts(kind="data.rejected")) == 1


async def test_a_message_is_acknowledged_only_after_its_commit(stocked_db, subject, monkeypatch):
    def fail(*_):
        raise UnavailableError("The disk is full.")

    config = settings(sources={"nats": {"url": subject, "consumer": "c", "ack_seconds": 0.2}})
    async with running(stocked_db, config) as (service, _):
        with monkeypatch.context() as patch:
            patch.setattr("eigenwatch_adapters.runner.Runner.ingest", fail)
            await publish(subject, day(KNOWN), day(KNOWN + 1))
            await eventually(lambda: "full" in service.problems().get("nats", ""))
        await eventually(lambda: holds(service.intake.database, KNOWN + 2))
        assert service.intake.database.last_revision().reason == "append"


async def test_redelivered_old_messages_do_not_undo_a_correction(stocked_db, subject):
    for row, consumer in enumerate(["first", "forgetful"], KNOWN):
        await publish(subject, day(row))
        config = settings(sources={"nats": {"url": subject, "consumer": consumer}})
        async with running(stocked_db, config) as (service, _):
            database = service.intake.database
            await eventually(lambda database=database, row=row: database.last_day() == DAYS[row])
            if row == KNOWN:
                send(service.intake, CORRECTION)
            assert database.returns().returns[KNOWN, 0] == 0.0123


async def test_two_databases_each_get_the_whole_stream(tmp_path, subject):
    config = settings(sources={"nats": {"url": subject}})
    async with running(tmp_path / "a", config) as (a, _), running(tmp_path / "b", config) as (b, _):
        await publish(subject, *map(day, range(4)))
        await eventually(lambda: holds(a.intake.database, 4) and holds(b.intake.database, 4))
