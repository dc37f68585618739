"""Answers an incident again, with memory and without. Nothing is recorded, and nobody is told."""

import asyncio
import time
from dataclasses import dataclass, field
from datetime import datetime

from runlore.diagnosis import reassess
from runlore.diagnosis.workflow import Workflow
from runlore.evidence.model import Observation
from runlore.incidents import answers, reports
from runlore.incidents.answers import Case
from runlore.incidents.reports import Report, Votes
from runlore.recall.ranking import Recollection
from runlore.runtime.context import Context
from runlore.runtime.rate_limiter import RateLimiter
from runlore.util.errors import InputError, UnavailableError
from runlore.util.time import format_duration
from runlore.verdict import Verdict


@dataclass(frozen=True, slots=True)
class Side:
    """One of the two answers."""

    verdict: Verdict
    # From the evidence to the verdict. Collecting is left out, since both sides share it.
    seconds: float


@dataclass(frozen=True, slots=True)
class Comparison:
    """The answers with memory and without, on the same evidence."""

    remembering: Side
    # None where memory has nothing to offer, so that both would be one and the same question.
    blank: Side | None
    seen_at: datetime


@dataclass(frozen=True, slots=True)
class Comparer:
    """Shows what memory adds to an answer."""

    context: Context
    workflow: Workflow
    _limiter: RateLimiter = field(default_factory=RateLimiter)
    # The comparison that a model is working on, by incident.
    _under_way: dict[int, asyncio.Task[Comparison]] = field(default_factory=dict)

    async def without_memory(self, incident: str) -> Report:
        """Return the incident's report as it would be with an empty catalog."""
        case = await self._case(incident)
        verdict = await self._answer(case, await self._evidence(case), Recollection())
        report = await self.context.database.read(reports.one, case.incident.id)
        unrecorded = {"verdict": verdict, "is_waiting": False, "answer": None, "votes": Votes()}
        return report.model_copy(update=unrecorded)

    async def both_ways(self, incident: str) -> Comparison:
        """Answer on one set of evidence, with the catalog as it is now and with none."""
        case = await self._case(incident)
        number = case.incident.id
        if case.current is None:
            raise InputError(f"{reports.label(number)} has no verdict to compare yet")
        if self.workflow.model.no_model:
            return await self._compare(case)
        if number in self._under_way:  # the button was pressed again
            return await asyncio.shield(self._under_way[number])
        if self._under_way:
            raise UnavailableError("another comparison is under way; try again when it is done")
        if not self._limiter.take(self.context):
            limit = self.context.settings.investigation.rate_limit
            raise UnavailableError(
                f"the budget of {limit.max_per_window} comparisons in "
                f"{format_duration(limit.window)} is spent; try again later"
            )
        task = self._under_way[number] = asyncio.create_task(self._compare(case))
        task.add_done_callback(lambda _: self._under_way.clear())
        return await task

    async def _compare(self, case: Case) -> Comparison:
        observation = await self._evidence(case)

        async def side(recollection: Recollection, since: float) -> Side:
            verdict = await self._answer(case, observation, recollection)
            return Side(verdict, time.monotonic() - since)

        began = time.monotonic()
        known = await self.workflow.memory.recall(observation, case.contested_identities)
        remembering = await side(known, began)
        blank = None
        entries = (*known.strong, *known.related, *known.standing, *known.lead_entries)
        if known.served or known.look_alikes or known.runbook or entries:
            blank = await side(Recollection(), time.monotonic())
        return Comparison(remembering, blank, observation.at)

    async def _case(self, name: str) -> Case:
        incident = await self.context.database.read(reports.find, name)
        return await self.context.database.read(answers.load_case, incident.id)

    async def _evidence(self, case: Case) -> Observation:
        """Return what the verdict rested on, since the cluster may have healed."""
        if case.current is None:
            return await self.workflow.collector.observe(case)
        seen = case.current.observation
        if case.incident.resolved_at or not seen.is_partial:
            return seen
        # A recall does not wait for every source, and an answer without it would have.
        whole = await self.workflow.collector.observe(case)
        return seen if reassess.has_news(seen, whole) else whole

    async def _answer(self, case: Case, observation: Observation, known: Recollection) -> Verdict:
        # After the resolve, tools would show the model a cluster that is healthy.
        is_firing = not case.incident.resolved_at
        answer = await self.workflow.model.answer(observation, known, with_tools=is_firing)
        return (await self.workflow.prepare(answer, case.incident.id)).verdict
