"""A page as HTML: one file that works offline, or the live dashboard."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from importlib import resources
from pathlib import Path

import jinja2

from eigenwatch.errors import InputError
from eigenwatch_adapters.report.blocks import Page

SCRIPTS = ("plotly.js", "page.js")
# plotly.js writes styles into the page, and draws a heat map as a data: image.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "


@dataclass(frozen=True)
class Controls:
    """What the live dashboard adds: a choice of day and model, and reloading on new data."""

    models: Sequence[str]
    model: str | None
    last_day: date | None
    version: str


@cache
def script(name: str) -> str:
    if name == "plotly.js":
        from plotly.offline import get_plotlyjs

        return str(get_plotlyjs())
    return resources.files(__package__).joinpath("assets", name).read_text(encoding="utf-8")


@cache
def script_digest(name: str) -> bytes:
    return hashlib.sha256(script(name).encode()).digest()


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html")


def _render(page: Page, controls: Controls | None, sources: str, scripts: list[str]) -> str:
    return _template().render(
        page=page,
        controls=controls,
        policy=_POLICY + sources,
        scripts=scripts,
        written=datetime.now().astimezone(),
    )


def offline_html(page: Page) -> str:
    hashes = [f"'sha256-{base64.b64encode(script_digest(name)).decode()}'" for name in SCRIPTS]
    return _render(page, None, f"script-src {' '.join(hashes)}", [*map(script, SCRIPTS)])


def live_html(page: Page, controls: Controls) -> str:
    # Relative, so that the dashboard also works under a proxy's prefix.
    urls = [f"dashboard/{name}?v={script_digest(name).hex()[:12]}" for name in SCRIPTS]
    return _render(
        page, controls, "script-src 'self'; connect-src 'self'; form-action 'self'", urls
    )


def check_destination(path: Path) -> None:
    """Worth calling before long work. A slip of the hand must not overwrite a database."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file for the report, such as report.html.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder for the report {path}. Create it first.")
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in {".html", ".htm"}:
        raise InputError(f"{path} exists and is not an .html file. Give the report another name.")


def write_report(page: Page, path: Path) -> None:
    html = offline_html(page).encode()
    try:
        check_destination(path)
        path.write_bytes(html)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
