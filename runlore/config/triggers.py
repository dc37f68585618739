"""Settings of what opens an incident.

The key `sources` says where alerts come from. The key `triggers` says which of them count, and how
long each waits before it is diagnosed.
"""

import re
from datetime import timedelta

from pydantic import Field

from runlore.config.fields import Duration, EnvName, Names, Section
from runlore.config.webhooks import CustomWebhooks

PLACEHOLDER = re.compile(r"\{(\w+)\}")


class SubjectRule(Section):
    """Which workload some alerts are about."""

    match: dict[str, str] = {}
    """Labels that the alert must have, each with a glob for its value."""
    namespace: str = Field(min_length=1)
    """The workload's namespace. `{LABEL}` stands for that label's value."""
    workload: str = Field(min_length=1)
    """The workload's name, which may also hold `{LABEL}`."""


class WatchSettings(Section):
    """A watch on the Kubernetes API."""

    enabled: bool = False
    """Whether the watch runs."""


class SignedSource(Section):
    """A webhook whose sender can sign its requests."""

    secret_env: EnvName | None = None
    """The variable that holds the secret with which the sender signs its requests."""


class GrafanaSource(SignedSource):
    """Grafana's webhook, whose signature may also cover a timestamp."""

    timestamp_header: str | None = None
    """The contact point's timestamp header, if it has one. The time in it must be within
    5 minutes of RunLore's clock."""


class WorkloadWatch(WatchSettings):
    """The watch for workloads that are short of ready pods."""

    namespaces: Names = ()
    """Names or globs of the namespaces to watch. The default is all of them."""
    debounce: Duration = timedelta(minutes=2)
    """How long a failure must last to open an incident, and a recovery to resolve it."""


class GitOpsFailures(Section):
    """How failures of Flux and Argo CD become incidents."""

    debounce: Duration | None = None
    """How long a failure must last. By default the GitOps watch waits 60 s, and the Flux and
    Argo CD webhooks do not wait."""


class AlertFilter(Section):
    """Conditions on an alert's labels."""

    severity: Names = ()
    """A list of severities."""
    environment: Names = ()
    """A list of values for the label `environment` or `env`."""
    namespaces: Names = ()
    """A list of namespaces."""
    alertnames: Names = ()
    """A list of alert names."""
    labels: dict[str, str] = {}
    """A mapping of labels to values, all of which must fit."""


class Dedup(Section):
    """How alerts are grouped."""

    window: Duration = timedelta(minutes=30)
    """Alerts on one subject that start within this time of each other are one incident."""


class IncidentTriggers(Section):
    """Which alerts open an incident, and when."""

    match: AlertFilter = AlertFilter()
    """An alert from Alertmanager or Grafana must fit every part of this that is set. Values may
    be globs. A PagerDuty page must fit only `severity`, and `namespaces` if it has a namespace."""
    ignore: AlertFilter = AlertFilter()
    """An alert from any trigger is dropped if it fits any part of this. Values may be globs."""
    dedup: Dedup = Dedup()
    """How alerts are grouped into incidents."""
    debounce: Duration = timedelta(seconds=60)
    """How long an alert that is not critical waits before it is diagnosed. If it resolves in that
    time it is recorded, but no model is asked and no message is sent."""


class Triggers(Section):
    """Filters and delays for incoming alerts."""

    incidents: IncidentTriggers = IncidentTriggers()
    """Rules for alerts. `Watchdog` and `InfoInhibitor` open no incident unless
    `match.alertnames` lists them."""
    gitops_failures: GitOpsFailures = GitOpsFailures()
    """Rules for failures of Flux and Argo CD."""


class SourceSettings(Section):
    """The webhooks, which are always served, and the watches, which are off by default."""

    alertmanager: Section = Section()
    """Alertmanager's webhook. It is always on, and has no keys."""
    grafana: GrafanaSource = GrafanaSource()
    """Grafana's webhook."""
    pagerduty: SignedSource = SignedSource()
    """PagerDuty's webhook."""
    flux: SignedSource = SignedSource()
    """Flux's webhook."""
    argocd: Section = Section()
    """Argo CD's webhook. It is always on, and has no keys."""
    custom: CustomWebhooks = {}
    """Other tools' webhooks by name, each served at `/webhook/NAME`. Their keys, written here
    without the name, are JMESPath expressions unless they end in `_env` or `_header`. See
    docs/connect/custom-webhooks.md."""
    gitops: WatchSettings = WatchSettings()
    """A watch on Kustomizations, HelmReleases and Applications in all namespaces."""
    workloads: WorkloadWatch = WorkloadWatch()
    """A watch on Deployments, StatefulSets and DaemonSets. Jobs are not watched."""
