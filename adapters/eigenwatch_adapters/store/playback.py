"""An engine that is fed from the journal."""

from collections.abc import Iterator
from datetime import date, timedelta
from itertools import compress

from eigenwatch.arrays import Array
from eigenwatch.engine import Engine
from eigenwatch.events import Event
from eigenwatch_adapters.errors import DamagedError
from eigenwatch_adapters.store import checkpoints
from eigenwatch_adapters.store.configs import Setup, require_same_algorithm
from eigenwatch_adapters.store.records import Entry
from eigenwatch_adapters.store.view import View

ONE_DAY = timedelta(days=1)


class Playback:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.engine = setup, Engine(setup.config)
        self.position = 0  # journal days seen

    @property
    def next_day(self) -> date:
        return self.engine.last_day + ONE_DAY if self.engine.last_day else date.min

    def step(self, entry: Entry, setup: Setup) -> list[Event]:
        if setup.id != self.setup.id:
            previous, self.setup, self.engine = self.engine, setup, Engine(setup.config)
            if self.position:
                self.engine.restore(previous.state())
        events = self.engine.ingest(entry.day, entry.values, entry.assets, spanning=_gaps(entry))
        self.position += 1
        return events

    def remaining(self, view: View, last: date | None = None) -> Iterator[tuple[Entry, Setup]]:
        """The stored days after the engine's, each with the config that it was computed under."""
        first = self.next_day
        setup, key, entries = self.setup, None, view.journal(first, last)
        for day, config in view.day_configs(first, last).items():
            entry = next(entries, None)
            if entry is None or entry.day != day:
                raise DamagedError(f"journal near {day}")
            if config != key:
                setup, key = Setup.of(view.stored_config(config)), config
            yield entry, setup


def _gaps(entry: Entry) -> tuple[str, ...]:
    if entry.spanning is None or not entry.spanning.any():
        return ()
    return tuple(compress(entry.assets, entry.spanning))


def from_checkpoint(view: View, last: date, fallback: Setup) -> Playback:
    """At the latest usable checkpoint up to `last`, or else at the start."""
    for day, position, state in checkpoints.latest_first(view, last):
        playback = Playback(Setup.of(view.stored_config(view.day_configs(day, day)[day])))
        try:
            playback.engine.restore(state)
        except (KeyError, TypeError, ValueError):
            continue  # saved in another layout
        playback.position = position
        return playback
    return Playback(fallback)


def sample_covariance(view: View, day: date, model: str) -> Array:
    key = view.day_configs(day, day)[day]
    require_same_algorithm(view, key)
    playback = from_checkpoint(view, day, Setup.of(view.stored_config(key)))
    for entry, setup in playback.remaining(view, day):
        playback.step(entry, setup)
    return playback.engine.snapshot(model).sample_covariance
