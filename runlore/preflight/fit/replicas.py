"""Compares a workload's replicas with the nodes, claims, autoscalers and budgets that they need."""

from collections.abc import Iterator
from math import ceil

from runlore.collectors.graph.graph import Workload, workloads_in
from runlore.collectors.graph.placement import nodes_open_to
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.objects import Inventory
from runlore.kube.refs import Ref
from runlore.preflight.fit.plan import Plan, alters, target_of
from runlore.preflight.fit.world import Misfit, replicas_of
from runlore.util.parsing import dig, dig_int, dig_list, dig_map, dig_text
from runlore.util.text import plural

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def spreading_misfits(workload: Workload, earlier: Workload, nodes: list[Object]) -> list[Misfit]:
    """Return what keeps a workload's pods from all running at once on the nodes open to them."""
    nodes = nodes_open_to(workload.template, nodes)
    if not nodes:
        return []
    return [
        *_unknown_topology(workload, nodes),
        *_no_room_to_surge(workload, earlier, nodes),
        *_taken_host_ports(workload, nodes),
        *_single_node_claims(workload, nodes),
    ]


def autoscaler_misfits(plan: Plan, inventory: Inventory, past: Inventory) -> Iterator[Misfit]:
    """Yield each HorizontalPodAutoscaler that has no target, or cannot measure it."""
    namespace = inventory.namespace
    for autoscaler in inventory.items("HorizontalPodAutoscaler"):
        ref, target = objects.ref_of(autoscaler), Workload(target_of(autoscaler), inventory)
        if target.ref.kind in objects.CONTROLLERS and not target.item:
            says = f"scales {target.ref}, which does not exist"
            # One that a workload's removal leaves behind may do no harm.
            is_sure = plan.could_list(target.ref.kind, namespace) and not past.find(target.ref)
            yield Misfit(ref, says, is_sure=is_sure, missing=target.ref.name)
        running, most = replicas_of(target), dig_int(autoscaler, "spec", "maxReplicas")
        if 0 < most < running:
            says = f"allows {most} replicas, and {target.ref} has {running}"
            yield Misfit(ref, says, is_sure=False)
        for metric in dig_list(autoscaler, "spec", "metrics") if target.pods else ():
            resource = dig_text(metric, "resource", "name")
            pod = target.pods[0]
            lacking = first_without(pod, dig_list(pod, "spec", "containers"), "requests", resource)
            if lacking and dig(metric, "resource", "target", "type") == "Utilization":
                scales = f"scales by the share of requested {resource} that is used"
                says = f"{scales}, and {lacking} of {target.ref} requests none"
                knows_defaults = plan.could_list("LimitRange", namespace)
                yield Misfit(ref, says, key=scales, is_sure=knows_defaults)


def budget_misfits(inventory: Inventory) -> Iterator[Misfit]:
    """Yield a doubt for each PodDisruptionBudget that lets no pod go. That may be meant."""
    for budget in inventory.items("PodDisruptionBudget"):
        refs = inventory.workloads_selected(dig_map(budget, "spec", "selector"))
        count = sum(replicas_of(Workload(ref, inventory)) for ref in refs)
        least, most = (dig_text(budget, "spec", key) for key in ("minAvailable", "maxUnavailable"))
        if count and (most in ("0", "0%") or ceil(_share_of(least, count)) >= count):
            says = f"lets none of its {plural(count, 'pod')} be evicted, so a node's drain waits"
            yield Misfit(objects.ref_of(budget), says, "blocks evictions", is_sure=False)


def first_without(pod: Object, containers: list[Object], part: str, resource: str) -> str:
    """Name the first of these containers that lacks a resource in its `requests` or `limits`."""

    def states_it(holder: Object) -> bool:
        stated = dig_map(holder, "resources")
        # A limit stands for a request that is left out.
        return resource in dig_map(stated, part) or resource in dig_map(stated, "limits")

    if states_it(dig_map(pod, "spec")):
        return ""
    names = (dig_text(container, "name") for container in containers if not states_it(container))
    return next((f"container {name}" for name in names), "")


def must_surge(workload: Workload, earlier: Workload) -> bool:
    """Return whether a Deployment rolls out, and must start a new pod before it stops an old."""
    is_shrinking = replicas_of(workload) < replicas_of(earlier)
    is_new = alters(earlier.template, workload.template)
    return bool(earlier.pods) and is_new and not is_shrinking and _starts_first(workload)


