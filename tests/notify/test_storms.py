"""Many incidents at once. It is the same for every chat; Slack's stand-in shows it."""

import re
from datetime import timedelta

import pytest

from runlore.ask.chat import QuestionReply
from runlore.ask.response import Response
from runlore.llm.types import Usage
from runlore.notify import routing
from runlore.notify.matrix import content
from runlore.notify.slack import messages
from runlore.notify.summary_cards import Summary, storm_cards
from runlore.runtime import outbox
from runlore.runtime.outbox import NO_INCIDENT
from runlore.triggers.alertmanager import read_group
from tests.support.slack.rules import words
from tests.support.world import alert, payload, resolved


@pytest.fixture
def passing(lore, slack, monkeypatch):
    """Lets seconds pass, then sends alerts. Each call is a new process, at the daemon's pace."""
    lore.config |= {"notify.slack": slack.settings(), "notify.storm.after": 2}
    enqueue_storm = routing.enqueue_storm
    monkeypatch.setattr(routing, "enqueue_storm", lambda context, at_once: enqueue_storm(context))

    async def passing(seconds, *alerts):
        lore.now += timedelta(seconds=seconds)
        async with lore.open() as pipeline:
            limits = pipeline.context.settings.limits
            await pipeline.answer(read_group(payload(*alerts), limits, "alertmanager").alerts)
        return [words(message) for message in slack.messages()]

    return passing


def on(*numbers, severity="warning", name="Down"):
    return [alert(name, deployment=f"app-{number}", severity=severity) for number in numbers]


def named(message):
    return [*dict.fromkeys(map(int, re.findall(r"shop/app-(\d+)", message)))]


async def test_past_a_few_messages_one_storm_message_names_the_rest(passing):
    assert len(await passing(0, *on(*range(20)))) == 2
    *_, storm = messages = await passing(10)
    assert "Alert storm: 18 incidents" in storm
    assert sorted(n for message in messages for n in named(message)) == [*range(20)]
    assert await passing(600, *on(5, name="AlsoDown")) == messages


async def test_an_answer_that_is_refused_holds_up_no_storm_message(passing, lore, slack):
    response = Response("Why?", (), (), (), ("Nothing about that is known.",), Usage())
    reply = QuestionReply(response=response, thread="C1:1.0")
    await passing(0, *on(*range(5)))
    async with lore.open() as pipeline:
        await pipeline.context.commit(outbox.add, "slack", "answer", NO_INCIDENT, reply, lore.now)
    slack.fail("chat.postMessage", "restricted_action")
    assert "Alert storm" in (await passing(10))[-1]


async def test_a_critical_alert_in_a_storm_of_warnings_gets_its_own_message_at_once(passing):
    await passing(0, *on(0, 1, 2, 3))
    *_, new, graver = await passing(1, *on(9, severity="critical"), *on(3, severity="page"))
    assert sorted(named(new) + named(graver)) == [3, 9]
    assert named((await passing(10))[-1]) == [2]


async def test_a_few_critical_alerts_from_outside_a_critical_storm_get_their_own_messages(passing):
    assert len(await passing(0, *on(*range(5), severity="critical"))) == 2
    elsewhere = [alert(deployment=f"db{n}", namespace=place) for n, place in enumerate("aabc")]
    *_, first, second = messages = await passing(1, *elsewhere)
    assert (len(messages), "a/db0" in first, "b/db2" in second) == (4, True, True)
    assert "Alert storm: 5 incidents" in (await passing(10))[-1]


async def test_a_message_that_cannot_be_read_is_kept_and_holds_up_no_storm_message(passing, lore):
    async with lore.open() as pipeline:
        await pipeline.context.commit(outbox.add, "slack", "odd", NO_INCIDENT, {"a": 1}, lore.now)
    await passing(0, *on(*range(5)))
    await passing(10)
    await passing(10)
    assert "Alert storm" in (await passing(10))[-1]
    async with lore.open() as pipeline:
        assert await pipeline.context.database.read(outbox.last_error, "slack", NO_INCIDENT)


async def test_a_storm_message_is_repeated_sparingly_but_soon_for_a_critical_alert(passing):
    await passing(0, *on(0, 1, 2, severity="critical"))
    await passing(10)
    await passing(1, *on(3))
    assert len(await passing(40, *on(4, severity="critical"), *on(5))) == 3
    *_, storm = await passing(10)
    assert ("1 critical" in storm, named(storm)) == (True, [4, 5, 3])


async def test_a_gathered_incidents_resolve_is_told_and_after_the_storm_all_is_as_before(
    lore, passing
):
    await passing(0, *(alerts := on(0, 1, 2)))
    await passing(10)
    await passing(200, resolved(alerts[2], lore.now))
    *_, own, storm = await passing(10, *on(7))
    assert (named(own), "storm" in own) == ([7], False)
    assert (named(storm), "1 resolved" in storm) == ([2], True)


async def test_a_command_sends_its_storm_messages_before_it_ends(lore, slack, monkeypatch):
    lore.config |= {"notify.slack": slack.settings(), "notify.storm.after": 1}
    monkeypatch.setattr("runlore.notify.storms._MAX_NAMED", 2)
    await lore.send(*on(0, 1, 2, 3))
    assert [named(words(message)) for message in slack.messages()] == [[0], [3, 2], [1]]
    assert "1 more will follow" in words(slack.messages()[1])


def test_the_largest_storm_message_fits_slack_and_alerts_people_in_matrix():
    line = {"status": "firing", "severity": "critical", "verdict": "action_required"}
    line |= {"title": "word " * 100, "resource": "r" * 300}
    (card,) = storm_cards([Summary(f"INC-{10_000 + n}", **line) for n in range(100)], 0)
    assert words(messages.message(card, "key", messages.Controls())).count("INC-") == 100
    assert content.message(card, "key")["msgtype"] == "m.text"
