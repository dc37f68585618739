"""The walk's rules and bounds, on written clusters. The lab's recordings try it on real ones."""

from datetime import timedelta

import pytest

from tests.support.services import calling, diagnose, serve
from tests.support.world import World, stamp


async def test_the_chain_is_root_first_and_each_link_cites_its_evidence(lore):
    world = World()
    serve(world, "web", "GET http://api:8080/ answered 500", **calling(API="http://api:8080"))
    serve(world, "api", "ошибка записи", **calling(STORE_HOST="store"))
    serve(world, "store", "disk full")
    report, chain = await diagnose(lore, world)
    evidence = {piece["id"]: piece for piece in report["evidence"]}
    assert chain == ["Deployment/store", "Deployment/api", "Deployment/web"]
    assert [evidence[link["evidence"][0]]["object"] for link in report["chain"]] == chain
    assert report["title"] == "Deployment/store logs a new error: disk full"
    assert report["verdict"] == "action_suggested"


async def test_trouble_that_began_after_its_callers_is_not_its_cause(lore):
    world = World()
    serve(world, "web", "cannot render the page", 100, **calling(API="http://api:8080"))
    serve(world, "api", "cache miss storm", 20)
    assert (await diagnose(lore, world))[1] == ["Deployment/web"]


async def test_of_two_broken_dependencies_the_one_that_the_errors_name_is_the_root(lore):
    world = World()
    hosts = calling(ADS="http://ads:8080", PAY="http://pay:8080")
    serve(world, "web", "dial tcp pay:8080: connection refused", **hosts)
    for name in ("ads", "pay"):
        world.deployment(name, 1)
        world.service(name, selector={"app": "old"})
    report, chain = await diagnose(lore, world)
    assert (chain[0], report["verdict"]) == ("Service/pay", "action_required")


async def test_a_fault_that_nothing_ties_to_the_alert_is_only_a_suspect(lore):
    world = World()
    serve(world, "web", "cannot render the page", **calling(ADS="http://ads:8080"))
    world.deployment("ads", 0)
    world.service("ads")
    report, chain = await diagnose(lore, world)
    assert (chain[0], report["verdict"]) == ("Deployment/ads", "action_suggested")
    assert "nothing that was read ties it" in report["open_questions"][0]


async def test_a_subject_that_serves_well_gets_no_cause_from_a_broken_dependency(lore):
    world = World()
    serve(world, "web", **calling(ADS="http://ads:8080"))
    world.deployment("ads", 0)
    world.service("ads")
    assert (await diagnose(lore, world))[0]["causes"] == []


async def test_a_user_named_like_a_service_and_an_outside_host_are_no_calls(lore):
    world = World()
    serve(world, "web", "cannot render", **calling(DB_USER="api", BANK="https://bank.example:443"))
    serve(world, "api", "disk full")
    assert (await diagnose(lore, world))[1] == ["Deployment/web"]


async def test_a_cycle_ends(lore):
    world = World()
    serve(world, "web", "api:8080 timed out", **calling(API="api:8080"))
    serve(world, "api", "web:8080 timed out", **calling(WEB="web:8080"))
    assert (await diagnose(lore, world))[1] == ["Deployment/api", "Deployment/web"]


async def test_a_long_trail_is_cut_and_the_verdict_says_so(lore):
    world = World()
    names = ["web", *(f"hop-{number}" for number in range(12))]
    for name, following in zip(names, [*names[1:], "none"], strict=True):
        serve(world, name, f"{following}:8080 answered 500", **calling(NEXT=f"{following}:8080"))
    report, chain = await diagnose(lore, world)
    assert (chain[0], report["verdict"]) == ("Deployment/hop-7", "action_suggested")
    assert "goes 8 calls deep" in " ".join(report["data_gaps"])


async def test_a_configmap_gives_its_address_and_none_of_its_other_text(lore):
    world = World()
    mounted = {"envFrom": [{"configMapRef": {"name": "settings"}}]}
    serve(world, "web", "connect to db:5433 failed", **mounted)
    serve(world, "db")
    data = {"DSN": "postgres://app:hunter2@db:5433/shop", "NOTE": "merger plans"}
    world.add("ConfigMap", "settings", data=data)
    report, _ = await diagnose(lore, world)
    assert (
        report["title"]
        == "ConfigMap/settings has db:5433 in DSN, and Service/db has only port 8080"
    )
    assert not [word for word in ("hunter2", "merger") if word in str(report)]


