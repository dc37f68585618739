"""The cluster as it would be once a change is applied and its pods are running.

Only what the change alters is laid over the live object. So whatever Kustomize, a webhook or an
autoscaler has added there stays.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from runlore.kube import objects
from runlore.kube.cluster import MAX_ITEMS, Cluster, Listing, Object
from runlore.kube.kinds import qualified_kind
from runlore.kube.objects import Inventory
from runlore.kube.refs import Ref
from runlore.kube.snapshot import SnapshotCluster
from runlore.preflight.fit.edits import COMPARED, Edit
from runlore.preflight.fit.limit_ranges import with_defaults
from runlore.util.errors import UnavailableError
from runlore.util.parsing import dig, dig_int, dig_list, dig_map, dig_text

Objects = list[Object]

# Nothing is found missing for want of these, so the rest is compared if they cannot be read.
DISPENSABLE = {*objects.CONTROLLERS, "ReplicaSet", "Ingress", "ResourceQuota", "LimitRange"}
DISPENSABLE |= {"HorizontalPodAutoscaler", "PodDisruptionBudget", "NetworkPolicy"}
NOT_SAVED = "a snapshot holds only the ConfigMaps that are in use"

# The lists that Kubernetes merges item by item.
_MERGED_LISTS = ("containers", "initContainers", "env", "volumes", "volumeMounts", "ports")
# A manifest that leaves these out keeps what the cluster has filled in.
_FILLED_IN = ("replicas", "clusterIP", "volumeName", "storageClassName", "claimRef")
_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
_REPLICATED = ("Deployment", "StatefulSet")
_CLAIM = "PersistentVolumeClaim"
_READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


class Reader:
    """Reads each thing from the cluster once, so that both plans see the same cluster."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        # The kinds that could not be listed in a namespace, or in all for no text, and why.
        self.unlisted: dict[tuple[str, str], str] = {}
        self._answers: dict[Ref, Any] = {}

    async def list(self, kind: str, namespace: str = "") -> list[Object]:
        """Return all the objects of a kind. Raises UnavailableError."""
        try:
            listing: Listing = await self._once(Ref(kind, "", namespace))
            if listing.cut:
                raise UnavailableError(f"there are more than {MAX_ITEMS}")
        except UnavailableError as error:
            self.unlisted[kind, namespace] = str(error)
            raise
        return listing.items

    async def get(self, ref: Ref) -> Object | None:
        """Return one object, or None if it does not exist. Raises UnavailableError."""
        if ref.kind == "Secret":
            raise UnavailableError("RunLore reads no Secret")
        if ref.kind == "ConfigMap":  # these may not be listed
            found: Object | None = await self._once(ref)
            return found
        listed = await self.list(ref.kind, ref.namespace)
        return next((item for item in listed if objects.name_of(item) == ref.name), None)

    async def may_have_left_out(self, ref: Ref) -> bool:
        """Return whether an object that was not found may exist all the same."""
        if not (ref.kind == "ConfigMap" and isinstance(self.cluster, SnapshotCluster)):
            return False
        for kind in objects.CONTROLLERS:
            with suppress(UnavailableError):
                templates = map(objects.pod_template, await self.list(kind, ref.namespace))
                if any(ref.name in objects.config_maps_of(template) for template in templates):
                    return False
        return True

    async def _once(self, ref: Ref) -> Any:
        if ref not in self._answers:
            try:
                if ref.name:
                    self._answers[ref] = await self.cluster.get(ref.kind, ref.name, ref.namespace)
                else:
                    self._answers[ref] = await self.cluster.list(ref.kind, ref.namespace)
            except UnavailableError as error:
                self._answers[ref] = error
        if isinstance(self._answers[ref], UnavailableError):
            raise self._answers[ref]
        return self._answers[ref]


