"""Reactions and replies. Each `hear` is a run of the daemon, which is down for all the rest."""

import asyncio
import json

import pytest

from runlore.notify.accounts import Account
from runlore.util.errors import InputError, UnavailableError
from tests.support.matrix.interactions import NotingDesk


@pytest.fixture
def desk():
    return NotingDesk()


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr("runlore.notify.matrix.room.PAGE_SIZE", 3)


async def test_thumbs_of_any_colour_are_votes_and_nothing_else_is(chat, desk, alice, bot, room):
    for answer, key in enumerate(["👍", "👍\ufe0f", "👍🏿", "👎🏻\ufe0f", "🎉", "👍👍"], start=1):
        ref = await desk.post(chat, answer)
        alice.react(room, ref, key)
    bot.react(room, ref, "👍")
    alice.react(room, alice.say(room, "Lunch?"), "👍")
    await desk.hear(chat)
    assert desk.votes == [(1, alice.id, 1), (2, alice.id, 1), (3, alice.id, 1), (4, alice.id, -1)]


@pytest.mark.parametrize("version", ["10", "12"])
async def test_a_removed_reaction_gives_way_to_the_one_that_still_stands(
    chat_with, desk, alice, bot, version
):
    room = alice.make_room(bot, room_version=version)
    chat = chat_with(room_id=room)
    ref = await desk.post(chat)
    up, down = alice.react(room, ref, "👍"), alice.react(room, ref, "👎")
    for reaction in (down, up):
        await desk.hear(chat)
        alice.redact(room, reaction)
    await desk.hear(chat)
    assert [value for *_, value in desk.votes] == [-1, -1, 1, 0]


async def test_a_vote_counts_for_the_answer_that_was_showing(chat, desk, alice, room):
    ref = await desk.post(chat, answer=None)
    alice.react(room, ref, "👍🏽")
    await desk.edit(chat, ref, 1)
    await desk.hear(chat)
    down = alice.react(room, ref, "👎")
    await desk.edit(chat, ref, 2)
    alice.react(room, ref, "👍")
    await desk.hear(chat)
    alice.redact(room, down)
    await desk.hear(chat)
    assert desk.votes == [(1, alice.id, -1), (2, alice.id, 1), (1, alice.id, 0)]


@pytest.mark.parametrize("has_run_before", [False, True])
async def test_nothing_is_missed_however_much_has_been_said_since(
    chat, desk, alice, room, small_pages, has_run_before
):
    if has_run_before:
        await desk.hear(chat)
    ref = await desk.post(chat)
    alice.react(room, ref, "👍")
    alice.reply(room, ref, "cause: the pool")
    for _ in range(4):
        alice.say(room, "chatter")
        await desk.edit(chat, ref, 2)
    alice.react(room, ref, "👎")
    for _ in range(4):
        alice.say(room, "chatter")
    await desk.hear(chat)
    await desk.hear(chat)
    assert desk.votes == [(1, alice.id, 1), (2, alice.id, -1)]
    assert desk.accounts == [(1, Account("the pool"))]


async def test_what_the_desk_could_not_take_is_brought_again(chat, desk, alice, room):
    alice.react(room, await desk.post(chat), "👍")
    desk.failures = [UnavailableError("the database is locked")]
    with pytest.raises(UnavailableError):
        await desk.hear(chat)
    await desk.hear(chat)
    assert desk.votes == [(1, alice.id, 1)]


async def test_a_vote_counted_just_before_a_failure_can_be_withdrawn(
    chat, desk, alice, room, monkeypatch
):
    async def fail(*_):
        raise UnavailableError("the database is locked")

    ref = await desk.post(chat)
    reaction = alice.react(room, ref, "👍")
    alice.reply(room, ref, "cause: the pool")
    with monkeypatch.context() as patch:
        patch.setattr(desk, "learn", fail)
        with pytest.raises(UnavailableError):
            await desk.hear(chat)
    assert desk.votes == [(1, alice.id, 1)]
    alice.redact(room, reaction)
    await desk.hear(chat)
    assert desk.votes[-1] == (1, alice.id, 0)


async def test_feedback_waits_for_a_message_whose_post_is_still_being_retried(
    chat, desk, alice, room
):
    ref = await desk.post(chat)
    shown = desk.messages.pop(ref)
    alice.react(room, ref, "👍")
    alice.reply(room, ref, "cause: password=hunter2hunter2 expired; worked: 1")
    await desk.hear(chat)
    assert (desk.votes, desk.accounts) == ([], [])
    assert "hunter2" not in json.dumps(desk.notes)
    desk.messages[ref] = shown
    await desk.hear(chat)
    assert desk.votes == [(1, alice.id, 1)]
    assert [account.worked for _, account in desk.accounts] == [("1",)]


async def test_odd_events_and_refused_votes_stop_nothing(chat, desk, alice, room):
    refs = [await desk.post(chat, answer) for answer in (1, 2, 3)]
    thread = {"rel_type": "m.thread", "event_id": refs[0]}
    for content in [
        {"m.relates_to": "👍"},
        {"m.relates_to": {"key": ["👍"], "event_id": 7}},
        {"m.relates_to": {"m.in_reply_to": []}},
        {},
    ]:
        alice.send(room, content, "m.reaction")
        alice.send(room, {"msgtype": "m.text", "body": "cause: none"} | content)
    alice.send(room, {"msgtype": "m.notice", "body": "cause: a bot", "m.relates_to": thread})
    forged = {"runlore.card": {"key": "k", "incident": "INC-9", "answer": 9}}
    edit = {"m.relates_to": {"rel_type": "m.replace", "event_id": refs[2]}}
    alice.send(room, {"msgtype": "m.text", "body": "* forged"} | forged | edit)
    for ref in refs:
        alice.react(room, ref, "👍")
    desk.failures = [InputError("no such answer"), KeyError("a bug")]
    await desk.hear(chat)
    assert (desk.votes, desk.accounts) == ([(3, alice.id, 1)], [])


