"""Incidents. One that has joined a parent is only a pointer to it."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from runlore.domain.refs import Ref
from runlore.domain.verdict import Verdict
from runlore.store.episodes import QUESTION_ROUTE, State
from runlore.store.schema import answers, episodes, from_json, incidents, to_json

_c = incidents.c
_BY_ID = incidents.select().where(_c.id == sa.bindparam("incident"))
_UPDATE = incidents.update().where(_c.id == sa.bindparam("incident"))
_HELD = sa.select(_c.id).where(_c.held_at < sa.bindparam("instant"))

_episode, _newer = episodes.c, episodes.alias().c
_is_asked_for = _c.group_key.in_(sa.bindparam("keys", expanding=True))
_groups = sa.select(_c.group_key).where(_is_asked_for).distinct().subquery()
_newest_of_group = (
    sa.select(_newer.id)
    .where(_newer.group_key == _groups.c.group_key, _newer.route != QUESTION_ROUTE)
    .order_by(_newer.starts_at.desc(), _newer.id.desc())
    .limit(1)
    .scalar_subquery()
)
_STANDING = (
    sa.select(_episode.group_key, _episode.starts_at)
    .add_columns(_c.id, _c.priority, _c.started_at, _c.answer_id)
    .join(incidents, _c.id == _episode.incident_id)
    .where(_episode.id.in_(sa.select(_newest_of_group).select_from(_groups)))
    .where(_c.resolved_at.is_(None), _c.parent_id.is_(None))
)
_latest_firing = (
    sa.select(sa.func.max(_episode.starts_at))
    .where(_episode.incident_id == _c.id, _episode.state == State.FIRING)
    .where(_episode.route != QUESTION_ROUTE)
    .scalar_subquery()
)
_NOTE_LATEST = (
    incidents.update()
    .where(_c.id.in_(sa.bindparam("ids", expanding=True)), _c.latest_start < _latest_firing)
    .values(latest_start=_latest_firing)
)


@dataclass(frozen=True, slots=True)
class Incident:
    id: int
    group_key: str
    cluster: str
    subject: Ref
    priority: int
    started_at: datetime
    latest_start: datetime
    resolved_at: datetime | None
    relapses: int
    root_key: str | None
    parent_id: int | None
    answer_id: int | None
    preliminary: Verdict | None
    posted_at: datetime | None
    held_at: datetime | None


@dataclass(frozen=True, slots=True)
class Standing:
    """As much of a firing incident as it takes to add an alert to it."""

    newest_start: datetime
    id: int
    priority: int
    started_at: datetime
    answer_id: int | None


@dataclass(frozen=True, slots=True)
class Filter:
    """Which incidents to list. An empty part lets all through."""

    # Each is in the incident's cluster, resource or title.
    words: tuple[str, ...] = ()
    is_firing: bool | None = None
    call: str = ""


def create(
    connection: sa.Connection, key: str, cluster: str, subject: Ref, priority: int, start: datetime
) -> Incident:
    row = {"group_key": key, "cluster": cluster, "subject": to_json(subject), "priority": priority}
    row |= {"started_at": start, "latest_start": start, "relapses": 0}
    return _incident(connection.execute(incidents.insert().returning(incidents), row).one())


def find(connection: sa.Connection, incident: int) -> Incident | None:
    """The incident, or the parent that it has joined."""
    row = connection.execute(_BY_ID, {"incident": incident}).first()
    if row is not None and row.parent_id:
        return find(connection, row.parent_id)
    return _incident(row) if row else None


def get(connection: sa.Connection, incident: int) -> Incident:
    found = find(connection, incident)
    if found is None:
        raise LookupError(f"incident {incident} is referred to but not stored")
    return found


def last_number(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(_c.id))) or 0


def update(connection: sa.Connection, incident: int, **values: Any) -> None:
    if values.get("preliminary"):
        values["preliminary"] = to_json(values["preliminary"])
    connection.execute(_UPDATE, {"incident": incident, **values})


def standing(connection: sa.Connection, keys: Collection[str]) -> dict[str, Standing]:
    """By group key, the incident that has the group's newest episode, unless it is resolved."""
    rows = connection.execute(_STANDING, {"keys": [*{*keys}]}).all()
    return {key: Standing(*fields) for key, *fields in rows}


def note_latest_starts(connection: sa.Connection, numbers: Collection[int]) -> None:
    """After firing episodes were added to them."""
    connection.execute(_NOTE_LATEST, {"ids": [*numbers]})


def sharing_root(
    connection: sa.Connection, root_key: str, start: datetime, window: timedelta
) -> list[Incident]:
    """Firing incidents with this root that began or grew within `window` of `start`."""
    near = (_c.started_at <= start + window, _c.latest_start >= start - window)
    is_open = (_c.resolved_at.is_(None), _c.parent_id.is_(None))
    query = incidents.select().where(_c.root_key == root_key, *near, *is_open).order_by(_c.id)
    return [*map(_incident, connection.execute(query))]


def ended_with_root(
    connection: sa.Connection, root_key: str, start: datetime, window: timedelta
) -> list[Incident]:
    """Incidents with this root that resolved within `window` before `start`, the latest first."""
    query = incidents.select().where(
        _c.root_key == root_key, _c.resolved_at.between(start - window, start)
    )
    return [*map(_incident, connection.execute(query.order_by(_c.resolved_at.desc(), _c.id)))]


def parents_of(connection: sa.Connection, numbers: Collection[int]) -> set[int]:
    joined = sa.select(_c.parent_id).where(_c.id.in_(numbers), _c.parent_id.is_not(None))
    return {*connection.scalars(joined)}


def earlier_answers(connection: sa.Connection, incident: Incident, since: datetime) -> list[int]:
    """The answers of the subject's last few other incidents."""
    theirs = (_c.group_key == incident.group_key, _c.id < incident.id, _c.started_at >= since)
    query = sa.select(_c.answer_id).where(*theirs, _c.answer_id.is_not(None))
    return [*connection.scalars(query.order_by(_c.id.desc()).limit(20))]


def held_before(connection: sa.Connection, instant: datetime) -> list[int]:
    return sorted(connection.scalars(_HELD, {"instant": instant}))


def newest(
    connection: sa.Connection, limit: int, offset: int, only: Filter | None = None
) -> tuple[list[Incident], int]:
    """One page, and how many there are in all."""
    own = sa.and_(_c.parent_id.is_(None), *_conditions(only or Filter()))
    total = connection.scalar(sa.select(sa.func.count()).select_from(incidents).where(own)) or 0
    limit, offset = min(limit, total), min(offset, total)  # either may be past 32 bits
    page = incidents.select().where(own).order_by(_c.id.desc()).limit(limit).offset(offset)
    return [*map(_incident, connection.execute(page))], total


def _conditions(only: Filter) -> list[sa.ColumnElement[bool]]:
    def of_verdict(key: str) -> sa.ScalarSelect[Any]:
        value = answers.c.verdict[key].as_string()
        return sa.select(value).where(answers.c.id == _c.answer_id).scalar_subquery()

    texts = (_c.group_key, _c.root_key, of_verdict("title"))
    wanted = [sa.or_(*(t.icontains(word, autoescape=True) for t in texts)) for word in only.words]
    if only.is_firing is not None:
        wanted.append(_c.resolved_at.is_(None) if only.is_firing else _c.resolved_at.is_not(None))
    if only.call:
        wanted.append(of_verdict("verdict") == only.call)
    return wanted


def _incident(row: sa.Row[*tuple[Any, ...]]) -> Incident:
    return from_json(Incident, dict(row._mapping))
