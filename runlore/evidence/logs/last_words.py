"""Finds a run's last words: the lines near the end of its log that say why it ended.

The very last line is often only `exiting`, or an error of the shutdown itself. So the candidates
are all the complaints near the end that the program did not survive. `Ending._last_words` lists
the order of preference.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from runlore.evidence.logs.complaints import Complaint, routine_in, survived, went_on
from runlore.evidence.logs.levels import Level, sounds_like_progress
from runlore.evidence.logs.records import LogRecord
from runlore.evidence.model import Weight
from runlore.evidence.rises import SUSTAINED
from runlore.evidence.words import is_detailed, is_informative, names_a_reason
from runlore.util.masking import contains, mask
from runlore.util.redaction import redact

# How many records before an exit its cause may be: shutdown hooks and retries log a few more.
_SHORT_SHUTDOWN = 12
# The same for an error that is stated once. A database then logs every step of its shutdown.
_LONG_SHUTDOWN = 60
_QUOTED = re.compile(r"\"[^\"]{3,200}\"|'[^']{3,200}'")
_ONLY_A_QUOTE = re.compile(r"\W*[\"'].*[\"']")
_LINE_NUMBER = re.compile(r"(?i)\bline \d")
_QUOTED_NAME = re.compile(r"(?<!\w)[\"']([A-Za-z][\w./-]{1,60})")
_MAX_ECHO_CHARS = 400


class Ending:
    """The end of one run's log. `healthy` holds what healthy pods log too."""

    def __init__(
        self,
        records: Sequence[LogRecord],
        complaints: list[Complaint],
        onset: datetime,
        healthy: Collection[str],
    ) -> None:
        self._records = records
        self._healthy = healthy
        near = [complaint for complaint in complaints if self._is_near_the_end(complaint)]
        # Drop what is from before the onset, unless the whole log is: then its clock may be wrong,
        # or the run ended long ago.
        if any(record.at and record.at >= onset for record in records[-_SHORT_SHUTDOWN:]):
            near = [c for c in near if c.weight is not Weight.HISTORY]
        near = [c for c in near if not survived(c, records, after=c.positions[-1])]
        # Errors before warnings, and of those the latest first.
        self._candidates = sorted(near, key=lambda c: (not c.is_error, -c.positions[-1]))
        self._fatal = [c for c in self._candidates if c.last.level is Level.FATAL]

    def declared_fatal(self) -> list[Complaint]:
        """Return the detailed complaints at the level FATAL that did end the run."""
        detailed = [c for c in self._fatal if is_detailed(c.text)]
        # A database calls every refused login fatal, and carries on.
        final = [c for c in detailed if not went_on(c, self._records, after=c.positions[0])]
        if final:
            return final[:2]
        return [c for c in detailed if c.positions[-1] == len(self._records) - 1]

    def reason_for_exit(self) -> list[Complaint]:
        """Return the complaints that say why the program exited by itself."""
        last_words = self._last_words()
        lead_in = self._lead_in(last_words)
        if len(last_words) == 1 and not lead_in:
            self._prefix_with_echoed_name(last_words[0])
        return lead_in + last_words

    def _last_words(self) -> list[Complaint]:
        """Return a fatal line, or else the last error, a plain last line or a terse error."""
        declared, errors = self.declared_fatal(), self._last_errors()
        error = errors[0] if errors else None
        if declared:
            return [error, *declared] if error and self._explains(error, declared) else declared
        plain_line = self._plain_last_line()
        if error and not (plain_line and self._did_work_after(error)):
            return [*self._reason_before(error, errors), error]
        if plain_line:
            return [plain_line]
        terse_fatal = [c for c in self._fatal if is_informative(c.text)]
        return (terse_fatal or self._terse_errors())[:1]

    def _explains(self, error: Complaint, fatal: list[Complaint]) -> bool:
        """Return whether fatal lines name only what failed, and the error before them says why."""
        if any(names_a_reason(c.text) or ": " in c.text for c in fatal):
            return False
        line_before = min(complaint.positions[-1] for complaint in fatal) - 1
        return error.positions[-1] == line_before and not self._is_chronic(error)

    def _is_near_the_end(self, complaint: Complaint) -> bool:
        is_stated_once = complaint.is_stated_error and complaint.count == 1
        reach = _LONG_SHUTDOWN if is_stated_once else _SHORT_SHUTDOWN
        return complaint.positions[-1] >= len(self._records) - reach

    def _reason_before(self, error: Complaint, errors: list[Complaint]) -> list[Complaint]:
        """Return the error on the line before, if that says why and this one only what failed."""
        if names_a_reason(error.text) or error.is_trace:
            return []
        before = (c for c in errors if c.positions == [error.positions[-1] - 1])
        return [c for c in before if c.is_error and names_a_reason(c.text)]

    def _did_work_after(self, error: Complaint) -> bool:
        """Return whether the program did other things between an error and its last line."""
        return went_on(error, self._records[:-1], after=error.positions[-1])

    def _terse_errors(self) -> list[Complaint]:
        """Return the errors of few words, such as `disk full`, that may have ended the run."""
        return [
            c
            for c in self._candidates
            if c.weight is Weight.CAUSE
            and c.is_error
            and not is_detailed(c.text)
            and (c.is_stated_error or not went_on(c, self._records, after=c.positions[-1]))
        ]

    def _last_errors(self) -> list[Complaint]:
        """Return the errors near the end that could be the cause, the likeliest first."""
        errors = [
            complaint
            for complaint in self._candidates
            if complaint not in self._fatal
            and is_detailed(complaint.text)
            and (complaint.text not in self._healthy or self._was_stuck_on(complaint))
            and (complaint.is_error or complaint.weight is Weight.CAUSE)
        ]
        shutdown = self._start_of_shutdown()

        def doubts(error: Complaint) -> tuple[bool, bool, bool]:
            return not error.is_error, self._is_chronic(error), error.positions[0] > shutdown

        return sorted(errors, key=doubts)

    def _start_of_shutdown(self) -> int:
        """Return the position where the shutdown began. Later errors are only its effects.

        It begins at a fatal line, at a stack trace that no logger has caught, or at an error after
        which the program logs other lines but none of its routine.
        """
        records = self._records
        for complaint in self._candidates:
            position = complaint.positions[-1]
            is_caught = position > 0 and records[position - 1].level > Level.INFO
            if complaint.last.level is Level.FATAL or (complaint.is_trace and not is_caught):
                return position
        for complaint in sorted(self._candidates, key=lambda c: c.positions[-1]):
            position = complaint.positions[-1]
            routine = routine_in(records, before=position)
            later = {r.template for r in records[position + 1 :] if r.level is Level.INFO}
            is_error = complaint.is_error and not self._is_chronic(complaint)
            if is_error and routine and later and routine.isdisjoint(later):
                return position
        return len(records)

    def _is_chronic(self, complaint: Complaint) -> bool:
        """Return whether the program made this complaint long before it ended, and carried on."""
        first = complaint.positions[0]
        is_early = first <= len(self._records) // 3
        return complaint.weight is Weight.NOISE or (
            is_early and survived(complaint, self._records, after=first)
        )

    def _was_stuck_on(self, complaint: Complaint) -> bool:
        """Return whether the program repeated a complaint, and did no work from the first on."""
        is_repeated = complaint.count >= SUSTAINED
        return is_repeated and not went_on(complaint, self._records, after=complaint.positions[0])

    def _plain_last_line(self) -> Complaint | None:
        """Return the last line if it is a plain sentence, without a log level, and is new.

        A program that prints one and exits has given its reason.
        """
        position = len(self._records) - 1
        last = self._records[position] if self._records else None
        if last is None or last.levelled or last.level > Level.INFO:
            return None
        text, routine = mask(last.message), routine_in(self._records, before=position)
        if last.template in routine or text in self._healthy or sounds_like_progress(text):
            return None
        # Straight after routine lines, a short sentence is enough.
        breaks_routine = bool(routine) and self._records[-2].template in routine
        if is_detailed(text) or (breaks_routine and is_informative(text)):
            return Complaint(text, last, last, [position])
        return None

    def _prefix_with_echoed_name(self, last_words: Complaint) -> None:
        """Put before the last words the name of the setting that the previous line echoes.

        Redis echoes the wrong line of its file, and then says only that it is a bad directive.
        The name goes first, since a stored signature holds only while no words follow its text.
        """
        position, last = last_words.positions[-1], last_words.last
        name = _name_in_echo(self._records[position - 1]) if position else ""
        if name and not contains(last.message, name):
            last_words.last = replace(last, message=f"{name}: {last.message}")

    def _lead_in(self, last_words: list[Complaint]) -> list[Complaint]:
        """Return the ordinary line before the last words, if both quote the same name.

        PostgreSQL logs the wrong parameter in a file, and then calls it fatal that the file has
        errors.
        """
        position = min((complaint.positions[-1] for complaint in last_words), default=0) - 1
        if position < 0 or self._records[position].level > Level.INFO:
            return []
        record = self._records[position]
        text = mask(record.message)
        is_about_the_same = any(name in text for name in _QUOTED.findall(last_words[0].text))
        if is_about_the_same and not sounds_like_progress(_QUOTED.sub("", text)):
            return [Complaint(text, record, record, [position])]
        return []


def _name_in_echo(record: LogRecord) -> str:
    """Return the first word of the input that a line echoes. What follows may be a secret."""
    line = redact(record.message, _MAX_ECHO_CHARS)
    is_echo = _ONLY_A_QUOTE.fullmatch(line) or (not record.levelled and _LINE_NUMBER.search(line))
    quoted = _QUOTED_NAME.search(line) if is_echo else None
    return quoted[1] if quoted else ""
