"""The outbox: messages that must still reach a chat, a program, the forge or another feature.

A message is stored in the transaction that made it true, and deleted once it has been delivered.
One incident's messages to one destination leave in order. Each destination has its own queue, so a
dead one delays no other.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

import sqlalchemy as sa
import structlog
from pydantic import BaseModel, ConfigDict

from runlore.db import notes
from runlore.db.schema import TOP_PRIORITY, from_json, incidents, outbox, to_json
from runlore.runtime.context import Context
from runlore.runtime.queue import Failure, Queue
from runlore.util.errors import DeclinedError, RunLoreError

log = structlog.get_logger()

# What is about no one incident, such as a digest, is filed under this number or a lower one.
NO_INCIDENT = 0

_c = outbox.c
# These run after every commit or for every message, so they are built once.
_IS_FOR_DESTINATION = _c.destination == sa.bindparam("destination")
_FIRST_OF_EACH_INCIDENT = (
    sa.select(sa.func.min(_c.id))
    .where(_IS_FOR_DESTINATION, ~_c.is_set_aside)
    .group_by(_c.incident_id)
)
_IS_ITS_TURN = _c.id.in_(_FIRST_OF_EACH_INCIDENT) | _c.is_set_aside
_IS_URGENT = (_c.attempts == 0) & sa.exists().where(
    incidents.c.id == _c.incident_id, incidents.c.priority == TOP_PRIORITY
)
_NEXT_DUE = (
    sa.select(_c.id)
    .where(_IS_FOR_DESTINATION, _IS_ITS_TURN, _c.due_at <= sa.bindparam("now"))
    # Then the longest due, so that a few messages which keep timing out cannot starve the rest.
    .order_by(_IS_URGENT.desc(), _c.due_at, _c.id)
    .limit(1)
)
_BY_KEY = sa.select(_c.id).where(_IS_FOR_DESTINATION, _c.key == sa.bindparam("key"))
# Without its error, `retry_now` leaves it alone while it is being sent.
_CLAIM = (
    outbox.update()
    .where(_c.id == sa.bindparam("row"))
    .values(attempts=_c.attempts + 1, error=None)
    .returning(outbox)
)

M = TypeVar("M")


class Message(BaseModel):
    """What a feature puts in the outbox. Its fields tell one type of message from another."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


@dataclass(frozen=True, slots=True)
class Envelope:
    """A row of the outbox."""

    id: int
    # The same on every attempt, so that a receiver can tell a repeat.
    key: str
    incident_id: int
    # Set if it brings this answer to people.
    answer_id: int | None
    # The message as it is stored, so that one which cannot be read fails alone.
    payload: dict[str, Any]
    created_at: datetime
    attempts: int
    # How many earlier attempts failed for a reason other than an outage.
    refusals: int = 0


class Outbox(Queue[Envelope], Generic[M]):
    """The queue of one destination. It hands each message to `send`, until that succeeds."""

    name = "outbox"
    claim_length = timedelta(seconds=15)
    # Whatever a destination says, it may say otherwise once someone has mended it.
    outages = (RunLoreError,)

    def __init__(
        self,
        context: Context,
        destination: str,
        message_type: Any,
        send: Callable[[M, Envelope], Awaitable[None]],
    ) -> None:
        """`message_type` is the class of the destination's messages, or a union of classes."""
        super().__init__(context)
        self.destination = destination
        self._message_type = message_type
        self._send = send
        context.metrics.expect_destination(destination)

    def is_due(self, connection: sa.Connection, now: datetime) -> bool:
        return next_due(connection, self.destination, now) is not None

    def claim(self, connection: sa.Connection, now: datetime, until: datetime) -> Envelope | None:
        return claim(connection, self.destination, now, until)

    def renew(self, connection: sa.Connection, item: Envelope, until: datetime) -> None:
        connection.execute(outbox.update().where(_is_held(item)).values(due_at=until))

    async def handle(self, item: Envelope) -> None:
        await self._send(from_json(self._message_type, item.payload), item)
        await self.context.database.write(self.finish, item)
        self.context.metrics.deliveries.labels(self.destination, "sent").inc()

    def finish(self, connection: sa.Connection, envelope: Envelope) -> bool:
        """Delete a message that has been delivered. Return False if another process already has."""
        return remove(connection, envelope.id)

    def retry(self, connection: sa.Connection, item: Envelope, failure: Failure) -> None:
        about = {"destination": self.destination, "key": item.key, "reason": failure.reason}
        due = self.next_attempt(connection, item, failure)
        if due is None:
            log.error("delivery given up", **about)
            self.context.metrics.deliveries.labels(self.destination, "given_up").inc()
            remove(connection, item.id)
        else:
            wait = round((due - self.context.clock()).total_seconds())
            log.warning("delivery failed; it will be tried again", **about, in_seconds=wait)
            self.context.metrics.deliveries.labels(self.destination, "failed").inc()
            refusals = item.refusals + 1 if is_refusal(failure) else item.refusals
            change = outbox.update().where(_is_held(item))
            connection.execute(change.values(due_at=due, error=failure.reason, refusals=refusals))

    def next_attempt(
        self, connection: sa.Connection, envelope: Envelope, failure: Failure
    ) -> datetime | None:
        """Return when to try a failed message again, or None to drop it. This one drops nothing."""
        return failure.retry_at


