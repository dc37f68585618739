"""Refuses an operation that would do nothing, or that a controller would undo.

Where there is something to do instead, such as a change in Git, the refusal says so.
"""

from runlore.actions.policy import OperationRefusedError
from runlore.actions.targets import manager_of
from runlore.kube.cluster import Cluster, Object
from runlore.kube.objects import controller_of, name_of, ref_of
from runlore.kube.operations import Operation, Verb
from runlore.util.parsing import dig, dig_list, dig_map, dig_text

# Flux does not reconcile an object on which this label or annotation is "disabled".
_FLUX_RECONCILE = "kustomize.toolkit.fluxcd.io/reconcile"


async def check_unobstructed(cluster: Cluster, operation: Operation, item: Object) -> None:
    """Raise OperationRefusedError unless the operation would take effect, and would last."""
    reason = _obstacle_in(item, operation)
    if reason:
        raise OperationRefusedError(f"{ref_of(item)} {reason}")
    if operation.verb is Verb.SCALE:
        await _check_no_autoscaler(cluster, item)
    if operation.verb in (Verb.SCALE, Verb.ROLL_BACK):
        await _check_it_would_last(cluster, operation, item)


def _obstacle_in(item: Object, operation: Operation) -> str | None:
    """Return what in the object's own state is in the way, in words that follow its name."""
    if dig(item, "metadata", "deletionTimestamp"):
        return "is being deleted"
    spec = dig_map(item, "spec")
    match operation.verb:
        case Verb.RESTART | Verb.ROLL_BACK if spec.get("paused"):
            return "has its rollout paused; resume it first"
        case Verb.RESTART | Verb.ROLL_BACK if (
            dig_text(spec, "updateStrategy", "type") == "OnDelete"
        ):
            return "updates OnDelete, so no pod would be replaced"
        case Verb.SCALE if spec.get("replicas") == operation.replicas:
            return "has that many replicas already"
        case Verb.SUSPEND if spec.get("suspend"):
            return "is suspended already"
        case Verb.RESUME if not spec.get("suspend"):
            return "is not suspended"
        case Verb.RECONCILE if spec.get("suspend"):
            return "is suspended; resume it first"
        case Verb.SYNC if _is_syncing(item):
            return "has a sync under way"
    return None


def _is_syncing(application: Object) -> bool:
    phase = dig_text(application, "status", "operationState", "phase")
    return bool(application.get("operation")) or phase in ("Running", "Terminating")


async def _check_no_autoscaler(cluster: Cluster, item: Object) -> None:
    ref = ref_of(item)
    autoscalers = await cluster.list("HorizontalPodAutoscaler", ref.namespace)
    for scaler in autoscalers.items:
        scaled = dig_map(scaler, "spec", "scaleTargetRef")
        if (scaled.get("kind"), scaled.get("name")) == (ref.kind, ref.name):
            raise OperationRefusedError(
                f"the autoscaler {name_of(scaler)} would undo it; change its minReplicas or "
                "maxReplicas instead"
            )


async def _check_it_would_last(cluster: Cluster, operation: Operation, item: Object) -> None:
    ref = ref_of(item)
    owner = controller_of(item)
    if owner:
        raise OperationRefusedError(f"{owner} owns {ref} and would undo it; change {owner} instead")
    manager = await manager_of(cluster, ref)
    if manager is None or not _reverts(manager, item):
        return
    if operation.verb is Verb.SCALE:
        change = f"set the replicas of {ref} to {operation.replicas}"
    else:
        change = "revert the commit that last changed it"
    pause = "turn off its automated sync" if manager["kind"] == "Application" else "suspend it"
    raise OperationRefusedError(
        f"{manager['kind']} {ref_of(manager).resource} would revert it. In Git, {change}"
        f"{_place_in_git(manager)}; or {pause} first"
    )


def _reverts(manager: Object, item: Object) -> bool:
    """Return whether the manager would revert a change, at once or with its next release."""
    if manager["kind"] == "Application":
        automated = dig(manager, "spec", "syncPolicy", "automated")
        return isinstance(automated, dict) and automated.get("enabled") is not False
    metadata = dig_map(item, "metadata", "labels") | dig_map(item, "metadata", "annotations")
    is_exempt = manager["kind"] == "Kustomization" and metadata.get(_FLUX_RECONCILE) == "disabled"
    return not (is_exempt or dig(manager, "spec", "suspend"))


def _place_in_git(manager: Object) -> str:
    """Return a hint, in brackets, at where the manager's source is to be changed."""
    spec = dig_map(manager, "spec")
    source = (
        dig_map(spec, "sourceHydrator", "drySource")
        or dig_map(spec, "source")
        or next(iter(dig_list(spec, "sources")), {})
    )
    if manager["kind"] == "HelmRelease" or source.get("chart"):
        return " (in the release's values or chart version)"
    path = dig_text(spec, "path") or dig_text(source, "path")
    return f" (under {path})" if path else ""
