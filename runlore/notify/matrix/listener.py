"""Reads the room in the server's order, from where the last run stopped.

Our own edits arrive in that same order, which tells what a message showed when someone reacted to
it without comparing any clocks. The position moves only once `feedback` has recorded or saved all
that came before it.
"""

import asyncio
from collections.abc import AsyncIterator

import nio
import structlog
from pydantic import BaseModel

from runlore.config.chat import Matrix
from runlore.notify.accounts import account_in
from runlore.notify.chat import QUESTION_LASTS, Interactions, Mention, Shown
from runlore.notify.matrix import events
from runlore.notify.matrix.client import MatrixRefusedError
from runlore.notify.matrix.events import Event, parse_events
from runlore.notify.matrix.feedback import Feedback, Reaction, ThreadReply, record_or_skip
from runlore.notify.matrix.room import ENCRYPTED, Room
from runlore.util.errors import InputError
from runlore.util.time import utc_now

log = structlog.get_logger()

_POLL_SECONDS = 30  # what Matrix clients use, and under the usual idle limit of a proxy
# A server or proxy that does not hold a sync open would otherwise be asked in a tight loop.
_IDLE_SECONDS = 0.25
# Far more than are still being edited. For an older message, the pipeline goes by the clocks.
_MESSAGES_KEPT = 500
# Without member events, a sync does not say that the bot was removed.
_EVENT_TYPES = [events.MESSAGE, events.REACTION, events.REDACTION, events.ENCRYPTION, events.MEMBER]


class Position(BaseModel):
    """How far a bot has read in a room. It is stored between runs."""

    bot: str
    room: str
    # The sync token. It is empty before the first sync.
    token: str = ""
    # What our messages showed at that point, least recently changed first.
    showing: list[tuple[str, Shown]] = []


