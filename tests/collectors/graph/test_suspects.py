"""What explains the last symptom: a new client, a change, or a server that refuses."""

import shutil
from datetime import timedelta

import pytest

from tests.support.services import calling, diagnose, from_secret, roll_out, serve, start_job
from tests.support.world import World, stamp

FULL = "too many clients already"
REFUSED = f'connection to server at "db", port 8080 failed: {FULL}'


@pytest.mark.parametrize("db_logs", [FULL, None])
async def test_a_job_that_has_just_begun_to_use_the_database_is_the_root(lore, db_logs):
    world = World()
    serve(world, "web", REFUSED, **calling(DB_HOST="db"))
    serve(world, "db", db_logs)
    start_job(world, **calling(PGHOST="db"))
    report, chain = await diagnose(lore, world)
    assert chain == ["Job/report", "Deployment/db", "Deployment/web"]
    assert FULL in report["title"]
    assert """patch job/report -p '{"spec":{"suspend":true}}'""" in report["steps"][-1]["text"]


@pytest.mark.parametrize(
    ("seconds_ago", "container"), [(3600, calling(PGHOST="db")), (30, calling(API_HOST="other"))]
)
async def test_a_job_that_has_long_run_or_uses_something_else_is_not(lore, seconds_ago, container):
    world = World()
    serve(world, "web", REFUSED, **calling(DB_HOST="db"))
    serve(world, "db", FULL)
    start_job(world, seconds_ago=seconds_ago, **container)
    assert (await diagnose(lore, world))[1] == ["Deployment/db", "Deployment/web"]


async def test_an_address_in_a_secret_is_found_in_the_log_and_shared_by_name(lore):
    world = World()
    serve(world, "web", REFUSED, **from_secret("database"))
    serve(world, "db", FULL)
    start_job(world, "backup", 25, **from_secret("bucket"))
    start_job(world, **from_secret("database"))
    assert (await diagnose(lore, world))[1] == ["Job/report", "Deployment/db", "Deployment/web"]


async def test_an_error_that_has_only_a_pods_address_leads_to_its_workload(lore):
    world = World()
    serve(world, "web", "read tcp 10.1.0.7:8080: i/o timeout")
    serve(world, "store", "disk full")["status"]["podIP"] = "10.1.0.7"
    assert (await diagnose(lore, world))[1] == ["Deployment/store", "Deployment/web"]


async def test_a_client_that_a_servers_error_names_is_not_followed(lore):
    world = World()
    serve(world, "web", "lost the connection to worker:8080")
    serve(world, "worker", "cannot finish", **calling(WEB="web:8080"))
    assert (await diagnose(lore, world))[1] == ["Deployment/web"]


async def test_a_job_that_shares_a_database_outside_the_cluster_is_a_suspect(lore):
    world, host = World(), "main.abc.rds.example.com"
    serve(world, "web", f"connect to {host} failed: {FULL}", **calling(DB_HOST=host))
    start_job(world, **calling(PGHOST=host))
    report, chain = await diagnose(lore, world)
    assert chain == ["Job/report", "Deployment/web"]
    assert report["title"].startswith(f"Job/report began to use {host}")


async def test_a_client_that_has_grown_is_the_root(lore):
    world = World()
    serve(world, "web", REFUSED, **calling(DB_HOST="db"))
    serve(world, "db", FULL)
    for pod in world.deployment("worker", 12, **calling(DB_HOST="db"))[2:]:
        pod["metadata"]["creationTimestamp"] = world.ago(1)
    title = (await diagnose(lore, world))[0]["title"]
    assert title.startswith("Deployment/worker grew from 2 to 12 pods that use Deployment/db")


async def test_a_servers_new_error_is_put_down_to_its_callers_release(lore):
    world, hosts = World(), calling(DB_HOST="db")
    serve(world, "web", "db:8080 refused the query", **hosts)
    serve(world, "db", 'column "total" does not exist')
    roll_out(world, "web", image="registry.example/web:1.4.1", **hosts)
    report, chain = await diagnose(lore, world)
    assert chain == ["Deployment/web", "Deployment/db", "Deployment/web"]
    assert "back to revision 6" in report["steps"][-1]["text"]


