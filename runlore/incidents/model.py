"""Incidents, and the episodes of alerts that they are made of."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from runlore.alerts.model import Alert
from runlore.alerts.targets import selector
from runlore.kube.refs import RULE, Ref
from runlore.verdict import Verdict

# An alert that starts this soon after a resolve shows that the fix did not hold.
RELAPSE_WINDOW = timedelta(hours=1)
# How long an alert is taken to fire with no word of it. The usual repeat intervals are shorter.
BELIEVED_FOR = timedelta(days=1)


class Status(StrEnum):
    """Where an incident stands. `lifecycle.py` has the diagram."""

    FIRING = "firing"
    ENDED = "ended"
    # It is part of its parent, and its row only points there.
    MERGED = "merged"


class Ending(StrEnum):
    """Why an incident or an episode ended. Only a resolve says anything about the fix."""

    RESOLVE = "resolve"
    # The sender ended it without seeing a recovery, as when a rule is paused.
    WITHDRAWAL = "withdrawal"
    NEWER_EPISODE = "newer_episode"
    # At the deadline: the subject looks healthy, or nothing can be examined and nothing was heard.
    HEALTHY = "healthy"
    SILENCE = "silence"
    PERSON = "person"


class EpisodeState(StrEnum):
    """Where one firing of an alert stands."""

    FIRING = "firing"
    RESOLVED = "resolved"
    WITHDRAWN = "withdrawn"
    # The same alert has started again.
    SUPERSEDED = "superseded"
    # Its incident ended while it fired.
    CLOSED = "closed"


@dataclass(frozen=True, slots=True)
class Steady:
    """An incident's run of diagnoses that all found the same cause again."""

    diagnoses: int
    last_at: datetime
    # The names of the alerts that the last one took into account.
    rules: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Incident:
    """The alerts on one subject and target that began close together, and their answer."""

    id: int
    group_key: str
    cluster: str
    subject: Ref
    priority: int
    started_at: datetime
    latest_start: datetime
    # The labels that set it apart from other incidents on its subject.
    target: Mapping[str, str] = field(default_factory=dict)
    status: Status = Status.FIRING
    # When and why it ended. Both are None while it fires.
    resolved_at: datetime | None = None
    ended_by: Ending | None = None
    relapses: int = 0
    # Set once it has been diagnosed: the key of the failed object that it traces to, or its own.
    root_key: str | None = None
    parent_id: int | None = None
    answer_id: int | None = None
    # The triage that stands in while a model works.
    preliminary: Verdict | None = None
    # When chat was first told of it, and since when it has been waiting for the digest instead.
    posted_at: datetime | None = None
    held_at: datetime | None = None
    # None unless its last diagnosis found nothing new, and no alert has ended since.
    steady: Steady | None = None

    @property
    def resource(self) -> str:
        """What it is about: `shop/orders-api`, or `alert://TargetDown{job="payments"}`."""
        if self.subject.kind == RULE:
            return self.subject.resource + selector(self.target)
        return self.subject.resource

    @property
    def time_to_resolve(self) -> timedelta | None:
        """How long it lasted. That is known only if a resolve ended it."""
        if self.resolved_at is None or self.ended_by is not Ending.RESOLVE:
            return None
        return self.resolved_at - self.started_at


@dataclass(frozen=True, slots=True)
class Episode:
    """One firing of one alert, however often it is sent."""

    id: int
    incident_id: int
    group_key: str
    state: str
    starts_at: datetime
    ends_at: datetime | None
    # When its sender last spoke of it. None if it was stored before that was recorded.
    heard_at: datetime | None
    longest_silence: float
    # False while only its resolve has come.
    was_firing: bool


@dataclass(frozen=True, slots=True)
class ReceivedAlert:
    """An alert from the inbox, with the lasting object that it is about."""

    alert: Alert
    subject: Ref
    target: Mapping[str, str]
    at: datetime
    # Its payload has the same alert name on another subject or target.
    has_namesakes: bool = False

    @property
    def key(self) -> str:
        """The group key of the incident that it would open."""
        return group_key(self.alert.cluster, self.subject, self.target)


def group_key(cluster: str, subject: Ref, target: Mapping[str, str] | None = None) -> str:
    """Return what the alerts of one incident share. A Deployment and its Service have one key."""
    return f"{cluster}|{subject.namespace}|{subject.resource}{selector(target or {})}"


def resource_in(key: str) -> str:
    """Return the resource in a group key, with its target."""
    return key.split("|", 2)[2]
