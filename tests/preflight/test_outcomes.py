"""A change's outcome, when CI, GitOps, incidents and people all have a word on it."""

from datetime import timedelta

import pytest

from runlore.evidence.changes import Applied
from runlore.preflight import recording
from runlore.preflight.changes import read_change
from runlore.preflight.model import DeployRecord
from tests.support.changes import change, rate, stored
from tests.support.console.client import accept
from tests.support.gitops import custom, flux, managed
from tests.support.incidents import ask_about_orders
from tests.support.manifests import SETTINGS, settings
from tests.support.replicas import on_both
from tests.support.world import EXPIRED, SLOTS, T0, World, dying_of


def rolled_out(minutes, *, seen, error=SLOTS):
    """orders-api, with the times of its last rollout and of the look at it."""
    world = World(T0 + timedelta(minutes=seen))
    world.node()
    for pod in world.deployment("orders-api", before={"image": "shop/orders-api:1.0"}):
        if error:
            world.crash(pod, dying_of(error))
    newest = [item for item in world.objects if item["kind"] == "ReplicaSet"][-1]
    newest["metadata"]["creationTimestamp"] = world.ago(seen - minutes)
    return world


def to_orders(key, minutes, **more):
    at = (T0 + timedelta(minutes=minutes)).isoformat()
    return change(0, service="orders-api", id=key, at=at) | more


async def deploy(lore, key, minutes, failed=None, **more):
    record = DeployRecord(read_change(to_orders(key, minutes, **more)), failed)
    async with lore.open() as pipeline:
        await pipeline.context.commit(recording.report, record)


async def meet(lore, world, alert=None):
    """As in a daemon, the history follows each answer at once."""
    report = await lore.meet(world, alert)
    await stored(lore)
    return report


async def outcomes(lore):
    await lore.wait(hours=3)
    return {seen["id"]: seen["failed"] for seen in await stored(lore)}


@pytest.mark.parametrize(("error", "failed"), [(None, False), (SLOTS, True)])
async def test_a_question_is_held_against_a_change_only_if_something_is_wrong(lore, error, failed):
    await deploy(lore, "a", -17)
    lore.see(rolled_out(-17, seen=0, error=error))
    await ask_about_orders(lore)
    assert await outcomes(lore) == {"a": failed}


@pytest.mark.parametrize("is_recalled", [False, True])
async def test_a_change_stays_failed_when_a_relapse_no_longer_sees_it_as_recent(lore, is_recalled):
    await deploy(lore, "bad", -17)
    report = await meet(lore, world := rolled_out(-17, seen=0))
    await lore.resolve(world.alert(), 5)
    if is_recalled:
        lore.write()
    await meet(lore, rolled_out(-17, seen=55))
    await lore.vote(report, "up")
    assert await outcomes(lore) == {"bad": True}
    await lore.vote(report, "down")
    assert await outcomes(lore) == {"bad": True if is_recalled else None}


@pytest.mark.parametrize(("vote", "failed"), [("up", True), ("down", None)])
async def test_the_fix_for_an_incident_is_not_blamed_for_it(lore, vote, failed):
    await deploy(lore, "bad", -17)
    report = await meet(lore, rolled_out(-17, seen=0))
    await deploy(lore, "fix", 10)
    world = rolled_out(10, seen=12)
    await meet(lore, world, world.alert("KubeDeploymentReplicasMismatch", deployment="orders-api"))
    await lore.vote(report, vote)
    assert await outcomes(lore) == {"bad": failed, "fix": False}


@pytest.mark.parametrize("is_rollback", [False, True])
async def test_the_revision_that_mends_an_incident_is_not_blamed(lore, fleet, is_rollback):
    bad = fleet.break_it()
    await deploy(lore, fleet.good, -9000)
    await deploy(lore, bad, -18)
    report = await meet(lore, flux((fleet.good, 9000), (bad, 18)))
    history, fix = [(bad, 30)], fleet.good
    if not is_rollback:
        history, fix = [(fix, 9000), *history], fleet.commit("Fix", {SETTINGS: settings(20)})
        await deploy(lore, fix, 10)
    world = flux(*history, (fix, 2), world=World.crashing(minutes=12))
    await meet(lore, world, world.alert("KubeDeploymentReplicasMismatch", deployment="orders-api"))
    await lore.vote(report, "up")
    assert await outcomes(lore) == {fleet.good: False, bad: True, fix: False}


@on_both
async def test_a_second_try_that_brings_the_same_fault_back_has_failed_too(lore):
    await deploy(lore, "first", -17)
    await meet(lore, world := rolled_out(-17, seen=0))
    await lore.resolve(world.alert(), 5)
    await deploy(lore, "second", 38)
    lore.see(again := rolled_out(38, seen=55))
    await accept(lore, again.alert())
    await stored(lore)
    assert await outcomes(lore) == {"first": True, "second": True}


