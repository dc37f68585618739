"""Names the lasting subject behind an alert's labels or a person's sentence."""

import asyncio
import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import Protocol

from runlore.alerts.conventions import Hint, configured_subject, hints_of
from runlore.alerts.model import Alert
from runlore.alerts.subjects import subject_of
from runlore.config.triggers import SubjectRule
from runlore.incidents.hints import HintChecker
from runlore.kube.cluster import Cluster, Object
from runlore.kube.objects import CONTROLLERS, Inventory, controller_of, name_of, ref_of
from runlore.kube.refs import RULE, Ref, owner_by_shape
from runlore.util.errors import UnavailableError
from runlore.util.parsing import dig_list, dig_text
from runlore.util.sharing import Shared

# Intake waits for this, so a slow API gives way to the name's shape.
_DEADLINE_SECONDS = 3
# For more, one list of the namespace's pods costs less than a request for each.
_PODS_BY_NAME = 5
# A storm's payloads share that list. A pod keeps its owner, and no rule fires on one this young.
_LIST_SECONDS = 2
_NAME = r"[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?"
_NO_NAMESPACE = re.compile(
    r".{1,2}|\d.*|.*\..*|(pod|deploy(ment)?|(stateful|daemon)set|(cron)?job|node|sts)s?"
)


class Locator(Protocol):
    """Names what an alert or a sentence is about."""

    async def subjects(self, alerts: Sequence[Alert]) -> list[Ref]:
        """Return the lasting subject of each alert, such as a pod's Deployment. Never fail."""

    async def named_in(self, sentence: str) -> Ref | None:
        """Return the object that a person's sentence is about."""


