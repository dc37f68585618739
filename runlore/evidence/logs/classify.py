"""Picks the fault among a log's warnings and errors.

A complaint is a warning or an error with all its repetitions. Some are chronic: the workload makes
them when it is healthy too. A signature built on one of those would match every later fault of that
workload, so telling them apart matters more than anything else that is done with a log.
"""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from enum import Enum, auto

from runlore.evidence.logs.complaints import Complaint, complaints_in, survived, went_on
from runlore.evidence.logs.last_words import Ending
from runlore.evidence.logs.levels import Level, sounds_like_failure
from runlore.evidence.logs.records import LogRecord
from runlore.evidence.logs.requests import request_in
from runlore.evidence.model import Weight
from runlore.evidence.rises import SUSTAINED
from runlore.evidence.words import is_detailed, is_informative, names_a_reason
from runlore.util.masking import mask

# A complaint is new if a chronic one would begin so late in the log less often than this.
_MAX_CHANCE = 0.02
_MAX_COMPLAINTS = 8
# A program has usually started within this many lines, and this time.
_START_UP_LINES = 30
_START_UP_TIME = timedelta(seconds=30)


class Run(Enum):
    """The state of the container run that wrote the log."""

    EXITED = auto()  # it ended by itself, so its last words say why
    KILLED = auto()  # it was ended from outside, in mid-sentence
    UNREADY = auto()
    READY = auto()


def usual_in(records: Sequence[LogRecord]) -> set[str]:
    """Return the masked text of a healthy pod's complaints, and of its plain start-up lines."""
    first_lines = {
        mask(record.message) for record in records[:_START_UP_LINES] if not record.levelled
    }
    return first_lines | {complaint.text for complaint in complaints_in(records)}


def read_log(
    records: Sequence[LogRecord], run: Run, onset: datetime, healthy: Collection[str] = ()
) -> list[Complaint]:
    """Return the complaints worth keeping, each with its weight, the most informative first.

    `healthy` holds what is `usual_in` the logs of healthy pods.
    """
    complaints = complaints_in(records)
    for complaint in complaints:
        complaint.weight = _weigh(complaint, records, run, onset, healthy)
    _demote_terse_causes(complaints, records)
    if run is Run.EXITED:
        fatal = Ending(records, complaints, onset, healthy).reason_for_exit()
    elif run is Run.KILLED:
        fatal = Ending(records, complaints, onset, healthy).declared_fatal()
    else:
        fatal = _fatal_while_running(records, complaints, run)
    for complaint in fatal:
        complaint.weight = Weight.FATAL
    others = sorted((c for c in complaints if c not in fatal), key=_rank)
    return (fatal + others)[:_MAX_COMPLAINTS]


def _demote_terse_causes(complaints: list[Complaint], records: Sequence[LogRecord]) -> None:
    """Reweigh a terse cause, such as `poll failed`, as a symptom if another cause has details.

    A terse one that began midway stays a cause, unless a detailed one began midway too.
    """
    causes = [complaint for complaint in complaints if complaint.weight is Weight.CAUSE]
    detailed = [complaint for complaint in causes if is_detailed(complaint.text)]
    if not detailed:
        return
    has_new_detail = any(_began_midway(complaint, records) for complaint in detailed)
    for complaint in causes:
        if complaint not in detailed and (has_new_detail or not _began_midway(complaint, records)):
            complaint.weight = Weight.SYMPTOM


def _fatal_while_running(
    records: Sequence[LogRecord], complaints: list[Complaint], run: Run
) -> list[Complaint]:
    """Return the errors that began midway, or else what an unready run is stuck on."""
    causes = [complaint for complaint in complaints if complaint.weight is Weight.CAUSE]
    new = [c for c in causes if c.is_error and _began_midway(c, records)]
    if new or run is Run.READY:
        return new
    stuck = [c for c in causes if not went_on(c, records, after=c.positions[0])]
    errors = [complaint for complaint in stuck if complaint.is_error]
    if errors:
        return [max(errors, key=lambda c: (c.last.level, c.count, c.positions[-1]))]
    # It only repeats warnings. The one that wraps most errors (`a: b: c`) is likeliest to say why.
    repeated = [complaint for complaint in stuck if complaint.count >= SUSTAINED]
    return [max(repeated, key=lambda c: c.text.count(": "))] if repeated else []


def _weigh(
    complaint: Complaint,
    records: Sequence[LogRecord],
    run: Run,
    onset: datetime,
    healthy: Collection[str],
) -> Weight:
    """Return the weight of one complaint. `read_log` decides afterwards which are fatal."""
    first, last = complaint.first.at, complaint.last.at
    if last and last < onset:
        return Weight.HISTORY
    if complaint.text in healthy or (first and first < onset):
        return Weight.NOISE
    request = request_in(complaint.last)
    if request and not names_a_reason(complaint.text) and ": " not in complaint.text:
        # It is only an access log's line, which some servers log as a warning for a 4xx or 5xx.
        return Weight.SYMPTOM if request.has_failed else Weight.NOISE
    if _began_midway(complaint, records):
        return Weight.CAUSE if is_informative(complaint.text) else Weight.SYMPTOM
    if _is_from_start_up(complaint, records, run):
        return Weight.NOISE
    if complaint.last.level is Level.WARN and not sounds_like_failure(complaint.text):
        return Weight.SYMPTOM if complaint.count >= SUSTAINED else Weight.NOISE
    return Weight.CAUSE if is_informative(complaint.text) else Weight.SYMPTOM


def _is_from_start_up(complaint: Complaint, records: Sequence[LogRecord], run: Run) -> bool:
    """Return whether a complaint was logged once during start-up, and the program then worked."""
    position = complaint.positions[-1]
    is_minor = complaint.last.level is Level.WARN or not complaint.last.levelled
    if not is_minor or complaint.count > 1 or position >= _START_UP_LINES:
        return False
    began, at = records[0].at, complaint.last.at
    if began and at and at - began > _START_UP_TIME:
        return False
    if complaint.is_trace or (complaint.is_stated_error and run is Run.EXITED):
        return survived(complaint, records, after=position)
    return went_on(complaint, records, after=position)


def _began_midway(complaint: Complaint, records: Sequence[LogRecord]) -> bool:
    """Return whether a repeated complaint starts too late in the log to be chronic.

    A chronic one is spread over the whole log. The chance that ten of those would all fall in its
    second half is 0.5 ** 10. This goes by position alone, so it needs no timestamps.
    """
    if complaint.count < SUSTAINED:
        return False
    first, last = complaint.positions[0], complaint.positions[-1]
    usual_gap = (last - first) / (complaint.count - 1)
    chance = (1 - first / len(records)) ** complaint.count
    return first > SUSTAINED * usual_gap and chance < _MAX_CHANCE


def _rank(complaint: Complaint) -> tuple[int, int, int, int]:
    """Return a sort key that puts the most informative complaint first."""
    return (
        list(Weight).index(complaint.weight),
        -complaint.last.level,
        -min(complaint.count, SUSTAINED),
        -complaint.positions[0],
    )
