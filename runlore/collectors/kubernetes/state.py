"""The state of one collection from Kubernetes, which the other modules here share.

It holds what has been listed, which objects are involved, and what could not be read.
"""

import asyncio
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from runlore.alerts.model import Alert
from runlore.alerts.subjects import subject_of
from runlore.collectors.namespaces import Namespaces
from runlore.evidence.builder import UNKNOWN_FOR, EvidenceBuilder, Place, RawSignal
from runlore.evidence.logs.records import MAX_LOG_CHARS, LogRecord, parse_records
from runlore.evidence.model import Kind, Relation, Signal, Weight
from runlore.kube.cluster import LOG_LINES, MAX_ITEMS, Cluster, Object
from runlore.kube.objects import (
    CONTROLLERS,
    Inventory,
    condition,
    controller_of,
    is_ready,
    name_of,
    ref_of,
    status_of,
    time_at,
)
from runlore.kube.refs import Ref
from runlore.util.errors import UnavailableError
from runlore.util.parsing import dig_int, dig_map, dig_text
from runlore.util.redaction import learn_secrets_of_pod

NAMESPACED_KINDS = (
    "Pod",
    "Event",
    "ReplicaSet",
    *CONTROLLERS,
    "Service",
    "Ingress",
    "PersistentVolumeClaim",
    "HorizontalPodAutoscaler",
    "PodDisruptionBudget",
    "ResourceQuota",
    "NetworkPolicy",
)
# Each is one request. Clusters with more install whole cloud providers as CRDs.
_MAX_CUSTOM_KINDS = 60
_MAX_NAMED_IN_A_GAP = 12
# The runs of a CronJob that alerts name.
_MAX_NAMED_JOBS = 2


@dataclass(slots=True, eq=False)
class Member:
    """An object that is involved in the incident, with its pods.

    `item` is None where it could not be read or is gone.
    """

    ref: Ref
    relation: Relation
    inventory: Inventory
    item: Object | None
    pods: list[Object]
    # For a CronJob, the runs that this incident is about.
    jobs: list[Object] = field(default_factory=list)
    # Whether the subject cannot work without it, so that its faults are the subject's too.
    is_needed: bool = True

    def place(self, item: Object | None = None) -> Place:
        """Return the place for evidence on this member, or on one of its pods or Jobs."""
        return Place(ref_of(item) if item else self.ref, self.ref, self.relation)


@dataclass(frozen=True, slots=True)
class ContainerLog:
    """What was read of one container's log."""

    records: list[LogRecord]
    # It is too short to have lost its first lines to a limit.
    is_whole: bool


