"""The verdict that an entry gives."""

from dataclasses import replace

from runlore.domain.entries import Entry
from runlore.domain.text import one_line
from runlore.domain.verdict import Call, Cause, DeadEnd, Source, Verdict
from runlore.memory.proof import Proof
from runlore.memory.trust import Trust

# However often an entry has helped, this time may differ.
_MAX_CONFIDENCE = 0.95
# For an answer that rests on the alert alone, or on a class of fault.
_MAX_PROVISIONAL_CONFIDENCE = 0.6
_SUMMARY_BYTES = 500
_QUOTE_BYTES = 240
# Far more than a card shows, which says how many it leaves out.
_MAX_STEPS = 50


def recalled(proof: Proof, trust: Trust, provisional: str) -> Verdict:
    entry = proof.entry
    ceiling = _MAX_PROVISIONAL_CONFIDENCE if provisional else _MAX_CONFIDENCE
    cited = tuple(dict.fromkeys(signal.evidence for signal in proof.matched))
    verdict = _from_entry(entry, trust, min(trust.value, ceiling), cited)
    seen = next((signal for signal in proof.matched if signal.is_cause), None)
    if seen:
        quote = one_line(seen.quote, _QUOTE_BYTES)
        summary = f'{verdict.causes[0].summary} {seen.owner} shows: "{quote}".'
        verdict = replace(verdict, causes=(replace(verdict.causes[0], summary=summary),))
    return replace(
        verdict,
        why=f"The evidence ({', '.join(cited)}) proves this entry's signature.",
        open_questions=(*filter(None, [provisional]), *verdict.open_questions),
        provisional=bool(provisional),
    )


def picked(entry: Entry, trust: Trust, confidence: float, cited: tuple[str, ...]) -> Verdict:
    return replace(
        _from_entry(entry, trust, min(trust.value, confidence), cited),
        source=Source.CHECKED_RECALL,
        why=f"No signature proves an entry; the model chose this one, citing {', '.join(cited)}.",
    )


def _from_entry(entry: Entry, trust: Trust, confidence: float, cited: tuple[str, ...]) -> Verdict:
    confidence = round(confidence, 2)
    said = (
        entry.cause.partition("\n")[0]
        if not entry.cause.partition("\n")[0].endswith(":")
        else entry.cause
    )
    summary = one_line(said or entry.description or entry.title, _SUMMARY_BYTES)
    return Verdict(
        source=Source.RECALL,
        verdict=entry.call or Call.ACTION_REQUIRED,
        confidence=confidence,
        title=entry.title,
        entry=entry.path,
        causes=(Cause(summary if summary[-1] in ".!?…" else f"{summary}.", confidence, cited),),
        steps=tuple(replace(step, entry=entry.path) for step in entry.steps[:_MAX_STEPS]),
        do_not_try=tuple(DeadEnd(text, entry.path) for text in entry.failed_attempts),
        open_questions=entry.unresolved,
        track_record=trust.record,
        prevention=entry.prevention,
    )
