"""Who calls whom. It is read outward from the incident, as far as the walk asks and no further."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from runlore.collectors.graph.addresses import Address, addresses_in, addresses_of
from runlore.collectors.graph.telemetry import Telemetry
from runlore.collectors.kubernetes.network import workloads_behind
from runlore.collectors.kubernetes.state import ClusterState, Member
from runlore.evidence.model import Relation
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.objects import Inventory
from runlore.kube.refs import Ref
from runlore.util.errors import UnavailableError
from runlore.util.parsing import dig_text

# Each ConfigMap is one request, and each namespace about fifteen.
_MAX_CONFIG_MAPS = 40
_MAX_NAMESPACES = 4
# Kubernetes mounts it in every pod.
_ROOT_CERTIFICATE = "kube-root-ca.crt"
_IN_CLUSTER = re.compile(r"(?:[\w-]+\.)?([\w-]+)\.([\w-]+)\.svc(?:\..*)?")


@dataclass(frozen=True, slots=True)
class Call:
    """An edge from a workload to a Service. `service` is None if no such Service exists."""

    address: Address
    ref: Ref
    service: Object | None = field(compare=False)


@dataclass(frozen=True, slots=True)
class Workload:
    """A node of the graph: anything that runs pods."""

    ref: Ref
    inventory: Inventory = field(compare=False)

    @property
    def item(self) -> Object | None:
        """The object itself, or None if its kind is not read."""
        return self.inventory.find(self.ref)

    @property
    def pods(self) -> list[Object]:
        """Its pods that have neither finished nor been deleted."""
        return [
            pod
            for pod in self.inventory.pods_by_owner.get(self.ref, [])
            if dig_text(pod, "status", "phase") not in ("Succeeded", "Failed")
            and not dig_text(pod, "metadata", "deletionTimestamp")
        ]

    @property
    def template(self) -> Object:
        """Its pod template, or else one of its pods."""
        return objects.pod_template(self.item) or next(iter(self.pods), {})


class Graph:
    """The edges around one incident. Whatever it cannot read becomes a data gap."""

    def __init__(
        self,
        state: ClusterState,
        describe: Callable[[list[Member]], Awaitable[None]],
        telemetry: Telemetry,
    ) -> None:
        self.state = state
        self.telemetry = telemetry
        # The services whose traces stand for a whole namespace, if the walk is over one.
        self.entrances: list[str] = []
        # The namespaces to which a log line has led.
        self.logged_namespaces: set[str] = set()
        self._describe = describe
        self._namespaces: set[str] = set()
        self._config_maps: dict[Ref, Object | None] = {}
        self._calls: dict[Ref, list[Call]] = {}
        self._fronts: dict[Ref, list[Object]] = {}

    @property
    def called_elsewhere(self) -> list[Ref]:
        """The Services outside the subject's namespace that the walk has seen calls to."""
        home = self.state.builder.subject.namespace
        calls = (call for calls in self._calls.values() for call in calls)
        return sorted({call.ref for call in calls if call.service and call.ref.namespace != home})

    @property
    def only_in_logs(self) -> set[str]:
        """The namespaces that only a log line led to. Anyone can get text into a log."""
        logged = self.logged_namespaces - {self.state.builder.subject.namespace}
        declared = (calls for ref, calls in self._calls.items() if ref.namespace not in logged)
        return logged - {call.ref.namespace for calls in declared for call in calls}

    async def describe(self, workload: Workload) -> None:
        """Have a workload's signals collected, unless they have been."""
        added = self.state.add_member(workload.ref, Relation.NEIGHBOUR, workload.inventory)
        await self._describe(added)

    async def objects_of(self, kind: str, namespace: str = "") -> list[Object] | None:
        """Return the objects of a kind that no inventory has, or None if they cannot be read."""
        try:
            return (await self.state.cluster.list(kind, namespace)).items
        except UnavailableError as error:
            self.state.missed(f"{kind} objects", str(error))
            return None

    async def behind(self, service: Object) -> list[Workload]:
        """Return the workloads that a Service selects."""
        inventory = await self.state.inventory(objects.ref_of(service).namespace)
        return [Workload(ref, inventory) for ref in workloads_behind(service, inventory)]

    async def servers_of(self, calls: Iterable[Call]) -> list[Workload]:
        """Return the workloads at the far end of these calls."""
        services = [call.service for call in calls if call.service]
        return list(dict.fromkeys([w for service in services for w in await self.behind(service)]))

    def in_front_of(self, workload: Workload) -> list[Object]:
        """Return the Services that select a workload."""
        if workload.ref not in self._fronts:
            self._fronts[workload.ref] = workload.inventory.services_selecting(workload.template)
        return self._fronts[workload.ref]

    async def addresses_of(self, workload: Workload) -> list[Address]:
        """Return every address that a workload is given, in the cluster or outside it."""
        config_maps = await self.config_maps_of(workload)
        return await asyncio.to_thread(addresses_of, workload.ref, workload.template, config_maps)

    async def calls_of(self, workload: Workload) -> list[Call]:
        """Return the Services that a workload is set up to call."""
        if workload.ref not in self._calls:
            addresses = await self.addresses_of(workload)
            calls = [await self._resolve(address, workload.inventory) for address in addresses]
            own_services = self.in_front_of(workload)
            self._calls[workload.ref] = [c for c in calls if c and c.service not in own_services]
        return self._calls[workload.ref]

    async def calls_in(self, messages: Sequence[str], workload: Workload) -> list[Call]:
        """Return the Services that a workload's log names. Their address may be in a Secret."""
        calls: dict[Ref, Call] = {}
        own_services = set(map(objects.ref_of, self.in_front_of(workload)))
        for address in await asyncio.to_thread(addresses_in, messages, workload.ref):
            call = self._to_pod(address, workload.inventory)
            # A dotted word would have another namespace read, so it must look like a Service.
            if "." not in address.host or address.host[0].isdigit() or ".svc" in address.host:
                call = call or await self._resolve(address, workload.inventory)
            if not call or not call.service or call.ref in own_services:
                continue
            if call.ref.namespace != workload.ref.namespace:
                if self.state.builder.target.is_confined:
                    continue
                self.logged_namespaces.add(call.ref.namespace)
            # A server's errors name its clients too, so skip a Service that calls this workload.
            onward = [c.ref for s in await self.servers_of([call]) for c in await self.calls_of(s)]
            if own_services.isdisjoint(onward):
                calls.setdefault(call.ref, call)
        return list(calls.values())

    async def call_to(self, name: str, namespace: str, client: Workload) -> Call | None:
        """Return the call to what telemetry knows by this name, if a Service leads there."""
        name, _, suffix = name.lower().partition(".")
        home = client.inventory
        namespace = namespace or ("" if "." in suffix else suffix) or home.namespace
        inventory = await self._inventory(namespace, home)
        if inventory is None:
            return None
        server = inventory.workload_named(name)
        fronts = self.in_front_of(Workload(server, inventory)) if server else []
        service = inventory.find(Ref("Service", name, namespace)) or next(iter(fronts), None)
        address = Address(name, "", "", client.ref, "its telemetry")
        return Call(address, objects.ref_of(service), service) if service else None

    async def pattern_for(self, call: Call) -> str:
        """Return a pattern for a Service in an error: its host, its address or that of a pod."""
        addresses = [dig_text(call.service, "spec", "clusterIP")]
        for server in await self.servers_of([call]):
            addresses += [dig_text(pod, "status", "podIP") for pod in server.pods]
        host = re.escape(call.address.host)
        numeric = (rf"(?<![\d.]){re.escape(a)}(?!\d)" for a in addresses if a not in ("", "None"))
        # Not as part of a path or of code, which a stack trace is full of.
        return "|".join((rf"(?:(?<=//)|(?<![\w./@-])){host}(?![\w(=-]|\.\w| =)", *numeric))

    async def calls_between(self, client: Workload, server: Workload) -> list[Call]:
        """Return the calls of a client that lead to this server."""
        fronts = set(map(objects.ref_of, self.in_front_of(server)))
        return [call for call in await self.calls_of(client) if call.ref in fronts]

    async def clients_of(self, workload: Workload) -> list[Workload]:
        """Return the workloads of its namespace that call it."""
        others = workloads_in(workload.inventory) if self.in_front_of(workload) else []
        return [w for w in others if w.pods and await self.calls_between(w, workload)]

    async def config_maps_of(self, workload: Workload) -> dict[str, Object]:
        """Return the ConfigMaps that a workload uses, by name."""
        names = sorted(objects.config_maps_of(workload.template) - {_ROOT_CERTIFICATE})
        refs = [Ref("ConfigMap", name, workload.ref.namespace) for name in names]
        await asyncio.gather(*map(self._load_config_map, refs))
        found = {ref.name: self._config_maps.get(ref) for ref in refs}
        return {name: item for name, item in found.items() if item}

    async def _load_config_map(self, ref: Ref) -> None:
        if ref in self._config_maps:
            return
        if len(self._config_maps) >= _MAX_CONFIG_MAPS:
            self.state.missed("more ConfigMaps", f"at most {_MAX_CONFIG_MAPS} are read")
            return
        self._config_maps[ref] = None
        try:
            self._config_maps[ref] = await self.state.cluster.get(ref.kind, ref.name, ref.namespace)
        except UnavailableError as error:
            self.state.missed("ConfigMaps", str(error))

    def _to_pod(self, address: Address, home: Inventory) -> Call | None:
        """Return a call to the Service of the pod that serves at this address and port."""
        if not (address.port and address.host[0].isdigit()):
            return None
        for pod in home.items("Pod"):
            if dig_text(pod, "status", "podIP") != address.host:
                continue
            if any(dig_text(p, "containerPort") == address.port for p in objects.ports_of(pod)):
                for service in home.services_selecting(pod):
                    return Call(replace(address, port=""), objects.ref_of(service), service)
        return None

    async def _resolve(self, address: Address, home: Inventory) -> Call | None:
        """Return the Service that an address means, or None if it is outside the cluster."""
        if address.host[:1].isdigit():
            for known in home.items("Service"):
                if address.host == dig_text(known, "spec", "clusterIP"):
                    return Call(address, objects.ref_of(known), known)
        ref = _service_named_by(address, home)
        if ref is None:
            return None
        inventory = await self._inventory(ref.namespace, home)
        if inventory is None or "Service" in inventory.unreadable:
            return None
        service = inventory.find(ref)
        # `example.com:443` has the form of a Service in another namespace.
        is_qualified = _IN_CLUSTER.fullmatch(address.host)
        may_be_outside = not is_qualified and (inventory is not home or address.is_guess)
        return None if service is None and may_be_outside else Call(address, ref, service)

    async def _inventory(self, namespace: str, home: Inventory) -> Inventory | None:
        if namespace == home.namespace:
            return home
        if namespace not in self._namespaces and len(self._namespaces) >= _MAX_NAMESPACES:
            reason = f"at most {_MAX_NAMESPACES} other namespaces are followed"
            self.state.missed(f"the namespace {namespace}", reason)
            return None
        self._namespaces.add(namespace)
        return await self.state.inventory(namespace)


def workloads_in(inventory: Inventory) -> list[Workload]:
    """Return every workload of a namespace, in order of kind and name."""
    refs = {*inventory.pods_by_owner, *map(objects.ref_of, inventory.workloads())}
    return [Workload(ref, inventory) for ref in sorted(refs)]


def _service_named_by(address: Address, home: Inventory) -> Ref | None:
    """Return the Service that the cluster's DNS would take a host name for. It may not exist."""
    qualified = _IN_CLUSTER.fullmatch(address.host)
    if qualified:  # db.shop.svc.cluster.local
        return Ref("Service", qualified[1], qualified[2])
    match address.host.split("."):
        case [name] if not name.isdigit():  # db
            return Ref("Service", name, home.namespace)
        case [_pod, name] if home.find(Ref("Service", name, home.namespace)):  # db-0.db
            return Ref("Service", name, home.namespace)
        case [name, namespace] if address.port or namespace == home.namespace:  # db.shop:5432
            return Ref("Service", name, namespace)
    return None
