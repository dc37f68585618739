"""Decides whether an entry's `resource` covers a Kubernetes object, and how narrowly.

Recall prefers the narrowest entry: one for `shop/cart` wins over one for `shop/*`.
"""

import re
from enum import IntEnum
from fnmatch import fnmatchcase

from runlore.evidence.model import Observation
from runlore.kube.refs import KIND_ALIASES, RULE, Ref


class Reach(IntEnum):
    """How narrowly a resource names an object. A greater value is narrower."""

    NONE = 0
    EVERYTHING = 1  # `*`, or no resource
    CLASS = 2  # `shop/*`, `node://*`, or an alert that any workload can have
    FAMILY = 3  # `node://ip-*`: one object and its successors
    EXACT = 4


def normalise(resource: str) -> str:
    """Return a resource in lower case, with the aliases of its kind resolved."""
    scheme, found, rest = resource.lower().partition("://")
    if found and scheme in ("http", "https"):  # OKF's own use of the key: a link, and no scope
        return "*"
    if found and scheme in ("k8s", "kubernetes"):
        return rest
    return f"{KIND_ALIASES.get(scheme, scheme)}{found}{rest}" or "*"


def is_pattern(resource: str) -> bool:
    """Return whether a resource has a wildcard."""
    return bool(re.search(r"[*?\[]", resource))


def spellings(ref: Ref) -> set[str]:
    """Return every way in which an entry may name this very object."""
    kind, name, namespace = ref.kind.lower(), ref.name.lower(), ref.namespace.lower()
    names = {ref.resource.lower(), f"{kind}://{name}"}
    if namespace and ref.kind != RULE:
        names |= {f"{kind}://{namespace}/{name}", f"{namespace}/{kind}/{name}"}
        names |= {f"{kind}/{namespace}/{name}"}
    return names


def namespaces_in(resource: str) -> set[str]:
    """Return what may be the namespace in a resource: for `a/b/name`, that is `a` or `b`."""
    kind, _, place = normalise(resource).rpartition("://")
    *parents, last = place.split("/")
    if kind == "alert":  # its labels may have slashes
        return set()
    return {last} if kind in ("", "namespace") and not parents else set(parents)


def broad_spellings(observation: Observation) -> set[str]:
    """Return every way in which an entry may name the incident's alerts, namespace or cluster."""
    namespace, cluster = observation.subject.namespace.lower(), observation.cluster.lower()
    names = {f"alert://{alert.name.lower()}" for alert in observation.alerts}
    if namespace:
        names |= {namespace, f"namespace://{namespace}", f"{namespace}/"}
    return names | {f"cluster://{cluster}", "cluster"}


def reach_of(resource: str, ref: Ref) -> Reach:
    """Return how narrowly a normalised resource names an object."""
    if resource in ("*", "*/*"):
        return Reach.EVERYTHING
    if not any(fnmatchcase(name, resource) for name in spellings(ref)):
        return Reach.NONE
    if not is_pattern(resource):
        return Reach.EXACT
    return Reach.CLASS if resource.endswith("/*") or resource.startswith("*") else Reach.FAMILY


def reach_in(resource: str, observation: Observation) -> Reach:
    """Return `reach_of` the incident's subject, or else of its namespace, cluster or alerts."""
    reach = max(reach_of(resource, ref) for ref in observation.names_of_subject)
    if reach is not Reach.NONE:
        return reach
    in_class = any(fnmatchcase(name, resource) for name in broad_spellings(observation))
    return Reach.CLASS if in_class else Reach.NONE


def in_cluster(patterns: tuple[str, ...], cluster: str) -> bool:
    """Return whether a cluster matches an entry's `clusters`. An empty list matches all."""
    return not patterns or any(fnmatchcase(cluster.lower(), p.lower()) for p in patterns)


def is_class(resource: str) -> bool:
    """Return whether a resource names a whole class of objects, or an alert rule."""
    resource = normalise(resource)
    is_broad = resource.startswith(("*", "alert://", "namespace://", "cluster://"))
    return is_broad or resource.endswith(("/*", "/")) or "/" not in resource
