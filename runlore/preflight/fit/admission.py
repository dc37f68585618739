"""Finds what the API server would refuse: a change to a fixed field, or a pod that is not valid."""

from collections.abc import Iterator
from itertools import product

from runlore.collectors.graph.graph import Workload
from runlore.collectors.graph.resources import format_amount
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.objects import Inventory
from runlore.preflight.fit.limit_ranges import limits_of, with_defaults
from runlore.preflight.fit.world import Misfit
from runlore.util.parsing import dig, dig_list, dig_map, dig_text

_CLAIM = "PersistentVolumeClaim"


def update_misfits(inventory: Inventory, past: Inventory) -> Iterator[Misfit]:
    """Yield each field that changes though it is immutable, and each claim that shrinks."""
    for kind in ("Deployment", "StatefulSet", "DaemonSet", "Service", _CLAIM):
        for item in inventory.items(kind):
            ref = objects.ref_of(item)
            earlier = past.find(ref)
            if earlier is None:
                continue
            old, new = _immutable(earlier), _immutable(item)
            for field in (f for f in new if old[f] and new[f] and old[f] != new[f]):
                says = f"changes its {field} from {old[field]} to {new[field]}"
                yield Misfit(ref, f"{says}, and that field is immutable")
            capacity = objects.quantity(dig(earlier, "status", "capacity", "storage"))
            if 0 < _size(item) < min(_size(earlier), capacity):
                sizes = f"from {format_amount(_size(earlier))} to {format_amount(_size(item))}"
                yield Misfit(ref, f"shrinks {sizes}, and a claim can only grow")


def pod_misfits(workload: Workload, ranges: list[Object]) -> Iterator[Misfit]:
    """Yield each mount without a volume, and each request or limit that is out of bounds."""
    volumes = {dig_text(v, "name") for v in dig_list(workload.template, "spec", "volumes")}
    volumes.update(map(objects.name_of, dig_list(workload.item, "spec", "volumeClaimTemplates")))
    for container in objects.containers_of(with_defaults(workload.template, ranges)):
        place = f"container {dig_text(container, 'name')}"
        for name in (dig_text(mount, "name") for mount in dig_list(container, "volumeMounts")):
            if name not in volumes:
                says = f"mounts the volume {name} in {place}"
                has = ", ".join(sorted(volumes)) or "none"
                yield Misfit(workload.ref, f"{says}, and its pods have {has}", says)
        resources = dig_map(container, "resources")
        for resource, limit in dig_map(resources, "limits").items():
            request = dig(resources, "requests", resource)
            if objects.quantity(request) > objects.quantity(limit) > 0:
                says = f"requests {request} of {resource} in {place}, whose limit is {limit}"
                yield Misfit(workload.ref, says)
        for says in _out_of_range(resources, ranges, "Container"):
            yield Misfit(workload.ref, f"gives {place} {says}")


def claim_size_misfits(claim: Object, ranges: list[Object]) -> Iterator[Misfit]:
    """Yield a misfit if a claim is smaller or larger than a LimitRange allows."""
    for says in _out_of_range(dig_map(claim, "spec", "resources"), ranges, _CLAIM):
        yield Misfit(objects.ref_of(claim), f"has {says}")


def _out_of_range(resources: Object, ranges: list[Object], kind: str) -> Iterator[str]:
    """Yield each request or limit that a LimitRange does not allow, with the bound it passes."""
    amounts = [
        (part, resource, stated)
        for part in ("request", "limit")
        for resource, stated in dig_map(resources, f"{part}s").items()
    ]
    for limit_range in ranges:
        for bounds, (part, resource, stated) in product(limits_of(limit_range, kind), amounts):
            least, most = dig_text(bounds, "min", resource), dig_text(bounds, "max", resource)
            opening = f"a {resource} {part} of {stated}, and {objects.ref_of(limit_range)}"
            if objects.quantity(stated) > objects.quantity(most) > 0:
                yield f"{opening} allows at most {most}"
            elif 0 < objects.quantity(stated) < objects.quantity(least):
                yield f"{opening} requires at least {least}"


def _immutable(item: Object) -> dict[str, str]:
    """Return an object's immutable fields as text. One that is left out has no text."""
    spec = dig_map(item, "spec")
    if item["kind"] == "Service":
        return {"clusterIP": dig_text(spec, "clusterIP")}
    if item["kind"] == _CLAIM:
        return {"storageClassName": dig_text(spec, "storageClassName"), "accessModes": _modes(item)}
    claims = [
        f"{objects.name_of(claim)} ({format_amount(_size(claim))}, {_modes(claim)}, "
        f"class {dig_text(claim, 'spec', 'storageClassName') or 'default'})"
        for claim in dig_list(spec, "volumeClaimTemplates")
    ]
    return {
        "selector": objects.format_selector(dig_map(spec, "selector")),
        "serviceName": dig_text(spec, "serviceName"),
        "volumeClaimTemplates": ", ".join(claims) or "none",
    }


def _size(claim: Object) -> float:
    return objects.quantity(dig(claim, "spec", "resources", "requests", "storage"))


def _modes(claim: Object) -> str:
    return " ".join(map(str, dig(claim, "spec", "accessModes") or ()))
