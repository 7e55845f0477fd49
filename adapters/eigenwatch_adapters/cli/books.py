"""Options and files that `risk`, `rebalance` and `backtest` share."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from eigenwatch.errors import InputError

if TYPE_CHECKING:
    from eigenwatch.portfolio.settings import RebalanceConfig


def file_option(name: str, text: str) -> Any:
    return typer.Option(name, metavar="FILE", help=text)


def number_option(name: str, text: str) -> Any:
    return typer.Option(name, metavar="X", help=text)


Sectors = Annotated[Path | None, file_option("--sectors", "Columns asset, sector.")]
Signals = Annotated[
    Path | None, file_option("--signals", "Columns asset, signal: expected returns, for markowitz.")
]
LongOnly = Annotated[bool | None, typer.Option("--long-only", help="No short positions.")]
MaxWeight = Annotated[float | None, number_option("--max-weight", "Of any asset, as in 0.05.")]
MaxSector = Annotated[float | None, number_option("--max-sector", "Net weight of any sector.")]
SectorCaps = Annotated[
    list[str] | None, typer.Option("--sector-cap", metavar="NAME=X", help="One sector's cap.")
]
MaxLeverage = Annotated[float | None, number_option("--max-leverage", "Sum of absolute weights.")]
TargetVolatility = Annotated[
    float | None, number_option("--target-volatility", "Annual, as in 0.1.")
]
MaxTurnover = Annotated[
    float | None, number_option("--max-turnover", "Purchases plus sales, as in 0.2.")
]
OBJECTIVES = "min-variance (the default), markowitz, risk-parity or equal-weight."


def read_positions(path: Path) -> tuple[dict[str, float], bool]:
    """The positions, and whether they are amounts of money and not weights."""
    from eigenwatch.portfolio.positions import check_weights
    from eigenwatch_adapters.sources.side_tables import read_numbers

    column, positions = read_numbers(path, "weight", "amount")
    if column == "weight":
        remedy = 'If they are percent, name the column "weight (%)"; if money, "amount".'
        check_weights(positions, str(path), remedy)
    return positions, column == "amount"


def read_sectors(path: Path | None, configured: Mapping[str, str]) -> Mapping[str, str]:
    from eigenwatch_adapters.sources.side_tables import read_labels

    return read_labels(path, "sector") if path else configured


def pairs(texts: list[str] | None, option: str, example: str) -> dict[str, str]:
    split = [text.rpartition("=") for text in texts or ()]
    if not all(name and value for name, _, value in split):
        raise InputError(f"Write {option} as in {option} {example}.")
    return {name.strip(): value.strip() for name, _, value in split}


def strategy_from(base: "RebalanceConfig | None", **flags: Any) -> "RebalanceConfig":
    """`base`, overridden by the command-line options that were given."""
    from pydantic import ValidationError

    from eigenwatch.portfolio.settings import RebalanceConfig
    from eigenwatch_adapters.sources.side_tables import read_numbers

    given = {name: value for name, value in flags.items() if value not in (None, [], ())}
    if "sector_caps" in given:
        given["sector_caps"] = pairs(given["sector_caps"], "--sector-cap", "Energy=0.1")
    if "signals" in given:
        given["signals"] = read_numbers(Path(given["signals"]), "signal", "expected return")[1]
        given.setdefault("objective", "markowitz")
    try:
        return RebalanceConfig.model_validate((base.model_dump() if base else {}) | given)
    except ValidationError as error:
        raise bad_option(error) from None


def strategy_flags(context: typer.Context) -> dict[str, Any]:
    """The constraints on the command line. Each parameter is named after its setting."""
    names = (
        "signals long_only max_weight max_sector sector_caps max_leverage target_volatility "
        "max_turnover"
    )
    return {name: context.params[name] for name in names.split()}


def bad_option(error: Any) -> InputError:
    """A pydantic validation error, as a message about the option behind it."""
    problem = error.errors()[0]
    reason = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return InputError(f"{reason[0].upper()}{reason[1:]}.")
    name = problem["loc"][0].replace("half_lives", "half_life").replace("caps", "cap")
    return InputError(f"--{name.replace('_', '-')} {problem['input']}: {reason}.")
