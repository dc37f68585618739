"""The incident's state machine: one pure function from an incident and an event to what follows.

    FIRING --(its last episode ends, its deadline, a person)--> ENDED
    ENDED  --(a relapse, or word that it was not over)--------> FIRING
    FIRING --(its evidence has another incident's root)-------> MERGED
    MERGED --(its subject fails for a reason of its own)------> FIRING

What must stay true, and `tests/incidents/test_invariants.py` checks:

1. Every accepted firing alert is in exactly one open incident, whose message names its target.
2. Every incident ends.
3. No input stops the others.
4. Trust moves only on what bears on the entry. So only a resolve is recorded as one, and only
   what follows a resolve is a relapse.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from runlore.alerts.model import CRITICAL
from runlore.incidents import events
from runlore.incidents.effects import (
    Announce,
    AnnounceIfOwed,
    CancelWork,
    Curate,
    Diagnose,
    Effect,
    Ended,
    Escalated,
    OfferFixes,
    Record,
    Refresh,
    RelapsedAs,
    SayInThread,
    SetDeadline,
)
from runlore.incidents.events import Event, Health
from runlore.incidents.ledger import EventType
from runlore.incidents.model import BELIEVED_FOR, RELAPSE_WINDOW, Ending, Incident, Status, Steady
from runlore.util.time import format_duration, format_time

Transition = tuple[Incident, list[Effect]]

# Once this many diagnoses in a row have found the same cause, further alerts of the same rules
# lead to no other for this long.
_STEADY_AFTER = 2
_STEADY_FOR = timedelta(minutes=15)


def apply(incident: Incident, event: Event) -> Transition:
    """Return the incident as the event leaves it, and the effects that must follow, in order."""
    if incident.status is Status.MERGED and not isinstance(event, events.Detached | events.Merged):
        return incident, []
    return _TRANSITIONS[type(event)](incident, event)


# Alerts.


def _opened(incident: Incident, event: events.Opened) -> Transition:
    return incident, [Record(EventType.OPENED, at=event.received_at), Diagnose(event.debounce)]


def _fired(incident: Incident, event: events.Fired) -> Transition:
    if event.is_question:
        return incident, [Diagnose(event.coalesce if incident.answer_id else event.debounce)]
    is_news = not incident.answer_id or event.priority < incident.priority
    ended_at = incident.resolved_at
    incident, effects = _grow(incident, event.priority, event.start)
    if ended_at is None:
        if event.is_firing:
            effects.append(Diagnose(event.debounce if is_news else _wait_for_more(incident, event)))
        return incident, effects
    if not event.is_firing and event.start < ended_at:  # late word of an alert that is over too
        return incident, effects
    incident, more = _reopen(incident, event.start)
    return incident, [*effects, *more, Diagnose(event.debounce)]


def _wait_for_more(incident: Incident, event: events.Fired) -> timedelta:
    """Return how long one more alert waits for a diagnosis. In a lasting flood, that is long."""
    steady = incident.steady
    if steady is None or steady.diagnoses < _STEADY_AFTER or event.rule not in steady.rules:
        return event.coalesce
    elapsed = max(event.start - steady.last_at, timedelta())
    return max(event.coalesce, _STEADY_FOR - elapsed)


def _still_firing(incident: Incident, event: events.StillFiring) -> Transition:
    if incident.resolved_at is None:
        return incident, [Diagnose(event.debounce)]
    is_forgotten = event.at - incident.resolved_at > RELAPSE_WINDOW
    incident, effects = _reopen(incident, None)
    if is_forgotten and incident.answer_id:
        text = f"{incident.resource} is firing again. It had been taken to be over."
        effects.append(SayInThread(text))
    return incident, [*effects, Diagnose(event.debounce)]


def _restated(incident: Incident, event: events.Restated) -> Transition:
    return incident, [Diagnose(event.debounce)]


def _episode_ended(incident: Incident, event: events.EpisodeEnded) -> Transition:
    is_resolve = event.ending is Ending.RESOLVE
    incident = replace(incident, steady=None)
    if event.firing_since is not None:
        if not is_resolve or event.firing_since <= event.at:
            return incident, []
        # It did resolve, and the firing that followed arrived before the resolve did.
        resolved = replace(incident, resolved_at=event.at, ended_by=Ending.RESOLVE)
        relapsed, effects = _reopen(resolved, event.firing_since)
        return relapsed, [_resolve_line(incident, event.at), *effects]
    if incident.status is Status.FIRING:
        incident, effects = _end(incident, event.at, event.ending, event.reason)
    elif is_resolve and incident.ended_by is not Ending.RESOLVE:
        # It had been closed for want of this resolve. People have been told that it is over.
        incident = replace(incident, resolved_at=event.at, ended_by=Ending.RESOLVE)
        effects = [_resolve_line(incident, event.at), Refresh()]
    else:
        return incident, []
    if is_resolve and event.followed_by:
        effects += [Record(EventType.RELAPSED), RelapsedAs(event.followed_by)]
    return incident, effects


def _end_corrected(incident: Incident, event: events.EndCorrected) -> Transition:
    return (replace(incident, resolved_at=event.at) if incident.resolved_at else incident), []


def _found_to_be_relapse(incident: Incident, _: events.FoundToBeRelapse) -> Transition:
    return replace(incident, relapses=max(incident.relapses, 1)), []


def _renamed(incident: Incident, event: events.Renamed) -> Transition:
    is_its_own_root = incident.root_key == incident.group_key
    renamed = replace(
        incident,
        group_key=event.group_key,
        cluster=event.cluster,
        subject=event.subject,
        target=event.target,
        root_key=event.group_key if is_its_own_root else incident.root_key,
    )
    return renamed, []


# Evidence.


def _root_found(incident: Incident, event: events.RootFound) -> Transition:
    return replace(incident, root_key=event.root_key), []


def _merged(incident: Incident, event: events.Merged) -> Transition:
    """Join a parent. One that is merged already follows its parent into another."""
    if incident.status not in (Status.FIRING, Status.MERGED):
        return incident, []
    return replace(incident, status=Status.MERGED, parent_id=event.parent), [CancelWork()]


def _absorbed(parent: Incident, event: events.Absorbed) -> Transition:
    child = event.child
    parent, effects = _grow(parent, child.priority, child.started_at)
    if parent.status is Status.FIRING:
        # It may only now get a message, under which a fix can be offered.
        offer = OfferFixes(unless_diagnosis_follows=True)
        return parent, [*effects, AnnounceIfOwed(), Refresh(), offer]
    if parent.group_key != parent.root_key:  # its own workload may have moved away since
        parent = replace(
            parent, group_key=child.group_key, subject=child.subject, target=child.target
        )
    parent, more = _reopen(parent, child.started_at)
    return parent, [*effects, *more, Diagnose()]


def _detached(incident: Incident, _: events.Detached) -> Transition:
    if incident.status is not Status.MERGED:
        return incident, []
    return replace(incident, status=Status.FIRING, parent_id=None), [Diagnose()]


def _triaged(incident: Incident, event: events.Triaged) -> Transition:
    return replace(incident, preliminary=event.verdict), [Refresh()]


def _answered(incident: Incident, event: events.Answered) -> Transition:
    is_firing = incident.status is Status.FIRING
    # Sparing people an alert that clears by itself is what the debounce is for.
    is_worth_telling = is_firing or incident.answer_id or incident.priority == CRITICAL
    effects: list[Effect] = [Announce("answered", event.answer) if is_worth_telling else Refresh()]
    effects += [SetDeadline(), OfferFixes()] if is_firing else [Curate()]
    return replace(incident, answer_id=event.answer, preliminary=None, steady=None), effects


def _answer_kept(incident: Incident, event: events.AnswerKept) -> Transition:
    return replace(incident, preliminary=None), [SayInThread(f"This answer stays. {event.note}")]


def _diagnosis_failed(incident: Incident, event: events.DiagnosisFailed) -> Transition:
    text = f"There is no fresh answer, because RunLore failed while it worked: {event.reason}."
    return replace(incident, preliminary=None), [SayInThread(text)]


def _answer_stands(incident: Incident, event: events.AnswerStands) -> Transition:
    steady = None
    if event.explained_rules:
        before = incident.steady.diagnoses if incident.steady else 0
        steady = Steady(before + 1, event.seen_at, event.explained_rules)
    return replace(incident, steady=steady), [Refresh(), AnnounceIfOwed(), OfferFixes()]


def _deadline(incident: Incident, event: events.Deadline) -> Transition:
    if incident.status is not Status.FIRING:
        return incident, []
    if event.has_another_fault:
        return incident, [Curate(), Diagnose(), SetDeadline()]
    if event.subject is Health.UNHEALTHY or event.still_fires:
        overdue = [Record(EventType.OVERDUE, answer=incident.answer_id)] if event.is_overdue else []
        return incident, [*overdue, Curate(), SetDeadline()]
    is_inconclusive = event.subject is Health.UNKNOWN or (
        event.subject is Health.NOTHING_TO_EXAMINE and not event.silence_is_news
    )
    timeout = max(event.timeout, BELIEVED_FOR) if is_inconclusive else event.timeout
    if event.still_fires is None and event.at < event.heard_at + timeout:
        return incident, [Curate(), SetDeadline(event.heard_at + timeout)]
    reason = f"nothing was heard of it for {format_duration(event.at - event.heard_at)}"
    if event.still_fires is False:
        reason = "Alertmanager no longer has it"
    if event.subject is Health.HEALTHY:
        return _end(incident, event.at, Ending.HEALTHY, f"its subject is healthy, and {reason}")
    return _end(incident, event.at, Ending.SILENCE, reason)


# People and chat.


def _voted(incident: Incident, event: events.Voted) -> Transition:
    effects: list[Effect] = []
    if event.vote < 0 or event.before < 0:
        effects.append(Diagnose())
    if event.vote or event.before < 0:
        effects.append(Curate())
    return incident, [*effects, Refresh()]


def _acknowledged(incident: Incident, event: events.Acknowledged) -> Transition:
    return incident, [Record(EventType.ACKNOWLEDGED, actor=event.user), Refresh()]


def _asked_again(incident: Incident, _: events.AskedAgain) -> Transition:
    return incident, [Diagnose()] if incident.status is Status.FIRING else []


def _closed_by_person(incident: Incident, event: events.ClosedByPerson) -> Transition:
    if incident.status is not Status.FIRING:
        return incident, []
    return _end(incident, event.at, Ending.PERSON, f"{event.user} closed it", event.user)


def _posted(incident: Incident, event: events.Posted) -> Transition:
    return replace(incident, posted_at=event.at, held_at=None), []


def _held_for_digest(incident: Incident, event: events.HeldForDigest) -> Transition:
    return replace(incident, held_at=incident.held_at or event.at), []


def _digested(incident: Incident, _: events.Digested) -> Transition:
    return replace(incident, held_at=None), []


# Steps that several events share.


def _grow(incident: Incident, priority: int, start: datetime) -> Transition:
    """Take in one more alert, which may be older, newer or more severe."""
    grown = replace(
        incident,
        priority=min(priority, incident.priority),
        started_at=min(start, incident.started_at),
        latest_start=max(start, incident.latest_start),
    )
    return grown, [Escalated(incident.priority)] if priority < incident.priority else []


def _end(
    incident: Incident, at: datetime, ending: Ending, reason: str, actor: str | None = None
) -> Transition:
    at = max(at, incident.started_at)
    if ending is Ending.RESOLVE:
        line = _resolve_line(incident, at)
    else:
        data = {"ended_at": at.isoformat(), "ended_by": ending, "reason": reason}
        line = Record(EventType.CLOSED, data, actor=actor)
    # Nobody is told of the end of something that they never heard of.
    news: list[Effect] = [Announce("resolved"), Curate()] if incident.answer_id else [Refresh()]
    ended = replace(incident, status=Status.ENDED, resolved_at=at, ended_by=ending)
    return ended, [line, Ended(), *news]


def _reopen(incident: Incident, start: datetime | None) -> Transition:
    """Make an ended incident fire again. `start` is that of the new episode, if there is one."""
    resolved_at = incident.resolved_at if incident.ended_by is Ending.RESOLVE else None
    is_relapse = start is not None and resolved_at is not None and start >= resolved_at
    line = Record(EventType.RELAPSED if is_relapse else EventType.REOPENED)
    news: list[Effect] = (
        [Announce("relapsed"), SetDeadline()] if incident.answer_id else [Refresh()]
    )
    firing = replace(
        incident,
        status=Status.FIRING,
        resolved_at=None,
        ended_by=None,
        relapses=incident.relapses + 1 if is_relapse else incident.relapses,
        steady=None,
    )
    return firing, [line, *news]


def _resolve_line(incident: Incident, at: datetime) -> Record:
    start = incident.latest_start if incident.relapses else incident.started_at
    data = {"started_at": format_time(start), "ended_at": at.isoformat()}
    return Record(EventType.RESOLVED, data)


_TRANSITIONS: Mapping[type[Event], Callable[[Incident, Any], Transition]] = {
    events.Opened: _opened,
    events.Fired: _fired,
    events.StillFiring: _still_firing,
    events.Restated: _restated,
    events.EpisodeEnded: _episode_ended,
    events.EndCorrected: _end_corrected,
    events.FoundToBeRelapse: _found_to_be_relapse,
    events.Renamed: _renamed,
    events.RootFound: _root_found,
    events.Merged: _merged,
    events.Absorbed: _absorbed,
    events.Detached: _detached,
    events.Triaged: _triaged,
    events.Answered: _answered,
    events.AnswerKept: _answer_kept,
    events.AnswerStands: _answer_stands,
    events.DiagnosisFailed: _diagnosis_failed,
    events.Deadline: _deadline,
    events.Voted: _voted,
    events.Acknowledged: _acknowledged,
    events.AskedAgain: _asked_again,
    events.ClosedByPerson: _closed_by_person,
    events.Posted: _posted,
    events.HeldForDigest: _held_for_digest,
    events.Digested: _digested,
}
