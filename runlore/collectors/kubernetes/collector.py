"""Collects evidence from Kubernetes, working outward from the incident's subject.

The order is: the subject, what it refers to, what its errors name, and last its unhealthy
neighbours. `related` finds those objects, and each is then described by the module for its kind.
The onset, when the fault began, is found first: what was last seen before it is history.
Last, `graph` walks on from the subject to its root.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from runlore.collectors.graph.collect import find_chain
from runlore.collectors.graph.graph import Graph
from runlore.collectors.graph.lookups import Lookups
from runlore.collectors.graph.survey import troubled_in
from runlore.collectors.graph.telemetry import Telemetry, TelemetrySource
from runlore.collectors.graph.tools import graph_tool
from runlore.collectors.kubernetes import network, nodes, related, resources, workloads
from runlore.collectors.kubernetes.dependencies import follow_errors, trace_to_dependency
from runlore.collectors.kubernetes.events import note_events
from runlore.collectors.kubernetes.logs import note_logs
from runlore.collectors.kubernetes.managed import (
    add_awaited,
    remote_destination,
    trace_to_awaited,
)
from runlore.collectors.kubernetes.network import note_policies
from runlore.collectors.kubernetes.pods import note_pods, phase_of, weigh_silent_exits
from runlore.collectors.kubernetes.state import ClusterState, Member
from runlore.collectors.kubernetes.tools import KubernetesTools
from runlore.collectors.kubernetes.workloads import note_rollout
from runlore.collectors.namespaces import Namespaces
from runlore.config.settings import Kubernetes
from runlore.evidence.builder import ONSET_LEAD, UNKNOWN_FOR, EvidenceBuilder
from runlore.evidence.model import Gap, Kind, RelatedObject, Relation, Scope, Target, Weight
from runlore.kube import objects
from runlore.kube.cluster import Cluster, Object
from runlore.kube.refs import RULE, Ref
from runlore.kube.sharing import RecentReads, SharedCluster
from runlore.llm.types import Tool
from runlore.util.parsing import dig_list
from runlore.util.text import plural

# A source of traces or metrics that hangs may use up this share of the walk's time.
_TELEMETRY_SHARE = 0.3

_STATUS: dict[str, Callable[[ClusterState, Member, Object], None]] = {
    "Deployment": workloads.note_replicated,
    "StatefulSet": workloads.note_replicated,
    "DaemonSet": workloads.note_replicated,
    "ReplicaSet": workloads.note_replicated,
    "Job": workloads.note_job,
    "CronJob": workloads.note_cron_job,
    "Node": nodes.note_node,
    "Service": network.note_service,
    "Ingress": network.note_ingress,
    "PersistentVolumeClaim": resources.note_claim,
    "PersistentVolume": resources.note_volume,
    "HorizontalPodAutoscaler": resources.note_autoscaler,
    "PodDisruptionBudget": resources.note_disruption_budget,
    "ResourceQuota": resources.note_quota,
}


class KubernetesCollector:
    """The source for the cluster itself, and the only one whose signals can be fatal."""

    name = "Kubernetes"
    kinds = frozenset((Kind.CONTAINER, Kind.EVENT, Kind.CONDITION, Kind.LOG, Kind.CHANGE))

    def __init__(
        self,
        cluster: Cluster,
        settings: Kubernetes,
        log_namespaces: tuple[str, ...] = (),
        telemetry: Sequence[TelemetrySource] = (),
    ) -> None:
        # A collection is a few rounds of requests, and then the walk.
        self.timeout = 3 * settings.timeout
        self._walk_timeout = settings.timeout
        self._cluster = cluster
        self._recent = RecentReads(cluster)
        self._log_namespaces = log_namespaces
        self._telemetry = telemetry

    async def check(self) -> str:
        """Check that the cluster answers, by counting its nodes."""
        return plural(len((await self._cluster.list("Node")).items), "node")

    async def close(self) -> None:
        """Stop its reads. The cluster itself is closed by whoever connected to it."""
        self._recent.close()

    async def tools(self, scope: Scope) -> Sequence[Tool]:
        """Return the tools that read objects, events and logs, and that walk the graph."""
        allowed, for_logs = self._namespaces_in(scope)
        reading = KubernetesTools(self._cluster, allowed, for_logs).all()
        return [*reading, graph_tool(partial(self._new_graph, scope), for_logs)]

    def lookups(self, scope: Scope) -> Lookups:
        """Return what a person may have looked up, which is within what the tools may read."""
        return Lookups(self._new_graph(scope), *self._namespaces_in(scope))

    async def namespaces(self) -> list[str]:
        """Return the namespaces that have a workload or a Service. Raises UnavailableError."""
        await self._cluster.now()
        listings = [await self._cluster.list("Service"), await self._cluster.list("Pod")]
        return sorted({objects.ref_of(item).namespace for each in listings for item in each.items})

    async def troubled(self, namespace: str) -> tuple[list[Ref], list[Gap]]:
        """Return an object for each trouble in a namespace or else the nodes, and the data gaps."""
        now = await self._cluster.now()
        builder = EvidenceBuilder.open(Target(Ref(RULE, "", namespace), (), now), now)
        state = ClusterState(self._cluster, builder, self._log_namespaces)
        found = await troubled_in(self._graph(state), namespace)
        state.report_gaps()
        return found, list(builder.close().gaps)

    async def collect(self, builder: EvidenceBuilder) -> None:
        """Record the cluster's evidence, and correct the builder's subject, time and onset."""
        cluster, due = self._cluster, builder.target.due_at
        if due:
            cluster = SharedCluster(self._recent, due, begun=builder.now)
        builder.now = await cluster.now()
        builder.onset = builder.alerted_at - UNKNOWN_FOR
        builder.covered.update(self.kinds)
        for problem in cluster.problems():
            builder.gap(problem)
        state = ClusterState(cluster, builder, self._log_namespaces)
        try:
            await _collect(self._graph(state), self._walk_timeout)
        finally:
            state.report_gaps()
        if state.has_failed:
            builder.failed.add(self.name)

    def _namespaces_in(self, scope: Scope) -> tuple[Namespaces, Namespaces]:
        """Return the namespaces whose objects may be read, and those whose logs may."""
        home = Ref("Namespace", "", _home_namespace(scope.subject))
        with_home = (*scope.related_objects, RelatedObject(home, Relation.LINKED))
        scope = replace(scope, related_objects=with_home)
        return (
            Namespaces.of(scope, self._log_namespaces, for_logs=False),
            Namespaces.of(scope, self._log_namespaces, for_logs=True),
        )

    def _new_graph(self, scope: Scope) -> Graph:
        alerted = min((a.starts_at for a in scope.alerts if a.starts_at), default=scope.now)
        target = Target(
            scope.subject,
            scope.alerts,
            alerted,
            origin=scope.origin,
            cluster_name=scope.cluster_name,
            is_confined=scope.is_confined,
        )
        builder = EvidenceBuilder.open(target, scope.now)
        return self._graph(ClusterState(self._cluster, builder, self._log_namespaces))

    def _graph(self, state: ClusterState) -> Graph:
        telemetry = Telemetry(state, self._telemetry, self._walk_timeout * _TELEMETRY_SHARE)
        return Graph(state, partial(_describe, state), telemetry)


def _find_onset(state: ClusterState, members: list[Member]) -> datetime:
    """Return when the fault began, going by when these objects first turned abnormal."""
    builder = state.builder
    transitions = [at for member in members for at in _abnormal_transitions(state, member) if at]
    if not transitions:
        return builder.onset
    # A crash loop renews its transition with each restart, but the fault came before the alert.
    return min(*transitions, builder.alerted_at) - ONSET_LEAD


def _abnormal_transitions(state: ClusterState, member: Member) -> Iterator[datetime | None]:
    """Yield when each of the member's pods and conditions turned abnormal."""
    runs_once = member.ref.kind in ("Job", "CronJob", "Pod")
    for pod in member.pods:
        if phase_of(pod) == "Failed":
            if runs_once:  # otherwise it was replaced, perhaps weeks ago
                yield objects.created_at(pod)
        elif phase_of(pod) != "Succeeded" and not objects.is_ready(pod):
            ready = objects.condition(pod, "Ready")
            yield objects.time_at(ready, "lastTransitionTime") or objects.created_at(pod)
    for item in filter(None, (member.item, *member.jobs)):
        if item["kind"] == "Node":
            failing = [c for c in nodes.failing_conditions(item) if not nodes.is_chronic(state, c)]
        elif item["kind"] == "Job":
            conditions = dig_list(item, "status", "conditions")
            failing = [c for c in conditions if c.get("type") == "Failed"]
        elif item["kind"] == "Pod":
            continue  # it was among the pods
        else:
            failing = resources.failing_conditions(item)
        yield from (objects.time_at(found, "lastTransitionTime") for found in failing)


