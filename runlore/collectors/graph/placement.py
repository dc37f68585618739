"""Compares a pod that has no node yet with each node, to name the term that fails.

Whether a node has room left is for the scheduler to say, since it knows every pod there.
"""

from dataclasses import replace
from typing import NamedTuple

from runlore.collectors.graph.graph import Graph, Workload
from runlore.collectors.graph.resources import format_amount, resources_of
from runlore.collectors.querying import cut_to
from runlore.evidence.chain import Finding, FindingType
from runlore.evidence.model import FaultType
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.util.parsing import dig, dig_list, dig_map, dig_text
from runlore.util.text import plural

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_CORDON = "node.kubernetes.io/unschedulable"
# Most pods are meant to stay off these nodes.
_CONTROL_PLANE_TAINTS = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_MAX_VALUES = 4


class _Term(NamedTuple):
    """One expression of a pod's node selector or node affinity."""

    rule: str
    expression: Object

    def __str__(self) -> str:
        return objects.format_selector({"matchExpressions": [self.expression]})


async def placement_misfit(
    graph: Graph, workload: Workload, pod: Object, *, planned: int = 0
) -> Finding | None:
    """Return the selector, affinity, cordon, taint or request that leaves a pod no node.

    It narrows the nodes down rule by rule, and blames the rule that leaves none. For preflight,
    `pod` is a template, and `planned` is how many of it are to replace the workload's pods.
    """
    nodes = await graph.objects_of("Node")
    if not nodes:
        return None
    selected = [node for node in nodes if not _unmet_term(pod, node)]
    if not selected:
        return _finding(workload, pod, *_no_such_node(pod, nodes))
    open_nodes = [node for node in selected if not _blocking_taint(pod, node)]
    if not open_nodes:
        closed = _closed_node_finding(workload, pod, selected)
        return replace(closed, says=closed.says + _other_reasons(pod, nodes, selected))
    misfit = _unmet_pod_affinity(workload, pod, open_nodes, nodes, planned)
    others = _other_reasons(pod, nodes, open_nodes)
    if misfit:
        requirement, outcome = misfit
        return _finding(workload, pod, requirement, outcome + others)
    signals = graph.state.signals_of(workload.ref)
    refusals = sorted(
        {s.keys[0] for s in signals if s.fault_type is FaultType.SCHEDULING and s.keys}
    )
    too_large = _too_large(pod, open_nodes)
    if too_large and planned:
        return _finding(workload, pod, "fits on no node", too_large + others)
    details = too_large + others
    if details and refusals:
        said = f"fits on no node: {', '.join(refusals)}"
        return _finding(workload, pod, said, details, tuple(refusals))
    return None


def nodes_open_to(pod: Object, nodes: list[Object]) -> list[Object]:
    """Return the nodes that a pod's selector, node affinity and tolerations allow."""
    return [node for node in nodes if not (_unmet_term(pod, node) or _blocking_taint(pod, node))]


def _finding(
    workload: Workload, pod: Object, requirement: str, details: str, values: tuple[str, ...] = ()
) -> Finding:
    """Build a finding. Only `requirement` goes into a signature, since the details vary."""
    since = objects.created_at(pod)
    return Finding(
        FindingType.PLACEMENT,
        workload.ref,
        requirement + details,
        since=since,
        keys=(requirement,),
        values=values,
    )


def _other_reasons(pod: Object, nodes: list[Object], remaining: list[Object]) -> str:
    """Say what ruled out the nodes that are not among `remaining`, control planes aside."""
    reasons: dict[str, list[str]] = {}
    for node in (node for node in nodes if not any(node is other for other in remaining)):
        term, taint = _unmet_term(pod, node), _blocking_taint(pod, node) or {}
        if taint.get("key") in _CONTROL_PLANE_TAINTS:
            continue
        reason = "a cordon" if taint.get("key") == _CORDON else f"the taint {_taint_name(taint)}"
        if term:
            reason = f"its {term.rule} {term}"
        reasons.setdefault(reason, []).append(objects.name_of(node))
    return "".join(
        f"; {reason} rules out {', '.join(cut_to(names, _MAX_VALUES))}"
        for reason, names in list(reasons.items())[:_MAX_VALUES]
    )


def _too_large(pod: Object, nodes: list[Object]) -> str:
    """Describe a request that no node could meet even if it were empty."""
    for resource, amount in resources_of(pod, "requests").items():
        sizes = [dig_map(node, "status", "allocatable") for node in nodes]
        largest = max((dig_text(size, resource) for size in sizes), key=objects.quantity)
        # A node lists a device, such as `nvidia.com/gpu`, only if it has one.
        is_known = all(resource in size or (size and "/" in resource) for size in sizes)
        if is_known and amount > objects.quantity(largest):
            asked = f"{format_amount(amount)} of {resource}"
            return f"; it requests {asked}, and the largest has {largest or 'none'}"
    return ""


def _unmet_term(pod: Object, node: Object) -> _Term | None:
    """Return the first term of the pod's node selector or affinity that a node does not meet."""
    for key, value in dig_map(pod, "spec", "nodeSelector").items():
        expression = {"key": key, "operator": "In", "values": [value]}
        if not _meets(node, expression):
            return _Term("node selector", expression)
    unmet = []
    for term in dig_list(pod, "spec", "affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms"):
        failed = [e for e in dig_list(term, "matchExpressions") if not _meets(node, e)]
        by_name = dig_list(term, "matchFields")
        named = {"metadata": {"labels": {"metadata.name": objects.name_of(node)}}}
        failed += [expression for expression in by_name if not _meets(named, expression)]
        if not failed:  # one term is enough
            return None
        unmet.append(failed[0])
    return _Term("node affinity", unmet[0]) if unmet else None


