"""Incidents that wait together share their reads, and none gets evidence from before it was due."""

import asyncio
import copy
import json
from collections import Counter
from datetime import timedelta

import pytest

from runlore.kube.cluster import MAX_ITEMS, Listing
from runlore.kube.sharing import RecentReads, SharedCluster
from runlore.kube.snapshot import SnapshotCluster
from runlore.triggers.alertmanager import parse_payload
from runlore.util.errors import UnavailableError
from tests.support.services import calling, serve, start_job
from tests.support.world import T0, World, dying_of, payload


class Counting:
    def __init__(self, items=1):
        self.lists, self.items, self.failure = Counter(), items, None

    async def list(self, kind, namespace, **_):
        self.lists[namespace] += 1
        await asyncio.sleep(0)
        if self.failure:
            raise self.failure
        return Listing([{}] * self.items)


def view(recent, due, begun):
    return SharedCluster(recent, T0 + timedelta(seconds=due), T0 + timedelta(seconds=begun))


async def test_a_read_serves_only_those_who_were_due_before_it_began():
    recent = RecentReads(Counting())
    for due, begun, lists in [(0, 2, 1), (1, 3, 1), (2, 4, 2), (3, 5, 2)]:
        await view(recent, due, begun).list("Pod", "shop")
        assert recent.cluster.lists["shop"] == lists


async def test_a_read_that_failed_is_made_again():
    recent = RecentReads(Counting())
    recent.cluster.failure = UnavailableError("timed out")
    with pytest.raises(UnavailableError):
        await view(recent, 0, 1).list("Pod", "shop")
    recent.cluster.failure = None
    assert (await view(recent, 0, 1).list("Pod", "shop")).items


async def test_one_that_stops_waiting_does_not_end_the_read_for_another():
    recent = RecentReads(Counting())
    first, second = (asyncio.create_task(view(recent, 0, 1).list("Pod", "shop")) for _ in "12")
    await asyncio.sleep(0)
    first.cancel()
    assert (await second).items
    assert recent.cluster.lists["shop"] == 1


async def test_the_oldest_reads_make_room():
    recent = RecentReads(Counting(items=MAX_ITEMS // 2))
    for namespace in "abccba":
        await view(recent, 0, 1).list("Pod", namespace)
    assert recent.cluster.lists == {"a": 2, "b": 1, "c": 1}


async def test_each_incident_of_a_flood_gets_its_own_cause_from_one_listing(lore, monkeypatch):
    world, alerts, kinds = World(), [], Counter()
    for name in ("carts", "mails", "rates", "users"):
        [pod] = world.deployment(name, 1)
        world.crash(pod, dying_of(f"the table {name} does not exist"))
        alerts.append(world.alert(pod=pod["metadata"]["name"]))
    lore.see(world)
    listing = SnapshotCluster.list

    async def counted(cluster, kind, *args, **options):
        kinds[kind] += 1
        return await listing(cluster, kind, *args, **options)

    monkeypatch.setattr(SnapshotCluster, "list", counted)
    async with lore.open() as pipeline:
        body = json.dumps(payload(*alerts)).encode()
        parsed = parse_payload(body, pipeline.context.settings.limits).alerts
        numbers = await pipeline.intake.admit_now(parsed)
        lore.now += timedelta(minutes=2)
        await pipeline.work_through(numbers)
    assert kinds["Event"] == 1
    for report in await lore.incidents():
        assert f"the table {report['resource'].removeprefix('shop/')} does" in report["title"]


async def test_a_diagnosis_changes_no_object_that_it_has_read(lore, monkeypatch):
    read, listing = [], SnapshotCluster.list

    async def copied(cluster, *args, **options):
        found = await listing(cluster, *args, **options)
        read.append((found, copy.deepcopy(found)))
        return found

    monkeypatch.setattr(SnapshotCluster, "list", copied)
    world = World.crashing("connect to db:8080 failed")
    serve(world, "db", "too many clients", **calling(API="http://orders-api:8080"))
    start_job(world, **calling(PGHOST="db"))
    await lore.meet(world)
    assert read
    assert [found for found, before in read if found != before] == []
