from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
import sqlalchemy as sa

from eigenwatch import Alert, Engine, InputError
from eigenwatch.events import AlertClosed, Measured, Rebalanced
from eigenwatch_adapters import open_database
from eigenwatch_adapters.errors import UnavailableError
from eigenwatch_adapters.runner import Runner
from eigenwatch_adapters.sources.simulated import simulate_market
from eigenwatch_adapters.store import batch, checkpoints, outbox, tables
from tests.store.support import (
    ASSETS,
    DAYS,
    MARKET,
    Clock,
    changed,
    content,
    days,
    in_memory,
    ingest,
    settings,
    sql,
)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    db = tmp_path_factory.mktemp("undisturbed") / "clean.db"
    ingest(db, MARKET, settings())
    with open_database(db) as database:
        return content(database, every=7)


def test_every_day_reads_back_as_the_engine_held_it(db):
    panel = changed(changed(days(0, 100), 70, slice(None), 0.0), slice(20), 5, np.nan)
    spanning = np.zeros(panel.returns.shape, dtype=bool)
    spanning[80, 1] = True
    panel = replace(panel, spanning=spanning)
    ingest(db, panel, settings())
    events = []
    with open_database(db) as database:
        for engine, of_the_day in in_memory(panel, settings()):
            events += of_the_day
            for model in ("default", "rolling") if engine.ready else ():
                held, stored = engine.snapshot(model), database.snapshot(engine.last_day, model)
                assert stored.health == held.health
                np.testing.assert_equal(vars(stored.cleaning), vars(held.cleaning))
                np.testing.assert_array_equal(stored.covariance, held.covariance)
                if engine.last_day in DAYS[65::15]:
                    np.testing.assert_array_equal(stored.sample_covariance, held.sample_covariance)
        assert database.trading_days() == [day for day in panel.days if day != DAYS[70]]
        assert database.snapshot(DAYS[70]).as_of == DAYS[69]
        journal = database.returns()
        order = [journal.assets.index(asset) for asset in ASSETS]
        np.testing.assert_array_equal(journal.returns[:, order], panel.returns)
        np.testing.assert_array_equal(journal.spanning[:, order], spanning)

        raised = {(e.day, e.kind, e.message, e.assets) for e in events if isinstance(e, Alert)}
        assert raised
        assert {(a.day, a.kind, a.message, a.assets) for a in database.alerts()} == raised
        series = {subject: database.measures(subject) for subject in database.subjects()}
        assert "portfolio:book" in series
        for event in (event for event in events if isinstance(event, Measured)):
            found = series[event.subject]
            row = found.days.index(event.day)
            assert {name: found.values[name][row] for name in event.values} == event.values
        issued = [event for event in events if isinstance(event, Rebalanced)]
        assert len(issued) > 3
        for event, stored in zip(issued, database.rebalances(), strict=True):
            np.testing.assert_equal(
                {name: getattr(stored, name) for name in vars(event)}, vars(event)
            )


def test_pieces_restarts_and_repeats_give_the_same_numbers(db, undisturbed):
    for start, stop in [(0, 30), (10, 63), (63, 64), (64, 65), (0, 99)]:
        ingest(db, days(start, stop), settings())
    with Runner(db) as runner:
        for row in range(99, len(DAYS)):
            assert runner.ingest(days(row, row + 1)).added == [DAYS[row]]
        revision = runner.database.status().revision
        outcome = runner.ingest(MARKET)
        assert (outcome.added, outcome.corrected) == ([], [])
        assert runner.database.status().revision == revision
        assert content(runner.database, every=7) == undisturbed


@pytest.mark.parametrize(
    ("panel", "named"),
    [
        (changed(MARKET, 139, 2, np.inf), f"{DAYS[139]}.*{ASSETS[2]}"),
        (changed(MARKET, 139, 2, -1.5), "below -100%"),
        (replace(MARKET, assets=(*ASSETS[:5], ASSETS[0])), f"{ASSETS[0]} appears more than once"),
        (replace(MARKET, assets=(*ASSETS[:5], "A\0")), "cannot be stored"),
        (replace(MARKET, days=(*DAYS[:138], DAYS[139], DAYS[138])), f"{DAYS[138]} comes after"),
    ],
)
def test_bad_input_anywhere_stores_nothing(sqlite_db, monkeypatch, panel, named):
    monkeypatch.setattr(batch, "_FULL_BYTES", 1)
    with Runner(sqlite_db) as runner:
        runner.ingest(days(0, 10))
        before = runner.database.status()
        with pytest.raises(InputError, match=named):
            runner.ingest(panel, {"kind": "percent"})
        assert runner.database.status() == before
        assert runner.database.feed_memo() is None


def fail_once(runner, table, *, after):
    """Makes the database refuse one insert."""
    seen = []

    @sa.event.listens_for(runner.database.engine, "before_cursor_execute", retval=True)
    def spoil(connection, cursor, statement, parameters, context, many):
        if statement.startswith(f"INSERT INTO {table} "):
            seen.append(statement)
            if len(seen) == after + 1:
                statement = statement.replace(table, "nowhere")
        return statement, parameters


@pytest.mark.parametrize("table", ["snapshots", "revisions"])
def test_a_failed_commit_leaves_whole_days_and_the_runner_recovers(
    db, monkeypatch, undisturbed, table
):
    monkeypatch.setattr(batch, "_FULL_BYTES", 100_000)
    with Runner(db, settings()) as runner:
        runner.start()
        fail_once(runner, table, after=3)
        with pytest.raises(UnavailableError):
            runner.ingest(MARKET)
        last = runner.database.last_day()
        assert DAYS[60] < last < DAYS[-1]
        assert runner.database.returns().days[-1] == runner.database.snapshot().as_of == last
        assert runner.ingest(MARKET).added == [day for day in DAYS if day > last]
        assert content(runner.database, every=7) == undisturbed
        issued = [rebalance.day for rebalance in runner.database.rebalances()]
        assert len(issued) == len(set(issued))


