"""The stretch of time that a question names. Dates are in UTC."""

import calendar
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from runlore.domain.errors import InputError

_DAYS = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "night": 1, "week": 7, "month": 31}
_DAYS |= {"quarter": 92, "year": 366}
_DAYS |= {"min": 1 / 1440, "m": 1 / 1440, "h": 1 / 24, "d": 1, "w": 7}
# Wide enough for whichever time zone the asker is in.
_DAYS |= {"today": 1, "tonight": 1, "morning": 1, "afternoon": 1, "evening": 1, "yesterday": 2}
_LATELY = re.compile(
    rf"(?i)\b(?:(?:last|past|this) (?:(?P<count>\d{{1,3}}) ?)?|(?=today|tonight|yesterday))"
    rf"(?P<unit>{'|'.join(_DAYS)})s?\b",
    re.ASCII,
)
_MONTHS = [name.lower() for name in calendar.month_name]
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS[1:])
_YEAR, _DAY = r"(?:19|20)\d\d", r"\d\d?(?:st|nd|rd|th)?"
# A year or a month is a date only behind a word such as `in`: `2048` and `may` mean other things.
_DATE = re.compile(
    rf"(?i)\b(?:(?P<how>since|after|before|until|in|during|on|from|between|to|and) "
    rf"|(?<![./-])(?={_YEAR}-\d\d-\d\d))"
    rf"(?P<date>{_YEAR}(?:[-/]\d\d?){{0,2}}"
    rf"|(?:{_DAY} (?:{_MONTH})|(?:{_MONTH})(?: {_DAY})?)(?:,? {_YEAR})?)(?![\w/-])",
    re.ASCII,
)


@dataclass(frozen=True, slots=True)
class Period:
    since: datetime | None = None
    # The first instant that is not in it.
    until: datetime | None = None

    def covers(self, at: datetime | None) -> bool:
        if at is None:
            return self == ALWAYS
        return (self.since is None or self.since <= at) and (self.until is None or at < self.until)

    def __str__(self) -> str:
        ends = (("from", self.since), ("until", self.until))
        return " ".join(f"{word} {end:%Y-%m-%d %H:%M}" for word, end in ends if end)


ALWAYS = Period()


def split_period(text: str, now: datetime) -> tuple[Period, str]:
    """The period, and the text without it. Raises InputError for a date that there never was."""
    dates = [*_DATE.finditer(text)]
    if dates and (dates[0]["how"] or "").lower() not in ("to", "and"):  # these only go on from one
        return _from_dates(dates, now), _DATE.sub("", _LATELY.sub("", text))
    if found := _LATELY.search(text):
        days = int(found["count"] or 1) * _DAYS[found["unit"].lower()]
        return Period(now - timedelta(days=days)), _LATELY.sub("", text)
    return ALWAYS, text


def _from_dates(dates: list[re.Match[str]], now: datetime) -> Period:
    """Several dates make one period, which takes in all of them."""
    spans = [_span(found["date"], now) for found in dates]
    start, end = min(start for start, _ in spans), max(end for _, end in spans)
    how = (dates[0]["how"] or "").lower() if len(dates) == 1 else ""
    open_ended = {"since": Period(start), "after": Period(end)}
    open_ended |= {"before": Period(None, start), "until": Period(None, end)}
    return open_ended.get(how, Period(start, end))


def _span(date: str, now: datetime) -> tuple[datetime, datetime]:
    """Of a year, a month or a day. Without a year, it is the latest one that has begun."""
    numbers = [*map(int, re.findall(r"\d+", date))]
    year = next((number for number in numbers if number > 99), None)
    parts = [number for number in numbers if number <= 99]
    if name := re.search(_MONTH, date.lower()):
        parts.insert(0, [month[:3] for month in _MONTHS].index(name[0][:3]))
    month, day = [*parts, 1, 1][:2]
    try:
        start = datetime(
            year or now.year - ((month, day) > (now.month, now.day)), month, day, tzinfo=UTC
        )
    except ValueError:
        raise InputError(f"{date} is not a date; write it like 2026-03-14") from None
    days = (365 + calendar.isleap(start.year), calendar.monthrange(start.year, month)[1], 1)
    return start, start + timedelta(days=days[len(parts)])