async def _collect(graph: Graph, walk_timeout: timedelta) -> None:
    """Find the objects that are involved, describe each, and trace the failure to its root."""
    state, builder = graph.state, graph.state.builder
    own = await related.add_subject(state)
    builder.onset = _find_onset(state, own)
    awaited = await add_awaited(state, own)
    if _acts_on_another_cluster(state, own + awaited):
        builder.related_objects = related.related_objects(state)
        await _describe(state, own + awaited)
        trace_to_awaited(state, awaited)
        return

    linked = awaited + related.add_references(state, own + [m for m in awaited if m.pods])
    builder.onset = _find_onset(state, own + [m for m in linked if m.is_needed])
    builder.related_objects = related.related_objects(state)
    inventory = await state.inventory(_home_namespace(builder.subject))

    async def look_around() -> tuple[list[Member], set[Ref]]:
        """Check the nodes and the namespace's other pods, while the subject's logs are read."""
        return await nodes.add_hosts(state, own + linked), related.unhealthy_in(state, inventory)

    (hosts, unhealthy), _ = await asyncio.gather(look_around(), _describe(state, own))

    # The subject's errors are known now, and may name further objects.
    named, leads = await follow_errors(state)
    declared = {member.ref.namespace for member in own + linked}
    graph.logged_namespaces |= {member.ref.namespace for member in named} - declared
    named += related.add_references(state, [m for m in named if m.ref.is_workload])
    hosts += await nodes.add_hosts(state, named)
    others = await related.add_suspects(state)
    others += related.add_neighbours(state, inventory, unhealthy)
    await _describe(state, linked + named + hosts + others)

    nodes.trace_to_node(state)
    trace_to_dependency(state, leads)
    trace_to_awaited(state, awaited)
    builder.related_objects = related.related_objects(state)
    try:
        if builder.root is None or builder.root.kind != "Node":  # a dead node explains all on it
            await _walk(graph, own, walk_timeout)
    finally:  # this bounds what a model may read, so a walk that fails must not skip it
        builder.related_objects = tuple(
            replace(each, is_only_logged=each.ref.namespace in graph.only_in_logs)
            for each in builder.related_objects
        )
    near = (s for s in builder.signals if s.relation is not Relation.NEIGHBOUR)
    if not any(signal.weight is Weight.FATAL for signal in near):
        # With no cause in sight, it may be in any kind that could not be read.
        for kind in sorted(inventory.unreadable):
            state.need(inventory, kind)


