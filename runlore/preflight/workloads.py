"""The images, charts and services that YAML and its place in a repository name."""

import re
from collections.abc import Iterator
from typing import Any

from runlore.domain.documents import dig_list, dig_map, dig_text, load_yaml_documents
from runlore.domain.errors import InputError
from runlore.domain.refs import WORKLOAD_KINDS

# A name, and a version as it is written.
Pin = tuple[str, str]

_SERVICE_KINDS = WORKLOAD_KINDS | {"HelmRelease", "Application"}
# A service's folder is the first under one of these that is not a stage or a layer.
_HOMES = frozenset({"services", "apps", "applications", "charts", "cmd", "packages", "workloads"})
_LAYERS = re.compile(r"bases?|overlays?|envs?|prod(?:uction)?|stag(?:e|ing)|dev|test|common|shared")
# YAML reads `1.10` as the number 1.1, so such a value is quoted first.
_BARE_NUMBER = re.compile(r"(?<=: )(\d+\.\d+)(?=[ \t\r]*(?:$|[,}]| #))", re.MULTILINE)
_IMAGE_LINE = re.compile(r"""(?m)^[ -]*image: *["']?(\w[\w./:@-]*)["']?\s*$""")


def image(reference: str, tag: str = "") -> Pin:
    """By its last name, so that a mirror's copy is the same image."""
    place, _, digest = reference.partition("@")
    name, _, own_tag = place.rpartition("/")[2].partition(":")
    return name if "{" not in name else "", tag or own_tag or digest.rpartition(":")[2][:12]


def pins_in_yaml(text: str) -> Iterator[Pin]:
    documents = _documents(text)
    if not documents:  # such as a Helm template
        yield from map(image, _IMAGE_LINE.findall(text))
    for document in documents:
        yield from _pins(document, dig_text(document, "metadata", "name"))


def services_of(path: str, before: str = "", after: str = "") -> list[str]:
    """The workloads that differ between the file's versions, or else the folder that it is in."""
    if path.endswith((".yaml", ".yml")):
        old, new = _documents(before), _documents(after)
        changed = [d for d in old if d not in new] + [d for d in new if d not in old]
        workloads = (d for d in changed if dig_text(d, "kind") in _SERVICE_KINDS)
        names = {dig_text(d, "metadata", "name") for d in workloads}
        if named := sorted(name for name in names if name and "{" not in name):  # no template
            return named
    folders = path.split("/")[:-1]
    home = next((n for n, folder in enumerate(folders) if folder in _HOMES), len(folders))
    return [f for f in folders[home:] if f not in _HOMES and not _LAYERS.fullmatch(f)][:1]


def _documents(text: str) -> list[Any]:
    try:
        return load_yaml_documents(_BARE_NUMBER.sub(r'"\1"', text))
    except InputError:
        return []


def _pins(node: Any, owner: str) -> Iterator[Pin]:
    """`owner` names an image that is given only by its tag."""
    if isinstance(node, list):
        for item in node:
            yield from _pins(item, owner)
    elif isinstance(node, dict):
        yield from _own_pins(node, owner)
        for key, value in node.items():
            is_wrapper = key in ("image", "spec", "values", "ref", "global")
            yield from _pins(value, owner if is_wrapper else str(key))


def _own_pins(node: dict[Any, Any], owner: str) -> Iterator[Pin]:
    def first(*keys: str) -> str:
        return next(filter(None, (dig_text(node, key) for key in keys)), "")

    if tag := first("tag", "newTag", "imageTag", "digest"):
        yield image(first("newName", "repository", "image", "name") or owner or "image", tag)
    elif first("image"):
        yield image(first("image"))
    # A HelmRelease's chart, an Application's, and those of a Chart.yaml or a kustomization.
    if first("chart") and (version := first("version", "targetRevision")):
        yield first("chart").rpartition("/")[2], version
    for chart in (*dig_list(node, "dependencies"), *dig_list(node, "helmCharts")):
        yield dig_text(chart, "name"), dig_text(chart, "version")
    if first("appVersion") and not dig_map(node, "metadata"):
        yield first("name"), first("appVersion")
