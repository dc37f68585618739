"""The tree of settings. `Settings`, at the end of this file, is its root.

The sections of the server, the catalog and notifications are here. The others are in
the modules beside this one.
"""

from datetime import time, timedelta
from typing import Annotated, Any, Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from runlore.config.chat import Matrix, Route, Slack
from runlore.config.features import Actions, PreflightSettings
from runlore.config.fields import (
    AnyCase,
    Duration,
    EnvName,
    Fraction,
    Interval,
    Location,
    Names,
    Section,
    TimeOfDay,
)
from runlore.config.forge import ForgeSettings
from runlore.config.integrations import Cloud, GitOps, HttpSource, Logs, Mcp, Network, Traces
from runlore.config.model import ModelSettings
from runlore.config.state import DatabaseSettings, Lease
from runlore.config.triggers import SourceSettings, SubjectRule, Triggers

MIB = 1024 * 1024


class ServerSettings(Section):
    """The daemon's listener, tokens and workers."""

    listen: str = "127.0.0.1:8080"
    """The address to listen on. `--listen` overrides it."""
    webhook_token_env: EnvName | None = None
    """The variable that holds the bearer token for webhooks. It is required unless the listener
    is on loopback."""
    api_token_env: EnvName | None = None
    """The variable that holds the token for `/api` and the console. Without it, they answer only
    on a loopback listener."""
    allow_unauthenticated_webhooks: bool = False
    """Whether webhooks may go without a token on any listener."""
    user_header: str | None = None
    """The header in which a trusted proxy names the person who uses the console, such as
    `X-Forwarded-User`. Set it only if the proxy overwrites that header. Without it, the console
    asks each voter for a name."""
    workers: PositiveInt = 4
    """How many incidents each replica diagnoses at once. One more worker is kept for the newest
    critical incident."""


class Limits(Section):
    """Size limits on input."""

    request_bytes: PositiveInt = 10 * MIB
    """The largest body of one webhook request. The default is 10 MiB."""
    alerts_per_payload: PositiveInt = 10_000
    """The most alerts in one webhook request."""
    nesting_depth: PositiveInt = 64
    """How deeply a payload may be nested."""
    entry_bytes: PositiveInt = MIB
    """The largest catalog entry or imported document. The default is 1 MiB."""


class Kubernetes(Section):
    """Which cluster to read, and how."""

    snapshot: Location | None = None
    """A folder of files to read in place of the API. `--snapshot` overrides it."""
    kubeconfig: Location | None = None
    """The kubeconfig file. The default is `KUBECONFIG`, then the pod's ServiceAccount, then
    `~/.kube/config`."""
    context: str | None = None
    """The kubeconfig's context. The default is its current one."""
    cluster_name: str | None = None
    """This cluster's value of the `cluster` label on alerts. Set it if alerts come from more than
    one cluster."""
    timeout: Interval = timedelta(seconds=10)
    """The time limit for one request. Collecting all of an incident's evidence may take three
    times as long."""


class RateLimit(Section):
    """How many investigations may start in a period."""

    max_per_window: NonNegativeInt = 30
    """The most investigations in one window. 0 means no limit."""
    window: Interval = timedelta(hours=1)
    """The length of the window."""


class Coalesce(Section):
    """How later alerts of an incident are batched."""

    debounce: Duration = timedelta(seconds=5)
    """How long an answered incident waits after a new alert before it is diagnosed again."""


class Investigation(Section):
    """The budgets of a model's investigation."""

    max_steps: PositiveInt = 12
    """The most steps in one investigation. The model is asked for its findings at the last one.
    The verify pass is not a step."""
    timeout: Interval = timedelta(minutes=5)
    """The time limit for one investigation. The model is asked for its findings when a quarter
    of the time is left."""
    tool_timeout: Interval = timedelta(seconds=30)
    """The time limit for one tool call. It also caps `metrics.timeout` and `logs.timeout`."""
    max_tool_output_bytes: PositiveInt = 6000
    """How much of one tool call's result the model is shown."""
    max_tokens_per_investigation: PositiveInt = 60_000
    """The most tokens for one investigation. The model is asked for its findings when another
    step would leave no room for them and for the verify pass."""
    max_cost_per_investigation: NonNegativeFloat = 0
    """The most US dollars for one investigation, or 0 for no limit. It acts like the limit on
    tokens, from the second request on. It needs `model.pricing`, and every command warns if that
    is missing."""
    pod_log_namespaces: Names = ()
    """The only namespaces besides the subject's in which logs are read, and the model's tools read
    anything. `*` stands for any text. By default they are those that the subject's calls reach."""
    concurrency: PositiveInt = 4
    """How many investigations each replica runs at once."""
    rate_limit: RateLimit = RateLimit()
    """A limit on investigations that all replicas share. Past it, recall and triage still
    answer."""
    coalesce: Coalesce = Coalesce()
    """How later alerts of an incident are batched."""


