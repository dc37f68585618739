"""Stores and finds episodes. An episode is one firing of one alert, however often it is sent.

A *series* is all the episodes of one alert. A *route* is the way by which a sender reaches us.
"""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import fields, replace
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from runlore.alerts.model import PAGERDUTY, PERSON, STATE_TRIGGERS, WATCH, Alert
from runlore.config.chat import Route
from runlore.db.columns import storable
from runlore.db.schema import episodes, from_json, incidents
from runlore.incidents.model import (
    BELIEVED_FOR,
    Episode,
    EpisodeState,
    Incident,
    ReceivedAlert,
    Status,
)

# Only an incident's first alerts are matched with routes, since it may have thousands.
_ALERTS_ROUTED = 20

_c = episodes.c

# As many as the largest payload holds.
_MAX_FIRING = 10_000
QUESTION_ROUTE = f"{PERSON}||"

Firing = list[tuple[Episode, Alert]]

_SELECT = sa.select(*(_c[field.name] for field in fields(Episode))).limit(1)

# These run for every alert, and building a statement costs several times as much as running it.
_given = sa.bindparam
_IN_GROUP = _SELECT.where(_c.group_key == _given("key"))
_SPAN: tuple[Any, Any] = (_given("earliest"), _given("latest"))
_NEWEST = (_c.starts_at.desc(), _c.id.desc())
_IS_FIRING = (_c.incident_id == _given("incident"), _c.state == EpisodeState.FIRING)
_LATEST = _SELECT.where(_c.series == _given("series")).order_by(_c.starts_at.desc())
_BY_START = _LATEST.where(_c.starts_at == _given("start"))
_BEGUN_BY = _LATEST.where(_c.starts_at <= _given("start"))
_IS_A_QUESTION = _c.route == QUESTION_ROUTE
_IN_SPAN = _IN_GROUP.where(_c.starts_at.between(*_SPAN)).order_by(*_NEWEST)
_STARTED = _IN_SPAN.where(~_IS_A_QUESTION)
_ASKED = _IN_SPAN.where(_IS_A_QUESTION, _c.state == EpisodeState.FIRING)
_ENDED = _IN_GROUP.where(_c.ends_at.between(*_SPAN)).order_by(_c.ends_at.desc(), *_NEWEST)
_FIRING = _SELECT.where(*_IS_FIRING, ~_IS_A_QUESTION).order_by(_c.starts_at, _c.id)
_WITH_ALERTS = sa.select(*_SELECT.selected_columns, _c.alert).order_by(*_NEWEST).limit(_MAX_FIRING)
_ALL_FIRING = _WITH_ALERTS.where(_c.state == EpisodeState.FIRING)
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
_FIRING_IN_SERIES = _ALL_FIRING.where(_c.series == _given("series"))
_ENDED_LAST = _SELECT.where(_c.incident_id == _given("incident"), _c.ends_at.is_not(None)).order_by(
    _c.ends_at.desc()
)
_COUNTS = (
    sa.select(_c.incident_id, sa.func.count(), sa.func.count(_c.group_key.distinct()))
    .where(_c.incident_id.in_(_given("incidents", expanding=True)))
    .group_by(_c.incident_id)
)
_FIRING_FIRST = (_c.state != EpisodeState.FIRING, _c.id.desc())
# The index alone chooses them, so that thousands of alerts are not read in order to be sorted.
_chosen = sa.select(_c.id).where(_c.incident_id == _given("incident")).order_by(*_FIRING_FIRST)
_ALERTS = (
    sa.select(_c.alert, _c.state, _c.ends_at)
    .where(_c.id.in_(_chosen.limit(_given("limit")).correlate(None)))
    .order_by(*_FIRING_FIRST)
)
_INSERT = episodes.insert().returning(*_SELECT.selected_columns)
_UPDATE = episodes.update().where(_c.id == _given("episode"))
_CLOSE = episodes.update().where(*_IS_FIRING).values(state=EpisodeState.CLOSED)
_AWAITED = _SELECT.where(
    _c.incident_id == _given("incident"), _c.state == EpisodeState.CLOSED, ~_IS_A_QUESTION
)
_IN_SERIES = _c.series.in_(_given("series", expanding=True))
_KNOWN_SERIES = sa.select(_c.series).where(_IN_SERIES).distinct()
_FIRING_OF_SERIES = sa.select(_c.series, *_SELECT.selected_columns).where(
    _IN_SERIES, _c.state == EpisodeState.FIRING
)
_NEWEST_IN_GROUP = (
    sa.select(_other.id)
    .where(_other.group_key == incidents.c.group_key, _other.route != QUESTION_ROUTE)
    .order_by(_other.starts_at.desc(), _other.id.desc())
    .limit(1)
    .correlate(incidents)
)
_GROWING = (
    sa.select(incidents, _c.starts_at, _c.incident_id)
    .join_from(incidents, episodes, _c.id == _NEWEST_IN_GROUP.scalar_subquery())
    .where(
        incidents.c.group_key.in_(_given("keys", expanding=True)),
        incidents.c.status == Status.FIRING,
    )
)


