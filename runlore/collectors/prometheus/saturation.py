"""Measures how near the subject is to its limits of memory, CPU and disk.

The queries use the series of cAdvisor, the kubelet and the usual exporters. A high reading is a
cause only if it is part of this incident: not if it has always been so, or is over.

A gauge's `reason` and `says` go into users' signatures, so they must never change.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from math import inf

from runlore.collectors.prometheus.api import Series, Window
from runlore.collectors.prometheus.promql import cluster_matchers, pod_matchers
from runlore.collectors.prometheus.shapes import Shape, Trend, number, percent, shape_of
from runlore.collectors.querying import literal, quoted, workloads_in
from runlore.evidence.builder import Place, RawSignal
from runlore.evidence.chain import Finding, FindingType
from runlore.evidence.curves import Curve
from runlore.evidence.limits import is_alerted_on
from runlore.evidence.model import Kind, Relation, Scope, Signal, Weight
from runlore.util.errors import UnavailableError
from runlore.util.masking import contains

# Where kube-prometheus's own rules alert.
_THROTTLED = 0.25  # CPUThrottlingHigh
_FILLED = 0.85  # KubePersistentVolumeFillingUp
_SATURATED = 0.9  # NodeMemoryHighUtilization, NodeCPUHighUsage
_FULL = 0.97  # the same rule, at its critical level
_RATE_SECONDS = 300

_MAX_SERIES = 10
# A rule's usual `for:`. What had passed by then did not make the alert fire.
_LEAD = timedelta(minutes=15)
# Fewer points than this over the threshold are a blip.
_SUSTAINED = 3
# A gauge that was high for more than this share of the time before the onset is always so.
_CHRONIC_SHARE = 0.25
# Use passes a limit only a little, or when the limit is cut. Beyond this, the units differ.
_HIGHEST_SHARE = 10


@dataclass(frozen=True, slots=True)
class MetricFinding:
    """What one query showed, ready to be recorded as evidence."""

    place: Place
    text: str
    # None for a reading that is normal.
    raw_signal: RawSignal | None
    at: datetime | None
    # Why the server's answer may be incomplete.
    warning: str = ""
    curve: Curve | None = None


@dataclass(frozen=True, slots=True)
class Gauge:
    """One thing that is measured, and how a high reading of it is worded."""

    title: str
    reason: str
    # `{}` is the container or the mount point.
    says: str
    # The share of a limit from which it is a cause. None for a count, which is a symptom.
    threshold: float | None


MEMORY = Gauge(
    "memory use against its limit",
    "MemorySaturated",
    "container {} is near its memory limit",
    _SATURATED,
)
THROTTLING = Gauge("CPU throttling", "CPUThrottled", "container {} is CPU throttled", _THROTTLED)
RESTARTS = Gauge("restarts in 5 minutes", "Restarting", "container {} restarts", None)
VOLUME = Gauge("volume use", "VolumeSaturated", "the volume is nearly full", _FILLED)
INODES = Gauge("inode use", "InodesSaturated", "the volume is nearly out of inodes", _FILLED)
NODE_MEMORY = Gauge("memory use", "MemorySaturated", "the node is nearly out of memory", _SATURATED)
NODE_CPU = Gauge("CPU use", "CPUSaturated", "the node's CPUs are busy", _SATURATED)
NODE_DISK = Gauge("disk use", "DiskSaturated", "the filesystem at {} is nearly full", _FILLED)


@dataclass(frozen=True, slots=True)
class Probe:
    """The query that reads one gauge for one object."""

    gauge: Gauge
    place: Place
    query: str


def probes_for(scope: Scope) -> Iterator[Probe]:
    """Yield the probes that suit the kind of the incident's subject."""
    subject, cluster = scope.subject, cluster_matchers(scope)
    own = Place(subject, subject, Relation.SUBJECT)
    step = Window.around(scope).step
    if subject.kind == "Node":
        yield from _of_node(own, cluster)
    elif subject.kind == "PersistentVolumeClaim":
        claim = f"persistentvolumeclaim={quoted(subject.name)}"
        yield from _of_claim(
            own, _braces(f"namespace={quoted(subject.namespace)}", claim, *cluster)
        )
    else:
        for related in workloads_in(scope):
            place = Place(related.ref, related.ref, related.relation)
            yield from _of_pods(place, [*pod_matchers(related), *cluster], step)


