"""Finds the leads: entries that say "this has happened before", and that nothing proves now."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from runlore.catalog import scope
from runlore.catalog.entry import Entry
from runlore.catalog.search import Index
from runlore.evidence.model import Kind, Observation, Signal, Weight
from runlore.feedback.trust import Trust
from runlore.recall.conditions import describes
from runlore.recall.proof import LEAD, Proof
from runlore.recall.roots import root_signals
from runlore.util.text import one_line
from runlore.verdict import Lead

_MAX_LEADS = 4
_SEARCHED = 10
_CAUSE_BYTES = 240
_REMOVES = re.compile(r"(?i)\b(?:drop|delet|remov|wip|purg|truncat|reset|restor|flush|rm\b)")
_BY_HAND = "No evidence is known to tell it from the others, so check its cause by hand."


@dataclass(frozen=True, slots=True)
class LeadCandidate:
    """An entry that may be shown as a lead, with what would show that it applies."""

    entry: Entry
    check: str


def find_leads(
    index: Index, observation: Observation, proofs: Sequence[Proof], unsigned: Sequence[Entry]
) -> list[LeadCandidate]:
    """Return the entries for this symptom, and then those for this fault on other workloads."""
    leads = [
        LeadCandidate(proof.entry, f"{proof.objection.text[:1].upper()}{proof.objection.text[1:]}.")
        for proof in proofs
        if proof.objection and proof.objection.code == LEAD and not proof.entry.seeded
    ]
    leads += [LeadCandidate(e, _BY_HAND) for e in unsigned if _was_learned_from(e, observation)]
    tried = {proof.entry.path for proof in proofs}
    elsewhere = (c for c in _on_other_workloads(index, observation) if c.entry.path not in tried)
    return [*leads, *elsewhere]


def ranked_leads(
    candidates: Sequence[LeadCandidate], trusts: Mapping[str, Trust]
) -> tuple[Lead, ...]:
    """Return the leads for a verdict, those that were right most often first."""
    leads = []
    for candidate in candidates:
        entry, record = candidate.entry, trusts[candidate.entry.identity].record
        cause = one_line(entry.cause.partition("\n")[0] or entry.title, _CAUSE_BYTES)
        # An entry with no history here was written because it was right once.
        right = max(record.recurrences, 1) - record.failed
        leads.append(
            Lead(entry.path, cause, right, record.failed, candidate.check, _safe_fix(entry))
        )
    return tuple(sorted(leads, key=lambda lead: -lead.right)[:_MAX_LEADS])


def _safe_fix(entry: Entry) -> str | None:
    """Return the step that fixed it then, if that is safe to try for another cause."""
    safe = (s for s in entry.steps if s.confirmed and s.reversible and not _REMOVES.search(s.text))
    return next((one_line(step.text, _CAUSE_BYTES) for step in safe), None)


def _was_learned_from(entry: Entry, observation: Observation) -> bool:
    """Return whether an entry without a signature is from such an alert, or on this root."""
    if not entry.derived:
        return False
    resource = scope.normalise(entry.resource)
    is_on_root = any(scope.reach_of(resource, link.object) for link in observation.chain[:1])
    has_alert = any(alert.name in entry.tags for alert in observation.alerts)
    return is_on_root or has_alert


def _on_other_workloads(index: Index, observation: Observation) -> Iterator[LeadCandidate]:
    """Yield the entries whose every condition describes this fault, on whatever object."""
    fatal = [signal for signal in observation.own_signals if signal.weight is Weight.FATAL]
    signals = root_signals(observation) or fatal
    if not signals:
        return
    query = " ".join(f"{signal.reason} {signal.text}" for signal in signals)
    for entry, _ in index.search(query, _SEARCHED):
        conditions = entry.signature.all if entry.signature else ()
        is_usable = scope.in_cluster(entry.clusters, observation.cluster) and not (
            entry.seeded or entry.why_never_served(observation.at)
        )
        is_same = all(
            any(describes(c, s) or _is_same_misfit(c.reason, s, observation) for s in signals)
            for c in conditions
        )
        if conditions and is_usable and is_same:
            yield LeadCandidate(
                entry, f"It is the same fault on {entry.resource}; its fix may differ."
            )


def _is_same_misfit(reason: str, signal: Signal, observation: Observation) -> bool:
    """Return whether the walk found this kind of misfit. Its values differ on every workload."""
    is_found = signal.kind is Kind.CONDITION and signal in observation.chain_signals
    return is_found and signal.reason == reason and signal.reason in ("Selector", "ServicePort")
