"""Each cleaner against the oracle u'Cu of simulated samples."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.covariance import ledoit_wolf

from eigenwatch import InputError, clean_eigenvalues, rmt
from eigenwatch.rmt import SampleWeights
from studies.ensembles import draw, fading, inverse_wishart, power_law

FROM_EIGENVALUES = [method for method in rmt.METHODS if method not in ("cv", "factor")]


def mean_error(method, n, days, samples, half_life=None):
    rng = np.random.default_rng([n, days])
    weights = fading(days, half_life) if half_life else days
    drawn = [draw(rng, power_law(n), weights) for _ in range(samples)]
    return np.mean(
        [s.error(clean_eigenvalues(s.values, days, method, half_life=half_life)) for s in drawn]
    )


def market(n):
    return np.r_[np.geomspace(0.3, 1.2, n - 3), 4, 9, 0.3 * n]


@pytest.mark.parametrize(
    ("days", "half_life", "limit"),
    [
        (2000, None, 0.25),
        (1000, None, 0.44),
        (667, None, 0.71),
        (526, None, 0.94),
        (500, None, 1.0),
        (250, None, 2.5),
        (3000, 350, 0.7),
        (1500, 120, 1.0),
    ],
)
def test_rie_beats_the_reviews_best_and_goes_beyond(days, half_life, limit):
    assert mean_error("rie", 500, days, 8, half_life) < limit


@pytest.mark.parametrize(
    ("method", "printed"), [("iw", 0.53), ("iws", 0.35), ("quest", 0.26), ("rie", 0.26)]
)
def test_table_2_at_100_assets(method, printed):
    standard_error = 0.16 * np.sqrt(1 / 100 + 1 / 100)  # of the difference between two means
    assert mean_error(method, 100, 200, 100) == pytest.approx(printed, abs=2.5 * standard_error)


@pytest.mark.parametrize("method", ["rie", "quest"])
@pytest.mark.parametrize(
    ("days", "half_lives"),
    [(1000, ()), (500, ()), (250, ()), (25, ()), (60, (120,)), (3000, (60, 500)), (600, (20,))],
)
def test_a_market_spectrum_is_close_to_its_oracle(method, days, half_lives):
    sample = draw(np.random.default_rng(1), market(500), fading(days, *half_lives or [np.inf]))
    cleaned = rmt.clean_spectrum(sample.values, SampleWeights.of(sample.day_weights), method)
    ratios = cleaned / sample.oracle * sample.oracle.sum() / cleaned.sum()
    assert np.sqrt(np.mean(np.log(ratios) ** 2)) < 0.25
    assert cleaned[-1] == pytest.approx(sample.oracle[-1], rel=0.4 if days < 700 else 0.15)


@pytest.mark.parametrize("method", ["rie", "quest", "cv"])
@pytest.mark.parametrize(("n", "days", "half_life"), [(20, 100, np.inf), (200, 2000, 120)])
def test_truly_small_eigenvalues_stay_small(method, n, days, half_life):
    population = np.r_[1e-8, 1e-5, 1e-3, market(n - 3)]
    sample = draw(np.random.default_rng(2), population, fading(days, half_life))
    rows = sample.returns, sample.day_weights
    cleaned = rmt.clean_spectrum(sample.values, SampleWeights.of(rows[1]), method, rows)
    assert cleaned[:3] == pytest.approx(sample.oracle[:3], rel=0.4)


def test_rie_is_linear_shrinkage_for_an_inverse_wishart_matrix():
    rng = np.random.default_rng(3)
    values = draw(rng, inverse_wishart(rng, 400, 2), 800).values
    closed_form = rmt.inverse_wishart_oracle(values, 0.5, 2)
    assert clean_eigenvalues(values, 800) == pytest.approx(closed_form, rel=0.06)


@pytest.mark.parametrize("spread", [0, 1e-9, 1e-3, 0.05])
@pytest.mark.parametrize("n", [2, 100])
@pytest.mark.parametrize("half_life", [None, 30])
def test_a_spectrum_narrower_than_noise_is_not_widened(n, spread, half_life):
    cleaned = clean_eigenvalues(1 + spread * np.linspace(-1, 1, n), 200, half_life=half_life)
    assert np.ptp(cleaned) <= 2.1 * spread + 1e-9


def test_rie_keeps_clusters_apart():
    sample = draw(np.random.default_rng(4), np.repeat([1.0, 3, 10], [60, 120, 120]), 1500)
    assert sample.error(clean_eigenvalues(sample.values, 1500)) < 0.04 * sample.error(sample.values)


def test_rie_knows_the_noise_of_autocorrelated_days():
    rng, memory, population = np.random.default_rng(5), np.exp(-1 / 3), power_law(200)
    returns = rng.standard_normal((1000, 200))
    for day in range(1, 1000):
        returns[day] = memory * returns[day - 1] + np.sqrt(1 - memory**2) * returns[day]
    values, vectors = rmt.decompose(rmt.gram(returns * np.sqrt(population / 1000)))
    aware, naive = (
        np.sum((rmt.clean_spectrum(values, weights) - population @ vectors**2) ** 2)
        for weights in (SampleWeights.autocorrelated(1000, 3), SampleWeights.flat(1000))
    )
    assert aware < 1 < 30 < naive


def test_rie_moves_smoothly_with_its_input():
    rng, weights = np.random.default_rng(6), SampleWeights.exponential((60, 500), 2000)
    one, other = (draw(rng, market(200), fading(2000, 60, 500)).values for _ in range(2))
    path = [rmt.clean_spectrum(one + x * (other - one), weights) for x in np.linspace(0, 1, 200)]
    assert np.abs(np.diff(np.log(path), axis=0)).max() < 0.005


@pytest.mark.parametrize("days", [150, 1200])
def test_quest_recovers_the_population_with_its_outliers(days):
    population = np.r_[np.repeat([1.0, 4], [150, 147]), 40, 80, 400]
    values = draw(np.random.default_rng(7), population, days).values
    found = clean_eigenvalues(values, days, "substitution")
    assert np.median(np.abs(found / population - 1)) < (0.1 if days > 300 else 0.35)
    assert found[-3:] == pytest.approx(population[-3:], rel=3 * np.sqrt(2 / days))


def test_cross_validation_and_a_second_sample_measure_the_oracle():
    rng = np.random.default_rng(8)
    sample = draw(rng, power_law(150), 300)
    assert sample.error(rmt.cross_validated(sample.returns, sample.day_weights)) < 1
    later = draw(rng, power_law(150), 5000).returns
    measured = rmt.two_sample_oracle(sample.vectors, later.T @ later / 5000)
    assert measured == pytest.approx(sample.oracle, rel=0.08)


def test_linear_shrinkage_is_ledoit_and_wolfs():
    sample = draw(np.random.default_rng(9), power_law(80), 160)
    peer = ledoit_wolf(sample.returns, assume_centered=True)[0]
    weights, rows = SampleWeights.flat(160), (sample.returns, sample.day_weights)
    expected = np.linalg.eigvalsh(peer)
    assert rmt.clean_spectrum(sample.values, weights, "linear", rows) == pytest.approx(expected)
    assert rmt.clean_spectrum(sample.values, weights, "linear") == pytest.approx(expected, rel=0.03)
    matrix = rmt.rebuild(sample.vectors, sample.values)
    prior = np.eye(80) * sample.values.mean()
    assert rmt.shrink_to_prior(matrix, prior, weights, rows) == pytest.approx(peer)


def test_shrinking_to_a_prior_finds_the_best_intensity():
    sample = draw(np.random.default_rng(10), market(100), 200)
    matrix, truth = rmt.rebuild(sample.vectors, sample.values), np.diag(market(100))
    prior = np.diag(np.r_[np.ones(99), 30])
    best = min(np.linalg.norm(a * matrix + (1 - a) * prior - truth) for a in np.linspace(0, 1, 51))
    shrunk = rmt.shrink_to_prior(matrix, prior, SampleWeights.flat(200))
    assert np.linalg.norm(shrunk - truth) < 1.03 * best


def test_clipping_keeps_the_outliers_and_flattens_the_rest():
    values = draw(np.random.default_rng(11), np.r_[np.ones(98), 6, 20], 400).values
    clipped = clean_eigenvalues(values, 400, "clip")
    assert clipped == pytest.approx(np.r_[np.full(98, values[:98].mean()), values[98:]])


def test_a_factor_model_recovers_a_one_factor_matrix():
    rng, beta = np.random.default_rng(12), np.linspace(0.3, 0.8, 100)
    returns = rng.standard_normal((2000, 1)) * beta
    returns += rng.standard_normal((2000, 100)) * np.sqrt(1 - beta**2)
    result = rmt.clean_matrix(np.corrcoef(returns.T), SampleWeights.flat(2000), "factor")
    assert result.factors == 1
    assert result.correlation == pytest.approx(
        np.outer(beta, beta) + np.diag(1 - beta**2), abs=0.06
    )


def test_tylers_weights_undo_wild_days():
    rng = np.random.default_rng(13)
    scales = np.exp(rng.standard_normal(600))
    returns = rng.standard_normal((600, 60)) * np.sqrt(power_law(60)) * scales[:, None]
    undone = rmt.robust_day_weights(returns) * scales**2
    assert np.std(np.log(undone)) < 1.3 * np.sqrt(2 / 60)


def test_maronnas_weights_solve_their_equation():
    returns = np.random.default_rng(14).standard_t(4, (300, 10))
    weights = rmt.robust_day_weights(returns, tail_index=4)
    scatter = (returns.T * weights) @ returns / 300
    distances = np.einsum("ti,ij,tj->t", returns, np.linalg.inv(scatter), returns)
    assert weights == pytest.approx(14 / (4 + distances), rel=1e-5)


@pytest.mark.parametrize(("n", "count"), [(1, 1), (5, 2), (130, 130), (300, 300)])
@pytest.mark.parametrize("single", [False, True])
def test_decompose_and_rebuild_agree_with_numpy(n, count, single):
    matrix = np.atleast_2d(np.cov(np.random.default_rng(n).standard_normal((n, 2 * n + 2))))
    values, vectors = rmt.decompose(np.tril(matrix), single=single)
    tolerance = 1e-5 if single else 1e-12
    np.testing.assert_allclose(values, np.linalg.eigvalsh(matrix), atol=tolerance)
    top, kept = vectors[:, -count:], np.maximum(values[-count:], np.median(values))
    rebuilt = rmt.rebuild(top, kept)
    np.testing.assert_allclose(rebuilt, top * kept @ top.T, atol=tolerance)
    assert rebuilt.dtype == vectors.dtype
    assert (rebuilt == rebuilt.T).all()


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    method=st.sampled_from(rmt.METHODS),
    n=st.sampled_from([1, 2, 3, 7, 30, 45]),
    days=st.sampled_from([2, 3, 7, 29, 30, 31, 200]),
    half_lives=st.sampled_from([(), (1,), (30,), (5, 300)]),
    copies=st.integers(0, 3),
    seed=st.integers(0, 99),
)
def test_every_cleaned_matrix_is_a_valid_correlation(method, n, days, half_lives, copies, seed):
    rng = np.random.default_rng(seed)
    returns = rng.standard_t(3, (days, n)) + rng.standard_normal((days, 1))
    returns[:, : copies + 1] = returns[:, :1]
    day_weights = fading(days, *half_lives or [np.inf])
    returns /= np.sqrt(day_weights @ returns**2)
    weights = (
        SampleWeights.exponential(half_lives, days) if half_lives else SampleWeights.flat(days)
    )
    sample = (returns.T * day_weights) @ returns
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        result = rmt.clean_matrix(sample, weights, method, (returns, day_weights))
    assert (result.correlation == result.correlation.T).all()
    assert (result.correlation.diagonal() == 1).all()
    assert np.linalg.eigvalsh(result.correlation)[0] > 0
    assert result.eigenvalues.sum() == pytest.approx(n)
    assert method == "iw" or (np.diff(result.eigenvalues) >= 0).all()


@pytest.mark.parametrize("method", FROM_EIGENVALUES)
@pytest.mark.parametrize("unit", [1e-12, 1e9])
def test_cleaning_eigenvalues_ignores_their_unit(method, unit):
    values = draw(np.random.default_rng(15), market(60), 200).values
    scaled = clean_eigenvalues(values * unit, 200, method) / unit
    assert scaled == pytest.approx(clean_eigenvalues(values, 200, method), rel=5e-3)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([2, 1], {"n_samples": 9}, "ascending"),
        ([-1, 2], {"n_samples": 9}, "negative"),
        ([1, np.nan], {"n_samples": 9}, "finite"),
        ([], {"n_samples": 9}, "non-empty"),
        ([1, 2], {}, "n_samples"),
        ([1, 2], {"n_samples": 0}, "at least 1 day"),
        ([1, 2], {"half_life": 0}, "half-life"),
        ([1, 2], {"half_life": 5, "q_eff": 0.5}, "not both"),
        ([1, 2], {"n_samples": 9, "method": "best"}, "Choose from"),
        ([1, 2], {"n_samples": 9, "method": "cv"}, "more than eigenvalues"),
        ([1, 2], {"n_samples": 9, "method": "factor"}, "more than eigenvalues"),
        ([1, 2], {"half_life": 9, "method": "iws"}, "equally weighted"),
        ([0, 1, 2], {"n_samples": 2, "method": "iw"}, "more of them than assets"),
    ],
)
def test_senseless_requests_are_refused(values, options, message):
    with pytest.raises(InputError, match=message):
        clean_eigenvalues(values, **options)
