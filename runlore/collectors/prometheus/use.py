"""Reads how much memory or CPU a workload's containers use now, to compare with a new limit."""

from datetime import timedelta
from math import isfinite

from runlore.collectors.prometheus.api import Window
from runlore.collectors.prometheus.promql import cluster_matchers, pod_matchers
from runlore.collectors.prometheus.saturation import MEMORY, Gauge, Probe, probes_for
from runlore.collectors.prometheus.sources import MetricSource
from runlore.evidence.builder import Place
from runlore.evidence.model import Scope

_LATELY = timedelta(minutes=5)
_QUERIES = {
    "memory": "max by (container) (container_memory_working_set_bytes{{{}}})",
    "cpu": "max by (container) (rate(container_cpu_usage_seconds_total{{{}}}[5m]))",
}


async def use_of(
    source: MetricSource, scope: Scope, container: str, resource: str, limit: float
) -> float | None:
    """Return the bytes or CPUs that a container uses in its busiest pod, or None if not known.

    `limit` is today's, or zero: a snapshot holds only memory, and only as a share of that. Raises
    UnavailableError.
    """
    (related,) = scope.related_objects
    ref = related.ref
    query = _QUERIES[resource].format(",".join((*pod_matchers(related), *cluster_matchers(scope))))
    gauge = Gauge(f"{resource} use", "Use", "", None)
    probes = [(Probe(gauge, Place(ref, ref, related.relation), query), 1.0)]
    if resource == "memory" and limit:
        probes += [(share, limit) for share in probes_for(scope) if share.gauge is MEMORY]
    for probe, unit in probes:
        if source.has(probe):
            found = await source.gauge(probe, Window(scope.now - _LATELY, scope.now))
            points = (p for s in found if s.labels.get("container") == container for p in s.points)
            values = [value * unit for _, value in points if isfinite(value)]
            return values[-1] if values else None
    return None
