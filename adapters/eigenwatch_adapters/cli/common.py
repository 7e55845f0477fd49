"""Options and output that the commands share."""

import re
import sys
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from eigenwatch_adapters.json_text import to_json

DEFAULT_DB = "eigenwatch.db"

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text} is not a date. Write it as in 2020-03-16.") from None


def _parse_time(text: str) -> datetime:
    """A time without a zone is local, and a date alone means the end of that day."""
    try:
        try:
            return datetime.combine(date.fromisoformat(text), datetime.max.time()).astimezone()
        except ValueError:
            return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise typer.BadParameter(
            f"{text} is not a time. Write it as in 2020-03-16T18:30 or 2020-03-16T18:30Z."
        ) from None


def day_option(name: str, text: str) -> Any:
    """For use as `Annotated[date | None, day_option("--until", "Stop after this day.")]`."""
    return typer.Option(name, parser=_parse_day, metavar="DATE", help=text)


Db = Annotated[
    str,
    typer.Option(
        "--db", envvar="EIGENWATCH_DB", metavar="PATH|URL", help="A SQLite file or a database URL."
    ),
]
ConfigFile = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="A TOML file.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Model = Annotated[
    str | None, typer.Option("--model", metavar="NAME", help="A model other than the first.")
]
AsOf = Annotated[date | None, day_option("--as-of", "The last trading day up to this date.")]
KnownAt = Annotated[
    datetime | None,
    typer.Option(
        "--known-at",
        parser=_parse_time,
        metavar="TIME",
        help="Read what had been published by this time (local, unless it has a zone).",
    ),
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")
]


def note(message: str) -> None:
    """Progress and remarks go to standard error, to keep results apart."""
    print(message, file=sys.stderr)


def print_json(value: object) -> None:
    print(to_json(value, indent=2))


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None
) -> None:
    """Aligned text, one line a row. Start a column's name with ">" to align it right."""
    header = [name.removeprefix(">") for name in columns]
    # A name from a file must not be able to steer the terminal.
    body = [[_CONTROL.sub("?", str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    if title:
        print(title)
    for row in [header, *body] if any(header) else body:
        cells = [
            cell.rjust(width) if name.startswith(">") else cell.ljust(width)
            for name, cell, width in zip(columns, row, widths, strict=True)
        ]
        print("  ".join(cells).rstrip())
