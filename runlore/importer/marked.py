"""Takes from a document the sections that its structure marks: its cause, its fix and the others.

No sentence is taken for its wording. A wrong cause in the catalog is worse than none, so a mark
that is unclear gives nothing.
"""

import re
from dataclasses import dataclass, replace

from runlore.catalog.markdown import (
    CAUSE,
    DECISION,
    FAILED,
    INVESTIGATE,
    PREVENTION,
    RESOLUTION,
    SYMPTOM,
    UNRESOLVED,
)
from runlore.catalog.passages import passages_of
from runlore.importer import templates
from runlore.importer import vocabulary as words
from runlore.importer.documents import Document, Part
from runlore.importer.steps import as_steps
from runlore.importer.vocabulary import LESSONS, POSSIBLE_CAUSES, STEPS, TIMELINE, WHYS

# A longer section is a pasted log, which the entry should not hold twice.
_LONGEST_COPIED = 20_000

_RUNBOOK = re.compile(r"(?i)run-? ?books?|play-? ?books?|\bsop\b|^how to\b|troubleshooting")
_REPORT = re.compile(r"(?i)post-? ?mortem|incident (?:report|review)|\brca\b|retrospective")
_LIST_OR_CODE = re.compile(r"(?m)^(?:\d+\. |- |```)")
# Follow-up actions: an open task, a table of tasks, or a plan as the very first words.
_TASKS = re.compile(
    r"(?im)^[ \t]*(?:[-*+] \[ ?\]|☐)|^\|.*\b(?:owner|due|assignee)\b.*\|$"
    r"|\A\W*we (?:will|plan|should|need)\b"
)
_SUBHEADING = re.compile(r"(#{3,6}) (.*)")


@dataclass(slots=True)
class Extract:
    """What has been taken from a document."""

    is_runbook: bool
    # Markdown, by the heading of the entry's section.
    sections: dict[str, str]
    # The sections that it needs and lacks: CAUSE, RESOLUTION or both.
    missing: list[str]


def extract(document: Document) -> Extract:
    """Return the sections that a document's headings, labels and fields mark."""
    is_runbook = _is_runbook(document)

    def copied(meaning: str) -> str:
        are_steps = is_runbook or meaning in (PREVENTION, UNRESOLVED)
        parts = (part for part in document.having(meaning) if len(part.text) < _LONGEST_COPIED)
        answers = (templates.answer_in(part.text, are_steps=are_steps) for part in parts)
        return "\n\n".join(filter(None, answers))

    if is_runbook:
        cause = _answer(document.having(CAUSE, POSSIBLE_CAUSES), are_steps=True)
        fix = _answer(document.having(RESOLUTION, STEPS), are_steps=True)
    else:
        cause = _sure_answer(document.having(CAUSE) or document.having(WHYS))
        fixes = (part for part in document.having(RESOLUTION) if not _TASKS.search(part.text))
        fix = _sure_answer([replace(p, text=_what_was_done(p.text)) for p in fixes])
    sections = {
        DECISION: copied(DECISION),
        SYMPTOM: copied(SYMPTOM),
        INVESTIGATE: as_steps(copied(INVESTIGATE)) if is_runbook else "",
        CAUSE: cause,
        RESOLUTION: as_steps(fix),
        # Beside "What went well", "What didn't work" is about the team's response.
        FAILED: "" if re.search(r"(?i)what (went|worked) well", document.text) else copied(FAILED),
        PREVENTION: copied(PREVENTION),
        UNRESOLVED: copied(UNRESOLVED),
    }
    needed = [CAUSE, RESOLUTION]
    if is_runbook:
        has_steps = sections[INVESTIGATE] or _LIST_OR_CODE.search(document.text_of(None))
        needed = [RESOLUTION] if document.having(RESOLUTION, STEPS) or not has_steps else []
    return Extract(is_runbook, sections, [name for name in needed if not sections[name]])


def _is_runbook(document: Document) -> bool:
    """Return whether a document gives instructions, rather than reporting one incident."""
    kind, meanings = document.fact(words.KIND), {part.meaning for part in document.parts}
    named = f"{document.title or document.fact(words.TITLE)}\n{kind}"
    if _RUNBOOK.search(kind):
        return True
    if _REPORT.search(named) or document.key or meanings & {TIMELINE, LESSONS}:
        return False
    # "Possible causes" are those of a kind of fault, and a "Probable cause" is one incident's.
    causes = (words.words_of(part.heading) for part in document.having(POSSIBLE_CAUSES))
    is_guide = bool(meanings & {INVESTIGATE, STEPS}) or any("causes" in name for name in causes)
    if _RUNBOOK.search(f"{named} {document.source}"):
        return is_guide or not (document.occurred_at and CAUSE in meanings)
    return is_guide and not (
        document.occurred_at or CAUSE in meanings or _REPORT.search(document.source)
    )


def _what_was_done(fix: str) -> str:
    """Return a report's fix without the subsections about what failed or what is planned."""
    kept: list[str] = []
    aside_level = 0
    for passage in passages_of(fix):
        heading = _SUBHEADING.match(passage)
        if heading and not 0 < aside_level < len(heading[1]):
            aside_level = len(heading[1]) if words.sets_aside(heading[2]) else 0
        if not aside_level:
            kept.append(passage)
    return "\n".join(kept)


def _sure_answer(parts: list[Part]) -> str:
    """Return a report's answer. A doubtful section gives none, but may contradict another."""
    return _answer(parts) and _answer([part for part in parts if not part.is_doubtful])


def _answer(parts: list[Part], *, are_steps: bool = False) -> str:
    """Return what these sections say, or nothing if they give no answer or rival ones.

    A section goes before a mention. A report that has different texts under the same name, or in
    different chapters, is about several incidents or corrects itself. A runbook may repeat one.
    """
    headed = [part for part in parts if not part.is_mention]
    answers: dict[str, str] = {}
    places = set()
    for part in headed or parts:
        text = templates.answer_in(part.text, are_steps=are_steps)
        is_unknown = templates.says_unknown(text) and not (are_steps and "\n" in text)
        if text and not is_unknown and text not in answers.values():
            name = text if are_steps and headed else words.words_of(part.heading)
            places.add(part.under)
            if name in answers or (len(places) > 1 and not are_steps):
                return ""
            answers[name] = text
    return "\n\n".join(answers.values())