class Plan:
    """A `Cluster` in which some objects are replaced, and those that are None are gone.

    Every pod in it is ready, so that a fault of today hides no misfit.
    """

    def __init__(self, reader: Reader, replaced: Mapping[Ref, Object | None]) -> None:
        self.replaced = replaced
        self._reader = reader
        live = reader.cluster
        self.now, self.logs, self.watch = live.now, live.logs, live.watch
        self.problems, self.close = live.problems, live.close

    async def list(self, kind: str, namespace: str = "", **_: object) -> Listing:
        if kind not in (*COMPARED, "Pod", "ReplicaSet"):
            return Listing([])
        if kind == "Pod":
            return Listing(await self._pods(namespace))
        items = await self._laid_over(kind, namespace)
        if kind == _CLAIM:
            known = set(map(objects.name_of, items))
            made = (c for s in await self._laid_over("StatefulSet", namespace) for c in _claims(s))
            items += [claim for claim in made if objects.name_of(claim) not in known]
            items = [claim if "status" in claim else await self._new(claim) for claim in items]
        return Listing(items)

    async def get(self, kind: str, name: str, namespace: str = "") -> Object | None:
        ref = Ref(kind, name, namespace)
        return self.replaced[ref] if ref in self.replaced else await self._reader.get(ref)

    async def needed(self, ref: Ref) -> Object | None:
        """Return an object, or None only if it surely does not exist. Raises UnavailableError."""
        item = await self.get(ref.kind, ref.name, ref.namespace)
        if not (item or ref in self.replaced) and await self._reader.may_have_left_out(ref):
            raise UnavailableError(NOT_SAVED)
        return item

    def could_list(self, kind: str, namespace: str) -> bool:
        """Return whether a kind was read, if it was asked for. Some are done without."""
        return (kind, namespace) not in self._reader.unlisted

    async def custom_kinds(self, *, namespaced: bool = True) -> tuple[str, ...]:
        return ()

    async def _laid_over(self, kind: str, namespace: str) -> Objects:
        live = await self._live(kind, namespace)
        kept = [item for item in live if objects.ref_of(item) not in self.replaced]
        here = (r for r in self.replaced if r.kind == kind and namespace in ("", r.namespace))
        items = kept + [item for item in map(self.replaced.get, here) if item]
        if kind not in _REPLICATED:
            return items
        autoscalers = await self._laid_over("HorizontalPodAutoscaler", namespace)
        least = {target_of(hpa): dig_int(hpa, "spec", "minReplicas") for hpa in autoscalers}
        return [_scaled_up(item, least.get(objects.ref_of(item), 0)) for item in items]

    async def _live(self, kind: str, namespace: str) -> Objects:
        try:
            return await self._reader.list(kind, namespace)
        except UnavailableError:
            if kind not in DISPENSABLE:
                raise
            return []

    async def _new(self, claim: Object) -> Object:
        """Return a claim as the API server would create it."""
        spec = dig_map(claim, "spec")
        if "storageClassName" not in spec:
            for storage_class in await self._laid_over("StorageClass", ""):
                if dig_text(storage_class, "metadata", "annotations", _DEFAULT_CLASS) == "true":
                    spec = spec | {"storageClassName": objects.name_of(storage_class)}
        phase = "Bound" if spec.get("volumeName") else "Pending"
        return claim | {"spec": spec, "status": {"phase": phase}}

    async def _pods(self, namespace: str) -> Objects:
        live, planned = Inventory(namespace), []
        for kind in ("Pod", "ReplicaSet", *objects.CONTROLLERS):
            live.add(await self._live(kind, namespace))
        for kind in objects.CONTROLLERS:
            planned += await self._laid_over(kind, namespace)
        ranges = await self._laid_over("LimitRange", namespace)
        return await asyncio.to_thread(self._pods_from, live, planned, ranges)

    def _pods_from(self, live: Inventory, workloads: Objects, ranges: Objects) -> Objects:
        pods: dict[Ref, Objects] = {}
        for owner, own in live.pods_by_owner.items():
            today = live.find(owner)
            planned = self.replaced.get(owner, today)
            if planned or owner not in self.replaced:
                # With defaults on both sides, a pod keeps the resources that it was admitted with.
                old = with_defaults(objects.pod_template(today), ranges)
                new = with_defaults(objects.pod_template(planned), ranges)
                pods[owner] = [merged(pod, old, new) for pod in own if runs(pod)]
        for workload in workloads:
            ref = objects.ref_of(workload)
            if dig(workload, "spec", "replicas") == 0:
                pods[ref] = []
            elif not pods.get(ref) and (ref.kind in _REPLICATED or not live.find(ref)):
                pods[ref] = [_pod_of(workload)]
        every = (pod for own in pods.values() for pod in own)
        return [with_defaults(pod, ranges) | {"status": _ready(pod)} for pod in every]


def applied(edit: Edit, live: Object | None) -> Object | None:
    """Return an object as an edit leaves it, or None if it deletes it."""
    if edit.after is None:
        return None
    if live is None:
        item = edit.after
        if edit.ref.kind == "PersistentVolume":
            item = item | {"status": {"phase": "Available"}}
    elif edit.before or is_partial(edit):
        item = merged(live, edit.before or {}, edit.after)
    else:  # with no earlier manifest to tell them apart, it replaces all that was declared
        spec = {key: v for key, v in dig_map(live, "spec").items() if key not in _FILLED_IN}
        declared = {key: live[key] for key in ("data", "binaryData") if key in live}
        item = merged(live, declared | {"spec": spec}, edit.after)
    if edit.ref.kind in _REPLICATED and not isinstance(dig(item, "spec", "replicas"), int):
        item = item | {"spec": dig_map(item, "spec") | {"replicas": 1}}
    return item


