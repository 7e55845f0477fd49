"""The engine's state on a few past days: a cache that spares replaying the whole journal."""

from collections.abc import Iterator
from datetime import date
from functools import cache
from importlib.metadata import version

import sqlalchemy as sa

from eigenwatch.state import State
from eigenwatch_adapters.store import tables
from eigenwatch_adapters.store.connection import insert
from eigenwatch_adapters.store.packing import is_intact, pack, unpack
from eigenwatch_adapters.store.view import View, between

STRIDE = 16  # journal days between checkpoints
_LONG_STRIDE = 16 * STRIDE  # the most that a killed replay has to repeat
_PART_BYTES = 32 << 20  # both databases limit a value to 1 GB
_TABLE = tables.checkpoints


@cache
def _release() -> str:
    return version("eigenwatch")


def _lasts(position: int, latest: int) -> bool:
    """A multiple of 16, 64, 256... days lasts until the next is a quarter of that span old."""
    span = STRIDE
    while position % (4 * span) == 0:
        span *= 4
    return position % STRIDE == 0 and latest - position < span + span // 4


def is_due(position: int, final: int) -> bool:
    """Whether to save after this many days, in a run that will reach `final`."""
    return position % _LONG_STRIDE == 0 or _lasts(position, final)


class Checkpoint:
    def __init__(self, day: date, position: int, state: State) -> None:
        self.day, self.position, self.data = day, position, pack(state)

    def save(self, connection: sa.Connection, revision: int) -> None:
        """Stores this checkpoint, and drops those that have had their time."""
        others = connection.scalars(sa.select(_TABLE.c.position).distinct())
        spent = [other for other in others if not _lasts(other, self.position)]
        obsolete = _TABLE.c.position.in_(spent) | (_TABLE.c.release != _release())
        connection.execute(_TABLE.delete().where(obsolete | (_TABLE.c.day == self.day)))
        row = {"day": self.day, "position": self.position, "revision": revision}
        for part, start in enumerate(range(0, len(self.data), _PART_BYTES)):
            data = self.data[start : start + _PART_BYTES]
            insert(connection, _TABLE, [row | {"part": part, "release": _release(), "data": data}])


def read(view: View, day: date, revision: int) -> bytes:
    parts = sa.select(_TABLE.c.data).where(_TABLE.c.day == day, _TABLE.c.revision == revision)
    return b"".join(row.data for row in view.rows(parts.order_by(_TABLE.c.part)))


def latest_first(view: View, last: date) -> Iterator[tuple[date, int, State]]:
    """The sound checkpoints up to `last`, each with its day and position."""
    query = sa.select(*_TABLE.c["day", "position", "revision"]).where(
        between(_TABLE, None, last), _TABLE.c.part == 0, _TABLE.c.release == _release()
    )
    # A correction deletes what it outdates, so a checkpoint holds for every revision since its own.
    if view.revision is not None:
        query = query.where(_TABLE.c.revision <= view.revision)
    for day, position, revision in view.rows(query.order_by(_TABLE.c.day.desc())):
        if is_intact(data := read(view, day, revision)):
            yield day, position, unpack(data, "checkpoint")
