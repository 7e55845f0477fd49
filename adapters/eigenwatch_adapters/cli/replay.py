"""`eigenwatch replay`"""

from bisect import bisect_right
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eigenwatch_adapters.cli.common import DEFAULT_DB, ConfigFile, Db, Json, day_option, note
from eigenwatch_adapters.cli.reading import ReadFlags, read_options, with_read_flags

if TYPE_CHECKING:
    from eigenwatch_adapters.runner import Runner
    from eigenwatch_adapters.sources.panel import Panel

_WORTH_MENTIONING = 100e6  # bytes


@with_read_flags
def replay(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE...", help="Files or folders to read.")
    ] = None,
    until: Annotated[date | None, day_option("--until", "Leave out later days.")] = None,
    rebuild: Annotated[
        bool,
        typer.Option("--rebuild", help="First recompute all stored days, under the given config."),
    ] = False,
    db: Db = DEFAULT_DB,
    config: ConfigFile = None,
    as_json: Json = False,
    *,
    read_flags: ReadFlags,
) -> None:
    """Ingest history or the newest day. It resumes, and is safe to repeat.

    With no file, it only applies the config to the stored days.
    """
    from eigenwatch_adapters.cli.outcome import print_outcome, progress_bar
    from eigenwatch_adapters.runner import Runner
    from eigenwatch_adapters.service import open_days
    from eigenwatch_adapters.service.delivery import Courier
    from eigenwatch_adapters.settings import load_settings
    from eigenwatch_adapters.sources.feed import read_feed
    from eigenwatch_adapters.store.connection import Location

    settings = load_settings(config)
    options = read_options(read_flags, settings.input)
    courier = Courier(settings.notify, settings.notify_days)
    # Reading first means that a bad first file leaves no empty database behind.
    path = Location(db).path
    delivery = read_feed(files, options) if files and path and not path.exists() else None
    with (
        progress_bar() as progress,
        Runner(db, settings, create=bool(files), rebuild=rebuild, progress=progress) as runner,
    ):
        if files:
            # A stopped service may have left parts of a day, which the next price must follow.
            history = open_days.HistoryWithOpenDays(
                runner.database, open_days.load(runner.database)
            )
            if delivery is None or history.feed_memo():
                delivery = read_feed(files, options, history)
            panel = open_days.overlay(history.waiting, delivery.panel)
            panel = panel.rows(slice(bisect_right(panel.days, until or date.max)))
            for remark in delivery.notes:
                note(remark)
            _mention_size(runner, panel)
            outcome = runner.ingest(panel, delivery.memo)
            if history.waiting.days:
                runner.remember(open_days.MEMO, open_days.as_memo(open_days.load(runner.database)))
        else:
            outcome = runner.start()
        if failure := courier.deliver(runner.database, datetime.now(UTC), patient=False):
            note(f"Warning: {failure}")
        status = runner.database.status()
    print_outcome(outcome, status, as_json)


def _mention_size(runner: "Runner", panel: "Panel") -> None:
    import numpy as np

    new = panel.returns[bisect_right(panel.days, runner.database.last_day() or date.min) :]
    assets = np.count_nonzero(~np.isnan(new), axis=1)
    cleanings_a_day = sum(1 / model.clean_every for model in runner.setup.config.models.values())
    size = (cleanings_a_day * (4 * assets**2 + 100 * assets) + 32 * assets).sum()
    if size >= _WORTH_MENTIONING:
        note(
            f"These {len(new):,} days will add about {size / 1e9:.1f} GB to the database, mostly "
            "one matrix for each cleaning. `eigenwatch prune` can thin old ones later."
        )
