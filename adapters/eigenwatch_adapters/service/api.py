"""The routes under /v1."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from datetime import date, datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import AfterValidator, BaseModel, Field, PositiveInt
from pydantic_core import to_json

from eigenwatch.errors import InputError
from eigenwatch.portfolio.positions import check_weights
from eigenwatch.portfolio.risk import Risk, portfolio_risk
from eigenwatch.settings import Section
from eigenwatch_adapters.service.intake import Intake
from eigenwatch_adapters.service.messages import Day, IsoDate, Message, Number, parse_json
from eigenwatch_adapters.service.open_days import Coverage
from eigenwatch_adapters.service.snapshots import Snapshots, as_arrow, as_json
from eigenwatch_adapters.store.issuing import Outcome
from eigenwatch_adapters.store.records import Status, StoredAlert, StoredRebalance

ARROW = "application/vnd.apache.arrow.stream"
_BODY = "the request"
_UPLOADS = 64  # each holds its body in memory
_QUICK_ASSETS = 1000  # up to here, risk takes less time than passing it to a thread would


def _in_utc_range(time: datetime) -> datetime:
    if not 1970 < time.year < 9999:
        raise ValueError("the year is out of range")
    return time


KnownAt = Annotated[datetime, AfterValidator(_in_utc_range)]
Name = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class RiskQuery(Section):
    positions: dict[str, Number] = Field(min_length=1, description="Weights, by asset.")
    amounts: bool = Field(default=False, description="The positions are money.")
    benchmark: dict[str, Number] | None = None
    sectors: dict[str, str] | None = Field(default=None, description="By default the config's.")
    proxies: dict[str, str] | None = None
    confidence: float = 0.99
    horizon: int = Field(default=1, description="In trading days.")
    as_of: IsoDate | None = None
    known_at: KnownAt | None = None
    model: str | None = None


class Retraction(Section):
    since: IsoDate
    until: IsoDate
    assets: list[str] = Field(default=[], description="By default, all.")


class OpenDay(BaseModel):
    day: date
    coverage: float
    missing: tuple[str, ...]
    deadline: datetime


class Changes(BaseModel):
    added: list[date]
    corrected: list[date]
    open_days: list[OpenDay]
    notes: tuple[str, ...] = ()


class ServiceStatus(BaseModel):
    database: Status
    open_days: list[OpenDay]
    problems: dict[str, str] = Field(description="Why each failing job fails.")


def _takes(model: type[BaseModel], *file_types: str) -> dict[str, Any]:
    """Bodies are parsed here and not by FastAPI, which would let a repeated key through."""
    files = {name: {"schema": {"type": "string", "format": "binary"}} for name in file_types}
    content = {"application/json": {"schema": model.model_json_schema()}, **files}
    return {"requestBody": {"required": True, "content": content}}


def _json(value: object, status: int = 200) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), status, media_type="application/json")


def _rebalance(stored: StoredRebalance) -> dict[str, Any]:
    row = asdict(stored)
    assets = row.pop("assets")
    by_asset = {
        key: dict(zip(assets, row[key].tolist(), strict=True)) for key in ("weights", "trades")
    }
    return row | by_asset


class Api:
    def __init__(self, intake: Intake, problems: Callable[[], dict[str, str]]) -> None:
        self._intake, self._database, self._problems = intake, intake.database, problems
        self._snapshots = Snapshots(intake)
        self._uploads = asyncio.Semaphore(_UPLOADS)
        # Waiting writers must not use up the readers' threads, and one thread's heap stays warm.
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="eigenwatch-http")

    def router(self) -> APIRouter:
        router = APIRouter(prefix="/v1")
        files = "text/csv", "application/octet-stream"
        router.post("/risk", response_model=Risk, openapi_extra=_takes(RiskQuery))(self.risk)
        router.post("/returns", response_model=Changes, openapi_extra=_takes(Day, *files))(
            self.ingest
        )
        router.post("/retractions", openapi_extra=_takes(Retraction))(self.retract)
        router.get("/status", response_model=ServiceStatus)(self.status)
        router.get("/snapshots")(self.snapshot_days)
        router.get("/snapshots/{day}", responses={200: {"content": {ARROW: {}}}})(self.snapshot)
        router.get("/alerts", response_model=list[StoredAlert])(self.alerts)
        router.get("/alerts/{alert_id}", response_model=StoredAlert)(self.alert)
        router.get("/rebalances")(self.rebalances)
        return router

    async def ingest(self, request: Request) -> Response:
        """Commits a day as JSON, or any file that `replay` reads. 202 means that a day is open."""
        if self._uploads.locked():
            raise HTTPException(
                429, f"{_UPLOADS} uploads are waiting already.", {"Retry-After": "5"}
            )
        async with self._uploads:
            message = Message(_BODY, await request.body())
            job = self._writer.submit(self._intake.receive, "http", message.read)
            receipt = await asyncio.wrap_future(job)
        changes = self._changes(receipt.outcome, receipt.open_days, receipt.notes)
        return _json(changes, 202 if changes.open_days else 200)

    async def retract(self, request: Request) -> Changes:
        """Withdraws bad data, as one revision."""
        asked = parse_json(Retraction, _BODY, await request.body())
        job = self._writer.submit(self._intake.retract, asked.since, asked.until, asked.assets)
        outcome = await asyncio.wrap_future(job)
        return self._changes(outcome, await asyncio.to_thread(self._intake.open_days))

    async def risk(self, request: Request) -> Response:
        """Volatility, value at risk and shortfall, and where they come from. Daily unless named."""
        query = parse_json(RiskQuery, _BODY, await request.body())
        if not query.amounts:
            check_weights(query.positions, _BODY, 'Give fractions, or set "amounts": true.')
        loaded = await self._snapshots.get(query.as_of, query.known_at, query.model)

        def figures() -> Risk:
            return portfolio_risk(
                loaded.snapshot,
                query.positions,
                amounts=query.amounts,
                benchmark=query.benchmark,
                sectors=query.sectors or loaded.sectors,
                proxies=query.proxies,
                confidence=query.confidence,
                horizon=query.horizon,
            )

        is_quick = len(loaded.snapshot.assets) <= _QUICK_ASSETS
        return _json(figures() if is_quick else await asyncio.to_thread(figures))

    def status(self) -> Response:
        """The days stored and open, each model's health, and the jobs that fail."""
        return _json(
            {
                "database": self._database.status(),
                "open_days": self._open(self._intake.open_days()),
                "problems": self._problems(),
            }
        )

    def snapshot_days(
        self,
        since: date | None = None,
        until: date | None = None,
        model: str | None = None,
        known_at: KnownAt | None = None,
    ) -> list[date]:
        """The days that have a snapshot."""
        return list(self._database.at(known_at).health(model, since, until).days)

    async def snapshot(
        self,
        request: Request,
        day: IsoDate | Literal["latest"],
        matrix: Literal["covariance", "correlation", "none"] = "covariance",
        encoding: Annotated[Literal["json", "arrow"] | None, Query(alias="format")] = None,
        model: str | None = None,
        known_at: KnownAt | None = None,
    ) -> Response:
        """The forecast made on the last trading day up to `day`, in daily units."""
        as_of = day if isinstance(day, date) else None
        try:
            snapshot = (await self._snapshots.get(as_of, known_at, model)).snapshot
        except InputError as error:
            raise HTTPException(404, str(error)) from None
        headers = {"X-As-Of": snapshot.as_of.isoformat(), "X-Revision": str(snapshot.revision)}
        if encoding == "arrow" or (not encoding and ARROW in request.headers.get("accept", "")):
            return Response(
                await asyncio.to_thread(as_arrow, snapshot, matrix), 200, headers, ARROW
            )
        return StreamingResponse(as_json(snapshot, matrix), 200, headers, "application/json")

    def alerts(
        self,
        since: date | None = None,
        until: date | None = None,
        kind: Name | None = None,
        asset: str | None = None,
        open_only: Annotated[bool, Query(alias="open")] = False,
        known_at: KnownAt | None = None,
    ) -> Response:
        """Oldest first. `kind` may be a family: stability, data or risk."""
        view = self._database.at(known_at)
        return _json(view.alerts(since, until, kind=kind, asset=asset, open_only=open_only))

    def alert(self, alert_id: Name) -> Response:
        """The alert that a notification names."""
        if found := self._database.alert(alert_id):
            return _json(found)
        raise HTTPException(404, "There is no such alert. A correction may have withdrawn it.")

    def rebalances(
        self,
        name: Name | None = None,
        since: date | None = None,
        until: date | None = None,
        limit: Annotated[PositiveInt, Query(le=1000)] = 20,
        known_at: KnownAt | None = None,
    ) -> Response:
        """The latest `limit` as issued, oldest first, with weights and trades by asset."""
        found = self._database.at(known_at).rebalances(name, since, until, limit=limit)
        return _json([_rebalance(stored) for stored in found])

    def _changes(
        self, outcome: Outcome, open_days: list[Coverage], notes: tuple[str, ...] = ()
    ) -> Changes:
        return Changes(
            added=outcome.added,
            corrected=outcome.corrected,
            open_days=self._open(open_days),
            notes=notes,
        )

    def _open(self, days: list[Coverage]) -> list[OpenDay]:
        deadline = self._intake.timetable.deadline
        return [
            OpenDay(day=c.day, coverage=c.share, missing=c.missing, deadline=deadline(c.day))
            for c in days
        ]