async def test_an_error_that_quotes_a_servers_option_is_that_servers(lore):
    world = World()
    hosts = calling(A="cache:8080", B="search:8080")
    serve(world, "web", "the packet is bigger than 'max_allowed_packet'", **hosts)
    serve(world, "cache", args=["--max_allowed_packet=1M"])
    serve(world, "search", args=["--threads=4"])
    assert (await diagnose(lore, world))[1] == ["Deployment/cache", "Deployment/web"]


async def test_an_error_of_a_driver_points_to_the_server_of_its_protocol(lore):
    world = World()
    hosts = calling(DB_HOST="store", BUS_HOST="bus")
    serve(world, "web", "MySQLdb.InternalError: Out of range value", **hosts)
    for name, port in (("store", "tcp-mysql"), ("bus", "mqtt")):
        serve(world, name)
        [service] = [
            o for o in world.objects if (o["kind"], o["metadata"]["name"]) == ("Service", name)
        ]
        service["spec"]["ports"][0]["name"] = port
    assert (await diagnose(lore, world))[1] == ["Deployment/store", "Deployment/web"]


@pytest.mark.parametrize(("minutes", "root"), [(0.5, "worker"), (600, "web")])
async def test_a_workload_that_a_service_has_just_begun_to_select_is_a_suspect(lore, minutes, root):
    world = World()
    serve(world, "web", "cannot connect to api:8080", **calling(API="http://api:8080"))
    serve(world, "api")
    [pod] = world.deployment("worker", 1)
    world.log(pod, "")
    [worker] = [o for o in world.objects if o["metadata"]["name"] == "worker"]
    worker["metadata"]["creationTimestamp"] = world.ago(minutes)
    for labelled in (pod, worker["spec"]["template"]):
        labelled["metadata"]["labels"]["app"] = "api"
    assert (await diagnose(lore, world))[1][0] == f"Deployment/{root}"


async def test_a_rollout_of_any_field_of_the_pod_is_a_change(lore):
    world = World()
    serve(world, "web", "cannot look up the host")
    roll_out(world, "web")
    [earlier] = [o for o in world.objects if o["metadata"]["name"] == "web-earlier"]
    earlier["spec"]["template"]["spec"]["dnsPolicy"] = "Default"
    report, _ = await diagnose(lore, world)
    assert report["title"].endswith("the pod's dnsPolicy changed")


async def diagnose_with(lore, world, system):
    """Diagnose `web` in a cluster that also has these objects in kube-system."""
    lore.see(world)
    shutil.copytree(
        system.save(lore.snapshot.with_name("system")) / "kube-system",
        lore.snapshot / "kube-system",
    )
    (report,) = await lore.send(world.alert("HighErrorRate", service="web"))
    return report["chain"][0]["object"], report["verdict"]


@pytest.mark.parametrize(
    ("error", "is_released", "expected"),
    [
        ("getaddrinfo EAI_AGAIN", True, ("Deployment/kube-dns", "action_required")),
        ("the cart has no price", True, ("Deployment/web", "action_suggested")),
        ("the cart has no price", False, ("Deployment/kube-dns", "action_suggested")),
    ],
)
async def test_dns_that_is_switched_off_is_sure_only_for_an_error_that_fits(
    lore, error, is_released, expected
):
    world, system = World(), World(namespace="kube-system")
    serve(world, "web", error, **calling(DB_HOST="db"))
    serve(world, "db")
    if is_released:
        roll_out(world, "web", image="registry.example/web:1.4.1")
    system.deployment("kube-dns", 0)
    system.service("kube-dns")
    assert await diagnose_with(lore, world, system) == expected


@pytest.mark.parametrize(("wanted", "root"), [(1, "Deployment/web"), (2, "DaemonSet/kube-proxy")])
async def test_kube_proxy_is_not_down_on_a_node_that_it_is_not_meant_for(lore, wanted, root):
    world, system = World(), World(namespace="kube-system")
    serve(world, "web", "the upstream timed out", **calling(DB_HOST="db"))
    serve(world, "db")
    proxy = system.workload("DaemonSet", "kube-proxy", 1)
    proxy["status"]["desiredNumberScheduled"] = wanted
    system.pod(proxy, node="worker-2")
    assert (await diagnose_with(lore, world, system))[0] == root


