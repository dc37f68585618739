"""`python -m benchmarks.speed.lab`: the `recall` row on the real kubelet, after `make lab`.

It adds a crashing Deployment to the lab's shop, and deletes it afterwards.
"""

import json
import os
import sys
from functools import cached_property
from pathlib import Path

from benchmarks.speed import recall
from benchmarks.speed.bench import Bench
from lab.shell import wait_for
from lab.workspace import Workspace
from runlore.runtime.logs import configure_logging
from tests.support.world import SLOTS

_LAB = Workspace.named("default")
_KUBECTL = "kubectl --namespace shop"
_CRASH = f"sh -c 'echo FATAL cannot start: {SLOTS}; exit 1'"
# By then the kubelet waits long enough between two starts for most answers to see one state.
_RESTARTS = 3


class LabBench(Bench):
    """A bench whose cluster is the lab."""

    @property
    def kubeconfig(self) -> Path:
        return _LAB.kubeconfig

    @cached_property
    def crashing_pod(self) -> str:
        image = "--image lab.test/shop:2.0.0"
        _LAB.sh(f"{_KUBECTL} create deployment orders-api {image} -- {_CRASH}")
        self._cleanup.callback(_LAB.sh, f"{_KUBECTL} delete deployment orders-api")
        return wait_for(_pod_in_crash_loop, "a crash loop")


def _pod_in_crash_loop() -> str | None:
    listed = json.loads(_LAB.sh(f"{_KUBECTL} get pods --selector app=orders-api --output json"))
    for pod in listed["items"]:
        if any(s["restartCount"] >= _RESTARTS for s in pod["status"].get("containerStatuses", ())):
            return pod["metadata"]["name"]
    return None


def _enter_the_nodes_network() -> None:
    """Start again where the API server can be reached, if the lab has a node of its own."""
    if not (_LAB.folder / "node.pid").exists():
        return
    pid = (_LAB.folder / "node.pid").read_text().split()[0]
    if Path(f"/proc/{pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink():
        os.execvp("nsenter", ["nsenter", f"--target={pid}", "--net", *sys.orig_argv])


def main() -> int:
    if not _LAB.kubeconfig.exists():
        print("There is no lab; run `make lab` first.", file=sys.stderr)
        return 2
    _enter_the_nodes_network()
    configure_logging("text", "warning")
    with LabBench() as bench:
        figures = list(recall.measure(bench))
    print(*figures, sep="\n")
    return int(any(figure.is_missed for figure in figures))


sys.exit(main())
