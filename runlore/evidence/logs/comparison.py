"""Compares the end of a log with its own past, to find what is new and still going on.

It needs no word list and no known onset. Failed requests, slow requests and each kind of line are
all treated alike. Their positions in the log are the *marks* in which `rises` looks for the point
where they became more frequent.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median

from runlore.evidence.logs.levels import Level
from runlore.evidence.logs.records import LogRecord
from runlore.evidence.logs.requests import Request, request_in
from runlore.evidence.rises import SUSTAINED, goes_on, start_of_rise, start_of_trouble

# With no healthy past to compare with, this share of failures is abnormal by itself.
_ALWAYS_FAILING = 0.15
# One error fills a log if it is this share of the lines.
_FILLS_THE_LOG = 0.7
# Complaints dominate a log from this share on. It allows for an ordinary line beside some of them.
_MOSTLY = 0.6
# A kind of line is new if a steady one would begin so late less often than this.
_MAX_CHANCE = 0.001
# A request is slow at this many times the early ones, and at least this many seconds.
_SLOWER = 5
_SLOW_SECONDS = 0.4
# This many requests say what is normal, and this many lines that a program logs steadily.
_ENOUGH = 20
# A shorter gap between two lines is not a pause.
_SHORTEST_SILENCE = timedelta(seconds=15)
# A log is silent after 3 times its longest usual gap, and the silence is dated at 1.5 times.
_OVERDUE_GAPS = 1.5
_SILENT_GAPS = 3


@dataclass(frozen=True, slots=True)
class NewLines:
    """One kind of line that has become frequent."""

    # The latest of them.
    record: LogRecord
    count: int
    since: datetime | None

    @property
    def rank(self) -> tuple[int, int]:
        """A sort key that puts the most severe and frequent first. Fatal counts as an error."""
        return -min(self.record.level, Level.ERROR), -self.count


@dataclass(frozen=True, slots=True)
class Failures:
    """Requests that fail on the server, from `since` on."""

    status: int
    share: float
    since: datetime | None
    # The line of the latest failure. In a proxy's log, it names the backend.
    last_line: str


@dataclass(frozen=True, slots=True)
class Slowness:
    """Requests that have become slow, with their usual seconds before and now."""

    before: float
    after: float
    share: float
    since: datetime | None


@dataclass(frozen=True, slots=True)
class LogChange:
    """How a log now differs from its past."""

    # The most severe and frequent first.
    new_lines: tuple[NewLines, ...] = ()
    failures: Failures | None = None
    slowness: Slowness | None = None
    silent_since: datetime | None = None
    # It shows enough requests to say that they are served well.
    serves_well: bool = False
    # When the part that was read begins.
    begins: datetime | None = None
    # The log has earlier lines, which were not read.
    is_cut: bool = False


def compare_with_past(
    records: Sequence[LogRecord], now: datetime, started: datetime | None = None
) -> LogChange:
    """Return what has changed in one container's log.

    `started` is when the container started. It is None if only the end of the log was read.
    """
    is_cut = started is None
    begins = started or next((record.at for record in records if record.at), now)
    requests, marks_by_kind = _requests_and_other_lines(records)
    failures, slowness = _failures(requests), _slowness(requests)
    errors = sum(record.level >= Level.ERROR for record in records)
    is_flooded = is_cut and errors >= max(_ENOUGH, _MOSTLY * len(records))

    new_lines = []
    for marks in marks_by_kind:
        fills_the_log = is_flooded or len(marks) >= _FILLS_THE_LOG * len(records)
        is_failing = bool(failures) or (fills_the_log and not requests)
        start = _first_new_mark(marks, records, begins, is_failing=is_failing)
        if start is not None:
            first, latest = records[marks[start]], records[marks[-1]]
            new_lines.append(NewLines(latest, len(marks) - start, first.at))
    new_lines.sort(key=lambda lines: lines.rank)
    return LogChange(
        new_lines=tuple(lines for lines in new_lines if _has_lasted(lines, now)),
        failures=failures,
        slowness=slowness,
        silent_since=_silent_since(records, now),
        serves_well=len(requests) >= _ENOUGH and not failures and not slowness,
        begins=begins,
        is_cut=is_cut,
    )


def _requests_and_other_lines(
    records: Sequence[LogRecord],
) -> tuple[list[Request], list[list[int]]]:
    """Return a log's requests, and the positions of each other kind of line."""
    requests = []
    positions: dict[tuple[Level, str], list[int]] = defaultdict(list)
    for position, record in enumerate(records):
        request = request_in(record)
        if request:
            requests.append(request)
        else:
            positions[record.level, record.template].append(position)
    return requests, list(positions.values())


