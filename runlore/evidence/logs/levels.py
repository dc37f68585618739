"""Log levels: the names that loggers give them, and a guess for a line that states none.

The guess goes by English words, and only ranks lines. An error that it misses is still found when
it becomes frequent (`comparison`), or is the last line of a run (`last_words`).
"""

import re
from enum import IntEnum
from functools import lru_cache

from runlore.evidence.words import names_a_reason


class Level(IntEnum):
    """A log level. Everything below a warning is `INFO`."""

    INFO = 0
    WARN = 1
    ERROR = 2
    FATAL = 3


# The numbers are pino's and Bunyan's, and the single letters klog's and MongoDB's.
LEVELS_BY_NAME = {
    **dict.fromkeys(("trace", "debug", "dbg", "info", "inf", "notice", "log", "note"), Level.INFO),
    **dict.fromkeys(("information", "verbose", "10", "20", "30", "i"), Level.INFO),
    # What Postgres adds to the line before.
    **dict.fromkeys(("detail", "hint", "statement", "context"), Level.INFO),
    **dict.fromkeys(("warn", "warning", "wrn", "40", "w"), Level.WARN),
    **dict.fromkeys(("error", "err", "eror", "severe", "fail", "50", "e"), Level.ERROR),
    **dict.fromkeys(
        ("fatal", "ftl", "panic", "dpanic", "crit", "critical", "60", "f"), Level.FATAL
    ),
    **dict.fromkeys(("emerg", "emergency", "alert"), Level.FATAL),
}

# No line about ordinary progress has one of these.
_SEVERE_REASON = re.compile(
    r"(?i)mismatch|corrupt|incompatible|unsupported|refused|denied|not permitted"
)
_FAILURE = re.compile(
    r"(?i)\b(?:error|err|fail(?:ed|ure|s)?|cannot|can't|couldn't|could not|unable|abort\w*)\b"
    r"|\w(?:Error|Exception)\b|^terminate called "
)
_NO_FAILURE = re.compile(
    r"(?i)\b(?:0|no|without) (?:errors?|fail\w+)|\b(?:errors?|failed)[=:] ?0\b"
)
# Counts are replaced so that similar lines share a cache entry. Zero stays: see `_NO_FAILURE`.
_COUNT = re.compile(r"[1-9]\d*")
_PROGRESS = re.compile(
    r"(?i)\b(?:start(?:ing|ed)|listening|load(?:ing|ed)|ready|connect(?:ing|ed)|running|using"
    r"|serving|initiali[sz]\w+|processed|processing|completed?|done|finished|applied|applying"
    r"|waiting|shutting down|stopp(?:ed|ing)|version|ok|GET|POST|PUT|DELETE)\b"
)


def sounds_like_failure(message: str) -> bool:
    """Return whether a message without a log level reads as an error."""
    return _sounds_like_failure(_COUNT.sub("1", message))


@lru_cache(maxsize=256)
def _sounds_like_failure(message: str) -> bool:
    if _NO_FAILURE.search(message):
        return False
    if _FAILURE.search(message) or _SEVERE_REASON.search(message):
        return True
    # `listening, timeout 30s` has a reason's word in it, and is no failure.
    return names_a_reason(message) and not _PROGRESS.search(message)


def says_it_failed(message: str) -> bool:
    """Return whether the message has an explicit word for failure, such as `error` or `cannot`.

    This is stricter than `sounds_like_failure`, which `0 invalid rules` also passes.
    """
    return bool(_FAILURE.search(message))


def sounds_like_progress(message: str) -> bool:
    """Return whether the message reports ordinary work, such as starting or serving."""
    return bool(_PROGRESS.search(message))
