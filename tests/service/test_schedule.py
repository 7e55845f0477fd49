"""Days that arrive in parts, deadlines and lateness."""

import tempfile
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as tuned
from hypothesis import strategies as st

from eigenwatch.errors import InputError
from eigenwatch_adapters.errors import UnavailableError
from eigenwatch_adapters.runner import Runner
from eigenwatch_adapters.service.intake import BadDataError, Intake
from eigenwatch_adapters.service.settings import ScheduleSettings
from eigenwatch_adapters.service.timetable import Timetable
from eigenwatch_adapters.store import outbox, tables
from tests.service.support import (
    ASSETS,
    DAYS,
    EAST,
    KNOWN,
    MARKET,
    WEST,
    Clock,
    csv,
    day,
    holds,
    send,
    settings,
)

# 22:00 UTC in December
SCHEDULE = {"time_zone": "America/New_York", "deadline": "17:00", "grace_seconds": 30}


def rebalanced(intake):
    return intake.database.rebalances()[-1].day


def test_a_day_in_parts_rebalances_only_once_it_is_complete(open_intake):
    intake = open_intake()
    [waiting] = send(intake, day(KNOWN, WEST)).open_days
    intake.settle()
    assert (waiting.day, waiting.share, waiting.missing) == (DAYS[KNOWN], 0.5, EAST)
    assert intake.database.snapshot().as_of == rebalanced(intake) == DAYS[KNOWN - 1]

    receipt = send(intake, day(KNOWN, EAST))
    assert (receipt.outcome.added, receipt.outcome.corrected) == ([DAYS[KNOWN]], [])
    assert holds(intake.database, KNOWN + 1)
    assert rebalanced(intake) == DAYS[KNOWN]
    assert intake.open_days() == []


def test_the_deadline_closes_a_partial_day_and_names_what_is_missing(open_intake, clock):
    intake = open_intake(schedule=SCHEDULE)
    send(intake, day(KNOWN, WEST))
    clock.set(KNOWN, 22)
    intake.settle()
    assert intake.database.last_day() == DAYS[KNOWN - 1]

    clock.wait(30)
    intake.settle()
    [late] = intake.database.alerts(kind="data.late", open_only=True)
    assert (late.day, late.assets, late.evidence["coverage"]) == (DAYS[KNOWN], EAST, 0.5)
    assert rebalanced(intake) == DAYS[KNOWN]

    assert send(intake, day(KNOWN, EAST)).outcome.corrected == [DAYS[KNOWN]]
    intake.settle()
    assert not intake.database.alerts(kind="data.late", open_only=True)
    assert intake.database.rebalances()[-1].inputs_changed


def test_silence_is_one_episode_and_one_notification(open_intake, clock):
    intake = open_intake(schedule=SCHEDULE)
    for row in range(KNOWN, KNOWN + 4):
        clock.set(row, 23)
        intake.settle()
    [late] = intake.database.alerts(kind="data.late")
    assert (late.day, late.closed, late.severity) == (DAYS[KNOWN], None, "critical")
    assert [row.id for row in outbox.due(intake.database, clock())] == [late.id]

    send(intake, csv(range(KNOWN, KNOWN + 4)))
    intake.settle()
    assert intake.database.alert(late.id).closed == DAYS[KNOWN + 3]


def test_after_downtime_a_backlog_drains_before_anything_is_overdue(open_intake, clock):
    before = open_intake(schedule=SCHEDULE)
    send(before, day(KNOWN, WEST))
    before.close()

    clock.set(KNOWN + 2, 23)
    intake = open_intake(schedule=SCHEDULE)
    for row, assets in [(1, WEST), (2, WEST), (0, EAST), (1, EAST), (2, EAST)]:
        clock.wait(20)
        intake.settle()
        assert not send(intake, day(KNOWN + row, assets)).outcome.corrected
    clock.wait(60)
    intake.settle()
    assert holds(intake.database, KNOWN + 3)
    assert not intake.database.alerts(kind="data.late")


def test_repeating_a_part_does_not_put_off_the_deadline(open_intake, clock):
    intake = open_intake(schedule=SCHEDULE)
    clock.set(KNOWN, 23)
    for _ in range(2):
        send(intake, day(KNOWN, WEST))
        clock.wait(20)
    intake.settle()
    assert intake.database.last_day() == DAYS[KNOWN]


def test_a_complete_day_closes_the_partial_one_before_it(open_intake):
    intake = open_intake()
    send(intake, day(KNOWN, WEST))
    assert send(intake, day(KNOWN + 1)).outcome.added == list(DAYS[KNOWN : KNOWN + 2])


def test_a_crash_between_closing_a_day_and_forgetting_its_parts_undoes_nothing(
    open_intake, monkeypatch
):
    def crash(*_):
        raise UnavailableError("killed")

    intake = open_intake()
    send(intake, {"day": str(DAYS[KNOWN]), "returns": {ASSETS[0]: 0.05}})
    with monkeypatch.context() as patch:
        patch.setattr(Runner, "remember", crash)
        with pytest.raises(UnavailableError):
            send(intake, day(KNOWN))
    assert not send(intake, day(KNOWN + 1)).outcome.corrected
    assert holds(intake.database, KNOWN + 2)


