"""A gRPC client for Hubble Relay.

The few message fields that it uses are declared here and built at import, so no code is generated.
Their numbers are those of Cilium's `observer.proto`, `relay.proto` and `flow.proto`, and enums are
read as integers.
"""

import re
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from runlore.collectors.querying import cut_to
from runlore.config.integrations import Hubble
from runlore.util.errors import InputError, UnavailableError
from runlore.util.redaction import redact
from runlore.util.text import plural

GET_FLOWS = "/observer.Observer/GetFlows"
SERVER_STATUS = "/observer.Observer/ServerStatus"
DROPPED = 2
# The states of a node.
_CONNECTED, _UNAVAILABLE, _ERROR = 1, 2, 4

# Each field's number and type. A type in a list is repeated.
_MESSAGES: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Time": {"seconds": (1, "int64")},
    "Filter": {
        "source_pod": (2, ["string"]),
        "destination_pod": (4, ["string"]),
        "verdict": (5, ["int32"]),
    },
    "Request": {
        "number": (1, "uint64"),
        "whitelist": (6, ["Filter"]),
        "since": (7, "Time"),
        "until": (8, "Time"),
    },
    "Endpoint": {"namespace": (3, "string"), "labels": (4, ["string"]), "pod_name": (5, "string")},
    "Addresses": {"source": (1, "string"), "destination": (2, "string")},
    "Ports": {"source_port": (1, "uint32"), "destination_port": (2, "uint32")},
    "Layer4": {"TCP": (1, "Ports"), "UDP": (2, "Ports")},
    "Policy": {"name": (1, "string"), "namespace": (2, "string")},
    "Flow": {
        "time": (1, "Time"),
        "verdict": (2, "int32"),
        "IP": (5, "Addresses"),
        "l4": (6, "Layer4"),
        "source": (8, "Endpoint"),
        "destination": (9, "Endpoint"),
        "destination_names": (14, ["string"]),
        "traffic_direction": (22, "int32"),
        "drop_reason_desc": (25, "int32"),
        "egress_denied_by": (21004, ["Policy"]),
        "ingress_denied_by": (21005, ["Policy"]),
    },
    "NodeStatus": {"state_change": (1, "int32"), "node_names": (2, ["string"])},
    "Response": {"flow": (1, "Flow"), "node_status": (2, "NodeStatus")},
    "Count": {"value": (1, "uint32")},
    "Status": {
        "num_flows": (1, "uint64"),
        "seen_flows": (3, "uint64"),
        "num_connected_nodes": (5, "Count"),
    },
}

# More than one node's whole buffer, which is 4,095 flows by default.
MAX_FLOWS = 5000
_NODES_NAMED = 5

_ADDRESS = re.compile(
    r"(?:(?P<scheme>https?|grpcs?|tcp|tls)://|dns:///)?"
    r"(?P<host>[\w.-]+|\[[0-9a-fA-F:]+\])(?::(?P<port>\d{1,5}))?/?"
)


def _build() -> descriptor_pool.DescriptorPool:
    Field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="hubble.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, (number, declared) in fields.items():
            added = message.field.add(name=field_name, number=number, label=Field.LABEL_OPTIONAL)
            if isinstance(declared, list):
                added.label, declared = Field.LABEL_REPEATED, declared[0]
            if declared in _MESSAGES:
                added.type, added.type_name = Field.TYPE_MESSAGE, f".{declared}"
            else:
                added.type = Field.Type.Value(f"TYPE_{declared.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


_POOL = _build()
Request: Any = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("Request"))
Response: Any = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("Response"))
Status: Any = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("Status"))


@dataclass(slots=True)
class Coverage:
    """How much of the cluster's flows one answer holds. Relay succeeds whichever nodes it lacks."""

    is_cut: bool = False
    connected: set[str] = field(default_factory=set)
    unavailable: set[str] = field(default_factory=set)

    def note(self, status: Any) -> None:
        """Take in what Relay says of some nodes."""
        if status.state_change == _CONNECTED:
            self.connected.update(status.node_names)
        elif status.state_change in (_UNAVAILABLE, _ERROR):
            self.unavailable.update(status.node_names)

    @property
    def missing(self) -> str:
        """Which nodes gave no flows, as a phrase, or ""."""
        if not self.unavailable:
            return ""
        names = ", ".join(cut_to(sorted(self.unavailable), _NODES_NAMED))
        return f"cannot reach {plural(len(self.unavailable), 'node')}: {redact(names)}"


