"""Every incident ends, and one that was not over reopens."""

import asyncio
from datetime import timedelta

import pytest

from runlore.kube.refs import Ref
from runlore.triggers.manual import alert_from
from tests.support.daemon import run_json
from tests.support.inbox import accept, bare, drain, healthy, outcomes, post
from tests.support.model.scripted import findings, review
from tests.support.senders import flux_event, page
from tests.support.slack.rules import words
from tests.support.world import T0, World, alert, payload, resolved, stamp


def ends(reports):
    return [(report["status"], report["ended_by"]) for report in reports]


FIRING = ("firing", None)


async def after(lore, world):
    lore.see(world)
    await lore.wait()
    return await post(lore)


async def test_the_same_episode_reopens_after_its_resolve_and_the_entry_gains_nothing(lore):
    lore.write()
    lore.see(world := World.crashing())
    await post(lore, world.alert())
    await lore.resolve(world.alert())
    (report,) = await post(lore, world.alert())
    assert (report["status"], report["alerts"], report["relapses"]) == ("firing", 1, 0)
    assert await outcomes(lore) == ["pending"]
    await lore.resolve(world.alert())
    assert await outcomes(lore) == ["resolved"]


@pytest.mark.parametrize("last", ["firing", "resolved"])
async def test_the_senders_last_word_stands_though_the_inbox_reorders_it(lore, last):
    firing = alert(deployment="web", severity="warning")
    said = [firing, resolved(firing, T0)][:: 1 if last == "resolved" else -1]
    await post(lore, firing)
    async with lore.open() as pipeline:
        lore.now += timedelta(minutes=1)
        await accept(pipeline, payload(said[0]))
        lore.now += timedelta(minutes=1)
        await accept(pipeline, payload(said[1], alert(deployment="critical")))
        await drain(pipeline)
    assert (await post(lore))[0]["status"] == last


@pytest.mark.parametrize("minutes", [200, -200])
async def test_a_newer_episode_ends_the_older_ones_incident_in_any_order(lore, minutes):
    lore.write()
    lore.see(World.crashing())
    again = T0 + timedelta(minutes=minutes)
    reports = await post(lore, *(alert(starts=at, deployment="orders-api") for at in (T0, again)))
    reports.sort(key=lambda report: report["started_at"])
    assert ends(reports) == [("resolved", "newer_episode"), FIRING]
    assert (await lore.trust()).value == 0.75


async def test_a_silent_alert_ends_once_its_subject_is_healthy_and_its_finding_is_proposed(
    lore, model, slack
):
    await post(lore, resolved(alert("Other", deployment="x", severity="info"), T0))
    model.script(findings("Its pool is too large", "E1"), review(True))
    await lore.meet(World.crashing())
    assert ends(await after(lore, World.crashing(days=1)))[-1] == FIRING
    assert lore.branches() == []
    assert ends(await after(lore, healthy(days=2)))[-1] == ("resolved", "healthy")
    assert len(lore.branches()) == 1
    assert "Closed" in words(slack.messages()[0])
    assert "Resolved" not in words(slack.messages()[0])


async def test_pods_that_have_recovered_in_place_count_as_healthy(lore):
    await lore.meet(World.crashing())
    world = World(T0 + timedelta(hours=5))
    for pod in world.deployment("orders-api"):
        crashed = {"exitCode": 137, "reason": "OOMKilled", "finishedAt": world.ago(280)}
        pod["status"]["containerStatuses"][0] |= {
            "restartCount": 7,
            "lastState": {"terminated": crashed},
        }
    assert ends(await after(lore, world)) == [("resolved", "healthy")]


async def test_a_subject_that_still_answers_with_errors_is_not_healthy(lore):
    def failing(hours):
        world = World(T0 + timedelta(hours=hours))
        [pod] = world.deployment("web", 1)
        times = (world.now - timedelta(seconds=age) for age in range(60, 0, -1))
        world.log(pod, "".join(f'{stamp(at)} "GET / HTTP/1.1" 500 9\n' for at in times))
        return world

    await lore.meet(failing(0), alert("HighErrorRate", deployment="web"))
    assert ends(await after(lore, failing(5))) == [FIRING]
    assert ends(await after(lore, healthy("web", hours=10))) == [("resolved", "healthy")]


async def test_a_deleted_subject_ends_its_incident(lore):
    await lore.meet(World.crashing())
    assert ends(await after(lore, healthy("other", hours=5))) == [("resolved", "healthy")]


async def test_an_alert_that_is_repeated_does_not_end_however_well_its_subject_looks(lore):
    lore.see(healthy())
    slow = alert("Slow", deployment="orders-api")
    for repeat in range(4):
        assert ends(await after(lore, healthy(minutes=245 * repeat))) in ([], [FIRING])
        await post(lore, slow)


