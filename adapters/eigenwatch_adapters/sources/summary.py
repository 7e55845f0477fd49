"""What a reading looks like to someone checking it: its extent, holes and suspicious values."""

from typing import Any

import numpy as np

from eigenwatch.arrays import Index, Mask
from eigenwatch_adapters.sources.feed import Delivery
from eigenwatch_adapters.sources.files import days_with_returns
from eigenwatch_adapters.sources.panel import Panel

_LARGE_MOVE = 0.4  # up; the move down that undoes it is as suspicious
_FROZEN_DAYS = 10
_LISTED = 10


def summarise(delivery: Delivery) -> dict[str, Any]:
    """Plain data, ready for JSON. Lists of findings hold the worst few."""
    panel = days_with_returns(delivery)
    has_return = ~np.isnan(panel.returns)
    quoted = has_return if panel.closes is None else ~np.isnan(panel.closes)
    started = np.logical_or.accumulate(quoted, axis=0)
    goes_on = np.logical_or.accumulate(quoted[::-1], axis=0)[::-1]
    holes = np.count_nonzero(started & goes_on & ~quoted, axis=0)
    large = (panel.returns > _LARGE_MOVE) | (panel.returns < 1 / (1 + _LARGE_MOVE) - 1)
    days = delivery.panel.days
    return {
        "layout": delivery.layout,
        "kind": delivery.kind,
        "notes": list(delivery.notes[1:]),
        "assets": list(panel.assets),
        "days": len(days),
        "first_day": days[0].isoformat(),
        "last_day": days[-1].isoformat(),
        "returns": int(np.count_nonzero(has_return)),
        "start_late": _names(panel, ~started[:1].any(axis=0) & quoted.any(axis=0)),
        "end_early": _names(panel, ~goes_on[-1:].any(axis=0) & quoted.any(axis=0)),
        "without_returns": _names(panel, ~has_return.any(axis=0)),
        "holes": int(holes.sum()),
        "most_holes": _worst(panel, holes, 1),
        "large_moves": int(np.count_nonzero(large)),
        "largest_moves": _largest(panel, large),
        "frozen": _worst(panel, _longest_runs(panel.returns == 0), _FROZEN_DAYS),
    }


def _names(panel: Panel, which: Mask | np.bool_) -> list[str]:
    return [panel.assets[column] for column in np.flatnonzero(which)]


def _worst(panel: Panel, counts: Index, at_least: int) -> dict[str, int]:
    order = np.argsort(-counts, kind="stable")[:_LISTED]
    return {panel.assets[i]: int(counts[i]) for i in order if counts[i] >= at_least}


def _largest(panel: Panel, large: Mask) -> list[dict[str, Any]]:
    cells, moves = np.argwhere(large), panel.returns[large]
    order = np.argsort(-np.abs(np.log(np.maximum(1 + moves, 1e-9))), kind="stable")[:_LISTED]
    return [
        {"day": panel.days[row].isoformat(), "asset": panel.assets[column], "return": float(move)}
        for (row, column), move in zip(cells[order], moves[order], strict=True)
    ]


def _longest_runs(flags: Mask) -> Index:
    run, longest = np.zeros((2, flags.shape[1]), np.intp)
    for row in flags:
        run = (run + 1) * row
        np.maximum(longest, run, out=longest)
    return np.asarray(longest)