@dataclass(slots=True)
class ClusterState:
    """What one collection has read so far, and the builder that it writes to."""

    cluster: Cluster
    builder: EvidenceBuilder
    # Besides the subject's own; empty allows any that a reference leads to.
    log_namespaces: tuple[str, ...]
    members: dict[Ref, Member] = field(default_factory=dict)
    # The ports on which each workload's log says that it listens.
    listening: dict[Ref, set[str]] = field(default_factory=lambda: defaultdict(set))
    # The workloads whose main container has logged a port that is surely its own.
    logs_its_port: set[Ref] = field(default_factory=set)
    # By namespace, pod, container, and whether of the previous run.
    _logs: dict[tuple[str, str, str, bool], ContainerLog] = field(default_factory=dict)
    _inventories: dict[str, Inventory] = field(default_factory=dict)
    _events: dict[str, dict[Ref, list[Object]]] = field(default_factory=dict)
    # What could not be read, by the reason.
    _missed: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    _blinded: set[Kind] = field(default_factory=set)
    # The reasons that may hide the fault itself.
    _hiding: set[str] = field(default_factory=set)

    async def inventory(self, namespace: str) -> Inventory:
        """Return the objects of a namespace, listing them on the first call."""
        if namespace not in self._inventories:
            inventory = self._inventories[namespace] = Inventory(namespace)
            if namespace:
                await asyncio.gather(
                    inventory.load(self.cluster, NAMESPACED_KINDS), self._load_custom(inventory)
                )
            for kind in sorted(inventory.cut):
                self.builder.gap(f"The list of {kind}s in {namespace} was cut at {MAX_ITEMS}.")
        return self._inventories[namespace]

    def may_read_logs(self, ref: Ref) -> bool:
        """Return whether the settings allow reading a workload's logs. If not, that is a gap."""
        allowed = (self.builder.subject.namespace, *self.log_namespaces)
        if self.log_namespaces and ref.namespace not in Namespaces(allowed):
            reason = "the namespace is not in investigation.pod_log_namespaces"
            self.missed(f"the logs of {ref}", reason)
            return False
        return True

    async def log_of(self, pod: Object, container: str, *, previous: bool) -> ContainerLog:
        """Return a container's log, reading it on the first call. Raises UnavailableError."""
        ref = ref_of(pod)
        key = (ref.namespace, ref.name, container, previous)
        if key not in self._logs:
            text, _ = await asyncio.gather(
                self.cluster.logs(ref.namespace, ref.name, container, previous=previous),
                asyncio.to_thread(learn_secrets_of_pod, pod),  # its log may repeat its password
            )
            records = await asyncio.to_thread(parse_records, text, self.builder.now)
            # A runtime counts each part of a long line, so a limit may be reached well before it.
            is_whole = text.count("\n") < LOG_LINES / 2 and len(text) <= MAX_LOG_CHARS
            self._logs[key] = ContainerLog(records, is_whole)
        return self._logs[key]

    def add_member(
        self,
        ref: Ref,
        relation: Relation,
        inventory: Inventory,
        item: Object | None = None,
        *,
        needed: bool = True,
    ) -> list[Member]:
        """Make an object a member. Return it in a list, which is empty if it already was one."""
        if ref in self.members:
            return []
        pods = inventory.pods_by_owner.get(ref, [])
        member = Member(
            ref, relation, inventory, item or inventory.find(ref), pods, is_needed=needed
        )
        if ref.kind == "CronJob":
            _narrow_to_current_runs(member, self.builder.target.alerts)
        elif status_of(condition(member.item, "Complete")) == "True":
            # A Job that has succeeded keeps the pods of its failed tries.
            member.pods = [pod for pod in pods if dig_text(pod, "status", "phase") != "Failed"]
        else:
            _leave_out_replaced_pods(member, self.builder)
        self.members[ref] = member
        return [member]

    def events_by_owner(self, inventory: Inventory) -> dict[Ref, list[Object]]:
        """Return a namespace's events, by the lasting object that each is about."""
        if inventory.namespace not in self._events:
            events = self._events[inventory.namespace] = defaultdict(list)
            for event in inventory.items("Event"):
                events[inventory.owner_of(regarding(event))].append(event)
        return self._events[inventory.namespace]

    def note(
        self,
        source: str,
        place: Place,
        text: str,
        *raw_signals: RawSignal,
        at: datetime | None = None,
    ) -> None:
        """Record evidence, as `EvidenceBuilder.note` does."""
        self.builder.note(source, place, text, *raw_signals, at=at)

    def signals_of(self, owner: Ref) -> list[Signal]:
        """Return the current signals on an object so far."""
        return [s for s in self.builder.signals if s.owner == owner and s.is_current]

    def has_fatal(self, owner: Ref) -> bool:
        """Return whether a fatal signal has been found on an object so far."""
        return any(signal.weight is Weight.FATAL for signal in self.signals_of(owner))

    def weight_for(self, member: Member) -> Weight:
        """Return the weight of a fault in a member that is not a workload."""
        if member.is_needed:
            return Weight.FATAL
        # An autoscaler that lacks metrics beside crashing pods is their consequence.
        return Weight.SYMPTOM if self.has_fatal(self.builder.subject) else Weight.CAUSE

    def is_past(self, at: datetime | None) -> bool:
        """Return whether a time is known to be before the onset."""
        return at is not None and at < self.builder.onset

    def need(
        self, inventory: Inventory, kind: str, *blinds: Kind, hides_fault: bool = False
    ) -> bool:
        """Return whether `kind` could be read. If not, that becomes a data gap."""
        if kind in inventory.unreadable:
            many = re.sub("y$", "ie", re.sub("s$", "se", kind)) + "s"
            self.missed(many, inventory.unreadable[kind], *blinds, hides_fault=hides_fault)
        return kind not in inventory.unreadable

    def missed(self, what: str, reason: str, *blinds: Kind, hides_fault: bool = False) -> None:
        """Remember that something could not be read, for `report_gaps`."""
        self._missed[reason][what] = None
        self._blinded.update(blinds)
        if hides_fault:
            self._hiding.add(reason)

    @property
    def has_failed(self) -> bool:
        """Whether pods, or a log that would hold the cause, could not be read."""
        return bool(self._hiding) or any("Pod" in i.unreadable for i in self._inventories.values())

    def report_gaps(self) -> None:
        """Record one data gap for each reason, however many reads it stopped."""
        for reason, things in self._missed.items():
            named = list(things)[:_MAX_NAMED_IN_A_GAP]
            if len(things) > _MAX_NAMED_IN_A_GAP:
                named.append("more")
            text = f"Could not read {', '.join(named)}: {reason.rstrip('.')}."
            self.builder.gap(text, *self._blinded, hides_fault=reason in self._hiding)

    async def _load_custom(self, inventory: Inventory) -> None:
        try:
            kinds = await self.cluster.custom_kinds()
        except UnavailableError as error:
            inventory.unreadable["custom resource"] = str(error)
            return
        # A provider with hundreds of kinds must not crowd out the small operators.
        groups = [kind.split(".", 2)[-1] for kind in kinds]
        ordered = sorted(zip(map(groups.count, groups), kinds, strict=True))
        await inventory.load(self.cluster, [kind for _, kind in ordered[:_MAX_CUSTOM_KINDS]])
        inventory.skipped = [kind for _, kind in ordered[_MAX_CUSTOM_KINDS:]]
        if inventory.skipped:
            skipped = f"only {_MAX_CUSTOM_KINDS} of their {len(kinds)} kinds are read"
            inventory.unreadable["custom resource"] = skipped


