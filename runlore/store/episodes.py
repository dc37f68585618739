"""Episodes: one firing of one alert, however often it is sent."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

import sqlalchemy as sa

from runlore.domain.alerts import PAGERDUTY, PERSON, STATE_TRIGGERS, WATCH, Alert
from runlore.store.columns import storable
from runlore.store.schema import episodes, from_json

_c = episodes.c

# As many as the largest payload holds.
_MAX_FIRING = 10_000
QUESTION_ROUTE = f"{PERSON}||"


class State(StrEnum):
    FIRING = "firing"
    RESOLVED = "resolved"
    # It ended with no resolve: the same alert has started again, or a question's incident is over.
    SUPERSEDED = "superseded"


@dataclass(frozen=True, slots=True)
class Episode:
    id: int
    incident_id: int
    group_key: str
    state: str
    starts_at: datetime
    ends_at: datetime | None


class New(NamedTuple):
    """`alert.starts_at` is set."""

    series: str
    alert: Alert
    incident: int
    group_key: str


Firing = list[tuple[Episode, Alert]]

_SELECT = sa.select(_c.id, _c.incident_id, _c.group_key, _c.state, _c.starts_at, _c.ends_at).limit(
    1
)

# These run for every alert, and building a statement costs several times as much as running it.
_given = sa.bindparam
_IN_GROUP = _SELECT.where(_c.group_key == _given("key"))
_SPAN: tuple[Any, Any] = (_given("earliest"), _given("latest"))
_NEWEST = (_c.starts_at.desc(), _c.id.desc())
_IS_FIRING = (_c.incident_id == _given("incident"), _c.state == State.FIRING)
_LATEST = _SELECT.where(_c.series == _given("series")).order_by(_c.starts_at.desc())
_BY_START = _LATEST.where(_c.starts_at == _given("start"))
_BEGUN_BY = _LATEST.where(_c.starts_at <= _given("start"))
_IS_A_QUESTION = _c.route == QUESTION_ROUTE
_IN_SPAN = _IN_GROUP.where(_c.starts_at.between(*_SPAN)).order_by(*_NEWEST)
_STARTED = _IN_SPAN.where(~_IS_A_QUESTION)
_ASKED = _IN_SPAN.where(_IS_A_QUESTION, _c.state == State.FIRING)
_ENDED = _IN_GROUP.where(_c.ends_at.between(*_SPAN)).order_by(_c.ends_at.desc(), *_NEWEST)
_FIRING = _SELECT.where(*_IS_FIRING, ~_IS_A_QUESTION).order_by(_c.starts_at, _c.id)
_WITH_ALERTS = sa.select(*_SELECT.selected_columns, _c.alert).order_by(*_NEWEST).limit(_MAX_FIRING)
_ALL_FIRING = _WITH_ALERTS.where(_c.state == State.FIRING)
_FIRING_SINCE = _ALL_FIRING.where(_c.starts_at >= _given("since"))
_FIRING_IN_GROUP = _FIRING_SINCE.where(
    _c.group_key == _given("key"), _c.route.in_(_given("routes", expanding=True))
)
_PAGE_ROUTE, _other = f"{PAGERDUTY}||", episodes.alias().c
_LONE_PAGES = _FIRING_SINCE.where(
    _c.route == _PAGE_ROUTE,
    ~sa.exists().where(
        _other.incident_id == _c.incident_id,
        _other.route != _PAGE_ROUTE,
        _other.route != QUESTION_ROUTE,
    ),
)
_STARTS = sa.select(_c.series, _c.starts_at).where(
    _c.series.in_(_given("series", expanding=True)),
    (_c.state == State.FIRING) | (_c.starts_at >= _given("since")),
)
_LAST_END = sa.select(sa.func.max(_c.ends_at)).where(
    _c.incident_id == _given("incident"), _c.ends_at.is_not(None)
)
_FIRING_FIRST = (_c.state != State.FIRING, _c.id.desc())
# The index alone chooses them, so that thousands of alerts are not read in order to be sorted.
_chosen = sa.select(_c.id).where(_c.incident_id == _given("incident")).order_by(*_FIRING_FIRST)
_ALERTS = (
    sa.select(_c.alert, _c.state, _c.ends_at)
    .where(_c.id.in_(_chosen.limit(_given("limit")).correlate(None)))
    .order_by(*_FIRING_FIRST)
)
_INSERT = episodes.insert().returning(*_SELECT.selected_columns)
_SUPERSEDE = (
    episodes.update()
    .where(_c.series == _given("same"), _c.starts_at < _given("start"), *_IS_FIRING)
    .values(state=State.SUPERSEDED)
)
_END_QUESTIONS = episodes.update().where(*_IS_FIRING, _IS_A_QUESTION).values(state=State.SUPERSEDED)
_RESOLVE = (
    episodes.update()
    .where(_c.id == _given("episode"))
    .values(state=State.RESOLVED, ends_at=_given("ended"))
)


def series_of(alert: Alert) -> str:
    """A sender's fingerprint need not be unique across its clusters and namespaces."""
    # A page's are what we made of its title, which may differ from one event to the next.
    place = ("", "") if alert.trigger == PAGERDUTY else (alert.cluster, alert.namespace)
    parts = (alert.trigger, *place, alert.fingerprint)
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def find(connection: sa.Connection, alert: Alert) -> Episode | None:
    """An alert without a start is taken to be the latest episode, unless that is over."""
    if alert.starts_at:
        return _first(connection, _BY_START, series=series_of(alert), start=alert.starts_at)
    last = latest(connection, alert)
    return None if last and last.state == State.RESOLVED and alert.firing else last


