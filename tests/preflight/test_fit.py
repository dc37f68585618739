"""Changed manifests against recordings of the lab's real pods, with no history."""

import asyncio
import json
from datetime import timedelta

import pytest

from runlore.catalog.entry import Entry
from runlore.collectors import prometheus
from runlore.collectors.graph.resources import resources_of
from runlore.collectors.prometheus.collector import MetricsCollector
from runlore.collectors.prometheus.saved import load_metrics
from runlore.config.features import PreflightSettings
from runlore.config.load import load_settings
from runlore.config.settings import Settings
from runlore.kube.snapshot import SnapshotCluster
from runlore.preflight.fit.check import check_fit
from runlore.preflight.fit.edits import between, edits_in_range, read_objects
from runlore.util.git import Git
from runlore.util.time import utc_now
from tests.support.changes import commit, routine, save
from tests.support.daemon import run, run_json
from tests.support.lore import git, new_repository
from tests.support.recordings import (
    HEALTHY,
    ROOT,
    SCENARIOS,
    SHOP,
    declared_in,
    fit_of,
    has_both,
    shop_with,
    unpack,
)
from tests.support.rig.victoria import BackfilledPrometheus, Recorded

# The lab's faults that are caught, with both values.
CAUGHT = {
    "allowed-hosts": ("DJANGO_ALLOWED_HOSTS", "rentals:8000"),
    "anti-affinity": ("app=db", "1 node"),
    "claim-class": ("fast-nvme", "local-ssd"),
    "claim-mode": ("ReadWriteMany", "ReadWriteOnce"),
    "claim-selector": ("tier=premium", "tier=standard"),
    "claim-size": ("50Gi", "1Gi"),
    "copied-labels": ("app=pricing", "9292"),
    "cordon": ("node-1", "cordoned"),
    "dns-policy": ("dnsPolicy Default", "rentals:8000"),
    "low-memory-limit": ("to 12Mi", "uses 26Mi"),
    "node-affinity": ("eu-west-1c", "none has that label"),
    "node-selector": ("pool=pci", "none has that label"),
    "orphaned-webhook": ("app=image-policy", "no pod"),
    "probe-port": ("8000", "8080"),
    "probe-protocol": ("HTTPS", "answers HTTP."),
    "probe-timing": ("1 s", "15 s"),
    "quota-cpu": ("150m", "230m"),
    "quota-pods": ("8 of pods", "11"),
    "scaled-to-zero": ("zero replicas", "Deployment/cart"),
    "service-protocol": ("UDP", "TCP"),
    "service-selector": ("app=payment,", "app=payments"),
    "service-target-port": ("3000", "8080"),
    "stopped-dns": ("zero replicas", "kube-dns"),
    "stopped-kube-proxy": ("proxy=legacy", "none has that label"),
    "taint": ("dedicated=batch", "does not tolerate"),
    "too-large-request": ("4Ti", "24578788Ki"),
    "wrong-host": ("postgres-primary", "no Service"),
    "wrong-port": ("6380", "6379"),
    "wrong-route": ("8081", "8080"),
}
# These are changes of manifests too, but only the running program shows what is wrong with them.
UNTRIED = {
    "bad-dependency-release": "shop:2.2.0, which nothing in its namespace runs",
    "connection-hog": "Service/db, which also serves Deployment/catalog, Deployment/payments",
    "crashing-release": "shop:2.3.0",
    "crlf-entrypoint": "booking:6.0.4",
    "early-feature-flag": "flags.json in ConfigMap/booking-flags",
    "edge-health-check": "haproxy.cfg",
    "etcd-quota": "new client of Service/etcd",
    "failed-migration": "rentals:1.9.0",
    "greedy-backfill": "new client of Service/rentals",
    "leaking-cache-client": "new client of Service/memcached",
    "locking-backup": "new client of Service/mariadb",
    "memory-leak": "shop:2.1.0",
    "missing-image": "shop:2.9.0",
    "renamed-field": "shipments:3.3.0",
    "service-link-variable": "API_PORT",
    "staging-canary": "than Deployment/shipments, whose requests it shares: JDBC_URL",
    "table-lock": "new client of Service/db",
    "tariff-release": "pricing:3.4.0",
    "transaction-pooling": "pgbouncer.ini",
    "unknown-db-setting": "my.cnf",
}
NOT_KNOWN = {
    "configmap-edit": "UPSTREAM_TIMEOUT_MS cut to 1/10",
    "cpu-throttling": "from none to 10m",
    "read-only-root": "no writable mount",
    "short-timeout": "UPSTREAM_TIMEOUT cut to 1/10",
    "small-java-heap": "from 160Mi to 48Mi, and it uses 111Mi",
    "suspended-cronjob": "is suspended",
}
CONTROLS = ["rollout", "scale-down", "scale-up", "worker-release"]