class GitRemote(Section):
    """A catalog in a remote Git repository."""

    url: str | None = None
    """The repository's URL. It is mirrored under the state folder."""
    branch: str | None = None
    """The branch to follow. The default is the remote's default branch."""
    interval: Interval = timedelta(minutes=5)
    """How often to fetch it."""
    token_env: EnvName | None = None
    """The variable that holds a token, which is sent over HTTP or HTTPS to that URL only."""


class Commons(GitRemote):
    """A shared catalog that is only read."""

    ref: str | None = None
    """The Git ref to follow. It takes precedence over `branch`."""
    dir: Location | None = None
    """A local folder to use if there is no `url`."""
    interval: Interval = timedelta(hours=24)
    """How often to fetch it."""


class InstantRecall(Section):
    """When a catalog entry may be served as the answer."""

    enabled: bool = True
    """Whether a proved entry is served. If not, entries are only shown as related."""
    outcome_floor: Fraction = 0.5
    """An entry whose trust falls below this is withheld."""
    resolve_deadline: Interval = timedelta(hours=4)
    """How often an answered incident that still fires is checked."""


class CatalogSettings(Section):
    """Where entries come from."""

    dir: Location | None = None
    """A local folder of entries, which is checked for changes every 2 s. Among 10,000 files, one
    that is edited in place may take 20 s to show. `--kb` overrides both this and `git.url`."""
    git: GitRemote = GitRemote()
    """A remote catalog, which takes precedence over `dir`. Its token needs write access if
    proposals are pushed with it."""
    commons: Commons = Commons()
    """A shared catalog whose entries inform an investigation and are never served as the
    answer."""
    instant_recall: InstantRecall = InstantRecall()
    """Answering from the catalog without a model."""


class WebhookNotifier(Section):
    """A URL that receives each verdict as JSON."""

    url_env: EnvName | None = None
    """The variable that holds the URL."""
    token_env: EnvName | None = None
    """The variable that holds a bearer token to send."""


class Storm(Section):
    """When incidents stop getting a chat message each."""

    after: PositiveInt = 5
    """How many new incidents in one window get a message of their own. The default is about as
    many as a person can read before the next ones come."""
    window: Interval = timedelta(minutes=2)
    """The length of the window."""


class Notify(Section):
    """Who is told of incidents, and when."""

    min_severity: Annotated[Literal["critical", "warning", "info"], AnyCase] | None = None
    """`critical`, `warning` or `info`. A less severe incident is only a line in the daily digest,
    until a more severe alert joins it. By default this is `warning` for chat, and the webhook
    notifier and plugins get everything. If you set it, it applies to them too."""
    digest_at: TimeOfDay = time(9)
    """When the daily digest is posted, in UTC. An empty digest is not posted."""
    storm: Storm = Storm()
    """When further incidents are collected in one storm message."""
    shadow: bool = False
    """Whether to answer and record incidents without sending anything. No pull request is opened
    unless a person gives an account. Nobody sees the verdicts, so resolves earn no trust."""
    webhook: WebhookNotifier = WebhookNotifier()
    """The webhook notifier, which posts each verdict as JSON. See docs/reference/routes.md."""
    slack: Slack | None = None
    """Slack. See docs/connect/slack.md."""
    matrix: Matrix | None = None
    """Matrix. See docs/connect/matrix.md."""
    routes: tuple[Route, ...] = ()
    """A list of each team's own channel or room. The first route that matches an alert is used, or
    else the default. See docs/use/chat.md."""

    def approvers_in(self, chat: str) -> tuple[str, ...]:
        """Return the ids of the users who may approve a fix or a silence in this chat."""
        section = {"slack": self.slack, "matrix": self.matrix}.get(chat)
        return section.approver_ids if section else ()


