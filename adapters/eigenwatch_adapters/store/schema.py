"""The version of the stored format, and bringing a database up to it."""

from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from eigenwatch.errors import InputError
from eigenwatch_adapters.store.connection import Location, begin
from eigenwatch_adapters.store.tables import metadata

if TYPE_CHECKING:
    from alembic.config import Config

FORMAT = 1
# Not Alembic's default, which another application in the same database may be using.
VERSION_TABLE = "eigenwatch_format"


def stored_format(location: Location, engine: sa.Engine) -> int | None:
    """None for a database with no tables of ours. Refuses one that we must not touch."""
    with engine.connect() as connection:
        names = set(sa.inspect(connection).get_table_names())
        if VERSION_TABLE not in names:
            if clashes := names & set(metadata.tables):
                raise InputError(
                    f"{location} has another application's table named {min(clashes)}. "
                    "Give eigenwatch a database or a schema of its own."
                )
            return None
        found = str(connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}")))
    if not found.isdecimal() or int(found) > FORMAT:
        raise InputError(
            f"{location} has format {found}, from a newer version of eigenwatch; this one reads "
            f"up to format {FORMAT}. Upgrade eigenwatch."
        )
    return int(found)


def require_current(location: Location, engine: sa.Engine) -> None:
    found = stored_format(location, engine)
    if found is None:
        raise location.missing()
    if found < FORMAT:
        raise InputError(
            f"{location} has the older format {found}. Run `eigenwatch replay` to upgrade it."
        )


def migrate(connection: sa.Connection) -> None:
    """Creates or upgrades the tables, in one transaction."""
    from alembic import command

    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    begin(connection)
    config = alembic_config()
    config.attributes["connection"] = connection
    command.upgrade(config, str(FORMAT))
    connection.commit()


def alembic_config() -> "Config":
    from alembic.config import Config

    config = Config()
    scripts = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(scripts).replace("%", "%%"))
    return config
