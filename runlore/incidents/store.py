"""Reads incidents. Only `recorder` writes them."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from runlore.db.schema import answers, episodes, from_json, incidents
from runlore.incidents.model import Incident, Status

# Enough to tell whether a false alarm has been seen before.
_EARLIER_ANSWERS = 20

_c = incidents.c
_BY_ID = incidents.select().where(_c.id == sa.bindparam("incident"))
_EARLIEST = sa.bindparam("earliest", type_=_c.started_at.type)
_LATEST = sa.bindparam("latest", type_=_c.started_at.type)
# Two incidents on one subject were kept apart by time, so only those on other subjects count.
_WITH_ROOT = incidents.select().where(
    _c.root_key == sa.bindparam("root"), _c.group_key != sa.bindparam("own_key")
)
_FIRING_WITH_ROOT = _WITH_ROOT.where(
    _c.status == Status.FIRING, _c.started_at <= _LATEST, _c.latest_start >= _EARLIEST
).order_by(_c.id)
_ENDED_WITH_ROOT = _WITH_ROOT.where(_c.resolved_at.between(_EARLIEST, _LATEST)).order_by(
    _c.resolved_at.desc(), _c.id
)
_HELD = sa.select(_c.id).where(_c.held_at < sa.bindparam("instant"))


@dataclass(frozen=True, slots=True)
class Filter:
    """Which incidents to list. An empty part lets all through."""

    # Each is in the incident's cluster, resource or title, or in the name of one of its alerts.
    words: tuple[str, ...] = ()
    is_firing: bool | None = None
    call: str = ""
    # One of its alerts has this name, and one has this `team` label.
    alertname: str = ""
    team: str = ""
    # The words may also be in its evidence.
    in_evidence: bool = False


def find(connection: sa.Connection, incident: int) -> Incident | None:
    """Return an incident, or the parent that it has joined, or None if it is not stored."""
    row = connection.execute(_BY_ID, {"incident": incident}).first()
    if row is not None and row.parent_id:
        return find(connection, row.parent_id)
    return _incident(row) if row else None


def get(connection: sa.Connection, incident: int) -> Incident:
    """Return an incident that must be stored, or the parent that it has joined."""
    found = find(connection, incident)
    if found is None:
        raise LookupError(f"incident {incident} is referred to but not stored")
    return found


def last_number(connection: sa.Connection) -> int:
    """Return the number of the newest incident, or 0."""
    return connection.scalar(sa.select(sa.func.max(_c.id))) or 0


def sharing_root(
    connection: sa.Connection, incident: Incident, window: timedelta
) -> list[Incident]:
    """Return the others that fire with its root, and began or grew within `window` of its start."""
    span = {"earliest": incident.started_at - window, "latest": incident.started_at + window}
    values = span | {"root": incident.root_key, "own_key": incident.group_key}
    return [_incident(row) for row in connection.execute(_FIRING_WITH_ROOT, values)]


def ended_with_root(
    connection: sa.Connection, incident: Incident, window: timedelta
) -> list[Incident]:
    """Return the others with its root that ended within `window` before it, the latest first."""
    span = {"earliest": incident.started_at - window, "latest": incident.started_at}
    values = span | {"root": incident.root_key, "own_key": incident.group_key}
    return [_incident(row) for row in connection.execute(_ENDED_WITH_ROOT, values)]


def parents_of(connection: sa.Connection, numbers: Collection[int]) -> set[int]:
    """Return the incidents that any of these have been merged into."""
    joined = sa.select(_c.parent_id).where(_c.id.in_(numbers), _c.parent_id.is_not(None))
    return set(connection.scalars(joined))


def joined_to(connection: sa.Connection, parent: int) -> list[int]:
    """Return the numbers of the incidents that were merged into this one."""
    return list(connection.scalars(sa.select(_c.id).where(_c.parent_id == parent)))


def children_of(connection: sa.Connection, parent: int, keys: Collection[str]) -> list[Incident]:
    """Return, for each of these group keys, the latest incident that was merged into the parent."""
    query = incidents.select().where(_c.group_key.in_(keys), _c.parent_id == parent).order_by(_c.id)
    latest = {row.group_key: _incident(row) for row in connection.execute(query)}
    return list(latest.values())


def before(connection: sa.Connection, incident: Incident) -> Incident | None:
    """Return the incident on the same subject that had ended last when this one began."""
    earlier = (_c.group_key == incident.group_key, _c.resolved_at <= incident.started_at)
    query = incidents.select().where(*earlier, _c.id != incident.id)
    row = connection.execute(query.order_by(_c.resolved_at.desc()).limit(1)).first()
    return _incident(row) if row else None


def earlier_answers(connection: sa.Connection, incident: Incident, since: datetime) -> list[int]:
    """Return the answers of the subject's last few other incidents, the newest first."""
    theirs = (_c.group_key == incident.group_key, _c.id < incident.id, _c.started_at >= since)
    query = sa.select(_c.answer_id).where(*theirs, _c.answer_id.is_not(None))
    return list(connection.scalars(query.order_by(_c.id.desc()).limit(_EARLIER_ANSWERS)))


