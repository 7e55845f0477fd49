"""Is the data current, and what is wrong with it?"""

from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np

from eigenwatch_adapters.report.blocks import (
    Answer,
    Block,
    Fold,
    Section,
    Table,
    Text,
    Tone,
    spoken,
)
from eigenwatch_adapters.report.scene import Scene
from eigenwatch_adapters.store.records import StoredAlert
from eigenwatch_adapters.wording import counted

_FULL_COVERAGE = 0.9
_MOST_LISTED = 100
_KINDS = {
    "data.late": "Late deliveries",
    "data.bad_print": "Suspect returns",
    "data.frozen": "Frozen prices",
    "data.duplicate": "Duplicate series",
    "data.holiday": "Holiday rows",
}


def answer(scene: Scene, today: date) -> Answer:
    snapshot = scene.snapshot
    still_open = [alert for alert in scene.alerts_of("data") if not alert.closed]
    late = [alert for alert in still_open if alert.kind == "data.late"]
    # Today's close may not be in yet, so only the weekdays in between are missing.
    missing = max(int(np.busday_count(scene.day + timedelta(1), today)), 0)
    lines = [
        f"On {spoken(scene.day)}, {round(snapshot.coverage * len(snapshot.assets)):,} of "
        f"{counted(len(snapshot.assets), 'asset')} had a return."
    ]
    tone: Tone
    if scene.day < scene.last_day:
        headline, tone = "This is a past day", "neutral"
        lines.append(f"The data runs to {spoken(scene.last_day)}.")
    elif late:
        headline, tone = "No, the feed is late", "bad"
        lines.append(late[-1].message)
    elif missing == 1:
        headline, tone = "One weekday behind", "watch"
        lines.append("That is right if the market was closed.")
    elif missing:
        headline, tone = f"No, {missing:,} weekdays behind", "bad"
        lines.append("Nothing has arrived since.")
    elif snapshot.coverage < _FULL_COVERAGE:
        headline, tone = "Only in part", "watch"
    else:
        headline, tone = "Yes", "good"
    if others := len(still_open) - len(late):
        lines.append(f"{counted(others, 'data alert')} open.")
    return Answer("Is the data current?", headline, tone, lines, "data")


def section(scene: Scene) -> Section:
    alerts = scene.alerts_of("data")
    span = f"{counted(len(scene.days), 'trading day')} from {spoken(scene.days[0])}"
    if not scene.config.data_checks:
        found = "Data checks are turned off."
    else:
        found = f"{counted(len(alerts), 'data alert')}." if alerts else "No data alerts."
    blocks: list[Block] = [Text(f"{span}. {found}")]
    for kind in sorted({alert.kind for alert in alerts}):
        blocks.append(alert_list(_KINDS.get(kind, kind), [a for a in alerts if a.kind == kind]))
    return Section("data", "Data", blocks)


def alert_list(title: str, alerts: Sequence[StoredAlert]) -> Fold:
    """Many alerts as one line, which opens to those still open and the latest of the rest."""
    listed = sorted(alerts, key=lambda alert: (not alert.closed, alert.day), reverse=True)
    rows = [[str(a.day), str(a.closed or "open"), a.message] for a in listed[:_MOST_LISTED]]
    more = f"These are {len(rows)} of {len(alerts):,}; eigenwatch alerts lists them all."
    still_open = sum(not alert.closed for alert in alerts)
    return Fold(
        title,
        [Table(["Opened", "Closed", "Message"], rows, more if len(rows) < len(alerts) else "")],
        counted(len(alerts), "alert") + (f", {still_open:,} open" if still_open else ""),
        "watch" if still_open else "neutral",
    )