@pytest.mark.parametrize(
    ("script", "first"), [("pg_dump -h db shop", "Job/report"), ("du -h data", "Deployment/db")]
)
async def test_a_host_is_found_behind_a_clients_flag(lore, script, first):
    world = World()
    serve(world, "web", REFUSED, **calling(DB_HOST="db"))
    serve(world, "db", FULL)
    start_job(world, command=["sh", "-c", script])
    assert (await diagnose(lore, world))[1][0] == first


@pytest.mark.parametrize(
    ("backend", "chain"), [("web", ["Deployment/web", "Deployment/proxy"]), ("search", [])]
)
async def test_a_proxy_that_fails_a_healthy_services_requests_is_a_suspect(lore, backend, chain):
    world = World()
    serve(world, "web")
    serve(world, "search")
    hosts = calling(A="web:8080", B="search:8080")
    serve(world, "proxy", f"backend {backend} has no server available", **hosts)
    report, found = await diagnose(lore, world)
    assert found == chain
    assert report["verdict"] != "action_required"


def find(world, kind, name):
    return next(o for o in world.objects if (o["kind"], o["metadata"]["name"]) == (kind, name))


@pytest.mark.parametrize(
    ("db_since", "root"),
    [(20, "Deployment/db"), (150, "Deployment/pooler")],
    ids=["with", "before"],
)
async def test_an_error_is_followed_through_a_pooler_that_logs_none(lore, db_since, root):
    world = World()
    serve(world, "web", "pooler:8080 said: permission denied", **calling(DB_HOST="pooler"))
    world.log(serve(world, "pooler", **calling(DB_HOST="db")), "")
    serve(world, "db", "permission denied for table orders", db_since)
    assert (await diagnose(lore, world))[1] == [root, "Deployment/web"]


@pytest.mark.parametrize(("minutes_ago", "root"), [(1, "Service/db"), (600, "Deployment/db")])
async def test_a_service_that_was_made_anew_under_its_client_is_a_suspect(lore, minutes_ago, root):
    world = World()
    serve(world, "web", "backend db: connection timed out", **calling(DB_HOST="db"))
    serve(world, "db")
    find(world, "Service", "db")["metadata"]["creationTimestamp"] = world.ago(minutes_ago)
    assert (await diagnose(lore, world))[1][0] == root


@pytest.mark.parametrize(
    ("minutes_ago", "host", "root"),
    [(5, "db", "CronJob/sync"), (50_000, "db", "Deployment/web"), (5, "other", "Deployment/web")],
)
async def test_a_cron_job_that_has_stopped_feeding_a_dependency_is_a_suspect(
    lore, minutes_ago, host, root
):
    world = World()
    serve(world, "web", "the prices are too old", **calling(DB_HOST="db"))
    serve(world, "db")
    template = world.template("sync", **calling(DB_HOST=host))
    spec = {"suspend": True, "jobTemplate": {"spec": {"template": template}}}
    world.add("CronJob", "sync", spec=spec, status={"lastScheduleTime": world.ago(minutes_ago)})
    assert (await diagnose(lore, world))[1][0] == root


async def test_the_clients_of_a_healthy_hub_that_were_not_read_are_a_gap(lore):
    world = World()
    serve(world, "web")
    for name in "abcdef":
        serve(world, f"client-{name}", **calling(WEB="web:8080"))
    report, _ = await diagnose(lore, world)
    assert "the logs of all 6 clients of Deployment/web" in str(report)


async def test_a_newcomer_is_quoted_where_the_server_that_it_uses_logs_nothing(lore):
    world = World()
    serve(world, "web", "no session from cache:8080", **calling(CACHE_HOST="cache"))
    serve(world, "cache")
    lines = (
        f"{stamp(world.now - timedelta(seconds=age / 4))} "
        + ("WARN not stored: too many open connections" if age < 80 else "INFO stored")
        for age in range(240, 0, -1)
    )
    world.log(start_job(world, seconds_ago=60, **calling(CACHE_HOST="cache")), "\n".join(lines))
    report, chain = await diagnose(lore, world)
    said = report["causes"][0]["summary"]
    assert (chain[0], "too many open" in said, "no session" in said) == ("Job/report", True, True)