def _starts_first(workload: Workload) -> bool:
    strategy = dig_map(workload.item, "spec", "strategy")
    if workload.ref.kind != "Deployment" or strategy.get("type") == "Recreate":
        return False
    unavailable = dig_text(strategy, "rollingUpdate", "maxUnavailable") or "25%"
    may_surge = dig_text(strategy, "rollingUpdate", "maxSurge") not in ("0", "0%")
    return may_surge and _share_of(unavailable, replicas_of(workload)) < 1


def _unknown_topology(workload: Workload, nodes: list[Object]) -> Iterator[Misfit]:
    for constraint in dig_list(workload.template, "spec", "topologySpreadConstraints"):
        key = dig_text(constraint, "topologyKey")
        if constraint.get("whenUnsatisfiable") == "DoNotSchedule" and not _places(nodes, key):
            yield Misfit(workload.ref, f"must spread by {key}, and no node has that label")


def _no_room_to_surge(
    workload: Workload, earlier: Workload, nodes: list[Object]
) -> Iterator[Misfit]:
    """Yield a misfit if today's pods hold every place that an anti-affinity leaves a new one."""
    for term in _kept_apart(workload) if must_surge(workload, earlier) else ():
        key, selector = dig_text(term, "topologyKey"), dig_map(term, "labelSelector")
        hosts = _hosts([pod for pod in earlier.pods if objects.selects(selector, pod)])
        places = _places(nodes, key)
        held = _places([node for node in nodes if objects.name_of(node) in hosts], key)
        if places and places == held and not term.get("matchLabelKeys"):
            says = f"keeps its pods apart by {key}, and today's pods hold all {len(places)} places"
            # If it has rolled out under this rule before, an autoscaler may be adding the node.
            is_new = term not in _kept_apart(earlier) or not _starts_first(earlier)
            yield Misfit(workload.ref, f"{says}, so its rollout cannot begin", is_sure=is_new)


def _taken_host_ports(workload: Workload, nodes: list[Object]) -> Iterator[Misfit]:
    for port in sorted(_host_ports(workload.template)):
        others = (w for w in workloads_in(workload.inventory) if w != workload)
        holders = [other for other in others if port in _host_ports(other.template)]
        taken = _hosts([pod for holder in holders for pod in holder.pods])
        free = sum(objects.name_of(node) not in taken for node in nodes)
        needed = max(replicas_of(workload), 1)
        if free < needed:
            says = f"needs the host port {port} on {plural(needed, 'node')}, "
            says += f"and it is free on {free}"
            yield Misfit(workload.ref, says + (f"; {holders[0].ref} has it" if holders else ""))


def _single_node_claims(workload: Workload, nodes: list[Object]) -> Iterator[Misfit]:
    """Yield each claim that one pod or node can mount, and that several pods need at once."""
    replicas = replicas_of(workload)
    if replicas <= 1 and not _starts_first(workload):
        return
    users = f"{replicas} replicas" if replicas > 1 else "an old and a new pod during a rollout"
    for name in objects.claims_of(workload.template):
        ref = Ref("PersistentVolumeClaim", name, workload.ref.namespace)
        modes = dig(workload.inventory.find(ref), "spec", "accessModes")
        if modes == ["ReadWriteOncePod"] or (modes == ["ReadWriteOnce"] and len(nodes) > 1):
            # Pods that share a node can share a ReadWriteOnce claim.
            cannot_share = modes == ["ReadWriteOncePod"] or bool(_kept_apart(workload))
            says = f"mounts {ref} in {users}, and it is {modes[0]}"
            yield Misfit(workload.ref, says, is_sure=cannot_share and replicas > 1)


def _kept_apart(workload: Workload) -> list[Object]:
    """Return the required anti-affinities that a workload has to its own pods."""
    terms = dig_list(workload.template, "spec", "affinity", "podAntiAffinity", _REQUIRED)
    return [t for t in terms if objects.selects(dig_map(t, "labelSelector"), workload.template)]


def _host_ports(pod: Object) -> set[str]:
    ports = (port for port in objects.ports_of(pod) if dig_int(port, "hostPort"))
    return {f"{port['hostPort']}/{dig_text(port, 'protocol') or 'TCP'}" for port in ports}


def _hosts(pods: list[Object]) -> set[str]:
    return {dig_text(pod, "spec", "nodeName") for pod in pods}


def _places(nodes: list[Object], key: str) -> set[str]:
    return {dig_text(node, "metadata", "labels", key) for node in nodes} - {""}


def _share_of(written: str, whole: int) -> float:
    """Return a count that is written as a number, or as a percentage of the whole."""
    number = objects.quantity(written.removesuffix("%"))
    return number * whole / 100 if written.endswith("%") else number
