"""Records Kubernetes events, weighed against the present state of their objects.

Events outlive what they report, so a warning that has since been put right becomes history.
`messages` says what each event's text means.
"""

import re
from dataclasses import replace
from datetime import datetime, timedelta

from runlore.collectors.kubernetes.messages import interpret
from runlore.collectors.kubernetes.pods import (
    is_troubled,
    last_exit,
    main_container,
    states_its_ports,
)
from runlore.collectors.kubernetes.state import ClusterState, Member, regarding
from runlore.evidence.builder import UNKNOWN_FOR, Place, RawSignal
from runlore.evidence.model import FaultType, Kind, Weight
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.refs import Ref
from runlore.util.parsing import dig_int, dig_map, dig_text

_MAX_EVENTS = 200
_MAX_HISTORY = 3
# A pod that turns ready later than this has been ready before.
_START = timedelta(minutes=10)

# Kubernetes files these as Normal, though they are the reason that something is wrong.
_NORMAL_BUT_TROUBLE = re.compile(
    r"FailedBinding|ExternalProvisioning|Preempted|NodeNotReady|TaintManagerEviction|BackOff"
    r"|JobAlreadyActive|NotTriggerScaleUp|Spot\w+|\w*Interrupt\w*"
)
# These end when the pod's containers start.
_WHILE_STARTING = re.compile(
    r"Failed(Mount|AttachVolume|MapVolume|CreatePodSandBox)|NetworkNotReady"
)
_OUTLIVES_ITS_POD = ("Evicted", "Preempted", "OOMKilling", "TaintManagerEviction")
_WRONG_PROBE = re.compile(
    r"statuscode: 40[0-5]|HTTP response to HTTPS"
    # Its command is missing. A command that runs may miss a socket or a file only for now.
    r"|executable file not found|command not found|: not found|\bexec\b.*no such file"
)


def last_seen(event: Object) -> datetime | None:
    """Return when the event last occurred, from whichever API's fields it has."""
    paths = (
        ("series", "lastObservedTime"),
        ("lastTimestamp",),
        ("deprecatedLastTimestamp",),
        ("eventTime",),
        ("metadata", "creationTimestamp"),
    )
    return next(filter(None, (objects.time_at(event, *path) for path in paths)), None)


def message_of(event: Object) -> str:
    """Return the event's message, from whichever API's field it has."""
    return (dig_text(event, "message") or dig_text(event, "note")).strip()


def is_abnormal(event: Object) -> bool:
    """Return whether the event is a warning, or a normal one that still means trouble."""
    reason = dig_text(event, "reason")
    probe_kill = reason == "Killing" and "probe" in message_of(event)
    return (
        event.get("type") == "Warning" or probe_kill or bool(_NORMAL_BUT_TROUBLE.fullmatch(reason))
    )


def has_current_warning(state: ClusterState, events: list[Object]) -> bool:
    """Return whether any of these events is abnormal, and was seen since the onset."""
    return any(is_abnormal(event) and not state.is_past(last_seen(event)) for event in events)


def note_events(state: ClusterState, member: Member, events: list[Object]) -> None:
    """Record the abnormal ones among a member's events."""
    now = state.builder.now
    newest_first = sorted(
        filter(is_abnormal, events), key=lambda e: last_seen(e) or now, reverse=True
    )
    latest: dict[tuple[Ref, str], str] = {}
    history = 0
    for event in newest_first[:_MAX_EVENTS]:
        ref, reason, message = regarding(event), dig_text(event, "reason"), message_of(event)
        raw_signals = interpret(Kind.EVENT, reason, message)
        # An object's newer event on a topic replaces its older one.
        specific = raw_signals[-1]
        topic = specific.fault
        if (
            reason in ("FailedScheduling", "FailedCreate")
            or specific.fault_type is FaultType.AUTOSCALER_METRICS
        ):
            topic = reason
        replaced = bool(topic) and latest.setdefault((ref, topic), message) != message
        if (
            replaced
            or _is_too_old(state, member, event, specific)
            or _is_over(state, member, ref, reason, specific.fault_type)
            or _failed_only_while_starting(state, member, event)
            or _is_a_services_hiccup(member, event)
        ):
            history += 1
            if history > _MAX_HISTORY:
                continue
            raw_signals = [replace(raw_signals[0], weight=Weight.HISTORY)]
        else:
            raw_signals = [
                _in_context(state, member, event, raw_signal) for raw_signal in raw_signals
            ]
        count = _times_seen(event)
        text = f"{reason}: {message}" + (f" [{count} times]" if count > 1 else "")
        raw_signals = [replace(raw_signal, count=count) for raw_signal in raw_signals]
        state.note(
            "events",
            Place(ref, member.ref, member.relation),
            text,
            *raw_signals,
            at=last_seen(event),
        )