def latest(connection: sa.Connection, alert: Alert, by: datetime | None = None) -> Episode | None:
    """Of this alert's episodes the last to begin, or the last that had begun `by` then."""
    return _first(connection, _BEGUN_BY if by else _LATEST, series=series_of(alert), start=by)


def add(connection: sa.Connection, alert: Alert, incident: int, group_key: str) -> Episode:
    """As firing. `alert.starts_at` is set."""
    series = series_of(alert)
    connection.execute(_SUPERSEDE, {"same": series, "incident": incident, "start": alert.starts_at})
    row = _row(New(series, alert, incident, group_key))
    return Episode(*connection.execute(_INSERT, row).one())


def add_all(connection: sa.Connection, new: Sequence[New]) -> None:
    """As firing. None may have an earlier episode that still is."""
    connection.execute(episodes.insert(), [*map(_row, new)])


def starts_of(
    connection: sa.Connection, series: Sequence[str], since: datetime
) -> dict[str, set[datetime]]:
    """By series, when those episodes began that are firing or no older than `since`."""
    starts: dict[str, set[datetime]] = {}
    for name, start in connection.execute(_STARTS, {"series": series, "since": since}).all():
        starts.setdefault(name, set()).add(start)
    return starts


def resolve(connection: sa.Connection, episode: int, ended: datetime) -> None:
    connection.execute(_RESOLVE, {"episode": episode, "ended": ended})


def restate(connection: sa.Connection, episode: Episode, alert: Alert) -> None:
    """Keep what the alert says now in place of what it said at first."""
    stored = replace(alert, starts_at=episode.starts_at)
    connection.execute(episodes.update().where(_c.id == episode.id).values(alert=stored))


def regroup(connection: sa.Connection, incident: int, group_key: str) -> None:
    connection.execute(
        episodes.update().where(_c.incident_id == incident).values(group_key=group_key)
    )


def move(connection: sa.Connection, incident: int, parent: int) -> None:
    connection.execute(
        episodes.update().where(_c.incident_id == incident).values(incident_id=parent)
    )


def started_between(
    connection: sa.Connection, group_key: str, earliest: datetime, latest: datetime
) -> Episode | None:
    """A person's question does not count, since it shows no trouble."""
    return _first(connection, _STARTED, key=group_key, earliest=earliest, latest=latest)


def asked_between(
    connection: sa.Connection, group_key: str, earliest: datetime, latest: datetime
) -> Episode | None:
    """A question whose incident has not resolved."""
    return _first(connection, _ASKED, key=group_key, earliest=earliest, latest=latest)


def ended_between(
    connection: sa.Connection, group_key: str, earliest: datetime, latest: datetime
) -> Episode | None:
    return _first(connection, _ENDED, key=group_key, earliest=earliest, latest=latest)


