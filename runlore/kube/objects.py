"""Reads raw Kubernetes objects: one at a time, and a whole namespace with who owns what.

Any field of an object may be missing or null.
"""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property

from runlore.kube.cluster import Cluster, Object
from runlore.kube.refs import Ref, owner_by_shape
from runlore.util.errors import UnavailableError
from runlore.util.parsing import as_text, dig, dig_list, dig_map, dig_text
from runlore.util.time import parse_time

# The controllers that find their pods by a selector, and adopt any without an owner.
_ADOPTERS = ("Deployment", "StatefulSet", "DaemonSet")
CONTROLLERS = (*_ADOPTERS, "CronJob", "Job")

# Their objects come and go; what owns them is what an incident is about.
_SHORT_LIVED_KINDS = ("Pod", "ReplicaSet", "Job")
# Most events only say that a step of a rollout went well, so these are not read.
_ROUTINE_REASONS = (
    "Scheduled",
    "Pulling",
    "Pulled",
    "SuccessfulCreate",
    "SuccessfulDelete",
    "ScalingReplicaSet",
)
# Two timestamps of one request may fall in different seconds.
_WHILE_CREATED = timedelta(seconds=1)
_QUANTITY = re.compile(
    r"\+?((?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][+-]?\d{1,2})?)([num]|[kKMGTPE]i?)?"
)
# Exact, so that `700m` equals `0.7`.
_SCALES = {
    "": Decimal(1),
    **{letter: Decimal(1000) ** -power for power, letter in enumerate("mun", start=1)},
    **{letter: Decimal(1000) ** power for power, letter in enumerate("KMGTPE", start=1)},
    **{f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", start=1)},
}


def name_of(item: Object) -> str:
    """Return an object's name."""
    return dig_text(item, "metadata", "name")


def ref_of(item: Object) -> Ref:
    """Return an object's kind, name and namespace."""
    metadata = dig_map(item, "metadata")
    name, namespace = as_text(metadata.get("name")), as_text(metadata.get("namespace"))
    return Ref(as_text(item.get("kind")), name, namespace)


def time_at(item: Object | None, *path: str) -> datetime | None:
    """Return the timestamp at a path in an object, or None."""
    return parse_time(dig(item, *path))


def created_at(item: Object) -> datetime | None:
    """Return when an object was created."""
    return time_at(item, "metadata", "creationTimestamp")


def edited_at(item: Object) -> datetime | None:
    """Return when a ConfigMap or a Service was last edited, or None if it never was."""
    writers = (w for w in dig_list(item, "metadata", "managedFields") if not w.get("subresource"))
    last = max(filter(None, (time_at(writer, "time") for writer in writers)), default=None)
    created = created_at(item)
    return last if last and created and last - created > _WHILE_CREATED else None


def controller_of(item: Object) -> Ref | None:
    """Return an object's controlling owner, or else its first."""
    owners = dig_list(item, "metadata", "ownerReferences")
    if not owners:
        return None
    owner = next((owner for owner in owners if owner.get("controller")), owners[0])
    namespace = dig_text(item, "metadata", "namespace")
    return Ref(as_text(owner.get("kind")), as_text(owner.get("name")), namespace)


def condition(item: Object | None, kind: str) -> Object:
    """Return the status condition of this type, or {}."""
    return next((c for c in dig_list(item, "status", "conditions") if c.get("type") == kind), {})


def status_of(found: Object) -> str:
    """Return a condition's `True`, `False` or `Unknown`, even if YAML has made it a boolean."""
    return dig_text(found, "status")


def condition_words(found: Object) -> str:
    """Return a condition as text, such as `Ready=False: the message`."""
    detail = dig_text(found, "message") or dig_text(found, "reason")
    words = f"{dig_text(found, 'type')}={status_of(found)}"
    return f"{words}: {detail}" if detail else words


def condition_reason(found: Object) -> str:
    """Return a condition's reason, or else its type."""
    return dig_text(found, "reason") or dig_text(found, "type")


def pod_template(workload: Object | None) -> Object:
    """Return a workload's pod template. A CronJob has it inside its job template."""
    job = dig_map(workload, "spec", "jobTemplate") or workload
    return dig_map(job, "spec", "template")


def containers_of(pod: Object) -> list[Object]:
    """Return the containers of a pod or a pod template, init containers first."""
    return dig_list(pod, "spec", "initContainers") + dig_list(pod, "spec", "containers")


def config_maps_of(pod: Object) -> set[str]:
    """Return the names of the ConfigMaps that a pod or a pod template uses."""
    volumes = dig_list(pod, "spec", "volumes")
    sources = volumes + [s for volume in volumes for s in dig_list(volume, "projected", "sources")]
    names = {dig_text(source, "configMap", "name") for source in sources}
    for container in containers_of(pod):
        names |= {dig_text(e, "configMapRef", "name") for e in dig_list(container, "envFrom")}
        variables = dig_list(container, "env")
        names |= {dig_text(v, "valueFrom", "configMapKeyRef", "name") for v in variables}
    return names - {""}


def secrets_of(pod: Object) -> set[str]:
    """Return the names of the Secrets that a pod or a pod template takes variables from."""
    names = set()
    for container in containers_of(pod):
        names |= {dig_text(e, "secretRef", "name") for e in dig_list(container, "envFrom")}
        variables = dig_list(container, "env")
        names |= {dig_text(v, "valueFrom", "secretKeyRef", "name") for v in variables}
    return names - {""}


def claims_of(pod: Object) -> list[str]:
    """Return the names of the claims that a pod mounts."""
    volumes = dig_list(pod, "spec", "volumes")
    return list(filter(None, (dig_text(v, "persistentVolumeClaim", "claimName") for v in volumes)))


def container_statuses(pod: Object) -> list[Object]:
    """Return the statuses of a pod's containers, init containers first."""
    status = dig_map(pod, "status")
    return dig_list(status, "initContainerStatuses") + dig_list(status, "containerStatuses")


def ports_of(pod: Object) -> list[Object]:
    """Return the ports that a pod's containers declare."""
    return [port for container in containers_of(pod) for port in dig_list(container, "ports")]


def target_of(port: Object) -> str:
    """Return the number or name of the pod's port to which a Service's port leads."""
    return dig_text(port, "targetPort") or dig_text(port, "port")


def is_headless(service: Object | None) -> bool:
    """Return whether a Service has no address of its own, and gives those of its pods."""
    return dig_text(service, "spec", "clusterIP") == "None"


def is_proxied(service: Object) -> bool:
    """Return whether calls pass through a Service: it is neither headless nor an ExternalName."""
    return not (is_headless(service) or dig_text(service, "spec", "externalName"))


def is_ready(pod: Object) -> bool:
    """Return whether a pod is ready, by its condition or else by its containers."""
    ready = condition(pod, "Ready")
    if ready:
        return status_of(ready) == "True"
    statuses = dig_list(pod, "status", "containerStatuses")
    running = dig_text(pod, "status", "phase") == "Running"
    return running and all(status.get("ready") for status in statuses)


def selects(selector: Object, item: Object) -> bool:
    """Return whether a label selector, or a Service's plain mapping, selects an object.

    An empty one selects nothing.
    """
    labels = dig_map(item, "metadata", "labels")
    if not selector.keys() & {"matchLabels", "matchExpressions"}:
        return bool(selector) and all(labels.get(key) == value for key, value in selector.items())
    wanted = dig_map(selector, "matchLabels")
    if any(labels.get(key) != value for key, value in wanted.items()):
        return False
    return all(_holds(expression, labels) for expression in dig_list(selector, "matchExpressions"))


def format_labels(labels: Object) -> str:
    """Return labels as kubectl writes them: `app=web,tier=front`."""
    return ",".join(f"{key}={value}" for key, value in sorted(labels.items()))


def format_selector(selector: Object) -> str:
    """Return a label selector as kubectl writes it: `app=web,zone in (a,b)`."""
    terms = [format_labels(dig_map(selector, "matchLabels"))]
    for expression in dig_list(selector, "matchExpressions"):
        key, operator = dig_text(expression, "key"), dig_text(expression, "operator")
        values = [str(value) for value in expression.get("values") or ()]
        if operator == "In" and len(values) == 1:
            terms.append(f"{key}={values[0]}")
        elif values:
            terms.append(f"{key} {operator.lower()} ({','.join(values)})")
        else:
            terms.append(key if operator == "Exists" else f"!{key}")
    return ",".join(filter(None, terms))


def quantity(value: object) -> float:
    """Return a quantity such as `500m`, `2Gi` or `1e9` as a number, and anything else as zero."""
    found = _QUANTITY.fullmatch(str(value))
    if not found:
        return 0.0
    number, suffix = found.groups(default="")
    return float(Decimal(number) * _SCALES[suffix.replace("k", "K")])


def _holds(expression: Object, labels: Object) -> bool:
    key, operator = dig_text(expression, "key"), dig_text(expression, "operator")
    if operator == "Exists":
        return key in labels
    if operator == "DoesNotExist":
        return key not in labels
    is_listed = labels.get(key) in (expression.get("values") or ())
    return is_listed if operator == "In" else not is_listed


class Inventory:
    """One namespace's objects, read once, and who owns each."""

    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        # Each kind that could not be read, with the reason.
        self.unreadable: dict[str, str] = {}
        # The kinds that have more objects than a listing holds.
        self.cut: set[str] = set()
        self.custom: list[Object] = []
        # Custom kinds that there was no room to read.
        self.skipped: list[str] = []
        self._objects: dict[str, dict[str, Object]] = defaultdict(dict)
        self._owners: dict[Ref, Ref] = {}

    async def load(self, cluster: Cluster, kinds: Iterable[str]) -> None:
        """Read these kinds in parallel. One that cannot be read is noted in `unreadable`."""
        await asyncio.gather(*(self._load(cluster, kind) for kind in kinds))
        self.custom.sort(key=lambda item: dig_text(item, "kind"))  # not by which answered first

    def add(self, items: Iterable[Object]) -> None:
        """Add objects of built-in kinds. One without a name is kept too."""
        for item in items:
            known = self._objects[item["kind"]]
            known[name_of(item) or str(len(known))] = item

    def items(self, kind: str) -> list[Object]:
        """Return the objects of a built-in kind."""
        return list(self._objects[kind].values())

    def find(self, ref: Ref) -> Object | None:
        """Return an object, or None if it was not read."""
        found = self._objects[ref.kind].get(ref.name)
        if found:
            return found
        return next((item for item in self.custom if ref_of(item) == ref), None)

    def workloads(self) -> list[Object]:
        """Return the controllers that stand for themselves, unlike a CronJob's Jobs."""
        controllers = (item for kind in CONTROLLERS for item in self.items(kind))
        return [item for item in controllers if self.owner_of(ref_of(item)) == ref_of(item)]

    def workload_named(self, name: str) -> Ref | None:
        """Return the workload of this name, whatever its kind."""
        for kind in CONTROLLERS:
            if name in self._objects[kind]:
                return Ref(kind, name, self.namespace)
        return next((owner for owner in self.pods_by_owner if owner.name == name), None)

    @cached_property
    def pods_by_owner(self) -> dict[Ref, list[Object]]:
        """Each workload's pods. It is worked out once, so load the pods first."""
        pods = defaultdict(list)
        for pod in self.items("Pod"):
            pods[self.owner_of(ref_of(pod))].append(pod)
        return dict(pods)

    def pods_selected(self, selector: Object) -> list[Object]:
        """Return the pods that a selector picks."""
        return [item for _, item in self._selected(selector) if item.get("kind") == "Pod"]

    def workloads_selected(self, selector: Object) -> list[Ref]:
        """Return the workloads whose pods a selector picks, or would pick if they had any."""
        return list(dict.fromkeys(owner for owner, _ in self._selected(selector)))

    def services_selecting(self, pod: Object) -> list[Object]:
        """Return the Services that select a pod or a pod template."""
        labels = dig_map(pod, "metadata", "labels").items()
        return [service for selector, service in self._selectors if selector.items() <= labels]

    @cached_property
    def _selectors(self) -> list[tuple[Object, Object]]:
        every = ((dig_map(s, "spec", "selector"), s) for s in self.items("Service"))
        return [(selector, service) for selector, service in every if selector]

    @cached_property
    def _by_label(self) -> dict[tuple[str, str] | None, list[tuple[Ref, Object]]]:
        """Each pod and pod template with its workload, under each of its labels and under None."""
        every = [(owner, pod) for owner, pods in self.pods_by_owner.items() for pod in pods]
        every += [(ref_of(workload), pod_template(workload)) for workload in self.workloads()]
        index: dict[tuple[str, str] | None, list[tuple[Ref, Object]]] = {None: every}
        for owner, item in every:
            for key, value in dig_map(item, "metadata", "labels").items():
                index.setdefault((key, str(value)), []).append((owner, item))
        return index

    def _selected(self, selector: Object) -> list[tuple[Ref, Object]]:
        labels = dig_map(selector, "matchLabels") or selector
        wanted = [(key, value) for key, value in labels.items() if isinstance(value, str)]
        lists = [self._by_label.get(label, []) for label in wanted] or [self._by_label[None]]
        return [(owner, item) for owner, item in min(lists, key=len) if selects(selector, item)]

    def owner_of(self, ref: Ref) -> Ref:
        """Return the workload behind a Pod, ReplicaSet or Job. Any other object is its own.

        It goes by owner references where the object exists, and by its name where it does not.
        """
        if ref.kind not in _SHORT_LIVED_KINDS:
            return ref
        if ref not in self._owners:
            self._owners[ref] = ref  # so that a cycle of owners ends
            item = self.find(ref)
            self._owners[ref] = self._by_reference(ref, item) if item else self._by_name(ref)
        return self._owners[ref]

    def _by_reference(self, ref: Ref, item: Object) -> Ref:
        owner = controller_of(item)
        if owner is None:
            return self._adopter_of(item) or ref
        if owner.kind == "Node":  # a static pod
            return Ref("Workload", ref.name.removesuffix(f"-{owner.name}"), ref.namespace)
        revision = dig_text(item, "metadata", "labels", "pod-template-hash")
        if owner.kind == "ReplicaSet" and revision and not self.find(owner):
            return Ref("Deployment", owner.name.removesuffix(f"-{revision}"), ref.namespace)
        return self.owner_of(owner)

    def _adopter_of(self, orphan: Object) -> Ref | None:
        if ref_of(orphan).kind == "Job":
            return None
        for kind in _ADOPTERS:
            for workload in self.items(kind):
                if selects(dig_map(workload, "spec", "selector"), orphan):
                    return ref_of(workload)
        return None

    def _by_name(self, ref: Ref) -> Ref:
        guess = owner_by_shape(ref)
        without_one_suffix = ref.name.rsplit("-", 1)[0]
        without_two_suffixes = ref.name.rsplit("-", 2)[0]
        if guess != ref:
            names = [guess.name, without_one_suffix]
        elif ref.kind == "Job":
            names = []
        else:
            names = [without_one_suffix, without_two_suffixes]
        for name in names:
            for kind in CONTROLLERS:
                if name in self._objects[kind]:
                    return self.owner_of(Ref(kind, name, ref.namespace))
        return guess

    async def _load(self, cluster: Cluster, kind: str) -> None:
        routine = [("reason", reason) for reason in _ROUTINE_REASONS] if kind == "Event" else []
        try:
            listing = await cluster.list(kind, self.namespace, unless=routine)
        except UnavailableError as error:
            self.unreadable[kind] = str(error)
            return
        if listing.cut:
            self.cut.add(kind)
        if "." in kind:
            self.custom += listing.items
        else:
            self.add(listing.items)
