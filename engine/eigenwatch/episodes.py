"""Turns conditions that last into one alert when they start and one event when they end."""

from datetime import date

from eigenwatch.events import Alert, AlertClosed, Event
from eigenwatch.state import Stateful


class Episodes(Stateful):
    STATE = ("_opened",)

    def __init__(self) -> None:
        self._opened: dict[str, dict[str, date]] = {}

    def subjects(self, kind: str) -> list[str]:
        """The subjects of this kind's open episodes."""
        return list(self._opened.get(kind, ()))

    def is_open(self, kind: str, subject: str = "") -> bool:
        return subject in self._opened.get(kind, ())

    def open(self, alert: Alert) -> list[Event]:
        if self.is_open(alert.kind, alert.subject):
            return []
        self._opened.setdefault(alert.kind, {})[alert.subject] = alert.day
        return [alert]

    def close(self, day: date, kind: str, subject: str = "") -> list[Event]:
        if not self.is_open(kind, subject):
            return []
        return [AlertClosed(day, kind, subject, self._opened[kind].pop(subject))]