def _meets(node: Object, expression: Object) -> bool:
    if expression.get("operator") in ("Gt", "Lt"):
        return True  # rare, and not compared
    return objects.selects({"matchExpressions": [expression]}, node)


def _no_such_node(pod: Object, nodes: list[Object]) -> tuple[str, str]:
    unmet = [term for term in (_unmet_term(pod, node) for node in nodes) if term]
    # A term that some nodes meet is not the one to blame.
    blamed = min(unmet, key=lambda term: sum(_meets(node, term.expression) for node in nodes))
    key = dig_text(blamed.expression, "key")
    values = sorted({_label(node, key) for node in nodes} - {""})
    have = f"they have {', '.join(values[:_MAX_VALUES])}" if values else "none has that label"
    return f"requires {blamed} by its {blamed.rule}", f", which no node meets; {have}"


def _blocking_taint(pod: Object, node: Object) -> Object | None:
    """Return the node's first taint that keeps the pod off it. A cordon counts as one."""
    taints = dig_list(node, "spec", "taints")
    if dig(node, "spec", "unschedulable") and not any(t.get("key") == _CORDON for t in taints):
        taints = [{"key": _CORDON, "effect": "NoSchedule"}, *taints]
    tolerations = dig_list(pod, "spec", "tolerations")
    for taint in taints:
        if taint.get("effect") != "PreferNoSchedule" and not any(
            _tolerates(t, taint) for t in tolerations
        ):
            return taint
    return None


def _tolerates(toleration: Object, taint: Object) -> bool:
    is_any_value = toleration.get("operator") == "Exists"
    return (
        dig_text(toleration, "effect") in ("", taint.get("effect"))
        and dig_text(toleration, "key") in ("", taint.get("key"))
        and (is_any_value or dig_text(toleration, "value") == dig_text(taint, "value"))
    )


def _closed_node_finding(workload: Workload, pod: Object, nodes: list[Object]) -> Finding:
    """Describe the cordon or the taint on the nodes that the pod could otherwise use."""
    barriers = [(node, _blocking_taint(pod, node) or {}) for node in nodes]
    ordinary = [
        (n, taint) for n, taint in barriers if taint.get("key") not in _CONTROL_PLANE_TAINTS
    ]
    node, taint = (ordinary or barriers)[0]
    alike = sum(other.get("key") == taint.get("key") for _, other in barriers) - 1
    others = f", like {plural(alike, 'other node')}," if alike else ""
    if taint.get("key") == _CORDON:
        state = "is cordoned"
        says = f"{state}{others} and {workload.ref} has no other node"
    else:
        state = f"has the taint {_taint_name(taint)}"
        says = f"{state}{others or ','} which {workload.ref} does not tolerate"
    since = objects.time_at(taint, "timeAdded")
    values = ("were unschedulable" if taint.get("key") == _CORDON else dig_text(taint, "key"),)
    return Finding(
        FindingType.NODE_CLOSED,
        objects.ref_of(node),
        says,
        since=since,
        keys=(state,),
        values=values,
    )


def _taint_name(taint: Object) -> str:
    name = "=".join(filter(None, (dig_text(taint, "key"), dig_text(taint, "value"))))
    return f"{name}:{dig_text(taint, 'effect')}"


def _unmet_pod_affinity(
    workload: Workload, pod: Object, open_nodes: list[Object], nodes: list[Object], planned: int
) -> tuple[str, str] | None:
    """Describe a required affinity to, or away from, the namespace's pods that no node meets."""
    inventory = workload.inventory
    leaving = set(map(objects.name_of, workload.pods)) if planned else set()
    staying = [p for p in inventory.items("Pod") if objects.name_of(p) not in leaving]
    for rule, wants_company in (("podAntiAffinity", False), ("podAffinity", True)):
        for term in dig_list(pod, "spec", "affinity", rule, _REQUIRED):
            if term.keys() & {"namespaces", "namespaceSelector"}:
                continue
            selector, key = dig_map(term, "labelSelector"), dig_text(term, "topologyKey")
            hosts = {
                dig_text(p, "spec", "nodeName") for p in staying if objects.selects(selector, p)
            }
            means_itself = bool(planned) and objects.selects(selector, pod)
            if planned and wants_company and (means_itself or "" in hosts):
                continue  # its company is yet to be placed too
            taken = {_label(node, key) for node in nodes if objects.name_of(node) in hosts}
            places = {_label(node, key) for node in open_nodes}
            left = places & taken if wants_company else places - taken
            if len(left) >= (planned if means_itself and "" not in left else 1):
                continue
            pods = f"pods with {objects.format_selector(selector)} by {key}"
            count = plural(len(open_nodes), "node")
            if wants_company:
                return f"has a pod affinity to {pods}", f", and none is near its {count}"
            room = f"leaves room for {len(left)} of its {planned} replicas"
            outcome = room if left else f"rules out its {count}"
            return f"has an anti-affinity to {pods}", f", which {outcome}"
    return None


def _label(node: Object, key: str) -> str:
    return dig_text(node, "metadata", "labels", key)
