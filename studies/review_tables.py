"""Tables 1 to 3 and the risk relation (7.19) of the review, and the cases that it leaves open."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from eigenwatch.rmt import Method, SampleWeights, clean_spectrum, sample_risk_ratios
from studies.ensembles import draw, fading, power_law

SIZES = (100, 200, 300, 400, 500, 1000)
RATIOS = (0.25, 0.5, 0.75, 0.95)
METHODS: tuple[Method, ...] = ("iw", "iws", "quest", "rie")
PRINTED_1 = {"iw": (0.64, 0.13, 99.69), "iws": (0.45, 0.12, 99.78), "quest": (0.44, 0.15, 99.79)}
PRINTED_2 = {
    "iw": (0.53, 0.56, 0.64, 0.65, 0.64, 0.74),
    "iws": (0.35, 0.39, 0.45, 0.45, 0.46, 0.53),
    "quest": (0.26, 0.33, 0.39, 0.4, 0.44, 0.5),
}
PRINTED_3 = {
    "iw": (0.31, 0.65, 1.2, 1.78),
    "iws": (0.28, 0.46, 0.71, 0.94),
    "quest": (0.25, 0.45, 0.72, 0.98),
}
# Days and half-life, at N = 500.
BEYOND = {
    "q = 1": (500, None),
    "q = 2": (250, None),
    "q = 20": (25, None),
    "half-life 350": (5000, 350),
    "half-life 120": (2000, 120),
    "half-life 120, 100 days old": (100, 120),
}


def tables(samples: int) -> Iterator[str]:
    """Markdown, one table at a time."""
    yield _table_1(samples)
    by_size = {f"N = {n}": (n, 2 * n) for n in SIZES}
    yield _beside_printed("Table 2: q = 0.5", by_size, PRINTED_2, samples)
    by_ratio = {f"q = {q}": (500, round(500 / q)) for q in RATIOS}
    yield _beside_printed("Table 3: N = 500", by_ratio, PRINTED_3, samples)
    yield _beyond(samples)
    yield _risk_relation(samples)


@cache
def _errors(
    n: int, days: int, half_life: float | None, methods: tuple[Method, ...], samples: int
) -> dict[str, np.ndarray]:
    """Each method's error in each sample."""
    rng = np.random.default_rng([n, days])
    weights = (
        SampleWeights.exponential([half_life], days) if half_life else SampleWeights.flat(days)
    )
    errors = defaultdict(list)
    for _ in range(samples):
        sample = draw(rng, power_law(n), fading(days, half_life) if half_life else days)
        for method in ("none", *methods):
            errors[method].append(sample.error(clean_spectrum(sample.values, weights, method)))
    return {method: np.array(found) for method, found in errors.items()}


def _table_1(samples: int) -> str:
    errors = _errors(500, 1000, None, METHODS, samples)
    values = draw(np.random.default_rng(0), power_law(500), 1000).values
    rows = []
    for method in METHODS:
        found = errors[method]
        ours = found.mean(), found.std(ddof=1), 100 * (1 - found.mean() / errors["none"].mean())
        started = time.perf_counter()
        clean_spectrum(values, SampleWeights.flat(1000), method)
        seconds = time.perf_counter() - started
        cells = [_cell(f"{x:.2f}", PRINTED_1.get(method), at) for at, x in enumerate(ours)]
        rows.append([f"`{method}`", *cells, f"{seconds:.2g}"])
    header = ["Method", "Error", "Its deviation", "Gain over raw, %", "Seconds"]
    return _markdown("Table 1: N = 500, q = 0.5 (printed values in brackets)", header, rows)


def _beside_printed(
    title: str,
    columns: dict[str, tuple[int, int]],
    printed: dict[str, Sequence[float]],
    samples: int,
) -> str:
    errors = [_errors(n, days, None, METHODS, samples) for n, days in columns.values()]
    rows = [
        [f"`{method}`"]
        + [_cell(_mean(found[method]), printed.get(method), at) for at, found in enumerate(errors)]
        for method in METHODS
    ]
    return _markdown(f"{title} (mean error ± standard error)", ["Method", *columns], rows)


def _beyond(samples: int) -> str:
    methods: tuple[Method, ...] = ("linear", "quest", "rie")
    rows = []
    for name, (days, half_life) in BEYOND.items():
        errors = _errors(500, days, half_life, methods, samples)
        rows.append([name, f"{errors['none'].mean():.0f}", *(_mean(errors[m]) for m in methods)])
    header = ["Sample", "Raw", *(f"`{method}`" for method in methods)]
    return _markdown("Beyond the review: N = 500", header, rows)


def _risk_relation(samples: int) -> str:
    rng, population, rows = np.random.default_rng(0), power_law(200), []
    for q in (0.25, 0.5, 0.75):
        days, ratios = round(200 / q), []
        for _ in range(samples):
            sample, predictor = draw(rng, population, days), rng.standard_normal(200)
            least = 1 / np.sum(predictor**2 / population)
            along = predictor @ sample.vectors
            cleaned = clean_spectrum(sample.values, SampleWeights.flat(days))
            books = [sample.vectors @ (along / spectrum) for spectrum in (sample.values, cleaned)]
            realised = [population @ book**2 / (book @ predictor) ** 2 for book in books]
            ratios.append(np.array([1 / np.sum(along**2 / sample.values), *realised]) / least)
        means, theory = np.mean(ratios, axis=0), sample_risk_ratios(q)
        beside = [_cell(f"{means[at]:.2f}", np.round(theory, 2), at) for at in range(2)]
        rows.append([f"{q}", *beside, f"{means[2]:.2f}"])
    title = "Risk relation (7.19): variance over the true minimum, N = 200 (theory in brackets)"
    return _markdown(title, ["q", "In sample", "Out of sample", "Out of sample, `rie`"], rows)


def _mean(errors: np.ndarray) -> str:
    return f"{errors.mean():.2f} ± {errors.std(ddof=1) / np.sqrt(len(errors)):.2f}"


def _cell(ours: str, printed: Sequence[float] | None, at: int) -> str:
    return ours if printed is None else f"{ours} ({printed[at]})"


def _markdown(title: str, header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows)]
    return "\n".join([f"### {title}", "", *lines, ""])