async def test_a_configmap_that_cannot_be_read_is_a_gap(lore):
    world = World()
    serve(world, "web", "cannot render", envFrom=[{"configMapRef": {"name": "settings"}}])
    assert "Could not read ConfigMaps" in " ".join((await diagnose(lore, world))[0]["data_gaps"])


async def test_an_alert_with_only_a_namespace_looks_over_it(lore):
    world = World()
    serve(world, "web", **calling(API="http://api:8080"))
    world.deployment("switched-off", 0)
    world.deployment("api", 1)
    world.service("api", port=9090)
    report, chain = await diagnose(lore, world, severity="critical")
    assert (chain, report["verdict"]) == (["Service/api"], "action_required")


TAINT = {"key": "gpu", "effect": "NoSchedule"}
MASTER = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}


@pytest.mark.parametrize(
    ("nodes", "spec", "title"),
    [
        (
            [({"disk": "hdd"}, []), ({"disk": "nvme"}, [])],
            {"nodeSelector": {"disk": "ssd"}},
            "Deployment/web requires disk=ssd by its node selector, which no node meets; "
            "they have hdd, nvme",
        ),
        (
            [({}, [MASTER]), ({}, [TAINT])],
            {},
            "Node/worker-2 has the taint gpu:NoSchedule, which Deployment/web does not tolerate",
        ),
        (
            [({"disk": "ssd"}, [TAINT]), ({}, [])],
            {"nodeSelector": {"disk": "ssd"}},
            "Node/worker-1 has the taint gpu:NoSchedule, which Deployment/web does not tolerate; "
            "its node selector disk=ssd rules…",
        ),
        (
            [({}, [MASTER]), ({}, [TAINT])],
            {"tolerations": [{"key": "gpu", "operator": "Exists"}]},
            "web fits on no node: Insufficient cpu",
        ),
    ],
)
async def test_a_pending_pod_is_compared_with_every_node(lore, nodes, spec, title):
    world = World()
    [pod] = world.deployment("web", 1)
    pod["spec"] |= spec
    world.unschedulable(pod, "0/2 nodes are available: 1 Insufficient cpu.")
    for number, (labels, taints) in enumerate(nodes, start=1):
        node = world.node(f"worker-{number}")
        node["metadata"]["labels"], node["spec"] = labels, {"taints": taints}
    assert (await diagnose(lore, world, deployment="web"))[0]["title"] == title


async def test_a_custom_resources_generic_status_gives_way_to_its_latest_childs_reason(lore):
    world = World()

    def custom(kind, name, owner=None, age=5, **status):
        item = world.add(kind, name, owner, age=age, status=status)
        item["apiVersion"] = "backup.example/v1"
        return item

    failing = [world.condition("Ready", "False", "NotReady", "The backup is not ready")]
    backup = custom("Backup", "nightly", conditions=failing)
    custom("Run", "old", backup, age=900, phase="Failed", message="last week's trouble")
    run = custom("Run", "new", backup, state="pending")
    custom("Upload", "part-1", run, state="retrying", reason="the bucket answers 403")
    report, chain = await diagnose(lore, world, kind="Backup", name="nightly")
    assert chain == ["Upload/part-1", "Backup/nightly"]
    assert report["title"] == "Upload/part-1 reports: the bucket answers 403"


async def test_a_job_whose_work_is_done_names_the_sidecar_that_holds_it(lore):
    world = World()
    pod = world.pod(world.add("Job", "export", spec={"template": world.template("export")}))
    world.unready(pod, state={"terminated": {"exitCode": 0, "finishedAt": world.ago(40)}})
    pod["status"]["containerStatuses"].append({"name": "proxy", "state": {"running": {}}})
    report, _ = await diagnose(lore, world, job_name="export")
    assert "the sidecar proxy keeps running" in report["title"]


