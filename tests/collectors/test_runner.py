"""Who waits for a slow source, and who does not."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

import pytest

from runlore.collectors.runner import Collectors
from runlore.evidence.builder import Place, RawSignal
from runlore.evidence.model import Kind, Relation, Weight
from runlore.kube.refs import Ref
from tests.support.backends import ORDERS, builder_on
from tests.support.lore import SLOTS_SIGNATURE
from tests.support.world import World

SATURATED = {"kind": "metric", "reason": "Saturated"}


@dataclass
class Slow:
    kind: Kind
    seconds: float
    timeout: timedelta = timedelta(hours=1)
    name: str = "the slow source"

    @property
    def kinds(self):
        return frozenset({self.kind})

    async def collect(self, builder):
        await asyncio.sleep(self.seconds)
        place = Place(builder.subject, builder.subject, Relation.SUBJECT)
        builder.note("slow", place, "full", RawSignal(self.kind, "Saturated", "full", Weight.CAUSE))

    async def close(self):
        pass


@pytest.fixture
def add(monkeypatch):
    def add(source):
        def with_it(cluster, others, *rest):
            return Collectors(cluster, [*others, source], *rest)

        monkeypatch.setattr("runlore.app.adapters.Collectors", with_it)

    return add


@pytest.mark.parametrize("kind", [Kind.METRIC, Kind.LOG, Kind.FLOW, Kind.CLOUD])
async def test_a_recall_does_not_wait_for_a_source_that_cannot_change_it(lore, add, kind):
    lore.write()
    lore.write("other.md", signature={"all": [{"kind": "log", "text": "certificate has expired"}]})
    add(Slow(kind, 3600))
    report = await lore.meet(World.crashing())
    assert report["entry"] == "pool.md"
    assert report["data_gaps"][-1].endswith("proves an entry: the slow source.")


async def test_it_waits_for_one_that_could_rule_the_entry_out(lore, add):
    lore.write(signature=SLOTS_SIGNATURE | {"none": [SATURATED]})
    add(Slow(Kind.METRIC, 0.6))
    assert (
        "rules out metric Saturated"
        in (await lore.meet(World.crashing()))["look_alikes"][0]["why_not"]
    )


async def test_it_waits_for_one_that_could_prove_a_more_specific_entry(lore, add):
    lore.write()
    lore.write("narrower.md", signature={"all": [*SLOTS_SIGNATURE["all"], SATURATED]})
    add(Slow(Kind.METRIC, 0.6))
    assert (await lore.meet(World.crashing()))["entry"] == "narrower.md"


@pytest.mark.parametrize("setting", ["its own", "investigation.tool_timeout"])
async def test_a_source_that_hangs_is_a_gap_and_satisfies_no_condition(lore, add, setting):
    lore.write(signature=SLOTS_SIGNATURE | {"none": [SATURATED]})
    add(Slow(Kind.METRIC, 3600, timedelta(seconds=2 if setting == "its own" else 3600)))
    lore.config |= {} if setting == "its own" else {setting: "2s"}
    report = await lore.meet(World.crashing())
    assert "Could not look at the slow source: no answer within 2s." in report["data_gaps"]
    assert "could not be checked" in report["look_alikes"][0]["why_not"]


async def test_a_false_alarm_waits_for_a_log_store(lore, add):
    alarm = {"all": [{"kind": "alert", "reason": "KubePodCrashLooping"}]}
    lore.write(verdict="no_action", signature=alarm)
    add(Slow(Kind.LOG, 0.6))
    world = World()
    world.deployment("orders-api")
    assert "slow" in [piece["source"] for piece in (await lore.meet(world))["evidence"]]


async def test_a_change_without_keys_makes_a_recall_provisional(lore, add):
    lore.write()
    add(Slow(Kind.CHANGE, 0))
    report = await lore.meet(World.crashing())
    assert (report["entry"], report["provisional"]) == ("pool.md", True)


def test_evidence_of_equal_rank_has_one_order_whichever_came_first():
    def observed(order):
        builder = builder_on()
        for name in order("abc"):
            ref = Ref("Deployment", name, "shop")
            error = RawSignal(Kind.LOG, "Error", f"{name} fails", Weight.CAUSE)
            builder.note("pod_logs", Place(ref, ref, Relation.LINKED), name, error)
        builder.mark_cluster_done()
        for source in order(["aws", "metrics"]):
            builder.note(source, Place(ORDERS, ORDERS, Relation.SUBJECT), "is well")
        return builder.close()

    assert observed(list) == observed(reversed)
