"""Every overlap formula against simulated eigenvectors."""

import numpy as np
import pytest

from eigenwatch import rmt
from eigenwatch.rmt import SampleWeights
from studies.ensembles import draw, fading, inverse_wishart, wigner

N = 200
POPULATION = inverse_wishart(np.random.default_rng(0), N, 2)
# Bulk ranks, in five bands.
BANDS = np.arange(10, 190).reshape(5, -1)


def banded(overlaps):
    return np.array(
        [[overlaps[np.ix_(rows, columns)].mean() for columns in BANDS] for rows in BANDS]
    )


def simulate(make_pair, repeats=25):
    """Mean eigenvalues of each side, and mean overlaps between them."""
    pairs = [make_pair() for _ in range(repeats)]
    values, other_values = np.mean([(x, y) for (x, _), (y, _) in pairs], axis=0)
    overlaps = np.mean([rmt.measured_overlaps(u, v) for (_, u), (_, v) in pairs], axis=0)
    return values, other_values, overlaps


def wishart(rng, days, population=POPULATION):
    sample = draw(rng, population, days)
    return sample.values, sample.vectors


def test_overlap_with_the_truth():
    rng = np.random.default_rng(1)
    values, _, measured = simulate(lambda: (wishart(rng, 400), (POPULATION, np.eye(N))))
    predicted = rmt.overlap_with_truth(values, POPULATION, 0.5)
    assert banded(predicted) == pytest.approx(banded(measured), rel=0.05)


@pytest.mark.parametrize("other_days", [400, 800])
def test_two_sample_overlap(other_days):
    rng = np.random.default_rng(2)
    values, other, measured = simulate(lambda: (wishart(rng, 400), wishart(rng, other_days)))
    predicted = rmt.two_sample_overlap(values, other, POPULATION, 0.5, N / other_days)
    assert banded(predicted) == pytest.approx(banded(measured), rel=0.05)


def test_self_overlap_its_closed_form_and_its_smoothed_estimate():
    rng = np.random.default_rng(3)
    values, other, measured = simulate(lambda: (wishart(rng, 400), wishart(rng, 400)))
    bulk = values[BANDS.ravel()]
    predicted = rmt.self_overlap(bulk, POPULATION, 0.5)
    assert predicted == pytest.approx(rmt.inverse_wishart_self_overlap(bulk, 0.5, 2), rel=0.04)
    assert rmt.two_sample_overlap(bulk, bulk, POPULATION, 0.5, 0.5).diagonal() == pytest.approx(
        predicted
    )
    smoothed = rmt.smoothed_overlaps(measured, values, other, width=0.02)[BANDS]
    assert smoothed.mean(axis=1) == pytest.approx(predicted.reshape(5, -1).mean(axis=1), rel=0.06)


def test_the_corrected_sign_gives_the_simulated_figure():
    population = inverse_wishart(np.random.default_rng(4), 500, 2)
    assert rmt.two_sample_overlap(2.5, 2.5, population, 0.5, 0.25) == pytest.approx(2.67, rel=0.04)


@pytest.mark.parametrize(
    ("days", "other_days"),
    [(np.ones(400), np.ones(900)), (np.ones(60), np.ones(250)), (fading(900, 80), np.ones(150))],
)
def test_overlaps_are_predicted_from_eigenvalues_alone(days, other_days):
    rng, population = np.random.default_rng(5), np.r_[POPULATION[:-1], 60]
    values, other, measured = simulate(
        lambda: (wishart(rng, days, population), wishart(rng, other_days, population))
    )
    weights = SampleWeights.of(days), SampleWeights.of(other_days)
    predicted = rmt.predicted_overlaps(values, weights[0], other, weights[1])
    assert banded(predicted) == pytest.approx(banded(measured), rel=0.12)
    assert predicted[-1, -1] == pytest.approx(measured[-1, -1], rel=0.02)


