"""Most of a storm, admitted with a few statements for a whole payload.

That is alerts that are sent again, and alerts that only add to an incident which is firing. The
outcome must be what `grouping.admit` would give one by one, and any doubtful alert is left to it.
"""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection

from runlore.domain.alerts import Alert
from runlore.domain.subjects import group_key
from runlore.pipeline.context import Context
from runlore.pipeline.kinship import Arrival
from runlore.pipeline.policy import HEARTBEAT, accepts, pause_before_look
from runlore.store import episodes, incidents, jobs
from runlore.store.incidents import Standing
from runlore.store.jobs import Work


def admit_routine(
    connection: Connection, context: Context, arrivals: Sequence[Arrival]
) -> list[Arrival]:
    """Returns the rest, in their order."""
    earliest = min(filter(None, (_routine_start(a.alert) for a in arrivals)), default=None)
    if earliest is None:
        return [*arrivals]
    keys = [group_key(arrival.alert.cluster, arrival.subject) for arrival in arrivals]
    series = [episodes.series_of(arrival.alert) for arrival in arrivals]
    known = episodes.starts_of(connection, series, earliest)
    standing = incidents.standing(connection, keys)
    joining: list[episodes.New] = []
    looks: dict[int, tuple[int, datetime]] = {}
    rest, now = [], context.clock()
    for arrival, key, its_series in zip(arrivals, keys, series, strict=True):
        alert, incident = arrival.alert, standing.get(key)
        start = _routine_start(alert)
        if start and start in known.get(its_series, ()):
            continue
        if start and incident and its_series not in known and _only_adds(context, alert, incident):
            joining.append(episodes.New(its_series, alert, incident.id, key))
            known[its_series] = {start}
            due = now + pause_before_look(context.settings, alert, incident)
            looks[incident.id] = min(
                looks.get(incident.id, (incident.priority, due)), (incident.priority, due)
            )
        else:
            rest.append(arrival)
            # It may change what the later ones of its group or its series would find.
            standing.pop(key, None)
            known[its_series] = set()
    if joining:
        episodes.add_all(connection, joining)
        incidents.note_latest_starts(connection, looks)
        jobs.schedule_all(connection, Work.LOOK, looks)
    context.metrics.alerts_coalesced.inc(len(joining))
    context.metrics.alerts_suppressed.inc(len(arrivals) - len(joining) - len(rest))
    return rest


def _routine_start(alert: Alert) -> datetime | None:
    return alert.starts_at if alert.is_plain and alert.name != HEARTBEAT else None


def _only_adds(context: Context, alert: Alert, incident: Standing) -> bool:
    """It makes the incident neither graver nor older."""
    triggers, start = context.settings.triggers.incidents, alert.starts_at
    return (
        start is not None
        and incident.started_at <= start
        and abs(start - incident.newest_start) <= triggers.dedup.window
        and alert.priority >= incident.priority
        and accepts(triggers, alert)
    )
