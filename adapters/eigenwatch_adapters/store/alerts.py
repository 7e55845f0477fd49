"""Alerts as rows, and back."""

from dataclasses import fields
from datetime import date
from typing import Any

import sqlalchemy as sa

from eigenwatch.events import Alert
from eigenwatch_adapters.store import tables
from eigenwatch_adapters.store.connection import Row
from eigenwatch_adapters.store.packing import json_digest
from eigenwatch_adapters.store.records import StoredAlert
from eigenwatch_adapters.store.view import View


def stable_id(kind: str, subject: str, opened: date) -> str:
    return json_digest([kind, subject, opened.isoformat()])[:16]


def alert_row(alert: Alert) -> Row:
    row = {field.name: getattr(alert, field.name) for field in fields(Alert)}
    return {"id": stable_id(alert.kind, alert.subject, alert.day), **row}


def closed_on(view: View) -> sa.ScalarSelect[Any]:
    ends = tables.alert_ends
    same_alert = (ends.c.id == tables.alerts.c.id) & view.visible(ends)
    return sa.select(sa.func.min(ends.c.day)).where(same_alert).scalar_subquery()


def read(
    view: View,
    first: date | None = None,
    last: date | None = None,
    *,
    kind: str | None = None,
    open_only: bool = False,
    alert_id: str | None = None,
) -> list[StoredAlert]:
    table, closed = tables.alerts, closed_on(view)
    columns = table.c["id", *(field.name for field in fields(Alert))]
    query = view.select(table, first, last, *columns, closed.label("closed"))
    if kind := (kind or "").rstrip(".*"):
        family = table.c.kind.startswith(f"{kind}.", autoescape=True)
        query = query.where((table.c.kind == kind) | family)
    if open_only:
        query = query.where(closed.is_(None))
    if alert_id is not None:
        query = query.where(table.c.id == alert_id)
    found = [
        StoredAlert(**row._asdict() | {"assets": tuple(row.assets)}) for row in view.rows(query)
    ]
    return sorted(found, key=lambda alert: (alert.day, alert.kind, alert.subject))
