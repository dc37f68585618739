"""Decides who is told of an incident, and puts their `messages` in the outbox.

It runs in the same transaction as the change that it reports. Programs, such as the webhook, hear
of each answer, resolve and relapse. A chat has one message that follows every change, or, for an
incident that should wake nobody, a line in the daily digest. In a storm, most incidents are a line
in a storm message.
"""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import Connection

from runlore.alerts.model import CRITICAL, SEVERITIES, WARNING
from runlore.db import notes
from runlore.incidents import answers, events, ledger, recorder, reports
from runlore.incidents import store as incidents
from runlore.incidents.ledger import EventType, LedgerEvent
from runlore.incidents.model import Incident
from runlore.notify import routes, storms
from runlore.notify.messages import (
    Digest,
    IncidentUpdate,
    News,
    ProgramMessage,
    Remark,
    StormUpdate,
)
from runlore.notify.summary_cards import Summary
from runlore.runtime import outbox
from runlore.runtime.context import Context
from runlore.runtime.outbox import Message
from runlore.verdict import Call

# A false alarm that comes again within this long is a line in the digest.
_REPEAT_WINDOW = timedelta(days=30)
# Notes, by incident, of the answer that programs skipped and are now to be sent.
_OWED = "owed-to-programs"


def announce(
    connection: Connection, context: Context, number: int, news: News, answer: int | None = None
) -> None:
    """Tell programs and chat that an incident has been answered, has resolved or has relapsed."""
    if context.settings.notify.shadow:
        return
    incident = incidents.get(connection, number)
    if _is_for_programs(context, incident.priority):
        message = ProgramMessage(event=news, report=reports.one(connection, number))
        enqueue_for(connection, context, context.programs, number, message, answer)
    _update_chats(connection, context, incident, may_post=news != "resolved")
    if answer and not (context.programs or context.chats):
        # The API and the terminal are then the only readers, and they have it now.
        ledger.append(connection, LedgerEvent(EventType.DELIVERED, context.clock(), number, answer))


def refresh(connection: Connection, context: Context, number: int) -> None:
    """Update what only chat shows: the triage while a model works, alerts, votes, a proposal."""
    incident = incidents.get(connection, number)
    _update_chats(connection, context, incident, may_post=not incident.resolved_at)


def give_own_message(connection: Connection, context: Context, number: int) -> None:
    """Post an incident that has been only a line in a storm message or the digest."""
    storms.release(connection, number)
    recorder.record(connection, context, number, events.Posted(context.clock()))
    refresh(connection, context, number)


def remark(connection: Connection, context: Context, chat: str, number: int, text: str) -> None:
    """Say one line in the incident's thread."""
    enqueue_for(connection, context, [chat], number, Remark(remark=text))


def remark_everywhere(
    connection: Connection, context: Context, incident: Incident, text: str
) -> None:
    """Say one line in the incident's thread in every chat, if it has a thread."""
    if incident.posted_at and not context.settings.notify.shadow:
        enqueue_for(connection, context, context.chats, incident.id, Remark(remark=text))


def note_escalation(connection: Connection, context: Context, incident: Incident, was: int) -> None:
    """Note that programs are owed the answer which they skipped while the incident was minor."""
    was_skipped = incident.answer_id and not _is_for_programs(context, was)
    if was_skipped and _is_for_programs(context, incident.priority):
        notes.put(connection, _OWED, reports.label(incident.id), incident.answer_id, incident.id)


def announce_owed(connection: Connection, context: Context, incident: Incident) -> None:
    """Send programs the answer that they are owed, if it is still the current one."""
    name = reports.label(incident.id)
    if incident.answer_id and notes.get(connection, _OWED, name) == incident.answer_id:
        notes.put(connection, _OWED, name, None, incident.id)
        announce(connection, context, incident.id, "answered", incident.answer_id)


def enqueue_for(
    connection: Connection,
    context: Context,
    destinations: Sequence[str],
    incident: int,
    message: Message,
    answer: int | None = None,
) -> None:
    """Put a message in the outbox of each destination."""
    name = reports.label(incident)
    if isinstance(message, ProgramMessage):
        name += f"-{message.event}"
    # Incident numbers restart with a new database, and a receiver's memory of keys does not.
    key = f"{name}-{secrets.token_hex(8)}"
    for destination in destinations:
        outbox.add(connection, destination, key, incident, message, context.clock(), answer)


