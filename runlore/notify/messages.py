"""The messages that wait in the outbox for a chat or a program.

`routing.py` decides who gets which, and `sender.py` delivers them. Each chat message knows how to
show itself, so another feature adds one by subclassing `ChatMessage`.
"""

from abc import abstractmethod
from typing import Literal

import structlog

from runlore.incidents.reports import Report
from runlore.notify.cards import Card, Linker
from runlore.notify.routes import Placement
from runlore.notify.storms import StormList
from runlore.notify.summary_cards import Summary, digest_card, storm_cards
from runlore.notify.threads import ChatThread
from runlore.runtime import outbox
from runlore.runtime.outbox import Message
from runlore.util.errors import DeclinedError

log = structlog.get_logger()

News = Literal["answered", "resolved", "relapsed"]


class ProgramMessage(Message):
    """News of an incident, for the webhook notifier or a plugin."""

    event: News
    report: Report


class ChatMessage(Message):
    """Something to show in a chat."""

    @abstractmethod
    async def show(self, thread: ChatThread) -> None:
        """Post or edit whatever it takes. Doing so again must add nothing."""


class IncidentUpdate(ChatMessage):
    """How an incident stands now."""

    report: Report

    async def show(self, thread: ChatThread) -> None:
        is_outdated = await thread.context.database.read(
            outbox.has_later, thread.chat.name, thread.envelope, "report"
        )
        # One that was tried may have left a message, which only its own key can find.
        if thread.is_retry or not is_outdated:
            await thread.show(self.report)


class Remark(ChatMessage):
    """One line in an incident's thread."""

    remark: str

    async def show(self, thread: ChatThread) -> None:
        await thread.reply(Card(self.remark))


class Reply(ChatMessage):
    """What answers a person's question or command. `sender.py` knows it by its `thread`."""

    # The ref of the message that it goes under.
    thread: str

    @abstractmethod
    def cards(self, link: Linker) -> list[Card]:
        """Return the cards to post, in order."""

    async def show(self, thread: ChatThread) -> None:
        try:
            for number, card in enumerate(self.cards(thread.link)):
                await thread.post_once(card, under=self.thread, part=str(number or ""))
        except DeclinedError as error:  # other messages queue behind it
            log.error("a reply is dropped", chat=thread.chat.name, reason=str(error))


class Digest(ChatMessage):
    """The day's incidents that needed nobody at once."""

    digest: tuple[Summary, ...]

    async def show(self, thread: ChatThread) -> None:
        await thread.post_in(_placement_of(self.digest, thread), digest_card(self.digest))


class StormUpdate(ChatMessage):
    """The incidents of a storm, which have no messages of their own."""

    storm: StormList

    async def show(self, thread: ChatThread) -> None:
        lines = self.storm.lines
        first, *overflow = storm_cards(lines, self.storm.to_follow)
        numbers = [summary.number for summary in lines]
        ref = await thread.post_in(_placement_of(lines, thread), first, about=numbers)
        for number, card in enumerate(overflow, start=2):
            await thread.post_once(card, under=ref, part=str(number))


def _placement_of(summaries: tuple[Summary, ...], thread: ChatThread) -> Placement:
    """Return the channel that the incidents of one message have in common."""
    return Placement(summaries[0].channels.get(thread.chat.name, ""))
