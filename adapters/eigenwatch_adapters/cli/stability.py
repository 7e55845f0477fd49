import re
from bisect import bisect_left, bisect_right
from calendar import monthrange
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from eigenwatch.errors import InputError
from eigenwatch_adapters.cli.common import (
    DEFAULT_DB,
    ConfigFile,
    Db,
    Json,
    KnownAt,
    note,
    print_json,
    print_table,
)
from eigenwatch_adapters.cli.reading import ReadFlags, read_options, with_read_flags

if TYPE_CHECKING:
    from eigenwatch.arrays import Array
    from eigenwatch.monitoring.two_sample import StabilityResult
    from eigenwatch_adapters.sources.panel import Panel


def _period_option(text: str) -> Any:
    return typer.Option(
        metavar="FIRST..LAST", help=f"{text}, as in 2019-01-01..2019-06-30 or 2019."
    )


@with_read_flags
def stability(
    before: Annotated[str, _period_option("The earlier period")],
    after: Annotated[str, _period_option("The later period")],
    files: Annotated[
        list[Path] | None, typer.Argument(help="Prices or returns. Without them, the database's.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the permutations.")] = 0,
    db: Db = DEFAULT_DB,
    known_at: KnownAt = None,
    config: ConfigFile = None,
    as_json: Json = False,
    *,
    read_flags: ReadFlags,
) -> None:
    """Test whether two periods share their correlation eigenvectors, up to sampling noise."""
    periods = _period("--before", before), _period("--after", after)
    if periods[0][1] >= periods[1][0]:
        raise InputError("--before must end before --after starts: they can have no day in common.")
    if files and known_at:
        raise InputError("--known-at reads a database. Leave out either it or the files.")

    from eigenwatch import stability_test
    from eigenwatch_adapters import open_database, read_returns
    from eigenwatch_adapters.settings import load_settings

    if files:
        panel = read_returns(files, read_options(read_flags, load_settings(config).input))
    else:
        with open_database(db, known_at=known_at) as database:
            panel = database.returns(periods[0][0], periods[1][1])
    result = stability_test(_returns(panel, *periods[0]), _returns(panel, *periods[1]), seed)

    names = dict[object, str](enumerate(panel.assets))
    assets, left_out = ([names[i] for i in part] for part in (result.assets, result.left_out))
    if as_json:
        print_json(asdict(result) | {"assets": assets, "left_out": left_out})
        return
    if left_out:
        note(f"Left out {len(left_out):,} assets with too few returns; --json lists them.")
    _show(result)


def _period(flag: str, text: str) -> tuple[date, date]:
    """Each end is a day, a month or a year; one alone stands for both."""
    ends = re.split(r"\.\.|:", text.strip())
    try:
        (first, _), (_, last) = map(_span, ends * 2 if len(ends) == 1 else ends)
    except ValueError:
        raise InputError(f"{flag} {text}: write it as in 2019-01-01..2019-06-30 or 2019.") from None
    if first > last:
        raise InputError(f"{flag} {text} ends before it starts. Give the earlier date first.")
    return first, last


def _span(text: str) -> tuple[date, date]:
    if re.fullmatch(r"\d{4}", text):
        return date(int(text), 1, 1), date(int(text), 12, 31)
    if re.fullmatch(r"\d{4}-\d\d", text):
        first = date.fromisoformat(f"{text}-01")
        return first, first.replace(day=monthrange(first.year, first.month)[1])
    return date.fromisoformat(text), date.fromisoformat(text)


def _returns(panel: "Panel", first: date, last: date) -> "Array":
    import numpy as np

    rows = panel.rows(slice(bisect_left(panel.days, first), bisect_right(panel.days, last)))
    if not rows.days:
        raise InputError(f"There are no returns from {first} to {last}. Choose another period.")
    # A return across a gap is not that day's move.
    return rows.returns if rows.spanning is None else np.where(rows.spanning, np.nan, rows.returns)


def _show(result: "StabilityResult") -> None:
    verdict = "more" if result.p_value <= 0.05 else "no more"
    print(
        f"p = {result.p_value:.4f}: at the 5% level, the eigenvectors differ by {verdict} than "
        f"sampling noise ({len(result.assets):,} assets; {result.days[0]:,} days against "
        f"{result.days[1]:,}).\n"
    )
    parts = {"market mode": result.market, "top subspace": result.top, "bulk": result.bulk}
    print_table(
        ["part", ">modes", ">overlap", ">predicted", ">p"],
        [
            [name, p.modes, f"{p.observed:.3f}", f"{p.predicted:.3f}", f"{p.p_value:.4f}"]
            for name, p in parts.items()
        ],
    )
    count = len(result.assets)
    columns = result.eigenvalues, result.observed_overlaps, result.predicted_overlaps
    bands = [(2**k // 2, min(2**k, count)) for k in range((count - 1).bit_length() + 1)]
    print_table(
        ["modes", ">eigenvalue", ">N × overlap", ">predicted"],
        [
            [f"{a + 1}-{b}" if b > a + 1 else b, *(f"{c[a:b].mean():.2f}" for c in columns)]
            for a, b in bands
        ],
        title="\nAcross the spectrum (1 means unrelated):",
    )
