"""From the outbox to webhooks and NATS."""

import asyncio
import sys
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import pytest

from eigenwatch.errors import InputError
from eigenwatch.events import Alert
from eigenwatch_adapters.runner import Runner
from eigenwatch_adapters.service.delivery import Courier
from eigenwatch_adapters.service.settings import TargetSettings
from eigenwatch_adapters.sources.csv_output import write_csv
from studies.feeds import published
from studies.processes import free_port
from tests.service.support import DAYS, KNOWN, MARKET, eventually, running, settings

ALERT = Alert(DAYS[KNOWN], "risk.var", ("A000",), "Over the limit.", subject="book")
SECRET = "s3cret-of-the-desk"


def courier(**urls):
    return Courier({name: TargetSettings(url=url) for name, url in urls.items()}, 5)


@pytest.fixture
def runner(sqlite_db, clock):
    with Runner(sqlite_db, clock=clock) as runner:
        runner.raise_alerts([ALERT])
        yield runner


def test_a_failing_target_is_retried_and_the_others_get_one_copy(runner, clock, webhook, subject):
    sender, database = courier(desk=f"json://{webhook.address}", bus=subject), runner.database
    webhook.status = 500
    for wait, calls in [(0, 1), (4, 1), (1, 2), (9, 2)]:
        clock.wait(wait)
        assert "To desk: It answered 500" in sender.deliver(database, clock())
        assert len(webhook.received) == calls

    webhook.status = 200
    clock.wait(30 * 86400)  # An alert that has been tried is never given up.
    for _ in range(2):
        assert sender.deliver(database, clock()) is None
    [stored], [message] = database.alerts(), asyncio.run(published(subject))
    assert [body["message"] for body in webhook.received] == [
        f"Over the limit.\nAlert {stored.id}"
    ] * 3
    assert (message["id"], message["assets"]) == (stored.id, ["A000"])
    assert database.status().undelivered_alerts == 0


def test_a_dead_target_delays_no_other_and_misses_nothing(runner, clock, webhook):
    runner.raise_alerts([replace(ALERT, subject="other")])
    hook = f"json://{webhook.address}"
    dead = courier(a=f"nats://127.0.0.1:{free_port()}/alerts", b=hook)
    assert "NATS" in dead.deliver(runner.database, clock())
    assert len(webhook.received) == 2
    assert courier(a=hook, b=hook).deliver(runner.database, clock(), patient=False) is None
    assert len(webhook.received) == 4


def test_a_target_can_leave_out_mild_alerts(runner, clock, webhook):
    runner.raise_alerts([replace(ALERT, subject="other", severity="critical")])
    pager = TargetSettings(url=f"json://{webhook.address}", min_severity="critical")
    Courier({"pager": pager}, 5).deliver(runner.database, clock())
    assert [body["type"] for body in webhook.received] == ["failure"]
    assert runner.database.status().undelivered_alerts == 0


def test_a_target_added_later_gets_no_old_alerts(runner, clock, webhook):
    courier().deliver(runner.database, clock())
    assert runner.database.status().undelivered_alerts == 1
    clock.wait(6 * 86400)
    courier(desk=f"json://{webhook.address}").deliver(runner.database, clock())
    assert (webhook.received, runner.database.status().undelivered_alerts) == ([], 0)


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        (f"nonsense://{SECRET}", "not a URL that apprise can use"),
        (f"nats://me:{SECRET}/x@127.0.0.1/alerts", "percent-encoded"),
        (f"nats://{SECRET}@127.0.0.1", "must look like"),
        ("nats://127.0.0.1/alerts.*", "wildcard"),
        ("json://${NOT_SET_ANYWHERE}", "NOT_SET_ANYWHERE, which is not set"),
    ],
)
def test_a_bad_target_is_refused_without_being_quoted(url, problem):
    with pytest.raises(InputError, match=problem) as refusal:
        courier(desk=url)
    assert SECRET not in str(refusal.value)


def test_a_daily_replay_notifies_and_history_does_not(cli, webhook, monkeypatch):
    monkeypatch.setenv("HOOK", SECRET)
    Path("config.toml").write_text(
        f'[notify.desk]\nurl = "json://{webhook.address}/${{HOOK}}"\n'
        "[portfolios.book]\npositions = { A000 = 1 }\nmax_volatility = 0.5\n"
    )
    days = [date.today() - timedelta(back) for back in range(len(DAYS), 0, -1)]
    returns = MARKET.returns.copy()
    returns[50, 1] = 9  # a bad print, a month ago
    write_csv(Path("returns.csv"), "date", days, MARKET.assets, returns)
    replay = "replay", "returns.csv", "--config", "config.toml"
    assert cli(*replay, "--until", days[-2]).code == 0
    assert "bad_print" in cli("alerts").out
    assert webhook.received == []

    Path("config.toml").write_text(Path("config.toml").read_text().replace("0.5", "0.001"))
    webhook.status = 503
    failed = cli(*replay)
    assert (failed.code, "It answered 503" in failed.err) == (0, True)
    webhook.status = 200
    assert "Warning" not in cli(*replay).err + cli(*replay).err
    titles = [body["title"] for body in webhook.received]
    assert titles == [f"eigenwatch: risk.volatility on {days[-1]}"] * 2
    assert SECRET not in failed.err
    assert SECRET.encode() not in Path("eigenwatch.db").read_bytes()


def test_replay_needs_no_extra_until_there_is_a_target(cli, monkeypatch):
    for name in "apprise", "fastapi", "nats", "prometheus_client":
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, "eigenwatch_adapters.service.delivery")
    write_csv(Path("returns.csv"), "date", DAYS, MARKET.assets, MARKET.returns)
    assert cli("replay", "returns.csv").code == 0
    Path("config.toml").write_text('[notify.desk]\nurl = "json://127.0.0.1"')
    assert "the serve extra" in cli("replay", "--config", "config.toml").err


async def test_the_service_sends_lateness_by_itself(stocked_db, webhook):
    config = settings(
        schedule={"deadline": "18:00", "grace_seconds": 0.05},
        notify={"desk": {"url": f"json://{webhook.address}"}},
    )
    async with running(stocked_db, config):
        await eventually(lambda: webhook.received)
    assert webhook.received[0]["title"].startswith("eigenwatch: data.late")