def _is_too_old(state: ClusterState, member: Member, event: Object, raw_signal: RawSignal) -> bool:
    """Return whether the event was last seen before the onset.

    Events are not repeated on time, so a slightly old one still counts if nothing else explains why
    its object is stuck.
    """
    at = last_seen(event)
    if at is None or not state.is_past(at):
        return False
    may_be_stuck = (
        raw_signal.weight is Weight.FATAL
        and raw_signal.reason not in _OUTLIVES_ITS_POD
        and member.ref.kind != "Node"
    )
    started = state.builder.alerted_at
    return not may_be_stuck or at < started - UNKNOWN_FOR or state.has_fatal(member.ref)


def _is_over(
    state: ClusterState, member: Member, ref: Ref, reason: str, fault_type: FaultType
) -> bool:
    """Return whether the state of the event's object shows that its trouble has passed."""
    inventory = member.inventory
    item = member.item if ref == member.ref else inventory.find(ref)
    if ref.kind == "Pod":
        if "Pod" in inventory.unreadable or reason in _OUTLIVES_ITS_POD:
            return False
        if item is None or not any(item is pod for pod in member.pods):
            return bool(member.pods)
        return _pod_got_past(state, item, reason, fault_type)
    if item is None:
        return False
    if ref.kind == "Job" and member.jobs and not any(item is job for job in member.jobs):
        return True
    if reason == "FailedCreate" and ref.kind != "CronJob":
        return _has_all_its_pods(member, ref, item)
    if ref.kind == "PersistentVolumeClaim":
        return dig_text(item, "status", "phase") == "Bound" and "Resize" not in reason
    healthy = objects.condition(item, "Ready") or objects.condition(item, "ScalingActive")
    return (
        ref.kind != "Node"
        and objects.status_of(healthy) == "True"
        and not state.signals_of(member.ref)
    )


def _failed_only_while_starting(state: ClusterState, member: Member, event: Object) -> bool:
    """Return whether a probe failed before its pod was first ready, and the pod is well since."""
    pod = member.inventory.find(regarding(event))
    if event.get("reason") != "Unhealthy" or pod is None or is_troubled(state, pod):
        return False
    ready_at = objects.time_at(objects.condition(pod, "Ready"), "lastTransitionTime")
    created, failed_at = objects.created_at(pod), last_seen(event)
    return bool(ready_at and created and failed_at and failed_at <= ready_at <= created + _START)


def _is_a_services_hiccup(member: Member, event: Object) -> bool:
    """Return whether a warning came only once, on a plain Service that has a ready pod.

    Its controllers try again, and so repeat a warning for as long as it holds.
    """
    is_plain = dig_text(member.item, "spec", "type") in ("", "ClusterIP")
    if regarding(event).kind != "Service" or not is_plain or _times_seen(event) > 1:
        return False
    pods = member.inventory.pods_selected(dig_map(member.item, "spec", "selector"))
    return any(map(objects.is_ready, pods))


def _times_seen(event: Object) -> int:
    return dig_int(event, "count") or dig_int(event, "series", "count") or 1


def _has_all_its_pods(member: Member, ref: Ref, controller: Object) -> bool:
    if ref.kind == "ReplicaSet" and dig_text(controller, "spec", "replicas") == "0":
        return True
    replicas = dig_int(controller, "spec", "replicas")
    wanted = replicas or dig_int(controller, "status", "desiredNumberScheduled") or 1
    created = [pod for pod in member.pods if objects.controller_of(pod) == ref]
    return len(created) >= wanted


