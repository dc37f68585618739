"""The way from an incident to its verdict, on one page.

    diagnose:     collect -> recall -> the entry that is proved, or triage -> publish
                                  +--> no entry is proved, and a model may be asked
    investigate:  recall again -> the model -> publish

They are two jobs, so that no recall waits for another incident's model. `incidents/lifecycle.py`
schedules the first. After `publish`, `notify/routing.py` tells people. While a model works, chat
shows the triage, by way of the `Triaged` event.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import Connection

from runlore.diagnosis import compose, reassess
from runlore.diagnosis.collect import EvidenceCollector
from runlore.diagnosis.failed_steps import without_failed
from runlore.diagnosis.investigation import ModelStep
from runlore.diagnosis.links import links_to_traces
from runlore.diagnosis.publish import confirm, publish, record_reconfirmed
from runlore.evidence.model import Gap, Observation, Origin
from runlore.incidents import answers, events, jobs, recorder
from runlore.incidents import store as incidents
from runlore.incidents.answers import Answer, Case
from runlore.incidents.jobs import Job, JobKind
from runlore.incidents.merging import join_parent
from runlore.recall.memory import Memory
from runlore.recall.ranking import Recollection
from runlore.runtime.context import Context

# Gives an answer's steps their commands, for the incident of this number. See `actions/advice.py`.
Advise = Callable[[Answer, int], Awaitable[Answer]]


@dataclass(frozen=True, slots=True)
class Workflow:
    """The handlers of the jobs that answer an incident."""

    context: Context
    collector: EvidenceCollector
    memory: Memory
    model: ModelStep
    advise: Advise

    async def diagnose(self, job: Job) -> None:
        """Answer an incident from memory or by triage, and queue it for a model if need be."""
        case = await self.context.database.read(answers.load_case, job.incident_id)
        observation = await self.collector.for_diagnosis(case, job)
        # Joining a parent at once spares the recall, which is worth a commit where it is likely.
        if _points_elsewhere(observation):
            goes_on = await self.context.commit(self._record_root, job, observation)
            if not goes_on:
                return
        recollection = await self.memory.recall(observation, case.contested_identities)
        self.memory.count(recollection)
        answer = await asyncio.to_thread(compose.without_model, observation, recollection)
        answer = await self.prepare(answer, case.incident.id)
        await self.context.commit(self._conclude_diagnosis, job, case, answer, recollection)

    async def investigate(self, job: Job) -> None:
        """Have a model answer an incident that memory could not."""
        case = await self.context.database.read(answers.load_case, job.incident_id)
        observation = await self.collector.for_investigation(case, job)
        recollection = await self.memory.recall(observation, case.contested_identities)
        if case.incident.resolved_at:
            reason = "It resolved before a model was free."
            answer = compose.without_model(observation, recollection, reason)
        else:
            answer = await self.model.answer(observation, recollection, case.rejected_causes)
        answer = await self.prepare(answer, case.incident.id)
        await self.context.commit(self._conclude_investigation, job, case, answer, recollection)

    async def prepare(self, answer: Answer, incident: int) -> Answer:
        """Add what depends on the settings and the cluster: links to traces, and commands."""
        traces = links_to_traces(answer.observation, self.context.settings.traces)
        verdict = replace(answer.verdict, links=(*answer.verdict.links, *traces))
        return await self.advise(replace(answer, verdict=verdict), incident)

    async def give_up(self, job: Job, reason: str) -> None:
        """Tell people that RunLore failed, in a verdict or a remark, since silence costs most."""
        case = await self.context.database.read(answers.load_case, job.incident_id)
        now, gap = self.context.clock(), Gap(f"RunLore failed while it worked on this: {reason}.")
        observation = Observation(case.incident.subject, case.alerts, now, now, gaps=(gap,))
        answer = compose.without_model(observation, Recollection())
        if case.incident.preliminary:
            verdict = replace(case.incident.preliminary, why=gap.text)
            answer = Answer(verdict, job.observation or observation)

        def conclude(connection: Connection) -> None:
            if not jobs.finish(connection, job):
                return
            if case.current is None:
                publish(connection, self.context, job.incident_id, answer)
            else:
                event = events.DiagnosisFailed(reason)
                recorder.record(connection, self.context, job.incident_id, event)

        await self.context.commit(conclude)

    def _record_root(self, connection: Connection, job: Job, observation: Observation) -> bool:
        """Return whether the job goes on: its claim holds, and no parent has taken the incident."""
        if not jobs.is_held(connection, job):
            return False
        incident = incidents.get(connection, job.incident_id)
        # This cluster's dead node explains no alert that may be from another.
        root = observation.culprit if observation.origin is Origin.LOCAL else None
        is_covered_by = partial(reassess.is_covered_by, observation)
        return join_parent(connection, self.context, incident, root, is_covered_by) is None

    def _conclude_diagnosis(
        self, connection: Connection, job: Job, case: Case, answer: Answer, recalled: Recollection
    ) -> None:
        context, observation = self.context, answer.observation
        goes_on = _points_elsewhere(observation) or self._record_root(connection, job, observation)
        if not (goes_on and jobs.finish(connection, job)):
            return
        incident = incidents.get(connection, job.incident_id)
        reassess.check_relapse(connection, context, incident, observation)
        if case.current and reassess.still_stands(case, case.current, observation, recalled):
            confirm(connection, context, incident, case.current, answer)
            return
        if recalled.served and not recalled.provisional:
            jobs.cancel(connection, incident.id, JobKind.INVESTIGATE)
        else:
            request = self.model.request(connection, incident, observation)
            if request.starts_at_once and not recalled.served:
                # A model that is free answers soon, and one verdict is better than two.
                recorder.record(connection, context, incident.id, events.Triaged(answer.verdict))
                return
            answer = compose.with_note(answer, request.note)
        revision = recalled.served.entry.revision if recalled.served else ""
        publish(connection, context, incident.id, answer, revision)

    def _conclude_investigation(
        self, connection: Connection, job: Job, case: Case, answer: Answer, recalled: Recollection
    ) -> None:
        if not jobs.finish(connection, job):
            return
        context, incident = self.context, incidents.get(connection, job.incident_id)
        if incident.answer_id and reassess.is_repeat(case, answer):
            answer = without_failed(connection, incident.id, answer, incident.answer_id)
            answers.refresh(connection, incident.answer_id, answer)
            recorder.record(connection, context, incident.id, events.AnswerKept(answer.verdict.why))
            return
        entry = self.memory.catalog.index.by_path.get(answer.verdict.entry or "")
        publish(connection, context, incident.id, answer, entry.revision if entry else "")
        record_reconfirmed(connection, context, incident.id, answer.verdict, recalled)


def _points_elsewhere(observation: Observation) -> bool:
    """Return whether the evidence traces to another object than the incident's subject."""
    return observation.culprit not in (None, observation.subject)
