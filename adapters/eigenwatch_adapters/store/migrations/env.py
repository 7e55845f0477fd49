"""Run by Alembic, inside the transaction that `schema.migrate` has begun."""

from alembic import context

from eigenwatch_adapters.store.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
