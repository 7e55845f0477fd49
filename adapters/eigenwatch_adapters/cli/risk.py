from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eigenwatch_adapters.cli.books import Sectors, file_option, pairs, read_positions, read_sectors
from eigenwatch_adapters.cli.common import (
    DEFAULT_DB,
    AsOf,
    ConfigFile,
    Db,
    Json,
    KnownAt,
    Model,
    print_json,
    print_table,
)

if TYPE_CHECKING:
    from eigenwatch.portfolio.risk import Risk

_SAMPLE_DAYS = 500
_ROWS_SHOWN = 12


def risk(
    positions: Annotated[Path, typer.Argument(help="Columns asset, and weight or amount.")],
    benchmark: Annotated[Path | None, file_option("--benchmark", "For tracking error.")] = None,
    sectors: Sectors = None,
    proxy: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=ASSET", help="A stand-in for a position that the model lacks."),
    ] = None,
    confidence: Annotated[float, typer.Option(help="Of value at risk and shortfall.")] = 0.99,
    horizon: Annotated[int, typer.Option(help="Of the same, in trading days.")] = 1,
    as_of: AsOf = None,
    known_at: KnownAt = None,
    model: Model = None,
    db: Db = DEFAULT_DB,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """A portfolio's volatility, value at risk and shortfall, and where they come from."""
    from eigenwatch.portfolio.risk import portfolio_risk
    from eigenwatch_adapters import open_database
    from eigenwatch_adapters.settings import load_settings
    from eigenwatch_adapters.sources.side_tables import read_numbers

    book, amounts = read_positions(positions)
    with open_database(db, known_at) as database:
        view = database.at()
        snapshot = view.snapshot(as_of, model)
        configured = load_settings(config).sectors if config else {}
        days = view.trading_days(last=snapshot.as_of)[-_SAMPLE_DAYS:]
        past, trading = view.returns(days[0], days[-1]), set(days)
        figures = portfolio_risk(
            snapshot,
            book,
            amounts=amounts,
            benchmark=read_numbers(benchmark, "weight", "amount")[1] if benchmark else None,
            sectors=read_sectors(sectors, configured or view.config().sectors),
            proxies=pairs(proxy, "--proxy", "NEWCO=MSFT"),
            confidence=confidence,
            horizon=horizon,
            history=(past.assets, past.returns[[day in trading for day in past.days]]),
        )
    if as_json:
        print_json(vars(figures) | {"unit": "amount" if amounts else "weight"})
    else:
        _show(figures, ",.2f" if amounts else ".2%", len(days))


def _show(figures: "Risk", style: str, sample_days: int) -> None:
    from eigenwatch.portfolio.tails import ANNUAL

    print(f"Risk at the close of {figures.as_of}, model {figures.model}")
    print(
        f"Net {figures.net:{style}}, gross {figures.gross:{style}}, cash {figures.cash:{style}}\n"
    )
    volatilities = {
        "Volatility": figures.volatility,
        f"Raw sample, last {sample_days} days": figures.sample_volatility,
        "Tracking error": figures.tracking_error,
    }
    print_table(
        ["", ">daily", ">annual"],
        [
            [name, f"{value:{style}}", f"{value * ANNUAL:{style}}"]
            for name, value in volatilities.items()
            if value is not None
        ],
    )
    print()
    print_table(
        ["", f">{100 * figures.confidence:g}%, {figures.horizon}-day"],
        [
            ["Value at risk", f"{figures.value_at_risk:{style}}"],
            ["Expected shortfall", f"{figures.expected_shortfall:{style}}"],
        ],
    )
    breakdowns = {"asset": figures.by_asset, "sector": figures.by_sector, "mode": figures.by_mode}
    for name, parts in breakdowns.items():
        if not (parts and figures.volatility):
            continue
        shown = list(islice(parts.items(), _ROWS_SHOWN))
        if others := list(parts.values())[_ROWS_SHOWN:]:
            shown.append((f"{len(others)} others", sum(others)))
        print()
        print_table(
            [name, ">annual volatility", ">share"],
            [
                [label, f"{part * ANNUAL:z{style}}", f"{part / figures.volatility:z.1%}"]
                for label, part in shown
            ],
        )
