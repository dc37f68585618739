"""Finds the pods that are in trouble, and records what the kubelet says about their containers."""

import signal
from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta

from runlore.collectors.kubernetes.messages import interpret, interpret_condition
from runlore.collectors.kubernetes.state import ClusterState, Member
from runlore.evidence.builder import RawSignal
from runlore.evidence.model import FaultType, Kind, Weight
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.objects import Inventory
from runlore.util.parsing import dig, dig_int, dig_list, dig_map, dig_text
from runlore.util.text import plural

# Replicas fail alike, so this many show every way in which they do.
_MAX_PODS = 40
# Well past the default grace period of 30 s.
_STUCK_TERMINATING = timedelta(minutes=5)

# Exit codes that name a fault by themselves.
_EXIT_MEANINGS = {
    126: "its command cannot be executed",
    127: "its command was not found",
    132: "illegal instruction",
    139: "segmentation fault",
}
# Faults that keep a container from starting, and so cannot be why another one exits.
_BEFORE_STARTING = (
    FaultType.SCHEDULING,
    FaultType.POD_CREATION,
    FaultType.IMAGE_PULL,
    FaultType.CONTAINER_START,
    FaultType.VOLUME_MOUNT,
    FaultType.VOLUME_ATTACH,
)
# A process that a signal kills exits with 128 plus its number.
_KILLED_EXITS = (128 + signal.SIGKILL, 128 + signal.SIGTERM)


def phase_of(pod: Object) -> str:
    """Return the pod's phase, such as `Running`."""
    return dig_text(pod, "status", "phase")


def is_troubled(state: ClusterState, pod: Object) -> bool:
    """Return whether the pod is not ready now, or has failed or restarted since the onset."""
    if phase_of(pod) == "Succeeded":
        return False
    if phase_of(pod) == "Failed":
        return not state.is_past(_failed_at(pod))
    ended = (last_exit(state, pod, status) for status in objects.container_statuses(pod))
    return not objects.is_ready(pod) or any(ended)


def troubled_pods(state: ClusterState, member: Member) -> list[Object]:
    """Return the member's troubled pods: one of each kind first, so that a sample has all."""
    seen: Counter[str] = Counter()
    ranked: list[tuple[int, int, Object]] = []
    for pod in member.pods:
        if is_troubled(state, pod):
            exits = (last_exit(state, pod, status) for status in objects.container_statuses(pod))
            shape = str([phase_of(pod), *((e.get("reason"), e.get("exitCode")) for e in exits)])
            seen[shape] += 1
            ranked.append((seen[shape], len(ranked), pod))
    troubled = [pod for _, _, pod in sorted(ranked)]
    # Evicted pods lie around for weeks. One with no date is not the news beside one that fails now.
    if any(phase_of(pod) == "Running" for pod in troubled):
        return [pod for pod in troubled if phase_of(pod) != "Failed" or _failed_at(pod)]
    return troubled


def last_exit(state: ClusterState, pod: Object, status: Object) -> Object:
    """Return how the container last ended, if that was abnormal and is part of this incident."""
    waiting = dig_text(status, "state", "waiting", "reason")
    ended = dig_map(status, "state", "terminated")
    if ended:
        runs_once = _is_init(pod, status) or phase_of(pod) == "Succeeded"
        restarts_anyway = dig_int(status, "restartCount") and not runs_once
        finished_well = not dig_int(ended, "exitCode") and ended.get("reason") != "OOMKilled"
        return {} if finished_well and not restarts_anyway else ended
    ended = dig_map(status, "lastState", "terminated")
    if waiting == "CrashLoopBackOff":
        return ended or {"reason": "Error"}
    return {} if ended and state.is_past(objects.time_at(ended, "finishedAt")) else ended


def main_container(pod: Object) -> Object:
    """Return the container that kubectl would choose. A mesh may put its proxy before it."""
    containers = dig_list(pod, "spec", "containers")
    named = dig_text(pod, "metadata", "annotations", "kubectl.kubernetes.io/default-container")
    return next((c for c in containers if c.get("name") == named), next(iter(containers), {}))


