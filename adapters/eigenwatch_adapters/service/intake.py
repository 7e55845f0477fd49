"""The one way in. Every source hands its data here, and the days close in order."""

import logging
import threading
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

import numpy as np

from eigenwatch.checks import check_size
from eigenwatch.errors import InputError
from eigenwatch.events import Alert, AlertClosed
from eigenwatch_adapters.errors import UnavailableError
from eigenwatch_adapters.runner import Runner
from eigenwatch_adapters.service import open_days
from eigenwatch_adapters.service.lateness import lateness
from eigenwatch_adapters.service.metrics import Metrics
from eigenwatch_adapters.service.open_days import Coverage, HistoryWithOpenDays
from eigenwatch_adapters.service.secrets import printable
from eigenwatch_adapters.service.timetable import Timetable
from eigenwatch_adapters.settings import Settings
from eigenwatch_adapters.sources.feed import Delivery, History
from eigenwatch_adapters.sources.options import ReadOptions
from eigenwatch_adapters.sources.panel import Panel
from eigenwatch_adapters.store import journal
from eigenwatch_adapters.store.issuing import Outcome

Reader = Callable[[ReadOptions, History], Delivery]

log = logging.getLogger(__name__)


class BadDataError(InputError):
    """These data will never do. After any other error, the same data should be offered again."""


@dataclass(frozen=True)
class Receipt:
    outcome: Outcome
    open_days: list[Coverage]
    notes: tuple[str, ...] = ()