class KubernetesLocator:
    """A `Locator` that asks the cluster, and goes by the shape of a name where it cannot."""

    def __init__(
        self, cluster: Cluster, rules: Sequence[SubjectRule] = (), cluster_name: str = ""
    ) -> None:
        self._cluster = cluster
        self._rules = rules
        self._cluster_name = cluster_name
        self._hints = HintChecker(cluster)
        self._names = Shared(seconds=0)
        self._namespaces = Shared(_LIST_SECONDS)

    async def close(self) -> None:
        await self._names.close()
        await self._namespaces.close()
        await self._hints.close()

    async def subjects(self, alerts: Sequence[Alert]) -> list[Ref]:
        read = await asyncio.to_thread(lambda: list(map(self._read_labels, alerts)))
        owners, hinted = await asyncio.gather(
            self._owners([ref for ref, _ in read]),
            self._checked(list(dict.fromkeys(hint for _, hints in read for hint in hints))),
        )
        subjects = []
        for alert, (ref, hints) in zip(alerts, read, strict=True):
            # Clusters share private addresses, so a node here may have that of another's node.
            is_foreign_node = ref.kind == "Node" and not self._may_be_ours(alert)
            owner = ref if is_foreign_node else owners[ref]
            subjects.append(next(filter(None, map(hinted.get, hints)), owner))
        return subjects

    def _may_be_ours(self, alert: Alert) -> bool:
        return not self._cluster_name or alert.cluster in ("", self._cluster_name)

    def _read_labels(self, alert: Alert) -> tuple[Ref, list[Hint]]:
        """Return what the labels name and, if that is no object, what they hint at."""
        ref = configured_subject(alert, self._rules) or subject_of(alert)
        is_vague = ref.kind == RULE or (
            not ref.namespace and (ref.is_workload or ref.kind == "Service")
        )
        # A namesake here says nothing about another cluster's alert.
        return ref, hints_of(alert) if is_vague and self._may_be_ours(alert) else []

    async def _checked(self, hints: Sequence[Hint]) -> Mapping[Hint, Ref]:
        if hints:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_DEADLINE_SECONDS):
                    await self._cluster.now()
                    return await self._hints.check(hints)
        return {}

    async def _owners(self, refs: Sequence[Ref]) -> Mapping[Ref, Ref]:
        found = {ref: owner_by_shape(ref) for ref in refs}
        short_lived = [
            ref for ref in found if ref.kind in ("Pod", "ReplicaSet", "Job") and ref.namespace
        ]

        async def in_namespace(namespace: str) -> None:
            here = [ref for ref in short_lived if ref.namespace == namespace]
            inventory = await self._inventory(namespace, here)
            found.update({ref: inventory.owner_of(ref) for ref in here})

        async def by_address() -> None:
            nodes = [ref for ref in found if ref.kind == "Node"]
            if nodes:
                names = _node_names(await self._list("Node"))
                found.update({ref: Ref("Node", names.get(ref.name, ref.name)) for ref in nodes})

        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_DEADLINE_SECONDS):
                await self._cluster.now()
                await asyncio.gather(
                    by_address(), *map(in_namespace, {r.namespace for r in short_lived})
                )
        return found

    async def named_in(self, sentence: str) -> Ref | None:
        """Return None if the name is in several namespaces, and the sentence does not say which."""
        known, sentence = await self._names.get("all", self._everything), sentence.lower()
        pairs = re.findall(rf"(?<![\w/:.-])({_NAME})/({_NAME})(?![\w/])", sentence)
        namespaces = {ref.namespace for refs in known.values() for ref in refs}
        for namespace, name in pairs:
            if namespace in namespaces:
                here = (ref for ref in known.get(name, ()) if ref.namespace == namespace)
                return next(here, _by_shape(namespace, name))
        # In `pod/web-0` the first word is no namespace, and in `read/write` neither is a name.
        pairs = [pair for pair in pairs if not _NO_NAMESPACE.fullmatch(pair[0])]
        written = (_by_shape(*pair) for pair in pairs if "-" in pair[1] or not known)
        return next(written, None) or _best_named(re.findall(_NAME, sentence), known)

    async def _inventory(self, namespace: str, refs: Sequence[Ref]) -> Inventory:
        """Read no more of the namespace than it takes to name these objects' owners."""
        inventory, pods = Inventory(namespace), [ref.name for ref in refs if ref.kind == "Pod"]

        async def whole() -> Inventory:
            await inventory.load(self._cluster, ("Pod", *CONTROLLERS))
            return inventory

        if len(pods) > _PODS_BY_NAME:
            return await self._namespaces.get(namespace, whole)
        for named in await asyncio.gather(*(self._list("Pod", namespace, pod) for pod in pods)):
            inventory.add(named)
        if not all(_names_its_workload(inventory.find(ref)) for ref in refs):
            await inventory.load(self._cluster, CONTROLLERS)
        return inventory

    async def _everything(self) -> dict[str, list[Ref]]:
        """Return every workload, pod and node by name. Concurrent sentences share one reading."""
        known: dict[str, list[Ref]] = {}
        for items in await asyncio.gather(*map(self._list, (*CONTROLLERS, "Pod", "Node"))):
            for ref in map(ref_of, items):
                known.setdefault(ref.name, []).append(ref)
        return known

    async def _list(self, kind: str, namespace: str = "", name: str = "") -> list[Object]:
        fields = {"metadata.name": name} if name else None
        try:
            return (await self._cluster.list(kind, namespace, fields=fields)).items
        except UnavailableError:
            return []  # the collector meets the same failure, and reports it


def _names_its_workload(pod: Object | None) -> bool:
    """Whether a pod's own owner reference is enough to name its workload."""
    owner = controller_of(pod) if pod else None
    if owner and owner.kind == "ReplicaSet":
        return bool(dig_text(pod, "metadata", "labels", "pod-template-hash"))
    return owner is not None and owner.kind in ("StatefulSet", "DaemonSet")


def _by_shape(namespace: str, name: str) -> Ref:
    pod = Ref("Pod", name, namespace)
    return pod if owner_by_shape(pod).kind == "Deployment" else Ref("Workload", name, namespace)


def _best_named(words: list[str], known: Mapping[str, list[Ref]]) -> Ref | None:
    """Return the known object that these words name most exactly."""
    # A pod may be gone by now, and its name still tells its workload's.
    names = {*words, *(owner_by_shape(Ref("Pod", word)).name for word in words)}
    named = [ref for name in sorted(names) for ref in known.get(name, ())]
    best = max(named, key=lambda ref: (ref.namespace in words, len(ref.name)), default=None)
    if best and best.namespace not in words and len({r.namespace for r in known[best.name]}) > 1:
        return None
    return best


def _node_names(nodes: list[Object]) -> dict[str, str]:
    by_address = {
        dig_text(address, "address"): name_of(node)
        for node in nodes
        for address in dig_list(node, "status", "addresses")
    }
    return by_address | {name_of(node): name_of(node) for node in nodes}
