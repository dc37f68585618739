"""Discovery and credentials, on a real API server."""

import asyncio
import json
from datetime import timedelta

import pytest
import yaml

from runlore.config.settings import Kubernetes
from runlore.kube.connect import connect
from runlore.kube.kinds import APPLICATION
from runlore.util.errors import UnavailableError
from runlore.util.time import format_time, utc_now
from tests.support.rig.gitops import CRD, install_argocd_crd
from tests.support.rig.processes import wait_for


def operators_crd():
    """argocd-operator adds a kind to Argo CD's group, in a version that the server prefers."""
    schema = {"openAPIV3Schema": {"type": "object"}}
    versions = [
        {"name": name, "served": True, "storage": name == "v1beta1", "schema": schema}
        | {"subresources": {"status": {}}}
        for name in ("v1alpha1", "v1beta1")
    ]
    names = {"kind": "ArgoCD", "plural": "argocds"}
    spec = {"group": "argoproj.io", "scope": "Namespaced", "names": names, "versions": versions}
    metadata = {"name": "argocds.argoproj.io"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": CRD,
        "metadata": metadata,
        "spec": spec,
    }


async def test_a_kind_is_found_outside_its_groups_preferred_version(
    control_plane, namespace, corpora
):
    def preferred():
        groups = control_plane.api.request("GET", "/apis")["groups"]
        return [group["preferredVersion"]["groupVersion"] for group in groups]

    install_argocd_crd(control_plane, corpora)
    control_plane.apply(operators_crd())
    try:
        wait_for(lambda: "argoproj.io/v1beta1" in preferred(), "the newer version")
        metadata = {"name": "shop", "namespace": namespace}
        control_plane.apply(
            {"apiVersion": "argoproj.io/v1beta1", "kind": "ArgoCD", "metadata": metadata}
        )
        settings = Kubernetes(kubeconfig=control_plane.kubeconfig)
        cluster = await connect(settings, utc_now)
        try:
            assert APPLICATION in await cluster.custom_kinds()
            assert (await cluster.list(APPLICATION, namespace)).items == []
            operator = await cluster.get("ArgoCD", "shop", namespace)
            assert operator["apiVersion"] == "argoproj.io/v1beta1"
        finally:
            await cluster.close()
    finally:
        control_plane.delete(CRD, "argocds.argoproj.io")


class Plugin:
    """An exec plugin that prints what the test last gave it, and counts its runs."""

    def __init__(self, plane, folder):
        self.folder, self.now = folder, utc_now()
        config = yaml.safe_load(plane.kubeconfig.read_text())
        self.good = config["users"][0]["user"]["token"]
        self.version = {"apiVersion": "client.authentication.k8s.io/v1"}
        script = f"echo >> {folder}/runs; cat {folder}/credential"
        config["users"][0]["user"] = {
            "exec": self.version | {"command": "sh", "args": ["-c", script]}
        }
        (folder / "kubeconfig").write_text(yaml.safe_dump(config))

    def gives(self, token, hours=1):
        expiry = format_time(self.now + timedelta(hours=hours))
        status = {"token": token, "expirationTimestamp": expiry}
        credential = self.version | {"kind": "ExecCredential", "status": status}
        (self.folder / "credential").write_text(json.dumps(credential))

    @property
    def runs(self):
        return len((self.folder / "runs").read_text())

    async def connect(self):
        return await connect(Kubernetes(kubeconfig=self.folder / "kubeconfig"), lambda: self.now)


async def test_an_exec_token_is_renewed_once_when_it_expires(control_plane, tmp_path):
    plugin = Plugin(control_plane, tmp_path)
    plugin.gives(plugin.good)
    cluster = await plugin.connect()
    try:
        await cluster.list("Service", "default")
        assert plugin.runs == 1
        plugin.now += timedelta(hours=2)
        (tmp_path / "credential").unlink()
        with pytest.raises(UnavailableError, match=r"not be renewed.*No such file"):
            await cluster.list("Service", "default")
        plugin.gives(plugin.good)
        await asyncio.gather(*(cluster.list("Service", "default") for _ in range(10)))
        assert plugin.runs == 3
    finally:
        await cluster.close()


async def test_an_exec_token_that_is_refused_is_renewed_before_its_time(control_plane, tmp_path):
    plugin = Plugin(control_plane, tmp_path)
    plugin.gives("revoked")
    cluster = await plugin.connect()
    try:
        with pytest.raises(UnavailableError, match="401"):
            await cluster.list("Service", "default")
        assert plugin.runs == 2
        plugin.gives(plugin.good)
        listings = await asyncio.gather(*(cluster.list("Service", "default") for _ in range(10)))
        assert ({len(listing.items) for listing in listings}, plugin.runs) == ({1}, 3)
    finally:
        await cluster.close()


async def test_listed_replicas_share_what_is_equal_and_keep_what_differs(control_plane, namespace):
    for name, image in (("a", "app:1"), ("b", "app:1"), ("c", "app:2")):
        spec = {"containers": [{"name": "app", "image": image}], "hostname": name}
        metadata = {"name": name, "namespace": namespace}
        control_plane.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    cluster = await connect(Kubernetes(kubeconfig=control_plane.kubeconfig), utc_now)
    try:
        pods = (await cluster.list("Pod", namespace)).items
        alone = await cluster.get("Pod", "c", namespace)
    finally:
        await cluster.close()
    a, b, c = (pod["spec"] for pod in pods)
    assert a["containers"] is b["containers"]
    assert [spec["hostname"] for spec in (a, b, c)] == ["a", "b", "c"]
    token = alone["spec"]["volumes"][0]["name"]
    assert c == json.loads(json.dumps(alone["spec"]).replace(token, "kube-api-access"))
    assert not any("managedFields" in pod["metadata"] for pod in (*pods, alone))
