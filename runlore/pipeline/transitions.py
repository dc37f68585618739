"""Episodes from triggers that only say "failing now" and "well again", repeatedly and unordered."""

from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from runlore.domain.alerts import WATCH, WORKLOADS
from runlore.domain.time import parse_time
from runlore.pipeline.context import Context
from runlore.pipeline.grouping import open_episode, resolve_episode
from runlore.pipeline.kinship import BELIEVED_FOR, RELAPSE_WINDOW, Arrival, behind_page, on_subject
from runlore.pipeline.policy import accepts, debounce
from runlore.store import episodes, incidents, jobs
from runlore.store.episodes import Episode, State
from runlore.store.jobs import Work

# Two episodes of one alert cannot share a start.
_MOMENT = timedelta(milliseconds=1)


def admit_state(connection: Connection, context: Context, arrival: Arrival) -> int | None:
    """For a GitOps object or a workload. Being well is no news unless it was failing."""
    alert = arrival.alert
    at = (alert.starts_at if alert.firing else alert.ends_at) or arrival.received
    firing = episodes.firing_in_series(connection, alert)
    if not alert.firing:
        for episode, _ in firing:
            # A webhook may be late, and Flux's times are whole seconds.
            if alert.route == WATCH or at >= episode.starts_at.replace(microsecond=0):
                resolve_episode(connection, context, episode, at)
        return firing[0][0].incident_id if firing else None
    if not firing:
        return _fail(connection, context, arrival, at)
    episode, before = firing[0]
    if alert.revision and alert.revision != before.revision and at >= episode.starts_at:
        if alert.route != WATCH and at - episode.starts_at > BELIEVED_FOR:
            return _fail(connection, context, arrival, at)
        episodes.restate(connection, episode, alert)
        due = context.clock() + debounce(context.settings.triggers, alert)
        jobs.schedule(connection, episode.incident_id, Work.LOOK, alert.priority, due)
    context.metrics.alerts_suppressed.inc()
    return episode.incident_id


def admit_page(connection: Connection, context: Context, arrival: Arrival) -> int | None:
    """Each event tells when the page was first triggered, so any may be the first to come."""
    alert = arrival.alert
    start = alert.starts_at or arrival.received
    first_triggered = parse_time(alert.annotations.get("first_triggered"))
    last = episodes.latest(connection, alert)
    if last is None:
        if not accepts(context.settings.triggers.incidents, alert):
            context.metrics.alerts_suppressed.inc()
            return None
        last = _open_page(connection, context, arrival, first_triggered or start)
    elif alert.firing and not first_triggered:
        context.metrics.alerts_suppressed.inc()
    if first_triggered:
        return _reopen(connection, context, arrival, max(start, first_triggered + _MOMENT))
    if not alert.firing:
        ended = alert.ends_at or arrival.received
        episode = episodes.latest(connection, alert, by=ended) or last
        if episode.state != State.RESOLVED:
            resolve_episode(connection, context, episode, ended)
        elif alert.ends_at and episode.ends_at and ended > episode.ends_at:
            _move_end(connection, episode, ended)  # the `reopened` between the two is still to come
    return last.incident_id


def _fail(connection: Connection, context: Context, arrival: Arrival, at: datetime) -> int | None:
    alert = arrival.alert
    last = episodes.latest(connection, alert)
    if last and (at <= last.starts_at or at < (last.ends_at or at)):
        if alert.route != WATCH:  # it was overtaken by the recovery
            context.metrics.alerts_suppressed.inc()
            return last.incident_id
        at = (last.ends_at or last.starts_at) + _MOMENT
    kin = on_subject(connection, context.settings, arrival, at)
    is_covered = kin and alert.trigger == WORKLOADS
    if is_covered or not accepts(context.settings.triggers.incidents, alert):
        context.metrics.alerts_suppressed.inc()
        return None
    if last and last.ends_at and at - last.ends_at <= RELAPSE_WINDOW:
        kin = kin or last  # its incident may bear a cluster's name, which a watch does not know
    return open_episode(connection, context, arrival, at, kin).incident_id


def _reopen(
    connection: Connection, context: Context, arrival: Arrival, start: datetime
) -> int | None:
    """It was resolved by then, whether or not we have heard so."""
    before = episodes.latest(connection, arrival.alert, by=start)
    if before is None or before.starts_at == start:
        context.metrics.alerts_suppressed.inc()
        return before.incident_id if before else None
    if before.ends_at is None:
        resolve_episode(connection, context, before, start)
    over_at = before.ends_at if before.ends_at and before.ends_at > start else None
    if over_at:  # that was the end of this episode, and not of the one before
        _move_end(connection, before, start)
    episode = _open_page(connection, context, arrival, start, before)
    if over_at:
        resolve_episode(connection, context, episode, over_at)
    return episode.incident_id


def _open_page(
    connection: Connection,
    context: Context,
    arrival: Arrival,
    start: datetime,
    before: Episode | None = None,
) -> Episode:
    alert = arrival.alert
    kin = behind_page(connection, alert, arrival.subject, start) or before
    if kin and (cluster := incidents.get(connection, kin.incident_id).cluster):
        # The newest alert decides which cluster the evidence must come from.
        arrival = replace(
            arrival, alert=replace(alert, labels={**alert.labels, "cluster": cluster})
        )
    return open_episode(connection, context, arrival, start, kin)


def _move_end(connection: Connection, episode: Episode, ended: datetime) -> None:
    episodes.resolve(connection, episode.id, ended)
    incident = incidents.get(connection, episode.incident_id)
    if incident.resolved_at:
        incidents.update(
            connection, incident.id, resolved_at=episodes.last_end(connection, incident.id)
        )
