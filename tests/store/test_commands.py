import json
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from eigenwatch import InputError
from eigenwatch_adapters import open_database
from eigenwatch_adapters.cli import replay
from eigenwatch_adapters.store import tables
from eigenwatch_adapters.store.connection import transaction
from eigenwatch_adapters.store.packing import pack
from tests.store.support import (
    ASSETS,
    DAYS,
    MARKET,
    changed,
    content,
    days,
    in_memory,
    ingest,
    save,
    settings,
    sql,
)


@pytest.fixture
def returns_csv(tmp_path):
    return save(tmp_path / "returns.csv", MARKET)


def test_an_export_of_a_past_day_equals_a_replay_stopped_there(cli, db, returns_csv):
    day = DAYS[102]
    assert json.loads(cli("replay", returns_csv, "--db", db, "--json").out)["added"] == 140
    assert cli("replay", returns_csv, "--db", "stopped.db", "--until", day).code == 0
    exported = cli("export", "covariance", "--db", db, "--as-of", day).out
    assert exported == cli("export", "covariance", "--db", "stopped.db").out
    *_, (engine, _) = in_memory(days(0, 103))
    frame = pl.read_csv(exported.encode())
    assert frame.columns == ["asset", *engine.snapshot().assets]
    np.testing.assert_array_equal(frame.drop("asset").to_numpy(), engine.snapshot().covariance)
    as_json = json.loads(cli("export", "covariance", "--db", "stopped.db", "--json").out)
    assert (as_json["as_of"], as_json["covariance"]) == (str(day), frame[:, 1:].to_numpy().tolist())
    assert "Nothing new" in cli("replay", returns_csv, "--db", db).out


@pytest.mark.parametrize("name", ["journal.csv", "journal.parquet"])
def test_exported_returns_rebuild_the_database(cli, returns_csv, name):
    cli("replay", returns_csv)
    assert cli("export", "returns", "-o", name).code == 0
    assert cli("replay", name, "--db", "copy.db").code == 0
    with open_database() as original, open_database("copy.db") as copy:
        assert content(copy, every=9) == content(original, every=9)


def test_known_at_reads_what_a_correction_replaced(cli, returns_csv):
    cli("replay", returns_csv)
    published, then = cli("export", "correlation").out, datetime.now(UTC)
    save(returns_csv, changed(MARKET, 130, 0, 0.04))
    assert f"Corrected 1 day ({DAYS[130]})" in cli("replay", returns_csv).out
    assert cli("export", "correlation").out != published
    for time in (then, then.astimezone().replace(tzinfo=None)):
        assert cli("export", "correlation", "--known-at", time.isoformat()).out == published


def test_status_and_alerts(cli, db):
    ingest(db, MARKET, settings())
    status = json.loads(cli("status", "--db", db, "--json").out)
    assert (status["last_day"], status["trading_days"]) == (str(DAYS[-1]), 140)
    assert [model["assets"] for model in status["models"].values()] == [6, 6]
    assert f"{DAYS[0]} to {DAYS[-1]}" in cli("status", "--db", db).out

    def listed(*filters):
        return json.loads(cli("alerts", "--db", db, "--json", *filters).out)

    assert len(listed()) == status["alerts"]
    assert len(listed("--open")) == status["open_alerts"] > 0
    alert = listed("--kind", "risk.*")[0]
    assert alert["message"] in cli("alerts", "--db", db).out
    assert alert in listed(
        "--kind", alert["kind"], "--since", alert["day"], "--until", alert["day"]
    )
    assert listed("--kind", "ris") == listed("--asset", "nobody") == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["status", "--db", "typo.db"], "no eigenwatch database at typo.db"),
        (["retract", "--day", "2020-01-01", "--db", "typo.db"], "no eigenwatch database"),
        (["replay", "missing.csv", "--db", "typo.db"], "missing.csv"),
        (["replay", "--config", "missing.toml"], "missing.toml"),
        (["export", "covariance", "--model", "other"], "no model other. It has default"),
        (["export", "covariance", "--as-of", "2001-01-01"], "The first is of 2024"),
        (["export", "covariance", "--as-of", "16/03/2020"], "Write it as in 2020-03-16"),
        (["export", "covariance", "--known-at", "2020-03-16"], "use --as-of"),
        (["export", "covariance", "-o", "nowhere/out.csv"], "Cannot write"),
        (["export", "returns", "-o", "eigenwatch.db"], "the database itself"),
        (["retract"], "Say what to withdraw"),
        (["retract", "--asset", ASSETS[0], "--asset", "TYPO"], "TYPO"),
    ],
)
def test_bad_input_exits_2_with_one_message(cli, sqlite_db, tmp_path, arguments, message):
    ingest(sqlite_db, days(0, 61))
    outcome = cli(*arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert not (tmp_path / "typo.db").exists()


def test_warming_up_is_explained(cli, tmp_path):
    assert "Warming up" in cli("replay", save(tmp_path / "short.csv", days(0, 10))).out
    assert "warming up" in cli("status").out
    assert "holds 10 trading days" in cli("export", "covariance").err


def test_a_long_replay_announces_its_size(cli, returns_csv, monkeypatch):
    assert "GB" not in cli("replay", returns_csv, "--until", DAYS[9]).err
    monkeypatch.setattr(replay, "_WORTH_MENTIONING", 1000)
    assert "These 130 days will add about" in cli("replay", returns_csv).err


def test_prune_keeps_month_ends_rebalances_and_the_journal(cli, db):
    ingest(db, MARKET, settings(rebalances={"rare": {"every": 33}}))
    with open_database(db) as database:
        before = content(database)
        rebalanced = {rebalance.day for rebalance in database.rebalances()}
    month_ends = set({day.month: day for day in DAYS}.values())
    planned = json.loads(cli("prune", "--before", DAYS[120], "--dry-run", "--db", db, "--json").out)
    done = json.loads(cli("prune", "--before", DAYS[120], "--db", db, "--json").out)
    assert done["matrices"] == planned["matrices"] > 10
    with open_database(db) as database:
        for (model, day), (_, matrix) in before["forecasts"].items():
            if day >= DAYS[120] or day in month_ends or (day in rebalanced and model == "default"):
                assert database.snapshot(day, model).covariance.tobytes() == matrix
        with pytest.raises(InputError, match=r"pruned\. The nearest day kept"):
            content(database)
        assert cli("verify", "--db", db).code == 0
        assert cli("replay", "--rebuild", "--db", db).code == 0
        assert content(database) == before


def spoil_one_byte(db, table):
    with open_database(db) as database, transaction(database.engine) as connection:
        data = connection.execute(table.select()).first().data
        spoilt = data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]
        connection.execute(table.update().where(table.c.data == data).values(data=spoilt))


