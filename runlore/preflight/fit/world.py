"""One side of the comparison, the cluster before a change or after it, and what is found there."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from runlore.collectors.graph.graph import Graph, Workload
from runlore.collectors.graph.telemetry import Telemetry
from runlore.collectors.kubernetes.logs import note_logs
from runlore.collectors.kubernetes.state import ClusterState, Member
from runlore.evidence.builder import EvidenceBuilder
from runlore.evidence.chain import Finding
from runlore.evidence.model import Target
from runlore.kube.refs import RULE, Ref
from runlore.preflight.fit.plan import Plan
from runlore.util.parsing import dig_int


@dataclass(frozen=True, slots=True)
class Misfit:
    """A spec that does not fit what it must fit."""

    object: Ref
    # It follows the object's name.
    says: str
    # What stays the same while it is the same misfit. By default, `says`.
    key: str = ""
    # Otherwise it is a doubt, which the manifests cannot settle.
    is_sure: bool = True
    # The name of the object that it finds missing, if any.
    missing: str = ""
    # It is no misfit and no doubt, but a part of the change that only running it can judge.
    untried: bool = False

    @classmethod
    def of(cls, finding: Finding, *, is_sure: bool = True, missing: str = "") -> "Misfit":
        """Return a finding of the walk's as a misfit."""
        key = " ".join(finding.keys) or finding.says.partition(", but")[0]
        return cls(finding.object, finding.says, key, is_sure, missing)

    @property
    def identity(self) -> tuple[Ref, str, bool]:
        """What tells it from other misfits, before the change and after it."""
        return self.object, self.key or self.says, self.is_sure

    def __str__(self) -> str:
        return f"{named(self.object)} {self.says}."


class World:
    """A plan, as the comparisons of `collectors/graph` read it."""

    def __init__(
        self, plan: Plan, edited: Collection[Ref], now: datetime, log_namespaces: tuple[str, ...]
    ) -> None:
        self.plan = plan
        self.now = now
        builder = EvidenceBuilder.open(Target(Ref(RULE, ""), (), now), now)
        self.state = ClusterState(plan, builder, log_namespaces)
        self._edited = edited
        self._graphs: dict[Ref, Graph] = {}

    def graph(self, around: Ref) -> Graph:
        """Return an object's own graph, since each reads only so many ConfigMaps."""
        if around not in self._graphs:
            telemetry = Telemetry(self.state, (), timedelta())
            self._graphs[around] = Graph(self.state, self._read_logs, telemetry)
        return self._graphs[around]

    async def workload(self, ref: Ref) -> Workload:
        """Return a workload as it is here. It has no template if it does not exist."""
        return Workload(ref, await self.state.inventory(ref.namespace))

    async def _read_logs(self, members: list[Member]) -> None:
        """Learn the ports that workloads listen on. An edited one's log is of its old self."""
        for member in members:
            if member.ref not in self._edited:
                await note_logs(self.state, member)


def named(ref: Ref) -> str:
    """Return an object's name with its namespace, as in `Service/cart in shop`."""
    return f"{ref} in {ref.namespace}" if ref.namespace else str(ref)


def replicas_of(workload: Workload) -> int:
    """Return how many replicas a workload is to have, or zero if its kind has no such count."""
    return dig_int(workload.item, "spec", "replicas")


def is_wanted(workload: Workload) -> bool:
    """Return whether a workload is to run pods, unlike one that is scaled to zero or finished."""
    return bool(workload.pods) or workload.ref.kind in ("CronJob", "DaemonSet")
