"""Weights, noise laws and the direct solver, against plain sums, closed forms and simulation."""

import numpy as np
import pytest

from eigenwatch import InputError, rmt
from eigenwatch.rmt import SampleLaw, SampleWeights
from studies.ensembles import draw, fading, inverse_wishart, power_law

WILD = np.exp(np.random.default_rng(0).standard_normal(800))


@pytest.mark.parametrize(
    ("weights", "days"),
    [
        (SampleWeights.flat(300), np.ones(300)),
        (SampleWeights.exponential([120]), fading(6000, 120)),
        (SampleWeights.exponential([120], 50), fading(50, 120)),
        (SampleWeights.exponential([60, 500], 900), fading(900, 60, 500)),
        (SampleWeights.of(7 * fading(900, 60, 500)), fading(900, 60, 500)),
        (SampleWeights.of(np.r_[WILD, 0]), WILD),
        (SampleWeights.of(np.repeat([1.0, 3], [300, 200])), np.repeat([1.0, 3], [300, 200])),
    ],
)
def test_compact_weights_equal_sums_over_days(weights, days):
    w, theta = days / days.sum(), np.array([-3 + 1j, 0.05 + 0.02j, 0.5 + 2j])
    t = theta * np.sum(w / (1 - 100 * w * theta[:, None]), axis=1)
    assert weights.effective_days == pytest.approx(1 / np.sum(w**2), rel=0.03)
    assert weights.t_transform(theta, 100)[0] == pytest.approx(t, rel=0.02)
    assert weights.theta(t, 100)[0] == pytest.approx(theta, rel=0.04)


@pytest.mark.parametrize("q", [0.25, 2.0])
def test_marchenko_pastur_law_matches_white_noise(q):
    values = draw(np.random.default_rng(1), np.full(400, 3.0), round(400 / q)).values
    values = values[values > 1e-9]
    low, high = rmt.marchenko_pastur_edges(q, 3)
    assert (values[0], values[-1]) == pytest.approx((low, high), rel=0.07)
    x = np.linspace(0, 1.1 * high, 4000)
    below = np.cumsum(rmt.marchenko_pastur_density(x, q, 3)) * x[1]
    assert below == pytest.approx(np.searchsorted(values, x) / 400, abs=0.012)


@pytest.mark.parametrize("q", [0.1, 1.0, 4.0])
def test_direct_solver_gives_the_marchenko_pastur_law(q):
    x = np.linspace(0.01, 10, 77)
    law = SampleLaw(np.ones(200), SampleWeights.flat(200 / q))
    assert law.density(x) == pytest.approx(rmt.marchenko_pastur_density(x, q), abs=1e-3)


def test_direct_solver_gives_the_resolvent_of_a_sample_outside_its_spectrum():
    population, x = np.repeat([1.0, 5], 150), np.array([0.05, 15, 40])
    values = draw(np.random.default_rng(4), population, 1200).values
    solved = SampleLaw(population, SampleWeights.flat(1200)).resolvent(x)
    assert solved.stieltjes == pytest.approx(np.mean(1 / (x[:, None] - values), axis=1), rel=0.02)


@pytest.mark.parametrize(
    "days", [np.ones(600), np.ones(100), fading(1500, 50), fading(1500, 30, 300), WILD]
)
def test_direct_solver_predicts_each_sample_eigenvalue(days):
    rng, population = np.random.default_rng(2), np.r_[np.repeat([1.0, 5], [100, 99]), 60]
    simulated = np.mean([draw(rng, population, days).values for _ in range(20)], axis=0)
    expected = SampleLaw(population, SampleWeights.of(days)).eigenvalues()
    assert expected == pytest.approx(simulated, rel=0.08, abs=1e-9)


