"""Finds the namespace of a manifest that names none, and the namespaces that a change reaches."""

import asyncio
import json
import posixpath
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress

from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.refs import Ref
from runlore.preflight.fit.edits import CLUSTER_WIDE, Edit
from runlore.preflight.fit.plan import Reader
from runlore.preflight.fit.references import needs_of
from runlore.util.errors import UnavailableError


async def placed(reader: Reader, edits: Sequence[Edit]) -> list[Edit]:
    """Return the edits, with a namespace for those of a folder whose objects are all in one."""
    homeless = [e for e in edits if not (e.ref.namespace or e.ref.kind in CLUSTER_WIDE)]
    if not homeless:
        return list(edits)
    items = await _everywhere(reader, (*objects.CONTROLLERS, "Service", "Ingress"))
    homes = await asyncio.to_thread(_homes, items)
    candidates: dict[str, set[str]] = {}
    for edit in homeless:
        found, folder = homes.get(edit.ref), posixpath.dirname(edit.file)
        if found:
            candidates[folder] = candidates.get(folder, found) & found
    sure = {folder: min(names) for folder, names in candidates.items() if len(names) == 1}
    return [edit.within(sure.get(posixpath.dirname(edit.file), "")) for edit in edits]


async def namespaces_to_compare(reader: Reader, changed: Collection[Ref]) -> list[str]:
    """Return the namespaces that change, and then those whose workloads name one of them."""
    homes = {ref.name if ref.kind == "Namespace" else ref.namespace for ref in changed}
    own, is_cluster_wide = sorted(homes - {""}), "" in homes
    items = await _everywhere(reader, objects.CONTROLLERS) if changed else []

    def is_reached(workload: Object) -> bool:
        text = json.dumps(objects.containers_of(objects.pod_template(workload)), default=str)
        return is_cluster_wide or any(f".{namespace}" in text for namespace in own)

    reached = await asyncio.to_thread(list, filter(is_reached, items))
    others = {objects.ref_of(workload).namespace for workload in reached}.difference(own)
    return own + sorted(others)


async def _everywhere(reader: Reader, kinds: Sequence[str]) -> list[Object]:
    items = []
    for kind in kinds:
        with suppress(UnavailableError):  # the reader has noted it
            items += await reader.list(kind)
    return items


def _homes(items: list[Object]) -> dict[Ref, set[str]]:
    """Return the namespaces that have or need an object, by its kind and name."""
    homes = defaultdict(set)
    for item in items:
        ref = objects.ref_of(item)
        for each in (ref, *(needed for needed, _ in needs_of(objects.pod_template(item), ""))):
            homes[Ref(each.kind, each.name)].add(ref.namespace)
    return homes
