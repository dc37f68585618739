"""What is measured for each kind of subject, from cAdvisor, the kubelet and the usual exporters.

Reasons and sayings go into users' signatures, so they never change.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from runlore.collectors.metrics.api import Window
from runlore.collectors.metrics.promql import cluster_matchers
from runlore.collectors.querying import literal, pod_pattern, quoted, workloads_in
from runlore.domain.evidence import Relation, Scope
from runlore.domain.notebook import Place

# The first two are where kube-prometheus's own rules alert: CPUThrottlingHigh, and
# KubePersistentVolumeFillingUp. The last is that of NodeMemoryHighUtilization and NodeCPUHighUsage.
_THROTTLED, _FILLED, _SATURATED = 0.25, 0.85, 0.9
_RATE_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Gauge:
    title: str
    reason: str
    # `{}` is the container or the mount point.
    says: str
    # The share of a limit from which it is a cause. None for a count, which is a symptom.
    threshold: float | None
    # An alert whose name has this is about it, however long it has been so. Empty fits any.
    topic: str = ""


MEMORY = Gauge(
    "memory use against its limit",
    "MemorySaturated",
    "container {} is near its memory limit",
    _SATURATED,
    "memory|oom",
)
THROTTLING = Gauge(
    "CPU throttling", "CPUThrottled", "container {} is CPU throttled", _THROTTLED, "throttl|cpu"
)
RESTARTS = Gauge("restarts in 5 minutes", "Restarting", "container {} restarts", None)
VOLUME = Gauge("volume use", "VolumeSaturated", "the volume is nearly full", _FILLED)
INODES = Gauge("inode use", "InodesSaturated", "the volume is nearly out of inodes", _FILLED)
NODE_MEMORY = Gauge(
    "memory use", "MemorySaturated", "the node is nearly out of memory", _SATURATED, "memory|oom"
)
NODE_CPU = Gauge("CPU use", "CPUSaturated", "the node's CPUs are busy", _SATURATED, "cpu|load")
NODE_DISK = Gauge(
    "disk use", "DiskSaturated", "the filesystem at {} is nearly full", _FILLED, "disk|filesystem"
)


@dataclass(frozen=True, slots=True)
class Probe:
    gauge: Gauge
    place: Place
    query: str


def probes_for(scope: Scope) -> Iterator[Probe]:
    subject, cluster = scope.subject, cluster_matchers(scope)
    own = Place(subject, subject, Relation.SUBJECT)
    step = Window.around(scope).step
    if subject.kind == "Node":
        yield from _of_node(own, cluster)
    elif subject.kind == "PersistentVolumeClaim":
        claim = f"persistentvolumeclaim={quoted(subject.name)}"
        yield from _of_claim(
            own, _braces(f"namespace={quoted(subject.namespace)}", claim, *cluster)
        )
    else:
        for party in workloads_in(scope):
            pods = f"namespace={quoted(party.ref.namespace)},pod=~{quoted(pod_pattern(party))}"
            # cAdvisor also reports each pod's total and its sandbox.
            matchers = [pods, 'container!=""', 'container!="POD"', *cluster]
            yield from _of_pods(Place(party.ref, party.ref, party.relation), matchers, step)


def _of_pods(place: Place, matchers: list[str], step: int) -> Iterator[Probe]:
    """The worst pod for each container, so that pods which replace each other draw one line."""
    own, each = _braces(*matchers), "max by (pod, container)"
    of_memory = _braces(*matchers, 'resource="memory"')
    metric = f"container_memory_working_set_bytes{own}"
    # The peak before an OOM kill may fall between two steps.
    used = f"{each} (max_over_time({metric}[{step}s]) or {metric})"
    limit = (
        f"{each} (kube_pod_container_resource_limits{of_memory} > 0)"
        f" or {each} (container_spec_memory_limit_bytes{own} > 0)"
    )
    yield Probe(MEMORY, place, f"max by (container) ({used} / ({limit}))")
    throttled, periods = (
        f"{each} (rate(container_cpu_cfs_{name}_total{own}[{_RATE_SECONDS}s]))"
        for name in ("throttled_periods", "periods")
    )
    yield Probe(THROTTLING, place, f"max by (container) ({throttled} / {periods})")
    restarts = f"increase(kube_pod_container_status_restarts_total{own}[{_RATE_SECONDS}s])"
    yield Probe(RESTARTS, place, f"sum by (container) ({each} ({restarts}))")


def _of_claim(place: Place, own: str) -> Iterator[Probe]:
    for gauge, free, used, size in (
        (VOLUME, "available_bytes", "used_bytes", "capacity_bytes"),
        (INODES, "inodes_free", "inodes_used", "inodes"),
    ):
        free, used, size = (f"max(kubelet_volume_stats_{name}{own})" for name in (free, used, size))
        yield Probe(gauge, place, f"(1 - {free} / {size}) or {used} / {size}")


def _of_node(place: Place, cluster: list[str]) -> Iterator[Probe]:
    name = place.owner.name
    address = "instance=~" + quoted(f"{literal(name)}(?::[0-9]+)?")
    uname = "node_uname_info" + _braces(f"nodename={quoted(name)}", *cluster)

    def on_node(share: Callable[[str], str], *more: str) -> str:
        """node-exporter's series name their node in one of three ways."""
        by_label, by_address, every = (
            share(_braces(*which, *more, *cluster))
            for which in ([f"node={quoted(name)}"], [address], [])
        )
        return f"({by_label}) or ({by_address}) or (({every}) and on (instance) {uname})"

    memory = on_node(
        lambda m: f"1 - node_memory_MemAvailable_bytes{m} / node_memory_MemTotal_bytes{m}"
    )
    yield Probe(NODE_MEMORY, place, f"max({memory})")
    idle = on_node(lambda m: f"rate(node_cpu_seconds_total{m}[{_RATE_SECONDS}s])", 'mode="idle"')
    yield Probe(NODE_CPU, place, f"1 - avg({idle})")
    disk = on_node(
        lambda m: (
            f"(1 - node_filesystem_avail_bytes{m} / node_filesystem_size_bytes{m})"
            f" unless node_filesystem_readonly{m} == 1"
        ),
        'fstype!~"tmpfs|ramfs|overlay|squashfs|erofs|iso9660"',
    )
    yield Probe(NODE_DISK, place, f"max by (mountpoint) ({disk})")


def is_alerted_on(gauge: Gauge, scope: Scope) -> bool:
    return any(re.search(gauge.topic, alert.name, re.IGNORECASE) for alert in scope.alerts)


def _braces(*matchers: str) -> str:
    return f"{{{','.join(matchers)}}}"
