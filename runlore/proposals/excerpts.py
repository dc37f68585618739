"""Decides how much of an incident's text a proposal carries.

Git keeps everything for good. So a proposal quotes only the words that each condition came from,
and has no e-mail address or card number, whether from a log, a model or a person.
"""

from collections.abc import Sequence
from dataclasses import replace

from runlore.catalog.entry import Condition, Signature
from runlore.evidence.model import Observation, Signal
from runlore.proposals.lessons import Lesson
from runlore.recall.matching import lasting_text
from runlore.recall.signatures import Derivation
from runlore.util.masking import contains, mask
from runlore.util.redaction import KnownSecrets
from runlore.util.redaction.personal import mask_personal
from runlore.util.text import CUT, clip

# As much as a condition's text may have.
_QUOTE_CHARS = 420


def quote_for(conditions: Sequence[Condition], signal: Signal) -> str:
    """Return the shortest run of a signal's words that shows these conditions.

    The other fields of a log line, its stack trace and the lines around it are left out.
    """
    words = mask_personal(signal.quote).split()

    def shows_them(kept: list[str]) -> bool:
        text = mask(" ".join(kept))
        forms = (text, lasting_text(text))
        return all(any(contains(form, c.text) for form in forms) for c in conditions)

    start, end = 0, len(words)
    if any(condition.text for condition in conditions) and shows_them(words):
        while shows_them(words[start + 1 : end]):
            start += 1
        while shows_them(words[start : end - 1]):
            end -= 1
    quote = " ".join(words[start:end])
    if start > 0:
        quote = CUT + quote
    if end < len(words):
        quote += CUT
    return clip(quote.strip(), _QUOTE_CHARS) or signal.reason


def derivation_for_git(derivation: Derivation) -> Derivation:
    """Return the signature without personal data. It then matches any address."""
    signature = derivation.signature
    if signature:
        required = sorted({_without_personal(condition) for condition in signature.all})
        signature = Signature(tuple(required), tuple(map(_without_personal, signature.none)))
    return replace(
        derivation,
        signature=signature,
        grounds=tuple((_without_personal(c), signal) for c, signal in derivation.grounds),
        harmless=tuple(map(mask_personal, derivation.harmless)),
    )


def lesson_for_git(lesson: Lesson, observation: Observation) -> Lesson:
    """Return the lesson without personal data, or any secret that was found in the evidence."""
    known = KnownSecrets(observation.secrets)

    def clean(text: str) -> str:
        return mask_personal(known.remove_from(text))

    return replace(
        lesson,
        cause=clean(lesson.cause),
        title=clean(lesson.title),
        steps=tuple(replace(step, text=clean(step.text)) for step in lesson.steps),
        failed=tuple(map(clean, lesson.failed)),
        prevention=tuple(map(clean, lesson.prevention)),
        unresolved=tuple(map(clean, lesson.unresolved)),
    )


def _without_personal(condition: Condition) -> Condition:
    return replace(condition, text=mask_personal(condition.text))