def series_of(alert: Alert) -> str:
    """Return the key that all of an alert's episodes share.

    A sender's fingerprint alone need not be unique across its clusters and namespaces.
    """
    # A page's are what we made of its title, which may differ from one event to the next.
    place = ("", "") if alert.trigger == PAGERDUTY else (alert.cluster, alert.namespace)
    parts = (alert.trigger, *place, alert.fingerprint)
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def starting_at(connection: sa.Connection, alert: Alert, start: datetime) -> Episode | None:
    """Return the alert's episode that began at this time."""
    return _first(connection, _BY_START, series=series_of(alert), start=start)


def latest(connection: sa.Connection, alert: Alert, by: datetime | None = None) -> Episode | None:
    """Return the alert's last episode, or the last that had begun `by` a time."""
    return _first(connection, _BEGUN_BY if by else _LATEST, series=series_of(alert), start=by)


def add(
    connection: sa.Connection, alert: Alert, incident: int, group_key: str, heard_at: datetime
) -> Episode:
    """Store a new episode as firing. `alert.starts_at` is set."""
    row = _new_row(alert, incident, group_key, heard_at)
    return Episode(*connection.execute(_INSERT, row).one())


def add_all(connection: sa.Connection, joining: Sequence[tuple[ReceivedAlert, Incident]]) -> None:
    """Store a new episode for each alert, in an incident of the alert's own group."""
    rows = [
        _new_row(new.alert, incident.id, incident.group_key, new.at) for new, incident in joining
    ]
    if rows:
        connection.execute(episodes.insert(), rows)


def hear(connection: sa.Connection, episode: Episode, at: datetime) -> None:
    """Note that its sender has repeated what is stored."""
    hear_all(connection, [(episode, at)])


def hear_all(connection: sa.Connection, repeats: Iterable[tuple[Episode, datetime]]) -> None:
    """Note when each of these episodes was repeated."""
    rows = [_heard(each, at) for each, at in repeats if each.heard_at is None or at > each.heard_at]
    if rows:
        connection.execute(_UPDATE, rows)


def reopen(connection: sa.Connection, episode: Episode, heard_at: datetime) -> None:
    """Make an ended episode fire again."""
    firing = {"state": EpisodeState.FIRING, "ends_at": None, "was_firing": True}
    connection.execute(_UPDATE, _heard(episode, heard_at) | firing)


def end(
    connection: sa.Connection,
    episode: Episode,
    state: EpisodeState,
    at: datetime | None,
    heard_at: datetime | None,
) -> None:
    """End an episode. `at` is None unless its sender has said when that was."""
    values = {"state": state, "ends_at": at, "heard_at": heard_at}
    connection.execute(_UPDATE, {"episode": episode.id, **values})


def close_all(connection: sa.Connection, incident: int) -> None:
    """Close those that still fire in an incident that has ended."""
    connection.execute(_CLOSE, {"incident": incident})


def awaits_resolve(connection: sa.Connection, incident: int) -> bool:
    """Return whether an episode was closed with its incident, and its sender never resolved it."""
    return _first(connection, _AWAITED, incident=incident) is not None


def last_heard(connection: sa.Connection, incident: int, now: datetime) -> datetime:
    """Return when a firing episode of the incident was last sent. Unknown times become `now`."""
    own = {"incident": incident}
    unknown = episodes.update().where(*_IS_FIRING, _c.heard_at.is_(None))
    connection.execute(unknown.values(heard_at=now), own)
    return connection.scalar(sa.select(sa.func.max(_c.heard_at)).where(*_IS_FIRING), own) or now


