"""Days that have arrived in part. They wait in a memo, outside the journal, until they close."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np

from eigenwatch_adapters.sources.panel import Panel
from eigenwatch_adapters.store.database import Database
from eigenwatch_adapters.store.records import Entry

MEMO = "open days"
NOTHING = Panel((), (), np.zeros((0, 0)))
# An asset is expected for this many days after its last return. No more days than this stay open.
MEMORY = 5


@dataclass(frozen=True)
class Coverage:
    day: date
    expected: int
    missing: tuple[str, ...]

    @property
    def share(self) -> float:
        return (self.expected - len(self.missing)) / self.expected if self.expected else 1.0


def coverages(database: Database, last: date | None, new: Panel) -> list[Coverage]:
    """Of the journal's `last` day and of the `new` days after it, as far as the latest go."""
    new = new.rows(slice(-2 * MEMORY, None))
    entries = list(database.journal(last - timedelta(2 * MEMORY), last)) if last else []
    entries += [Entry(day, new.assets, row) for day, row in zip(new.days, new.returns, strict=True)]
    present = [_present(entry) for entry in entries]
    found = []
    for row in range(max(len(entries) - min(len(new.days) + 1, MEMORY), 0), len(entries)):
        expected = set[str]().union(*present[max(row - MEMORY, 0) : row])
        missing = tuple(sorted(expected - present[row]))
        found.append(Coverage(entries[row].day, len(expected), missing))
    return found


def _present(entry: Entry) -> set[str]:
    return {entry.assets[column] for column in np.flatnonzero(~np.isnan(entry.values)).tolist()}


def overlay(older: Panel, newer: Panel) -> Panel:
    """Both panels' values. Where both have one, the newer stands."""
    if not older.days or not newer.days:
        return newer if newer.days else older
    days = tuple(sorted({*older.days, *newer.days}))
    assets = tuple(dict.fromkeys(older.assets + newer.assets))
    shape = len(days), len(assets)
    returns, closes = np.full((2, *shape), np.nan)
    spanning, tolerance = np.zeros(shape, bool), np.zeros(shape, np.float32)
    for panel in (older, newer):
        block = np.ix_(_places(panel.days, days), _places(panel.assets, assets))
        given = ~np.isnan(panel.returns)
        gaps = False if panel.spanning is None else panel.spanning
        for whole, part in (returns, panel.returns), (spanning, gaps), (tolerance, panel.tolerance):
            whole[block] = np.where(given, part, whole[block])
        if panel.closes is not None:
            closes[block] = np.where(np.isnan(panel.closes), closes[block], panel.closes)
    has_closes = older.closes is not None or newer.closes is not None
    return Panel(days, assets, returns, spanning, closes if has_closes else None, tolerance)


def _places(some: Sequence[object], among: Sequence[object]) -> list[int]:
    place = {item: index for index, item in enumerate(among)}
    return [place[item] for item in some]


def erase(panel: Panel, cells: Any) -> None:
    panel.returns[cells] = np.nan
    if panel.closes is not None:
        panel.closes[cells] = np.nan


def without_empty_days(panel: Panel) -> Panel:
    values = panel.returns if panel.closes is None else np.fmax(panel.returns, panel.closes)
    rows = np.flatnonzero(~np.isnan(values).all(axis=1))
    if len(rows) == len(panel.days):
        return panel
    return Panel(
        tuple(panel.days[row] for row in rows),
        panel.assets,
        panel.returns[rows],
        None if panel.spanning is None else panel.spanning[rows],
        None if panel.closes is None else panel.closes[rows],
        np.broadcast_to(panel.tolerance, panel.returns.shape)[rows],
    )


def as_memo(panel: Panel) -> dict[str, Any] | None:
    """Plain JSON, which compares equal to the stored memo if nothing has changed."""
    if not panel.days:
        return None
    gaps = [list(panel.spanning_assets(row)) for row in range(len(panel.days))]
    return {
        "days": [day.isoformat() for day in panel.days],
        "assets": list(panel.assets),
        "returns": _with_nulls(panel.returns),
        "closes": None if panel.closes is None else _with_nulls(panel.closes),
        "spanning": gaps,
    }


def _with_nulls(values: Any) -> Any:
    return np.where(np.isnan(values), np.array(None), values).tolist()


def load(database: Database) -> Panel:
    """The open days, without what went into the journal just before a crash."""
    if (memo := database.memo(MEMO)) is None:
        return NOTHING
    days, assets = tuple(map(date.fromisoformat, memo["days"])), tuple(memo["assets"])
    panel = Panel(
        days,
        assets,
        np.array(memo["returns"], dtype=float),
        np.array([np.isin(assets, names) for names in memo["spanning"]]),
        np.array(memo["closes"], dtype=float) if memo["closes"] else None,
    )
    for entry in database.journal(days[0], days[-1]):
        if entry.day in days:
            erase(panel, (days.index(entry.day), np.isin(assets, list(_present(entry)))))
    return without_empty_days(panel)


@dataclass(frozen=True)
class HistoryWithOpenDays:
    """Lets tomorrow's price continue from a close that is still waiting."""

    database: Database
    waiting: Panel

    def feed_memo(self) -> dict[str, Any] | None:
        return self.database.feed_memo()

    def closes(self, first: date, last: date) -> list[tuple[date, tuple[str, ...], Any]]:
        found, waiting = list(self.database.closes(first, last)), self.waiting
        if waiting.closes is not None:
            rows = zip(waiting.days, waiting.closes, strict=True)
            found += [(day, waiting.assets, row) for day, row in rows if first <= day <= last]
        return found