async def enqueue_digest(context: Context) -> bool:
    """Queue the daily digest, if one is due. Return whether it was."""
    now = context.clock()
    due = datetime.combine(now.date(), context.settings.notify.digest_at, now.tzinfo)
    if due > now:
        due -= timedelta(days=1)

    def enqueue(connection: Connection) -> None:
        held = incidents.held_before(connection, due)
        for number in held:
            recorder.record(connection, context, number, events.Digested())
        for (chat, channel), summaries in _by_channel(connection, context, held).items():
            _enqueue_in(connection, context, chat, channel, Digest(digest=tuple(summaries)))

    if not context.chats or not await context.database.read(incidents.held_before, due):
        return False
    await context.commit(enqueue)
    return True


async def enqueue_storm(context: Context, *, at_once: bool = False) -> bool:
    """Queue a storm message, if one is due. Return whether it was.

    A command cannot wait for more incidents to gather, and sends `at_once`.
    """
    now = None if at_once else context.clock()

    def enqueue(connection: Connection) -> None:
        if not storms.is_due(connection, now):  # another replica was quicker
            return
        storm = storms.take(connection, context)
        if not storm.lines:
            return
        for chat in context.chats:
            channel = storm.lines[0].channels.get(chat, "")
            _enqueue_in(connection, context, chat, channel, StormUpdate(storm=storm))

    if not context.chats or not await context.database.read(storms.is_due, now):
        return False
    await context.commit(enqueue)
    return True


def _enqueue_in(
    connection: Connection, context: Context, chat: str, channel: str, message: Message
) -> None:
    """Queue a message that is about several of a channel's incidents."""
    filed_under = routes.outbox_number(context.settings, chat, channel)
    enqueue_for(connection, context, [chat], filed_under, message)


def _by_channel(
    connection: Connection, context: Context, numbers: Sequence[int]
) -> dict[tuple[str, str], list[Summary]]:
    """Summarise incidents, and group them by chat and channel."""
    groups = defaultdict(list)
    for number in dict.fromkeys(incidents.get(connection, number).id for number in numbers):
        channels = routes.channels_of(connection, context, number)
        summary = Summary.of(reports.one(connection, number, most_episodes=1), channels)
        for chat in context.chats:
            groups[chat, channels.get(chat, "")].append(summary)
    return groups


def _is_for_programs(context: Context, priority: int) -> bool:
    least = SEVERITIES.index(context.settings.notify.min_severity or "info")
    return bool(context.programs) and priority <= least


def _update_chats(
    connection: Connection, context: Context, incident: Incident, *, may_post: bool
) -> None:
    """Update the incident's message. If it has none yet, one is posted only with `may_post`."""
    if not context.chats or not (incident.answer_id or incident.preliminary):
        return
    if incident.posted_at or _choose_own_message(connection, context, incident, may_post=may_post):
        update = IncidentUpdate(report=reports.one(connection, incident.id))
        enqueue_for(connection, context, context.chats, incident.id, update)


def _choose_own_message(
    connection: Connection, context: Context, incident: Incident, *, may_post: bool
) -> bool:
    """Return whether it gets its own message. Otherwise it goes in the digest or a storm."""
    now = context.clock()
    if not storms.has_gathered(connection, incident.id):
        # A resolved one that has relapsed, yet was never posted, is flapping: the digest tells.
        is_held = (
            _can_wait_for_digest(connection, context, incident)
            if may_post
            else incident.relapses > 0
        )
        if is_held:
            recorder.record(connection, context, incident.id, events.HeldForDigest(now))
        if is_held or not may_post:
            return False
    is_gathered = storms.try_to_gather(connection, context, incident)
    recorder.record(connection, context, incident.id, events.Posted(None if is_gathered else now))
    return not is_gathered


def _can_wait_for_digest(connection: Connection, context: Context, incident: Incident) -> bool:
    """Return whether it is minor, or a false alarm that people have seen before."""
    least = context.settings.notify.min_severity
    if incident.priority > (SEVERITIES.index(least) if least else WARNING):
        return True
    earlier = incidents.earlier_answers(connection, incident, incident.started_at - _REPEAT_WINDOW)
    verdicts = answers.verdicts(connection, earlier)
    if incident.answer_id:
        own = answers.verdict(connection, incident.answer_id)
        said_before = {v.entry for v in verdicts.values() if v.verdict is Call.NO_ACTION}
        return own.verdict is Call.NO_ACTION and own.entry in said_before
    # There is only a triage so far. Hold that back if a model may call it a false alarm again.
    if incident.priority == CRITICAL or not (earlier and incident.preliminary):
        return False
    was_false_alarm = verdicts[earlier[0]].verdict is Call.NO_ACTION
    return was_false_alarm and incident.preliminary.verdict is not Call.ACTION_REQUIRED
