"""Model-written changes to `library`, whose snapshot is of a real control plane with four nodes."""

import asyncio
import json
import zipfile
from pathlib import Path

import pytest
import yaml

from runlore.config.settings import Settings
from runlore.kube.snapshot import SnapshotCluster
from runlore.preflight.fit.check import check_fit
from runlore.preflight.fit.edits import between, read_objects
from runlore.util.time import utc_now
from tests.support.recordings import edited, has_both

FOLDER = Path(__file__).parent / "library"
MANIFESTS = yaml.safe_load((FOLDER / "manifests.yaml").read_text())["items"]
LIBRARY = edited(MANIFESTS, {})
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
API, FRONT, SEARCH = "Deployment/api", "Deployment/front", "Deployment/search"
BACKUP = "CronJob/backup/spec/jobTemplate/spec/template/spec"
SETTINGS, AUTOSCALER = "ConfigMap/api/data", "HorizontalPodAutoscaler/api/spec"
INDEX, STORAGE = "PersistentVolumeClaim/index/spec", "resources/requests/storage"


def added(kind, name, spec):
    return json.dumps({"kind": kind, "metadata": {"name": name}, "spec": spec}) + "\n---\n"


def workload(kind, name, containers, **spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
    return added(kind, name, {"selector": {"matchLabels": labels}, "template": template, **spec})


def cache(of_class="standard", size="1Gi", replicas=1):
    spec = {"storageClassName": of_class, "resources": {"requests": {"storage": size}}}
    claims = [{"metadata": {"name": "data"}, "spec": spec}]
    containers = [{"name": "a", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}]
    return workload(
        "StatefulSet", "cache", containers, replicas=replicas, volumeClaimTemplates=claims
    )


def service(name, selector, port, **more):
    return added("Service", name, {"selector": selector, "ports": [{"port": port, **more}]})


def policy(app, **rules):
    return added("NetworkPolicy", "extra", {"podSelector": {"matchLabels": {"app": app}}, **rules})


def affinity(app, key=HOST, rule="podAntiAffinity"):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    return json.dumps({rule: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})


def spread(key, otherwise="DoNotSchedule"):
    constraint = f"{{maxSkew: 1, topologyKey: {key}, whenUnsatisfiable: {otherwise}}}"
    return {f"{FRONT}/POD/topologySpreadConstraints": f"[{constraint}]"}


def limit_range(name, **bounds):
    return added("LimitRange", name, {"limits": [{"type": "Container", **bounds}]})


PORT_RENAMED = {
    f"{API}/APP/{field}": "http"
    for field in ("ports/0/name", "readinessProbe/httpGet/port", "livenessProbe/httpGet/port")
}
TO_API = {"to": [{"podSelector": {"matchLabels": {"app": "api"}}}]}
WINDOWS = {
    "metadata": {"labels": {"app": "w"}},
    "spec": {"nodeSelector": {"kubernetes.io/os": "windows"}, "containers": [{"name": "a"}]},
}

# Each has its changes, what it adds, and words of its misfit.
MISFITS = {
    "a port's name that a Service keeps": (PORT_RENAMED, "", "port web", "8000"),
    "a probe of another container's port": (
        {f"{API}/APP/readinessProbe/httpGet/port": "metrics"},
        *("", "port metrics", "8000 (web)"),
    ),
    "a sidecar's probe": (
        {f"{API}/POD/initContainers/1/startupProbe": "{httpGet: {port: admin}}"},
        *("", "port admin", "9102"),
    ),
    "a second Service to no named port": (
        {},
        *(service("admin", {"app": "api"}, 80, targetPort="admin"), "port admin", "8000"),
    ),
    "a port's name that an Ingress keeps": (
        {"Service/front/spec/ports/0/name": "web"},
        *("", "Ingress/front", "port http"),
    ),
    "a new selector": (
        {
            f"{FRONT}/spec/selector/matchLabels/tier": "web",
            f"{FRONT}/spec/template/metadata/labels/tier": "web",
        },
        *("", "from app=front to app=front,tier=web", "immutable"),
    ),
    "a renamed Service": ({"Service/api/metadata/name": "books"}, "", "Service/api", "nginx.conf"),
    "a pod that is scaled away": ({"StatefulSet/pg/spec/replicas": "1"}, "", "pg-1", "1 replica"),
    "a port that a headless Service cannot map": (
        {
            "Service/pg/spec/ports": "[{port: 5433, targetPort: 5432}]",
            f"{SETTINGS}/DB_URL": "postgres://pg-0.pg:5433/books",
        },
        *("", "pg-0.pg:5433", "port 5432"),
    ),
    "a CronJob's port": ({f"{BACKUP}/containers/0/env/1/value": "'5434'"}, "", ":5434", "5432"),
    "a deleted ExternalName": ({"Service/mail": None}, "", "MAIL_HOST", "no Service/mail"),
    "an ExternalName of no Service": (
        {"Service/mail/spec/externalName": "smtp.library.svc.cluster.local"},
        *("", "Service/mail", "no Service/smtp"),
    ),
    "a ConfigMap that an init container keeps": (
        {"ConfigMap/api/metadata/name": "v2", f"{API}/APP/envFrom/0/configMapRef/name": "v2"},
        *("", "ConfigMap/api", "does not exist"),
    ),
    "a variable that is still referred to": (
        {f"{API}/APP/args": "[--workers=$(WORKERS)]", f"{SETTINGS}/WORKERS": None},
        *("", "$(WORKERS)", "loses"),
    ),
    "a mount of no volume": ({f"{FRONT}/POD/volumes/0/name": "config"}, "", "conf ", "config."),
    "a claim template's class": ({}, cache("fast"), "fast", "standard"),
    "a larger claim template": (
        {f"StatefulSet/pg/spec/volumeClaimTemplates/0/spec/{STORAGE}": "15Gi"},
        *("", "(10Gi", "(15Gi"),
    ),
    "claim templates past a quota": ({}, cache(size="20Gi", replicas=2), "60Gi", "70Gi"),
    "a claim past a LimitRange": ({f"{INDEX}/{STORAGE}": "41Gi"}, "", "41Gi", "at most 40Gi"),
    "a smaller claim": ({f"{INDEX}/{STORAGE}": "5Gi"}, "", "10Gi", "5Gi"),
    "a claim's class": ({f"{INDEX}/storageClassName": "archive"}, "", "standard", "archive"),
    "replicas that cannot share a claim": (
        {f"{SEARCH}/spec/replicas": "2", f"{SEARCH}/POD/affinity": affinity("search")},
        *("", "2 replicas", "ReadWriteOnce"),
    ),
    "too few zones": ({f"{FRONT}/POD/affinity": affinity("front", ZONE)}, "", "2 of its 3"),
    "no node for one more pod": ({f"{FRONT}/POD/affinity": affinity("front")}, "", "all 3 places"),
    "a spread by no label": (spread("rack"), "", "rack", "no node"),
    "a tainted pool": ({f"{BACKUP}/nodeSelector": "{pool: gpu}"}, "", "gpu=yes", "CronJob/backup"),
    "a host port that is taken": (
        {f"{FRONT}/APP/ports": "[{containerPort: 8080, hostPort: 2020}]"},
        *("", "2020", "DaemonSet/logs has it"),
    ),
    "a limit past a LimitRange": ({f"{SEARCH}/APP/resources/limits/memory": "5Gi"}, "", "most 4Gi"),
    "a request under a LimitRange": ({f"{API}/APP/resources/requests/cpu": "5m"}, "", "least 10m"),
    "a tighter LimitRange": (
        {"LimitRange/defaults/spec/limits/0/max/memory": "1Gi"},
        *("", "2Gi", "at most 1Gi"),
    ),
    "a request past its limit": ({f"{API}/APP/resources/requests/memory": "1Gi"}, "", "is 512Mi"),
    "a request past the default limit": (
        {f"{FRONT}/APP/resources": "{requests: {memory: 512Mi}}"},
        *("", "512Mi", "256Mi"),
    ),
    "a request past the default limit of the first LimitRange": (
        {f"{FRONT}/APP/resources": "{requests: {memory: 512Mi}}"},
        *(limit_range("more", max={"memory": "3Gi"}), "512Mi", "256Mi"),
    ),
    "a quota on what no container states": (
        {"ResourceQuota/team/spec/hard/limits.cpu": "20"},
        *("", "limits.cpu", "container nginx"),
    ),
    "a DaemonSet past a quota": (
        {"DaemonSet/logs/APP/resources/requests/cpu": "900m"},
        "",
        "4600m",
    ),
    "defaults past a quota": (
        {},
        *(workload("Deployment", "w", [{"name": "a"}, {"name": "b"}], replicas=10), "4050m"),
    ),
    "an autoscaler past a quota": (
        {f"{AUTOSCALER}/minReplicas": "15", f"{AUTOSCALER}/maxReplicas": "20"},
        *("", "allows 4 of requests.cpu", "5950m"),
    ),
    "an autoscaler of nothing": ({f"{AUTOSCALER}/scaleTargetRef/name": "b"}, "", "Deployment/b,"),
    "an autoscaler of what is not requested": (
        {f"{AUTOSCALER}/metrics/0/resource/name": "ephemeral-storage"},
        *("", "ephemeral-storage", "container api"),
    ),
    "a label that a policy needs": (
        {f"{API}/spec/template/metadata/labels": "{app: api}"},
        *("", "NetworkPolicy/pg", "with app=api through"),
    ),
    "a policy's port": ({"NetworkPolicy/pg/spec/ingress/0/ports/0/port": "5433"}, "", "port 5432"),
    "a policy of the Service's port, not the pod's": (
        {},
        *(policy("api", ingress=[{"ports": [{"port": 80}]}]), "api:80", "port 8000"),
    ),
    "a policy that forgets DNS": ({}, policy("front", egress=[TO_API]), "app=front", "DNS"),
}
# Each has its changes, and what it adds.
HARMLESS = {
    "a named port's number": ({f"{API}/APP/ports/0/containerPort": "8001"}, ""),
    "a port's name everywhere": (
        PORT_RENAMED | {"Service/api/spec/ports/0/targetPort": "http"},
        "",
    ),
    "a Service for a sidecar": ({}, service("stats", {"app": "api"}, 80, targetPort="metrics")),
    "a Service for one pod": (
        {},
        service("primary", {"statefulset.kubernetes.io/pod-name": "pg-0"}, 5432),
    ),
    "any port of an ExternalName": ({f"{SETTINGS}/MAIL_URL": "smtp://mail:587"}, ""),
    "an ExternalName of a Service": (
        {"Service/mail/spec/externalName": "search.library.svc.cluster.local"},
        "",
    ),
    "a pod's full name": ({f"{SETTINGS}/DB_URL": "postgres://pg-1.pg.library.svc:5432/books"}, ""),
    "a shell's own parentheses": ({f"{API}/APP/args": "[sh, -c, echo $(date)]"}, ""),
    "a renamed Deployment": ({f"{FRONT}/metadata/name": "storefront"}, ""),
    "a renamed DaemonSet with a host port": ({"DaemonSet/logs/metadata/name": "shipper"}, ""),
    "a deleted CronJob": ({"CronJob/backup": None}, ""),
    "a StatefulSet's image": ({"StatefulSet/pg/APP/image": "postgres:16.4"}, ""),
    "a larger StatefulSet": ({"StatefulSet/pg/spec/replicas": "3"}, ""),
    "a new StatefulSet that relies on defaults": ({}, cache()),
    "a larger claim": ({f"{INDEX}/{STORAGE}": "20Gi"}, ""),
    "a claim template in other units": (
        {f"StatefulSet/pg/spec/volumeClaimTemplates/0/spec/{STORAGE}": "10240Mi"},
        "",
    ),
    "a pod in each zone": ({"StatefulSet/pg/POD/affinity": affinity("pg", ZONE)}, ""),
    "a pod on each node, stopped first": (
        {
            f"{FRONT}/POD/affinity": affinity("front"),
            f"{FRONT}/spec/strategy": "{rollingUpdate: {maxUnavailable: 1}}",
        },
        "",
    ),
    "a node to spare": ({f"{API}/POD/affinity": affinity("api")}, ""),
    "a spread by zone": (spread(ZONE), ""),
    "a spread that is only a wish": (spread("rack", "ScheduleAnyway"), ""),
    "a limit alone, under the default request": (
        {},
        workload("Deployment", "w", [{"name": "a", "resources": {"limits": {"cpu": "50m"}}}]),
    ),
    "a looser LimitRange": ({"LimitRange/defaults/spec/limits/0/max/memory": "8Gi"}, ""),
    "a second LimitRange, of another resource": (
        {"ResourceQuota/team/spec/hard/requests.memory": "5Gi"},
        limit_range("more", min={"ephemeral-storage": "1Mi"})
        + workload("Deployment", "w", [{"name": "a"}], replicas=10),
    ),
    "a quota with an exponent": ({"ResourceQuota/team/spec/hard/limits.memory": "'13e9'"}, ""),
    "a request and its limit in other units": (
        {},
        workload(
            "Deployment",
            "w",
            [{"name": "a", "resources": {"requests": {"cpu": "700m"}, "limits": {"cpu": 0.7}}}],
        ),
    ),
    "replicas left to an autoscaler": ({f"{API}/spec/replicas": None}, ""),
    "an autoscaler's maximum": ({f"{AUTOSCALER}/maxReplicas": "8"}, ""),
    "an autoscaler of an operator's kind": (
        {f"{AUTOSCALER}/scaleTargetRef": "{apiVersion: a.example/v1, kind: StatefulSet, name: b}"},
        "",
    ),
    "a budget with room": ({"PodDisruptionBudget/api/spec/minAvailable": "50%"}, ""),
}
# Each has its changes, what it adds, and words of its doubt.
DOUBTS = {
    "a second Service to an undeclared port": ({}, service("b", {"app": "search"}, 9300), "9300"),
    "a new call to an undeclared port": ({f"{SETTINGS}/STATS_URL": "http://pg:9187"}, "", "9187"),
    "replicas that may share a node": ({f"{SEARCH}/spec/replicas": "2"}, "", "ReadWriteOnce"),
    "a rollout that shares a claim": ({f"{SEARCH}/spec/strategy": None}, "", "an old and a new"),
    "a budget with no room": ({"PodDisruptionBudget/api/spec/minAvailable": "51%"}, "", "drain"),
    "an autoscaler that is left behind": (
        {f"{API}/metadata/name": "books"},
        *("", "scales Deployment/api"),
    ),
    "a maximum under today's replicas": (
        {f"{AUTOSCALER}/minReplicas": "1", f"{AUTOSCALER}/maxReplicas": "1"},
        *("", "Deployment/api has 2"),
    ),
    "a lower default limit": (
        {"LimitRange/defaults/spec/limits/0/default/memory": "128Mi"},
        *("", "from 256Mi to 128Mi"),
    ),
    "an ExternalName into another namespace": (
        {"Service/mail/spec/externalName": "smtp.mail.svc.cluster.local"},
        *("", "could not be looked up"),
    ),
    "a new program's probe of an undeclared port": (
        {},
        workload(
            "Deployment",
            "w",
            [{"ports": [{"containerPort": 80}], "livenessProbe": {"httpGet": {"port": 10254}}}],
        ),
        "10254",
    ),
    "a new DaemonSet for nodes that there may never be": (
        {},
        added("DaemonSet", "w", {"selector": {"matchLabels": {"app": "w"}}, "template": WINDOWS}),
        "windows",
    ),
    "a key of a Secret that a controller fills": (
        {f"{FRONT}/APP/env": "[{name: A, valueFrom: {secretKeyRef: {name: b, key: token}}}]"},
        "{kind: Secret, metadata: {name: b}, type: kubernetes.io/service-account-token}",
        "token",
    ),
    "another account": ({f"{FRONT}/POD/serviceAccountName": "b"}, "", "ServiceAccount/b"),
    "a policy that admits the known calls": (
        {},
        policy(
            "front",
            policyTypes=["Egress"],
            egress=[
                TO_API | {"ports": [{"port": 7000, "endPort": 9000}]},
                {"ports": [{"port": 53}]},
            ],
        ),
        "only with the calls",
    ),
    "an address in a ConfigMap that others use": (
        {f"{FRONT}/APP/envFrom": "[configMapRef: {name: api}]"},
        *("", "NetworkPolicy/pg"),
    ),
}


def unpacked(folder):
    with zipfile.ZipFile(FOLDER / "snapshot.zip") as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return asyncio.run(SnapshotCluster.open(unpacked(tmp_path_factory.mktemp("library")), utc_now))


async def fit_of(cluster, changes, adding="", old=LIBRARY):
    edits = between(old, edited(MANIFESTS, changes, adding), "library")
    return await check_fit(cluster, edits, (), Settings())


@pytest.mark.parametrize("name", MISFITS)
async def test_a_misfit_is_caught(library, name):
    changes, adding, *words = MISFITS[name]
    fit = await fit_of(library, changes, adding)
    assert has_both(fit, *words), fit


@pytest.mark.parametrize("name", HARMLESS)
async def test_a_harmless_change_passes(library, name):
    fit = await fit_of(library, *HARMLESS[name])
    assert fit.compared
    assert fit.misfits == fit.unchecked == ()


@pytest.mark.parametrize("name", DOUBTS)
async def test_what_cannot_be_settled_is_said_and_is_no_misfit(library, name):
    changes, adding, words = DOUBTS[name]
    fit = await fit_of(library, changes, adding)
    assert (fit.misfits, words in fit.unchecked[0]) == ((), True), fit


async def test_what_the_api_server_fills_in_is_no_change(library):
    fit = await fit_of(library, {}, old=[])
    assert fit.misfits == fit.untried == ()


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("POD/tolerations", "[]"),
        ("POD/nodeSelector", "{}"),
        ("POD/hostNetwork", "false"),
        ("POD/priorityClassName", "''"),
        ("APP/resources/requests/cpu", "0.2"),
        ("APP/envFrom/0/prefix", "''"),
    ],
)
async def test_what_the_api_server_drops_or_respells_starts_no_rollout(library, place, value):
    full = {"ResourceQuota/team/spec/hard/pods": "11"}
    assert (await fit_of(library, full | {f"{API}/{place}": value}, old=[])).misfits == ()
    fit = await fit_of(library, full | {f"{API}/APP/image": "books/api:1.5"}, old=[])
    assert has_both(fit, "11 of pods", "rollout of Deployment/api")


