"""Works out when a document's incident began and ended, from its facts, title and timeline.

`dates` reads each single date.
"""

import re
from collections.abc import Sequence

from runlore.catalog import passages
from runlore.catalog.markdown import SYMPTOM
from runlore.importer import vocabulary as words
from runlore.importer.dates import (
    AmbiguousDateError,
    find_day,
    is_before,
    order_in,
    read_moment,
)
from runlore.importer.documents import Document

# "All times in CET" is often written in summer too, so only a fixed offset is taken from a note.
_ZONE_NOTE = re.compile(r"(?i:times?(?:line|stamps)?)\b[^.\n|]{0,20}\b((?:UTC|GMT)(?:[+-][\d:]+)?)")
_STAMP = re.compile(r"\W*(?:[A-Z][a-z]{2,8},? )?(?:[A-Z][a-z]{2,8} )?\d")
# A row's own time lies within this many characters of its start.
_STAMP_CHARS = 36


def set_times(documents: Sequence[Document], order: str | None) -> None:
    """Set when each incident began and ended, for all the documents of one file.

    Their dates together may show the order of day and month.
    """
    order = order or order_in(document.text for document in documents)
    for document in documents:
        try:
            _set_times(document, order)
        except AmbiguousDateError as error:
            document.notes.append(
                f"the date {error} may have its day or its month first, so it is left out of the "
                "front matter; pass --dates day-first or --dates month-first"
            )


def _set_times(document: Document, order: str | None) -> None:
    timeline = "\n".join(f"{p.heading}\n\n{p.text}" for p in document.having(words.TIMELINE))
    note = _ZONE_NOTE.search(timeline)
    zone = document.fact(words.ZONE) or (note[1] if note else "")

    def stated(role: str, day: str = "") -> str:
        written = " ".join(document.facts.get(role, ())[:2])
        if written and role == words.DATED:
            written = f"{written} {document.fact(words.CLOCK)}"
        moment = read_moment(document.fact(role), order, day=day, zone=zone)
        if "T" not in moment and document.fact(words.CLOCK):
            moment = read_moment(written, order, day=day, zone=zone)
        if written and not moment and re.search(r"\d", written):
            document.notes.append(f"{written[:40]!r} is no full date; write it as 2025-03-31 14:05")
        return moment

    dated = stated(words.DATED)
    if not dated and document.key:
        dated = stated(words.CLOCK)
    day = dated[:10] or _day_named(document, order)
    began = stated(words.STARTED, day) or stated(words.DETECTED, day)
    if not began and not (document.key and "T" in dated):
        began = _start_of(timeline, order, day, zone)
    document.occurred_at = began or dated or day
    ended = stated(words.ENDED, document.occurred_at[:10])
    # A bare time that is earlier than the start is on some later day, which is not said.
    if not is_before(ended, document.occurred_at):
        document.resolved_at = ended


def _day_named(document: Document, order: str | None) -> str:
    """Return a date from the title, the file's name or the opening ("On 3 May 2024, ...")."""
    opening = next(passages.sentences_of(document.text_of(SYMPTOM, None)[:400]), "")
    opening = opening[:60] if re.match(r"(?i)(?:on|at|between|from)\b|\d", opening) else ""
    name = "" if document.key else document.source.rpartition("/")[2]
    for text in (document.title[:200], name, opening):
        without_versions = re.sub(r"\b\d\d?\.\d\d?\.\d\d\b", "", text)
        day, _ = find_day(without_versions, order)
        if day:
            return day
    return ""


def _start_of(timeline: str, order: str | None, day: str, zone: str) -> str:
    """Return the time of a timeline's first event, or of its first on `day` if it has one."""
    moments, on_day = [], day
    for passage in passages.passages_of(timeline):
        text = " ".join(passages.cells_of(passages.bare(passage)))
        if _STAMP.match(text):
            stamp = re.sub(r"\b\d\d?\.\d\d?\.\d\d\b(?! \d\d?:)", "", text[:_STAMP_CHARS])
            moment = read_moment(stamp, order, day=on_day, zone=zone)
            if moment:
                moments.append(moment)
                on_day = moment[:10]
    timed = [moment for moment in moments if "T" in moment] or moments
    return next((moment for moment in timed if moment[:10] == day), timed[0] if timed else "")
