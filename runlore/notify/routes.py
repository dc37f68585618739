"""Finds the channel or room that an incident belongs to, by `notify.routes`.

A channel is named exactly as the settings have it, and "" stands for the chat's default. An
incident follows its alerts' labels until it has a message, and from then on stays where that is.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import Connection

from runlore.config.chat import Route
from runlore.config.settings import Settings
from runlore.db import notes
from runlore.db.schema import from_json, to_json
from runlore.incidents import episodes
from runlore.incidents import store as incidents
from runlore.notify import posts
from runlore.runtime.context import Context
from runlore.runtime.outbox import NO_INCIDENT


@dataclass(frozen=True, slots=True)
class Placement:
    """Where an incident's messages go in one chat."""

    channel: str = ""
    # Why they are in the default channel, if they were meant for another.
    excuse: str = ""


def default_channel(settings: Settings, chat: str) -> str:
    """Return the name of the chat's default channel or room."""
    notify = settings.notify
    if chat == "slack" and notify.slack:
        return notify.slack.channel or ""
    if chat == "matrix" and notify.matrix:
        return notify.matrix.room_id or ""
    return ""


def routed_channels(settings: Settings, chat: str) -> list[str]:
    """Return the chat's channels that routes name, other than its default."""
    named = (_channel_in(route, settings, chat) for route in settings.notify.routes)
    return list(dict.fromkeys(channel for channel in named if channel))


def outbox_number(settings: Settings, chat: str, channel: str) -> int:
    """Return what to file a channel's message under, if it is about no one incident.

    Messages with one number leave in order. Each routed channel has its own, below zero, so that
    its storm message, digest or reply holds up no other channel's.
    """
    routed = routed_channels(settings, chat)
    return -1 - routed.index(channel) if channel in routed else NO_INCIDENT


def placement_of(connection: Connection, settings: Settings, chat: str, number: int) -> Placement:
    """Return where an incident's messages go."""
    routed = routed_channels(settings, chat)
    if not routed:
        return Placement()
    stored = notes.get(connection, _owner(chat), str(number))
    if stored or posts.of_incident(connection, chat, number):
        kept = from_json(Placement, stored or {})
        # Nobody listens in a channel that the settings no longer name.
        if not kept.channel or kept.channel in routed:
            return kept
    route = episodes.route_of(connection, number, settings.notify.routes)
    return Placement(_channel_in(route, settings, chat) if route else "")


def channels_of(connection: Connection, context: Context, number: int) -> dict[str, str]:
    """Return an incident's channel by chat, for the chats where that is not the default."""
    channels = {}
    for chat in context.chats:
        channel = placement_of(connection, context.settings, chat, number).channel
        if channel:
            channels[chat] = channel
    return channels


def keep(connection: Connection, chat: str, numbers: Iterable[int], placement: Placement) -> None:
    """Record where a message about these incidents has been posted."""
    stored = None if placement == Placement() else to_json(placement)
    for number in numbers:
        notes.put(connection, _owner(chat), str(number), stored, number)


def incidents_told_in(
    connection: Connection, settings: Settings, chat: str, channel: str, numbers: Iterable[int]
) -> set[int]:
    """Return those of the incidents that belong to a channel. With no routes, that is all."""
    if not routed_channels(settings, chat):
        return set(numbers)
    default = default_channel(settings, chat)
    told = set()
    for number in numbers:
        # One that has joined a parent is told of where its parent is.
        incident = incidents.find(connection, number)
        if incident:
            placement = placement_of(connection, settings, chat, incident.id)
            if (placement.channel or default) == channel:
                told.add(number)
    return told


def _channel_in(route: Route, settings: Settings, chat: str) -> str:
    named = {"slack": route.slack_channel, "matrix": route.matrix_room}.get(chat) or ""
    return "" if named == default_channel(settings, chat) else named


def _owner(chat: str) -> str:
    return f"placement-{chat}"
