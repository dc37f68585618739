"""Records the status and the latest rollout of Deployments, StatefulSets, DaemonSets and Jobs.

A rollout is described by what differs between the pod template and the one before it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from runlore.collectors.kubernetes.messages import condition_signal, interpret_condition
from runlore.collectors.kubernetes.state import ClusterState, Member
from runlore.evidence.builder import RawSignal
from runlore.evidence.changes import RECENT, Change
from runlore.evidence.model import Kind, Relation, Weight
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.util.parsing import dig, dig_int, dig_list, dig_map, dig_text
from runlore.util.redaction import redact_named

_MAX_CONTAINERS = 4
_MAX_DIFFERENCES = 8
_MAX_VALUE_CHARS = 200
_REVISION = "deployment.kubernetes.io/revision"

# The kind of object that holds each revision of a workload's pod template.
_REVISION_KINDS = {
    "Deployment": "ReplicaSet",
    "Rollout": "ReplicaSet",
    "CronJob": "Job",
    "StatefulSet": "ControllerRevision",
    "DaemonSet": "ControllerRevision",
}

# These are compared part by part. `serviceAccount` repeats `serviceAccountName`.
_COMPARED_APART = ("containers", "initContainers", "serviceAccount", "image", "resources", "env")


@dataclass(frozen=True, slots=True)
class Difference:
    """One thing that a rollout changed. A part too large to quote has no values."""

    what: str
    old: str = ""
    new: str = ""
    is_image: bool = False

    @property
    def words(self) -> str:
        """What changed, with both values unless there are none or both are redacted."""
        if self.old == self.new:
            return f"{self.what} changed"
        return f"{self.what} changed from {self.old or 'nothing'} to {self.new or 'nothing'}"

    def to_signal(self, weight: Weight) -> RawSignal:
        """Return it as a signal, which identifies the change by what changed."""
        new_value = self.new if self.old != self.new else ""
        keys = (f"{self.what} changed",)
        return RawSignal(Kind.CHANGE, "Rollout", self.words, weight, keys=keys, new_value=new_value)


@dataclass(frozen=True, slots=True)
class Rollout:
    """When a workload's pod template changed, and how."""

    at: datetime | None
    differences: list[Difference]
    # The number of the revision before it, where that is known.
    previous: str


def note_replicated(state: ClusterState, member: Member, item: Object) -> None:
    """Record how many of a workload's replicas are ready, and what holds it back."""
    if member.ref.kind == "DaemonSet":
        wanted = dig_int(item, "status", "desiredNumberScheduled")
        ready = dig_int(item, "status", "numberReady")
    else:
        wanted = 1 if dig(item, "spec", "replicas") is None else dig_int(item, "spec", "replicas")
        counted = len([pod for pod in member.pods if objects.is_ready(pod)])
        ready = dig_int(item, "status", "readyReplicas") or counted
    words = f"{ready} of {wanted} replicas are ready"
    raw_signals = []
    if ready < wanted:
        raw_signals.append(RawSignal(Kind.CONDITION, "ReplicasUnavailable", words, Weight.SYMPTOM))
    if raw_signals or member.relation is not Relation.NEIGHBOUR:
        state.note("workload", member.place(), f"{words}. {_describe_template(item)}", *raw_signals)
    for raw_signal in _held_back(state, member, item, wanted):
        state.note("workload", member.place(), raw_signal.words, raw_signal)
    _note_conditions(state, member, item)


def note_job(state: ClusterState, member: Member, job: Object) -> None:
    """Record a Job's pod counts and conditions."""
    counts = (f"{dig_int(job, 'status', key)} {key}" for key in ("active", "succeeded", "failed"))
    if member.relation is not Relation.NEIGHBOUR:
        state.note(
            "workload", member.place(job), f"Pods: {', '.join(counts)}. {_describe_template(job)}"
        )
    if dig(job, "spec", "suspend"):
        _note_suspended(state, member, job)
    _note_conditions(state, member, job)


def note_cron_job(state: ClusterState, member: Member, item: Object) -> None:
    """Record a CronJob's schedule, and the runs that this incident is about."""
    if member.relation is not Relation.NEIGHBOUR:
        succeeded = dig_text(item, "status", "lastSuccessfulTime") or "never"
        text = f"Schedule {dig_text(item, 'spec', 'schedule')}; last success: {succeeded}."
        state.note("workload", member.place(), text)
    for job in member.jobs:
        note_job(state, member, job)
    if dig(item, "spec", "suspend"):
        _note_suspended(state, member, item)


