from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from eigenwatch.errors import InputError
from eigenwatch_adapters.cli import books
from eigenwatch_adapters.cli.common import ConfigFile, Json, note, print_json, print_table
from eigenwatch_adapters.cli.reading import ReadFlags, read_options, with_read_flags

if TYPE_CHECKING:
    from eigenwatch.estimation.settings import ModelConfig
    from eigenwatch.portfolio.settings import RebalanceConfig
    from eigenwatch_adapters.backtest import Backtest
    from eigenwatch_adapters.backtest.review import Review
    from eigenwatch_adapters.settings import Settings

Many = list[str] | None


def _many(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=f"{metavar},...", help=text)


@with_read_flags
def backtest(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(help="Prices or returns.")],
    objectives: Annotated[Many, _many("--objective", "NAME", books.OBJECTIVES)] = None,
    every: Annotated[
        str | None, typer.Option(metavar="WHEN", help="monthly (the default), weekly or n days.")
    ] = None,
    signals: books.Signals = None,
    long_only: books.LongOnly = None,
    max_weight: books.MaxWeight = None,
    max_sector: books.MaxSector = None,
    sector_caps: books.SectorCaps = None,
    sectors: books.Sectors = None,
    max_leverage: books.MaxLeverage = None,
    target_volatility: books.TargetVolatility = None,
    max_turnover: books.MaxTurnover = None,
    cost_bps: Annotated[float, typer.Option(help="Paid on the value traded.")] = 5.0,
    mind_costs: Annotated[
        bool, typer.Option("--mind-costs", help="Weigh each trade against that cost.")
    ] = False,
    delisting_return: Annotated[float, typer.Option(help="A delisted holding's last.")] = 0.0,
    warm_up: Annotated[
        int | None, typer.Option(min=0, help="Trading days before the first trade (250).")
    ] = None,
    half_lives: Annotated[Many, _many("--half-life", "DAYS", "Sweep the memory.")] = None,
    windows: Annotated[Many, _many("--window", "DAYS", "Sweep the memory.")] = None,
    cleaners: Annotated[Many, _many("--cleaner", "NAME", "Sweep the cleaner.")] = None,
    plain: Annotated[
        bool, typer.Option("--plain", help="Sweep textbook models, not the first or default one.")
    ] = False,
    workers: Annotated[int | None, typer.Option(help="Local processes (one a core).")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    review: Annotated[
        bool, typer.Option("--review", help="Instead, Bun, Bouchaud and Potters' Table 4.")
    ] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the comparison as HTML.")
    ] = None,
    config: ConfigFile = None,
    as_json: Json = False,
    *,
    read_flags: ReadFlags,
) -> None:
    """Compare models and strategies by walking forward through a history. Needs no database."""
    from eigenwatch_adapters import backtest as backtests
    from eigenwatch_adapters import read_returns
    from eigenwatch_adapters.report.rendering import check_destination, write_report
    from eigenwatch_adapters.settings import load_settings

    if report:
        if review:
            raise InputError("--review has no report. Leave out --report, or use --json.")
        check_destination(report)
    settings = load_settings(config)
    options = read_options(read_flags, settings.input)
    if review:
        if len(_split(windows)) > 1 or not all(map(str.isdecimal, _split(windows))):
            raise InputError("With --review, give --window one number of days.")
        days = [int(window) for window in _split(windows)]
        _show_review(backtests.review_protocol(read_returns(files, options), *days), as_json)
        return
    models = _models(settings, _split(half_lives), _split(windows), _split(cleaners), plain)
    flags = books.strategy_flags(context) | {
        "every": every,
        "cost_bps": cost_bps if mind_costs else None,
    }
    strategies = _strategies(settings, _split(objectives), flags)
    result = backtests.backtest(
        read_returns(files, options),
        models,
        strategies,
        sectors=books.read_sectors(sectors, settings.sectors),
        warm_up=warm_up,
        cost_bps=cost_bps,
        delisting_return=delisting_return,
        workers=workers,
        scheduler=scheduler,
        progress=lambda done, total: note(f"{done} of {total} models done"),
    )
    _show(result, as_json)
    if report:
        from eigenwatch_adapters.report.comparison import backtest_page

        write_report(backtest_page(result), report)
        note(f"Wrote {report}.")