class MatrixListener:
    """Turns the room's events into votes, accounts, questions and approvals."""

    def __init__(self, room: Room, interactions: Interactions, settings: Matrix) -> None:
        self._room = room
        self._interactions = interactions
        self._settings = settings
        self._position_key = room.storage_key("position")
        self._showing: dict[str, Shown] = {}

    async def run(self) -> None:
        """Follow the room until cancelled."""
        position = await self._load_position()
        feedback = await Feedback.load(self._interactions, self._room.storage_key("feedback"))
        await self._join_if_invited()
        while True:
            response = await self._sync(position)
            timeline = await self._timeline_in(response, position)
            if timeline:
                async for event in self._events(timeline, position.token):
                    await self._handle(event, position.bot, feedback)
            await feedback.flush()

            is_first_sync = not position.token
            position.token = response.next_batch
            if timeline or is_first_sync:
                await self._save_position(position)
            if position.room in response.rooms.invite:
                await self._join_if_invited()
            if not timeline or not timeline.events:
                await asyncio.sleep(_IDLE_SECONDS)

    async def _load_position(self) -> Position:
        """Return the stored position, or a new one if the bot or the room has changed."""
        new = Position(bot=await self._room.bot_id(), room=await self._room.id())
        stored = Position.model_validate(await self._interactions.recall(self._position_key) or new)
        if (stored.bot, stored.room) != (new.bot, new.room):
            return new
        self._showing = dict(stored.showing)
        return stored

    async def _save_position(self, position: Position) -> None:
        position.showing = list(self._showing.items())[-_MESSAGES_KEPT:]
        self._showing = dict(position.showing)
        await self._interactions.remember(self._position_key, position.model_dump(mode="json"))

    async def _join_if_invited(self) -> None:
        try:
            await self._room.join()
        except InputError as error:
            log.warning("Matrix is waiting for an invitation", reason=str(error))
            return
        if await self._room.is_encrypted():
            log.warning(ENCRYPTED, room=self._room.name)

    async def _sync(self, position: Position) -> nio.SyncResponse:
        if position.token:
            try:
                return await self._room.sync(position.token, _EVENT_TYPES, _POLL_SECONDS)
            except MatrixRefusedError as error:
                if error.status != 400:
                    raise
                log.warning("Matrix no longer knows our position; reading anew", reason=str(error))
                position.token = ""
        return await self._room.sync("", _EVENT_TYPES, poll_seconds=0)

    async def _timeline_in(
        self, response: nio.SyncResponse, position: Position
    ) -> nio.Timeline | None:
        """Return the room's part of a sync, or None if nothing happened there."""
        if position.token and position.room in response.rooms.leave:
            # This fails until the bot is invited again, so the position waits for it too.
            await self._room.join()
            # All that happened while the bot was out is a gap to fetch.
            return nio.Timeline(events=[], limited=True, prev_batch=response.next_batch)
        joined = response.rooms.join.get(position.room)
        return joined.timeline if joined else None

    async def _events(self, timeline: nio.Timeline, since: str) -> AsyncIterator[Event]:
        """Yield every new event. A limited timeline has only the latest, after a gap."""
        if timeline.limited and timeline.prev_batch:
            start = since or await self._token_before_first_message()
            if start:
                gap = self._room.history(
                    nio.MessageDirection.front, {"types": _EVENT_TYPES}, start, timeline.prev_batch
                )
                async for event in gap:
                    yield event
        for event in parse_events(event.source for event in timeline.events):
            yield event

    async def _token_before_first_message(self) -> str | None:
        """Return where to begin. A command may have posted long before any daemon listened."""
        oldest = None
        async for event in self._room.own_messages():
            if await self._interactions.shown(self._room.ref(event.event_id)):
                oldest = event.event_id
        return await self._room.token_before(oldest) if oldest else None

    async def _handle(self, event: Event, bot: str, feedback: Feedback) -> None:
        if event.type == events.REDACTION:
            feedback.redact(event.redacts or "")
        elif event.type == events.ENCRYPTION:
            log.warning(ENCRYPTED, room=self._room.name)
        elif event.sender == bot:
            self._on_own_message(event)
        elif event.reaction == events.APPROVES and event.content.relation.event_id:
            await self._on_approval(event, feedback)
        elif event.vote and self._settings.feedback_reactions:
            await self._on_vote(event, feedback)
        elif event.content.msgtype == "m.text" and self._settings.thread_capture:
            await self._on_text(event, bot, feedback)

    def _on_own_message(self, event: Event) -> None:
        stamp, relation = event.content.stamp, event.content.relation
        if stamp and stamp.incident:
            ref = relation.event_id if relation.rel_type == events.EDIT else event.event_id
            self._showing.pop(ref, None)  # so that it moves to the end
            self._showing[ref] = Shown(stamp.incident, stamp.answer)

    async def _on_approval(self, event: Event, feedback: Feedback) -> None:
        stamp = await self._room.own_stamp(event.content.relation.event_id)
        if stamp and stamp.offer:
            await feedback.flush()  # a 👎 that came before it has ended the offer
            approving = self._interactions.approve(
                stamp.offer, event.sender, event.event_id, aloud=True
            )
            await record_or_skip(approving, event.content.relation.event_id)

    async def _on_vote(self, event: Event, feedback: Feedback) -> None:
        ref = event.content.relation.event_id
        shown = await self._shown_at(ref, event)
        if shown and shown.answer is not None:
            reaction = Reaction(
                message=self._room.ref(ref), shown=shown, sender=event.sender, value=event.vote
            )
            feedback.add_reaction(event.event_id, reaction)

    async def _on_text(self, event: Event, bot: str, feedback: Feedback) -> None:
        """Take a message as an account if it is one, or else as a question if it mentions us."""
        relation = event.content.relation
        ref = self._replied_to(relation)
        account = account_in(event.own_words) if ref else None
        shown = await self._shown_at(ref, event) if account else None
        if account and shown:
            reply = ThreadReply(message=self._room.ref(ref), shown=shown, account=account)
            feedback.add_reply(event.event_id, reply)
            return
        question = event.question_to(bot)
        if question is not None and utc_now() - event.at < QUESTION_LASTS:
            root = relation.event_id if relation.rel_type == events.THREAD else event.event_id
            thread = self._room.ref(root)
            mention = Mention(question, thread, event.event_id, event.sender, self._room.name)
            await record_or_skip(self._interactions.ask(mention), thread)

    def _replied_to(self, relation: events.RelatesTo) -> str:
        """Return the message whose steps a reply's numbers mean, or "" if it is no reply.

        In a thread, that is a verdict that the reply quotes, or else the thread's root.
        """
        quoted = relation.in_reply_to.event_id if relation.in_reply_to else ""
        if not relation.rel_type:
            return quoted
        if relation.rel_type != events.THREAD:
            return ""
        shown = self._showing.get(quoted)
        if shown and shown.answer is not None and not relation.is_falling_back:
            return quoted
        return relation.event_id

    async def _shown_at(self, ref: str, event: Event) -> Shown | None:
        """Return what one of our messages showed when `event` was sent."""
        return self._showing.get(ref) or await self._interactions.shown(
            self._room.ref(ref), event.at
        )
