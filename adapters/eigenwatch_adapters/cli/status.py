"""`eigenwatch status`"""

import math
from dataclasses import asdict
from typing import TYPE_CHECKING

from eigenwatch_adapters.cli.common import DEFAULT_DB, Db, Json, KnownAt, print_json, print_table

if TYPE_CHECKING:
    from eigenwatch_adapters.store.records import ModelStatus, Status


def status(db: Db = DEFAULT_DB, known_at: KnownAt = None, as_json: Json = False) -> None:
    """Show how far the database runs, and the health of its models."""
    from eigenwatch_adapters.store.database import open_database

    with open_database(db, known_at) as database:
        found = database.status()
    if as_json:
        print_json(asdict(found))
    elif found.last_day is None:
        print("The database is empty. Fill it with `eigenwatch replay FILE`.")
    else:
        print_table(["", ""], _summary(found))
        print()
        columns = "model|as of|>assets|>mean volatility|>factors|>q|>condition|>coverage|>bias"
        print_table(columns.split("|"), [[name, *_figures(m)] for name, m in found.models.items()])


def _summary(found: "Status") -> list[tuple[str, str]]:
    recorded = found.recorded_at and found.recorded_at.astimezone().isoformat(timespec="seconds")
    days = f"{found.trading_days:,} trading days, {found.holidays:,} holiday rows"
    alerts = f"{found.open_alerts:,} open, {found.undelivered_alerts:,} not yet delivered"
    changed = f"{found.rebalances_with_changed_inputs:,} with inputs corrected since"
    return [
        ("Days", f"{found.first_day} to {found.last_day} ({days})"),
        ("Revision", f"{found.revision}, recorded {recorded}"),
        ("Alerts", f"{found.alerts:,} ({alerts})"),
        ("Rebalances", f"{found.rebalances:,} ({changed})"),
    ]


def _figures(model: "ModelStatus | None") -> list[object]:
    if model is None:
        return ["warming up", *[""] * 7]
    health = model.health
    return [
        model.as_of,
        model.assets,
        f"{model.mean_volatility * math.sqrt(252):.1%} a year",
        health.factors,
        f"{health.effective_q:.2f}",
        f"{health.condition_number:,.0f}",
        f"{health.coverage:.0%}",
        f"{health.recent_bias:.2f}",
    ]
