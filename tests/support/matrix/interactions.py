"""A desk that only takes note, and a way to let a chat listen until it has caught up."""

import asyncio
import json
import secrets
from contextlib import suppress

from runlore.notify.cards import Card
from runlore.notify.chat import Shown


class NotingDesk:
    def __init__(self):
        self.messages, self.notes = {}, {}
        self.votes, self.accounts = [], []
        # Raised by the next calls of `vote` and `ask`.
        self.failures = []

    async def shown(self, ref, at=None):
        """Always the latest, so that only the order of events can tell what a voter saw."""
        return self.messages.get(ref)

    async def vote(self, shown, user, value):
        if self.failures:
            raise self.failures.pop(0)
        self.votes.append((shown.answer, user, value))

    async def ask(self, mention):
        raise self.failures.pop(0)

    async def learn(self, shown, account, key):
        self.accounts.append((shown.answer, account))

    async def remember(self, key, value):
        self.notes[key] = json.dumps(value)

    async def recall(self, key):
        return json.loads(self.notes.get(key, "null"))

    async def post(self, chat, answer=1, thread=None):
        card = Card("Verdict", incident="INC-1", answer=answer)
        ref = await chat.post(card, secrets.token_hex(), thread=thread)
        self.messages[ref] = Shown("INC-1", answer)
        return ref

    async def edit(self, chat, ref, answer):
        await chat.edit(ref, Card("Verdict", incident="INC-1", answer=answer), secrets.token_hex())
        self.messages[ref] = Shown("INC-1", answer)

    async def hear(self, chat):
        """One run of the daemon, which stops once it has read all that has happened so far."""
        last = await self.post(chat, answer=None)
        listening = asyncio.create_task(chat.listen(self))
        try:
            async with asyncio.timeout(30):
                while last not in self.notes.get("position", "") and not listening.done():
                    await asyncio.sleep(0.01)
        finally:
            listening.cancel()
            with suppress(asyncio.CancelledError):
                await listening
