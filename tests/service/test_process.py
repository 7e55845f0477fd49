"""The command itself: starting, refusing to start, stopping, and being killed."""

import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from eigenwatch_adapters import open_database
from eigenwatch_adapters.runner import Runner
from eigenwatch_adapters.sources.csv_output import write_csv
from eigenwatch_adapters.sources.simulated import simulate_market
from studies import chaos
from studies.processes import Server, free_port, program, wait_until
from tests.service.support import KNOWN, settings

SECRETS = ["token-0123456789abcdef", "sql-pa55word", "nats-pa55word", "hook-t0ken"]


def test_with_no_config_it_keeps_the_databases_and_stops_cleanly_in_mid_upload(
    sqlite_db, tmp_path, cli
):
    market = simulate_market(6, 20_000).panel
    with Runner(sqlite_db, settings()) as runner:
        runner.ingest(market.rows(slice(KNOWN)))
    write_csv(Path("long.csv"), "date", market.days, market.assets, market.returns)
    Path("book.csv").write_text("asset,weight\nA000,1\n")
    with (
        Server(tmp_path, sqlite_db) as server,
        open_database(sqlite_db) as database,
        ThreadPoolExecutor(1) as pool,
    ):
        assert cli("risk", "book.csv").code == cli("rebalance", "--force").code == 0
        assert "already ingesting" in cli("replay").err
        upload = pool.submit(server.call, "/v1/returns", Path("long.csv").read_bytes())
        wait_until(lambda: database.last_day() > market.days[KNOWN], "the upload")
        assert server.kill(signal.SIGTERM) == 0
        assert upload.result() == (503, b'{"detail":"The service is stopping."}')
        assert database.rebalances("daily")[-1].day == database.last_day() < market.days[-1]
    assert "Traceback" not in server.log.read_text()
    assert cli("verify").code == 0


def test_no_secret_reaches_a_log_an_answer_or_the_database(stocked_db, tmp_path, monkeypatch):
    token, sql, nats, hook = SECRETS
    monkeypatch.setenv("EIGENWATCH_TOKEN", token)
    monkeypatch.setenv("SQL_PASSWORD", sql)
    nowhere = f"127.0.0.1:{free_port()}"
    config = f"""
        schedule = {{ deadline = "18:00", grace_seconds = 0.05 }}
        sources.sql.url = "postgresql://me:${{SQL_PASSWORD}}@{nowhere}/x"
        sources.sql.query = "SELECT 1"
        sources.nats.url = "nats://me:{nats}@{nowhere}/returns"
        notify.hook.url = "json://{nowhere}/{hook}"
        notify.bus.url = "nats://{nats}@{nowhere}/alerts"
    """
    with Server(tmp_path, stocked_db, config) as server:
        jobs = "ERROR sql:", "ERROR nats:", "ERROR notify:"
        wait_until(lambda: all(job in server.log.read_text() for job in jobs), "the failures")
        _, status = server.call("/v1/status", headers={"Authorization": f"Bearer {token}"})
        assert server.kill(signal.SIGINT) == 0
    assert b"The query failed" in status
    for text in status, server.log.read_bytes(), Path(stocked_db).read_bytes():
        assert [secret for secret in SECRETS if secret.encode() in text] == []


def test_a_hung_target_does_not_hold_up_a_stop(stocked_db, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        config = f"""
            schedule = {{ deadline = "18:00", grace_seconds = 0.05 }}
            notify.hook.url = "json://127.0.0.1:{mute.getsockname()[1]}/?rto=600"
        """
        mute.settimeout(30)
        with Server(tmp_path, stocked_db, config) as server, mute.accept()[0]:
            assert server.kill(signal.SIGTERM) == 0
    with open_database(stocked_db) as database:
        assert database.status().undelivered_alerts == 1


@pytest.mark.parametrize(
    ("config", "problem"),
    [
        ('service.host = "0.0.0.0"', "Listening on 0.0.0.0 needs a token"),
        ("service.port = {taken}", "Cannot listen on 127.0.0.1"),
        ('sources.folder.path = "nowhere"', "There is no folder nowhere"),
        ("sources.foldr = {{}}", "Did you mean folder?"),
        ('sources.sql = {{ url = "mssql+pyodbc://", query = "" }}', "needs the driver pyodbc"),
        ("schedule.deadline = 18", 'write the time as in "18:30"'),
        ('schedule.time_zone = "New York"', "not a time zone"),
    ],
)
def test_it_refuses_to_start_with_one_message(cli, monkeypatch, config, problem):
    monkeypatch.setattr("eigenwatch_adapters.service.secrets.log_to_stderr", lambda: None)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        Path("config.toml").write_text(config.format(taken=taken.getsockname()[1]))
        port = [] if "port" in config else ["--port", 0]
        outcome = cli("serve", "--config", "config.toml", *port)
    assert (outcome.code, outcome.err.count("\n"), problem in outcome.err) == (2, 1, True)
    Runner("eigenwatch.db").close()  # It has let go of the lock.


@pytest.mark.parametrize("source", chaos.SOURCES)
def test_kills_restarts_and_a_full_disk_lose_nothing(source, tmp_path):
    lacking = [name for name in ("nats-server", "initdb") if not program(name)]
    if sys.platform != "linux" or (lacking and os.environ.get("CI") != "true"):
        pytest.skip("It needs Linux, with the programs nats-server and initdb.")
    assert "identical to an undisturbed run" in chaos.run(source, 2, tmp_path)