def _first_new_mark(
    marks: Sequence[int], records: Sequence[LogRecord], begins: datetime, *, is_failing: bool
) -> int | None:
    """Return the index in `marks` from which a kind of line is new, or None if it is usual.

    An error that was there from the top of the log counts only if the program `is_failing`.
    """
    level = records[marks[0]].level
    if level < Level.ERROR:
        start = start_of_rise(marks, len(records))
    else:
        total = len(records) - _errors_that_took_over(marks, records)
        start = start_of_trouble(marks, total)
        if start is None and is_failing and _has_always_failed(marks, total):
            return 0
    if start is None and level > Level.INFO and _broke_a_silence(marks, records, begins):
        return 0
    return start


def _failures(requests: Sequence[Request]) -> Failures | None:
    marks = [position for position, request in enumerate(requests) if request.has_failed]
    start = start_of_trouble(marks, len(requests))
    if start is None and _has_always_failed(marks, len(requests)):
        start = 0
    if start is None:
        return None
    share = (len(marks) - start) / (len(requests) - marks[start])
    last = requests[marks[-1]]
    return Failures(last.status, share, requests[marks[start]].at, last.line)


def _slowness(requests: Sequence[Request]) -> Slowness | None:
    timed = [(r.seconds, r.at) for r in requests if r.seconds is not None]
    if len(timed) < _ENOUGH:
        return None
    usual = median(seconds for seconds, _ in timed[:_ENOUGH])
    threshold = max(_SLOW_SECONDS, _SLOWER * usual)
    marks = [position for position, (seconds, _) in enumerate(timed) if seconds > threshold]
    start = start_of_trouble(marks, len(timed))
    if start is None:
        return None
    slow = [timed[position][0] for position in marks[start:]]
    share = len(slow) / (len(timed) - marks[start])
    return Slowness(usual, median(slow), share, timed[marks[start]][1])


def _errors_that_took_over(marks: Sequence[int], records: Sequence[LogRecord]) -> int:
    """Count the other errors that followed a repeated one, or return 0 if there was a pause.

    When `connection reset` turns into `connection refused`, the trouble is not over, so those
    later lines must not make the first error look as if it had stopped.
    """
    if len(marks) < SUSTAINED:
        return 0
    count, previous = 0, records[marks[-1]].at
    for record in records[marks[-1] + 1 :]:
        if record.level >= Level.ERROR:
            if not (previous and record.at) or record.at - previous > _SHORTEST_SILENCE:
                return 0
            count, previous = count + 1, record.at
    return count


def _has_always_failed(marks: Sequence[int], total: int) -> bool:
    return len(marks) >= _ALWAYS_FAILING * total and goes_on(marks, total)


def _broke_a_silence(marks: Sequence[int], records: Sequence[LogRecord], since: datetime) -> bool:
    """Return whether a kind of line began too late to be usual, going by time and not by lines.

    A program that logs only when something is wrong has no earlier lines to compare with.
    """
    first, last = records[marks[0]].at, records[marks[-1]].at
    if not (first and last and goes_on(marks, len(records))):
        return False
    later = records[marks[0] :]
    # Where ordinary work began with it, the program was only idle until then.
    is_most = sum(record.level > Level.INFO for record in later) >= _MOSTLY * len(later)
    quiet, lasted = first - since, last - first
    if not is_most or quiet <= _SHORTEST_SILENCE:
        return False
    # At a steady rate, this is how likely all of them are to fall into the later part.
    by_chance = (lasted / (quiet + lasted)) ** (len(marks) - 1)
    return by_chance < _MAX_CHANCE


def _has_lasted(lines: NewLines, now: datetime) -> bool:
    """Return False for a burst long ago that is still at the end of a quiet log."""
    last = lines.record.at
    if last is None or lines.since is None:
        return True
    return now - last <= max(last - lines.since, _SHORTEST_SILENCE)


def _silent_since(records: Sequence[LogRecord], now: datetime) -> datetime | None:
    """Return when the next line became overdue, if the program had logged steadily until then."""
    times = [record.at for record in records if record.at]
    if len(times) < _ENOUGH:
        return None
    # Skip the first quarter, since a program may wait long for its first work.
    gaps = [later - earlier for earlier, later in pairwise(times[len(times) // 4 :])]
    silence, steady_for = now - times[-1], sum(gaps, timedelta())
    is_unusual = silence > max(_SHORTEST_SILENCE, _SILENT_GAPS * max(gaps))
    if is_unusual and steady_for > _SHORTEST_SILENCE:
        return times[-1] + _OVERDUE_GAPS * max(gaps)
    return None
