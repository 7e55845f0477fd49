import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from eigenwatch import InputError
from eigenwatch.portfolio.risk import portfolio_risk
from eigenwatch.portfolio.scores import Likelihood, max_drawdown, root_mean
from eigenwatch.portfolio.tails import chance_of_at_least, coverage_p_value, tail_multiples
from tests.portfolio.markets import named, random_covariance, random_snapshot, snapshot_of


@pytest.mark.parametrize("confidence", [0.6, 0.95, 0.975, 0.99, 0.9999])
def test_tail_is_students_t_of_unit_variance(confidence):
    law = stats.t(4, scale=0.5**0.5)
    quantile = law.ppf(confidence)
    expected = quantile, law.expect(lb=quantile, conditional=True)
    assert tail_multiples(confidence) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("breaches", [0, 3, 9, 250])
def test_coverage_tests_agree_with_scipy(breaches):
    kupiec = stats.power_divergence([breaches, 250 - breaches], [2.5, 247.5], lambda_=0).pvalue
    assert coverage_p_value(breaches, 250, 0.99) == pytest.approx(kupiec)
    tail = stats.binom.sf(breaches - 1, 250, 0.01)
    assert chance_of_at_least(breaches, 250, 0.99) == pytest.approx(tail, abs=1e-12)


@settings(max_examples=30)
@given(st.integers(1, 25), st.integers(0, 2), st.integers(0, 999))
def test_every_breakdown_adds_up_to_the_volatility(count, factors, seed):
    random = np.random.default_rng(seed)
    common = random.normal(0, 0.01, (factors, count))
    snapshot = snapshot_of(random_covariance(count, seed), common=common)
    weights = random.normal(size=count)
    sectors = {asset: f"S{row % 3}" for row, asset in enumerate(snapshot.assets[1:])}
    positions = dict(reversed(named(snapshot, weights).items()))
    risk = portfolio_risk(snapshot, positions, sectors=sectors or {"other": "S"})
    assert risk.volatility == pytest.approx(np.sqrt(weights @ snapshot.covariance @ weights))
    for parts in (risk.by_asset, risk.by_sector, risk.by_mode):
        assert sum(parts.values()) == pytest.approx(risk.volatility)
    assert risk.by_sector["Unclassified"] == risk.by_asset["A000"]


def test_a_contribution_is_the_effect_of_growing_the_position():
    snapshot, positions = random_snapshot(4), {"A000": 0.7, "A002": -0.2, "A003": 0.5}
    risk = portfolio_risk(snapshot, positions)
    grown = portfolio_risk(snapshot, positions | {"A002": -0.2 * (1 + 1e-7)})
    assert risk.by_asset["A002"] == pytest.approx((grown.volatility - risk.volatility) / 1e-7, 1e-4)


def test_an_eigenportfolio_has_all_its_risk_in_its_mode():
    snapshot = random_snapshot(8)
    second = np.linalg.eigh(snapshot.correlation)[1][:, -2] / snapshot.volatility
    risk = portfolio_risk(snapshot, named(snapshot, second))
    assert risk.by_mode["2"] == pytest.approx(risk.volatility)


def test_amounts_cash_horizon_and_benchmark():
    snapshot = snapshot_of(np.diag([0.01, 0.02]) ** 2)
    risk = portfolio_risk(
        snapshot, {"A000": 600, "Cash": 400}, amounts=True, benchmark={"A001": 7}, horizon=4
    )
    assert (risk.volatility, risk.cash, risk.gross) == pytest.approx((6, 400, 600))
    assert risk.value_at_risk == pytest.approx(2 * 6 * 2.6495, rel=1e-4)
    assert risk.tracking_error == pytest.approx(np.hypot(6, 20))
    assert portfolio_risk(snapshot, {"cash": 1}).value_at_risk == 0


def test_a_ticker_named_cash_is_not_riskless():
    snapshot = snapshot_of([[1e-4]], assets=("CASH",))
    assert portfolio_risk(snapshot, {"CASH": 0.5, "cash": 0.5}).volatility == pytest.approx(0.005)


def test_a_proxy_stands_in_under_the_positions_own_name():
    snapshot = random_snapshot(3)
    risk = portfolio_risk(snapshot, {"NEW": 0.4, "A001": 0.6}, proxies={"NEW": "A001"})
    assert risk.volatility == pytest.approx(snapshot.volatility[1])
    assert risk.by_asset["NEW"] == pytest.approx(0.4 * risk.volatility)


@pytest.mark.parametrize(
    ("positions", "options", "message"),
    [
        ({"NEW": 1, "OLD": 1}, {}, "NEW, OLD, in the positions"),
        ({"NEW": 1}, {"proxies": {"NEW": "GONE"}}, "GONE .the proxy of NEW"),
        ({"A000": 1}, {"benchmark": {"SPX": 1}}, "SPX, in the benchmark"),
        ({"A000": -1}, {"benchmark": {"A001": 1}, "amounts": True}, "worth more than zero"),
        ({"A000": float("nan")}, {}, "an amount for A000"),
        ({"A000": 1e200}, {}, "an amount for A000"),
        ({"A000": 1}, {"confidence": 99}, "between 0.5 and 1"),
        ({"A000": 1}, {"horizon": 0}, "horizon"),
    ],
)
def test_bad_input_is_named(positions, options, message):
    with pytest.raises(InputError, match=message):
        portfolio_risk(random_snapshot(3), positions, **options)


def test_the_raw_figure_is_the_sample_covariance():
    snapshot, weights = random_snapshot(3), np.array([0.5, -0.2, 0.7])
    returns = np.random.default_rng(0).normal(0.001, 0.01, (50, 3))
    history = snapshot.assets[::-1], returns[:, ::-1]
    risk = portfolio_risk(snapshot, named(snapshot, weights), history=history)
    assert risk.sample_volatility == pytest.approx(np.sqrt(weights @ np.cov(returns.T) @ weights))
    returns[:30, 0] = np.nan
    young = portfolio_risk(snapshot, {"A000": 1}, history=history)
    assert young.sample_volatility == pytest.approx(returns[30:, 0].std(ddof=1))


@pytest.mark.parametrize("factors", [0, 2])
@pytest.mark.parametrize("holes", [[], [3], [0, 1, 5, 6]])
def test_likelihood_is_the_marginal_gaussian_density(factors, holes):
    random = np.random.default_rng(1)
    snapshot = snapshot_of(random_covariance(9), common=random.normal(0, 0.01, (factors, 9)))
    returns = random.normal(0, 0.02, 9)
    returns[holes] = np.nan
    seen = np.isfinite(returns)
    law = stats.multivariate_normal(cov=snapshot.covariance[np.ix_(seen, seen)])
    assert Likelihood()(snapshot, returns) == pytest.approx(law.logpdf(returns[seen]))


def test_standard_errors_allow_for_volatility_clustering():
    random = np.random.default_rng(0)
    returns = random.normal(size=(300, 2500)) * random.uniform(0.3, 2, (300, 250)).repeat(10, 1)
    estimates, errors = np.transpose([root_mean(row**2) for row in returns])
    assert errors.mean() == pytest.approx(estimates.std(), rel=0.1)


def test_drawdown_counts_from_the_start_and_stops_at_ruin():
    assert max_drawdown(np.array([-0.1, -0.1, 0.5, -0.15])) == pytest.approx(0.19)
    assert max_drawdown(np.array([0.1, -1.5, -2.0])) == 1
