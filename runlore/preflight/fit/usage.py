"""Compares what a namespace would use with what its quotas allow."""

from collections import defaultdict
from collections.abc import Iterator

from runlore.collectors.graph.graph import Workload, workloads_in
from runlore.collectors.graph.resources import format_amount, resources_of
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.kinds import BUILT_IN
from runlore.kube.objects import Inventory
from runlore.preflight.fit.plan import merged
from runlore.preflight.fit.world import Misfit
from runlore.util.parsing import dig, dig_int, dig_map, dig_text

_COUNTED = ("Service", "PersistentVolumeClaim", "Ingress", *objects.CONTROLLERS)
_COMPUTE = ("requests.cpu", "requests.memory", "limits.cpu", "limits.memory")
# Sums of fractions of a CPU are not exact.
_ROUNDING = 1e-6


def quota_misfits(inventory: Inventory, past: Inventory) -> Iterator[Misfit]:
    """Yield each limit that the change passes, by asking for more or by lowering the limit."""
    quotas = inventory.items("ResourceQuota")
    if not quotas or inventory is past:
        return
    before, after = _usage(past), _usage(inventory)
    for quota in quotas:
        ref = objects.ref_of(quota)
        earlier = dig_map(past.find(ref), "spec", "hard")
        is_scoped = dig(quota, "spec", "scopes") or dig(quota, "spec", "scopeSelector")
        for written, limit in dig_map(quota, "spec", "hard").items():
            resource, most = _plain_name(written), objects.quantity(limit) + _ROUNDING
            # The quota's own count also has what RunLore does not read.
            counted = dig_text(quota, "status", "used", written)
            used = objects.quantity(counted) if counted else before[resource]
            needed = used + after[resource] - before[resource]
            is_lowered = objects.quantity(earlier.get(written, 0)) > most or written not in earlier
            allows = f"allows {limit} of {written}"
            if needed > most and (is_lowered or needed > used + _ROUNDING):
                says = f"{allows}, and the namespace would use {format_amount(needed)}"
                yield Misfit(ref, says, is_sure=not is_scoped)
                continue
            for workload in workloads_in(inventory):
                old = Workload(workload.ref, past)
                pod = _of_pod(workload)
                if _must_surge(workload, old) and pod[resource] and used + pod[resource] > most:
                    says = f"{allows}, and the rollout of {workload.ref} cannot begin without "
                    says += format_amount(used + pod[resource])
                    yield Misfit(ref, says, is_sure=not is_scoped)
                had_none = written in earlier and old.pods and not _of_pod(old)[resource]
                if resource in _COMPUTE and workload.pods and not (pod[resource] or had_none):
                    says = f"refuses a pod without {resource}, and {workload.ref} states none"
                    yield Misfit(ref, f"{says}; only a LimitRange would add it", is_sure=False)


def _usage(inventory: Inventory) -> dict[str, float]:
    """Return what a namespace uses, under the names that `_plain_name` gives."""
    used: dict[str, float] = defaultdict(float)
    for kind in _COUNTED:
        used[BUILT_IN[kind].plural] = len(inventory.items(kind))
    for workload in workloads_in(inventory):
        count = dig_int(workload.item, "spec", "replicas") or len(workload.pods)
        for resource, amount in _of_pod(workload).items():
            used[resource] += count * amount
    for claim in inventory.items("PersistentVolumeClaim"):
        size = objects.quantity(dig(claim, "spec", "resources", "requests", "storage"))
        of_class = f"{dig_text(claim, 'spec', 'storageClassName')}.storageclass.storage.k8s.io/"
        used["requests.storage"] += size
        used[f"{of_class}requests.storage"] += size
        used[f"{of_class}persistentvolumeclaims"] += 1
    for service in inventory.items("Service"):
        used["services.loadbalancers"] += dig(service, "spec", "type") == "LoadBalancer"
    return used


def _of_pod(workload: Workload) -> dict[str, float]:
    used: dict[str, float] = defaultdict(float)
    for pod in workload.pods[:1]:
        used["pods"] = 1
        for part in ("requests", "limits"):
            used |= {f"{part}.{name}": amount for name, amount in resources_of(pod, part).items()}
    return used


def _plain_name(resource: str) -> str:
    """Return one name for each resource: `cpu` is `requests.cpu`, and `count/pods` is `pods`."""
    if resource.startswith("count/"):
        return resource.removeprefix("count/").partition(".")[0]
    is_request = resource in ("cpu", "memory", "ephemeral-storage")
    return f"requests.{resource}" if is_request else resource


def _must_surge(workload: Workload, old: Workload) -> bool:
    """Return whether a Deployment rolls out, and must start a new pod before it stops an old."""
    strategy: Object = dig_map(workload.item, "spec", "strategy")
    if workload.ref.kind != "Deployment" or not old.pods or strategy.get("type") == "Recreate":
        return False
    replicas = dig_int(workload.item, "spec", "replicas")
    written = dig_text(strategy, "rollingUpdate", "maxUnavailable") or "25%"
    unavailable = objects.quantity(written.removesuffix("%"))
    if written.endswith("%"):
        unavailable *= replicas / 100
    stops_first = dig_text(strategy, "rollingUpdate", "maxSurge") in ("0", "0%") or unavailable >= 1
    is_shrinking = replicas < dig_int(old.item, "spec", "replicas")
    is_new = merged(old.template, {}, workload.template) != old.template
    return is_new and not (stops_first or is_shrinking)
