"""Stores offers, in a table that is also their queue.

An offer with work ahead has a time at which that work is due. A worker claims it by putting that
time off, so the offer falls due again by itself if the worker is killed.
"""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
import structlog
from pydantic import ValidationError

from runlore.actions.model import Offer, Stage
from runlore.db.schema import from_json, offers, to_json

log = structlog.get_logger()

_c = offers.c
# An offer that cannot be read is put off for this long. A replica of a later version may read it.
_UNREADABLE_WAITS = timedelta(minutes=10)


def add(connection: sa.Connection, offer: Offer) -> None:
    """Store a new offer, which is due at once."""
    row = {"token": offer.token, "incident_id": offer.incident}
    connection.execute(offers.insert(), row | _values(offer, offer.made_at))


def find(connection: sa.Connection, token: str) -> Offer | None:
    """Return the offer with this token, or None if there is none that can be read."""
    stored = connection.scalar(sa.select(_c.offer).where(_c.token == token))
    return _read(stored) if stored else None


def of_incident(connection: sa.Connection, incident: int) -> list[Offer]:
    """Return an incident's offers that can be read, oldest first."""
    query = sa.select(_c.offer).where(_c.incident_id == incident).order_by(_c.id)
    return [offer for offer in map(_read, connection.scalars(query)) if offer]


def save(connection: sa.Connection, offer: Offer, due: datetime | None) -> None:
    """Store an offer and end any claim on it. `due` is None if it has no work ahead."""
    _update(connection, replace(offer, turn=offer.turn + 1, attempts=0), due)


def save_claimed(connection: sa.Connection, offer: Offer, until: datetime) -> None:
    """Store an offer, and keep the claim on it until that time."""
    _update(connection, offer, until)


def remove(connection: sa.Connection, offer: Offer) -> None:
    """Delete an offer."""
    connection.execute(offers.delete().where(_c.token == offer.token))


def has_due(connection: sa.Connection, now: datetime) -> bool:
    """Return whether any offer has work that is due."""
    return connection.scalar(sa.select(_c.id).where(_c.due_at <= now).limit(1)) is not None


def claim(connection: sa.Connection, now: datetime, until: datetime) -> Offer | None:
    """Claim the next offer that is due. One that a person has approved goes first."""
    approved_first = sa.case((_c.stage == Stage.APPROVED, 0), else_=1)
    due = sa.select(_c.id, _c.offer).where(_c.due_at <= now)
    row = connection.execute(due.order_by(approved_first, _c.due_at, _c.id).limit(1)).first()
    if row is None:
        return None
    offer = _read(row.offer)
    if offer is None:
        log.error("an offered fix cannot be read, and is set aside", row=row.id)
        put_off = offers.update().where(_c.id == row.id).values(due_at=now + _UNREADABLE_WAITS)
        connection.execute(put_off)
        return None
    claimed = replace(offer, turn=offer.turn + 1, attempts=offer.attempts + 1)
    save_claimed(connection, claimed, until)
    return claimed


def is_held(connection: sa.Connection, offer: Offer) -> bool:
    """Return whether the claim that gave this copy of the offer still stands."""
    stored = find(connection, offer.token)
    return stored is not None and stored.turn == offer.turn


def postpone(connection: sa.Connection, offer: Offer, due: datetime) -> None:
    """Change only when a claimed offer is next due, if the claim still stands."""
    if is_held(connection, offer):
        connection.execute(offers.update().where(_c.token == offer.token).values(due_at=due))


def recheck(connection: sa.Connection, incident: int, now: datetime) -> None:
    """Make an incident's waiting offers due, since a change to it may end or renew them."""
    is_waiting = _c.stage.in_((Stage.OPEN, Stage.EXPIRED, Stage.WATCHING))
    waiting = offers.update().where(_c.incident_id == incident, is_waiting)
    connection.execute(waiting.values(due_at=now))


def _read(stored: Any) -> Offer | None:
    try:
        return from_json(Offer, stored)
    except ValidationError:
        return None


def _update(connection: sa.Connection, offer: Offer, due: datetime | None) -> None:
    connection.execute(offers.update().where(_c.token == offer.token).values(_values(offer, due)))


def _values(offer: Offer, due: datetime | None) -> dict[str, object]:
    return {"stage": offer.stage, "due_at": due, "offer": to_json(offer)}
