"""The figures of the overlap paper. A second panel stands in for each figure's inset."""

import numpy as np
import plotly.graph_objects as go
from plotly.colors import qualitative
from plotly.subplots import make_subplots

from eigenwatch import InputError, rmt
from eigenwatch.arrays import Array
from eigenwatch.rmt import SampleWeights
from studies.ensembles import draw, inverse_wishart, wigner

N = 500
DAYS = 2 * N


def additive_noise(samples: int) -> go.Figure:
    rng = np.random.default_rng(1)
    population = draw(rng, np.ones(N), DAYS).values
    figure = _panels(
        "Figure 1. Additive noise: overlap with the eigenvector at λ̃ = 0.95",
        ("Theory", "λ", "Φ"),
        ("Against simulation, ρ = 0.54", "λ", "Φ"),
    )
    values, overlaps = np.zeros(N), np.zeros(N)
    for _ in range(samples):
        common = np.diag(population) + np.sqrt(0.54) * wigner(rng, N)
        one, other = (rmt.decompose(common + np.sqrt(0.46) * wigner(rng, N)) for _ in range(2))
        nearest = np.argsort(np.abs(other[0] - 0.95))[:10]
        overlaps += rmt.measured_overlaps(one[1], other[1][:, nearest]).mean(axis=1) / samples
        values += one[0] / samples

    def theory(correlation: float) -> Array:
        return rmt.additive_overlap(values, 0.95, population, 1, 1, correlation)[:, 0]

    for correlation in (0.0, 0.25, 0.54, 0.75):
        _line(figure, 1, values, theory(correlation), f"ρ = {correlation}")
    _dots(figure, 2, values, overlaps, "simulated")
    _line(figure, 2, values, theory(0.54), "formula (19)")
    return figure


def self_overlap(samples: int) -> go.Figure:
    rng, kappa, q = np.random.default_rng(2), 10, N / DAYS
    population = inverse_wishart(rng, N, kappa)
    pairs = [[draw(rng, population, DAYS) for _ in range(2)] for _ in range(min(samples, 50))]
    values, measured = _mean_self_overlap([[(s.values, s.vectors) for s in pair] for pair in pairs])
    figure = _panels("Figure 2. Self-overlap for an inverse-Wishart matrix, κ = 10", ("", "λ", "Φ"))
    _dots(figure, 1, values, measured, "simulated, smoothed by (27)")
    _line(figure, 1, values, rmt.inverse_wishart_self_overlap(values, q, kappa), "formula (25)")
    _line(figure, 1, *_fitted_self_overlap(values, q), "formula (15), population from QuEST")
    return figure


