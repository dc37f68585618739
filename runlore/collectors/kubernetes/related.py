"""Finds the objects that are involved: the subject, what it refers to, and unhealthy neighbours.

Each `add_` function makes them members of the `ClusterState`, and returns those that are new.
"""

import re

from runlore.alerts.subjects import subject_of
from runlore.collectors.kubernetes import nodes, resources
from runlore.collectors.kubernetes.events import has_current_warning
from runlore.collectors.kubernetes.network import backends_of, broken_backends, workloads_behind
from runlore.collectors.kubernetes.pods import is_troubled
from runlore.collectors.kubernetes.state import NAMESPACED_KINDS, ClusterState, Member
from runlore.evidence.model import Kind, RelatedObject, Relation
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.objects import CONTROLLERS, Inventory
from runlore.kube.refs import RULE, Ref
from runlore.util.errors import UnavailableError
from runlore.util.parsing import dig_int, dig_map, dig_text

CONTROL_PLANE = "kube-system"

_MAX_LINKED = 8
_MAX_NEIGHBOURS = 8
_MAX_CLAIMS = 3
# A shorter name turns up in a rule's name by chance.
_SHORTEST_COMPONENT = 4
_MAX_SAMPLED_PODS = 20
_CLUSTER_SCOPED = ("Node", "PersistentVolume")
_RELEASE_LABELS = (
    "app.kubernetes.io/instance",
    "helm.toolkit.fluxcd.io/name",
    "release",
    "kustomize.toolkit.fluxcd.io/name",
    "argocd.argoproj.io/instance",
)
_STATE_KINDS = (Kind.CONTAINER, Kind.CONDITION, Kind.LOG, Kind.CHANGE)


async def add_subject(state: ClusterState) -> list[Member]:
    """Add the subject and what shares its incident.

    It also corrects the builder's subject, whose kind the alert may only have hinted at.
    """
    builder = state.builder
    subject = builder.subject
    if subject.kind == RULE:
        return await _add_for_rule(state)
    if subject.kind in _CLUSTER_SCOPED:
        return state.add_member(
            subject, Relation.SUBJECT, await state.inventory(""), await _get(state, subject)
        )
    if not subject.namespace:
        state.missed(str(subject), "the alert names no namespace", *_STATE_KINDS, Kind.EVENT)
        return []
    inventory = await state.inventory(subject.namespace)
    await _fetch_past_the_cut(state, inventory, subject)
    subject = builder.subject = _as_it_exists(subject, inventory)
    item = inventory.find(subject)
    state.need(inventory, "Pod", *_STATE_KINDS, hides_fault=_may_have_pods(subject, item))
    state.need(inventory, "Event", Kind.EVENT)
    if item is None and subject.kind not in (*NAMESPACED_KINDS, "Workload"):
        item = await _get(state, subject)
    elif item is None and state.need(inventory, subject.kind, Kind.CONDITION):
        _report_absence(state, subject, inventory)
    members = state.add_member(subject, Relation.SUBJECT, inventory, item)
    # A Deployment, its Service and its autoscaler share a name, and so an incident.
    for named in {subject_of(alert) for alert in builder.target.alerts}:
        if named.resource == subject.resource and named.kind != "Pod" and inventory.find(named):
            members += state.add_member(named, Relation.SUBJECT, inventory)
    for ingress in inventory.items("Ingress") if subject.kind == "Service" else ():
        if any(broken_backends(ingress, inventory, only=subject.name)):
            members += state.add_member(objects.ref_of(ingress), Relation.LINKED, inventory)
    for service in [member for member in members if member.ref.kind == "Service"]:
        for ref in workloads_behind(service.item, inventory)[:_MAX_LINKED]:
            members += state.add_member(ref, Relation.SUBJECT, inventory)
    return members


def add_references(state: ClusterState, members: list[Member]) -> list[Member]:
    """Add the objects that these members name, and those that name them."""
    linked: list[Member] = []
    for member in members:
        for ref, needed in _references(state, member)[:_MAX_LINKED]:
            linked += state.add_member(ref, Relation.LINKED, member.inventory, needed=needed)
    onward = [member for member in linked if member.ref.kind == "Service" and member.is_needed]
    return linked + (add_references(state, onward) if onward else [])


async def add_suspects(state: ClusterState) -> list[Member]:
    """Add the workloads that the catalog blames for such alerts, even if they look healthy."""
    members = []
    for suspect in state.builder.target.suspects[:_MAX_LINKED]:
        inventory = await state.inventory(suspect.namespace)
        ref = inventory.workload_named(suspect.name)
        if ref:
            members += state.add_member(ref, Relation.NEIGHBOUR, inventory)
    return members


