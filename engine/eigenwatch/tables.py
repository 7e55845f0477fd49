"""Reads a days × assets table from numpy, pandas or polars, without importing the last two."""

import re
from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenwatch.arrays import Array, Index
from eigenwatch.errors import InputError

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def read_table(table: Any) -> tuple[Array, tuple[Hashable, ...]]:
    """The numbers, with NaN in the holes, and the column names (an array's are its positions).

    A frame's date column is no asset. Dates in it, or in a pandas index, put the rows in order.
    """
    names: tuple[Hashable, ...] | None = None
    if hasattr(table, "columns") and hasattr(table, "dtypes"):
        table, names = _frame_numbers(table)
    try:
        if np.iscomplexobj(table):
            raise TypeError("they are complex")
        numbers = np.ma.filled(np.asanyarray(table, dtype=np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"Returns must be a table of real numbers: {error}.") from None
    if numbers.ndim != 2 or not numbers.shape[1]:
        raise InputError(
            f"Returns need a row per day and a column per asset, not the shape {numbers.shape}."
        )
    return np.asarray(numbers), names or tuple(range(numbers.shape[1]))


def _frame_numbers(frame: Any) -> tuple[Array, tuple[Hashable, ...]]:
    is_pandas = hasattr(frame, "iloc")
    types = dict(zip(frame.columns, frame.dtypes, strict=True))
    if len(types) < len(frame.columns):
        repeated = Counter(frame.columns).most_common(1)[0][0]
        raise InputError(f"Asset {repeated!r} has two columns. Keep one.")
    dated = [
        name
        for name, dtype in types.items()
        if (dtype.kind == "M" if is_pandas else dtype.is_temporal())
        or (str(name).lower() == "date" and "float" not in str(dtype).lower())
    ]
    names = tuple(name for name in types if name not in dated)
    assets = frame.drop(columns=dated) if is_pandas else frame.drop(dated)
    for name in names:
        if not (types[name].kind in "fiu" if is_pandas else types[name].is_numeric()):
            assets = _with_text_as_numbers(assets, name, is_pandas)
    if is_pandas:
        numbers = assets.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        numbers = assets.to_numpy().astype(np.float64, copy=False)

    if dated or is_pandas:
        order = _date_order(np.asarray(frame[dated[0]] if dated else frame.index))
        numbers = numbers if (np.diff(order) == 1).all() else numbers[order]
    return numbers, names


def _date_order(labels: NDArray[Any]) -> Index:
    """The rows from oldest to newest, or as they stand if their labels are not plainly dates."""
    if labels.dtype.kind == "M" or all(_ISO_DATE.match(str(label)) for label in labels):
        return np.argsort(labels, kind="stable")
    return np.arange(len(labels))


def _with_text_as_numbers(frame: Any, name: Hashable, is_pandas: bool) -> Any:
    """A column that starts with holes is often typed as text or as objects."""
    try:
        numbers = np.array(frame[name].to_list(), dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(
            f"Column {name!r} does not hold numbers. Give one column of returns per asset."
        ) from None
    if is_pandas:
        frame[name] = numbers
        return frame
    return frame.with_columns(**{str(name): numbers})
