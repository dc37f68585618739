"""Splits a log into records: one for each thing the program logged, however many lines it took."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import pairwise

from runlore.evidence.logs.levels import Level, sounds_like_failure
from runlore.evidence.logs.lines import parse_line
from runlore.evidence.logs.server_errors import access_log_failure
from runlore.evidence.logs.traces import continues, is_frame, is_uncaught, starts_trace, summarise
from runlore.evidence.words import is_detailed
from runlore.util.redaction import learn_secrets, redact, without_private_keys
from runlore.util.text import printable, shape_of
from runlore.util.time import parse_time

# Long enough for a stack trace inside one JSON line.
MAX_LINE_CHARS = 16_000
# A thousand lines of 2 kB. Looking for secrets in this much takes up to a second of CPU.
MAX_LOG_CHARS = 2_000_000
_MAX_MESSAGE_CHARS = 2000
# How many of the lines under an error are added to its message.
_MAX_CONTINUED = 3
_TEMPLATE_CHARS = 120

# What the kubelet puts before each line when asked for timestamps.
_KUBELET_STAMP = re.compile(r"(\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:\d\d))(?: |$)")
# .NET puts its logger's name on a line of its own, above the message.
_DOTNET_CATEGORY = re.compile(r"[\w.+`]{1,200}\[\d+\]")
_WITH_DIGITS = re.compile(r"[\w.:-]*\d[\w.:-]*")
# A message like this only introduces the reason, which is in the lines under it.
_HEADING = re.compile(r":$|^terminate called ")


@dataclass(slots=True)
class LogRecord:
    """One thing that a program logged, however many lines it took.

    It is not yet redacted: few records become evidence, and the builder redacts those.
    """

    # All its lines as they were written, and what they say in one line.
    text: str
    message: str
    level: Level
    at: datetime | None
    # Whether a logger stated the level. Otherwise it is guessed from the words.
    levelled: bool

    @property
    def template(self) -> str:
        """Its kind of line: `served order 17` and `served order 18` are both `served order #`."""
        return _template_of(shape_of(self.message[:_TEMPLATE_CHARS]))


@lru_cache(maxsize=1024)
def _template_of(shape: str) -> str:
    return _WITH_DIGITS.sub("#", shape)


def parse_records(log: str, now: datetime | None = None) -> list[LogRecord]:
    """Split a log into records. `now` supplies the year that some formats leave out.

    Of a log that is longer than `MAX_LOG_CHARS`, only the last lines are read.
    """
    log = printable(_last_lines(without_private_keys(log)))
    # `password=x` on any line shows that a bare `x` must be redacted on the others too.
    learn_secrets(log)
    records = list(_records_of(log, now))
    # A line without a time, such as a bare stack trace, is no later than the next that has one.
    for later, record in pairwise(reversed(records)):
        record.at = record.at or later.at
    return records


def _last_lines(log: str) -> str:
    """Return the end of a log, from the start of the line in which the limit falls."""
    return log[log.rfind("\n", 0, -MAX_LOG_CHARS) + 1 :]


def _records_of(log: str, now: datetime | None) -> Iterator[LogRecord]:
    """Yield a log's records.

    Most of a log is ordinary lines that differ only in their numbers. To save time, the first of
    each shape is parsed, and the message of the others is cut out at the same offset.
    """
    message_starts: dict[str, int] = {}
    for at, lines in _lines_by_record(log):
        text, is_simple = lines[0], at is not None and len(lines) == 1
        start = message_starts.get(shape_of(text)) if is_simple else None
        if start is not None and not access_log_failure(text):
            yield LogRecord(text, text[start:], Level.INFO, at, levelled=True)
            continue
        record = _record(lines, at, now)
        header = text.removesuffix(record.message)
        # In a header such as `level=30`, a line of the same shape may have another level.
        is_ordinary = record.level is Level.INFO and record.levelled and "=" not in header
        if is_simple and is_ordinary and header != text:
            message_starts[shape_of(text)] = len(header)
        yield record


def _lines_by_record(log: str) -> Iterator[tuple[datetime | None, list[str]]]:
    """Yield the lines of each record, with the time that the kubelet gave the first."""
    at: datetime | None = None
    lines: list[str] = []
    for raw in log.split("\n"):
        stamp = _KUBELET_STAMP.match(raw)
        line = raw[stamp.end() :].rstrip() if stamp else raw.rstrip()
        if len(line) > MAX_LINE_CHARS:
            line = redact(line, _MAX_MESSAGE_CHARS)
        if not line:
            continue
        if lines and continues(lines, line) and not _is_padded_level(line):
            lines.append(line)
            continue
        if lines:
            yield at, lines
        at, lines = parse_time(stamp[1]) if stamp else None, [line]
    if lines:
        yield at, lines


def _is_padded_level(line: str) -> bool:
    """Return whether a line begins with spaces only to align its level, as ` INFO` does."""
    return bool(re.match(r" {1,3}(?:INFO|WARN|ERROR|DEBUG|FATAL)\b", line))


def _record(lines: list[str], at: datetime | None, now: datetime | None) -> LogRecord:
    """Build the record of a first line and those that continue it."""
    line = parse_line(lines[0], now)
    message, level, levelled = line.message, line.level, line.levelled
    if starts_trace(lines[0]):
        message = summarise(lines) or message
        level = Level.FATAL if is_uncaught(lines[0]) else max(level, Level.ERROR)
        if "Caused by:" in lines:  # Rust lists the causes under it, the innermost last
            causes = _prose(lines[lines.index("Caused by:") + 1 :])[-2:]
            message = ": ".join((message, *(re.sub(r"^\d+: ", "", cause) for cause in causes)))
    elif level > Level.INFO:
        below = [part for part in line.trace.splitlines() if part.strip()] or lines
        message = _with_lines_below(message, below)
    elif not levelled and message.endswith(":"):
        # A console prints where it failed, and the error in a box under that.
        boxed = _prose(lines[1:])
        if sounds_like_failure(" ".join(boxed)):
            message, level = parse_line(" ".join(boxed[:_MAX_CONTINUED])).message, Level.ERROR
    if len(message) > _MAX_MESSAGE_CHARS:
        message = redact(message, _MAX_MESSAGE_CHARS)
    return LogRecord("\n".join(lines), message, level, at or line.at, levelled)


def _with_lines_below(message: str, lines: list[str]) -> str:
    """Add to an error's message what the lines under it say: an exception, or the reason."""
    if len(lines) < 2:
        return message
    if _DOTNET_CATEGORY.fullmatch(message):
        message, lines = lines[1].strip(), [line.removeprefix(" " * 6) for line in lines[1:]]
    raised = summarise(lines)
    if raised:
        return message if raised in message else ": ".join(filter(None, (message, raised)))
    if _HEADING.search(message) or lines[0].endswith(":") or not is_detailed(message):
        # The first line is left out, and may be all that marks the second as a secret.
        lines = redact("\n".join(lines), MAX_LINE_CHARS).split("\n")
        rest = [part for part in _prose(lines[1:]) if part not in message]
        return " ".join((message, *rest[:_MAX_CONTINUED]))
    return message


def _prose(lines: list[str]) -> list[str]:
    """Return the lines that are not frames of a stack trace."""
    return [line.strip() for line in lines if not is_frame(line)]
