"""Small operations on text from outside, shared by every layer."""

import math
import re

import charset_normalizer

CUT = " [cut] "

# In order of preference. The library's own ranking takes some valid UTF-8 for Windows-1252.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]

_ANSI = re.compile(r"\x1b(?:\[[0-9;?]{0,32}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,512}(?:\x07|\x1b\\))")
# Control characters, bidirectional overrides and lone surrogates: none is safe to show or store.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_AS_ONES = bytes.maketrans(b"0123456789", b"1" * 10)


def decode(data: bytes) -> str:
    """Return a file's text, with plain newlines and no byte order mark."""
    fits = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    text = str(min(fits, key=lambda fit: _ENCODINGS.index(fit.encoding)))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def printable(text: str) -> str:
    """Remove terminal escapes, and characters that are unsafe to show or store."""
    return text if text.isprintable() else _UNPRINTABLE.sub("", _ANSI.sub("", text))


def shape_of(text: str) -> str:
    """Return the text with every digit a 1. Most lines of a log have one of a few shapes."""
    return text.encode(errors="replace").translate(_AS_ONES).decode()


def clip(text: str, limit: int) -> str:
    """Shorten text to `limit` characters by cutting out its middle, and mark the cut."""
    if len(text) <= limit:
        return text
    room = max(2, limit - len(CUT))
    return text[: room - room // 2].rstrip() + CUT + text[-(room // 2) :].lstrip()


def one_line(text: str, limit: int) -> str:
    """Return text on one line of at most `limit` bytes of UTF-8, shortened at a word."""
    line = " ".join(text.split())
    if len(line.encode()) <= limit:
        return line
    head = line.encode()[: limit - len("…".encode())].decode(errors="ignore")
    return (head.rpartition(" ")[0] or head).rstrip(" ,;:") + "…"


def plural(count: int, noun: str, many: str = "") -> str:
    """Return `1 pod` or `2 pods`. `many` is the plural where adding an s is wrong."""
    if count == 1:
        return f"{count} {noun}"
    return f"{count} {many or noun + 's'}"
