"""The failure that is nobody's bad input."""


class UnavailableError(RuntimeError):
    """The database is unreachable, full or damaged. The same call may succeed later."""
