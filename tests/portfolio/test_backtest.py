from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eigenwatch import Engine, InputError, ModelConfig
from eigenwatch.events import Rebalanced
from eigenwatch.portfolio.settings import RebalanceConfig
from eigenwatch_adapters.backtest import backtest, review_protocol
from eigenwatch_adapters.backtest.review import CLEANERS, PREDICTORS
from eigenwatch_adapters.sources.panel import Panel
from eigenwatch_adapters.sources.simulated import simulate_market
from tests.portfolio.markets import PLAIN, feed, quiet_config

PANEL = simulate_market(10, 170).panel
EQUAL = {"equal": RebalanceConfig(objective="equal-weight", every=1000)}


def only_run(panel, strategies, **options):
    [run] = backtest(panel, {"plain": PLAIN}, strategies, warm_up=70, **options).runs
    return run


def test_weights_earn_from_the_next_day_drift_and_pay_costs():
    run = only_run(PANEL, {"job": RebalanceConfig(every=15)}, cost_bps=20)
    assert run.rebalance_days == PANEL.days[69::15]
    targets = dict(zip(run.rebalance_days, run.weights, strict=True))
    value, money, path = 1.0, np.zeros(10), []
    for day, tomorrow in zip(PANEL.days[69:], PANEL.returns[70:], strict=False):
        if day in targets:
            value -= 0.002 * abs(value * targets[day] - money).sum()
            money = value * targets[day]
        value += money @ tomorrow
        money = money * (1 + tomorrow)
        path.append(value)
    assert run.wealth == pytest.approx(path, rel=1e-12)
    assert run.summary().annual_return == pytest.approx(value ** (252 / 100) - 1)
    assert run.summary().annual_volatility == pytest.approx(run.returns.std() * 252**0.5)


def test_it_sets_the_weights_that_a_live_engine_sets():
    run = only_run(PANEL, {"job": RebalanceConfig(long_only=True)})
    events = feed(Engine(quiet_config(rebalances={"job": {"long_only": True}})), PANEL)
    live = {event.day: event.weights for event in events if isinstance(event, Rebalanced)}
    assert np.array([live[day] for day in run.rebalance_days[1:]]) == pytest.approx(run.weights[1:])


@pytest.mark.parametrize("last_return", [0, -0.3])
def test_a_delisted_holding_becomes_cash_after_one_last_return(last_return):
    returns = PANEL.returns.copy()
    returns[100:, 4] = np.nan
    run = only_run(replace(PANEL, returns=returns), EQUAL, cost_bps=0, delisting_return=last_return)
    growth = np.nanprod(1 + returns[70:], axis=0)
    growth[4] *= 1 + last_return
    assert run.wealth[-1] == pytest.approx(growth.mean())


def test_a_move_on_a_holiday_counts_on_the_next_trading_day():
    returns = PANEL.returns.copy()
    returns[100] = [0.5, *[np.nan] * 9]
    run = only_run(replace(PANEL, returns=returns), EQUAL, cost_bps=0)
    assert len(run.returns) == 99
    assert run.wealth[-1] == pytest.approx(np.nanprod(1 + returns[70:], axis=0).mean())


@settings(max_examples=8)
@given(cut=st.integers(95, 165), seed=st.integers(0, 999))
def test_changing_the_future_changes_nothing_before_it(cut, seed):
    random = np.random.default_rng(seed)
    returns = np.where(random.random(PANEL.returns.shape) < 0.02, np.nan, PANEL.returns)
    returns[:cut, 9] = returns[:50, 8] = np.nan
    other = returns.copy()
    other[cut:] = random.normal(0, 0.05, other[cut:].shape)
    other[cut:, random.integers(10, size=2)] = np.nan
    strategies = {
        "limited": RebalanceConfig(every="weekly", long_only=True, max_turnover=0.2),
        "parity": RebalanceConfig(every=1, objective="risk-parity", target_volatility=0.1),
        "signals": RebalanceConfig(objective="markowitz", signals={"A001": 1, "A009": -1}),
    }
    models = {"default": ModelConfig(), "plain": PLAIN}
    before, after = (
        backtest(replace(PANEL, returns=table), models, strategies, warm_up=70)
        for table in (returns, other)
    )
    days = before.days.index(PANEL.days[cut])
    for one, two in zip(before.runs, after.runs, strict=True):
        done = sum(day < PANEL.days[cut] for day in one.rebalance_days)
        assert np.array_equal(one.weights[:done], two.weights[:done])
        assert np.array_equal(one.forecasts[: days + 1], two.forecasts[: days + 1])
        assert np.array_equal(one.returns[:days], two.returns[:days])
        assert np.array_equal(one.log_likelihood[:days], two.log_likelihood[:days])
        assert one.returns[days] != two.returns[days]


