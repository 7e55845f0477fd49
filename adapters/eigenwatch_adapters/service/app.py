"""The HTTP application: the API, the dashboard, probes and metrics, behind the guard."""

from collections.abc import Callable
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from eigenwatch.errors import InputError
from eigenwatch_adapters.errors import UnavailableError
from eigenwatch_adapters.report.routes import dashboard_router
from eigenwatch_adapters.service.api import Api
from eigenwatch_adapters.service.guard import Guard
from eigenwatch_adapters.service.intake import Intake
from eigenwatch_adapters.service.secrets import printable

SCHEDULE_JOB = "schedule"


def build_app(
    intake: Intake, problems: Callable[[], dict[str, str]], token: str | None, max_body_mb: int
) -> ASGIApp:
    # The pages that FastAPI offers for the schema load their scripts from another site.
    app = FastAPI(title="eigenwatch", version=version("eigenwatch"), docs_url=None, redoc_url=None)
    app.include_router(Api(intake, problems).router())
    app.include_router(dashboard_router(intake.database), include_in_schema=False)
    for kind in InputError, UnavailableError, RequestValidationError, ClientDisconnect:
        app.add_exception_handler(kind, _explain)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """The process is alive."""
        return {"status": "ok"}

    @app.get("/ready", responses={503: {"description": "Not ready"}})
    async def ready() -> Response:
        """The engine is loaded and the database works. A failing source is only listed."""
        failing = problems()
        is_ready = SCHEDULE_JOB not in failing
        answer = {"status": "ready" if is_ready else "not ready", "failing": sorted(failing)}
        return JSONResponse(answer, 200 if is_ready else 503)

    @app.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(intake.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return Guard(app, token, max_body_mb, intake.metrics.requests)


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, UnavailableError):
        return JSONResponse({"detail": printable(error)}, 503, {"Retry-After": "5"})
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        return JSONResponse({"detail": f"{problem['loc'][1]}: {problem['msg']}."}, 422)
    return JSONResponse({"detail": printable(error)}, 422)
