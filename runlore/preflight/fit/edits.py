"""Reads the objects that a change adds, edits or deletes: from commits, from YAML or from JSON.

A Secret's values are dropped here, before anything is sent or compared.
"""

import asyncio
import json
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from zlib import crc32

from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.kinds import qualified_kind
from runlore.kube.refs import Ref
from runlore.preflight.changes import changed_files, ends_of, file_at
from runlore.util.errors import InputError
from runlore.util.git import Git
from runlore.util.parsing import dig, dig_list, dig_map, dig_text, load_yaml_documents

CLUSTER_WIDE = ("Node", "PersistentVolume", "StorageClass", "Namespace")
COMPARED = {*objects.CONTROLLERS, *CLUSTER_WIDE, "Service", "Ingress", "ResourceQuota"}
COMPARED |= {"ConfigMap", "Secret", "PersistentVolumeClaim", "LimitRange", "NetworkPolicy"}
COMPARED |= {"HorizontalPodAutoscaler", "PodDisruptionBudget"}
# These are not read from the cluster, so they are known only from a change's manifests.
UNREAD = ("Secret", "Namespace")
# The kind that stands for a file which only Helm or Kustomize can turn into objects.
UNRENDERED = "Unrendered"
# The kind that stands for a ConfigMap which Kustomize makes.
GENERATED = "Generated"
# A large chart renders a few hundred.
MAX_EDITS = 2000

_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml")
_HELM_INPUT = re.compile(r"(?:^|/)(?:values[^/]*|Chart)\.ya?ml$")
_HAS_KIND = re.compile(r"(?m)^kind: ")


@dataclass(frozen=True, slots=True)
class Edit:
    """One object before and after a change. None means that it is not there, or was not given."""

    before: Object | None
    after: Object | None
    file: str = ""
    # It holds only some of the object's fields, as a Kustomize patch does.
    is_patch: bool = False

    @property
    def ref(self) -> Ref:
        """The object. Its namespace is empty if the manifest names none."""
        return objects.ref_of(self.after or self.before or {})

    def within(self, namespace: str) -> "Edit":
        """Return the edit in this namespace, unless it names its own."""
        if self.ref.kind in CLUSTER_WIDE:
            return self
        before, after = (item and _within(item, namespace) for item in (self.before, self.after))
        return replace(self, before=before, after=after)


def read_objects(text: str) -> list[Object]:
    """Return the Kubernetes objects in YAML or JSON. Raises InputError."""
    try:
        documents = load_yaml_documents(text)
    except InputError as error:  # the rest of the message may quote a Secret
        raise InputError(str(error).partition(":")[0]) from None
    items = [item for d in documents for item in dig_list(d, "items") or [d]]
    return [_cleaned(item) for item in items if _is_object(item)]


def read_rendered(text: str, *, may_be_empty: bool) -> list[Object]:
    """Return the objects that Helm or Kustomize has printed. Raises InputError."""
    found = read_objects(text)
    if not (found or (may_be_empty and not text.strip())):
        raise InputError("has no Kubernetes object with a `kind` and a `metadata.name`")
    if len(found) > MAX_EDITS:
        raise InputError(f"has more than {MAX_EDITS} objects; compare one application at a time")
    return found


def between(old: Sequence[Object], new: Sequence[Object], namespace: str = "") -> list[Edit]:
    """Return what differs between two sets of manifests. `namespace` is for those with none."""
    edits = [Edit(item, None) for item in old] + [Edit(None, item) for item in new]
    return _paired([edit.within(namespace) for edit in edits])


async def edits_in_range(git: Git, commits: str) -> list[Edit]:
    """Return the edits in the YAML files of a range of commits."""
    base, head = await ends_of(git, commits)
    files, edits = await changed_files(git, base, head), []
    manifests = [file for file in files if file.endswith((".yaml", ".yml"))]
    kustomizations: dict[str, Object] = {}
    for file in manifests[:MAX_EDITS]:
        old, new = await asyncio.gather(file_at(git, base, file), file_at(git, head, file))
        found = await asyncio.to_thread(_edits_in, file, old, new, files)
        folder = posixpath.dirname(file)
        if found and folder not in kustomizations:
            paths = [posixpath.join(folder, name) for name in _KUSTOMIZATIONS]
            texts = [await file_at(git, at, path) for at in (head, base) for path in paths]
            kustomizations[folder] = _kustomization(next(filter(None, texts), ""))
            edits += _generated(kustomizations[folder], folder)
        edits += [_kustomized(edit, kustomizations[folder]) for edit in found]
    edits = _paired(edits)
    if max(len(manifests), len(edits)) > MAX_EDITS:
        return [replace(_unrendered(f"more than {MAX_EDITS} manifests"), file="")]
    return edits


def read_edits(data: Any) -> list[Edit]:
    """Read the `manifests` of a change that is given as JSON. Raises InputError."""
    listed = dig(data, "manifests") or []
    example = '[{"before": null, "after": {"apiVersion": "v1", "kind": "Service", ...}}]'
    if not isinstance(listed, list) or len(listed) > MAX_EDITS:
        raise InputError(f"`manifests` must be a list of at most {MAX_EDITS}, such as {example}")
    edits = []
    for number, item in enumerate(listed):
        sides = [dig(item, "before"), dig(item, "after")]
        if not any(sides) or not all(side is None or _is_object(side) for side in sides):
            raise InputError(
                f"`manifests[{number}]` must have an object with a `kind` and a `metadata.name` "
                f"as its `before` or `after`, such as {example}"
            )
        before, after = (side and _cleaned(side) for side in sides)
        file, is_patch = dig_text(item, "file"), item.get("is_patch") is True
        edits += [Edit(before, None, file, is_patch), Edit(None, after, file, is_patch)]
    return _paired([edit for edit in edits if edit.before or edit.after])