def test_cleaning_beats_the_sample_where_assets_are_many():
    panel = simulate_market(60, 600, tail_index=np.inf, clustering=0).panel
    models = {name: ModelConfig.plain(window=100, cleaner=name) for name in ("rie", "none")}
    cleaned, raw = backtest(panel, models).summaries()
    assert cleaned.annual_volatility < raw.annual_volatility
    assert cleaned.log_likelihood > raw.log_likelihood
    # The sample's minimum-variance book runs 1 / (1 − q) times its forecast risk.
    assert raw.bias == pytest.approx(2.5, rel=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"warm_up": 160}, "shorter warm-up"),
        ({"strategies": {"tight": RebalanceConfig(max_weight=0.01)}}, "max weight 0.01"),
        ({"cost_bps": -1}, "basis points"),
        ({"delisting_return": -30}, "fraction"),
    ],
)
def test_bad_terms_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        backtest(PANEL, {"plain": PLAIN}, **options)


@pytest.fixture(scope="module")
def wide():
    return simulate_market(100, 1400).panel


def test_the_reviews_protocol_ranks_the_cleaners_and_tracks_the_oracle(wide):
    review = review_protocol(wide, window=200)
    for predictor in PREDICTORS:
        risk = {c.cleaner: c.annual_volatility for c in review.table() if c.predictor == predictor}
        assert risk["rie"] < min(risk["sample"], risk["identity"])
    assert {cell.predictor for cell in review.table() if cell.looks_ahead} == {"omniscient"}
    for point in review.oracle_curve():
        assert point.count < 100 or point.rie == pytest.approx(point.realised, rel=0.15)


def test_the_review_takes_a_security_under_two_tickers_once():
    twin = np.where(np.arange(170) < 160, PANEL.returns[:, 3], 0.05)
    doubled = Panel(PANEL.days, (*PANEL.assets, "TWIN"), np.column_stack([PANEL.returns, twin]))
    expected = review_protocol(PANEL, 40, 10).volatility
    assert review_protocol(doubled, 40, 10).volatility == pytest.approx(expected)


def test_a_cell_of_the_review_matches_the_formulas_written_out(wide):
    centred = wide.returns[:260] - wide.returns[:200].mean(axis=0)
    sizes = np.linalg.norm(centred, axis=1, keepdims=True)
    steady = centred / sizes * np.sqrt(np.mean(sizes[:200] ** 2))
    predictor = -10 * centred[199] / sizes[199]
    book = np.linalg.solve(steady[:200].T @ steady[:200], predictor)
    expected = np.sqrt(np.mean((steady[200:] @ book / (predictor @ book)) ** 2))
    review = review_protocol(wide.rows(slice(320)), window=200)
    cell = 0, PREDICTORS.index("mean-reversion"), CLEANERS.index("sample")
    assert review.volatility[cell] == pytest.approx(expected)


@settings(max_examples=10)
@given(cut=st.integers(60, 165))
def test_only_the_omniscient_predictor_looks_ahead(cut):
    other = PANEL.returns.copy()
    other[cut:] = other[cut:, ::-1]
    other[cut + 3 :, 0] = np.nan
    before, after = (
        review_protocol(replace(PANEL, returns=r), 40, 10) for r in (PANEL.returns, other)
    )
    over = (cut - 40) // 10
    assert np.array_equal(before.volatility[:over], after.volatility[:over])

    # Flipping the sign of some held days keeps the risk of any book that did not see them.
    flipped, end = PANEL.returns.copy(), 40 + 10 * over
    flipped[end : end + 5] = 2 * flipped[end - 40 : end].mean(axis=0) - flipped[end : end + 5]
    changed = review_protocol(replace(PANEL, returns=flipped), 40, 10).volatility[over]
    same = np.isclose(changed, before.volatility[over], rtol=1e-9).all(axis=1)
    assert same.tolist() == [predictor != "omniscient" for predictor in PREDICTORS]
