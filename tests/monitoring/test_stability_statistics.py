import numpy as np
import pytest

from eigenwatch.monitoring.drifting import DriftEvidence
from eigenwatch.monitoring.modes import Modes
from eigenwatch.monitoring.window import Window
from eigenwatch_adapters.sources.simulated import simulate_market


def gaussian(count, days, seed=0):
    market = simulate_market(count, days, seed=seed, tail_index=np.inf, clustering=0)
    return market, (market.panel.returns / market.volatility).astype(np.float32)


@pytest.mark.parametrize("count", [100, 400])
def test_modes_are_the_top_eigenpairs_of_the_sample_correlation(count):
    _, days = gaussian(count, 250)
    table = days.astype(float) / np.linalg.norm(days, axis=0)
    values, vectors = np.linalg.eigh(table.T @ table)
    modes = Modes.fit(days)
    assert modes.values == pytest.approx(values[:-6:-1], rel=1e-4)
    assert np.abs(modes.vectors.T @ vectors[:, :-6:-1]) == pytest.approx(np.eye(5), abs=1e-3)


def test_holes_do_not_dilute_loadings():
    _, days = gaussian(100, 250)
    whole = Modes.fit(days).vectors[::10, 0]
    days[:100, ::10] = np.nan
    assert Modes.fit(days).vectors[::10, 0].mean() == pytest.approx(whole.mean(), rel=0.07)


def test_with_no_change_the_overlap_lost_is_what_noise_predicts():
    samples = [gaussian(150, 280, seed)[1] for seed in range(40)]
    windows = [Window(days[250:], Modes.fit(days[:250])) for days in samples]
    assert np.mean([w.leakage() for w in windows], axis=0) == pytest.approx(np.ones(5), abs=0.1)
    assert np.mean([w.fleeting_ratio() for w in windows]) == pytest.approx(0.95, abs=0.05)


@pytest.mark.parametrize("strength", [0.0, 0.5, 3.0])
def test_the_fleeting_ratio_follows_the_largest_eigenvalue(strength):
    _, days = gaussian(150, 280)
    rng = np.random.default_rng(0)
    days[250:] += strength * np.outer(rng.standard_normal(30), rng.standard_normal(150))
    window = Window(days[250:], Modes.fit(days[:250]))
    values = np.linalg.eigvalsh(window.gram)
    exact = values[-1] / values.mean() / (1 + np.sqrt(30 / 145)) ** 2
    assert window.fleeting_ratio() == pytest.approx(exact, rel=0.03)


@pytest.mark.parametrize("drifts", [False, True])
def test_drift_is_told_from_wild_volatility(drifts):
    days = simulate_market(80, 1500, tail_index=3, clustering=1).panel.returns.astype(np.float32)
    if drifts:
        for column in range(0, 80, 4):
            days[column * 17 :, column] *= -1
    evidence = DriftEvidence()
    for end in range(280, 1500, 60):
        evidence.add(days[end - 280 : end], Modes.fit(days[end - 280 : end - 30]))
    assert evidence.convincing == drifts
