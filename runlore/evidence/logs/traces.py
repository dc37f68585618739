"""Recognises stack traces, and reduces each to the one line that names the fault.

It knows those of Go, Rust, Java, .NET, Python and Node.js, and the frames of Ruby and PHP.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

_EXCEPTION = re.compile(
    r"(?:Caused by: |Exception in thread \"[^\"]{0,200}\" |Unhandled exception\. "
    r"| ?---> |Uncaught | {2,8}(?:\[?cause\]?: )?(?=\w*Error\b))?"
    r"(?P<exception>(?:[A-Za-z_][\w$]*\.(?:[\w$]+\.){0,12})?"
    r"(?:[A-Z][\w$]*)?(?:Error|Exception|Throwable)"
    r"(?: \[\w+\]| \(\w+\))?(?::.*)?)$"
)
_NODE_CAUSE = re.compile(r" {2,8}\[?cause\]?: ")
_PYTHON_RAISED = re.compile(r"(?P<exception>(?:[A-Za-z_]\w*\.){0,12}[A-Za-z_]\w*(?::.*)?)$")
_PYTHON_START = "Traceback (most recent call last):"
# An exception group is drawn as a tree, with a traceback in each branch.
_GROUP_START = "  + Exception Group Traceback (most recent call last):"
_BRANCH = re.compile(r"^ +\| ")
_GO_START = re.compile(r"panic: |fatal error: ")
_RUST_START = re.compile(r"thread '[^']{0,200}' (?:\(\d+\) )?(?P<panic>panicked at .*)")
_RUST_LINE = re.compile(r"stack backtrace:|note: .*RUST_BACKTRACE")
_GO_LINE = re.compile(
    r"goroutine \d+ |\[signal |created by |runtime stack:|exit status \d"
    r"|[\w./@-]{1,200}\.[\w.()*\[\]]{1,200}\(.*\)$"
    r"|panic\("
)
_JOINS = re.compile(
    r"Caused by:(?: |$)|Suppressed: |During handling of the above|The above exception was"
    r"|\.\.\. \d+ |at [\w$.<>/]+\(|Node\.js v\d|\}$"
    r"|\S{1,300}:\d+:in [`']|Stack trace:$|#\d+ (?:/|\[internal |\{main\})"
)
_FRAME = re.compile(
    r"\s*at (?:[\w.]+/+)?(?P<jvm>[\w$.<>]+) ?\(|\s*File \"[^\"]+\", line \d+, in (?P<python>\S+)"
    r"|(?P<go>[\w./@-]{1,200}\.[\w.()*]{1,200})\([^()]*\)$"
)
_ANY_FRAME = re.compile(
    r"\s*(?:at |from \S+:\d|\S+:\d+:in |Stack trace:|#\d+ |"
    r"\d+: +(?:0x|\S+$)|\.\.\. |\S+\.\w{1,5}:\d+|[\w./*()]+$|\W*$)"
)
# pydantic lists each field that failed under its exception, and the reason under the field.
_LISTS_FIELDS = re.compile(r"\d validation errors? for \S+$")
_FIELD = re.compile(r"[\w.]{1,100}")
# Node.js writes an IPv6 address without brackets, and masking would take its port for a part of it.
_LOOPBACK_AND_PORT = re.compile(r"(?<= )::1:(\d+)")
_RUNTIME_FRAME = re.compile(r"(?:runtime|java|javax|jdk|sun|panic|net/http)\b")

# These say nothing about the fault until one knows where they were raised.
_BUGS = re.compile(
    r"nil pointer|nil map|out of range|interface conversion|concurrent map|divi(?:de|sion) by zero"
    r"|(?:NullPointer|OutOfBounds|ClassCast|NoSuchElement|NullReference)Exception"
    r"|(?:Index|Type|Attribute|Assertion|StackOverflow|Recursion)Error"
)

# The innermost exception says what happened, and the one around it usually says to what.
_EXCEPTIONS_KEPT = 2
_MAX_LISTED = 30


def starts_trace(line: str) -> bool:
    """Return whether the line begins a stack trace."""
    start = _GO_START.match(line) or _RUST_START.match(line) or _EXCEPTION.match(line)
    return line in (_PYTHON_START, _GROUP_START) or bool(start)


def is_uncaught(first_line: str) -> bool:
    """Return whether the trace that begins with this line ended the program."""
    return first_line.startswith(
        ('Exception in thread "main"', "thread 'main' ", "Unhandled exception.", "Uncaught ")
    )


def continues(record: Sequence[str], line: str) -> bool:
    """Return whether `line` belongs to the record whose lines so far are `record`."""
    if line[0] in " \t" or _JOINS.match(line):
        return line != _GROUP_START
    first = record[0]
    if _FIELD.fullmatch(line) and any(map(_LISTS_FIELDS.search, record[-_MAX_LISTED:])):
        return True
    if "panic" in first and _RUST_START.match(first):
        is_its_message = len(record) == 1 and first.endswith(":")
        return is_its_message or bool(_RUST_LINE.match(line))
    if _GO_START.match(first) or "panic" in first:
        return bool(_GO_LINE.match(line))
    if first == _PYTHON_START:
        return _continues_traceback(record, line)
    return False


def _continues_traceback(record: Sequence[str], line: str) -> bool:
    """Return whether an unindented line belongs to a Python traceback."""
    if len(record) == 1:
        return False
    last = record[-1]
    if last.endswith(":") and _python_exceptions([last]):
        return True  # the exception's message goes on
    if line == _PYTHON_START:
        return last.startswith(("During handling", "The above"))  # a chained exception
    follows_a_frame = last[0] in " \t" and not _python_exceptions([record[-2]])
    return follows_a_frame and bool(_PYTHON_RAISED.match(line))


def is_frame(line: str) -> bool:
    """Return whether the line is a frame of a stack trace, or other such detail."""
    return bool(_FRAME.match(line) or _ANY_FRAME.match(line))


def summarise(lines: Sequence[str]) -> str:
    """Return the trace in one line, or no text if the lines hold no trace."""
    cause = next((n for n, line in enumerate(lines) if n and _NODE_CAUSE.match(line)), None)
    if cause:
        # A Node.js cause goes last, so that stored signatures, which lack it, still match.
        parts = (_summary(lines[:cause]), _summary(lines[cause:]))
        return "; ".join(filter(None, parts))
    return _summary(lines)


def _summary(lines: Sequence[str]) -> str:
    """Return a trace's innermost exceptions and, for a bug, the function that raised it."""
    if _GROUP_START in lines:
        branches = (line for line in lines if _BRANCH.match(line))
        lines = [_PYTHON_START, *(_BRANCH.sub("", line) for line in branches)]
    lines = _with_fields_folded(lines)
    rust = _RUST_START.match(lines[0])
    if rust:
        # The message is on the next line. Older versions of Rust put it in the first.
        message = lines[1:2] if lines[0].endswith(":") else []
        return " ".join((rust["panic"], *message))
    innermost = _without_repeats(_exceptions_in(lines)[-_EXCEPTIONS_KEPT:])
    summary = _LOOPBACK_AND_PORT.sub(r"[::1]:\1", "; ".join(innermost))
    frame = _innermost_frame(lines) if _BUGS.search(summary) else ""
    return f"{summary} in {frame}" if frame else summary


