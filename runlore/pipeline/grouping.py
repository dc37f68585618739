"""Alerts into episodes, and episodes into incidents. The order of arrival must not matter."""

from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from runlore.domain.alerts import PERSON
from runlore.domain.ledger import Fact, Happening
from runlore.domain.refs import Ref
from runlore.domain.subjects import group_key
from runlore.domain.time import format_time
from runlore.pipeline.context import Context
from runlore.pipeline.kinship import RELAPSE_WINDOW, Arrival, claim_forerunner, on_subject
from runlore.pipeline.notices import announce, announce_owed, note_graver, refresh
from runlore.pipeline.policy import accepts, debounce, pause_before_look
from runlore.pipeline.publishing import set_deadline
from runlore.store import answers, episodes, incidents, jobs, ledger
from runlore.store.episodes import Episode, State
from runlore.store.incidents import Incident
from runlore.store.jobs import Work
from runlore.store.schema import to_json

# One failure sets off rules whose `for:` differs by up to an hour.
_ROOT_WINDOW = timedelta(hours=1)


def admit(connection: Connection, context: Context, arrival: Arrival) -> int | None:
    """The incident that the alert is part of, or None if the policy ignores it."""
    alert, received = arrival.alert, arrival.received
    episode = episodes.find(connection, alert)
    if episode is None:
        if not accepts(context.settings.triggers.incidents, alert):
            context.metrics.alerts_suppressed.inc()
            return None
        start = alert.starts_at or alert.ends_at or received
        episode = open_episode(connection, context, arrival, start)
    elif alert.firing or episode.state == State.RESOLVED:
        context.metrics.alerts_suppressed.inc()
    if not alert.firing and episode.state != State.RESOLVED:
        resolve_episode(connection, context, episode, alert.ends_at or received)
    return episode.incident_id


def join_parent(
    connection: Connection, context: Context, incident: Incident, root: Ref | None
) -> bool:
    """Record the root that the evidence traces to, and join an incident that has it already."""
    root_key = group_key(incident.cluster, root) if root else incident.group_key
    if incident.answer_id or incident.preliminary:  # people have seen it under its own name
        if root:
            incidents.update(connection, incident.id, root_key=root_key)
        return False
    others = incidents.sharing_root(connection, root_key, incident.started_at, _ROOT_WINDOW)
    if episodes.first_unresolved(connection, incident.id):  # a question is no relapse
        others += incidents.ended_with_root(
            connection, root_key, incident.started_at, RELAPSE_WINDOW
        )
    # Two incidents on one subject were kept apart by time, and only a shared failure joins them.
    parent = next(
        (o for o in others if o.id != incident.id and o.group_key != incident.group_key), None
    )
    if parent is None or incident.resolved_at:
        incidents.update(connection, incident.id, root_key=root_key)
        return False
    episodes.move(connection, incident.id, parent.id)
    incidents.update(connection, incident.id, parent_id=parent.id)
    jobs.cancel(connection, incident.id)
    _grow(connection, context, parent, incident.priority, incident.started_at)
    if parent.resolved_at:
        if parent.group_key != root_key:  # its own workload may have moved away since
            subject = to_json(incident.subject)
            incidents.update(connection, parent.id, group_key=incident.group_key, subject=subject)
        incidents.update(connection, parent.id, resolved_at=None)
        _relapse(connection, context, parent)
        jobs.schedule(connection, parent.id, Work.LOOK, incident.priority, context.clock())
    else:
        announce_owed(connection, context, parent)
    return True


