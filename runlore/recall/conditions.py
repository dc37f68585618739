"""Finds the signals that meet one condition of a signature."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from runlore.alerts.targets import identifying_labels
from runlore.catalog import scope
from runlore.catalog.entry import ANY, NODE, RESOURCE, SUBJECT, Condition, Entry
from runlore.catalog.scope import Reach
from runlore.evidence.model import Kind, Observation, Relation, Signal
from runlore.kube.refs import KIND_ALIASES, Ref
from runlore.recall import false_alarms
from runlore.recall.matching import has_text


def signals_meeting(
    condition: Condition, signals: Sequence[Signal], entry: Entry, observation: Observation
) -> list[Signal]:
    """Return the signals that an entry's condition describes, on the object that it names."""
    return [
        signal
        for signal in signals
        if describes(condition, signal) and _is_on(condition, signal, entry, observation)
    ]


def describes(condition: Condition, signal: Signal) -> bool:
    """Return whether the signal has the condition's kind, reason and text, on any object."""
    reason = condition.reason.casefold()
    # A status condition can be named by its type as well as by its reason.
    reason_fits = reason in ("", signal.reason.casefold(), signal.condition_type.casefold())
    kind_fits = signal.kind is condition.kind
    if condition.kind is Kind.CONDITION and signal.kind is Kind.EVENT:
        # A controller reports one failure as both, and a cluster dump has only the events.
        kind_fits = bool(reason and condition.text)
    return (
        kind_fits
        and reason_fits
        and (has_text(signal.text, condition.text) or has_text(signal.middle, condition.text))
    )


def target_is_firing(condition: Condition, observation: Observation) -> bool:
    """Return whether an alert fires with exactly the condition's labels, if it has any."""
    return not condition.labels or any(
        identifying_labels(alert) == dict(condition.labels)
        for alert in observation.alerts
        if false_alarms.is_about_rule(condition, alert)
    )


def _is_on(condition: Condition, signal: Signal, entry: Entry, observation: Observation) -> bool:
    """Return whether the signal is on the object that the condition asks for."""
    resource = scope.normalise(entry.resource)
    reach = scope.reach_of(resource, signal.owner)
    is_resource = reach >= Reach.FAMILY or (bool(reach) and signal.owner == observation.culprit)
    if condition.object == SUBJECT:
        names_subject = scope.reach_in(resource, observation) or (
            entry.alert_resource
            and scope.reach_in(scope.normalise(entry.alert_resource), observation)
        )
        if names_subject and signal.relation is Relation.SUBJECT:
            return True
        # If the resource's glob covers the subject, another object counts only as the root.
        is_elsewhere = not scope.reach_in(resource, observation)
        return is_resource and (is_elsewhere or signal.owner == observation.root)
    if condition.object == RESOURCE:
        return is_resource
    if condition.object == NODE:
        return signal.owner.kind == "Node"
    if condition.object in (ANY, "*"):
        return signal.relation is not Relation.NEIGHBOUR
    # `Service/*` covers only objects linked to the subject. A neighbour must be named.
    if condition.object.endswith("/*") and signal.relation is Relation.NEIGHBOUR:
        return False
    return any(_is_named(condition.object.lower(), ref) for ref in (signal.owner, signal.object))


def _is_named(pattern: str, ref: Ref) -> bool:
    kind, _, name = pattern.partition("/")
    return fnmatchcase(str(ref).lower(), f"{KIND_ALIASES.get(kind, kind)}/{name}") or bool(
        scope.reach_of(scope.normalise(pattern), ref)
    )
