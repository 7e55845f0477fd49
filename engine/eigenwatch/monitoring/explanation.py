"""Turns an unusual window into an alert: what moved, by how much, and which assets."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from eigenwatch.arrays import Index, Singles
from eigenwatch.events import Alert
from eigenwatch.monitoring.baseline import CRITICAL
from eigenwatch.monitoring.modes import LEAST_SPECIFIC, TINY
from eigenwatch.monitoring.window import Window, regrouping_evidence

NAMED_IN_MESSAGE, USUALLY_NAMED, MOST_NAMED = 5, 10, 50
CLEAR_ODDS = 100.0


@dataclass(frozen=True)
class Finding:
    sentence: str
    measure: str
    observed: float
    expected: float
    scores: Singles  # each asset's part in the move; the sign is its direction
    clear: int = 0  # how many assets have moved beyond reasonable doubt
    resembles: Index | None = None  # for each asset, the one whose loadings now fit it best


def explain(
    day: date,
    statistic: str,
    reading: Mapping[str, float],
    window: Window,
    assets: Sequence[str],
    sectors: Mapping[str, str],
) -> Alert:
    finding, score, threshold = (
        FINDINGS[statistic](window),
        reading[statistic],
        reading["threshold"],
    )
    count = min(max(min(USUALLY_NAMED, len(assets) // 4), finding.clear, 2), MOST_NAMED)
    named = np.argsort(-np.abs(finding.scores), kind="stable")[:count].tolist()
    names = tuple(assets[i] for i in named)
    labels = [f"{a} ({sectors[a]})" if a in sectors else a for a in names[:NAMED_IN_MESSAGE]]
    observed, expected = window.overlaps()
    return Alert(
        day,
        f"stability.{statistic}",
        names,
        f"{finding.sentence} The move is {score:.1f} standard deviations beyond what is usual for "
        f"this market. Most responsible: {', '.join(labels)}.",
        "critical" if score >= CRITICAL else "warning",
        evidence={
            "score": score,
            "threshold": threshold,
            "measure": finding.measure,
            "observed": finding.observed,
            "expected": finding.expected,
            "recent_days": len(window.days),
            "reference_days": window.modes.days,
            "overlaps": {"observed": observed.tolist(), "expected": expected.tolist()},
            "assets": [
                {
                    "asset": assets[i],
                    "score": float(finding.scores[i]),
                    "sector": sectors.get(assets[i]),
                    "resembles": None
                    if finding.resembles is None
                    else assets[finding.resembles[i]],
                }
                for i in named
            ],
        },
    )


def _likely_ages(window: Window) -> range:
    """Days from before a change blur who moved, so several starting days are tried."""
    return range(8, len(window.days) + 1, 2)


def _market_rotation(window: Window) -> Finding:
    modes, market = window.modes, window.factors[:, 0]
    size = float(market @ market) + TINY
    # To the overlap lost out of the top subspace, add what is lost within it.
    lost, due = (1 / float(overlaps[0]) - 1 for overlaps in window.overlaps())
    lost += float(np.sum((window.moments[0, 1:] / size) ** 2))
    due += float(modes.values[1:].sum()) * (1 / size + 1 / (modes.days * float(modes.values[0])))
    observed, expected = 1 / (1 + lost), 1 / (1 + due)

    residuals = window.table - np.outer(market, modes.vectors[:, 0])
    residuals /= np.sqrt(np.maximum(1 - modes.vectors[:, 0] ** 2 * modes.values[0], LEAST_SPECIFIC))
    changes = [
        market[-n:] @ residuals[-n:] / math.sqrt(market[-n:] @ market[-n:] + TINY)
        for n in _likely_ages(window)
    ]
    change = max(changes, key=lambda change: float(change @ change))
    # When some assets leave the market the rest seem to join it, hence the median.
    return Finding(
        f"The market mode has rotated: over the last {len(market)} days its overlap with the "
        f"earlier one is {observed:.3f}, where sampling noise would leave {expected:.3f}.",
        "overlap",
        observed,
        expected,
        (change - np.median(change)).astype(np.float32),
    )


def _subspace_drift(window: Window) -> Finding:
    return _moved_loadings(window, "The top modes after the market have drifted")


def _regrouping(window: Window) -> Finding:
    return _moved_loadings(window, "Some assets have left their groups and now move with others")


def _moved_loadings(window: Window, headline: str) -> Finding:
    observed, expected = (float(overlaps[1:].mean()) for overlaps in window.overlaps())
    peer_odds = np.array([window.peer_odds(n) for n in _likely_ages(window)])
    evidence = np.array([regrouping_evidence(odds) for odds in peer_odds])
    weights = np.exp((evidence - evidence.max()) / 4)
    log_odds = weights @ np.log(peer_odds.mean(axis=1) + TINY) / weights.sum()
    return Finding(
        f"{headline}: over the last {len(window.days)} days the overlap with the earlier top "
        f"modes is {observed:.2f}, where sampling noise would leave {expected:.2f}.",
        "overlap",
        observed,
        expected,
        np.logaddexp(0, log_odds),
        clear=int((log_odds > math.log(CLEAR_ODDS)).sum()),
        resembles=window.modes.peers[peer_odds[evidence.argmax()].argmax(axis=0)],
    )


def _fleeting_mode(window: Window) -> Finding:
    ratio = window.fleeting_ratio()
    loadings = np.linalg.eigh(window.gram)[1][:, -1] @ window.whitened
    return Finding(
        f"A new mode has appeared: over the last {len(window.days)} days it carries {ratio:.2f} "
        "times the variance of the strongest mode that noise would produce.",
        "eigenvalue over the noise edge",
        ratio,
        1.0,
        loadings * math.copysign(1.0, loadings[np.abs(loadings).argmax()]),
    )


def _market_share(window: Window) -> Finding:
    before, now = window.shares()
    market = window.factors[:, 0]
    explained = (market @ window.table) ** 2 / (market @ market * len(market) + TINY)
    change = explained - window.modes.vectors[:, 0] ** 2 * window.modes.values[0]
    return Finding(
        f"The market mode's share of variance has {'risen' if now > before else 'fallen'} to "
        f"{now:.0%} over the last {len(market)} days, from {before:.0%} before.",
        "share of variance",
        now,
        before,
        np.maximum(change, 0.0) if now > before else np.minimum(change, 0.0),
    )


FINDINGS = {
    "market_rotation": _market_rotation,
    "subspace_drift": _subspace_drift,
    "regrouping": _regrouping,
    "fleeting_mode": _fleeting_mode,
    "market_share": _market_share,
}
