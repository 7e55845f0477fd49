"""Rebalances as rows, and back. Once issued, one is never changed."""

from datetime import date, datetime
from typing import Any

import numpy as np
import sqlalchemy as sa

from eigenwatch.events import Rebalanced
from eigenwatch_adapters.store import tables
from eigenwatch_adapters.store.connection import Row, insert_new, transaction
from eigenwatch_adapters.store.packing import json_digest, pack, unpack
from eigenwatch_adapters.store.records import StoredRebalance, StoredSnapshot
from eigenwatch_adapters.store.view import Condition, View, between

_TABLE = tables.rebalances


def rebalance_row(event: Rebalanced, snapshot_digest: str, now: datetime) -> Row:
    return {
        "day": event.day,
        "name": event.name,
        "model": event.model,
        "recorded_at": now,
        "volatility": float(event.volatility),
        "turnover": float(np.abs(event.trades).sum()),
        "snapshot": snapshot_digest,
        "universe": json_digest(event.assets),
        "data": pack({"weights": event.weights, "trades": event.trades}),
    }


def record(
    engine: sa.Engine,
    event: Rebalanced,
    snapshot: StoredSnapshot,
    inputs: dict[str, Any],
    now: datetime,
) -> int:
    row = rebalance_row(event, snapshot.digest, now)
    row |= {"scheduled": False, "revision": snapshot.revision, "inputs": inputs}
    with transaction(engine) as connection:
        insert_new(connection, tables.universes, [{"id": row["universe"], "assets": event.assets}])
        return int(connection.execute(_TABLE.insert().returning(_TABLE.c.id), row).scalar_one())


def issued(view: View, known_at: datetime | None) -> sa.Select[Any]:
    query = _TABLE.select()
    if view.revision is not None:
        query = query.where(_TABLE.c.revision <= view.revision)
    return query.where(_TABLE.c.recorded_at <= known_at) if known_at else query


def came_from_snapshot() -> Condition:
    snapshots = tables.snapshots.c
    return (
        (snapshots.day == _TABLE.c.day)
        & (snapshots.model == _TABLE.c.model)
        & (snapshots.digest == _TABLE.c.snapshot)
    )


def inputs_changed(view: View) -> Condition:
    return ~sa.exists().where(came_from_snapshot(), view.visible(tables.snapshots))


def last_scheduled(view: View) -> dict[str, date]:
    query = sa.select(_TABLE.c.name, sa.func.max(_TABLE.c.day)).where(_TABLE.c.scheduled)
    return dict(view.rows(query.group_by(_TABLE.c.name)))


def read(
    view: View,
    known_at: datetime | None,
    name: str | None,
    first: date | None,
    last: date | None,
    limit: int | None,
) -> list[StoredRebalance]:
    query = issued(view, known_at).add_columns(inputs_changed(view).label("inputs_changed"))
    query = query.where(between(_TABLE, first, last))
    if name is not None:
        query = query.where(_TABLE.c.name == name)
    rows = view.rows(query.order_by(_TABLE.c.day.desc(), _TABLE.c.id.desc()).limit(limit))
    return [
        StoredRebalance(
            day=row.day,
            name=row.name,
            model=row.model,
            assets=view.assets(row.universe),
            volatility=row.volatility,
            id=row.id,
            scheduled=row.scheduled,
            recorded_at=row.recorded_at,
            revision=row.revision,
            inputs=row.inputs,
            inputs_changed=row.inputs_changed,
            **unpack(row.data, f"rebalance {row.id}"),
        )
        for row in reversed(rows)
    ]
