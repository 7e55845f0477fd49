"""What a model publishes: a cleaning now and then, and a forecast every day."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import numpy as np

from eigenwatch.arrays import Array, read_only

MODES = 10


@dataclass(frozen=True, eq=False)
class Cleaning:
    """A cleaned correlation matrix, and the spectra that it came from.

    For a model that splits off the market, it is the correlation of what is left.
    """

    day: date
    assets: tuple[str, ...]
    correlation: Array
    raw_eigenvalues: Array  # ascending
    eigenvalues: Array  # cleaned, in the order of the raw ones
    modes: Array  # assets × up to ten top eigenvectors, the largest first
    effective_q: float  # assets per effective day of history
    factors: int  # eigenvalues above the noise band
    condition_number: float


@dataclass(frozen=True)
class Health:
    """How far a snapshot can be trusted."""

    effective_q: float
    factors: int
    condition_number: float
    coverage: float  # share of the assets that had a return on the day
    recent_bias: float  # realised over forecast volatility lately; 1 is right


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A model's forecast, made at the close of `as_of`, for the next day's returns.

        covariance = diag(scale) · cleaning.correlation · diag(scale) + common' · common

    Only `scale` and `common` change between cleanings. Units are daily; arrays are read-only.
    """

    model: str
    as_of: date
    cleaning: Cleaning
    scale: Array
    common: Array  # a few rows × assets; often none
    coverage: float
    recent_bias: float
    sample: Callable[[], Array] = field(repr=False)

    @property
    def assets(self) -> tuple[str, ...]:
        return self.cleaning.assets

    @cached_property
    def covariance(self) -> Array:
        matrix = np.outer(self.scale, self.scale)
        matrix *= self.cleaning.correlation
        if len(self.common):
            matrix += self.common.T @ self.common
        return read_only(matrix)

    @cached_property
    def volatility(self) -> Array:
        return read_only(np.sqrt(self.scale**2 + (self.common**2).sum(axis=0)))

    @cached_property
    def correlation(self) -> Array:
        matrix = self.covariance / np.outer(self.volatility, self.volatility)
        np.fill_diagonal(matrix, 1.0)
        return read_only(matrix)

    @cached_property
    def sample_covariance(self) -> Array:
        """The model's matrix before cleaning, as of the same day."""
        return read_only(self.sample())

    @cached_property
    def modes(self) -> tuple[Array, Array]:
        """The top eigenvalues of `correlation`, the largest first, and their vectors as columns.

        They are sought near the cleaning's modes, which spares a full eigendecomposition.
        """
        own = self.cleaning.modes * self.scale[:, None]
        guess = np.hstack([self.common.T, own]) / self.volatility[:, None]
        basis = np.linalg.qr(np.hstack([guess, self.correlation @ guess]))[0]
        values, rotation = np.linalg.eigh(basis.T @ self.correlation @ basis)
        vectors = basis @ rotation[:, ::-1][:, :MODES]
        vectors *= np.where(vectors.sum(axis=0) < 0, -1, 1)
        return read_only(values[::-1][:MODES]), read_only(vectors)

    @property
    def health(self) -> Health:
        cleaning = self.cleaning
        return Health(
            cleaning.effective_q,
            cleaning.factors,
            cleaning.condition_number,
            self.coverage,
            self.recent_bias,
        )

    def times(self, weights: Array) -> Array:
        """`covariance @ weights` for one book, without forming the matrix."""
        own = self.scale * (self.cleaning.correlation @ (self.scale * weights))
        return own + (self.common @ weights) @ self.common
