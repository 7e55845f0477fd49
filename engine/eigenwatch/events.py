"""What the engine reports after each day."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal

from eigenwatch.arrays import Array
from eigenwatch.snapshot import Cleaning

Severity = Literal["info", "warning", "critical"]


@dataclass(frozen=True)
class Event:
    day: date


@dataclass(frozen=True)
class Holiday(Event):
    """Too few assets moved for the row to be a trading day, so it aged nothing."""


@dataclass(frozen=True)
class Cleaned(Event):
    model: str
    cleaning: Cleaning


@dataclass(frozen=True)
class Measured(Event):
    """Finite figures to follow through time, such as a book's forecast and its outcome."""

    subject: str  # "stability" or "portfolio:NAME"
    values: dict[str, float]


@dataclass(frozen=True)
class Alert(Event):
    """An episode has opened. It is reported once, however long it lasts."""

    kind: str  # "stability.*", "data.*" or "risk.*"
    assets: tuple[str, ...]  # most responsible first
    message: str
    severity: Severity = "warning"
    subject: str = ""  # tells apart episodes of one kind that are open together
    evidence: dict[str, Any] = field(default_factory=dict)  # JSON values, all finite


@dataclass(frozen=True)
class AlertClosed(Event):
    """The episode that opened on `opened` with this kind and subject has ended."""

    kind: str
    subject: str
    opened: date


@dataclass(frozen=True, eq=False)
class Rebalanced(Event):
    """Target weights from `model`'s snapshot of the day, to be held from the next."""

    name: str
    model: str
    assets: tuple[str, ...]
    weights: Array
    trades: Array
    volatility: float  # predicted, daily
