"""Everything that touches the world: files, databases, the network and the terminal."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from eigenwatch_adapters.sources.files import read_returns as read_returns
    from eigenwatch_adapters.store.database import open_database as open_database

_HOMES = {"open_database": "store.database", "read_returns": "sources.files"}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    """Names load on first use, so that the command line starts at once."""
    if home := _HOMES.get(name):
        return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(name)