@pytest.mark.parametrize("kappa", [1, 10])
def test_width_of_the_true_spectrum(kappa):
    rng = np.random.default_rng(6)
    population = inverse_wishart(rng, 400, kappa)
    (x, u), (y, v) = wishart(rng, 800, population), wishart(rng, 1200, population)
    variance = rmt.spectrum_variance(rmt.measured_overlaps(u, v), x, y)
    assert variance == pytest.approx(population.var(), rel=0.12)


def test_outliers():
    rng, bulk = np.random.default_rng(7), POPULATION[:-1]
    samples = [draw(rng, np.r_[bulk, 8], 400) for _ in range(80)]
    tops = np.array([sample.vectors[:, -1] for sample in samples])
    position = np.mean([sample.values[-1] for sample in samples])
    assert rmt.outlier_position(8, bulk, 0.5) == pytest.approx(position, rel=0.02)
    overlap = rmt.outlier_overlap(8, bulk, 0.5)
    assert overlap == pytest.approx(np.mean(tops[:, -1] ** 2), abs=0.005)
    assert overlap**2 == pytest.approx(np.mean(np.sum(tops[1:] * tops[:-1], axis=1) ** 2), abs=0.01)
    observed = [rmt.observed_outlier_overlaps(sample.values, 0.5, 1) for sample in samples]
    assert np.mean(observed) == pytest.approx(overlap, abs=0.005)
    leaks = N * np.mean(tops[:, :-1] ** 2, axis=0)[BANDS].mean(axis=1)
    predicted = rmt.outlier_bulk_overlaps(8, bulk, 0.5)[BANDS].mean(axis=1)
    assert predicted == pytest.approx(leaks, rel=0.08)


@pytest.mark.parametrize(
    ("noise", "other_noise", "correlation"), [(0.5, 0.5, 0), (0.3, 0.6, 0), (0.5, 0.7, 0.54)]
)
def test_additive_overlap(noise, other_noise, correlation):
    rng = np.random.default_rng(8)

    def pair():
        one = wigner(rng, N)
        other = correlation * one + np.sqrt(1 - correlation**2) * wigner(rng, N)
        return [rmt.decompose(np.diag(POPULATION) + w) for w in (noise * one, other_noise * other)]

    values, other, measured = simulate(pair)
    predicted = rmt.additive_overlap(values, other, POPULATION, noise, other_noise, correlation)
    assert banded(predicted) == pytest.approx(banded(measured), rel=0.06)


@pytest.mark.parametrize("correlation", [0, 0.54])
def test_additive_self_overlap_is_the_limit_of_near_neighbours(correlation):
    x = np.array([0.3, 1.0, 1.8])
    near = rmt.additive_overlap(x - 0.005, x + 0.005, POPULATION, 0.5, 0.5, correlation).diagonal()
    assert rmt.additive_self_overlap(x, POPULATION, 0.5, correlation) == pytest.approx(
        near, rel=0.01
    )


def test_additive_overlap_with_the_truth_and_the_semicircle():
    rng, truth = np.random.default_rng(9), (POPULATION, np.eye(N))
    values, _, measured = simulate(
        lambda: (rmt.decompose(np.diag(POPULATION) + 0.5 * wigner(rng, N)), truth)
    )
    predicted = rmt.additive_overlap_with_truth(values, POPULATION, 0.5)
    assert banded(predicted) == pytest.approx(banded(measured), rel=0.06)
    x = np.linspace(-5, 5, 30)
    semicircle = np.sqrt(np.maximum(16 - x**2, 0)) / (8 * np.pi)
    assert rmt.additive_density(x, [0.0], 2) == pytest.approx(semicircle, abs=1e-5)


def test_additive_rie_is_the_wiener_filter_for_a_gaussian_signal():
    rng = np.random.default_rng(10)
    values = np.linalg.eigvalsh(wigner(rng, 600) + 0.7 * wigner(rng, 600))
    assert np.std(rmt.additive_rie(values, 0.7) - values / (1 + 0.7**2)) < 0.025