def _of_pods(place: Place, pods: list[str], step: int) -> Iterator[Probe]:
    """Yield probes for the worst pod of each container, so that replaced pods draw one line."""
    # cAdvisor also reports each pod's total and its sandbox.
    matchers = [*pods, 'container!=""', 'container!="POD"']
    own, each = _braces(*matchers), "max by (pod, container)"
    of_memory = _braces(*matchers, 'resource="memory"')
    metric = f"container_memory_working_set_bytes{own}"
    # The peak before an OOM kill may fall between two steps.
    used = f"{each} (max_over_time({metric}[{step}s]) or {metric})"
    limit = (
        f"{each} (kube_pod_container_resource_limits{of_memory} > 0)"
        f" or {each} (container_spec_memory_limit_bytes{own} > 0)"
    )
    # A pod's limit is the sum of its containers', unless its spec sets one for them to share.
    whole = _braces(*pods, 'container=""')
    of_pod = f"max by (pod) (container_spec_memory_limit_bytes{whole} > 0)"
    shared = f"({of_pod} unless {of_pod} >= sum by (pod) ({limit}))"
    # The use of a shared limit is put down to the container that uses most.
    largest, total = f"topk by (pod) (1, {used})", f"sum by (pod) ({used})"
    together = f"max by (container) ({largest} * 0 + on (pod) group_left () ({total} / {shared}))"
    yield Probe(MEMORY, place, f"max by (container) ({used} / ({limit}) or {together})")
    throttled, periods = (
        f"{each} (rate(container_cpu_cfs_{name}_total{own}[{_RATE_SECONDS}s]))"
        for name in ("throttled_periods", "periods")
    )
    yield Probe(THROTTLING, place, f"max by (container) ({throttled} / {periods})")
    restarts = f"increase(kube_pod_container_status_restarts_total{own}[{_RATE_SECONDS}s])"
    yield Probe(RESTARTS, place, f"sum by (container) ({each} ({restarts}))")


def _of_claim(place: Place, own: str) -> Iterator[Probe]:
    for gauge, free, used, size in (
        (VOLUME, "available_bytes", "used_bytes", "capacity_bytes"),
        (INODES, "inodes_free", "inodes_used", "inodes"),
    ):
        free, used, size = (f"max(kubelet_volume_stats_{name}{own})" for name in (free, used, size))
        yield Probe(gauge, place, f"(1 - {free} / {size}) or {used} / {size}")


def _of_node(place: Place, cluster: list[str]) -> Iterator[Probe]:
    name = place.owner.name
    address = "instance=~" + quoted(f"{literal(name)}(?::[0-9]+)?")
    uname = "node_uname_info" + _braces(f"nodename={quoted(name)}", *cluster)

    def on_node(share: Callable[[str], str], *more: str) -> str:
        """node-exporter's series name their node in one of three ways."""
        by_label, by_address, every = (
            share(_braces(*which, *more, *cluster))
            for which in ([f"node={quoted(name)}"], [address], [])
        )
        return f"({by_label}) or ({by_address}) or (({every}) and on (instance) {uname})"

    memory = on_node(
        lambda m: f"1 - node_memory_MemAvailable_bytes{m} / node_memory_MemTotal_bytes{m}"
    )
    yield Probe(NODE_MEMORY, place, f"max({memory})")
    idle = on_node(lambda m: f"rate(node_cpu_seconds_total{m}[{_RATE_SECONDS}s])", 'mode="idle"')
    yield Probe(NODE_CPU, place, f"1 - avg({idle})")
    disk = on_node(
        lambda m: (
            f"(1 - node_filesystem_avail_bytes{m} / node_filesystem_size_bytes{m})"
            f" unless node_filesystem_readonly{m} == 1"
        ),
        'fstype!~"tmpfs|ramfs|overlay|squashfs|erofs|iso9660"',
    )
    yield Probe(NODE_DISK, place, f"max by (mountpoint) ({disk})")


def _braces(*matchers: str) -> str:
    return f"{{{','.join(matchers)}}}"


def gauge_findings(
    probe: Probe, found: list[Series], window: Window, scope: Scope, seen: Sequence[Signal]
) -> list[MetricFinding]:
    """Return a finding for each abnormal series of a probe, or else for the highest.

    `seen` are the signals that the cluster has shown.
    """

    def peak(series: Series) -> float:
        return max((value for _, value in series.points if value > 0), default=0)

    if probe.gauge.threshold and any(_HIGHEST_SHARE < peak(series) < inf for series in found):
        raise UnavailableError("the values are far too high to be shares of a limit")
    findings = []
    for series in sorted(found, key=peak, reverse=True)[:_MAX_SERIES]:
        shape = shape_of(series.points)
        if shape:
            part = series.shown("container") or series.shown("mountpoint")
            findings.append(_finding(probe, part, shape, window, scope, seen))
    kept = [finding for finding in findings if finding.raw_signal]
    if findings and not kept:
        kept = [findings[0]]
    return [replace(finding, warning=found[0].warning) for finding in kept]


