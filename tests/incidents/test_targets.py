"""Where an alert names no object, its labels are its target."""

from datetime import timedelta

import pytest

from runlore.incidents import merging, store
from runlore.kube.refs import Ref
from tests.support.inbox import accept, bare, healthy, post
from tests.support.senders import grafana, page
from tests.support.slack.rules import words
from tests.support.world import EXPIRED, SLOTS, T0, World, alert, dying_of, payload

KAFKA = {"namespace": "monitoring", "job": "kafka-exporter", "instance": "10.0.0.4:9308"}
KAFKA |= {"pod": "kafka-exporter-6f7c9d8b5-x2k4q", "service": "kafka-exporter"}
UNHEARD_OF = KAFKA | {"pod": "acme-exporter-6f7c9d8b5-x2k4q", "service": "acme-exporter"}


@pytest.mark.parametrize(
    ("label", "one", "other", "shared"),
    [
        ("instance", "https://wiki.example.com", "https://pay.example.com", {"job": "blackbox"}),
        ("instance", "https://wiki.example.com", "https://pay.example.com", {"service": "probe"}),
        ("instance", "10.0.1.5:9187", "10.0.7.9:9187", {}),
        ("consumergroup", "mailer", "billing", KAFKA),
        ("queue", "mail-1", "mail-2", UNHEARD_OF),
        ("job", "legacy-exporter", "payments", {"namespace": "shop"}),
        ("tenant_id", "4711", "4712", {}),
        ("team", "search", "payments", {}),
        ("path", "/a|b{c}", "/a|b{d}", {}),
    ],
)
async def test_each_target_has_an_incident_and_a_message_that_name_it(
    lore, slack, label, one, other, shared
):
    reports = await post(lore, *(bare("Down", lore, **shared | {label: v}) for v in (one, other)))
    for value, report, message in zip((one, other), reports, slack.messages(), strict=True):
        assert value in report["resource"] + report["title"]
        assert value in words(message)
        assert any(value in piece["text"] for piece in report["evidence"])


@pytest.mark.parametrize(
    "differs", [{"severity": "warning"}, {"prometheus_replica": "b"}, {"team": "b"}, {"value": "7"}]
)
async def test_labels_about_the_rule_do_not_make_another_target(lore, differs):
    first = {"instance": "db-01", "prometheus_replica": "a", "team": "a", "value": "6"}
    (report,) = await post(lore, bare("Down", lore, **first), bare("Down", lore, **first | differs))
    assert (report["resource"], report["alerts"]) == ('alert://Down{instance="db-01"}', 2)


async def test_another_targets_alert_leaves_a_recalled_fix_standing(lore):
    def lag(group):
        return bare("ConsumerLag", lore, consumergroup=group, **KAFKA)

    throttled = "the SMTP relay refused: too many messages"
    path = await lore.teach(
        World.crashing(throttled, name="mailer"), "It is throttled.", lag("mailer")
    )
    lore.see(World.crashing(throttled, name="mailer", days=1))
    _, mailer, billing = await post(lore, lag("mailer"), lag("billing"))
    assert (mailer["entry"], billing["entry"]) == (path, None)
    assert ("mailer" in mailer["title"], "billing" in billing["title"]) == (True, True)


async def test_each_rule_that_grafana_cannot_evaluate_is_named(lore):
    broken = (bare("DatasourceError", lore, rulename=name) for name in ("Latency", "Errors"))
    reports = await post(lore, grafana(*broken))
    assert [report["target"] for report in reports] == [
        {"rulename": "Latency"},
        {"rulename": "Errors"},
    ]


async def test_every_part_of_an_object_that_fires_is_evidence_and_is_in_the_message(lore, slack):
    disks = ("/data-1", "/data-2", "/var")
    alerts = [bare("DiskFull", lore, node="worker-1", mountpoint=disk) for disk in disks]
    (report,) = await post(lore, *alerts)
    evidence = " ".join(piece["text"] for piece in report["evidence"])
    assert [disk for disk in disks if disk in words(slack.messages()[0])] == [*disks]
    assert [disk for disk in disks if disk in evidence] == [*disks]


async def test_a_page_joins_the_target_that_its_title_names(lore):
    alerts = payload(*(bare("EndpointDown", lore, instance=f"{n}.example.com") for n in "ab"))
    reports = await post(lore, alerts, page("[FIRING:1] EndpointDown b.example.com"))
    assert [report["alerts"] for report in reports] == [1, 2]


@pytest.mark.parametrize(
    ("labels", "severity"),
    [({"severity": word}, "critical") for word in ("P0", "sev0", "SEV-1", "P1 - High", "Disaster")]
    + [({"severity": None, "priority": "P0"}, "critical")]
    + [({"severity": word}, "warning") for word in ("P10", "sev2", "non-critical", "pager-test")],
)
async def test_the_top_of_any_scale_is_critical(lore, labels, severity):
    (report,) = await post(lore, alert(deployment="web", **labels))
    assert report["severity"] == severity


