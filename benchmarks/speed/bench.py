"""What the rows share: scratch folders, catalogs, a real control plane and the daemon.

Every address is a stand-in on loopback or a closed port there.
"""

import compileall
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from unittest import mock

import runlore
from benchmarks.speed import material
from runlore.catalog.cache import ParseCache
from runlore.catalog.folder import Folder
from runlore.config.settings import MIB
from tests.support.daemon import FreshDaemon
from tests.support.rig.kubelet import Kubelet
from tests.support.rig.kubernetes import ControlPlane
from tests.support.rig.processes import LOOPBACK, Service, free_port, wait_for
from tests.support.slack.standin import SlackStandIn
from tests.support.world import SLOTS, World, dying_of

_OUTWARD = re.compile(r"(?i)^(AWS_|OPENAI_|KUBE|RUNLORE_CONFIG)|_proxy$")
_AWS_FILES = ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG")


class Measured(FreshDaemon):
    """`runlore serve` in its own process. Memory and CPU time are read from Linux's /proc."""

    @property
    def state(self) -> Path:
        return self.log.with_name("state")

    def send(self, body: bytes) -> None:
        response = self.request("/webhook/alertmanager", body)
        assert response.status == 202, response.body

    def mebibytes(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024

    def metric(self, series: str) -> float:
        lines = self.request("/metrics").body.decode().splitlines()
        return sum(float(n.split()[-1]) for n in lines if n.startswith(f"runlore_{series}"))

    def wait_until(self, series: str, holds: Callable[[float], bool]) -> None:
        def is_so() -> bool:
            time.sleep(0.2)  # a scrape is work for the daemon too
            return holds(self.metric(series))

        wait_for(is_so, series, 300)

    def drain(self, *queues: str) -> None:
        for queue in queues:
            self.wait_until(f'backlog{{queue="{queue}"}}', lambda waiting: not waiting)

    def wait_until_idle(self) -> None:
        def is_idle() -> bool:
            before = self.cpu_seconds()
            time.sleep(1)
            return self.cpu_seconds() - before < 0.1

        wait_for(is_idle, "the daemon to be idle", 60)

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Bench(Service):
    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.directory))

    def catalog(self, entries: int) -> Path:
        folder = self.directory / f"catalog-{entries}"
        return folder if folder.exists() else material.write_entries(folder, range(entries))

    def daemon(self, catalog: Path, config: dict | None = None, **env: str) -> Measured:
        options = {"kubernetes": {"kubeconfig": str(self.kubeconfig)}} | (config or {})
        return Measured(self.folder(), "--kb", catalog, config=options, env=env)

    def restarted(self, daemon: Measured) -> Measured:
        """Gives a daemon what an earlier start would have parsed of 10,000 entries."""
        daemon.state.mkdir()
        shutil.copy(self.parse_cache, daemon.state)
        return daemon

    @cached_property
    def parse_cache(self) -> Path:
        file = self.directory / "entries.cache"
        Folder(self.catalog(10_000), MIB, cache=ParseCache(file)).scan()
        return file

    def with_everything(self, catalog: Path, slack: SlackStandIn, model: dict) -> Measured:
        """All but PostgreSQL, which would replace SQLite rather than add to it."""
        closed = f"{LOOPBACK}:{free_port()}"
        url = f"http://{closed}"
        matrix = {"homeserver": url, "room_id": "!room:localhost", "access_token_env": "DUMMY"}
        config = {
            "model": model | {"embeddings": {"base_url": url, "model": "none"}},
            "sources": {"gitops": {"enabled": True}, "workloads": {"enabled": True}},
            "metrics": {"url": url},
            "logs": {"url": url},
            "network": {"hubble": {"url": closed}},
            "cloud": {"provider": "aws", "region": "eu-west-3"},
            "mcp": {"servers": [{"name": "tools", "url": url, "tools": ["look"]}]},
            "notify": {
                "slack": slack.settings(approver_ids=["U0ONCALL"]),
                "matrix": matrix,
                "webhook": {"url_env": "HOOK"},
            },
            "actions": {"mode": "approve", "allow": {"namespaces": ["shop"]}},
            "forge": {"kb_repo": "team/kb", "github_api_url": url, "token_env": "DUMMY"},
        }
        aws = {"AWS_ENDPOINT_URL": url, "AWS_EC2_METADATA_DISABLED": "true"}
        aws |= {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy"}
        return self.daemon(catalog, config, DUMMY="dummy", HOOK=url, **aws, **slack.env)

    @cached_property
    def cluster(self) -> ControlPlane:
        return self._cleanup.enter_context(ControlPlane())

    @property
    def kubeconfig(self) -> Path:
        return self.cluster.kubeconfig

    @cached_property
    def crashing_pod(self) -> str:
        """One of the two of shop/orders-api. The namespace has 198 more, which are well."""
        sizes = {"orders-api": 2} | {f"service-{number}": 6 for number in range(33)}
        return self.populate("shop", sizes, {"orders-api"})[0]

    @cached_property
    def storm(self) -> list[str]:
        """The crashing pods of 100 Deployments in the namespace `storm`."""
        sizes = {f"worker-{number}": 1 for number in range(100)}
        return self.populate("storm", sizes, {*sizes})

    @cached_property
    def kubelet(self) -> Kubelet:
        kubelet = self._cleanup.enter_context(Kubelet(self.cluster))
        kubelet.add_node("node-1", cpu="64", memory="256Gi")
        return kubelet

    def populate(self, namespace: str, sizes: dict[str, int], failing: set[str]) -> list[str]:
        kubelet, world, crashed = self.kubelet, World(namespace=namespace), []
        self.cluster.create_namespace(namespace)
        for name, replicas in sizes.items():
            spec = world.workload("Deployment", name, replicas)["spec"]
            named = {"apiVersion": "apps/v1", "kind": "Deployment"}
            named["metadata"] = {"name": name, "namespace": namespace}
            self.cluster.apply(named | {"spec": spec})
        for pod in self.cluster.wait_for_pods(namespace, count=sum(sizes.values()), timeout=120):
            if pod["metadata"]["labels"]["app"] in failing:
                kubelet.crash_pod(pod, dying_of(SLOTS))
                crashed.append(pod["metadata"]["name"])
            else:
                kubelet.run_pod(pod)
        return crashed

    def _start(self) -> None:
        compileall.compile_dir(Path(runlore.__file__).parent, quiet=1)  # as an install does
        # Nothing of the developer's own may lead the daemon to a real cloud, proxy or model.
        kept = {name: value for name, value in os.environ.items() if not _OUTWARD.search(name)}
        nowhere = dict.fromkeys(_AWS_FILES, str(self.directory / "none"))
        self._cleanup.enter_context(mock.patch.dict(os.environ, kept | nowhere, clear=True))
