from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eigenwatch.errors import InputError
from eigenwatch_adapters.cli import books
from eigenwatch_adapters.cli.books import file_option, number_option
from eigenwatch_adapters.cli.common import (
    DEFAULT_DB,
    AsOf,
    ConfigFile,
    Db,
    Json,
    Model,
    Output,
    note,
    print_json,
    print_table,
)

if TYPE_CHECKING:
    from eigenwatch.portfolio.settings import RebalanceConfig
    from eigenwatch.portfolio.weights import Target
    from eigenwatch.snapshot import Snapshot

_FRESH_WEEKDAYS = 3  # lets a long weekend pass
_ROWS_SHOWN = 25


def rebalance(
    context: typer.Context,
    objective: Annotated[str | None, typer.Option(metavar="NAME", help=books.OBJECTIVES)] = None,
    signals: books.Signals = None,
    long_only: books.LongOnly = None,
    max_weight: books.MaxWeight = None,
    max_sector: books.MaxSector = None,
    sector_caps: books.SectorCaps = None,
    sectors: books.Sectors = None,
    max_leverage: books.MaxLeverage = None,
    target_volatility: books.TargetVolatility = None,
    holdings: Annotated[
        Path | None, file_option("--holdings", "The book now: asset, and weight or amount.")
    ] = None,
    max_turnover: books.MaxTurnover = None,
    cost_bps: Annotated[
        float | None, number_option("--cost-bps", "Weigh each trade against this cost.")
    ] = None,
    name: Annotated[
        str, typer.Option(help="Store under this name, and start from its settings in the config.")
    ] = "manual",
    force: Annotated[
        bool, typer.Option("--force", help="Go ahead on stale or incomplete data.")
    ] = False,
    output: Output = None,
    trades: Annotated[Path | None, file_option("--trades", "Write the trades too.")] = None,
    as_of: AsOf = None,
    model: Model = None,
    db: Db = DEFAULT_DB,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Target weights, trades and predicted risk, stored with their snapshot."""
    from eigenwatch.portfolio.positions import as_weights
    from eigenwatch.portfolio.rebalancer import without_return
    from eigenwatch.portfolio.weights import target_weights
    from eigenwatch_adapters import open_database
    from eigenwatch_adapters.settings import load_settings

    book, amounts = books.read_positions(holdings) if holdings else ({}, False)
    value = sum(book.values()) if amounts else None
    with open_database(db) as database:
        view = database.at()
        stored = view.config()
        settings = load_settings(config) if config else stored
        strategy = books.strategy_from(
            settings.rebalances.get(name),
            objective=objective,
            cost_bps=cost_bps,
            model=model,
            holdings=as_weights(book) if amounts else book,
            **books.strategy_flags(context),
        )
        if not holdings and (strategy.max_turnover is not None or strategy.cost_bps):
            raise InputError("A turnover limit or a cost needs the current book. Give --holdings.")
        snapshot = view.snapshot(as_of, strategy.model)
        doubts = _doubts(snapshot, strategy, as_of)
        if doubts and not force:
            raise InputError(" ".join([*doubts, "To go ahead anyway, add --force."]))
        last = view.returns(snapshot.as_of, snapshot.as_of)
        frozen = without_return(last.assets, last.returns[0], snapshot)
        target = target_weights(
            snapshot,
            strategy,
            holdings=strategy.holdings,
            sectors=books.read_sectors(sectors, settings.sectors or stored.sectors),
            frozen=frozen,
        )
        _write(target, output, trades, value)
        inputs = strategy.model_dump(mode="json", exclude={"every"}) | {"overridden": doubts}
        number = database.record_rebalance(target.event(name), snapshot, inputs)
    for remark in [*doubts, *_remarks(target, strategy, frozen)]:
        note(remark)
    _show(target, number, as_json)


def _doubts(snapshot: "Snapshot", strategy: "RebalanceConfig", as_of: date | None) -> list[str]:
    import numpy as np

    from eigenwatch.portfolio.positions import listed

    doubts = []
    if (age := np.busday_count(snapshot.as_of, as_of or date.today())) > _FRESH_WEEKDAYS:
        doubts.append(
            f"The data are stale: they end on {snapshot.as_of}, {age} weekdays before "
            f"{as_of or 'today'}. Replay newer returns, or give --as-of {snapshot.as_of}."
        )
    if snapshot.coverage < strategy.min_coverage:
        doubts.append(
            f"The data are incomplete: {snapshot.coverage:.0%} of the assets have a return on "
            f"{snapshot.as_of}, and {strategy.min_coverage:.0%} are needed."
        )
    if unknown := sorted(strategy.signals.keys() - snapshot.assets):
        doubts.append(f"The model has no forecast for {listed(unknown)}, in the signals.")
    return doubts


def _remarks(target: "Target", strategy: "RebalanceConfig", frozen: tuple[str, ...]) -> list[str]:
    from eigenwatch.portfolio.positions import listed

    remarks = []
    if frozen:
        remarks.append(f"Not traded, for lack of a return on {target.as_of}: {listed(frozen)}.")
    if target.annual_volatility < 0.999 * (strategy.target_volatility or 0):
        remarks.append("The constraints keep the volatility below its target.")
    return remarks


def _write(
    target: "Target", weights: Path | None, trades: Path | None, value: float | None
) -> None:
    import numpy as np

    from eigenwatch_adapters.sources.csv_output import write_csv

    if weights:
        write_csv(weights, "asset", target.assets, ["weight"], target.weights)
    if trades:
        rows = np.flatnonzero(target.trades)
        units = {"trade": 1.0, "amount": value} if value else {"trade": 1.0}
        sizes = np.outer(target.trades[rows], list(units.values()))
        write_csv(trades, "asset", [target.assets[row] for row in rows], list(units), sizes)


def _show(target: "Target", number: int, as_json: bool) -> None:
    weights, trades = (
        dict(zip(target.assets, values.tolist(), strict=True))
        for values in (target.weights, target.trades)
    )
    gross, cash = sum(map(abs, weights.values())), 1 - sum(weights.values())
    if as_json:
        print_json(
            {
                "id": number,
                "as_of": target.as_of,
                "model": target.model,
                "volatility": target.volatility,
                "annual_volatility": target.annual_volatility,
                "gross": gross,
                "cash": cash,
                "turnover": target.turnover,
                "weights": weights,
                "trades": {asset: trade for asset, trade in trades.items() if trade},
            }
        )
        return
    print(f"Rebalance {number} at the close of {target.as_of}, model {target.model}")
    print(
        f"Predicted volatility {target.annual_volatility:.2%} a year; gross {gross:.1%}, "
        f"cash {cash:z.1%}, turnover {target.turnover:.1%}\n"
    )
    size = {asset: max(abs(weights[asset]), abs(trades[asset])) for asset in weights}
    active = sorted(filter(size.get, size), key=lambda asset: -size[asset])
    print_table(
        ["asset", ">weight", ">trade"],
        [[a, f"{weights[a]:z.2%}", f"{trades[a]:+z.2%}"] for a in active[:_ROWS_SHOWN]],
    )
    if hidden := len(active[_ROWS_SHOWN:]):
        print(f"and {hidden} smaller ones; -o and --json give them all")
