"""Splits Markdown into passages, and finds the passage of an imported document that fits a query.

A passage is a paragraph, a list item, a table row or a code block.
"""

import re
from collections import Counter
from collections.abc import Iterator

from runlore.catalog.entry import Entry
from runlore.catalog.search import tokenize
from runlore.util.text import one_line

# The heading of an imported entry's last section, which quotes the whole document.
DOCUMENT = "Document"

# What a chat message has room for. A longer paragraph is ranked in pieces.
_SHOWN_BYTES = 420
# Fewer words than this are a heading or a label.
_FEWEST_WORDS = 4
# Whoever meets a fault also asks this of a document, so a passage that speaks of it ranks higher.
_ALWAYS_ASKED = "root cause because due fix resolved"
# A word of the query that only one passage has weighs 1. The author's own summary weighs as much.
_ALWAYS_ASKED_WEIGHT, _SUMMARY_WEIGHT = 0.4, 1

_MARKER = re.compile(r"^\s*(?:>\s*)*(?:(?:[-*+•]|\d{1,3}[.)])(?:\s+|$))?(?:\[[ xX]?\]\s*)?")
_FENCE = re.compile(r"\s*(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})")
_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)])(?:\s|$)|\s*\||\W{0,3}\d[\d:/ -]{3,18}\b")
_RULE = re.compile(r"\s*+\|?(?:\s*+:?-+:?\s*\|)+(?:\s*+:?-+:?)?\s*")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\d\.)\s+|(?<=\d\.)\s+(?=[A-Z])")


def best_passage(entry: Entry, query: str) -> str:
    """Return the passage of an entry's document that shares the rarest words with a query.

    It is a quotation, and nothing says that it is the cause or the fix.
    """
    _, _, quoted = entry.body.rpartition(f"\n## {DOCUMENT}\n")
    text = re.sub(r"(?m)^>? ?#+ .*|^> ?", "", quoted)
    pieces = [piece for passage in passages_of(text) for piece in _pieces_of(passage)]
    words = {piece: set(tokenize(piece)) for piece in pieces if entry.title != piece}
    holders = Counter(word for held in words.values() for word in held)
    summary = f"{entry.symptom} {entry.cause}".replace("**", "")
    # The title is shown beside the passage, so one that repeats it adds nothing.
    wanted = set(tokenize(query)) - set(tokenize(entry.title))
    always = set(tokenize(_ALWAYS_ASKED))

    def rank(piece: str) -> tuple[bool, float]:
        shared = words[piece] & wanted
        score = sum(holders[word] ** -0.5 for word in shared)
        score += _ALWAYS_ASKED_WEIGHT * len(words[piece] & always)
        score += _SUMMARY_WEIGHT if piece in summary else 0
        return len(piece.split()) >= _FEWEST_WORDS, score

    return one_line(max(words, key=rank, default=entry.description), _SHOWN_BYTES)


def bare(line: str) -> str:
    """Return a line without its list marker or quote mark."""
    return _MARKER.sub("", line, count=1).strip()


def is_code(passage: str) -> bool:
    """Return whether a passage is a fenced code block."""
    return bool(_FENCE.match(passage.partition("\n")[0]))


def is_row(line: str) -> bool:
    """Return whether a line is a table's row."""
    return line.lstrip().startswith("|")


def is_rule(line: str) -> bool:
    """Return whether a line is the dashes under a table's header."""
    return len(line) < 2000 and bool(_RULE.fullmatch(line))


def cells_of(row: str) -> list[str]:
    """Split a table's row into its cells."""
    inside = row.strip().removeprefix("|").removesuffix("|")
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", inside)]


def passages_of(text: str) -> list[str]:
    """Split text into passages.

    Joined by newlines they give the text again, with any open code block closed.
    """
    found: list[list[str]] = []
    fence, is_open = "", False
    for line in text.split("\n"):
        if fence:
            found[-1].append(line)
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = ""
            continue
        opening = _FENCE.match(line)
        if opening:
            fence = opening[1]
        if fence or not is_open or not line.strip() or _ITEM.match(line):
            found.append([])
        found[-1].append(line)
        is_open = bool(line.strip()) and not fence and not is_row(line)
    if fence:
        found[-1].append(" " * found[-1][0].index(fence) + fence)
    return ["\n".join(lines) for lines in found]


def sentences_of(text: str) -> Iterator[str]:
    """Yield each sentence on one line. A table's row is one, and code is left out."""
    for passage in passages_of(text):
        if is_code(passage) or is_rule(passage):
            continue
        if is_row(passage):
            yield " ".join(filter(None, cells_of(passage)))
            continue
        line = " ".join(bare(passage).split())
        if line:
            yield from _SENTENCE_END.split(line)


def _pieces_of(passage: str) -> list[str]:
    """Return a passage as lines that are short enough to show."""
    if is_code(passage):
        return passage.split("\n")[1:-1]
    pieces: list[str] = []
    for sentence in sentences_of(passage.replace("**", "")):
        if pieces and len(pieces[-1]) + len(sentence) < _SHOWN_BYTES:
            pieces[-1] += f" {sentence}"
        else:
            pieces.append(sentence)
    return pieces