def regarding(event: Object) -> Ref:
    """Return the object that an event is about."""
    target = dig_map(event, "involvedObject") or dig_map(event, "regarding")
    kind = dig_text(target, "kind")
    namespace = dig_text(target, "namespace") or dig_text(event, "metadata", "namespace")
    scoped = "" if kind in ("Node", "PersistentVolume") else namespace
    return Ref(kind, dig_text(target, "name"), scoped)


def _leave_out_replaced_pods(workload: Member, builder: EvidenceBuilder) -> None:
    """Leave out the pods that were deleted well before the alert, if others have replaced them.

    One on a dead node stays for as long as that node does. It is kept if an alert names it.
    """
    long_ago = builder.alerted_at - UNKNOWN_FOR
    named = {subject_of(alert).name for alert in builder.target.alerts}

    def is_left_over(pod: Object) -> bool:
        deleted = time_at(pod, "metadata", "deletionTimestamp")
        return bool(deleted and deleted < long_ago) and name_of(pod) not in named

    kept = [pod for pod in workload.pods if not is_left_over(pod)]
    if 0 < dig_int(workload.item, "spec", "replicas") <= sum(map(is_ready, kept)):
        workload.pods = kept


def _narrow_to_current_runs(cron_job: Member, alerts: Sequence[Alert]) -> None:
    """Keep only the Jobs that the alerts name, or else the latest, and their pods.

    Failed Jobs are kept for days, and the old ones are no part of this incident.
    """
    inventory = cron_job.inventory
    jobs = [j for j in inventory.items("Job") if inventory.owner_of(ref_of(j)) == cron_job.ref]
    jobs.sort(key=lambda job: (dig_text(job, "metadata", "creationTimestamp"), name_of(job)))
    named = {subject_of(alert).name for alert in alerts}
    finished = [job for job in jobs if not dig_int(job, "status", "active")]
    latest = finished[-1:]
    if jobs and jobs[-1] not in finished:
        latest.append(jobs[-1])
    cron_job.jobs = [job for job in jobs if name_of(job) in named][-_MAX_NAMED_JOBS:] or latest
    runs = [controller_of(pod) for pod in cron_job.pods]
    current = {ref_of(job) for job in cron_job.jobs}
    if not jobs:  # Jobs could not be read, but their names sort by scheduled time
        known = sorted(filter(None, runs))
        current = {run for run in known if run.name in named} or set(known[-1:])
    cron_job.pods = [
        pod
        for pod, run in zip(cron_job.pods, runs, strict=True)
        if run in current or dig_text(pod, "status", "phase") == "Succeeded"
    ]
