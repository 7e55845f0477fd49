"""The tables. Any change here needs a migration and a new `FORMAT` in schema.py."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import JSON, Boolean, Column, Date, Double, Integer, LargeBinary, Table, Text

metadata = sa.MetaData()


class Utc(sa.TypeDecorator[datetime]):
    """SQLite drops a time's offset, so every time is stored in UTC."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


def _key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _revised(name: str, keys: list[str], *columns: Column[Any]) -> Table:
    """A table whose rows hold from `revision` until the revision that `superseded` them."""
    lifetime = [_key("revision", Integer), Column("superseded", Integer)]
    return Table(name, metadata, _key("day", Date), *map(_key, keys), *lifetime, *columns)


revisions = Table(
    "revisions",
    metadata,
    _key("id", Integer),
    _required("recorded_at", Utc),
    _required("reason"),
    _required("config"),
    Column("first_day", Date),
    Column("last_day", Date),
)

# These four are named after their content, so rows never change and are stored once.
configs = Table(
    "configs", metadata, _key("id"), _required("algorithm", Integer), _required("settings", JSON)
)
universes = Table("universes", metadata, _key("id"), _required("assets", JSON))
cleanings = Table(
    "cleanings",
    metadata,
    _key("id"),
    _required("day", Date),
    _required("universe"),
    _required("data", LargeBinary),
)
matrices = Table("matrices", metadata, _key("id"), _required("data", LargeBinary))

journal = _revised("journal", [], _required("universe"), _required("data", LargeBinary))
days = _revised(
    "days", [], _required("holiday", Boolean), _required("returns", Integer), _required("config")
)
HEALTH = (
    "assets",
    "mean_volatility",
    "factors",
    "effective_q",
    "condition_number",
    "coverage",
    "recent_bias",
)
snapshots = _revised(
    "snapshots",
    ["model"],
    *(Column(name, Integer if name in {"assets", "factors"} else Double) for name in HEALTH),
    _required("cleaning"),
    _required("digest"),
    _required("data", LargeBinary),  # last, so that SQLite reads the scalars without it
)
measures = _revised("measures", ["subject", "name"], _required("value", Double))
alerts = _revised(
    "alerts",
    ["id"],
    _required("external", Boolean),  # not raised by the engine, so a correction leaves it alone
    _required("kind"),
    _required("subject"),
    _required("severity"),
    _required("message"),
    _required("assets", JSON),
    _required("evidence", JSON),
)
alert_ends = _revised("alert_ends", ["id"], _required("external", Boolean))
sa.Index("alert_ends_by_id", alert_ends.c.id)

rebalances = Table(
    "rebalances",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("day", Date),
    _required("name"),
    _required("model"),
    _required("scheduled", Boolean),
    _required("recorded_at", Utc),
    _required("volatility", Double),
    _required("turnover", Double),
    _required("revision", Integer),  # of the snapshot that it came from
    _required("snapshot"),  # that snapshot's digest
    _required("inputs", JSON),
    _required("universe"),
    _required("data", LargeBinary),
)
outbox = Table(
    "outbox",
    metadata,
    _key("id"),  # the alert's
    _required("day", Date),
    _required("created_at", Utc),
    _required("payload", JSON),
    _required("attempts", Integer),
    _required("next_attempt_at", Utc),
    _required("delivered_to", JSON),
    Column("delivered_at", Utc),
    Column("last_error", Text),
)
closes = Table(
    "closes", metadata, _key("day", Date), _required("universe"), _required("data", LargeBinary)
)
memos = Table("memos", metadata, _key("name"), _required("value", JSON))
checkpoints = Table(
    "checkpoints",
    metadata,
    _key("day", Date),
    _key("part", Integer),
    _required("position", Integer),  # journal days up to this one
    _required("revision", Integer),
    _required("release"),
    _required("data", LargeBinary),
)
