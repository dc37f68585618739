"""Checks that a known false alarm names every target that is firing.

Other entries are meant to carry over to the next pod or node. A false alarm tells people to ignore
an alert, so it covers exactly what it names, and each alert is checked alone.
"""

from collections.abc import Sequence

from runlore.alerts.model import Alert
from runlore.alerts.targets import identifying_labels, pairs, selector, target_of
from runlore.catalog import scope
from runlore.catalog.entry import Condition, Entry, Signature
from runlore.catalog.scope import Reach
from runlore.evidence.model import Kind, Observation
from runlore.kube.refs import RULE
from runlore.util.masking import contains, mask

# An `instance` is one machine or address, whichever job scrapes it.
_IMPLIED_BY_INSTANCE = ("job", "namespace")


def first_unnamed(
    entry: Entry, signature: Signature, observation: Observation, *, has_cause: bool
) -> str | None:
    """Return a firing target that the entry does not name, or None if it names them all.

    With `has_cause`, evidence from the subject itself stands behind the entry.
    """
    subject = observation.subject
    if not has_cause and subject.kind != RULE and not _names_subject(entry, observation):
        return subject.resource
    for alert in observation.alerts:
        conditions = [
            condition
            for condition in signature.all
            if condition.kind is Kind.ALERT and is_about_rule(condition, alert)
        ]
        must_be_named = target_of(alert) or not has_cause
        if must_be_named and not _names_target(entry, conditions, alert):
            return f"{alert.name}{selector(identifying_labels(alert))}"
    return None


def is_known_healthy(observation: Observation) -> bool:
    """Return whether the subject shows no failure, and its containers were read if it has any."""
    subject = observation.subject
    has_containers = subject.is_workload or subject.kind == "Service"
    was_read = observation.checked(Kind.CONTAINER) or not has_containers
    return was_read and not observation.is_unhealthy


def is_about_rule(condition: Condition, alert: Alert) -> bool:
    """Return whether the condition names this alert's rule, or leaves the rule open."""
    return condition.reason.casefold() in ("", alert.name.casefold())


def _names_subject(entry: Entry, observation: Observation) -> bool:
    """Return whether the entry names the subject exactly, or by a glob that a person wrote.

    A glob that RunLore derived is only a masked name.
    """
    for written in filter(None, (entry.resource or "*", entry.alert_resource)):
        resource = scope.normalise(written)
        if scope.reach_of(resource, observation.subject) is Reach.EXACT:
            return True
        is_a_persons_choice = not entry.derived and not resource.startswith("alert://")
        if is_a_persons_choice and scope.reach_in(resource, observation):
            return True
    return False


def _names_target(entry: Entry, conditions: Sequence[Condition], alert: Alert) -> bool:
    """Return whether the conditions name each label that identifies the alert's target."""
    labels = identifying_labels(alert)
    if any(condition.labels for condition in conditions):
        return any(dict(condition.labels) == labels for condition in conditions)
    return bool(conditions) and _text_names_target(entry, conditions, alert)


def _text_names_target(entry: Entry, conditions: Sequence[Condition], alert: Alert) -> bool:
    """Return whether conditions without labels quote each of the target's labels in their text."""
    labels = identifying_labels(alert)
    texts = [condition.text for condition in conditions if condition.text]
    alert_text = mask(" ".join((*pairs(alert.labels), alert.description)))
    if not all(contains(alert_text, text) for text in texts):
        return False
    named = set()
    for (key, value), pair in zip(labels.items(), pairs(labels), strict=True):
        is_quoted = any(contains(text, mask(pair)) or text == mask(value) for text in texts)
        if is_quoted and mask(pair) != pair:
            return False  # masking changed the value, so the text fits other targets too
        if is_quoted or (key == "page" and alert.description in texts):
            named.add(key)
    if "instance" in named:
        named.update(_IMPLIED_BY_INSTANCE)
    required = labels if entry.derived else target_of(alert)
    return named.issuperset(required)
