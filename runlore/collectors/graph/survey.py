"""Lists what is in trouble in a namespace, for a scan."""

from runlore.collectors.graph.graph import Graph
from runlore.collectors.graph.walk import Walk
from runlore.collectors.kubernetes import nodes, resources
from runlore.collectors.kubernetes.network import broken_backends
from runlore.collectors.kubernetes.state import NAMESPACED_KINDS
from runlore.kube import objects
from runlore.kube.objects import Inventory
from runlore.kube.refs import Ref


async def troubled_in(graph: Graph, namespace: str) -> list[Ref]:
    """Return an object to diagnose for each trouble. With no namespace, those are nodes."""
    if not namespace:
        all_nodes = await graph.objects_of("Node") or []
        return [objects.ref_of(node) for node in all_nodes if nodes.is_failing(graph.state, node)]
    inventory = await graph.state.inventory(namespace)
    for kind in NAMESPACED_KINDS:
        graph.state.need(inventory, kind)
    chains = await Walk(graph).over_namespace(inventory, stop_at_fault=False)
    # Of the chains with one root, the longest shows all that suffers from it.
    longest = {chain[0].object: chain for chain in sorted(chains, key=len)}
    ordered = sorted(longest.values(), key=lambda chain: chain[0].certainty)
    ends = (_last_in(namespace, [finding.object for finding in chain]) for chain in ordered)
    return list(dict.fromkeys([*filter(None, ends), *_failing_by_status(inventory)]))


def _last_in(namespace: str, refs: list[Ref]) -> Ref | None:
    return next((ref for ref in reversed(refs) if ref.namespace == namespace), None)


def _failing_by_status(inventory: Inventory) -> list[Ref]:
    """Return what no walk begins at: failed Jobs, custom resources and Ingresses."""
    failing = [item for item in inventory.custom if resources.failing_conditions(item)]
    refs = {objects.ref_of(item) for item in failing}
    # What a failing object owns is diagnosed with it.
    to_diagnose = [
        objects.ref_of(item) for item in failing if objects.controller_of(item) not in refs
    ]
    jobs = sorted(inventory.items("Job"), key=objects.name_of)
    latest = {inventory.owner_of(objects.ref_of(job)): job for job in jobs}
    for owner, job in latest.items():
        if objects.status_of(objects.condition(job, "Failed")) == "True":
            to_diagnose.append(owner)
    if "Service" not in inventory.unreadable:
        for ingress in inventory.items("Ingress"):
            if any(broken_backends(ingress, inventory)):
                to_diagnose.append(objects.ref_of(ingress))
    return to_diagnose
