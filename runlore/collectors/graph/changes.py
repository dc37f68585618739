"""Finds what happened just before an onset: a rollout, or an edit of a ConfigMap."""

from dataclasses import replace
from datetime import datetime, timedelta

from runlore.collectors.graph.graph import Graph, Workload
from runlore.collectors.kubernetes.state import Member
from runlore.collectors.kubernetes.workloads import latest_rollout
from runlore.evidence.chain import Finding, FindingType
from runlore.evidence.model import Relation
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.util.parsing import dig_list, dig_map, dig_text
from runlore.util.redaction import redact_named

# A change takes effect within this: pods are replaced, and the kubelet refreshes mounted files.
_LEAD = timedelta(minutes=10)
# An onset from logs is known to about one request, and object times to a second.
_SLACK = timedelta(seconds=5)
_MAX_KEYS = 3
_MAX_VALUE_CHARS = 60


def is_just_before(at: datetime | None, onset: datetime) -> bool:
    """Return whether something at this time may have set off what began at the onset."""
    return at is not None and onset - _LEAD <= at <= onset + _SLACK


async def changes_of(graph: Graph, workload: Workload, onset: datetime) -> list[Finding]:
    """Return the rollout and the edits of its ConfigMaps that came just before the onset."""
    edits = [_edit(item, workload) for item in (await graph.config_maps_of(workload)).values()]
    recent = [edit for edit in edits if is_just_before(edit.since, onset)]
    rollout = await rollout_of(graph, workload, onset)
    return [*recent, rollout] if rollout else recent


async def rollout_of(graph: Graph, workload: Workload, onset: datetime) -> Finding | None:
    """Return a rollout that changed its pod template just before the onset."""
    rollout = await _last_rollout(graph, workload)
    return rollout if rollout and is_just_before(rollout.since, onset) else None


async def latest_changes(graph: Graph, workload: Workload) -> list[Finding]:
    """Return a workload's last rollout and the last edit of each of its ConfigMaps, of any age."""
    rollout = await _last_rollout(graph, workload)
    edits = [_edit(item, workload) for item in (await graph.config_maps_of(workload)).values()]
    rollouts = [replace(rollout, says="rolled out")] if rollout else []
    return rollouts + [replace(edit, says="was last written") for edit in edits if edit.since]


async def _last_rollout(graph: Graph, workload: Workload) -> Finding | None:
    member = Member(
        workload.ref, Relation.NEIGHBOUR, workload.inventory, workload.item, workload.pods
    )
    rollout = await latest_rollout(graph.state, member)
    if not rollout:
        return None
    return Finding(
        FindingType.ROLLOUT,
        workload.ref,
        "rolled out just before the trouble",
        "; ".join(difference.words for difference in rollout.differences),
        rollout.at,
        keys=tuple(f"{difference.what} changed" for difference in rollout.differences),
        revision=rollout.previous,
    )


def _edit(config_map: Object, user: Workload) -> Finding:
    """Describe a ConfigMap's last edit.

    `managedFields` lists the keys that the last writer owns. If those are few, they are taken for
    the ones that it changed.
    """
    writers = dig_list(config_map, "metadata", "managedFields")
    last = max(writers, key=lambda writer: dig_text(writer, "time"), default={})
    data = dig_map(config_map, "data")
    keys = [key for key in data if f"f:{key}" in dig_map(last, "fieldsV1", "f:data")]
    settings = [_setting(key, str(data[key])) for key in keys] if len(keys) <= _MAX_KEYS else []
    says = f"was edited just before the trouble of {user.ref}"
    ref, at = objects.ref_of(config_map), objects.edited_at(config_map)
    # A whole file has too many settings for its name to say what was changed.
    are_all_files = settings == keys
    changed = ("was edited",) if are_all_files or not settings else tuple(keys)
    return Finding(FindingType.CONFIG_EDIT, ref, says, ", ".join(settings), at, keys=changed)


def _setting(key: str, value: str) -> str:
    """Return `key=value`, or only the key if its value is a whole file."""
    is_short = len(value) <= _MAX_VALUE_CHARS and "\n" not in value
    return f"{key}={redact_named(key, value)}" if is_short else key
