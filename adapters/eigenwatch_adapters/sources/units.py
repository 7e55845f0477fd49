"""Decides whether numbers are prices, returns or percent, and how finely they are quoted."""

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch.errors import InputError
from eigenwatch_adapters.sources import headers
from eigenwatch_adapters.sources.layouts import Quotes
from eigenwatch_adapters.sources.options import Kind

_SAMPLE_CELLS = 100_000
_LARGEST_USUAL_MOVE = 0.1  # as a fraction; the usual move of a stock is 0.02, or 2 in percent
_STATE_KIND = "Say what the numbers are with --kind prices, returns, log-returns or percent."
_TRUST = "or give --trust-units if the moves are real"


def sample_rows(values: Array) -> Array:
    """Evenly spread rows, few enough that judging a large table costs no more than a small one."""
    return values[:: max(1, min(values.size // _SAMPLE_CELLS, len(values) // 64))]


def moves_in(values: Array) -> Array:
    sample = sample_rows(values)
    moves: Array = sample[np.abs(sample) > 0]
    return moves


def usual_move(moves: Array) -> float:
    """The upper quartile in size: bad prints, zeros and a few bonds do not shift it."""
    return float(np.quantile(np.abs(moves), 0.75, method="nearest")) if len(moves) else 0.0


def declared_kind(quotes: Quotes) -> tuple[Kind, str] | None:
    """What the table says of itself, and where."""
    field = headers.word(quotes.field or "")
    if quotes.percent:
        return "percent", "they have percent signs"
    if quotes.currency:
        return "prices", "they have currency signs"
    kind: Kind
    if field in headers.PRICE_WORDS:
        kind = "prices"
    elif field in headers.LOG_WORDS:
        kind = "log-returns"
    elif "%" in (quotes.field or "") or field.endswith(("pct", "percent")):
        kind = "percent"
    else:
        return None
    return kind, f"the column is called {quotes.field}"


def infer_kind(
    source: str, assets: tuple[str, ...], values: Array, is_return: bool
) -> tuple[Kind, str]:
    """The kind that the numbers leave no doubt about, and why. `is_return`: the header says so."""
    moves = moves_in(values)
    size, signed = usual_move(moves), len(moves) > 0 and np.mean(moves < 0) > 0.02
    if not signed and not is_return:
        step = _usual_step(values)
        if size > _LARGEST_USUAL_MOVE and _look_like_prices(source, values, size, step):
            _refuse_volumes(source, assets, values)
            return "prices", "they are positive and change little from day to day"
        if size > _LARGEST_USUAL_MOVE or (step is not None and 0 < step < 0.05):
            raise InputError(f"{source}: the numbers could be prices or returns. {_STATE_KIND}")
    if size > _LARGEST_USUAL_MOVE:
        raise InputError(
            f"{source}: values near {size:.3g} are too large for daily returns as fractions, and "
            "may be percent. Say which with --kind percent or --kind returns."
        )
    sample = np.abs(sample_rows(values))
    counts = np.count_nonzero(sample > 0, axis=0)
    large = np.count_nonzero(sample > 0.3, axis=0)
    for column in np.flatnonzero((large > 0.5 * counts) & (large >= 3))[:1]:
        raise InputError(
            f"{source}: {assets[column]} is too large for daily returns, unlike the other columns. "
            "Remove it if it is in other units, or give --kind returns."
        )
    return "returns", "they are small fractions; give --kind log-returns if they are logarithms"


def _usual_step(values: Array) -> float | None:
    """The median relative change from one row to the next."""
    stride = max(1, values.size // _SAMPLE_CELLS)
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = np.abs(np.log(values[1::stride] / values[:-1:stride]))
    steps = steps[np.isfinite(steps)]
    return float(np.median(steps)) if len(steps) else None


def _look_like_prices(source: str, values: Array, size: float, step: float | None) -> bool:
    if step is None:
        return size > 10
    # Prices wander away from their level; one plus a return keeps coming back to it.
    if len(values) >= 10 and 0.9 < size < 1.1 and 0.8 * usual_move(moves_in(values - 1)) < 2 * step:
        raise InputError(
            f"{source}: the numbers hover around 1 like gross returns. Subtract 1 from them, or "
            "give --kind prices."
        )
    return step < 0.15


def _refuse_volumes(source: str, assets: tuple[str, ...], values: Array) -> None:
    """A column of large numbers that leap about is no price, whatever its header says."""
    recent = values[-100:]
    for column in np.flatnonzero(np.count_nonzero(recent > 1000, axis=0) >= 10):
        ratios = recent[1:, column] / np.maximum(recent[:-1, column], 1)
        if np.mean(np.abs(ratios - 1) > 0.15) > 0.3:
            raise InputError(
                f"{source}: {assets[column]} moves like a volume, not a price. Name the closes "
                "with --value-column, or give --kind prices if every column holds prices."
            )


def check_kind(quotes: Quotes, kind: Kind, reason: str) -> None:
    """Stops a table whose signs or header contradict the kind that it is to be read as."""
    field, moves = headers.word(quotes.field or ""), moves_in(quotes.values)
    negative = np.count_nonzero(moves < 0)
    if kind == "prices":
        objections = {
            "they have percent signs": quotes.percent,
            f"the column is called {quotes.field}": field in headers.RETURN_WORDS,
            "many are negative": negative > 0.1 * len(moves),
        }
    else:
        objections = {
            "they have currency signs": quotes.currency,
            "none is negative": not negative and len(moves) >= 100 and usual_move(moves) > 1,
            f"the column is called {quotes.field}": field in headers.LOG_WORDS
            and kind == "returns",
        }
    for objection in filter(objections.get, objections):
        raise InputError(
            f"{quotes.source}: the numbers are to be read as {kind} ({reason}), but {objection}. "
            "Give a file in the same units, or the right --kind."
        )


def check_size(source: str, moves: Array, kind: Kind, reason: str, usual: float | None) -> None:
    """Stops returns that are out of all proportion to the feed's `usual` move, as fractions."""
    size = usual_move(moves)
    too_large = size > (min(20 * usual, 0.5) if usual else 0.5) and size > 0.05
    # Only percent can be mistaken for something smaller, and a quiet asset or two proves nothing.
    too_small = usual and kind == "percent" and len(moves) >= 3 and size < usual / 15
    if too_large or too_small:
        against = f", against {usual:.2%} in the rest of the feed" if usual else ""
        raise InputError(
            f"{source}: read as {kind} ({reason}), the usual daily move is {size:.3%}{against}. "
            f"The file seems to be in other units: give the right --kind, {_TRUST}."
        )


def check_price_jumps(source: str, days: tuple[object, ...], returns: Array) -> None:
    """Stops prices that nearly all jump at once, as from pounds to pence."""
    counts = np.count_nonzero(~np.isnan(returns), axis=1)
    jumps = np.count_nonzero((returns > 4) | (returns < -0.8), axis=1)
    # One asset's jump inside a history is a bad print, which the engine handles.
    judged = counts >= 3
    judged[np.argmax(counts > 0)] = True
    for row in np.flatnonzero(judged & (jumps > counts / 2))[:1]:
        raise InputError(
            f"{source}: on {days[row]} most prices change more than fivefold, so they seem to be "
            f"in other units. Give a file in the same units, {_TRUST}."
        )


def ticks(values: Array) -> Array:
    """The last decimal place that most of each column's values need, such as 0.01."""
    sample = sample_rows(values)
    found = np.zeros(values.shape[1])
    half = np.count_nonzero(np.abs(sample) > 0, axis=0) / 2
    for decimals in range(7, 1, -1):
        # The margin lets a decimal that was stored in float32 count as round.
        error = np.abs(sample - sample.round(decimals))
        margin = np.minimum(1e-7 * np.abs(sample), 0.1 * 10.0**-decimals)
        found[np.count_nonzero(error < margin, axis=0) > half] = 10.0**-decimals
    return found
