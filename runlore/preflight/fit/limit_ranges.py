"""Gives a pod the requests and limits that its namespace's LimitRanges would give it."""

from runlore.kube.cluster import Object
from runlore.util.parsing import dig_list, dig_map


def limits_of(limit_range: Object, kind: str) -> list[Object]:
    """Return what a LimitRange says of each `Container` or `PersistentVolumeClaim`."""
    return [each for each in dig_list(limit_range, "spec", "limits") if each.get("type") == kind]


def with_defaults(pod: Object, ranges: list[Object]) -> Object:
    """Return a pod or a template with the defaults filled in where a container states nothing."""
    limits: Object = {}
    requests: Object = {}
    for each in (each for limit_range in ranges for each in limits_of(limit_range, "Container")):
        # The API server takes a default that is left out from the values beside it.
        limits |= dig_map(each, "max") | dig_map(each, "default")
        requests |= dig_map(each, "min") | limits | dig_map(each, "defaultRequest")

    def filled(container: Object) -> Object:
        own_limits = dig_map(container, "resources", "limits")
        own_requests = own_limits | dig_map(container, "resources", "requests")
        resources = {"limits": limits | own_limits, "requests": requests | own_requests}
        return container | {"resources": resources}

    if not requests:
        return pod
    spec = dig_map(pod, "spec")
    parts = ("initContainers", "containers")
    return pod | {"spec": spec | {part: list(map(filled, dig_list(spec, part))) for part in parts}}
