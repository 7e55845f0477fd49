"""Snapshots for HTTP: kept while they are current, and written as JSON or Arrow."""

import asyncio
import io
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime

import polars as pl
from pydantic_core import to_json

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError
from eigenwatch_adapters.service.intake import Intake
from eigenwatch_adapters.store.records import StoredSnapshot

_KEPT = 4
_CHUNK_CELLS = 50_000  # Encoding holds the interpreter, so other requests get turns in between.


@dataclass(frozen=True)
class Loaded:
    snapshot: StoredSnapshot
    sectors: dict[str, str]


class Snapshots:
    """This process is the only writer, so it knows without a query when one has gone stale."""

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._loads: dict[tuple[object, ...], asyncio.Future[Loaded]] = {}

    async def get(self, as_of: date | None, known_at: datetime | None, model: str | None) -> Loaded:
        key = self._intake.revision, as_of, known_at, model
        # Requests that miss together share one load.
        load = self._loads.pop(key, None)
        if load is None or (load.done() and load.exception()):
            load = asyncio.ensure_future(asyncio.to_thread(self._load, as_of, known_at, model))
        current = [item for item in self._loads.items() if item[0][0] == key[0]]
        self._loads = dict([*current, (key, load)][-_KEPT:])
        return await asyncio.shield(load)

    def _load(self, as_of: date | None, known_at: datetime | None, model: str | None) -> Loaded:
        view = self._intake.database.at(known_at)
        return Loaded(view.snapshot(as_of, model), view.config().sectors)


def as_json(snapshot: StoredSnapshot, matrix: str) -> Iterator[bytes]:
    facts = {
        "model": snapshot.model,
        "as_of": snapshot.as_of,
        "revision": snapshot.revision,
        "health": snapshot.health,
        "assets": snapshot.assets,
        "volatility": snapshot.volatility.tolist(),
    }
    head = to_json(facts, inf_nan_mode="null")
    if matrix == "none":
        yield head
        return
    values: Array = getattr(snapshot, matrix)
    yield head[:-1] + f',"{matrix}":['.encode()
    step = _CHUNK_CELLS // len(values) + 1
    for first in range(0, len(values), step):
        yield b"," * bool(first) + to_json(values[first : first + step].tolist())[1:-1]
    yield b"]}"


def as_arrow(snapshot: StoredSnapshot, matrix: str) -> bytes:
    """An IPC stream with the column `asset`, then the matrix's columns or else `volatility`."""
    columns = {"volatility": snapshot.volatility}
    if matrix != "none":
        columns = dict(zip(snapshot.assets, getattr(snapshot, matrix), strict=True))  # symmetric
    if "asset" in columns:
        raise InputError("Arrow cannot hold an asset named asset. Ask for JSON.")
    buffer = io.BytesIO()
    frame = pl.DataFrame({"asset": snapshot.assets, **columns})
    frame.write_ipc_stream(buffer, compat_level=pl.CompatLevel.oldest())
    return buffer.getvalue()
