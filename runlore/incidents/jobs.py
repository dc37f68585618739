"""Jobs: work that is due on an incident, and the queue that runs it.

The most severe job is claimed first, then that of an incident with no answer yet, then the oldest.
All workers share one processor, so no less severe job starts while a critical alert has its head
start, in the inbox and then as a new incident. An incident has one job running at a time. A handler
ends its job with `finish`, in the transaction that stores its result, and writes nothing if the
claim has been lost.
"""

import secrets
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
import structlog

from runlore.alerts.model import CRITICAL
from runlore.db.schema import answers, from_json, inbox, jobs, to_json
from runlore.evidence.model import Observation
from runlore.runtime.context import Context
from runlore.runtime.queue import MAX_ATTEMPTS, Failure, Queue
from runlore.util.errors import RunLoreError

log = structlog.get_logger()

# A job that has been cut off this often may be what kills the process.
_MAX_INTERRUPTIONS = 2 * MAX_ATTEMPTS

# How long less severe jobs wait for a new critical incident's answer. A recall takes far less.
_HEAD_START = timedelta(seconds=2)

_c = jobs.c
_WAITING = (
    sa.select(_c.id, _c.priority, _c.due_at)
    .where(
        _c.incident_id == sa.bindparam("incident"),
        _c.kind == sa.bindparam("kind"),
        _c.claim.is_(None),
    )
    .order_by(_c.id)
)
_NOW = sa.bindparam("now", type_=_c.due_at.type)
_other = jobs.alias().c
_INCIDENT_IS_FREE = ~sa.exists().where(
    _other.incident_id == _c.incident_id, _other.claimed_until > _NOW
)
_IS_ANSWERED = sa.exists().where(answers.c.incident_id == _c.incident_id)
_CLAIM = (
    jobs.update()
    .where(_c.id == sa.bindparam("job"))
    .values(attempts=_c.attempts + 1)
    .returning(jobs)
)
_IS_HELD = (_c.id == sa.bindparam("job")) & (_c.claim == sa.bindparam("token"))
_HELD = sa.select(_c.id).where(_IS_HELD)
_UPDATE = jobs.update().where(_IS_HELD)
_FINISH = jobs.delete().where(_IS_HELD)
_CANCEL = jobs.delete().where(
    _c.incident_id == sa.bindparam("incident"), _c.kind.in_(sa.bindparam("kinds", expanding=True))
)
_UNCLAIMED = {"claim": None, "claimed_until": None}


class JobKind(StrEnum):
    """What a job is to do. The values are stored."""

    # Collect evidence, then recall or triage.
    DIAGNOSE = "look"
    # Ask a model.
    INVESTIGATE = "investigate"
    # Check an incident that still fires.
    DEADLINE = "settle"
    # Consider the answer for the catalog.
    CURATE = "curate"


# The kinds that lead to a verdict.
ANSWERING = (JobKind.DIAGNOSE, JobKind.INVESTIGATE)

_LATELY = sa.bindparam("lately", type_=_c.due_at.type)
_CRITICAL_IS_IN_THE_INBOX = sa.exists().where(
    inbox.c.priority == CRITICAL,
    inbox.c.due_at.is_(None),
    inbox.c.received_at > _LATELY,
    inbox.c.received_at <= _NOW,
)
_CRITICAL_HAS_A_HEAD_START = _CRITICAL_IS_IN_THE_INBOX | sa.exists().where(
    _other.kind == JobKind.DIAGNOSE,
    _other.priority == CRITICAL,
    _other.due_at > _LATELY,
    _other.due_at <= _NOW,
    ~sa.exists().where(answers.c.incident_id == _other.incident_id),
)


@dataclass(frozen=True, slots=True)
class Job:
    """A job that this process has claimed."""

    id: int
    incident_id: int
    kind: JobKind
    attempts: int
    claim: str
    # As it is stored, so that evidence which cannot be read fails this job and no other.
    document: Any
    due_at: datetime

    @property
    def observation(self) -> Observation | None:
        """The evidence that an investigation starts from, unless it cannot be read."""
        try:
            return from_json(Observation, self.document) if self.document else None
        except ValueError:
            return None


@dataclass(frozen=True, slots=True)
class JobHandlers:
    """Who does each kind of job."""

    by_kind: Mapping[JobKind, Callable[[Job], Awaitable[None]]]
    # Ends an answering job that keeps failing, with a verdict that gives the reason.
    give_up: Callable[[Job, str], Awaitable[None]]


