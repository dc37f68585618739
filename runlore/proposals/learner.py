"""Records a lesson as a proposal: a person's account, or a finding that has been confirmed.

    planner.py (which entry) -> placement.py (which pull request) -> queue.py -> submit.py

The forge is not asked anything here, so no lesson is lost while it is down. An account can be
previewed first, which takes the same steps and records nothing.
"""

import asyncio
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from runlore.catalog import format
from runlore.catalog.entry import Entry
from runlore.diagnosis import failed_steps
from runlore.evidence.model import Observation
from runlore.incidents import answers, jobs, ledger, reports
from runlore.incidents.answers import Case
from runlore.incidents.jobs import Job
from runlore.incidents.ledger import EventType, LedgerEvent
from runlore.incidents.reports import ProposalLink
from runlore.proposals import descriptions, placement, plans, queue, reconcile, store
from runlore.proposals.forges.base import Proposal
from runlore.proposals.lessons import Lesson
from runlore.proposals.planner import Planner
from runlore.proposals.plans import Plan
from runlore.proposals.remarks import BESIDE_ANOTHER, remarks_on
from runlore.proposals.revise import add_lesson
from runlore.proposals.store import ProposalOrigin, Proposed
from runlore.recall.memory import Memory
from runlore.runtime.context import Context
from runlore.util.errors import InputError
from runlore.verdict import Call


@dataclass(frozen=True, slots=True)
class Learned:
    """What became of an account."""

    incident: int
    path: str
    has_signature: bool
    is_false_alarm: bool
    # The id of the stored lesson. None where the catalog already says all of it.
    proposal: int | None
    # It waits for room under the cap on open pull requests.
    is_held: bool = False
    # Where the entry differs from what the person said or chose, and why.
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Preview:
    """The entry that an account would become, for its author to read first."""

    entry: Entry
    text: str
    # It changes an entry that the catalog has.
    amends: bool
    # Otherwise the catalog already says all of it.
    is_news: bool
    # The undecided proposal that the account is added to. Reviewers may have edited that since
    # RunLore last wrote it, so its text may hold more than this.
    undecided: ProposalLink | None
    # Where the entry differs from what its author said or chose, and why.
    remarks: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Draft:
    """A lesson as it would be proposed if there were no other proposal on its cause."""

    case: Case
    plan: Plan
    proposal: Proposal
    # The text of the entry that it amends, as the catalog has it.
    merged: str | None

    @property
    def changes_catalog(self) -> bool:
        return self.proposal.content != self.merged

    @property
    def latest(self) -> Observation:
        """The evidence that a person can cite. The plan's may be from before a relapse."""
        return self.case.current.observation if self.case.current else self.plan.observation


