"""An incident joins another only if that one's answer is about its fault."""

from datetime import timedelta

import pytest

from tests.support.inbox import post
from tests.support.services import calling, serve
from tests.support.slack.rules import words
from tests.support.world import EXPIRED, SLOTS, T0, World, dying_of


def shop(error=None, minutes=0):
    """`web` calls `api`, and fails while that crashes with an error."""
    world = World(T0 + timedelta(minutes=minutes))
    failure = error and "GET http://api:8080/ failed: connection refused"
    serve(world, "web", failure, **calling(API="http://api:8080"))
    world.service("api")
    for pod in world.deployment("api"):
        if error:
            world.crash(pod, dying_of(error))
    return world


async def fire(lore, world, name, workload):
    lore.see(world)
    return await post(lore, world.alert(name, deployment=workload))


@pytest.mark.parametrize("earlier", ["nothing found", "false alarm", "another fault"])
async def test_an_outage_is_not_hidden_under_an_earlier_answer_on_its_root(lore, slack, earlier):
    if earlier == "false alarm":
        signature = {"all": [{"kind": "alert", "reason": "Throttled"}]}
        lore.write(resource="shop/api", signature=signature, verdict="no_action")
    lore.config["notify.slack"] = slack.settings()
    before = shop(SLOTS if earlier == "another fault" else None)
    (first,) = await fire(lore, before, "Throttled", "api")
    assert (first["verdict"] == "no_action") == (earlier == "false alarm")

    reports = await fire(lore, shop(EXPIRED, minutes=20), "HighErrorRate", "web")
    assert reports[-1]["verdict"] == "action_required"
    assert any(EXPIRED in words(message) for message in slack.messages())


@pytest.mark.parametrize("order", [("api", "web"), ("web", "api")])
async def test_a_later_alert_for_the_fault_that_was_answered_joins_it(lore, order):
    await fire(lore, shop(EXPIRED), "Failing", order[0])
    (parent,) = await fire(lore, shop(EXPIRED, minutes=20), "Failing", order[1])
    assert parent["firing_on"] == ["shop/api", "shop/web"]
