"""Finds the incident that another trigger has opened for the same trouble.

A page or a watch knows no cluster label, and may be hours ahead of a rule or behind it, so the
key and the window that group alerts are not enough. Where two incidents fit, neither is chosen.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection

from runlore.config.settings import Settings
from runlore.domain.alerts import PAGERDUTY, PERSON, Alert
from runlore.domain.pages import Match, Page
from runlore.domain.refs import Ref
from runlore.domain.subjects import group_key
from runlore.store import episodes, incidents
from runlore.store.episodes import Episode
from runlore.store.schema import to_json

# An episode that has been firing for longer may only have lost its resolve, and hides nothing new.
BELIEVED_FOR = timedelta(days=1)
RELAPSE_WINDOW = timedelta(hours=1)


@dataclass(frozen=True, slots=True)
class Arrival:
    alert: Alert
    subject: Ref
    received: datetime
    # Its payload has the same alert name on another subject.
    has_namesakes: bool = False


def on_subject(
    connection: Connection, settings: Settings, arrival: Arrival, at: datetime
) -> Episode | None:
    """What another trigger has firing on this subject, in the cluster that we read."""
    found = episodes.firing_like(connection, at - BELIEVED_FOR, group_key("", arrival.subject))
    own, clusters = arrival.alert, {alert.cluster for _, alert in found}
    if own.cluster:
        wanted = {own.cluster, ""} if _may_be_ours(settings, own.cluster) else {own.cluster}
    else:
        wanted = {cluster for cluster in clusters if _may_be_ours(settings, cluster)}
        wanted = wanted if len(wanted - {""}) == 1 else {""}
    # Nobody resolves a person's question, so it does not show that the trouble goes on.
    return next((e for e, a in found if a.cluster in wanted and a.trigger != PERSON), None)


def behind_page(connection: Connection, page: Alert, about: Ref, at: datetime) -> Episode | None:
    """The alert that this page was sent for. In a relapse, it may not have come again yet."""
    best = _best_matches(connection, page, about, at)
    best = best or _best_matches(connection, page, about, at, ended_after=at - RELAPSE_WINDOW)
    return best[0] if len({episode.group_key for episode in best}) == 1 else None


def claim_forerunner(
    connection: Connection, settings: Settings, arrival: Arrival, start: datetime
) -> Episode | None:
    """What a watch, a page or a person reported first. Its incident becomes the alert's."""
    alert, subject = arrival.alert, arrival.subject
    if alert.trigger in (PAGERDUTY, PERSON) or not alert.firing:
        return None

    def in_its_cluster(kin: Episode | None) -> Episode | None:
        if kin is None or not _may_be_ours(settings, alert.cluster):
            return None
        cluster = incidents.get(connection, kin.incident_id).cluster
        return kin if cluster in ("", alert.cluster) else None

    bare_key, window = group_key("", subject), settings.triggers.incidents.dedup.window
    watched = episodes.firing_watched(connection, bare_key, start - BELIEVED_FOR)
    kin = in_its_cluster(watched[0][0] if watched else None)
    kin = kin or _page_for(connection, arrival, start)
    kin = kin or in_its_cluster(
        episodes.asked_between(connection, bare_key, start - window, start + window)
    )
    if kin is None:
        return None
    incident, key = incidents.get(connection, kin.incident_id), group_key(alert.cluster, subject)
    if (
        incident.group_key != key
        and episodes.counts(connection, [incident.id])[incident.id][1] == 1
    ):
        root_key = key if incident.root_key == incident.group_key else incident.root_key
        named = {"group_key": key, "cluster": alert.cluster, "subject": to_json(subject)}
        incidents.update(connection, incident.id, root_key=root_key, **named)
        episodes.regroup(connection, incident.id, key)
    return kin


def _page_for(connection: Connection, arrival: Arrival, start: datetime) -> Episode | None:
    matches: dict[Match, list[Episode]] = {}
    for episode, page in episodes.lone_pages(connection, start - BELIEVED_FOR):
        match = Page.of(page).match(_resource(episode), arrival.alert, arrival.subject.resource)
        if not match or (match is Match.NAME and arrival.has_namesakes):
            continue
        about = incidents.get(connection, episode.incident_id).subject
        if not _best_matches(connection, page, about, start):  # no earlier alert fits it
            matches.setdefault(match, []).append(episode)
    best = matches[max(matches)] if matches else []
    return best[0] if len({episode.incident_id for episode in best}) == 1 else None


def _best_matches(
    connection: Connection,
    sent: Alert,
    about: Ref,
    at: datetime,
    ended_after: datetime | None = None,
) -> list[Episode]:
    page = Page.of(sent)
    texts = {*page.words, page.title, page.key} - {""}
    # A name, or the key of a group, may next stand for an alert on another subject.
    texts = set() if ended_after else texts
    ranked: dict[tuple[Match, bool, bool], list[Episode]] = {}
    for episode, alert in episodes.firing_like(
        connection, at - BELIEVED_FOR, group_key("", about), texts, ended_after
    ):
        resource = _resource(episode)
        match = page.match(about.resource, alert, resource)
        if alert.trigger not in (PAGERDUTY, PERSON) and match:
            # One key may stand for several incidents, and one subject be in two clusters.
            rank = (match, resource == about.resource, alert.cluster in page.words)
            ranked.setdefault(rank, []).append(episode)
    return ranked[max(ranked)] if ranked else []


def _resource(episode: Episode) -> str:
    return episode.group_key.rpartition("|")[2]


def _may_be_ours(settings: Settings, cluster: str) -> bool:
    return not cluster or settings.kubernetes.cluster_name in (None, cluster)
