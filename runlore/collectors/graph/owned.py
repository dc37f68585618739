"""Follows a custom resource's generic status down to the object that says why.

A Certificate only says that it is not ready. The reason is on its request's order's challenge.
"""

from runlore.collectors.kubernetes.resources import failing_conditions
from runlore.evidence.chain import Chain, Finding, FindingType
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.objects import Inventory
from runlore.util.parsing import dig_text

_MAX_DEPTH = 5
# What operators call an object that has done its work.
_SETTLED = ("valid", "successful", "succeeded", "completed", "ready")


def specific_reason(inventory: Inventory, owner: Object) -> Chain:
    """Return the deepest reason among what a failing object owns, and then the object's own."""
    owners_reason = _failure_of(owner)
    deepest = _deepest_failing(inventory, owner) if owners_reason else None
    if deepest is None or _failure_of(deepest) in owners_reason:
        return []
    return [_reported_by(deepest), _reported_by(owner)]


def _deepest_failing(inventory: Inventory, owner: Object) -> Object | None:
    """Go down through the owned objects that fail or wait, and return the last that says why."""
    deepest, item = None, owner
    for _ in range(_MAX_DEPTH):
        owned = [o for o in inventory.custom if objects.controller_of(o) == objects.ref_of(item)]
        # Earlier attempts are kept for a while, and only the latest is part of this failure.
        latest_by_kind = {o["kind"]: o for o in sorted(owned, key=_created)}
        failing = [o for o in latest_by_kind.values() if _failure_of(o)]
        waiting = [o for o in latest_by_kind.values() if _is_waiting(o)]
        if failing:
            deepest = item = failing[0]
        elif waiting:
            item = waiting[0]
        else:
            break
    return deepest


def _reported_by(item: Object) -> Finding:
    reason = _failure_of(item)
    return Finding(FindingType.REPORTED, objects.ref_of(item), "reports", reason, keys=(reason,))


def _created(item: Object) -> str:
    return dig_text(item, "metadata", "creationTimestamp")


def _is_waiting(item: Object) -> bool:
    state = dig_text(item, "status", "state") or dig_text(item, "status", "phase")
    return bool(state) and state.lower() not in _SETTLED


def _failure_of(item: Object) -> str:
    """Return the fullest reason that an object gives for failing or waiting, or no text."""
    reasons = [dig_text(condition, "message") for condition in failing_conditions(item)]
    if _is_waiting(item):
        reasons.append(dig_text(item, "status", "reason"))
    return max(reasons, key=len, default="")
