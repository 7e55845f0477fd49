"""`eigenwatch inspect`: how files are read."""

from pathlib import Path
from typing import Annotated, Any

import typer

from eigenwatch.errors import InputError
from eigenwatch_adapters.cli.common import ConfigFile, Json, Output, print_json, print_table
from eigenwatch_adapters.cli.reading import ReadFlags, read_options, with_read_flags


@with_read_flags
def inspect(
    files: Annotated[list[Path], typer.Argument(help="Files or folders of prices or returns.")],
    output: Output = None,
    config: ConfigFile = None,
    as_json: Json = False,
    *,
    read_flags: ReadFlags,
) -> None:
    """Show how files are read, and store nothing. With -o, write their returns as CSV."""
    from eigenwatch_adapters.sources.csv_output import write_csv
    from eigenwatch_adapters.sources.feed import read_feed
    from eigenwatch_adapters.sources.files import days_with_returns
    from eigenwatch_adapters.sources.summary import summarise

    if output and output.resolve() in [file.resolve() for file in files]:
        raise InputError(f"{output} is also an input. Give -o another name.")
    configured = None
    if config:  # The settings bring in the whole engine, which takes longer than most files.
        from eigenwatch_adapters.settings import load_settings

        configured = load_settings(config).input
    delivery = read_feed(files, read_options(read_flags, configured))
    if output:
        panel = days_with_returns(delivery)
        write_csv(output, "date", panel.days, panel.assets, panel.returns)
    summary = summarise(delivery)
    if as_json:
        print_json(summary)
    else:
        print_table(["", ""], [row for row in _rows(summary) if row[1]])


def _rows(summary: dict[str, Any]) -> list[tuple[str, str]]:
    from eigenwatch_adapters.sources.headers import listed

    def counted(names: list[str]) -> str:
        return f"{len(names):,}: {listed(names)}" if names else ""

    def days_each(counts: dict[str, int]) -> str:
        return ", ".join(f"{asset} ({count:,})" for asset, count in counts.items())

    holes, moves = summary["holes"], summary["large_moves"]
    return [
        ("Layout", summary["layout"]),
        ("Kind", summary["notes"][0].removeprefix("read as ")),
        *(("Note", note) for note in summary["notes"][1:]),
        ("Assets", counted(summary["assets"])),
        ("Dates", f"{summary['days']:,} from {summary['first_day']} to {summary['last_day']}"),
        ("Returns", f"{summary['returns']:,}"),
        ("Start late", counted(summary["start_late"])),
        ("End early", counted(summary["end_early"])),
        ("No returns", counted(summary["without_returns"])),
        ("Holes", f"{holes:,}, most in {days_each(summary['most_holes'])}" if holes else "none"),
        ("Days frozen", days_each(summary["frozen"])),
        ("Suspicious", f"{moves:,} very large, such as" if moves else "no very large move"),
        *(
            ("", f"{move['day']}  {move['asset']}  {move['return']:+.1%}")
            for move in summary["largest_moves"]
        ),
    ]
