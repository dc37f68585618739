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

# Each may cost a log. The latest are the likeliest.
_MAX_ARRIVALS = 8
_RUNS_ONCE = ("Job", "CronJob", "Pod")


@dataclass(frozen=True, slots=True)
class _Arrival:
    """A workload whose pods, or most of them, started just before the onset."""

    workload: Workload
    at: datetime
    # How many pods it had until then, and has now.
    before: int
    after: int
    # Whether it did not run at all until then, unlike one whose pods were replaced.
    is_new: bool


async def new_client(
    graph: Graph, behaviours: Behaviours, server: Workload, trouble: Finding, path: list[Workload]
) -> Finding | None:
    """Return the latest arrival that uses this server. `trouble` is its own, or its caller's."""
    onset = trouble.since or graph.state.builder.target.started_at
    serving = min(filter(None, map(objects.created_at, server.pods)), default=onset)
    is_its_own = trouble.object == server.ref
    for arrival in _arrivals(server, onset):
        client = arrival.workload
        # The two may have got on for most of the server's life.
        is_late = arrival.at - serving >= onset - arrival.at
        is_outsider = client not in path and (arrival.is_new or is_its_own)
        if client.ref == server.ref or not is_late or not (is_outsider or arrival.before):
            continue
        if await _uses(graph, behaviours, client, server, path):
            is_replaced = not (arrival.is_new or arrival.before)
            rollout = await rollout_of(graph, client, onset) if is_replaced else None
            witness = None if is_its_own else await _complaint_of(behaviours, client, trouble)
            return rollout or _finding(arrival, server.ref, witness or trouble)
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
                    return _finding(arrival, address.host, trouble)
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
    wanted = {dig_text(port, "targetPort") or dig_text(port, "port") for port in ports}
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
    """Return whether a client has a Secret in which the server's caller must have its address."""
    fronts = set(map(objects.ref_of, graph.in_front_of(server)))
    for caller in [workload for workload in path if workload.ref != server.ref][-1:]:
        is_declared = any(call.ref in fronts for call in await graph.calls_of(caller))
        shared = objects.secrets_of(caller.template) & objects.secrets_of(client.template)
        return bool(shared) and not is_declared
    return False


async def _complaint_of(
    behaviours: Behaviours, newcomer: Workload, trouble: Finding
) -> Finding | None:
    """Return what a newcomer began to complain of together with the trouble.

    A server that logs nothing may still tell the client that overloads it why it refuses.
    """
    behaviour = await behaviours.of(newcomer)
    complaint = behaviour.quoting_new_lines() if behaviour.complaints else None
    return complaint if complaint and coincide(complaint, trouble) else None


def _finding(arrival: _Arrival, used: Ref | str, trouble: Finding) -> Finding:
    did = f"began to use {used}"
    key = did
    if arrival.before:
        key = f"pods that use {used}"
        did = f"grew from {arrival.before} to {arrival.after} {key}"
    ref = arrival.workload.ref
    who = "it" if trouble.object == used else str(trouble.object)
    then = f"{who} logged" if trouble.is_from_log_lines else f"{who} was in trouble"
    is_witness = trouble.object == ref and trouble.is_from_log_lines
    says = f"{did}, and logs" if is_witness else f"{did} just before {then}"
    return Finding(FindingType.NEW_CLIENT, ref, says, trouble.quote, arrival.at, keys=(key,))
