"""Works out which fault a lesson is about, and whether an answer has earned a place in the catalog.

An incident may have had several answers, and after a relapse even several faults. This chooses the
evidence that a lesson belongs with. `plans.py` then finds the entry for that evidence.
"""

import asyncio
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from runlore.catalog import scope
from runlore.catalog.entry import Entry
from runlore.catalog.scope import Reach
from runlore.catalog.search import Index
from runlore.diagnosis.reassess import is_another_fault
from runlore.evidence.model import Observation
from runlore.feedback.trust import Outcome, outcome_of
from runlore.incidents import answers, episodes, ledger, reports
from runlore.incidents.answers import Answer, Case
from runlore.incidents.ledger import EventType
from runlore.incidents.model import Ending
from runlore.proposals import amendments, lessons, plans, store
from runlore.proposals.lessons import Lesson
from runlore.proposals.plans import Plan
from runlore.proposals.store import ProposalState, Proposed
from runlore.recall.memory import Memory
from runlore.recall.proof import reach_of
from runlore.recall.selection import fits_better
from runlore.recall.trials import Precedent, telling_apart
from runlore.runtime.context import Context
from runlore.util.errors import InputError
from runlore.verdict import Call, Source, Verdict

# Each is all the evidence of an incident, and slow to parse.
_MAX_PRECEDENTS = 30


