"""Thins old matrices, which are nearly all of a database's size."""

from datetime import date

import sqlalchemy as sa

from eigenwatch_adapters.store import tables
from eigenwatch_adapters.store.connection import transaction, upsert
from eigenwatch_adapters.store.database import Database
from eigenwatch_adapters.store.rebalances import came_from_snapshot

_MEMO = "pruned before"


def pruned_before(database: Database) -> date:
    return date.fromisoformat(database.memo(_MEMO) or date.min.isoformat())


def protected(before: date) -> sa.Select[str]:
    """The cleanings that pruning up to this day must leave: later ones, and rebalances'."""
    snapshots = tables.snapshots.c
    rebalanced = sa.select(snapshots.cleaning).join(tables.rebalances, came_from_snapshot())
    is_protected = (snapshots.day >= before) | snapshots.cleaning.in_(rebalanced.correlate(None))
    return sa.select(snapshots.cleaning).where(is_protected)


def prune(database: Database, before: date, *, dry_run: bool = False) -> tuple[int, int]:
    """Of the days before `before`, keeps each month's last. Returns the matrices and bytes cut."""
    snapshots, matrices = tables.snapshots.c, tables.matrices.c
    month_ends = {(day.year, day.month): day for day in database.trading_days()}.values()
    of_month_ends = sa.select(snapshots.cleaning).where(snapshots.day.in_(month_ends))
    spare = matrices.id.not_in(protected(before)) & matrices.id.not_in(of_month_ends)
    count, size = database.row(
        sa.select(sa.func.count(), sa.func.sum(sa.func.length(matrices.data))).where(spare)
    )
    if count and not dry_run:
        horizon = max(min(before, max(month_ends, default=before)), pruned_before(database))
        with transaction(database.engine) as connection:
            connection.execute(tables.matrices.delete().where(spare))
            upsert(connection, tables.memos, [{"name": _MEMO, "value": horizon.isoformat()}])
        _give_back_space(database.engine)
    return count, size or 0


def _give_back_space(engine: sa.Engine) -> None:
    """PostgreSQL reuses the space by itself, and shrinking its files would lock out readers."""
    if engine.dialect.name == "sqlite":
        with engine.connect() as connection:
            connection.exec_driver_sql("VACUUM")
