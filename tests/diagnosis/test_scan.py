"""`runlore scan`: one verdict for each root, with no alert."""

import pytest

from tests.support.daemon import run, run_json
from tests.support.services import calling, serve
from tests.support.world import World


@pytest.fixture
def scan(lore):
    def of(world, *more, as_json=True):
        lore.see(world)
        places = ("--kb", lore.kb, "--state", lore.state, "--snapshot", lore.snapshot)
        return run_json("scan", *places, *more) if as_json else run("scan", *places, *more).stdout

    return of


def complete(world):
    """With an empty list for each kind that a scan needs."""
    world.listed |= {"StatefulSet", "DaemonSet", "CronJob", "Job", "Ingress", "NetworkPolicy"}
    world.listed |= {"PersistentVolumeClaim", "HorizontalPodAutoscaler", "PodDisruptionBudget"}
    world.listed |= {"ResourceQuota"}
    return world


def test_each_root_gets_one_verdict_from_memory_or_triage_and_no_incident(lore, scan):
    world = complete(World.crashing())
    serve(world, "web", "GET http://api:8080/ answered 500", **calling(API="http://api:8080"))
    serve(world, "api", "connect to store:8080 failed", **calling(STORE_HOST="store"))
    serve(world, "store", "disk full")
    serve(world, "blog")
    lore.write()
    found = [(report["source"], report["chain"][0]["object"]) for report in scan(world)]
    assert found == [("recall", "Deployment/orders-api"), ("triage", "Deployment/store")]
    assert run_json("incidents", "--state", lore.state) == []


def test_a_healthy_namespace_is_called_so_and_one_that_cannot_be_read_is_not(scan):
    world = complete(World())
    serve(world, "blog")
    assert scan(world, "-n", "shop", as_json=False) == "Nothing abnormal was found.\n"
    [report] = scan(world, "-n", "shpo")
    assert (report["verdict"], bool(report["data_gaps"])) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("kind", "minutes", "is_listed"),
    [
        ("SysctlChanged", 9000, False),
        ("FrequentKubeletRestart", 30, True),
        ("KernelDeadlock", 9000, True),
        ("DiskPressure", 9000, True),
    ],
)
def test_a_node_is_not_listed_for_what_it_has_long_lived_with(scan, kind, minutes, is_listed):
    world = complete(World())
    serve(world, "blog")
    found = world.condition(kind, "True", kind, "as the detector says", minutes)
    world.node()["status"]["conditions"].append(found)
    assert [report["resource"] for report in scan(world)] == ["node://worker-1"] * is_listed
