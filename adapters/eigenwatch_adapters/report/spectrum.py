"""The eigenvalues: against those of pure noise, and before and after cleaning."""

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.rmt import SampleLaw, SampleWeights, count_factors, noise_edge
from eigenwatch_adapters.report import figures
from eigenwatch_adapters.report.blocks import Chart
from eigenwatch_adapters.report.figures import BLUE, GREY, ORANGE, PALE_BLUE
from eigenwatch_adapters.report.scene import Scene

_SMALLEST = 1e-3  # of the mean; with more assets than days, many eigenvalues are zero


def noise_band(scene: Scene, points: Array) -> tuple[Array, float]:
    """The density at `points` and the upper edge, if all but the factors were noise."""
    raw, weights = scene.snapshot.cleaning.raw_eigenvalues, _sample_weights(scene)
    rest = raw[: len(raw) - count_factors(raw, weights)]
    variance = max(float(rest.mean()), _SMALLEST)
    law = SampleLaw(np.full(len(rest), variance), weights)
    return len(rest) * law.density(points), variance * noise_edge(len(rest), weights)[0]


def _sample_weights(scene: Scene) -> SampleWeights:
    """The model's memory, stretched to the effective length that the cleaning recorded."""
    cleaning = scene.snapshot.cleaning
    effective_days = max(len(cleaning.assets) / cleaning.effective_q, 1)
    half_lives = np.array(scene.config.models[scene.snapshot.model].half_lives)
    if not len(half_lives):
        return SampleWeights.flat(effective_days)
    days = scene.days.index(cleaning.day) + 1
    stretch = effective_days / SampleWeights.exponential(half_lives.tolist(), days).effective_days
    return SampleWeights.exponential((stretch * half_lives).tolist(), max(round(stretch * days), 1))


def _raw_axis(scene: Scene, values: Array) -> figures.Spec:
    split = scene.config.models[scene.snapshot.model].volatility == "split"
    whose = "the correlation left after the market" if split else "the correlation"
    return figures.log_axis(f"raw eigenvalue of {whose}", values)


def against_noise(scene: Scene) -> Chart:
    raw = scene.snapshot.cleaning.raw_eigenvalues
    shown = raw[raw > _SMALLEST]
    low, high = shown[0] / 1.5, max(shown[-1] * 1.3, 3.0)
    edges = np.geomspace(low, high, int(np.clip(2.5 * np.sqrt(len(shown)), 12, 60)) + 1)
    counts = np.histogram(shown, edges)[0]
    points = np.geomspace(low, high, 400)
    density, edge = noise_band(scene, points)
    expected = density * points * np.log(edges[1] / edges[0])
    inside = np.convolve(expected > 0.01, np.ones(3), "same") > 0  # and a point at each foot
    beyond = shown[shown > edge]
    traces = [
        figures.line("Observed", edges.repeat(2), np.r_[0, counts.repeat(2), 0])
        | {"fill": "tozeroy", "fillcolor": PALE_BLUE, "line": {"width": 0}, "hoverinfo": "skip"},
        figures.line("Pure noise", points, np.where(inside, expected, np.nan), ORANGE)
        | {"hoverinfo": "skip"},
        figures.dots("Beyond", beyond, np.zeros(len(beyond)), BLUE, 6)
        | {"hovertemplate": "%{x}<extra></extra>"},
    ]
    zeros = len(raw) - len(shown)
    left_out = f" ({zeros:,} near zero are left out)" if zeros else ""
    return Chart(
        "The spectrum against the Marčenko–Pastur band",
        f"Eigenvalues under the curve could be noise; those to its right are structure{left_out}.",
        figures.figure(
            traces,
            _raw_axis(scene, edges) | {"range": np.log10([low, high]).tolist()},
            figures.axis("number of eigenvalues", rangemode="tozero"),
        ),
    )


def raw_against_cleaned(scene: Scene) -> Chart:
    cleaning = scene.snapshot.cleaning
    kept = cleaning.raw_eigenvalues > _SMALLEST
    raw, cleaned = cleaning.raw_eigenvalues[kept], cleaning.eigenvalues[kept]
    both = np.r_[raw, cleaned, 0.5, 2]
    ends = np.array([both.min(), both.max()])
    traces = [
        figures.dots("Eigenvalues", raw, cleaned, BLUE, 5)
        | {"hovertemplate": "%{x} → %{y}<extra></extra>"},
        figures.line("Unchanged", ends, ends, GREY, "dot", hoverinfo="skip"),
    ]
    x, y = _raw_axis(scene, both), figures.log_axis("cleaned eigenvalue", both)
    return Chart(
        "Raw against cleaned eigenvalues",
        "Points above the line are directions whose risk the raw sample understates.",
        figures.figure(traces, x, y),
    )
