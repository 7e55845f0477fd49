"""Names what is wrong with the feed: holidays, frozen prices, bad prints and duplicates."""

from collections.abc import Iterator
from datetime import date

from eigenwatch.arrays import Mask
from eigenwatch.episodes import Episodes
from eigenwatch.estimation.screen import Observation
from eigenwatch.events import Alert, Event
from eigenwatch.state import Stateful

# An episode closes after this many trading days without its fault. So a bad print and the one
# that undoes it are one episode, and so is a price that keeps sticking.
QUIET_DAYS = {"data.holiday": 1, "data.bad_print": 5, "data.frozen": 21, "data.duplicate": 21}


class DataChecks(Stateful):
    STATE = ("_episodes", "_quiet")

    def __init__(self) -> None:
        self._episodes = Episodes()
        self._quiet: dict[str, dict[str, int]] = {kind: {} for kind in QUIET_DAYS}

    def holiday(self, day: date, moved: list[str], universe_size: int) -> list[Event]:
        message = (
            f"Only {len(moved)} of {universe_size} assets moved, so the row counts as a holiday "
            "and changes no forecast."
        )
        self._quiet["data.holiday"][""] = 0
        alert = Alert(day, "data.holiday", tuple(sorted(moved)), message, "info")
        return self._episodes.open(alert)

    def observe(self, day: date, assets: tuple[str, ...], seen: Observation) -> list[Event]:
        events: list[Event] = []
        if seen.frozen is not None or seen.suspect is not None or seen.duplicates:
            for alert in _faults(day, assets, seen):
                self._quiet[alert.kind][alert.subject] = -1
                events += self._episodes.open(alert)
        for kind, limit in QUIET_DAYS.items():
            quiet = self._quiet[kind]
            for subject in sorted(quiet) if quiet else ():
                quiet[subject] += 1
                if quiet[subject] == limit:
                    del quiet[subject]
                    events += self._episodes.close(day, kind, subject)
        return events


def _faults(day: date, assets: tuple[str, ...], seen: Observation) -> Iterator[Alert]:
    for i in _positions(seen.frozen):
        message = (
            f"The price of {assets[i]} has stopped moving. Its zeros count as missing, so that it "
            "does not look riskless."
        )
        yield Alert(day, "data.frozen", (assets[i],), message, subject=assets[i])
    for i in _positions(seen.suspect):
        move, sigmas = float(seen.returns[i]), float(abs(seen.returns[i]) / seen.volatility[i])
        message = (
            f"{assets[i]} moved {move:+.1%}, {sigmas:.0f} times its usual day, which may be a bad "
            "print or a missed split. The default model limits its effect."
        )
        evidence = {"return": move, "sigmas": sigmas}
        yield Alert(day, "data.bad_print", (assets[i],), message, "warning", assets[i], evidence)
    for group in seen.duplicates:
        names = tuple(assets[i] for i in group)
        message = (
            f"{' and '.join(names)} have had the same returns for a month, so one series may be "
            "in the feed under more than one name."
        )
        yield Alert(day, "data.duplicate", names, message, subject=" = ".join(names))


def _positions(mask: Mask | None) -> list[int]:
    return [] if mask is None else mask.nonzero()[0].tolist()
