"""Scores the default forecast, and each of its parts switched off, on a panel of daily returns.

    python -m studies.forecast FILE [--sectors FILE] [--pair A B] [--ablate] ...

Every fifth day after the warm-up, the covariance is held against the next five days, on the
assets that have a return on all of them. A bias is realised over forecast volatility.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.optimize import nnls

from eigenwatch import Config, Engine, ModelConfig
from eigenwatch_adapters.sources.files import read_returns
from eigenwatch_adapters.sources.side_tables import read_labels

WARM_UP, HOLD, MONTH = 750, 5, 21
WITHOUT = {
    "market split": {"volatility": "total"},
    "common level": {"common_level": False},
    "downside": {"downside": False},
    "cleaner": {"cleaner": "none"},
    "sector pull": {"sector_pull": 0},
    "calibration": {"calibrate": False},
    "hole filling": {"fill_holes": False},
}


def optimised_books(covariance, factor, rng):
    size = len(covariance)
    minimum = cho_solve(factor, np.ones((size, 1)))
    return {
        "minimum variance": minimum / minimum.sum(),
        "equal weight": np.full((size, 1), 1 / size),
        "long-short": cho_solve(factor, rng.standard_normal((size, 4))),
    }


def untracked_books(covariance, factor, rng, assets, sectors, pair):
    """Books that play no part in the model's calibration."""
    size, root = len(covariance), np.tril(factor[0])
    unit = np.sqrt(covariance.diagonal().mean())
    long_only, _ = nnls(root.T / unit, solve_triangular(root / unit, np.ones(size), lower=True))
    books = {"long-only minimum variance": long_only[:, None], "single stocks": np.eye(size)}
    if set(pair) <= set(assets) and pair:
        legs = [(asset == pair[0]) - (asset == pair[1]) for asset in assets]
        books["share-class pair"] = np.array(legs, dtype=float)[:, None]
    if sectors:
        labels = np.array([sectors.get(asset, "") for asset in assets])
        members = (labels[:, None] == np.unique(labels)).astype(float)
        averages = members / members.sum(axis=0)
        solved, tilted = (
            cho_solve(factor, members),
            cho_solve(factor, rng.standard_normal((size, 4))),
        )
        neutral = tilted - solved @ np.linalg.solve(members.T @ solved, members.T @ tilted)
        books["sector-neutral"] = neutral
        books["sector against sector"] = averages - np.roll(averages, 1, axis=1)
    return books


def score(panel, model, holes, sectors=None, pair=(), untracked=False):
    engine = Engine(Config(models={"model": model}, stability={"enabled": False}))
    column = {asset: i for i, asset in enumerate(panel.assets)}
    rng, losses, outcomes, surprises = np.random.default_rng(0), [], [], defaultdict(list)
    for row, day in enumerate(panel.days[:-MONTH]):
        hidden = rng.random(len(panel.assets)) < holes
        engine.ingest(day, np.where(hidden, np.nan, panel.returns[row]), panel.assets)
        if row < WARM_UP or row % HOLD:
            continue
        snapshot = engine.snapshot()
        future = panel.returns[row + 1 : row + 1 + MONTH, [column[a] for a in snapshot.assets]]
        future = future[(np.abs(future) > 0).mean(axis=1) > 0.2]
        live = np.flatnonzero(np.isfinite(future[:HOLD]).all(axis=0))
        covariance, future = snapshot.covariance[np.ix_(live, live)], np.nan_to_num(future[:, live])
        factor = cho_factor(covariance, lower=True)
        white = solve_triangular(factor[0], future[:HOLD].T, lower=True)
        losses.append(0.5 * np.square(white).mean() + np.log(factor[0].diagonal()).mean())

        books = optimised_books(covariance, factor, rng)
        outcomes.extend(future[:HOLD] @ books["minimum variance"])
        if untracked:
            assets = [snapshot.assets[i] for i in live]
            books |= untracked_books(covariance, factor, rng, assets, sectors, pair)
        for position, (name, weights) in enumerate(books.items()):
            daily = future @ weights / np.sqrt((weights * (covariance @ weights)).sum(axis=0))
            surprises[name].append(np.square(daily[:HOLD]).mean())
            if untracked and position < 3:
                surprises[f"{name}, each of {MONTH} days"].append(np.square(daily).mean())
                total = np.square(daily.sum(axis=0)).mean() / len(daily)
                surprises[f"{name}, {MONTH}-day return"].append(total)
    biases = {name: np.sqrt(np.mean(squares)) for name, squares in surprises.items()}
    return 100 * np.mean(losses), np.std(outcomes), biases


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--sectors", type=Path)
    parser.add_argument("--assets", type=int, help="use this many, chosen at random")
    parser.add_argument("--pair", nargs=2, default=(), help="two share classes")
    parser.add_argument("--skip", type=int, default=0, help="leave out this many first days")
    parser.add_argument("--holes", type=float, default=0, help="hide this share of the returns")
    parser.add_argument("--ablate", action="store_true")
    args = parser.parse_args()
    panel = read_returns(args.file).rows(slice(args.skip, None))
    if args.assets:
        keep = np.random.default_rng(0).permutation(len(panel.assets))[: args.assets]
        panel = type(panel)(
            panel.days, tuple(panel.assets[i] for i in keep), panel.returns[:, keep]
        )

    sectors = read_labels(args.sectors, "sector") if args.sectors else None
    loss, risk, biases = score(
        panel, ModelConfig(), args.holes, sectors, args.pair, not args.ablate
    )
    for name, bias in biases.items():
        print(f"{name:36} bias {bias:.2f}")
    for part, settings in WITHOUT.items() if args.ablate else ():
        other_loss, other_risk, biases = score(panel, ModelConfig(**settings), args.holes)
        print(
            f"without {part:13} loss per 100 assets {other_loss - loss:+.2f}   minimum variance: "
            f"risk {other_risk / risk - 1:+.1%}, bias {biases['minimum variance']:.2f}"
        )


if __name__ == "__main__":
    main()
