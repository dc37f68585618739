"""Compares a container's variables with what refers to them, and with the values that work today.

A variable is named, and never its value: whoever may rate a change may not read ConfigMaps.
"""

import re
from collections.abc import Iterator, Mapping

from runlore.collectors.graph.graph import Workload
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.preflight.fit.world import Misfit, World
from runlore.util.parsing import dig, dig_list, dig_map, dig_text

Variables = dict[str, str]

_REFERENCE = re.compile(r"(?<!\$)\$\((\w+)\)")
_TIMEOUT = re.compile(r"(?i)time_?out|deadline")
_DURATION = re.compile(r"(?P<number>\d{1,15}(?:\.\d{1,9})?)(?P<unit>ms|s|m|h|)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "": 1}
# Tuning moves a time-out by less than this. A wrong unit moves it by more.
_STEEP_CUT = 10
# The names that a server answers to, in Django and ASP.NET. Another prefix may mean whom it calls.
_ALLOWED_HOSTS = re.compile(r"(?i)(?:django_|aspnetcore_)?allowed_?hosts")


async def variable_misfits(world: World, past: World, workload: Workload) -> list[Misfit]:
    """Return each variable that is gone though still referred to, and each steep time-out cut."""
    olds = await _by_container(past, await past.workload(workload.ref))
    config_maps = await world.graph(workload.ref).config_maps_of(workload)
    found: list[Misfit] = []
    for container in objects.containers_of(workload.template):
        name = dig_text(container, "name")
        old, new = olds.get(name, {}), _variables(container, config_maps)
        written = str([container.get(part) for part in ("command", "args", "env")])
        # A Secret, or a ConfigMap that was not read, may hold any variable.
        sources = (dig_text(s, "configMapRef", "name") for s in dig_list(container, "envFrom"))
        is_sure = all(source in config_maps for source in sources)
        for gone in sorted((old.keys() - new.keys()) & set(_REFERENCE.findall(written))):
            says = f"refers to $({gone}) in container {name}, which loses that variable"
            found.append(Misfit(workload.ref, says, is_sure=is_sure))
        found += (Misfit(workload.ref, says, is_sure=False) for says in _steep_cuts(old, new))
    return found


async def refused_host(world: World, past: World, server: Workload, host: str) -> str:
    """Return the variable of allowed hosts in which a server stops allowing this one, if any."""
    olds = await _by_container(past, await past.workload(server.ref))
    for container, variables in (await _by_container(world, server)).items():
        for name in filter(_ALLOWED_HOSTS.fullmatch, variables):
            old, new = olds.get(container, {}).get(name, ""), variables[name]
            is_known = new and "$(" not in new
            if is_known and _allows(old, host) and not _allows(new, host):
                return name
    return ""


def _allows(hosts: str, host: str) -> bool:
    """Return whether a list has a host. `*`, `*.a.b` and `.a.b` each stand for many."""
    patterns = re.findall(r"[\w*.-]+", hosts.lower())
    return any(host.endswith(p.lstrip("*")) if p[0] in "*." else p == host for p in patterns)


def _steep_cuts(old: Variables, new: Variables) -> Iterator[str]:
    """Yield each time-out that is cut steeply. A bare number is compared only with another."""
    for name in filter(_TIMEOUT.search, new):
        before, after = _DURATION.fullmatch(old.get(name, "")), _DURATION.fullmatch(new[name])
        if not (before and after) or bool(before["unit"]) != bool(after["unit"]):
            continue
        if 0 < _seconds(after) * _STEEP_CUT <= _seconds(before):  # zero usually means no time-out
            cut = f"has {name} cut to 1/{_STEEP_CUT} or less"
            yield f"{cut}, and nothing shows that its work is that fast"


def _seconds(duration: re.Match[str]) -> float:
    return float(duration["number"]) * _SECONDS[duration["unit"]]


async def _by_container(world: World, workload: Workload) -> dict[str, Variables]:
    config_maps = await world.graph(workload.ref).config_maps_of(workload)
    containers = objects.containers_of(workload.template)
    return {dig_text(c, "name"): _variables(c, config_maps) for c in containers}


def _variables(container: Object, config_maps: Mapping[str, Object]) -> Variables:
    """Return a container's variables. One whose value is not known has no text."""
    found: Variables = {}
    for source in dig_list(container, "envFrom"):
        data = dig_map(config_maps.get(dig_text(source, "configMapRef", "name")), "data")
        found |= {f"{dig_text(source, 'prefix')}{key}": str(text) for key, text in data.items()}
    for variable in dig_list(container, "env"):
        key = dig_map(variable, "valueFrom", "configMapKeyRef")
        held = dig(config_maps.get(dig_text(key, "name")), "data", dig_text(key, "key"))
        found[dig_text(variable, "name")] = dig_text(variable, "value") or str(held or "")
    return found
