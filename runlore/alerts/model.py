"""An alert as every trigger reports it, already redacted."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

# Work is claimed in this order. An unknown severity ranks as a warning.
CRITICAL, WARNING, INFO = range(3)
SEVERITIES = ("critical", "warning", "info")
# A word, or the top two levels of a numbered scale: `P0`, `sev-1`, `S1`, `P1 - Critical`.
_CRITICAL = re.compile(
    r"(?:crit(?:ical)?|page|paging|emerg(?:ency)?|fatal|panic|disaster|urgent|blocker|highest"
    r"|(?:p|prio|priority|s|sev|severity)[ _-]?0?[01])(?![a-z0-9])|[01]$"
)
_INFO = ("info", "informational", "none", "low", "debug")

# The names of triggers.
ALERTMANAGER = "alertmanager"
# The trigger of an alert that someone typed.
PERSON = "person"
FLUX = "flux"
ARGOCD = "argocd"
WORKLOADS = "workloads"
PAGERDUTY = "pagerduty"
# Every webhook of `sources.custom`. An alert's route says which.
CUSTOM = "custom"
# These report that a state has changed, and leave it to us to tell the episodes apart.
STATE_TRIGGERS = (FLUX, ARGOCD, WORKLOADS, PAGERDUTY, CUSTOM)
# The route of an alert that one of our own watches raised.
WATCH = "watch"

# Grafana's names for a rule whose query failed, or found nothing.
QUERY_FAILED = "DatasourceError"
QUERY_EMPTY = "DatasourceNoData"

CLUSTER_LABELS = ("cluster", "cluster_name", "k8s_cluster", "kubernetes_cluster")


@dataclass(frozen=True, slots=True)
class Alert:
    """One report that something fires or has resolved, in the terms that Alertmanager uses."""

    trigger: str
    fingerprint: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str] = field(default_factory=dict)
    firing: bool = True
    starts_at: datetime | None = None
    ends_at: datetime | None = None
    # The sender's own route to us. One route may send resolves while another does not.
    route: str = ""
    url: str = ""
    # The SHA-256 of the sender's group key, which is how Alertmanager names the group to PagerDuty.
    group: str = ""
    # Why the sender ended it without seeing a recovery, such as a paused rule or a merged page.
    withdrawn: str = ""
    # Fingerprints of what was redacted from it, by which that is removed from its evidence too.
    secrets: tuple[str, ...] = field(default=(), compare=False)

    @property
    def name(self) -> str:
        """The rule's name."""
        return self.labels.get("alertname", "")

    @property
    def severity(self) -> str:
        """The sender's own word, in lower case."""
        return self.labels.get("severity", "").lower()

    @property
    def priority(self) -> int:
        """CRITICAL, WARNING or INFO, from the `severity` or `priority` label."""
        level = (self.severity or self.labels.get("priority", "").lower()).strip()
        if _CRITICAL.match(level):
            return CRITICAL
        return INFO if level in _INFO else WARNING

    @property
    def cluster(self) -> str:
        """The cluster that a label names, or ""."""
        return first_of(self.labels, CLUSTER_LABELS)

    @property
    def namespace(self) -> str:
        """The namespace of what fails, which may not be that of the exporter."""
        keys = ("exported_namespace", "namespace", "kubernetes_namespace", "k8s_namespace_name")
        return first_of(self.labels, keys)

    @property
    def description(self) -> str:
        """The sender's text about what is wrong."""
        return first_of(self.annotations, ("description", "message", "summary"))

    @property
    def revision(self) -> str:
        """The GitOps revision that failed, or ""."""
        return self.annotations.get("revision", "")

    @property
    def is_order_independent(self) -> bool:
        """Whether it fires and says since when, and so means the same in any order."""
        return self.firing and self.starts_at is not None and self.trigger not in STATE_TRIGGERS

    @property
    def is_repeated(self) -> bool:
        """Whether its sender repeats it for as long as it fires."""
        return self.trigger not in (*STATE_TRIGGERS, PERSON)

    @property
    def is_about_its_query(self) -> bool:
        """Whether the rule could not be evaluated, so that nothing is known to fail."""
        return self.name in (QUERY_FAILED, QUERY_EMPTY)


def first_of(labels: Mapping[str, str], keys: tuple[str, ...]) -> str:
    """Return the value of the first key that has one, or ""."""
    for key in keys:
        if labels.get(key):
            return labels[key]
    return ""


def fingerprint_of(labels: Mapping[str, str]) -> str:
    """Return a fingerprint that, like Alertmanager's, depends on the labels alone."""
    return hashlib.sha256(json.dumps(sorted(labels.items())).encode()).hexdigest()[:16]