def _exceptions_in(lines: Sequence[str]) -> list[str]:
    """Return the panic or the exceptions of a trace, in the order that they are written."""
    if _GO_START.match(lines[0]):
        return [re.sub(r" \[recovered.*\]$", "", lines[0])]
    if _PYTHON_START in lines:
        traceback = list(lines[lines.index(_PYTHON_START) :])
        if (
            len(traceback) > 1
            and traceback[-2].endswith(":")
            and _python_exceptions([traceback[-2]])
        ):
            traceback[-2:] = [" ".join(traceback[-2:])]  # the last message takes two lines
        return _python_exceptions(traceback)
    # Node.js indents an error's cause, and ends a line with a brace where fields follow.
    matches = (_EXCEPTION.match(line.removesuffix(" {")) for line in lines)
    return [match["exception"] for match in matches if match]


def _without_repeats(exceptions: Sequence[str]) -> list[str]:
    """Drop each exception whose message another one includes, as a wrapper's often does."""
    kept: list[str] = []
    for exception in exceptions:
        if not any(_message_of(exception) in earlier for earlier in kept):
            kept = [earlier for earlier in kept if _message_of(earlier) not in exception]
            kept.append(exception)
    return kept


def _with_fields_folded(lines: Sequence[str]) -> Sequence[str]:
    """Join pydantic's list of failed fields to the line of its exception."""
    start = next((n for n, line in enumerate(lines) if _LISTS_FIELDS.search(line)), None)
    if start is None:
        return lines
    failed = (
        f"{name}: {reason.partition(' [type=')[0].strip()}"
        for name, reason in pairwise(lines[start:])
        if _FIELD.fullmatch(name)
    )
    return [*lines[:start], f"{lines[start]}: {', '.join(failed)}"]


def _python_exceptions(lines: Sequence[str]) -> list[str]:
    """Return the exceptions in a Python traceback, which are its unindented lines."""
    unindented = (
        line for line in lines if line != _PYTHON_START and not line.startswith((" ", "\t"))
    )
    return [match["exception"] for match in map(_PYTHON_RAISED.match, unindented) if match]


def _message_of(exception: str) -> str:
    return exception.partition(": ")[2] or exception


def _innermost_frame(lines: Sequence[str]) -> str:
    """Return the innermost frame that is not the language runtime's."""
    matches = filter(None, map(_FRAME.match, lines))
    frames = [match["jvm"] or match["python"] or match["go"] for match in matches]
    if _PYTHON_START in lines:
        frames.reverse()
    return next((frame for frame in frames if not _RUNTIME_FRAME.match(frame)), "")
