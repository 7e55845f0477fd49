"""Secrets come from the environment, and are kept out of everything that is logged or stored."""

import logging
import os
import re
from urllib.parse import unquote

from eigenwatch.errors import InputError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PASSWORD = re.compile(r"://(?:[^:/@]*:)?(.+)@|[?&](?:password|pwd|token)=([^&]+)", re.IGNORECASE)

_hidden: set[str] = set()


def hide(secret: str) -> None:
    _hidden.update(filter(None, (secret, unquote(secret))))


def hide_password(url: str) -> None:
    # What stands alone before the @ is a user's name in a database URL, but a token for NATS.
    for match in _PASSWORD.finditer(url):
        if match[2] or ":" in match[0][3:] or url.startswith(("nats", "tls")):
            hide(match[1] or match[2])


def expand(url: str, key: str) -> str:
    """`url` with each ${NAME} filled in. `key` says where in the config it stands."""

    def value(match: re.Match[str]) -> str:
        if not (found := os.environ.get(match[1], "").strip()):
            raise InputError(f"{key} needs the environment variable {match[1]}, which is not set.")
        hide(found)
        return found

    url = _VARIABLE.sub(value, url)
    hide_password(url)
    return url


def scrub(text: str) -> str:
    for secret in sorted(_hidden, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def printable(text: object) -> str:
    """One line without secrets, whatever a file's name or a message's cell has put in it."""
    return "".join(letter if letter.isprintable() else "?" for letter in scrub(str(text))[:2000])


class _Scrubbing(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return scrub(super().format(record))


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    line = "%(asctime)s %(levelname)s %(message)s"
    handler.setFormatter(_Scrubbing(line, "%Y-%m-%dT%H:%M:%S%z"))
    logging.getLogger().addHandler(handler)
    logging.getLogger("eigenwatch_adapters").setLevel(logging.INFO)
    for name in "apprise", "urllib3":  # They quote parts of URLs, and any part may be a token.
        logging.getLogger(name).propagate = False
