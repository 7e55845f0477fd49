"""Cleanings and snapshots as stored bytes, and back."""

from typing import Any

import numpy as np

from eigenwatch.arrays import Array, read_only
from eigenwatch.snapshot import Cleaning, Snapshot
from eigenwatch_adapters.store.packing import digest, pack, pack_arrays, unpack


def pack_cleaning(cleaning: Cleaning, universe: str) -> tuple[str, bytes, bytes]:
    """The cleaning's id, everything but its matrix, and the matrix's lower triangle by rows."""
    rows = cleaning.correlation.T if np.isfortran(cleaning.correlation) else cleaning.correlation
    matrix = pack(np.concatenate([row[: index + 1] for index, row in enumerate(rows)]))
    summary = pack(
        {
            "day": cleaning.day,
            "raw_eigenvalues": cleaning.raw_eigenvalues,
            "eigenvalues": cleaning.eigenvalues,
            "modes": np.ascontiguousarray(cleaning.modes),  # so that equal numbers give equal bytes
            "effective_q": cleaning.effective_q,
            "factors": cleaning.factors,
            "condition_number": cleaning.condition_number,
        }
    )
    return cleaning_id(universe, summary, matrix), summary, matrix


def cleaning_id(universe: str, summary: bytes, matrix: bytes) -> str:
    # The matrix enters by its checksum, which saves a second pass over it.
    return digest(universe.encode() + summary + matrix[-4:])


def unpack_cleaning(assets: tuple[str, ...], summary: bytes, matrix: bytes, what: str) -> Cleaning:
    correlation = _symmetric(unpack(matrix, what), len(assets))
    return Cleaning(assets=assets, correlation=correlation, **unpack(summary, what))


def _symmetric(triangle: Array, size: int) -> Array:
    matrix = np.empty((size, size), triangle.dtype)
    lower = np.tri(size, dtype=bool)
    matrix[lower] = matrix.T[lower] = triangle
    return read_only(matrix)


def snapshot_digest(cleaning: str, data: bytes) -> str:
    return digest(cleaning.encode() + data)


def snapshot_row(snapshot: Snapshot, cleaning: str) -> dict[str, Any]:
    data = pack_arrays(scale=snapshot.scale, common=snapshot.common)
    return {
        "day": snapshot.as_of,
        "model": snapshot.model,
        "assets": len(snapshot.assets),
        "mean_volatility": float(snapshot.volatility.sum()) / len(snapshot.assets),
        **vars(snapshot.health),
        "cleaning": cleaning,
        "digest": snapshot_digest(cleaning, data),
        "data": data,
    }


def snapshot_parts(row: Any) -> dict[str, Any]:
    """The fields of a snapshot that change daily. SQLite stores NaN as NULL."""
    scalars = {name: getattr(row, name) for name in ("coverage", "recent_bias")}
    parts = {name: np.nan if value is None else value for name, value in scalars.items()}
    return parts | dict(unpack(row.data, f"snapshot of {row.day}"))
