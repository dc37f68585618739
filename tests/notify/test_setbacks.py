"""A message that keeps failing costs no more than itself."""

from datetime import timedelta

import pytest

from runlore.app.interactions import ChatInteractions
from runlore.ask.chat import QUESTIONS, QuestionQueue
from runlore.notify.accounts import Account
from runlore.notify.chat import Mention, Shown
from runlore.notify.sender import Sender
from runlore.proposals.accounts import ACCOUNTS
from runlore.runtime import outbox
from runlore.util.errors import DeclinedError, UnavailableError
from tests.support.world import World


@pytest.mark.parametrize(
    ("fault", "arrived"),
    [(DeclinedError("no"), ["later"]), (KeyError(), ["later"]), (UnavailableError("down"), [])],
)
async def test_news_that_is_refused_makes_way_and_news_that_meets_an_outage_waits(
    lore, fault, arrived
):
    sent = []

    async def send(message, letter):
        if letter.key == "first":
            raise fault
        sent.append(letter.key)

    async with lore.open() as pipeline:
        for key in ("first", "later"):
            await pipeline.context.commit(outbox.add, "chat", key, 1, {"report": {}}, lore.now)
        courier = Sender(pipeline.context, "chat", dict, send)
        for _ in range(8):
            await courier.run_next()
            lore.now += timedelta(minutes=1)
    assert sent == arrived


async def test_the_last_news_of_an_incident_outlasts_any_refusals(lore, receiver, monkeypatch):
    monkeypatch.setenv("HOOK", receiver.url)
    lore.config["notify.webhook.url_env"], receiver.status = "HOOK", 400
    world = World.crashing()
    await lore.meet(world)
    await lore.resolve(world.alert())
    for _ in range(12):
        await lore.wait(minutes=1)
    receiver.status = 200
    await lore.wait(minutes=1)
    assert receiver.events() == ["resolved"]


async def test_a_number_from_the_triage_marks_no_step_of_the_answer_that_followed(lore):
    report = await lore.meet(World.crashing())
    async with lore.open() as pipeline:
        context = pipeline.context
        desk, triage = ChatInteractions(context, "chat"), Shown(report["incident"], None)
        await desk.learn(triage, Account(failed=("1",)), "a")
        assert not await context.database.read(outbox.next_due, ACCOUNTS, lore.now)
        letter = await context.commit(outbox.claim, "chat", lore.now, lore.now)
    assert "has no step 1" in letter.payload["remark"]


async def test_a_request_is_given_up_after_a_minute_even_if_it_cannot_be_read(lore):
    class Failing:
        async def answer(self, *_):
            raise UnavailableError("the cluster is down")

    async with lore.open() as pipeline:
        context = pipeline.context
        await context.commit(outbox.add, QUESTIONS, "odd", 0, {"odd": True}, lore.now)
        await ChatInteractions(context, "chat").ask(Mention("why?", "ref", "key", "alice", ""))
        lore.now += timedelta(minutes=2)
        await QuestionQueue(context, Failing()).drain()
        assert not await context.database.read(outbox.next_due, QUESTIONS, lore.now)
        reply = await context.commit(outbox.claim, "chat", lore.now, lore.now)
    assert "the cluster is down" in reply.payload["response"]["notes"][0]