async def latest_rollout(state: ClusterState, member: Member) -> Rollout | None:
    """Return the workload's latest rollout, if it changed the pod template."""
    revisions = await _revisions(state, member)
    if len(revisions) < 2:
        return None
    before, after = revisions[-2:]
    differences = list(_differences(_template(before), _template(after)))[:_MAX_DIFFERENCES]
    number = dig_text(before, "revision") or dig_text(before, "metadata", "annotations", _REVISION)
    return Rollout(_rolled_out_at(member, after), differences, number) if differences else None


async def note_rollout(state: ClusterState, member: Member) -> None:
    """Record what the workload's latest rollout changed."""
    rollout = await latest_rollout(state, member)
    if rollout is None:
        return
    at, differences = rollout.at, rollout.differences
    recent = at is None or at >= state.builder.onset - RECENT
    # A change is true of many faults, so it proves none of them by itself.
    weight = Weight.SYMPTOM if recent else Weight.HISTORY
    raw_signals = [difference.to_signal(weight) for difference in differences]
    summary = (
        f"{member.ref} rolled out: {'; '.join(raw_signal.words for raw_signal in raw_signals)}."
    )
    images = tuple(d.new for d in differences if d.is_image and d.new)
    change = Change("rollout", member.ref.resource, summary, at, recent, images=images)
    state.builder.note_change("rollout", member.place(), change, *raw_signals)


def _note_suspended(state: ClusterState, member: Member, item: Object) -> None:
    words = f"the {item['kind']} is suspended, so it starts no pods"
    failed = any(dig_int(job, "status", "failed") for job in member.jobs)
    raw_signal = RawSignal(
        Kind.CONDITION, "Suspended", words, Weight.SYMPTOM if failed else Weight.FATAL
    )
    state.note("workload", member.place(item), words, raw_signal)


def _held_back(
    state: ClusterState, member: Member, item: Object, wanted: int
) -> Iterator[RawSignal]:
    """Yield each setting that keeps the workload from running or rolling out."""
    if not wanted and member.ref.kind == "DaemonSet":
        selector = dig_map(objects.pod_template(item), "spec", "nodeSelector")
        words = "no node matches it: " + ", ".join(f"{k}={v}" for k, v in sorted(selector.items()))
        yield RawSignal(Kind.CONDITION, "NoMatchingNodes", words, Weight.CAUSE)
    elif not wanted:
        # Nothing is wrong with zero replicas until something else needs them.
        weight = Weight.CAUSE if member.ref == state.builder.subject else Weight.FATAL
        yield RawSignal(Kind.CONDITION, "ScaledToZero", "it is scaled to zero replicas", weight)
    if dig(item, "spec", "paused"):
        yield RawSignal(Kind.CONDITION, "Paused", "its rollout is paused", Weight.CAUSE)
    stray = dig_int(item, "status", "numberMisscheduled")
    if stray:
        words = f"{stray} pods run on nodes that no longer match its selector or tolerations"
        yield RawSignal(Kind.CONDITION, "Misscheduled", words, Weight.CAUSE)
    status, strategy = dig_map(item, "status"), dig_map(item, "spec", "updateStrategy")
    partition = dig_int(strategy, "rollingUpdate", "partition")
    if "updateRevision" in status and status["updateRevision"] != status.get("currentRevision"):
        if strategy.get("type") == "OnDelete":
            words = "its update strategy is OnDelete, so the update waits until pods are deleted"
            yield RawSignal(Kind.CONDITION, "UpdateHeld", words, Weight.CAUSE)
        elif partition:
            words = f"its update stops at partition {partition}"
            yield RawSignal(Kind.CONDITION, "UpdateHeld", words, Weight.CAUSE)


def _note_conditions(state: ClusterState, member: Member, item: Object) -> None:
    for found in dig_list(item, "status", "conditions"):
        kind, status = dig_text(found, "type"), objects.status_of(found)
        reason, words = objects.condition_reason(found), objects.condition_words(found)
        if kind in ("ReplicaFailure", "Failed") and status == "True":
            raw_signals = interpret_condition(found, reason)
        elif kind in ("Available", "Progressing") and status == "False":
            raw_signals = [condition_signal(found, Weight.SYMPTOM)]
        else:
            continue
        at = objects.time_at(found, "lastTransitionTime")
        state.note("workload", member.place(item), f"{reason}: {words}", *raw_signals, at=at)


def _describe_template(item: Object) -> str:
    template, described = objects.pod_template(item), []
    for container in objects.containers_of(template)[:_MAX_CONTAINERS]:
        facts = ", ".join([dig_text(container, "image"), *_limits(container)])
        described.append(f"{dig_text(container, 'name')} ({facts})")
    shared = ", ".join(_limits(dig_map(template, "spec")))
    if shared:
        described.append(f"for the whole pod, {shared}")
    return f"Containers: {'; '.join(described)}." if described else ""


