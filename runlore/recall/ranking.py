"""Finds the entries that may fit an incident, and decides which one to serve.

`find_candidates` tests every signature in scope with `proof`, and searches the other entries by
their words. `decide` then weighs trust, and serves a proved entry only if it outranks every other
proved one. Entries that words alone found are never served; a model may check them.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import IntEnum

from runlore.alerts.targets import target_of
from runlore.catalog.entry import Condition, Entry
from runlore.catalog.passages import best_passage
from runlore.catalog.scope import Reach, normalise, reach_in
from runlore.catalog.search import Index, names_of
from runlore.evidence.model import Kind, Observation, Relation, Signal
from runlore.evidence.words import own_words
from runlore.feedback.trust import Trust
from runlore.recall.leads import Candidate, find_leads, shown
from runlore.recall.proof import Objection, Proof, prove, reach_of, unexplained
from runlore.recall.runbooks import find_runbook
from runlore.util.masking import contains
from runlore.verdict import Call, Lead, LookAlike, Passage

_SEARCHED = 10
_MAX_RELATED = 3
_MAX_STANDING = 4
_MAX_LOOK_ALIKES = 5
_QUERY_SIGNALS = 8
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
    leads: tuple[Candidate, ...] = ()
    runbook: Entry | None = None

    @property
    def contenders(self) -> list[Entry]:
        """The entries whose trust matters."""
        proved = [proof.entry for proof in self.proofs if not proof.objection]
        strong = [entry for entry, is_strong in self.similar if is_strong]
        return proved + strong + [lead.entry for lead in self.leads]


@dataclass(frozen=True, slots=True)
class Recollection:
    """The outcome of recall: the entry to serve, if any, and the others worth showing."""

    served: Proof | None = None
    # Why a model should investigate even though an entry is served.
    provisional: str = ""
    # Every signature that was tried, each with what stood against it.
    proofs: tuple[Proof, ...] = ()
    look_alikes: tuple[LookAlike, ...] = ()
    leads: tuple[Lead, ...] = ()
    lead_entries: tuple[Entry, ...] = ()
    related: tuple[Entry, ...] = ()
    # Unproved, but close enough for a model to choose among.
    strong: tuple[Entry, ...] = ()
    standing: tuple[Entry, ...] = ()
    # The team's runbook for the alert.
    runbook: Entry | None = None
    trusts: Mapping[str, Trust] = field(default_factory=dict)
    passages: tuple[Passage, ...] = ()


def find_candidates(index: Index, observation: Observation, now: datetime) -> Candidates:
    """Test the signature of every entry in scope, and search the rest by their words."""
    usable = [entry for entry in index.in_scope(observation) if not entry.why_never_served(now)]
    faults = [entry for entry in usable if not entry.is_standing_knowledge]
    proofs = tuple(
        prove(entry, entry.signature, observation) for entry in faults if entry.signature
    )
    # A class of fault has more wordings than one signature can hold, so its entry is searched too.
    classes = [p.entry for p in proofs if p.is_wildcard and p.objection and not _nearly_held(p)]
    searchable = [entry for entry in faults if not entry.signature] + classes

    query = _query(observation)
    similar = []
    for entry, _ in index.search(query, _SEARCHED, searchable):
        closeness = _closeness(entry, observation)
        # An entry whose signature has failed must be closer to be worth showing.
        if closeness >= (_Closeness.FAULT if entry.signature else _Closeness.ALERT):
            is_strong = closeness is _Closeness.FAULT and not (
                entry.signature or entry.is_open_case
            )
            similar.append((entry, is_strong))

    standing = [entry for entry in usable if entry.is_standing_knowledge]
    hits = index.search(query, _SEARCHED, standing)
    ranks = {entry.path: rank for rank, (entry, _) in enumerate(hits)}
    standing.sort(key=lambda e: (-reach_of(e, observation), ranks.get(e.path, _SEARCHED)))
    return Candidates(
        proofs=proofs,
        similar=tuple(similar),
        standing=tuple(standing[:_MAX_STANDING]),
        searchable=tuple(searchable),
        leads=tuple(find_leads(index, observation, proofs, [e for e in faults if not e.signature])),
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
        may_answer = not (entry.signature or entry.is_open_case)
        similar[entry] = similar.get(entry, False) or (has_cause and may_answer)
    return replace(candidates, similar=tuple(similar.items()))


def decide(
    candidates: Candidates,
    observation: Observation,
    trusts: Mapping[str, Trust],
    contested: Collection[str] = (),
    *,
    serving: bool = True,
) -> Recollection:
    """Choose the entry to serve, if any, and the entries to show beside the verdict.

    `trusts` and `contested` go by an entry's identity. The contested were voted down on this
    incident. Without `serving`, a proved entry only informs.
    """

    def objection_to(entry: Entry) -> Objection | None:
        if entry.identity in contested:
            return Objection("contested", "it was voted down for this incident")
        trust = trusts.get(entry.identity)
        if trust and trust.withheld:
            record = f"it failed {trust.record.failed} times and helped {trust.record.helped}"
            return Objection("withheld", f"it is withheld at trust {trust.value:.2f}: {record}")
        if entry.commons:
            return Objection("informs", "it is from the commons, which never answers alone")
        if not serving:
            return Objection("informs", "catalog.instant_recall.enabled is false")
        return None

    proofs = [replace(p, objection=p.objection or objection_to(p.entry)) for p in candidates.proofs]
    proved = [proof for proof in proofs if not proof.objection]
    served, tied = _winner_or_tie(proved)
    proofs = [_with_tie(proof, tied) for proof in proofs]
    informing = [
        p.entry
        for p in proofs
        if p is not served and (not p.objection or p.objection.code in ("informs", "ambiguous"))
    ]
    similar = []
    for entry, is_strong in candidates.similar:
        objection = objection_to(entry)
        if objection is None:
            similar.append((entry, is_strong))
        elif objection.code == "informs":
            similar.append((entry, False))
    # Only a signature can show that a false alarm is about this very target.
    has_target = any(map(target_of, observation.alerts))
    pickable = [
        e for e, strong in similar if strong and not (has_target and e.call is Call.NO_ACTION)
    ]
    leads = [lead for lead in candidates.leads if not (served or objection_to(lead.entry))]
    # A lead never stops a model from investigating.
    pickable = [e for e in pickable if all(e is not lead.entry for lead in leads)]
    return Recollection(
        served=served,
        provisional=_why_provisional(served, observation) if served else "",
        proofs=tuple(proofs),
        look_alikes=_look_alikes(proofs),
        leads=shown(leads, trusts),
        lead_entries=tuple(lead.entry for lead in leads)[:_MAX_RELATED],
        related=(*informing, *(entry for entry, _ in similar))[:_MAX_RELATED],
        strong=(*(p.entry for p in tied), *pickable)[:_MAX_RELATED],
        standing=candidates.standing,
        runbook=candidates.runbook,
        trusts=trusts,
    )


def passages_in(reports: Sequence[Entry], observation: Observation) -> tuple[Passage, ...]:
    """Return the passage of each imported report that fits the evidence best."""
    query = _query(observation)
    return tuple(Passage(entry.path, entry.title, best_passage(entry, query)) for entry in reports)


def is_settled(
    recollection: Recollection, observation: Observation, pending: Collection[Kind]
) -> bool:
    """Return whether the entry stays served, whatever signals of these kinds may still come.

    None of those can be fatal, since only the cluster reports fatal signals.
    """
    served = recollection.served
    # A change that the entry does not explain puts any recall in doubt.
    if served is None or Kind.CHANGE in pending:
        return False
    if served.entry.call is Call.NO_ACTION and Kind.LOG in pending:
        return False  # a log store may have errors that speak against a false alarm

    def may_change_the_outcome(proof: Proof) -> bool:
        signature = proof.entry.signature
        if signature is None or unexplained(proof.matched, observation):
            return False
        if proof is served:
            return any(condition.kind in pending for condition in signature.none)
        if _precedence(proof) < _precedence(served):
            return False
        checked = zip((*signature.all, *signature.none), proof.checks, strict=True)
        lacking = [condition.kind for condition, check in checked if not check.held]
        return bool(lacking) and all(kind in pending for kind in lacking)

    return not any(map(may_change_the_outcome, recollection.proofs))


def _winner_or_tie(proved: Sequence[Proof]) -> tuple[Proof | None, list[Proof]]:
    """Return the proof that outranks all others, or else those that nothing outranks."""
    for proof in proved:
        if all(other is proof or _outranks(proof, other) for other in proved):
            return proof, []
    tied = [proof for proof in proved if not any(_outranks(other, proof) for other in proved)]
    return None, tied


def _with_tie(proof: Proof, tied: Sequence[Proof]) -> Proof:
    """Return the proof, with an objection if it is one of those that are tied."""
    if not any(proof is other for other in tied):
        return proof
    rivals = ", ".join(other.entry.path for other in tied if other is not proof)
    text = f"the evidence proves {rivals} too, and neither is more specific"
    return replace(proof, objection=Objection("ambiguous", text))


def _look_alikes(proofs: Sequence[Proof]) -> tuple[LookAlike, ...]:
    """Return the entries that were tested and not served, the nearest first, each with why."""

    def distance(proof: Proof) -> tuple[int, int]:
        held = [check for check in proof.checks if check.held]
        return -len(held), -proof.reach

    look_alikes = []
    for proof in sorted(proofs, key=distance):
        if proof.objection is None or proof.objection.code == "informs":
            continue
        # Every wildcard entry is in scope, so one counts only if it nearly held.
        if not proof.is_wildcard or _nearly_held(proof):
            look_alikes.append(LookAlike(proof.entry.path, proof.objection.text))
    return tuple(look_alikes[:_MAX_LOOK_ALIKES])


def _nearly_held(proof: Proof) -> bool:
    """Return whether all that the signature needs was found, including a cause."""
    required = len(proof.entry.signature.all) if proof.entry.signature else 0
    return not proof.rests_on_the_alert and all(check.held for check in proof.checks[:required])


def _outranks(one: Proof, other: Proof) -> bool:
    """Return whether one proved entry should be served rather than the other."""
    if _precedence(one) != _precedence(other):
        return _precedence(one) > _precedence(other)
    return _is_as_specific(one, other) and not _is_as_specific(other, one)


def _precedence(proof: Proof) -> tuple[bool, bool]:
    """Rank the team's entry above a shipped one, and a workload's own above a class of fault."""
    return not proof.entry.seeded, not proof.is_wildcard


def _is_as_specific(one: Proof, other: Proof) -> bool:
    """Return whether the one entry asks for everything that the other does."""
    mine, theirs = one.entry.signature, other.entry.signature
    return (
        mine is not None
        and theirs is not None
        and one.reach >= other.reach
        and (bool(one.entry.clusters) or not other.entry.clusters)
        and all(any(_implies(a, b) for a in mine.all) for b in theirs.all)
        and set(theirs.none) <= set(mine.none)
    )


def _implies(one: Condition, other: Condition) -> bool:
    """Return whether the other condition holds wherever the one does."""
    return (
        one.kind is other.kind
        and other.reason in ("", one.reason)
        and (contains(one.text, other.text) or bool(one.labels and not other.labels))
        and other.labels in ((), one.labels)
    )


def _why_provisional(proof: Proof, observation: Observation) -> str:
    """Return why a model should investigate although this entry is served, or no text."""
    if proof.entry.call is not Call.NO_ACTION and proof.is_wildcard:
        return "The entry names a class of fault, not why it came now."
    for root in observation.chain[:1]:
        rests_on_it = any(signal.owner == root.object for signal in proof.matched)
        if root.is_unlinked and rests_on_it and not _is_about_subject(proof.entry, observation):
            return f"The entry is about {root.object}, and nothing ties that to this alert."
    if any(root.is_misfit for root in observation.chain[:1]):
        return ""  # both values are in hand, whatever change set them
    changes = [
        s
        for s in observation.own_signals
        if s.kind is Kind.CHANGE and s.relation is Relation.SUBJECT
    ]
    if changes and not any(_explains(proof, change) for change in changes):
        return (
            f"The entry does not explain a recent change: {changes[0].quote} "
            f"({changes[0].evidence})."
        )
    return ""


def _is_about_subject(entry: Entry, observation: Observation) -> bool:
    """Return whether the entry is on the subject, or was learned from an alert on it."""
    resources = filter(None, (entry.resource, entry.alert_resource))
    return any(reach_in(normalise(resource), observation) for resource in resources)


def _explains(proof: Proof, change: Signal) -> bool:
    """Return whether the entry has a condition on the change, or its error names the new value."""
    for signal in proof.matched:
        has_its_keys = change.keys and set(change.keys) <= set(signal.keys)
        if signal == change or (signal.owner == change.owner and has_its_keys):
            return True
        if change.reason == "NetworkPolicy" and signal.kind is Kind.FLOW:
            return True
    if not change.new_value:
        return False
    return any(s.is_cause and contains(s.quote, change.new_value) for s in proof.matched)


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
