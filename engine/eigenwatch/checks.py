"""Refuses input that no market could have produced."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from numbers import Real
from typing import Any

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError

MAX_ASSETS = 10_000
MAX_RETURN = 1e30  # far past any bad print, and short of overflow when squared and summed


def check_day(day: date, last_day: date | None) -> date:
    if not isinstance(day, date):
        raise InputError(f"A day must be a datetime.date, not {day!r}.")
    if isinstance(day, datetime):
        day = day.date()
    if last_day is not None and day <= last_day:
        raise InputError(
            f"{day} is out of order: the engine has already seen {last_day}. "
            "Give each day once, the oldest first."
        )
    return day


def named_returns(
    day: date, returns: Any, assets: Sequence[str] | None
) -> tuple[tuple[str, ...], Array]:
    """One day's names and checked values, from a mapping or from an array beside its names."""
    if isinstance(returns, Mapping) or hasattr(returns, "items"):  # a pandas Series too
        if assets is not None and list(assets) != list(returns.keys()):
            raise InputError(f"{day}: these returns carry their own names, so leave out `assets`.")
        assets = returns.keys()
        returns = list(returns.values()) if isinstance(returns, Mapping) else returns
    elif assets is None:
        raise InputError(f"{day}: an array of returns needs its names. Pass `assets=`.")
    names = tuple(assets)
    try:
        values = np.asarray(returns, dtype=np.float64)
    except (TypeError, ValueError):
        given = zip(names, returns, strict=False)
        odd = next((f"{n} ({v!r})" for n, v in given if not isinstance(v, Real | None)), "an asset")
        raise InputError(f"{day}: the return of {odd} is not a number.") from None
    if values.shape != (len(names),):
        raise InputError(
            f"{day}: {len(names)} assets were named, but the returns have shape {values.shape}."
        )
    if not np.vdot(values, values) < 1:  # otherwise every value is between -1 and 1
        check_returns([day], names, values[None, :])
    return names, values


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