def states_its_ports(state: ClusterState, inventory: Inventory, pod: Object) -> bool:
    """Return whether a pod's main container declares a port, or has logged one that it opened."""
    owner = inventory.owner_of(objects.ref_of(pod))
    return bool(dig_list(main_container(pod), "ports")) or owner in state.logs_its_port


def was_killed(ended: Object) -> bool:
    """Return whether a container was ended from outside, rather than exiting by itself."""
    return ended.get("reason") == "OOMKilled" or dig_int(ended, "exitCode") in _KILLED_EXITS


def note_pods(state: ClusterState, member: Member) -> None:
    """Record the state of the member's troubled pods and of their containers."""
    troubled = troubled_pods(state, member)
    for pod in troubled[:_MAX_PODS]:
        _note_pod(state, member, pod)
        if not dig_text(pod, "status", "reason"):  # an evicted pod's containers died of that
            for status in objects.container_statuses(pod):
                _note_container(state, member, pod, status)
    if len(troubled) > _MAX_PODS:
        state.builder.gap(
            f"Evidence on {member.ref} was cut to {_MAX_PODS} of its {len(troubled)} failing pods."
        )


def weigh_silent_exits(state: ClusterState, member: Member) -> None:
    """Make an exit fatal where neither its log nor any other fault accounts for it."""
    signals = state.signals_of(member.ref)
    fatal = [found for found in signals if found.weight is Weight.FATAL]
    if not all(found.fault_type in _BEFORE_STARTING for found in fatal):
        return
    # Pods that cannot start do not crash, so a crash loop beside them is a second fault.
    is_second = bool(fatal) and any(found.reason == "CrashLoopBackOff" for found in signals)
    state.builder.reweigh(
        Weight.FATAL,
        lambda found: (
            found in signals
            and (found.kind, found.reason) == (Kind.CONTAINER, "Error")
            and (is_second or found.is_cause)
        ),
    )


def _note_pod(state: ClusterState, member: Member, pod: Object) -> None:
    def note(text: str, raw_signals: list[RawSignal], at: datetime | None) -> None:
        state.note("pod_status", member.place(pod), text, *raw_signals, at=at)

    reason = dig_text(pod, "status", "reason")
    if reason:
        message = dig_text(pod, "status", "message")
        note(f"{reason}: {message}", interpret(Kind.CONDITION, reason, message), _failed_at(pod))
        return
    scheduled, ready = objects.condition(pod, "PodScheduled"), objects.condition(pod, "Ready")
    if objects.status_of(scheduled) == "False":
        reason, message = dig_text(scheduled, "reason"), dig_text(scheduled, "message")
        raw_signals = interpret_condition(scheduled, reason)
        note(
            f"Pending, {reason}: {message}",
            raw_signals,
            objects.time_at(scheduled, "lastTransitionTime"),
        )
    elif not objects.is_ready(pod):
        words = objects.condition_words(ready) if ready else f"Ready=False: {phase_of(pod)}"
        gated = ready.get("reason") == "ReadinessGatesNotReady"
        weight = Weight.FATAL if gated else Weight.SYMPTOM
        reason = objects.condition_reason(ready) or "NotReady"
        raw_signal = RawSignal(Kind.CONDITION, reason, words, weight, condition_type="Ready")
        node = dig_text(pod, "spec", "nodeName") or "no node"
        note(
            f"{phase_of(pod)} on {node}; {words}",
            [raw_signal],
            objects.time_at(ready, "lastTransitionTime"),
        )
    deleted = objects.time_at(pod, "metadata", "deletionTimestamp")
    finalizers = dig(pod, "metadata", "finalizers")
    if deleted and finalizers and state.builder.now - deleted > _STUCK_TERMINATING:
        words = f"stuck terminating, held by the finalizer {', '.join(map(str, finalizers))}"
        note(words, [RawSignal(Kind.CONDITION, "StuckTerminating", words, Weight.FATAL)], deleted)


