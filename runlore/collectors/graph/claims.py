"""Compares a pod's claims with the volumes and the storage classes that exist."""

from collections.abc import Iterator

from runlore.collectors.graph.graph import Graph
from runlore.collectors.graph.quotas import full_quota, new_storage_quota
from runlore.evidence.chain import Chain, Finding, FindingType
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.objects import Inventory, format_labels
from runlore.kube.refs import Ref
from runlore.util.parsing import dig, dig_map, dig_text

_NO_PROVISIONER = "kubernetes.io/no-provisioner"
_MAX_CLASSES = 5


async def claim_misfit(graph: Graph, inventory: Inventory, pod: Object) -> Chain:
    """Return why one of a pod's claims is missing, or fits no volume."""
    if "PersistentVolumeClaim" in inventory.unreadable:
        return []
    for name in objects.claims_of(pod):
        ref = Ref("PersistentVolumeClaim", name, inventory.namespace)
        claim = inventory.find(ref)
        if claim is None:
            missing = Finding(FindingType.CLAIM, ref, "does not exist")
            counts = ("persistentvolumeclaims", "count/persistentvolumeclaims", "requests.storage")
            quota = full_quota(inventory, *counts) or new_storage_quota(inventory, pod)
            return [quota, missing] if quota else [missing]
        is_pending = dig(claim, "status", "phase") == "Pending"
        misfit = await volume_misfit(graph, claim) if is_pending else None
        if misfit:
            return [misfit]
    return []


async def volume_misfit(graph: Graph, claim: Object, *, is_planned: bool = False) -> Finding | None:
    """Return why a claim that is not bound fits no volume."""
    misfit = await _why_unbound(graph, claim, is_planned)
    if misfit is None:
        return None
    asked, there_is = misfit
    return Finding(
        FindingType.CLAIM,
        objects.ref_of(claim),
        f"asks for {asked}, {there_is}",
        since=objects.created_at(claim),
        keys=(f"asks for {asked}",),
        values=(asked.split()[-1],),
    )


async def _why_unbound(graph: Graph, claim: Object, is_planned: bool) -> tuple[str, str] | None:
    """Return what a claim asks for, and what there is instead.

    Returns None if a provisioner is to make the volume, since its events then give the reason.
    """
    annotations = dig_map(claim, "metadata", "annotations")
    if any(key.endswith("/storage-provisioner") for key in annotations):
        return None
    wanted = _class_of(claim)
    volumes = await graph.objects_of("PersistentVolume")
    if wanted:
        classes = await graph.objects_of("StorageClass")
        if classes is None and is_planned:
            return None  # the class may have a provisioner
        storage_class = next((c for c in classes or () if objects.name_of(c) == wanted), None)
        if storage_class and storage_class.get("provisioner") != _NO_PROVISIONER:
            return None
        has_volume = any(_class_of(volume) == wanted for volume in volumes or ())
        if classes is not None and not storage_class and not has_volume:
            names = ", ".join(map(objects.name_of, classes[:_MAX_CLASSES])) or "none"
            return f"the storage class {wanted}", f"which does not exist; there are: {names}"
    free = [v for v in volumes or () if dig(v, "status", "phase") == "Available"]
    if free:
        return _misfit_with_nearest(claim, free)
    if is_planned and volumes is not None:  # for a claim that exists, an event says this
        return f"the storage class {wanted or 'none'}", "and no volume is free"
    return None


def _misfit_with_nearest(claim: Object, free: list[Object]) -> tuple[str, str] | None:
    """Return how a claim differs from the free volume that fits it best, if it does."""

    def distance(volume: Object) -> tuple[bool, int]:
        return _class_of(volume) != _class_of(claim), len(list(_differences(claim, volume)))

    nearest = min(free, key=distance)
    differences = list(_differences(claim, nearest))
    if not differences:
        return None
    asked, offered = (" and ".join(side) for side in zip(*differences, strict=True))
    return asked, f"and the nearest free volume, {objects.name_of(nearest)}, has {offered}"


def _class_of(claim_or_volume: Object) -> str:
    return dig_text(claim_or_volume, "spec", "storageClassName")


def _differences(claim: Object, volume: Object) -> Iterator[tuple[str, str]]:
    """Yield what the claim asks for and what the volume has, wherever they do not fit."""
    wants, has = dig_map(claim, "spec"), dig_map(volume, "spec")
    wanted_class, its_class = _class_of(claim), _class_of(volume)
    if wanted_class != its_class:
        yield f"the storage class {wanted_class or 'none'}", f"the class {its_class or 'none'}"
    size = dig_text(wants, "resources", "requests", "storage")
    capacity = dig_text(has, "capacity", "storage")
    if objects.quantity(size) > objects.quantity(capacity):
        yield f"a size of {size}", f"a capacity of {capacity}"
    wanted_access = [str(mode) for mode in wants.get("accessModes") or ()]
    its_access = [str(mode) for mode in has.get("accessModes") or ()]
    if not set(wanted_access) <= set(its_access):
        yield f"the access mode {', '.join(wanted_access)}", ", ".join(its_access)
    wanted_mode = dig_text(wants, "volumeMode") or "Filesystem"
    its_mode = dig_text(has, "volumeMode") or "Filesystem"
    if wanted_mode != its_mode:
        yield f"the volume mode {wanted_mode}", its_mode
    selector = dig_map(wants, "selector")
    if selector and not objects.selects(selector, volume):
        labels = format_labels(dig_map(volume, "metadata", "labels")) or "no labels"
        yield f"the selector {objects.format_selector(selector)}", labels
