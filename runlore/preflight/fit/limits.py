"""Compares a container's limits with its own heap setting, and with what it uses today."""

import re
from collections.abc import Iterator
from typing import NamedTuple, Protocol, runtime_checkable

from runlore.collectors.graph.graph import Workload
from runlore.collectors.graph.resources import format_amount
from runlore.evidence.model import RelatedObject, Relation, Scope
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.preflight.fit.limit_ranges import with_defaults
from runlore.preflight.fit.probes import program_of
from runlore.preflight.fit.world import Misfit, World, replicas_of
from runlore.util.errors import UnavailableError
from runlore.util.parsing import dig_list, dig_text

_MIB = 2**20
# The largest heap of the JVM, Go and Node.js: a number, and a unit that is MiB if it is left out.
_HEAP = re.compile(
    r"(?:-Xmx|GOMEMLIMIT=)(?P<size>\d{1,9})(?P<unit>[kKmMgG])(?:iB)?\b"
    r"|--max[-_]old[-_]space[-_]size=(?P<mebibytes>\d{1,9})\b"
)


@runtime_checkable
class Meter(Protocol):
    """A source of metrics."""

    async def use(self, scope: Scope, container: str, resource: str, limit: float) -> float | None:
        """Return what a container uses, if known. `limit` is today's. Raises UnavailableError."""


class _Cut(NamedTuple):
    """A limit that a change lowers. An `old` of zero means that there was none."""

    name: str
    # Whose use it is compared with.
    resource: str
    old: float
    new: float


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
    misfits = []
    for container in await _containers(world, workload):
        name = dig_text(container, "name")
        if name not in olds:
            continue
        for cut in _cuts(olds[name], container):
            lowers = f"lowers the {cut.name} of container {name} from "
            lowers += f"{format_amount(cut.old) if cut.old else 'none'} to {format_amount(cut.new)}"
            used, reason = None, "no metrics show what it uses"
            try:
                limit = _limit(olds[name], cut.resource)
                used = await meter.use(scope, name, cut.resource, limit) if meter else None
            except UnavailableError as error:
                reason = f"what it uses could not be read: {error}"
            if used is None:
                misfits.append(Misfit(workload.ref, f"{lowers}, and {reason}", is_sure=False))
                continue
            rounded = round(used / _MIB) * _MIB if cut.resource == "memory" else used
            says = f"{lowers}, and it uses {format_amount(rounded)} now"
            if used > cut.new:  # with another program, or more replicas, it may need less
                # A heap is only a part of what is used, and setting one makes another program.
                is_same_program = program_of(container) == program_of(olds[name])
                is_sure = is_same_program and await _has_same_work(world, past, workload, earlier)
                misfits.append(Misfit(workload.ref, says, is_sure=is_sure))
            else:
                says += ", which may not be its peak"
                misfits.append(Misfit(workload.ref, says, untried=True))
    return misfits


def _cuts(old: Object, new: Object) -> Iterator[_Cut]:
    """Yield each limit of a container that is lowered or first set, and its heap if it shrinks."""
    for resource in ("memory", "cpu"):
        before, after = _limit(old, resource), _limit(new, resource)
        if after and (after < before or not before):
            yield _Cut(f"{resource} limit", resource, before, after)
    before, after = max(_heaps(old), default=0), max(_heaps(new), default=0)
    if 0 < after < before:
        yield _Cut("heap limit", "memory", before, after)


async def _containers(world: World, workload: Workload) -> list[Object]:
    ranges = await world.plan.list("LimitRange", workload.ref.namespace)
    return objects.containers_of(with_defaults(workload.template, ranges.items))


async def _has_same_work(world: World, past: World, workload: Workload, earlier: Workload) -> bool:
    """Return whether a workload keeps its ConfigMaps, and gets no more replicas."""
    old = await past.graph(workload.ref).config_maps_of(earlier)
    new = await world.graph(workload.ref).config_maps_of(workload)
    return old == new and replicas_of(workload) <= replicas_of(earlier)


def _heaps(container: Object) -> dict[float, str]:
    """Return each heap size that a container is given, in bytes and as it is written."""
    variables = (f"{v.get('name')}={v.get('value')}" for v in dig_list(container, "env"))
    words = " ".join(map(str, (*variables, container.get("command"), container.get("args"))))
    heaps = {}
    for setting in _HEAP.finditer(words):
        number, unit = setting["size"] or setting["mebibytes"], setting["unit"] or "M"
        heaps[objects.quantity(f"{number}{unit.upper()}i")] = setting[0]
    return heaps


def _limit(container: Object, resource: str) -> float:
    return objects.quantity(dig_text(container, "resources", "limits", resource))
