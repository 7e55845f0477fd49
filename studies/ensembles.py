"""Random matrices whose truth is known. The true matrix is diagonal, which loses no generality."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from eigenwatch.arrays import Array
from eigenwatch.rmt import decompose, gram


@dataclass(frozen=True)
class Sample:
    returns: Array
    day_weights: Array
    values: Array
    vectors: Array
    oracle: Array

    def error(self, cleaned: Array) -> float:
        """The review's "MSE": the sum of squared distances to the oracle."""
        return float(np.sum((cleaned - self.oracle) ** 2))


def draw(rng: Generator, population: Array, days: int | Array) -> Sample:
    """Gaussian returns over a number of equal days, or over days with the given weights."""
    weights = np.full(days, 1 / days) if isinstance(days, int) else days / days.sum()
    returns = rng.standard_normal((len(weights), len(population))) * np.sqrt(population)
    values, vectors = decompose(gram(returns * np.sqrt(weights)[:, None]))
    if (null_size := len(population) - len(weights)) > 1:
        # LAPACK's basis of a null space leans on the axes, which here are the true eigenvectors.
        rotation = np.linalg.qr(rng.standard_normal((null_size, null_size))).Q
        vectors[:, :null_size] = vectors[:, :null_size] @ rotation
    return Sample(returns, weights, values, vectors, population @ vectors**2)


def fading(days: int, *half_lives: float) -> Array:
    """The weights of an equal mix of EWMAs, newest first."""
    decays = np.exp2(-np.arange(days) / np.array(half_lives)[:, None])
    return (decays / decays.sum(axis=1, keepdims=True)).mean(axis=0)


def power_law(n: int) -> Array:
    """The review's (6.28) with λ₀ = −0.6, ascending."""
    return 0.6 + 0.2 * np.sqrt(n / np.arange(n, 0, -1))


def inverse_wishart(rng: Generator, n: int, kappa: float) -> Array:
    """Ascending eigenvalues with mean 1 and variance 1/(2κ)."""
    values = 1 / draw(rng, np.ones(n), round(n * (1 + 2 * kappa))).values[::-1]
    return values / values.mean()


def wigner(rng: Generator, n: int) -> Array:
    """A symmetric Gaussian matrix with entries of variance 1/N."""
    entries = rng.standard_normal((n, n))
    return (entries + entries.T) / np.sqrt(2 * n)
