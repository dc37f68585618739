"""Decides which alerts open an incident, and how long that waits before it is diagnosed."""

from collections.abc import Iterator
from datetime import timedelta
from fnmatch import fnmatchcase

from runlore.alerts.model import (
    ARGOCD,
    CRITICAL,
    FLUX,
    PAGERDUTY,
    PERSON,
    STATE_TRIGGERS,
    WATCH,
    Alert,
)
from runlore.config.triggers import AlertFilter, IncidentTriggers, Triggers
from runlore.kube.kinds import MANAGERS

HEARTBEAT = "Watchdog"
# These fire for ever by design.
_NEVER_INCIDENTS = (HEARTBEAT, "InfoInhibitor")


def accepts(triggers: IncidentTriggers, alert: Alert) -> bool:
    """Return whether an alert may open an incident: it fits all of `match` and none of `ignore`."""
    if alert.trigger == PERSON:
        return True
    if alert.name in _NEVER_INCIDENTS and alert.name not in triggers.match.alertnames:
        return False
    match = _as_it_applies(triggers.match, alert)
    return all(_fits(match, alert)) and not any(_fits(triggers.ignore, alert))


def debounce(triggers: Triggers, alert: Alert) -> timedelta:
    """Return how long an alert's incident waits, in case the alert clears by itself."""
    if alert.priority == CRITICAL or alert.route == WATCH:  # a watch has waited already
        return timedelta()
    # A failed deployment stays failed, whereas a failed fetch of a source often clears by itself.
    if alert.trigger in (FLUX, ARGOCD) and alert.labels.get("kind") in MANAGERS:
        return triggers.gitops_failures.debounce or timedelta()
    return triggers.incidents.debounce


def _as_it_applies(match: AlertFilter, alert: Alert) -> AlertFilter:
    """`match` is written for a rule's labels, and must not silence a trigger that has none."""
    if alert.trigger == PAGERDUTY:
        namespaces = match.namespaces if alert.namespace else ()
        return AlertFilter(severity=match.severity, namespaces=namespaces)
    return AlertFilter() if alert.trigger in STATE_TRIGGERS else match


def _fits(rules: AlertFilter, alert: Alert) -> Iterator[bool]:
    """Yield, for each part of the filter that is set, whether the alert fits it."""
    environment = alert.labels.get("environment") or alert.labels.get("env", "")
    for patterns, value in (
        (rules.severity, alert.severity),
        (rules.environment, environment),
        (rules.namespaces, alert.namespace),
        (rules.alertnames, alert.name),
    ):
        if patterns:
            yield any(fnmatchcase(value.lower(), pattern.lower()) for pattern in patterns)
    if rules.labels:
        yield all(
            fnmatchcase(alert.labels.get(k, ""), wanted) for k, wanted in rules.labels.items()
        )