def repeat_interval(connection: sa.Connection, alert: Alert) -> timedelta:
    """Return the longest that this alert's route has taken to repeat a firing alert."""
    longest = sa.select(sa.func.max(_c.longest_silence)).where(_c.route == _route(alert))
    return timedelta(seconds=connection.scalar(longest) or 0)


def restate(connection: sa.Connection, episode: Episode, alert: Alert) -> None:
    """Keep what the alert says now in place of what it said at first."""
    stored = replace(alert, starts_at=episode.starts_at)
    connection.execute(episodes.update().where(_c.id == episode.id).values(alert=stored))


def regroup(connection: sa.Connection, incident: int, group_key: str) -> None:
    """Give all of an incident's episodes this group key."""
    connection.execute(
        episodes.update().where(_c.incident_id == incident).values(group_key=group_key)
    )


def move(connection: sa.Connection, incident: int, to: int, only_key: str | None = None) -> None:
    """Move an incident's episodes to another: all of them, or those of one group key."""
    moved = episodes.update().where(_c.incident_id == incident).values(incident_id=to)
    connection.execute(moved.where(_c.group_key == only_key) if only_key else moved)


def keys(connection: sa.Connection, incident: int, *, only_firing: bool = False) -> list[str]:
    """Return the group keys of an incident's episodes. There are several after a merge."""
    query = sa.select(_c.group_key).where(_c.incident_id == incident).distinct()
    return sorted(
        connection.scalars(query.where(_c.state == EpisodeState.FIRING) if only_firing else query)
    )


def firing_with_key(connection: sa.Connection, incident: int, key: str) -> Firing:
    """Return an incident's firing episodes that have this group key."""
    return _firing(connection, _ALL_FIRING.where(_c.incident_id == incident, _c.group_key == key))


def known_series(connection: sa.Connection, series: Collection[str]) -> set[str]:
    """Return those of these series that have an episode."""
    return set(connection.scalars(_KNOWN_SERIES, {"series": list(series)}))


def firing_by_start(
    connection: sa.Connection, series: Collection[str]
) -> dict[tuple[str, datetime | None], Episode]:
    """Return the firing episodes of these series, by series and start."""
    rows = connection.execute(_FIRING_OF_SERIES, {"series": list(series)}).all() if series else ()
    return {(row.series, row.starts_at): Episode(*row[1:]) for row in rows}


def growing_incidents(
    connection: sa.Connection, keys: Collection[str]
) -> dict[str, tuple[Incident, datetime]]:
    """Return each group's firing incident that has its newest episode, and when that began."""
    found = connection.execute(_GROWING, {"keys": list(keys)}).all() if keys else ()
    return {
        row.group_key: (from_json(Incident, row._asdict()), row.starts_at)
        for row in found
        if row.incident_id == row.id
    }


def started_between(
    connection: sa.Connection, group_key: str, earliest: datetime, latest: datetime
) -> Episode | None:
    """Return the group's newest episode that began in this span. A question does not count."""
    return _first(connection, _STARTED, key=group_key, earliest=earliest, latest=latest)


def asked_between(
    connection: sa.Connection, group_key: str, earliest: datetime, latest: datetime
) -> Episode | None:
    """Return a person's question in this span, if its incident is still open."""
    return _first(connection, _ASKED, key=group_key, earliest=earliest, latest=latest)


def ended_between(
    connection: sa.Connection, group_key: str, earliest: datetime, latest: datetime
) -> Episode | None:
    """Return the group's episode that ended last in this span."""
    return _first(connection, _ENDED, key=group_key, earliest=earliest, latest=latest)


def first_unresolved(connection: sa.Connection, incident: int) -> Episode | None:
    """Return the incident's oldest firing episode, other than a question, which has no resolve."""
    return _first(connection, _FIRING, incident=incident)


def firing_in_series(connection: sa.Connection, alert: Alert) -> Firing:
    """Return the alert's firing episodes, the newest first."""
    return _firing(connection, _FIRING_IN_SERIES, series=series_of(alert))


def firing_from(connection: sa.Connection, trigger: str) -> Firing:
    """Return the firing episodes of one trigger."""
    return _firing(connection, _ALL_FIRING.where(_c.route.startswith(f"{trigger}|")))