class Plugins(Section):
    """The plugins to load, each with its own settings."""

    collectors: dict[str, dict[str, Any] | None] = {}
    """The settings of each collector plugin, by the name of its entry point."""
    triggers: dict[str, dict[str, Any] | None] = {}
    """The settings of each trigger plugin, by the name of its entry point."""
    notifiers: dict[str, dict[str, Any] | None] = {}
    """The settings of each notifier plugin, by the name of its entry point."""
    timeout: Interval = timedelta(seconds=10)
    """The time limit for a plugin's `collect` or `send`."""


class Logging(Section):
    """RunLore's own log."""

    format: Annotated[Literal["json", "text"], AnyCase] | None = None
    """`json` or `text`, for the daemon. The default is `text` in a terminal, and `json`
    elsewhere."""
    level: Annotated[Literal["debug", "info", "warn", "warning", "error"], AnyCase] = "info"
    """`debug`, `info`, `warn` or `error`."""


class Settings(Section):
    """All of RunLore's settings."""

    server: ServerSettings = ServerSettings()
    """The daemon's listener. If the variable for one of its tokens is unset, the daemon does not
    start. See docs/operate/security.md."""
    limits: Limits = Limits()
    """Size limits on input."""
    database: DatabaseSettings = DatabaseSettings()
    """Where incidents, votes and the ledger are kept. See docs/operate/backup.md."""
    lease: Lease = Lease()
    """How replicas that share `database.url_env` elect a leader. See docs/operate/replicas.md."""
    kubernetes: Kubernetes = Kubernetes()
    """The cluster that evidence is read from."""
    sources: SourceSettings = SourceSettings()
    """Where alerts come from. See docs/connect/triggers.md."""
    triggers: Triggers = Triggers()
    """Which alerts open an incident, and how long they wait. See docs/concepts/lifecycle.md."""
    subjects: tuple[SubjectRule, ...] = ()
    """A list of rules for alerts whose workload RunLore cannot tell from their labels. The first
    that matches is used. See docs/connect/triggers.md."""
    investigation: Investigation = Investigation()
    """The budgets of a model's investigation. See docs/concepts/investigation.md."""
    model: ModelSettings = ModelSettings()
    """The model that investigates when no entry is proved. See docs/connect/model.md."""
    catalog: CatalogSettings = CatalogSettings()
    """Where entries come from, and when they are served. See docs/concepts/recall.md."""
    notify: Notify = Notify()
    """Where verdicts are sent. See docs/use/chat.md."""
    forge: ForgeSettings = ForgeSettings()
    """Where proposals become pull requests. See docs/connect/forge.md."""
    logging: Logging = Logging()
    """RunLore's own log, which goes to standard error."""
    plugins: Plugins = Plugins()
    """Collectors, triggers and notifiers from other packages. See docs/connect/plugins.md."""
    gitops: GitOps = GitOps()
    """How RunLore finds what changed before an incident. See docs/connect/gitops.md."""
    preflight: PreflightSettings = PreflightSettings()
    """Rating a change before it goes out. See docs/use/preflight.md."""
    alertmanager: HttpSource | None = None
    """Alertmanager's API. It takes the silences that are asked for in chat, and says at an
    incident's deadline whether an alert still fires. See docs/use/on-call.md."""
    metrics: HttpSource | None = None
    """Prometheus or VictoriaMetrics. `timeout` covers all of an incident's queries. See
    docs/connect/metrics-and-logs.md."""
    logs: Logs | None = None
    """The log store. `timeout` covers all of an incident's queries. See
    docs/connect/metrics-and-logs.md."""
    traces: Traces | None = None
    """Jaeger or Tempo. See docs/connect/metrics-and-logs.md."""
    network: Network | None = None
    """Dropped network flows. See docs/connect/network-cloud-mcp.md."""
    cloud: Cloud | None = None
    """Changes and faults in the cloud account. See docs/connect/network-cloud-mcp.md."""
    mcp: Mcp | None = None
    """Further tools for the model. See docs/connect/network-cloud-mcp.md."""
    actions: Actions = Actions()
    """Fixes that RunLore applies once a person approves them. See docs/use/fixes.md."""
