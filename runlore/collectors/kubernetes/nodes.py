"""Records the health of nodes, and whether one of them is the reason that the subject fails."""

import asyncio
from collections import Counter
from datetime import timedelta

from runlore.collectors.kubernetes.messages import condition_signal
from runlore.collectors.kubernetes.pods import is_troubled
from runlore.collectors.kubernetes.state import ClusterState, Member
from runlore.evidence.builder import RawSignal
from runlore.evidence.model import FaultType, Kind, Relation, Signal, Weight
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.refs import Ref
from runlore.util.errors import UnavailableError
from runlore.util.parsing import dig, dig_list, dig_text
from runlore.util.text import plural

_MAX_NODES = 10
_MAX_NAMESPACES_NAMED = 8
# No rule waits this long before it fires.
_CHRONIC = timedelta(days=1)
# Kubernetes' own conditions, and those that node-problem-detector calls permanent problems.
_NEVER_CHRONIC = ("Ready", "NetworkUnavailable", "KernelDeadlock", "ReadonlyFilesystem")
_FOLLOW_A_DEAD_NODE = (FaultType.SCHEDULING, FaultType.VOLUME_ATTACH, FaultType.NETWORK_NOT_READY)

# Conditions that are true when all is well, besides Ready. Node problem detectors add the opposite.
_GOOD_WHEN_TRUE = ("Ready", "Healthy", "Available", "IsVoter")


def is_down(node: Object | None) -> bool:
    """Return whether the node is not ready, or has stopped reporting."""
    return objects.status_of(objects.condition(node, "Ready")) in ("False", "Unknown")


def failing_conditions(node: Object) -> list[Object]:
    """Return the node's conditions that report a problem."""

    def is_a_problem(found: Object) -> bool:
        kind, status = dig_text(found, "type"), objects.status_of(found)
        if kind == "Ready":
            return status != "True"
        return status == ("False" if kind.endswith(_GOOD_WHEN_TRUE) else "True")

    return [c for c in dig_list(node, "status", "conditions") if is_a_problem(c)]


def is_chronic(state: ClusterState, condition: Object) -> bool:
    """Return whether a problem detector's condition was already so long before the alert.

    Some only describe a node, as GKE's `SysctlChanged` does. Pressure always matters.
    """
    kind, since = dig_text(condition, "type"), objects.time_at(condition, "lastTransitionTime")
    if since is None or kind in _NEVER_CHRONIC or kind.endswith("Pressure"):
        return False
    return since < state.builder.alerted_at - _CHRONIC


def is_failing(state: ClusterState, node: Object) -> bool:
    """Return whether a node reports a problem that is not chronic."""
    return not all(is_chronic(state, found) for found in failing_conditions(node))


def note_node(state: ClusterState, member: Member, node: Object) -> None:
    """Record a node's failing conditions, and whether it is cordoned."""
    for found in failing_conditions(node):
        weight = Weight.SYMPTOM if is_chronic(state, found) else state.weight_for(member)
        raw_signal = condition_signal(found, weight)
        at = objects.time_at(found, "lastTransitionTime")
        state.note(
            "nodes", member.place(), f"{raw_signal.reason}: {raw_signal.words}", raw_signal, at=at
        )
    if dig(node, "spec", "unschedulable"):
        raw_signal = RawSignal(Kind.CONDITION, "Cordoned", "the node is cordoned", Weight.SYMPTOM)
        state.note("nodes", member.place(), raw_signal.words, raw_signal)


async def note_node_load(state: ClusterState, member: Member) -> None:
    """Record how many pods a node holds, and of which namespaces."""
    try:
        pods = (await state.cluster.list("Pod", fields={"spec.nodeName": member.ref.name})).items
    except UnavailableError as error:
        state.missed(f"the pods on {member.ref}", str(error))
        return
    namespaces = Counter(objects.ref_of(pod).namespace for pod in pods)
    busiest = ", ".join(
        f"{name} ({count})" for name, count in namespaces.most_common(_MAX_NAMESPACES_NAMED)
    )
    readiness = "not ready" if is_down(member.item) else "Ready"
    text = f"The node is {readiness} and holds {plural(len(pods), 'pod')}"
    state.note("nodes", member.place(), text + (f", in {busiest}." if pods else "."))


async def add_hosts(state: ClusterState, members: list[Member]) -> list[Member]:
    """Add the unhealthy ones among the nodes that these members' pods run on."""
    pods = sorted((p for m in members for p in m.pods), key=lambda p: not is_troubled(state, p))
    live = [p for p in pods if is_troubled(state, p) or dig_text(p, "status", "phase") == "Running"]
    names = list(dict.fromkeys(filter(None, map(_node_name, live))))[:_MAX_NODES]
    nodes = await asyncio.gather(*(_get(state, name) for name in names))
    inventory = await state.inventory("")
    hosts = []
    for node in nodes:
        if node and is_failing(state, node):
            ref = objects.ref_of(node)
            hosts += state.add_member(ref, Relation.LINKED, inventory, node, needed=is_down(node))
    return hosts


def trace_to_node(state: ClusterState) -> None:
    """Mark what follows from a dead node as its consequence.

    If one dead node accounts for all that is fatal on the subject, it becomes the root.
    """
    dead = [m for m in state.members.values() if m.ref.kind == "Node" and is_down(m.item)]
    if len(dead) != 1 or dead[0].relation is not Relation.LINKED:
        return
    node = dead[0].ref
    own = [m for m in state.members.values() if m.relation is Relation.SUBJECT]
    hosts = {objects.ref_of(pod): _node_name(pod) for member in own for pod in member.pods}

    def follows(signal: Signal) -> bool:
        """Its pods' replacements find no room, or their volumes are still attached to it."""
        if signal.relation is not Relation.SUBJECT:
            return False
        if signal.fault_type in _FOLLOW_A_DEAD_NODE:
            return True
        return signal.reason == "StuckTerminating" and hosts.get(signal.object) == node.name

    if node.name in hosts.values():
        state.builder.blame(node, follows)
        fatal = [s for m in own for s in state.signals_of(m.ref) if s.weight is Weight.FATAL]
        if all(signal.points_to == node for signal in fatal):
            state.builder.root = node


async def events_of(state: ClusterState, ref: Ref) -> list[Object]:
    """Return the events of an object without a namespace, which may be filed under any."""
    fields = {"involvedObject.kind": ref.kind, "involvedObject.name": ref.name}
    try:
        return (await state.cluster.list("Event", fields=fields)).items
    except UnavailableError as error:
        state.missed(f"the events of {ref}", str(error), Kind.EVENT)
        return []


def _node_name(pod: Object) -> str:
    return dig_text(pod, "spec", "nodeName")


async def _get(state: ClusterState, name: str) -> Object | None:
    try:
        return await state.cluster.get("Node", name)
    except UnavailableError as error:
        state.missed("Nodes", str(error), Kind.CONDITION)
        return None
