"""Settings of the optional sources of evidence: metrics, logs, Git, network, cloud and MCP."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import model_validator

from runlore.config.fields import AnyCase, EnvName, Interval, Location, Names, Section, Url

# Any word is accepted, so that a values file that names a provider we lack still loads.
AnyProvider = Annotated[str | None, AnyCase]


class HttpSource(Section):
    """A server that is queried over HTTP."""

    url: Url | None = None
    """The server's URL, which may have a path."""
    token_env: EnvName | None = None
    """The variable that holds a bearer token."""
    headers: dict[str, str] = {}
    """Headers to send with every request, such as `X-Scope-OrgID` or `AccountID`."""
    timeout: Interval = timedelta(seconds=10)
    """How long to wait for this server."""


class Traces(HttpSource):
    """A trace store."""

    provider: Annotated[Literal["jaeger", "tempo"], AnyCase] = "jaeger"
    """`jaeger` or `tempo`: whose query API `url` is."""


class Logs(HttpSource):
    """A log store."""

    provider: str | None = None
    """`loki`, `victorialogs`, `opensearch` or `elasticsearch`. By default it is detected."""
    index: Names = ()
    """The indices, aliases or data streams of OpenSearch or Elasticsearch to search, such as
    `logs-*`. The default is all of them."""
    username: str | None = None
    """The user for basic authentication."""
    password_env: EnvName | None = None
    """The variable that holds that user's password."""
    api_key_env: EnvName | None = None
    """The variable that holds an Elasticsearch API key, in its encoded form."""
    fields: dict[str, str] = {}
    """The names that your log shipper gives to `namespace`, `pod`, `container`, `level` and
    `cluster`, and in OpenSearch or Elasticsearch to `timestamp` and `message`. By default they are
    detected. Each key may end in `_field`, and any other key is ignored with a warning."""

    @model_validator(mode="after")
    def _has_one_credential(self) -> Self:
        if bool(self.username) != bool(self.password_env):
            raise ValueError("set both username and password_env, or neither")
        if len([*filter(None, (self.token_env, self.password_env, self.api_key_env))]) > 1:
            raise ValueError("set only one of token_env, password_env and api_key_env")
        return self


class RepositorySettings(Section):
    """A Git repository that Flux or Argo CD deploys from."""

    url: str
    """The repository's URL. It is compared with a source's URL by host and path, so `ssh://`
    there matches `https://` here."""
    token_env: EnvName | None = None
    """The variable that holds a read-only token. The token is sent to that URL's server when it
    asks, and never to a server that it redirects to."""


class GitOps(Section):
    """Where to find out what changed before an incident."""

    engine: Annotated[Literal["flux", "argocd"], AnyCase] | None = None
    """Read and watch only `flux` or only `argocd`. By default RunLore uses both."""
    repos: tuple[RepositorySettings, ...] = ()
    """The list of repositories to read commits and diffs from. No other is ever fetched."""
    timeout: Interval = timedelta(seconds=10)
    """How long to wait for Git. After that the verdict gives only the revisions, and the fetch
    continues for the next incident."""


class Hubble(Section):
    """How to reach Hubble Relay."""

    url: str | None = None
    """Relay's `host:port`."""
    tls: bool = False
    """Whether to connect with TLS. Client certificates are not supported."""
    ca_file: Location | None = None
    """The authority that signed Relay's certificate. The default is gRPC's public roots."""
    server_name: str | None = None
    """The name in that certificate, such as `ui.hubble-relay.cilium.io`. The default is the
    host in `url`."""


class Network(Section):
    """The source of dropped network flows."""

    provider: AnyProvider = None
    """`hubble`, which is the default if `hubble.url` is set. Any other provider is reported as
    a data gap."""
    hubble: Hubble | None = None
    """The connection to Hubble Relay."""
    timeout: Interval = timedelta(seconds=10)
    """How long to wait for flows."""


class Cloud(Section):
    """The cloud account that the cluster runs in."""

    provider: AnyProvider = None
    """`aws`, which is the default if there is a Region. Any other provider is reported as a
    data gap."""
    region: str | None = None
    """The cluster's Region. The default is `AWS_REGION`."""
    cluster_name: str | None = None
    """The name of the EKS cluster. Without it EKS is not read, and Auto Scaling groups are found
    only through the Nodes."""
    timeout: Interval = timedelta(seconds=10)
    """How long to wait for AWS. A call that has not returned after 70% of this is abandoned, and
    the results of the others are kept."""


class McpServer(HttpSource):
    """An MCP server whose tools the model may call."""

    name: str
    """A unique name. The model sees a tool as `NAME__TOOL`, which ends in a hash if it would be
    too long or has unusual characters."""
    tools: Names = ()
    """The exact names of the tools that may be called. No others are offered."""


class Mcp(Section):
    """The MCP servers that the model may use."""

    servers: tuple[McpServer, ...] = ()
    """The list of servers. Each `url` is a streamable HTTP endpoint, and each `timeout` applies
    to the listing of tools and to every call."""
