"""Decides what a lesson becomes: a new entry, a change to one, or nothing.

`drafts` writes a new entry, and `amendments` changes one that exists.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from runlore.catalog import format
from runlore.catalog.entry import Condition, Entry, Signature, identity_in
from runlore.catalog.scope import in_cluster
from runlore.catalog.search import Index
from runlore.catalog.validation import check_entry
from runlore.evidence.model import Observation, Signal, Weight
from runlore.kube.refs import Ref
from runlore.proposals import amendments, drafts, excerpts
from runlore.proposals.lessons import Lesson
from runlore.recall.proof import prove
from runlore.recall.signatures import Derivation, derive
from runlore.recall.trials import Precedent, Trial, try_signature
from runlore.util.errors import InputError
from runlore.verdict import Call

_BRANCH_PREFIX = "runlore/kb-"


@dataclass(frozen=True, slots=True)
class Plan:
    """A lesson, with the signature derived for it and the entry that it belongs in."""

    lesson: Lesson
    observation: Observation
    derivation: Derivation
    identity: str
    # The team's entry for this very fault, if there is one.
    existing: Entry | None
    # That entry was voted down or is withheld, so this cause replaces its own.
    corrects: bool = False
    # The identity of this incident's earlier draft, whose place it takes.
    replaces: str = ""
    # What the tests of the derived signature found.
    trials: tuple[Trial, ...] = ()
    # The derived signature takes the place of the one that the existing entry has.
    re_signs: bool = False


def plan(
    lesson: Lesson,
    observation: Observation,
    index: Index,
    confirmed: Entry | None = None,
    learned: Sequence[tuple[str, Precedent]] = (),
) -> Plan:
    """Derive a signature for a lesson, and find the entry that already has its fault.

    `confirmed` is a lead, or an entry without a signature, that this incident has confirmed.
    `learned` pairs the identities of entries with the incidents that they were learned from.
    """
    saw_fatal = any(signal.weight is Weight.FATAL for signal in observation.own_signals)
    if lesson.sounds_harmless and not saw_fatal:
        lesson = replace(lesson, call=Call.NO_ACTION)
    false_alarm = lesson.call is Call.NO_ACTION
    derivation = derive(
        observation,
        lesson.cause,
        lesson.cited,
        false_alarm=false_alarm,
        ticked=lesson.chose_evidence,
    )
    derivation = excerpts.derivation_for_git(derivation)
    lesson = excerpts.lesson_for_git(lesson, observation)
    reworded = _entry_with_same_signals(derivation, observation, index)
    # The signature must not hold on incidents with another cause. These two have the same one.
    same_cause = {entry.identity for entry in (reworded, confirmed) if entry}
    others = [
        (identity, precedent) for identity, precedent in learned if identity not in same_cause
    ]
    trials = _try_draft(lesson, derivation, observation, others)
    if not all(trial.passed for trial in trials):
        derivation, reworded = _without_signature(derivation), None

    identity = drafts.fingerprint_of(lesson, derivation, observation)
    same_fault = index.of_fault(identity)
    existing = _entry_for_cluster(same_fault, observation.cluster) or reworded or confirmed
    re_signs = False
    if existing:
        identity = existing.identity
        # A confirmed lead has a signature that did not prove it, so the derived one is better.
        is_lead = existing is confirmed and not same_fault
        re_signs = is_lead and bool(existing.signature and derivation.signature)
    elif same_fault and observation.cluster:
        # The fault is known only for other clusters, so this cluster gets an entry of its own.
        derivation = replace(derivation, clusters=(observation.cluster,))
        identity = identity_in(derivation.clusters, identity)
    return Plan(
        lesson, observation, derivation, identity, existing, trials=trials, re_signs=re_signs
    )


def plan_to_rule_out(entry: Entry, condition: Condition, wrong: Observation) -> Plan:
    """Return the plan that gives an entry a condition which rules out a look-alike."""
    assert entry.signature is not None
    narrower = Signature(entry.signature.all, (*entry.signature.none, condition))
    derivation = Derivation(entry.resource, entry.alert_resource, narrower, grounds=())
    lesson = Lesson(entry.cause, by_person=False, is_borrowed=True)
    trial = Trial(True, f"With {condition} ruled out, the look-alike would have been refused.")
    derivation = excerpts.derivation_for_git(derivation)
    return Plan(lesson, wrong, derivation, entry.identity, entry, trials=(trial,), re_signs=True)


def plan_for_entry(steps: Lesson, entry: Entry, observation: Observation, index: Index) -> Plan:
    """Return the plan for steps that were marked on an entry's answer.

    Only a step that worked confirms the entry, and so can give it a signature.
    """
    lesson = replace(steps, cause=entry.cause or entry.title, is_borrowed=True)
    lesson = excerpts.lesson_for_git(lesson, observation)
    derivation = plan(lesson, observation, index).derivation
    if not steps.steps:
        derivation = _without_signature(derivation)
    return Plan(lesson, observation, derivation, entry.identity, entry)


def plan_for_proposed_cause(steps: Lesson, earlier: Plan, index: Index) -> Plan:
    """Return the plan for steps that were marked after the incident's cause was proposed."""
    proposed = earlier.lesson
    lesson = replace(
        steps,
        cause=proposed.cause,
        call=steps.call or proposed.call,
        title=proposed.title,
        is_borrowed=True,
    )
    lesson = excerpts.lesson_for_git(lesson, earlier.observation)
    existing = index.by_identity.get(earlier.identity)
    return Plan(lesson, earlier.observation, earlier.derivation, earlier.identity, existing)


