"""Small files, and a reading of them that is easy to compare."""

import numpy as np

from eigenwatch_adapters.sources.files import read_returns
from eigenwatch_adapters.sources.options import ReadOptions


def write(folder, content, name="data.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(folder, content, name="data.csv", **options):
    return read_returns(write(folder, content, name), ReadOptions(**options))


def weekdays(count, start="2024-01-02"):
    return np.busday_offset(start, np.arange(count)).tolist()


def table(days, assets, values, spec=""):
    """Wide CSV text, with empty cells for NaN."""
    rows = [
        [str(day), *("" if np.isnan(value) else format(value, spec) for value in row)]
        for day, row in zip(days, np.asarray(values, float).tolist(), strict=True)
    ]
    return "".join(",".join(row) + "\n" for row in [["date", *assets], *rows])


def random_returns(days, assets, seed=0):
    return np.random.default_rng(seed).normal(0, 0.015, (days, assets))


def random_prices(days, assets, seed=0):
    return 100 * np.cumprod(1 + random_returns(days, assets, seed), axis=0)
