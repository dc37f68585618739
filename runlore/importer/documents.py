"""Defines the document that every reader returns."""

import re
from dataclasses import dataclass, field

from runlore.catalog.passages import cells_of, is_row, is_rule
from runlore.util.redaction import REDACTED, names_a_secret, redact_whole

_BOLD_LABEL = re.compile(r"[-+* ]*[*_]{1,2}([\w -]{1,40})(?::[*_]{1,2}|[*_]{1,2}:) +(?=\S)")


@dataclass(slots=True)
class Part:
    """One section of a document."""

    heading: str
    # What `vocabulary.section_of` makes of the heading.
    meaning: str | None
    # Markdown.
    text: str
    # It is a labelled line, a cell or a part of the summary, so a full section goes before it.
    is_mention: bool = False
    # It is under a heading such as "Early guesses", or is a label under one that is not known.
    is_doubtful: bool = False
    # The headings above it that are not known. Each may name an incident of its own.
    under: tuple[str, ...] = ()


@dataclass(slots=True)
class Document:
    """One report or runbook, in its author's words and already redacted."""

    # The file's name below the folder that was given, and for an export the place in it.
    source: str
    title: str = ""
    # All of it, as Markdown. The parts and the facts are what its structure marks in that.
    text: str = ""
    parts: list[Part] = field(default_factory=list)
    # Short facts by their role, such as a date or a service, as they were written.
    facts: dict[str, list[str]] = field(default_factory=dict)
    # What tells it from its neighbours in an export, and stays the same in the next export.
    key: str = ""
    occurred_at: str = ""
    resolved_at: str = ""
    # What the person who imports it should know.
    notes: list[str] = field(default_factory=list)

    def fact(self, role: str) -> str:
        """Return the first fact with this role, or an empty string."""
        return next(iter(self.facts.get(role, ())), "")

    def having(self, *meanings: str | None) -> list[Part]:
        """Return the parts that have one of these meanings, and any text."""
        return [part for part in self.parts if part.meaning in meanings and part.text]

    def text_of(self, *meanings: str | None) -> str:
        """Return the joined text of the parts that have one of these meanings."""
        return "\n\n".join(part.text for part in self.having(*meanings))


@dataclass(frozen=True, slots=True)
class Skip:
    """An input that gives no entry, and why."""

    source: str
    reason: str


def redacted(text: str) -> str:
    """Redact text. What a bold label or a table calls a password or the like is a secret too."""
    lines = redact_whole(text.replace("\r\n", "\n").replace("\r", "\n")).split("\n")
    header: list[str] = []
    for number, line in enumerate(lines):
        if not is_row(line):
            header, label = [], _BOLD_LABEL.match(line)
            if label and names_a_secret(label[1]):
                lines[number] = label[0] + REDACTED
        elif not is_rule(line):
            cells = cells_of(line)
            secret = {n for n in range(1, len(cells), 2) if names_a_secret(cells[n - 1])}
            if len(header) > 2:
                secret |= {n for n, name in enumerate(header) if names_a_secret(name)}
            if secret:
                shown = (REDACTED if n in secret else cell for n, cell in enumerate(cells))
                lines[number] = f"| {' | '.join(shown)} |"
            header = header or cells
    return "\n".join(lines)
