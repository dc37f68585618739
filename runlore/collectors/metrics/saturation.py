"""Whether a gauge's reading is part of this incident, has always been so, or is over."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from math import inf

from runlore.collectors.metrics.api import Prometheus, Series, Window
from runlore.collectors.metrics.findings import Finding
from runlore.collectors.metrics.gauges import MEMORY, Gauge, Probe, is_alerted_on
from runlore.collectors.metrics.shapes import Form, Shape, number, percent, shape_of
from runlore.domain.errors import UnavailableError
from runlore.domain.evidence import Kind, Scope, Signal, Weight
from runlore.domain.masking import contains
from runlore.domain.notebook import Sign

_MAX_SERIES = 10
# A rule's usual `for:`. What had passed by then did not make the alert fire.
_LEAD = timedelta(minutes=15)
# Fewer points than this over the threshold are a blip.
_SUSTAINED = 3
# Use passes a limit only a little, or when the limit is cut. Beyond this, the units differ.
_HIGHEST_SHARE = 10


async def read_probe(
    api: Prometheus, probe: Probe, scope: Scope, seen: Sequence[Signal]
) -> list[Finding]:
    """Each abnormal series, or else the highest. `seen` is what the cluster has shown."""
    found = await api.range(probe.query, Window.around(scope))
    return await asyncio.to_thread(_findings, probe, found, scope, seen)


def _findings(
    probe: Probe, found: list[Series], scope: Scope, seen: Sequence[Signal]
) -> list[Finding]:
    def peak(series: Series) -> float:
        return max((value for _, value in series.points if value > 0), default=0)

    if probe.gauge.threshold and any(_HIGHEST_SHARE < peak(series) < inf for series in found):
        raise UnavailableError("the values are far too high to be shares of a limit")
    findings = [
        _finding(probe, series.shown("container") or series.shown("mountpoint"), shape, scope, seen)
        for series in sorted(found, key=peak, reverse=True)[:_MAX_SERIES]
        if (shape := shape_of(series.points))
    ]
    kept = [finding for finding in findings if finding.sign] or findings[:1]
    return [replace(finding, warning=found[0].warning) for finding in kept]


def _finding(
    probe: Probe, part: str, shape: Shape, scope: Scope, seen: Sequence[Signal]
) -> Finding:
    gauge = probe.gauge
    told = shape.describe(Window.around(scope), percent if gauge.threshold else number)
    text = f"{part}: {gauge.title}: {told}" if part else f"{gauge.title}: {told}"
    kills = [
        signal
        for signal in seen
        if gauge is MEMORY and signal.reason == "OOMKilled" and signal.is_current
        if signal.owner == probe.place.owner and contains(signal.quote, part)
    ]
    weight = _weigh(gauge, shape, scope, was_killed=bool(kills))
    if weight is None:
        return Finding(probe.place, text, None, shape.began)
    says = gauge.says.format(part)
    since = [value for at, value in shape.points if at >= scope.onset.timestamp()]
    peak = max(since if since and weight is Weight.CAUSE else (v for _, v in shape.points))
    words = f"{says}, at {percent(peak)}" if gauge.threshold else says
    # The reading and the kill are one fault, which must not get two signatures.
    fault = kills[0].fault if kills else ""
    sign = Sign(Kind.METRIC, gauge.reason, words, weight, fault=fault, keys=(says,))
    return Finding(probe.place, f"{words}\n{gauge.title}: {told}", sign, shape.began)


def _weigh(gauge: Gauge, shape: Shape, scope: Scope, *, was_killed: bool) -> Weight | None:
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
    was_high = sum(at < onset for at in high) > len(earlier) / 4
    has_grown = shape.form in (Form.STEP, Form.RAMP) and shape.after > shape.before
    is_chronic = was_high and not has_grown and not is_alerted_on(gauge, scope)
    return Weight.NOISE if is_chronic else Weight.CAUSE
