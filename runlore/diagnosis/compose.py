"""Puts a whole answer together from a verdict, the evidence and what memory said. No I/O."""

from dataclasses import replace

from runlore.alerts.targets import target_of, with_target
from runlore.diagnosis.links import RUNBOOK, links_of_alerts
from runlore.diagnosis.runbook import with_runbook
from runlore.diagnosis.triage import triage
from runlore.evidence.changes import what_changed
from runlore.evidence.model import WHICH_CLUSTER, Observation, Origin
from runlore.incidents.answers import Answer, TracedCheck, TracedEntry
from runlore.recall.memory import verdict_of_proof
from runlore.recall.ranking import Recollection
from runlore.util.text import plural
from runlore.verdict import Call, Link, Source, Verdict

# The confidence of a symptom in triage, where the evidence only says where to look.
_DOUBTFUL = 0.3


def without_model(observation: Observation, recollection: Recollection, note: str = "") -> Answer:
    """Return the proved entry's answer, or else triage. `note` says why no model answered."""
    proof = recollection.served
    if proof is None:
        verdict = replace(triage(observation), why=why_not_recalled(recollection))
        return with_note(compose(verdict, observation, recollection), note)
    identity = proof.entry.identity
    verdict = verdict_of_proof(proof, recollection.trusts[identity], recollection.provisional)
    # A wildcard entry is about a class of fault. The analyzers say which case of it this is.
    specific = triage(observation).causes if proof.is_wildcard else ()
    if specific:
        first = replace(specific[0], confidence=verdict.confidence)
        verdict = replace(verdict, causes=(first, *verdict.causes))
    return with_note(compose(verdict, observation, recollection, identity), note)


def with_note(answer: Answer, note: str) -> Answer:
    """Add why no model answered, unless the answer is one that needs no model."""
    verdict = answer.verdict
    if not note or (verdict.source is Source.RECALL and not verdict.provisional):
        return answer
    return replace(answer, verdict=replace(verdict, why=f"{verdict.why} {note}"))


def compose(
    verdict: Verdict,
    observation: Observation,
    recollection: Recollection,
    identity: str | None = None,
) -> Answer:
    """Add to a verdict what every answer has: evidence, gaps, changes and other entries."""
    related = [entry.path for entry in recollection.related]
    if recollection.served:
        related.insert(0, recollection.served.entry.path)
    gaps = [gap.text for gap in observation.gaps]
    links = links_of_alerts(observation)
    if observation.origin is Origin.UNKNOWN:
        verdict = _in_doubt_of_cluster(verdict)
    verdict = replace(
        verdict,
        title=with_target(verdict.title, target_of(observation.alerts[0])),
        evidence=verdict.evidence or observation.evidence,
        chain=verdict.chain or _chain_behind(verdict, observation),
        look_alikes=tuple(like for like in recollection.look_alikes if like.entry != verdict.entry),
        leads=recollection.leads,
        related=tuple(path for path in related if path != verdict.entry),
        passages=tuple(p for p in recollection.passages if p.entry != verdict.entry),
        data_gaps=tuple(dict.fromkeys([*gaps, *verdict.data_gaps])),
        what_changed=what_changed(observation.changes, observation.at),
        changes=observation.changes,
        runbook_url=next((link.url for link in links if link.title == RUNBOOK), None),
        links=links,
    )
    verdict = with_runbook(verdict, recollection.runbook)
    return Answer(verdict, observation, identity, _trace(recollection))


def why_not_recalled(recollection: Recollection) -> str:
    """Say why memory's answer was not enough."""
    if recollection.provisional:
        return recollection.provisional
    if recollection.look_alikes:
        fit = plural(len(recollection.look_alikes), "entry fits", "entries fit")
        return f"{fit} the alert, but cannot be served."
    return "No entry in the catalog is proved by the evidence."


def _chain_behind(verdict: Verdict, observation: Observation) -> tuple[Link, ...]:
    """Return the traced chain if an entry or a model rests on its root, or else their cause."""
    links = triage(observation).chain if verdict.causes else ()
    if not verdict.causes or (links and set(links[0].evidence) & set(verdict.causes[0].evidence)):
        return links
    cause, evidence = verdict.causes[0], verdict.evidence or observation.evidence
    cited = (piece.object for piece in evidence if piece.id in cause.evidence)
    return (Link(next(cited, str(observation.subject)), cause.summary, cause.evidence),)


def _in_doubt_of_cluster(verdict: Verdict) -> Verdict:
    """Make a verdict inconclusive, since its evidence may be from another cluster."""
    return replace(
        verdict,
        verdict=Call.INCONCLUSIVE,
        confidence=min(verdict.confidence, _DOUBTFUL),
        causes=tuple(replace(c, confidence=min(c.confidence, _DOUBTFUL)) for c in verdict.causes),
        steps=(),
        open_questions=(WHICH_CLUSTER, *verdict.open_questions),
        verified=False,
    )


def _trace(recollection: Recollection) -> tuple[TracedEntry, ...]:
    """List the entries that were tried, without wildcards of which nothing held."""
    trace = []
    for proof in recollection.proofs:
        if proof.is_wildcard and not any(check.held and check.evidence for check in proof.checks):
            continue
        checks = tuple(TracedCheck(c.condition, c.held, c.evidence) for c in proof.checks)
        why_not = proof.objection.text if proof.objection else None
        trace.append(TracedEntry(proof.entry.path, checks, why_not))
    return tuple(trace)
