"""Matches named positions to a model's assets."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from eigenwatch.arrays import Array, Index
from eigenwatch.errors import InputError

UNCLASSIFIED = "Unclassified"  # the sector of an asset that has none
_MOST_LEVERAGE = 50
_LARGEST = 1e30  # past any amount of money, and short of overflow when squared


class UnknownAssetsError(InputError):
    def __init__(self, assets: Sequence[str], owner: str, remedy: str) -> None:
        super().__init__(f"The model has no forecast for {listed(assets)}, in {owner}. {remedy}")
        self.assets = tuple(assets)


@dataclass(frozen=True, eq=False)
class Matched:
    names: tuple[str, ...]  # as given, without cash and empty positions
    rows: Index  # in the model, of each name or its proxy
    sizes: Array
    cash: float
    exposure: Array  # by the model's assets


def match(
    positions: Mapping[str, float],
    assets: Sequence[str],
    proxies: Mapping[str, str] | None = None,
    *,
    owner: str = "the positions",
    remedy: str = "Check the spelling, or name an asset that it has as a proxy.",
) -> Matched:
    """A proxy stands in only for a name that the model lacks."""
    if unusable := [name for name, size in positions.items() if not abs(size) < _LARGEST]:
        raise InputError(f"Give a weight or an amount for {listed(unusable)}, in {owner}.")
    proxies = proxies or {}
    row_of = {asset: row for row, asset in enumerate(assets)}
    rows: dict[str, int] = {}
    cash, unknown = 0.0, []
    for name, size in positions.items():
        if not size:
            continue
        # CASH is also a ticker, so the model's own assets come first.
        if (row := row_of.get(name if name in row_of else proxies.get(name, name))) is not None:
            rows[name] = row
        elif proxies.get(name, name).casefold() == "cash":
            cash += size
        else:
            unknown.append(f"{proxies[name]} (the proxy of {name})" if name in proxies else name)
    if unknown:
        raise UnknownAssetsError(unknown, owner, remedy)
    index = np.fromiter(rows.values(), np.intp, len(rows))
    sizes = np.array([positions[name] for name in rows], dtype=np.float64)
    exposure = np.bincount(index, sizes, len(assets)).astype(np.float64)
    return Matched(tuple(rows), index, sizes, cash, exposure)


def check_weights(weights: Mapping[str, float], owner: str, remedy: str) -> None:
    """Refuses percent or money that was given as fractions of the book."""
    if (gross := sum(map(abs, weights.values()))) > _MOST_LEVERAGE:
        raise InputError(f"The weights in {owner} add up to {gross:,.0f}, ignoring signs. {remedy}")


def as_weights(amounts: Mapping[str, float], owner: str = "the holdings") -> dict[str, float]:
    """Each amount's share of the total, cash included."""
    total = math.fsum(amounts.values())
    if not total > 1e-9 * math.fsum(map(abs, amounts.values())):
        raise InputError(
            f"The amounts in {owner} must add up to more than zero. "
            "Add a row named cash, so that they add up to the book's value."
        )
    return {name: amount / total for name, amount in amounts.items()}


def listed(names: Iterable[str], most: int = 20) -> str:
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if every[most:] else "")
