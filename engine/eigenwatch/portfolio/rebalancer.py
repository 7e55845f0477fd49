"""A strategy's book, day after day. Live runs and backtests both go through it."""

from collections.abc import Mapping
from datetime import date

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.episodes import Episodes
from eigenwatch.errors import InputError
from eigenwatch.estimation.universe import Columns
from eigenwatch.events import Alert, Event
from eigenwatch.portfolio.book import Book
from eigenwatch.portfolio.positions import UnknownAssetsError, listed
from eigenwatch.portfolio.settings import RebalanceConfig
from eigenwatch.portfolio.weights import target_weights
from eigenwatch.snapshot import Snapshot
from eigenwatch.state import Stateful

KINDS = ("risk.rebalance", "risk.signals")


class Rebalancer(Stateful):
    STATE = ("book", "waiting", "_traded_from")

    def __init__(
        self,
        name: str,
        config: RebalanceConfig,
        sectors: Mapping[str, str],
        episodes: Episodes,
        delisting_return: float = 0.0,
    ) -> None:
        self._name, self.config, self._sectors, self._episodes = name, config, sectors, episodes
        self._delisting_return = delisting_return
        self.book = Book()
        self.waiting = False  # for a day with enough data
        # Configured holdings are used once; editing them corrects the book at the next rebalance.
        self._traded_from: dict[str, float] = {}

    def earn(self, assets: tuple[str, ...], returns: Array, snapshot: Snapshot) -> float:
        """The return of what was held into the day."""
        gain = self.book.earn(assets, returns)
        return gain + (1 + gain) * self.book.follow(snapshot.assets, self._delisting_return)

    def trade(
        self, assets: tuple[str, ...], returns: Array, snapshot: Snapshot, due: bool
    ) -> list[Event]:
        """Rebalances at the close if that is due or overdue. A failure is an alert."""
        if not (due or self.waiting):
            return []
        day, config = snapshot.as_of, self.config
        frozen = without_return(assets, returns, snapshot)
        self.waiting = snapshot.coverage < config.min_coverage
        if self.waiting:
            reason = f"It waits for fuller data: {snapshot.coverage:.0%} of assets had a return."
            return self._not_done(day, reason, frozen)
        restated = {} if config.holdings == self._traded_from else config.holdings
        holdings = restated or self.book.holdings()
        try:
            target = target_weights(
                snapshot, config, holdings=holdings, sectors=self._sectors, frozen=frozen
            )
        except InputError as error:
            unknown = error.assets if isinstance(error, UnknownAssetsError) else ()
            return self._not_done(day, str(error), unknown)
        self.book.assets, self.book.weights = target.assets, target.weights.copy()
        self._traded_from = dict(config.holdings)
        closed = self._episodes.close(day, "risk.rebalance", self._name)
        return [*closed, *self._check_signals(snapshot), target.event(self._name)]

    def _not_done(self, day: date, reason: str, assets: tuple[str, ...]) -> list[Event]:
        message = f"Rebalance {self._name} was not done. {reason}"
        return self._episodes.open(
            Alert(day, "risk.rebalance", assets, message, "critical", self._name)
        )

    def _check_signals(self, snapshot: Snapshot) -> list[Event]:
        unused = tuple(sorted(self.config.signals.keys() - snapshot.assets))
        if not unused:
            return self._episodes.close(snapshot.as_of, "risk.signals", self._name)
        message = f"Rebalance {self._name} left out {listed(unused)}: a signal, but no forecast."
        return self._episodes.open(
            Alert(snapshot.as_of, "risk.signals", unused, message, "warning", self._name)
        )


def without_return(assets: tuple[str, ...], returns: Array, snapshot: Snapshot) -> tuple[str, ...]:
    """The snapshot's assets that have no price to trade at."""
    silent = np.isnan(Columns(assets, snapshot.assets).align(returns))
    return tuple(snapshot.assets[row] for row in np.flatnonzero(silent))
