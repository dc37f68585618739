"""Records `snapshot.zip`: `manifests.yaml` on a real control plane, with four written nodes.

After a change to the manifests, run `python -m tests.preflight.library.record`.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.rig.kubelet import Kubelet
from tests.support.rig.kubernetes import ControlPlane

HERE = Path(__file__).parent
ZONE = "topology.kubernetes.io/zone"
DRIVER = "disk.csi.example.com"
PODS = {"pg": 1, "api": 2, "front": 3, "search": 1, "logs": 3}


def add_storage(cluster):
    for name in ("standard", "archive"):
        head = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass"}
        cluster.apply(head | {"metadata": {"name": name}, "provisioner": DRIVER})
    for name in ("disk-0", "disk-1", "disk-2"):
        spec = {"storageClassName": "standard", "capacity": {"storage": "10Gi"}}
        spec |= {"accessModes": ["ReadWriteOnce"], "csi": {"driver": DRIVER, "volumeHandle": name}}
        head = {"apiVersion": "v1", "kind": "PersistentVolume"}
        cluster.apply(head | {"metadata": {"name": name}, "spec": spec})


def record():
    with ControlPlane() as cluster, Kubelet(cluster) as kubelet, TemporaryDirectory() as folder:
        for name, zone in (("n1", "a"), ("n2", "a"), ("n3", "b")):
            kubelet.add_node(name, labels={ZONE: zone})
        kubelet.add_node("g1", labels={ZONE: "b", "pool": "gpu"})
        cluster.kubectl("taint", "node", "g1", "gpu=yes:NoSchedule")
        add_storage(cluster)
        cluster.create_namespace("library")
        cluster.kubectl("apply", "-n", "library", "-f", str(HERE / "manifests.yaml"))
        # The StatefulSet makes its second pod once the first is ready.
        for app, count in (*PODS.items(), ("pg", 2)):
            placed = "--for=condition=PodScheduled"
            cluster.wait_for_pods("library", f"app={app}", count)
            cluster.kubectl("wait", "pod", "-n", "library", "-l", f"app={app}", placed)
            for pod in cluster.wait_for_pods("library", f"app={app}", count):
                kubelet.run_pod(pod)
        command = [sys.executable, "-m", "runlore", "snapshot", "saved", "-n", "library"]
        environment = os.environ | {"KUBECONFIG": str(cluster.kubeconfig)}
        subprocess.run([*command, "--state", "state"], cwd=folder, env=environment, check=True)
        shutil.make_archive(str(HERE / "snapshot"), "zip", Path(folder, "saved"))


if __name__ == "__main__":
    record()