def open_episode(
    connection: Connection,
    context: Context,
    arrival: Arrival,
    start: datetime,
    kin: Episode | None = None,
) -> Episode:
    """In the incident of `kin`, or else the one that it belongs to, or else a new one."""
    alert, subject = replace(arrival.alert, starts_at=start), arrival.subject
    if is_question := alert.trigger == PERSON:
        kin = on_subject(connection, context.settings, arrival, start)
    key = kin.group_key if kin else group_key(alert.cluster, subject)
    window = context.settings.triggers.incidents.dedup.window
    kin = kin or episodes.started_between(connection, key, start - window, start + window)
    kin = kin or episodes.ended_between(connection, key, start - RELAPSE_WINDOW, start)
    kin = kin or claim_forerunner(connection, context.settings, arrival, start)
    if kin and _stands_apart(connection, kin, start, is_question=is_question):
        kin = None
    kin = kin or episodes.asked_between(connection, key, start - window, start + window)
    wait = debounce(context.settings.triggers, alert)
    if kin is None:
        incident = incidents.create(connection, key, alert.cluster, subject, alert.priority, start)
        ledger.append(connection, Fact(Happening.OPENED, arrival.received, incident.id))
    else:
        incident = incidents.get(connection, kin.incident_id)
        context.metrics.alerts_coalesced.inc()
        if not is_question:
            _grow(connection, context, incident, alert.priority, start)
        if not incident.resolved_at:
            wait = pause_before_look(context.settings, alert, incident)
    episode = episodes.add(connection, alert, incident.id, key)
    if incident.resolved_at and (alert.firing or start >= incident.resolved_at):
        incidents.update(connection, incident.id, resolved_at=None)
        if start >= incident.resolved_at:
            _relapse(connection, context, incident)
        else:
            ledger.append(connection, Fact(Happening.REOPENED, context.clock(), incident.id))
            if incident.answer_id:
                announce(connection, context, incident.id, "relapsed")
                set_deadline(connection, context, incident)
    if alert.firing or kin is None or (incident.resolved_at and start >= incident.resolved_at):
        priority = min(alert.priority, incident.priority)
        jobs.schedule(connection, incident.id, Work.LOOK, priority, context.clock() + wait)
    return episode


def _stands_apart(
    connection: Connection, kin: Episode, start: datetime, *, is_question: bool
) -> bool:
    """A question is no relapse. Nor is a subject that evidence had joined, until it does again."""
    incident = incidents.get(connection, kin.incident_id)
    if incident.resolved_at is None:
        return False
    return is_question or (kin.group_key != incident.group_key and start >= incident.resolved_at)


def _grow(
    connection: Connection, context: Context, incident: Incident, priority: int, start: datetime
) -> None:
    now = (incident.priority, incident.started_at, incident.latest_start)
    grown = (min(priority, now[0]), min(start, now[1]), max(start, now[2]))
    if grown != now:
        incidents.update(
            connection, incident.id, priority=grown[0], started_at=grown[1], latest_start=grown[2]
        )
        note_graver(connection, context, incident, priority)


def resolve_episode(
    connection: Connection, context: Context, episode: Episode, ended: datetime
) -> None:
    ended = max(ended, episode.starts_at)
    episodes.resolve(connection, episode.id, ended)
    incident = incidents.get(connection, episode.incident_id)
    still_firing = episodes.first_unresolved(connection, incident.id)
    ended = episodes.last_end(connection, incident.id) or ended
    if incident.resolved_at or (still_firing and still_firing.starts_at <= ended):
        return
    data = {
        "started_at": format_time(
            incident.latest_start if incident.relapses else incident.started_at
        )
    }
    data["ended_at"] = ended.isoformat()
    ledger.append(connection, Fact(Happening.RESOLVED, context.clock(), incident.id, data=data))
    if still_firing:  # this resolve was overtaken by the firing that followed it
        _relapse(connection, context, incident)
        return
    incidents.update(connection, incident.id, resolved_at=ended)
    episodes.end_questions(connection, incident.id)
    after = episodes.started_between(connection, episode.group_key, ended, ended + RELAPSE_WINDOW)
    if after and after.incident_id != incident.id:
        ledger.append(connection, Fact(Happening.RELAPSED, context.clock(), incident.id))
        later = incidents.get(connection, after.incident_id)
        incidents.update(connection, later.id, relapses=max(later.relapses, 1))
    context.metrics.incidents_resolved.inc()
    context.metrics.incident_resolution.observe((ended - incident.started_at).total_seconds())
    _after_answer(connection, context, incident, "resolved")
    jobs.cancel(connection, incident.id, Work.SETTLE)
    if incident.answer_id:
        jobs.schedule(connection, incident.id, Work.CURATE, incident.priority, context.clock())


def _relapse(connection: Connection, context: Context, incident: Incident) -> None:
    incidents.update(connection, incident.id, relapses=incident.relapses + 1)
    ledger.append(connection, Fact(Happening.RELAPSED, context.clock(), incident.id))
    _after_answer(connection, context, incident, "relapsed")
    if incident.answer_id:
        set_deadline(connection, context, incident)


def _after_answer(connection: Connection, context: Context, incident: Incident, event: str) -> None:
    """Nobody is told of the end of something that they never heard of."""
    if incident.answer_id:
        announce(connection, context, incident.id, event)
        if answers.verdicts(connection, [incident.answer_id])[incident.answer_id].entry:
            context.metrics.recall_outcome.labels(event).inc()
    else:  # chat may be showing the triage
        refresh(connection, context, incident.id)
