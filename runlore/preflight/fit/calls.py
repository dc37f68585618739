"""Compares the addresses that a workload is given with the Services, and finds who calls whom."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from runlore.collectors.graph.addresses import Address, implied_port, mentions
from runlore.collectors.graph.graph import Call, Workload, workloads_in
from runlore.collectors.graph.services import address_misfit
from runlore.collectors.kubernetes.network import backends_of
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.refs import Ref
from runlore.preflight.fit.policies import policy_misfits
from runlore.preflight.fit.variables import refused_host
from runlore.preflight.fit.world import Misfit, World, is_wanted, replicas_of
from runlore.util.parsing import dig, dig_int, dig_list, dig_text
from runlore.util.text import plural

# By Service, the workloads and Ingresses that lead to it.
Callers = dict[Ref, list[Ref]]

# A setting that is named so holds an address. In any other, `app:1000` may be a user and a group.
_FOR_AN_ADDRESS = re.compile(r"(?i)(?:host|hostname|addr|address|endpoint|brokers?|url|uri|dsn)$")
# What follows these is a bucket or a path.
_WITHOUT_HOST = ("s3", "s3a", "gs", "az", "file", "unix", "sqlite")
_CLUSTER_DNS = Ref("Service", "kube-dns", "kube-system")


async def call_misfits(world: World, past: World, workload: Workload) -> list[Misfit]:
    """Return each address of a workload's that leads nowhere."""
    graph, template = world.graph(workload.ref), workload.template
    addresses, calls = await graph.addresses_of(workload), await graph.calls_of(workload)
    config_maps = await graph.config_maps_of(workload)
    earlier = await past.graph(workload.ref).calls_of(await past.workload(workload.ref))
    worked = {call.address: call for call in earlier if call.service}
    replaced = {address.setting for address in worked if address not in addresses}
    # `db.other:5432` is taken for a host outside the cluster once its Service is gone.
    gone = [c for c in worked.values() if world.plan.replaced.get(c.ref, c.service) is None]
    calls = [c for c in calls if c not in gone]
    calls += [replace(c, service=None) for c in gone if c.address in addresses]

    found = []
    for call in (call for call in calls if call.address.scheme not in _WITHOUT_HOST):
        address = call.address
        if call.service and not address.port:
            call_with_port = replace(
                call, address=replace(address, port=implied_port(address, template, config_maps))
            )
            found += _lost_port(call_with_port, worked.get(address))
        else:
            call_with_port = call
        was_right = address in worked or address.setting in replaced
        if call.service:
            servers = await graph.behind(call.service)
            found += policy_misfits(workload, call_with_port, servers)
            found += await _behind_headless(world, call_with_port, servers, was_right=was_right)
            for server in servers:
                found += await _wrong_host_header(world, past, call, server)
        # A Service that is not there is a misfit only if the word is known to be a host.
        is_host = ".svc" in address.host or bool(_FOR_AN_ADDRESS.search(address.setting))
        is_sure = bool(call.service) or is_host or was_right
        missing = "" if call.service else call.ref.name
        for finding in (await address_misfit(graph, call_with_port))[-1:]:
            misfit = Misfit.of(finding, is_sure=is_sure, missing=missing)
            found.append(replace(misfit, key=f"calls {call_with_port.address} {call.ref}"))
    for address in addresses:
        found += await _unread(world, address)
    return found + _without_cluster_dns(workload, calls)


async def users_of(world: World, service: Object) -> list[str]:
    """Return what is known to use a Service: workloads and Ingresses of its namespace."""
    ref = objects.ref_of(service)
    if ref == _CLUSTER_DNS:
        return ["every pod"]
    users = list(map(str, (await callers_in(world, [ref.namespace]))[ref]))
    is_exposed = dig_text(service, "spec", "type") in ("LoadBalancer", "NodePort")
    return [*users, "clients outside the cluster"] if is_exposed else users


async def callers_in(world: World, namespaces: Iterable[str]) -> Callers:
    """Return the workloads and Ingresses of these namespaces that lead to each Service."""
    callers = defaultdict(list)
    for namespace in namespaces:
        inventory = await world.state.inventory(namespace)
        for workload in filter(is_wanted, workloads_in(inventory)):
            for service in {c.ref for c in await world.graph(workload.ref).calls_of(workload)}:
                callers[service].append(workload.ref)
        for ingress in inventory.items("Ingress"):
            for name in {dig_text(backend, "name") for backend in backends_of(ingress)}:
                callers[Ref("Service", name, namespace)].append(objects.ref_of(ingress))
    return callers


