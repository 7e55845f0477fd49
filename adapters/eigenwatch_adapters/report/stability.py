"""Has the structure moved? The monitor's readings, its episodes and their evidence."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import numpy as np

from eigenwatch.arrays import Array
from eigenwatch_adapters.report import figures
from eigenwatch_adapters.report.blocks import (
    Answer,
    Bar,
    Bars,
    Block,
    Chart,
    Fold,
    Section,
    Text,
    Tone,
    spoken,
)
from eigenwatch_adapters.report.figures import BLUE, GREY, PALE_GREY, RED, Spec
from eigenwatch_adapters.report.scene import CHARTED, Scene
from eigenwatch_adapters.store.records import StoredAlert
from eigenwatch_adapters.wording import counted

_QUESTION = "Has the structure moved?"
_EVENTS = {
    "market_rotation": "The market mode rotated",
    "subspace_drift": "The top modes drifted",
    "regrouping": "Assets changed groups",
    "fleeting_mode": "A new mode appeared",
    "market_share": "The market's share of variance jumped",
}
_UNFOLDED = 4
_STALE_AFTER = 10  # trading days without a reading


def answer(scene: Scene) -> Answer:
    if reason := _why_unread(scene):
        return Answer(_QUESTION, reason[0], "neutral", [reason[1]], "stability")
    alerts, (scores, _) = scene.alerts_of("stability"), _highest_scores(scene)
    threshold = scene.stability.values["threshold"][-1]
    reading = f"The latest score is {scores[-1]:.1f}; alerts start at {threshold:.1f}."
    if not alerts:
        return Answer(_QUESTION, "No", "good", ["No alert so far.", reading], "stability")
    last = alerts[-1]
    if last.closed:
        past = f"{_title(last)} on {spoken(last.day)}; that ended on {spoken(last.closed)}."
        return Answer(_QUESTION, "Not lately", "good", [past, reading], "stability")
    lines = [f"{_title(last)}, led by {', '.join(last.assets[:3])}.", reading]
    return Answer(_QUESTION, f"Yes, flagged on {spoken(last.day)}", _tone(last), lines, "stability")


def section(scene: Scene) -> Section:
    reason = _why_unread(scene)
    blocks: list[Block] = [Text(reason[1])] if reason else []
    if scene.stability.days:
        blocks += [_timeline(scene), _market_share(scene)]
    folds = [
        _evidence(alert, scene.config.sectors) for alert in reversed(scene.alerts_of("stability"))
    ]
    blocks += folds[:_UNFOLDED]
    if earlier := folds[_UNFOLDED:]:
        blocks.append(Fold(counted(len(earlier), "earlier alert"), earlier))
    return Section("stability", "Stability", blocks)


def _why_unread(scene: Scene) -> tuple[str, str] | None:
    if not scene.config.stability.enabled:
        return "Not monitored", "Set enabled = true under [stability] in the config."
    if not scene.stability.days:
        return "Too early to say", (
            "The monitor needs two assets or more, and about 150 trading days to learn what is "
            f"usual. It has had {len(scene.days):,}."
        )
    if (last := scene.stability.days[-1]) < scene.days[-_STALE_AFTER:][0]:
        return "Cannot say", f"Too few assets have had enough returns since {spoken(last)}."
    return None


def _title(alert: StoredAlert) -> str:
    return _EVENTS.get(alert.kind.removeprefix("stability."), alert.kind)


def _tone(alert: StoredAlert) -> Tone:
    return "bad" if alert.severity == "critical" else "watch"


def _highest_scores(scene: Scene) -> tuple[Array, list[str]]:
    """At each reading, the highest of the monitor's scores, and which it is."""
    names = [name for name in _EVENTS if name in scene.stability.values]
    table = np.nan_to_num([scene.stability.values[name] for name in names], nan=-np.inf)
    return table.max(axis=0), [names[row].replace("_", " ") for row in table.argmax(axis=0)]


