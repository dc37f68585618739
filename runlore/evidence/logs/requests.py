"""Reads the status and the duration of a request from a line of an access log, in any format."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from http import HTTPStatus
from typing import NamedTuple

from runlore.evidence.logs.levels import Level
from runlore.evidence.logs.records import LogRecord
from runlore.util.text import shape_of

# nginx's status for a client that gave up waiting.
_CLIENT_GAVE_UP = 499
_MAX_LINE_CHARS = 1000
_TRAILING_CHARS = 24

_METHOD = re.compile(r"\b(?:GET|POST|PUT|PATCH|DELETE|HEAD)\b")
_STATUS = re.compile(
    r'"[A-Z]{3,7} [^"]{1,900}" ([1-5]\d\d)\b'
    r'|(?i:status|status_?code|response_?code)"?[=:] ?"?([1-5]\d\d)\b'
)
# In any other format, a line has a method and a path, and the status is a number with no unit.
_METHOD_AND_PATH = re.compile(rf'{_METHOD.pattern}[ |]{{1,9}}"?/\S*')
_UNIT = r"(?:[kKM]?B|bytes|[mnµu]?s(?:ec(?:ond)?s?)?)\b"
_BARE_NUMBER = re.compile(rf"(?<![^\s(\[|])([1-5]\d\d)(?=[)\]|,]|$| (?!{_UNIT}))")
_STATUS_RANGE = range(100, 600)
_STATUSES = {*HTTPStatus, _CLIENT_GAVE_UP}
_NUMBER = r"(?P<number>\d{1,9}(?:\.\d{1,9})?) ?(?P<unit>[mnµu]?s\b)?"
_NAMED_DURATION = re.compile(
    r"(?i)(?:duration|latency|took|elapsed|(?:response|request)_?time|\brt)"
    rf'(?:[_.]?(?P<named_unit>[mnu]?s))?"?[=:] ?"?{_NUMBER}'
)
# The last field of the common log format's extensions. A bare whole number there is a size.
_TRAILING_DURATION = re.compile(rf" (?=\d{{1,9}}(?:\.| ?[mnµu]?s)){_NUMBER}$")
_ANY_DURATION = re.compile(
    r"(?<![^\s(|])(?P<number>\d{1,9}(?:\.\d{1,9})?) ?(?P<unit>[mnµu]?s)(?:ecs?)?\b"
)
# HAProxy's five timers, of which the last is the whole.
_LAST_TIMER = re.compile(r" (?:-?\d{1,9}/){4}\+?(?P<number>\d{1,9})(?P<unit>) ")
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}


@dataclass(slots=True)
class Request:
    """One request that a server has answered."""

    status: int
    seconds: float | None
    at: datetime | None
    line: str

    @property
    def has_failed(self) -> bool:
        """Whether the server failed. A client's own mistake, such as a 404, is no failure."""
        return self.status >= _CLIENT_GAVE_UP


class _Layout(NamedTuple):
    """Where the lines of one shape have their status and their duration, if they have any."""

    status: slice | None
    duration: slice | None
    seconds_per_unit: float


def request_in(record: LogRecord) -> Request | None:
    """Return the request that a record reports, or None if it is another kind of line."""
    line = record.text[:_MAX_LINE_CHARS]
    layout = _layout_of(shape_of(line))
    if layout is None:
        return None
    status = int(line[layout.status]) if layout.status else None
    if status is None or status not in _STATUS_RANGE:
        # A warning or an error with a path and a number says more than that a request was answered.
        status = _bare_status_in(line) if record.level is Level.INFO else None
    seconds = float(line[layout.duration]) * layout.seconds_per_unit if layout.duration else None
    return Request(status, seconds, record.at, line) if status else None


@lru_cache(maxsize=256)
def _layout_of(shape: str) -> _Layout | None:
    if "\n" in shape or not _METHOD.search(shape):
        return None
    stated = _STATUS.search(shape)
    status = slice(*stated.span(1 if stated[1] else 2)) if stated else None
    duration = (
        _TRAILING_DURATION.search(shape, len(shape) - _TRAILING_CHARS)
        or _NAMED_DURATION.search(shape)
        or _ANY_DURATION.search(shape)
        or _LAST_TIMER.search(shape)
    )
    if not duration:
        return _Layout(status, None, 0)
    # With no unit, servers write seconds with a fraction, and milliseconds without.
    usual = "s" if "." in duration["number"] else "ms"
    unit = duration["unit"] or duration.groupdict().get("named_unit") or usual
    return _Layout(status, slice(*duration.span("number")), _SECONDS.get(unit.lower(), 1.0))


def _bare_status_in(line: str) -> int | None:
    """Return the first number that is an HTTP status, after the path or else before it."""
    request = _METHOD_AND_PATH.search(line)
    if not request:
        return None
    numbers = _BARE_NUMBER.findall(line, request.end())
    numbers += _BARE_NUMBER.findall(line, 0, request.start())
    return next((status for status in map(int, numbers) if status in _STATUSES), None)
