"""Settings of the network, cloud and MCP sources.

A provider is any word, so that a values file that names one we lack still loads.
"""

from datetime import timedelta
from typing import Annotated

from runlore.config.backends import Backend
from runlore.config.fields import AnyCase, Interval, Location, Names, Section

Provider = Annotated[str | None, AnyCase]


class Hubble(Section):
    url: str | None = None
    tls: bool = False
    ca_file: Location | None = None
    server_name: str | None = None


class Network(Section):
    provider: Provider = None
    hubble: Hubble | None = None
    timeout: Interval = timedelta(seconds=10)


class Cloud(Section):
    provider: Provider = None
    region: str | None = None
    cluster_name: str | None = None
    timeout: Interval = timedelta(seconds=10)


class McpServer(Backend):
    name: str
    tools: Names = ()


class Mcp(Section):
    servers: tuple[McpServer, ...] = ()
