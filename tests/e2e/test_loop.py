"""The loop on real parts: kube-apiserver, its controllers, Prometheus and Alertmanager.

No container runs. A stand-in kubelet writes container states and serves logs.
"""

import json
import socket
from datetime import UTC, datetime

import pytest

from runlore.collectors.kubernetes.tools import KubernetesTools
from runlore.collectors.namespaces import Namespaces
from runlore.config.settings import Kubernetes
from runlore.kube.connect import connect
from runlore.util.errors import InputError, UnavailableError
from runlore.util.time import utc_now
from tests.support.daemon import FreshDaemon, run, run_json
from tests.support.deployments import deployment
from tests.support.lore import git
from tests.support.rig.loopback import Response, serve
from tests.support.rig.monitoring import Alertmanager, KubeStateMetrics, Prometheus
from tests.support.rig.processes import wait_for
from tests.support.world import SLOTS, alert, dying_of, payload


@pytest.fixture
def investigate(tmp_path, control_plane, namespace, monkeypatch):
    """The details of an incident on orders-api, from a database of its own each time."""
    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig))
    firing = alert("Broken", datetime.now(UTC), namespace=namespace, deployment="orders-api")

    def ask(*options):
        state = ("--state", tmp_path / f"state-{len([*tmp_path.iterdir()])}")
        run("investigate", "--alert", json.dumps(payload(firing)), *state, *options)
        return run_json("incidents", "INC-1", *state)[0]

    return ask


def test_a_real_fault_is_answered_then_recalled_and_its_resolve_reaches_the_ledger(
    control_plane, kubelet, namespace, lore, receiver, tmp_path
):
    def deploy(name, cpu):
        control_plane.apply(
            deployment(namespace, resources={"requests": {"cpu": cpu}}, env=[{"name": name}])
        )

    def repair():
        control_plane.delete("Deployment", "orders-api", namespace)
        control_plane.wait_for_pods(namespace, count=0)

    rule = {
        "alert": "KubeDeploymentReplicasMismatch",
        "expr": f'kube_deployment_spec_replicas{{namespace="{namespace}"}}'
        " != kube_deployment_status_replicas_available",
        "labels": {"severity": "critical"},
    }
    config = {"server": {"webhook_token_env": "TOKEN"}, "notify": {"webhook": {"url_env": "HOOK"}}}
    env = {"KUBECONFIG": str(control_plane.kubeconfig), "TOKEN": "sesame", "HOOK": receiver.url}
    with (
        FreshDaemon(tmp_path, "--kb", lore.kb, config=config, env=env) as daemon,
        KubeStateMetrics(control_plane) as metrics,
        Alertmanager(f"{daemon.url}/webhook/alertmanager", token="sesame") as alertmanager,
        Prometheus([rule], metrics.scrape_targets, alertmanager),
    ):
        deploy("FIRST", cpu="1000")
        first = daemon.wait_for("triage", source="triage")
        cited = [e for e in first["evidence"] if e["id"] in first["causes"][0]["evidence"]]
        (real,) = [
            e
            for e in control_plane.get("Event", namespace=namespace)["items"]
            if e["reason"] == "FailedScheduling"
        ][:1]
        assert "Insufficient cpu" in first["causes"][0]["summary"]
        assert any(real["message"] in e["text"] for e in cited)

        account = ("--cause", "It requests more CPU than any node has", "--worked", "Request 100m")
        (proposal,) = run_json("learn", first["incident"], *account, *daemon.options)
        git(lore.kb, "merge", proposal["branch"])
        repair()
        daemon.wait_for("the first resolve", status="resolved")

        deploy("SECOND", cpu="2000")
        again = daemon.wait_for("the recall", source="recall", status="firing")
        assert (again["entry"], again["usage"]["model_calls"]) == (proposal["path"], 0)
        wait_for(lambda: receiver.messages[-1]["source"] == "recall", "the recall's message")
        repair()
        daemon.wait_for("the second resolve", status="resolved")
    (trust,) = run_json("kb", "trust", *daemon.options)
    assert [line["outcome"] for line in trust["history"]] == ["resolved"]


