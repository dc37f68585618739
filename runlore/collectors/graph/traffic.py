"""Sorts the calls that telemetry has seen by what they mean for one workload."""

from dataclasses import dataclass

from runlore.collectors.graph.graph import Call, Graph, Workload
from runlore.collectors.graph.telemetry import Traffic, is_named
from runlore.evidence.chain import Finding, FindingType
from runlore.kube import objects


@dataclass(frozen=True, slots=True)
class Observed:
    """One workload's calls, as traces and metrics show them."""

    # The Services that it calls, and those of them whose answers have become worse.
    calls: tuple[Call, ...] = ()
    troubled: tuple[Call, ...] = ()
    # Its own answers have become worse.
    symptom: Finding | None = None
    # So have those of something that it calls and the cluster does not run.
    outside: Finding | None = None


async def observed_of(graph: Graph, workload: Workload) -> Observed:
    """Return what telemetry has seen of a workload."""
    refs = [workload.ref, *map(objects.ref_of, graph.in_front_of(workload))]
    names = list(dict.fromkeys(ref.name for ref in refs))
    all_traffic = await graph.telemetry.traffic(workload.ref.namespace, graph.entrances or names)

    def is_own(name: str) -> bool:
        return any(is_named(name, ref) for ref in refs)

    is_troubled: dict[Call, bool] = {}
    outside: list[Traffic] = []
    queue = [t for t in all_traffic if is_own(t.client) and not is_own(t.server)]
    seen = set(queue)
    while queue:
        traffic = queue.pop(0)
        call = await graph.call_to(traffic.server, traffic.namespace, workload)
        if call:
            is_troubled[call] = is_troubled.get(call, False) or traffic.is_troubled
        elif traffic.is_troubled:
            outside.append(traffic)
            # What a service outside the cluster calls in turn counts as the workload's own call.
            onward = [t for t in all_traffic if t.client == traffic.server and t not in seen]
            seen.update(onward)
            queue += [t for t in onward if not is_own(t.server)]
    here = ("", workload.ref.namespace)
    inbound = [t for t in all_traffic if t.is_troubled and is_own(t.server) and t.namespace in here]
    return Observed(
        calls=tuple(is_troubled),
        troubled=tuple(call for call in is_troubled if is_troubled[call]),
        symptom=_symptom(workload, inbound),
        outside=_outside(workload, outside[-1]) if outside else None,
    )


def _symptom(workload: Workload, inbound: list[Traffic]) -> Finding | None:
    worst = max(
        inbound, key=lambda traffic: (bool(traffic.failing), bool(traffic.quote)), default=None
    )
    if worst is None:
        return None
    kind = FindingType.FAILED_REQUESTS if worst.failing else FindingType.SLOW
    says = f"{'fails' if worst.failing else 'is slow'}: {worst.change}"
    return Finding(kind, workload.ref, says, worst.quote, trace=worst.trace)


def _outside(workload: Workload, last: Traffic) -> Finding:
    trouble = f"{'fails at' if last.failing else 'waits for'} {last.server}"
    return Finding(
        FindingType.OUTSIDE_CALL,
        workload.ref,
        f"{trouble}: {last.change}",
        last.quote,
        keys=(trouble, last.operation, last.quote if last.failing else ""),
        trace=last.trace,
    )
