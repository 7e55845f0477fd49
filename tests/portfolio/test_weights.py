import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from eigenwatch import InputError
from eigenwatch.portfolio.constraints import InfeasibleError
from eigenwatch.portfolio.settings import Strategy
from eigenwatch.portfolio.weights import target_weights
from tests.portfolio.markets import named, random_covariance, random_snapshot, snapshot_of

SNAPSHOT = random_snapshot(12)
COVARIANCE = SNAPSHOT.covariance
SECTORS = {asset: "XYZ"[row % 3] for row, asset in enumerate(SNAPSHOT.assets)}
SIGNALS = np.random.default_rng(3).normal(0.002, 0.01, 12)
EQUAL = np.full(12, 1 / 12)


def solve(held=None, snapshot=SNAPSHOT, frozen=(), **strategy):
    holdings = None if held is None else named(snapshot, held)
    return target_weights(
        snapshot, Strategy(**strategy), holdings=holdings, sectors=SECTORS, frozen=frozen
    )


def markowitz(held=None, **strategy):
    return solve(held, objective="markowitz", signals=named(SNAPSHOT, SIGNALS), **strategy)


def reference(objective, held, equalities, inequalities):
    """SLSQP on weights w, with extra variables a ≥ |w| and t ≥ |w − held|."""
    count = len(held)

    def absolute(w, a, t):
        return np.concatenate([a - w, a + w, t - w + held, t + w - held])

    def rule(kind, function):
        return {"type": kind, "fun": lambda x: function(*x.reshape(3, count))}

    result = minimize(
        lambda x: objective(*x.reshape(3, count)),
        np.concatenate([held, abs(held), 0 * held]),
        method="SLSQP",
        constraints=[rule("eq", each) for each in equalities]
        + [rule("ineq", each) for each in [absolute, *inequalities]],
        options={"ftol": 1e-12, "maxiter": 500},
    )
    return result.x[:count]


def test_minimum_variance_has_its_closed_form():
    expected = np.linalg.solve(COVARIANCE, np.ones(12))
    target = solve()
    assert target.weights == pytest.approx(expected / expected.sum())
    assert target.volatility == pytest.approx(expected.sum() ** -0.5)


@pytest.mark.parametrize("cap", [None, 0.03])
def test_long_only_weights_match_skfolio_on_the_same_matrix(cap):
    from skfolio.optimization import MeanRisk

    returns = np.random.default_rng(0).normal(size=(400, 120))
    returns = returns @ np.linalg.cholesky(random_covariance(120)).T
    peer = MeanRisk(max_weights=cap or 1, scale_objective=1e5).fit(returns).weights_
    ours = solve(snapshot=snapshot_of(np.cov(returns.T)), long_only=True, max_weight=cap).weights
    assert ours == pytest.approx(peer, abs=2e-5)
    assert ours.min() == 0


def test_risk_parity_equalises_contributions_with_hedges_and_near_duplicates():
    mix = np.vstack([np.eye(40), np.eye(40)[0], -np.eye(40)[1], 1e-3 * np.eye(40)[2]])
    covariance = mix @ random_covariance(40) @ mix.T
    covariance += 1e-6 * np.diag(covariance.diagonal())
    weights = solve(snapshot=snapshot_of(covariance), objective="risk-parity").weights
    parts = weights * (covariance @ weights)
    assert parts / parts.sum() == pytest.approx(1 / 43, rel=1e-5)
    assert weights.sum() == pytest.approx(1)


def test_markowitz_is_the_inverse_covariance_times_the_signals():
    shape = np.linalg.solve(COVARIANCE, SIGNALS)
    assert markowitz().weights == pytest.approx(shape / abs(shape).sum())
    assert markowitz(max_leverage=3).weights == pytest.approx(3 * shape / abs(shape).sum())
    assert markowitz(target_volatility=0.1).annual_volatility == pytest.approx(0.1)


def test_long_only_markowitz_has_the_best_sharpe_ratio():
    def minus_sharpe(w, a, t):
        return -SIGNALS @ w / np.sqrt(w @ COVARIANCE @ w)

    expected = reference(minus_sharpe, EQUAL, [lambda w, a, t: w.sum() - 1], [lambda w, a, t: w])
    assert markowitz(long_only=True).weights == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("cost_bps", [0, 30])
def test_every_constraint_at_once_matches_another_solver(cost_bps):
    held = EQUAL + np.linspace(-0.12, 0.12, 12)
    expected = reference(
        lambda w, a, t: 100 * (10 / 2 * 21 * w @ COVARIANCE @ w + cost_bps / 1e4 * t.sum()),
        held,
        [lambda w, a, t: w.sum() - 1],
        [
            lambda w, a, t: 0.25 - a,
            lambda w, a, t: 0.4 - w.reshape(4, 3).sum(axis=0),
            lambda w, a, t: 1.1 - a.sum(),
            lambda w, a, t: 1.0 - t.sum(),
        ],
    )
    target = solve(
        held, max_weight=0.25, max_sector=0.4, max_leverage=1.1, max_turnover=1, cost_bps=cost_bps
    )
    assert target.weights == pytest.approx(expected, abs=1e-4)
    assert target.trades == pytest.approx(target.weights - held)


