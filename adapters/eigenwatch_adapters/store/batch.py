"""Turns what the engine reports into rows, a batch at a time."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date, datetime

import numpy as np
import sqlalchemy as sa

from eigenwatch.events import Alert, AlertClosed, Event, Holiday, Measured, Rebalanced
from eigenwatch.snapshot import Cleaning, Snapshot
from eigenwatch_adapters.store import tables
from eigenwatch_adapters.store.alerts import alert_row, stable_id
from eigenwatch_adapters.store.checkpoints import Checkpoint
from eigenwatch_adapters.store.connection import Row
from eigenwatch_adapters.store.forecasts import pack_cleaning, snapshot_row
from eigenwatch_adapters.store.outbox import outbox_row
from eigenwatch_adapters.store.packing import json_digest, pack_arrays
from eigenwatch_adapters.store.playback import Playback
from eigenwatch_adapters.store.rebalances import rebalance_row
from eigenwatch_adapters.store.records import Entry

_FULL_BYTES = 16 << 20
_ROW_BYTES = 500  # roughly what a row costs in memory beside its array


@dataclass
class Batch:
    """Rows that still lack their revision."""

    rows: defaultdict[sa.Table, list[Row]] = field(default_factory=lambda: defaultdict(list))
    checkpoints: list[Checkpoint] = field(default_factory=list)
    size: int = 0

    @property
    def is_full(self) -> bool:
        # A checkpoint is a place to resume from, so it should not wait.
        return self.size >= _FULL_BYTES or bool(self.checkpoints)

    def add(self, table: sa.Table, row: Row) -> None:
        self.rows[table].append(row)
        self.size += _ROW_BYTES + len(row.get("data", b""))


class Recorder:
    """Fills batches. It remembers what it has put in earlier ones, so all must be committed."""

    def __init__(self, clock: Callable[[], datetime]) -> None:
        self._clock = clock
        self.batch = Batch()
        self._cleanings: dict[str, tuple[Cleaning, str]] = {}
        self._universes: dict[str, tuple[tuple[str, ...], str]] = {}
        self._config = ""

    def take(self) -> Batch:
        batch, self.batch = self.batch, Batch()
        return batch

    def _universe(self, user: str, assets: tuple[str, ...]) -> str:
        known, key = self._universes.get(user, (None, ""))
        if assets is not known and assets != known:
            key = json_digest(assets)
            self._universes[user] = assets, key
            self.batch.add(tables.universes, {"id": key, "assets": assets})
        return key

    def entry(self, table: sa.Table, entry: Entry) -> None:
        data: dict[str, np.ndarray] = {"values": entry.values}
        if entry.spanning is not None and entry.spanning.any():
            data["spanning"] = entry.spanning
        universe = self._universe(table.name, entry.assets)
        self.batch.add(table, {"day": entry.day, "universe": universe, "data": pack_arrays(**data)})

    def day(self, playback: Playback, entry: Entry, events: list[Event]) -> dict[str, str]:
        """Everything that a correction would recompute. Returns each snapshot's digest."""
        holiday = any(isinstance(event, Holiday) for event in events)
        count = len(entry.values) - int(np.count_nonzero(np.isnan(entry.values)))
        row = {"day": entry.day, "holiday": holiday, "returns": count, "config": playback.setup.id}
        self.batch.add(tables.days, row)
        if playback.setup.id != self._config:
            self._config = playback.setup.id
            self.batch.add(tables.configs, playback.setup.row)
        self.events(events, external=False)
        engine = playback.engine
        if holiday or not engine.ready:
            return {}
        return {model: self._snapshot(engine.snapshot(model)) for model in engine.config.models}

    def _snapshot(self, snapshot: Snapshot) -> str:
        cleaning = snapshot.cleaning
        known, key = self._cleanings.get(snapshot.model, (None, ""))
        if cleaning is not known:
            universe = self._universe(f"model {snapshot.model}", cleaning.assets)
            key, summary, matrix = pack_cleaning(cleaning, universe)
            self._cleanings[snapshot.model] = cleaning, key
            row = {"id": key, "day": cleaning.day, "universe": universe, "data": summary}
            self.batch.add(tables.cleanings, row)
            self.batch.add(tables.matrices, {"id": key, "data": matrix})
        row = snapshot_row(snapshot, key)
        self.batch.add(tables.snapshots, row)
        return str(row["digest"])

    def events(self, events: Iterable[Event], *, external: bool) -> None:
        for event in events:
            match event:
                case Measured(day, subject, values):
                    for name, value in values.items():
                        if math.isfinite(value):
                            row = {"day": day, "subject": subject, "name": name}
                            self.batch.add(tables.measures, row | {"value": float(value)})
                case Alert():
                    self.batch.add(tables.alerts, alert_row(event) | {"external": external})
                case AlertClosed(day, kind, subject, opened):
                    row = {"day": day, "id": stable_id(kind, subject, opened), "external": external}
                    self.batch.add(tables.alert_ends, row)

    def notification(self, alert: Alert) -> None:
        self.batch.add(tables.outbox, outbox_row(alert, self._clock()))

    def rebalance(self, event: Rebalanced, snapshot_digest: str) -> None:
        self._universe(f"rebalance {event.name}", event.assets)
        row = rebalance_row(event, snapshot_digest, self._clock())
        self.batch.add(tables.rebalances, row | {"scheduled": True, "inputs": {}})

    def checkpoint(self, playback: Playback) -> None:
        day = playback.engine.last_day or date.min
        checkpoint = Checkpoint(day, playback.position, playback.engine.state())
        self.batch.checkpoints.append(checkpoint)
        self.batch.size += len(checkpoint.data)