class Relay:
    """Asks Relay for flows. Each call has its own connection, so that none waits out a back-off."""

    def __init__(self, settings: Hubble) -> None:
        address = _ADDRESS.fullmatch(settings.url or "")
        if not address:
            raise InputError(
                "network.hubble.url must be Relay's host and port, "
                "such as hubble-relay.kube-system.svc:80"
            )
        tls = settings.tls or address["scheme"] in ("https", "grpcs", "tls")
        if not tls and (settings.ca_file or settings.server_name):
            raise InputError("network.hubble.ca_file and server_name need network.hubble.tls: true")
        self.address = f"{address['host']}:{address['port'] or (443 if tls else 80)}"
        self._credentials = grpc.ssl_channel_credentials(_authority(settings)) if tls else None
        self._options: list[tuple[str, object]] = [("grpc.use_local_subchannel_pool", 1)]
        if settings.server_name:
            self._options.append(("grpc.ssl_target_name_override", settings.server_name))

    async def ping(self) -> Coverage:
        """Return which nodes Relay reaches. Raises UnavailableError if it reaches none."""
        nodes = await self._read(Request(number=1), lambda flow: None)
        if nodes.unavailable and nodes.connected <= nodes.unavailable:
            raise UnavailableError(f"{self.address} has no flows, since it {nodes.missing}")
        if not nodes.connected:
            async with self._channel() as channel:
                status = Status.FromString(await channel.unary_unary(SERVER_STATUS)(b""))
            # One node's own Hubble, which may be asked in place of Relay, gives no count.
            if status.HasField("num_connected_nodes") and not status.num_connected_nodes.value:
                raise UnavailableError(f"{self.address} is connected to no node")
        return nodes

    async def drops(
        self, pods: Sequence[str], since: datetime, until: datetime, take: Callable[[Any], None]
    ) -> Coverage:
        """Pass each drop from or to these `namespace/prefix`es to `take`."""
        request = Request(
            # The fields of one filter must all hold, so each direction has its own.
            whitelist=[
                {end: pods, "verdict": [DROPPED]} for end in ("source_pod", "destination_pod")
            ],
            since={"seconds": int(since.timestamp())},
            until={"seconds": int(until.timestamp())},
        )
        return await self._read(request, take)

    async def has_forgotten(self, pods: Sequence[str], since: datetime, until: datetime) -> bool:
        """Return whether newer flows have pushed out all that these pods had in that time."""
        async with self._channel() as channel:
            status = Status.FromString(await channel.unary_unary(SERVER_STATUS)(b""))
            if status.seen_flows <= status.num_flows:
                return False
            request = Request(
                whitelist=[{"source_pod": pods}, {"destination_pod": pods}],
                since={"seconds": int(since.timestamp())},
                until={"seconds": int(until.timestamp())},
            )
            async for data in channel.unary_stream(GET_FLOWS)(request.SerializeToString()):
                if Response.FromString(data).HasField("flow"):
                    return False
        return True

    async def _read(self, request: Any, take: Callable[[Any], None]) -> Coverage:
        count, coverage = 0, Coverage()
        async with self._channel() as channel:
            async for data in channel.unary_stream(GET_FLOWS)(request.SerializeToString()):
                count += 1
                if count > MAX_FLOWS:
                    coverage.is_cut = True
                    break
                response = Response.FromString(data)
                coverage.note(response.node_status)
                if response.flow.verdict == DROPPED:
                    take(response.flow)
        return coverage

    @asynccontextmanager
    async def _channel(self) -> AsyncIterator[Any]:
        """Open a connection, whose failures are raised as UnavailableError."""
        target = f"dns:///{self.address}"
        if self._credentials:
            channel = grpc.aio.secure_channel(target, self._credentials, self._options)
        else:
            channel = grpc.aio.insecure_channel(target, self._options)
        try:
            async with channel:
                yield channel
        except grpc.aio.AioRpcError as error:
            details = redact(error.details() or "", 300)
            raise UnavailableError(
                f"{self.address} gave {error.code().name} ({details})"
            ) from error
        except DecodeError as error:
            raise UnavailableError(f"{self.address} sent something that is no flow") from error


def _authority(settings: Hubble) -> bytes | None:
    try:
        return settings.ca_file.read_bytes() if settings.ca_file else None
    except OSError as error:
        raise InputError(f"network.hubble.ca_file cannot be read: {error.strerror}") from error
