"""In a flood, incidents share their reads, and one that does not change is left alone."""

import asyncio
import copy
import json
from collections import Counter
from datetime import timedelta

import pytest
import sqlalchemy as sa

from runlore.config.settings import Limits
from runlore.db.schema import jobs
from runlore.incidents.jobs import JobKind
from runlore.kube.cluster import MAX_ITEMS, Listing
from runlore.kube.sharing import RecentReads, SharedCluster
from runlore.kube.snapshot import SnapshotCluster
from runlore.triggers.alertmanager import parse_payload
from runlore.util.errors import UnavailableError
from tests.support.services import calling, serve, start_job
from tests.support.world import SLOTS, T0, World, alert, dying_of, payload, resolved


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


async def test_one_namespace_is_kept_whole_however_large():
    recent = RecentReads(Counting(items=MAX_ITEMS))
    for kind in ("Pod", "Event") * 2:
        await view(recent, 0, 1).list(kind, "shop")
    assert recent.cluster.lists == {"shop": 2}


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


class Flood:
    """One crash loop that gets an alert on one more pod every minute."""

    def __init__(self, lore):
        self.lore, self.alerts = lore, []

    async def goes_on(self, error=SLOTS, rule="KubePodCrashLooping"):
        """Returns whether the alert led to a diagnosis within half a minute or so."""
        world = World.crashing(error, minutes=len(self.alerts))
        self.lore.see(world)
        labels = {"deployment": "orders-api", "shard": str(len(self.alerts))}
        self.alerts.append(alert(rule, starts=world.now, **labels))
        async with self.lore.open() as pipeline:
            body = json.dumps(payload(self.alerts[-1])).encode()
            await pipeline.intake.admit_now(parse_payload(body, Limits()).alerts)
            self.lore.now += timedelta(seconds=45)
            due = await pipeline.context.database.read(first_diagnosis_due)
            if due <= self.lore.now:
                await pipeline.work_through([1])
        return due <= self.lore.now


def first_diagnosis_due(connection):
    return connection.scalar(sa.select(jobs.c.due_at).where(jobs.c.kind == JobKind.DIAGNOSE))


@pytest.fixture
async def flood(lore):
    flood = Flood(lore)
    assert [await flood.goes_on() for _ in range(5)] == [True, True, True, False, False]
    return flood


async def test_a_lasting_flood_is_diagnosed_again_only_after_a_quarter_of_an_hour(flood, lore):
    async with lore.open() as pipeline:
        due = await pipeline.context.database.read(first_diagnosis_due)
    assert timedelta(minutes=17) <= due - T0 <= timedelta(minutes=18)


async def test_an_alert_of_another_rule_is_news_in_a_flood(flood):
    assert await flood.goes_on(rule="HighErrorRate")


async def test_a_resolve_shows_that_something_has_changed_in_a_flood(flood, lore):
    async with lore.open() as pipeline:
        body = json.dumps(payload(resolved(flood.alerts[0], lore.now))).encode()
        await pipeline.intake.admit_now(parse_payload(body, Limits()).alerts)
    assert await flood.goes_on("the table carts does not exist")
    assert "the table carts" in (await lore.incidents())[0]["title"]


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
