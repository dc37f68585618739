"""Runs every comparison on one namespace of a world.

`past` is the world before the change, which tells what is known to work.
"""

import re
from collections.abc import AsyncIterator, Iterator

from runlore.collectors.graph.claims import claim_misfit, volume_misfit
from runlore.collectors.graph.graph import Workload, workloads_in
from runlore.collectors.graph.placement import nodes_open_to, placement_misfit
from runlore.collectors.graph.services import service_misfit
from runlore.collectors.kubernetes.network import broken_backends
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.objects import format_labels, format_selector
from runlore.kube.refs import Ref
from runlore.preflight.fit.admission import claim_size_misfits, pod_misfits, update_misfits
from runlore.preflight.fit.calls import call_misfits, users_of
from runlore.preflight.fit.limits import heap_misfits
from runlore.preflight.fit.probes import probe_misfits
from runlore.preflight.fit.references import reference_misfits
from runlore.preflight.fit.replicas import autoscaler_misfits, budget_misfits, spreading_misfits
from runlore.preflight.fit.security import security_misfits
from runlore.preflight.fit.usage import quota_misfits
from runlore.preflight.fit.world import Misfit, World, is_wanted, named, replicas_of
from runlore.util.parsing import dig, dig_list, dig_map, dig_text

_SERVICE_NAME = re.compile(r"([\w-]+)\.([\w-]+)\.svc\.cluster\.local\.?")


async def misfits_in(world: World, past: World, namespace: str) -> list[Misfit]:
    """Return all that does not fit in a namespace."""
    inventory = await world.state.inventory(namespace)
    earlier = await past.state.inventory(namespace)
    ranges = (await world.plan.list("LimitRange", namespace)).items
    found = list(update_misfits(inventory, earlier))
    for service in inventory.items("Service"):
        found += [misfit async for misfit in _of_service(world, past, service)]
    for ingress in inventory.items("Ingress") if "Service" not in inventory.unreadable else ():
        for _, words in broken_backends(ingress, inventory):
            says = f"has a broken route: {words}"
            key = says.partition(", which")[0]
            found.append(Misfit(objects.ref_of(ingress), says, key, missing=words))
    for claim in inventory.items("PersistentVolumeClaim"):
        if dig(claim, "status", "phase") == "Pending":
            graph = world.graph(objects.ref_of(claim))
            unbound = await volume_misfit(graph, claim, is_planned=True)
            found += [Misfit.of(unbound)] if unbound else []
        old = earlier.find(objects.ref_of(claim))
        if dig(claim, "spec", "resources") != dig(old, "spec", "resources"):
            found += claim_size_misfits(claim, ranges)
    for workload in filter(is_wanted, workloads_in(inventory)):
        found += [misfit async for misfit in _of_workload(world, past, workload)]
        found += pod_misfits(workload, ranges)
        found += await call_misfits(world, past, workload)
        found += await probe_misfits(world, past, workload)
        found += await reference_misfits(world, workload)
        found += security_misfits(world, workload)
        found += heap_misfits(workload)
    knows_defaults = world.plan.could_list("LimitRange", namespace)
    found += quota_misfits(inventory, earlier, knows_defaults=knows_defaults)
    found += autoscaler_misfits(world.plan, inventory, earlier)
    return [*found, *budget_misfits(inventory)]


async def _of_workload(world: World, past: World, workload: Workload) -> AsyncIterator[Misfit]:
    graph, template = world.graph(workload.ref), workload.template
    selector = dig_map(workload.item, "spec", "selector")
    if selector and not objects.selects(selector, template):
        labels = format_labels(dig_map(template, "metadata", "labels")) or "no labels"
        says = f"has the selector {format_selector(selector)}, and its pods have {labels}"
        yield Misfit(workload.ref, says)
    for name in objects.claims_of(template):
        alone = {"spec": {"volumes": [{"persistentVolumeClaim": {"claimName": name}}]}}
        for finding in (await claim_misfit(graph, workload.inventory, alone))[-1:]:
            if not workload.inventory.find(finding.object):
                says = f"mounts {finding.object}, which {finding.says}"
                yield Misfit(workload.ref, says, missing=name)
    if dig(template, "spec", "nodeName"):  # the scheduler has no say
        return
    count = max(replicas_of(workload), 1)
    unplaced = await placement_misfit(graph, workload, template, planned=count)
    earlier, nodes = await past.workload(workload.ref), await graph.objects_of("Node") or []
    if unplaced:
        # A closed node is named once for each workload that it shuts out.
        key = f"{workload.ref} {unplaced.keys}"
        is_new_daemon = workload.ref.kind == "DaemonSet" and not earlier.item
        # A chart may bring a DaemonSet for Windows or GPU nodes, which does no harm without any.
        may_idle = is_new_daemon and not nodes_open_to(template, nodes)
        yield Misfit(unplaced.object, unplaced.says, key, is_sure=not may_idle)
        return
    for misfit in spreading_misfits(workload, earlier, nodes):
        yield misfit


