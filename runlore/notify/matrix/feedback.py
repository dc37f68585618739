"""Votes and accounts, from when they are read in the room until the pipeline has recorded them.

Reactions are kept after that too, because a redaction names only the id of what it removes.
"""

from collections.abc import Awaitable
from dataclasses import asdict
from typing import Any, Self

import structlog
from pydantic import BaseModel, field_serializer

from runlore.notify.accounts import Account
from runlore.notify.chat import Interactions, Shown
from runlore.util.errors import InputError, UnavailableError
from runlore.util.redaction import redact_data

log = structlog.get_logger()

# A year at five votes a day, in about 400 kB. An older vote can no longer be withdrawn.
_REACTIONS_KEPT = 2000
# The pipeline does not know a message while its post is being retried, or ever if another RunLore
# with the same account sent it. This many votes, and as many accounts, wait to see which it is.
_WAITING_KEPT = 50


class Reaction(BaseModel):
    """A thumb on one of our messages."""

    message: str
    shown: Shown
    sender: str
    # 1 or -1, and 0 once it is redacted.
    value: int
    is_counted: bool = False


class ThreadReply(BaseModel):
    """A person's account, given in reply to one of our messages."""

    message: str
    shown: Shown
    account: Account

    @field_serializer("account")
    def _without_secrets(self, account: Account) -> Any:
        fields = {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in asdict(account).items()
        }
        return redact_data(fields)


class _SavedFeedback(BaseModel):
    """The stored form: each item with its event's id, oldest first."""

    reactions: list[tuple[str, Reaction]] = []
    replies: list[tuple[str, ThreadReply]] = []


class Feedback:
    """The reactions and replies that have been read, kept across restarts."""

    def __init__(self, interactions: Interactions, key: str, saved: _SavedFeedback) -> None:
        self._key = key
        self._interactions = interactions
        self._reactions = dict(saved.reactions)
        self._replies = dict(saved.replies)
        self._is_saved = True

    @classmethod
    async def load(cls, interactions: Interactions, key: str) -> Self:
        """Return what the last run saved under this key."""
        saved = await interactions.recall(key) or {}
        return cls(interactions, key, _SavedFeedback.model_validate(saved))

    def add_reaction(self, event_id: str, reaction: Reaction) -> None:
        """Note a reaction, unless it was read before."""
        self._reactions.setdefault(event_id, reaction)
        self._is_saved = False

    def add_reply(self, event_id: str, reply: ThreadReply) -> None:
        """Note a reply. It is saved only if `flush` cannot record it."""
        self._replies[event_id] = reply

    def redact(self, event_id: str) -> None:
        """Withdraw the reaction, or drop the waiting reply, that has this id."""
        self._replies.pop(event_id, None)
        reaction = self._reactions.get(event_id)
        if reaction:
            reaction.value = 0
            reaction.is_counted = False
            self._is_saved = False

    async def flush(self) -> None:
        """Record all feedback on messages that the pipeline knows, and keep the rest.

        Only each person's final vote is recorded, so doing this twice changes nothing.
        """
        # Save first, or a vote counted just before a crash and then redacted would stand for ever.
        await self._save()
        await self._record_votes()
        await self._record_accounts()
        self._forget_oldest()
        await self._save()

    async def _record_votes(self) -> None:
        for reaction in self._reactions.values():
            if reaction.is_counted or not await self._interactions.shown(reaction.message):
                continue
            value = self._current_vote(reaction.shown, reaction.sender)
            voting = self._interactions.vote(reaction.shown, reaction.sender, value)
            await record_or_skip(voting, reaction.message)
            reaction.is_counted = True
            self._is_saved = False

    async def _record_accounts(self) -> None:
        for event_id, reply in list(self._replies.items()):
            if await self._interactions.shown(reply.message):
                learning = self._interactions.learn(reply.shown, reply.account, event_id)
                await record_or_skip(learning, reply.message)
                del self._replies[event_id]
            self._is_saved = False

    def _current_vote(self, shown: Shown, sender: str) -> int:
        """Return the latest of a person's reactions to an answer that is still there, or 0."""
        for reaction in reversed(self._reactions.values()):
            if reaction.sender == sender and reaction.shown == shown and reaction.value:
                return reaction.value
        return 0

    def _forget_oldest(self) -> None:
        waiting = [key for key, reaction in self._reactions.items() if not reaction.is_counted]
        for event_id in waiting[:-_WAITING_KEPT]:
            del self._reactions[event_id]
        self._reactions = dict(list(self._reactions.items())[-_REACTIONS_KEPT:])
        self._replies = dict(list(self._replies.items())[-_WAITING_KEPT:])

    async def _save(self) -> None:
        if self._is_saved:
            return
        saved = _SavedFeedback(
            reactions=list(self._reactions.items()), replies=list(self._replies.items())
        )
        await self._interactions.remember(self._key, saved.model_dump(mode="json"))
        self._is_saved = True


async def record_or_skip(recording: Awaitable[object], message: str) -> None:
    """Wait until what a person did on a message is recorded.

    Only a failure that may pass is raised. Any other would stop the listener here for good.
    """
    try:
        await recording
    except UnavailableError:
        raise
    except InputError as error:
        log.warning("an event from Matrix is refused", message=message, reason=str(error))
    except Exception:
        log.exception("an event from Matrix is skipped", message=message)
