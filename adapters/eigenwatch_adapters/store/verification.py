"""Checks stored bytes against their checksums, and stored figures against the journal."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime
from itertools import islice
from typing import Any

import numpy as np
import sqlalchemy as sa

from eigenwatch.snapshot import Snapshot
from eigenwatch_adapters.store import tables
from eigenwatch_adapters.store.batch import Recorder
from eigenwatch_adapters.store.configs import Setup, require_same_algorithm
from eigenwatch_adapters.store.connection import Row
from eigenwatch_adapters.store.database import Database
from eigenwatch_adapters.store.forecasts import cleaning_id, snapshot_digest, snapshot_parts
from eigenwatch_adapters.store.packing import is_intact, json_digest
from eigenwatch_adapters.store.playback import Playback
from eigenwatch_adapters.store.pruning import protected, pruned_before

# Another BLAS build or thread count rounds differently, in places in single precision.
TOLERANCE = 1e-4
_WINDOW_DAYS = 128
_COMPARED = {
    tables.days: (("day",), ("holiday", "returns")),
    tables.snapshots: (("day", "model"), ("assets", "mean_volatility", "coverage", "recent_bias")),
    tables.measures: (("day", "subject", "name"), ("value",)),
    tables.alerts: (("day", "kind", "subject"), ("severity",)),
    tables.alert_ends: (("day", "id"), ()),
}


def _scan(database: Database, query: sa.Select[Any], page_rows: int = 100) -> Iterator[Any]:
    """All rows, in little memory."""
    with database.engine.connect() as connection:
        yield from connection.execution_options(binary=True, yield_per=page_rows).execute(query)


def damage(database: Database) -> Iterator[str]:
    """Everything that is missing or altered, in any revision."""
    for row in _scan(database, tables.universes.select()):
        if json_digest(row.assets) != row.id:
            yield f"The list of assets {row.id} has been altered."
    for row in _scan(database, tables.configs.select()):
        if json_digest([row.algorithm, row.settings]) != row.id:
            yield f"The config {row.id} has been altered."
    for table in (tables.journal, tables.closes, tables.rebalances):
        for row in _scan(database, table.select()):
            if not is_intact(row.data):
                yield f"In {table.name}, the row for {row.day} fails its checksum."
    for row in _scan(database, tables.snapshots.select()):
        if snapshot_digest(row.cleaning, row.data) != row.digest:
            yield f"The snapshot of {row.model} for {row.day} fails its checksum."
    yield from _damaged_cleanings(database)
    yield from _missing_rows(database)


def _damaged_cleanings(database: Database) -> Iterator[str]:
    cleanings, matrices = tables.cleanings, tables.matrices
    query = sa.select(cleanings, matrices.c.data.label("matrix")).select_from(
        cleanings.outerjoin(matrices, matrices.c.id == cleanings.c.id)
    )
    for row in _scan(database, query, page_rows=2):
        sound = is_intact(row.data) and (
            row.matrix is None
            or (is_intact(row.matrix) and cleaning_id(row.universe, row.data, row.matrix) == row.id)
        )
        if not sound:
            yield f"The cleaning of {row.day} fails its checksum."


def _missing_rows(database: Database) -> Iterator[str]:
    snapshots, days, journal = tables.snapshots.c, tables.days.c, tables.journal.c
    needed = snapshots.cleaning.in_(protected(pruned_before(database)).correlate(None))
    references = [
        (snapshots.cleaning, tables.cleanings.c.id, sa.true()),
        (snapshots.cleaning, tables.matrices.c.id, needed),
        (days.config, tables.configs.c.id, sa.true()),
        *(
            (table.c.universe, tables.universes.c.id, sa.true())
            for table in (tables.journal, tables.closes, tables.cleanings, tables.rebalances)
        ),
    ]
    for column, target, condition in references:
        query = sa.select(column.table.c.day).where(condition, column.not_in(sa.select(target)))
        for (day,) in database.rows(query.distinct().order_by("day")):
            yield f"In {column.table.name}, {day} needs a row that {target.table.name} lacks."
    computed, journalled = (
        {row.day for row in database.rows(database.select(day.table, None, None, day))}
        for day in (days.day, journal.day)
    )
    for day in sorted(computed ^ journalled):
        yield f"The table {'journal' if day in computed else 'days'} lacks {day}."


def discrepancies(database: Database, progress: Callable[[str, int, int], None]) -> Iterator[str]:
    """Where the view differs from a run over its journal from the start, with no checkpoint."""
    revision, total = database.last_revision(), len(database.day_configs())
    if revision is None:
        return
    require_same_algorithm(database, revision.config)
    playback = Playback(Setup.of(database.config()))
    recorder, steps = Recorder(lambda: datetime.now(UTC)), playback.remaining(database)
    while window := list(islice(steps, _WINDOW_DAYS)):
        first, last = window[0][0].day, window[-1][0].day
        fresh: dict[sa.Table, list[Row]] = defaultdict(list)
        columns = tables.snapshots.c["day", "model", "digest"]
        digests = set(
            map(tuple, database.rows(database.select(tables.snapshots, first, last, *columns)))
        )
        for entry, setup in window:
            events = playback.step(entry, setup)
            for model, digest in recorder.day(playback, entry, events).items():
                identical = (entry.day, model, digest) in digests
                if not identical and not _is_close(database, playback.engine.snapshot(model)):
                    yield f"The forecast of {model} for {entry.day} differs from the journal's."
            rows = recorder.take().rows
            for table in _COMPARED:
                fresh[table] += rows[table]
            progress("Recomputing", playback.position, total)
        for table in _COMPARED:
            yield from _compare(database, table, first, last, fresh[table])


def _is_close(database: Database, fresh: Snapshot) -> bool:
    table, day = tables.snapshots, fresh.as_of
    row = database.row(database.select(table, day, day).where(table.c.model == fresh.model))
    if row is None:
        return True  # reported with the other missing rows
    # With its matrix pruned, what remains of a snapshot is compared.
    cleaning = database.cleaning(row.cleaning) or fresh.cleaning
    parts = snapshot_parts(row)
    if cleaning.assets != fresh.assets or len(parts["scale"]) != len(fresh.assets):
        return False
    stored = Snapshot(fresh.model, day, cleaning, sample=fresh.sample, **parts)
    unit = np.outer(fresh.volatility, fresh.volatility)
    return bool((np.abs(stored.covariance - fresh.covariance) <= TOLERANCE * unit).all())


def _compare(
    database: Database, table: sa.Table, first: date, last: date, fresh: list[Row]
) -> Iterator[str]:
    keys, figures = _COMPARED[table]
    query = database.select(table, first, last, *table.c[keys + figures])
    if "external" in table.c:
        query = query.where(~table.c.external)
    stored = {row[: len(keys)]: row[len(keys) :] for row in database.rows(query)}
    wanted = {tuple(row[key] for key in keys): [row[name] for name in figures] for row in fresh}
    for key in sorted(stored.keys() | wanted.keys()):
        label = f"In {table.name}, {' '.join(map(str, key)).strip()}"
        if key not in stored:
            yield f"{label} is missing."
        elif key not in wanted:
            yield f"{label} does not follow from the journal."
        else:
            for name, old, new in zip(figures, stored[key], wanted[key], strict=True):
                if not _agree(old, new):
                    yield f"{label} has {name} {old}, and the journal gives {new}."


def _agree(old: object, new: object) -> bool:
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=10 * TOLERANCE, abs_tol=1e-9)
    return old == new
