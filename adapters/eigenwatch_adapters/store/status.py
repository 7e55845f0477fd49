"""A summary of a database."""

import math
from dataclasses import fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from eigenwatch.snapshot import Health
from eigenwatch_adapters.store import alerts, rebalances, tables
from eigenwatch_adapters.store.records import ModelStatus, Status
from eigenwatch_adapters.store.view import View


def read_status(view: View, models: list[str], known_at: datetime | None) -> Status:
    def count(query: sa.Select[Any]) -> int:
        return int(
            view.row(query.with_only_columns(sa.func.count(), maintain_column_froms=True))[0]
        )

    day, holiday = tables.days.c["day", "holiday"]
    span = view.select(tables.days, None, None, sa.func.min(day), sa.func.max(day), sa.func.count())
    first_day, last_day, journal_days = view.row(span)
    _, last_trading_day, trading_days = view.row(span.where(~holiday))
    revision, issued = view.last_revision(), rebalances.issued(view, known_at)
    return Status(
        revision=revision.id if revision else 0,
        recorded_at=revision.recorded_at if revision else None,
        first_day=first_day,
        last_day=last_day,
        last_trading_day=last_trading_day,
        trading_days=trading_days,
        holidays=journal_days - trading_days,
        models={name: _model_status(view, name) for name in models},
        alerts=count(view.select(tables.alerts)),
        open_alerts=count(view.select(tables.alerts).where(alerts.closed_on(view).is_(None))),
        undelivered_alerts=count(
            tables.outbox.select().where(tables.outbox.c.delivered_at.is_(None))
        ),
        rebalances=count(issued),
        rebalances_with_changed_inputs=count(issued.where(rebalances.inputs_changed(view))),
    )


def _model_status(view: View, model: str) -> ModelStatus | None:
    table = tables.snapshots
    query = view.select(table, None, None, *table.c["day", *tables.HEALTH])
    row = view.row(query.where(table.c.model == model).order_by(table.c.day.desc()))
    if row is None:
        return None
    # SQLite stores NaN as NULL.
    values: Any = {k: math.nan if v is None else v for k, v in row._mapping.items()}
    health = Health(**{field.name: values[field.name] for field in fields(Health)})
    return ModelStatus(row.day, row.assets, row.mean_volatility, health)