def quota(hard):
    return f"{{kind: ResourceQuota, metadata: {{name: q}}, spec: {{hard: {{{hard}}}}}}}\n---\n"


def claim(size, of="local-ssd"):
    spec = f"storageClassName: {of}, resources: {{requests: {{storage: {size}}}}}"
    return f"{{kind: PersistentVolumeClaim, metadata: {{name: photos}}, spec: {{{spec}}}}}\n---\n"


def variable(kind, name, key):
    return f"[{{name: A, valueFrom: {{{kind}KeyRef: {{name: {name}, key: {key}}}}}}}]"


PHOTOS = {
    "Deployment/catalog/POD/volumes": "[{name: p, persistentVolumeClaim: {claimName: photos}}]"
}
APART = """{podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
    {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: %s}}}]}}"""
SEARCH = """
{kind: Service, metadata: {name: search}, spec: {selector: {app: search}, ports: [{port: 80}]}}
---
{kind: ConfigMap, metadata: {name: search}, data: {DB_HOST: db, DB_PORT: "5432"}}
---
kind: Deployment
metadata: {name: search}
spec:
  selector: {matchLabels: {app: search}}
  template:
    metadata: {labels: {app: search}}
    spec:
      containers: [{name: a, ports: [{containerPort: 80}], envFrom: [configMapRef: {name: search}]}]
"""
ROUTE = """{kind: Ingress, metadata: {name: shop},
    spec: {defaultBackend: {service: {name: edge, port: {number: %d}}}}}"""
RESTRICTED = """{kind: Namespace,
    metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce: restricted}}}"""

