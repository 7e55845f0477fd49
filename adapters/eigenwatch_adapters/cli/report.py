"""`eigenwatch report`"""

from pathlib import Path
from typing import Annotated

import typer

from eigenwatch_adapters.cli.common import DEFAULT_DB, AsOf, Db, KnownAt, Model

ReportFile = Annotated[
    Path, typer.Option("--output", "-o", metavar="FILE", help="The HTML file to write.")
]


def report(
    output: ReportFile = Path("report.html"),
    as_of: AsOf = None,
    model: Model = None,
    db: Db = DEFAULT_DB,
    known_at: KnownAt = None,
) -> None:
    """Save the dashboard as one HTML file that works offline."""
    from eigenwatch_adapters.report.overview import overview
    from eigenwatch_adapters.report.rendering import write_report
    from eigenwatch_adapters.store.database import open_database

    with open_database(db, known_at) as database:
        page = overview(database, as_of, model, known_at and known_at.date())
    write_report(page, output)
    print(f"Wrote {output}.", *filter(None, [page.notice]))
