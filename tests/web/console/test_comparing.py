"""A comparison is fair, bounded, and leaves no trace."""

import asyncio
import json
import threading

import pytest

from runlore.util.errors import UnavailableError
from tests.support.console.client import visiting
from tests.support.daemon import run
from tests.support.model.scripted import by_stage, findings, review
from tests.support.world import World, payload

COMPARE = "/incidents/INC-1/compare"


def finds_the_pool(model):
    def found(request):
        return findings("No connection slots remain.", request.id_of("connection slots")).using(900)

    model.otherwise = by_stage(findings=found, review=review(True).using(100))


async def test_it_shows_the_cost_and_changes_no_trust_and_tells_no_one(
    lore, model, receiver, monkeypatch
):
    monkeypatch.setenv("HOOK", receiver.url)
    lore.config["notify.webhook.url_env"] = "HOOK"
    lore.write()
    finds_the_pool(model)
    report = await lore.meet(World.crashing())
    before = await lore.show(report), await lore.trust(), receiver.events()
    async with visiting(lore) as client:
        await client.get(COMPARE)
        assert model.requests == []
        page = await client.post(COMPARE)
    assert "Source From memory Investigated by a model" in page.text
    assert "Cost No model calls 2 model calls, 1,100 tokens" in page.text
    assert (await lore.show(report), await lore.trust(), receiver.events()) == before


async def test_a_resolved_incident_is_compared_on_what_was_seen_then(lore, model):
    lore.write()
    finds_the_pool(model)
    world, healed = World.crashing(), World(lore.now)
    await lore.meet(world)
    await lore.resolve(world.alert())
    healed.deployment("orders-api")
    healed.save(lore.snapshot)
    async with visiting(lore) as client:
        assert "No connection slots remain." in (await client.post(COMPARE)).text
    assert "CrashLoopBackOff" in model.requests[0].text
    assert model.requests[0].tools == ["submit_findings"]


async def test_comparisons_have_a_budget_apart_from_that_of_incidents(lore, model):
    lore.config["investigation.rate_limit.max_per_window"] = 1
    lore.write()
    finds_the_pool(model)
    await lore.meet(World.crashing())
    async with visiting(lore) as client:
        first, second = await client.post(COMPARE), await client.post(COMPARE)
    assert (first.status, second.status, len(model.requests)) == (200, 503, 2)
    assert "is spent; try again later" in second.text
    assert (await lore.meet(World.crashing(name="cart")))["source"] == "investigation"


async def test_where_memory_has_nothing_the_model_is_not_asked_twice(lore, model):
    finds_the_pool(model)
    await lore.meet(World.crashing())
    model.requests.clear()
    async with visiting(lore) as client:
        assert "there is only one answer" in (await client.post(COMPARE)).text
    assert len(model.requests) == 2


def test_the_command_ends_with_what_differs(lore):
    lore.write()
    lore.see(world := World.crashing())
    places = ("--kb", lore.kb, "--state", lore.state, "--snapshot", lore.snapshot)
    shown = run("investigate", "--alert", json.dumps(payload(world.alert())), "--compare", *places)
    assert "With memory Without memory Source recall triage" in " ".join(shown.stdout.split())


async def test_a_second_press_waits_for_the_same_comparison_and_another_is_refused(lore, model):
    lore.write(resource="shop/*", signature=None)
    finds_the_pool(model)
    for name in ("orders-api", "cart"):
        await lore.meet(World.crashing(name=name))
    asked, may_answer, answer = threading.Event(), threading.Event(), model.otherwise
    model.otherwise = lambda _: asked.set() or (may_answer.wait(30) and answer)
    async with lore.open() as pipeline:
        compare = pipeline.comparer.both_ways
        presses = asyncio.gather(compare("INC-1"), compare("INC-1"))
        await asyncio.to_thread(asked.wait, 30)
        with pytest.raises(UnavailableError, match="under way"):
            await compare("INC-2")
        may_answer.set()
        first, second = await presses
    assert first is second


async def test_a_lead_is_something_that_memory_adds(lore):
    signature = {"all": [{"kind": "log", "text": "remaining connection slots"}]}
    lore.write(resource="shop/cart", signature=signature)
    assert (await lore.meet(World.crashing()))["leads"]
    async with lore.open() as pipeline:
        assert (await pipeline.comparer.both_ways("INC-1")).blank is not None
