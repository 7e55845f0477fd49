"""Figures for plotly.js as plain dictionaries, in the page's one style."""

import base64
import html
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eigenwatch.arrays import Array

Spec = dict[str, Any]

BLUE, ORANGE, RED, GREY, INK = "#1f5c99", "#c9781c", "#b8322b", "#8a94a0", "#1c2530"
PALE_BLUE, PALE_GREY, GRID = "#a9c4de", "#c3cad2", "#eceff2"
SERIES = (BLUE, ORANGE, "#2a8a6f", "#8257a6", GREY, RED)
FAIR_BIAS = (0.8, 1.25)  # about two standard errors, for a few months of fat-tailed returns


def as_text(name: str) -> str:
    """plotly.js reads tags and entities in labels."""
    return html.escape(name, quote=False)


def packed(values: ArrayLike, dtype: str = "f4") -> Spec:
    """A typed array, which is smaller than JSON numbers and can hold NaN."""
    array = np.asarray(values).astype(f"<{dtype}")
    data = base64.b64encode(array.tobytes()).decode()
    return {"dtype": dtype, "bdata": data, "shape": ",".join(map(str, array.shape))}


def _points(values: Sequence[date] | Array) -> Spec | list[str]:
    if isinstance(values, np.ndarray):
        return packed(values) if len(values) else []
    return [day.isoformat() for day in values]


def line(
    name: str,
    x: Sequence[date] | Array,
    y: Array,
    color: str = BLUE,
    dash: str = "solid",
    **more: Any,
) -> Spec:
    style = {"color": color, "width": 1.6 if dash == "solid" else 1.2, "dash": dash}
    trace = {"name": as_text(name), "x": _points(x), "y": _points(y)}
    return trace | {"mode": "lines", "line": style} | more


def dots(
    name: str, x: Sequence[date] | Array, y: Array, color: str, size: float, **more: Any
) -> Spec:
    marker = {"color": color, "size": size}
    return line(name, x, y, mode="markers", marker=marker, cliponaxis=False) | more


def shade(color: str, **limits: Any) -> Spec:
    """A band across the plot, between `x0` and `x1` or between `y0` and `y1`."""
    across = "y" if "x0" in limits else "x"
    whole = {f"{across}ref": "paper", f"{across}0": 0, f"{across}1": 1}
    style = {"type": "rect", "layer": "below", "fillcolor": color, "line": {"width": 0}}
    return style | whole | limits


def axis(title: str = "", **more: Any) -> Spec:
    return {
        **({"title": {"text": title, "standoff": 8, "font": {"size": 12}}} if title else {}),
        "gridcolor": GRID,
        "linecolor": PALE_GREY,
        "zerolinecolor": PALE_GREY,
        "automargin": True,
        "ticklabelstandoff": 4,
        "fixedrange": True,  # so that a finger on a chart scrolls the page
        **more,
    }


def log_axis(title: str, values: Array) -> Spec:
    """Ticks at 1, 2 and 5, or at powers of ten alone where those would crowd."""
    low, high = np.log10(values.min()), np.log10(values.max())
    steps = (1, 2, 5) if high - low < 2.5 else (1,)
    ticks = [s * 10.0**power for power in range(int(low) - 1, int(high) + 2) for s in steps]
    labels = [f"{tick:g}" for tick in ticks]
    return axis(title, type="log", tickvals=ticks, ticktext=labels, hoverformat=".3~g")


def figure(traces: Sequence[Spec], x: Spec, y: Spec, **layout: Any) -> Spec:
    style = {
        "xaxis": x,
        "yaxis": y,
        # Wide enough as a rule, since plotly.js draws twice when it must widen one.
        "margin": {"l": 60, "r": 16, "t": 32, "b": 46 if "title" in x else 26},
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1.02,
            "yanchor": "bottom",
            "traceorder": "normal",
        },
        "hoverlabel": {"bgcolor": "white", "bordercolor": PALE_GREY, "namelength": -1}
        | {"font": {"color": INK}},
        "dragmode": False,
    }
    return {"data": list(traces), "layout": style | layout}


def through_time(traces: Sequence[Spec], y: Spec, x: Spec | None = None, **layout: Any) -> Spec:
    dates = axis(type="date", hoverformat="%-d %b %Y", showgrid=False, showline=True)
    dates["tickangle"] = 0
    return figure(traces, dates | (x or {}), y, **{"hovermode": "x unified"} | layout)


def bias_figure(traces: Sequence[Spec], biases: Sequence[Array]) -> Spec:
    """Realised over forecast volatility, against the band in which it is about right."""
    shown = np.concatenate([*biases, [0.5, 2.0]])
    shown = shown[np.isfinite(shown) & (shown > 0)]
    limits = np.log10([shown.min() / 1.05, shown.max() * 1.05]).tolist()
    y = log_axis("realised / forecast", shown) | {"range": limits, "hoverformat": ".2f"}
    band = shade("rgba(42,138,111,0.10)", y0=FAIR_BIAS[0], y1=FAIR_BIAS[1])
    return through_time(traces, y, shapes=[band])


def trailing_rms(values: Array, days: int) -> Array:
    """The root mean square of the last `days` values, passing over NaN; NaN until there are any."""
    result = np.full(len(values), np.nan)
    if len(values) >= days:
        known, window = np.isfinite(values), np.ones(days)
        squares = np.convolve(np.where(known, values, 0) ** 2, window, "valid")
        counts = np.convolve(known, window, "valid")
        np.divide(squares, counts, out=result[days - 1 :], where=counts > days / 2)
    roots: Array = np.sqrt(result)
    return roots
