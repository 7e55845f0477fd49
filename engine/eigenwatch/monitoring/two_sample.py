"""The two-sample test: do two periods share their eigenvectors, up to sampling noise?"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenwatch.arrays import Array, Mask
from eigenwatch.errors import InputError
from eigenwatch.monitoring.modes import TINY, standardise
from eigenwatch.monitoring.permutation import USUAL_BLOCK_DAYS, p_values, without_volatility
from eigenwatch.rmt import SampleWeights, decompose
from eigenwatch.rmt.overlaps import measured_overlaps, predicted_overlaps, smoothed_overlaps
from eigenwatch.tables import read_table
from eigenwatch.threads import threads_for

FEWEST_DAYS, MOST_DAYS = 20, 10_000
FEWEST_ASSETS, MOST_ASSETS = 3, 5_000
COVERAGE = 0.6  # the share of each period's days on which an asset must have moved


@dataclass(frozen=True)
class Part:
    """A run of modes. The overlap of its subspace between the periods is from 0 to 1."""

    modes: int
    observed: float
    predicted: float  # from sampling noise alone
    p_value: float


@dataclass(frozen=True, eq=False)
class StabilityResult:
    """Arrays have one entry for each mode of the earlier period, largest eigenvalue first."""

    p_value: float
    market: Part
    top: Part
    bulk: Part
    eigenvalues: Array
    eigenvalues_after: Array
    # N times the mean squared overlap with the later modes of like rank; 1 is unrelated.
    observed_overlaps: Array
    predicted_overlaps: Array
    assets: tuple[Hashable, ...]
    left_out: tuple[Hashable, ...]  # for too few returns in either period
    days: tuple[int, int]


def stability_test(before: Any, after: Any, seed: int = 0) -> StabilityResult:
    """Tests whether two days × assets tables of returns have the same correlation eigenvectors.

    The tables are numpy arrays, or pandas or polars frames, whose columns are matched by name.
    They must have no day in common, and may have holes. Volatilities may differ freely.
    """
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed must be a whole number from 0 up, not {seed!r}.")
    first, second, assets, left_out = _matched(before, after)
    with threads_for(len(assets)):
        chances, n_top = p_values(first, second, seed)
        values, vectors, damping = _eigenpairs(first)
        other_values, other_vectors, other_damping = _eigenpairs(second)
    observed = measured_overlaps(vectors, other_vectors)
    predicted = predicted_overlaps(
        values, SampleWeights.flat(len(first)), other_values, SampleWeights.flat(len(second))
    )

    damping = float(np.average([damping, other_damping], weights=[len(second), len(first)]))
    predicted[-1, -1] = len(assets) / (1 + damping * (len(assets) / predicted[-1, -1] - 1))

    def part(name: str, start: int, stop: int) -> Part:
        run = slice(len(assets) - stop, len(assets) - start)
        seen, due = (
            float(o[run, run].mean()) * (stop - start) / len(o) for o in (observed, predicted)
        )
        return Part(stop - start, seen, due, chances[name])

    # The whole bulk is just what the top modes leave, so its upper half stands for it.
    rank = min(len(assets), len(first), len(second))
    return StabilityResult(
        p_value=chances["all"],
        market=part("market", 0, 1),
        top=part("top", 0, n_top),
        bulk=part("bulk", n_top, n_top + max(1, (rank - n_top) // 2)),
        eigenvalues=values[::-1],
        eigenvalues_after=other_values[::-1],
        # Modes are matched by rank, since the eigenvalues themselves are free to change.
        observed_overlaps=smoothed_overlaps(observed, values, values)[::-1],
        predicted_overlaps=smoothed_overlaps(predicted, values, values)[::-1],
        assets=assets,
        left_out=left_out,
        days=(len(first), len(second)),
    )


def _eigenpairs(returns: Array) -> tuple[Array, Array, float]:
    """Of the correlation matrix; and the share of the formulas' noise that its market mode has.

    The formulas are for covariances. In a correlation, a day's pull on the market mode is partly
    undone by its pull on the volatilities, which matters only where correlations are large.
    """
    days = without_volatility(returns, len(returns) // USUAL_BLOCK_DAYS)
    table = standardise(days)[0].astype(np.float64)
    table /= np.sqrt(np.mean(table**2, axis=0) + TINY)
    values, vectors = decompose(table.T @ table / len(table))
    values, market, rest = np.maximum(values, 0.0), vectors[:, -1], vectors[:, :-1]
    pulls = (table * (table @ market)[:, None]) @ rest
    pulls -= (table**2 * market) @ rest * ((values[-1] + values[:-1]) / 2)
    damping = np.vdot(pulls, pulls) / (len(table) * values[-1] * values[:-1].sum() + TINY)
    return values, vectors, min(float(damping), 1.0)


def _matched(
    before: Any, after: Any
) -> tuple[Array, Array, tuple[Hashable, ...], tuple[Hashable, ...]]:
    """The trading days of the assets that both periods cover, those assets, and the others."""
    (first, names), (second, other_names) = read_table(before), read_table(after)
    if not (hasattr(before, "columns") and hasattr(after, "columns")):
        if len(names) != len(other_names):
            raise InputError(
                f"The periods have {len(names)} and {len(other_names)} columns. Give the same "
                "assets in the same order, or two frames with named columns."
            )
        names = other_names = names if hasattr(before, "columns") else other_names
    first, moved = _trading_days(first, names, "earlier")
    second, other_moved = _trading_days(second, other_names, "later")

    later = {name: i for i, name in enumerate(other_names) if other_moved[i]}
    shared = {name: i for i, name in enumerate(names) if moved[i] and name in later}
    if not FEWEST_ASSETS <= len(shared) <= MOST_ASSETS:
        raise InputError(
            f"{len(shared):,} assets have returns on {COVERAGE:.0%} of the days of both periods. "
            f"The test takes {FEWEST_ASSETS} to {MOST_ASSETS:,}."
        )
    if len(first) + len(second) > MOST_DAYS:
        raise InputError(f"The test takes at most {MOST_DAYS:,} days in all. Shorten the periods.")
    left_out = tuple(name for name in dict.fromkeys(names + other_names) if name not in shared)
    columns = [later[name] for name in shared]
    return first[:, list(shared.values())], second[:, columns], tuple(shared), left_out


def _trading_days(table: Array, names: tuple[Hashable, ...], period: str) -> tuple[Array, Mask]:
    """Without holidays; and which assets moved often enough to be tested."""
    if np.isinf(table).any():
        name = names[np.isinf(table).any(axis=0).argmax()]
        raise InputError(f"Asset {name!r} has an infinite return in the {period} period.")
    moved = np.abs(table) > 0
    counts = moved.sum(axis=1)
    trading = counts > 0.2 * counts.sum() / max(len(counts), 1)
    if trading.sum() < FEWEST_DAYS:
        raise InputError(
            f"The {period} period has {trading.sum()} trading days. Give at least {FEWEST_DAYS}."
        )
    return table[trading], moved[trading].mean(axis=0) >= COVERAGE
