"""The cleaners, beside a peer and beside the eigendecomposition that they all need."""

from collections.abc import Iterator
from functools import partial

import nonlinshrink
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import Comparison, compare
from eigenwatch import clean, clean_eigenvalues


def market(days: int, n: int) -> np.ndarray:
    rng = np.random.default_rng(n)
    common = rng.standard_normal((days, 11))
    own = rng.standard_normal((days, n)) * rng.uniform(0.7, 1.5, n)
    return 0.01 * (own + 0.7 * common[:, :1] + 0.4 * common[:, 1 + np.arange(n) % 10])


def cases() -> Iterator[Comparison]:
    for n, days, rounds in ((20, 1000, 200), (500, 1000, 20), (3000, 4000, 2)):
        returns = market(days, n)
        correlation = np.corrcoef(returns.T)
        eigh = partial(np.linalg.eigh, correlation)
        for threads in (None, 1) if n == 500 else (None,):
            with threadpool_limits(threads):
                yield compare(
                    f"`clean`, {days:,} days × {n:,} assets",
                    partial(clean, returns),
                    "nonlinshrink" + (", one thread each" if threads else ""),
                    partial(nonlinshrink.shrink_cov, returns),
                    at_most=0.5 if n == 500 else None,
                    rounds=rounds,
                )
        if n <= 500:
            yield from _against_eigh(returns, np.linalg.eigvalsh(correlation), eigh, rounds)


def _against_eigh(
    returns: np.ndarray, values: np.ndarray, eigh: partial, rounds: int
) -> Iterator[Comparison]:
    holed = np.where(np.random.default_rng(0).random(returns.shape) < 0.02, np.nan, returns)
    jobs = {
        "`clean_eigenvalues`": partial(clean_eigenvalues, values, len(returns)),
        "`clean_eigenvalues`, EWMA": partial(clean_eigenvalues, values, half_life=350),
        "`clean_eigenvalues`, `quest`": partial(clean_eigenvalues, values, len(returns), "quest"),
        "`clean`, 2% holes": partial(clean, holed),
    }
    for name, job in jobs.items():
        label = f"{name}, {len(values)} assets"
        yield compare(label, job, "eigh", eigh, rounds=rounds // 4)
