"""Streaming covariance forecasts with random-matrix cleaning and stability alerts."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from eigenwatch.batch import clean as clean
    from eigenwatch.batch import clean_eigenvalues as clean_eigenvalues
    from eigenwatch.config import Config as Config
    from eigenwatch.engine import Engine as Engine
    from eigenwatch.errors import InputError as InputError
    from eigenwatch.estimation.settings import ModelConfig as ModelConfig
    from eigenwatch.events import Alert as Alert
    from eigenwatch.monitoring.two_sample import stability_test as stability_test
    from eigenwatch.snapshot import Snapshot as Snapshot

# Names load on first use, so that a program that only reads snapshots never waits for scipy.
_HOMES = {
    "Alert": "events",
    "Config": "config",
    "Engine": "engine",
    "InputError": "errors",
    "ModelConfig": "estimation.settings",
    "Snapshot": "snapshot",
    "clean": "batch",
    "clean_eigenvalues": "batch",
    "stability_test": "monitoring.two_sample",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'eigenwatch' has no attribute {name!r}")
    return getattr(import_module(f"eigenwatch.{_HOMES[name]}"), name)