async def _of_service(world: World, past: World, service: Object) -> AsyncIterator[Misfit]:
    ref = objects.ref_of(service)
    graph = world.graph(ref)
    servers = await graph.behind(service)
    finding = await service_misfit(graph, service)
    earlier = dig_list((await past.state.inventory(ref.namespace)).find(ref), "spec", "ports")
    # A pod need not declare its ports, so a second Service may well target one that it does not.
    is_second = not earlier and any(len(graph.in_front_of(server)) > 1 for server in servers)
    ports = dig_list(service, "spec", "ports")
    has_named_target = any(dig_text(port, "targetPort")[:1].isalpha() for port in ports)
    is_broken = bool(finding) and (has_named_target or not is_second)
    if finding:
        yield Misfit.of(finding, is_sure=is_broken, missing="" if servers else ref.name)
    for misfit in await _dangling_alias(world, service):
        yield misfit
    # For the same reason one match clears a Service. Here each port is judged.
    for port in ports if servers else ():
        alone = service | {"spec": dig_map(service, "spec") | {"ports": [port]}}
        wrong = await service_misfit(graph, alone)
        if wrong:
            was_there = any(port.get(k) == p.get(k) for p in earlier for k in ("name", "port"))
            yield Misfit.of(wrong, is_sure=was_there or is_broken)
        for misfit in _undeclared(service, port, servers):
            yield misfit
    if servers and not any(map(is_wanted, servers)):
        users = await users_of(world, service)
        says = f"is scaled to zero replicas, which leaves {ref} no pod"
        needed = f", and it is used by {', '.join(users)}" if users else ""
        yield Misfit(servers[0].ref, says + needed, says, is_sure=bool(users))


async def _dangling_alias(world: World, service: Object) -> list[Misfit]:
    """Return a misfit if an ExternalName is that of a Service of this cluster that is not there."""
    alias = dig_text(service, "spec", "externalName")
    in_cluster = _SERVICE_NAME.fullmatch(alias)
    if not in_cluster:
        return []
    name, namespace = in_cluster.groups()
    ref, inventory = Ref("Service", name, namespace), await world.state.inventory(namespace)
    if inventory.find(ref):
        return []
    reason = inventory.unreadable.get("Service")
    lack = f"which could not be looked up: {reason}" if reason else f"and there is no {named(ref)}"
    says = f"is another name for {alias}, {lack}"
    return [Misfit(objects.ref_of(service), says, is_sure=not reason, missing=ref.name)]


def _undeclared(service: Object, port: Object, servers: list[Workload]) -> Iterator[Misfit]:
    """Yield each workload that is sent a port which it does not declare, though others there do.

    Where none declares any port, there is nothing to compare with, and that is said.
    """
    ref, target = objects.ref_of(service), objects.target_of(port)
    declared = {
        server.ref: {dig_text(p, "containerPort") for p in objects.ports_of(server.pods[0])}
        for server in servers
        if server.pods and target.isdigit()
    }
    serving = [server for server, numbers in declared.items() if target in numbers]
    if declared and not any(declared.values()):
        yield Misfit(ref, f"targets port {target}, and its pods declare no port", is_sure=False)
    for stray in (server for server in declared if serving and server not in serving):
        selector = format_labels(dig_map(service, "spec", "selector"))
        says = f"has the labels {selector}, so {ref} sends it port {target}"
        yield Misfit(stray, f"{says}, which {serving[0]} declares and it does not", says)
