"""One namespace's objects, read once and in parallel, and who owns each."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from runlore.clients.kubernetes.cluster import Cluster, Object
from runlore.collectors.kubernetes.objects import controller_of, name_of, ref_of, selects
from runlore.domain.documents import dig_map, dig_text
from runlore.domain.errors import UnavailableError
from runlore.domain.refs import Ref
from runlore.domain.subjects import owner_by_shape

CONTROLLERS = ("Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job")

# Their objects come and go; what owns them is what an incident is about.
_PASSING = ("Pod", "ReplicaSet", "Job")
# Most events only say that a step of a rollout went well.
_ROUTINE = "Scheduled Pulling Pulled SuccessfulCreate SuccessfulDelete ScalingReplicaSet"
_UNREAD = {"Event": [("reason", reason) for reason in _ROUTINE.split()]}


class Inventory:
    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        self.unreadable: dict[str, str] = {}
        self.cut: set[str] = set()
        self.custom: list[Object] = []
        # Custom kinds that there was no room to read.
        self.skipped: list[str] = []
        self._objects: dict[str, dict[str, Object]] = defaultdict(dict)
        self._owners: dict[Ref, Ref] = {}

    async def load(self, cluster: Cluster, kinds: Iterable[str]) -> None:
        await asyncio.gather(*(self._load(cluster, kind) for kind in kinds))

    def add(self, items: Iterable[Object]) -> None:
        for item in items:
            known = self._objects[item["kind"]]
            known[name_of(item) or str(len(known))] = item

    def items(self, kind: str) -> list[Object]:
        return list(self._objects[kind].values())

    def find(self, ref: Ref) -> Object | None:
        if found := self._objects[ref.kind].get(ref.name):
            return found
        return next((item for item in self.custom if ref_of(item) == ref), None)

    def workloads(self) -> list[Object]:
        controllers = (item for kind in CONTROLLERS for item in self.items(kind))
        return [item for item in controllers if self.owner_of(ref_of(item)) == ref_of(item)]

    def workload_named(self, name: str) -> Ref | None:
        listed = (
            Ref(kind, name, self.namespace) for kind in CONTROLLERS if name in self._objects[kind]
        )
        return next(listed, None) or next((o for o in self.pods_by_owner if o.name == name), None)

    @cached_property
    def pods_by_owner(self) -> dict[Ref, list[Object]]:
        pods = defaultdict(list)
        for pod in self.items("Pod"):
            pods[self.owner_of(ref_of(pod))].append(pod)
        return dict(pods)

    def owner_of(self, ref: Ref) -> Ref:
        """By owner references where the object exists, and by its name where it does not."""
        if ref.kind not in _PASSING:
            return ref
        if ref not in self._owners:
            self._owners[ref] = ref  # so that a cycle of owners ends
            item = self.find(ref)
            self._owners[ref] = self._by_reference(item) if item else self._by_name(ref)
        return self._owners[ref]

    def _by_reference(self, item: Object) -> Ref:
        ref, owner = ref_of(item), controller_of(item)
        if owner is None:
            adopters = (w for kind in CONTROLLERS[:3] for w in self.items(kind))
            found = (w for w in adopters if selects(dig_map(w, "spec", "selector"), item))
            return next(map(ref_of, found), ref) if ref.kind != "Job" else ref
        if owner.kind == "Node":  # a static pod
            return Ref("Workload", ref.name.removesuffix(f"-{owner.name}"), ref.namespace)
        revision = dig_text(item, "metadata", "labels", "pod-template-hash")
        if owner.kind == "ReplicaSet" and revision and not self.find(owner):
            return Ref("Deployment", owner.name.removesuffix(f"-{revision}"), ref.namespace)
        return self.owner_of(owner)

    def _by_name(self, ref: Ref) -> Ref:
        guess = owner_by_shape(ref)
        stems = [ref.name.rsplit("-", parts)[0] for parts in (1, 2)]
        names = [guess.name, stems[0]] if guess != ref else stems if ref.kind != "Job" else []
        for name in names:
            for kind in CONTROLLERS:
                if name in self._objects[kind]:
                    return self.owner_of(Ref(kind, name, ref.namespace))
        return guess

    async def _load(self, cluster: Cluster, kind: str) -> None:
        try:
            listing = await cluster.list(kind, self.namespace, unless=_UNREAD.get(kind, ()))
        except UnavailableError as error:
            self.unreadable[kind] = str(error)
            return
        if listing.cut:
            self.cut.add(kind)
        if "." in kind:
            self.custom += listing.items
        else:
            self.add(listing.items)
