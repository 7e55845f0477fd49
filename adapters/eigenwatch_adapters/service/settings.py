"""The sections of the configuration that only a live installation needs."""

from datetime import time
from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationInfo, field_validator

from eigenwatch.events import Severity
from eigenwatch.settings import Section
from eigenwatch_adapters.sources.options import TimeZone

Seconds = Annotated[float, Field(ge=0.05, le=86_400)]


class HttpSettings(Section):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8000, ge=0, le=65_535)
    max_body_mb: int = Field(default=32, ge=1, le=2000)


class ScheduleSettings(Section):
    calendar: str | None = None  # an exchange, such as XNYS; without one, weekdays trade
    time_zone: TimeZone | None = None  # by default the calendar's, or else UTC
    deadline: time | None = None  # by when a day's data are due
    days_after: int = Field(default=0, ge=0, le=7)  # 1 puts the deadline on the next calendar day
    coverage: float = Field(default=0.95, ge=0, le=1)  # share of the assets that completes a day
    grace_seconds: Seconds = 30

    @field_validator("deadline", mode="before")
    @classmethod
    def _not_a_number(cls, given: object) -> object:
        if isinstance(given, int | float):  # pydantic would take 18 for 00:00:18
            raise ValueError('write the time as in "18:30"')
        return given

    @field_validator("deadline")
    @classmethod
    def _no_offset(cls, deadline: time | None) -> time | None:
        if deadline and deadline.tzinfo:
            raise ValueError("leave out the offset, and set time_zone")
        return deadline


class FolderSettings(Section):
    path: Path
    settle_seconds: Seconds = 3  # how long a file must stay unchanged before it is read

    @field_validator("path")
    @classmethod
    def _beside_the_config(cls, path: Path, info: ValidationInfo) -> Path:
        return Path((info.context or {}).get("folder", ""), path.expanduser())


class SqlSettings(Section):
    url: str = Field(repr=False)
    query: str
    every_seconds: Seconds = 60
    lookback_days: int = Field(default=7, ge=0, le=36_500)  # :since is this far before the last day


class NatsSettings(Section):
    url: str = Field(repr=False)  # the subject is its path
    consumer: str | None = Field(default=None, pattern=r"^[A-Za-z0-9_-]+$")
    ack_seconds: Seconds = 5  # how soon the broker redelivers what a killed service held


class SourceSettings(Section):
    folder: FolderSettings | None = None
    sql: SqlSettings | None = None
    nats: NatsSettings | None = None


class TargetSettings(Section):
    url: str = Field(repr=False)  # apprise's, or a NATS server's with the subject as its path
    min_severity: Severity = "info"
