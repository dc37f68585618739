"""Holds back incidents' chat messages when too many come at once, and lists them in one.

In such a storm, an incident is *gathered*: it gets a line in a storm message instead of a message
of its own. Only incidents that are at least as severe count against it, so no number of warnings
holds up a critical alert. Each set of channels has its own count and its own storm messages.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import Connection

from runlore.alerts.model import CRITICAL, SEVERITIES
from runlore.db import notes
from runlore.db.schema import from_json, to_json
from runlore.incidents import jobs, reports
from runlore.incidents.model import Incident
from runlore.notify import routes
from runlore.notify.summary_cards import Summary
from runlore.runtime.context import Context

# Long enough for the first storm message to show the storm's size.
_FIRST_DELAY = timedelta(seconds=10)
# The pause between storm messages while critical incidents wait: Alertmanager's `group_wait`.
_URGENT_REPEAT = timedelta(seconds=30)
# How long a due message waits for verdicts that are on their way, so that it has them all.
_LONGEST_DELAY = timedelta(minutes=1)
# As many as one Slack message has room to name. The rest go in the next. All the targets of one
# rule count as one.
_MAX_NAMED = 100

# The owners of this module's rows in `notes`. By set of channels: the storm's state.
_STATES = "storm"
# By incident: its latest summary, and the same again for as long as that is unsent.
_LATEST = "storm-line"
_UNSENT = "storm-waiting"


@dataclass(frozen=True, slots=True)
class StormList:
    """What one storm message names, and how many incidents are left for the next."""

    lines: tuple[Summary, ...]
    to_follow: int


@dataclass(slots=True)
class _StormState:
    # Whose storm it is, as `Summary.channels` has it.
    channels: Mapping[str, str] = field(default_factory=dict)
    # By priority, when the last few incidents came.
    arrivals: dict[int, list[datetime]] = field(default_factory=dict)
    # When the last storm message went, and when the next is due.
    sent_at: datetime | None = None
    due_at: datetime | None = None
    # By cluster and namespace, when the last critical incident came.
    places: dict[str, datetime] = field(default_factory=dict)
    # When a critical incident got its own message in spite of a storm.
    excepted: list[datetime] = field(default_factory=list)


def try_to_gather(connection: Connection, context: Context, incident: Incident) -> bool:
    """Put an incident in the next storm message, or return False if it is to have its own.

    Call it with the first news of a firing incident, and with later news of a gathered one.
    """
    storm, now = context.settings.notify.storm, context.clock()
    key = str(incident.id)
    channels = routes.channels_of(connection, context, incident.id)
    summary = Summary.of(reports.one(connection, incident.id, most_episodes=1), channels)
    earlier = notes.get(connection, _LATEST, key)
    if earlier and from_json(Summary, earlier) == summary:
        return True  # it is gathered already, and its line has not changed
    state = _state(connection, channels)
    is_gathered = _count_recent(state, incident.priority, now - storm.window) >= storm.after
    if earlier and incident.resolved_at:
        is_gathered = True  # a resolve never earns it a message of its own
    if incident.priority == CRITICAL and not earlier:
        is_first_in_namespace = _note_namespace(state, incident, now, storm.window)
        state.excepted = [at for at in state.excepted if at > now - storm.window]
        # A namespace's first critical incident may be an unrelated outage, so a few get through.
        if is_gathered and is_first_in_namespace and len(state.excepted) < storm.after:
            state.excepted.append(now)
            is_gathered = False
    stays_gathered = earlier and is_gathered
    if not stays_gathered:
        arrivals = [*state.arrivals.get(incident.priority, []), now]
        state.arrivals[incident.priority] = arrivals[-storm.after :]
    if is_gathered:
        _schedule_message(state, context, summary)
    for owner in (_LATEST, _UNSENT):
        notes.put(connection, owner, key, to_json(summary) if is_gathered else None, incident.id)
    _save(connection, state)
    return is_gathered


def has_gathered(connection: Connection, incident: int) -> bool:
    """Return whether a storm message stands for this incident."""
    return notes.get(connection, _LATEST, str(incident)) is not None


def release(connection: Connection, incident: int) -> None:
    """Leave an incident out of storm messages from now on."""
    for owner in (_LATEST, _UNSENT):
        notes.put(connection, owner, str(incident), None)


def is_due(connection: Connection, now: datetime | None) -> bool:
    """Return whether a storm message is due. Without `now`, whether any is waiting at all."""
    state = _next_due(connection)
    if state is None or state.due_at is None:
        return False
    if now is None or state.due_at + _LONGEST_DELAY <= now:
        return True
    return state.due_at <= now and not jobs.has_unanswered(connection, now)


def take(connection: Connection, context: Context) -> StormList:
    """Take the incidents for the next storm message: the most severe, and of those the newest."""
    state = _next_due(connection) or _StormState()
    stored = notes.of_owner(connection, _UNSENT)
    summaries = {key: from_json(Summary, document) for key, document in stored.items()}
    unsent = [key for key in summaries if summaries[key].channels == state.channels]
    unsent.sort(key=lambda key: _urgency(summaries[key]))
    groups = list(dict.fromkeys(summaries[key].rule or key for key in unsent))[:_MAX_NAMED]
    named, left = [], []
    for key in unsent:
        summary = summaries[key]
        if (summary.rule or key) in groups:
            named.append(summary)
            notes.put(connection, _UNSENT, key, None)
        else:
            left.append(summary)
    state.sent_at, state.due_at = context.clock(), None
    if left:
        _schedule_message(state, context, left[0])
    _save(connection, state)
    return StormList(tuple(named), len(left))


def _urgency(summary: Summary) -> tuple[bool, int]:
    """Return a sort key that puts firing incidents first, and of those the most severe."""
    return not summary.is_firing, SEVERITIES.index(summary.severity)


def _count_recent(state: _StormState, priority: int, since: datetime) -> int:
    """Count the incidents since that time which are at least as severe."""
    as_severe = [times for other, times in state.arrivals.items() if other <= priority]
    return len([at for times in as_severe for at in times if at > since])


def _note_namespace(
    state: _StormState, incident: Incident, now: datetime, window: timedelta
) -> bool:
    """Record a critical incident's namespace. Return whether it is the first there in `window`."""
    recent = {place: at for place, at in state.places.items() if at > now - window}
    place = f"{incident.cluster}|{incident.subject.namespace}"
    state.places = recent | {place: now}
    return place not in recent


def _schedule_message(state: _StormState, context: Context, summary: Summary) -> None:
    """Make the next storm message due as soon as this incident calls for."""
    pause = context.settings.notify.storm.window
    if summary.is_urgent:
        pause = min(pause, _URGENT_REPEAT)
    due = context.clock() + _FIRST_DELAY
    if state.sent_at:
        due = max(due, state.sent_at + pause)
    state.due_at = min(due, state.due_at or due)


def _next_due(connection: Connection) -> _StormState | None:
    """Return the storm whose message is due first, if any has one waiting."""
    states = [from_json(_StormState, kept) for kept in notes.of_owner(connection, _STATES).values()]
    waiting = {state.due_at: state for state in states if state.due_at}
    return waiting[min(waiting)] if waiting else None


def _state(connection: Connection, channels: Mapping[str, str]) -> _StormState:
    stored = notes.get(connection, _STATES, _key_of(channels))
    return from_json(_StormState, stored) if stored else _StormState(channels)


def _save(connection: Connection, state: _StormState) -> None:
    notes.put(connection, _STATES, _key_of(state.channels), to_json(state))


def _key_of(channels: Mapping[str, str]) -> str:
    return json.dumps(channels, sort_keys=True) if channels else "pace"
