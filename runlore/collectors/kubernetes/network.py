"""Records whether traffic can reach and leave a pod: Services, Ingresses and NetworkPolicies.

It compares selectors and ports with the pods, so it needs no Endpoints.
"""

from collections.abc import Iterator

from runlore.collectors.kubernetes.pods import states_its_ports
from runlore.collectors.kubernetes.state import ClusterState, Member
from runlore.evidence.builder import Place, RawSignal
from runlore.evidence.changes import RECENT, Change
from runlore.evidence.model import Kind, Relation, Weight
from runlore.evidence.words import is_connectivity
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.objects import Inventory, format_labels
from runlore.kube.refs import Ref
from runlore.util.parsing import dig, dig_list, dig_map, dig_text

_POLICY_SOURCE = "network_policies"
_MAX_POLICIES = 4
_MAX_RULES = 4
# Replicas serve the same ports, so a few are enough.
_SAMPLED_PODS = 5
_PEERS = {"Ingress": "from", "Egress": "to"}


def backends_of(ingress: Object) -> list[Object]:
    """Return the references to Services in an Ingress."""
    services = [dig_map(ingress, "spec", "defaultBackend", "service")]
    for rule in dig_list(ingress, "spec", "rules"):
        services += [
            dig_map(path, "backend", "service") for path in dig_list(rule, "http", "paths")
        ]
    # The AWS Load Balancer Controller takes such a name for that of an action in an annotation.
    return [s for s in services if s and dig_text(s, "port", "name") != "use-annotation"]


def workloads_behind(service: Object | None, inventory: Inventory) -> list[Ref]:
    """Return the workloads that a Service selects, without those that are switched off.

    One at zero replicas is only switched off while another has pods, as after a blue-green release.
    """
    selected = inventory.workloads_selected(dig_map(service, "spec", "selector"))
    wanted = [ref for ref in selected if dig(inventory.find(ref), "spec", "replicas") != 0]
    return wanted if any(map(inventory.pods_by_owner.get, wanted)) else selected


def note_service(state: ClusterState, member: Member, service: Object) -> None:
    """Record whether a Service has ready pods, and targets a port that they serve."""
    selector, inventory = dig_map(service, "spec", "selector"), member.inventory
    if not selector or "Pod" in inventory.unreadable or "Pod" in inventory.cut:
        return
    pods = inventory.pods_selected(selector)
    ready = [pod for pod in pods if objects.is_ready(pod)]
    weight = state.weight_for(member)
    raw_signals = [
        RawSignal(Kind.CONDITION, "TargetPortMismatch", w, weight)
        for w in wrong_ports(state, inventory, service, ready)
    ]
    if not pods and not inventory.workloads_selected(selector):
        words = f"no endpoints: its selector {format_labels(selector)} matches no pod"
        hint = _nearest_labels(member, selector)
        raw_signals.append(
            RawSignal(Kind.CONDITION, "SelectorMatchesNoPods", words + hint, weight, keys=(words,))
        )
    elif not ready:
        words = f"no endpoints: none of its {len(pods)} pods is ready"
        raw_signals.append(RawSignal(Kind.CONDITION, "NoReadyEndpoints", words, Weight.SYMPTOM))
    for raw_signal in raw_signals:
        state.note("services", member.place(), raw_signal.words, raw_signal)
    if not raw_signals and member.relation is Relation.SUBJECT:
        state.note("services", member.place(), f"{len(ready)} of its {len(pods)} pods are ready.")


def note_ingress(state: ClusterState, member: Member, ingress: Object) -> None:
    """Record each backend of an Ingress whose Service or port does not exist."""
    if not state.need(member.inventory, "Service", Kind.CONDITION):
        return
    for reason, words in broken_backends(ingress, member.inventory):
        raw_signal = RawSignal(Kind.CONDITION, reason, words, state.weight_for(member))
        state.note("services", member.place(), words, raw_signal)


def broken_backends(
    ingress: Object, inventory: Inventory, only: str = ""
) -> Iterator[tuple[str, str]]:
    """Yield a reason and a description for each backend whose Service or port does not exist.

    With `only`, the backends of other Services are passed over.
    """
    for backend in backends_of(ingress):
        name = dig_text(backend, "name")
        if only and name != only:
            continue
        port = dig_text(backend, "port", "number") or dig_text(backend, "port", "name")
        service = inventory.find(Ref("Service", name, inventory.namespace))
        ports = dig_list(service, "spec", "ports")
        if service is None:
            yield "BackendNotFound", f"its backend Service {name} does not exist"
        elif ports and not any(port in (dig_text(p, "port"), p.get("name")) for p in ports):
            offered = ", ".join(f"port {dig_text(p, 'port')}" for p in ports)
            words = f"it routes to port {port} of Service {name}, which has only {offered}"
            yield "BackendPortNotFound", words