def unhealthy_in(state: ClusterState, inventory: Inventory) -> set[Ref]:
    """Return the objects of a namespace that show trouble since the onset."""
    unhealthy = {
        objects.ref_of(item) for item in inventory.custom if resources.failing_conditions(item)
    }
    for owner, pods in inventory.pods_by_owner.items():
        if any(is_troubled(state, pod) for pod in pods):
            unhealthy.add(owner)
    for owner, events in state.events_by_owner(inventory).items():
        if owner.namespace and has_current_warning(state, events):
            unhealthy.add(owner)
    return unhealthy


def add_neighbours(state: ClusterState, inventory: Inventory, unhealthy: set[Ref]) -> list[Member]:
    """Add the unhealthy objects that are no members yet, those with a similar name first."""
    family = state.builder.subject.name.partition("-")[0]
    others = sorted(
        unhealthy - state.members.keys(), key=lambda r: (not r.name.startswith(family), r)
    )
    if len(others) > _MAX_NEIGHBOURS:
        state.builder.gap(
            f"Evidence on neighbours was cut to {_MAX_NEIGHBOURS} of the {len(others)} "
            f"with warnings in {inventory.namespace}."
        )
    chosen = others[:_MAX_NEIGHBOURS]
    return [
        member for ref in chosen for member in state.add_member(ref, Relation.NEIGHBOUR, inventory)
    ]


def related_objects(state: ClusterState) -> tuple[RelatedObject, ...]:
    """Return what the other sources ask about: the subject, its root, and its references."""
    builder = state.builder
    near = [
        member for member in state.members.values() if member.relation is not Relation.NEIGHBOUR
    ]
    near.sort(key=lambda m: (m.ref != builder.subject, m.ref != builder.root))
    found = [_related_object(state, member) for member in near[:_MAX_LINKED]]
    if builder.subject not in state.members:
        found.insert(0, RelatedObject(builder.subject, Relation.SUBJECT))
    return tuple(found)


def _related_object(state: ClusterState, member: Member) -> RelatedObject:
    pods = sorted(member.pods, key=lambda pod: not is_troubled(state, pod))[:_MAX_SAMPLED_PODS]
    return RelatedObject(
        member.ref,
        member.relation,
        pods=tuple(map(objects.name_of, pods)),
        nodes=tuple(dict.fromkeys(filter(None, (dig_text(p, "spec", "nodeName") for p in pods)))),
    )


def _references(state: ClusterState, member: Member) -> list[tuple[Ref, bool]]:
    """Return the objects linked to a member, each with whether it needs that one to work."""
    inventory, item, namespace = member.inventory, member.item, member.ref.namespace
    match member.ref.kind:
        case "PersistentVolumeClaim":
            owners = inventory.pods_by_owner.items()
            return [(o, True) for o, pods in owners if member.ref.name in _claims(pods)]
        case "HorizontalPodAutoscaler":
            target = inventory.workload_named(dig_text(item, "spec", "scaleTargetRef", "name"))
            return [(target, True)] if target else []
        case "Service" | "PodDisruptionBudget":
            return [(ref, True) for ref in workloads_behind(item, inventory)]
        case "Ingress":
            services = (
                Ref("Service", dig_text(b, "name"), namespace) for b in backends_of(item or {})
            )
            return [(ref, True) for ref in services if inventory.find(ref)]
    if member.pods or member.ref.kind in CONTROLLERS or (item and member.ref.is_workload):
        return _workload_references(state, member)
    # A release or a custom resource, or a name that no workload has: the workloads made for it.
    made = [w for w in inventory.workloads() if _was_made_for(w, member.ref, by_name=item is None)]
    return [(objects.ref_of(workload), True) for workload in made]


def _workload_references(state: ClusterState, member: Member) -> list[tuple[Ref, bool]]:
    inventory, name, namespace = member.inventory, member.ref.name, member.ref.namespace
    claims = _claims([pod for pod in member.pods if is_troubled(state, pod)])
    if claims:
        state.need(inventory, "PersistentVolumeClaim")
    found = [
        (Ref("PersistentVolumeClaim", claim, namespace), True) for claim in claims[:_MAX_CLAIMS]
    ]
    owner = objects.controller_of(member.item) if member.item else None
    if owner:
        found.append((owner, False))
    found += [
        (objects.ref_of(item), False)
        for item in inventory.items("HorizontalPodAutoscaler")
        if dig_text(item, "spec", "scaleTargetRef", "name") == name
    ]
    found += [(Ref("Service", name, namespace), False), (Ref("Ingress", name, namespace), False)]
    return [(ref, needed) for ref, needed in found if inventory.find(ref)]


def _claims(pods: list[Object]) -> list[str]:
    return sorted({claim for pod in pods for claim in objects.claims_of(pod)})


