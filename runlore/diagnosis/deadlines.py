"""Finds out how an incident stands at its deadline. The lifecycle then decides whether it ends.

Many incidents get no resolve: an alert is silenced, a person only asked, a release recovers without
an event. So each has a deadline, again and again for as long as it fires.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection

from runlore.alerts.model import PERSON, Alert
from runlore.diagnosis import reassess
from runlore.diagnosis.collect import EvidenceCollector
from runlore.evidence.model import Kind, Observation, Origin
from runlore.incidents import answers, episodes, events, jobs, ledger, merging, recorder
from runlore.incidents import store as incidents
from runlore.incidents.alertmanager import AlertmanagerApi
from runlore.incidents.answers import Case
from runlore.incidents.events import Health
from runlore.incidents.jobs import Job
from runlore.incidents.ledger import EventType
from runlore.incidents.model import Incident, Status
from runlore.kube.refs import RULE
from runlore.runtime.context import Context
from runlore.verdict import Call

# Alertmanager repeats an alert at its first flush after `repeat_interval`, so a little late.
_REPEAT_MARGIN = 1.1
# Of the subjects that were merged into an incident, this many are examined at once.
_MAX_CONCURRENT = 4
# An incident is as healthy as the worst of its subjects.
_WORST_FIRST = (Health.UNHEALTHY, Health.UNKNOWN, Health.HEALTHY, Health.NOTHING_TO_EXAMINE)


@dataclass(frozen=True, slots=True)
class Deadlines:
    """The handler of deadline jobs."""

    context: Context
    collector: EvidenceCollector
    alertmanager: AlertmanagerApi | None = None

    async def check(self, job: Job) -> None:
        """Examine an incident and all that was merged into it, and tell the lifecycle."""
        read = self.context.database.read
        case = await read(answers.load_case, job.incident_id)
        observation = await self._examine(job, case.incident, case.alerts)
        limit = asyncio.Semaphore(_MAX_CONCURRENT)

        async def examine(child: Incident, alerts: Sequence[Alert]) -> tuple[Incident, Observation]:
            async with limit:
                return child, await self._examine(job, child, alerts)

        merged = await read(_merged_and_firing, case.incident)
        children = await asyncio.gather(*(examine(child, alerts) for child, alerts in merged))
        still_fires = None
        if self.alertmanager and observation.origin is Origin.LOCAL:
            still_fires = await self.alertmanager.has_any(case.alerts)
        await self.context.commit(self._conclude, job, case, observation, children, still_fires)

    async def _examine(self, job: Job, incident: Incident, alerts: Sequence[Alert]) -> Observation:
        """Collect evidence on the subject as it is now. Anything earlier counts as history."""
        now = self.context.clock()
        return await self.collector.observe_since(incident, alerts, now, due_at=job.due_at)

    def _conclude(
        self,
        connection: Connection,
        job: Job,
        case: Case,
        observation: Observation,
        children: Sequence[tuple[Incident, Observation]],
        still_fires: bool | None,
    ) -> None:
        context, now = self.context, self.context.clock()
        if not jobs.finish(connection, job):
            return
        incident, remaining = incidents.get(connection, job.incident_id), [observation]
        for child, seen in children:
            traced_to = {seen.root, seen.culprit} - {None}
            shares_root = not traced_to.isdisjoint(
                (observation.root, observation.culprit, observation.subject)
            )
            has_own_fault = seen.is_unhealthy and not shares_root
            if has_own_fault and incident.status is Status.FIRING:
                merging.detach(connection, context, incident, child)
            else:
                remaining.append(seen)
        event = events.Deadline(
            at=now,
            subject=min(map(_health, remaining), key=_WORST_FIRST.index),
            heard_at=episodes.last_heard(connection, incident.id, now),
            timeout=self._timeout(connection, case.alerts),
            silence_is_news=all(a.is_repeated or a.trigger == PERSON for a in case.alerts),
            still_fires=still_fires,
            is_overdue=_is_overdue(connection, case, observation),
            has_another_fault=_has_another_fault(case, observation),
        )
        recorder.record(connection, context, incident.id, event)

    def _timeout(self, connection: Connection, alerts: Sequence[Alert]) -> timedelta:
        """Return how long a silence shows that these alerts no longer fire."""
        deadline = self.context.settings.catalog.instant_recall.resolve_deadline
        by_route = {alert.route: alert for alert in alerts if alert.is_repeated}
        intervals = [episodes.repeat_interval(connection, alert) for alert in by_route.values()]
        return max(deadline, *intervals) * _REPEAT_MARGIN if intervals else deadline


def _merged_and_firing(
    connection: Connection, parent: Incident
) -> list[tuple[Incident, list[Alert]]]:
    keys = {*episodes.keys(connection, parent.id, only_firing=True)} - {parent.group_key}
    return [
        (child, [a for _, a in episodes.firing_with_key(connection, parent.id, child.group_key)])
        for child in incidents.children_of(connection, parent.id, keys)
    ]


def _health(seen: Observation) -> Health:
    if seen.origin is not Origin.LOCAL:
        return Health.UNKNOWN
    if seen.is_unhealthy:
        return Health.UNHEALTHY
    if seen.subject_is_gone:
        return Health.HEALTHY
    if seen.subject.kind == RULE:
        return Health.NOTHING_TO_EXAMINE
    is_blind = not seen.checked(Kind.CONDITION) or any(gap.hides_fault for gap in seen.gaps)
    # Its pods may be well while its requests still fail.
    still_fails = any(link.object.resource == seen.subject.resource for link in seen.chain)
    return Health.UNKNOWN if is_blind or still_fails else Health.HEALTHY


def _has_another_fault(case: Case, seen: Observation) -> bool:
    answer = case.current
    if answer is None or _health(seen) is not Health.UNHEALTHY:
        return False
    return reassess.is_another_fault(seen, answer.observation)


def _is_overdue(connection: Connection, case: Case, seen: Observation) -> bool:
    """Return whether an entry promised a fix, the fault is still there, and that is unrecorded."""
    answer = case.current
    if answer is None or not answer.verdict.entry or answer.verdict.verdict is Call.NO_ACTION:
        return False
    if not seen.is_unhealthy or _has_another_fault(case, seen):
        return False
    history = ledger.of_incidents(connection, [case.incident.id])
    milestones = (EventType.ANSWERED, EventType.RESOLVED, EventType.OVERDUE)
    latest = [event.what for event in history if event.what in milestones][-1]
    is_recorded = latest is EventType.OVERDUE
    return not is_recorded and episodes.sends_resolves(connection, case.alerts[0])