def _note_container(state: ClusterState, member: Member, pod: Object, status: Object) -> None:
    name = dig_text(status, "name")
    who = f"{'init container' if _is_init(pod, status) else 'container'} {name}"
    waiting = dig_map(status, "state", "waiting")
    reason, message = dig_text(waiting, "reason"), dig_text(waiting, "message")
    facts, raw_signals = [], []
    if reason and reason != "PodInitializing":
        facts.append(f"is waiting: {reason}" + (f": {message}" if message else ""))
        status_message = f"{who} is in {reason}" if reason == "CrashLoopBackOff" else message
        raw_signals += interpret(Kind.CONTAINER, reason, status_message)
    elif (
        _is_init(pod, status) and dig_map(status, "state", "running") and not status.get("started")
    ):
        facts.append("is still running, so the pod cannot start")
        raw_signals.append(
            RawSignal(Kind.CONTAINER, "InitRunning", f"{who} has not finished", Weight.SYMPTOM)
        )
    ended = last_exit(state, pod, status)
    if ended:
        spec = next((c for c in objects.containers_of(pod) if c.get("name") == name), {})
        how_it_ended, exit_signals = _read_exit(who, ended, _memory_limit(pod, spec))
        facts.append(how_it_ended)
        facts.append(plural(dig_int(status, "restartCount"), "restart"))
        raw_signals += exit_signals
    if raw_signals:
        raw_signals = [replace(raw_signal, container=name) for raw_signal in raw_signals]
        at = objects.time_at(ended, "finishedAt")
        state.note(
            "pod_status", member.place(pod), f"{who} {'; '.join(facts)}", *raw_signals, at=at
        )


def _memory_limit(pod: Object, container: Object) -> str:
    """Return the limits that a container can be killed at, as a phrase. A pod's covers them all."""
    own = dig_text(container, "resources", "limits", "memory")
    shared = dig_text(pod, "spec", "resources", "limits", "memory")
    if own and shared:
        return f"at its memory limit of {own}, or its pod's of {shared}"
    if shared:
        return f"at its pod's memory limit of {shared}"
    return f"at its memory limit of {own}" if own else "with no memory limit"


def _read_exit(who: str, ended: Object, memory_limit: str) -> tuple[str, list[RawSignal]]:
    """Return how a container ended, as a phrase to follow `who`, and the signals for that."""
    reason, code = dig_text(ended, "reason") or "Error", dig_text(ended, "exitCode") or "unknown"
    message = dig_text(ended, "message")
    how = f"exited with code {code}"
    raw_signals = [RawSignal(Kind.CONTAINER, reason, "", Weight.SYMPTOM)]
    if reason == "OOMKilled":
        how = f"was OOMKilled {memory_limit} (exit code {code})"
        raw_signals = [
            RawSignal(Kind.CONTAINER, reason, "", Weight.FATAL, f"oom {who}", keys=(who,))
        ]
    elif reason in ("StartError", "ContainerCannotRun") and message:
        how = f"could not start: {message}"
        raw_signals = interpret(Kind.CONTAINER, reason, message)
    elif dig_int(ended, "exitCode") in _EXIT_MEANINGS:
        how += f": {_EXIT_MEANINGS[dig_int(ended, 'exitCode')]}"
        raw_signals = [RawSignal(Kind.CONTAINER, reason, "", Weight.CAUSE)]
    return how, [replace(raw_signal, words=f"{who} {how}") for raw_signal in raw_signals]


def _is_init(pod: Object, status: Object) -> bool:
    return any(status is init for init in dig_list(pod, "status", "initContainerStatuses"))


def _failed_at(pod: Object) -> datetime | None:
    """Return the last time that anything happened to a failed pod, if its status says."""
    times = [
        objects.time_at(c, "lastTransitionTime") for c in dig_list(pod, "status", "conditions")
    ]
    times += [
        objects.time_at(status, "state", "terminated", "finishedAt")
        for status in objects.container_statuses(pod)
    ]
    return max(filter(None, times), default=None)
