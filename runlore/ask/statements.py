"""Puts a verdict, a lookup or a refused entry into the statements of a follow-up's response."""

from collections.abc import Sequence
from datetime import datetime

from runlore.ask.intents import Intent, Request
from runlore.ask.response import Statement, Topic
from runlore.catalog.entry import Entry
from runlore.catalog.search import Index, tokenize
from runlore.evidence.model import Observation
from runlore.llm.types import Reading
from runlore.recall.ranking import Recollection
from runlore.util.text import clip, one_line
from runlore.util.time import format_duration
from runlore.verdict import Step, Verdict

_TEXT_BYTES = 400
_QUOTE_CHARS = 600
_MAX_ENTRIES = 5
_TOPICS = {Intent.LOGS: Topic.LOG, Intent.EVENTS: Topic.EVENT, Intent.CHANGES: Topic.CHANGE}

HELP = tuple(
    Statement(Topic.HELP, text, ())
    for text in (
        "About an incident, in its thread or with its name: `what should I do?`, `look again`, "
        "`logs`, `events` or `changes` of any workload near it, `why not that entry?`, and "
        "`has this happened before?`. A model, if there is one, takes any other question.",
        "In chat: `acknowledge`, `resolve`, `silence this for 2h`, `lift the silence`, and "
        "`open INC-12` for one in a storm.",
        "About all: `what is firing?`, `which alerts were noisiest this week?`, "
        "`what keeps coming back?`, and questions such as `why does checkout keep failing?`.",
    )
)


def of_verdict(verdict: Verdict) -> list[Statement]:
    """Return a verdict's cause, its steps and what not to try."""
    cause = verdict.causes[0].summary if verdict.causes else verdict.title
    failed = [Statement(Topic.FAILED, end.text, _cited(end.entry)) for end in verdict.do_not_try]
    quoted = [
        Statement(
            Topic.READING, f'{passage.title} (not proved now): "{passage.text}"', (passage.entry,)
        )
        for passage in verdict.passages
    ]
    state = Statement(Topic.STATE, cause, _cited(verdict.entry))
    return [state, *of_steps(verdict), *failed, *quoted]


def of_steps(verdict: Verdict) -> list[Statement]:
    """Return a verdict's steps, each with what speaks against it."""
    return [Statement(Topic.STEP, _step_text(step), _cited(step.entry)) for step in verdict.steps]


def of_cited_evidence(verdict: Verdict) -> list[Statement]:
    """Return the evidence that a verdict's causes cite."""
    cited = {name for cause in verdict.causes for name in cause.evidence}
    return [
        Statement(Topic.EVIDENCE, f"{piece.id} {piece.object}", (), clip(piece.text, _QUOTE_CHARS))
        for piece in verdict.evidence
        if piece.id in cited
    ]


def of_readings(intent: Intent, readings: Sequence[Reading], now: datetime) -> list[Statement]:
    """Return what a lookup has read. A log is quoted line by line."""
    statements = []
    for reading in readings:
        where = f"{reading.object}{_ago(reading.at, now)}"
        if intent is Intent.LOGS:
            statements.append(Statement(Topic.LOG, where, (), reading.text))
        else:
            text = one_line(f"{where}: {reading.text}", _TEXT_BYTES)
            statements.append(Statement(_TOPICS[intent], text, ()))
    return statements


def of_changes(observation: Observation) -> list[Statement]:
    """Return the changes that only other sources know of, such as commits."""
    return [
        Statement(
            Topic.CHANGE,
            f"{change.resource}{_ago(change.at, observation.at)}: {change.summary}",
            (),
        )
        for change in observation.changes
        if change.kind != "rollout"
    ]


def why_not(
    request: Request,
    recalled: Recollection,
    entries: Sequence[Entry],
    index: Index,
    observation: Observation,
) -> list[Statement]:
    """Return why the entry that a question names was not served, or else those that came close."""
    reasons = {lead.entry: lead.check for lead in recalled.leads}
    reasons |= {like.entry: like.why_not for like in recalled.look_alikes}
    if recalled.served:
        reasons[recalled.served.entry.path] = "the evidence proves it, so it is the answer"
    words = set(tokenize(" ".join(request.words)))
    if words:
        best = [entry for entry in entries if words <= set(tokenize(f"{entry.title} {entry.path}"))]
    else:
        best = [entry for entry in entries if entry.path in reasons]
    in_scope = {entry.path for entry in index.in_scope(observation)}
    statements = []
    for entry in best[:_MAX_ENTRIES]:
        reason = reasons.get(entry.path) or _objection(entry, recalled, in_scope, observation.at)
        statements.append(Statement(Topic.ENTRY, f"{entry.title}: {reason}", (entry.path,)))
    return statements


def _objection(entry: Entry, recalled: Recollection, in_scope: set[str], at: datetime) -> str:
    unusable = entry.why_not_in_force(at) or entry.why_never_served(at)
    if unusable:
        return unusable
    if entry.path not in in_scope:
        where = f" in {', '.join(entry.clusters)}" if entry.clusters else ""
        return f"it is about {entry.resource}{where}, which is not part of this incident"
    for proof in recalled.proofs:
        if proof.entry.path == entry.path:
            return (
                proof.objection.text if proof.objection else "a more specific entry is proved too"
            )
    if entry.is_standing_knowledge:
        return "it is background knowledge, and names no fault"
    return "it has no signature, so the evidence cannot prove it"


def _cited(entry: str | None) -> tuple[str, ...]:
    return (entry,) if entry else ()


def _step_text(step: Step) -> str:
    text = step.text if step.reversible else f"⚠️ Cannot be undone: {step.text}"
    if step.from_runbook:
        text = f"From the runbook: {text}"
    return f"{text} (Not now: {step.obstacle})" if step.obstacle else text


def _ago(at: datetime | None, now: datetime) -> str:
    return f", {format_duration(now - at)} ago" if at else ""
