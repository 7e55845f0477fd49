import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from eigenwatch import InputError
from eigenwatch.events import Rebalanced
from eigenwatch_adapters import open_database
from eigenwatch_adapters.runner import Runner
from eigenwatch_adapters.sources.csv_output import write_csv
from eigenwatch_adapters.sources.panel import Panel
from eigenwatch_adapters.store import outbox
from eigenwatch_adapters.store.verification import damage, discrepancies
from tests.store.support import (
    ASSETS,
    DAYS,
    MARKET,
    Clock,
    changed,
    content,
    days,
    ingest,
    one_day,
    settings,
)

OVER_LIMIT = "risk.volatility"
ROWS = st.integers(0, 84) | st.integers(60, 84)
COLUMNS = st.lists(st.integers(0, len(ASSETS) - 1), min_size=1, unique=True)


class Feed(RuleBasedStateMachine):
    """Delivers days in any order and state. `table` is what the journal should then hold."""

    def __init__(self, db, clean_db):
        super().__init__()
        self.db, self.clean_db, self.clock = db, clean_db, Clock(DAYS[70])
        self.runner = Runner(db, settings(), clock=self.clock)
        self.table = np.full(MARKET.returns.shape, np.nan)
        self.is_over_limit = False
        self.published, self.issued, self.notified = [], [], []

    def send(self, rows, columns, values):
        names = tuple(ASSETS[column] for column in columns)
        self.runner.ingest(Panel(tuple(DAYS[row] for row in rows), names, values))
        cells = np.ix_(rows, columns)
        self.table[cells] = np.where(np.isnan(values), self.table[cells], values)
        self.note_what_is_published()

    def note_what_is_published(self):
        database = self.runner.database
        self.published.append((self.clock(), content(database, every=20)))
        issued = [(r.id, r.day, r.weights.tobytes()) for r in database.rebalances()]
        assert issued[: len(self.issued)] == self.issued
        assert len({day for _, day, _ in issued}) == len(issued)
        self.issued = issued
        # The book is always over its limit: that is one episode, wherever its start moves.
        notes = [n for n in outbox.due(database, self.clock()) if n.payload["kind"] == OVER_LIMIT]
        assert notes == self.notified or not self.is_over_limit
        self.notified = notes
        self.is_over_limit = bool(database.alerts(kind=OVER_LIMIT, open_only=True))

    @initialize(late=st.sets(ROWS, max_size=3))
    def history(self, late):
        rows = [row for row in range(72) if row not in late]
        self.send(rows, range(len(ASSETS)), MARKET.returns[rows])

    @rule(start=ROWS, length=st.integers(1, 12), columns=COLUMNS, shift=st.sampled_from([0, 0.01]))
    def deliver(self, start, length, columns, shift):
        """Repeated, new, late, partial or corrected, as it happens."""
        rows = range(start, start + length)
        self.send(rows, columns, MARKET.returns[np.ix_(rows, columns)] + shift)

    @rule(row=ROWS, value=st.sampled_from([np.nan, 0.0]))
    def deliver_empty_row_or_holiday(self, row, value):
        self.send([row], range(len(ASSETS)), np.full((1, len(ASSETS)), value))

    @rule(start=ROWS, length=st.sampled_from([1, 3, 40]), columns=st.just([]) | COLUMNS)
    def retract(self, start, length, columns):
        cells = np.ix_(range(start, start + length), columns or range(len(ASSETS)))
        request = DAYS[start], DAYS[start + length - 1], [ASSETS[column] for column in columns]
        if np.isnan(self.table[cells]).all(axis=0 if columns else None).any():
            with pytest.raises(InputError, match="nothing was retracted"):
                self.runner.retract(*request)
        else:
            self.runner.retract(*request)
            self.table[cells] = np.nan
            self.note_what_is_published()

    @rule()
    def restart(self):
        self.runner.close()
        self.runner = Runner(self.db, clock=self.clock)

    def teardown(self):
        with self.runner, Runner(self.clean_db, settings()) as clean:
            database = self.runner.database
            clean.ingest(replace(MARKET, returns=self.table))
            assert content(database, every=3) == content(clean.database, every=3)
            for time, then in self.published:
                assert content(database.at(time), every=20) == then
            assert [*damage(database), *discrepancies(database.at(), lambda *_: None)] == []


@pytest.mark.parametrize(("kind", "examples"), [("sqlite", 10), ("postgres", 3)])
def test_any_history_of_deliveries_ends_as_a_clean_replay(request, tmp_path, kind, examples):
    paths = (tmp_path / f"{number}.db" for number in itertools.count())
    new_db = request.getfixturevalue("new_postgres_db") if kind == "postgres" else paths.__next__
    limits = hypothesis_settings(
        max_examples=examples, stateful_step_count=8, phases=[Phase.generate]
    )
    run_state_machine_as_test(lambda: Feed(new_db(), next(paths)), settings=limits)


