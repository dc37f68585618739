"""Picks the fault among a log's warnings and errors.

A complaint is a warning or an error with all its repetitions. Some are chronic: the workload makes
them when it is healthy too. A signature built on one of those would match every later fault of that
workload, so telling them apart matters more than anything else that is done with a log.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from functools import cache, partial
from itertools import islice

from runlore.evidence.logs import keywords
from runlore.evidence.logs.lines import Level
from runlore.evidence.logs.records import LogRecord
from runlore.evidence.model import Weight
from runlore.util.masking import mask

# How far back from an exit its cause may be: shutdown hooks and retries log a few lines more.
_LAST_WORDS = 12
# The same, where the error announces an orderly shutdown.
_LONG_SHUTDOWN = 60
# A complaint that is made this often is no one-off.
_SUSTAINED = 3
# A program that logs this many ordinary lines after a complaint has survived it.
_SURVIVED = 3
# The chance below which a pattern is not put down to chance.
_UNLIKELY = 0.02
_MAX_COMPLAINTS = 8
# This many lines show what a program does as a routine.
_RECENT = 50
# A program has usually started within this many lines.
_START_UP = 30
_QUOTED = re.compile(r"\"[^\"]{3,200}\"|'[^']{3,200}'")


class Run(Enum):
    """The state of the container run that wrote the log."""

    EXITED = auto()  # it ended by itself, so its last words say why
    KILLED = auto()  # it was ended from outside, in mid-sentence
    UNREADY = auto()
    READY = auto()


@dataclass(slots=True, eq=False)
class Complaint:
    """The warnings or errors of one log that read the same once masked."""

    text: str
    first: LogRecord
    last: LogRecord
    positions: list[int] = field(default_factory=list)
    weight: Weight = Weight.CAUSE


def complaints_in(records: Sequence[LogRecord]) -> list[Complaint]:
    """Return the log's warnings and errors, grouped by their masked text."""
    found: dict[str, Complaint] = {}
    masked = cache(mask)
    for position, record in enumerate(records):
        if record.level > Level.INFO and record.message:
            text = masked(record.message)
            complaint = found.setdefault(text, Complaint(text, record, record))
            complaint.last = record
            complaint.positions.append(position)
    return list(found.values())


def read_log(
    records: Sequence[LogRecord], run: Run, onset: datetime, healthy: Collection[str] = ()
) -> list[Complaint]:
    """Return the complaints worth keeping, each with its weight, the most informative first.

    `healthy` holds the masked complaints of healthy pods.
    """
    complaints = complaints_in(records)
    for complaint in complaints:
        complaint.weight = _weigh(complaint, records, onset, healthy)
    _discount_remarks(complaints, records)
    if run is Run.EXITED:
        fatal = _Ending(records, complaints, onset, healthy).reason_for_exit()
        fatal = _lead_in(fatal, records) + fatal
    elif run is Run.KILLED:
        fatal = _Ending(records, complaints, onset, healthy).declared_fatal()
    else:
        fatal = _fatal_while_running(records, complaints, run)
    for complaint in fatal:
        complaint.weight = Weight.FATAL
    others = sorted((c for c in complaints if c not in fatal), key=_rank)
    return (fatal + others)[:_MAX_COMPLAINTS]


def _discount_remarks(complaints: list[Complaint], records: Sequence[LogRecord]) -> None:
    """Make a symptom of each terse cause, if a detailed one is at least as new."""
    causes = [complaint for complaint in complaints if complaint.weight is Weight.CAUSE]
    detailed = [complaint for complaint in causes if keywords.is_detailed(complaint.text)]
    has_new_detail = any(_began_midway(complaint, records) for complaint in detailed)
    for complaint in causes if detailed else ():
        if complaint not in detailed and (has_new_detail or not _began_midway(complaint, records)):
            complaint.weight = Weight.SYMPTOM


def _fatal_while_running(
    records: Sequence[LogRecord], complaints: list[Complaint], run: Run
) -> list[Complaint]:
    """Return the errors that began midway, or else what an unready run is stuck on."""
    causes = [complaint for complaint in complaints if complaint.weight is Weight.CAUSE]
    new = [c for c in causes if c.last.level > Level.WARN and _began_midway(c, records)]
    if new or run is Run.READY:
        return new
    stuck = [
        c
        for c in causes
        if not _work_after(c.positions[0], records) and not keywords.is_side_channel(c.text)
    ]
    errors = [complaint for complaint in stuck if complaint.last.level > Level.WARN]
    if errors:
        return [max(errors, key=lambda c: (c.last.level, len(c.positions), c.positions[-1]))]
    # One that only warns, again and again, has its reason in the longest chain of errors.
    repeated = [complaint for complaint in stuck if len(complaint.positions) >= _SUSTAINED]
    return [max(repeated, key=lambda c: c.text.count(": "))] if repeated else []


