"""Compares a Service with the pods that it should reach, and an address with its Service."""

from runlore.collectors.graph.graph import Call, Graph, Workload, workloads_in
from runlore.collectors.graph.quotas import full_quota
from runlore.collectors.kubernetes.network import wrong_ports
from runlore.collectors.kubernetes.pods import states_its_ports
from runlore.evidence.chain import Chain, Finding, FindingType
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.objects import Inventory, format_labels
from runlore.util.parsing import dig_list, dig_map, dig_text


async def service_misfit(
    graph: Graph, service: Object, *, is_blamed: bool = False
) -> Finding | None:
    """Return why a Service cannot reach its pods: its selector, a target port or a protocol.

    If an alert or an error blames it, its pods' logs are read for the ports that they listen on.
    """
    ref, selector = objects.ref_of(service), dig_map(service, "spec", "selector")
    inventory = await graph.state.inventory(ref.namespace)
    if not selector or "Pod" in inventory.unreadable or "Pod" in inventory.cut:
        return None
    if not inventory.workloads_selected(selector):
        return _selector_misfit(service, inventory)
    pods = list(filter(objects.is_ready, inventory.pods_selected(selector)))
    is_in_doubt = is_blamed and pods and not states_its_ports(graph.state, inventory, pods[0])
    if is_in_doubt or any(wrong_ports(graph.state, inventory, service, pods)):
        # Its log may name a port that it left undeclared.
        for server in await graph.behind(service):
            await graph.describe(server)
    wrong = next(wrong_ports(graph.state, inventory, service, pods), "").removeprefix("it ")
    says = wrong or _wrong_protocol(service, pods)
    if not says:
        return None
    return Finding(FindingType.SERVICE_PORT, ref, says, since=objects.edited_at(service))


async def address_misfit(graph: Graph, call: Call) -> Chain:
    """Return why an address leads nowhere: there is no such Service, or it has no such port."""
    address, inventory = call.address, await graph.state.inventory(call.ref.namespace)
    written = f"has {address} in {address.setting}"
    if call.service is None:
        missing = f"{written}, and there is no {call.ref} in {call.ref.namespace}"
        finding = Finding(
            FindingType.ADDRESS, address.source, missing, keys=(written,), values=(address.host,)
        )
        # With a workload of that name, the address is right and it is the Service that is missing.
        if not inventory.workload_named(call.ref.name):
            return [finding]
        quota = full_quota(inventory, "services", "count/services")
        return [quota, missing_service(call)] if quota else [missing_service(call)]
    ports = [dig_text(port, "port") for port in dig_list(call.service, "spec", "ports")]
    # A headless Service or an ExternalName only gives addresses, so any port may work.
    is_proxied = objects.is_proxied(call.service)
    if address.port and ports and is_proxied and address.port not in ports:
        says = f"{written}, and {call.ref} has only port {', '.join(ports)}"
        return [
            Finding(
                FindingType.ADDRESS,
                address.source,
                says,
                keys=(written,),
                values=(f":{address.port}",),
            )
        ]
    return []


def missing_service(call: Call) -> Finding:
    """Return the finding for an address that is right, and whose Service does not exist."""
    address = call.address
    says = f"does not exist, and {address.source} has {address} in {address.setting}"
    keys, values = ("does not exist",), (address.host,)
    return Finding(FindingType.ADDRESS, call.ref, says, keys=keys, values=values)


def _selector_misfit(service: Object, inventory: Inventory) -> Finding:
    """Describe a selector that matches no pod, beside the labels that it was likely meant for."""
    selector = dig_map(service, "spec", "selector")
    says = fault = f"has the selector {format_labels(selector)}, which matches no pod"
    meant = _meant_for(service, inventory)
    if meant:
        labels = dig_map(meant.template, "metadata", "labels")
        compared = {key: labels[key] for key in selector if key in labels} or labels
        says += f"; the pods of {meant.ref} have {format_labels(compared)}"
    ref, edited = objects.ref_of(service), objects.edited_at(service)
    return Finding(FindingType.SELECTOR, ref, says, since=edited, keys=(fault,))


def _meant_for(service: Object, inventory: Inventory) -> Workload | None:
    """Return the workload of the Service's name, or else the only one with most of its labels."""
    named = inventory.workload_named(objects.name_of(service))
    if named:
        return Workload(named, inventory)
    wanted = dig_map(service, "spec", "selector").items()

    def shared(workload: Workload) -> int:
        labels = dig_map(workload.template, "metadata", "labels")
        return sum(labels.get(key) == value for key, value in wanted)

    ranked = sorted(workloads_in(inventory), key=shared, reverse=True)
    if not ranked:
        return None
    runner_up = shared(ranked[1]) if len(ranked) > 1 else 0
    return ranked[0] if shared(ranked[0]) > runner_up else None


def _wrong_protocol(service: Object, pods: list[Object]) -> str:
    """Describe a port that the Service carries only over a protocol that its pods do not serve."""
    declared = objects.ports_of(pods[0]) if pods else []
    offered: dict[str, set[str]] = {}
    for port in dig_list(service, "spec", "ports"):
        target = objects.target_of(port)
        offered.setdefault(target, set()).add(_protocol(port))
    for target, protocols in offered.items():
        same = (p for p in declared if target in (dig_text(p, "containerPort"), p.get("name")))
        served = set(map(_protocol, same))
        if served and served.isdisjoint(protocols):
            ours, theirs = (", ".join(sorted(names)) for names in (protocols, served))
            return f"carries port {target} over {ours}, but its pods serve it over {theirs}"
    return ""


def _protocol(port: Object) -> str:
    return dig_text(port, "protocol") or "TCP"
