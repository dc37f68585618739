"""A walk that crashes or runs out of time leaves an error in a log a suspect."""

import pytest

from runlore.collectors.kubernetes import collector
from runlore.incidents import answers
from tests.support.services import diagnose, serve
from tests.support.world import World


@pytest.fixture(autouse=True, params=[KeyError, TimeoutError])
def unfinished(request, monkeypatch):
    async def find_chain(*_):
        raise request.param

    monkeypatch.setattr(collector, "find_chain", find_chain)


async def test_an_error_in_a_running_pods_log_is_not_stated_as_the_cause(lore):
    world = World()
    serve(world, "web", "GET http://api:8080/charge answered 500")
    report, _ = await diagnose(lore, world)
    assert (report["verdict"], report["confidence"]) == ("action_suggested", 0.5)
    assert "may be only a symptom" in report["open_questions"][0]


async def test_a_crash_for_a_reason_of_its_own_still_requires_action(lore):
    report = await lore.meet(World.crashing("the variable SMTP_HOST is not set"))
    assert report["verdict"] == "action_required"


async def test_a_namespace_that_only_a_log_names_is_still_marked_as_such(lore):
    world, bank = World.crashing("dial tcp ledger.bank.svc:8080: refused"), World(namespace="bank")
    lore.see(world)
    serve(bank, "ledger")
    (bank.save(lore.state / "other") / "bank").rename(lore.snapshot / "bank")
    await lore.send(world.alert())
    async with lore.open() as pipeline:
        case = await pipeline.context.database.read(answers.load_case, 1)
    related = case.current.observation.parties
    assert {each.is_only_logged for each in related if each.ref.namespace == "bank"} == {True}