class Learner:
    """Turns accounts and findings into proposals."""

    def __init__(self, context: Context, memory: Memory) -> None:
        self.context = context
        self.memory = memory
        self._planner = Planner(context, memory)

    async def preview(self, name: str, lesson: Lesson) -> Preview:
        """Return what an account of the incident of this name would become. Record nothing."""
        return await self._preview(lesson, await self._draft_account(name, lesson))

    async def learn(self, name: str, lesson: Lesson) -> Learned:
        """Record an account of the incident of this name, and queue its proposal."""
        draft = await self._draft_account(name, lesson)
        preview = await self._preview(lesson, draft)
        narrowings = await self._narrowings(draft.case, draft.plan if lesson.cause else None)

        def record(connection: Connection) -> int | None:
            self._record_unasked(connection, narrowings)
            failed_steps.note(connection, draft.case.incident, lesson.failed)
            return self._record(connection, draft)

        row_id = await self.context.commit(record)
        return Learned(
            incident=draft.case.incident.id,
            path=draft.proposal.path,
            has_signature=bool(preview.entry.signature),
            is_false_alarm=draft.plan.lesson.call is Call.NO_ACTION and bool(lesson.cause),
            proposal=row_id,
            remarks=preview.remarks,
        )

    async def curate(self, job: Job) -> None:
        """Propose an incident's answer if it has earned that, and tell reviewers of any 👎.

        This job follows a resolve, a vote, or the wait that stands in for a resolve.
        """
        case = await self.context.database.read(answers.load_case, job.incident_id)
        plan = await self._planner.for_answer(case)
        drafts = [await self._draft(case, plan)] if plan else []
        drafts += await self._narrowings(case)
        contested = await asyncio.to_thread(self._planner.contested_identities, case)

        def conclude(connection: Connection) -> None:
            if not jobs.finish(connection, job):
                return
            queue.note_objections(connection, self.context, case, contested)
            if case.contested_identities:  # an entry may now be withheld, and due for retirement
                reconcile.reconcile_soon(connection)
            self._record_unasked(connection, drafts)

        await self.context.commit(conclude)

    async def _narrowings(self, case: Case, account: Plan | None = None) -> list[_Draft]:
        """Return drafts that narrow the signature of each entry that was wrongly served."""
        if self.context.settings.notify.shadow:
            return []
        return [
            await self._draft(case, p) for p in await self._planner.for_look_alikes(case, account)
        ]

    def _record_unasked(self, connection: Connection, drafts: list[_Draft]) -> None:
        """Record the drafts that RunLore proposes by itself, where `placement` allows that."""
        for draft in drafts:
            if placement.is_wanted_unasked(connection, draft.case.incident.id, draft.plan):
                self._record(connection, draft)

    async def _draft_account(self, name: str, lesson: Lesson) -> _Draft:
        database = self.context.database
        incident = await database.read(reports.find, name)
        case = await database.read(answers.load_case, incident.id)
        if case.current is None:
            raise InputError(f"{name} has no verdict yet, so there is no evidence to learn from")
        known = [evidence.id for evidence in case.current.verdict.evidence]
        for cited in lesson.cited:
            if cited not in known:
                raise InputError(f"{name} has no evidence {cited}; it has E1 to E{len(known)}")
        await self.memory.catalog.catch_up()
        if lesson.cause:
            plan = await self._planner.for_account(lesson, case, case.current)
        else:
            plan = await self._planner.for_steps(lesson, case, case.current)
        return await self._draft(case, plan)

    async def _draft(self, case: Case, plan: Plan) -> _Draft:
        merged = await self.memory.catalog.text_of(plan.existing) if plan.existing else None
        proposal = await asyncio.to_thread(_proposal_for, plan, merged, self.context.clock())
        return _Draft(case, plan, proposal, merged)

    async def _preview(self, lesson: Lesson, draft: _Draft) -> Preview:
        """Return the entry once the draft is added to the undecided lessons that it would join."""
        database, index = self.context.database, self.memory.catalog.index
        incident = draft.case.incident.id
        plan, joined = await database.read(placement.find_joined, incident, draft.plan, index)
        text, entry, remarks = await asyncio.to_thread(
            _render, lesson, draft, plan, joined, self.context.clock()
        )
        undecided = None
        if joined:
            undecided = joined[-1].review or ProposalLink(joined[-1].proposal.path, None, None)
        elif await database.read(placement.has_rival_account, incident, plan):
            remarks.append(BESIDE_ANOTHER)
        return Preview(
            entry=entry,
            text=text,
            amends=plan.existing is not None,
            is_news=draft.changes_catalog or bool(joined),
            undecided=undecided,
            remarks=tuple(remarks),
        )

    def _record(self, connection: Connection, draft: _Draft) -> int | None:
        """Store and queue a lesson, and return its id. Return None if it says nothing new."""
        incident, now = draft.case.incident, self.context.clock()
        origin = _origin_of(draft.plan)
        earlier = [
            row
            for row in store.of_identity(connection, draft.plan.identity)
            if row.origin is not ProposalOrigin.RETIREMENT
        ]
        is_news = _is_news(draft, earlier)
        self.context.metrics.curations.labels(origin, "proposed" if is_news else "known").inc()
        learned = LedgerEvent(EventType.LEARNED, now, incident.id, identity=draft.plan.identity)
        if not is_news:
            if draft.plan.lesson.gives_a_cause:  # it counts towards how often a lead was right
                ledger.append(connection, learned)
            return None

        index = self.memory.catalog.index
        plan, joined = placement.find_joined(connection, incident.id, draft.plan, index)
        if plan.replaces:
            for row in joined:
                store.set_identity(connection, row.id, plan.identity)
        proposal = placement.assign_branch(connection, plan, draft.proposal, joined or earlier)
        row_id = store.add(
            connection,
            origin,
            plan.identity,
            incident.id,
            proposal,
            now,
            answer=incident.answer_id,
            plan=plan,
        )
        if plan.lesson.by_person or not plan.re_signs:  # a look-alike is no recurrence
            ledger.append(connection, learned)
        queue.skip_objections(connection, draft.case, plan.identity)
        queue.enqueue(connection, self.context, row_id, incident.id)
        return row_id


def _proposal_for(plan: Plan, merged: str | None, now: datetime) -> Proposal:
    text = plans.revise(plan, merged, now, corrects=plan.corrects)
    path = plans.path_for(plan)
    title = descriptions.title_of(format.parse_entry(path, text))
    return Proposal(path, plans.branch_for(plan), title, text)


def _render(
    lesson: Lesson, draft: _Draft, plan: Plan, joined: list[Proposed], now: datetime
) -> tuple[str, Entry, list[str]]:
    """Return the file with this lesson and those that it joins, its entry, and remarks on it."""
    path = joined[-1].proposal.path if joined and not plan.existing else draft.proposal.path
    start = joined[-1].proposal.content if joined else draft.merged
    is_merged = bool(draft.merged)
    is_edited = any(row.is_edited for row in joined)
    text = add_lesson(plan, start, joined, now, is_merged=is_merged, is_edited=is_edited)
    entry = format.parse_entry(path, text)
    # Replacing a model's draft needs no remark. Changing what a person wrote does.
    is_a_persons = is_merged or is_edited or any(row.gives_a_cause for row in joined)
    before = format.parse_entry(path, start) if start and is_a_persons else None
    return text, entry, remarks_on(lesson, before, entry, draft.latest)


def _is_news(draft: _Draft, earlier: list[Proposed]) -> bool:
    lesson = draft.plan.lesson
    # What the catalog already says may be news to an open proposal that says otherwise.
    joins_a_proposal = lesson.by_person and any(row.is_live for row in earlier)
    if not (draft.changes_catalog or joins_a_proposal):
        return False
    return not (lesson.is_observed and placement.was_declined(draft.plan, earlier))


def _origin_of(plan: Plan) -> ProposalOrigin:
    if plan.lesson.by_person:
        return ProposalOrigin.ACCOUNT
    return ProposalOrigin.SIGNATURE if plan.existing else ProposalOrigin.FINDING
