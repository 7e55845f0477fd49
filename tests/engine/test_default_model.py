"""The default forecast against markets whose truth is known."""

import numpy as np
import pytest

from eigenwatch import ModelConfig
from eigenwatch_adapters.sources.simulated import simulate_market
from tests.engine.feeding import (
    assert_positive_definite,
    days,
    engine_with,
    gaussian,
    off_diagonal,
    sectors,
    snapshot_after,
)


def late_snapshots(returns, model=None, start=300):
    engine = engine_with(model)
    history = enumerate(days(engine, returns))
    return [engine.snapshot() for day, _ in history if day >= start and day % 10 == 0]


def bias(snapshots, truth, book):
    """True over forecast volatility. `book` is weights, or a function of the covariance."""
    ratios = []
    for snapshot in snapshots:
        weights = book(snapshot.covariance) if callable(book) else np.asarray(book, dtype=float)
        ratios.append(weights @ truth @ weights / (weights @ snapshot.covariance @ weights))
    return np.sqrt(np.mean(ratios))


def minimum_variance(covariance):
    return np.linalg.solve(covariance, np.ones(len(covariance)))


def test_risk_numbers_come_true_under_fat_tails_and_clustering():
    returns = simulate_market(80, 1800, seed=3).panel.returns
    engine, rng, surprises = engine_with(), np.random.default_rng(0), []
    for day, _ in enumerate(days(engine, returns[:-1])):
        if day >= 300:
            covariance = engine.snapshot().covariance
            optimised = np.linalg.solve(covariance, np.c_[np.ones(80), rng.standard_normal(80)])
            books = np.c_[optimised, np.ones(80), np.eye(80)[day % 80]]
            risks = np.sqrt(np.einsum("ik,ik->k", books, covariance @ books))
            surprises.append(returns[day + 1] @ books / risks)
    np.testing.assert_allclose(np.std(surprises, axis=0), 1, atol=0.1)


def test_calibration_mends_the_risk_of_an_optimised_book():
    truth = sectors(120)
    returns = gaussian(truth, 1800)

    def optimised_bias(calibrate):
        model = ModelConfig(window=200, cleaner="none", sector_pull=0, calibrate=calibrate)
        return bias(late_snapshots(returns, model, start=1400), 1e-4 * truth, minimum_variance)

    assert optimised_bias(False) > 1.5
    assert 0.8 < optimised_bias(True) < 1.1


@pytest.mark.parametrize("model", [ModelConfig(), ModelConfig.plain(window=500)])
def test_a_new_listing_gets_its_correlations(model):
    truth, ratios, in_sector = sectors(60), [], []
    others = ~np.eye(60, dtype=bool)[:6]
    for seed in range(8):
        returns = gaussian(truth, 560, seed)
        returns[:-60, :6] = np.nan
        ratio = snapshot_after(returns, model).correlation[:6] / truth[:6]
        ratios.append(ratio[others].mean())
        in_sector.append(ratio[truth[:6] == 0.5].mean())
    assert 0.9 < np.mean(ratios) < 1.1
    assert 0.85 < np.mean(in_sector) < 1.1


def test_a_tenth_of_cells_missing_biases_nothing():
    truth = sectors(40)
    returns = gaussian(truth, 1500)
    returns[np.random.default_rng(1).random(returns.shape) < 0.1] = np.nan
    snapshots = late_snapshots(returns)
    correlation = np.mean([snapshot.correlation for snapshot in snapshots], axis=0)
    assert np.mean([snapshot.volatility for snapshot in snapshots]) == pytest.approx(0.01, rel=0.05)
    for level in (0.3, 0.5):
        assert correlation[np.isclose(truth, level)].mean() == pytest.approx(level, rel=0.05)


@pytest.mark.parametrize("n_assets", [2, 3, 10])
@pytest.mark.parametrize("level", [-0.08, 0, 0.5, 0.95])
def test_small_universes(n_assets, level):
    truth = sectors(n_assets, market=level, sector=0)
    snapshots = late_snapshots(gaussian(truth, 2000))
    assert np.mean([off_diagonal(s.correlation) for s in snapshots]) == pytest.approx(
        level, abs=0.06
    )
    assert np.mean([s.volatility for s in snapshots]) == pytest.approx(0.01, rel=0.07)


def test_one_asset():
    snapshots = late_snapshots(gaussian(np.eye(1), 1500))
    assert np.mean([s.volatility for s in snapshots]) == pytest.approx(0.01, rel=0.1)


