"""Delivers news to a chat or a program, and decides when news is too old to keep trying."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection

from runlore.db.schema import to_json
from runlore.incidents import ledger
from runlore.incidents.ledger import EventType, LedgerEvent
from runlore.notify import fallback, posts, routes
from runlore.notify.cards import Linker
from runlore.notify.chat import Chat
from runlore.notify.messages import ChatMessage, ProgramMessage
from runlore.notify.notifier import Notice, Notifier
from runlore.notify.threads import ChatThread
from runlore.runtime import outbox
from runlore.runtime.context import Context
from runlore.runtime.outbox import Envelope, M, Outbox
from runlore.runtime.queue import Failure
from runlore.util.parsing import dig

# A long weekend.
NEWS_LASTS = timedelta(days=3)
# Between attempts at older news. A dead destination gathers much of it.
_OLD_NEWS_PAUSE = timedelta(hours=1)
# Five attempts take about 15 s. A message that is refused so often makes way for later ones.
_MAX_REFUSALS = 5
# A report makes way only at an attempt, so one that RunLore fails on is tried this often.
_LONGEST_HOLD_UP = timedelta(minutes=1)
# With routes, this many messages are sent at once, so that a channel that hangs leaves workers for
# the others. It is more than the 5 that a team gets, by default, before a storm message.
_WORKERS_WITH_ROUTES = 8


class Sender(Outbox[M]):
    """The outbox of a destination that is told news, which goes stale."""

    def finish(self, connection: Connection, envelope: Envelope) -> bool:
        """Also record that the answer has reached someone, which a resolve needs to earn trust."""
        is_first = super().finish(connection, envelope)
        if is_first and envelope.answer_id:
            now, incident = self.context.clock(), envelope.incident_id
            delivered = LedgerEvent(
                EventType.DELIVERED, now, incident, envelope.answer_id, actor=self.destination
            )
            ledger.append(connection, delivered)
        return is_first

    def retry(self, connection: Connection, item: Envelope, failure: Failure) -> None:
        """Also keep a hopeless remark, reply, digest or storm message from holding up others."""
        super().retry(connection, item, failure)
        # A reply cannot leave its channel, and later messages may get through in the default one.
        is_stuck_reply = (
            "thread" in item.payload
            and routes.routed_channels(self.context.settings, self.destination)
            and item.attempts >= fallback.MOST_ATTEMPTS
        )
        if is_stuck_reply or (_is_hopeless(item, failure) and "report" not in item.payload):
            outbox.stop_waiting_for(connection, item)

    def next_attempt(
        self, connection: Connection, envelope: Envelope, failure: Failure
    ) -> datetime | None:
        """Drop news that is old and no longer matters, or that is refused and holds up newer."""
        now = self.context.clock()
        # One incident's messages leave in order, and a later report says all that this one does.
        has_later_report = outbox.has_later(connection, self.destination, envelope, "report")
        if now - envelope.created_at > NEWS_LASTS:
            if has_later_report or not self._still_matters(connection, envelope):
                return None
            return max(failure.retry_at, now + _OLD_NEWS_PAUSE)
        if has_later_report and _is_hopeless(envelope, failure):
            return None
        if failure.is_set_aside and "report" in envelope.payload:
            return now + _LONGEST_HOLD_UP
        return failure.retry_at

    def _still_matters(self, connection: Connection, envelope: Envelope) -> bool:
        """Whether dropping it would hide a firing incident, or leave a resolved one as firing."""
        # From the stored JSON, since being unreadable may be why it fails.
        status = dig(envelope.payload, "report", "status")
        retention = self.context.settings.database.retention
        holds_up_pruning = retention and self.context.clock() - envelope.created_at > retention
        if status is None or holds_up_pruning:
            return False
        if status == "firing":
            return True
        history = ledger.of_incidents(connection, [envelope.incident_id])
        if any(e.what is EventType.DELIVERED and e.actor == self.destination for e in history):
            return True
        return bool(posts.of_incident(connection, self.destination, envelope.incident_id))


def chat_sender(
    context: Context, chat: Chat, link: Linker, message_types: Any
) -> Sender[ChatMessage]:
    """Return the queue for a chat.

    `message_types` is the union of every `ChatMessage`, which `app/pipeline.py` lists.
    """

    async def send(message: ChatMessage, envelope: Envelope) -> None:
        await message.show(ChatThread(context, chat, link, envelope))

    sender = Sender(context, chat.name, message_types, send)
    if routes.routed_channels(context.settings, chat.name):
        sender.workers = _WORKERS_WITH_ROUTES
    return sender


def program_sender(context: Context, notifier: Notifier) -> Sender[ProgramMessage]:
    """Return the queue for the webhook notifier or a plugin."""

    async def send(message: ProgramMessage, envelope: Envelope) -> None:
        await notifier.send(Notice(message.event, envelope.key, to_json(message.report)))

    return Sender(context, notifier.name, ProgramMessage, send)


def _is_hopeless(envelope: Envelope, failure: Failure) -> bool:
    """Whether the message has been refused so often that trying it first does harm."""
    has_used_up_refusals = outbox.is_refusal(failure) and envelope.refusals + 1 >= _MAX_REFUSALS
    return has_used_up_refusals or failure.is_set_aside
