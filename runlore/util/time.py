"""Reads and writes instants and durations. Every instant that it returns has a time zone."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone

import durationpy

Clock = Callable[[], datetime]

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
# durationpy also takes negative durations, and would read the typo `5mm` as five months.
_DURATION = re.compile(r"0|(?:[\d.]++(?:ms|[smhdw]))++")
_SPACE_BESIDE_UNIT = re.compile(r"(?<=\d) (?=[a-z])|(?<=[a-z]) (?=\d)")
_LONGEST_DURATION = timedelta(days=36500)

# Go writes "no time" as the year 1, and arithmetic near either end of the calendar overflows.
_PLAUSIBLE_YEARS = range(1971, 9000)

_LONGEST_TIME_CHARS = 64
# Without a full year, dateutil would read a version such as 1.2.3 as a date.
_FULL_YEAR = re.compile(r"(?<!\d)(?:\d{4}|\d{8})(?!\d)")
# dateutil reads `UTC+2` as POSIX does, two hours behind UTC. People mean two hours ahead.
_ZONE_WITH_OFFSET = re.compile(r"(?i)(?:UTC|GMT) ?[+-]")
# dateutil takes what a text leaves out from a default. These two differ in every part of the date.
_DEFAULT_DATES = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2001, 3, 28, tzinfo=UTC))


def utc_now() -> datetime:
    """Return the current time in UTC."""
    return datetime.now(UTC)


def parse_duration(text: str) -> timedelta:
    """Read a duration such as `90s`, `1h30m` or `30d`. Raises ValueError for anything else."""
    compact = _SPACE_BESIDE_UNIT.sub("", text.strip().lower())
    duration: timedelta | None = None
    if _DURATION.fullmatch(compact):
        with suppress(durationpy.DurationError):
            duration = durationpy.from_str(compact)
    if duration is None:
        raise ValueError(f"{text[:40]!r} is not a duration; write it like 90s, 30m, 720h or 30d")
    if duration > _LONGEST_DURATION:
        raise ValueError(f"{text[:40]!r} is longer than 100 years; write a shorter duration")
    return duration


def format_duration(span: timedelta) -> str:
    """Write a duration in its two largest units: `45s`, `12m`, `3h5m`, `2d4h`."""
    seconds = max(0, round(span.total_seconds()))
    for large, small in (("d", "h"), ("h", "m"), ("m", "s")):
        count, rest = divmod(seconds, _UNIT_SECONDS[large])
        if count:
            remainder = rest // _UNIT_SECONDS[small]
            return f"{count}{large}{remainder}{small}" if remainder else f"{count}{large}"
    return f"{seconds}s"


def parse_time(value: object) -> datetime | None:
    """Return the instant in `value`, in UTC, or None if it holds none. No offset means UTC."""
    if isinstance(value, str):
        value = _from_text(value.strip())
    elif isinstance(value, date) and not isinstance(value, datetime):
        value = datetime(value.year, value.month, value.day, tzinfo=UTC)
    if not isinstance(value, datetime) or value.year not in _PLAUSIBLE_YEARS:
        return None
    return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


def format_time(instant: datetime) -> str:
    """Write an instant in UTC to the second, such as `2026-03-14T02:11:00Z`."""
    return instant.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _from_text(text: str) -> datetime | None:
    if not text or len(text) > _LONGEST_TIME_CHARS:
        return None
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _from_other_spelling(text)


def _from_other_spelling(text: str) -> datetime | None:
    """Read a date such as `31 March 2027`, if it is complete and can be read in only one way."""
    if not _FULL_YEAR.search(text) or _ZONE_WITH_OFFSET.search(text):
        return None
    from dateutil import parser

    if _FULL_YEAR.match(text):
        day_first_choices = [False]
    elif re.match(r"\d\d?\.\d", text):  # no country writes the month first with dots
        day_first_choices = [True]
    else:
        day_first_choices = [True, False]
    try:
        readings = {
            parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone_offset)
            for default in _DEFAULT_DATES
            for day_first in day_first_choices
        }
    except (ValueError, ArithmeticError):
        return None
    return readings.pop() if len(readings) == 1 else None


def _zone_offset(name: str | None, seconds: int | None) -> timezone:
    """Return the zone that dateutil found. A name such as CST has several embeddings."""
    if name and seconds is None:
        raise ValueError(f"the time zone {name} has no offset")
    return timezone(timedelta(seconds=seconds or 0))