def test_units_do_not_matter():
    returns = gaussian(sectors(10), 200)
    small, large = snapshot_after(1e-6 * returns), snapshot_after(returns)
    np.testing.assert_allclose(1e12 * small.covariance, large.covariance, rtol=1e-7)


def test_bonds_beside_crypto():
    correlation = np.kron(np.eye(3), sectors(8, market=0.6, sector=0))
    volatility = np.repeat([0.0002, 0.015, 0.08], 8)
    returns = gaussian(correlation, 1200, volatility=volatility)
    returns[:500, :4] = np.nan
    snapshots = late_snapshots(returns, start=800)
    truth = correlation * np.outer(volatility, volatility)
    for book in (*np.kron(np.eye(3), np.ones(8)), *np.eye(24)[::4], minimum_variance):
        assert bias(snapshots, truth, book) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("stocks", [0, 70])
@pytest.mark.parametrize("missing", [0, 0.02])
def test_the_spreads_of_a_futures_curve_keep_their_tiny_risk(stocks, missing):
    tenor = np.linspace(-1, 1, 6)
    curve = 1 + 1e-3 * np.outer(tenor, tenor) + 1e-5 * np.eye(6)
    truth = sectors(6 + stocks)
    truth[:6] = truth[:, :6] = 0.2
    truth[:6, :6] = curve
    returns = gaussian(truth, 1500)
    returns[60:][np.random.default_rng(1).random((1440, len(truth))) < missing] = np.nan
    snapshots = late_snapshots(returns, start=900)
    for legs in ([1, 0, 0, 0, 0, 0], [1, 0, 0, 0, 0, -1], [0, 1, -2, 1, 0, 0]):
        assert 0.7 < bias(snapshots, 1e-4 * truth, legs + [0] * stocks) < 1.2


def test_share_classes_stay_together_with_more_assets_than_days():
    returns = gaussian(sectors(200), 150)
    returns[:, 1] = returns[:, 0] + np.random.default_rng(1).normal(0, 0.001, 150)
    spread = np.r_[1, -1, np.zeros(198)]
    risk = np.sqrt(spread @ snapshot_after(returns).covariance @ spread)
    assert risk == pytest.approx(0.001, rel=0.25)


def test_a_hedge_with_an_inverse_fund_keeps_its_tiny_risk():
    returns = gaussian(sectors(30), 1000)
    returns[:, 0] = np.random.default_rng(1).normal(0, 0.0005, 1000) - returns[:, 1:].mean(axis=1)
    hedged = np.r_[1, np.full(29, 1 / 29)]
    risks = [np.sqrt(hedged @ s.covariance @ hedged) for s in late_snapshots(returns, start=600)]
    assert np.mean(risks) == pytest.approx(0.0005, rel=0.2)


def test_summed_days_reunite_markets_that_close_hours_apart():
    truth = sectors(20, market=0.5, sector=0)
    halves = gaussian(truth, 4001) / np.sqrt(2)
    early, late = halves[:-1:2] + halves[1::2], halves[1::2] + halves[2::2]
    returns = np.c_[early[:, :10], late[:, 10:]]

    def across(model):
        return np.mean([s.correlation[:10, 10:] for s in late_snapshots(returns, model)])

    assert across(ModelConfig()) == pytest.approx(0.25, abs=0.04)
    assert 0.42 < across(ModelConfig(summed_days=5)) < 0.52  # 0.5, less the lost half day


def test_summed_days_are_cleaned_as_the_fewer_days_that_they_are_worth():
    model = ModelConfig.plain(window=680, summed_days=5)
    cleaning = snapshot_after(gaussian(np.eye(50), 700), model).cleaning
    assert cleaning.effective_q == pytest.approx(cleaning.raw_eigenvalues.var(), rel=0.15)


def test_exact_duplicates_are_positive_definite():
    returns = gaussian(sectors(60), 120)
    for table in (returns[:, [0, 0]], returns[:, [0, 0, 0, *range(60)]]):
        snapshot = snapshot_after(table)
        assert_positive_definite(snapshot)
        assert snapshot.correlation[0, 1] > 0.99


def test_duplicates_draw_no_leverage_and_may_part():
    returns = gaussian(sectors(40), 700)
    rng = np.random.default_rng(1)
    returns[:, 1] = returns[:, 0] + rng.normal(0, np.repeat([1e-8, 1e-3], [600, 100]))
    spread = np.r_[1, -1, np.zeros(38)]
    for snapshot in late_snapshots(returns, start=100):
        weights = minimum_variance(snapshot.covariance)
        assert np.abs(weights / weights.sum()).max() < 2
        assert np.sqrt(spread @ snapshot.covariance @ spread) == pytest.approx(1e-3, rel=0.4)
