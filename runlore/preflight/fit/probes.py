"""Compares a container's probes with its ports, and with how its pods behave today."""

from collections.abc import Iterator, Mapping

from runlore.collectors.graph.addresses import mentions
from runlore.collectors.graph.graph import Workload
from runlore.collectors.graph.workloads import period_of, seconds_to_start
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.preflight.fit.world import Misfit, World
from runlore.util.parsing import dig_int, dig_list, dig_map, dig_text

_PROBES = ("startup", "readiness", "liveness")
_HANDLERS = ("httpGet", "tcpSocket", "grpc")
# A pod that turned ready later than this had been ready before.
_LONGEST_START = 600


async def probe_misfits(world: World, past: World, workload: Workload) -> list[Misfit]:
    """Return each probe that asks the wrong port or protocol, or gives up too early."""
    earlier = await past.workload(workload.ref)
    config_maps = await world.graph(workload.ref).config_maps_of(workload)
    has_same_config = config_maps == await past.graph(workload.ref).config_maps_of(earlier)
    olds = {dig_text(old, "name"): old for old in objects.containers_of(earlier.template)}
    found: list[Misfit] = []
    for container in objects.containers_of(workload.template):
        old = olds.get(dig_text(container, "name"), {})
        found += _wrong_ports(workload, container, config_maps, is_new=not old)
        if has_same_config and program_of(container) == program_of(old):
            found += _new_requests(workload, container, old)
        found += _too_early(workload, container, old, earlier.pods)
    return found


def _wrong_ports(
    workload: Workload, container: Object, config_maps: Mapping[str, Object], *, is_new: bool
) -> Iterator[Misfit]:
    """Yield each port that is probed and not declared.

    It may be served all the same if a setting names it, or if the container has never run here.
    """
    ports = objects.ports_of(next(iter(workload.pods), workload.template))
    declared = {dig_text(port, "containerPort") for port in ports}
    for probe, port, _ in _probes(container):
        if port not in declared:
            own = (_port_name(each) for each in dig_list(container, "ports"))
            says = f"{probe} asks port {port}, and the container has {', '.join(own) or 'none'}"
            may_serve = is_new or not declared or mentions(workload.template, config_maps, port)
            is_sure = not (port.isdigit() and may_serve)
            yield Misfit(workload.ref, says, f"probes {port}", is_sure=is_sure)


def _new_requests(workload: Workload, container: Object, old: Object) -> Iterator[Misfit]:
    """Yield what a probe newly asks of a program that stays the same."""
    for probe, port, request in _probes(container):
        known = [each for _, same, each in _probes(old) if same == port and each]
        if not (request and known):
            continue
        schemes = sorted({dig_text(each, "scheme") or "HTTP" for each in known})
        paths = sorted({dig_text(each, "path") or "/" for each in known})
        scheme, path = dig_text(request, "scheme") or "HTTP", dig_text(request, "path") or "/"
        if scheme not in schemes:
            says = f"speaks {scheme} to port {port}, where the same program answers {schemes[0]}"
            yield Misfit(workload.ref, f"{probe} {says}")
        elif path not in paths:
            says = f"asks {path}, and the same program is only known to answer {', '.join(paths)}"
            yield Misfit(workload.ref, f"{probe} {says}", is_sure=False)


def _too_early(
    workload: Workload, container: Object, old: Object, pods: list[Object]
) -> Iterator[Misfit]:
    """Yield a misfit if a probe kills a container sooner than today's pods turned ready."""
    kind = "startup" if dig_map(container, "startupProbe") else "liveness"
    probe, readiness = dig_map(container, f"{kind}Probe"), dig_map(old, "readinessProbe")
    took = min(filter(None, map(_seconds_to_ready, pods)), default=0)
    # It may have been up for one period, or for all the delay, before it was asked.
    unasked = [dig_map(old, "startupProbe"), readiness]
    slack = sum(period_of(p) + dig_int(p, "timeoutSeconds") for p in unasked if p)
    delay = max(dig_int(p, "initialDelaySeconds") for p in unasked)
    allowed = seconds_to_start(probe)
    if probe and readiness and max(allowed, delay) < took - slack and took < _LONGEST_START:
        name = dig_text(container, "name")
        says = f"has a {kind} probe that allows container {name} {allowed} s to start"
        asks = {p: (port, dig_text(request, "path")) for p, port, request in _probes(container)}
        # Another request than that for readiness may be answered sooner.
        is_same = asks.get(_named(kind, container)) == asks.get(_named("readiness", container), ())
        yield Misfit(workload.ref, f"{says}, and its pods took {took} s to be ready", says, is_same)


def _seconds_to_ready(pod: Object) -> int:
    ready = objects.time_at(objects.condition(pod, "ContainersReady"), "lastTransitionTime")
    statuses = objects.container_statuses(pod)
    starts = (objects.time_at(status, "state", "running", "startedAt") for status in statuses)
    started = max(filter(None, starts), default=None)
    return int((ready - started).total_seconds()) if ready and started else 0


def _probes(container: Object) -> Iterator[tuple[str, str, Object]]:
    """Yield each probe of a port: its name, the port's number, and its HTTP request if any."""
    ports = dig_list(container, "ports")
    numbers = {dig_text(port, "name"): dig_text(port, "containerPort") for port in ports}
    for kind in _PROBES:
        probe = dig_map(container, f"{kind}Probe")
        for handler in _HANDLERS:
            port = dig_text(probe, handler, "port")
            if port and not dig_text(probe, handler, "host"):
                yield _named(kind, container), numbers.get(port, port), dig_map(probe, "httpGet")


def _named(kind: str, container: Object) -> str:
    return f"has a {kind} probe in container {dig_text(container, 'name')} that"


def _port_name(port: Object) -> str:
    number, name = dig_text(port, "containerPort"), dig_text(port, "name")
    return f"{number} ({name})" if name else number


def program_of(container: Object) -> list[object]:
    """Return what decides how a container behaves."""
    variables = [(v.get("name"), v.get("value") or "") for v in dig_list(container, "env")]
    return [variables, *(container.get(part) for part in ("image", "command", "args", "envFrom"))]
