"""Parses one log line into its time, level and message.

It reads JSON, logfmt, klog, access logs and plain text. The message leaves out what a logger adds
(time, thread, caller, request ids) and keeps the fields that tell faults apart, so that one fault
reads the same in every request. For example, `ERROR [main] cannot connect host=db trace_id=7f3a`
has the message `cannot connect host=db`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from runlore.evidence.logs.fields import (
    KEY_VALUE,
    LEVEL_KEYS,
    MESSAGE_KEYS,
    TIME_KEYS,
    compose_message,
    json_fields,
    logfmt_fields,
    stack_trace_in,
    unwrapped,
)
from runlore.evidence.logs.levels import LEVELS_BY_NAME, Level, sounds_like_failure
from runlore.evidence.logs.server_errors import access_log_failure, envoy_json_failure
from runlore.evidence.logs.timestamps import split_timestamp, time_in_field, time_without_year

# Redis marks warnings and fatal errors alike with `#`, and all else with another character.
_REDIS = re.compile(r"\d+:[MSCX] (?P<mark>[#*.-]) (?P<rest>.*)")
_KLOG = re.compile(
    r"(?P<level>[IWEF])(?P<month>\d\d)(?P<day>\d\d) (?P<clock>[\d:.]{8,15}) +\d+ [\w.-]+:\d+\] "
    r"(?P<rest>.*)"
)
_LEVEL_WORD = (
    "TRACE|DEBUG|DBG|INFO|INF|NOTICE|LOG|WARN(?:ING)?|WRN|ERROR|ERR|SEVERE"
    "|FATAL|FTL|PANIC|CRIT(?:ICAL)?|DETAIL|HINT|STATEMENT|CONTEXT"
)
# What may stand before the level: bracketed parts, a pid, or a logger's name and a separator.
_BEFORE_LEVEL = (
    r"(?:\[[^\]]{0,80}\]:?\s*|\|\s*|(?:\d+|[\w.@-]{1,80} +[-|]|-|[\w-]{1,40}@[\w-]{1,40}"
    r"|[a-z]\w{0,40}(?:\.\w{1,40}){1,8})\s+){0,4}?"
)
# A level in plain text has one of three forms: `[error]`, `ERROR` or `error:`.
_PLAIN_LEVEL = re.compile(
    rf"{_BEFORE_LEVEL}(?:\[ ?(?P<bracketed>(?i:{_LEVEL_WORD}|emerg|alert|note)) {{0,3}}\]:?"
    rf"|(?:[a-z]\w{{0,20}}\.(?=[A-Z]+: ))?(?P<capitals>{_LEVEL_WORD}|EMERGENCY)\b"
    r"(?: ERROR(?=:))?(?:\[\d+\])?:?"
    rf"|(?P<prefix>(?i:{_LEVEL_WORD}|fail))(?: error)?(?::|\t))"
)
# What a logger puts between the level and the message: pid, thread, logger, caller.
_AFTER_LEVEL = re.compile(
    r"(?:(?<=:)[\w.]{1,80}:(?=\S))?"
    r"(?:\s*(?:\d+ ---|-- \w{0,40}:|\d+#\d+:(?: \*\d+)?|\[(?!Errno)[^\]]{0,100}\]:?(?=[\s\[])"
    r"|[-:](?=\s)|\|"
    r"|[\w/.-]{1,100}\.(?:go|py|js|ts|rs|rb|java):\d+:?(?=\s)"
    r"|(?![\w.$]*(?:Error|Exception)\b)[a-z]\w*(?:\.[\w$]+){1,12}(?:\s+[-:](?=\s)|\t)))*\s*"
)
# What programs add to an error that differs between two occurrences of one fault, or says nothing.
_VARYING_DETAILS = re.compile(
    "|".join(
        (
            r", (?:client|server|request|host|referrer): (?:\"[^\"]*\"|[^,]*)",  # nginx
            r" [(\[](?:Connection: \w{1,40}, )?SQL: .*",  # an ORM's statement
            r" \{\"\w{1,40}\":.*[^}\]]$",  # a context that goes on in later lines
            r" \([a-z]\w{0,40}(?:\.[\w$]{1,80}){2,12}\)$",  # a Java logger, where Kafka puts it
            r"^[\w :-]{1,80} (?=Allocation failed - )",  # where V8 happened to be
        )
    )
)


@dataclass(slots=True)
class LogLine:
    """One parsed line of a log."""

    message: str
    level: Level
    at: datetime | None = None
    # Whether a logger stated the level. Otherwise it is guessed from the words.
    levelled: bool = True
    # A stack trace that a structured logger put in a field.
    trace: str = ""


def parse_line(text: str, now: datetime | None = None) -> LogLine:
    """Parse one line. `now` supplies the year that some formats leave out."""
    text = text.strip()
    fields = json_fields(text) if text.startswith("{") else {}
    if fields:
        return _from_fields(fields)
    klog = _KLOG.match(text)
    if klog:
        at = time_without_year(int(klog["month"]), int(klog["day"]), klog["clock"], now)
        return _with_trailing_fields(klog["rest"], LEVELS_BY_NAME[klog["level"].lower()], at)
    at, text = split_timestamp(text, now)
    return _parse_redis(text, at) or _parse_logfmt(text, at) or _parse_plain(text, at)


def _parse_redis(text: str, at: datetime | None) -> LogLine | None:
    redis = _REDIS.match(text)
    if not redis:
        return None
    level = Level.INFO
    if redis["mark"] == "#":
        level = Level.ERROR if sounds_like_failure(redis["rest"]) else Level.WARN
    return LogLine(redis["rest"], level, at)


def _parse_logfmt(text: str, at: datetime | None) -> LogLine | None:
    first_pair = KEY_VALUE.match(text)
    if not first_pair:
        return None
    fields = logfmt_fields(text)
    if fields.keys().isdisjoint(("msg", "message", "level")):
        return None
    if first_pair[1] not in TIME_KEYS:
        fields = {"time": at} | fields
    return _from_fields(fields)


def _parse_plain(text: str, at: datetime | None) -> LogLine:
    """Parse a line with a level, a line of an access log, or bare text."""
    stated = _PLAIN_LEVEL.match(text)
    if stated:
        level = LEVELS_BY_NAME[
            (stated["bracketed"] or stated["capitals"] or stated["prefix"]).lower()
        ]
        # Go's `panic:` and `fatal error:` are part of the message.
        is_go = (stated["prefix"] or "").lower() in ("panic", "fatal")
        message = text if is_go else _without_logger(text, stated.end())
        return _with_trailing_fields(message, level, at)
    failure = access_log_failure(text)
    if failure is not None:
        return LogLine(failure or text, Level.ERROR if failure else Level.INFO, at)
    level = Level.ERROR if sounds_like_failure(text) else Level.INFO
    return _with_trailing_fields(text, level, at, levelled=False)


def _without_logger(text: str, start: int) -> str:
    """Return the text from `start`, without the pid, thread, logger and caller before it."""
    prefix = _AFTER_LEVEL.match(text, start)
    return (text[prefix.end() :] if prefix else "") or text[start:].strip()


def _with_trailing_fields(
    text: str, level: Level, at: datetime | None, *, levelled: bool = True
) -> LogLine:
    """Parse a message that `key=value` pairs or a JSON object may follow, as in slog and zap."""
    if level is Level.INFO:
        return LogLine(text, level, at, levelled)
    message, fields = _split_trailing_fields(text)
    message = _VARYING_DETAILS.sub("", message.strip())
    if message.startswith('"') and message.count('"') == 2:
        message = message.replace('"', "")
    return LogLine(
        compose_message(message, fields) or text, level, at, levelled, stack_trace_in(fields)
    )


def _split_trailing_fields(text: str) -> tuple[str, dict[str, Any]]:
    """Split a text into its message and the JSON object or `key=value` pairs at its end."""
    brace = re.search(r"\s\{\"", text) if text.endswith("}") else None
    if brace:
        fields = json_fields(text[brace.start() :])
        return (text[: brace.start()] if fields else text), fields
    end = len(text)
    for pair in reversed(list(KEY_VALUE.finditer(text))):
        if text[pair.end() : end].strip():
            break  # words follow this pair, so it is part of the message
        end = pair.start()
    return text[:end], logfmt_fields(text[end:])


def _from_fields(fields: Mapping[str, Any]) -> LogLine:
    """Parse a line of a structured log."""
    fields = unwrapped(fields)
    stated = next((str(fields[key]).lower() for key in LEVEL_KEYS if key in fields), "")
    written = next((str(fields[key]) for key in MESSAGE_KEYS if fields.get(key)), "")
    at = time_in_field(next((fields[key] for key in TIME_KEYS if fields.get(key)), None))
    level = LEVELS_BY_NAME.get(stated)
    failure = envoy_json_failure(fields)
    if not written and failure is not None:
        return LogLine(failure, Level.ERROR if failure else Level.INFO, at)
    if level is Level.INFO:
        return LogLine(written, level, at)
    first, _, rest = written.strip().partition("\n")
    message = compose_message(first, fields)
    guessed = Level.ERROR if sounds_like_failure(message) else Level.INFO
    trace = stack_trace_in(fields) or (written if rest else "")
    return LogLine(message, level or guessed, at, level is not None, trace)
