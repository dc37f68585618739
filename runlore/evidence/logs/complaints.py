"""Groups a log's warnings and errors, and tells whether the program kept working after each.

A *complaint* is one warning or error with all its repetitions. A program's *routine* is the kinds
of ordinary line that it logs again and again. A routine that goes on after a complaint shows that
the program survived it, whatever language the log is in.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice

from runlore.evidence.logs.levels import Level, says_it_failed, sounds_like_progress
from runlore.evidence.logs.records import LogRecord
from runlore.evidence.logs.requests import request_in
from runlore.evidence.logs.traces import starts_trace
from runlore.evidence.model import Weight
from runlore.evidence.rises import SUSTAINED
from runlore.evidence.words import own_words
from runlore.util.masking import mask

# A program that logs this many lines of work after a complaint has survived it.
_LINES_TO_SURVIVE = 3
# The number of lines in which a routine, or a loop of retries, is looked for.
_WINDOW = 50
# A line such as `retrying in 5s` is at most this many lines from its error.
_RETRY_DISTANCE = 2


@dataclass(slots=True, eq=False)
class Complaint:
    """The warnings or errors of one log that read the same once masked."""

    text: str
    first: LogRecord
    last: LogRecord
    # The index of each repetition among the log's records.
    positions: list[int] = field(default_factory=list)
    weight: Weight = Weight.CAUSE

    @property
    def count(self) -> int:
        """How many times it was logged."""
        return len(self.positions)

    @property
    def is_error(self) -> bool:
        """Whether its level, stated or guessed, is above a warning."""
        return self.last.level > Level.WARN

    @property
    def is_trace(self) -> bool:
        """Whether it is a stack trace, with no logger's words before it."""
        first, _, frames = self.last.text.partition("\n")
        return starts_trace(first) and bool(frames or not self.last.levelled)

    @property
    def is_stated_error(self) -> bool:
        """Whether it is surely an error, rather than a warning or a line that sounds like one."""
        is_sure = self.last.levelled or self.is_trace or says_it_failed(self.text)
        return is_sure and self.is_error


def complaints_in(records: Sequence[LogRecord]) -> list[Complaint]:
    """Return the log's warnings and errors, grouped by their masked text."""
    by_text: dict[str, Complaint] = {}
    masked = cache(mask)
    for position, record in enumerate(records):
        if record.level > Level.INFO and record.message:
            text = masked(record.message)
            complaint = by_text.setdefault(text, Complaint(text, record, record))
            complaint.last = record
            complaint.positions.append(position)
    return list(by_text.values())


def routine_in(records: Sequence[LogRecord], before: int) -> set[str]:
    """Return the templates of the ordinary lines that were frequent shortly before a position."""
    recent = records[max(0, before - _WINDOW) : before]
    counts = Counter(record.template for record in recent if record.level is Level.INFO)
    return {template for template, count in counts.items() if count >= SUSTAINED}


def went_on(complaint: Complaint, records: Sequence[LogRecord], after: int) -> bool:
    """Return whether even one line of work follows a position. Retries and exits are not work."""
    return any(_lines_of_work(complaint, records, after))


def survived(complaint: Complaint, records: Sequence[LogRecord], after: int) -> bool:
    """Return whether several lines of work follow a position. This is stricter than `went_on`.

    After a stated error only routine lines and requests count, since a program that stops for
    an error may log many one-off lines as it shuts down.
    """
    work = _lines_of_work(complaint, records, after, only_routine=complaint.is_stated_error)
    return len(list(islice(work, _LINES_TO_SURVIVE))) == _LINES_TO_SURVIVE


def _lines_of_work(
    complaint: Complaint, records: Sequence[LogRecord], after: int, *, only_routine: bool = False
) -> Iterator[LogRecord]:
    """Yield the ordinary lines after a position that show the program working, not retrying."""
    retries = _retries_of(complaint, records)
    routine = routine_in(records, after) | routine_in(records, after + 1 + _WINDOW)
    for record in islice(records, after + 1, None):
        if record.level > Level.INFO or record.template in retries:
            continue
        is_routine = record.template in routine or request_in(record)
        if is_routine or (not only_routine and _reports_progress(record)):
            yield record


def _reports_progress(record: LogRecord) -> bool:
    """Return whether a one-off line reports progress, unlike `exiting` or an error's help text."""
    is_logged = record.levelled or sounds_like_progress(record.message)
    return is_logged and bool(own_words(record.message))


def _retries_of(complaint: Complaint, records: Sequence[LogRecord]) -> set[str]:
    """Return the templates of lines such as `retrying in 5s`, which only accompany a complaint.

    Such a line is logged about once beside each recent repetition, and nowhere else.
    """
    last = complaint.positions[-1]
    repetitions = [at for at in complaint.positions[-_WINDOW:] if at > last - _WINDOW]
    if len(repetitions) == 1:
        return set()
    offsets = range(-_RETRY_DISTANCE, _RETRY_DISTANCE + 1)
    nearby = {at + offset for at in repetitions for offset in offsets}
    window = range(max(0, repetitions[0] - _RETRY_DISTANCE), min(len(records), last + _WINDOW))
    counts_nearby = Counter(records[at].template for at in window if at in nearby)
    elsewhere = {records[at].template for at in window if at not in nearby}
    return {
        template
        for template, count in counts_nearby.items()
        if count > 1 and abs(count - len(repetitions)) <= 1 and template not in elsewhere
    }