def _was_made_for(workload: Object, ref: Ref, *, by_name: bool) -> bool:
    labels = dig_map(workload, "metadata", "labels")
    return (
        objects.controller_of(workload) == ref
        or any(labels.get(label) == ref.name for label in _RELEASE_LABELS)
        or (by_name and objects.name_of(workload).startswith(f"{ref.name}-"))
    )


def _as_it_exists(subject: Ref, inventory: Inventory) -> Ref:
    """Return the object that an alert means: a pod's owner, or a workload of that name."""
    subject = inventory.owner_of(subject)
    if inventory.find(subject) or subject in inventory.pods_by_owner:
        return subject
    may_be_a_workload = subject.is_workload or subject.kind == "Service"
    return (inventory.workload_named(subject.name) if may_be_a_workload else None) or subject


def _may_have_pods(subject: Ref, item: Object | None) -> bool:
    if subject.kind in ("Deployment", "StatefulSet") and dig_map(item, "status"):
        return bool(dig_int(item, "status", "replicas"))
    return subject.is_workload or subject.kind in NAMESPACED_KINDS


def _report_absence(state: ClusterState, subject: Ref, inventory: Inventory) -> None:
    if subject not in inventory.pods_by_owner and "Pod" not in inventory.unreadable:
        state.builder.subject_is_gone = not inventory.cut
        state.builder.gap(
            f"{subject} was not among the objects listed in {subject.namespace}. It may be "
            "deleted, or the alert may be from another cluster.",
            *_STATE_KINDS,
        )


async def _fetch_past_the_cut(state: ClusterState, inventory: Inventory, subject: Ref) -> None:
    """List the subject's own pods, which a huge namespace's list may have left out."""
    labels = dig_map(inventory.find(subject), "spec", "selector", "matchLabels")
    if "Pod" in inventory.cut and labels:
        inventory.add((await state.cluster.list("Pod", subject.namespace, labels=labels)).items)


async def _add_for_rule(state: ClusterState) -> list[Member]:
    """Add the components that an alerting rule's name or job points to."""
    rule, alerts = state.builder.subject, state.builder.target.alerts
    inventory = await state.inventory(rule.namespace or CONTROL_PLANE)
    state.need(inventory, "Pod", *_STATE_KINDS)
    state.need(inventory, "Event", Kind.EVENT)
    words = re.sub(r"^KubeAPI", "KubeAPIServer", rule.name).lower()
    jobs = {alert.labels.get("job", "").rpartition("/")[2] for alert in alerts}
    candidates = {*inventory.pods_by_owner, *map(objects.ref_of, inventory.workloads())}
    named = [ref for ref in sorted(candidates) if _is_named(ref, words, jobs)]
    if "quota" in words:
        state.need(inventory, "ResourceQuota", Kind.CONDITION)
        named += map(objects.ref_of, inventory.items("ResourceQuota"))
    members = [
        m for ref in named[:_MAX_LINKED] for m in state.add_member(ref, Relation.SUBJECT, inventory)
    ]
    if re.search("kubelet|node|overcommit", words):
        members += await _add_dead_nodes(state)
    return members


def _is_named(ref: Ref, rule: str, jobs: set[str]) -> bool:
    """Return whether a rule's name, in lower case, or one of its jobs names this component."""
    name = ref.name.removeprefix("kube-")
    if re.search("exporter|state-metrics", name):  # the job of most alerts that are about others
        return name.replace("-", "") in rule
    stem = re.sub(r"-(control-plane|master|cp|ip|k8s|main|\d).*", "", name)
    if len(stem) >= _SHORTEST_COMPONENT and stem.replace("-", "") in rule:
        return True
    return not jobs.isdisjoint((ref.name, stem, f"kube-{stem}"))


async def _add_dead_nodes(state: ClusterState) -> list[Member]:
    try:
        dead = [node for node in (await state.cluster.list("Node")).items if nodes.is_down(node)]
    except UnavailableError as error:
        state.missed("Nodes", str(error), Kind.CONDITION)
        return []
    inventory = await state.inventory("")
    return [
        member
        for node in dead[:_MAX_LINKED]
        for member in state.add_member(objects.ref_of(node), Relation.LINKED, inventory, node)
    ]


async def _get(state: ClusterState, ref: Ref) -> Object | None:
    try:
        item = await state.cluster.get(ref.kind, ref.name, ref.namespace)
        if item:
            return item
        state.builder.subject_is_gone = True
        reason = "it is not among the objects listed, and may be deleted or in another cluster"
    except UnavailableError as error:
        reason = str(error)
    state.missed(str(ref), reason, Kind.CONDITION)
    return None
