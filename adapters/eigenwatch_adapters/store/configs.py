"""Squares the config that is asked for with the one that a database has been computed under."""

from dataclasses import dataclass
from typing import Any, Self

from pydantic import ValidationError

from eigenwatch.config import Config
from eigenwatch.engine import ALGORITHM_VERSION
from eigenwatch.errors import InputError
from eigenwatch_adapters.settings import explain
from eigenwatch_adapters.store.connection import Row
from eigenwatch_adapters.store.packing import json_digest
from eigenwatch_adapters.store.view import View

# A change to these applies from the next day on. Any other changes what history would have been.
_FREE = ("sectors", "portfolios", "rebalances")
_REBUILD = "recompute everything from the journal with `eigenwatch replay --rebuild`"


@dataclass(frozen=True)
class Setup:
    """An engine's config, with the row that records it."""

    config: Config
    row: Row

    @classmethod
    def of(cls, config: Config) -> Self:
        # Only the engine's sections: the others may hold secrets.
        try:
            config = Config(**{name: getattr(config, name) for name in Config.model_fields})
        except ValidationError as error:  # such as a book's model, which only a database could lack
            raise InputError(explain(error)) from None
        settings = config.model_dump(mode="json")
        key = json_digest([ALGORITHM_VERSION, settings])
        return cls(config, {"id": key, "algorithm": ALGORITHM_VERSION, "settings": settings})

    @property
    def id(self) -> str:
        return str(self.row["id"])

    def shares_history_with(self, other: Config) -> bool:
        """Whether one engine's state would serve both."""
        fixed = Config.model_fields.keys() - _FREE
        return all(getattr(self.config, name) == getattr(other, name) for name in fixed)

    def for_past(self, then: Config) -> "Setup":
        """For recomputing a past day, which keeps its own books and primary model."""
        free = {name: getattr(then, name) for name in _FREE}
        models = then.models | self.config.models
        return Setup.of(self.config.model_copy(update=free | {"models": models}))


def require_same_algorithm(view: View, key: str) -> None:
    if (stored := view.config_row(key).algorithm) != ALGORITHM_VERSION:
        raise InputError(
            f"The database was computed with version {stored} of the algorithms, and this "
            f"eigenwatch has version {ALGORITHM_VERSION}. Go back to that release, or {_REBUILD}."
        )


def reconcile(view: View, asked: Config | None, rebuild: bool) -> Setup:
    """The database keeps its models, and refuses to change one, unless it is to be rebuilt."""
    asked, revision = asked or Config(), view.last_revision()
    names_models = "models" in asked.model_fields_set
    may_change = rebuild or view.last_day() is None
    if revision is None or (may_change and names_models):
        return Setup.of(asked)
    if not may_change:
        require_same_algorithm(view, revision.config)
    stored = view.stored_config(revision.config)
    if not asked.model_fields_set:
        return Setup.of(stored)
    models = dict(asked.models) if names_models else {}
    for name, model in stored.models.items():
        if models.setdefault(name, model) != model:
            raise _changed_model(name, model.model_dump(), models[name].model_dump())
    return Setup.of(asked.model_copy(update={"models": models}))


def _changed_model(name: str, old: dict[str, Any], new: dict[str, Any]) -> InputError:
    differences = "; ".join(
        f"{key} is {old[key]} there and {new[key]} here" for key in old if old[key] != new[key]
    )
    return InputError(
        f"The database has a model named {name} with other settings: {differences}. "
        f"Give the new settings a new name under [models] to add a model, or {_REBUILD}."
    )