class JobQueue(Queue[Job]):
    """The jobs of some kinds."""

    name = "jobs"
    claim_length = timedelta(seconds=12)
    # No job is claimed while the database is down, so one that keeps meeting outages causes them.
    attempts_in_outage = _MAX_INTERRUPTIONS

    def __init__(
        self,
        context: Context,
        handlers: JobHandlers,
        kinds: Collection[JobKind],
        workers: int = 1,
        *,
        newest_critical: bool = False,
        incidents: Collection[int] | None = None,
    ) -> None:
        """With `incidents`, it takes only their jobs, and waits for no debounce.

        With `newest_critical`, it takes only critical jobs, and the newest first.
        """
        super().__init__(context, workers)
        self._handlers = handlers
        query = sa.select(_c.id).where(_c.kind.in_(kinds), _INCIDENT_IS_FREE)
        is_due = _c.due_at <= _NOW
        if incidents is not None:
            is_debounced = (_c.kind == JobKind.DIAGNOSE) & (_c.attempts == 0) & _c.error.is_(None)
            query, is_due = query.where(_c.incident_id.in_(incidents)), is_due | is_debounced
        else:
            query = query.where((_c.priority == CRITICAL) | ~_CRITICAL_HAS_A_HEAD_START)
        if newest_critical:
            query = query.where(_c.priority == CRITICAL)
        by_age = _c.id.desc() if newest_critical else _c.id
        self._any_due = query.where(is_due).limit(1)
        self._next_due = self._any_due.order_by(_c.priority, _IS_ANSWERED, by_age)

    def is_due(self, connection: sa.Connection, now: datetime) -> bool:
        return connection.scalar(self._any_due, _times(now)) is not None

    def claim(self, connection: sa.Connection, now: datetime, until: datetime) -> Job | None:
        number = connection.scalar(self._next_due, _times(now))
        if number is None:
            return None
        values = {"job": number, "claim": secrets.token_hex(8), "claimed_until": until}
        row = connection.execute(_CLAIM, values).one()
        kind = JobKind(row.kind)
        claimed = (row.attempts, row.claim, row.observation, row.due_at)
        return Job(row.id, row.incident_id, kind, *claimed)

    def renew(self, connection: sa.Connection, item: Job, until: datetime) -> None:
        _update(connection, item, claimed_until=until)

    async def handle(self, item: Job) -> None:
        if item.attempts > _MAX_INTERRUPTIONS:
            raise RunLoreError("it was interrupted again and again")
        await self._handlers.by_kind[item.kind](item)

    def retry(self, connection: sa.Connection, item: Job, failure: Failure) -> None:
        _update(connection, item, **_UNCLAIMED, due_at=failure.retry_at)

    def release(self, connection: sa.Connection, item: Job) -> None:
        _update(connection, item, **_UNCLAIMED, attempts=item.attempts - 1)

    async def set_aside(self, item: Job, failure: Failure) -> None:
        """Give the incident a verdict all the same. Keep only what cannot end that way."""
        if item.kind in ANSWERING:
            try:
                await self._handlers.give_up(item, failure.reason)
            except Exception:  # the job is then kept
                log.exception("no verdict could be given", incident=item.incident_id)
            else:
                return
        values = {"due_at": failure.retry_at, "attempts": 0, "error": failure.reason}
        await self.context.database.write(_update, item, **_UNCLAIMED, **values)


def schedule(
    connection: sa.Connection,
    incident: int,
    kind: JobKind,
    priority: int,
    due: datetime,
    observation: Observation | None = None,
) -> None:
    """Add a job. If one of this kind is already waiting, bring that forward instead."""
    waiting = connection.execute(_WAITING, {"incident": incident, "kind": kind}).first()
    document = to_json(observation) if observation else None
    row = {"priority": priority, "due_at": due, "observation": document}
    if waiting is None:
        row |= {"incident_id": incident, "kind": kind, "attempts": 0}
        connection.execute(jobs.insert(), row)
    elif priority < waiting.priority or due < waiting.due_at or observation:
        row |= {"priority": min(priority, waiting.priority), "due_at": min(due, waiting.due_at)}
        connection.execute(jobs.update().where(_c.id == waiting.id).values(row))


def with_job(connection: sa.Connection, kind: JobKind, incidents: Collection[int]) -> set[int]:
    """Return those of these incidents that `count` would find a job of this kind for."""
    query = sa.select(_c.incident_id).where(
        _c.incident_id.in_(incidents), _c.kind == kind, _c.error.is_(None)
    )
    return set(connection.scalars(query))


def due_times(
    connection: sa.Connection, kind: JobKind, incidents: Collection[int]
) -> dict[int, datetime]:
    """Return when each of these incidents' waiting job of this kind is due, if it has one."""
    query = sa.select(_c.incident_id, _c.due_at).where(
        _c.incident_id.in_(incidents), _c.kind == kind, _c.claim.is_(None)
    )
    return {row.incident_id: row.due_at for row in connection.execute(query)}


def raise_priority(connection: sa.Connection, incident: int, priority: int) -> None:
    """Give an incident's jobs this priority, where theirs is less severe."""
    less_severe = jobs.update().where(_c.incident_id == incident, _c.priority > priority)
    connection.execute(less_severe.values(priority=priority))


def is_held(connection: sa.Connection, job: Job) -> bool:
    """Return whether the claim on this job still stands."""
    return connection.scalar(_HELD, _claim_on(job)) is not None


def finish(connection: sa.Connection, job: Job) -> bool:
    """Delete a job. Return False if its claim was lost, and then the caller must write nothing."""
    return bool(connection.execute(_FINISH, _claim_on(job)).rowcount)


def cancel(connection: sa.Connection, incident: int, *kinds: JobKind) -> None:
    """Delete an incident's jobs of these kinds, or all of its jobs if none is named."""
    connection.execute(_CANCEL, {"incident": incident, "kinds": list(kinds or JobKind)})


def count(
    connection: sa.Connection, *kinds: JobKind, incidents: Collection[int] | None = None
) -> int:
    """Count the jobs that are waiting or running, without those that are set aside."""
    query = sa.select(sa.func.count()).where(_c.kind.in_(kinds), _c.error.is_(None))
    if incidents is not None:
        query = query.where(_c.incident_id.in_(incidents))
    return connection.scalar(query) or 0


def has_unanswered(connection: sa.Connection, now: datetime) -> bool:
    """Return whether any incident's first diagnosis is due or under way."""
    query = sa.select(_c.id).where(
        _c.kind == JobKind.DIAGNOSE, _c.due_at <= now, _c.error.is_(None), ~_IS_ANSWERED
    )
    return connection.scalar(query.limit(1)) is not None


def _times(now: datetime) -> dict[str, datetime]:
    return {"now": now, "lately": now - _HEAD_START}


def _update(connection: sa.Connection, job: Job, /, **values: object) -> None:
    connection.execute(_UPDATE, _claim_on(job) | values)


def _claim_on(job: Job) -> dict[str, object]:
    return {"job": job.id, "token": job.claim}
