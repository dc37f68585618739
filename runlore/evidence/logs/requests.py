"""Reads the status and the duration of a request from a line of an access log, in any format."""

import re
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus

from runlore.evidence.logs.lines import Level
from runlore.evidence.logs.records import LogRecord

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
_BARE_NUMBER = re.compile(r"(?<![^\s(\[|])([1-5]\d\d)(?=[)\]|,]|$| (?![kKM]?B\b|bytes|[mnµu]?s))")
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

    @property
    def has_failed(self) -> bool:
        """Whether the server failed. A client's own mistake, such as a 404, is no failure."""
        return self.status >= _CLIENT_GAVE_UP


def request_in(record: LogRecord) -> Request | None:
    """Return the request that a record reports, or None if it is another kind of line."""
    line = record.text[:_MAX_LINE_CHARS]
    if "\n" in line or not _METHOD.search(line):
        return None
    stated = _STATUS.search(line)
    if stated:
        return Request(int(stated[1] or stated[2]), _seconds_in(line), record.at)
    # A warning or an error with a path and a number says more than that a request was answered.
    status = _bare_status_in(line) if record.level is Level.INFO else None
    return Request(status, _seconds_in(line), record.at) if status else None


def _bare_status_in(line: str) -> int | None:
    """Return the first number that is an HTTP status, after the path or else before it."""
    request = _METHOD_AND_PATH.search(line)
    if not request:
        return None
    numbers = _BARE_NUMBER.findall(line, request.end())
    numbers += _BARE_NUMBER.findall(line, 0, request.start())
    return next((status for status in map(int, numbers) if status in _STATUSES), None)


def _seconds_in(line: str) -> float | None:
    found = (
        _TRAILING_DURATION.search(line, len(line) - _TRAILING_CHARS)
        or _NAMED_DURATION.search(line)
        or _ANY_DURATION.search(line)
        or _LAST_TIMER.search(line)
    )
    if not found:
        return None
    # With no unit, servers write seconds with a fraction, and milliseconds without.
    usual = "s" if "." in found["number"] else "ms"
    unit = found["unit"] or found.groupdict().get("named_unit") or usual
    return float(found["number"]) * _SECONDS.get(unit.lower(), 1.0)
