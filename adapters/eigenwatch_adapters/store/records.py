"""What the store hands back."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from eigenwatch.arrays import Array, Mask
from eigenwatch.events import Alert, Rebalanced
from eigenwatch.snapshot import Health, Snapshot


@dataclass(frozen=True, eq=False)
class Entry:
    """One day of the journal, or of closing prices. NaN means no value."""

    day: date
    assets: tuple[str, ...]
    values: Array
    spanning: Mask | None = None  # returns that cover a gap of several days


@dataclass(frozen=True)
class Revision:
    """One commit. Everything in it became visible at once."""

    id: int
    recorded_at: datetime
    reason: str  # "append", "correction", "retraction", "rebuild", "config" or "alert"
    config: str
    first_day: date | None
    last_day: date | None


@dataclass(frozen=True, eq=False)
class StoredSnapshot(Snapshot):
    revision: int  # the one that published it
    digest: str


@dataclass(frozen=True, kw_only=True)
class StoredAlert(Alert):
    id: str  # the same in every revision and every notification
    closed: date | None


@dataclass(frozen=True, eq=False)
class StoredRebalance(Rebalanced):
    id: int
    scheduled: bool
    recorded_at: datetime
    revision: int  # of the snapshot that it came from
    inputs: dict[str, Any]
    inputs_changed: bool  # a correction has since changed or withdrawn that snapshot


@dataclass(frozen=True, eq=False)
class Series:
    """Named figures through time, with NaN on the days that lack one."""

    days: tuple[date, ...]
    values: dict[str, Array]


@dataclass(frozen=True)
class ModelStatus:
    as_of: date
    assets: int
    mean_volatility: float  # daily
    health: Health


@dataclass(frozen=True)
class Status:
    revision: int
    recorded_at: datetime | None
    first_day: date | None
    last_day: date | None
    last_trading_day: date | None
    trading_days: int
    holidays: int
    models: dict[str, ModelStatus | None]  # None while warming up; the primary comes first
    alerts: int
    open_alerts: int
    undelivered_alerts: int
    rebalances: int
    rebalances_with_changed_inputs: int
