"""Gives a pod the requests and limits that the API server and its LimitRanges would give it."""

from runlore.kube.cluster import Object
from runlore.util.parsing import dig_list, dig_map


def limits_of(limit_range: Object, kind: str) -> list[Object]:
    """Return what a LimitRange says of each `Container` or `PersistentVolumeClaim`."""
    return [item for item in dig_list(limit_range, "spec", "limits") if item.get("type") == kind]


def with_defaults(pod: Object, ranges: list[Object]) -> Object:
    """Return a pod or a template with the defaults filled in where a container states nothing."""
    limits, requests = _defaults(ranges)

    def filled(container: Object) -> Object:
        own_limits = dig_map(container, "resources", "limits")
        own_requests = own_limits | dig_map(container, "resources", "requests")
        resources = {"limits": limits | own_limits, "requests": requests | own_requests}
        return container | {"resources": resources}

    spec = dig_map(pod, "spec")
    parts = ("initContainers", "containers")
    return pod | {"spec": spec | {part: list(map(filled, dig_list(spec, part))) for part in parts}}


def _defaults(ranges: list[Object]) -> tuple[Object, Object]:
    """Return the default limits and requests. Of two for one resource, the first counts."""
    limits: Object = {}
    requests: Object = {}
    for limit_range in reversed(ranges):
        for bounds in limits_of(limit_range, "Container"):
            # The API server takes a default that is left out from the values beside it.
            own_limits = dig_map(bounds, "max") | dig_map(bounds, "default")
            limits |= own_limits
            requests |= dig_map(bounds, "min") | own_limits | dig_map(bounds, "defaultRequest")
    return limits, requests
