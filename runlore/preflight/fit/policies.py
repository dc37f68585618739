"""Compares the calls that a workload is set up to make with the NetworkPolicies at both ends.

What cannot be told, such as whether an `ipBlock` holds a pod, is taken to be allowed.
"""

from dataclasses import replace

from runlore.collectors.graph.graph import Call, Workload, workloads_in
from runlore.collectors.kubernetes.network import directions_of, picks
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.preflight.fit.world import Misfit
from runlore.util.parsing import dig, dig_int, dig_list, dig_map, dig_text

# Every namespace has this label. Its others are not read.
_NAME_LABEL = "kubernetes.io/metadata.name"
_DNS_PORTS = {"53", "5353", "dns", "dns-tcp"}
_REFUSED = "is refused on its way"


def policy_misfits(client: Workload, call: Call, servers: list[Workload]) -> list[Misfit]:
    """Return a misfit for each server that a call may not reach, and if it may not look one up."""
    refusals = []
    for server in servers:
        ports = _ports_reached(call, server)
        way = f"to {server.ref} on port {', '.join(sorted(filter(str.isdigit, ports))) or 'any'}"
        refusals.append((_refusing(server, "Ingress", client, ports), way))
        refusals.append((_refusing(client, "Egress", server, ports), way))
    if not call.address.host[0].isdigit():
        refusals.append((_refusing(client, "Egress", None, _DNS_PORTS), "to DNS on port 53"))
    labels = objects.format_labels(dig_map(client.template, "metadata", "labels")) or "no labels"
    calls = f"calls {call.address} by {call.address.setting}"
    return [
        Misfit(
            client.ref,
            f"{calls}, and {policy} lets no pod with {labels} through {way}",
            key=f"{_REFUSED} {way}",
            is_sure=not _is_shared(call, client),
        )
        for policy, way in refusals
        if policy
    ]


def doubting_refusals(misfits: list[Misfit], today: list[Misfit]) -> list[Misfit]:
    """Return the misfits, with each refusal as a doubt if the policies already refuse a call.

    Then they may not be enforced, or a network plugin's own policies may allow more.
    """
    if not any(misfit.is_sure and misfit.key.startswith(_REFUSED) for misfit in today):
        return misfits
    return [replace(m, is_sure=False) if m.key.startswith(_REFUSED) else m for m in misfits]


def _refusing(own: Workload, direction: str, peer: Workload | None, ports: set[str]) -> str:
    """Return a policy that isolates a workload, unless some policy allows this traffic.

    A `peer` of None is the cluster's DNS.
    """
    policies = [
        policy
        for policy in own.inventory.items("NetworkPolicy")
        if direction in directions_of(policy)
        and picks(dig_map(policy, "spec", "podSelector"), _pod(own))
    ]
    if not policies or any(dig(w.template, "spec", "hostNetwork") for w in (own, peer) if w):
        return ""
    for rule in (r for policy in policies for r in dig_list(policy, "spec", direction.lower())):
        peers = dig_list(rule, "from" if direction == "Ingress" else "to")
        has_peer = not peers or any(_may_mean(entry, own, peer) for entry in peers)
        if has_peer and _has_port(rule, ports):
            return ""
    return str(objects.ref_of(policies[0]))


def _may_mean(written: Object, own: Workload, peer: Workload | None) -> bool:
    """Return whether one entry of a rule's `from` or `to` may mean this peer."""
    if "ipBlock" in written:
        return True
    if peer is None:
        return "namespaceSelector" in written or own.ref.namespace == "kube-system"
    if written.get("namespaceSelector") is None:
        is_there = own.ref.namespace == peer.ref.namespace
    else:
        name = dig_text(written, "namespaceSelector", "matchLabels", _NAME_LABEL)
        is_there = name in ("", peer.ref.namespace)
    return is_there and picks(dig_map(written, "podSelector"), _pod(peer))


def _has_port(rule: Object, ports: set[str]) -> bool:
    """Return whether a rule allows any of these ports. One that lists no port allows all."""
    entries = dig_list(rule, "ports")
    if not (entries and ports):
        return True
    numbers = [int(port) for port in ports if port.isdecimal()]
    for entry in entries:
        first, last = dig_int(entry, "port"), dig_int(entry, "endPort")
        is_in_range = any(first <= number <= last for number in numbers)
        if is_in_range or dig_text(entry, "port") in ("", *ports):
            return True
    return False


def _ports_reached(call: Call, server: Workload) -> set[str]:
    """Return the numbers and names of the pod's ports at which a call may arrive."""
    targets = {
        objects.target_of(port)
        for port in dig_list(call.service, "spec", "ports")
        if call.address.port in ("", dig_text(port, "port"))
    }
    for port in objects.ports_of(_pod(server)):
        spellings = {dig_text(port, "containerPort"), dig_text(port, "name")} - {""}
        if not targets.isdisjoint(spellings):
            targets |= spellings
    return targets


def _is_shared(call: Call, client: Workload) -> bool:
    """Return whether an address is in a ConfigMap that others use, so it may be only for them."""
    source = call.address.source
    return source.kind == "ConfigMap" and any(
        other != client and source.name in objects.config_maps_of(other.template)
        for other in workloads_in(client.inventory)
    )


def _pod(workload: Workload) -> Object:
    return next(iter(workload.pods), workload.template)