def _split(values: Many) -> list[str]:
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]


def _models(
    settings: "Settings", half_lives: Many, windows: Many, cleaners: list[str], plain: bool
) -> "dict[str, ModelConfig] | None":
    from pydantic import ValidationError

    from eigenwatch.estimation.settings import ModelConfig
    from eigenwatch_adapters.backtest import model_grid

    if not (half_lives or windows or cleaners or plain):
        return settings.models if "models" in settings.model_fields_set else None
    base = ModelConfig.plain() if plain else next(iter(settings.models.values()))
    try:
        spans = [float(days) for days in half_lives or ()], [int(days) for days in windows or ()]
    except ValueError:
        raise InputError("Give --half-life and --window days, as in --window 250,500.") from None
    try:
        return model_grid(base, half_lives=spans[0], windows=spans[1], cleaners=cleaners)
    except ValidationError as error:
        raise books.bad_option(error) from None


def _strategies(
    settings: "Settings", objectives: list[str], flags: dict[str, Any]
) -> "dict[str, RebalanceConfig]":
    """The objectives asked for, or else the config's rebalances. Options apply to each."""
    if settings.rebalances and not objectives:
        return {name: books.strategy_from(it, **flags) for name, it in settings.rebalances.items()}
    if flags["signals"] and "markowitz" not in objectives:
        objectives = [*objectives, "markowitz"]
    unsignalled = flags | {"signals": None}
    return {
        name: books.strategy_from(
            None, objective=name, **(flags if name == "markowitz" else unsignalled)
        )
        for name in objectives or ["min-variance"]
    }


def _show(result: "Backtest", as_json: bool) -> None:
    for run in result.runs:
        if run.notes:
            note(f"{run.model}, {run.skipped} rebalances skipped. First trouble on {run.notes[0]}")
    first, last, summaries = result.days[0], result.days[-1], result.summaries()
    if as_json:
        period = {"first_day": first, "last_day": last, "days": len(result.days)}
        print_json(period | {"cost_bps": result.cost_bps, "runs": list(map(asdict, summaries))})
        return
    scores = "volatility", "bias", "likelihood", "turnover", "drawdown", "return"
    print_table(
        ["model", "strategy", *(f">{name}" for name in scores)],
        [
            [
                run.model,
                run.strategy,
                f"{run.annual_volatility:.2%} ± {run.annual_volatility_error:.2%}",
                f"{run.bias:.2f} ± {run.bias_error:.2f}",
                f"{run.log_likelihood:#.5g}",
                f"{run.annual_turnover:.1f}",
                f"{run.max_drawdown:.1%}",
                f"{run.annual_return:.1%}",
            ]
            for run in summaries
        ],
        title=f"{first} to {last}, {len(result.days)} days, costs of {result.cost_bps:g} bp\n",
    )
    print(
        "\nVolatility, turnover and return are annual; ± is a standard error. Bias is realised over"
        "\nforecast volatility, so 1 is right. Likelihood is per asset and day; more is better."
    )


def _show_review(review: "Review", as_json: bool) -> None:
    cells, curve = review.table(), review.oracle_curve()
    if as_json:
        tables = {"table": list(map(asdict, cells)), "oracle_curve": list(map(asdict, curve))}
        print_json({"periods": len(review.days), "window": review.window} | tables)
        return
    rows: dict[str, list[str]] = {}
    for cell in cells:
        text = f"{cell.annual_volatility:.2%} ± {cell.error:.2%}"
        rows.setdefault(cell.cleaner, []).append(text)
    labels = {c.predictor: " (looks ahead)" if c.looks_ahead else "" for c in cells}
    print_table(
        ["cleaner", *(f">{predictor}{label}" for predictor, label in labels.items())],
        [[cleaner, *row] for cleaner, row in rows.items()],
        title=f"Annual volatility over {len(review.days)} periods of {review.hold} days, "
        f"each trained on the {review.window} before\n",
    )
    print()
    print_table(
        [">sample eigenvalue", ">rie", ">realised", ">count"],
        [[f"{p.sample:.3f}", f"{p.rie:.3f}", f"{p.realised:.3f}", p.count] for p in curve],
    )
