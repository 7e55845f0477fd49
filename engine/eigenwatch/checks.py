"""Refuses input that no market could have produced."""

from collections import Counter
from collections.abc import Sequence
from datetime import date

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError

MAX_ASSETS = 10_000
MAX_RETURN = 1e30  # far past any bad print, and short of overflow when squared and summed


def check_names(day: date, assets: Sequence[str]) -> None:
    for asset in assets:
        if not isinstance(asset, str) or not asset:
            raise InputError(f"{day}: asset names must be non-empty text, not {asset!r}.")
    if len(set(assets)) < len(assets):
        [(repeated, _)] = Counter(assets).most_common(1)
        raise InputError(f"{day}: {repeated} appears more than once. Give one return per asset.")


def check_size(day: date, count: int) -> None:
    if count > MAX_ASSETS:
        raise InputError(
            f"{day}: {count:,} assets would be live at once, and the limit is {MAX_ASSETS:,}. "
            "Split the universe."
        )


def check_returns(days: Sequence[date], assets: Sequence[str], returns: Array) -> None:
    """`returns` is days × assets, with NaN where there is none."""
    impossible = (returns < -1) | (returns > MAX_RETURN)
    if impossible.any():
        row, column = np.argwhere(impossible)[0]
        value = returns[row, column]
        cause = "is below -100%" if -np.inf < value < -1 else "is not a possible return"
        raise InputError(
            f"{days[row]}: the return of {assets[column]}, {value:g}, {cause}. "
            "Give simple returns as fractions (0.01 is 1%), and leave out those you lack."
        )
