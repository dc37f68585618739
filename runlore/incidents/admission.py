"""Turns each alert into an event of its incident, whatever order the alerts arrive in.

An alert is matched to its episode first, and a new episode to its incident. Triggers that report
only a change of state go through `state_changes.py`. What the event does is in `lifecycle.py`.
`routine.py` is a short cut for the commonest cases, which a test holds to the same results.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from runlore.alerts.model import (
    PAGERDUTY,
    PERSON,
    Alert,
)
from runlore.config.settings import Settings
from runlore.incidents import correlation, episodes, events, recorder, store
from runlore.incidents.filters import accepts, debounce
from runlore.incidents.model import (
    RELAPSE_WINDOW,
    Ending,
    Episode,
    EpisodeState,
    Incident,
    ReceivedAlert,
    Status,
)
from runlore.runtime.context import Context

# Two episodes of one alert cannot share a start.
MOMENT = timedelta(milliseconds=1)
# How far a firing may trail its own resolve. Alertmanager's peers send 15 s apart.
_OVERTAKEN_BY = timedelta(minutes=2)

_ENDINGS = {
    EpisodeState.RESOLVED: Ending.RESOLVE,
    EpisodeState.WITHDRAWN: Ending.WITHDRAWAL,
    EpisodeState.SUPERSEDED: Ending.NEWER_EPISODE,
}
_STARTED_AGAIN = "its alert has started again"


@dataclass(frozen=True, slots=True)
class Admission:
    """Admits alerts within one transaction."""

    connection: Connection
    context: Context

    @property
    def settings(self) -> Settings:
        return self.context.settings

    def admit(self, received: ReceivedAlert) -> int | None:
        """Return the incident that the alert is part of, or None if the filters ignore it."""
        alert = received.alert
        latest = episodes.latest(self.connection, alert)
        episode = self._episode_meant(received, latest)
        if episode is None:
            if self.is_ignored(alert):
                return None
            episode = self.open_episode(received, _start_of(received, latest), latest)
            if not alert.firing:
                self.resolve(episode, received)
        elif episode.heard_at and received.at < episode.heard_at:
            self.count_repeat()  # later word of it has gone ahead in the inbox
        elif alert.firing:
            self._hear_again(episode, received)
        elif episode.state in (EpisodeState.RESOLVED, EpisodeState.WITHDRAWN):
            self.count_repeat()
            episodes.hear(self.connection, episode, received.at)
        else:
            self.resolve(episode, received)
        return episode.incident_id

    def is_ignored(self, alert: Alert) -> bool:
        """Whether the filters keep this alert from opening an episode. That is counted."""
        if accepts(self.settings.triggers.incidents, alert):
            return False
        self.context.metrics.alerts_suppressed.inc()
        return True

    def count_repeat(self) -> None:
        """Count an alert that said nothing new."""
        self.context.metrics.alerts_suppressed.inc()

    def open_episode(
        self,
        received: ReceivedAlert,
        start: datetime,
        latest: Episode | None,
        related: Episode | None = None,
    ) -> Episode:
        """Store a new episode, in the incident that it belongs to or else in a new one.

        `latest` is the alert's latest episode so far. `related` is one that the caller knows to be
        about the same trouble.
        """
        alert = replace(received.alert, starts_at=start)
        incident, key = self._incident_for(received, start, related)
        event: events.Event
        if incident is None:
            incident = recorder.create(self.connection, received, start)
            wait = debounce(self.settings.triggers, alert)
            event, key = events.Opened(received.at, wait), incident.group_key
        else:
            self.context.metrics.alerts_coalesced.inc()
            event = self.fired(alert, start)
        episode = episodes.add(self.connection, alert, incident.id, key, received.at)
        recorder.record_on(self.connection, self.context, incident, event)
        if latest is not None:
            self._supersede_older(alert)
        return episode

    def fired(self, alert: Alert, start: datetime) -> events.Fired:
        """Return the event by which a new episode joins an incident."""
        wait = debounce(self.settings.triggers, alert)
        coalesce = self.settings.investigation.coalesce.debounce
        is_question = alert.trigger == PERSON
        return events.Fired(
            start, alert.priority, wait, coalesce, alert.firing, is_question, alert.name
        )

    def resolve(
        self, episode: Episode, received: ReceivedAlert, at: datetime | None = None
    ) -> None:
        """End an episode at its sender's word."""
        alert = received.alert
        state = EpisodeState.WITHDRAWN if alert.withdrawn else EpisodeState.RESOLVED
        at = max(at or alert.ends_at or received.at, episode.starts_at)
        episodes.end(self.connection, episode, state, at, received.at)
        self._after_end(episode, state, at, alert.withdrawn)

    def _episode_meant(self, received: ReceivedAlert, latest: Episode | None) -> Episode | None:
        """Find the stored episode that this alert speaks of. None means that it is a new one."""
        alert = received.alert
        if latest is None or alert.starts_at == latest.starts_at:
            return latest
        if alert.starts_at:
            return episodes.starting_at(self.connection, alert, alert.starts_at)
        # With no start, it is the latest episode, unless it fires after that one's resolve.
        is_over = latest.state in (EpisodeState.RESOLVED, EpisodeState.WITHDRAWN)
        is_later = latest.heard_at is None or received.at >= latest.heard_at
        return None if alert.firing and is_over and is_later else latest

    def _hear_again(self, episode: Episode, received: ReceivedAlert) -> None:
        """Take a firing alert whose episode is known. If that had ended, it reopens."""
        if episode.state == EpisodeState.FIRING:
            self.count_repeat()
            episodes.hear(self.connection, episode, received.at)
            return
        is_overtaken = (
            not episode.was_firing
            and received.at - (episode.heard_at or received.at) <= _OVERTAKEN_BY
        )
        has_successor = bool(episodes.firing_in_series(self.connection, received.alert))
        if is_overtaken or has_successor or received.alert.trigger == PERSON:
            self.count_repeat()
        else:
            episodes.reopen(self.connection, episode, received.at)
            event = events.StillFiring(
                received.at, debounce(self.settings.triggers, received.alert)
            )
            recorder.record(self.connection, self.context, episode.incident_id, event)

    def _incident_for(
        self, received: ReceivedAlert, start: datetime, related: Episode | None
    ) -> tuple[Incident | None, str]:
        """Find the incident that a new episode joins, and the group key that it has there."""
        connection, trigger = self.connection, received.alert.trigger
        if trigger == PERSON:
            related = correlation.on_subject(connection, self.settings, received, start)
        key = related.group_key if related else received.key
        window = self.settings.triggers.incidents.dedup.window
        related = (
            related
            or episodes.started_between(connection, key, start - window, start + window)
            or episodes.ended_between(connection, key, start - RELAPSE_WINDOW, start)
            or self._adopt_earlier_report(received, start)
        )
        if related:
            incident = store.get(connection, related.incident_id)
            if not _stands_apart(incident, key, trigger, related):
                return incident, key
        asked = episodes.asked_between(connection, key, start - window, start + window)
        if asked:
            incident = store.get(connection, asked.incident_id)
            if incident.group_key == key:
                return incident, key
        return None, key

    def _adopt_earlier_report(self, received: ReceivedAlert, start: datetime) -> Episode | None:
        """Find what a watch, a page or a person reported first. Its incident takes our name."""
        connection = self.connection
        earlier = correlation.reported_earlier(connection, self.settings, received, start)
        if earlier is None:
            return None
        incident = store.get(connection, earlier.incident_id)
        if incident.group_key != received.key and len(episodes.keys(connection, incident.id)) == 1:
            name = (received.key, received.alert.cluster, received.subject, received.target)
            recorder.record_on(connection, self.context, incident, events.Renamed(*name))
            episodes.regroup(connection, incident.id, received.key)
        return earlier

    def _supersede_older(self, alert: Alert) -> None:
        """End all firing episodes of this alert but the newest, since their resolves were lost."""
        firing = [episode for episode, _ in episodes.firing_in_series(self.connection, alert)]
        for older in firing[1:]:
            episodes.end(self.connection, older, EpisodeState.SUPERSEDED, None, older.heard_at)
            if older.incident_id != firing[0].incident_id:
                self._after_end(older, EpisodeState.SUPERSEDED, firing[0].starts_at, _STARTED_AGAIN)

    def _after_end(self, episode: Episode, state: EpisodeState, at: datetime, reason: str) -> None:
        """Tell the incident that one of its episodes has ended."""
        connection = self.connection
        incident = store.get(connection, episode.incident_id)
        if incident.status is Status.ENDED and episodes.awaits_resolve(connection, incident.id):
            return
        at = max(at, episodes.last_end(connection, incident.id) or at)
        firing = episodes.first_unresolved(connection, incident.id)
        later = None
        if firing is None:
            later = episodes.started_between(connection, episode.group_key, at, at + RELAPSE_WINDOW)
        event = events.EpisodeEnded(
            at,
            _ENDINGS[state],
            firing_since=firing.starts_at if firing else None,
            followed_by=later.incident_id if later and later.incident_id != incident.id else None,
            reason=reason,
        )
        recorder.record_on(connection, self.context, incident, event)


def _start_of(received: ReceivedAlert, latest: Episode | None) -> datetime:
    """Return when a new episode began. One that does not say began after the last."""
    alert = received.alert
    if alert.starts_at:
        return alert.starts_at
    start = alert.ends_at or received.at
    if latest is None:
        return start
    return max(start, latest.starts_at + MOMENT, latest.ends_at or start)


def _stands_apart(incident: Incident, key: str, trigger: str, related: Episode) -> bool:
    """Whether a new episode needs an incident of its own, though `related` is in this one."""
    is_firing = incident.status is Status.FIRING
    if trigger == PERSON and not is_firing:
        return True  # a question is no relapse
    if trigger == PAGERDUTY and is_firing:
        return False  # the page was sent for that very alert
    # Evidence had merged its subject into another's incident. This may be a new fault, so it is
    # diagnosed, and merged again only if it has the same root.
    return incident.group_key not in (key, related.group_key)
