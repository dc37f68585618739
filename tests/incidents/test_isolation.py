"""No input or job can stop the others."""

import asyncio
from datetime import timedelta

import pytest
import sqlalchemy as sa

from runlore.app.daemon import lead
from runlore.db import schema
from runlore.diagnosis.collect import EvidenceCollector
from runlore.incidents import answers, episodes, jobs
from runlore.incidents.jobs import JobKind
from runlore.runtime import supervisor
from runlore.util.errors import UnavailableError
from runlore.web import queues
from tests.support.inbox import accept, drain, post
from tests.support.world import T0, World, alert, payload

on_both = pytest.mark.parametrize("lore", ["sqlite", "postgres"], indirect=True)


async def fail_for_a_while(lore):
    for _ in range(4):
        lore.now += timedelta(seconds=2)
        async with lore.open() as pipeline:
            await drain(pipeline)
            state = await pipeline.context.database.read(queues.read_health)
    return state


def answered(reports):
    return sorted(report["resource"] for report in reports if report["source"])


@on_both
@pytest.mark.parametrize("error", [KeyError, UnavailableError, "a broken constraint"])
async def test_an_alert_that_cannot_be_admitted_is_kept_counted_and_admitted_once_it_can_be(
    lore, monkeypatch, error
):
    add = episodes.add

    def failing(connection, alert, *rest):
        if alert.labels["deployment"] == "poison":
            if not isinstance(error, str):
                raise error("no")
            add(connection, alert, *rest)
        return add(connection, alert, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(episodes, "add", failing)
        first = payload(*(alert(deployment=name) for name in ("a", "poison", "b")))
        assert answered(await post(lore, first, alert(deployment="c"))) == [
            f"shop/{name}" for name in "abc"
        ]
        state = await fail_for_a_while(lore)
    assert (state.set_aside["inbox"], state.backlog["inbox"]) == (1, 0)
    lore.now += timedelta(hours=1)
    assert (await fail_for_a_while(lore)).set_aside["inbox"] == 0
    assert "shop/poison" in answered(await post(lore))


@pytest.mark.parametrize("stored", [[{"labels": 7}], {"not": "a list"}, [None, None]])
async def test_a_row_that_cannot_be_read_stops_no_other(lore, stored):
    row = {"received_at": T0, "priority": 0, "alerts": stored}
    async with lore.open() as pipeline:
        await pipeline.context.database.write(sa.Connection.execute, schema.inbox.insert(), row)
    assert answered(await post(lore, alert(deployment="web"))) == ["shop/web"]
    assert (await fail_for_a_while(lore)).set_aside["inbox"] == len(stored)


@on_both
async def test_alerts_with_no_start_that_flap_within_one_commit_are_all_admitted(lore):
    flaps = [{"status": s, "labels": {"alertname": "Flap"}} for s in ("firing", "resolved") * 5]
    async with lore.open() as pipeline:
        await asyncio.gather(*(accept(pipeline, payload(one)) for one in (*flaps, flaps[0])))
        await drain(pipeline)
        assert (await pipeline.context.database.read(queues.read_health)).backlog["inbox"] == 0
    (report,) = await post(lore)
    assert (report["status"], report["alerts"]) == ("firing", 6)


async def test_a_job_that_cannot_even_give_up_is_set_aside_until_it_can_run(lore, monkeypatch):
    load = answers.load_case

    def failing(connection, number):
        return load(connection, number) if number != 1 else 1 / 0

    with monkeypatch.context() as patch:
        patch.setattr(answers, "load_case", failing)
        async with lore.open() as pipeline:
            await accept(pipeline, payload(alert(deployment="a"), alert(deployment="b")))
            await pipeline.intake.run_next()
            working = asyncio.create_task(pipeline.work_through([1, 2]))
            while not working.done():
                lore.now += timedelta(seconds=1)
                await asyncio.wait([working], timeout=0.5)
            working.result()
            state = await pipeline.context.database.read(queues.read_health)
        assert (state.set_aside["jobs"], answered(await post(lore))) == (1, ["shop/b"])
    await lore.wait(hours=1)
    assert answered(await post(lore)) == ["shop/a", "shop/b"]


async def test_a_job_that_keeps_meeting_an_outage_slows_down_and_ends_in_a_verdict(
    lore, monkeypatch
):
    tried_at = []

    async def timing_out(*_):
        tried_at.append(lore.now)
        raise UnavailableError("the statement timed out")

    monkeypatch.setattr(EvidenceCollector, "for_diagnosis", timing_out)
    async with lore.open() as pipeline:
        await accept(pipeline, payload(alert(deployment="a")))
        await pipeline.intake.drain()
        working = asyncio.create_task(pipeline.work_through([1]))
        while not working.done():
            await asyncio.wait([working], timeout=0.1)
            lore.now += timedelta(seconds=4)
            pipeline.context.wakeup.notify()
    (report,) = await lore.incidents()
    assert (len(tried_at), tried_at[-1] - tried_at[-2] >= timedelta(seconds=16)) == (6, True)
    assert "the statement timed out" in report["data_gaps"][0]


async def test_a_diagnosis_that_fails_after_a_vote_is_owned_up_to(lore, slack, monkeypatch):
    report = await lore.meet(World.crashing())
    monkeypatch.setattr(EvidenceCollector, "for_diagnosis", lambda *_: 1 / 0)
    voting = asyncio.create_task(lore.vote(report, "down"))
    while not voting.done():
        await asyncio.wait([voting], timeout=0.2)
        lore.now += timedelta(seconds=2)
    assert "There is no fresh answer" in slack.alerts.messages[-1]["text"]


async def test_one_wait_for_the_lock_does_not_break_up_a_batch(lore, monkeypatch):
    add, faults = episodes.add, [UnavailableError("the database is locked")]

    def once_locked(*given):
        if faults:
            raise faults.pop()
        return add(*given)

    monkeypatch.setattr(episodes, "add", once_locked)
    async with lore.open() as pipeline:
        await accept(pipeline, payload(*(alert(deployment=name) for name in "abc")))
        assert [await pipeline.intake.run_next() for _ in range(3)] == [True, True, False]
    assert len(await lore.incidents()) == 3


async def test_a_critical_alert_brings_its_incidents_waiting_jobs_forward(lore):
    await post(lore, alert("Slow", deployment="a", severity="warning"))
    async with lore.open() as pipeline:
        await accept(pipeline, payload(alert("Down", deployment="a")))
        await pipeline.intake.drain()
        priorities = await pipeline.context.database.read(
            lambda connection: connection.scalars(sa.select(schema.jobs.c.priority)).all()
        )
    assert priorities == [0, 0]


async def test_a_command_with_no_chat_leaves_the_digest_to_one_that_has(lore, slack):
    await post(lore, alert(deployment="a", severity="info"))
    chat = lore.config.pop("notify.slack")
    await lore.wait(days=1)
    lore.config["notify.slack"] = chat
    await lore.wait()
    assert "Daily digest" in slack.alerts.messages[-1]["text"]


async def test_a_worker_that_lost_its_claim_merges_nothing(lore, monkeypatch):
    world = World()
    for name in "ab":
        world.deployment(name, node="worker-7")
    world.kill_node("worker-7")
    lore.see(world)
    await post(lore, alert(deployment="a"))
    observe = EvidenceCollector.observe

    async def slowly(self, case, *more, **options):
        seen = await observe(self, case, *more, **options)
        lore.now += timedelta(minutes=1)
        another_replica = jobs.JobQueue(self.context, None, [JobKind.DIAGNOSE])
        until = lore.now + timedelta(hours=1)
        await self.context.database.write(another_replica.claim, lore.now, until)
        taken.set()
        return seen

    monkeypatch.setattr(EvidenceCollector, "observe", slowly)
    taken, stopping = asyncio.Event(), asyncio.Event()
    async with lore.open() as pipeline:
        await accept(pipeline, payload(alert(deployment="b")))
        running = asyncio.create_task(pipeline.run(stopping))
        await taken.wait()
        stopping.set()
        await running
    assert len(await lore.incidents()) == 2


@pytest.mark.parametrize("task", ["catalog", "pruning"])
async def test_a_background_task_that_dies_is_counted_and_started_again(lore, monkeypatch, task):
    monkeypatch.setattr(supervisor, "_MAX_BACKOFF_SECONDS", 0)
    starts, again = [], asyncio.Event()

    async def dying(*_):
        starts.append(task)
        if len(starts) == 1:
            raise KeyError
        again.set()
        await asyncio.Event().wait()

    async with lore.open() as pipeline, asyncio.timeout(30):
        owner = (
            (pipeline.memory.catalog, "follow")
            if task == "catalog"
            else (type(pipeline.pruner), "run")
        )
        monkeypatch.setattr(*owner, dying)
        running = asyncio.gather(pipeline.run(asyncio.Event()), lead(pipeline))
        await again.wait()
        running.cancel()
        await asyncio.wait([running])
        registry = pipeline.context.metrics.registry
    assert isinstance(running.exception(), asyncio.CancelledError)
    assert registry.get_sample_value("runlore_task_failures_total", {"task": task}) == 1


async def test_a_catalog_that_fails_in_an_unforeseen_way_is_a_gap_in_the_verdict(lore, monkeypatch):
    monkeypatch.setattr("runlore.catalog.folder.Folder.scan", lambda *_: 1 / 0)
    report = await lore.meet(World.crashing())
    assert any("ZeroDivisionError" in gap for gap in report["data_gaps"])