def _edits_in(file: str, old: str, new: str, files: Sequence[str]) -> list[Edit]:
    """Return each object of a file's old version as deleted, and each of its new one as added."""
    if posixpath.basename(file) in _KUSTOMIZATIONS:
        is_same = _besides_known(old, file, files) == _besides_known(new, file, files)
        return [] if is_same else [_unrendered(file)]
    is_template = "templates" in file.split("/") and "{{" in old + new
    if is_template or _HELM_INPUT.search(file):
        return [_unrendered(file)]
    try:
        edits = [Edit(item, None, file) for item in read_objects(old)]
        return edits + [Edit(None, item, file) for item in read_objects(new)]
    except InputError:
        return [_unrendered(file)] if _HAS_KIND.search(old + "\n" + new) else []


def _paired(halves: list[Edit]) -> list[Edit]:
    """Join each deletion to the addition of the same object, and drop what stays the same.

    One in the same file is preferred, since a base and its overlays all have the same object. An
    unchanged Secret or Namespace is kept, since nothing else tells of it.
    """
    deleted: dict[Ref, list[Edit]] = {}
    for half in halves:
        if not half.after:
            deleted.setdefault(half.ref, []).append(half)
    added = [half for half in halves if half.after]
    added.sort(key=lambda new: all(old.file != new.file for old in deleted.get(new.ref, ())))
    edits = []
    for new in added:
        olds = deleted.get(new.ref, [])
        olds.sort(key=lambda old: old.file == new.file)
        edits.append(replace(new, before=olds.pop().before) if olds else new)
    edits += [old for olds in deleted.values() for old in olds]
    if all(edit.before == edit.after for edit in edits):
        return []
    return [edit for edit in edits if edit.before != edit.after or edit.ref.kind in UNREAD]


def _is_object(item: Any) -> bool:
    return bool(dig_text(item, "kind") and _name_of(item))


def _name_of(item: Any) -> str:
    """Return an object's name, or the start of one that is generated, as for a deploy's hook."""
    return dig_text(item, "metadata", "name") or dig_text(item, "metadata", "generateName")


def _cleaned(item: Object) -> Object:
    """Return an object as JSON data, with only a Secret's keys, and nothing that is not used."""
    kind = qualified_kind(dig_text(item, "kind"), dig_text(item, "apiVersion"))
    namespace = "" if kind in CLUSTER_WIDE else dig_text(item, "metadata", "namespace")
    metadata = {"name": _name_of(item), "namespace": namespace}
    bare: Object = {"kind": kind, "metadata": metadata}
    if kind == "Secret":
        keys = (*dig_map(item, "data"), *dig_map(item, "stringData"))
        return bare | {"data": dict.fromkeys(map(str, keys), "")}
    kept = item | bare
    kept["metadata"] = dig_map(item, "metadata") | metadata
    kept.pop("status", None)
    plain: Object = json.loads(json.dumps(kept, default=str, skipkeys=True))
    if kind in COMPARED:
        return plain
    # Its content is not needed, only whether that has changed.
    return bare | {"checksum": crc32(json.dumps(plain, sort_keys=True).encode())}


def _within(item: Object, namespace: str) -> Object:
    metadata = dig_map(item, "metadata")
    return item | {"metadata": metadata | {"namespace": metadata.get("namespace") or namespace}}


def _unrendered(file: str) -> Edit:
    return Edit(None, {"kind": UNRENDERED, "metadata": {"name": file}}, file)


def _kustomization(text: str) -> Object:
    try:
        return next((d for d in load_yaml_documents(text) if isinstance(d, dict)), {})
    except InputError:
        return {}


def _besides_known(text: str, file: str, files: Sequence[str]) -> Object:
    """Return a kustomization without its images, or the resources that are read as changed."""
    written, folder = _kustomization(text), posixpath.dirname(file)
    listed = written.get("resources")
    names = listed if isinstance(listed, list) else []
    others = {posixpath.normpath(posixpath.join(folder, str(n))) for n in names}.difference(files)
    return written | {"resources": others, "images": None, "apiVersion": None, "kind": None}


def _generated(kustomization: Object, folder: str) -> list[Edit]:
    """Return a stand-in for each ConfigMap that Kustomize makes, under a name of its own."""
    names = (dig_text(g, "name") for g in dig_list(kustomization, "configMapGenerator"))
    return [Edit(None, {"kind": GENERATED, "metadata": {"name": n}}, folder) for n in names if n]


def _kustomized(edit: Edit, kustomization: Object) -> Edit:
    """Return an edit with what the kustomization beside it says: its namespace, and its role."""
    patches = json.dumps([v for k, v in kustomization.items() if "patches" in str(k)], default=str)
    name = re.escape(posixpath.basename(edit.file))
    is_patch = bool(re.search(rf'["/]{name}"', patches))
    return replace(edit.within(dig_text(kustomization, "namespace")), is_patch=is_patch)
