"""Compares what a namespace would use with what its quotas allow."""

from collections import defaultdict
from collections.abc import Iterator

from runlore.collectors.graph.graph import Workload, workloads_in
from runlore.collectors.graph.resources import format_amount, resources_of
from runlore.kube import objects
from runlore.kube.kinds import BUILT_IN
from runlore.kube.objects import Inventory
from runlore.preflight.fit.replicas import first_without, must_surge
from runlore.preflight.fit.world import Misfit, replicas_of
from runlore.util.parsing import dig, dig_map, dig_text

_COUNTED = ("Service", "PersistentVolumeClaim", "Ingress", *objects.CONTROLLERS)
_COMPUTE = ("requests.cpu", "requests.memory", "limits.cpu", "limits.memory")
# Sums of fractions of a CPU are not exact.
_ROUNDING = 1e-6


def quota_misfits(
    inventory: Inventory, past: Inventory, *, knows_defaults: bool
) -> Iterator[Misfit]:
    """Yield each limit that the change passes, by asking for more or by lowering the limit.

    `knows_defaults` is false if the namespace's LimitRanges could not be read.
    """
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
            is_new = written not in earlier
            is_lowered = is_new or objects.quantity(earlier[written]) > most
            asks_for_more = needed > used + _ROUNDING
            allows = f"allows {limit} of {written}"
            if needed > most and (is_lowered or asks_for_more):
                says = f"{allows}, and the namespace would use {format_amount(needed)}"
                yield Misfit(ref, says, is_sure=not is_scoped)
                continue
            for workload in workloads_in(inventory):
                old = Workload(workload.ref, past)
                extra = _of_pod(workload)[resource]
                if extra and used + extra > most and must_surge(workload, old):
                    says = f"{allows}, and the rollout of {workload.ref} cannot begin without "
                    says += format_amount(used + extra)
                    yield Misfit(ref, says, is_sure=not is_scoped)
                lacking = _without(workload, resource)
                if lacking and (is_new or not _without(old, resource)):
                    says = f"requires {resource}, and {lacking} of {workload.ref} states none"
                    says += "" if knows_defaults else "; only a LimitRange would add it"
                    yield Misfit(ref, says, is_sure=knows_defaults and not is_scoped)


def _without(workload: Workload, resource: str) -> str:
    """Return a container that does not state a resource, though a quota on it makes each do so."""
    if resource not in _COMPUTE or not workload.pods:
        return ""
    pod = workload.pods[0]
    part, name = resource.split(".")
    return first_without(pod, objects.containers_of(pod), part, name)


def _usage(inventory: Inventory) -> dict[str, float]:
    """Return what a namespace uses, under the names that `_plain_name` gives."""
    used: dict[str, float] = defaultdict(float)
    for kind in _COUNTED:
        used[BUILT_IN[kind].plural] = len(inventory.items(kind))
    for workload in workloads_in(inventory):
        count = replicas_of(workload) or len(workload.pods)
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