async def test_a_slower_repeat_reopens_it_aloud_and_is_waited_for_from_then_on(lore, slack):
    lore.see(healthy())
    await post(lore, slow := alert("Slow", deployment="orders-api"))
    assert ends(await after(lore, healthy(hours=5))) == [("resolved", "healthy")]
    lore.see(healthy(hours=12))
    assert ends(await post(lore, slow)) == [FIRING]
    assert "is firing again" in words(slack.messages(slack.messages()[0])[-1])
    assert ends(await after(lore, healthy(hours=24, minutes=5))) == [FIRING]
    assert ends(await after(lore, healthy(hours=26))) == [("resolved", "healthy")]


async def test_a_resolve_that_comes_after_the_deadline_still_counts(lore):
    lore.write()
    await lore.meet(world := World.crashing())
    await after(lore, healthy(hours=5))
    assert await outcomes(lore) == ["pending"]
    assert ends([await lore.resolve(world.alert())]) == [("resolved", "resolve")]
    assert await outcomes(lore) == ["resolved"]


@pytest.mark.parametrize(
    ("about", "ending"), [(Ref("Deployment", "orders-api", "shop"), "healthy"), (None, "silence")]
)
async def test_an_incident_that_a_sentence_opened_ends(lore, about, ending):
    lore.see(World.crashing())
    async with lore.open() as pipeline:
        await pipeline.answer([alert_from("It is failing", about, lore.now)])
    assert ends(await after(lore, healthy(hours=4))) == [("resolved", ending)]


async def test_a_release_that_recovers_without_an_event_ends(lore):
    def release(hours, ready):
        world = World(T0 + timedelta(hours=hours))
        said = world.condition("Ready", ready, "UpgradeFailed", "timed out")
        item = world.add("HelmRelease", "shop", status={"conditions": [said]})
        item["apiVersion"] = "helm.toolkit.fluxcd.io/v2"
        return world

    lore.see(release(0, "False"))
    await post(lore, flux_event("UpgradeFailed", kind="HelmRelease", name="shop", namespace="shop"))
    assert ends(await after(lore, release(5, "False"))) == [FIRING]
    assert ends(await after(lore, release(10, "True"))) == [("resolved", "healthy")]


@pytest.mark.parametrize("why", ["unreadable", "foreign", "a page"])
async def test_what_cannot_be_examined_is_not_called_healthy_and_ends_after_a_day(lore, why):
    def see(hours):
        world = healthy(hours=hours)
        if why == "unreadable":
            world.objects = [i for i in world.objects if i["kind"] not in ("Pod", "Deployment")]
            world.listed -= {"Pod", "Deployment"}
        return world

    lore.config["kubernetes.cluster_name"] = "eu"
    lore.see(see(0))
    firing = alert(deployment="orders-api", cluster="us" if why == "foreign" else None)
    await post(lore, page("Nobody can pay") if why == "a page" else firing)
    assert ends(await after(lore, see(20))) == [FIRING]
    assert ends(await after(lore, see(25))) == [("resolved", "silence")]


async def test_an_alert_with_no_object_ends_when_it_is_no_longer_repeated(lore):
    await post(lore, bare("EndpointDown", lore, instance="https://pay.example.com"))
    assert ends(await after(lore, healthy(hours=5))) == [("resolved", "silence")]


async def test_a_person_can_close_it_and_that_moves_no_trust(lore):
    lore.write()
    await lore.meet(World.crashing())
    where = ("--state", lore.state, "--kb", lore.kb, "--snapshot", lore.snapshot)
    reports = await asyncio.to_thread(run_json, "close", "INC-1", "--user", "Alice", *where)
    assert (ends(reports), reports[0]["why_closed"]) == (
        [("resolved", "person")],
        "alice closed it",
    )
    assert await outcomes(lore) == ["pending"]


async def test_a_warning_that_keeps_clearing_within_its_debounce_reaches_the_digest(lore, slack):
    for minutes in (0, 5, 10):
        lore.see(healthy(minutes=minutes))
        brief = alert("Blip", lore.now, deployment="orders-api", severity="warning")
        await post(lore, resolved(brief, lore.now + timedelta(seconds=50)))
    await lore.wait(days=1)
    assert any("shop/orders-api" in words(message) for message in slack.messages())


async def test_an_incident_whose_alert_is_still_sent_is_not_pruned(lore):
    lore.config["database.retention"] = "1d"
    firing = World.crashing().alert(deployment="orders-api")
    for day in range(3):
        lore.see(World.crashing(days=day))
        await post(lore, firing)
        async with lore.open() as pipeline:
            assert await pipeline.pruner.prune() == 0