def _limits(holder: Object) -> list[str]:
    """Describe the limits of a container, or of a pod's spec."""
    limits = dig_map(holder, "resources", "limits")
    return [f"{name} limit {value}" for name, value in sorted(limits.items())]


async def _revisions(state: ClusterState, member: Member) -> list[Object]:
    """Return the revisions of a workload's pod template, oldest first."""
    inventory = member.inventory
    kind = _REVISION_KINDS.get(member.ref.kind)
    if kind == "ControllerRevision":
        await inventory.load(state.cluster, [kind])
    if kind is None or (kind in inventory.unreadable and member.relation is not Relation.SUBJECT):
        return []
    state.need(inventory, kind, Kind.CHANGE)
    return sorted(
        (item for item in inventory.items(kind) if objects.controller_of(item) == member.ref),
        key=lambda item: (
            dig_int(item, "revision"),
            dig_text(item, "metadata", "annotations", _REVISION).zfill(12),
            dig_text(item, "metadata", "creationTimestamp"),
        ),
    )


def _template(revision: Object) -> Object:
    return objects.pod_template(dig_map(revision, "data") or revision)


def _rolled_out_at(member: Member, revision: Object) -> datetime | None:
    """Return when a revision went out. A rollback reuses a ReplicaSet: only its pods are new."""
    if f"{_REVISION}-history" in dig_map(revision, "metadata", "annotations"):
        pods = (p for p in member.pods if objects.controller_of(p) == objects.ref_of(revision))
        return min(filter(None, map(objects.created_at, pods)), default=None)
    return objects.created_at(revision)


def _differences(before: Object, after: Object) -> Iterator[Difference]:
    """Yield what differs between two pod templates."""
    old = {dig_text(c, "name"): c for c in objects.containers_of(before)}
    new = {dig_text(c, "name"): c for c in objects.containers_of(after)}
    if old.keys() != new.keys():
        yield Difference("the containers", ", ".join(old), ", ".join(new))
    for name in new:
        if name in old:
            yield from _container_differences(name, old[name], new[name])
    old_chart = dig_text(before, "metadata", "labels", "helm.sh/chart")
    new_chart = dig_text(after, "metadata", "labels", "helm.sh/chart")
    if old_chart != new_chart:
        yield Difference("the chart", old_chart, new_chart)
    had, has = _resources(dig_map(before, "spec")), _resources(dig_map(after, "spec"))
    for key in has | had:
        if had.get(key) != has.get(key):
            yield Difference(f"the pod's {key}", had.get(key, ""), has.get(key, ""))
    for part in _changed_parts(dig_map(before, "spec"), dig_map(after, "spec")):
        yield Difference(f"the pod's {part}")
    if _checksums(before) != _checksums(after):
        yield Difference("the checksum of its configuration")


def _container_differences(name: str, before: Object, after: Object) -> Iterator[Difference]:
    old, new = _settings(before), _settings(after)
    for key in new | old:
        if old.get(key) != new.get(key):
            yield Difference(
                f"{key} of container {name}",
                redact_named(key, old.get(key, ""), _MAX_VALUE_CHARS),
                redact_named(key, new.get(key, ""), _MAX_VALUE_CHARS),
                is_image=key == "image",
            )
    for part in _changed_parts(before, after):
        yield Difference(f"{part} of container {name}")


def _changed_parts(before: Object, after: Object) -> list[str]:
    parts = (part for part in before | after if part not in _COMPARED_APART)
    return [part for part in parts if before.get(part) != after.get(part)]


def _checksums(template: Object) -> Object:
    annotations = dig_map(template, "metadata", "annotations")
    return {key: value for key, value in annotations.items() if "checksum" in key}


def _resources(holder: Object) -> dict[str, str]:
    """Return the limits and requests of a container, or of a pod's spec."""
    return {
        f"{resource} {bound}": str(amount)
        for bound in ("limit", "request")
        for resource, amount in dig_map(holder, "resources", f"{bound}s").items()
    }


def _settings(container: Object) -> dict[str, str]:
    """Return a container's image, resources and variables, by the names that a summary uses."""
    values = {"image": dig_text(container, "image")} | _resources(container)
    for variable in dig_list(container, "env"):
        source = next(iter(dig_map(variable, "valueFrom").values()), None)
        reference = f"key {dig_text(source, 'key')} of {dig_text(source, 'name')}" if source else ""
        values[f"env {dig_text(variable, 'name')}"] = dig_text(variable, "value") or reference
    return values