def test_snapshots_give_the_signals_of_the_live_cluster(
    control_plane, kubelet, namespace, investigate, tmp_path
):
    control_plane.apply(deployment(namespace))
    kubelet.run_pod(control_plane.wait_for_pods(namespace)[0])
    secret = {"name": "DB_PASSWORD", "value": "hunter2"}
    control_plane.apply(deployment(namespace, image="orders-api:2", env=[secret]))
    pods = control_plane.wait_for_pods(namespace, count=2)
    new = next(pod for pod in pods if pod["spec"]["containers"][0]["image"].endswith(":2"))
    kubelet.crash_pod(new, "ERROR login to postgres://app:hunter2@db is denied\n" + dying_of(SLOTS))
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    metadata = {"name": "data", "namespace": namespace}
    control_plane.apply(
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": claim}
    )
    wait_for(
        lambda: "FailedBinding" in str(control_plane.get("Event", namespace=namespace)),
        "the claim's event",
    )

    def signals(*options):
        found = investigate(*options)["signals"]
        return {(s["kind"], s["owner"], s["reason"], s["text"], s["weight"]) for s in found}

    live = signals()
    run("snapshot", tmp_path / "saved", "-n", namespace)
    dump = ("cluster-info", "dump", "--namespaces", namespace)
    control_plane.kubectl(*dump, "--output-directory", str(tmp_path / "dump"))

    assert {kind for kind, *_ in live} == {
        "alert",
        "change",
        "condition",
        "container",
        "event",
        "log",
    }
    assert signals("--snapshot", tmp_path / "saved") == live
    of_claims = {s for s in live if s[:2] == ("condition", "PersistentVolumeClaim/data")}
    assert of_claims
    assert signals("--snapshot", tmp_path / "dump") == live - of_claims
    assert not any("hunter2" in f.read_text() for f in (tmp_path / "saved").rglob("*.*"))


def test_a_403_is_a_data_gap(control_plane, namespace, investigate, monkeypatch):
    control_plane.apply(deployment(namespace))
    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig_for(namespace, "default")))
    report = investigate()
    (gap,) = report["data_gaps"]
    assert "Could not read Pods" in gap
    assert "403" in gap
    assert (report["verdict"], report["causes"]) == ("inconclusive", [])


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (None, "timed out"),
        (b"", "empty or is not JSON"),
        (b"<html>", "empty or is not JSON"),
        (b"{}", "missing required field `items`"),
    ],
    ids=["silence", "empty", "html", "bare"],
)
def test_an_api_that_hangs_or_answers_nothing_is_a_data_gap(tmp_path, answer, reason):
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        serve(lambda _: Response(200, answer)) as port,
    ):
        server = f"http://127.0.0.1:{silent.getsockname()[1] if answer is None else port}"
        kubeconfig = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": server}}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
        config = {"kubernetes": {"kubeconfig": str(tmp_path / "kubeconfig"), "timeout": "500ms"}}
        (tmp_path / "config").write_text(json.dumps(config))
        body = json.dumps(payload(alert(deployment="web")))
        (report,) = run_json("investigate", "--alert", body, "--config", tmp_path / "config")
    assert reason in str(report["data_gaps"])
    assert report["title"].endswith("could not be examined")