def test_differences_within_the_feeds_precision_are_no_correction(sqlite_db):
    with Runner(sqlite_db) as runner:
        runner.ingest(days(0, 10))
        rounded = replace(days(0, 10), returns=MARKET.returns[:10].round(4), tolerance=5e-5)
        assert runner.ingest(rounded).corrected == []
        assert runner.ingest(changed(rounded, 4, 1, 0.0421)).corrected == [DAYS[4]]
        journal = runner.database.returns()
    columns = [journal.assets.index(asset) for asset in ASSETS]
    expected = changed(days(0, 10), 4, 1, 0.0421).returns
    np.testing.assert_array_equal(journal.returns[:, columns], expected)


def test_known_at_gives_the_sample_matrix_of_the_time(db):
    clock = Clock(DAYS[-1])
    with Runner(db, clock=clock) as runner:
        runner.ingest(MARKET)
        then, published = clock(), runner.database.snapshot().sample_covariance
        unread = runner.database.snapshot()
        runner.ingest(one_day(100, **{ASSETS[0]: 0.04}))
        assert not np.array_equal(runner.database.snapshot().sample_covariance, published)
        np.testing.assert_array_equal(unread.sample_covariance, published)
    with open_database(db, known_at=then) as database:
        np.testing.assert_array_equal(database.snapshot().sample_covariance, published)


def test_a_correction_flags_later_rebalances_and_rewrites_none(db):
    with Runner(db, settings()) as runner, open_database(db) as beside:
        runner.ingest(MARKET)
        snapshot, weights = beside.snapshot(), np.full(6, 1 / 6)
        by_hand = Rebalanced(DAYS[-1], "desk", "default", snapshot.assets, weights, weights, 0.01)
        beside.record_rebalance(by_hand, snapshot, {"long_only": True})
        issued = beside.rebalances()
        assert not any(rebalance.inputs_changed for rebalance in issued)
        assert (issued[-1].scheduled, issued[-1].inputs) == (False, {"long_only": True})

        assert runner.ingest(changed(MARKET, 100, 0, 0.04)).rebalances == []
        for old, new in zip(issued, beside.rebalances(), strict=True):
            flagged = replace(old, inputs_changed=old.day >= DAYS[100])
            np.testing.assert_equal(vars(new), vars(flagged))
        assert beside.status().rebalances_with_changed_inputs > 1

        runner.ingest(MARKET)
        assert beside.status().rebalances_with_changed_inputs == 0


def test_a_rebalance_that_waited_for_a_partial_day_is_issued_when_the_rest_comes(sqlite_db):
    monday = next(row for row in range(80, 90) if DAYS[row].weekday() == 0)
    with Runner(sqlite_db, settings()) as runner:
        runner.ingest(days(0, monday))
        part = one_day(monday, **dict(zip(ASSETS[:3], MARKET.returns[monday], strict=False)))
        assert runner.ingest(part).rebalances == []
        assert runner.ingest(days(monday, monday + 1)).rebalances == [(DAYS[monday], "weekly")]


@pytest.mark.parametrize("row", [0, 30, 69])
@pytest.mark.parametrize("asset", [None, ASSETS[1]])
def test_a_retracted_close_is_as_if_never_sent(cli, tmp_path, row, asset):
    prices = 50 * np.cumprod(1 + MARKET.returns[:71], axis=0)
    cells = row, slice(None) if asset is None else 1

    def replay(db, rows, value):
        table = prices.copy()
        table[cells] *= value
        write_csv(tmp_path / "prices.csv", "date", DAYS[rows], ASSETS, table[rows])
        assert cli("replay", "prices.csv", "--kind", "prices", "--db", db).code == 0

    replay("mended.db", slice(70), 1.2)
    only = ["--asset", asset] if asset else []
    assert cli("retract", "--day", DAYS[row], *only, "--db", "mended.db").code == 0
    replay("mended.db", slice(70, 71), 1.0)
    replay("clean.db", slice(71), np.nan)
    with open_database("mended.db") as mended, open_database("clean.db") as clean:
        ours, theirs = mended.returns(), clean.returns()
    assert ours.days == theirs.days
    np.testing.assert_allclose(ours.returns, theirs.returns, atol=1e-14)
    np.testing.assert_array_equal(ours.spanning, theirs.spanning)


def test_retracting_everything_leaves_a_database_that_fills_again(db):
    ingest(db, days(0, 70))
    with Runner(db) as runner:
        before = content(runner.database)
        runner.retract(None, None, ASSETS)
        assert runner.database.status().last_day is None
        runner.ingest(days(0, 70))
        assert content(runner.database) == before
