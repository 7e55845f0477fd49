"""Turns cells into trading dates, and refuses those that cannot be daily market data."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigenwatch.errors import InputError
from eigenwatch_adapters.sources.options import DateOrder, DoubtError, ReadOptions

Days = NDArray[np.datetime64]

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?P<m>(?:{'|'.join(_MONTHS)})[a-z]*)\.?"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<y>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = r"(?P<time>(?:T|,? +)\d\d?:?\d\d.*)?"
_SPELLINGS = [
    re.compile(_WEEKDAY + spelling + _TIME, re.IGNORECASE)
    for spelling in (
        r"(?P<y>\d{4})[-/.年](?P<m>\d\d?)[-/.月](?P<d>\d\d?)日?",
        r"(?P<y>(?:18|19|2\d)\d\d)(?P<m>\d\d)(?P<d>\d\d)(?:\.0)?",
        rf"(?P<d>\d\d?)\.(?P<m>\d\d?)\.{_YEAR}",
        rf"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/]{_YEAR}",
        rf"{_DAY}[-/. ]*{_MONTH}[-/, ]*{_YEAR}",
        rf"{_MONTH}[-/ ]{_DAY}[-/, ]+{_YEAR}",
        rf"(?P<y>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
    )
]
_PERIOD = re.compile(
    rf"(18|19|20)\d\d([-/m]?(0[1-9]|1[0-2])|-?q[1-4])|{_MONTH}[- ]{_YEAR}|\d\d?/\d{{4}}",
    re.IGNORECASE,
)
_SERIAL = re.compile(r"[2-6]\d{4}(\.\d+)?")  # a spreadsheet's count of days, 1954 to 2091
_EPOCH = re.compile(r"(\d{9,10})(?:\d{3}){0,3}(\.0)?")  # Unix time, in seconds to nanoseconds
_UTC = re.compile(r"(Z|UTC|\+00:?00)$")


@dataclass(frozen=True)
class Dates:
    days: Days  # one for each cell
    order: DateOrder | None = None  # if the spelling leaves room for doubt


def is_date(cell: str, *, counts_too: bool = False) -> bool:
    """Whether it has the shape of a date. `counts_too` admits serial numbers and Unix time."""
    shapes = [*_SPELLINGS, _PERIOD, *([_SERIAL, _EPOCH] if counts_too else [])]
    return len(cell) < 60 and any(shape.fullmatch(cell) for shape in shapes)


def is_period(cell: str) -> bool:
    """Whether it names a month or a quarter, as 202401, Jan-24 and 2024Q1 do."""
    return _PERIOD.fullmatch(cell) is not None


def read_dates(
    cells: pl.Series, where: Callable[[int], str], options: ReadOptions, usual: DateOrder | None
) -> Dates:
    """`cells` are stripped text; `where` names the place of one."""
    distinct = cells.unique(maintain_order=True)

    def refuse(cell: str, problem: str) -> InputError:
        return InputError(f"{where(cells.index_of(cell) or 0)}: '{cell[:40]}' {problem}")

    order = None
    days = distinct.str.to_date("%Y-%m-%d", strict=False)
    if days.has_nulls() or (distinct.str.len_bytes() != 10).any():
        spelled, order = _spelled_dates(distinct.to_list(), refuse, options, usual)
        days = pl.Series(spelled)
    today = (datetime.now(UTC) + timedelta(hours=14)).date()  # in the earliest time zone
    for cell in distinct.filter(days > today).head(1):
        raise refuse(cell, "is in the future. Correct the date or remove the row.")
    for cell in distinct.filter(days < date(1800, 1, 1)).head(1):
        raise refuse(cell, "is before 1800. Correct the date or remove the row.")
    if len(distinct) < len(cells):
        days = cells.replace_strict(distinct, days)
    return Dates(days.to_numpy(), order)


def check_daily(source: str, days: Days, *, scattered_is_fine: bool) -> None:
    """`days` ascend. A few corrections to a known feed may be scattered, but not periodic."""
    gaps = np.diff(days).astype(int)
    periods = {"weekly": 7, "monthly": 30, "quarterly": 91, "yearly": 365}
    for name, length in periods.items():
        if len(gaps) >= 2 and np.mean(np.abs(gaps - length) <= min(length // 7, 4)) > 0.7:
            raise InputError(f"{source}: the data are {name}, not daily. Give daily data.")
    if not scattered_is_fine and len(gaps) >= 10 and np.median(gaps) > 4:
        raise InputError(
            f"{source}: the dates are typically {np.median(gaps):.0f} days apart, so the data are "
            "not daily. Give daily data."
        )


def _spelled_dates(
    cells: list[str],
    refuse: Callable[[str, str], InputError],
    options: ReadOptions,
    usual: DateOrder | None,
) -> tuple[list[date], DateOrder | None]:
    matches = [next(filter(None, (s.fullmatch(cell) for s in _SPELLINGS)), None) for cell in cells]
    in_doubt = [match for match in matches if match and "first" in match.re.groupindex]
    order = (options.date_order or _shown_order(in_doubt) or usual) if in_doubt else None
    for both in in_doubt:
        if order is None and int(both["first"]) != int(both["second"]):
            problem = "may have the day or the month first. Say which with --date-order dmy or mdy."
            raise DoubtError(*refuse(both[0], problem).args)
    zone = ZoneInfo(options.time_zone) if options.time_zone else None
    days = []
    for cell, match in zip(cells, matches, strict=True):
        try:
            days.append(_spelled(match, order, zone) if match else _counted(cell, zone))
        except (ValueError, OverflowError):
            in_order = f" in the order {order}" if order else ""
            raise refuse(cell, f"is not a date{in_order}. Write it as in 2024-01-31.") from None
    weekdays = {day.weekday() for day in days}
    in_utc = _UTC.search(cells[0]) or _EPOCH.fullmatch(cells[0])
    if in_utc and not zone and 6 in weekdays and not weekdays & {4, 5}:
        raise refuse(
            cells[0],
            "is in UTC, where this file's weeks run from Sunday to Thursday. "
            "Give the market's zone, as in --time-zone Asia/Tokyo.",
        )
    return days, order


def _shown_order(matches: list[re.Match[str]]) -> DateOrder | None:
    for match in matches:
        if int(match["first"]) > 12:
            return "dmy"
        if int(match["second"]) > 12:
            return "mdy"
    return None


def _spelled(match: re.Match[str], order: DateOrder | None, zone: ZoneInfo | None) -> date:
    if "first" in match.re.groupindex:
        day, month = match.group("first", "second")[:: -1 if order == "mdy" else 1]
    else:
        day, month = match.group("d", "m")
    year = int(match["y"])
    if len(match["y"]) == 2:
        year += 2000 if year < 60 else 1900
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
    written = date(year, number, int(day))
    if zone and _UTC.search(match["time"] or ""):
        time = _UTC.sub("", match["time"]).strip("T, ")
        return datetime.fromisoformat(f"{written}T{time}Z").astimezone(zone).date()
    return written


def _counted(cell: str, zone: ZoneInfo | None) -> date:
    if _SERIAL.fullmatch(cell):
        return date(1899, 12, 30) + timedelta(int(float(cell)))
    if match := _EPOCH.fullmatch(cell):
        return datetime.fromtimestamp(int(match[1]), zone or UTC).date()
    raise ValueError(cell)
