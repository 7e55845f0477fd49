"""One named model: its moments, its last cleaning and its daily forecast."""

from dataclasses import asdict
from datetime import date

import numpy as np

from eigenwatch.arrays import Array, Index, read_only
from eigenwatch.estimation.moments import ExponentialMoments, Moments, RollingMoments
from eigenwatch.estimation.settings import ModelConfig
from eigenwatch.estimation.universe import Move
from eigenwatch.rmt import clean_matrix
from eigenwatch.snapshot import Cleaning, Snapshot
from eigenwatch.state import State


class Model:
    def __init__(self, name: str, config: ModelConfig) -> None:
        self.name, self.config = name, config
        self.moments: Moments = (
            RollingMoments(config.window)
            if config.window
            else ExponentialMoments(config.half_lives, config.cleaner == "cv")
        )
        self.cleaning: Cleaning | None = None
        self.members: Index = np.zeros(0, dtype=np.intp)
        self.scale = np.zeros(0)

    def move(self, move: Move) -> None:
        self.moments.move(move)
        self.members = np.flatnonzero(np.isin(move.source, self.members))

    def update(self, returns: Array, surprises: Array) -> None:
        self.moments.add(surprises if self.config.standardise else returns)

    @staticmethod
    def _sample(moments: Moments, members: Index) -> Array:
        triangle, seen = moments.mean()
        matrix = (triangle + np.tril(triangle, -1).T)[np.ix_(members, members)]
        seen = np.sqrt(np.maximum(seen[members], 1e-12))
        return matrix / np.outer(seen, seen)

    def clean(self, day: date, assets: tuple[str, ...], members: Index) -> Cleaning:
        matrix = self._sample(self.moments, members)
        scale = np.sqrt(matrix.diagonal())
        self.scale = scale = np.where(scale > 0, scale, scale.max())
        matrix /= np.outer(scale, scale)
        np.fill_diagonal(matrix, 1.0)
        weights, rows = self.moments.weights(1.0), None
        if self.config.cleaner == "cv":
            x, w = self.moments.weighted_rows()
            rows = np.nan_to_num(x[:, members]) / scale, w
        cleaned = clean_matrix(matrix, weights, self.config.cleaner, rows)
        self.members = members
        self.cleaning = Cleaning(
            day,
            tuple(assets[i] for i in members),
            read_only(cleaned.correlation),
            cleaned.raw_eigenvalues,
            cleaned.eigenvalues,
            cleaned.eigenvectors[:, :-11:-1].copy(),
            len(members) / weights.effective_days,
            cleaned.factors,
            float(cleaned.eigenvalues.max() / cleaned.eigenvalues.min()),
        )
        return self.cleaning

    def snapshot(self, day: date, volatility: Array, coverage: float) -> Snapshot:
        assert self.cleaning is not None
        moments, members = self.moments.frozen(), self.members
        scale = volatility[members] if self.config.standardise else self.scale
        unit = scale if self.config.standardise else np.ones(len(scale))
        return Snapshot(
            self.name,
            day,
            self.cleaning,
            scale,
            np.zeros((0, len(scale))),
            coverage,
            1.0,
            lambda: self._sample(moments, members) * np.outer(unit, unit),
        )

    def state(self) -> State:
        return {
            "moments": self.moments.state(),
            "cleaning": self.cleaning and asdict(self.cleaning),
            "members": self.members,
            "scale": self.scale,
        }

    def restore(self, state: State) -> None:
        self.moments.restore(state["moments"])
        self.members, self.scale = state["members"], state["scale"]
        if stored := state["cleaning"]:
            self.cleaning = Cleaning(**stored | {"assets": tuple(stored["assets"])})
