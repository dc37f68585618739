"""Adds up the CPU, memory and devices of a pod, as the scheduler and a quota do."""

from collections import defaultdict

from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.util.parsing import dig_list, dig_map

_UNITS = ("Ti", "Gi", "Mi", "T", "G", "M", "Ki")


def resources_of(pod: Object, part: str) -> dict[str, float]:
    """Return the `requests` or the `limits` of a pod or a template, by resource."""
    total: dict[str, float] = defaultdict(float)
    peak: dict[str, float] = defaultdict(float)
    for container in dig_list(pod, "spec", "initContainers"):
        for resource, amount in _stated(container, part).items():
            if container.get("restartPolicy") == "Always":  # a sidecar, which keeps running
                total[resource] += amount
            else:
                peak[resource] = max(peak[resource], total[resource] + amount)
    for container in dig_list(pod, "spec", "containers"):
        for resource, amount in _stated(container, part).items():
            total[resource] += amount
    summed = {resource: max(amount, peak[resource]) for resource, amount in total.items()}
    # What the pod itself states replaces its containers' sum. Its limit only fills a gap.
    spec = dig_map(pod, "spec")
    return _stated(spec, part) | summed | _amounts(dig_map(spec, "resources", part))


def format_amount(amount: float) -> str:
    """Return a number as a quantity, such as `250m` or `4Gi`."""
    thousandths = round(amount * 1000)
    if not thousandths:
        return "0"
    if thousandths % 1000:
        return f"{thousandths}m"
    for unit in _UNITS:
        count, rest = divmod(thousandths // 1000, int(objects.quantity(f"1{unit}")))
        if not rest:
            return f"{count}{unit}"
    return str(thousandths // 1000)


def _stated(holder: Object, part: str) -> dict[str, float]:
    """Return what a container or a pod states. A limit stands for a request that is left out."""
    resources = dig_map(holder, "resources")
    return _amounts(dig_map(resources, "limits") | dig_map(resources, part))


def _amounts(quantities: Object) -> dict[str, float]:
    return {resource: objects.quantity(value) for resource, value in quantities.items()}
