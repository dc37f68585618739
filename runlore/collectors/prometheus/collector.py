"""Collects metrics: the series behind each alert (`rules`), and resource use (`saturation`).

The walk to the root also asks it for `traffic`. All queries run at once, and each answer is kept
whatever becomes of the others.
"""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from runlore.collectors.graph.telemetry import Traffic
from runlore.collectors.prometheus.rules import alerts_with_rules, read_rule
from runlore.collectors.prometheus.saturation import (
    MetricFinding,
    Probe,
    gauge_findings,
    limit_reached,
    probes_for,
)
from runlore.collectors.prometheus.sources import MetricSource
from runlore.collectors.prometheus.traffic import traffic_in, traffic_probes
from runlore.collectors.prometheus.use import use_of
from runlore.evidence.builder import EvidenceBuilder
from runlore.evidence.chain import Finding
from runlore.evidence.model import Kind, RelatedObject, Scope, Signal, Weight
from runlore.llm.types import Tool
from runlore.util.errors import UnavailableError

_MAX_EVIDENCE = 8
_EMPTY = "the server has no such series, which says nothing about the value"

# Each running query, with the title by which a data gap names it.
_Queries = Mapping[asyncio.Task[list[MetricFinding]], str]


class MetricsCollector:
    """The source for a server with Prometheus's query API, or for a snapshot of its series."""

    name = "metrics"
    kinds = frozenset((Kind.METRIC,))
    tells_clusters_apart = True

    def __init__(self, source: MetricSource, timeout: timedelta) -> None:
        self.timeout = timeout
        self._source = source

    async def check(self) -> str:
        """Check that the server answers a query."""
        return await self._source.check()

    async def close(self) -> None:
        """Close the HTTP client."""
        await self._source.close()

    async def tools(self, scope: Scope) -> Sequence[Tool]:
        """Return the tools that query and discover metrics."""
        return self._source.tools(scope)

    async def collect(self, builder: EvidenceBuilder) -> None:
        """Record the alerts' series, and the subject's use of its resources."""
        scope, seen = builder.scope, tuple(builder.signals)
        rules = {
            asyncio.create_task(read_rule(self._source, alert, scope)): f"the rule {alert.name}"
            for alert in alerts_with_rules(scope)
        }
        gauges = {
            asyncio.create_task(self._read_probe(probe, scope, seen)): probe.gauge.title
            for probe in probes_for(scope)
        }
        try:
            await asyncio.gather(*rules, *gauges, return_exceptions=True)
        finally:  # at the deadline too
            _note(builder, rules, gauges)

    async def traffic(self, namespace: str, names: Sequence[str], scope: Scope) -> list[Traffic]:
        """Return the calls that a mesh or a service graph has measured in a namespace."""
        window = self._source.window(scope)
        probes = filter(self._source.has, traffic_probes(namespace, scope))
        answers = await asyncio.gather(*(self._source.gauge(probe, window) for probe in probes))
        return await asyncio.to_thread(traffic_in, *answers) if answers else []

    async def saturation(self, related: RelatedObject, scope: Scope) -> Finding | None:
        """Return the limit of CPU, memory or disk that a workload or a claim has run into."""
        scope = replace(scope, subject=related.ref, related_objects=(related,))
        window = self._source.window(scope)
        probes = [p for p in probes_for(scope) if p.gauge.threshold and self._source.has(p)]
        answers = await asyncio.gather(*(self._source.gauge(probe, window) for probe in probes))
        found = await asyncio.to_thread(list, map(limit_reached, probes, answers))
        return next(filter(None, found), None)

    async def use(self, scope: Scope, container: str, resource: str, limit: float) -> float | None:
        """Return how much memory or CPU a container of the scope's subject uses, if known."""
        return await use_of(self._source, scope, container, resource, limit)

    async def _read_probe(
        self, probe: Probe, scope: Scope, seen: Sequence[Signal]
    ) -> list[MetricFinding]:
        window = self._source.window(scope)
        found = await self._source.gauge(probe, window)
        return await asyncio.to_thread(gauge_findings, probe, found, window, scope, seen)


def _note(builder: EvidenceBuilder, rules: _Queries, gauges: _Queries) -> None:
    """Record the findings of the queries that finished, and a data gap for those without any."""
    findings: list[MetricFinding] = []
    # By reason, the titles of the queries that found nothing.
    missed: dict[str, list[str]] = defaultdict(list)
    has_missed_a_gauge = False
    for task, title in {**rules, **gauges}.items():
        if task.cancelled() or not task.done():  # the deadline is reported for the whole source
            continue
        try:
            found, reason = task.result(), _EMPTY
        except UnavailableError as error:
            found, reason = [], str(error).rstrip(".")
        findings += found
        if not found:
            missed[reason].append(title)
            has_missed_a_gauge |= task in gauges
    if missed and not findings and _EMPTY not in missed:  # every query met an error
        builder.failed.add(MetricsCollector.name)
    _note_findings(builder, sorted(findings, key=_rank))
    blinds = [Kind.METRIC] if has_missed_a_gauge or not findings else []
    for reason, titles in missed.items():
        queries = ", ".join(dict.fromkeys(titles))
        builder.gap(f"Could not read metrics for {queries}: {reason}.", *blinds)
    if not rules and not gauges:
        builder.gap(f"No metrics are known for {builder.subject}.", Kind.METRIC)


def _note_findings(builder: EvidenceBuilder, findings: list[MetricFinding]) -> None:
    """Record the first few findings, and a data gap if any signal or series is left out."""
    for finding in findings[:_MAX_EVIDENCE]:
        raw_signals = [finding.raw_signal] if finding.raw_signal else []
        builder.note(
            "metrics", finding.place, finding.text, *raw_signals, at=finding.at, curve=finding.curve
        )
    if any(finding.raw_signal for finding in findings[_MAX_EVIDENCE:]):
        builder.gap(
            f"Metrics were cut to the {_MAX_EVIDENCE} most informative series.", Kind.METRIC
        )
    warning = next((finding.warning for finding in findings if finding.warning), "")
    if warning:
        builder.gap(f"Metrics may be incomplete: {warning.rstrip('.')}.", Kind.METRIC)


def _rank(finding: MetricFinding) -> int:
    return list(Weight).index(finding.raw_signal.weight) if finding.raw_signal else len(Weight)
