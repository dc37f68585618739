"""Saves a redacted snapshot of the cluster, which `kube.snapshot` can read in its place.

The layout is that of `kubectl cluster-info dump`, plus the kinds and previous logs that it lacks.
"""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from runlore.evidence.logs.records import MAX_LINE_CHARS
from runlore.kube import objects
from runlore.kube import snapshot as files
from runlore.kube.cluster import Cluster, Object
from runlore.kube.kinds import BUILT_IN, QUALIFIED
from runlore.kube.parsing import drop_managed_fields
from runlore.util.errors import InputError, UnavailableError
from runlore.util.parsing import dig_map, dig_text
from runlore.util.redaction import (
    KnownSecrets,
    learn_secrets,
    learn_secrets_of_pod,
    redact,
    redact_data,
    remembering,
    without_private_keys,
)

_CONCURRENT_READS = 8
# It repeats the whole object inside one string, where secrets are harder to recognise.
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@dataclass(slots=True)
class Saved:
    """How much a snapshot holds, and what could not be read."""

    objects: int = 0
    logs: int = 0
    series: int = 0
    traces: int = 0
    gaps: list[str] = field(default_factory=list)


def sanitised(item: Object) -> Object:
    """Return an object without secrets, and without bulky fields that nobody reads."""
    clean: Object = redact_data(item)
    drop_managed_fields(clean, dig_text(clean, "kind"))
    if "binaryData" in clean:  # a ConfigMap's keystore, say, which cannot be redacted
        clean["binaryData"] = dict.fromkeys(dig_map(clean, "binaryData"), "")
    dig_map(clean, "metadata", "annotations").pop(_LAST_APPLIED, None)
    dig_map(clean, "status").pop("images", None)  # a node's image cache, most of its size
    return clean


async def save_cluster(cluster: Cluster, root: Path, namespaces: Sequence[str]) -> Saved:
    """Save these namespaces, and the objects without a namespace, under `root`."""
    await cluster.now()
    export = _Export(cluster, root)
    for namespace in namespaces:
        await export.namespace(namespace)
    for kind, api in BUILT_IN.items():
        if not api.namespaced:
            await export.listing(kind, "", f"{api.plural}.json")
    await export.listing("Event", "", "node-events.json", {"involvedObject.kind": "Node"})
    await export.gitops_and_cluster_resources()
    return export.saved


class _Export:
    def __init__(self, cluster: Cluster, root: Path) -> None:
        self.saved = Saved()
        self._cluster = cluster
        self._root = root
        self._reads = asyncio.Semaphore(_CONCURRENT_READS)

    async def namespace(self, namespace: str) -> None:
        inventory = objects.Inventory(namespace)
        await inventory.load(self._cluster, ("Pod", *objects.CONTROLLERS))
        if "Pod" in inventory.unreadable:
            reason = inventory.unreadable["Pod"]
            raise UnavailableError(f"cannot read the pods in {namespace}: {reason}")
        pods = inventory.items("Pod")
        templates = [objects.pod_template(workload) for workload in inventory.workloads()]
        kinds = {kind: api.plural for kind, api in BUILT_IN.items() if api.namespaced}
        del kinds["ConfigMap"]
        try:
            kinds |= {kind: kind.lower() for kind in await self._cluster.custom_kinds()}
        except UnavailableError as error:
            self.saved.gaps.append(f"custom resources: {error}")
        await asyncio.gather(
            *(self.listing(kind, namespace, f"{name}.json") for kind, name in kinds.items()),
            self._config_maps(namespace, pods + templates),
            *(self._logs(pod, previous=False) for pod in pods),
            *(self._logs(pod, previous=True) for pod in pods),
        )

    async def gitops_and_cluster_resources(self) -> None:
        """Save what may manage a namespace, or write its Secrets, from outside it."""
        try:
            kinds = [
                kind for kind in await self._cluster.custom_kinds() if kind in QUALIFIED.values()
            ]
            kinds += await self._cluster.custom_kinds(namespaced=False)
        except UnavailableError:
            return  # each namespace has reported it
        await asyncio.gather(*(self.listing(kind, "", f"{kind.lower()}.json") for kind in kinds))

    async def listing(
        self, kind: str, namespace: str, name: str, fields: dict[str, str] | None = None
    ) -> None:
        try:
            async with self._reads:
                listing = await self._cluster.list(kind, namespace, fields=fields)
        except UnavailableError as error:
            self.saved.gaps.append(f"{kind}: {error}")
            return
        if listing.cut:
            self.saved.gaps.append(f"{kind}: cut at {len(listing.items)} objects")
        if listing.items or kind in BUILT_IN:
            await self._save(kind, listing.items, self._root / namespace / name)

    async def _config_maps(self, namespace: str, users: list[Object]) -> None:
        """Save the ConfigMaps that these pods and templates use, and no other."""

        async def get(name: str) -> Object | None:
            async with self._reads:
                return await self._cluster.get("ConfigMap", name, namespace)

        names = sorted({name for user in users for name in objects.config_maps_of(user)})
        try:
            found = await asyncio.gather(*map(get, names))
        except UnavailableError as error:
            self.saved.gaps.append(f"ConfigMap: {error}")
            return
        path = self._root / namespace / "configmaps.json"
        await self._save("ConfigMap", [item for item in found if item], path)

    async def _save(self, kind: str, items: list[Object], path: Path) -> None:
        self.saved.objects += len(items)
        text = await asyncio.to_thread(_as_list, kind, items)
        await asyncio.to_thread(write_file, path, text)

    async def _logs(self, pod: Object, *, previous: bool) -> None:
        ref = objects.ref_of(pod)
        sections = []
        for status in objects.container_statuses(pod):
            container = dig_text(status, "name")
            if previous and not dig_map(status, "lastState"):
                continue
            try:
                async with self._reads:
                    log = await self._cluster.logs(
                        ref.namespace, ref.name, container, previous=previous
                    )
                text = await asyncio.to_thread(_redact_log, log, pod)
                self.saved.logs += 1
            except UnavailableError as error:
                text = f"{files.LOG_ERROR}{redact(str(error))}\n"
            sections.append(files.log_section(ref.namespace, ref.name, container, text))
        if sections:
            name = files.PREVIOUS_LOG_FILE if previous else files.LOG_FILE
            path = self._root / ref.namespace / ref.name / name
            await asyncio.to_thread(write_file, path, "".join(sections))


def _as_list(kind: str, items: list[Object]) -> str:
    listed = {"kind": f"{kind.partition('.')[0]}List", "items": list(map(sanitised, items))}
    return json.dumps(listed, indent=1) + "\n"


def _redact_log(log: str, pod: Object) -> str:
    log = without_private_keys(log)
    with remembering(KnownSecrets()):
        learn_secrets_of_pod(pod)
        learn_secrets(log)
        return "".join(f"{redact(line, MAX_LINE_CHARS)}\n" for line in log.splitlines())


def write_file(path: Path, text: str) -> None:
    """Write one of a snapshot's files, or raise InputError."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error
