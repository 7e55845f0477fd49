"""`eigenwatch verify`"""

from typing import Annotated

import typer

from eigenwatch_adapters.cli.common import DEFAULT_DB, Db, Json, KnownAt, print_json

_SHOWN = 20


def verify(
    quick: Annotated[bool, typer.Option("--quick", help="Checksums only.")] = False,
    db: Db = DEFAULT_DB,
    known_at: KnownAt = None,
    as_json: Json = False,
) -> None:
    """Check every checksum, then recompute from the journal and compare. Exits 1 on a fault.

    It changes nothing, and may run beside the service.
    """
    from eigenwatch_adapters.cli.outcome import progress_bar
    from eigenwatch_adapters.store.database import open_database
    from eigenwatch_adapters.store.verification import damage, discrepancies
    from eigenwatch_adapters.wording import counted

    with open_database(db) as database, progress_bar() as progress:
        view = database.at(known_at)
        problems = list(damage(view))
        recomputed = not (quick or problems)
        if recomputed:
            problems = list(discrepancies(view, progress))
        days = len(view.day_configs())
    if as_json:
        print_json(
            {"ok": not problems, "days": days, "recomputed": recomputed, "problems": problems}
        )
    elif problems:
        print(*problems[:_SHOWN], sep="\n")
        more = "; --json lists all" if len(problems) > _SHOWN else ""
        print(
            f"Found {counted(len(problems), 'problem')}{more}. If the journal is sound, "
            "`eigenwatch replay --rebuild` recomputes the rest."
        )
    else:
        agreed = (
            f", and {counted(days, 'day')} recomputed from the journal agree" if recomputed else ""
        )
        print(f"All checksums match{agreed}.")
    if problems:
        raise typer.Exit(1)