def lone_pages(connection: sa.Connection, since: datetime) -> Firing:
    """Return the firing pages whose incidents have nothing but pages and questions."""
    return _firing(connection, _LONE_PAGES, since=since)


def firing_watched(connection: sa.Connection, group_key: str, since: datetime) -> Firing:
    """Return what our own watches have raised in this group."""
    routes = [f"{trigger}||{WATCH}" for trigger in STATE_TRIGGERS]
    return _firing(connection, _FIRING_IN_GROUP, key=group_key, routes=routes, since=since)


def firing_like(
    connection: sa.Connection,
    since: datetime,
    key_ending: str,
    texts: Collection[str] = (),
    ended_after: datetime | None = None,
) -> Firing:
    """Return firing episodes on one subject in any cluster, or whose name, key or summary is given.

    With `ended_after`, return those that were firing then or later, and are no longer.
    """
    paths = (("labels", "alertname"), ("annotations", "summary"), "fingerprint", "group")
    matches = [_c.group_key.endswith(key_ending, autoescape=True)]
    if texts:
        wanted = [storable(text) for text in texts]
        matches += [_c.alert[path].as_string().in_(wanted) for path in paths]
    among = _WITH_ALERTS.where(_c.ends_at >= ended_after) if ended_after else _ALL_FIRING
    return _firing(connection, among.where(_c.starts_at >= since, sa.or_(*matches)))


def ended_last(connection: sa.Connection, incident: int) -> Episode | None:
    """Return the incident's episode that its sender ended last."""
    return _first(connection, _ENDED_LAST, incident=incident)


def last_end(connection: sa.Connection, incident: int) -> datetime | None:
    """Return the latest time at which one of the incident's episodes ended."""
    last = ended_last(connection, incident)
    return last.ends_at if last else None


def alerts_of(connection: sa.Connection, incident: int, limit: int) -> list[Alert]:
    """Return an incident's alerts: those that still fire first, and the newest first."""
    rows = connection.execute(_ALERTS, {"incident": incident, "limit": limit}).all()
    return [
        from_json(Alert, alert | {"firing": state == EpisodeState.FIRING, "ends_at": ended})
        for alert, state, ended in rows
    ]


def route_of(connection: sa.Connection, incident: int, routes: Sequence[Route]) -> Route | None:
    """Return the first route that matches, for the incident's earliest alert that has one."""
    query = sa.select(_c.alert).where(_c.incident_id == incident).order_by(_c.id)
    for alert in connection.scalars(query.limit(_ALERTS_ROUTED)) if routes else ():
        for route in routes:
            if route.matches(alert["labels"]):
                return route
    return None


def counts(connection: sa.Connection, incidents: Collection[int]) -> dict[int, tuple[int, int]]:
    """Return how many episodes each incident has, and on how many subjects."""
    rows = connection.execute(_COUNTS, {"incidents": list(incidents)})
    return {incident: (total, subjects) for incident, total, subjects in rows}


def sends_resolves(connection: sa.Connection, alert: Alert) -> bool:
    """Return whether this alert's route has ever sent a resolve."""
    resolved = _SELECT.where(_c.route == _route(alert), _c.state == EpisodeState.RESOLVED)
    return _first(connection, resolved) is not None


def _new_row(alert: Alert, incident: int, group_key: str, heard_at: datetime) -> dict[str, Any]:
    return {
        "series": series_of(alert),
        "starts_at": alert.starts_at,
        "state": EpisodeState.FIRING,
        "incident_id": incident,
        "group_key": group_key,
        "route": _route(alert),
        "alert": alert,
        "heard_at": heard_at,
        "was_firing": alert.firing,
    }


def _heard(episode: Episode, at: datetime) -> dict[str, Any]:
    """Return the columns to update. A silence of over a day, or after an end, is no interval."""
    silence = at - (episode.heard_at or at)
    is_interval = (
        episode.state in (EpisodeState.FIRING, EpisodeState.CLOSED) and silence <= BELIEVED_FOR
    )
    longest = max(episode.longest_silence, silence.total_seconds() if is_interval else 0)
    return {"episode": episode.id, "heard_at": at, "longest_silence": longest}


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
