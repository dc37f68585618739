"""Decides which of the candidate entries to serve, and which to show beside the verdict.

A proved entry is served if it is trusted, and outranks every other proved one. If two are equally
specific, neither is served.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from runlore.alerts.targets import target_of
from runlore.catalog.entry import Condition, Entry
from runlore.catalog.scope import normalise, reach_in
from runlore.evidence.model import Kind, Observation, Relation, Signal
from runlore.feedback.trust import Trust
from runlore.recall.candidates import Candidates
from runlore.recall.leads import ranked_leads
from runlore.recall.proof import Objection, Proof, unexplained
from runlore.util.masking import contains
from runlore.verdict import Call, Lead, LookAlike, Passage

_MAX_RELATED = 3
_MAX_LOOK_ALIKES = 5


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
    # Picking an entry would end the investigation, which a mere lead must not do.
    pickable = [e for e in pickable if all(e is not lead.entry for lead in leads)]
    against_runbook = objection_to(candidates.runbook) if candidates.runbook else None
    has_failed = against_runbook is not None and against_runbook.code != "informs"
    return Recollection(
        served=served,
        provisional=_why_provisional(served, observation) if served else "",
        proofs=tuple(proofs),
        look_alikes=_look_alikes(proofs),
        leads=ranked_leads(leads, trusts),
        lead_entries=tuple(lead.entry for lead in leads)[:_MAX_RELATED],
        related=(*informing, *(entry for entry, _ in similar))[:_MAX_RELATED],
        strong=(*(p.entry for p in tied), *pickable)[:_MAX_RELATED],
        standing=candidates.standing,
        runbook=None if has_failed else candidates.runbook,
        trusts=trusts,
    )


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
        if not proof.is_wildcard or proof.nearly_held:
            look_alikes.append(LookAlike(proof.entry.path, proof.objection.text))
    return tuple(look_alikes[:_MAX_LOOK_ALIKES])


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
    if observation.chain:
        root = observation.chain[0]
        rests_on_it = any(signal.owner == root.object for signal in proof.matched)
        if root.is_unlinked and rests_on_it and not _is_about_subject(proof.entry, observation):
            return f"The entry is about {root.object}, and nothing ties that to this alert."
        if root.is_misfit:
            return ""  # two specs that do not fit are the cause, whichever change set them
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
