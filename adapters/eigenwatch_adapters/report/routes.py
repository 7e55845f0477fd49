"""The live dashboard, for the service to mount."""

from datetime import date

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import HTMLResponse, PlainTextResponse

from eigenwatch.errors import InputError
from eigenwatch_adapters.errors import UnavailableError
from eigenwatch_adapters.report.blocks import Page
from eigenwatch_adapters.store.database import Database


def dashboard_router(database: Database) -> APIRouter:
    """Handlers import the views themselves, so that the service starts without them."""
    router = APIRouter(include_in_schema=False)

    @router.get("/")
    def dashboard(as_of: str = "", model: str = "") -> HTMLResponse:
        from eigenwatch_adapters.report.overview import overview
        from eigenwatch_adapters.report.rendering import Controls, live_html

        controls, status = Controls([], None, None, ""), 200
        try:
            view = database.at()
            controls = Controls(view.models(), model or None, view.last_day(), _version(view))
            page = overview(view, _parse_day(as_of), model or None)
        except InputError as error:
            page, status = Page("Nothing to show", notice=str(error)), 422
        except UnavailableError as error:
            page, status = Page("The database is not answering", notice=str(error)), 503
        return HTMLResponse(live_html(page, controls), status)

    @router.get("/dashboard/version")
    def version() -> PlainTextResponse:
        return PlainTextResponse(_version(database.at()))

    @router.get("/dashboard/{name}")
    def script(name: str) -> Response:
        from eigenwatch_adapters.report import rendering

        if name not in rendering.SCRIPTS:
            raise HTTPException(404)
        # The page asks for each by its digest.
        for_good = {"Cache-Control": "private, max-age=31536000, immutable"}
        return Response(rendering.script(name), media_type="text/javascript", headers=for_good)

    return router


def _version(view: Database) -> str:
    """Changes whenever the page would: with each commit, and as the data ages."""
    return f"{view.revision} {date.today()}"


def _parse_day(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise InputError("That is not a date. Write it as in 2020-03-16.") from None