async def test_no_number_of_labels_hides_the_one_that_matters(lore):
    many = {f"a{number}": "x" for number in range(200)}
    reports = await post(lore, *(alert(**many, pod=pod) for pod in ("cart-0", "search-0")))
    assert [report["resource"] for report in reports] == ["shop/cart", "shop/search"]


@pytest.mark.parametrize("name", ["invoice-exporter", "csv-exporter-api", "payments-apiserver"])
@pytest.mark.parametrize("by", ["pod", "service", "app", "scrape"])
async def test_a_teams_own_exporter_is_a_subject_like_any_other(lore, name, by):
    lore.see(world := World.crashing(name=name))
    pod = world.alert()["labels"]["pod"]
    scraped = {"pod": pod, "service": name, "job": name, "instance": "10.0.0.4:8080"}
    labels = {"pod": {"pod": pod}, "scrape": scraped}.get(by, {by: name})
    (report,) = await post(lore, world.alert("HighErrorRate", **labels))
    assert report["resource"] == f"shop/{name}"
    assert SLOTS in report["causes"][0]["summary"]


async def merge_two(lore):
    world = World()
    for name in ("orders-api", "payments"):
        world.deployment(name, node="worker-7")
    world.kill_node("worker-7")
    lore.see(world)
    alerts = [world.alert("KubePodNotReady", deployment=n) for n in ("orders-api", "payments")]
    (parent,) = await post(lore, *alerts)
    assert parent["firing_on"] == ["shop/orders-api", "shop/payments"]
    return world


def moved_and_crashing(minutes):
    world = healthy("cart", minutes=minutes)
    world.deployment("orders-api", node="worker-7")
    world.kill_node("worker-7")
    for pod in world.deployment("payments"):
        world.crash(pod, dying_of(EXPIRED))
    return world


async def test_a_new_fault_on_a_merged_workload_gets_its_own_verdict(lore):
    await merge_two(lore)
    lore.see(world := moved_and_crashing(10))
    parent, own = await post(lore, world.alert(deployment="payments"))
    assert (parent["resource"], own["resource"]) == ("node://worker-7", "shop/payments")
    assert EXPIRED in own["causes"][0]["summary"]


async def test_it_gets_one_at_the_deadline_if_no_new_alert_tells_of_it(lore):
    await merge_two(lore)
    lore.see(moved_and_crashing(300))
    await lore.wait()
    parent, own = await post(lore)
    assert (parent["status"], own["resource"]) == ("firing", "shop/payments")
    assert EXPIRED in own["causes"][0]["summary"]


async def test_so_does_one_whose_parent_was_merged_in_its_turn(lore):
    world, names = World(), ("cart", "orders-api", "payments")
    for name in names:
        world.deployment(name, node="worker-7")
    world.kill_node("worker-7")
    lore.see(world)
    first, *later = (world.alert("KubePodNotReady", deployment=name) for name in names)
    await post(lore, first)
    async with lore.open() as pipeline:
        context = pipeline.context

        def trace(connection, number, root):
            incident = store.get(connection, number)
            merging.join_parent(connection, context, incident, root, lambda answer: True)

        for firing in later:
            await accept(pipeline, payload(firing))
            await pipeline.intake.run_next()
        database = Ref("Deployment", "db", "shop")
        for number, root in ((2, database), (3, database), (2, Ref("Node", "worker-7"))):
            await context.commit(trace, number, root)
    assert len(await post(lore)) == 1
    lore.see(moved_and_crashing(300))
    await lore.wait()
    assert EXPIRED in (await post(lore))[-1]["title"]


@pytest.mark.parametrize(("reason", "ending"), [("", "resolve"), ("Paused", "withdrawal")])
async def test_a_parent_that_is_left_alone_ends_as_its_own_alert_did(lore, reason, ending):
    own = (await merge_two(lore)).alert("KubePodNotReady", deployment="orders-api")
    own["annotations"] = {"grafana_state_reason": reason}
    await lore.resolve(own)
    lore.see(moved_and_crashing(300))
    await lore.wait()
    assert [report["ended_by"] for report in await post(lore)] == [ending, None]


async def test_another_alert_for_the_same_root_is_merged_again(lore):
    world = await merge_two(lore)
    await lore.wait(hours=5)
    (parent,) = await post(lore, world.alert("ReplicasMismatch", deployment="payments"))
    assert (parent["alerts"], parent["status"]) == (3, "firing")


async def test_those_merged_by_the_root_of_a_chain_stay_merged_at_the_deadline(lore, monkeypatch):
    def cordoned(minutes):
        world = World(T0 + timedelta(minutes=minutes))
        for name in ("orders-api", "payments"):
            for pod in world.deployment(name):
                world.unschedulable(pod, "0/1 nodes are available: 1 node(s) were unschedulable.")
        world.node()["spec"] = {"unschedulable": True}
        return world

    lore.see(world := cordoned(0))
    alerts = [world.alert("KubePodNotReady", deployment=n) for n in ("orders-api", "payments")]
    (parent,) = await post(lore, *alerts)
    lore.see(cordoned(300))
    detached = []
    monkeypatch.setattr(merging, "detach", lambda *arguments: detached.append(arguments[-1].id))
    await lore.wait()
    assert (len(parent["firing_on"]), detached) == (2, [])
