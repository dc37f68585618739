"""Compares a container's limits with its own heap setting, and with what it uses today."""

import re
from collections.abc import Iterator
from typing import Protocol, runtime_checkable

from runlore.collectors.graph.graph import Workload
from runlore.collectors.graph.resources import format_amount
from runlore.evidence.model import RelatedObject, Relation, Scope
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.preflight.fit.limit_ranges import with_defaults
from runlore.preflight.fit.probes import program_of
from runlore.preflight.fit.world import Misfit, World
from runlore.util.errors import UnavailableError
from runlore.util.parsing import dig_int, dig_list, dig_text

_MIB = 2**20
# The largest heap of the JVM, Go and Node.js: a number, and a unit that is MiB if it is left out.
_HEAP = re.compile(
    r"(?:-Xmx|GOMEMLIMIT=)(\d{1,9})([kKmMgG])(?:iB)?\b|--max[-_]old[-_]space[-_]size=(\d{1,9})\b"
)


@runtime_checkable
class Meter(Protocol):
    """A source of metrics."""

    async def use(self, scope: Scope, container: str, resource: str, limit: float) -> float | None:
        """Return what a container uses, if known. `limit` is today's. Raises UnavailableError."""


def heap_misfits(workload: Workload) -> Iterator[Misfit]:
    """Yield each container whose heap may grow past its memory limit."""
    for container in objects.containers_of(workload.template):
        heaps = _heaps(container)
        name, limit = dig_text(container, "name"), _limit(container, "memory")
        # Which of several settings wins depends on how the program is started.
        if heaps and 0 < limit < min(heaps):
            says = f"limits container {name} to {format_amount(limit)} of memory"
            yield Misfit(workload.ref, f"{says}, and gives it {heaps[min(heaps)]}", f"heap {name}")


async def limit_misfits(
    world: World, past: World, workload: Workload, meter: Meter | None, cluster_name: str
) -> list[Misfit]:
    """Return what is known of each limit that the change lowers, or sets for the first time."""
    earlier = await past.workload(workload.ref)
    olds = {dig_text(old, "name"): old for old in await _containers(past, earlier)}
    related = RelatedObject(workload.ref, Relation.SUBJECT)
    scope = Scope(workload.ref, (), past.now, past.now, (related,), cluster_name=cluster_name)
    found = []
    for container in await _containers(world, workload):
        name = dig_text(container, "name")
        for resource in ("memory", "cpu", "heap") if name in olds else ():
            old, new = _limit(olds[name], resource), _limit(container, resource)
            if not new or 0 < old <= new or (resource == "heap" and not old):
                continue
            says = f"lowers the {resource} limit of container {name} from "
            says += f"{format_amount(old) if old else 'none'} to {format_amount(new)}"
            used, reason = None, "no metrics show what it uses"
            measured = "cpu" if resource == "cpu" else "memory"
            try:
                limit = _limit(olds[name], measured)
                used = await meter.use(scope, name, measured, limit) if meter else None
            except UnavailableError as error:
                reason = f"what it uses could not be read: {error}"
            if used is None:
                found.append(Misfit(workload.ref, f"{says}, and {reason}", is_sure=False))
                continue
            rounded = round(used / _MIB) * _MIB if measured == "memory" else used
            says += f", and it uses {format_amount(rounded)} now"
            if used > new:  # with another program, or more replicas, it may need less
                # A heap is only a part of what is used, and setting one makes another program.
                is_same = program_of(container) == program_of(olds[name])
                is_same = is_same and await _has_same_work(world, past, workload, earlier)
                found.append(Misfit(workload.ref, says, is_sure=is_same))
            else:
                found.append(
                    Misfit(workload.ref, f"{says}, which may not be its peak", untried=True)
                )
    return found


async def _containers(world: World, workload: Workload) -> list[Object]:
    ranges = await world.plan.list("LimitRange", workload.ref.namespace)
    return objects.containers_of(with_defaults(workload.template, ranges.items))


async def _has_same_work(world: World, past: World, workload: Workload, earlier: Workload) -> bool:
    """Return whether a workload keeps its ConfigMaps, and gets no more replicas."""
    old = await past.graph(workload.ref).config_maps_of(earlier)
    new = await world.graph(workload.ref).config_maps_of(workload)
    before, after = (dig_int(each.item, "spec", "replicas") for each in (earlier, workload))
    return old == new and after <= before


def _heaps(container: Object) -> dict[float, str]:
    """Return each heap size that a container is given, in bytes and as it is written."""
    variables = (f"{v.get('name')}={v.get('value')}" for v in dig_list(container, "env"))
    words = " ".join(map(str, (*variables, container.get("command"), container.get("args"))))
    return {
        objects.quantity(f"{found[1] or found[3]}{(found[2] or 'M').upper()}i"): found[0]
        for found in _HEAP.finditer(words)
    }


def _limit(container: Object, resource: str) -> float:
    if resource == "heap":
        return max(_heaps(container), default=0)
    return objects.quantity(dig_text(container, "resources", "limits", resource))
