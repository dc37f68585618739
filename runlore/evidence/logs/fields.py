"""Reads the fields of a JSON or logfmt line, and builds a message from those that matter."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from runlore.evidence.logs.levels import LEVELS_BY_NAME

KEY_VALUE = re.compile(r"(?<!\S)([A-Za-z_@][\w.@-]{0,60})=(\"(?:[^\"\\]|\\.)*\"|[^\s\"]*)(?!\S)")

# What loggers call their standard fields, in order of preference.
LEVEL_KEYS = ("level", "lvl", "severity", "levelname", "loglevel", "log.level", "@l", "s")
TIME_KEYS = ("time", "ts", "timestamp", "@timestamp", "t", "@t", "asctime", "date")
MESSAGE_KEYS = ("msg", "message", "event", "@m", "@mt", "log", "text")

_WRAPPED_LEVEL_KEY = re.compile(r"(\w+\.)(?:\w+_)?(?:level|severity)")
_ERROR_KEY = re.compile(
    r"(?:\w+\.)?(?:err|error|exception|exc|cause|reason|detail|details|errmsg|last_?err(?:or)?"
    r"|err(?:or)?_?(?:msg|message))(?:\.(?:message|msg))?"
)
_TRACE_KEY = re.compile(r"(?:\w+\.)?(?:stack|stack_?trace|exc_info|traceback|exception|@x)")
_INFORMATIVE_KEY = re.compile(
    r"(?:\w+[._])?(?:host|addr|address|port|endpoint|upstream|target|backend|dependency|broker"
    r"|server|key|file|filename|dir|var|variable|env_?var|setting|flag|field|option|param|status"
    r"|code|errno|sqlstate|db|database|table|column|topic|queue|bucket|secret|migration|module)"
)
_ABOUT_THE_CALLER = re.compile(
    r"^(?:remote|client|peer|src|source|caller|log|origin|user|cache)[._]"
)
# A field `name` is often the logger's. These show that it is a variable's.
_CONSTANT = re.compile(r"[A-Z][A-Z\d]{0,40}(?:_[A-Z\d]{1,40}){1,8}")
_ABOUT_A_NAME = re.compile(r"(?i)variable|setting|option|parameter|property|\bkey\b|\bflag\b")
_ABOUT_A_FILE = re.compile(r"(?i)file|config|open|read|writ|director|mount|load|cert|disk")


def json_fields(text: str) -> dict[str, Any]:
    """Return the fields of a JSON object under dotted, lower-case keys. Other text has none."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return dict(_flatten(data, "", depth=3)) if isinstance(data, dict) else {}


def _flatten(data: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in data.items():
        name = f"{prefix}{key.lower()}"
        if isinstance(value, dict) and depth > 1:
            # Rust's tracing and others nest the event's own fields.
            yield from _flatten(value, "" if name in ("fields", "attr") else f"{name}.", depth - 1)
        elif not isinstance(value, dict | list):
            yield name, value


def logfmt_fields(text: str) -> dict[str, Any]:
    """Return the `key=value` pairs in a text, under lower-case keys."""
    return {key.lower(): _unquote(value) for key, value in KEY_VALUE.findall(text)}


def _unquote(value: str) -> str:
    if not value.startswith('"'):
        return value
    try:
        return str(json.loads(value, strict=False))
    except ValueError:
        return value[1:-1]


def unwrapped(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the inner record of a line that wraps another program's, or else the fields unchanged.

    CloudNativePG, for one, logs PostgreSQL's lines as `record.error_severity` and `record.message`.
    """
    for key, level in fields.items():
        wrapped = _WRAPPED_LEVEL_KEY.fullmatch(key) if "." in key else None
        if wrapped and str(level).lower() in LEVELS_BY_NAME:
            prefix = wrapped[1]
            inner = {k.removeprefix(prefix): v for k, v in fields.items() if k.startswith(prefix)}
            if not inner.keys().isdisjoint(MESSAGE_KEYS):
                return {k: fields[k] for k in TIME_KEYS if k in fields} | inner | {"level": level}
    return fields


def compose_message(message: str, fields: Mapping[str, Any]) -> str:
    """Return the message, followed by its error fields and then its informative fields."""
    errors, details, names = [message], [], []
    for key, value in sorted(fields.items()):
        text = str(value).strip()
        if value in (None, "", True, False) or "\n" in text or text in message:
            continue
        if _ERROR_KEY.fullmatch(key):
            errors.append(text)
        elif _is_informative_field(key, text, message):
            details.append(f"{key}={text}")
        elif key == "name" and (_CONSTANT.fullmatch(text) or _ABOUT_A_NAME.search(message)):
            names.append(f"{key}={text}")
    # The names come last, so that stored signatures, which lack them, still match the start.
    return " ".join([": ".join(filter(None, errors)), *details, *names]).strip()


def _is_informative_field(key: str, value: str, message: str) -> bool:
    """Return whether a field tells one fault from another, as a host or a table does."""
    if key == "path":  # a file's path tells faults apart; a request's does not
        return bool(_ABOUT_A_FILE.search(message) or re.search(r"\.\w{2,5}$", value))
    if key == "url":
        return "://" in value
    if key == "file" and re.search(r"\.(?:go|py|js|ts|rs|rb|java)(?::\d+)?$", value):
        return False
    return bool(_INFORMATIVE_KEY.fullmatch(key)) and not _ABOUT_THE_CALLER.match(key)


def stack_trace_in(fields: Mapping[str, Any]) -> str:
    """Return the stack trace in a line's fields, if there is one."""
    for key, value in fields.items():
        if (_TRACE_KEY.fullmatch(key) or _ERROR_KEY.fullmatch(key)) and "\n" in str(value).strip():
            return str(value)
    return ""
