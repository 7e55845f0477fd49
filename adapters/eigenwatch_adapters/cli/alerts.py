"""`eigenwatch alerts`"""

from dataclasses import asdict
from datetime import date
from typing import Annotated

import typer

from eigenwatch_adapters.cli.common import (
    DEFAULT_DB,
    Db,
    Json,
    KnownAt,
    day_option,
    note,
    print_json,
    print_table,
)


def alerts(
    since: Annotated[date | None, day_option("--since", "Opened on or after this day.")] = None,
    until: Annotated[date | None, day_option("--until", "Opened on or before this day.")] = None,
    kind: Annotated[
        str | None,
        typer.Option("--kind", metavar="KIND", help="A kind, or a family: stability, data, risk."),
    ] = None,
    asset: Annotated[
        str | None, typer.Option("--asset", metavar="NAME", help="Those that name this asset.")
    ] = None,
    open_only: Annotated[bool, typer.Option("--open", help="Those that have not ended.")] = False,
    db: Db = DEFAULT_DB,
    known_at: KnownAt = None,
    as_json: Json = False,
) -> None:
    """List alerts, oldest first. The JSON has each one's assets and evidence."""
    from eigenwatch_adapters.store.database import open_database

    with open_database(db, known_at) as database:
        found = database.alerts(since, until, kind=kind, asset=asset, open_only=open_only)
    if as_json:
        print_json([asdict(alert) for alert in found])
    elif found:
        rows = [(a.day, a.closed or "open", a.severity, a.kind, a.message) for a in found]
        print_table(["opened", "closed", "severity", "kind", "message"], rows)
    else:
        note("No alerts.")
