"""What a page is made of. Every string is plain text, which the template escapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

Tone = Literal["good", "watch", "bad", "neutral"]


@dataclass(frozen=True)
class Answer:
    """A question on the first screen."""

    question: str
    headline: str
    tone: Tone
    lines: Sequence[str]
    section: str  # the id of the one with the evidence


@dataclass(frozen=True)
class Chart:
    title: str
    reading: str  # one sentence on how to read it
    figure: dict[str, Any]  # for plotly.js
    shape: Literal["half", "wide", "square"] = "half"


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    text: str
    note: str = ""


@dataclass(frozen=True)
class Bars:
    """Named values as rows of text, which stay legible however long the names are."""

    title: str
    reading: str
    groups: Sequence[Sequence[Bar]]  # on one scale
    shape: Literal["half", "third"] = "half"

    @property
    def label_length(self) -> int:
        return max(len(bar.label) + len(bar.note) for group in self.groups for bar in group)

    def extent(self, bar: Bar) -> tuple[float, float]:
        """Where a bar starts and how long it is, in percent of its track."""
        values = [0.0, *(other.value for group in self.groups for other in group)]
        low, span = min(values), (max(values) - min(values)) or 1.0
        return 100 * (min(bar.value, 0) - low) / span, 100 * abs(bar.value) / span


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]  # a name that starts with ">" is aligned right
    rows: Sequence[Sequence[str]]
    reading: str = ""


@dataclass(frozen=True)
class Figures:
    """A row of labelled numbers."""

    values: dict[str, str]


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Fold:
    """A line that opens to show more."""

    title: str
    blocks: "Sequence[Block]"
    note: str = ""
    tone: Tone | None = None
    is_open: bool = False
    id: str = ""


Block = Chart | Bars | Table | Figures | Text | Fold


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str = ""
    answers: Sequence[Answer] = ()
    sections: Sequence[Section] = ()
    notice: str = ""  # why there is nothing to show, and what to do next; `code` in backticks
    day: date | None = None


def spoken(day: date) -> str:
    return f"{day.day} {day:%b %Y}"
