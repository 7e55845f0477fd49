"""`eigenwatch retract`"""

from datetime import date
from typing import Annotated

import typer

from eigenwatch.errors import InputError
from eigenwatch_adapters.cli.common import DEFAULT_DB, Db, Json, day_option


def retract(
    day: Annotated[date | None, day_option("--day", "The day to withdraw.")] = None,
    since: Annotated[date | None, day_option("--since", "The first of a run of days.")] = None,
    until: Annotated[date | None, day_option("--until", "The last of a run of days.")] = None,
    assets: Annotated[
        list[str] | None,
        typer.Option("--asset", metavar="NAME", help="Withdraw only this asset. May be repeated."),
    ] = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Withdraw bad data: a day, an asset, or an asset on some days.

    This is a revision like any correction. Delivering the values again brings them back.
    """
    if day and (since or until):
        raise InputError("Give either --day, or --since and --until.")
    if not (day or since or until or assets):
        raise InputError("Say what to withdraw, with --day DATE, --asset NAME or both.")
    from eigenwatch_adapters.cli.outcome import print_outcome, progress_bar
    from eigenwatch_adapters.runner import Runner

    with progress_bar() as progress, Runner(db, create=False, progress=progress) as runner:
        outcome = runner.retract(day or since, day or until, assets or ())
        status = runner.database.status()
    print_outcome(outcome, status, as_json)
