"""`eigenwatch demo`"""

import shlex
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eigenwatch_adapters.cli.common import print_table
from eigenwatch_adapters.cli.report import ReportFile

if TYPE_CHECKING:
    from eigenwatch_adapters.backtest import Backtest
    from eigenwatch_adapters.sources.simulated import SimulatedMarket
    from eigenwatch_adapters.store.records import StoredAlert


def demo(
    output: ReportFile = Path("eigenwatch-demo.html"),
    # Not the common option, so that EIGENWATCH_DB cannot point the demo at real data.
    db: Annotated[
        str, typer.Option("--db", metavar="PATH", help="A SQLite file for the demo alone.")
    ] = "eigenwatch-demo.db",
) -> None:
    """Run a simulated market with a planted break, and write its report."""
    from eigenwatch_adapters import demo as steps
    from eigenwatch_adapters.cli.outcome import progress_bar
    from eigenwatch_adapters.report.rendering import check_destination, write_report
    from eigenwatch_adapters.store.database import open_database

    check_destination(output)
    market = steps.demo_market()
    with progress_bar() as progress:
        steps.replay(market, db, progress)
    _show_market(market)
    comparison = steps.compare_models(market)
    _show_gain(comparison)
    with open_database(db) as database:
        _show_alerts(market, database.alerts())
        write_report(steps.demo_page(market, database, comparison), output)
    print(f"\nOpen the report:  {output.resolve().as_uri()}")
    print(f"Try the commands: status, alerts, rebalance or serve, with --db {shlex.quote(db)}")


def _say(text: str, indent: str = "") -> None:
    print(textwrap.fill(text, 80, initial_indent=indent, subsequent_indent=indent), flush=True)


def _show_market(market: "SimulatedMarket") -> None:
    days, assets = market.panel.returns.shape
    _say(
        f"Simulated {days} days of {assets} stocks in {len(set(market.sectors.values()))} sectors, "
        f"with fat tails. On {market.break_day}, {len(market.movers)} of them quietly change "
        "sector. The engine is not told."
    )


def _show_gain(comparison: "Backtest") -> None:
    print("\nWhat cleaning gained\n")
    _say(
        f"Each model picks a minimum-variance portfolio every month and forecasts its risk. "
        f"Annual volatility over {len(comparison.days)} days out of sample:",
        "  ",
    )
    print()
    runs = {run.model: run for run in comparison.summaries()}
    rows = []
    for name in sorted(runs, key=lambda name: -runs[name].annual_volatility):
        run, cleaned = runs[name], "no" if name.endswith("-raw") else "yes"
        realised = f"{run.annual_volatility:.1%} ± {run.annual_volatility_error:.1%}"
        rows.append(["", name.removesuffix("-raw"), cleaned, realised, f"{run.bias:.2f}"])
    print_table(["", "model", "cleaned", ">realised", ">realised / forecast"], rows)
    print()
    raw, cleaned_run = runs["rolling-raw"], runs["rolling"]
    _say(
        f"Cleaning alone cut the rolling model's risk by "
        f"{1 - cleaned_run.annual_volatility / raw.annual_volatility:.0%}. The raw matrix's "
        f"portfolio ran {raw.bias:.1f} times the risk that was forecast; the default model's ran "
        f"{runs['default'].bias:.2f} times.",
        "  ",
    )


def _show_alerts(market: "SimulatedMarket", alerts: "list[StoredAlert]") -> None:
    print("\nWhat was flagged\n")
    for alert in alerts:
        print(f"  {alert.day}  {alert.kind} ({alert.severity})")
        _say(alert.message, "    ")
        print()
    _say(_verdict(market, [a for a in alerts if a.kind.startswith("stability.")]), "  ")


def _verdict(market: "SimulatedMarket", alerts: "list[StoredAlert]") -> str:
    assert market.break_day is not None
    later = [alert for alert in alerts if alert.day >= market.break_day]
    if not later:
        return "The break was missed."
    first, days = later[0], market.panel.days
    return (
        f"The break was caught {days.index(first.day) - days.index(market.break_day)} trading days "
        f"after it began. Of the {len(first.assets)} stocks named, "
        f"{len(market.movers.keys() & first.assets)} had really moved. "
        f"False stability alarms before it: {len(alerts) - len(later) or 'none'}."
    )