def first_unresolved(connection: sa.Connection, incident: int) -> Episode | None:
    """A person's question does not count, since nothing will resolve it."""
    return _first(connection, _FIRING, incident=incident)


def end_questions(connection: sa.Connection, incident: int) -> None:
    connection.execute(_END_QUESTIONS, {"incident": incident})


def firing_in_series(connection: sa.Connection, alert: Alert) -> Firing:
    return _firing(connection, _ALL_FIRING.where(_c.series == series_of(alert)))


def firing_from(connection: sa.Connection, trigger: str) -> Firing:
    return _firing(connection, _ALL_FIRING.where(_c.route.startswith(f"{trigger}|")))


def lone_pages(connection: sa.Connection, since: datetime) -> Firing:
    """Those in an incident that has nothing but pages and questions."""
    return _firing(connection, _LONE_PAGES, since=since)


def firing_watched(connection: sa.Connection, group_key: str, since: datetime) -> Firing:
    """What our own watches have raised in this group."""
    routes = [f"{trigger}||{WATCH}" for trigger in STATE_TRIGGERS]
    return _firing(connection, _FIRING_IN_GROUP, key=group_key, routes=routes, since=since)


def firing_like(
    connection: sa.Connection,
    since: datetime,
    key_ending: str,
    texts: Collection[str] = (),
    ended_after: datetime | None = None,
) -> Firing:
    """Those on one subject in any cluster, and those with a name, key or summary among `texts`.

    With `ended_after`, they are those that were firing then or later, and are no longer.
    """
    paths = (("labels", "alertname"), ("annotations", "summary"), "fingerprint", "group")
    likenesses = [_c.group_key.endswith(key_ending, autoescape=True)]
    likenesses += [
        _c.alert[path].as_string().in_([*map(storable, texts)]) for path in paths if texts
    ]
    among = _WITH_ALERTS.where(_c.ends_at >= ended_after) if ended_after else _ALL_FIRING
    return _firing(connection, among.where(_c.starts_at >= since, sa.or_(*likenesses)))


def last_end(connection: sa.Connection, incident: int) -> datetime | None:
    ended: datetime | None = connection.scalar(_LAST_END, {"incident": incident})
    return ended


def alerts_of(connection: sa.Connection, incident: int, limit: int) -> list[Alert]:
    """Those still firing first, the newest of them first."""
    rows = connection.execute(_ALERTS, {"incident": incident, "limit": limit}).all()
    return [
        from_json(Alert, alert | {"firing": state == State.FIRING, "ends_at": ended})
        for alert, state, ended in rows
    ]


def counts(connection: sa.Connection, incidents: Collection[int]) -> dict[int, tuple[int, int]]:
    """How many episodes each incident has, and on how many subjects."""
    query = sa.select(_c.incident_id, sa.func.count(), sa.func.count(_c.group_key.distinct()))
    rows = connection.execute(query.where(_c.incident_id.in_(incidents)).group_by(_c.incident_id))
    return {incident: (total, subjects) for incident, total, subjects in rows}


def sends_resolves(connection: sa.Connection, alert: Alert) -> bool:
    """Whether this alert's route has ever sent a resolve."""
    resolved = _SELECT.where(_c.route == _route(alert), _c.state == State.RESOLVED)
    return _first(connection, resolved) is not None


def _row(new: New) -> dict[str, Any]:
    return {
        "series": new.series,
        "starts_at": new.alert.starts_at,
        "state": State.FIRING,
        "incident_id": new.incident,
        "group_key": new.group_key,
        "route": _route(new.alert),
        "alert": new.alert,
    }


def _route(alert: Alert) -> str:
    return f"{alert.trigger}|{alert.cluster}|{alert.route}"


def _firing(
    connection: sa.Connection, query: sa.Select[*tuple[Any, ...]], **values: object
) -> Firing:
    rows = connection.execute(query, values)
    return [(Episode(*row[:-1]), from_json(Alert, row.alert)) for row in rows]


def _first(
    connection: sa.Connection, query: sa.Select[*tuple[Any, ...]], **values: object
) -> Episode | None:
    row = connection.execute(query, values).first()
    return Episode(*row) if row else None