async def _walk(graph: Graph, own: list[Member], timeout: timedelta) -> None:
    try:
        async with asyncio.timeout(timeout.total_seconds()):
            await find_chain(graph, own)
    except TimeoutError:
        state, seconds = graph.state, timeout.total_seconds()
        # Errors in a running pod's log may be only the symptom of what the walk did not reach.
        signals = [signal for member in own for signal in state.signals_of(member.ref)]
        is_stopped = any(signal.stops_its_object for signal in signals)
        text = f"The search for the root was stopped after {seconds:g}s."
        state.builder.gap(text, hides_fault=not is_stopped)


def _acts_on_another_cluster(state: ClusterState, members: list[Member]) -> bool:
    """Report a GitOps object that deploys elsewhere. No pod here then explains it."""
    for member in members:
        place = remote_destination(member.item or {}, state.builder.target.cluster_name)
        if place:
            text = f"{member.ref} deploys to another cluster ({place}), which was not read."
            state.builder.gap(text, Kind.CONTAINER, Kind.LOG)
            return True
    return False


async def _describe(state: ClusterState, members: list[Member]) -> None:
    """Record the evidence on these members.

    Workloads go first, since how much a Service's or an autoscaler's trouble weighs depends on
    theirs.
    """
    with_pods = [m for m in members if m.pods or m.ref.is_workload]
    for group in (with_pods, [m for m in members if m not in with_pods]):
        await asyncio.gather(*(_describe_one(state, member) for member in group))


async def _describe_one(state: ClusterState, member: Member) -> None:
    if member.item and member.ref.kind != "Pod":
        _STATUS.get(member.ref.kind, resources.note_custom)(state, member, member.item)
    note_pods(state, member)
    await note_logs(state, member)
    if member.relation is not Relation.NEIGHBOUR:
        await note_rollout(state, member)
    if member.item and member.ref.kind == "Node":
        await nodes.note_node_load(state, member)
    if member.ref.namespace:
        note_events(state, member, state.events_by_owner(member.inventory).get(member.ref, []))
    else:
        note_events(state, member, await nodes.events_of(state, member.ref))
    weigh_silent_exits(state, member)
    resources.defer_generic_status(state, member)
    if member.relation is Relation.SUBJECT:
        note_policies(state, member)


def _home_namespace(subject: Ref) -> str:
    """Return the subject's namespace. A rule without one is most often about the control plane."""
    if subject.kind == RULE and not subject.namespace:
        return related.CONTROL_PLANE
    return subject.namespace
