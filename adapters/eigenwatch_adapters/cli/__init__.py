"""The `eigenwatch` command."""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

import typer

from eigenwatch.errors import InputError
from eigenwatch_adapters.errors import UnavailableError

# Each is a function in the module of the same name. They are listed in this order by --help.
COMMANDS: list[str] = [
    "demo",
    "inspect",
    "replay",
    "serve",
    "status",
    "alerts",
    "stability",
    "export",
    "risk",
    "rebalance",
    "backtest",
    "report",
    "retract",
    "verify",
    "prune",
]

_EXTRAS = {
    "apprise": "serve",
    "apscheduler": "serve",
    "dask": "dask",
    "distributed": "dask",
    "exchange_calendars": "serve",
    "fastapi": "serve",
    "nats": "nats",
    "prometheus_client": "serve",
    "psycopg": "postgres",
    "starlette": "serve",
    "uvicorn": "serve",
}


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("eigenwatch", version("eigenwatch"))
        raise typer.Exit


def _top_level(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Covariance forecasts, risk and stability alerts from daily returns."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_top_level,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in COMMANDS:
        app.command(name)(getattr(import_module(f"{__name__}.{name}"), name))
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 2 on bad input and 1 if the database fails, after one message."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # The locale's may lack an asset's letters.
    atexit.register(gc.freeze)  # The collections at exit would take a fifth of a short command.
    try:
        build_app()(arguments, prog_name="eigenwatch")
    except InputError as error:
        _fail(str(error), 2)
    except UnavailableError as error:
        _fail(str(error), 1)
    except ModuleNotFoundError as error:
        if (extra := _EXTRAS.get((error.name or "").partition(".")[0])) is None:
            raise
        _fail(f"This needs the {extra} extra. In the checkout, run: pip install '.[{extra}]'", 2)


def _fail(message: str, status: int) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)
