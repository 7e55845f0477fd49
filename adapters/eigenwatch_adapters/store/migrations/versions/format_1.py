"""The first stored format."""

from alembic import op

revision = "1"
down_revision = None

_LIFETIME = "revision INTEGER NOT NULL, superseded INTEGER"
_TABLES = {
    "revisions": """id INTEGER NOT NULL PRIMARY KEY, recorded_at {time} NOT NULL,
        reason TEXT NOT NULL, config TEXT NOT NULL, first_day DATE, last_day DATE""",
    "configs": "id TEXT NOT NULL PRIMARY KEY, algorithm INTEGER NOT NULL, settings JSON NOT NULL",
    "universes": "id TEXT NOT NULL PRIMARY KEY, assets JSON NOT NULL",
    "cleanings": """id TEXT NOT NULL PRIMARY KEY, day DATE NOT NULL, universe TEXT NOT NULL,
        data {blob} NOT NULL""",
    "matrices": "id TEXT NOT NULL PRIMARY KEY, data {blob} NOT NULL",
    "journal": """day DATE NOT NULL, {lifetime}, universe TEXT NOT NULL, data {blob} NOT NULL,
        PRIMARY KEY (day, revision)""",
    "days": """day DATE NOT NULL, {lifetime}, holiday BOOLEAN NOT NULL, returns INTEGER NOT NULL,
        config TEXT NOT NULL, PRIMARY KEY (day, revision)""",
    "snapshots": """day DATE NOT NULL, model TEXT NOT NULL, {lifetime}, assets INTEGER,
        mean_volatility {real}, factors INTEGER, effective_q {real},
        condition_number {real}, coverage {real}, recent_bias {real}, cleaning TEXT NOT NULL,
        digest TEXT NOT NULL, data {blob} NOT NULL, PRIMARY KEY (day, model, revision)""",
    "measures": """day DATE NOT NULL, subject TEXT NOT NULL, name TEXT NOT NULL, {lifetime},
        value {real} NOT NULL, PRIMARY KEY (day, subject, name, revision)""",
    "alerts": """day DATE NOT NULL, id TEXT NOT NULL, {lifetime}, external BOOLEAN NOT NULL,
        kind TEXT NOT NULL, subject TEXT NOT NULL, severity TEXT NOT NULL, message TEXT NOT NULL,
        assets JSON NOT NULL, evidence JSON NOT NULL, PRIMARY KEY (day, id, revision)""",
    "alert_ends": """day DATE NOT NULL, id TEXT NOT NULL, {lifetime}, external BOOLEAN NOT NULL,
        PRIMARY KEY (day, id, revision)""",
    "rebalances": """id {counter} NOT NULL PRIMARY KEY, day DATE NOT NULL, name TEXT NOT NULL,
        model TEXT NOT NULL, scheduled BOOLEAN NOT NULL, recorded_at {time} NOT NULL,
        volatility {real} NOT NULL, turnover {real} NOT NULL, revision INTEGER NOT NULL,
        snapshot TEXT NOT NULL, inputs JSON NOT NULL, universe TEXT NOT NULL,
        data {blob} NOT NULL""",
    "outbox": """id TEXT NOT NULL PRIMARY KEY, day DATE NOT NULL, created_at {time} NOT NULL,
        payload JSON NOT NULL, attempts INTEGER NOT NULL, next_attempt_at {time} NOT NULL,
        delivered_to JSON NOT NULL, delivered_at {time}, last_error TEXT""",
    "closes": "day DATE NOT NULL PRIMARY KEY, universe TEXT NOT NULL, data {blob} NOT NULL",
    "memos": "name TEXT NOT NULL PRIMARY KEY, value JSON NOT NULL",
    "checkpoints": """day DATE NOT NULL, part INTEGER NOT NULL, position INTEGER NOT NULL,
        revision INTEGER NOT NULL, release TEXT NOT NULL, data {blob} NOT NULL,
        PRIMARY KEY (day, part)""",
}
_SQLITE = {"blob": "BLOB", "counter": "INTEGER", "real": "DOUBLE", "time": "DATETIME"}
_POSTGRES = {"blob": "BYTEA", "counter": "SERIAL", "real": "FLOAT8", "time": "TIMESTAMPTZ"}


def upgrade() -> None:
    is_postgres = op.get_bind().dialect.name == "postgresql"
    types = _POSTGRES if is_postgres else _SQLITE
    for name, columns in _TABLES.items():
        op.execute(f"CREATE TABLE {name} ({columns.format(lifetime=_LIFETIME, **types)})")
        if is_postgres and "{blob}" in columns:
            # Floating-point numbers do not compress, and trying costs more than writing them.
            op.execute(f"ALTER TABLE {name} ALTER data SET STORAGE EXTERNAL")
    op.create_index("alert_ends_by_id", "alert_ends", ["id"])