# Each has its changes to the shop, what it adds, and both values. No recording holds the first
# four of these, which are the lab's too: a Secret, a Namespace, or an object that was refused.
MISFITS = {
    "missing-secret-key": ({"Secret/payments-db/data": "{pass: x}"}, "", "password", "has pass."),
    "pod-security": ({}, RESTRICTED, "restricted", "runAsNonRoot"),
    "quota-services": ({}, quota("services: 8"), "8 of services", "9"),
    "quota-storage": (PHOTOS, quota("requests.storage: 100Mi") + claim("1Gi"), "100Mi", "1032Mi"),
    "a port that clients keep": (
        {"Service/cache/spec/ports": "[{port: 6380, targetPort: 6379}]"},
        *("", "cache:6379", "6380"),
    ),
    "a port that a scheme implies": (
        {"ConfigMap/web/data/CART_URL": "http://cart"},
        *("", "cart:80", "8080"),
    ),
    "a port in a second variable": ({}, SEARCH.replace("5432", "5433"), "db:5433", "5432"),
    "pods that leave their Service's port": (
        {"Deployment/bank/APP/ports/0/containerPort": "9443"},
        *("", "targets port 8443", "9443"),
    ),
    "one port of two": (
        {"Service/cart/spec/ports": "[{port: 8080, targetPort: 80}, {name: m, port: 9100}]"},
        *("", "targets port 80,", "8080"),
    ),
    "pods that leave their selector": (
        {"Deployment/cart/spec/template/metadata/labels": "{app: basket}"},
        *("", "app=cart", "app=basket"),
    ),
    "a deleted Service": ({"Service/queue": None}, "", "Service/queue", "queue:6379"),
    "a deleted server": ({"Service/db": None, "StatefulSet/db": None}, "", "PGHOST", "Service/db"),
    "a deleted workload": ({"Deployment/bank": None}, "", "app=bank", "no pod"),
    "a deleted ConfigMap": ({"ConfigMap/web": None}, "", "ConfigMap/web", "does not exist"),
    "a deleted Secret": ({"Secret/catalog-db": None}, "", "Secret/catalog-db", "does not exist"),
    "a deleted claim": ({"PersistentVolumeClaim/spool": None}, "", "mailer", "spool"),
    "a key that a ConfigMap lacks": (
        {"Deployment/cart/APP/env": variable("configMap", "web", "TIMEOUT")},
        *("", "key TIMEOUT", "UPSTREAM_TIMEOUT_MS"),
    ),
    "a key that a Secret lacks": (
        {"Deployment/cart/APP/env": variable("secret", "catalog-db", "pw")},
        *("", "key pw", "has password"),
    ),
    "a heap past its limit": (
        {"Deployment/cart/APP/env": "[{name: JAVA_OPTS, value: -Xms64m -Xmx1g}]"},
        *("", "to 128Mi of memory", "-Xmx1g"),
    ),
    "a Job with a generated name": (
        {},
        """{kind: Job, metadata: {generateName: migrate-},
            spec: {template: {spec: {containers: [{name: a, args: ["postgres://db:5433"]}]}}}}""",
        *("db:5433", "5432"),
    ),
    "a route to no port": ({}, ROUTE % 8080, "port 8080", "port 80."),
    "no free volume": (PHOTOS, claim("1Mi", '""'), "class none", "local-ssd"),
    "replicas that cannot spread": (
        {"Deployment/web/POD/affinity": APART % "web"},
        *("", "room for 1", "2 replicas"),
    ),
    "a request of the whole pod": (
        {"Deployment/cart/POD/resources": "{requests: {cpu: 3}}"},
        *("", "3 of cpu", "has 2"),
    ),
    "a device that no node has": (
        {"Deployment/cart/APP/resources": "{limits: {nvidia.com/gpu: 1}}"},
        *("", "1 of nvidia.com/gpu", "none"),
    ),
    "replicas past a quota": ({"Deployment/web/spec/replicas": "5"}, quota("pods: 12"), "12", "14"),
    "a rollout with no room to begin": (
        {"Deployment/web/APP/image": "shop:3"},
        *(quota("pods: 11"), "11 of pods", "without 12"),
    ),
}
HARMLESS = {
    "an image": ({"Deployment/cart/APP/image": "shop:3"}, ""),
    "more replicas": ({"Deployment/web/spec/replicas": "4"}, quota("pods: 13, cpu: 1")),
    "a rollout that stops first": ({"Deployment/cart/APP/image": "shop:3"}, quota("pods: 11")),
    "a label": ({"Deployment/cart/spec/template/metadata/labels/team": "a"}, ""),
    "a shorter time-out": ({"ConfigMap/web/data/UPSTREAM_TIMEOUT_MS": "'1000'"}, ""),
    "a setting": ({"ConfigMap/web/data/LOG_LEVEL": "debug"}, ""),
    "outside hosts": ({"ConfigMap/web/data/A_URL": "https://api.example.com:443 s3://photos"}, ""),
    "a full name": ({"ConfigMap/web/data/CART_URL": "http://cart.shop.svc.cluster.local:8080"}, ""),
    "more memory": ({"Deployment/cart/APP/resources/requests/memory": "64Mi"}, ""),
    "a higher limit": ({"Deployment/cart/APP/resources/limits/memory": "1Gi"}, ""),
    "a heap that fits": ({"Deployment/cart/APP/args": "[--max-old-space-size=96]"}, ""),
    "a read-only root beside a volume": (
        {"Deployment/mailer/APP/securityContext": "{readOnlyRootFilesystem: true}"},
        "",
    ),
    "a node's own label": ({"Deployment/cart/POD/nodeSelector": "{kubernetes.io/os: linux}"}, ""),
    "one replica that keeps apart": ({"Deployment/cart/POD/affinity": APART % "cart"}, ""),
    "a claim that fits": (PHOTOS, claim("1Gi")),
    "a route": ({}, ROUTE % 80),
    "a new service and its client": ({"ConfigMap/web/data/SEARCH_URL": "http://search"}, SEARCH),
    "a port by its name": ({"Service/cart/spec/ports/0/targetPort": "http"}, ""),
    "a port that moves everywhere": (
        {
            "Service/cache/spec/ports": "[{port: 6380, targetPort: 6379}]",
            "Deployment/cart/APP/env/0/value": "redis://cache:6380",
        },
        "",
    ),
    "a patient liveness probe": (
        {"Deployment/catalog/APP/livenessProbe": "{httpGet: {path: /healthz, port: http}}"},
        "",
    ),
    "a key that others read": (
        {"Deployment/cart/APP/env": variable("secret", "catalog-db", "password")},
        "",
    ),
    "an optional ConfigMap": (
        {"Deployment/cart/APP/envFrom": "[configMapRef: {name: extra, optional: true}]"},
        "",
    ),
    "a worker that is removed": ({"Deployment/mailer": None}, ""),
    "a worker that is paused": ({"Deployment/mailer/spec/replicas": "0"}, ""),
}
DOUBTS = {
    "probe-path": ({"Deployment/cart/APP/readinessProbe/httpGet/path": "/ready"}, "", "/healthz"),
    "a Secret": (
        {"Deployment/cart/APP/env": variable("secret", "new", "a")},
        "",
        "reads no Secret",
    ),
    "a ConfigMap that a snapshot would not hold": (
        {"Deployment/cart/APP/envFrom": "[configMapRef: {name: extra}]"},
        *("", "only the ConfigMaps that are in use"),
    ),
    "a user and a group": ({"Deployment/cart/APP/args": "[--chown, 'app:1000']"}, "", "app:1000"),
    "another namespace": ({"ConfigMap/web/data/A_URL": "http://a.b.svc"}, "", "does not hold"),
    "a wrong type": ({"PersistentVolumeClaim/spool/spec/accessModes": "1"}, "", "not a list"),
    "another kind": ({}, "{kind: Role, metadata: {name: n}}", "not compared"),
    "a client with no port": (
        {"Service/db/spec/ports": "[{port: 5433, targetPort: 5432}]"},
        *("", "from port 5432 to 5433"),
    ),
    "a Secret that is sealed instead": (
        {"Secret/catalog-db": None},
        "{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, metadata: {name: catalog-db}}",
        "unless SealedSecret",
    ),
    "what an operator may make": (
        {"Deployment/catalog/APP/env/0/value": "pg-rw"},
        *("{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: pg}}", "unless"),
    ),
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {name: unpack(path, tmp_path_factory.mktemp(name)) for name, path in HEALTHY.items()}


@pytest.fixture(scope="module")
def clusters(folders):
    return {name: asyncio.run(SnapshotCluster.open(f, utc_now)) for name, f in folders.items()}


@pytest.fixture
def shop(clusters):
    return clusters["shop"]


async def fit_of_recording(clusters, folders, name):
    """Compare the objects that a fault left with the healthy application."""
    group = next(SCENARIOS.glob(f"*/{name}/first.zip")).parents[1].name
    application = next(each for each in HEALTHY if HEALTHY[each].startswith(group))
    edits = between(declared_in(HEALTHY[application]), declared_in(f"{group}/{name}"))
    meter = saved_metrics(folders[application])
    return await check_fit(clusters[application], edits, (), Settings(), meter)


def saved_metrics(folder):
    return MetricsCollector(load_metrics(folder), timedelta(seconds=10))


@pytest.mark.parametrize("name", CAUGHT)
async def test_a_fault_of_the_lab_is_caught_with_both_values(clusters, folders, name):
    fit = await fit_of_recording(clusters, folders, name)
    assert has_both(fit, *CAUGHT[name]), fit


@pytest.mark.parametrize("name", [*UNTRIED, *NOT_KNOWN, *CONTROLS])
async def test_what_only_the_program_shows_is_named_and_is_no_misfit(clusters, folders, name):
    fit = await fit_of_recording(clusters, folders, name)
    assert fit.compared
    assert (fit.misfits, len(fit.unchecked)) == ((), name in NOT_KNOWN)
    if name not in CONTROLS:
        assert (UNTRIED | NOT_KNOWN)[name] in " ".join(fit.unchecked or fit.untried)


async def test_a_setting_is_named_without_its_value_and_more_replicas_are_more_clients(shop):
    changes = {"Deployment/cart/APP/args": "[--key, seekrit]", "Deployment/cart/spec/replicas": "3"}
    assert (await fit_of(shop, changes)).untried == (
        "Deployment/cart in shop goes from 1 to 3 replicas, each a client of Service/cache.",
        "Deployment/cart in shop gets other settings: args in container cart.",
    )
    assert (
        await fit_of(shop, {"Deployment/cart/spec/template/metadata/labels/a": "b"})
    ).untried == ()


async def test_a_worker_that_stops_is_named(shop):
    for changes in ({"Deployment/mailer": None}, {"Deployment/mailer/spec/replicas": "0"}):
        assert (await fit_of(shop, changes)).untried == (
            "Deployment/mailer in shop stops, and nothing shows what relies on its work.",
        )


@pytest.mark.parametrize("hosts", ["velo.example.com, rentals", '["rentals"]', "$(HOSTS)"])
async def test_allowed_hosts_may_be_narrowed_to_those_in_use(clusters, hosts):
    old = declared_in(HEALTHY["velo"])
    (settings,) = (item for item in old if item["metadata"]["name"] == "rentals-env")
    narrowed = settings | {"data": settings["data"] | {"DJANGO_ALLOWED_HOSTS": hosts}}
    fit = await check_fit(clusters["velo"], between([settings], [narrowed]), (), Settings())
    assert fit.misfits == fit.unchecked == ()


def cart_limits(limits):
    return {"Deployment/cart/APP/resources": f"{{limits: {{{limits}}}}}"}


async def test_a_lower_limit_is_a_misfit_only_below_what_the_same_program_uses(shop, folders):
    meter = saved_metrics(folders["shop"])
    fit = await fit_of(shop, cart_limits("memory: 64Mi"), meter=meter)
    assert (fit.misfits, fit.unchecked, "uses 23Mi now" in fit.untried[0]) == ((), (), True)
    lowered = {"Deployment/web/APP/resources": "{limits: {memory: 8Mi}}"}
    assert has_both(await fit_of(shop, lowered, meter=meter), "to 8Mi", "it uses")
    for also in (
        "Deployment/web/APP/image",
        "Deployment/web/spec/replicas",
        "ConfigMap/web/data/A",
    ):
        fit = await fit_of(shop, lowered | {also: "4"}, meter=meter)
        assert (fit.misfits, "to 8Mi, and it uses" in fit.unchecked[0]) == ((), True)


async def test_a_real_prometheus_says_what_a_container_uses(shop):
    now = int((await shop.now()).timestamp())
    labels = {"namespace": "shop", "pod": "cart-7b7969478c-wdfsj", "container": "cart"}

    def series(name, value_at, **other):
        return Recorded(name, labels | other, [(now - s, value_at(s)) for s in range(900, 0, -15)])

    past = [
        series("container_cpu_usage_seconds_total", lambda ago: 1000 - ago / 4),
        series("container_cpu_usage_seconds_total", lambda ago: 1000 - ago, namespace="bank"),
        series("container_memory_working_set_bytes", lambda ago: 100 * 2**20),
    ]
    with BackfilledPrometheus(past) as server:
        settings, _ = load_settings(None, {"metrics": {"url": server.url}})
        (meter,) = prometheus.create(settings, shop)
        low = await fit_of(shop, cart_limits("cpu: 10m, memory: 64Mi"), meter=meter)
        enough = await fit_of(shop, cart_limits("cpu: 500m, memory: 120Mi"), meter=meter)
    down = await fit_of(shop, cart_limits("memory: 64Mi"), meter=meter)
    await meter.close()
    assert (has_both(low, "to 10m", "250m"), has_both(low, "to 64Mi", "100Mi")) == (True, True)
    assert enough.misfits == enough.unchecked == down.misfits == ()
    assert "could not be read" in down.unchecked[0]


@pytest.mark.parametrize("name", MISFITS)
async def test_a_misfit_is_caught_with_both_values(shop, name):
    changes, adding, *values = MISFITS[name]
    fit = await fit_of(shop, changes, adding)
    assert has_both(fit, *values), fit


@pytest.mark.parametrize("name", HARMLESS)
async def test_a_harmless_change_passes(shop, name):
    fit = await fit_of(shop, *HARMLESS[name])
    assert fit.compared
    assert fit.misfits == fit.unchecked == ()


@pytest.mark.parametrize("name", DOUBTS)
async def test_what_cannot_be_settled_is_said_and_is_no_misfit(shop, name):
    changes, adding, words = DOUBTS[name]
    fit = await fit_of(shop, changes, adding)
    assert fit.misfits == ()
    assert words in fit.unchecked[0]


async def test_a_misfit_that_is_already_there_is_not_the_changes(tmp_path):
    broken = await SnapshotCluster.open(unpack("lab/service-target-port", tmp_path), utc_now)
    fit = await fit_of(broken, {"Deployment/cart/APP/ports/1/containerPort": "9101"})
    assert fit.misfits == fit.unchecked == ()


@pytest.mark.parametrize("file", ["nodes.json", "shop/services.json", "shop/configmaps.json"])
async def test_what_cannot_be_read_is_said(tmp_path, file):
    for path in unpack(HEALTHY["shop"], tmp_path).rglob(file.removeprefix("shop/")):
        path.unlink()
    cluster = await SnapshotCluster.open(tmp_path, utc_now)
    fit = await fit_of(cluster, {"Deployment/web/APP/image": "shop:3"})
    assert fit.misfits == ()
    assert "not in the snapshot" in fit.unchecked[0]


async def test_a_dump_of_a_few_kinds_is_enough_for_those(tmp_path):
    for path in unpack(HEALTHY["shop"], tmp_path).rglob("*.json"):
        if path.stem not in ("pods", "services", "deployments"):
            path.unlink()
    cluster = await SnapshotCluster.open(tmp_path, utc_now)
    fit = await fit_of(cluster, {"Service/cart/spec/ports/0/targetPort": "80"}, quota("pods: 1"))
    assert (len(fit.misfits), has_both(fit, "80,", "8080")) == (2, True)
    assert "StatefulSet objects" in fit.unchecked[-1]


async def test_a_configmap_that_a_snapshot_lacks_is_known_from_its_manifests(shop):
    spare = "{kind: ConfigMap, metadata: {name: spare}, data: {A_URL: 'http://cart:%d'}}"
    using = {"Deployment/web/APP/envFrom": "[configMapRef: {name: spare}]"}
    fit = await fit_of(shop, using, spare % 81, old=shop_with({}, spare % 8080))
    assert (has_both(fit, "cart:81", "8080"), fit.unchecked) == (True, ())


async def test_whole_manifests_need_no_earlier_ones(shop):
    same = await fit_of(shop, {}, old=[])
    assert same.misfits == same.unchecked == same.untried == ()
    fit = await fit_of(shop, {"Service/cart/spec/ports": "[{port: 80}]"}, old=[])
    assert has_both(fit, "cart:8080", "only port 80.")


async def test_its_dependents_and_the_entries_whose_root_it_was_are_named(shop):
    roots = {"a.md": "shop/cache", "b.md": "shop/cart", "c.md": "shop/*", "d.md": "other/cache"}
    entries = [Entry(path, "Incident", "", resource=root) for path, root in roots.items()]
    fit = await fit_of(shop, {"Deployment/cache/APP/image": "redis:8"}, entries=entries)
    assert fit.dependents == tuple(f"Deployment/{n} in shop" for n in ("cart", "web", "edge"))
    assert fit.entries == ("a.md",)


def test_a_pod_requests_its_sidecars_its_largest_init_container_or_what_it_states():
    def container(cpu, **more):
        return {"resources": {"limits": {"cpu": cpu}}, **more}

    spec = {"initContainers": [container(1, restartPolicy="Always")], "containers": [container(2)]}
    assert resources_of({"spec": spec}, "requests") == {"cpu": 3}
    spec["initContainers"].append(container(4))
    assert resources_of({"spec": spec}, "requests") == {"cpu": 5}
    spec["resources"] = {"requests": {"cpu": 6}, "limits": {"cpu": 8, "memory": "1Ki"}}
    assert resources_of({"spec": spec}, "requests") == {"cpu": 6, "memory": 1024}


MANIFESTS = (ROOT / "lab/manifests/shop.yaml").read_text()
PATCH = """
kind: Deployment
metadata: {name: cart}
spec: {template: {spec: {containers: [{name: cart, env: [{name: REDIS_URL, value: %s}]}]}}}
"""


@pytest.fixture
def code(tmp_path):
    repository = new_repository(tmp_path / "code")
    commit(repository, {"apps/shop.yaml": MANIFESTS})
    return repository


async def fit_of_commit(cluster, code, files, **settings):
    edits = await edits_in_range(Git(code), commit(code, files))
    return await check_fit(cluster, edits, (), Settings(preflight=PreflightSettings(**settings)))


async def test_a_patch_is_laid_over_the_live_object_where_its_path_is_meant(shop, code):
    listing = "namespace: shop\npatches: [path: cart.yaml]"
    commit(code, {"prod/kustomization.yaml": listing, "prod/cart.yaml": PATCH % "redis://cache"})
    fit = await fit_of_commit(shop, code, {"prod/cart.yaml": PATCH % "redis://cash"})
    assert (len(fit.misfits), fit.unchecked, has_both(fit, "cash")) == (1, (), True)
    files = {"prod/cart.yaml": PATCH % "redis://cashew"}
    assert await fit_of_commit(shop, code, files, manifest_paths=["staging/*"]) is None
    git(code, "rm", "prod/cart.yaml")
    fit = await fit_of_commit(shop, code, {})
    assert (fit.misfits, "a patch of it is removed" in fit.unchecked[0]) == ((), True)


async def test_moved_manifests_are_no_edit_and_a_template_is_not_taken_to_fit(shop, code):
    git(code, "mv", "apps/shop.yaml", "shop.yml")
    assert await fit_of_commit(shop, code, {".github/ci.yaml": "on: push"}) is None
    fit = await fit_of_commit(shop, code, {"chart/templates/a.yaml": "kind: {{ .Values.kind }}"})
    assert "rendered manifests" in fit.unchecked[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_manifest_saved_on_windows_is_the_same_manifest(code, encoding):
    (code / "apps/shop.yaml").write_bytes(MANIFESTS.replace("\n", "\r\n").encode(encoding))
    assert await edits_in_range(Git(code), commit(code, {"empty.yaml": ""})) == []


def test_a_secrets_values_are_dropped_as_it_is_read():
    text = """{kind: Secret, data: {a: c2Vla3JpdA==}, stringData: {b: seekrit},
        metadata: {name: s, annotations: {last-applied: seekrit}}}"""
    assert read_objects(text) == [
        {"kind": "Secret", "metadata": {"name": "s", "namespace": ""}, "data": {"a": "", "b": ""}}
    ]


def test_the_command_catches_a_commit_with_no_history(folders, code, tmp_path, monkeypatch):
    commit(code, {"apps/shop.yaml": MANIFESTS.replace("cache:6379", "cache:6380")})
    monkeypatch.chdir(code)
    places = ("--snapshot", folders["shop"], "--state", tmp_path / "state")
    text = run("preflight", "--git", "HEAD", "--check", *places, status=1).stdout
    assert "has cache:6380 in REDIS_URL, and Service/cache has only port 6379" in text
    assert "Depends on it: Deployment/web in shop, Deployment/edge in shop" in text


def test_a_doubt_keeps_a_change_from_low_and_what_is_untried_does_not(folders, tmp_path):
    places = ("--snapshot", folders["shop"], "--state", tmp_path / "state")
    run("preflight", "--record", save(tmp_path / "history", *routine()), *places)
    old = save(tmp_path / "old.json", {"items": SHOP})

    def rating(changes):
        (tmp_path / "new.json").write_text(json.dumps({"items": shop_with(changes)}))
        files = ("--manifests", tmp_path / "new.json", "--old-manifests", old)
        return run_json("preflight", *files, "--namespace", "shop", *places)[0]

    release = rating({"Deployment/web/APP/image": "shop:3"})
    assert release["risk"] == "low"
    assert "only running it can test this: Deployment/web in shop gets the" in release["reason"]
    assert rating({"Deployment/web/APP/readinessProbe/httpGet/path": "/ready"})["risk"] == "unknown"
    assert rating(cart_limits("memory: 16Mi"))["risk"] == "high"
