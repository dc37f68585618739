"""Tests a derived signature before it is proposed. The pull request shows what each test found.

A signature must be able to be false while the alert is true. One that fails is left out, and its
entry is a lead.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from runlore.catalog.entry import Condition, Entry
from runlore.evidence.model import Observation, Signal
from runlore.recall.proof import LEAD, prove
from runlore.recall.roots import is_specific
from runlore.recall.signatures import conditions_for
from runlore.util.text import plural
from runlore.verdict import Call


@dataclass(frozen=True, slots=True)
class Trial:
    """What one test of a signature found."""

    passed: bool
    text: str


@dataclass(frozen=True, slots=True)
class Precedent:
    """A stored incident whose cause is known, and is another."""

    incident: str
    observation: Observation


def try_signature(
    entry: Entry, observation: Observation, precedents: Sequence[Precedent]
) -> tuple[Trial, ...]:
    """Return the four tests of an entry's signature, or only the first if that fails."""
    assert entry.signature is not None
    proof = prove(entry, entry.signature, observation)
    if proof.objection and proof.objection.code != LEAD:
        return (Trial(False, f"It does not hold on its own incident: {proof.objection.text}."),)
    own = Trial(True, "It holds on its own incident.")
    if proof.objection:
        own = Trial(True, f"It holds on its own incident, only as a lead: {proof.objection.text}.")
    if entry.call is Call.NO_ACTION:  # what is harmless is usually there all the time
        return (own,)
    is_more = any(is_specific(signal, observation) for signal in proof.matched)
    more = "It says more than the alert, or a status that every such fault has."
    no_more = "It only repeats the alert, or a status that every such fault has."
    return (
        own,
        _before_onset(proof.matched, observation),
        _on_precedents(entry, precedents),
        Trial(is_more, more if is_more else no_more),
    )


def telling_apart(
    entry: Entry, wrong: Observation, right: Sequence[Observation], first: Sequence[Signal] = ()
) -> Condition | None:
    """Return a condition that holds in the `wrong` incident, and in none of the entry's own.

    `first` are the signals that a person's account of the wrong one points to.
    """
    assert entry.signature is not None
    matched = prove(entry, entry.signature, wrong).matched
    others = [*wrong.chain_signals, *wrong.own_signals] if right else []
    known = {(s.owner.resource, s.text) for seen in right for s in seen.all_signals}
    for signal in (*first, *others):
        is_new = signal not in matched and (signal.owner.resource, signal.text) not in known
        if is_new and is_specific(signal, wrong):
            return conditions_for(signal, wrong)[0]
    return None


def _before_onset(matched: Sequence[Signal], observation: Observation) -> Trial:
    """Test that some of it is new. Only lines in a log can have been there all along."""
    compared = {
        s.text for link in observation.chain if link.since for s in observation.signals_of(link)
    }
    if any(signal.text in compared for signal in matched):
        return Trial(True, "It did not hold before the onset: it began with the trouble.")
    stale = {signal.text for signal in observation.signals if not signal.is_current}
    if all(signal.text in stale for signal in matched):
        return Trial(False, "It held before the onset too.")
    return Trial(True, "Nothing that was read shows it before the onset, or on healthy pods.")


def _on_precedents(entry: Entry, precedents: Sequence[Precedent]) -> Trial:
    assert entry.signature is not None
    for precedent in precedents:
        if not prove(entry, entry.signature, precedent.observation).objection:
            return Trial(False, f"It holds on {precedent.incident} too, which had another cause.")
    if not precedents:
        return Trial(True, "No incident with another cause is stored here yet, to try it on.")
    stored = plural(len(precedents), "stored incident")
    return Trial(True, f"It does not hold on the {stored} with another cause.")
