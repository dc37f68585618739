"""Finds what arrived just before the trouble: a dependency's client, a Service or its backend."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from runlore.collectors.graph.behaviour import Behaviours
from runlore.collectors.graph.changes import is_just_before, rollout_of
from runlore.collectors.graph.graph import Call, Graph, Workload, workloads_in
from runlore.evidence.chain import Finding, FindingType, coincide
from runlore.kube import objects
from runlore.kube.refs import Ref
from runlore.util.parsing import dig_list, dig_map, dig_text

# Each arrival may cost a read of its log, so only the latest are checked.
_MAX_ARRIVALS = 8
_RUNS_ONCE = ("Job", "CronJob", "Pod")


@dataclass(frozen=True, slots=True)
class _Arrival:
    """A workload whose pods, or most of them, started just before the onset."""

    workload: Workload
    at: datetime
    # How many of its pods are older than that, and how many it has in all.
    pods_before: int
    pods_now: int
    # Whether it did not run at all until then, unlike one whose pods were replaced.
    is_new: bool


async def new_client(
    graph: Graph, behaviours: Behaviours, server: Workload, trouble: Finding, path: list[Workload]
) -> Finding | None:
    """Return the latest arrival that uses this server, and so may have overloaded it.

    `trouble` is the server's own symptom, or that of its caller.
    """
    onset = trouble.since or graph.state.builder.target.started_at
    serving_since = min(filter(None, map(objects.created_at, server.pods)), default=onset)
    is_servers_trouble = trouble.object == server.ref
    for arrival in _arrivals(server, onset):
        client = arrival.workload
        # Skip a client that the server has served without trouble for most of its life.
        is_late = arrival.at - serving_since >= onset - arrival.at
        is_outsider = client not in path and (arrival.is_new or is_servers_trouble)
        has_grown = arrival.pods_before > 0
        if client.ref == server.ref or not is_late or not (is_outsider or has_grown):
            continue
        if await _uses(graph, behaviours, client, server, path):
            is_replaced = not (arrival.is_new or has_grown)
            rollout = await rollout_of(graph, client, onset) if is_replaced else None
            complaint = (
                None if is_servers_trouble else await _complaint_of(behaviours, client, trouble)
            )
            return rollout or _client_finding(arrival, server.ref, complaint or trouble)
    return None


async def new_client_of_outside_host(
    graph: Graph, behaviours: Behaviours, caller: Workload, trouble: Finding
) -> Finding | None:
    """Return a newcomer that is given a host which the caller's errors name, such as a database."""
    behaviour = await behaviours.of(caller)
    for arrival in _arrivals(caller, trouble.since or graph.state.builder.target.started_at):
        if arrival.is_new and arrival.workload.ref != caller.ref:
            for address in await graph.addresses_of(arrival.workload):
                if "." in address.host and behaviour.complains_of(re.escape(address.host)):
                    return _client_finding(arrival, address.host, trouble)
    return None


async def new_backend(graph: Graph, calls: Sequence[Call], onset: datetime) -> Finding | None:
    """Return a new workload that one of these Services has begun to select beside its own."""
    for call in calls:
        servers = [server for server in await graph.servers_of([call]) if server.pods]
        created = {objects.created_at(server.item or {}): server for server in servers}
        times = sorted(filter(None, created))
        if len(times) < 2 or not is_just_before(times[-1], onset):
            continue
        if times[-1] - times[0] >= onset - times[-1]:  # or they have served together all along
            return _backend_finding(created[times[-1]], call, times[-1])
    return None


def new_service(caller: Workload, calls: Sequence[Call], onset: datetime) -> Finding | None:
    """Return a Service that was created while its caller ran, and so has a new address."""
    started = max(filter(None, map(objects.created_at, caller.pods)), default=onset)
    for call in calls:
        created = objects.created_at(call.service or {})
        if created and is_just_before(created, onset) and created - started >= onset - created:
            says = f"was created just before the trouble, and {caller.ref} may keep an old address"
            keys = ("was created",)
            return Finding(FindingType.NEW_SERVICE, call.ref, says, since=created, keys=keys)
    return None


