"""Finds the entries that may fit an incident. `ranking` then decides which one to serve.

Every signature in scope is tested with `proof`, and the other entries are searched by their words.
Entries that words alone found are never served; a model may check them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import IntEnum

from runlore.catalog.entry import Entry
from runlore.catalog.passages import best_passage
from runlore.catalog.scope import Reach
from runlore.catalog.search import Index, names_of
from runlore.evidence.model import Kind, Observation
from runlore.evidence.words import own_words
from runlore.recall.leads import LeadCandidate, find_leads
from runlore.recall.proof import Proof, prove, reach_of
from runlore.recall.runbooks import find_runbook
from runlore.verdict import Passage

# How many hits of a search are looked at, and how many signals its query is made of.
_SEARCHED = 10
_QUERY_SIGNALS = 8
_MAX_STANDING = 4
# An entry without a signature is about a signal if it has this share of the signal's own words.
_SHARED_WORDS = 0.5
_FEWEST_SHARED_WORDS = 2


class _Closeness(IntEnum):
    """What an entry that a search found has in common with the incident."""

    WORDS = 0
    ALERT = 1  # it is about this alert or its root, or names one of its reasons
    FAULT = 2  # it may be about this very fault


@dataclass(frozen=True, slots=True)
class Candidates:
    """The entries that may fit an incident, before trust is weighed."""

    proofs: tuple[Proof, ...] = ()
    # Found by their words alone, best first, each with whether it is worth a model's check.
    similar: tuple[tuple[Entry, bool], ...] = ()
    # Background knowledge that applies to the subject, whatever the fault.
    standing: tuple[Entry, ...] = ()
    # In scope and not ruled out by a signature: all that a search may offer.
    searchable: tuple[Entry, ...] = ()
    leads: tuple[LeadCandidate, ...] = ()
    runbook: Entry | None = None

    @property
    def contenders(self) -> list[Entry]:
        """The entries whose trust matters."""
        proved = [proof.entry for proof in self.proofs if not proof.objection]
        strong = [entry for entry, is_strong in self.similar if is_strong]
        runbooks = [self.runbook] if self.runbook else []
        return proved + strong + [lead.entry for lead in self.leads] + runbooks


def find_candidates(index: Index, observation: Observation, now: datetime) -> Candidates:
    """Test the signature of every entry in scope, and search the rest by their words."""
    usable = [entry for entry in index.in_scope(observation) if not entry.why_never_served(now)]
    faults = [entry for entry in usable if not entry.is_standing_knowledge]
    proofs = tuple(
        prove(entry, entry.signature, observation) for entry in faults if entry.signature
    )
    unsigned = [entry for entry in faults if not entry.signature]
    # A class of fault has more wordings than one signature can hold, so its entry is searched too.
    classes = [p.entry for p in proofs if p.is_wildcard and p.objection and not p.nearly_held]
    searchable = unsigned + classes

    standing = [entry for entry in usable if entry.is_standing_knowledge]
    query = _query(observation)
    return Candidates(
        proofs=proofs,
        similar=_similar_by_words(index, query, searchable, observation),
        standing=_most_relevant(index, query, standing, observation),
        searchable=tuple(searchable),
        leads=tuple(find_leads(index, observation, proofs, unsigned)),
        runbook=find_runbook(faults, observation),
    )


def texts_to_compare(observation: Observation) -> list[str]:
    """Return the texts to compare entries with by meaning: the causes, or else the alerts."""
    causes = [signal for signal in observation.own_signals if signal.is_cause]
    signals = causes or [signal for signal in observation.signals if signal.kind is Kind.ALERT]
    return list(dict.fromkeys(f"{s.reason} {s.text}".strip() for s in signals))[:_QUERY_SIGNALS]


def with_similar(
    candidates: Candidates, alike: Sequence[Entry], observation: Observation
) -> Candidates:
    """Add the entries that embeddings found similar. No proof changes.

    An entry that is like a cause is worth a model's check. One that is only like an alert is not.
    """
    has_cause = any(signal.is_cause for signal in observation.own_signals)
    similar = dict(candidates.similar)
    for entry in alike:
        similar[entry] = similar.get(entry, False) or (has_cause and _model_may_pick(entry))
    return replace(candidates, similar=tuple(similar.items()))


def passages_in(reports: Sequence[Entry], observation: Observation) -> tuple[Passage, ...]:
    """Return the passage of each imported report that fits the evidence best."""
    query = _query(observation)
    return tuple(Passage(entry.path, entry.title, best_passage(entry, query)) for entry in reports)


def _similar_by_words(
    index: Index, query: str, entries: list[Entry], observation: Observation
) -> tuple[tuple[Entry, bool], ...]:
    """Return the entries that a search finds, each with whether it is worth a model's check."""
    similar = []
    for entry, _ in index.search(query, _SEARCHED, entries):
        closeness = _closeness(entry, observation)
        # An entry whose signature has failed must be closer to be worth showing.
        if closeness >= (_Closeness.FAULT if entry.signature else _Closeness.ALERT):
            similar.append((entry, closeness is _Closeness.FAULT and _model_may_pick(entry)))
    return tuple(similar)


def _model_may_pick(entry: Entry) -> bool:
    """Return False for an entry that only its signature can prove, or that has no answer."""
    return not (entry.signature or entry.is_open_case)


def _most_relevant(
    index: Index, query: str, standing: list[Entry], observation: Observation
) -> tuple[Entry, ...]:
    """Return the standing knowledge that names the subject most closely, then by its words."""
    hits = index.search(query, _SEARCHED, standing)
    ranks = {entry.path: rank for rank, (entry, _) in enumerate(hits)}
    ranked = sorted(
        standing, key=lambda e: (-reach_of(e, observation), ranks.get(e.path, _SEARCHED))
    )
    return tuple(ranked[:_MAX_STANDING])


def _query(observation: Observation) -> str:
    """Return the words to search the catalog for."""
    alerts = (s for s in observation.signals if s.kind is Kind.ALERT)
    signals = (*alerts, *observation.own_signals[:_QUERY_SIGNALS])
    root = (finding.text for finding in observation.chain[:1])
    return " ".join((observation.subject.name, *root, *(f"{s.reason} {s.text}" for s in signals)))


def _has_most_of(words: set[str], written: set[str]) -> bool:
    return len(words & written) >= max(_FEWEST_SHARED_WORDS, _SHARED_WORDS * len(words))


def _closeness(entry: Entry, observation: Observation) -> _Closeness:
    written = own_words(f"{entry.title} {entry.description} {entry.body}")
    causes = [signal for signal in observation.own_signals if signal.is_cause]
    for signal in causes:
        words = own_words(signal.text)
        if signal.kind is not Kind.LOG:  # a log line's reason is only its level
            words |= own_words(signal.reason)
        if _has_most_of(words, written):
            return _Closeness.FAULT
    if reach_of(entry, observation) >= Reach.FAMILY:
        return _Closeness.FAULT
    alert_names = {f"={alert.name.lower()}" for alert in observation.alerts}
    reasons = {signal.reason.lower() for signal in causes if signal.kind is not Kind.LOG}
    is_about_root = any(_has_most_of(own_words(f.text), written) for f in observation.chain[:1])
    if alert_names & names_of(entry) or reasons & written or is_about_root:
        return _Closeness.ALERT
    return _Closeness.WORDS
