"""Alerts that are acknowledged but not yet part of an incident."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from runlore.domain.alerts import CRITICAL, Alert
from runlore.store.schema import from_json, inbox

# A row is read whole, and takes the priority of its gravest alert.
_ALERTS_PER_ROW = 100
_GRAVEST = inbox.c.priority == sa.select(sa.func.min(inbox.c.priority)).scalar_subquery()
_WAITING = (
    sa.select(inbox.c.id)
    .where(_GRAVEST, inbox.c.priority <= sa.bindparam("least"))
    .order_by(inbox.c.id)
    .limit(sa.bindparam("rows"))
)
_LAST_CRITICAL = sa.select(sa.func.max(inbox.c.id)).where(inbox.c.priority == CRITICAL)
_REMOVE = inbox.delete().where(inbox.c.id == sa.bindparam("row"))
_BY_ID = inbox.select().where(inbox.c.id == sa.bindparam("row"))


@dataclass(frozen=True, slots=True)
class Parcel:
    id: int
    received_at: datetime
    alerts: list[Alert]


def add(connection: sa.Connection, payloads: Sequence[Sequence[Alert]], now: datetime) -> None:
    parts = (
        alerts[start : start + _ALERTS_PER_ROW]
        for alerts in payloads
        for start in range(0, len(alerts), _ALERTS_PER_ROW)
    )
    if rows := [_row(part, now) for part in parts]:
        connection.execute(inbox.insert(), rows)


def peek(connection: sa.Connection, rows: int, alerts: int, least: int) -> list[Parcel]:
    """The oldest of the gravest, until there are so many rows or so many alerts.

    None that is milder than `least`. If the newest critical one is not among them, it goes first,
    so that it does not wait for a whole flood.
    """
    parcels = []
    for number in connection.scalars(_WAITING, {"rows": rows, "least": least}).all():
        parcels.append(_parcel(connection, number))
        if (alerts := alerts - len(parcels[-1].alerts)) <= 0:
            break
    if parcels and (last := connection.scalar(_LAST_CRITICAL) or 0) > parcels[-1].id:
        newest = _parcel(connection, last)
        return [newest, *parcels] if all(a.is_plain for a in newest.alerts) else parcels
    return parcels


def put_back(connection: sa.Connection, alerts: Sequence[Alert], received: datetime) -> int:
    """What is left of a removed row, under a new number, since others may have read the old."""
    row: int = connection.execute(
        inbox.insert().returning(inbox.c.id), _row(alerts, received)
    ).scalar_one()
    return row


def remove(connection: sa.Connection, parcel: int) -> bool:
    """False if another process has taken it."""
    return bool(connection.execute(_REMOVE, {"row": parcel}).rowcount)


def _parcel(connection: sa.Connection, number: int) -> Parcel:
    row = connection.execute(_BY_ID, {"row": number}).one()
    return Parcel(row.id, row.received_at, from_json(list[Alert], row.alerts))


def _row(alerts: Sequence[Alert], received: datetime) -> dict[str, object]:
    priority = min(alert.priority for alert in alerts)
    return {"received_at": received, "priority": priority, "alerts": [*alerts]}
