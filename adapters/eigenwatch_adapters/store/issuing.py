"""Decides which alerts notify and which rebalances are issued, so that none goes out twice."""

from collections import Counter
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
        self._known: dict[tuple[str, str, date], bool] = {}  # to whether it counts as announced
        self._announced = Counter[tuple[str, str]]()
        self._issued_until: dict[str, date] = {}

    def recall(self, view: View, first: date) -> None:
        """Before recomputing from `first`, learns what has gone out already."""
        self._issued_until = rebalances.last_scheduled(view)
        for alert in alerts.read(view, first):
            announced = self._is_recent(alert) or not alert.closed
            self._known[alert.kind, alert.subject, alert.day] = announced
            self._announced[alert.kind, alert.subject] += announced

    def issue(self, events: list[Event], snapshot_digests: dict[str, str]) -> None:
        for event in events:
            if isinstance(event, Alert):
                self._alert(event)
            elif isinstance(event, Rebalanced) and self._is_unissued(event):
                self._recorder.rebalance(event, snapshot_digests[event.model])
                self._outcome.rebalances.append((event.day, event.name))

    def _alert(self, alert: Alert) -> None:
        topic = alert.kind, alert.subject
        if (*topic, alert.day) in self._known:
            self._announced[topic] -= self._known[*topic, alert.day]
            return
        self._outcome.alerts.append(alert)
        if not self._is_recent(alert):
            return
        if self._announced[topic] > 0:
            # A correction has moved the episode's first day, which does not make it news.
            self._announced[topic] -= 1
        else:
            self._recorder.notification(alert)

    def _is_unissued(self, event: Rebalanced) -> bool:
        return event.day > self._issued_until.get(event.name, date.min)