def note_policies(state: ClusterState, member: Member) -> None:
    """Record the NetworkPolicies that select a workload, and any that is new or cuts it off."""
    if not member.pods:
        return
    signals = state.signals_of(member.ref)
    cannot_connect = any(s.kind is Kind.LOG and is_connectivity(s.quote) for s in signals)
    if cannot_connect:
        state.need(member.inventory, "NetworkPolicy")
    policies = member.inventory.items("NetworkPolicy")
    selecting = [p for p in policies if picks(dig_map(p, "spec", "podSelector"), member.pods[0])]
    selecting.sort(key=lambda policy: dig_text(policy, "metadata", "creationTimestamp"))
    outward = [policy for policy in selecting if "Egress" in directions_of(policy)]
    # Policies only add to what is allowed, so one rule anywhere means that something gets out.
    is_cut_off = cannot_connect and not any(dig_list(p, "spec", "egress") for p in outward)

    for policy in reversed(selecting[-_MAX_POLICIES:]):
        ref, created = objects.ref_of(policy), objects.created_at(policy)
        place = Place(ref, member.ref, member.relation)
        text = f"{ref} selects its pods and allows {_describe_policy(policy)}."
        raw_signals = []
        if is_cut_off and outward and policy is outward[-1]:
            words = f"{ref} selects its pods, and no policy allows them any egress"
            raw_signals.append(RawSignal(Kind.FLOW, "EgressDenied", words, Weight.CAUSE))
        if created and created >= state.builder.onset - RECENT:
            raw_signals.append(
                RawSignal(Kind.CHANGE, "NetworkPolicy", f"{ref} was created", Weight.SYMPTOM)
            )
            change = Change("policy", member.ref.resource, f"The new {text}", created)
            state.builder.note_change(_POLICY_SOURCE, place, change, *raw_signals)
        else:
            state.note(_POLICY_SOURCE, place, text, *raw_signals)


def wrong_ports(
    state: ClusterState, inventory: Inventory, service: Object, pods: list[Object]
) -> Iterator[str]:
    """Describe each port that the Service targets and its pods do not serve."""
    if not pods:
        return
    declared = [port for pod in pods[:_SAMPLED_PODS] for port in objects.ports_of(pod)]
    numbers = {dig_text(port, "containerPort") for port in declared}
    for pod in pods[:_SAMPLED_PODS]:
        numbers |= state.listening[inventory.owner_of(objects.ref_of(pod))]
    served = numbers | {dig_text(port, "name") for port in declared}
    targets = [objects.target_of(port) for port in dig_list(service, "spec", "ports")]
    # A pod need not declare the ports that it serves, so one match clears the numbered ones.
    numbers_are_wrong = states_its_ports(state, inventory, pods[0]) and served.isdisjoint(targets)
    for target in targets:
        if target not in served and (numbers_are_wrong or not target.isdigit()):
            offered = ", ".join(f"port {number}" for number in sorted(numbers)) or "no port"
            yield f"it targets port {target}, but its pods serve {offered}"


def _nearest_labels(member: Member, selector: Object) -> str:
    """Describe the labels of the pods that the Service was probably meant to select."""
    owner = member.inventory.workload_named(member.ref.name)
    pods = member.inventory.pods_by_owner.get(owner, []) if owner else []
    if not pods:
        return ""
    labels = dig_map(pods[0], "metadata", "labels")
    compared = {key: labels[key] for key in selector if key in labels} or labels
    return f"; the pods of {owner} have {format_labels(compared)}"


def picks(pod_selector: Object, pod: Object) -> bool:
    """Return whether a NetworkPolicy's selector picks a pod. An empty one picks all."""
    selector = {key: v for key, v in pod_selector.items() if v}
    return not selector or objects.selects(selector, pod)


def directions_of(policy: Object) -> list[str]:
    """Return which of `Ingress` and `Egress` the policy restricts."""
    stated = dig(policy, "spec", "policyTypes")
    if isinstance(stated, list):
        return [name for name in _PEERS if name in stated]
    return ["Ingress", "Egress"] if dig(policy, "spec", "egress") else ["Ingress"]


def _describe_policy(policy: Object) -> str:
    parts = []
    for direction in directions_of(policy):
        name = direction.lower()
        rules = dig_list(policy, "spec", name)
        allowed = [_describe_rule(rule, _PEERS[direction]) for rule in rules[:_MAX_RULES]]
        if len(rules) > _MAX_RULES:
            allowed.append("more")
        parts.append(f"{name} {' or '.join(allowed)}" if allowed else f"no {name}")
    return ", and ".join(parts)


def _describe_rule(rule: Object, way: str) -> str:
    ports = (dig_text(port, "port") for port in dig_list(rule, "ports"))
    peers = ", ".join(map(_describe_peer, dig_list(rule, way))) or "anything"
    return f"{way} {peers} on port {', '.join(filter(None, ports)) or 'any'}"


def _describe_peer(peer: Object) -> str:
    def chosen(key: str) -> str:
        labels = dig_map(peer, key, "matchLabels")
        plain = ",".join(f"{name}={value}" for name, value in labels.items())
        return plain or ("by expression" if dig(peer, key, "matchExpressions") else "*")

    pods = f"pods {chosen('podSelector')}"
    if "namespaceSelector" in peer:
        pods += f" in namespaces {chosen('namespaceSelector')}"
    return dig_text(peer, "ipBlock", "cidr") or pods