def test_a_correction_is_invisible_until_complete_and_may_fail(db, monkeypatch, undisturbed):
    monkeypatch.setattr(batch, "_FULL_BYTES", 20_000)
    ingest(db, changed(MARKET, 70, 0, 0.03), settings())
    with open_database(db) as reader:
        before, views = content(reader, every=30), []

        def look(stage, done, total):
            if stage == "Recomputing" and done in (40, total):
                views.append(content(reader, every=30))

        with Runner(db, progress=look) as runner:
            fail_once(runner, "revisions", after=0)
            with pytest.raises(UnavailableError):
                runner.ingest(MARKET)
            assert content(reader, every=30) == before
            assert runner.ingest(MARKET).corrected == [DAYS[70]]
        assert views == [before] * 4
        assert content(reader, every=7) == undisturbed


def test_a_restart_replays_few_days_and_few_checkpoints_are_kept(sqlite_db, monkeypatch):
    panel = simulate_market(3, 1100, n_sectors=1).panel
    ingest(sqlite_db, panel.rows(slice(-1)))
    positions = [row[0] for row in sql(sqlite_db, "SELECT position FROM checkpoints ORDER BY 1")]
    assert positions == [1024, 1088]
    steps, ingest_day = [], Engine.ingest
    monkeypatch.setattr(Engine, "ingest", lambda *a, **k: steps.append(1) or ingest_day(*a, **k))
    ingest(sqlite_db, panel)
    assert len(steps) == 1100 - 1088


@pytest.mark.parametrize(
    "spoil",
    [
        "DELETE FROM checkpoints",
        "UPDATE checkpoints SET data = substr(data, 1, 100)",
        "UPDATE checkpoints SET release = '0.0'",
    ],
)
def test_checkpoints_are_only_a_cache(sqlite_db, undisturbed, spoil):
    ingest(sqlite_db, days(0, 100), settings())
    sql(sqlite_db, spoil)
    ingest(sqlite_db, MARKET)
    with open_database(sqlite_db) as database:
        assert content(database, every=7) == undisturbed


def test_a_large_checkpoint_is_stored_in_parts(db, monkeypatch):
    monkeypatch.setattr(checkpoints, "_PART_BYTES", 1000)
    ingest(db, days(0, 66))
    with open_database(db) as database:
        assert database.row(sa.select(sa.func.max(tables.checkpoints.c.part)))[0] > 1
        day, position, _ = next(checkpoints.latest_first(database, DAYS[-1]))
    assert (day, position) == (DAYS[63], 64)


def first_risk_alert(config):
    events = (event for _, events in in_memory(MARKET, config) for event in events)
    return next(e for e in events if isinstance(e, Alert) and e.kind.startswith("risk."))


@pytest.mark.parametrize(("age", "notified"), [(5, True), (6, False)])
def test_only_recent_alerts_reach_the_outbox(db, age, notified):
    alert = first_risk_alert(settings())
    clock = Clock(alert.day + timedelta(age))
    with Runner(db, settings(), clock=clock) as runner:
        runner.ingest(days(0, DAYS.index(alert.day) + 1))
        [stored] = runner.database.alerts(kind=alert.kind)
        waiting = {note.id: note.payload for note in outbox.due(runner.database, clock())}
    assert (stored.id in waiting) == notified
    if notified:
        assert waiting[stored.id]["message"] == alert.message


def test_a_correction_that_moves_an_episode_does_not_send_it_again(db):
    alert = first_risk_alert(settings())
    row, clock = DAYS.index(alert.day), Clock(alert.day)
    with Runner(db, settings(), clock=clock) as runner:
        runner.ingest(days(0, row + 2))
        sent = outbox.due(runner.database, clock())
        runner.retract(DAYS[3], DAYS[3])  # so the engine is ready a day later
        assert [a.day for a in runner.database.alerts(kind=alert.kind)] == [DAYS[row + 1]]
        assert outbox.due(runner.database, clock()) == sent


def test_outside_alerts_are_stored_once_and_outlive_corrections(db):
    clock = Clock(DAYS[20])
    late = Alert(DAYS[20], "data.late", (), "No data by 18:00.", subject="feed")
    with Runner(db, clock=clock) as runner:
        database = runner.database
        runner.ingest(days(0, 20))
        runner.raise_alerts([late, late])
        assert database.status().open_alerts == 1
        runner.raise_alerts([AlertClosed(DAYS[21], "data.late", "feed", DAYS[20])] * 2)
        runner.ingest(changed(days(0, 22), 2, 0, 0.01))
        [stored] = database.alerts(kind="data.late")
        assert (stored.day, stored.closed) == (DAYS[20], DAYS[21])
        assert database.alerts(open_only=True) == []

        [note] = outbox.due(database, clock())
        retry = clock() + timedelta(minutes=1)
        outbox.mark_failed(database, note.id, ["nats"], "HTTP 500", retry)
        assert outbox.due(database, clock()) == []
        assert outbox.due(database, retry) == [replace(note, attempts=1, delivered_to=["nats"])]
        outbox.mark_delivered(database, note.id, ["nats", "mail"], retry)
        assert database.status().undelivered_alerts == 0
