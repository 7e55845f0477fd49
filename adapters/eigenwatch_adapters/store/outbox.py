"""Alerts that wait to be delivered. A row commits with the day that raised its alert."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from eigenwatch.events import Alert
from eigenwatch_adapters.store import tables
from eigenwatch_adapters.store.alerts import alert_row
from eigenwatch_adapters.store.connection import Row, transaction
from eigenwatch_adapters.store.view import View

_TABLE = tables.outbox


@dataclass(frozen=True)
class Notification:
    id: str
    payload: dict[str, Any]  # the alert as JSON, with its id
    attempts: int
    delivered_to: list[str]  # labels of the targets that already have it


def outbox_row(alert: Alert, now: datetime) -> Row:
    payload = alert_row(alert)
    times = {"day": alert.day, "created_at": now, "next_attempt_at": now}
    return {"id": payload["id"], "payload": payload, "attempts": 0, "delivered_to": [], **times}


def due(view: View, now: datetime) -> list[Notification]:
    """Undelivered rows whose next attempt has come, oldest first."""
    query = _TABLE.select().where(_TABLE.c.delivered_at.is_(None), _TABLE.c.next_attempt_at <= now)
    rows = view.rows(query.order_by(*_TABLE.c["day", "created_at", "id"]))
    return [Notification(row.id, row.payload, row.attempts, row.delivered_to) for row in rows]


def oldest_error(view: View) -> str | None:
    """Why the first row that has been tried is still undelivered."""
    query = _TABLE.select().where(_TABLE.c.delivered_at.is_(None), _TABLE.c.attempts > 0)
    row = view.row(query.order_by(*_TABLE.c["day", "created_at", "id"]))
    return row.last_error if row else None


def settle_unsent(view: View, before: date, now: datetime) -> None:
    """Gives up on old alerts that nobody has tried to send, as when no target was set."""
    stale = _TABLE.c.delivered_at.is_(None) & (_TABLE.c.attempts == 0) & (_TABLE.c.day < before)
    if view.row(_TABLE.select().where(stale)):
        with transaction(view.engine) as connection:
            connection.execute(_TABLE.update().where(stale).values(delivered_at=now))


def mark_delivered(view: View, key: str, delivered_to: Sequence[str], now: datetime) -> None:
    _attempted(view, key, delivered_to=list(delivered_to), delivered_at=now, last_error=None)


def mark_failed(
    view: View, key: str, delivered_to: Sequence[str], error: str, retry_at: datetime
) -> None:
    """Labels and `error` are stored, so they must hold no secret."""
    _attempted(
        view, key, delivered_to=list(delivered_to), next_attempt_at=retry_at, last_error=error
    )


def _attempted(view: View, key: str, **values: Any) -> None:
    update = _TABLE.update().where(_TABLE.c.id == key)
    with transaction(view.engine) as connection:
        connection.execute(update.values(attempts=_TABLE.c.attempts + 1, **values))
