"""Decides which alerts notify and which rebalances are issued, so that none goes out twice."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date

from eigenwatch.events import Alert, Event, Rebalanced
from eigenwatch_adapters.store import alerts, rebalances
from eigenwatch_adapters.store.batch import Recorder
from eigenwatch_adapters.store.view import View


@dataclass
class Outcome:
    """What a call to the runner changed."""

    added: list[date] = field(default_factory=list)  # after the journal's last day
    corrected: list[date] = field(default_factory=list)  # changed, late or withdrawn
    recomputed: int = 0  # stored days that were computed again
    alerts: list[Alert] = field(default_factory=list)  # those that the database lacked
    rebalances: list[tuple[date, str]] = field(default_factory=list)


class Issuer:
    def __init__(self, recorder: Recorder, is_recent: Callable[[Alert], bool], outcome: Outcome):
        self._recorder, self._is_recent, self._outcome = recorder, is_recent, outcome
        self._known: set[tuple[str, str, date]] = set()
        self._announced: set[tuple[str, str]] = set()
        self._issued_until: dict[str, date] = {}

    def recall(self, view: View, first: date) -> None:
        """Before recomputing from `first`, learns what has gone out already."""
        self._issued_until = rebalances.last_scheduled(view)
        for alert in alerts.read(view, first):
            self._known.add((alert.kind, alert.subject, alert.day))
            # A correction can move an episode's first day, which does not make it news.
            if self._is_recent(alert) or not alert.closed:
                self._announced.add((alert.kind, alert.subject))

    def issue(self, events: list[Event], snapshot_digests: dict[str, str]) -> None:
        for event in events:
            if isinstance(event, Alert):
                if (event.kind, event.subject, event.day) in self._known:
                    continue
                self._outcome.alerts.append(event)
                if self._is_recent(event) and (event.kind, event.subject) not in self._announced:
                    self._recorder.notification(event)
            elif isinstance(event, Rebalanced) and self._is_unissued(event):
                self._recorder.rebalance(event, snapshot_digests[event.model])
                self._outcome.rebalances.append((event.day, event.name))

    def _is_unissued(self, event: Rebalanced) -> bool:
        return event.day > self._issued_until.get(event.name, date.min)
