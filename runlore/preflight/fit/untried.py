"""Names the parts of a change that no comparison can judge, since only running them shows a fault.

A setting is named, and never its value: whoever may rate a change may not read ConfigMaps.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence

from runlore.collectors.graph.graph import Workload, workloads_in
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.objects import Inventory
from runlore.kube.refs import Ref
from runlore.preflight.fit.calls import Callers
from runlore.preflight.fit.plan import merged
from runlore.preflight.fit.references import needs_of
from runlore.preflight.fit.world import Misfit, World, is_wanted, replicas_of
from runlore.util.parsing import dig, dig_list, dig_map, dig_text
from runlore.util.redaction import redact_data

_NAMED = 5
_READ_ONLY_VOLUMES = {"configMap", "secret", "projected", "downwardAPI", "image"}


async def untried_in(
    world: World, past: World, workload: Workload, callers: Callers
) -> list[Misfit]:
    """Return what is new about a workload's program. `callers` are those of each Service today."""
    earlier = await past.workload(workload.ref)
    lines = [text async for text in _new_load(world, past, workload, earlier, callers)]
    lines += _new_images(workload, earlier)
    # A new workload behind a Service that others serve, such as a canary, is compared with those.
    graph = past.graph(workload.ref)
    services = [] if earlier.template else earlier.inventory.services_selecting(workload.template)
    peers = [peer for service in services for peer in await graph.behind(service)]
    model = peers[0] if peers else earlier
    if model.template:
        old_maps = await graph.config_maps_of(model)
        new_maps = await world.graph(workload.ref).config_maps_of(workload)
        old, new = _settings(model.template, old_maps), _settings(workload.template, new_maps)
        changed = await asyncio.to_thread(_changed, old, new)
        than = "" if model is earlier else f" than {model.ref}, whose requests it shares"
        lines += [f"gets other settings{than}: {_some(changed)}"] if changed else []
    if not (lines or earlier.template):
        lines = ["is new, so nothing shows how it behaves"]
    untried = [Misfit(workload.ref, line, untried=True) for line in lines]
    return untried + list(_new_restrictions(workload, earlier))


def stopped_work(inventory: Inventory, past: Inventory) -> Iterator[Misfit]:
    """Yield each workload that stops. No manifest says who reads what it writes."""
    for earlier in filter(is_wanted, workloads_in(past)):
        workload = Workload(earlier.ref, inventory)
        if dig(workload.item, "spec", "suspend") and not dig(earlier.item, "spec", "suspend"):
            says = "is suspended, and nothing shows what relies on its runs"
            yield Misfit(workload.ref, says, is_sure=False)
        elif earlier.item and not (workload.item and is_wanted(workload)):
            says = "stops, and nothing shows what relies on its work"
            yield Misfit(workload.ref, says, untried=True)


def new_links(inventory: Inventory, past: Inventory) -> Iterator[Misfit]:
    """Yield each new Service, whose variables a program may take for settings of its own."""
    if all(dig(w.template, "spec", "enableServiceLinks") is False for w in workloads_in(inventory)):
        return
    for service in inventory.items("Service"):
        ref = objects.ref_of(service)
        if objects.is_proxied(service) and not past.find(ref):
            variable = f"{ref.name.upper().replace('-', '_')}_PORT"
            says = f"is new, so pods that start there get the variable {variable}"
            yield Misfit(ref, says, untried=True)


async def _new_load(
    world: World, past: World, workload: Workload, earlier: Workload, callers: Callers
) -> AsyncIterator[str]:
    """Yield each Service that gets a new client, or more replicas of one."""
    known = {call.ref for call in await past.graph(workload.ref).calls_of(earlier)}
    calls = await world.graph(workload.ref).calls_of(workload)
    before, after = replicas_of(earlier), replicas_of(workload)
    for service in dict.fromkeys(call.ref for call in calls if call.service):
        if service in known and after <= before:
            continue
        others = [str(caller) for caller in callers.get(service, ()) if caller != workload.ref]
        shared = f"{service}, which also serves {_some(others)}" if others else str(service)
        if service not in known:
            yield f"is a new client of {shared}"
        else:
            yield f"goes from {before} to {after} replicas, each a client of {shared}"


