"""The page for one day of a database."""

from datetime import date

from eigenwatch_adapters.report import forecasts, freshness, stability, structure
from eigenwatch_adapters.report.blocks import Page, spoken
from eigenwatch_adapters.report.scene import read_scene
from eigenwatch_adapters.store.database import Database
from eigenwatch_adapters.wording import counted


def overview(
    database: Database,
    as_of: date | None = None,
    model: str | None = None,
    today: date | None = None,
) -> Page:
    """What was known at the close of `as_of`. `today` decides whether the data is current."""
    database = database.at()
    status = database.status()
    if not any(status.models.values()):
        return _nothing_yet(status.trading_days)
    scene = read_scene(database, as_of, model)
    assets = counted(len(scene.snapshot.assets), "asset")
    return Page(
        f"Risk at the close of {spoken(scene.day)}",
        f"{assets}, model {scene.snapshot.model}",
        [
            freshness.answer(scene, today or date.today()),
            stability.answer(scene),
            forecasts.answer(scene),
        ],
        [view.section(scene) for view in (stability, forecasts, structure, freshness)],
        day=scene.day,
    )


def _nothing_yet(days: int) -> Page:
    if not days:
        return Page(
            "The database is empty",
            notice="Load some history with `eigenwatch replay FILE`. To see this page filled "
            "from a simulated market, run `eigenwatch demo`.",
        )
    return Page(
        "Warming up",
        notice=f"The database holds {counted(days, 'trading day')}, and forecasts start by day "
        "60. Load earlier history with `eigenwatch replay FILE`, or wait for more days.",
    )