def _backend_finding(backend: Workload, call: Call, at: datetime) -> Finding:
    selector = objects.format_labels(dig_map(call.service, "spec", "selector"))
    joined = f"began to get the traffic of {call.ref}"
    says = f"{joined} just before the trouble: its pods have the labels {selector}"
    ports = dig_list(call.service, "spec", "ports")
    wanted = {objects.target_of(port) for port in ports}
    declared = objects.ports_of(backend.template)
    if all(
        wanted.isdisjoint((dig_text(p, "containerPort"), dig_text(p, "name"))) for p in declared
    ):
        says += f", and declare no port {', '.join(sorted(wanted))}"
    return Finding(FindingType.NEW_BACKEND, backend.ref, says, since=at, keys=(joined,))


def _arrivals(neighbour: Workload, onset: datetime) -> list[_Arrival]:
    """Return the arrivals in a workload's namespace, the latest first."""
    arrivals = []
    for workload in workloads_in(neighbour.inventory):
        # A migration has usually ended by the time that its harm shows.
        finished = neighbour.inventory.pods_by_owner.get(workload.ref, [])
        pods = finished if workload.ref.kind == "Job" else workload.pods
        times = sorted(filter(None, map(objects.created_at, pods)))
        recent = [at for at in times if is_just_before(at, onset)]
        before = times.index(recent[0]) if recent else 0
        if recent and len(recent) > before:
            created = objects.created_at(workload.item or {})
            is_new = workload.ref.kind in _RUNS_ONCE or is_just_before(created, onset)
            arrivals.append(_Arrival(workload, recent[0], before, len(times), is_new))
    return sorted(arrivals, key=lambda arrival: arrival.at, reverse=True)[:_MAX_ARRIVALS]


async def _uses(
    graph: Graph, behaviours: Behaviours, client: Workload, server: Workload, path: list[Workload]
) -> bool:
    """Return whether a client's settings, or either's log, show that it uses the server."""
    fronts = set(map(objects.ref_of, graph.in_front_of(server)))
    if await graph.calls_between(client, server):
        return True
    addresses = filter(None, (dig_text(pod, "status", "podIP") for pod in client.pods))
    served = await behaviours.of(server)
    if any(served.mentions(rf"(?<![\d.]){re.escape(address)}(?!\d)") for address in addresses):
        return True
    logged = await graph.calls_in((await behaviours.of(client)).first_lines, client)
    if any(call.ref in fronts for call in logged):
        return True
    return await _shares_hidden_address(graph, client, server, path)


async def _shares_hidden_address(
    graph: Graph, client: Workload, server: Workload, path: Sequence[Workload]
) -> bool:
    """Return whether a client shares a Secret that probably holds the server's address.

    Secrets are never read. But if the workload that the walk came from calls the server without
    declaring its address, the address must be in one of its Secrets.
    """
    callers = [workload for workload in path if workload.ref != server.ref]
    if not callers or await graph.calls_between(callers[-1], server):
        return False
    return bool(objects.secrets_of(callers[-1].template) & objects.secrets_of(client.template))


async def _complaint_of(
    behaviours: Behaviours, newcomer: Workload, trouble: Finding
) -> Finding | None:
    """Return what a newcomer began to complain of together with the trouble.

    A server that logs nothing may still tell the client that overloads it why it refuses.
    """
    behaviour = await behaviours.of(newcomer)
    complaint = behaviour.complaint_finding()
    return complaint if complaint and coincide(complaint, trouble) else None


def _client_finding(arrival: _Arrival, used: Ref | str, trouble: Finding) -> Finding:
    action = f"began to use {used}"
    key = action
    if arrival.pods_before:
        key = f"pods that use {used}"
        action = f"grew from {arrival.pods_before} to {arrival.pods_now} {key}"
    ref = arrival.workload.ref
    sufferer = "it" if trouble.object == used else str(trouble.object)
    effect = f"{sufferer} logged" if trouble.is_from_log_lines else f"{sufferer} was in trouble"
    quotes_own_log = trouble.object == ref and trouble.is_from_log_lines
    says = f"{action}, and logs" if quotes_own_log else f"{action} just before {effect}"
    return Finding(FindingType.NEW_CLIENT, ref, says, trouble.quote, arrival.at, keys=(key,))
