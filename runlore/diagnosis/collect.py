"""Gets the evidence for an incident: from the collectors, or from what was seen before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from runlore.alerts.model import Alert
from runlore.collectors.runner import Collectors, Settles
from runlore.evidence.model import Gap, Kind, Observation, Target
from runlore.incidents import clusters
from runlore.incidents.answers import Case
from runlore.incidents.jobs import Job
from runlore.incidents.model import Incident
from runlore.recall.memory import Memory
from runlore.recall.ranking import is_settled
from runlore.runtime.context import Context


@dataclass(frozen=True, slots=True)
class EvidenceCollector:
    """Runs the collectors on an incident's subject."""

    context: Context
    collectors: Collectors
    memory: Memory

    async def for_diagnosis(self, case: Case, job: Job) -> Observation:
        """Collect evidence, without waiting for a source that could not change the recall.

        A vote after the fix, or from where there is no cluster, is about what was seen then.
        """

        async def settles(so_far: Observation, pending: frozenset[Kind]) -> bool:
            contested = case.contested_identities
            recollection = await self.memory.recall(so_far, contested, by_meaning=False)
            return is_settled(recollection, so_far, pending)

        if case.current is None:
            return await self.observe(case, settles, due_at=job.due_at)
        earlier, incident = case.current.observation, case.incident
        if incident.resolved_at and (case.contested or incident.latest_start <= earlier.at):
            return earlier
        observation = await self.observe(case, settles, due_at=job.due_at)
        return earlier if case.contested and saw_nothing(observation) else observation

    async def for_investigation(self, case: Case, job: Job) -> Observation:
        """Return the evidence that the diagnosis left with the job, or all of it anew.

        It is collected again if a source was not waited for, or if a restart has made this process
        forget which secrets to keep from the model.
        """
        observation = job.observation
        if observation is None:
            raise LookupError(f"job {job.id} has no evidence to investigate")
        is_complete = observation.knows_its_secrets and not observation.is_partial
        if is_complete or case.incident.resolved_at:
            return observation
        return await self.observe(case)

    async def observe(
        self,
        case: Case,
        settles: Settles | None = None,
        *,
        is_confined: bool = False,
        due_at: datetime | None = None,
    ) -> Observation:
        """Collect evidence on an incident since its first alert."""
        started = min(alert.starts_at or case.incident.started_at for alert in case.alerts)
        return await self.observe_since(
            case.incident, case.alerts, started, settles, is_confined=is_confined, due_at=due_at
        )

    async def observe_since(
        self,
        incident: Incident,
        alerts: Sequence[Alert],
        started: datetime,
        settles: Settles | None = None,
        *,
        is_confined: bool = False,
        due_at: datetime | None = None,
    ) -> Observation:
        """Collect evidence on the incident's subject. What was over by `started` is history."""
        context, catalog = self.context, self.memory.catalog
        ours = context.settings.kubernetes.cluster_name
        seen = [] if ours else await context.database.read(clusters.seen_lately, context.clock())
        target = Target(
            subject=incident.subject,
            alerts=tuple(alerts),
            started_at=started,
            suspects=catalog.index.suspects(incident.subject),
            origin=clusters.origin_of(alerts, ours, seen),
            cluster_name=ours or "",
            is_confined=is_confined,
            # An alert may have joined the incident while its job waited.
            due_at=due_at and max(due_at, incident.latest_start),
        )
        observation = await self.collectors.observe(target, context.clock(), settles)
        return replace(observation, gaps=(*observation.gaps, *map(Gap, catalog.gaps)))


def saw_nothing(observation: Observation) -> bool:
    """Return whether something could not be read, and nothing was found but the alerts."""
    only_alerts = all(signal.kind is Kind.ALERT for signal in observation.signals)
    return only_alerts and bool(observation.gaps)
