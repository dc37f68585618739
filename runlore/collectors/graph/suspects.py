"""Looks for what explains the last symptom of a walk, where nothing that it calls is abnormal."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from runlore.collectors.graph.addresses import options_of
from runlore.collectors.graph.behaviour import Behaviours
from runlore.collectors.graph.changes import changes_of
from runlore.collectors.graph.components import network_fault
from runlore.collectors.graph.graph import Call, Graph, Workload
from runlore.collectors.graph.newcomers import (
    new_backend,
    new_client,
    new_client_of_outside_host,
    new_service,
)
from runlore.collectors.graph.services import missing_service
from runlore.collectors.graph.traffic import observed_of
from runlore.evidence.chain import Chain, Finding, FindingType, best_of, unlinked
from runlore.evidence.model import RelatedObject, Relation
from runlore.evidence.words import is_connectivity
from runlore.kube import objects
from runlore.kube.refs import Ref
from runlore.util.parsing import dig, dig_list, dig_text
from runlore.util.time import format_time

# A queue takes at least this long to fill once its consumer has stopped.
_BACKLOG = timedelta(seconds=5)
# What a daily CronJob writes is missed within this.
_STALE = timedelta(days=2)
# Each client costs a read of its log, and a shared server may have hundreds.
_MAX_CLIENTS = 4
# How C libraries and runtimes report a host name that does not resolve.
_NAME_LOOKUP = re.compile(r"(?i)resol[vu]|getaddrinfo|EAI_|ENOTFOUND|UnknownHost|not known|\bDNS")
# Protocols that an error names where it names no host. HTTP and gRPC would fit too many servers.
_PROTOCOLS = {
    "1433": "mssql",
    "1883": "mqtt",
    "2181": "zookeeper",
    "2379": "etcd",
    "3306": "mysql",
    "4222": "nats",
    "5432": "postgres",
    "5672": "amqp",
    "6379": "redis",
    "9042": "cassandra",
    "9092": "kafka",
    "9200": "elasticsearch",
    "11211": "memcache",
    "27017": "mongo",
}


@dataclass(frozen=True, slots=True)
class Suspects:
    """The causes that following calls cannot find: the network, changes, limits and other clients.

    It shares the walk's readings and its path. `explain` has the walk examine another workload.
    """

    graph: Graph
    behaviours: Behaviours
    # From the subject to the workload that is being examined.
    path: list[Workload]
    explain: Callable[[Workload], Awaitable[Chain]]

    async def cause_of(self, workload: Workload, symptom: Finding, named: list[Call]) -> Chain:
        """Return the chain that leads to a symptom. `named` are the calls that its errors name."""
        calls = named or await self.graph.calls_of(workload)
        network = await self.network_fault(workload) if calls else []
        if network and _may_be_the_network(symptom, is_named=bool(named)):
            return network
        cause = await self._cause_at_workload(workload, symptom, calls)
        cause = cause or await self._cause_at_servers(
            workload, symptom, calls, is_named=bool(named)
        )
        # A network component that is down may be unused, as where a cluster uses its cloud's DNS.
        return cause or unlinked(network)

    async def limit_reached(self, subject: Workload) -> Chain:
        """Return the limit that a quiet subject has run into, after any change that led there."""
        limit = await self._saturation(subject)
        started = self.graph.state.builder.target.started_at
        return [*await self._latest_change(started, subject), limit] if limit else []

    async def network_fault(self, workload: Workload) -> Chain:
        """Return the cluster's DNS or kube-proxy, if either is down for this workload."""
        nodes = {dig_text(pod, "spec", "nodeName") for pod in workload.pods} - {""}
        fault = await network_fault(self.graph, nodes)
        return [fault] if fault else []

    async def missing_service(self, call: Call, effect: Finding | None) -> Chain:
        """Return the Service as the fault, if its caller ran well with the same address before.

        Either the Service has gone, or another setting has turned the call on.
        """
        caller, onset = self.path[-1], effect.since if effect else None
        if onset is None or not (await self.behaviours.of(caller)).ran_before(onset):
            return []
        changes = await changes_of(self.graph, caller, onset)
        if any(change.object == call.address.source for change in changes):
            return []
        missing = missing_service(call)
        changed = [f"{change.object} {change.text}" for change in _latest(changes)]
        return [replace(missing, says="; ".join([missing.says, *changed]))]

    async def new_client(self, server: Workload, trouble: Finding) -> Chain:
        """Return the client of a shared dependency that began or grew just before the trouble."""
        client = await new_client(self.graph, self.behaviours, server, trouble, self.path)
        return [client] if client else []

    async def stalled_client(self, server: Workload, before: datetime | None = None) -> Chain:
        """Return a worker that has stopped taking from this server, such as a queue's consumer."""
        chains = []
        for client in await self.graph.clients_of(server):
            # A client that has a Service is no worker: it goes quiet whenever its callers do.
            if client not in self.path and not self.graph.in_front_of(client):
                silence = (await self.behaviours.of(client)).silence()
                chain = await self.explain(client) or ([silence] if silence else [])
                began = chain[-1].since if chain else None
                is_too_late = before and began and began > before - _BACKLOG
                if not is_too_late:
                    chains.append(chain)
        return best_of(chains)

    async def failing_client(self, server: Workload) -> Chain:
        """Return the trouble of a client whose errors or failed requests name this server.

        An alert on a service's requests is often measured at the proxy in front of it.
        """
        graph, chains = self.graph, []
        clients = await graph.clients_of(server)
        if len(clients) > _MAX_CLIENTS:
            reason = f"those of at most {_MAX_CLIENTS} are read"
            graph.state.missed(f"the logs of all {len(clients)} clients of {server.ref}", reason)
        for client in clients[:_MAX_CLIENTS]:
            behaviour = await self.behaviours.of(client)
            for call in await graph.calls_between(client, server):
                if behaviour.blames(await graph.pattern_for(call)):
                    chains.append(await self.explain(client))
        return best_of(chains)

    async def _cause_at_workload(
        self, workload: Workload, symptom: Finding, calls: list[Call]
    ) -> Chain:
        """Return a workload's new client or a change around it, and then any limit it has hit."""
        servers = await self.graph.servers_of(calls)
        limit = (
            await self._saturation(workload) or (await observed_of(self.graph, workload)).outside
        )
        # A server's new errors may come from a change in what its caller asks of it.
        caller = self.path[-2:-1] if symptom.is_from_log_lines else []
        cause = await self.new_client(workload, symptom)
        cause = cause or await self._latest_change(
            self._onset(symptom), workload, *servers, *caller
        )
        return [*cause, limit] if limit and limit != symptom else cause

    async def _cause_at_servers(
        self, workload: Workload, symptom: Finding, calls: list[Call], *, is_named: bool
    ) -> Chain:
        """Return what is new at the servers that a workload calls, or among their other clients."""
        graph, onset = self.graph, self._onset(symptom)
        newcomer = await new_backend(graph, calls, onset)
        if newcomer is None and is_named:
            newcomer = new_service(workload, calls, onset)
        if newcomer:
            return [newcomer]
        refusing = await self._refusing_server(workload, symptom, calls, is_named=is_named)
        servers = await graph.servers_of(calls)
        if refusing:  # the error points to one server, so the others' clients have no part in it
            servers = [server for server in servers if server.ref == refusing[0].object]
        for server in servers:
            cause = (
                await self.new_client(server, symptom)
                or await self.stalled_client(server, before=onset)
                or await self._suspended_client(server, onset)
            )
            if cause:
                return cause + refusing
        outsider = await new_client_of_outside_host(graph, self.behaviours, workload, symptom)
        return [outsider] if outsider else refusing

    def _onset(self, symptom: Finding) -> datetime:
        return symptom.since or self.graph.state.builder.target.started_at

    async def _suspended_client(self, server: Workload, onset: datetime) -> Chain:
        """Return a CronJob that used this server until it was suspended, shortly before."""
        for item in server.inventory.items("CronJob"):
            last_run = objects.time_at(item, "status", "lastScheduleTime")
            if dig(item, "spec", "suspend") and last_run and onset - _STALE < last_run < onset:
                cron_job = Workload(objects.ref_of(item), server.inventory)
                if await self.graph.calls_between(cron_job, server):
                    stopped = f"is suspended, and no longer uses {server.ref}"
                    says = f"{stopped}: it last ran at {format_time(last_run)}"
                    kind = FindingType.SUSPENDED
                    return [Finding(kind, cron_job.ref, says, since=last_run, keys=(stopped,))]
        return []

    async def _saturation(self, workload: Workload) -> Finding | None:
        """Return the limit that metrics show the workload or one of its claims to be at."""
        names = tuple(map(objects.name_of, workload.pods))
        claims = sorted({claim for pod in workload.pods[:1] for claim in objects.claims_of(pod)})
        refs = [Ref("PersistentVolumeClaim", claim, workload.ref.namespace) for claim in claims]
        related = [RelatedObject(ref, Relation.SUBJECT) for ref in refs]
        related.append(RelatedObject(workload.ref, Relation.SUBJECT, names))
        return await self.graph.telemetry.saturation(related)

    async def _latest_change(self, onset: datetime, *workloads: Workload) -> Chain:
        changes = [c for w in workloads for c in await changes_of(self.graph, w, onset)]
        return _latest(changes)

    async def _refusing_server(
        self, workload: Workload, symptom: Finding, calls: list[Call], *, is_named: bool
    ) -> Chain:
        """Return the symptom as a finding on a server, if the errors point to exactly one.

        An error points to a server by its name, its protocol, or a quote of one of its options.
        """
        behaviour, refusing = await self.behaviours.of(workload), []
        for call in calls:
            for server in await self.graph.servers_of([call]):
                config_maps = await self.graph.config_maps_of(server)
                names_protocol = any(map(behaviour.complains_of, _protocol_patterns(call)))
                options = options_of(server.template, config_maps)
                is_meant = (
                    is_named or names_protocol or not options.isdisjoint(behaviour.quoted_words)
                )
                if is_meant and server not in self.path:
                    refusing.append(server.ref)
        if len(set(refusing)) != 1 or not symptom.quote:
            return []
        says = f"seems well, but the calls of {workload.ref} to it fail"
        return [replace(symptom, object=refusing[0], says=says)]


def _may_be_the_network(symptom: Finding, *, is_named: bool) -> bool:
    """Return False for an error that names no call, and no failure to connect or to resolve."""
    if is_named or not symptom.is_from_log_lines:
        return True
    return is_connectivity(symptom.quote) or bool(_NAME_LOOKUP.search(symptom.quote))


def _protocol_patterns(call: Call) -> Iterator[str]:
    """Yield patterns for a call's protocol in an error. Drivers bear its name, as `MySQLdb`."""
    if call.address.scheme:
        yield rf"(?<![a-z]){re.escape(call.address.scheme)}(?![a-z:])"
    for port in dig_list(call.service, "spec", "ports"):
        named = f"{dig_text(port, 'name')} {dig_text(port, 'appProtocol')}"
        for number, protocol in _PROTOCOLS.items():
            if number == dig_text(port, "port") or protocol in named:
                yield rf"(?i)(?<![a-z]){protocol}"


def _latest(findings: Sequence[Finding]) -> Chain:
    """Return a chain of just the latest finding, or an empty one if none has a time."""
    dated = {finding.since: finding for finding in findings if finding.since}
    return [dated[max(dated)]] if dated else []
