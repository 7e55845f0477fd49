"""The whole configuration, and reading it from TOML."""

import difflib
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from eigenwatch.config import Config
from eigenwatch.errors import InputError
from eigenwatch_adapters.service.settings import (
    HttpSettings,
    ScheduleSettings,
    SourceSettings,
    TargetSettings,
)
from eigenwatch_adapters.sources.options import ReadOptions

NOTIFY_DAYS = 5  # reaches back over a long weekend

# The keys that may name a file, and the columns that the file may have.
_SIDE_FILES = {
    ("portfolios", "positions"): ("weight", "amount"),
    ("portfolios", "benchmark"): ("weight", "amount"),
    ("rebalances", "holdings"): ("weight", "amount"),
    ("rebalances", "signals"): ("signal",),
}


class Settings(Config):
    """The engine's configuration, and the sections for what surrounds it."""

    input: ReadOptions = ReadOptions()
    # An alert older than this many calendar days is history, and notifies nobody.
    notify_days: NonNegativeInt = NOTIFY_DAYS
    notify: dict[str, TargetSettings] = Field(default_factory=dict)
    service: HttpSettings = HttpSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    sources: SourceSettings = SourceSettings()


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
    # Settings with nothing set defer to a database's. A file never does, even an empty one.
    table.setdefault("portfolios", {})
    try:
        return Settings.model_validate(table, context={"folder": path.parent})
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from None


def _inline_side_files(table: dict[str, Any], folder: Path) -> None:
    """Replaces each file name that stands for a table of assets by the table."""
    if isinstance(name := table.get("sectors"), str):
        from eigenwatch_adapters.sources.side_tables import read_labels

        table["sectors"] = read_labels(folder / name, "sector")
    for section, key, column, numbers in _side_files(table, folder):
        if column == "amount" and key == "positions":
            section["amounts"] = True
        elif column == "amount" and key == "holdings":
            from eigenwatch.portfolio.positions import as_weights

            numbers = as_weights(numbers)
        section[key] = numbers


def _side_files(
    table: dict[str, Any], folder: Path
) -> Iterator[tuple[dict[str, Any], str, str, dict[str, float]]]:
    for (group, key), columns in _SIDE_FILES.items():
        sections = table.get(group)
        for section in sections.values() if isinstance(sections, dict) else ():
            if isinstance(section, dict) and isinstance(name := section.get(key), str):
                from eigenwatch_adapters.sources.side_tables import read_numbers

                yield section, key, *read_numbers(folder / name, *columns)


def explain(error: ValidationError) -> str:
    """One sentence that names the key at fault."""
    # A misspelt key also leaves the right one missing, so it is the one to report.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    location = [str(part) for part in problem["loc"]]
    key = ".".join(location)
    if problem["type"] == "extra_forbidden":
        valid = _keys_at(location[:-1])
        if nearest := difflib.get_close_matches(location[-1], valid, n=1):
            return f"unknown key {key}. Did you mean {nearest[0]}?"
        return f"unknown key {key}. The keys there are {', '.join(valid)}."
    if problem["type"] == "model_type":
        named = len(location) == 2 and get_origin(Settings.model_fields[location[0]].annotation)
        header = f"{location[0]}.NAME" if named else key
        return f"{key}: a section is needed here. Put its keys under a line such as [{header}]."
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
