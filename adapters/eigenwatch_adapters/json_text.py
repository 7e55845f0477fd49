"""JSON that any parser accepts."""

import json
from datetime import date
from typing import Any


def to_json(value: object, indent: int | None = None) -> str:
    """Dates become ISO text, arrays become lists, and NaN and infinity become null."""
    lenient = json.dumps(value, default=_plain)
    return json.dumps(json.loads(lenient, parse_constant=lambda _: None), indent=indent)


def _plain(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else value.tolist()