def limit_reached(probe: Probe, found: list[Series]) -> Finding | None:
    """Return a finding if a gauge is at its limit now, and was not always. It blocks."""
    gauge = probe.gauge
    # A volume works until it is quite full.
    limit = _FULL if gauge in (VOLUME, INODES) else gauge.threshold or inf
    for series in found[:_MAX_SERIES]:
        shape = shape_of(series.points)
        if shape is None or not limit <= shape.points[-1][1] < _HIGHEST_SHARE:
            continue
        (first, _), (last, latest) = shape.points[0], shape.points[-1]
        has_risen = shape.began and shape.before < limit
        if has_risen or last - first < _LEAD.total_seconds() or limit == _FULL:
            state = gauge.says.format(series.shown("container"))
            was = f", up from {percent(shape.before)}" if has_risen else ""
            says = f"is at a limit: {state}, at {percent(latest)}{was}"
            return Finding(
                FindingType.SATURATED, probe.place.owner, says, keys=(state,), reason=gauge.reason
            )
    return None


def _finding(
    probe: Probe, part: str, shape: Shape, window: Window, scope: Scope, seen: Sequence[Signal]
) -> MetricFinding:
    gauge = probe.gauge
    description = shape.describe(window, percent if gauge.threshold else number)
    text = f"{part}: {gauge.title}: {description}" if part else f"{gauge.title}: {description}"
    kills = [
        signal
        for signal in seen
        if gauge is MEMORY and signal.reason == "OOMKilled" and signal.is_current
        if signal.owner == probe.place.owner and _is_about_container(signal, part)
    ]
    weight = _weigh(gauge, shape, scope, was_killed=bool(kills))
    if weight is None:
        return MetricFinding(probe.place, text, None, shape.began)
    says = gauge.says.format(part)
    since = [value for at, value in shape.points if at >= scope.onset.timestamp()]
    peak = max(value for _, value in shape.points)
    if since and weight is Weight.CAUSE:
        peak = max(since)
    words = f"{says}, at {percent(peak)}" if gauge.threshold else says
    # The reading and the kill are one fault, which must not get two signatures.
    fault = kills[0].fault if kills else ""
    raw_signal = RawSignal(Kind.METRIC, gauge.reason, words, weight, fault=fault, keys=(says,))
    return MetricFinding(
        probe.place, f"{words}\n{gauge.title}: {description}", raw_signal, shape.began
    )


def _weigh(gauge: Gauge, shape: Shape, scope: Scope, *, was_killed: bool) -> Weight | None:
    """Return how much a series says about this incident, or None if it was never high."""
    onset = scope.onset.timestamp()
    high = [at for at, value in shape.points if value > 0 and value >= (gauge.threshold or 0)]
    if not high:
        return None
    if high[-1] < onset:
        return Weight.HISTORY
    if gauge.threshold is None:
        return Weight.SYMPTOM
    if was_killed:
        return Weight.CAUSE
    fired = min([scope.now, *(alert.starts_at for alert in scope.alerts if alert.starts_at)])
    recent = [at for at in high if at >= max(onset, (fired - _LEAD).timestamp())]
    if not recent:
        return Weight.HISTORY
    if len(recent) < _SUSTAINED and recent[-1] != shape.points[-1][0]:
        return Weight.NOISE
    # A heap that is sized to its limit, or a sidecar that is always throttled.
    earlier = [at for at, _ in shape.points if at < onset]
    was_high = len([at for at in high if at < onset]) > _CHRONIC_SHARE * len(earlier)
    has_grown = shape.form in (Trend.STEP, Trend.RAMP) and shape.after > shape.before
    is_chronic = was_high and not has_grown and not is_alerted_on(gauge.reason, scope.alerts)
    return Weight.NOISE if is_chronic else Weight.CAUSE


def _is_about_container(signal: Signal, name: str) -> bool:
    if signal.container and name:
        return signal.container == name
    return contains(signal.quote, name)  # an event names its container only in its message
