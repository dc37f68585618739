"""Stores alerts that are acknowledged but not yet part of an incident.

An alert that cannot be admitted gets a row of its own, with the error and a time to try again.
It is never dropped, and the others do not wait for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from runlore.alerts.model import CRITICAL, STATE_TRIGGERS, Alert
from runlore.db import notes
from runlore.db.schema import from_json, inbox

# A row is read whole, and takes the priority of its most severe alert.
_ALERTS_PER_ROW = 100

_c = inbox.c
_IS_DUE = _c.due_at.is_(None) | (_c.due_at <= sa.bindparam("now"))
_ANY_DUE = sa.select(_c.id).where(_IS_DUE).limit(1)
_MOST_SEVERE = sa.select(sa.func.min(_c.priority)).where(_IS_DUE).scalar_subquery()
_LEAST_SEVERE = sa.select(sa.func.max(_c.priority)).where(_c.due_at.is_(None))
_WAITING = (
    sa.select(_c.id)
    .where(_IS_DUE, _c.priority == _MOST_SEVERE)
    .order_by(_c.id)
    .limit(sa.bindparam("rows"))
)
_FIRST_RETRY = sa.select(sa.func.min(_c.id)).where(
    _c.due_at <= sa.bindparam("now"), _c.priority == _MOST_SEVERE
)
_LAST_CRITICAL = sa.select(sa.func.max(_c.id)).where(_c.priority == CRITICAL, _c.due_at.is_(None))
_INSERT = inbox.insert().returning(_c.id)
_REMOVE = inbox.delete().where(_c.id == sa.bindparam("row"))
_BY_ID = inbox.select().where(_c.id == sa.bindparam("row"))

_HEARTBEAT = ("health", "heartbeat")


@dataclass(frozen=True, slots=True)
class InboxRow:
    """Some alerts of one payload."""

    id: int
    received_at: datetime
    # The alerts as they are stored, so that one which cannot be read spoils no other.
    documents: list[Any]
    # How often admitting it has failed.
    failures: int = 0

    @property
    def alerts(self) -> list[Alert]:
        return from_json(list[Alert], self.documents)


def add(connection: sa.Connection, payloads: Sequence[Sequence[Alert]], now: datetime) -> None:
    """Store the alerts of these payloads.

    A recovery that came before its own failure would end nothing, and be lost. So a row with one
    takes the lowest priority of those that wait, and overtakes none of them.
    """
    rows = [
        _columns(alerts[start : start + _ALERTS_PER_ROW], now)
        for alerts in payloads
        for start in range(0, len(alerts), _ALERTS_PER_ROW)
    ]
    if any(_has_recovery(row["alerts"]) for row in rows):
        lowest = connection.scalar(_LEAST_SEVERE) or CRITICAL
        for row in rows:
            lowest = max(lowest, row["priority"])
            if _has_recovery(row["alerts"]):
                row["priority"] = lowest
    if rows:
        connection.execute(inbox.insert(), rows)


def add_reserved(
    connection: sa.Connection, alerts: Sequence[Alert], now: datetime, until: datetime
) -> InboxRow:
    """Store alerts that the caller will admit itself. Others leave them alone until that time."""
    number = connection.execute(_INSERT, _columns(alerts, now) | {"due_at": until}).scalar_one()
    return _read(connection, number)


def has_due(connection: sa.Connection, now: datetime) -> bool:
    """Return whether any alert is waiting to be admitted."""
    return connection.scalar(_ANY_DUE, {"now": now}) is not None


def peek(connection: sa.Connection, now: datetime, rows: int, alerts: int) -> list[InboxRow]:
    """Return the oldest of the most severe rows, up to so many rows or so many alerts.

    A row that is due to be tried again comes alone. If the newest critical row is not among the
    others, it goes ahead of them, so that it does not wait for a whole flood.
    """
    retry = connection.scalar(_FIRST_RETRY, {"now": now})
    if retry is not None:
        return [_read(connection, retry)]
    found = []
    for number in connection.scalars(_WAITING, {"now": now, "rows": rows}).all():
        found.append(_read(connection, number))
        alerts -= len(found[-1].documents)
        if alerts <= 0:
            break
    last_critical = connection.scalar(_LAST_CRITICAL) or 0
    if found and last_critical > found[-1].id:
        newest = _read(connection, last_critical)
        if _may_overtake(newest):
            return [newest, *found]
    return found


def split(connection: sa.Connection, row: InboxRow, now: datetime) -> None:
    """Give each alert of a row a row of its own, which is due to be tried alone."""
    stored = connection.execute(_BY_ID, {"row": row.id}).first()
    if stored is None:
        return
    remove(connection, row.id)
    shared = {"received_at": stored.received_at, "priority": stored.priority, "due_at": now}
    for document in row.documents:
        connection.execute(inbox.insert(), shared | {"alerts": [document]})


def postpone(connection: sa.Connection, row: InboxRow, error: str, due: datetime) -> None:
    """Record that admitting this row has failed once more."""
    change = inbox.update().where(_c.id == row.id)
    connection.execute(change.values(attempts=row.failures + 1, error=error, due_at=due))


def remove(connection: sa.Connection, number: int) -> bool:
    """Remove a row. Return False if another process has taken it."""
    return bool(connection.execute(_REMOVE, {"row": number}).rowcount)


def _has_recovery(alerts: Sequence[Alert]) -> bool:
    return any(not alert.firing and alert.trigger in STATE_TRIGGERS for alert in alerts)


def _may_overtake(row: InboxRow) -> bool:
    try:
        return all(alert.is_order_independent for alert in row.alerts)
    except ValueError:  # it fails in its own turn
        return False


def _read(connection: sa.Connection, number: int) -> InboxRow:
    row = connection.execute(_BY_ID, {"row": number}).one()
    documents = row.alerts if isinstance(row.alerts, list) else [row.alerts]
    return InboxRow(row.id, row.received_at, documents, row.attempts or 0)


def _columns(alerts: Sequence[Alert], received: datetime) -> dict[str, Any]:
    priority = min(alert.priority for alert in alerts)
    return {"received_at": received, "priority": priority, "alerts": list(alerts)}


def note_heartbeat(connection: sa.Connection, received: datetime) -> None:
    """Record that Alertmanager's Watchdog alert came, which proves that alerts get through."""
    if received.timestamp() > last_heartbeat(connection):
        notes.put(connection, *_HEARTBEAT, {"at": received.timestamp()})


def last_heartbeat(connection: sa.Connection) -> float:
    """Return when the last Watchdog came, in seconds since 1970, or 0 if none has."""
    note = notes.get(connection, *_HEARTBEAT)
    return float(note["at"]) if note else 0.0