def revise(plan: Plan, text: str | None, now: datetime, *, corrects: bool) -> str:
    """Return the file with this lesson in it. Without a `text` to start from, it is new."""
    if text is None or plan.replaces:
        draft = drafts.write_draft(plan.lesson, plan.derivation, plan.observation, now)
        problems = check_entry(format.parse_entry(path_for(plan), draft))
        if problems:
            raise InputError(f"the draft would not be valid: {problems[0].message}")
        if text is None:
            return draft
        if format.parse_entry("entry.md", text).identity == plan.replaces:
            text = amendments.take_identity(text, draft, with_grounds=corrects)
    if plan.lesson.by_person:
        text = amendments.add_lesson(text, plan.lesson, now, corrects=corrects)
    entry = format.parse_entry("entry.md", text)
    # Only a merged entry gains a signature. If a draft has lost its own, a reviewer removed it.
    is_unsigned = entry.signature is None and plan.existing and not plan.existing.signature
    if is_unsigned or (plan.re_signs and entry.signature != plan.derivation.signature):
        text = amendments.add_signature(text, plan.derivation)
    return text


def path_for(plan: Plan) -> str:
    """Return the path of the plan's entry in the catalog."""
    if plan.existing:
        return plan.existing.path
    return drafts.path_of(drafts.title_of(plan.lesson, plan.derivation), plan.identity)


def branch_for(plan: Plan) -> str:
    """Return the plan's branch.

    None of the lesson's wording is in it, so a cause is found on the forge again even if the
    database is lost.
    """
    resource = plan.existing.resource if plan.existing else plan.derivation.resource
    return _branch(resource, plan.identity[:8])


def branch_after(branch: str, plan: Plan) -> str:
    """Return the branch to try after this one: NAME, then NAME-2, NAME-3 and so on."""
    first = branch_for(plan)
    if branch == first:
        return f"{first}-2"
    count = branch.removeprefix(f"{first}-")
    return f"{first}-{int(count) + 1}" if count.isdigit() else first


def branch_to_retire(entry: Entry) -> str:
    """Return the branch that retires an entry. Each revision of the entry has its own."""
    return _branch("retire", entry.resource, entry.identity[:8], entry.revision[:6])


def branch_for_rule(digest: str) -> str:
    """Return the branch that proposes a preflight rule."""
    return _branch("preflight", digest)


def count_ours(branches: Iterable[str]) -> int:
    """Return how many of these branches hold RunLore's proposals."""
    return len([branch for branch in branches if branch.startswith(_BRANCH_PREFIX)])


def _branch(*parts: str) -> str:
    slugs = [drafts.slug_of(part) for part in parts]
    return _BRANCH_PREFIX + "-".join(slug for slug in slugs if slug)


def _without_signature(derivation: Derivation) -> Derivation:
    return replace(derivation, signature=None, grounds=())


def _entry_for_cluster(entries: Iterable[Entry], cluster: str) -> Entry | None:
    """Return the last entry that names this cluster, or else the last that is for any cluster."""
    applicable = [entry for entry in entries if in_cluster(entry.clusters, cluster)]
    specific = [entry for entry in applicable if entry.clusters]
    if specific:
        return specific[-1]
    return applicable[-1] if applicable else None


def _entry_with_same_signals(
    derivation: Derivation, observation: Observation, index: Index
) -> Entry | None:
    """Return the team's entry whose signature matches these signals, however it is worded.

    A reviewer may have reworded a signature, which changes the entry's identity and not its fault.
    """
    faults = {_fault_of(signal) for _, signal in derivation.grounds if signal.is_cause}
    if not faults:
        return None
    for entry in index.in_scope(observation):
        if not entry.signature or entry.commons or entry.seeded:
            continue
        proof = prove(entry, entry.signature, observation)
        matched = {_fault_of(signal) for signal in proof.matched}
        if faults <= matched and not (proof.objection or proof.is_wildcard):
            return entry
    return None


def _fault_of(signal: Signal) -> tuple[Ref, str]:
    return signal.owner, signal.fault or signal.text


def _try_draft(
    lesson: Lesson,
    derivation: Derivation,
    observation: Observation,
    learned: Sequence[tuple[str, Precedent]],
) -> tuple[Trial, ...]:
    """Test the signature as it is once it has been written and read back."""
    draft = drafts.write_draft(lesson, derivation, observation, observation.at)
    entry = format.parse_entry("draft.md", draft)
    if entry.signature is None:
        return ()
    others = [precedent for identity, precedent in learned if identity != entry.identity]
    return try_signature(entry, observation, others)
