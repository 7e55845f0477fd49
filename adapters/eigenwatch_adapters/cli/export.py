"""`eigenwatch export`"""

import io
import sys
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import typer

from eigenwatch.errors import InputError
from eigenwatch_adapters.cli.common import DEFAULT_DB, AsOf, Db, Json, KnownAt, Model, Output, note
from eigenwatch_adapters.json_text import to_json

if TYPE_CHECKING:
    from eigenwatch.arrays import Array

Subject = Literal["covariance", "correlation", "sample-covariance", "returns"]


class _Table(NamedTuple):
    corner: str
    labels: tuple[str, ...] | tuple[date, ...]
    assets: tuple[str, ...]
    values: "Array"


def export(
    what: Annotated[Subject, typer.Argument(metavar="WHAT", help="What to write.")],
    output: Output = None,
    as_of: AsOf = None,
    known_at: KnownAt = None,
    model: Model = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Write a day's matrix, or the returns up to a day, at full precision.

    WHAT is covariance, correlation, sample-covariance (before cleaning) or returns. Units are
    daily. The output is CSV, unless the file's name ends in .parquet or .json.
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
            table = _Table("date", panel.days, panel.assets, panel.returns)
            facts: dict[str, object] = {"days": panel.days}
            remark = f"Returns from {panel.days[0]} to {panel.days[-1]}"
        else:
            snapshot = database.snapshot(as_of, model)
            matrix = getattr(snapshot, what.replace("-", "_"))
            table = _Table("asset", snapshot.assets, snapshot.assets, matrix)
            facts = {"model": snapshot.model, "as_of": snapshot.as_of}
            remark = f"Model {snapshot.model} as of {snapshot.as_of}"
    suffix = output.suffix.lower() if output else ""
    if as_json or suffix == ".json":
        text = to_json(facts | {"assets": table.assets, what: table.values})
        _save(output, f"{text}\n".encode())
    elif suffix == ".parquet":
        _save(output, _as_parquet(table))
    else:
        from eigenwatch_adapters.sources.csv_output import write_csv

        write_csv(output, *table)
    note(f"{remark}, {len(table.assets):,} assets.")


def _as_parquet(table: _Table) -> bytes:
    import polars as pl

    if table.corner in table.assets:
        raise InputError(f"Parquet cannot hold an asset named {table.corner}. Export to CSV.")
    frame = pl.from_numpy(table.values, list(table.assets), orient="row").fill_nan(None)
    buffer = io.BytesIO()
    frame.insert_column(0, pl.Series(table.corner, table.labels)).write_parquet(buffer)
    return buffer.getvalue()


def _save(path: Path | None, content: bytes) -> None:
    if path is None:
        sys.stdout.buffer.write(content)
        return
    try:
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
