"""Records a person's account, or a finding that has been borne out, as one proposal a cause.

The forge is not asked anything here, so no lesson is lost while it is down.
"""

import asyncio
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection

from runlore.curation import briefs, proposing
from runlore.curation.lessons import Lesson
from runlore.curation.proposing import Plan
from runlore.domain.errors import InputError
from runlore.domain.ledger import Fact, Happening
from runlore.domain.ports import Proposal
from runlore.domain.verdict import Call
from runlore.memory import okf
from runlore.pipeline import cases, proposal_queue, reports, tending
from runlore.pipeline.cases import Case
from runlore.pipeline.composing import is_another_fault
from runlore.pipeline.context import Context
from runlore.pipeline.planning import Planner
from runlore.pipeline.remembering import Memory
from runlore.store import jobs, ledger, proposals
from runlore.store.jobs import Job
from runlore.store.proposals import Origin, Proposed, State
from runlore.store.schema import from_json


@dataclass(frozen=True, slots=True)
class Learned:
    incident: int
    path: str
    has_signature: bool
    is_false_alarm: bool
    # None where the catalog already says all of it.
    proposal: int | None
    # It waits for room under the cap on open pull requests.
    is_held: bool = False


class Learner:
    def __init__(self, context: Context, memory: Memory) -> None:
        self.context = context
        self.memory = memory
        self._planner = Planner(context, memory)

    async def preview(self, name: str, lesson: Lesson) -> tuple[Case, Plan, Proposal, bool]:
        """All of `learn` but the recording, and whether it would add to the catalog."""
        database = self.context.database
        case = await database.read(cases.load, (await database.read(reports.find, name)).id)
        if case.current is None:
            raise InputError(f"{name} has no verdict yet, so there is no evidence to learn from")
        known = [evidence.id for evidence in case.current.verdict.evidence]
        if unknown := [cited for cited in lesson.cited if cited not in known]:
            raise InputError(f"{name} has no evidence {unknown[0]}; it has E1 to E{len(known)}")
        await self.memory.catalog.catch_up()
        if lesson.cause:
            plan = await self._planner.for_account(lesson, case, case.current)
        else:
            plan = await self._planner.for_steps(lesson, case, case.current)
        return case, plan, *await self._foresee(plan)

    async def learn(self, name: str, lesson: Lesson) -> Learned:
        case, plan, proposal, is_news = await self.preview(name, lesson)
        number = await self.context.commit(self._record, case, plan, proposal, is_news=is_news)
        entry = await asyncio.to_thread(okf.parse_entry, proposal.path, proposal.content)
        return Learned(
            incident=case.incident.id,
            path=proposal.path,
            has_signature=bool(entry.signature),
            is_false_alarm=plan.lesson.call is Call.NO_ACTION and bool(lesson.cause),
            proposal=number,
        )

    async def curate(self, job: Job) -> None:
        """After a resolve, a vote, or the wait that stands in for a resolve."""
        case = await self.context.database.read(cases.load, job.incident_id)
        plan = await self._planner.for_answer(case)
        proposal, is_news = await self._foresee(plan) if plan else (None, False)
        about = {
            n: cause for n, a in case.contested.items() if (cause := self._planner.identity_in(a))
        }

        def conclude(connection: Connection) -> None:
            if not jobs.finish(connection, job):
                return
            proposal_queue.note_objections(connection, self.context, case, about)
            if case.contested_identities:
                tending.hasten(connection)
            if plan and proposal and _is_wanted(connection, case, plan):
                self._record(connection, case, plan, proposal, is_news=is_news)

        await self.context.commit(conclude)

    async def _foresee(self, plan: Plan) -> tuple[Proposal, bool]:
        """The proposal if there were no other on this cause, and whether it adds to the catalog."""
        merged = await self.memory.catalog.text_of(plan.existing) if plan.existing else None
        proposal = await asyncio.to_thread(_foreseen, plan, merged, self.context.clock())
        return proposal, proposal.content != merged

    def _record(
        self, connection: Connection, case: Case, plan: Plan, proposal: Proposal, *, is_news: bool
    ) -> int | None:
        incident, now, origin = case.incident.id, self.context.clock(), _origin_of(plan)
        earlier = proposals.of_identity(connection, plan.identity)
        told = [row for row in earlier if row.origin is not Origin.RETIREMENT]
        # What the catalog says may be news to an open proposal that says otherwise.
        is_news = is_news or (origin is Origin.ACCOUNT and any(row.is_live for row in told))
        is_news = is_news and not (plan.lesson.is_observed and _was_declined(plan, told))
        self.context.metrics.curations.labels(origin, "proposed" if is_news else "known").inc()
        if not is_news:
            return None
        # A person's word on an entry takes over the proposal to retire it.
        live = [row for row in (earlier if origin is Origin.ACCOUNT else told) if row.is_live]
        if not (live or plan.existing) and (live := self._own_draft(connection, incident, plan)):
            plan = replace(plan, replaces=live[-1].identity)
            for row in live:
                proposals.update(connection, row.id, identity=plan.identity)
        proposal = _placed(connection, plan, proposal, next(reversed(live or told), None))
        answer = case.incident.answer_id
        number = proposals.add(
            connection, origin, plan.identity, incident, proposal, now, answer=answer, plan=plan
        )
        ledger.append(connection, Fact(Happening.LEARNED, now, incident, identity=plan.identity))
        proposal_queue.pass_over_objections(connection, case, plan.identity)
        proposal_queue.enqueue(connection, self.context, number, incident)
        return number

    def _own_draft(self, connection: Connection, incident: int, plan: Plan) -> list[Proposed]:
        """The proposal of a new entry for this fault that rests on this incident alone."""
        live = [
            row
            for row in proposals.of_incident(connection, incident)
            if row.is_live and not _is_of_another_fault(row, plan)
        ]
        if not live or live[-1].proposal.path in self.memory.catalog.index.by_path:
            return []
        rows = proposals.on_branch(connection, live[-1].proposal.branch)
        return rows if all(row.incident_id == incident for row in rows) else []