@pytest.mark.parametrize("has_run_before", [False, True])
async def test_events_that_nio_cannot_parse_stop_nothing_and_are_not_logged(
    chat, desk, alice, room, small_pages, caplog, has_run_before
):
    if has_run_before:
        await desk.hear(chat)
    nested = json.loads("[" * 100 + "]" * 100)
    ref = await desk.post(chat)
    for kind, content in [
        ("m.room.message", {"msgtype": "m.text", "body": "a", "format": nested}),
        ("m.room.message", {"msgtype": "m.image", "body": "password=hunter2"}),
        ("m.room.encrypted", {}),
        ("m.call.invite", {"offer": nested}),
    ]:
        alice.react(room, alice.send(room, content, kind), "✅")
    alice.react(room, ref, "👍")
    await desk.hear(chat)
    assert desk.votes == [(1, alice.id, 1)]
    assert "hunter2" not in caplog.text


async def test_replies_are_accounts_of_the_verdict_that_they_answer(chat, desk, alice, bot, room):
    ref = await desk.post(chat)
    fresh = await desk.post(chat, answer=2, thread=ref)
    alice.reply(room, ref, "Looking into it")
    alice.reply(room, alice.say(room, "Lunch?"), "cause: hunger")
    alice.reply(room, ref, "worked: 1")
    alice.reply(room, ref, f"> <{bot.id}> Verdict\n> cause: a quote\n\nfailed: 2", in_thread=False)
    relation = {"rel_type": "m.thread", "event_id": ref, "m.in_reply_to": {"event_id": fresh}}
    alice.send(room, {"msgtype": "m.text", "body": "worked: 3", "m.relates_to": relation})
    await desk.hear(chat)
    assert desk.accounts == [
        (1, Account(worked=("1",))),
        (1, Account(failed=("2",))),
        (2, Account(worked=("3",))),
    ]


@pytest.mark.parametrize(
    ("setting", "counts"), [("feedback_reactions", (0, 1)), ("thread_capture", (1, 0))]
)
async def test_votes_and_replies_can_each_be_turned_off(
    chat_with, desk, alice, room, setting, counts
):
    chat = chat_with(**{setting: False})
    ref = await desk.post(chat)
    alice.react(room, ref, "👍")
    alice.reply(room, ref, "worked: 1")
    await desk.hear(chat)
    assert (len(desk.votes), len(desk.accounts)) == counts


async def test_what_is_remembered_stops_growing(chat, desk, alice, room, monkeypatch):
    monkeypatch.setattr("runlore.notify.matrix.feedback._REACTIONS_KEPT", 2)
    monkeypatch.setattr("runlore.notify.matrix.listener._MESSAGES_KEPT", 2)
    for answer in range(1, 5):
        alice.react(room, await desk.post(chat, answer), "👍")
    await desk.hear(chat)
    assert len(desk.votes) == 4
    assert len((await desk.recall("feedback"))["reactions"]) == 2
    assert len((await desk.recall("position"))["showing"]) == 2


async def test_a_position_that_the_server_rejects_is_given_up(chat, desk, alice, room):
    ref = await desk.post(chat)
    await desk.hear(chat)
    await desk.remember("position", await desk.recall("position") | {"token": "of-another-server"})
    alice.react(room, ref, "👍")
    await desk.hear(chat)
    assert desk.votes == [(1, alice.id, 1)]


async def test_votes_cast_while_the_bot_was_out_of_the_room_are_counted(
    chat, desk, alice, bot, room
):
    ref = await desk.post(chat)
    await desk.hear(chat)
    alice.call("POST", "rooms", room, "kick", body={"user_id": bot.id})
    alice.react(room, ref, "👍")
    with pytest.raises(InputError, match="invite it"):
        await asyncio.wait_for(chat.listen(desk), 30)
    alice.invite(room, bot)
    await desk.hear(chat)
    assert desk.votes == [(1, alice.id, 1)]


async def test_an_invitation_is_accepted_when_it_comes(chat_with, desk, alice, bot):
    room = alice.make_room()
    listening = asyncio.create_task(chat_with(room_id=room).listen(desk))
    async with asyncio.timeout(30):
        while not desk.notes:
            await asyncio.sleep(0.01)
        alice.invite(room, bot)
        while room not in bot.call("GET", "joined_rooms")["joined_rooms"]:
            await asyncio.sleep(0.05)
    assert listening.cancel()


async def test_a_mention_that_runlore_fails_on_holds_up_nothing(chat, desk, alice, bot, room):
    ref = await desk.post(chat)
    desk.failures.append(KeyError())
    alice.say(room, f"{bot.id} ack")
    alice.react(room, ref, "👍")
    await desk.hear(chat)
    assert (desk.failures, desk.votes) == ([], [(1, alice.id, 1)])
