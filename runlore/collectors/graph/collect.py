"""Starts the walk at the incident's subject, and records what it finds."""

from runlore.alerts.targets import names_only_a_place
from runlore.collectors.graph.graph import Graph, Workload
from runlore.collectors.graph.owned import specific_reason
from runlore.collectors.graph.walk import Walk
from runlore.collectors.kubernetes.state import Member
from runlore.evidence.chain import Chain, FindingType, best_of, unlinked
from runlore.evidence.model import Kind, RelatedObject, Relation, Weight
from runlore.kube.refs import RULE

_SHOWN_BY_STATE = (FindingType.SELECTOR, FindingType.SERVICE_PORT, FindingType.NO_REPLICAS)


async def find_chain(graph: Graph, own: list[Member]) -> None:
    """Record the chain from the subject to its root, if it says more than the signals do."""
    state, walk = graph.state, Walk(graph)
    subject = state.builder.subject
    if subject.kind == RULE and subject.namespace and not own:
        inventory = await state.inventory(subject.namespace)
        chain = best_of(await walk.over_namespace(inventory, stop_at_fault=True))
        # With a target of its own, such as a probed URL, the namespace may be only the prober's.
        if not all(map(names_only_a_place, state.builder.target.alerts)):
            chain = unlinked(chain)
    else:
        fronts = [m for m in state.members.values() if m.ref.kind == "Service" and m.is_needed]
        services = [m.item for m in fronts if m.item and _is_subjects(m, own)]
        workloads = [Workload(m.ref, m.inventory) for m in own if m.pods or m.ref.is_workload]
        if subject.kind == "PersistentVolumeClaim":  # those who use it show what has come of it
            users = (m for m in state.members.values() if m.relation is Relation.LINKED and m.pods)
            workloads += [Workload(m.ref, m.inventory) for m in users]
        for service in services:
            workloads += [w for w in await graph.behind(service) if w not in workloads]
        chain = await walk.from_subject(services, workloads)
        for member in own:
            is_custom = member.item in member.inventory.custom
            if member.item and is_custom and not (chain and chain[0].is_misfit):
                chain = specific_reason(member.inventory, member.item) or chain
        for workload in workloads if not chain else ():
            await _discount_harmless_errors(graph, walk, workload)
    if _adds_to_signals(graph, chain):
        await _describe_root(graph, chain)
        state.builder.note_chain(chain)
    known = {related.ref for related in state.builder.scope.related_objects}
    on_chain = [RelatedObject(finding.object, Relation.LINKED) for finding in chain]
    elsewhere = [RelatedObject(ref, Relation.NEIGHBOUR) for ref in graph.called_elsewhere]
    further = {
        related.ref: related for related in (*elsewhere, *on_chain) if related.ref not in known
    }
    state.builder.related_objects = (*state.builder.scope.related_objects, *further.values())


async def _describe_root(graph: Graph, chain: Chain) -> None:
    """Collect the root's own signals, where an entry may rest on those and not on the finding.

    The state shows some misfits in other words, and a log may have a second new error.
    """
    root = chain[1] if chain[0].is_change and len(chain) > 1 else chain[0]
    if root.type in _SHOWN_BY_STATE or root.is_from_log_lines:
        inventory = await graph.state.inventory(root.object.namespace)
        await graph.describe(Workload(root.object, inventory))


def _is_subjects(service: Member, own: list[Member]) -> bool:
    """Return whether the alert is on this Service, or on an Ingress that routes to it."""
    return service in own or any(member.ref.kind == "Ingress" for member in own)


async def _discount_harmless_errors(graph: Graph, walk: Walk, workload: Workload) -> None:
    """Make noise of the errors that a workload logs at its usual rate while it serves well."""
    doubtful = [
        signal
        for signal in graph.state.signals_of(workload.ref)
        if signal.kind is Kind.LOG and signal.weight is not Weight.FATAL
    ]
    if doubtful and (await walk.behaviours.of(workload)).serves_well:
        graph.state.builder.reweigh(Weight.NOISE, doubtful.__contains__)


def _adds_to_signals(graph: Graph, chain: Chain) -> bool:
    """Return False where the root is a fault that the subject's own signals already trace."""
    if not chain:
        return False
    root = chain[0]
    is_traced = root.type is FindingType.BROKEN and (
        graph.state.members[root.object].relation is not Relation.NEIGHBOUR
    )
    return not is_traced