def test_inverse_wishart_closed_forms():
    rng = np.random.default_rng(3)
    sample = draw(rng, inverse_wishart(rng, 400, 2), 800)
    z = np.array([0.3 - 0.1j, 1 - 0.2j, 6 - 0.1j, -1 - 0.1j])
    observed = np.mean(1 / (z[:, None] - sample.values), axis=1)
    assert rmt.inverse_wishart_stieltjes(z, 0.5, 2) == pytest.approx(observed, rel=0.02)
    assert rmt.inverse_wishart_edges(0.5, 2) == pytest.approx(sample.values[[0, -1]], rel=0.1)
    assert rmt.inverse_wishart_kappa(sample.values, 0.5) == pytest.approx(2, rel=0.1)
    assert rmt.inverse_wishart_oracle(sample.values, 0.5, 2) == pytest.approx(
        sample.oracle, rel=0.12
    )


@pytest.mark.parametrize("days", [np.ones(200), fading(600, 60)])
def test_white_noise_rarely_passes_the_tracy_widom_edge(days):
    rng, weights = np.random.default_rng(4), SampleWeights.of(days)
    spectra = [draw(rng, np.ones(80), days).values for _ in range(400)]
    edge, scale = rmt.noise_edge(80, weights)
    tops = (np.array(spectra)[:, -1] - edge) / scale
    assert (tops.mean(), tops.std()) == pytest.approx((-1.21, 1.27), abs=0.35)  # moments of F₁
    assert np.mean([rmt.count_factors(values, weights) > 0 for values in spectra]) < 0.025


def test_planted_factors_are_counted():
    values = draw(np.random.default_rng(5), np.r_[np.ones(197), 3.5, 6, 20], 800).values
    assert rmt.count_factors(values, SampleWeights.flat(800)) == 3


@pytest.mark.parametrize(("n", "m"), [(0.1, 0.3), (0.5, 0.7)])
def test_null_spectrum_of_cross_correlations(n, m):
    rng = np.random.default_rng(6)
    one, other = (np.linalg.qr(rng.standard_normal((600, round(600 * x)))).Q for x in (n, m))
    singular = np.sort(np.linalg.svd(one.T @ other, compute_uv=False))
    singular = singular[singular < 1 - 1e-9]
    assert singular[[0, -1]] == pytest.approx(rmt.cross_correlation_edges(n, m), abs=0.03)
    c = np.linspace(0, 1, 4000)
    below = np.cumsum(rmt.cross_correlation_density(c, n, m)) * c[1]
    assert below == pytest.approx(np.searchsorted(singular, c) / 600, abs=0.006)


def risk_ratios(sample, spectrum, population):
    """Averaged over predictors, which leaves traces."""
    inverse = 1 / spectrum
    variances = np.array([sample.values, sample.oracle]) @ inverse**2 / inverse.sum() ** 2
    return variances * np.sum(1 / population)


def test_risk_relations_match_simulated_portfolios():
    rng = np.random.default_rng(7)
    raw = draw(rng, power_law(400), 800)
    found = risk_ratios(raw, raw.values, power_law(400))
    assert found == pytest.approx(rmt.sample_risk_ratios(0.5), rel=0.04)
    population = inverse_wishart(rng, 400, 1)
    sample = draw(rng, population, 800)
    found = risk_ratios(sample, sample.oracle, population)
    assert found == pytest.approx(list(rmt.oracle_risk_ratios(0.5, 1)), rel=0.02)


@pytest.mark.parametrize(
    "call",
    [
        lambda: rmt.marchenko_pastur_edges(0),
        lambda: rmt.sample_risk_ratios(1),
        lambda: rmt.cross_correlation_edges(0.5, 1.5),
        lambda: rmt.outlier_position(1.2, np.ones(9), 0.5),
        lambda: rmt.robust_day_weights(np.ones((3, 5))),
        lambda: rmt.additive_self_overlap([0.0], [0.0], 1, correlation=1),
        lambda: rmt.decompose(np.full((3, 3), np.nan)),
        lambda: SampleLaw([0, 1], SampleWeights.flat(9)),
        lambda: SampleWeights.of(np.array([1.0, -1])),
    ],
)
def test_formulas_refuse_what_they_do_not_cover(call):
    with pytest.raises(InputError):
        call()