def _history(scene: Scene, traces: list[Spec], y: Spec) -> Spec:
    """Opens on the last few years, with the episodes shaded. Buttons reach further back."""
    first = scene.stability.days[0]
    start = max(first, scene.day - CHARTED)
    x: Spec = {"range": [str(start), str(scene.day + (scene.day - start) / 60 + timedelta(1))]}
    if first < scene.day - CHARTED:
        spans = [{"count": n, "step": "year", "label": f"{n} years"} for n in (3, 10)]
        buttons = [*spans, {"step": "all", "label": "all"}]
        x["rangeselector"] = {"buttons": buttons, "x": 1, "xanchor": "right", "y": -0.2}
        x["rangeselector"] |= {"yanchor": "top", "bgcolor": figures.GRID}
    episodes = [
        figures.shade(
            "rgba(184,50,43,0.11)" if alert.severity == "critical" else "rgba(201,120,28,0.13)",
            x0=str(alert.day),
            x1=str(alert.closed or scene.day),
        )
        for alert in scene.alerts_of("stability")
    ]
    return figures.through_time(traces, y, x, shapes=episodes, showlegend=True)


def _timeline(scene: Scene) -> Chart:
    days, (scores, names) = scene.stability.days, _highest_scores(scene)
    alerts = scene.alerts_of("stability")
    opened = [alert.day for alert in alerts]
    traces = [
        figures.line("Score", days, scores, text=names, hovertemplate="%{y:.1f} (%{text})"),
        figures.line("Threshold", days, scene.stability.values["threshold"], GREY, "dot"),
        figures.dots(
            "Alert",
            opened,
            np.array([alert.evidence["score"] for alert in alerts]),
            RED,
            8,
            cliponaxis=True,
            customdata=[_anchor(alert) for alert in alerts],
            text=[_title(alert) for alert in alerts],
            hovertemplate="%{text}",
        ),
    ]
    y = figures.axis("standard deviations", hoverformat=".1f", rangemode="tozero")
    return Chart(
        "How unusual the correlations are",
        "A score above the threshold opens an alert, and the shading lasts until it ends.",
        _history(scene, traces, y),
    )


def _market_share(scene: Scene) -> Chart:
    shares = scene.stability.values["share_of_variance"]
    y = figures.axis("share of variance", tickformat=".0%", rangemode="tozero")
    return Chart(
        "How much moves as one",
        "The higher the market mode's share, the less diversification helps.",
        _history(scene, [figures.line("Market mode", scene.stability.days, shares)], y),
    )


def _anchor(alert: StoredAlert) -> str:
    return f"alert-{alert.id}"


def _evidence(alert: StoredAlert, sectors: Mapping[str, str]) -> Fold:
    ending = f"to {spoken(alert.closed)}" if alert.closed else "and still open"
    return Fold(
        _title(alert),
        [Text(alert.message), _overlaps(alert.evidence), _movers(alert.evidence, sectors)],
        f"{alert.severity.capitalize()}, {spoken(alert.day)} {ending}",
        "neutral" if alert.closed else _tone(alert),
        is_open=not alert.closed,
        id=_anchor(alert),
    )


def _overlaps(evidence: dict[str, Any]) -> Chart:
    overlaps = evidence["overlaps"]
    modes = list(range(1, len(overlaps["observed"]) + 1))
    traces = [
        {"type": "bar", "name": name, "x": modes, "y": overlaps[key], "marker": {"color": color}}
        for name, key, color in (
            ("Expected from noise", "expected", PALE_GREY),
            ("Observed", "observed", BLUE),
        )
    ]
    x = figures.axis("mode (1 is the market)", type="category", showgrid=False)
    y = figures.axis("overlap (1 = unchanged)", range=[0, 1], hoverformat=".3f")
    return Chart(
        "Observed against expected overlap",
        "A blue bar well short of its grey one is a mode that turned more than noise explains.",
        figures.figure(traces, x, y, hovermode="x unified", bargap=0.35),
    )


def _movers(evidence: dict[str, Any], sectors: Mapping[str, str]) -> Bars:
    def note(asset: dict[str, Any]) -> str:
        if peer := asset["resembles"]:
            peer = f"now like {peer} ({sectors[peer]})" if peer in sectors else f"now like {peer}"
        return ", ".join(filter(None, [sectors.get(asset["asset"]), peer]))

    largest = max(abs(asset["score"]) for asset in evidence["assets"]) or 1.0
    bars = [
        Bar(asset["asset"], asset["score"], f"{asset['score'] / largest:z.0%}", note(asset))
        for asset in evidence["assets"]
    ]
    return Bars(
        "The assets that moved",
        "Each one's part in the move, as a share of the largest; opposite signs moved apart.",
        [bars],
    )