@pytest.mark.parametrize("then", ["tick", "next day", "correction"])
def test_a_checkpoint_follows_its_day_and_is_sound(open_intake, then, cli):
    intake = open_intake()
    query = tables.checkpoints.select().where(tables.checkpoints.c.position == 64)
    send(intake, csv(range(KNOWN, 64)))
    assert not intake.database.rows(query)
    if then == "correction":
        send(intake, {"day": str(DAYS[62]), "returns": {ASSETS[0]: 0.01}})
    send(intake, day(64)) if then == "next day" else intake.settle()
    assert [row.day for row in intake.database.rows(query)] == [DAYS[63]]
    intake.close()
    send(open_intake(), day(65))
    assert cli("verify").code == 0


def test_a_replay_closes_the_day_that_a_stopped_service_left_open(open_intake, cli, tmp_path):
    intake = open_intake(tmp_path / "prices.db")
    send(intake, csv(range(10), kind="prices"))
    send(intake, day(10, WEST, "prices"))
    intake.close()
    Path("next.csv").write_text(csv([11], kind="prices"))
    assert cli("replay", "next.csv", "--db", "prices.db").code == 0
    intake = open_intake(tmp_path / "prices.db")
    np.testing.assert_allclose(intake.database.returns().returns[:, :3], MARKET.returns[1:12, :3])
    assert intake.database.memo("open days") is None


def test_no_more_than_five_days_stay_open(open_intake):
    intake = open_intake()
    counts = [len(send(intake, day(KNOWN + row, WEST)).open_days) for row in range(6)]
    assert counts == [1, 2, 3, 4, 5, 0]


def test_retraction_reaches_an_open_day(open_intake):
    intake = open_intake()
    send(intake, day(KNOWN, WEST))
    intake.retract(DAYS[KNOWN], DAYS[KNOWN], WEST[:1])
    assert intake.open_days()[0].missing == (WEST[0], *EAST)
    intake.retract(DAYS[KNOWN - 1], DAYS[KNOWN], ())
    assert intake.open_days() == []
    assert holds(intake.database, KNOWN - 1)


@tuned(max_examples=15)
@given(
    st.sampled_from(["returns", "prices"]),
    st.permutations([(row, half) for row in range(10, 13) for half in (WEST, EAST)]),
    st.lists(st.integers(0, 5), max_size=2),
)
def test_parts_in_any_order_give_the_same_journal(kind, parts, repeats):
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Intake(Path(folder, "db"), settings(), Clock())) as intake,
    ):
        send(intake, csv(range(10), kind=kind))
        for row, half in parts + [parts[index] for index in repeats]:
            send(intake, day(row, half, kind))
        panel, first = intake.database.returns(), int(kind == "prices")
        assert panel.days == DAYS[first:13]
        assert panel.spanning is None
        np.testing.assert_allclose(panel.returns, MARKET.returns[first:13], atol=1e-12)


def test_json_leaves_the_way_that_files_are_read(open_intake, tmp_path):
    first = open_intake(tmp_path / "percent.db", input={"kind": "percent"})
    send(first, f"date,X,Y,Z\n{DAYS[0]},1,-2,1.5\n")
    first.close()
    intake = open_intake(tmp_path / "percent.db")
    send(intake, {"day": str(DAYS[1]), "returns": {"X": 0.01, "Y": -0.02, "Z": 0.015}})
    send(intake, f"date,X,Y,Z\n{DAYS[2]},1,-2,1.5\n")
    np.testing.assert_allclose(intake.database.returns().returns, [[0.01, -0.02, 0.015]] * 3)
    with pytest.raises(BadDataError, match='this feed needs "returns"'):
        send(intake, day(3, kind="prices"))


@pytest.mark.parametrize(
    ("schedule", "now", "due"),
    [
        ({}, "2024-07-08T16:59", "2024-07-05"),  # Monday, over the weekend
        ({}, "2024-07-08T17:00", "2024-07-08"),
        ({"days_after": 1}, "2024-07-06T17:00", "2024-07-05"),
        ({"time_zone": "Asia/Tokyo"}, "2024-07-08T08:00", "2024-07-08"),
        ({"calendar": "XNYS"}, "2024-07-04T23:00", "2024-07-03"),  # Independence Day
        ({"calendar": "XNYS"}, "2024-11-01T21:30", "2024-11-01"),  # summer time
        ({"calendar": "XNYS"}, "2024-11-04T21:30", "2024-11-01"),  # winter time
        ({"calendar": "24/7"}, "2024-07-07T17:00", "2024-07-07"),
        ({"calendar": "XSHG"}, "2090-01-03T23:00", "2090-01-03"),  # past its known holidays
    ],
)
def test_which_day_is_due(schedule, now, due):
    timetable = Timetable(ScheduleSettings(deadline="17:00", **schedule))
    moment = datetime.fromisoformat(now).replace(tzinfo=UTC)
    assert timetable.last_due(moment) == date.fromisoformat(due)


def test_an_unknown_calendar_is_refused():
    with pytest.raises(InputError, match="no calendar MOON"):
        Timetable(ScheduleSettings(calendar="MOON"))