def _new_images(workload: Workload, earlier: Workload) -> Iterator[str]:
    for image in sorted(_images(workload.template) - _images(earlier.template)):
        if not any(image in _images(pod) for pod in earlier.inventory.items("Pod")):
            yield f"gets the image {image}, which nothing in its namespace runs yet"
        elif earlier.template:
            yield f"gets the image {image}, which only other workloads run"


def _images(pod: Object) -> set[str]:
    return {dig_text(container, "image") for container in objects.containers_of(pod)} - {""}


def _settings(pod: Object, config_maps: Mapping[str, Object]) -> dict[tuple[str, str], object]:
    """Return all that configures a pod's programs, by its name and where it is."""
    found: dict[tuple[str, str], object] = {}
    for container in objects.containers_of(pod):
        place = f"container {dig_text(container, 'name')}"
        for variable in dig_list(container, "env"):
            value = dig_text(variable, "value") or dig_map(variable, "valueFrom")
            found[dig_text(variable, "name"), place] = value
        for part in ("command", "args", "envFrom"):
            found[part, place] = container.get(part) or None
    needs = list(needs_of(pod, ""))
    for name, item in config_maps.items():
        keys = {key for ref, key in needs if ref == Ref("ConfigMap", name)} or {""}
        uses_all = "" in keys
        for key, text in dig_map(item, "data").items():
            if uses_all or key in keys:
                found[key, f"ConfigMap/{name}"] = text
    return found


def _changed(
    old: Mapping[tuple[str, str], object], new: Mapping[tuple[str, str], object]
) -> list[str]:
    """Return the settings that differ, apart from secrets and from defaults that are filled in."""
    names = []
    for name, place in dict.fromkeys((*new, *old)):
        before, after = old.get((name, place)), new.get((name, place))
        differs = merged(before, {}, after) != before
        if differs and redact_data({name: before}) != redact_data({name: after}):
            names.append(f"{name} in {place}")
    return names


def _new_restrictions(workload: Workload, earlier: Workload) -> Iterator[Misfit]:
    """Yield each container whose rights change. It is a doubt if it can write nowhere any more."""
    olds = {dig_text(old, "name"): old for old in objects.containers_of(earlier.template)}
    for container in objects.containers_of(workload.template):
        name = dig_text(container, "name")
        if name not in olds:
            continue
        old, new = _rights(olds[name], earlier.template), _rights(container, workload.template)
        changed = [key for key in old | new if old.get(key) != new.get(key)]
        is_locked = "readOnlyRootFilesystem" in changed and new.get("readOnlyRootFilesystem")
        if is_locked and not _has_writable_mount(container, workload.template):
            says = f"makes the root of container {name} read-only, and gives it no writable mount"
            yield Misfit(workload.ref, says, is_sure=False)
        elif changed:
            says = f"changes what container {name} may do: {_some(changed)}"
            yield Misfit(workload.ref, says, untried=True)


def _rights(container: Object, pod: Object) -> Object:
    return dig_map(pod, "spec", "securityContext") | dig_map(container, "securityContext")


def _has_writable_mount(container: Object, pod: Object) -> bool:
    volumes = dig_list(pod, "spec", "volumes")
    read_only = {dig_text(v, "name") for v in volumes if not _READ_ONLY_VOLUMES.isdisjoint(v)}
    mounts = dig_list(container, "volumeMounts")
    return any(not dig(m, "readOnly") and dig_text(m, "name") not in read_only for m in mounts)


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMED
    return ", ".join(names[:_NAMED]) + (f" and {more} more" if more > 0 else "")