@dataclass(frozen=True, slots=True)
class Planner:
    """Makes the plan for each of the three kinds of lesson."""

    context: Context
    memory: Memory

    async def for_account(self, lesson: Lesson, case: Case, current: Answer) -> Plan:
        """Return the plan for an account in which a person gives the cause."""
        observation = await self._fault_meant(lesson, case, current.observation)
        confirmed = None
        if observation is current.observation:
            confirmed = self._unsigned_entry(case) or self._confirmed_lead(lesson, current)
        plan = await self._plan(case, lesson, observation, confirmed)
        rows = await self.context.database.read(store.of_incident, case.incident.id)
        accounts = [
            row for row in rows if row.state is not ProposalState.CLOSED and row.gives_a_cause
        ]
        if plan.existing is None:
            return self._with_earlier_evidence(plan, accounts)
        for row in accounts:
            if row.identity == plan.identity and row.plan and row.plan.corrects:
                return plan  # the 👎 was against the cause that this incident has already corrected
        trusts = await self.memory.trusts([plan.existing])
        is_contested = plan.identity in case.contested_identities
        return replace(plan, corrects=trusts[plan.identity].withheld or is_contested)

    async def for_steps(self, lesson: Lesson, case: Case, current: Answer) -> Plan:
        """Return the plan for an account that only says which steps worked or failed.

        Its cause is that of the incident's proposal, or else of the answer whose steps these are.
        """
        index = self.memory.catalog.index
        answer = await self._answer_with_steps(lesson, case, current)
        observation, verdict = answer.observation, answer.verdict
        earlier = await self._proposed_cause(case, observation)
        if earlier:
            return plans.plan_for_proposed_cause(lesson, earlier, index)
        served = self._served_in(answer)
        if served and not served.commons:
            return await asyncio.to_thread(plans.plan_for_entry, lesson, served, observation, index)
        if not verdict.causes or answer in case.contested.values():
            raise InputError(
                f"{reports.label(case.incident.id)} has no cause that stands, and an entry needs "
                "one; say what was wrong"
            )
        cause = verdict.causes[0]
        # A person cites the current answer's evidence, and another answer numbers its own anew.
        cited = lesson.cited if lesson.cited and answer is current else cause.evidence
        borrowed = replace(lesson, cause=cause.summary, cited=cited, is_borrowed=True)
        plan = await self._plan(case, borrowed, observation)
        if lesson.is_observed and not (plan.existing or served or verdict.verified):
            raise InputError("a dead end needs an entry or a verified cause; say what was wrong")
        return plan

    async def for_answer(self, case: Case) -> Plan | None:
        """Return the plan for proposing the current answer unasked, if it has earned that.

        A model's finding becomes a new entry. An entry that a model picked gains a signature.
        """
        answer = case.current
        if answer is None or case.is_contested or not answer.verdict.causes:
            return None
        if self.context.settings.notify.shadow or not await self._is_confirmed(case):
            return None
        lesson = lessons.from_finding(answer.verdict)
        entry = self._unsigned_entry(case)
        if entry:
            events = await self.context.database.read(ledger.of_incidents, [case.incident.id])
            if outcome_of(entry.identity, events) not in (Outcome.UPVOTED, Outcome.RESOLVED):
                return None
            plan = await self._plan(case, lesson, answer.observation, entry)
            return plan if plan.existing is entry and plan.derivation.signature else None
        if not self._is_worth_proposing(answer.verdict):
            return None
        plan = await self._plan(case, lesson, answer.observation)
        return None if plan.existing else plan

    async def for_look_alikes(self, case: Case, account: Plan | None = None) -> list[Plan]:
        """Return plans that narrow the signatures of entries which were served for another fault.

        Such an entry was voted down, or a person's `account` has become a new entry instead. Each
        plan rules out a signal that this incident has, and the entry's own incidents lack.
        """
        served = list(case.contested.values())
        if account and case.current and account.existing is None and account.derivation.signature:
            served.append(case.current)
        by_path = {}
        for answer in served:
            entry, wrong = self._served_in(answer), answer.observation
            if not (entry and entry.signature) or entry.commons or scope.is_class(entry.resource):
                continue
            if account and account.identity == entry.identity:
                continue  # the person takes it for the same fault
            right = await self.context.database.read(
                _evidence_behind, entry.identity, case.incident.id
            )
            pointed_at = [signal for _, signal in account.derivation.grounds] if account else []
            condition = await asyncio.to_thread(telling_apart, entry, wrong, right, pointed_at)
            if condition and condition not in entry.signature.none:
                by_path[entry.path] = plans.plan_to_rule_out(entry, condition, wrong)
        return list(by_path.values())

    def contested_identities(self, case: Case) -> dict[int, str]:
        """Return an entry's identity for each answer with a 👎, by the answer's number.

        That is the entry which was served, or the one that a model's finding would become.
        """
        identities = {}
        for number, answer in case.contested.items():
            identity = answer.identity
            if answer.verdict.source is Source.INVESTIGATION and answer.verdict.causes:
                lesson = lessons.from_finding(answer.verdict)
                index = self.memory.catalog.index
                identity = plans.plan(lesson, answer.observation, index).identity
            if identity:
                identities[number] = identity
        return identities

    async def _plan(
        self, case: Case, lesson: Lesson, observation: Observation, confirmed: Entry | None = None
    ) -> Plan:
        index = self.memory.catalog.index
        learned = await self.context.database.read(
            _precedents_in_scope, case.incident.id, observation, index
        )
        return await asyncio.to_thread(plans.plan, lesson, observation, index, confirmed, learned)

    def _confirmed_lead(self, lesson: Lesson, answer: Answer) -> Entry | None:
        """Return the team's lead on this incident whose cause a person has just repeated."""
        by_path = self.memory.catalog.index.by_path
        for entry in filter(None, (by_path.get(lead.entry) for lead in answer.verdict.leads)):
            cause = entry.cause or entry.title
            is_same = amendments.already_says(cause, lesson.cause) or amendments.already_says(
                lesson.cause, cause
            )
            if is_same and not entry.commons and reach_of(entry, answer.observation) > Reach.CLASS:
                return entry
        return None

    async def _fault_meant(self, lesson: Lesson, case: Case, latest: Observation) -> Observation:
        """Return the evidence that fits an account best. It may be from before a relapse."""
        if lesson.cited:
            return latest  # only the latest evidence can be cited
        read = self.context.database.read
        meant = latest
        for number in reversed(await read(answers.numbers_of, case.incident.id)):
            earlier = (await read(answers.get, number)).observation
            if is_another_fault(earlier, meant) and fits_better(lesson.cause, earlier, meant):
                meant = earlier
        return meant

    def _with_earlier_evidence(self, plan: Plan, accounts: list[Proposed]) -> Plan:
        """Give an account that repeats a cause, and cites nothing, the evidence cited before."""
        lesson = plan.lesson
        if lesson.chose_evidence or lesson.call is Call.NO_ACTION:
            return plan
        for row in reversed(accounts):
            earlier = row.plan
            if earlier is None or not (earlier.lesson.cited and earlier.derivation.signature):
                continue
            is_repeat = amendments.already_says(earlier.lesson.cause, lesson.cause)
            if is_repeat and not is_another_fault(earlier.observation, plan.observation):
                existing = self.memory.catalog.index.by_identity.get(earlier.identity)
                return Plan(
                    lesson, earlier.observation, earlier.derivation, earlier.identity, existing
                )
        return plan

    async def _answer_with_steps(self, lesson: Lesson, case: Case, current: Answer) -> Answer:
        """Return the answer that has most of the steps that a person has marked.

        That may be one that was voted down, or one to the fault before a relapse.
        """
        read = self.context.database.read
        candidates = [current, *case.contested.values()]
        for number in reversed(await read(answers.numbers_of, case.incident.id)):
            earlier = await read(answers.get, number)
            if all(
                is_another_fault(earlier.observation, known.observation) for known in candidates
            ):
                candidates.append(earlier)
        marked = set(lesson.failed) | {step.text for step in lesson.steps}

        def count_marked(answer: Answer) -> int:
            return len([step for step in answer.verdict.steps if step.text in marked])

        return max(candidates, key=count_marked)

    async def _proposed_cause(self, case: Case, observation: Observation) -> Plan | None:
        """Return the plan of the incident's latest proposal of a cause for this fault.

        A person's account always counts. A finding counts unless it was closed or voted down.
        """
        rows = await self.context.database.read(store.of_incident, case.incident.id)
        for row in reversed(rows):
            plan = row.plan
            if plan is None or plan.lesson.is_borrowed:
                continue
            stands = row.state is not ProposalState.CLOSED and row.answer_id not in case.contested
            if (row.is_account or stands) and not is_another_fault(plan.observation, observation):
                return plan
        return None

    async def _is_confirmed(self, case: Case) -> bool:
        """Return whether the answer has had a 👍, or the incident has ended.

        For a trigger that sends no resolves, a wait after the answer stands in for the end.
        """
        incident, read = case.incident, self.context.database.read
        if case.is_upvoted or incident.ended_by not in (None, Ending.WITHDRAWAL):
            return True
        sends_resolves = await read(episodes.sends_resolves, case.alerts[0])
        if sends_resolves or incident.ended_by:
            return False
        events = await read(ledger.of_incidents, [incident.id])
        answered_at = max(event.at for event in events if event.what is EventType.ANSWERED)
        wait = self.context.settings.catalog.instant_recall.resolve_deadline
        return self.context.clock() >= answered_at + wait

    def _is_worth_proposing(self, verdict: Verdict) -> bool:
        forge = self.context.settings.forge
        if verdict.source is not Source.INVESTIGATION or not verdict.verified:
            return False
        is_confident = verdict.confidence >= forge.min_confidence
        return is_confident and verdict.verdict not in forge.skip_verdicts

    def _unsigned_entry(self, case: Case) -> Entry | None:
        """Return the team's entry that a model picked for this incident, if it has had no 👎."""
        if case.current is None or case.is_contested:
            return None
        entry = self._served_in(case.current)
        if entry is None or entry.signature or entry.commons:
            return None
        return entry

    def _served_in(self, answer: Answer) -> Entry | None:
        return self.memory.catalog.index.served_as(answer.verdict.entry, answer.identity)


def _precedents_in_scope(
    connection: Connection, incident: int, observation: Observation, index: Index
) -> list[tuple[str, Precedent]]:
    """Return each derived entry in scope, by identity, with an incident it was learned from."""
    signed = [e for e in index.in_scope(observation) if e.signature and e.derived]
    learned = []
    for entry in signed[:_MAX_PRECEDENTS]:
        for row in store.of_identity(connection, entry.identity)[:1]:
            if row.incident_id != incident and row.plan:
                precedent = Precedent(reports.label(row.incident_id), row.plan.observation)
                learned.append((entry.identity, precedent))
    return learned


def _evidence_behind(
    connection: Connection, identity: str, except_incident: int
) -> list[Observation]:
    """Return the evidence of the incidents that an entry was learned from."""
    rows = store.of_identity(connection, identity)[:_MAX_PRECEDENTS]
    taught = (row.plan for row in rows if row.incident_id != except_incident)
    return [plan.observation for plan in taught if plan and not plan.re_signs]
