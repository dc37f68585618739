"""Answers a question about one incident, from the cluster as it is now. It changes nothing.

Code answers the plain requests in `intents.py`. A model takes any other question, with the tools,
scope and limits of an investigation. With no model, the incident's answer is given again.
"""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from runlore.ask import statements
from runlore.ask.history import is_within
from runlore.ask.intents import LOOKUPS, Intent, Request
from runlore.ask.response import Claim, Response, Statement
from runlore.catalog.entry import Entry
from runlore.collectors.graph.lookups import Lookups
from runlore.diagnosis import compose, reassess
from runlore.diagnosis.failed_steps import without_failed
from runlore.diagnosis.workflow import Workflow
from runlore.evidence.model import WHICH_CLUSTER, Observation, Origin, Scope
from runlore.incidents.answers import Answer, Case
from runlore.incidents.reports import label
from runlore.kube.refs import RULE, Ref
from runlore.runtime.context import Context
from runlore.runtime.rate_limiter import RateLimiter
from runlore.util.errors import InputError, UnavailableError
from runlore.util.redaction import KnownSecrets, remembering
from runlore.verdict import Verdict

# Each costs a few requests, and a part of the message.
_MAX_OBJECTS = 3
_CHECKED = "A model wrote this. Its quotes are in the evidence, and its reasoning is not verified."


@dataclass(frozen=True, slots=True)
class FollowUp:
    """A question about an incident."""

    case: Case
    # Redacted.
    text: str
    request: Request
    # What was asked and answered before it in the same thread, oldest first.
    earlier: Sequence[str] = ()
    # It was asked in one team's channel, and must not reach beyond the incident's namespaces.
    is_confined: bool = False

    @property
    def name(self) -> str:
        """The incident's name."""
        return label(self.case.incident.id)

    def response(self, facts: Sequence[Statement], *notes: str) -> Response:
        """Return a response that cost nothing."""
        over = [f"{self.name} is over."] if self.case.incident.resolved_at else []
        return Response.of(self.text, facts, [*notes, *over], incident=self.name)