@on_both
async def test_a_report_that_comes_after_the_incident_takes_over_its_rollout(lore):
    report = await meet(lore, rolled_out(-17, seen=0))
    await deploy(lore, "elsewhere", -6, services=["web"])
    await deploy(lore, "late", -5)
    assert await outcomes(lore) == {"elsewhere": False, "late": True}
    await lore.vote(report, "down")
    assert await outcomes(lore) == {"elsewhere": False, "late": None}


async def test_a_rated_commit_that_only_an_incident_shows_is_dated_by_its_deploy(lore, fleet):
    bad = fleet.break_it()
    await rate(lore, to_orders(bad, -5000))
    await lore.meet(flux((fleet.good, 9000), (bad, 18)))
    assert [(s["at"], s["failed"]) for s in await stored(lore)] == [("2026-03-03T01:52:00Z", True)]


async def cited_next_time(lore):
    await lore.wait(hours=3)
    rating = await rate(lore, to_orders("next", 500, dependencies=["psycopg@3"]))
    return rating.risk, {*rating.because}


@pytest.mark.parametrize("word", ["innocent", "guilty"])
async def test_a_word_on_one_of_two_blamed_commits_leaves_one_failure(lore, fleet, word):
    first, second = (fleet.commit("Tune", {SETTINGS: settings(size)}) for size in (20, 500))
    bumps = {"dependencies": ["psycopg@3"]}
    await deploy(lore, first, -19, **(bumps if word == "guilty" else {}))
    await deploy(lore, second, -18, **bumps)
    await meet(lore, flux((fleet.good, 9000), (second, 18)))
    async with lore.open() as pipeline:
        key, failed = (second, True) if word == "guilty" else (first, False)
        await pipeline.context.commit(recording.report_outcome, key, failed, "")
    assert await cited_next_time(lore) == ("unknown", {second})


async def test_each_fault_of_one_incident_counts_against_its_own_change(lore):
    await deploy(lore, "first", -17, dependencies=["psycopg@3"])
    await meet(lore, world := rolled_out(-17, seen=0))
    await lore.resolve(world.alert(), 5)
    await deploy(lore, "second", 38, dependencies=["psycopg@3"])
    await meet(lore, rolled_out(38, seen=55, error=EXPIRED))
    assert await cited_next_time(lore) == ("high", {"first", "second"})


async def test_git_adds_to_what_ci_reported_and_replaces_none_of_it(lore, fleet):
    bad = fleet.break_it()
    await deploy(lore, bad, -18, files=[], dependencies=["psycopg@3"])
    async with lore.open() as pipeline:
        await pipeline.preflight.note_applied([Applied("apps", "Kustomization/flux", bad)])
    (seen,) = await stored(lore)
    assert (seen["services"], seen["dependencies"]) == (["orders-api"], ["psycopg@3"])
    assert seen["files"] == [SETTINGS]


async def test_new_values_that_fail_leave_their_chart_version_its_outcome(lore):
    await deploy(lore, "orders@2.0.0", -900, dependencies=["orders@2.0.0"])
    world = rolled_out(-17, seen=0)
    history = [
        {"version": number, "status": status, "chartName": "orders", "chartVersion": "2.0.0"}
        | {"lastDeployed": world.ago(age), "configDigest": f"sha256:{number}"}
        for number, status, age in ((10, "deployed", 17), (9, "superseded", 900))
    ]
    custom(world, "helm.toolkit.fluxcd.io", "HelmRelease", "orders", status={"history": history})
    managed(next(item for item in world.objects if item["kind"] == "Deployment"), "helm", "orders")
    await lore.meet(world)
    assert [(s["id"], s["dependencies"], s["failed"]) for s in await stored(lore)] == [
        ("orders@2.0.0", ["orders@2.0.0"], False),
        ("orders@2.0.0 (values 10)", [], True),
    ]


@pytest.mark.parametrize("kept", [0, 1], ids=["its entry is reused", "it has a new entry"])
async def test_a_rollback_is_known_without_its_repository(lore, kept):
    good, bad = "a" * 40, "b" * 40
    await deploy(lore, good, -9000)
    await deploy(lore, bad, -18)
    await meet(lore, flux(*[(good, 9000)] * kept, (bad, 18), (good, 2)))
    assert (await outcomes(lore))[good] is False


async def test_an_outcome_for_a_pull_request_goes_to_the_commit_that_brought_it(lore):
    await rate(lore, to_orders("pr-12", -60))
    async with lore.open() as pipeline:
        record = DeployRecord(read_change(to_orders("commit", -17)))
        await pipeline.context.commit(recording.report, record, "pr-12")
        await pipeline.context.commit(recording.report_outcome, "pr-12", True, "")
    assert await outcomes(lore) == {"commit": True}
