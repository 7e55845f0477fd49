"""Wires the service together, runs it, and stops it."""

import asyncio
import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC
from functools import partial
from pathlib import Path

import uvicorn
from apscheduler.schedulers.background import BackgroundScheduler

from eigenwatch.errors import InputError
from eigenwatch_adapters.errors import UnavailableError
from eigenwatch_adapters.service import secrets
from eigenwatch_adapters.service.app import SCHEDULE_JOB, build_app
from eigenwatch_adapters.service.delivery import FIRST_RETRY, Courier
from eigenwatch_adapters.service.guard import is_loopback
from eigenwatch_adapters.service.intake import Intake
from eigenwatch_adapters.service.jobs import Job
from eigenwatch_adapters.service.settings import HttpSettings, SourceSettings
from eigenwatch_adapters.settings import Settings
from eigenwatch_adapters.sources.folder import FolderSource
from eigenwatch_adapters.sources.sql import SqlSource

TOKEN_VARIABLE = "EIGENWATCH_TOKEN"
_SHORTEST_TOKEN = 16
_TICK_SECONDS = 2
_STOP_SECONDS = 3  # for requests to finish, and again for jobs

log = logging.getLogger(__name__)


class _Http(uvicorn.Server):
    def __init__(self, stopping: threading.Event, config: uvicorn.Config) -> None:
        super().__init__(config)
        self._stopping = stopping

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._stopping.set()  # first, so that a long upload ends and gets its answer
        await super().shutdown(sockets)


class Service:
    """Making one checks the config, binds the port and takes the writer lock."""

    def __init__(self, db: str | Path, settings: Settings) -> None:
        secrets.hide_password(str(db))
        token = _token(settings.service.host)
        self._courier = Courier(settings.notify, settings.notify_days)
        self._jobs: dict[str, Job] = {}
        with ExitStack() as held:
            self._socket = held.enter_context(_listen(settings.service))
            self.intake = intake = Intake(db, settings)
            held.callback(intake.close)
            tick = min(settings.schedule.grace_seconds, _TICK_SECONDS)
            self._add(SCHEDULE_JOB, intake.settle, tick)
            notify = self._add("notify", self._deliver, FIRST_RETRY.total_seconds())
            intake.on_commit = notify.wake
            self._add_sources(settings.sources)
            app = build_app(intake, self.problems, token, settings.service.max_body_mb)
            self._held = held.pop_all()
        self._http = _Http(
            intake.stopping,
            uvicorn.Config(
                app,
                log_config=None,
                access_log=False,
                lifespan="off",
                ws="none",
                proxy_headers=False,
                timeout_graceful_shutdown=_STOP_SECONDS,
            ),
        )
        host, port = self._socket.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}"

    async def run(self) -> None:
        """Until `stop`, SIGTERM or SIGINT."""
        with self._held:
            scheduler = self._scheduler()
            scheduler.start()
            for job in self._jobs.values():
                job.thread.start()
            log.info("Serving on %s", self.url)
            try:
                await self._http.serve([self._socket])
            finally:
                scheduler.shutdown()
                await asyncio.to_thread(self._end_jobs)
        log.info("Stopped.")

    def stop(self) -> None:
        self._http.should_exit = True

    def problems(self) -> dict[str, str]:
        return {name: job.problem for name, job in self._jobs.items() if job.problem}

    def _add(self, name: str, work: Callable[[], object], seconds: float) -> Job:
        job = self._jobs[name] = Job(name, work, seconds, self.intake.stopping)
        self.intake.metrics.job_up.labels(name).set_function(lambda: job.problem is None)
        return job

    def _add_sources(self, sources: SourceSettings) -> None:
        if folder := sources.folder:
            seconds = min(folder.settle_seconds, 1)
            self._add("folder", FolderSource(folder, self.intake).poll, seconds)
        if sql := sources.sql:
            self._add("sql", SqlSource(sql, self.intake).poll, sql.every_seconds)
        if nats := sources.nats:
            from eigenwatch_adapters.sources.nats import NatsSource

            source = NatsSource(nats, self.intake)
            self._add("nats", partial(source.listen, lambda: self._jobs["nats"].all_is_well()), 1)

    def _scheduler(self) -> BackgroundScheduler:
        timetable = self.intake.timetable
        scheduler = BackgroundScheduler(
            timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True}
        )
        for job in self._jobs.values():
            scheduler.add_job(job.wake, "interval", seconds=job.seconds)
            if at := timetable.settings.deadline:  # a last look, before the grace runs out
                moment = {"hour": at.hour, "minute": at.minute, "second": at.second}
                scheduler.add_job(job.wake, "cron", timezone=timetable.zone, **moment)
        return scheduler

    def _deliver(self) -> None:
        if failure := self._courier.deliver(self.intake.database, self.intake.clock()):
            raise UnavailableError(failure)

    def _end_jobs(self) -> None:
        self.intake.stopping.set()
        for job in self._jobs.values():
            job.wake()
        deadline = time.monotonic() + _STOP_SECONDS
        for job in self._jobs.values():
            job.thread.join(max(deadline - time.monotonic(), 0))


def _token(host: str) -> str | None:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    secrets.hide(token)
    if (token or not is_loopback(host)) and len(token) < _SHORTEST_TOKEN:
        need = "The token is too short" if token else f"Listening on {host} needs a token"
        raise InputError(
            f"{need}. Set {TOKEN_VARIABLE} to {_SHORTEST_TOKEN} characters or more, as from "
            "`openssl rand -hex 24`."
        )
    return token or None


def _listen(http: HttpSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in http.host else socket.AF_INET
    try:
        listener = socket.create_server((http.host, http.port), family=family)
    except (OSError, TypeError) as error:
        raise InputError(
            f"Cannot listen on {http.host}, port {http.port}: {str(error).partition(' (')[0]}. "
            "Choose another with --host or --port."
        ) from None
    # Connections inherit this. Without it, a response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
