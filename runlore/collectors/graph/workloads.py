"""Finds why a workload's pods do not run, down to the object that is at fault."""

from datetime import timedelta

from runlore.collectors.graph.claims import claim_misfit
from runlore.collectors.graph.components import scheduler_fault
from runlore.collectors.graph.graph import Graph, Workload
from runlore.collectors.graph.placement import placement_misfit
from runlore.collectors.graph.quotas import refusing_quota
from runlore.collectors.kubernetes.events import message_of
from runlore.collectors.kubernetes.pods import is_troubled
from runlore.evidence.chain import Chain, Finding, FindingType
from runlore.evidence.model import Kind, Weight
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.util.parsing import dig, dig_int, dig_list, dig_map, dig_text

# Kubernetes' defaults for a probe.
_PERIOD_SECONDS = 10
_FAILURE_THRESHOLD = 3
# A sidecar that ends with its Job has flushed what it holds by then.
_LINGERING = timedelta(minutes=5)


def is_short_of_pods(graph: Graph, workload: Workload) -> bool:
    """Return whether fewer of its pods are well than it should have, or it should have none."""
    well = [pod for pod in workload.pods if not is_troubled(graph.state, pod)]
    replicas = dig(workload.item, "spec", "replicas")
    if isinstance(replicas, int):
        return len(well) < max(replicas, 1)
    return len(well) < len(workload.pods)


async def why_not_running(graph: Graph, workload: Workload) -> Chain:
    """Return what keeps a workload's pods from running, or nothing if that is not known."""
    if "Pod" in workload.inventory.unreadable:
        return []
    if dig(workload.item, "spec", "replicas") == 0:
        return [Finding(FindingType.NO_REPLICAS, workload.ref, "is scaled to zero replicas")]
    await graph.describe(workload)
    troubled = [pod for pod in workload.pods if is_troubled(graph.state, pod)]
    fatal = [s for s in graph.state.signals_of(workload.ref) if s.weight is Weight.FATAL]
    # An error in the log of a pod that is well does not keep it from running.
    is_broken = any(troubled or signal.kind is not Kind.LOG for signal in fatal)
    broken = [Finding(FindingType.BROKEN, workload.ref)] if is_broken else []

    quota = refusing_quota(graph, workload)
    if quota:
        return [quota]
    waiting = next((pod for pod in troubled if not dig_text(pod, "spec", "nodeName")), None)
    if waiting:
        return await _why_no_node(graph, workload, waiting) + broken
    if broken:
        return broken
    for pod in troubled:
        found = _killed_early(graph, workload, pod) or _held_by_sidecar(graph, workload, pod)
        if found:
            return [found]
    return []


def period_of(probe: Object) -> int:
    """Return the seconds between a probe's tries."""
    return dig_int(probe, "periodSeconds") or _PERIOD_SECONDS


def seconds_to_start(probe: Object) -> int:
    """Return how long a liveness or startup probe lets a container take to answer."""
    tries = dig_int(probe, "failureThreshold") or _FAILURE_THRESHOLD
    return dig_int(probe, "initialDelaySeconds") + period_of(probe) * tries


async def _why_no_node(graph: Graph, workload: Workload, pod: Object) -> Chain:
    if objects.status_of(objects.condition(pod, "PodScheduled")) != "False":
        found = await scheduler_fault(graph, workload, pod)
        return [found] if found else []
    chain = await claim_misfit(graph, workload.inventory, pod)
    if chain:
        return chain
    found = await placement_misfit(graph, workload, pod)
    return [found] if found else []


def _held_by_sidecar(graph: Graph, workload: Workload, pod: Object) -> Finding | None:
    """Return a finding if a Job's first container is long done, and another keeps its pod alive."""
    first = next((dig_text(c, "name") for c in dig_list(pod, "spec", "containers")), "")
    states = {
        dig_text(s, "name"): dig_map(s, "state")
        for s in dig_list(pod, "status", "containerStatuses")
    }
    ended = dig_map(states.get(first), "terminated")
    done_at = objects.time_at(ended, "finishedAt")
    running = [name for name, state in states.items() if "running" in state]
    if workload.ref.kind not in ("Job", "CronJob") or not running or dig_int(ended, "exitCode"):
        return None
    if done_at is None or graph.state.builder.now - done_at < _LINGERING:
        return None
    says = f"cannot complete: container {first} is done, but the sidecar {running[0]} keeps running"
    return Finding(FindingType.SIDECAR, workload.ref, says, since=done_at)


def _killed_early(graph: Graph, workload: Workload, pod: Object) -> Finding | None:
    """Return a finding if a liveness probe kills a container at its first chance, every time."""
    events = graph.state.events_by_owner(workload.inventory).get(workload.ref, [])
    kills = " ".join(message_of(event) for event in events if event.get("reason") == "Killing")
    specs = {dig_text(container, "name"): container for container in objects.containers_of(pod)}
    for status in objects.container_statuses(pod):
        name, run = dig_text(status, "name"), dig_map(status, "lastState", "terminated")
        probe = dig_map(specs.get(name), "livenessProbe")
        began, ended = objects.time_at(run, "startedAt"), objects.time_at(run, "finishedAt")
        if not (began and ended and f"Container {name} failed liveness probe" in kills):
            continue
        period, allowed = period_of(probe), seconds_to_start(probe)
        grace = dig_int(pod, "spec", "terminationGracePeriodSeconds")
        # The timestamps are whole seconds, and stopping a container takes a moment.
        is_first_chance = (ended - began).total_seconds() <= allowed + period + grace + 3
        if is_first_chance and not dig_map(specs.get(name), "startupProbe"):
            says = f"is killed by the liveness probe of container {name} before it ever answers"
            says += f": the probe allows it {allowed} s to start"
            return Finding(FindingType.PROBE_TIMING, workload.ref, says, since=began)
    return None
