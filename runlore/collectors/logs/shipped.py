"""Undoes what a shipper does to a line, so that it reads as it does in the pod's own log."""

import json
import re
from collections.abc import Mapping

from runlore.collectors.logs.search import nanoseconds
from runlore.evidence.logs.lines import parse_line
from runlore.util.time import parse_time

# A line's level is at its start.
_HEAD_CHARS = 2000


def as_written(message: str, own: Mapping[str, str]) -> str:
    """Put a structured line together again, from its message and its program's other fields."""
    if not own or not parse_line(json.dumps(own)).levelled:
        return message
    if parse_line(message[:_HEAD_CHARS]).levelled:
        return message
    return json.dumps({"msg": message, **own}, ensure_ascii=False)


def exact_time(stamp: str) -> int | None:
    """Return a written time as nanoseconds since 1970, or None if it is no time.

    A datetime stops at microseconds, and the lines of a trace are closer than that.
    """
    at = parse_time(stamp)
    if not at:
        return None
    finer = re.search(r"\.\d{6}(\d{1,3})", stamp)
    return nanoseconds(at) + (int(finer[1].ljust(3, "0")) if finer else 0)
