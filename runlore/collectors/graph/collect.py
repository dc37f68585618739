"""Starts the walk at the incident's subject, and records what it finds."""

from runlore.alerts.targets import names_only_a_place
from runlore.collectors.graph.graph import Graph, Workload
from runlore.collectors.graph.owned import specific_reason
from runlore.collectors.graph.walk import Walk
from runlore.collectors.kubernetes.state import Member
from runlore.evidence.chain import Chain, FindingType, best_of, unlinked
from runlore.evidence.model import Kind, RelatedObject, Relation, Weight
from runlore.kube.cluster import Object
from runlore.kube.refs import RULE

# The Kubernetes collector has signals of its own for these faults.
_SHOWN_BY_STATE = (FindingType.SELECTOR, FindingType.SERVICE_PORT, FindingType.NO_REPLICAS)


async def find_chain(graph: Graph, subjects: list[Member]) -> None:
    """Record the chain from the subject to its root, if it says more than the signals do.

    `subjects` are the objects that the alert is on. An alert on a whole namespace has none.
    """
    builder = graph.state.builder
    if builder.subject.kind == RULE and builder.subject.namespace and not subjects:
        chain = await _chain_in_namespace(graph, builder.subject.namespace)
    else:
        chain = await _chain_from_subjects(graph, subjects)
    if _adds_to_signals(graph, chain):
        await _describe_root(graph, chain)
        builder.note_chain(chain)
    _add_related_objects(graph, chain)


async def _chain_in_namespace(graph: Graph, namespace: str) -> Chain:
    """Return the surest chain anywhere in a namespace."""
    inventory = await graph.state.inventory(namespace)
    chain = best_of(await Walk(graph).over_namespace(inventory, stop_at_fault=True))
    # If an alert has a target, such as a probed URL, the namespace may be only the prober's.
    is_about_namespace = all(map(names_only_a_place, graph.state.builder.target.alerts))
    return chain if is_about_namespace else unlinked(chain)


async def _chain_from_subjects(graph: Graph, subjects: list[Member]) -> Chain:
    """Return the chain that explains an alert on these objects."""
    walk = Walk(graph)
    services, workloads = await _starting_points(graph, subjects)
    chain = await walk.from_subject(services, workloads)
    for member in subjects:
        is_custom = member.item in member.inventory.custom
        if member.item and is_custom and not (chain and chain[0].is_misfit):
            chain = specific_reason(member.inventory, member.item) or chain
    if not chain:
        for workload in workloads:
            await _discount_harmless_errors(graph, walk, workload)
    return chain


async def _starting_points(
    graph: Graph, subjects: list[Member]
) -> tuple[list[Object], list[Workload]]:
    """Return the Services and the workloads at which the walk begins."""
    members = graph.state.members.values()
    fronts = [m for m in members if m.ref.kind == "Service" and m.is_needed]
    services = [m.item for m in fronts if m.item and _is_alerted_on(m, subjects)]
    workloads = [Workload(m.ref, m.inventory) for m in subjects if m.pods or m.ref.is_workload]
    if graph.state.builder.subject.kind == "PersistentVolumeClaim":
        # A claim's trouble shows in the workloads that mount it.
        users = (m for m in members if m.relation is Relation.LINKED and m.pods)
        workloads += [Workload(m.ref, m.inventory) for m in users]
    for service in services:
        workloads += [w for w in await graph.behind(service) if w not in workloads]
    return services, workloads


def _add_related_objects(graph: Graph, chain: Chain) -> None:
    """Add the chain's objects, and the Services called in other namespaces, to the scope."""
    builder = graph.state.builder
    known = {related.ref for related in builder.scope.related_objects}
    relations = dict.fromkeys(graph.called_elsewhere, Relation.NEIGHBOUR)
    relations |= {finding.object: Relation.LINKED for finding in chain}
    added = [RelatedObject(ref, relations[ref]) for ref in relations if ref not in known]
    builder.related_objects = (*builder.scope.related_objects, *added)


async def _describe_root(graph: Graph, chain: Chain) -> None:
    """Collect the signals of the root's object, since an entry's signature may be written on those.

    Kubernetes shows some misfits in other words than the walk, and a log may have a second new
    error beside the one that the chain quotes.
    """
    root = chain[1] if chain[0].is_change and len(chain) > 1 else chain[0]
    if root.type in _SHOWN_BY_STATE or root.is_from_log_lines:
        inventory = await graph.state.inventory(root.object.namespace)
        await graph.describe(Workload(root.object, inventory))


def _is_alerted_on(service: Member, subjects: list[Member]) -> bool:
    """Return whether the alert is on this Service, or on an Ingress that routes to it."""
    return service in subjects or any(member.ref.kind == "Ingress" for member in subjects)


async def _discount_harmless_errors(graph: Graph, walk: Walk, workload: Workload) -> None:
    """Reweigh a workload's errors as noise, if none of them is new and it serves requests well."""
    doubtful = [
        signal
        for signal in graph.state.signals_of(workload.ref)
        if signal.kind is Kind.LOG and signal.weight is not Weight.FATAL
    ]
    if doubtful and (await walk.behaviours.of(workload)).serves_well:
        graph.state.builder.reweigh(Weight.NOISE, doubtful.__contains__)


def _adds_to_signals(graph: Graph, chain: Chain) -> bool:
    """Return False for no chain, or one whose root is a broken workload that was linked anyway."""
    if not chain:
        return False
    root = chain[0]
    is_traced = root.type is FindingType.BROKEN and (
        graph.state.members[root.object].relation is not Relation.NEIGHBOUR
    )
    return not is_traced
