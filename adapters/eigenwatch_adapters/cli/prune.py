"""`eigenwatch prune`"""

from datetime import date
from typing import Annotated

import typer

from eigenwatch_adapters.cli.common import DEFAULT_DB, Db, Json, day_option, print_json


def prune(
    before: Annotated[date, day_option("--before", "Thin the days before this one.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Free space by thinning old matrices to one a month.

    The journal, alerts, daily figures and any matrix that a rebalance used all stay.
    """
    from eigenwatch_adapters.store import pruning
    from eigenwatch_adapters.store.database import open_database

    with open_database(db) as database:
        count, size = pruning.prune(database, before, dry_run=dry_run)
    if as_json:
        print_json({"matrices": count, "bytes": size, "dry_run": dry_run})
    else:
        matrices = f"{count:,} {'matrix' if count == 1 else 'matrices'}"
        print(f"{'Would remove' if dry_run else 'Removed'} {matrices}, {size / 1e6:,.1f} MB.")