def test_a_failing_custom_resource_is_joined_to_the_pod_that_waits_for_its_secret(
    control_plane, kubelet, namespace, investigate
):
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    version["schema"] = {
        "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    }
    names = {"kind": "AccessKey", "plural": "accesskeys"}
    spec = {
        "group": "iam.example.com",
        "scope": "Namespaced",
        "names": names,
        "versions": [version],
    }
    definition = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    control_plane.kubectl(
        "apply",
        "-f-",
        input=json.dumps(
            definition | {"metadata": {"name": "accesskeys.iam.example.com"}, "spec": spec}
        ),
    )
    control_plane.kubectl("wait", "--for=condition=Established", "crd/accesskeys.iam.example.com")
    key = {"apiVersion": "iam.example.com/v1", "kind": "AccessKey", "metadata": {"name": "s3"}}
    key["spec"] = {"writeConnectionSecretToRef": {"name": "s3-login"}}
    control_plane.kubectl("apply", "-n", namespace, "-f-", input=json.dumps(key))
    failure = {
        "type": "Synced",
        "status": "False",
        "message": "LimitExceeded: AccessKeysPerUser: 2",
    }
    status = json.dumps({"status": {"conditions": [failure]}})
    control_plane.kubectl(
        "patch",
        "-n",
        namespace,
        "accesskey/s3",
        "--subresource=status",
        "--type=merge",
        "-p",
        status,
    )
    control_plane.apply(deployment(namespace))
    missing = f"couldn't find key username in Secret {namespace}/s3-login"
    kubelet.block_pod(
        control_plane.wait_for_pods(namespace)[0], "CreateContainerConfigError", missing
    )
    summary = investigate()["causes"][0]["summary"]
    assert summary.startswith("AccessKey/s3")
    assert "AccessKeysPerUser" in summary
    assert missing in summary


async def test_a_listing_has_all_but_managed_fields_whatever_its_strings_hold(
    control_plane, namespace
):
    odd = ',"managedFields":[{"manager":"a"}]},"spec'
    control_plane.apply(
        deployment(namespace, "plain", args=[odd]),
        deployment(namespace, "odd", env=[{"name": odd, "value": "]"}]),
    )
    cluster = await connect(Kubernetes(kubeconfig=control_plane.kubeconfig), utc_now)
    try:
        listed = await cluster.list("Deployment", namespace)
        others = await cluster.list("Deployment", namespace, unless=[("metadata.name", "odd")])
    finally:
        await cluster.close()
    stored = control_plane.get("Deployment", namespace=namespace)["items"]
    assert [item["spec"] for item in listed.items] == [item["spec"] for item in stored]
    assert not any("managedFields" in item["metadata"] for item in listed.items)
    assert [item["metadata"]["name"] for item in others.items] == ["plain"]


async def test_a_models_tools_read_only_what_is_in_scope(control_plane, kubelet, namespace):
    control_plane.apply(deployment(namespace, env=[{"name": "API_TOKEN", "value": "hunter2"}]))
    (pod,) = control_plane.wait_for_pods(namespace)
    kubelet.crash_pod(pod, "INFO password=hunter2\n" + dying_of(SLOTS))
    name = pod["metadata"]["name"]
    cluster = await connect(Kubernetes(kubeconfig=control_plane.kubeconfig), utc_now)
    own = Namespaces((namespace,))
    tools = KubernetesTools(cluster, own, own).all()

    async def call(tool, /, **arguments):
        run = next(offered.run for offered in tools if offered.spec.name == tool)
        return " ".join(reading.text for reading in await run(arguments))

    try:
        assert "CrashLoopBackOff" in await call("list_objects", kind="pods")
        assert '"value":"[redacted]"' in await call("get_object", kind="deploy", name="orders-api")
        assert "BackOff" in await call("get_events", name=name)
        assert SLOTS in await call("pod_logs", pod=name, previous=True)
        assert await call("pod_logs", pod=name, contains="hunter") == ""
        assert await call("get_object", kind="Service", name="absent") == ""
        with pytest.raises(InputError, match="out of scope"):
            await call("list_objects", kind="Pod", namespace="kube-system")
        with pytest.raises(InputError, match="no Secret or ConfigMap"):
            await call("get_object", kind="Secret", name="any")
        with pytest.raises(UnavailableError, match="not a valid Kubernetes name"):
            await call("get_object", kind="Pod", name="..")
    finally:
        await cluster.close()
