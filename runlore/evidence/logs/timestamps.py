"""Reads the time that a program wrote in a log line, in any of the common formats."""

import re
from datetime import UTC, datetime, timedelta

from runlore.util.time import parse_time

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = "|".join(_MONTHS)
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_ZONE = r"(?:Z| ?[+-]\d\d:?\d\d| UTC| GMT)?"
_STAMPS = (
    # 2026-03-01T09:30:00Z
    rf"(?P<iso>\d{{4}}[-/.]\d\d[-/.]\d\d(?:[T ]{_CLOCK}|  \d:\d\d:\d\d){_ZONE})"
    r"(?: [A-Z]{1,3}[SDE]T\b)?",
    # 01/Mar/2026:09:30:00 +0000
    rf"(?P<day>\d\d?)[ /-](?P<month>{_MONTH})[ /-](?P<year>\d{{4}})[ :](?P<clock>{_CLOCK}{_ZONE})",
    # Sun Mar 1 09:30:00 2026, where the weekday and the year may be missing
    rf"(?:\w{{3}},? )?(?P<month2>{_MONTH}) +(?P<day2>\d\d?),? (?P<clock2>{_CLOCK})"
    r"(?: (?P<year2>\d{4})\b)?",
    _CLOCK,
)
# Only these may stand before a stamp: a date inside a sentence is part of what was written.
_BEFORE_STAMP = (
    r"(?:(?:\[[^\]]{0,60}\]|[A-Z]{3,8}:?|[DIWEF],|\d{1,20}(?::[MSCX])?|[-|]) {0,3}){0,3}?"
)
_STAMPED = re.compile(
    rf"(?P<before>{_BEFORE_STAMP})\[?(?:{'|'.join(_STAMPS)})(?: #\d+)?"
    r"(?:\]:?\s*|:?(?:\s+|$)|(?=\|))"
)

# A number is a time if it falls between 2001 in seconds and 2096 in milliseconds since the epoch.
_MIN_EPOCH = 1e9
_MAX_EPOCH = 4e12
_MILLISECONDS_ABOVE = 1e11


def split_timestamp(text: str, now: datetime | None) -> tuple[datetime | None, str]:
    """Return the time near the start of a line, if it can be told, and the line without it."""
    stamp = _STAMPED.match(text)
    if not stamp:
        return None, text
    before = re.sub(r"^[DIWEF], ", "", stamp["before"])  # Ruby repeats the level's initial there
    return _time_of(stamp, now), before + text[stamp.end() :]


def time_without_year(month: int, day: int, clock: str, now: datetime | None) -> datetime | None:
    """Return the time of a klog or syslog stamp: this year's, unless that is in the future."""
    if now is None:
        return None
    now = now.astimezone(UTC)
    for year in (now.year, now.year - 1):
        at = parse_time(f"{year}-{month:02}-{day:02} {clock}")
        if at and at <= now + timedelta(days=1):  # the log's time zone may be ahead of UTC
            return at
    return None


def time_in_field(value: object) -> datetime | None:
    """Return the time in a structured log's field, which is text or a number since the epoch."""
    if isinstance(value, int | float) and _MIN_EPOCH < value < _MAX_EPOCH:
        return datetime.fromtimestamp(value / 1000 if value > _MILLISECONDS_ABOVE else value, UTC)
    return parse_time(value)


def _time_of(stamp: re.Match[str], now: datetime | None) -> datetime | None:
    month_name = stamp["month"] or stamp["month2"]
    if not month_name:
        # MariaDB pads the hour with a space.
        return parse_time((stamp["iso"] or "").replace("  ", " 0"))
    year, month = stamp["year"] or stamp["year2"], _MONTHS.index(month_name) + 1
    day, clock = int(stamp["day"] or stamp["day2"]), stamp["clock"] or stamp["clock2"]
    if year:
        return parse_time(f"{year}-{month:02}-{day:02} {clock}")
    return time_without_year(month, day, clock, now)
