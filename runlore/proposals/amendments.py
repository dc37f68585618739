"""Adds a lesson to an entry that exists. Whatever the lesson does not touch stays as written.

Nothing that a person said is erased. What a lesson overrules moves to a section of its own, which
is kept for readers and is never served as advice.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from runlore.catalog import format, markdown, writing
from runlore.catalog.entry import Entry, identity_of
from runlore.catalog.search import tokenize
from runlore.catalog.validation import MAX_TITLE_BYTES
from runlore.catalog.writing import set_keys
from runlore.kube.operations import split_step
from runlore.proposals import sections
from runlore.proposals.drafts import decision_of, grounds_of
from runlore.proposals.lessons import Lesson
from runlore.recall.signatures import Derivation
from runlore.util.errors import InputError
from runlore.util.text import one_line
from runlore.verdict import Call, Step

# The section that keeps what has been overruled.
EARLIER = "Earlier accounts"

_DESCRIPTION_BYTES = 240

# The words of a step, by which two wordings of it are known to be the same.
_StepKey = tuple[str, ...]


def add_lesson(text: str, lesson: Lesson, now: datetime, *, corrects: bool) -> str:
    """Return the entry with a person's lesson worked in.

    The lesson's cause joins the entry's. With `corrects`, it replaces it.
    """
    entry = format.parse_entry("entry.md", text)
    if entry.why_never_served(now) and (lesson.steps or not lesson.is_borrowed):
        # A person has just found it true again.
        text = set_keys(text, {"status": "stable", "stale_after": None})
    is_new_cause = not (lesson.is_borrowed or already_says(entry.cause, lesson.cause))
    call = _call_after(entry, lesson, is_new_cause=is_new_cause)
    # A false alarm cannot be served with the cause of a real fault, nor the other way round.
    reverses = (call is Call.NO_ACTION) != (entry.call is Call.NO_ACTION)
    if call != entry.call:
        text = set_keys(text, {"verdict": str(call)})
        if entry.call:
            text = _keep_earlier(text, "Verdict", str(entry.call))
    if reverses:
        text = _keep_earlier(text, "Decision", sections.text_of(text, markdown.DECISION))
        text = writing.set_section(text, markdown.DECISION, decision_of(lesson))
    if is_new_cause and (corrects or reverses):
        text = replace_cause(_keep_earlier_cause(text, entry), lesson)
    elif is_new_cause:
        text = writing.set_section(text, markdown.CAUSE, markdown.escape(lesson.cause), append=True)
    return _add_steps(text, lesson)


def replace_cause(text: str, lesson: Lesson) -> str:
    """Put the lesson's cause in place of the entry's, with a title and a description to match."""
    text = writing.set_section(text, markdown.CAUSE, markdown.escape(lesson.cause))
    title = one_line(lesson.cause, MAX_TITLE_BYTES)
    return set_keys(
        text, {"title": title, "description": one_line(lesson.cause, _DESCRIPTION_BYTES)}
    )


def already_says(text: str, words: str) -> bool:
    """Return whether `text` has each sentence of `words`, apart from case and punctuation."""
    return _sentences(words) <= _sentences(text)


def add_signature(text: str, derivation: Derivation) -> str:
    """Give an entry the derived signature, and quote the evidence for it."""
    entry = format.parse_entry("entry.md", text)
    if derivation.signature is None:
        return text
    keys: dict[str, object] = {}
    if entry.resource != derivation.resource and derivation.alert_resource:
        keys = {"resource": derivation.resource, "alert_resource": derivation.alert_resource}
    if not entry.fingerprint or entry.signature:
        resource = derivation.resource if keys else entry.resource
        keys["fingerprint"] = identity_of(resource, derivation.signature)
    text = set_keys(text, keys | {"signature": writing.signature_data(derivation.signature)})
    grounds = grounds_of(derivation)
    return (
        writing.set_section(text, markdown.INVESTIGATE, grounds, append=True) if grounds else text
    )


def take_identity(text: str, draft: str, *, with_grounds: bool) -> str:
    """Make `text` an entry about the fault that `draft` is about.

    With `with_grounds`, it also takes the evidence and the open questions of `draft`.
    """
    other = format.parse_entry("draft.md", draft)
    keys = {
        "resource": other.resource,
        "alert_resource": other.alert_resource or None,
        "fingerprint": other.fingerprint,
        "signature": writing.signature_data(other.signature) if other.signature else None,
    }
    text = set_keys(text, keys)
    if with_grounds:
        for meaning in (markdown.INVESTIGATE, markdown.UNRESOLVED):
            if sections.text_of(draft, meaning) or sections.text_of(text, meaning):
                text = writing.set_section(text, meaning, sections.text_of(draft, meaning))
    return text


def retire(text: str) -> str:
    """Mark an entry as retired, so that it is never served."""
    is_retired = format.parse_entry("entry.md", text).status == "retired"
    return text if is_retired else set_keys(text, {"status": "retired"})


def _sentences(text: str) -> set[tuple[str, ...]]:
    sentences = re.split(r"[.!?]\s|\n", text.casefold())
    return {tuple(re.findall(r"\w+", sentence)) for sentence in sentences} - {()}


def _call_after(entry: Entry, lesson: Lesson, *, is_new_cause: bool) -> Call | None:
    """Return the verdict for next time: the one that was chosen, or else what the words imply."""
    if lesson.chose_call:
        return lesson.call
    if lesson.is_borrowed:
        return entry.call
    if lesson.call:
        return lesson.call
    describes_a_fault = is_new_cause or bool(lesson.steps)
    if entry.call is Call.NO_ACTION and describes_a_fault:
        return Call.ACTION_REQUIRED
    return entry.call


def _keep_earlier(text: str, label: str, content: str) -> str:
    """Add Markdown that is being overruled to the section of earlier accounts."""
    if not content:
        return text
    joint = "\n\n" if "\n" in content else " "
    return writing.set_section(text, EARLIER, f"**{label}:**{joint}{content}", append=True)


def _keep_earlier_cause(text: str, entry: Entry) -> str:
    """Copy the title, the description and the cause to the section of earlier accounts."""
    text = _keep_earlier(text, "Title", markdown.escape(entry.title))
    if not already_says(entry.cause, entry.description):
        text = _keep_earlier(text, "Description", markdown.escape(entry.description))
    return _keep_earlier(text, "Cause", sections.text_of(text, markdown.CAUSE))


def _add_steps(text: str, lesson: Lesson) -> str:
    """Add the lesson's steps, and move a step between the worked and the failed if it says so."""
    entry = format.parse_entry("entry.md", text)
    worked = [_step_key(step.text) for step in lesson.steps]
    failed = [_step_key(tried) for tried in lesson.failed]
    new_steps = _new_steps(entry, lesson)
    outdated = failed + [_step_key(step.text) for step in new_steps]
    step_lines = [writing.step_line(step) for step in new_steps]
    text = sections.edit_list(
        text, markdown.RESOLUTION, _is_among(outdated), step_lines, when_empty=format.NO_FIX
    )
    known = {_step_key(tried) for tried in entry.failed_attempts}
    dead_ends = [
        writing.bullets([tried]) for tried in lesson.failed if _step_key(tried) not in known
    ]
    text = sections.edit_list(text, markdown.FAILED, _is_among(worked), dead_ends)
    for step in entry.steps:
        if step.confirmed and _step_key(step.text) in failed:
            text = _keep_earlier(text, "Worked", markdown.escape(step.text))
    for tried in entry.failed_attempts:
        if _step_key(tried) in worked:
            text = _keep_earlier(text, "Failed", markdown.escape(tried))
    advice = [line for line in lesson.prevention if line not in entry.prevention]
    if advice:
        text = writing.set_section(text, markdown.PREVENTION, writing.bullets(advice), append=True)
    return text


def _new_steps(entry: Entry, lesson: Lesson) -> list[Step]:
    """Return the lesson's steps that the entry has not confirmed, or has with another operation."""
    confirmed = {_step_key(step.text) for step in entry.steps if step.confirmed}
    operations = {_step_key(step.text): step.operation for step in entry.steps}
    steps = []
    for step in lesson.steps:
        key = _step_key(step.text)
        known_operation = operations.get(key)
        if key not in confirmed or step.operation not in (None, known_operation):
            steps.append(replace(step, operation=step.operation or known_operation))
    return steps


def _is_among(keys: Sequence[_StepKey]) -> Callable[[str], bool]:
    return lambda step: _step_key(step) in keys


def _step_key(step: str) -> _StepKey:
    """Return the words of a step, without its labels and its operation."""
    bare = (
        step.removeprefix(format.WORKED)
        .removeprefix(format.SUGGESTED)
        .replace(format.IRREVERSIBLE, "")
    )
    with suppress(InputError):
        bare, _ = split_step(bare)
    return tuple(tokenize(bare))
