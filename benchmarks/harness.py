"""Times a job beside its reference, taking turns so that both meet the same machine."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Comparison:
    """One job, done by eigenwatch and by a peer or the bare library call."""

    job: str
    reference: str
    ours: float  # seconds
    theirs: float
    at_most: float | None = None  # the target for ours / theirs


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def compare(
    job: str,
    ours: Callable[[], object],
    reference: str,
    theirs: Callable[[], object],
    *,
    at_most: float | None = None,
    rounds: int = 5,
    per: int = 1,
) -> Comparison:
    """The best of `rounds` for each side, divided by the `per` units of work in a call."""
    timings = [(seconds(ours), seconds(theirs)) for _ in range(rounds)]
    best_ours, best_theirs = map(min, zip(*timings, strict=True))
    return Comparison(job, reference, best_ours / per, best_theirs / per, at_most)
