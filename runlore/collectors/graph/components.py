"""Finds that the cluster's scheduler, DNS or kube-proxy is down.

A managed cluster hides some of them and a CNI may replace others, so absence alone proves nothing.
"""

from datetime import timedelta

from runlore.collectors.graph.changes import rollout_of
from runlore.collectors.graph.graph import Graph, Workload
from runlore.collectors.kubernetes.related import CONTROL_PLANE
from runlore.evidence.chain import Finding, FindingType
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.refs import Ref
from runlore.util.parsing import dig, dig_int, dig_text
from runlore.util.time import format_duration, format_time

# A working scheduler places a pod, or says why not, within a second or two.
_SCHEDULER_IS_LATE = timedelta(seconds=15)
_SCHEDULER = Ref("Workload", "kube-scheduler", CONTROL_PLANE)


async def scheduler_fault(graph: Graph, workload: Workload, pod: Object) -> Finding | None:
    """Return a finding for a pod that no scheduler has looked at."""
    now, created = graph.state.builder.now, objects.created_at(pod)
    is_held = dig(pod, "spec", "schedulingGates") or objects.condition(pod, "PodScheduled")
    if is_held or created is None or now - created < _SCHEDULER_IS_LATE:
        return None
    waited = format_duration(timedelta(seconds=int((now - created).total_seconds())))
    asked = dig_text(pod, "spec", "schedulerName")
    if asked not in ("", "default-scheduler"):
        wanted = f"asks for the scheduler {asked}"
        says = f"{wanted}, which has not looked at its pod for {waited}"
        return Finding(FindingType.PLACEMENT, workload.ref, says, since=created, keys=(wanted,))
    says = f"is not running: no scheduler has looked at the pod of {workload.ref} for {waited}"
    leases = await graph.objects_of("Lease", CONTROL_PLANE) or []
    lease = next((item for item in leases if objects.name_of(item) == _SCHEDULER.name), None)
    renewed = objects.time_at(lease, "spec", "renewTime")
    if renewed and now - renewed < _SCHEDULER_IS_LATE and dig_text(lease, "spec", "holderIdentity"):
        return None
    keys = ("is not running",)
    if renewed:
        says += f", and its Lease was last renewed at {format_time(renewed)}"
    return Finding(
        FindingType.COMPONENT_DOWN, _SCHEDULER, says, since=renewed or created, keys=keys
    )


async def network_fault(graph: Graph, nodes: set[str]) -> Finding | None:
    """Return a finding if DNS is down, or kube-proxy is on any of these nodes."""
    inventory = await graph.state.inventory(CONTROL_PLANE)
    if "Pod" in inventory.unreadable:
        return None
    service = inventory.find(Ref("Service", "kube-dns", CONTROL_PLANE))
    servers = await graph.behind(service) if service else []
    if servers and not any(objects.is_ready(pod) for server in servers for pod in server.pods):
        state = (
            "is scaled to zero"
            if dig(servers[0].item, "spec", "replicas") == 0
            else "has no ready pod"
        )
        return Finding(
            FindingType.COMPONENT_DOWN, servers[0].ref, f"{state}, so DNS names do not resolve"
        )

    proxy = Workload(Ref("DaemonSet", "kube-proxy", CONTROL_PLANE), inventory)
    served = {dig_text(pod, "spec", "nodeName") for pod in proxy.pods if objects.is_ready(pod)}
    if proxy.item is None or nodes <= served:
        return None
    rollout = await rollout_of(graph, proxy, graph.state.builder.target.started_at)
    wanted = dig_int(proxy.item, "status", "desiredNumberScheduled")
    if not rollout and 0 < wanted <= len(served):
        return None  # it is not meant to run on these nodes, such as Windows' or Fargate's
    # One that is kept off every node may have left its work to a network plugin.
    others = (pod for pod in inventory.items("Pod") if dig(pod, "spec", "hostNetwork"))
    is_replaced = any(inventory.owner_of(objects.ref_of(pod)).kind == "DaemonSet" for pod in others)
    if is_replaced and not rollout and not wanted:
        return None
    down = "has no ready pod"
    says = f"{down} on {min(nodes - served)}, so Services there keep their old endpoints"
    quote, since = (rollout.quote, rollout.since) if rollout else ("", None)
    return Finding(FindingType.COMPONENT_DOWN, proxy.ref, says, quote, since, keys=(down,))
