"""The merge patch that does an operation, as kubectl, flux and argocd would, and its undo."""

from dataclasses import dataclass
from datetime import datetime

from runlore.actions import revisions
from runlore.actions.commands import command_for
from runlore.actions.obstacles import check_unobstructed
from runlore.clients.kubernetes.cluster import Cluster, Object
from runlore.clients.kubernetes.gitops_kinds import QUALIFIED
from runlore.collectors.kubernetes.objects import pod_template, ref_of
from runlore.domain.documents import dig, dig_int, dig_map
from runlore.domain.operations import Operation, Verb
from runlore.domain.refs import Ref

REQUESTED_AT = "reconcile.fluxcd.io/requestedAt"
_RESET_AT = "reconcile.fluxcd.io/resetAt"


@dataclass(frozen=True, slots=True)
class Edit:
    patch: Object
    command: str
    undo: Operation | None


async def read(cluster: Cluster, ref: Ref) -> Object | None:
    return await cluster.get(QUALIFIED.get(ref.kind, ref.kind), ref.name, ref.namespace)


async def edit_for(
    cluster: Cluster, operation: Operation, item: Object, at: datetime, *, is_undo: bool = False
) -> Edit:
    """The same for the same object and time. Raises RefusedError where it would not hold."""
    await check_unobstructed(cluster, operation, item)
    stamp, revision, undo = at.isoformat().replace("+00:00", "Z"), None, None
    patch: Object
    match operation.verb:
        case Verb.RESTART:
            notes = {revisions.RESTARTED_AT: stamp}
            patch = {"spec": {"template": {"metadata": {"annotations": notes}}}}
        case Verb.SCALE:
            patch = {"spec": {"replicas": operation.replicas}}
            undo = Operation(Verb.SCALE, dig_int(item, "spec", "replicas"))
        case Verb.ROLL_BACK:
            earlier = await revisions.previous(cluster, item, may_be_newer=is_undo)
            patch = {"spec": {"template": _replacing(pod_template(item), earlier.template)}}
            revision, undo = earlier.number, Operation(Verb.ROLL_BACK)
        case Verb.SUSPEND:
            patch, undo = {"spec": {"suspend": True}}, Operation(Verb.RESUME)
        case Verb.RESUME:
            patch, undo = {"spec": {"suspend": False}}, Operation(Verb.SUSPEND)
        case Verb.RECONCILE:
            keys = [REQUESTED_AT] + [_RESET_AT] * (item["kind"] == "HelmRelease")
            patch = {"metadata": {"annotations": dict.fromkeys(keys, stamp)}}
        case Verb.SYNC:
            patch = {"operation": {"initiatedBy": {"username": "runlore"}, "sync": _sync(item)}}
    return Edit(patch, command_for(operation, ref_of(item), revision), undo)


def _sync(application: Object) -> Object:
    """To the revision that Argo CD has compared, which the approver is shown. It prunes nothing."""
    compared = dig_map(application, "status", "sync")
    given = {key: compared.get(key) for key in ("revision", "revisions")}
    given["syncOptions"] = dig(application, "spec", "syncPolicy", "syncOptions")
    return {"syncStrategy": {"hook": {}}} | {key: value for key, value in given.items() if value}


def _replacing(old: Object, new: Object) -> Object:
    """A merge patch keeps every key that it does not set to null."""
    patch: Object = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        are_mappings = isinstance(value, dict) and isinstance(old.get(key), dict)
        patch[key] = _replacing(old[key], value) if are_mappings else value
    return patch
