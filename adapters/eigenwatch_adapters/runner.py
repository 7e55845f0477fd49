"""The one loop: days go through the engine and into the store, with their alerts' outbox rows."""

import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from functools import cache
from heapq import merge
from pathlib import Path
from typing import Any, Self

from eigenwatch.config import Config
from eigenwatch.events import Alert, AlertClosed
from eigenwatch_adapters.settings import NOTIFY_DAYS, Settings
from eigenwatch_adapters.sources.panel import Panel
from eigenwatch_adapters.store import checkpoints, journal, tables
from eigenwatch_adapters.store.alerts import stable_id
from eigenwatch_adapters.store.batch import Recorder
from eigenwatch_adapters.store.configs import Setup, reconcile
from eigenwatch_adapters.store.connection import Location
from eigenwatch_adapters.store.database import Database
from eigenwatch_adapters.store.issuing import Issuer, Outcome
from eigenwatch_adapters.store.playback import ONE_DAY, Playback, from_checkpoint
from eigenwatch_adapters.store.records import Entry
from eigenwatch_adapters.store.retraction import retraction
from eigenwatch_adapters.store.schema import stored_format
from eigenwatch_adapters.store.writer import Writer

Progress = Callable[[str, int, int], None]  # the stage, days done, days in all


class Runner:
    """Holds a database's writer lock and its engine. Calls from several threads take turns.

    A call that fails leaves whole days only, and the next call carries on from the store.
    With `checkpoint_later`, a call need not wait for the checkpoint of its last day: the next
    `start` or new day saves it.
    """

    def __init__(
        self,
        db: str | Path,
        settings: Config | None = None,
        *,
        create: bool = True,
        rebuild: bool = False,
        checkpoint_later: bool = False,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        progress: Progress = lambda *_: None,
    ) -> None:
        self._asked = settings
        self._notify_days = settings.notify_days if isinstance(settings, Settings) else NOTIFY_DAYS
        self._rebuild, self._clock, self._progress = rebuild, clock, progress
        self._checkpoint_later, self._owes_checkpoint = checkpoint_later, False
        self._turn = threading.Lock()
        self._playback: Playback | None = None
        self._recorder = Recorder(clock)
        location = Location(db)
        self.database = Database(location.connect(create=create))
        try:
            if not create and stored_format(location, self.database.engine) is None:
                raise location.missing()
            self._writer = Writer(location, self.database.engine, clock)
        except BaseException:
            self.database.close()
            raise
        try:
            self.setup = reconcile(self.database, self._asked, rebuild)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._turn:
            self._writer.close()
            self.database.close()

    def start(self) -> Outcome:
        """Applies the config and loads the engine now, which the first day would otherwise do."""
        with self._working() as outcome:
            self._current()
        return outcome

    def ingest(self, panel: Panel, memo: dict[str, Any] | None = None) -> Outcome:
        """Appends the new days, and makes one revision of all changes to earlier ones."""
        journal.check(panel)
        with self._working() as outcome:
            entries, closes = journal.delivered(self.database, panel)
            if memo is not None and memo != self.database.feed_memo():
                self._recorder.batch.add(tables.memos, {"name": "feed", "value": memo})
            last = self._last_day() or date.min
            if earlier := [entry for entry in entries if entry.day <= last]:
                self._record_closes(closes, last)
                self._revise("correction", earlier, outcome)
            self._append(entries[len(earlier) :], closes, outcome)
        return outcome

    def retract(
        self, first: date | None, last: date | None, assets: Collection[str] = ()
    ) -> Outcome:
        """Withdraws these assets' values, or whole days, as one revision."""
        with self._working() as outcome:
            entries, closes = retraction(self.database, first, last, assets)
            self._record_closes(deque(closes), date.max)
            if entries:
                self._revise("retraction", entries, outcome)
        return outcome

    def raise_alerts(self, events: Iterable[Alert | AlertClosed]) -> None:
        """Records alerts from outside the engine, and their ends. Repeating one does nothing."""
        with self._working():
            for event in events:
                opened = event.day if isinstance(event, Alert) else event.opened
                stored = self.database.alert(stable_id(event.kind, event.subject, opened))
                is_news = not stored if isinstance(event, Alert) else stored and not stored.closed
                if is_news:
                    self._recorder.events([event], external=True)
                    if isinstance(event, Alert) and self._is_recent(event):
                        self._recorder.notification(event)
                    self._commit("alert", event.day, event.day)
                    self._writer.finish()

    def remember(self, name: str, value: Any) -> None:
        """Saves a JSON value for `Database.memo`."""
        with self._working():
            self._recorder.batch.add(tables.memos, {"name": name, "value": value})

    @contextmanager
    def _working(self) -> Iterator[Outcome]:
        with self._turn:
            try:
                if not self._writer.claim():  # another process wrote while we were cut off
                    self._forget()
                    self.setup = reconcile(self.database, self._asked, self._rebuild)
                outcome = Outcome()
                self._apply_config(outcome)
                yield outcome
                if self._recorder.batch.size:
                    self._writer.commit_quietly(self._recorder.take())
                self._writer.finish()
            except BaseException:
                self._writer.abort()
                self._forget()
                raise

    def _forget(self) -> None:
        self._playback, self._recorder = None, Recorder(self._clock)

    def _commit(self, reason: str, first: date | None = None, last: date | None = None) -> None:
        self._writer.commit(self._recorder.take(), reason, self.setup.id, first, last)

    def _last_day(self) -> date | None:
        return self._playback.engine.last_day if self._playback else self.database.last_day()

    def _is_recent(self, alert: Alert) -> bool:
        return (self._clock().date() - alert.day).days <= self._notify_days

    def _apply_config(self, outcome: Outcome) -> None:
        head = self._writer.head
        if head and head.config == self.setup.id and not self._rebuild:
            return
        self._recorder.batch.add(tables.configs, self.setup.row)
        if head and self._last_day() and (self._rebuild or not self._continues(head.config)):
            self._revise("rebuild", [], outcome)
        else:
            self._commit("config")
            self._writer.finish()
        self._rebuild = False

    def _continues(self, config: str) -> bool:
        return self.setup.shares_history_with(self.database.stored_config(config))

    def _current(self) -> Playback:
        """The engine, having seen the whole journal."""
        if self._playback is None:
            self._playback, replayed = self._play_to(date.max)
            self._owes_checkpoint = replayed >= checkpoints.STRIDE
        if self._owes_checkpoint:
            self._recorder.checkpoint(self._playback)
            self._owes_checkpoint = False
        return self._playback

    def _play_to(self, last: date) -> tuple[Playback, int]:
        playback = from_checkpoint(self.database, last, self.setup)
        total = len(self.database.day_configs(playback.next_day, last))
        for done, (entry, setup) in enumerate(playback.remaining(self.database, last), 1):
            playback.step(entry, setup)
            self._progress("Catching up", done, total)
        return playback, total

    def _record_closes(self, closes: deque[Entry], last: date) -> None:
        while closes and closes[0].day <= last:
            self._recorder.entry(tables.closes, closes.popleft())

    def _append(self, entries: list[Entry], closes: deque[Entry], outcome: Outcome) -> None:
        """Commits as often as a batch fills, so that a long replay can resume."""
        if entries:
            playback, first = self._current(), None
            issuer = Issuer(self._recorder, self._is_recent, outcome)
            final = playback.position + len(entries)
            for done, entry in enumerate(entries, 1):
                first = first or entry.day
                self._recorder.entry(tables.journal, entry)
                self._record_closes(closes, entry.day)
                self._step(playback, entry, self.setup, issuer, final)
                if self._recorder.batch.is_full or done == len(entries):
                    self._commit("append", first, entry.day)
                    first = None
                self._progress("Replaying", done, len(entries))
            outcome.added += [entry.day for entry in entries]
        self._record_closes(closes, date.max)

    def _revise(self, reason: str, changed: list[Entry], outcome: Outcome) -> None:
        """Recomputes from the first changed day, or from the start, in one transaction."""
        first = changed[0].day if changed else date.min
        playback = self._play_to(first - ONE_DAY)[0] if changed else Playback(self.setup)
        configs = self.database.day_configs(first)
        days = {entry.day for entry in changed}
        kept = [entry for entry in changed if not journal.is_empty(entry)]
        total = len(configs.keys() - days) + len(kept)
        final = playback.position + total
        issuer = Issuer(self._recorder, self._is_recent, outcome)
        issuer.recall(self.database, first)
        setup_for = cache(self._setup_for_past)

        self._owes_checkpoint = False
        self._writer.supersede(first, sorted(days))
        others = (entry for entry in self.database.journal(first) if entry.day not in days)
        config = next(iter(configs.values()))
        for done, entry in enumerate(merge(kept, others, key=lambda entry: entry.day), 1):
            if entry.day in days:
                self._recorder.entry(tables.journal, entry)
            config = configs.get(entry.day, config)
            self._step(playback, entry, setup_for(config), issuer, final)
            if self._recorder.batch.is_full:
                self._writer.write(self._recorder.take())
            self._progress("Recomputing", done, total)
        self._commit(reason, min(days | configs.keys()), max(configs))
        self._writer.finish()
        self._playback = playback
        outcome.corrected += sorted(days)
        outcome.recomputed += total

    def _setup_for_past(self, config: str) -> Setup:
        if self._rebuild:
            return self.setup
        return self.setup.for_past(self.database.stored_config(config))

    def _step(
        self, playback: Playback, entry: Entry, setup: Setup, issuer: Issuer, final: int
    ) -> None:
        events = playback.step(entry, setup)
        issuer.issue(events, self._recorder.day(playback, entry, events))
        is_due = checkpoints.is_due(playback.position, final)
        self._owes_checkpoint = is_due and self._checkpoint_later and playback.position == final
        if is_due and not self._owes_checkpoint:
            self._recorder.checkpoint(playback)