def _lead_in(fatal: list[Complaint], records: Sequence[LogRecord]) -> list[Complaint]:
    """Return the line just before the last words, if it tells at a lower level what they are about.

    PostgreSQL logs the parameter that is wrong, and then calls it fatal that the file has errors.
    """
    position = min((complaint.positions[-1] for complaint in fatal), default=0) - 1
    if position < 0 or records[position].level > Level.INFO:
        return []
    record, text = records[position], mask(records[position].message)
    quoted = _QUOTED.findall(fatal[0].text)
    is_about_the_same = any(name in text for name in quoted)
    if is_about_the_same and not keywords.sounds_like_progress(_QUOTED.sub("", text)):
        return [Complaint(text, record, record, [position])]
    return []


def _weigh(
    complaint: Complaint, records: Sequence[LogRecord], onset: datetime, healthy: Collection[str]
) -> Weight:
    first, last = complaint.first.at, complaint.last.at
    if last and last < onset:
        return Weight.HISTORY
    if complaint.text in healthy or (first and first < onset):
        return Weight.NOISE
    if _began_midway(complaint, records):
        return Weight.CAUSE if keywords.is_informative(complaint.text) else Weight.SYMPTOM
    if _is_from_start_up(complaint, records):
        return Weight.NOISE
    if complaint.last.level is Level.WARN and not (
        keywords.names_a_reason(complaint.text) or keywords.sounds_like_failure(complaint.text)
    ):
        return Weight.SYMPTOM if len(complaint.positions) >= _SUSTAINED else Weight.NOISE
    return Weight.CAUSE if keywords.is_informative(complaint.text) else Weight.SYMPTOM


class _Ending:
    """Finds what ended a run, among the last few records of its log."""

    def __init__(
        self,
        records: Sequence[LogRecord],
        complaints: list[Complaint],
        onset: datetime,
        healthy: Collection[str],
    ) -> None:
        self._records = records
        self._healthy = healthy
        near = [c for c in complaints if c.positions[-1] >= len(records) - _LAST_WORDS]
        # A log that is all history was written by another clock, or by a run that ended long ago.
        if any(record.at and record.at >= onset for record in records[-_LAST_WORDS:]):
            near = [c for c in near if c.weight is not Weight.HISTORY]
        near = [c for c in near if _work_after(c.positions[-1], records) < _SURVIVED]
        near += [c for c in complaints if c not in near and _began_the_shutdown(c, records)]
        # Errors before warnings, and of those the latest first.
        self._near = sorted(near, key=lambda c: (c.last.level is Level.WARN, -c.positions[-1]))
        self._fatal = [c for c in self._near if c.last.level is Level.FATAL]

    def declared_fatal(self) -> list[Complaint]:
        """Return what the program itself called fatal, if that is informative."""
        informative = [c for c in self._fatal if keywords.is_detailed(c.text)]
        # A database calls every refused login fatal, and carries on.
        final = [c for c in informative if not _work_after(c.positions[0], self._records)]
        if final:
            return final[:2]
        return [c for c in informative if c.positions[-1] == len(self._records) - 1]

    def reason_for_exit(self) -> list[Complaint]:
        """Return the complaints that say why the program exited by itself."""
        declared, errors = self.declared_fatal(), self._last_errors()
        error = errors[0] if errors else None
        if any(keywords.names_a_reason(c.text) or ": " in c.text for c in declared):
            return declared
        if declared:  # it names the part that failed, and the error just before it may say why
            just_before = min(complaint.positions[-1] for complaint in declared) - 1
            if error and error.positions[-1] == just_before and not self._is_chronic(error):
                return [error, *declared]
            return declared
        plain_line = self._plain_last_line()
        if error and not (plain_line and _work_after(error.positions[-1], self._records)):
            return [error]
        if plain_line:
            return [plain_line]
        terse = [c for c in self._fatal if keywords.is_informative(c.text)][:1]
        return terse or self._retried_to_the_end() or self._terse_last_error()

    def _terse_last_error(self) -> list[Complaint]:
        """Return an error of few words, such as `disk full`, after which no work was done."""
        return [
            c
            for c in self._near
            if c.weight is Weight.CAUSE
            and c.last.level > Level.WARN
            and not keywords.is_detailed(c.text)
            and not _work_after(c.positions[-1], self._records)
        ][:1]

    def _last_errors(self) -> list[Complaint]:
        """Return the errors near the end that could be the cause, the likeliest first."""
        errors = [
            complaint
            for complaint in self._near
            if complaint not in self._fatal
            and keywords.is_detailed(complaint.text)
            and complaint.text not in self._healthy
            and not keywords.is_side_channel(complaint.text)
            and (complaint.last.level > Level.WARN or complaint.weight is Weight.CAUSE)
        ]
        return sorted(errors, key=lambda c: (c.last.level is Level.WARN, self._is_chronic(c)))

    def _is_chronic(self, complaint: Complaint) -> bool:
        """Return whether the program made this complaint long before it ended, and carried on."""
        first = complaint.positions[0]
        is_early = first <= len(self._records) // 3
        return complaint.weight is Weight.NOISE or (
            is_early and _work_after(first, self._records) >= _SURVIVED
        )

    def _retried_to_the_end(self) -> list[Complaint]:
        """Return what the program only ever failed at, even if that is noise elsewhere."""
        for complaint in self._near:
            is_repeated = len(complaint.positions) >= _SUSTAINED
            has_worked_since = _work_after(complaint.positions[0], self._records) > 0
            if is_repeated and not has_worked_since and keywords.is_detailed(complaint.text):
                return [complaint]
        return []

    def _plain_last_line(self) -> Complaint | None:
        """Return the last line if it is a plain sentence, without a log level, and is new.

        A program that prints one and exits has given its reason.
        """
        position = len(self._records) - 1
        last = self._records[position] if self._records else None
        if last is None or last.levelled or last.level > Level.INFO:
            return None
        text, routine = mask(last.message), _routine_in(self._records, before=position)
        if last.template in routine or keywords.sounds_like_progress(text):
            return None
        # Where it breaks a routine, even a few words are news.
        breaks_routine = bool(routine) and self._records[-2].template in routine
        if keywords.is_detailed(text) or (breaks_routine and keywords.is_informative(text)):
            return Complaint(text, last, last, [position])
        return None


