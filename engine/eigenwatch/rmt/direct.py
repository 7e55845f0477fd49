"""The Marčenko–Pastur equation, solved forward: from a true spectrum to that of its samples.

With b = t(θ)/θ from the days' weights, the resolvent of E is close to (z − bC)⁻¹, so

    θ = (1/N) Σ μ / (z − bμ),        g = (1/N) Σ 1 / (z − bμ).

Equal weights give b = 1 − q + qzg, which is the review's (3.9).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from eigenwatch.arrays import Array, Index
from eigenwatch.errors import InputError
from eigenwatch.rmt.weights import Complex, SampleWeights

# z = λ − iη closes in on the real axis by this factor, each solution starting the next.
_APPROACH = 5.0
_LAST_ETA = 1e-6  # relative to λ


@dataclass(frozen=True)
class Resolvent:
    """The solution just below the real axis, at each of some points."""

    z: Complex
    theta: Complex
    t: Complex

    @property
    def stieltjes(self) -> Complex:
        """g = Tr(z − E)⁻¹/N. Its imaginary part is π times the density."""
        return (1 + self.t) / self.z

    @property
    def zeta(self) -> Complex:
        """z/b: where the resolvent of C is read. The papers' m is 1/zeta."""
        return self.z * self.theta / self.t


class SampleLaw:
    """The eigenvalues and eigenvectors to expect of a sample, given the N true eigenvalues."""

    def __init__(self, population: ArrayLike, weights: SampleWeights) -> None:
        values = np.sort(np.asarray(population, dtype=np.float64), axis=None)
        if not (len(values) and values[0] > 0 and np.isfinite(values[-1])):
            raise InputError("A population spectrum must be finite, positive numbers.")
        self.population, self.weights = values, weights
        self.null_size = max(0, round(len(values) - weights.days_above(1e-6)))
        """How many eigenvalues of a sample are zero, or too small to tell from it."""
        # True eigenvalues much closer than the sampling error act as one.
        cells = np.round(np.log(values) * 2 * math.sqrt(weights.effective_days))
        _, starts, sizes = np.unique(cells, return_index=True, return_counts=True)
        self._atoms: Array = np.add.reduceat(values, starts) / sizes
        self._masses: Array = sizes / len(values)
        self._lowest = 1e-9 * values[0]

    def resolvent(self, points: ArrayLike) -> Resolvent:
        x = np.atleast_1d(np.asarray(points, dtype=np.float64))
        if not (x > 0).all():
            raise InputError("The sample spectrum is solved at positive points only.")
        n, first_moments = len(self.population), self._masses * self._atoms
        second_moments = first_moments * self._atoms
        first, last = np.maximum(x, first_moments.sum()), _LAST_ETA * x
        stages = math.ceil(math.log((first / last).max(), _APPROACH))
        theta = (1 / ((x - 1j * first)[:, None] - self._atoms)) @ first_moments
        for stage in range(stages + 1):
            z = x - 1j * first * (last / first) ** (stage / stages)
            for _ in range(100):
                t, slope = self.weights.t_transform(theta, n)
                b = t / theta
                poles = 1 / (z[:, None] - b[:, None] * self._atoms)
                feedback = (poles * poles) @ second_moments * (slope - b) / theta
                implied = poles @ first_moments
                step = (implied - theta) / (implied / theta - feedback)  # Newton on their ratio
                # Steps stay within the distance to the real axis, beyond which lie false roots.
                reach = np.abs(step) / theta.imag
                theta = theta + step / np.maximum(reach / 0.85, 1)
                if reach.max() < (1e-3 if stage == stages else 0.5):
                    break
        return Resolvent(z, theta, self.weights.t_transform(theta, n)[0])

    def density(self, points: ArrayLike) -> Array:
        """The density of the non-zero sample eigenvalues."""
        at = self.resolvent(points)
        return at.t.imag / (math.pi * at.z.real)

    def distribution(self, points: ArrayLike) -> Array:
        """The share of sample eigenvalues below each point, from the phase of det(z − E)."""
        at = self.resolvent(points)
        assets = np.angle(at.z[:, None] - (at.t / at.theta)[:, None] * self._atoms) @ self._masses
        days = self.weights.log_potential(at.theta, len(self.population))
        share: Array = 1 + (assets + (days + at.t).imag) / math.pi
        return share

    def eigenvalues(self, ranks: Index | None = None) -> Array:
        """The QuEST function: where each sample eigenvalue is expected, in ascending order."""
        n = len(self.population)
        ranks = np.arange(n) if ranks is None else ranks
        expected = np.zeros(len(ranks))
        live = ranks >= self.null_size
        targets = (ranks[live] + 0.5) / n
        highest = 2 * self.population[-1] * (1 + math.sqrt(n * self.weights.heaviest)) ** 2
        grid = np.r_[self._lowest, np.geomspace(0.02 * self._atoms[0], highest, 48)]
        shares = np.r_[self.null_size / n, self.distribution(grid[1:])]
        found = np.empty(len(targets))
        pending = np.arange(len(targets))
        for _ in range(20):  # false position, with a bisection beside it for steps and gaps
            order = np.argsort(grid)
            grid, shares = grid[order], shares[order]
            rising, logs = np.maximum.accumulate(shares), np.log(grid)
            found = np.exp(np.interp(targets, rising, logs))
            if not len(pending):
                break
            above = np.unique(np.searchsorted(rising, targets[pending]).clip(1, len(grid) - 1))
            trials = np.r_[found[pending], np.sqrt(grid[above - 1] * grid[above])]
            reached = self.distribution(trials)
            grid, shares = np.r_[grid, trials], np.r_[shares, reached]
            pending = pending[np.abs(reached[: len(pending)] - targets[pending]) * n > 0.05]
        expected[live] = found
        return expected

    def overlaps(self, values: Array) -> Array:
        """N·E⟨uᵢ, vₖ⟩² between the sample eigenvectors at `values` (rows) and the true ones.

        This is qμ / (λ|1 − μm|²) of (4.10), scaled so that each row has a mean of exactly one,
        which carries it to outliers and to any weights. A value of zero stands for the null space.
        """
        zeta = self.resolvent(np.maximum(values, self._lowest)).zeta
        distance = np.abs(zeta[:, None] - self.population)
        rows = np.where(values[:, None] > 0, self.population / distance, 1) / distance
        scaled: Array = rows / rows.mean(axis=1, keepdims=True)
        return scaled