def market_self_overlap(returns: Array, samples: int) -> go.Figure:
    """From the last 2,400 days of up to 300 assets without holes, at q = 0.5."""
    recent = returns[-2400:]
    recent = recent[:, np.isfinite(recent).all(axis=0)]
    recent = recent[:, recent.std(axis=0) > 0][:, : min(300, len(recent) // 8)]
    n = recent.shape[1]
    if n < 20:
        raise InputError("Figure 3 needs 160 days or more, and 20 assets without holes in them.")
    recent = recent[recent.std(axis=1) > 0]
    scaled = recent / recent.std(axis=1, keepdims=True)
    rng, halves = np.random.default_rng(3), np.array_split(scaled, 2)
    pairs = [
        [rmt.decompose(np.corrcoef(rng.choice(half, 2 * n, replace=False).T)) for half in halves]
        for _ in range(samples)
    ]
    values, measured = _mean_self_overlap(pairs)
    figure = _panels(
        f"Figure 3. Self-overlap between two halves of the panel: {n} assets, {len(scaled)} days",
        ("All but the market mode", "λ", "Φ"),
        ("The bulk", "λ", "Φ"),
    )
    theories = {q: _fitted_self_overlap(values, q) for q in (0.5, 0.55)}
    for panel, shown in ((1, slice(n - 1)), (2, slice(n // 50, int(0.9 * n)))):
        _dots(figure, panel, values[shown], measured[shown], "bootstrap")
        for q, (x, theory) in theories.items():
            _line(figure, panel, x[shown], theory[shown], f"constant correlations, q = {q}")
    return figure.update_yaxes(type="log", col=1)


def two_sample_oracle(samples: int) -> go.Figure:
    rng = np.random.default_rng(4)
    population = inverse_wishart(rng, N, 0.5)
    sample, repeats = draw(rng, population, DAYS), min(samples, 20)
    best = rmt.inverse_wishart_oracle(sample.values, N / DAYS, 0.5)

    def estimates(days: int) -> Array:
        tables = rng.standard_normal((repeats, days, N)) * np.sqrt(population / days)
        return np.array([rmt.two_sample_oracle(sample.vectors, rmt.gram(x)) for x in tables])

    figure = _panels(
        "Figure 4. The oracle, measured on a second sample",
        ("q̃ = 5", "optimal eigenvalue", "estimate"),
        ("Error", "q̃", "distance to the optimum"),
    )
    found = estimates(100)
    _dots(figure, 1, best, found[0], "one sample")
    _line(figure, 1, best, found.mean(axis=0), f"mean of {repeats}")
    _line(figure, 1, best, best, "optimum")
    lengths = np.array([1000, 500, 250, 167, 125, 100, 70, 50])
    runs = [estimates(days) for days in lengths]
    for name, pick in {
        "one sample, unsorted": lambda run: run[0],
        "one sample, sorted": lambda run: np.sort(run[0]),
        "the mean": lambda run: run.mean(axis=0),
        "raw eigenvalues": lambda _: sample.values,
    }.items():
        _line(figure, 2, N / lengths, [np.linalg.norm(pick(run) - best) for run in runs], name)
    return figure


def cross_validation() -> go.Figure:
    rng = np.random.default_rng(4)
    sample = draw(rng, inverse_wishart(rng, N, 0.5), DAYS)
    best = rmt.inverse_wishart_oracle(sample.values, N / DAYS, 0.5)
    folds = (2, 3, 4, 5, 10, 20, 50)
    found = {k: rmt.cross_validated(sample.returns, sample.day_weights, k) for k in folds}
    figure = _panels(
        "Figure 5. Cross-validation, made monotonic",
        ("One sample", "optimal eigenvalue", "estimate"),
        ("Error", "folds", "distance to the optimum"),
    )
    _line(figure, 1, best, best, "optimum")
    _line(figure, 1, best, found[10], "10 folds")
    _line(figure, 1, best, found[2], "2 folds")
    _line(figure, 1, best, rmt.inverse_wishart_oracle(sample.values, 1, 0.5), "shrinkage for q = 1")
    _line(figure, 2, folds, [np.linalg.norm(found[k] - best) for k in folds], "error")
    return figure


def _mean_self_overlap(pairs: list[list[tuple[Array, Array]]]) -> tuple[Array, Array]:
    """The mean eigenvalue and smoothed overlap at each rank, over pairs of decompositions."""
    overlaps = [
        rmt.smoothed_overlaps(rmt.measured_overlaps(u, v), x, y) for (x, u), (y, v) in pairs
    ]
    return np.mean([one[0] for one, _ in pairs], axis=0), np.mean(overlaps, axis=0)


def _fitted_self_overlap(values: Array, q: float) -> tuple[Array, Array]:
    """The self-overlap of QuEST's population, at the eigenvalues that it predicts."""
    weights = SampleWeights.flat(len(values) / q)
    population = rmt.population_spectrum(values, weights)
    expected = rmt.SampleLaw(population, weights).eigenvalues()
    return expected, rmt.self_overlap(expected, population, q)


def _panels(title: str, *panels: tuple[str, str, str]) -> go.Figure:
    figure = make_subplots(cols=len(panels), subplot_titles=[name for name, _, _ in panels])
    for column, (_, x, y) in enumerate(panels, 1):
        figure.update_xaxes(title=x, col=column).update_yaxes(title=y, col=column)
    return figure.update_layout(title=title, template="plotly_white", height=480)


def _line(figure: go.Figure, panel: int, x: object, y: object, name: str) -> None:
    _trace(figure, panel, name, x=x, y=y, mode="lines")


def _dots(figure: go.Figure, panel: int, x: object, y: object, name: str) -> None:
    _trace(figure, panel, name, x=x, y=y, mode="markers", marker_size=4)


def _trace(figure: go.Figure, panel: int, name: str, **data: object) -> None:
    """A name keeps its colour and its one legend entry across panels."""
    earlier = [trace.name for trace in figure.data]
    colour = qualitative.D3[list(dict.fromkeys([*earlier, name])).index(name)]
    legend = {"name": name, "legendgroup": name, "showlegend": name not in earlier}
    figure.add_scatter(marker_color=colour, row=1, col=panel, **legend, **data)
