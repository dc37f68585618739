"""Answers a question that was asked in chat, in that message's thread.

The question waits in the outbox, so that the chat is answered at once and a restart loses nothing.
"""

from sqlalchemy import Connection

from runlore.ask.answer import QuestionAnswerer
from runlore.ask.audience import Audience
from runlore.ask.cards import response_cards
from runlore.ask.intents import Intent, request_in
from runlore.ask.question import MAX_CHARS
from runlore.ask.response import Response
from runlore.db import notes
from runlore.incidents import events, recorder, reports
from runlore.incidents.reports import label
from runlore.notify.cards import Card, Linker
from runlore.notify.chat import Mention
from runlore.notify.messages import Reply
from runlore.notify.requests import RequestQueue
from runlore.notify.routes import default_channel, outbox_number
from runlore.runtime import outbox
from runlore.runtime.context import Context
from runlore.runtime.outbox import Envelope, Message
from runlore.util.errors import InputError
from runlore.util.redaction import redact
from runlore.util.text import one_line

QUESTIONS = "questions"

# Notes, by incident, of what was last asked and answered in its thread.
_EXCHANGES = "follow-ups"
_MAX_EXCHANGES = 3
_EXCHANGE_BYTES = 500
# A model may take minutes over one incident's question.
_WORKERS = 3


class QuestionMessage(Message):
    """A question, and where it was asked."""

    question: str
    chat: str
    thread: str
    # Empty for the default channel, and outside an incident's thread.
    channel: str = ""
    incident: str = ""


class QuestionReply(Reply):
    """The answer to a question."""

    response: Response

    def cards(self, link: Linker) -> list[Card]:
        return response_cards(self.response, link)


class QuestionQueue(RequestQueue[QuestionMessage]):
    """The queue that answers questions."""

    def __init__(self, context: Context, answerer: QuestionAnswerer) -> None:
        super().__init__(context, QUESTIONS, QuestionMessage, self._answer)
        self.workers = _WORKERS
        self._answerer = answerer

    def report_failure(
        self, connection: Connection, request: QuestionMessage, envelope: Envelope, reason: str
    ) -> None:
        response = Response.of("", (), [f"Not answered, since RunLore failed: {reason}."])
        self._reply(connection, request, envelope, response)

    async def _answer(self, asked: QuestionMessage, envelope: Envelope) -> None:
        context = self.context
        channel = asked.channel or default_channel(context.settings, asked.chat)
        audience = Audience(context.settings, asked.chat, channel)
        earlier = await context.database.read(notes.get, _EXCHANGES, asked.incident) or []
        try:
            response = await self._answerer.answer(
                asked.question, asked.incident, audience, earlier
            )
        except InputError as error:
            response = Response.of("", (), [f"Not answered: {error}."])
        await context.commit(self._reply, asked, envelope, response)

    def _reply(
        self, connection: Connection, asked: QuestionMessage, envelope: Envelope, response: Response
    ) -> None:
        if outbox.is_first_reply(connection, envelope):
            message = QuestionReply(response=response, thread=asked.thread)
            key, now = f"{envelope.key}-answer", self.context.clock()
            filed_under = outbox_number(self.context.settings, asked.chat, asked.channel)
            outbox.add(connection, asked.chat, key, filed_under, message, now)
            if response.incident:
                _follow_through(connection, self.context, response, response.incident)


def take(
    connection: Connection, context: Context, chat: str, mention: Mention, incident: int | None
) -> None:
    """Queue a question, once for each key. `incident` is the one whose thread it is in."""
    if notes.is_first(connection, QUESTIONS, mention.key):
        message = QuestionMessage(
            # One character over the limit is enough to be refused for it.
            question=redact(mention.text)[: MAX_CHARS + 1],
            chat=chat,
            thread=mention.thread,
            channel=mention.channel,
            incident=label(incident) if incident else "",
        )
        # Those of one incident are answered in order, and wait for no other's.
        filed_under = incident or outbox_number(context.settings, chat, mention.channel)
        outbox.add(connection, QUESTIONS, mention.key, filed_under, message, context.clock())


def _follow_through(
    connection: Connection, context: Context, response: Response, name: str
) -> None:
    """Remember a follow-up for the next, and have the incident's own answer checked if it asks."""
    number = reports.find(connection, name).id
    said = " ".join(claim.text for claim in response.claims) or "by code"
    exchange = one_line(f"Asked: {response.question} Answered: {said}", _EXCHANGE_BYTES)
    exchanges = [*(notes.get(connection, _EXCHANGES, name) or ()), exchange]
    notes.put(connection, _EXCHANGES, name, exchanges[-_MAX_EXCHANGES:], number)
    if request_in(response.question).intent is Intent.LOOK_AGAIN:
        recorder.record(connection, context, number, events.AskedAgain())
