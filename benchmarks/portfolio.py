"""Risk, weights, backtests and sweeps, beside skfolio and bare linear algebra."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from skfolio.model_selection import WalkForward, cross_val_predict
from skfolio.moments import BaseCovariance, LedoitWolf
from skfolio.optimization import MeanRisk, RiskBudgeting
from skfolio.prior import EmpiricalPrior

from benchmarks.harness import Comparison, compare, seconds
from eigenwatch import Config, Engine, ModelConfig, Snapshot
from eigenwatch.portfolio.risk import portfolio_risk
from eigenwatch.portfolio.settings import RebalanceConfig, Strategy
from eigenwatch.portfolio.weights import target_weights
from eigenwatch_adapters.backtest import backtest, model_grid
from eigenwatch_adapters.sources.simulated import simulate_market

WINDOW, MONTH, MONTHS = 504, 21, 60


class Given(BaseCovariance):
    """Hands skfolio a finished matrix."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix = matrix

    def fit(self, returns: np.ndarray, y: None = None) -> "Given":
        self.covariance_ = self.matrix
        return self


def cases() -> Iterator[Comparison]:
    for count in (20, 500, 3000):
        yield from on_one_snapshot(count)
    yield from walk_forward()
    yield two_workers()


def last_snapshot(returns: np.ndarray, days: tuple, assets: tuple[str, ...]) -> Snapshot:
    model = ModelConfig(clean_every=len(days))
    engine = Engine(Config(models={"default": model}, stability={"enabled": False}))
    for day, row in zip(days, returns, strict=True):
        engine.ingest(day, row, assets)
    return engine.snapshot()


def on_one_snapshot(count: int) -> Iterator[Comparison]:
    panel = simulate_market(count, 300).panel
    snapshot = last_snapshot(panel.returns, panel.days, panel.assets)
    matrix, equal = np.array(snapshot.covariance), np.full(count, 1 / count)
    book = dict(zip(snapshot.assets, equal.tolist(), strict=True))
    yield compare(
        f"risk with contributions, {count} assets",
        lambda: portfolio_risk(snapshot, book),
        "one matrix-vector product",
        lambda: matrix @ equal,
    )
    yield compare(
        f"minimum variance, {count} assets",
        lambda: target_weights(snapshot),
        "one Cholesky solve",
        lambda: cho_solve(cho_factor(matrix), equal),
    )
    if count > 500:  # skfolio takes minutes there
        return
    prior = {"prior_estimator": EmpiricalPrior(covariance_estimator=Given(matrix))}
    # Unscaled, its solver stops while the weights are still off in the third digit.
    precise = prior | {"scale_objective": 1e5}
    cap = 5 / count
    jobs = {
        "long-only minimum variance": (Strategy(long_only=True), MeanRisk(**precise)),
        "the same with a weight cap": (
            Strategy(long_only=True, max_weight=cap),
            MeanRisk(max_weights=cap, **precise),
        ),
        "risk parity": (Strategy(objective="risk-parity"), RiskBudgeting(**prior)),
    }
    for job, (strategy, peer) in jobs.items():
        yield compare(
            f"{job}, {count} assets",
            lambda strategy=strategy: target_weights(snapshot, strategy),
            "skfolio",
            lambda peer=peer: peer.fit(panel.returns),
            at_most=1 / 3,
            rounds=2,
        )
        weights = target_weights(snapshot, strategy).weights
        np.testing.assert_allclose(weights, peer.weights_, atol=1e-4)


def walk_forward() -> Iterator[Comparison]:
    """Ledoit and Wolf's shrinkage on a rolling window, refitted for each rebalance."""
    panel = simulate_market(450, WINDOW + MONTHS * MONTH).panel
    peer = MeanRisk(prior_estimator=EmpiricalPrior(covariance_estimator=LedoitWolf()))
    folds = WalkForward(train_size=WINDOW, test_size=MONTH)
    theirs = seconds(lambda: cross_val_predict(peer, panel.returns, cv=folds))
    strategies = {"long-only": RebalanceConfig(long_only=True, every=MONTH)}
    same = ModelConfig.plain(window=WINDOW, cleaner="linear", clean_every=MONTH)
    for name, model, target in (("same estimator", same, 1 / 5), ("default", ModelConfig(), None)):
        ours = seconds(lambda m=model: backtest(panel, {"model": m}, strategies, warm_up=WINDOW))
        job = f"monthly long-only minimum-variance backtest, 450 assets, {name}"
        yield Comparison(job, "skfolio", ours, theirs, target)


def two_workers() -> Comparison:
    panel = simulate_market(300, 2500).panel
    grid = model_grid(half_lives=[60, 120, 250, 500], cleaners=["rie", "clip"])
    return compare(
        "sweep of 8 models on two workers, 300 assets",
        lambda: backtest(panel, grid, workers=2),
        "one worker",
        lambda: backtest(panel, grid, workers=1),
        at_most=1 / 1.7,
        rounds=1,
    )
