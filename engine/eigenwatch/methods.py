"""The names of the cleaners, apart from the code so that a config loads without scipy."""

from typing import Literal

Method = Literal[
    "rie", "iw", "iws", "quest", "cv", "clip", "linear", "substitution", "factor", "none"
]