@pytest.mark.parametrize("table", ["journal", "snapshots", "cleanings", "matrices", "rebalances"])
def test_verify_finds_a_flipped_bit(cli, db, table):
    ingest(db, days(0, 70), settings())
    spoil_one_byte(db, getattr(tables, table))
    outcome = cli("verify", "--quick", "--db", db)
    assert outcome.code == 1
    assert "fails its checksum" in outcome.out


def test_a_damaged_matrix_is_never_served_and_a_rebuild_repairs_it(cli, sqlite_db):
    ingest(sqlite_db, days(0, 70))
    sound = cli("export", "covariance").out
    sql(sqlite_db, "UPDATE matrices SET data = substr(data, 2)")
    outcome = cli("export", "covariance")
    assert (outcome.code, outcome.out) == (1, "")
    assert "damaged" in outcome.err
    cli("replay", "--rebuild")
    assert cli("export", "covariance").out == sound
    assert cli("verify").code == 0


@pytest.mark.parametrize(
    ("tampering", "message"),
    [
        (
            f"UPDATE journal SET data = x'{pack({'values': np.full(6, 0.03)}).hex()}' "
            f"WHERE day = '{DAYS[65]}'",
            f"The forecast of default for {DAYS[65]} differs",
        ),
        (f"DELETE FROM journal WHERE day = '{DAYS[5]}'", f"journal lacks {DAYS[5]}"),
        (f"DELETE FROM snapshots WHERE day = '{DAYS[68]}'", f"{DAYS[68]} default is missing"),
        ("DELETE FROM matrices", "needs a row that matrices lacks"),
        ("DELETE FROM alerts", "book is missing"),
        ("UPDATE measures SET value = value + 1", "and the journal gives"),
    ],
    ids=["journal", "lost day", "lost snapshot", "lost matrices", "lost alerts", "measures"],
)
def test_verify_finds_what_checksums_cannot(cli, sqlite_db, tampering, message):
    ingest(sqlite_db, days(0, 70), settings())
    sql(sqlite_db, tampering)
    outcome = cli("verify", "--json")
    assert outcome.code == 1
    assert any(message in problem for problem in json.loads(outcome.out)["problems"])


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "pydantic", "rich", "sqlalchemy"}),
        (["status"], {"alembic", "polars", "scipy"}),
        (["export", "covariance"], {"alembic", "scipy"}),
    ],
)
def test_reading_commands_import_little(sqlite_db, arguments, unwanted):
    ingest(sqlite_db, days(0, 61))
    code = "import atexit, sys; from eigenwatch_adapters.cli import main\n"
    code += "atexit.register(lambda: print(*sys.modules)); main()"
    command = [sys.executable, "-c", code, *arguments]
    if arguments != ["--help"]:
        command += ["--db", sqlite_db]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "typer" in loaded
    assert not unwanted & set(loaded)
