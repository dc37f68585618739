"""Makes one incident of those whose evidence traces to one root, and parts them again."""

from collections.abc import Callable, Sequence
from datetime import timedelta

from sqlalchemy import Connection

from runlore.config.chat import Route
from runlore.incidents import answers, episodes, events, recorder, store
from runlore.incidents.answers import Answer
from runlore.incidents.model import (
    RELAPSE_WINDOW,
    Ending,
    EpisodeState,
    Incident,
    Status,
    group_key,
)
from runlore.kube.refs import Ref
from runlore.runtime.context import Context

# One failure sets off rules whose `for:` differs by up to an hour.
_ROOT_WINDOW = timedelta(hours=1)
_WITHDRAWN = "its sender withdrew it"


def join_parent(
    connection: Connection,
    context: Context,
    incident: Incident,
    root: Ref | None,
    is_covered_by: Callable[[Answer], bool],
) -> Incident | None:
    """Record the root that the evidence traces to. Return the parent, if that has merged it.

    `is_covered_by` tells whether another incident's answer is about this one's fault.
    """
    root_key = group_key(incident.cluster, root) if root else incident.group_key
    if incident.answer_id or incident.preliminary:  # people have seen it under its own name
        if root:
            recorder.record_on(connection, context, incident, events.RootFound(root_key))
        return None
    incident = recorder.record_on(connection, context, incident, events.RootFound(root_key))
    parent = _parent_for(connection, incident, context.settings.notify.routes, is_covered_by)
    if parent is None:
        return None
    # Its own children go with it, since a deadline examines only those of the parent itself.
    children = store.children_of(connection, incident.id, episodes.keys(connection, incident.id))
    episodes.move(connection, incident.id, parent.id)
    for merged in (incident, *children):
        recorder.record_on(connection, context, merged, events.Merged(parent.id))
    return recorder.record_on(connection, context, parent, events.Absorbed(incident))


def detach(connection: Connection, context: Context, parent: Incident, child: Incident) -> None:
    """Give a merged incident its episodes back, so that it gets a verdict of its own."""
    episodes.move(connection, parent.id, child.id, only_key=child.group_key)
    recorder.record_on(connection, context, child, events.Detached())
    last = episodes.ended_last(connection, parent.id)
    if last and last.ends_at and not episodes.first_unresolved(connection, parent.id):
        event = events.EpisodeEnded(last.ends_at, Ending.RESOLVE)
        if last.state == EpisodeState.WITHDRAWN:
            event = events.EpisodeEnded(last.ends_at, Ending.WITHDRAWAL, reason=_WITHDRAWN)
        recorder.record(connection, context, parent.id, event)


def _parent_for(
    connection: Connection,
    incident: Incident,
    routes: Sequence[Route],
    is_covered_by: Callable[[Answer], bool],
) -> Incident | None:
    if incident.status is not Status.FIRING:
        return None
    others = store.sharing_root(connection, incident, _ROOT_WINDOW)
    if episodes.first_unresolved(connection, incident.id):  # a question is no relapse
        others += store.ended_with_root(connection, incident, RELAPSE_WINDOW)

    def places(one: Incident) -> tuple[str | None, str | None]:
        route = episodes.route_of(connection, one.id, routes)
        return (route.slack_channel, route.matrix_room) if route else (None, None)

    def speaks_for_it(other: Incident) -> bool:
        """A firing parent keeps its answer. One that has ended is diagnosed again."""
        if other.answer_id is None or other.status is Status.ENDED:
            return True
        return is_covered_by(answers.get(connection, other.answer_id))

    if not others:
        return None
    # Merged into another team's incident, it would reach nobody in its own team's channel.
    own = places(incident)
    return next((other for other in others if places(other) == own and speaks_for_it(other)), None)