async def test_the_failed_tries_of_a_job_that_succeeded_are_no_cause(lore):
    world = World()
    status = {"succeeded": 1, "conditions": [world.condition("Complete", "True")]}
    job = world.add("Job", "sync", spec={"template": world.template("sync")}, status=status)
    failed = world.pod(job)
    world.unready(failed, state={"terminated": {"exitCode": 1, "finishedAt": world.ago(3)}})
    world.log(failed, "FATAL dial tcp db:5432: connection refused\n")
    failed["status"]["phase"], world.pod(job)["status"]["phase"] = "Failed", "Succeeded"
    assert (await diagnose(lore, world, job_name="sync"))[0]["causes"] == []


async def test_a_load_balancers_action_is_no_missing_service(lore):
    world = World()
    serve(world, "web")
    action = {"service": {"name": "to-https", "port": {"name": "use-annotation"}}}
    world.add("Ingress", "web", spec={"defaultBackend": action})
    assert (await diagnose(lore, world, deployment="web"))[0]["causes"] == []


async def test_a_sidecars_probe_is_not_compared_with_the_main_containers_ports(lore):
    world = World()
    [pod] = world.deployment("web", 1)
    world.unready(pod, ready=True)
    pod["status"]["containerStatuses"].append({"name": "proxy", "state": {"running": {}}})
    world.event(
        pod, "Unhealthy", "Readiness probe failed: dial tcp 10.0.0.1:15021: connection refused"
    )
    report, _ = await diagnose(lore, world, deployment="web")
    assert ("serves port" in str(report["causes"]), report["verdict"]) == (False, "inconclusive")


async def test_a_pending_pod_is_told_what_rules_out_each_node(lore):
    world = World()
    [pod] = world.deployment("web", 1, resources={"requests": {"memory": "64Gi"}})
    pod["spec"]["nodeSelector"] = {"disk": "ssd"}
    world.unschedulable(pod, "0/3 nodes are available: 1 Insufficient memory.")
    for name, disk, taints in (("worker-1", "ssd", []), ("b", "hdd", []), ("c", "ssd", [TAINT])):
        node = world.node(name)
        node["metadata"]["labels"], node["spec"] = {"disk": disk}, {"taints": taints}
        node["status"]["allocatable"] = {"memory": "16Gi"}
    report, _ = await diagnose(lore, world, deployment="web")
    [link] = report["chain"]
    assert link["summary"] == (
        "Deployment/web fits on no node: Insufficient memory; it requests 64Gi of memory, and the "
        "largest has 16Gi; its node selector disk=ssd rules out b; the taint gpu:NoSchedule rules "
        "out c."
    )
    assert report["causes"][0]["summary"] == link["summary"]


@pytest.mark.parametrize(
    "line",
    ["WARN slow query on orders took 4.2s", "не удалось записать заказ", "数据库连接池已耗尽"],
)
async def test_a_quiet_program_that_begins_to_log_is_quoted_in_any_language(lore, line):
    world = World()
    [pod] = world.deployment("web", 1)
    times = (stamp(world.now - timedelta(seconds=age)) for age in range(250, 0, -5))
    earlier = f"{world.ago(300)} INFO listening on :8080\n" * 3
    world.log(pod, earlier + "".join(f"{at} {line}\n" for at in times))
    report, _ = await diagnose(lore, world, deployment="web")
    assert (line.removeprefix("WARN ") in report["title"], report["verdict"]) == (
        True,
        "action_suggested",
    )


async def test_a_remark_at_start_up_is_no_cause(lore):
    world = World()
    [pod] = world.deployment("web", 1)
    world.log(pod, "invalid value for THEME, falling back to light\nINFO listening on :8080\n")
    assert (await diagnose(lore, world, deployment="web"))[0]["causes"] == []


async def test_a_hub_with_500_clients_is_answered_within_the_bounds(lore):
    world = World()
    serve(world, "db", "too many connections")
    for number in range(500):
        world.deployment(f"worker-{number}", 1, **calling(DB="db:8080"))
    report, chain = await diagnose(lore, world, service="db")
    assert (chain, report["verdict"]) == (["Deployment/db"], "action_suggested")
    world.logs.clear()
    serve(world, "queue")
    for item in world.objects:
        if item["kind"] == "Deployment" and item["metadata"]["name"].startswith("worker"):
            item["spec"]["template"]["spec"]["containers"][0] |= calling(QUEUE="queue:8080")
    report, chain = await diagnose(lore, world, service="queue")
    assert "reads those of 24 workloads" in " ".join(report["data_gaps"])


