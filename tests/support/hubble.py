"""A STAND-IN for Hubble Relay: real gRPC, with the wire format written by hand from the contract.

It shares no schema with the product, so a wrong field number there fails here.
"""

import asyncio
from collections import defaultdict
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime

import grpc

from tests.support.rig.processes import LOOPBACK


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(*fields):
    data = b""
    for number, value in fields:
        if isinstance(value, int):
            data += varint(number << 3) + varint(value)
        else:
            value = value.encode() if isinstance(value, str) else value
            data += varint(number << 3 | 2) + varint(len(value)) + value
    return data


def decode(data):
    fields, stream = defaultdict(list), iter(data)

    def number(byte):
        return byte if byte < 128 else byte & 127 | number(next(stream)) << 7

    for byte in stream:
        tag, value = number(byte), number(next(stream))
        fields[tag >> 3].append(bytes(next(stream) for _ in range(value)) if tag & 7 else value)
    return fields


@dataclass
class Flow:
    at: datetime
    # `namespace/pod`, or a reserved identity such as `world`.
    source: str
    destination: str
    port: int = 5432
    reason: int = 133
    verdict: int = 2
    policy: str = ""
    direction: int = 2
    protocol: int = 1
    host: str = ""
    source_port: int = 41234

    def encoded(self):
        def endpoint(name):
            namespace, _, pod = name.partition("/")
            named = [(3, namespace), (5, pod)] if pod else [(4, f"reserved:{name}")]
            return encode((2, 4711), *named)

        ports = encode((1, self.source_port), (2, self.port))
        denier = (21004 if self.direction == 2 else 21005, encode((1, self.policy), (2, "shop")))
        return encode(
            (1, encode((1, int(self.at.timestamp())), (2, 5))),
            (2, self.verdict),
            (5, encode((1, "10.0.1.5"), (2, "10.0.2.9"))),
            (6, encode((self.protocol, ports))),
            (8, endpoint(self.source)),
            (9, endpoint(self.destination)),
            (11, "worker-1"),
            *[(14, self.host)] * bool(self.host),
            (22, self.direction),
            (25, self.reason),
            *[denier] * bool(self.policy),
        )

    def passes(self, wanted):
        verdicts = [v for item in wanted[5] for v in (item if isinstance(item, bytes) else [item])]
        return (not verdicts or self.verdict in verdicts) and all(
            not wanted[field] or any(name.encode().startswith(p) for p in wanted[field])
            for field, name in ((2, self.source), (4, self.destination))
        )


class Relay:
    def __init__(self):
        self.flows = []
        # How many older flows these have pushed out of the buffer.
        self.forgotten = 0
        # After the flows: "end", "hang", or a status to fail with.
        self.then = "end"
        # Each node's state: 1 is connected, 2 unavailable, and 4 an error.
        self.nodes = {"worker-1": 1}

    async def get_flows(self, data, context):
        request = decode(data)
        if request[3] or (request[1] and (request[7] or request[8])):
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "follow, or number with since")
        since, until = (decode(request[n][0])[1][0] if request[n] else None for n in (7, 8))
        filters = [decode(item) for item in request[6]]
        for node, state in self.nodes.items():
            yield encode((2, encode((1, state), (2, node))), (1000, "relay"))
        for flow in self.flows:
            in_time = (since or 0) <= flow.at.timestamp() <= (until or 2**40)
            if in_time and (not filters or any(map(flow.passes, filters))):
                yield encode((1, flow.encoded()), (1000, "worker-1"))
        yield encode((3, encode((1, 3), (2, 7))))
        if self.then == "hang":
            await asyncio.Event().wait()
        if self.then != "end":
            await context.abort(self.then, "scripted")

    async def server_status(self, data, context):
        connected = encode((1, [*self.nodes.values()].count(1)))
        seen = len(self.flows) + self.forgotten
        return encode((1, len(self.flows)), (2, 4095), (3, seen), (5, connected))

    @asynccontextmanager
    async def serving(self, credentials=None):
        server = grpc.aio.server()
        methods = {
            "GetFlows": grpc.unary_stream_rpc_method_handler(self.get_flows),
            "ServerStatus": grpc.unary_unary_rpc_method_handler(self.server_status),
        }
        server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler("observer.Observer", methods)]
        )
        if credentials:
            port = server.add_secure_port(f"{LOOPBACK}:0", credentials)
        else:
            port = server.add_insecure_port(f"{LOOPBACK}:0")
        await server.start()
        try:
            yield f"{LOOPBACK}:{port}"
        finally:
            await server.stop(None)