def _pod_got_past(state: ClusterState, pod: Object, reason: str, fault_type: FaultType) -> bool:
    """Return whether the pod has got beyond the stage at which the event occurred."""
    if reason in ("FailedScheduling", "NotTriggerScaleUp"):
        return bool(dig_text(pod, "spec", "nodeName"))
    if not is_troubled(state, pod):
        return reason != "Unhealthy"
    statuses = objects.container_statuses(pod)
    waiting = [dig_text(status, "state", "waiting", "reason") for status in statuses]
    if not waiting:
        return False
    if _WHILE_STARTING.fullmatch(reason):
        return not all(why in ("ContainerCreating", "PodInitializing") for why in waiting)
    if fault_type in (FaultType.IMAGE_PULL, FaultType.UNNAMED_IMAGE_PULL):
        return not any("Image" in why or why == "ContainerCreating" for why in waiting)
    if fault_type is FaultType.CONTAINER_START:
        exits = [dig_text(last_exit(state, pod, status), "reason") for status in statuses]
        return not any(re.search(r"\wError|Image|CannotRun", why) for why in (*waiting, *exits))
    return False


def _in_context(
    state: ClusterState, member: Member, event: Object, raw_signal: RawSignal
) -> RawSignal:
    """Weigh a signal again, by the object that it is about and by what else is known."""
    explained = state.has_fatal(member.ref)
    if raw_signal.reason == "Unhealthy" and not explained:
        return _weigh_probe(state, member, event, raw_signal)
    if member.ref.kind == "Node" and raw_signal.weight is Weight.FATAL:
        return replace(raw_signal, weight=state.weight_for(member))
    if raw_signal.weight is not Weight.CAUSE or raw_signal.reason == "BackOff":
        return raw_signal
    if member.ref.is_workload:
        began = objects.time_at(event, "firstTimestamp")
        on_a_pod = regarding(event).kind == "Pod"
        return (
            replace(raw_signal, weight=Weight.NOISE)
            if on_a_pod and state.is_past(began)
            else raw_signal
        )
    if raw_signal.reason == "ExternalProvisioning":
        warned = any(
            e.get("type") == "Warning" for e in state.events_by_owner(member.inventory)[member.ref]
        )
        return replace(raw_signal, weight=Weight.SYMPTOM if warned else Weight.FATAL)
    # A node that has gone silent says only that, so its last events tell such faults apart.
    is_silent = objects.status_of(objects.condition(member.item, "Ready")) == "Unknown"
    is_a_view = any(
        s.fault == raw_signal.fault and s.weight is Weight.FATAL
        for s in state.signals_of(member.ref)
    )
    if not explained or is_silent or is_a_view:
        return replace(raw_signal, weight=state.weight_for(member))
    return raw_signal


def _weigh_probe(
    state: ClusterState, member: Member, event: Object, raw_signal: RawSignal
) -> RawSignal:
    """Make a failed probe fatal if the probe itself is plainly wrong. Otherwise it is a symptom."""
    pod = member.inventory.find(regarding(event))
    if pod is None or not is_troubled(state, pod):
        return raw_signal
    wrong_probe = replace(
        raw_signal, weight=Weight.FATAL, fault="probe", fault_type=FaultType.OTHER
    )
    if _WRONG_PROBE.search(raw_signal.words):
        return wrong_probe
    refused = re.search(r":(\d+): (?:connect: )?connection refused", raw_signal.words)
    declared = {dig_text(port, "containerPort") for port in objects.ports_of(pod)}
    served = state.listening[member.ref] or declared
    # A sidecar's probe fails on a port of its own, which it need not declare.
    is_comparable = states_its_ports(state, member.inventory, pod) and _sidecars_are_ready(pod)
    if refused and is_comparable and refused[1] not in served:
        words = f"{raw_signal.words}; the container serves port {', port '.join(sorted(served))}"
        return replace(wrong_probe, words=words, keys=(refused[0],))
    return raw_signal


def _sidecars_are_ready(pod: Object) -> bool:
    main, statuses = main_container(pod).get("name"), objects.container_statuses(pod)
    return all(status.get("ready") for status in statuses if status.get("name") != main)