async def test_a_pod_keeps_the_requests_that_a_webhook_gave_it(tmp_path):
    (unpacked(tmp_path) / "library/limitranges.json").write_text(
        json.dumps({"kind": "LimitRangeList", "apiVersion": "v1", "items": []})
    )
    cluster = await SnapshotCluster.open(tmp_path, utc_now)
    assert (await fit_of(cluster, {"LimitRange/defaults": None}, old=[])).misfits == ()


async def test_policies_that_already_refuse_a_call_are_not_trusted(tmp_path):
    path = unpacked(tmp_path) / "library/networkpolicies.json"
    path.write_text(path.read_text().replace("5432", "1"))
    cluster = await SnapshotCluster.open(tmp_path, utc_now)
    fit = await fit_of(cluster, {f"{FRONT}/APP/env": "[{name: DB_HOST, value: pg}]"})
    assert (fit.misfits, "NetworkPolicy/pg" in fit.unchecked[0]) == ((), True)


async def test_without_limit_ranges_only_a_missing_request_is_in_doubt(tmp_path):
    (unpacked(tmp_path) / "library/limitranges.json").unlink()
    cluster = await SnapshotCluster.open(tmp_path, utc_now)
    assert (await fit_of(cluster, {f"{FRONT}/APP/image": "nginx:1.28"})).unchecked == ()
    fit = await fit_of(cluster, {}, cache())
    assert (fit.misfits, "only a LimitRange" in fit.unchecked[0]) == ((), True)


def test_the_order_of_its_keys_does_not_change_an_object():
    old = read_objects("{kind: Role, metadata: {name: a}, rules: []}")
    assert between(old, read_objects("{rules: [], metadata: {name: a}, kind: Role}")) == []
    assert between(old, read_objects("{rules: [{}], metadata: {name: a}, kind: Role}"))
