"""`eigenwatch export`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from eigenwatch.errors import InputError
from eigenwatch_adapters.cli.common import DEFAULT_DB, AsOf, Db, KnownAt, Model, Output, note

if TYPE_CHECKING:
    from collections.abc import Sequence
    from datetime import date

    from eigenwatch.arrays import Array

Subject = Literal["covariance", "correlation", "sample-covariance", "returns"]


def export(
    what: Annotated[Subject, typer.Argument(metavar="WHAT", help="What to write.")],
    output: Output = None,
    as_of: AsOf = None,
    known_at: KnownAt = None,
    model: Model = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Write a day's matrix, or the returns up to a day, at full precision.

    WHAT is covariance, correlation, sample-covariance (before cleaning) or returns. Units are
    daily. The output is CSV, or Parquet if the file's name ends in .parquet.
    """
    from eigenwatch_adapters.store.connection import Location
    from eigenwatch_adapters.store.database import open_database

    if output and output.resolve() == Location(db).path:
        raise InputError(f"{output} is the database itself. Give -o another file.")
    with open_database(db, known_at) as database:
        if what == "returns":
            panel = database.returns(None, as_of)
            if not panel.days:
                raise InputError(f"The database has no returns{f' by {as_of}' if as_of else ''}.")
            _write(output, "date", panel.days, panel.assets, panel.returns)
            note(f"Returns from {panel.days[0]} to {panel.days[-1]}.")
        else:
            snapshot = database.snapshot(as_of, model)
            matrix = getattr(snapshot, what.replace("-", "_"))
            _write(output, "asset", snapshot.assets, snapshot.assets, matrix)
            note(f"Model {snapshot.model} as of {snapshot.as_of}, {len(matrix)} assets.")


def _write(
    path: Path | None,
    corner: str,
    labels: "Sequence[str] | Sequence[date]",
    columns: "Sequence[str]",
    values: "Array",
) -> None:
    import polars as pl

    from eigenwatch_adapters.sources.csv_output import write_csv

    if path is None or path.suffix.lower() != ".parquet":
        write_csv(path, corner, labels, columns, values)
        return
    if corner in columns:
        raise InputError(f"Parquet cannot hold an asset named {corner}. Export to CSV instead.")
    frame = pl.from_numpy(values, list(columns), orient="row").fill_nan(None)
    try:
        with path.open("wb") as file:
            frame.insert_column(0, pl.Series(corner, labels)).write_parquet(file)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
