"""From an alert at the edge to its chain, among 100 services with 500 pods on a real
kube-apiserver. The root is four calls away, and each pod has a log of 1,000 lines. 20 times.
Baseline: each distinct request of one such walk, unparsed: all the lists, and then all the logs at
once, as if the way were known.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from benchmarks.speed.bench import Bench
from benchmarks.speed.figures import Figure, percentile_ms
from benchmarks.speed.reads import Comparison, compare, requests_of
from runlore.alerts.model import ALERTMANAGER, Alert
from runlore.app.adapters import open_sources
from runlore.config.load import load_settings
from runlore.evidence.model import Target
from runlore.kube.connect import connect
from runlore.kube.refs import Ref
from runlore.util.time import utc_now
from tests.support.world import World

_SAMPLES = 20
_SERVICES, _REPLICAS = 100, 5
# Service n calls 3n+1 to 3n+3. These fail, from the edge to the root.
_FAILING = (0, 1, 4, 13, 40)
_NAMESPACE = "mesh"


def measure(bench: Bench) -> Iterator[Figure]:
    _populate(bench)
    roots, requests, times = asyncio.run(_walks(bench))
    ours, theirs = percentile_ms(times.seconds, 50), percentile_ms(times.bare, 50)
    yield Figure("walks that found the root", roots.count("service-40"), at_least=_SAMPLES)
    yield Figure("median", ours, "ms")
    yield Figure(f"median of its {requests} bare API reads", theirs, "ms")
    yield Figure("against those", ours / theirs, "times", at_most=3)


async def _walks(bench: Bench) -> tuple[list[str], int, Comparison]:
    places = {"kubernetes.kubeconfig": bench.kubeconfig, "database.dir": bench.folder()}
    settings, _ = load_settings(None, places)
    alert = Alert(ALERTMANAGER, "1", {"alertname": "HighErrorRate", "namespace": _NAMESPACE})
    target = Target(Ref("Service", "service-0", _NAMESPACE), (alert,), utc_now())
    async with AsyncExitStack() as stack:
        cluster = await connect(settings.kubernetes, utc_now)
        stack.push_async_callback(cluster.close)
        sources = await open_sources(settings, cluster, stack, only_cluster=True)
        await sources.observe(target, utc_now())  # the first also discovers the API
        requests = await requests_of(cluster.api, lambda: sources.observe(target, utc_now()))
        roots = []

        async def walk() -> float:
            began = time.perf_counter()
            observation = await sources.observe(target, utc_now())
            roots.extend(root.object.name for root in observation.chain[:1])
            return time.perf_counter() - began

        return roots, len(requests), await compare(walk, cluster.api, requests, _SAMPLES)


def _populate(bench: Bench) -> None:
    world = World(namespace=_NAMESPACE)
    kubelet = bench.kubelet  # its node must be there before the pods
    bench.cluster.create_namespace(_NAMESPACE)
    for number in range(_SERVICES):
        called = (n for n in range(3 * number + 1, 3 * number + 4) if n < _SERVICES)
        env = [{"name": f"URL_{n}", "value": f"http://service-{n}:8080"} for n in called]
        deployment = world.workload("Deployment", f"service-{number}", _REPLICAS, env=env)
        for item, version in ((deployment, "apps/v1"), (world.service(f"service-{number}"), "v1")):
            metadata = {"name": f"service-{number}", "namespace": _NAMESPACE}
            named = {"apiVersion": version, "kind": item["kind"], "metadata": metadata}
            bench.cluster.apply(named | {"spec": item["spec"]})
    pods = bench.cluster.wait_for_pods(_NAMESPACE, count=_SERVICES * _REPLICAS, timeout=300)
    for pod in pods:
        kubelet.run_pod(pod)
    logs = {f"service-{number}": _log_of(number) for number in range(_SERVICES)}
    for pod in pods:
        named = pod["metadata"]
        kubelet.set_logs(_NAMESPACE, named["name"], "app", logs[named["labels"]["app"]])


def _log_of(service: int) -> str:
    """A request a second. For the last 200, every other one fails on the way to the root."""
    now, lines = datetime.now(UTC), []
    below = dict(pairwise(_FAILING)).get(service)
    error = f"GET http://service-{below}:8080/items answered 500" if below else "disk full"
    for age in range(1000, 0, -1):
        at = now - timedelta(seconds=age)
        line = f'10.0.{age % 7}.{age % 250} - - "GET /items/{age} HTTP/1.1" 200 {age} 0.0{age % 90}'
        if service in _FAILING and age <= 200 and age % 2:
            line = f"ERROR {error}"
        lines.append(f"{at:%Y-%m-%dT%H:%M:%S.%f}000Z {line}\n")
    return "".join(lines)