async def test_alerts_along_one_chain_are_one_incident_and_another_fault_is_not(lore):
    world = World()
    serve(world, "web", "GET http://api:8080/ answered 500", **calling(API="http://api:8080"))
    serve(world, "api", "connect to store:8080 failed", **calling(STORE_HOST="store"))
    serve(world, "store", "disk full")
    serve(world, "search", "index is corrupt")
    lore.see(world)
    names = ("web", "api", "store", "search")
    reports = await lore.send(*(world.alert("HighErrorRate", service=name) for name in names))
    assert sorted(report["alerts"] for report in reports) == [1, 3]


async def test_the_roots_fix_is_an_operation_on_the_root(lore):
    world = World()
    serve(world, "web", "dial tcp cache:8080: connection refused", **calling(CACHE="cache:8080"))
    world.deployment("cache", 0)
    world.service("cache")
    lore.config["actions.mode"] = "suggest"
    fix = (await diagnose(lore, world))[0]["steps"][-1]
    assert (fix["target"]["name"], fix["operation"]["verb"]) == ("cache", "scale")
    assert fix["command"] == "kubectl -n shop scale deployment/cache --replicas=1"


async def test_errors_that_fill_all_the_lines_that_are_read_may_have_begun_earlier(lore):
    world = World()
    serve(world, "web", "GET http://api:8080/ answered 500", 150, **calling(API="http://api:8080"))
    ages = (timedelta(seconds=n / 20) for n in range(1000, 0, -1))
    flood = "".join(f"{stamp(world.now - age)} ERROR disk full\n" for age in ages)
    world.log(serve(world, "api"), flood)
    assert (await diagnose(lore, world))[1] == ["Deployment/api", "Deployment/web"]


@pytest.mark.parametrize(("count", "is_a_cause"), [(1, False), (9, True)])
async def test_a_services_warning_that_never_came_again_is_over(lore, count, is_a_cause):
    world = World()
    serve(world, "web")
    [service] = [o for o in world.objects if o["kind"] == "Service"]
    world.event(service, "ClusterIPNotAllocated", "Cluster IP is not allocated")["count"] = count
    report, _ = await diagnose(lore, world)
    assert ("not allocated" in report["title"]) is is_a_cause


@pytest.mark.parametrize("alerted", ["web", "api"])
@pytest.mark.parametrize(
    ("first_line", "is_misfit"),
    [
        ("listening on 0.0.0.0:3000", True),
        ("listening on port 8080", False),
        ("started the pool for db:5432", False),
        ('Started GET "/" at 2026-03-03 02:10:00', False),
    ],
)
async def test_the_port_that_an_app_logs_is_compared_beside_a_sidecars(
    lore, alerted, first_line, is_misfit
):
    world = World()
    serve(world, "web", "dial tcp api:8080: connection refused", **calling(API="api:8080"))
    pod = serve(world, "api", ports=[])
    pod["spec"]["containers"].append({"name": "proxy", "ports": [{"containerPort": 15090}]})
    world.log(pod, f"INFO {first_line}\n")
    report, _ = await diagnose(lore, world, service=alerted)
    assert ("targets port 8080, but its pods serve" in report["title"]) is is_misfit


@pytest.mark.parametrize(
    ("edited", "root"),
    [(None, "Service/tax"), ("flags", "Service/tax"), ("addresses", "ConfigMap/addresses")],
)
async def test_an_address_that_was_there_before_the_trouble_is_not_what_is_wrong(
    lore, edited, root
):
    world = World()
    files = {"flags": {"TAXES": "on"}, "addresses": {"TAX_URL": "http://tax:8080"}}
    mounted = [{"configMapRef": {"name": name}} for name in files]
    serve(world, "web", "GET http://tax:8080/: no such host", envFrom=mounted)
    for name, data in files.items():
        written = [{"time": world.ago(1 if name == edited else 900)}]
        world.add("ConfigMap", name, data=data)["metadata"]["managedFields"] = written
    report, chain = await diagnose(lore, world)
    assert (chain[0], report["verdict"]) == (root, "action_required")
    assert ("ConfigMap/flags was edited" in report["causes"][0]["summary"]) is (edited == "flags")
