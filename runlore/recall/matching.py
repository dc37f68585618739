"""Compares a signature's text with a signal's, where either may have had something removed.

What is redacted can differ between two occurrences of one fault. A bare password is removed only
if the evidence also gives it away, and an entry may be older than the present rules. So a marker
on either side stands for any one value on the other.
"""

import re
from functools import lru_cache

from runlore.evidence.model import Signal
from runlore.evidence.words import is_informative
from runlore.util.masking import clauses_of, contains, mask
from runlore.util.redaction import values
from runlore.util.redaction.personal import EMAIL, mask_personal
from runlore.util.redaction.values import REDACTED
from runlore.util.text import CUT

# One character for the marker, which redacted text cannot hold.
_MARK = "\0"
# A marker could stand for anything, so this much else must be the same on both sides.
_LEAST_IN_COMMON = 10
# A long text is cut in the middle, at a place that moves with the length of its values.
_AROUND_A_CUT = 60
_QUOTES = ('"', "'")
_BASE64 = re.compile(r"(?:[\w+-]|<id>|<n>)+")
# A random id is as long as a UUID in base64. Its runs of one case are shorter than words, and at
# least this share of it is in capitals, and as much is not.
_BASE64_CHARS = 22
_WORD_CHARS = 4
_LEAST_UPPER = 0.2
_MAX_CLAUSES = 6
# A request's query, after its URL or path. That of a database's address is a setting, and stays.
_QUERY = re.compile(
    r"""((?:\bhttps?:/|(?<![^\s"'(=]))/[^\s"'?]{0,300}\?)[\w.%\[\]<>-]{1,100}="""
    r"""[^\s"'`)\\]*(?<![:;,.])"""
)
# Stored signatures have this before a line that MariaDB logged between midnight and 10:00.
_MARIADB_HEADER = re.compile(r"^<time> <n> \[(?:ERROR|Warning)\] ")
_ANY_QUERY = "<query>"
_WORD = re.compile(r"[\w.-]+")


def has_text(text: str, part: str) -> bool:
    """Return whether masked `text` has `part` as whole words, allowing for markers in either."""
    if contains(text, part):
        return True
    part = _MARIADB_HEADER.sub("", part)
    if _ANY_QUERY in part:
        text = without_queries(text)
    text, part = comparable(text), comparable(part)
    if contains(text, part):
        return True
    has_email = EMAIL in part or EMAIL in text
    if has_email:
        text, part = mask_personal(text), mask_personal(part)
    if REDACTED not in text and REDACTED not in part:
        return has_email and contains(text, part)
    pieces = [part]
    if CUT in text and CUT in part:
        head, _, tail = part.partition(CUT)
        words_before = head[:-_AROUND_A_CUT].rpartition(" ")[0]
        words_after = tail[_AROUND_A_CUT:].partition(" ")[2]
        pieces = [words_before, words_after]
    return all(_is_within(_marked(text), _marked(piece)) for piece in pieces)


def without_queries(text: str) -> str:
    """Put a marker in place of each URL's query, which differs from one request to the next."""
    return _QUERY.sub(rf"\1{_ANY_QUERY}", text)


def lasting_text(text: str) -> str:
    """Return masked text without the queries and random ids that differ in each occurrence."""
    return _without_random_ids(without_queries(text))


@lru_cache(maxsize=1024)
def comparable(text: str) -> str:
    """Return masked text with one marker for numbers and ids, since an id may be all digits."""
    return _without_random_ids(text).replace("<id>", "<n>")


def lasting_middle(signal: Signal) -> list[str]:
    """Return the clauses that were cut out of a long text, and that a condition can hold."""
    parts = map(lasting_text, clauses_of(signal.middle))
    kept = (part for part in parts if is_informative(part) and mask(part) == part)
    shown = without_queries(signal.text)
    return [part for part in dict.fromkeys(kept) if not contains(shown, part)][:_MAX_CLAUSES]


def _without_random_ids(text: str) -> str:
    """Mask the ids in base64 that `mask` has left, or has cut into words at their hyphens."""
    return _BASE64.sub(lambda token: "<id>" if _is_random(token[0]) else token[0], text)


def _is_random(token: str) -> bool:
    """Return whether a token changes between letter cases and digits too often to be words."""
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", token.replace("<id>", "-").replace("<n>", "-"))
    letters = "".join(runs)
    is_mixed = (
        _LEAST_UPPER <= sum(map(str.isupper, letters)) / max(len(letters), 1) <= 1 - _LEAST_UPPER
    )
    is_long = len(token) >= _BASE64_CHARS or ("<id>" in token and len(runs) > 1)
    return is_mixed and is_long and len(letters) < _WORD_CHARS * len(runs)


def _marked(text: str) -> str:
    return text.casefold().replace(REDACTED, _MARK)


def _is_within(text: str, part: str) -> bool:
    """Return whether `part` is in `text`, where a marker in either stands for one value.

    It walks both together from the start of every word, trying each length for each marker.
    """
    starts = [at for at in range(len(text)) if not _is_inside_a_word(text, at)]
    # A state is a position in `text`, one in `part`, and how many characters have been the same.
    stack = [(at, 0, 0) for at in starts]
    best: dict[tuple[int, int], int] = {}
    while stack:
        at, in_part, same = stack.pop()
        if best.get((at, in_part), -1) >= same:
            continue
        best[at, in_part] = same
        if in_part == len(part):
            if same == _LEAST_IN_COMMON and not _is_inside_a_word(text, at):
                return True
        elif at < len(text):
            if text[at] == part[in_part] and text[at] != _MARK:
                stack.append((at + 1, in_part + 1, min(same + 1, _LEAST_IN_COMMON)))
            if part[in_part] == _MARK:
                stack += [(end, in_part + 1, same) for end in _ends_of_value(text, at)]
            if text[at] == _MARK:
                stack += [(at + 1, end, same) for end in _ends_of_value(part, in_part)]
    return False


def _is_inside_a_word(text: str, at: int) -> bool:
    return 0 < at < len(text) and text[at - 1].isalnum() and text[at].isalnum()


def _ends_of_value(text: str, start: int) -> range:
    """Return where a value that begins at `start` may end: within its quotes or its word."""
    before, word = text[start - 1 : start], _WORD.match(text, start)
    if before == " " and word and word[0].isalpha() and values.is_prose(word[0]):
        return range(0)  # `token: expired` was never redacted, so it is another fault
    end = text.find(before if before in _QUOTES else " ", start)
    return range(start + 1, (end if end >= 0 else len(text)) + 1)
