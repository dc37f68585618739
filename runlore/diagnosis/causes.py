"""Picks the signals that best explain an alert, and groups those that one sentence can report.

In order of preference, those are the causes on the subject, the symptoms that say where to look,
the failures anywhere in an alerted namespace, and the alert itself if it has measured something.
"""

import re

from runlore.alerts.targets import names_only_a_place
from runlore.evidence.model import FaultType, Kind, Observation, Relation, Signal, Weight
from runlore.evidence.words import is_connectivity
from runlore.kube.refs import RULE

_MAX_POINTERS = 2
# Symptoms that still say where to look, most useful first.
_POINTERS = ("Unhealthy", "InitRunning", "Error", "Completed", "FailedScheduling", "Unschedulable")
_POINTERS_OF_LAST_RESORT = ("NoReadyEndpoints", "InsufficientPods", "Pending")

# Alerts about something that the cluster's own state would show, if it were still true.
_ABOUT_STATE = re.compile(r"Crash|NotReady|Unreachable|Replicas|Waiting|Pressure|Rollout|Down$")
# Every healthy workload logs an error once or twice.
_SUSTAINED = 3


def likely_causes(observation: Observation) -> list[list[Signal]]:
    """Return groups of signals: the likeliest cause first, and one recent change last."""
    groups = _faults(observation)
    if not groups:
        groups = [[signal] for signal in _pointers(observation) or _in_namespace(observation)]
    if not groups:
        alert = _measuring_alert(observation)
        return [[alert]] if alert else []
    changes = [signal for signal in observation.own_signals if signal.kind is Kind.CHANGE]
    if changes:
        commits = (change for change in changes if change.reason == "Commit")
        groups.append([next(commits, changes[0])])
    return groups


def _faults(observation: Observation) -> list[list[Signal]]:
    """Return the signals that name a cause, one for each fault, in groups."""
    causes = [
        s for s in observation.own_signals if s.is_cause and _is_worth_reporting(s, observation)
    ]
    # Objects that have a cause of their own, and that another object's failure is traced to.
    culprits = {s.points_to for s in observation.own_signals} & {s.owner for s in causes}
    cannot_connect = any(s.kind is Kind.LOG and is_connectivity(s.text) for s in causes)
    if any(signal.weight is Weight.FATAL for signal in causes):
        # Beside what stops it working, a stray error line would only mislead.
        causes = [
            s
            for s in causes
            if s.weight is Weight.FATAL
            or (s.owner in culprits and s.kind is not Kind.LOG)
            or s.kind is Kind.CLOUD
            or (s.kind is Kind.FLOW and cannot_connect)
        ]
    one_per_fault: dict[object, Signal] = {}
    for signal in sorted(causes, key=lambda s: (s.owner not in culprits, s.rank)):
        if signal.points_to not in culprits:  # a consequence is reported with its cause
            one_per_fault.setdefault(signal.fault_key, signal)

    groups: dict[object, list[Signal]] = {}
    for signal in one_per_fault.values():
        groups.setdefault(_group_key(signal), []).append(signal)
    return list(groups.values())


def _group_key(signal: Signal) -> object:
    """Return a key that a node's troubles, a scheduler's reasons or a crash's errors share."""
    if signal.owner.kind == "Node" or signal.fault_type is FaultType.SCHEDULING:
        return signal.owner
    if signal.reason == "LastWords":
        return signal.object
    return signal


def _is_worth_reporting(signal: Signal, observation: Observation) -> bool:
    """Return False for an error in a log that is unlikely to bear on the alert."""
    if signal.kind is not Kind.LOG or signal.weight is Weight.FATAL:
        return True
    if observation.is_unhealthy:
        return signal.relation is Relation.SUBJECT or signal.reason != "Warn"
    is_about_state = all(_ABOUT_STATE.search(alert.name) for alert in observation.alerts)
    return signal.count >= _SUSTAINED and not is_about_state


def _pointers(observation: Observation) -> list[Signal]:
    """Return the symptoms that say where to look, for when no signal names a cause."""
    if not observation.is_unhealthy:
        return []
    symptoms = [signal for signal in observation.own_signals if signal.kind is not Kind.LOG]
    first_by_reason = {signal.reason: signal for signal in reversed(symptoms)}
    for reasons in (_POINTERS, _POINTERS_OF_LAST_RESORT):
        chosen = [first_by_reason[reason] for reason in reasons if reason in first_by_reason]
        if chosen:
            return chosen[:_MAX_POINTERS]
    for signal in symptoms:
        if signal.relation is Relation.SUBJECT:
            return [signal]
    return []


def _in_namespace(observation: Observation) -> list[Signal]:
    """Return what stops any object from working, if the alert is on a whole namespace.

    Errors of running pods are left out: the walk has compared their logs and found nothing new.
    """
    if observation.subject.kind != RULE or not observation.subject.namespace:
        return []
    fatal = [signal for signal in observation.signals if signal.stops_its_object]
    first_of_each = {(s.owner, s.short_quote or s.quote): s for s in reversed(fatal)}
    return [signal for signal in fatal if signal in first_of_each.values()]


def _measuring_alert(observation: Observation) -> Signal | None:
    """Return an alert about what Kubernetes cannot show, such as a disk or a certificate."""
    if observation.subject.kind not in (RULE, "Node", "PersistentVolumeClaim"):
        return None
    is_on_a_place = observation.subject.kind == RULE and observation.subject.namespace
    if is_on_a_place and all(
        names_only_a_place(a) and not a.annotations for a in observation.alerts
    ):
        return None  # it has measured nothing
    for signal in observation.signals:
        if signal.kind is Kind.ALERT and signal.quote and not _ABOUT_STATE.search(signal.reason):
            return signal
    return None
