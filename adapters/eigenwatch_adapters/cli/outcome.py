"""What the commands that advance the engine show, while they run and afterwards."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from eigenwatch_adapters.cli.common import note, print_json
from eigenwatch_adapters.runner import Progress
from eigenwatch_adapters.store.issuing import Outcome
from eigenwatch_adapters.store.records import Status
from eigenwatch_adapters.wording import counted

_SECONDS_BETWEEN_LINES = 5


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line every few seconds."""
    if not sys.stderr.isatty():
        yield _progress_lines()
        return
    from rich import console, progress

    with progress.Progress(
        *progress.Progress.get_default_columns(),
        progress.MofNCompleteColumn(),
        console=console.Console(stderr=True),
        transient=True,
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=stage, completed=done, total=total
        )


def _progress_lines() -> Progress:
    shown = time.monotonic()

    def show(stage: str, done: int, total: int) -> None:
        nonlocal shown
        if time.monotonic() - shown >= _SECONDS_BETWEEN_LINES:
            shown = time.monotonic()
            note(f"{stage}: {done:,} of {total:,} days")

    return show


def _span(days: list[date]) -> str:
    dates = str(days[0]) if len(days) == 1 else f"{days[0]} to {days[-1]}"
    return f"{counted(len(days), 'day')} ({dates})"


def print_outcome(outcome: Outcome, status: Status, as_json: bool) -> None:
    flagged = status.rebalances_with_changed_inputs
    if as_json:
        print_json(
            {
                "added": len(outcome.added),
                "corrected": len(outcome.corrected),
                "recomputed": outcome.recomputed,
                "alerts": len(outcome.alerts),
                "rebalances": len(outcome.rebalances),
                "rebalances_with_changed_inputs": flagged,
                "last_day": status.last_day,
                "revision": status.revision,
            }
        )
        return
    if outcome.corrected:
        print(f"Corrected {_span(outcome.corrected)}.")
    if outcome.recomputed:
        print(f"Recomputed {counted(outcome.recomputed, 'day')}; --known-at reads the old figures.")
    if outcome.added:
        print(f"Added {_span(outcome.added)}.")
    if not (outcome.corrected or outcome.recomputed or outcome.added):
        print(f"Nothing new: the database {_reach(status)}.")
    if outcome.alerts:
        print(f"{counted(len(outcome.alerts), 'new alert')}: see `eigenwatch alerts`.")
    if outcome.rebalances:
        print(f"Issued {counted(len(outcome.rebalances), 'rebalance')}.")
    if flagged and (outcome.corrected or outcome.recomputed):
        print(f"The inputs of {counted(flagged, 'issued rebalance')} have changed.")
    if status.last_day and not any(status.models.values()):
        print(f"Warming up: snapshots start by trading day 60, and this is {status.trading_days}.")


def _reach(status: Status) -> str:
    return f"runs to {status.last_day}" if status.last_day else "is empty"
