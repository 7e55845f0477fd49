"""The whole configuration, and reading it from TOML."""

import difflib
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from eigenwatch.config import Config
from eigenwatch.errors import InputError
from eigenwatch_adapters.sources.options import ReadOptions


class Settings(Config):
    """The engine's configuration, and the sections for what surrounds it."""

    input: ReadOptions = ReadOptions()


def load_settings(path: str | Path | None) -> Settings:
    """The settings in a TOML file. With no file, the defaults, none of which counts as set."""
    if path is None:
        return Settings()
    path = Path(path)
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    _inline_side_files(table, path.parent)
    try:
        return Settings.model_validate(table, context={"folder": path.parent})
    except ValidationError as error:
        raise InputError(f"{path}: {_explain(error)}") from None


def _inline_side_files(table: dict[str, Any], folder: Path) -> None:
    """Replaces each file name that stands for a table of assets by the table."""
    if isinstance(name := table.get("sectors"), str):
        from eigenwatch_adapters.sources.side_tables import read_labels

        table["sectors"] = read_labels(folder / name, "sector")


def _explain(error: ValidationError) -> str:
    # A misspelt key also leaves the right one missing, so it is the one to report.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    location = [str(part) for part in problem["loc"]]
    key = ".".join(location)
    if problem["type"] == "extra_forbidden":
        valid = _keys_at(location[:-1])
        if nearest := difflib.get_close_matches(location[-1], valid, n=1):
            return f"unknown key {key}. Did you mean {nearest[0]}?"
        return f"unknown key {key}. The keys there are {', '.join(valid)}."
    reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{key}: {reason}." if key else f"{reason}."


def _keys_at(location: Sequence[str]) -> list[str]:
    """The keys of the section at a path, in which names and list positions are passed over."""
    section: type[BaseModel] = Settings
    for part in location:
        if field := section.model_fields.get(part):
            section = next(_sections_in(field.annotation), section)
    return [field.alias or name for name, field in section.model_fields.items()]


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _sections_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
