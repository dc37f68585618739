"""Writes a document as an entry: what was extracted from it, and then all of it as a quotation."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from runlore import __version__
from runlore.catalog import format, markdown
from runlore.catalog.entry import not_extracted
from runlore.catalog.markdown import CAUSE, RESOLUTION, SYMPTOM, UNRESOLVED
from runlore.catalog.passages import DOCUMENT, sentences_of
from runlore.catalog.validation import MAX_TITLE_BYTES
from runlore.catalog.writing import render_entry
from runlore.importer import templates
from runlore.importer import vocabulary as words
from runlore.importer.documents import Document
from runlore.importer.marked import Extract
from runlore.util.text import one_line

INCIDENT, PLAYBOOK, CONCEPT = "Incident", "Playbook", "Concept"

_DESCRIPTION_BYTES = 300
_MOST_TAGS = 20
# Anything longer in a list of services is a description.
_MOST_WORDS_IN_A_NAME = 3

_LINK = re.compile(r"\[([^\[\]]*)\]\([^()]*\)")
_NAME = r"[a-z0-9][a-z0-9.-]*"


def type_of(extract: Extract) -> str:
    """Return the type of the entry. A Concept lacks its cause or its fix, and is never served."""
    if extract.missing:
        return CONCEPT
    return PLAYBOOK if extract.is_runbook else INCIDENT


def compose(document: Document, extract: Extract, own: Mapping[str, Any]) -> str:
    """Return the entry's text. `own` is the importer's part of the front matter."""
    kind, title = type_of(extract), title_of(document)
    sections = {name: _as_one_section(text) for name, text in extract.sections.items()}
    if extract.missing:
        note = not_extracted(cause=CAUSE in extract.missing, fix=RESOLUTION in extract.missing)
        sections[UNRESOLVED] = f"{note} Read the document below.\n\n{sections[UNRESOLVED]}".strip()
    elif kind == INCIDENT and not sections[SYMPTOM]:
        sections[SYMPTOM] = markdown.escape(title)
    # In a quotation, none of the author's headings starts a section of the entry.
    lines = document.text.strip("\n").split("\n")
    sections[DOCUMENT] = "\n".join(f"> {line}" if line else ">" for line in lines)
    services = _names(document, words.SERVICE)
    links = [link for link in document.facts.get(words.LINK, ()) if re.match(r"https?://", link)]
    meta = {
        "type": kind,
        "title": one_line(title, MAX_TITLE_BYTES),
        "description": one_line(_opening(document) or title, _DESCRIPTION_BYTES),
        "resource": _resource(document, services),
        "services": services,
        "tags": list(dict.fromkeys(services + _names(document, words.TAGS)))[:_MOST_TAGS],
        "occurred_at": "" if extract.is_runbook else document.occurred_at,
        "resolved_at": "" if extract.is_runbook else document.resolved_at,
        "sources": [{"resource": source} for source in (document.source, *links[:1])],
        "generated": {"by": f"{format.IMPORT_PRODUCER}/{__version__}"},
    }
    return render_entry(meta | dict(own), sections)


def title_of(document: Document) -> str:
    """Return the document's title, or else its first sentence or its name."""
    for title in (document.title, document.fact(words.TITLE)):
        if not templates.is_untitled(title):
            return _LINK.sub(r"\1", title)
    name = PurePosixPath(document.source).stem
    if document.key:  # a record with no title is named by its service and its cause
        cause = next(sentences_of(document.text_of(CAUSE)[:2000]), "")
        name = ": ".join(filter(None, (document.fact(words.SERVICE), cause)))
    for title in (_opening(document), name):
        if not templates.is_untitled(title):
            return title
    return document.title or PurePosixPath(document.source).name


def _as_one_section(text: str) -> str:
    """Drop each subheading that would start another section, as "Fix" among action items would."""
    if "#" not in text:  # most have none, and parsing takes time
        return text
    lines = text.split("\n")
    headings = (at.start for kind, at in markdown.blocks_of(lines) if kind == "heading_open")
    dropped = {number for number in headings if markdown.meaning_of(lines[number])}
    return "\n".join(line for number, line in enumerate(lines) if number not in dropped)


def _opening(document: Document) -> str:
    """Return the first sentence of the summary, or else of the text under no known heading."""
    texts = (
        templates.answer_in(p.text[:2000])
        for p in document.having(SYMPTOM) or document.having(None)
    )
    first = next((sentence for text in texts for sentence in sentences_of(text)), "")
    return markdown.plain(_LINK.sub(r"\1", first).replace("**", ""))


def _names(document: Document, role: str) -> list[str]:
    listed = (n for value in document.facts.get(role, ()) for n in re.split(r"[,;|]| and ", value))
    names = (re.sub(r"\(.*", "", name).strip(" `*[]\"'.") for name in listed)
    short = (name for name in names if 0 < len(name.split()) <= _MOST_WORDS_IN_A_NAME)
    return list(dict.fromkeys(short))[:_MOST_TAGS]


def _resource(document: Document, services: list[str]) -> str:
    """Return `*` unless a namespace is named: a team's name for a service may be no workload's."""
    stated, namespaces = document.fact(words.RESOURCE), _names(document, words.NAMESPACE)
    service = services[0] if len(services) == 1 else ""
    if re.fullmatch(rf"(?:(?!http)[a-z]+://\S+|{_NAME}/[\w.*-]+)", stated):
        return stated
    if re.fullmatch(f"{_NAME}/{_NAME}", service):
        return service
    if len(namespaces) == 1 and re.fullmatch(_NAME, namespaces[0]):
        return f"{namespaces[0]}/{service if re.fullmatch(_NAME, service) else '*'}"
    return "*"