def _foreseen(plan: Plan, merged: str | None, now: datetime) -> Proposal:
    text, path = (
        proposing.revise(plan, merged, now, corrects=plan.corrects),
        proposing.path_for(plan),
    )
    title = briefs.title_of(okf.parse_entry(path, text))
    return Proposal(path, proposing.branch_for(plan), title, text)


def _origin_of(plan: Plan) -> Origin:
    if plan.lesson.by_person:
        return Origin.ACCOUNT
    return Origin.SIGNATURE if plan.existing else Origin.FINDING


def _was_declined(plan: Plan, earlier: list[Proposed]) -> bool:
    """Whether a reviewer has closed a proposal with these dead ends, or the entry itself."""
    closed = [row.proposal for row in earlier if row.state is State.CLOSED]
    if closed and not (plan.existing or any(row.is_live for row in earlier)):
        return True
    entries = (okf.parse_entry(proposal.path, proposal.content) for proposal in closed)
    return any({*plan.lesson.failed} <= {*entry.failed_attempts} for entry in entries)


def _is_wanted(connection: Connection, case: Case, plan: Plan) -> bool:
    """Of what nobody asked for: once an incident, and never against a person's word or decision."""
    own = proposals.of_incident(connection, case.incident.id)
    if any(row.identity == plan.identity or _overrules(row, plan) for row in own):
        return False
    earlier = proposals.of_identity(connection, plan.identity)
    if plan.existing:
        return all(row.origin is not Origin.SIGNATURE for row in earlier)
    return not earlier or any(row.is_live for row in earlier)


def _overrules(row: Proposed, plan: Plan) -> bool:
    """An account of this fault does, unless it only marks the steps of an entry."""
    if row.origin is not Origin.ACCOUNT:
        return False
    told = from_json(Plan, row.plan)
    only_marks = told.lesson.is_borrowed and told.existing
    return not (only_marks or is_another_fault(told.observation, plan.observation))


def _is_of_another_fault(row: Proposed, plan: Plan) -> bool:
    told = from_json(Plan, row.plan) if row.plan else None
    return told is not None and is_another_fault(told.observation, plan.observation)


def _placed(
    connection: Connection, plan: Plan, proposal: Proposal, last: Proposed | None
) -> Proposal:
    """On the branch of the last proposal for this cause, or else on one that no other cause has."""
    if last:
        path = proposal.path if plan.existing or last.state is State.CLOSED else last.proposal.path
        return replace(proposal, branch=last.proposal.branch, path=path)
    branch = proposal.branch
    while proposals.on_branch(connection, branch):
        branch = proposing.branch_after(branch, plan)
    return replace(proposal, branch=branch)