def _work_after(position: int, records: Sequence[LogRecord]) -> int:
    """Count the later lines that show the program at work, up to `_SURVIVED`.

    What it did as a routine before is work, in any language. Retrying and stopping are not.
    """
    routine = cache(partial(_routine_in, records, before=position))
    work = (
        record
        for record in islice(records, position + 1, None)
        if record.level is Level.INFO
        and not keywords.is_winding_down(record.message)
        and (
            record.levelled
            or keywords.sounds_like_progress(record.message)
            or record.template in routine()
        )
    )
    return len(list(islice(work, _SURVIVED)))


def _routine_in(records: Sequence[LogRecord], before: int) -> set[str]:
    """Return the templates of the ordinary lines that were frequent shortly before a position."""
    recent = records[max(0, before - _RECENT) : before]
    counts = Counter(record.template for record in recent if record.level is Level.INFO)
    return {template for template, count in counts.items() if count >= _SUSTAINED}


def _began_the_shutdown(complaint: Complaint, records: Sequence[LogRecord]) -> bool:
    """Return whether this one error announced a shutdown that fills the rest of the log.

    A database says once that it will stop, and then logs every step of doing so.
    """
    return (
        complaint.last.level > Level.WARN
        and complaint.weight is Weight.CAUSE
        and len(complaint.positions) == 1
        and complaint.positions[0] >= len(records) - _LONG_SHUTDOWN
        and keywords.announces_exit(complaint.text)
        and keywords.is_winding_down(records[-1].message)
    )


def _is_from_start_up(complaint: Complaint, records: Sequence[LogRecord]) -> bool:
    """Return whether the program only remarked on this once as it began, and then went to work."""
    position = complaint.positions[-1]
    is_remark = complaint.last.level is Level.WARN or not complaint.last.levelled
    is_early = len(complaint.positions) == 1 and position < _START_UP
    return is_remark and is_early and _work_after(position, records) > 0


def _began_midway(complaint: Complaint, records: Sequence[LogRecord]) -> bool:
    """Return whether the complaint starts too late in the log to be chronic.

    It goes by position alone, so it needs no timestamps.
    """
    first, count = complaint.positions[0], len(complaint.positions)
    usual_gap = (complaint.positions[-1] - first) / max(count - 1, 1)
    by_chance = (1 - first / len(records)) ** count
    return count >= _SUSTAINED and first > _SUSTAINED * usual_gap and by_chance < _UNLIKELY


def _rank(complaint: Complaint) -> tuple[int, int, int, int]:
    """Return a sort key that puts the most informative complaint first."""
    return (
        list(Weight).index(complaint.weight),
        -complaint.last.level,
        -min(len(complaint.positions), _SUSTAINED),
        -complaint.positions[0],
    )