class Intake:
    """Calls from several threads take turns, and what a call took is committed when it returns."""

    def __init__(
        self,
        db: str | Path,
        settings: Settings,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self.timetable, self.clock = Timetable(settings.schedule), clock
        self._options = settings.input
        self._turn, self.stopping = threading.Lock(), threading.Event()
        self._runner = Runner(
            db, settings, checkpoint_later=True, clock=clock, progress=self._go_on
        )
        self.database = self._runner.database
        self.metrics = Metrics(self.database)
        self.revision = 0  # the store's, as of the last call
        self.on_commit: Callable[[], None] = lambda: None
        # A backlog must drain before its days are overdue, so starting counts as a part arriving.
        self._last_part = clock()

    def close(self) -> None:
        """A long call stops at the next day, and leaves whole days behind."""
        self.stopping.set()
        with self._turn:
            self._runner.close()

    def receive(self, source: str, read: Reader) -> Receipt:
        with self._working(), self.metrics.receiving(source):
            memo, waiting = self._waiting()
            delivery = self._read(read, waiting)
            panel = open_days.overlay(waiting, open_days.without_empty_days(delivery.panel))
            with _bad_data():
                receipt = self._advance(panel, memo, delivery.memo)
        _log(source, receipt.outcome)
        return Receipt(receipt.outcome, receipt.open_days, delivery.notes)

    def settle(self) -> None:
        """Does whatever the clock has made due: closes overdue days, and opens or ends lateness."""
        with self._working():
            self._runner.start()
            (memo, waiting), now, timetable = self._waiting(), self.clock(), self.timetable
            cutoff = now - timetable.grace
            is_quiet = self._last_part <= cutoff
            if memo and is_quiet:
                _log("deadline", self._advance(waiting, memo, cutoff=cutoff).outcome)
            due = timetable.last_due(cutoff) if timetable.settings.deadline else None
            events = lateness(self.database, timetable, due, timetable.today(now), is_quiet)
            self._runner.raise_alerts(events)

    def retract(self, first: date, last: date, assets: Collection[str]) -> Outcome:
        """Withdraws values from the open days, the journal or both."""
        with self._working():
            memo, waiting = self._waiting()
            days = [first <= day <= last for day in waiting.days]
            names = [not assets or asset in assets for asset in waiting.assets]
            open_days.erase(waiting, np.outer(days, names).astype(bool))
            remaining = open_days.as_memo(open_days.without_empty_days(waiting))
            outcome = Outcome()
            if remaining == memo or first <= (self.database.last_day() or date.min):
                outcome = self._runner.retract(first, last, assets)
            if remaining != memo:
                self._runner.remember(open_days.MEMO, remaining)
        _log("retraction", outcome)
        return outcome

    def reject(self, source: str, reason: object) -> None:
        """Tells of bad data whose sender cannot be answered: one alert a day for each source."""
        today, message = self.timetable.today(self.clock()), printable(reason)
        log.warning("%s: rejected. %s", source, message)
        alert = Alert(today, "data.rejected", (), f"Rejected: {message}", subject=source)
        with self._working():
            self._runner.raise_alerts([alert, AlertClosed(today, alert.kind, source, today)])

    def remember(self, name: str, value: object) -> None:
        with self._working():
            self._runner.remember(name, value)

    def open_days(self) -> list[Coverage]:
        """Safe to call during a long ingestion."""
        waiting, last = self._waiting()[1], self.database.last_day()
        waiting = waiting.rows(slice(bisect_right(waiting.days, last or date.min), None))
        return [c for c in open_days.coverages(self.database, last, waiting) if c.day != last]

    def _go_on(self, *_: object) -> None:
        if self.stopping.is_set():
            raise UnavailableError("The service is stopping.")

    @contextmanager
    def _working(self) -> Iterator[None]:
        with self._turn:
            self._go_on()
            yield
            head = self.database.last_revision()
            if head and head.id != self.revision:
                self.revision = head.id
                self.on_commit()

    def _waiting(self) -> tuple[dict[str, Any] | None, Panel]:
        memo = self.database.memo(open_days.MEMO)
        return memo, open_days.load(self.database) if memo else open_days.NOTHING

    def _read(self, read: Reader, waiting: Panel) -> Delivery:
        try:
            with _bad_data():
                delivery = read(self._options, HistoryWithOpenDays(self.database, waiting))
                journal.check(delivery.panel)
                return delivery
        except (BadDataError, UnavailableError, MemoryError):
            raise
        except Exception as error:  # It would fail again, and hold up everything behind it.
            log.exception("The reader failed.")
            raise BadDataError(f"The data cannot be read: {printable(repr(error))}") from None

    def _advance(
        self,
        panel: Panel,
        stored: dict[str, Any] | None,
        feed_memo: dict[str, Any] | None = None,
        cutoff: datetime | None = None,
    ) -> Receipt:
        """Ingests up to the latest day that is complete or due by `cutoff`. The rest stay open."""
        last = self.database.last_day()
        new = panel.rows(slice(bisect_right(panel.days, last or date.min), None))
        still_open: list[Coverage] = []
        for coverage in reversed(open_days.coverages(self.database, last, new)):
            is_complete = coverage.share >= self.timetable.settings.coverage
            is_overdue = cutoff and self.timetable.deadline(coverage.day) <= cutoff
            if coverage.day == last or is_complete or is_overdue:
                break
            still_open.insert(0, coverage)
        cut = len(panel.days) - len(still_open)
        closed, waiting = panel.rows(slice(cut)), panel.rows(slice(cut, None))
        for coverage, row in zip(still_open, waiting.returns, strict=True):
            check_size(coverage.day, len(coverage.missing) + int(np.isfinite(row).sum()))

        # In this order a crash loses nothing: `load` ignores what the journal already has.
        outcome = self._runner.ingest(closed, feed_memo)
        if (memo := open_days.as_memo(waiting)) != stored:
            self._runner.remember(open_days.MEMO, memo)
        if not cutoff and (memo != stored or outcome.added):
            self._last_part = self.clock()
        return Receipt(outcome, still_open)


@contextmanager
def _bad_data() -> Iterator[None]:
    try:
        yield
    except UnavailableError:  # A lock held by another process is both kinds of error.
        raise
    except InputError as error:
        raise BadDataError(str(error)) from None


def _log(source: str, outcome: Outcome) -> None:
    for verb, days in ("added", outcome.added), ("corrected", outcome.corrected):
        if days:
            more = f" and {len(days) - 1:,} earlier" if days[1:] else ""
            log.info("%s: %s %s%s.", source, verb, days[-1], more)
