"""Walks one engine through a panel, and keeps a book for each model and strategy."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.config import Config
from eigenwatch.engine import Engine
from eigenwatch.episodes import Episodes
from eigenwatch.errors import InputError
from eigenwatch.estimation.settings import ModelConfig
from eigenwatch.estimation.universe import Columns
from eigenwatch.events import Alert, Holiday, Rebalanced
from eigenwatch.monitoring.settings import StabilityConfig
from eigenwatch.portfolio.book import Aligner
from eigenwatch.portfolio.rebalancer import Rebalancer
from eigenwatch.portfolio.risk import volatility_of
from eigenwatch.portfolio.schedule import Calendar
from eigenwatch.portfolio.scores import Likelihood
from eigenwatch.portfolio.settings import RebalanceConfig
from eigenwatch.snapshot import Snapshot
from eigenwatch_adapters.backtest.result import Backtest, Run
from eigenwatch_adapters.sources.panel import Panel

_FEWEST_DAYS = 20


@dataclass(frozen=True)
class Terms:
    """What every model in a backtest is held to."""

    strategies: Mapping[str, RebalanceConfig]
    sectors: Mapping[str, str]
    warm_up: int
    cost_bps: float
    delisting_return: float


class _Account:
    """One strategy's book on one model, and its record."""

    def __init__(self, name: str, terms: Terms, assets: tuple[str, ...]) -> None:
        self._name, self._assets, self._cost = name, assets, terms.cost_bps / 1e4
        strategy = terms.strategies[name].model_copy(update={"holdings": {}})
        self._job = Rebalancer(name, strategy, terms.sectors, Episodes(), terms.delisting_return)
        self._days: list[tuple[float, float, float]] = []
        self._trades: list[tuple[date, Array, float]] = []
        self._notes: list[str] = []
        self._due = 0
        self._forecast = self._unpaid = 0.0
        self._growth = 1.0  # since the last trading day

    def holiday(self, returns: Array) -> None:
        self._growth *= 1 + self._job.book.earn(self._assets, returns)

    def earn(self, returns: Array, snapshot: Snapshot) -> None:
        growth = self._growth * (1 + self._job.earn(self._assets, returns, snapshot))
        self._days.append((growth * (1 - self._unpaid) - 1, growth - 1, self._forecast))
        self._growth, self._unpaid = 1.0, 0.0

    def trade(self, returns: Array, snapshot: Snapshot, calendar: Calendar) -> None:
        job = self._job
        due = not self._days or calendar.is_due(job.config.every)
        self._due += due
        for event in job.trade(self._assets, returns, snapshot, due):
            if isinstance(event, Rebalanced):
                turnover = float(np.abs(event.trades).sum())
                weights = np.nan_to_num(Columns(event.assets, self._assets).align(event.weights))
                self._trades.append((event.day, weights, turnover))
                self._unpaid = self._cost * turnover
            elif isinstance(event, Alert):
                self._notes.append(f"{event.day}: {event.message}")
        if not self._trades and not job.waiting:
            raise InputError(self._notes[-1])
        self._forecast = volatility_of(snapshot, job.book.weights) if self._trades else 0.0

    def run(self, model: str, log_likelihood: Array) -> Run:
        net, gross, forecasts = np.array(self._days).T
        if np.count_nonzero(forecasts) < _FEWEST_DAYS:
            reason = " ".join(self._notes[-1:])
            raise InputError(f"{self._name} on {model} was invested for too few days. {reason}")
        days, weights, turnover = zip(*self._trades, strict=True)
        return Run(
            model=model,
            strategy=self._name,
            returns=net,
            gross_returns=gross,
            forecasts=forecasts,
            log_likelihood=log_likelihood,
            rebalance_days=days,
            weights=np.array(weights),
            turnover=np.array(turnover),
            skipped=self._due - len(days),
            notes=tuple(self._notes),
        )


class _Contender:
    """One model: the score of its forecasts, and its accounts."""

    def __init__(self, terms: Terms, assets: tuple[str, ...]) -> None:
        self.accounts = [_Account(name, terms, assets) for name in terms.strategies]
        self.scores: list[float] = []
        self._assets, self._align, self._likelihood = assets, Aligner(), Likelihood()
        self._yesterday: Snapshot | None = None

    def observe(
        self, returns: Array, one_day_returns: Array, snapshot: Snapshot, calendar: Calendar
    ) -> None:
        if forecast := self._yesterday:
            outcome = self._align(one_day_returns, self._assets, forecast.assets)
            present = max(int(np.isfinite(outcome).sum()), 1)
            self.scores.append(self._likelihood(forecast, outcome) / present)
        for account in self.accounts:
            if forecast:
                account.earn(returns, snapshot)
            account.trade(returns, snapshot, calendar)
        self._yesterday = snapshot


def walk(panel: Panel, models: Mapping[str, ModelConfig], terms: Terms) -> Backtest:
    quiet = StabilityConfig(enabled=False)
    engine = Engine(Config(models=dict(models), stability=quiet, data_checks=False))
    contenders = {name: _Contender(terms, panel.assets) for name in models}
    calendar, trading_days = Calendar(), 0
    days: list[date] = []
    for row, (day, returns) in enumerate(zip(panel.days, panel.returns, strict=True)):
        spanning = panel.spanning_assets(row)
        events = engine.ingest(day, returns, panel.assets, spanning=spanning)
        if any(isinstance(event, Holiday) for event in events):
            for contender in contenders.values():
                for account in contender.accounts:
                    account.holiday(returns)
            continue
        trading_days += 1
        if trading_days < terms.warm_up or not engine.ready:
            continue
        days.append(day)
        calendar.advance(day)
        one_day = returns
        if spanning and panel.spanning is not None:
            one_day = np.where(panel.spanning[row], np.nan, returns)
        for name, contender in contenders.items():
            contender.observe(returns, one_day, engine.snapshot(name), calendar)

    if len(days) <= _FEWEST_DAYS:
        raise InputError(
            f"Of {trading_days} trading days, {len(days[1:])} are left after the warm-up, and a "
            f"backtest needs {_FEWEST_DAYS}. Give a longer history or a shorter warm-up."
        )
    runs = tuple(
        account.run(name, np.array(contender.scores))
        for name, contender in contenders.items()
        for account in contender.accounts
    )
    return Backtest(tuple(days[1:]), panel.assets, terms.cost_bps, runs)