def test_constrained_markowitz_earns_the_most_at_its_volatility_target():
    expected = reference(
        lambda w, a, t: 100 * (0.002 * t.sum() - SIGNALS @ w),
        EQUAL,
        [],
        [lambda w, a, t: 0.15 - a, lambda w, a, t: 1 - 252 * w @ COVARIANCE @ w / 0.08**2],
    )
    target = markowitz(EQUAL, max_weight=0.15, target_volatility=0.08, cost_bps=20)
    assert target.weights == pytest.approx(expected, abs=1e-4)


def test_a_volatility_target_scales_against_cash_up_to_the_leverage_limit():
    full = solve(long_only=True)
    half = solve(long_only=True, target_volatility=full.annual_volatility / 2)
    assert half.weights == pytest.approx(full.weights / 2)
    capped = solve(long_only=True, target_volatility=0.9, max_leverage=1.2)
    assert capped.weights == pytest.approx(1.2 * full.weights, abs=1e-6)


def test_a_high_cost_or_no_turnover_leaves_the_book_alone():
    assert not solve(EQUAL, cost_bps=1000).trades.any()
    assert not solve(EQUAL, max_turnover=0).trades.any()


def test_a_frozen_asset_is_neither_bought_nor_sold():
    held = np.r_[0.5, 0.0, np.full(10, 0.05)]
    weights = solve(held, frozen=["A000", "A001"], long_only=True, max_weight=0.2).weights
    assert weights[:2].tolist() == [0.5, 0]
    assert weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("seed", range(4))
def test_near_duplicates_do_not_stall_the_solver(seed):
    mix = np.vstack([np.eye(150), np.eye(150)[-1] * (1 + 1e-6)])
    covariance = mix @ random_covariance(150, seed) @ mix.T
    covariance += 1e-10 * np.diag(covariance.diagonal())
    held = np.r_[0.1, np.zeros(150)]
    target = solve(held, snapshot_of(covariance), frozen=["A000"])
    slope = (covariance @ target.weights)[1:]
    assert slope == pytest.approx(slope.mean(), rel=1e-4)


def test_an_asset_without_a_signal_is_not_bought():
    weights = solve(objective="markowitz", signals={"A001": 1, "A004": -1}).weights
    assert np.flatnonzero(weights).tolist() == [1, 4]


@pytest.mark.parametrize(
    ("strategy", "culprits"),
    [
        ({"max_weight": 0.05}, ["add up to 1", "max weight 0.05 on each of 12"]),
        ({"max_sector": 0.3}, ["add up to 1", "0.3 on X", "0.3 on Y", "0.3 on Z"]),
        ({"sector_caps": {"Y": 0}, "max_turnover": 0.1}, ["0 on Y", "max turnover 0.1"]),
        ({"target_volatility": 0.01, "max_turnover": 0.1}, ["volatility 0.01", "max turnover"]),
    ],
)
def test_infeasible_constraints_are_named_and_no_others(strategy, culprits):
    with pytest.raises(InfeasibleError) as raised:
        solve(EQUAL, long_only=True, max_leverage=2, **strategy)
    for culprit, name in zip(culprits, str(raised.value).split("; "), strict=True):
        assert culprit in name


def test_unusable_requests_are_explained():
    with pytest.raises(InputError, match="No sector is named W"):
        solve(sector_caps={"W": 0.1})
    with pytest.raises(InputError, match="needs the assets' sectors"):
        target_weights(SNAPSHOT, Strategy(max_sector=0.5))
    with pytest.raises(InputError, match="GONE, in the holdings"):
        target_weights(SNAPSHOT, holdings={"GONE": 1})
    with pytest.raises(InputError, match="needs one above 0"):
        solve(objective="markowitz", signals={"A001": -1}, long_only=True)


def optional(low, high):
    return st.none() | st.floats(low, high).map(lambda value: round(value, 2))


@settings(max_examples=120)
@given(
    seed=st.integers(0, 999),
    objective=st.sampled_from(["min-variance", "markowitz", "risk-parity", "equal-weight"]),
    limits=st.fixed_dictionaries(
        {
            "long_only": st.booleans(),
            "max_weight": optional(0.08, 0.5),
            "max_sector": optional(0.3, 0.8),
            "max_leverage": optional(0.9, 2),
            "target_volatility": optional(0.02, 0.4),
            "max_turnover": optional(0, 2),
            "cost_bps": st.sampled_from([0, 10]),
        }
    ),
)
def test_a_target_meets_its_constraints_or_they_are_infeasible(seed, objective, limits):
    random, snapshot = np.random.default_rng(seed), random_snapshot(12, seed)
    if objective == "markowitz":
        limits = limits | {"signals": named(snapshot, np.r_[0.01, random.normal(0, 0.01, 11)])}
    try:
        target = solve(random.normal(1 / 12, 0.07, 12), snapshot, objective=objective, **limits)
    except InfeasibleError:
        return
    weights = target.weights
    reached = {
        "max_weight": abs(weights).max(),
        "max_sector": abs(weights.reshape(4, 3).sum(axis=0)).max(),
        "max_leverage": abs(weights).sum(),
        "target_volatility": target.annual_volatility,
        "max_turnover": target.turnover,
    }
    for name, value in reached.items():
        assert limits[name] is None or value <= limits[name] + 1e-6
    assert not limits["long_only"] or weights.min() >= 0
    if objective != "markowitz" and not limits["target_volatility"]:
        assert weights.sum() == pytest.approx(1)