def held_before(connection: sa.Connection, instant: datetime) -> list[int]:
    """Return the incidents that have been waiting for the digest since before this time."""
    return sorted(connection.scalars(_HELD, {"instant": instant}))


def newest(
    connection: sa.Connection, limit: int, offset: int, only: Filter | None = None
) -> tuple[list[Incident], int]:
    """Return one page of incidents, and how many there are in all."""
    only = only or Filter()
    own, total = matching(only), count(connection, only)
    limit, offset = min(limit, total), min(offset, total)  # either may be past 32 bits
    page = incidents.select().where(own).order_by(_c.id.desc()).limit(limit).offset(offset)
    return [_incident(row) for row in connection.execute(page)], total


def count(connection: sa.Connection, only: Filter) -> int:
    """Count the incidents that a filter lets through."""
    query = sa.select(sa.func.count()).select_from(incidents).where(matching(only))
    return connection.scalar(query) or 0


def alert_label(name: str) -> sa.ColumnElement[str]:
    """Return the expression for a label of an episode's alert."""
    value: sa.ColumnElement[str] = episodes.c.alert["labels", name].as_string()
    return value


def matching(only: Filter) -> sa.ColumnElement[bool]:
    """Return the condition for incidents that pass a filter, and have not joined a parent."""

    def has_alert(condition: sa.ColumnElement[bool]) -> sa.Exists:
        return sa.exists().where(episodes.c.incident_id == _c.id, condition)

    def of_verdict(key: str) -> sa.ScalarSelect[Any]:
        value = answers.c.verdict[key].as_string()
        return sa.select(value).where(answers.c.id == _c.answer_id).scalar_subquery()

    texts = [_c.group_key, _c.root_key, of_verdict("title")]
    if only.in_evidence:
        texts += [of_verdict("causes"), of_verdict("evidence")]
    wanted: list[sa.ColumnElement[bool]] = [_c.parent_id.is_(None)]
    for word in only.words:
        in_name = has_alert(alert_label("alertname").icontains(word, autoescape=True))
        wanted.append(sa.or_(*(text.icontains(word, autoescape=True) for text in texts), in_name))
    for name, value in (("alertname", only.alertname), ("team", only.team)):
        if value:
            wanted.append(has_alert(alert_label(name) == value))
    if only.is_firing is not None:
        wanted.append(_c.resolved_at.is_(None) if only.is_firing else _c.resolved_at.is_not(None))
    if only.call:
        wanted.append(of_verdict("verdict") == only.call)
    return sa.and_(*wanted)


def _incident(row: sa.Row[*tuple[Any, ...]]) -> Incident:
    return from_json(Incident, dict(row._mapping))
