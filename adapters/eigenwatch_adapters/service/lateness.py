"""The `data.late` alert, worked out from the store and the day that is due."""

from datetime import date

from eigenwatch.events import Alert, AlertClosed
from eigenwatch.portfolio.positions import listed
from eigenwatch_adapters.service.open_days import NOTHING, coverages
from eigenwatch_adapters.service.timetable import Timetable
from eigenwatch_adapters.store.database import Database

KIND = "data.late"


def lateness(
    database: Database, timetable: Timetable, due: date | None, today: date, may_open: bool
) -> list[Alert | AlertClosed]:
    """One episode lasts from a missed deadline until the data have caught up."""
    alert = _missed(database, timetable, due) if due else None
    episodes = database.alerts(kind=KIND, open_only=True)
    if alert is None:
        return [AlertClosed(today, KIND, "", episode.day) for episode in episodes]
    return [alert] if may_open and not episodes else []


def _missed(database: Database, timetable: Timetable, due: date) -> Alert | None:
    last = database.last_day()
    deadline = timetable.deadline(due)
    by = f"by the deadline, {deadline.astimezone(timetable.zone):%Y-%m-%d %H:%M %Z}"
    evidence = {"deadline": deadline.isoformat(), "last_day": last and last.isoformat()}
    if last is None or last < due:
        state = f"The latest data are of {last}." if last else "The database is empty."
        message = f"No data for {due} had arrived {by}. {state}"
        return Alert(due, KIND, (), message, "critical", evidence=evidence | {"coverage": 0.0})
    [coverage] = coverages(database, last, NOTHING)
    if last > due or coverage.share >= timetable.settings.coverage:
        return None
    message = (
        f"Only {coverage.expected - len(coverage.missing)} of {coverage.expected} assets had data "
        f"for {due} {by}, so the day closed without {listed(coverage.missing, 5)}."
    )
    return Alert(
        due, KIND, coverage.missing, message, evidence=evidence | {"coverage": coverage.share}
    )