async def _behind_headless(
    world: World, call: Call, servers: list[Workload], *, was_right: bool
) -> list[Misfit]:
    """Return a misfit if a call through a headless Service names a pod or port that is not there.

    Such a Service only gives addresses, so it maps no port to another.
    """
    if not objects.is_headless(call.service):
        return []
    address, found = call.address, []
    written = f"has {address} in {address.setting}"
    name, _, number = address.host.partition(".")[0].rpartition("-")
    declared: set[str] = set()
    may_serve = any(
        address.port == objects.target_of(port) for port in dig_list(call.service, "spec", "ports")
    )
    for server in servers:
        count = replicas_of(server)
        end = dig_int(server.item, "spec", "ordinals", "start") + count
        is_its_pod = (server.ref.kind, server.ref.name) == ("StatefulSet", name)
        if is_its_pod and number.isdecimal() and int(number) >= end:
            says = f"{written}, and {server.ref} has {plural(count, 'replica')}"
            found.append(Misfit(address.source, says, f"no pod {address.host}"))
        declared |= {dig_text(p, "containerPort") for p in objects.ports_of(server.template)}
        config_maps = await world.graph(server.ref).config_maps_of(server)
        may_serve = may_serve or mentions(server.template, config_maps, address.port)
    if address.port and declared and address.port not in declared and not may_serve:
        ports = ", ".join(sorted(declared))
        says = f"{written}, and the pods behind the headless {call.ref} have port {ports}"
        found.append(Misfit(address.source, says, written, is_sure=was_right))
    return found


async def _wrong_host_header(
    world: World, past: World, call: Call, server: Workload
) -> list[Misfit]:
    """Return a misfit if a server stops answering to the name in a client's URL."""
    address = call.address
    if world is past or not address.scheme.startswith("http"):
        return []
    variable = await refused_host(world, past, server, address.host)
    says = f"has {address} in {address.setting}, and {variable} of {server.ref} no longer allows "
    # A file may be a proxy's, which passes on its own client's Host header.
    is_variable = address.setting.isupper()
    return [Misfit(address.source, says + address.host, is_sure=is_variable)] if variable else []


def _lost_port(call: Call, earlier: Call | None) -> list[Misfit]:
    """Return a doubt if a Service gives up a port, and nothing says which one a client uses."""
    old, new = _service_ports(earlier or call), _service_ports(call)
    if call.address.port or old <= new:
        return []
    says = f"has {call.address} in {call.address.setting} with no port, and {call.ref} goes from "
    says += f"port {', '.join(sorted(old))} to {', '.join(sorted(new)) or 'none'}"
    return [Misfit(call.address.source, says, is_sure=False)]


def _service_ports(call: Call) -> set[str]:
    return {dig_text(port, "port") for port in dig_list(call.service, "spec", "ports")}


async def _unread(world: World, address: Address) -> list[Misfit]:
    """Return a doubt if an address leads into a namespace whose Services cannot be read."""
    name, is_in_cluster, _ = address.host.partition(".svc")
    if not (is_in_cluster and "." in name):
        return []
    reason = (await world.state.inventory(name.rpartition(".")[2])).unreadable.get("Service")
    says = f"has {address} in {address.setting}, which could not be looked up: {reason}"
    return [Misfit(address.source, says, is_sure=False)] if reason else []


def _without_cluster_dns(workload: Workload, calls: list[Call]) -> list[Misfit]:
    """Return a misfit if a workload calls a Service by name, and asks its node's resolver."""
    policy = dig_text(workload.template, "spec", "dnsPolicy") or "ClusterFirst"
    if policy == "ClusterFirst" and dig(workload.template, "spec", "hostNetwork"):
        setting = "hostNetwork with the dnsPolicy ClusterFirst"
    elif policy == "Default":
        setting = "the dnsPolicy Default"
    else:
        return []
    hosts = [str(c.address) for c in calls if c.service and not c.address.host[0].isdigit()]
    says = f"has {setting}, which resolves no Service's name, and it calls {', '.join(hosts)}"
    return [Misfit(workload.ref, says, setting)] if hosts else []