def add(
    connection: sa.Connection,
    destination: str,
    key: str,
    incident: int,
    message: Message,
    now: datetime,
    answer: int | None = None,
) -> None:
    """Store a message, unless one with this key is already waiting for the destination."""
    if connection.scalar(_BY_KEY, {"destination": destination, "key": key}):
        return
    row = {
        "destination": destination,
        "key": key,
        "incident_id": incident,
        "answer_id": answer,
        "payload": to_json(message),
        "created_at": now,
        "due_at": now,
        "attempts": 0,
    }
    connection.execute(outbox.insert(), row)


def next_due(connection: sa.Connection, destination: str, now: datetime) -> int | None:
    """Return the row that is to be sent next. Critical incidents go first."""
    number: int | None = connection.scalar(_NEXT_DUE, {"destination": destination, "now": now})
    return number


def claim(
    connection: sa.Connection, destination: str, now: datetime, until: datetime
) -> Envelope | None:
    """Take the next message, by making it due only at `until`."""
    number = next_due(connection, destination, now)
    if number is None:
        return None
    row = connection.execute(_CLAIM, {"row": number, "due_at": until}).one()
    return from_json(Envelope, dict(row._mapping))


def has_later(connection: sa.Connection, destination: str, envelope: Envelope, field: str) -> bool:
    """Return whether a later message about the same incident is waiting, and has this field."""
    later = sa.select(_c.payload).where(
        _c.destination == destination, _c.incident_id == envelope.incident_id, _c.id > envelope.id
    )
    return any(field in payload for payload in connection.scalars(later))


def is_refusal(failure: Failure) -> bool:
    """Return whether the message itself is at fault: it was declined, or RunLore failed on it."""
    return isinstance(failure.error, DeclinedError) or not failure.is_outage


def stop_waiting_for(connection: sa.Connection, envelope: Envelope) -> None:
    """Let later messages leave without this one, which is still tried."""
    connection.execute(outbox.update().where(_is_held(envelope)).values(is_set_aside=True))


def retry_now(connection: sa.Connection, destination: str, incident: int, now: datetime) -> None:
    """Make an incident's failed messages due at once, and forget their errors."""
    failed = (_c.destination == destination, _c.incident_id == incident, _c.error.is_not(None))
    connection.execute(outbox.update().where(*failed).values(due_at=now, error=None))


def remove(connection: sa.Connection, row: int) -> bool:
    """Delete a message, and return whether it was still there."""
    return bool(connection.execute(outbox.delete().where(_c.id == row)).rowcount)


def is_first_reply(connection: sa.Connection, envelope: Envelope) -> bool:
    """Return whether this message is yet to be replied to, and note that it now is.

    A process may be killed after it has replied, and before the message is deleted.
    """
    incident = envelope.incident_id if envelope.incident_id > NO_INCIDENT else None
    return notes.is_first(connection, "replies", envelope.key, incident)


def has_tried(connection: sa.Connection, destination: str) -> bool:
    """Return whether a message is being sent, or may have arrived without our hearing so."""
    tried = sa.exists().where(_c.destination == destination, _c.attempts > 0)
    return bool(connection.scalar(sa.select(tried)))


def last_error(connection: sa.Connection, destination: str, incident: int) -> str | None:
    """Return why the incident's messages to this destination are held up, if they are."""
    failed = (_c.destination == destination, _c.incident_id == incident, _c.error.is_not(None))
    first = sa.select(_c.error).where(*failed).order_by(_c.id).limit(1)
    error: str | None = connection.scalar(first)
    return error


def _is_held(envelope: Envelope) -> sa.ColumnElement[bool]:
    """Each claim counts an attempt, so a worker that has lost its claim matches no row."""
    return (_c.id == envelope.id) & (_c.attempts == envelope.attempts)
