"""The options of every command that reads prices or returns."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from eigenwatch.errors import InputError

if TYPE_CHECKING:
    from eigenwatch_adapters.sources.options import ReadOptions

ReadFlags = dict[str, Any]


def _flag(kind: Any, name: str, text: str, metavar: str | None = None) -> Any:
    panel = "Reading files"
    return Annotated[kind, typer.Option(name, help=text, metavar=metavar, rich_help_panel=panel)]


_FLAGS = {
    "kind": _flag(
        Literal["prices", "returns", "log-returns", "percent"] | None,
        "--kind",
        "What the numbers are.",
    ),
    "date_order": _flag(
        Literal["dmy", "mdy"] | None,
        "--date-order",
        "Whether 01/02/2024 has the day or month first.",
    ),
    "decimal": _flag(Literal["point", "comma"] | None, "--decimal", "The decimal mark."),
    "date_column": _flag(str | None, "--date-column", "The column of dates.", "NAME"),
    "asset_column": _flag(str | None, "--asset-column", "The column of asset names.", "NAME"),
    "value_column": _flag(str | None, "--value-column", "The column of prices or returns.", "NAME"),
    "wide": _flag(bool | None, "--wide", "Take every column for an asset."),
    "sheet": _flag(str | None, "--sheet", "The sheet of a workbook.", "NAME"),
    "time_zone": _flag(str | None, "--time-zone", "The market's zone, for times in UTC.", "ZONE"),
    "trust_units": _flag(
        bool | None, "--trust-units", "Accept moves so large that they look like other units."
    ),
    "aliases": _flag(
        list[str] | None, "--alias", "A renamed ticker, as in FB=META@2022-06-09.", "OLD=NEW@DATE"
    ),
}


def with_read_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the reading options in place of its `read_flags: ReadFlags` parameter."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        flags = {name: value for name in _FLAGS if (value := arguments.pop(name, None))}
        command(**arguments, read_flags=flags)

    own = inspect.signature(command, eval_str=True).parameters
    parameters = [parameter for name, parameter in own.items() if name != "read_flags"] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag)
        for name, flag in _FLAGS.items()
    ]
    wrapper.__dict__["__signature__"] = inspect.Signature(parameters)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def read_options(flags: ReadFlags, configured: "ReadOptions | None" = None) -> "ReadOptions":
    """The config's `[input]` section, overridden by the command line."""
    from pydantic import ValidationError

    from eigenwatch_adapters.sources.options import Alias, ReadOptions

    options = configured or ReadOptions()
    aliases = list(options.aliases)
    for text in flags.get("aliases", ()):
        names, _, since = text.rpartition("@")
        try:
            old, new = names.split("=")
            aliases.append(Alias.model_validate({"old": old, "new": new, "since": since}))
        except ValueError:
            raise InputError(f"--alias {text}: write it as in FB=META@2022-06-09.") from None
    try:
        return ReadOptions.model_validate(dict(options) | flags | {"aliases": aliases})
    except ValidationError as error:
        raise InputError(f"{error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None