@dataclass(frozen=True, slots=True)
class FollowUps:
    """Answers follow-up questions, wherever they are asked."""

    context: Context
    workflow: Workflow
    # Shared with other questions, and apart from that of incidents.
    budget: RateLimiter

    async def answer(self, asked: FollowUp) -> Response:
        """Return what code or a model has to say."""
        live = await self.workflow.collector.observe(asked.case, is_confined=asked.is_confined)
        response = await self._answer_from(asked, live)
        if live.origin is not Origin.UNKNOWN:
            return response
        return replace(response, notes=tuple(dict.fromkeys((*response.notes, WHICH_CLUSTER))))

    async def _answer_from(self, asked: FollowUp, live: Observation) -> Response:
        intent = asked.request.intent
        # One for the whole question, since it keeps what it has listed.
        lookups = self.workflow.collector.collectors.cluster.lookups(_scope(asked, live))
        named = await _named(asked, live, lookups) if intent in LOOKUPS else []
        asks_more = bool(set(asked.request.words) - {ref.name for ref in named})
        is_for_model = intent in (Intent.OTHER, Intent.ADVICE, Intent.LOOK_AGAIN) or (
            intent in LOOKUPS and asks_more
        )
        if not is_for_model or self.workflow.model.no_model:
            return await self._by_code(asked, live, lookups, named)
        tried = await self._by_model(asked, live)
        if tried.claims:
            return tried
        plain = await self._by_code(asked, live, lookups, named)
        return replace(plain, notes=(*tried.notes, *plain.notes), usage=tried.usage)

    async def _by_code(
        self, asked: FollowUp, live: Observation, lookups: Lookups, named: list[Ref]
    ) -> Response:
        intent, case = asked.request.intent, asked.case
        if intent in LOOKUPS:
            return await self._look_up(asked, live, lookups, named)
        if intent is Intent.LOOK_AGAIN:
            return await self._look_again(asked, live)
        if intent is Intent.WHY_NOT:
            seen = case.current.observation if case.current else live
            recalled = await self.workflow.memory.recall(seen, case.contested_identities)
            index = self.workflow.memory.catalog.index
            entries = _open_to(asked, index.entries)
            facts = await asyncio.to_thread(
                statements.why_not, asked.request, recalled, entries, index, seen
            )
            return asked.response(facts, *([] if facts else ["No entry came close."]))
        verdict = case.current.verdict if case.current else case.incident.preliminary
        if verdict is None:
            return await self._look_again(asked, live)
        notes = [f"This is {asked.name}'s answer. Ask for `help` to see what else works."]
        if case.is_contested:
            notes.insert(0, "This answer has been voted down, and RunLore has no other yet.")
        verdict = await self._without_failed(case, Answer(verdict, live))
        return asked.response(statements.of_verdict(verdict), *notes)

    async def _look_again(self, asked: FollowUp, live: Observation) -> Response:
        case, notes = asked.case, [gap.text for gap in live.gaps]
        recalled = await self.workflow.memory.recall(live, case.contested_identities)
        fresh = await asyncio.to_thread(compose.without_model, live, recalled)
        if case.current:
            is_same = reassess.is_unchanged(live, case.current.observation)
            notes.insert(0, f"The evidence {'is as it was' if is_same else 'has changed'}.")
        fresh = await self.workflow.prepare(fresh, case.incident.id)
        verdict = await self._without_failed(case, fresh)
        return asked.response(statements.of_verdict(verdict), *notes)

    async def _without_failed(self, case: Case, answer: Answer) -> Verdict:
        """Return an answer's verdict without the steps that have failed in this incident."""
        checked = await self.context.database.read(without_failed, case.incident.id, answer)
        return checked.verdict

    async def _look_up(
        self, asked: FollowUp, live: Observation, lookups: Lookups, named: list[Ref]
    ) -> Response:
        """Look up the objects that are named, or else the deepest on the chain that has any."""
        if live.origin is Origin.FOREIGN:
            raise InputError(f"{asked.name} is in a cluster that RunLore does not read")
        intent, facts, notes = asked.request.intent, [], []
        read = {
            Intent.LOGS: lookups.logs,
            Intent.EVENTS: lookups.events,
            Intent.CHANGES: lookups.changes,
        }[intent]
        on_chain = _on_chain(asked.case, live)
        if asked.request.words and not named:
            known = ", ".join(dict.fromkeys(ref.name for ref in on_chain))
            notes.append(f"That names nothing in this incident's namespaces. It is about {known}.")
        if intent is Intent.CHANGES and not named:
            facts = statements.of_changes(live)
        for ref in named[:_MAX_OBJECTS] or on_chain:
            try:
                with remembering(_secrets_of(asked.case, live)):
                    readings = await read(ref)
            except (InputError, UnavailableError) as error:
                notes.append(f"Could not look at {ref}: {error}.")
                continue
            facts += statements.of_readings(intent, readings, live.at)
            if not readings:
                notes.append(f"{ref} has no {intent.name.lower()} to show.")
            elif not named and intent is not Intent.CHANGES:
                break
        return asked.response(facts, *(notes or ([] if facts else ["There is nothing to read."])))

    async def _by_model(self, asked: FollowUp, live: Observation) -> Response:
        """Return a model's checked answer. If it has no claims, its first note says why."""
        case, model = asked.case, self.workflow.model
        if model.investigator is None or not self.budget.take(self.context):
            return asked.response((), "No model was asked: the budget for questions is spent.")
        # Of an incident that is over, only what was seen then says what happened.
        seen = case.current.observation if case.incident.resolved_at and case.current else live
        seen = replace(seen, secrets=(*seen.secrets, *live.secrets))
        recalled = await self.workflow.memory.recall(seen, case.contested_identities)
        causes = case.current.verdict.causes if case.current else ()
        earlier = (*(f"The answer so far: {cause.summary}" for cause in causes[:1]), *asked.earlier)
        brief = await model.brief_for(seen, recalled, case.rejected_causes, _scope(asked, live))
        brief = replace(brief, question=asked.text, earlier=earlier)
        result = await model.investigator.follow_up(brief)
        verdict = result.verdict
        if verdict is None or not verdict.causes:
            reason = result.failure or "It cited no evidence."
            failed = asked.response((), f"The model gave no answer. {reason}")
            return replace(failed, usage=result.usage)
        advice = await self.workflow.prepare(Answer(verdict, seen), case.incident.id)
        verdict = await self._without_failed(case, advice)
        facts = [*statements.of_steps(verdict), *statements.of_cited_evidence(verdict)]
        notes = (*verdict.open_questions, *verdict.data_gaps, _CHECKED)
        claims = tuple(Claim(cause.summary, cause.evidence) for cause in verdict.causes)
        return replace(asked.response(facts, *notes), claims=claims, usage=result.usage)


async def _named(asked: FollowUp, live: Observation, lookups: Lookups) -> list[Ref]:
    """Return the objects that a question names, preferring those on the chain."""
    words, known = asked.request.words, _on_chain(asked.case, live)
    if not words or live.origin is Origin.FOREIGN:
        return []
    related = [each.ref for each in _scope(asked, live).related_objects]
    namespaces = dict.fromkeys(filter(None, (ref.namespace for ref in (*known, *related))))
    found = await lookups.named(words, namespaces)
    by_name = {ref.name: ref for ref in (*found, *reversed(known)) if ref.name in words}
    return list(by_name.values())


def _open_to(asked: FollowUp, entries: Iterable[Entry]) -> list[Entry]:
    """Return the entries that the asker may hear of."""
    ours = [asked.case.incident.subject.namespace]
    return [
        entry
        for entry in entries
        if entry.status != "draft" and (not asked.is_confined or is_within(entry, ours))
    ]


def _scope(asked: FollowUp, live: Observation) -> Scope:
    """Return what is on the incident's graph now, or was when it was answered."""
    current = asked.case.current
    before = current.observation.scope.related_objects if current else ()
    related = (*live.scope.related_objects, *before)
    return replace(live.scope, related_objects=related, is_confined=asked.is_confined)


def _on_chain(case: Case, live: Observation) -> list[Ref]:
    """Return the objects from the root that people were told of to the subject."""
    seen = case.current.observation if case.current else live
    refs = [*(finding.object for finding in seen.chain), seen.root, seen.subject]
    return list(dict.fromkeys(ref for ref in refs if ref and ref.kind != RULE))


def _secrets_of(case: Case, live: Observation) -> KnownSecrets:
    earlier = case.current.observation.secrets if case.current else ()
    secrets = KnownSecrets((*live.secrets, *earlier))
    secrets.spare(live.scope.names)
    return secrets
