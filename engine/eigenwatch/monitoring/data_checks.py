"""Names what is wrong with the feed: holidays, frozen prices, bad prints and duplicates."""

from collections.abc import Callable, Mapping
from datetime import date

import numpy as np

from eigenwatch.arrays import Mask
from eigenwatch.episodes import Episodes
from eigenwatch.estimation.duplicates import BLOCK_DAYS
from eigenwatch.estimation.screen import Observation
from eigenwatch.events import Alert, Event
from eigenwatch.state import Stateful

QUIET_DAYS = 5  # a bad print and the one that undoes it are one episode


class DataChecks(Stateful):
    STATE = ("_episodes", "_quiet")

    def __init__(self) -> None:
        self._episodes = Episodes()
        self._quiet: dict[str, int] = {}  # days since each asset's bad print

    def holiday(self, day: date, moved: list[str], universe_size: int) -> list[Event]:
        message = (
            f"Only {len(moved)} of {universe_size} assets moved, so the row counts as a holiday "
            "and changes no forecast."
        )
        return self._episodes.open(
            Alert(day, "data.holiday", tuple(sorted(moved)), message, "info")
        )

    def observe(self, day: date, assets: tuple[str, ...], seen: Observation) -> list[Event]:
        events = self._episodes.close(day, "data.holiday")
        if seen.frozen is not None or self._episodes.subjects("data.frozen"):
            frozen = {asset: (asset,) for asset in _named(assets, seen.frozen)}
            events += self._follow(day, "data.frozen", frozen, _frozen_message)
        if seen.suspect is not None or self._quiet:
            events += self._bad_prints(day, assets, seen)
        if seen.duplicates or self._episodes.subjects("data.duplicate"):
            groups = [tuple(assets[i] for i in group) for group in seen.duplicates]
            found = {" = ".join(group): group for group in groups}
            events += self._follow(day, "data.duplicate", found, _duplicate_message)
        return events

    def _follow(
        self,
        day: date,
        kind: str,
        found: Mapping[str, tuple[str, ...]],
        describe: Callable[[tuple[str, ...]], str],
    ) -> list[Event]:
        """Opens an episode for each subject found, and closes those of the others."""
        events: list[Event] = []
        for subject in self._episodes.subjects(kind):
            if subject not in found:
                events += self._episodes.close(day, kind, subject)
        for subject, assets in found.items():
            if not self._episodes.is_open(kind, subject):
                alert = Alert(day, kind, assets, describe(assets), subject=subject)
                events += self._episodes.open(alert)
        return events

    def _bad_prints(self, day: date, assets: tuple[str, ...], seen: Observation) -> list[Event]:
        events: list[Event] = []
        for i in () if seen.suspect is None else np.flatnonzero(seen.suspect):
            asset, value = assets[i], float(seen.returns[i])
            sigmas = abs(value) / float(seen.volatility[i])
            message = (
                f"{asset} moved {value:+.1%}, {sigmas:.0f} times its usual day, which may be a bad "
                "print or a missed split. Standardised models limit its effect."
            )
            evidence = {"return": value, "sigmas": sigmas}
            alert = Alert(
                day, "data.bad_print", (asset,), message, subject=asset, evidence=evidence
            )
            events += self._episodes.open(alert)
            self._quiet[asset] = -1
        for asset in sorted(self._quiet):
            self._quiet[asset] += 1
            if self._quiet[asset] == QUIET_DAYS:
                del self._quiet[asset]
                events += self._episodes.close(day, "data.bad_print", asset)
        return events


def _named(assets: tuple[str, ...], mask: Mask | None) -> list[str]:
    return [] if mask is None else [assets[i] for i in mask.nonzero()[0]]


def _frozen_message(assets: tuple[str, ...]) -> str:
    return (
        f"The price of {assets[0]} has stopped moving. Its zeros count as missing, and it keeps "
        "its last volatility."
    )


def _duplicate_message(assets: tuple[str, ...]) -> str:
    return (
        f"{' and '.join(assets)} had the same returns for {BLOCK_DAYS} days: one series may be "
        "in the feed under more than one name."
    )
