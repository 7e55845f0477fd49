"""Which days trade, and when their data are due."""

import logging
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from eigenwatch.errors import InputError
from eigenwatch_adapters.service.settings import ScheduleSettings

_LOOK_BACK = 45  # days; longer than any exchange's holidays

log = logging.getLogger(__name__)


class Timetable:
    def __init__(self, settings: ScheduleSettings) -> None:
        self.settings = settings
        self.grace = timedelta(seconds=settings.grace_seconds)
        own_zone = _zone_of(settings.calendar) if settings.calendar else "UTC"
        self.zone = ZoneInfo(settings.time_zone or own_zone)

    def today(self, now: datetime) -> date:
        return now.astimezone(self.zone).date()

    def deadline(self, day: date) -> datetime:
        """With none set, the end of the day. In UTC, where adding to it is safe."""
        day += timedelta(self.settings.days_after)
        local = datetime.combine(day, self.settings.deadline or time.max, self.zone)
        return local.astimezone(UTC)

    def last_due(self, now: datetime) -> date | None:
        """The latest trading day whose deadline has passed."""
        sessions = _sessions(self.settings.calendar, self.today(now))
        return next((day for day in reversed(sessions) if self.deadline(day) <= now), None)


def _zone_of(calendar: str) -> str:
    import exchange_calendars

    if calendar not in exchange_calendars.get_calendar_names():
        raise InputError(
            f"schedule.calendar: there is no calendar {calendar}. Give an exchange's market "
            "identifier code, such as XNYS, XLON or XTKS, or 24/7."
        )
    # A month that every calendar covers; the default of twenty years is slow to build.
    return str(exchange_calendars.get_calendar(calendar, "2022-03-01", "2022-03-31").tz)


@lru_cache(maxsize=1)
def _sessions(calendar: str | None, today: date) -> list[date]:
    first = today - timedelta(_LOOK_BACK)
    if calendar:
        import exchange_calendars

        try:
            return list(exchange_calendars.get_calendar(calendar, first, today).sessions.date)
        except (ValueError, exchange_calendars.errors.NoSessionsError) as error:
            # Some exchanges announce their holidays a year at a time.
            log.warning("Taking weekdays for trading days; upgrade exchange_calendars. %s", error)
    days = (first + timedelta(count) for count in range(_LOOK_BACK + 1))
    return [day for day in days if day.weekday() < 5]
