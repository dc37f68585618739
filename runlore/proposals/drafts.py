"""Writes the text of a new entry from a lesson. `amendments` changes an entry that exists."""

import re
import unicodedata
from dataclasses import replace
from datetime import datetime

from runlore import __version__
from runlore.catalog import format, markdown, writing
from runlore.catalog.entry import Condition, identity_of, identity_without_signature
from runlore.catalog.validation import MAX_TITLE_BYTES
from runlore.evidence.model import Kind, Observation, Signal
from runlore.proposals import excerpts
from runlore.proposals.lessons import Lesson
from runlore.recall.signatures import Derivation
from runlore.util.redaction.personal import mask_personal
from runlore.util.text import one_line
from runlore.util.time import format_time
from runlore.verdict import Call

_SLUG_CHARS = 48
_DESCRIPTION_BYTES = 240
# Enough to recognise the symptom by, and few enough to read at a glance.
_MAX_ALERT_NAMES = 8
_MAX_SYMPTOM_SIGNALS = 3


def fingerprint_of(lesson: Lesson, derivation: Derivation, observation: Observation) -> str:
    """Return the entry's identity, which is the same whenever the same fault is learned."""
    if derivation.signature:
        return identity_of(derivation.resource, derivation.signature)
    # A model words one cause anew each time, so its findings are told apart by the symptoms.
    symptoms = sorted({signal.reason for signal in observation.own_signals})
    cause = lesson.cause if lesson.by_person else " ".join(symptoms)
    return identity_without_signature(f"{derivation.resource} {cause}")


def path_of(title: str, fingerprint: str) -> str:
    """Return the path of a new entry in the catalog."""
    return f"incidents/{slug_of(title) or 'incident'}-{fingerprint[:8]}.md"


def slug_of(text: str) -> str:
    """Return the start of a text as lower-case ASCII words, joined by hyphens."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[a-z0-9]+", one_line(letters.lower(), _SLUG_CHARS)))


def title_of(lesson: Lesson, derivation: Derivation) -> str:
    """Return a title that names both the resource and the cause."""
    name = derivation.resource.rpartition("/")[2].rstrip("-*")
    title = lesson.title or _first_sentence(lesson.cause).rstrip(".")
    if name not in title:
        title = f"{name}: {title}"
    return one_line(title, MAX_TITLE_BYTES)


def write_draft(
    lesson: Lesson, derivation: Derivation, observation: Observation, now: datetime
) -> str:
    """Return a new entry as Markdown with front matter."""
    signature = derivation.signature
    meta = {
        "type": "Incident",
        "title": title_of(lesson, derivation),
        "description": one_line(_first_sentence(lesson.cause), _DESCRIPTION_BYTES),
        "resource": derivation.resource,
        "alert_resource": derivation.alert_resource,
        "clusters": list(derivation.clusters),
        "tags": sorted({alert.name for alert in observation.alerts if alert.name})[
            :_MAX_ALERT_NAMES
        ],
        "verdict": str(lesson.call) if lesson.call else None,
        "fingerprint": fingerprint_of(lesson, derivation, observation),
        "signature": writing.signature_data(signature) if signature else None,
        "generated": {"by": f"{format.PRODUCER}/{__version__}", "at": format_time(now)},
    }
    steps = lesson.steps
    if derivation.alert_resource and not lesson.by_person:
        # A model's operations were for the subject, and here they would be for the resource.
        steps = tuple(replace(step, operation=None) for step in steps)
    unresolved = list(lesson.unresolved)
    if signature is None:
        unresolved.append("No evidence singled out this cause, so this entry has no signature yet.")
    sections = {
        markdown.DECISION: decision_of(lesson),
        markdown.SYMPTOM: _symptom(observation),
        markdown.INVESTIGATE: grounds_of(derivation),
        markdown.CAUSE: markdown.escape(lesson.cause),
        markdown.RESOLUTION: "\n".join(map(writing.step_line, steps)) or format.NO_FIX,
        markdown.FAILED: writing.bullets(lesson.failed),
        markdown.PREVENTION: writing.bullets(lesson.prevention),
        markdown.UNRESOLVED: writing.bullets(unresolved),
    }
    return writing.render_entry(meta, sections)


def decision_of(lesson: Lesson) -> str:
    """Return the entry's Decision section: what to do, and who says so."""
    origin = _origin_of(lesson)
    if lesson.call is Call.NO_ACTION:
        return f"No action is needed. From {origin}."
    if not lesson.steps:
        return f"The cause is known, and a fix is not. From {origin}."
    state = (
        "has worked" if lesson.steps[0].confirmed else "is suggested, and nobody has confirmed it"
    )
    return f"Follow the first step under Resolution, which {state}. From {origin}."


def grounds_of(derivation: Derivation) -> str:
    """Return each condition beside the words that it came from, for the reviewer to judge."""
    conditions: dict[Signal, list[Condition]] = {}
    for condition, signal in derivation.grounds:
        conditions.setdefault(signal, []).append(condition)
    paragraphs = []
    for signal, needed in conditions.items():
        needs = markdown.escape("Needs " + " and ".join(str(condition) for condition in needed))
        seen_on = markdown.escape(f"Seen on {signal.object}")
        quote = markdown.fenced(excerpts.quote_for(needed, signal))
        paragraphs.append(f"{needs}. {seen_on}:\n\n{quote}")
    grounds = "\n\n".join(paragraphs)
    if derivation.harmless:
        grounds += "\n\nThese errors came with it. Any other frequent one stops a recall:\n\n"
        grounds += markdown.fenced("\n".join(derivation.harmless))
    return grounds


def _origin_of(lesson: Lesson) -> str:
    if lesson.is_observed:
        return "an approved operation that did not help; the cause is the verdict's"
    if lesson.is_borrowed:
        return "a person's account of the steps; the cause is the verdict's"
    if lesson.by_person:
        return "a person's account"
    return "a model's finding, upheld by a second pass"


def _symptom(observation: Observation) -> str:
    names = sorted({alert.name or "An alert" for alert in observation.alerts})
    fired = f"{', '.join(names[:_MAX_ALERT_NAMES])} fired on {observation.subject.resource}."
    seen = [
        f"{signal.owner}: {one_line(mask_personal(signal.quote), _DESCRIPTION_BYTES)}"
        for signal in observation.own_signals
        if not signal.is_cause and signal.kind in (Kind.CONTAINER, Kind.CHANGE, Kind.CONDITION)
    ]
    return writing.bullets([fired, *seen[:_MAX_SYMPTOM_SIGNALS]])


def _first_sentence(text: str) -> str:
    return re.split(r"(?<=[a-z0-9)]{2}[.!?]) +(?=[A-Z])", text, maxsplit=1)[0]
