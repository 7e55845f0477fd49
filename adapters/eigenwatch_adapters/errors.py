"""The failures that are nobody's bad input."""

from eigenwatch.errors import InputError


class UnavailableError(RuntimeError):
    """The database is unreachable, full or damaged. The same call may succeed later."""


class BusyError(InputError, UnavailableError):
    """Another process holds the writer lock: a mistake at start, and a passing fault later."""


class DamagedError(UnavailableError):
    """A stored record is missing or fails its checksum."""

    def __init__(self, what: str) -> None:
        super().__init__(f"The database's {what} is damaged. `eigenwatch verify` lists all damage.")