def is_partial(edit: Edit) -> bool:
    """Return whether a manifest is too little to be the whole object."""
    item = edit.after or edit.before
    if edit.ref.kind in objects.CONTROLLERS:
        containers = objects.containers_of(objects.pod_template(item))
        lacks_selector = "Job" not in edit.ref.kind and not dig(item, "spec", "selector")
        return edit.is_patch or lacks_selector or not containers
    return edit.is_patch or edit.ref.kind == "Node"


def merged(live: Any, old: Any, new: Any, field: str = "") -> Any:
    """Return `live` with the difference between `old` and `new` made to it."""
    if field in _MERGED_LISTS and isinstance(live, list) and isinstance(new, list):
        return list(merged(_by_key(live), _by_key(old), _by_key(new)).values())
    if not (isinstance(live, dict) and isinstance(new, dict)):
        return new
    old = old if isinstance(old, dict) else {}
    result = {key: value for key, value in live.items() if key in new or key not in old}
    for key, value in new.items():
        if value is None or dig(value, "$patch") == "delete":
            result.pop(key, None)
        elif value != old.get(key):
            result[key] = merged(live.get(key), old.get(key), value, key)
    return result


def alters(live: Any, declared: Any, field: str = "") -> bool:
    """Return whether a manifest states anything that the live object does not have.

    The API server fills in defaults, drops what is empty or false, and respells quantities.
    """
    if isinstance(declared, dict) and field in ("requests", "limits"):
        return any(
            objects.quantity(amount) != objects.quantity(dig(live, resource))
            for resource, amount in declared.items()
        )
    if isinstance(declared, dict):
        return any(alters(dig(live, key), value, key) for key, value in declared.items())
    if isinstance(declared, list) and isinstance(live, list):
        if field in _MERGED_LISTS:
            return alters(_by_key(live), _by_key(declared))
        return len(live) != len(declared) or any(map(alters, live, declared))
    return bool(live or declared) and live != declared


def runs(pod: Object) -> bool:
    """Return whether a pod has neither finished nor been deleted."""
    has_ended = dig_text(pod, "status", "phase") in ("Succeeded", "Failed")
    return not (has_ended or dig_text(pod, "metadata", "deletionTimestamp"))


def target_of(autoscaler: Object) -> Ref:
    """Return the workload that a HorizontalPodAutoscaler scales."""
    target = dig_map(autoscaler, "spec", "scaleTargetRef")
    kind = qualified_kind(dig_text(target, "kind"), dig_text(target, "apiVersion"))
    return Ref(kind, dig_text(target, "name"), objects.ref_of(autoscaler).namespace)


def _scaled_up(workload: Object, least: int) -> Object:
    """Return a workload with its autoscaler's fewest replicas. One at zero is left alone."""
    if 0 < dig_int(workload, "spec", "replicas") < least:
        return workload | {"spec": workload["spec"] | {"replicas": least}}
    return workload


def _by_key(items: Any) -> dict[str, Object]:
    def key(item: Object) -> str:
        port = dig_text(item, "port") or dig_text(item, "containerPort")
        if port:
            return f"{port}/{dig_text(item, 'protocol') or 'TCP'}"
        return dig_text(item, "mountPath") or dig_text(item, "name")

    return {key(item): item for item in dig_list({"items": items}, "items")}


def _ready(pod: Object) -> Object:
    return dig_map(pod, "status") if objects.is_ready(pod) else _READY


def _pod_of(workload: Object) -> Object:
    ref, template = objects.ref_of(workload), objects.pod_template(workload)
    metadata = {
        "name": f"{ref.kind}/{ref.name}",
        "namespace": ref.namespace,
        "labels": dig_map(template, "metadata", "labels"),
        "ownerReferences": [{"kind": ref.kind, "name": ref.name}],
    }
    return {"kind": "Pod", "metadata": metadata, "spec": dig_map(template, "spec")}


def _claims(stateful_set: Object) -> Objects:
    """Return the claims that a StatefulSet makes for its replicas."""
    ref, claims = objects.ref_of(stateful_set), []
    for template in dig_list(stateful_set, "spec", "volumeClaimTemplates"):
        for number in range(min(dig_int(stateful_set, "spec", "replicas"), MAX_ITEMS)):
            name = f"{objects.name_of(template)}-{ref.name}-{number}"
            metadata = {"name": name, "namespace": ref.namespace}
            claims.append({"kind": _CLAIM, "metadata": metadata, "spec": dig_map(template, "spec")})
    return claims
