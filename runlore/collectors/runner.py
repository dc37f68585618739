"""Runs all sources at once, each under its own deadline, and returns one observation.

The cluster goes first, since it names the pods and the onset that the others ask about. A source
that fails becomes a data gap, and never stops the verdict.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import structlog

from runlore.alerts.subjects import subject_of
from runlore.collectors.alerts import note_alerts
from runlore.collectors.base import Collector
from runlore.collectors.kubernetes.collector import KubernetesCollector
from runlore.evidence.builder import EvidenceBuilder
from runlore.evidence.model import WHICH_CLUSTER, Gap, Kind, Observation, Origin, Scope, Target
from runlore.kube.refs import owner_by_shape
from runlore.llm.types import Tool
from runlore.runtime.metrics import Metrics
from runlore.util.errors import RunLoreError
from runlore.util.redaction import remembering
from runlore.util.time import format_duration

log = structlog.get_logger()

# The cluster names the pods and the onset that the others ask about. They wait for it for this
# share of their own deadline, and then go by the alert.
_HEAD_START = 0.25
# A healthy source answers within this, so a recall usually has its evidence too.
_GRACE_SECONDS = 0.2

# Whether an observation settles the matter, whatever signals of these kinds may still come.
Settles = Callable[[Observation, frozenset[Kind]], Awaitable[bool]]


@dataclass(frozen=True, slots=True)
class Collectors:
    """All the configured sources."""

    cluster: KubernetesCollector
    others: Sequence[Collector]
    # No source gets longer than this, whatever its own timeout.
    longest: timedelta
    metrics: Metrics

    def __post_init__(self) -> None:
        for source in (self.cluster, *self.others):
            self.metrics.expect_source(source.name)

    async def observe(
        self, target: Target, now: datetime, settles: Settles | None = None
    ) -> Observation:
        """Collect the evidence for a target.

        With `settles`, it returns early once that says that the slow sources cannot change the
        outcome.
        """
        builder = EvidenceBuilder.open(target, now)
        others = self.others
        if target.origin is Origin.FOREIGN:
            others = [source for source in others if getattr(source, "tells_clusters_apart", False)]
        with remembering(builder.secrets):
            cluster_task = asyncio.create_task(self._run_cluster(builder))
            running = {asyncio.create_task(self._run(s, builder, cluster_task)): s for s in others}
        try:
            await cluster_task
            note_alerts(builder)
            builder.mark_cluster_done()
            asked = None
            while running:
                _, unfinished = await asyncio.wait(running, timeout=_GRACE_SECONDS)
                if not unfinished:
                    break
                slow = [source for task, source in running.items() if not task.done()]
                pending = frozenset(kind for s in slow for kind in s.kinds) - builder.exhausted
                if settles is None or asked == (len(slow), pending):
                    continue  # nothing has changed since it was last asked
                asked = (len(slow), pending)
                so_far = builder.close()
                if await settles(so_far, pending):
                    return _marked_partial(so_far, slow)
            return builder.close()
        finally:
            for task in (cluster_task, *running):
                task.cancel()

    async def tools(self, scope: Scope) -> tuple[Tool, ...]:
        """Return the tools of every source. One that fails has already been shown as a data gap."""

        async def tools_of(source: Collector) -> Sequence[Tool]:
            try:
                async with asyncio.timeout(self._deadline(source).total_seconds()):
                    return await source.tools(scope)
            except (RunLoreError, TimeoutError):
                return ()

        if scope.origin is Origin.FOREIGN:
            return ()
        offered = await asyncio.gather(*map(tools_of, (self.cluster, *self.others)))
        return tuple(tool for tools in offered for tool in tools)

    async def _run_cluster(self, builder: EvidenceBuilder) -> None:
        target = builder.target
        if target.origin is Origin.FOREIGN:  # a namesake here says nothing about that cluster
            theirs, ours = target.alerts[0].cluster, target.cluster_name
            text = f"The alert is from cluster {theirs}, and RunLore reads {ours}."
            builder.gap(text, hides_fault=True)
            return
        reason = await self._attempt(self.cluster, builder, self.cluster.collect(builder))
        if reason:
            # What it noted before it failed is kept, but may be only half of the story.
            text = f"Could not finish looking at {self.cluster.name}: {reason}."
            builder.gap(text, *self.cluster.kinds, hides_fault=True)
        if target.origin is Origin.UNKNOWN and _names_a_pod_here(builder):
            builder.target = replace(target, origin=Origin.LOCAL)
        elif target.origin is Origin.UNKNOWN:
            builder.gap(WHICH_CLUSTER, hides_fault=True)

    async def _run(
        self, source: Collector, builder: EvidenceBuilder, cluster_task: asyncio.Task[None]
    ) -> None:
        async def collect() -> None:
            await asyncio.wait(
                [cluster_task], timeout=_HEAD_START * self._deadline(source).total_seconds()
            )
            await source.collect(builder)

        reason = await self._attempt(source, builder, collect())
        if reason:
            # The pods' own logs have been read.
            blinds = source.kinds - builder.exhausted - {Kind.LOG}
            builder.gap(f"Could not look at {source.name}: {reason}.", *blinds)
        else:
            builder.covered |= source.kinds - self.cluster.kinds

    async def _attempt(
        self, source: Collector, builder: EvidenceBuilder, collecting: Awaitable[None]
    ) -> str:
        """Run a source under its deadline. Return why it failed, or no text if it did not."""
        deadline, started, result = self._deadline(source), time.monotonic(), "error"
        try:
            async with asyncio.timeout(deadline.total_seconds()):
                await collecting
            result = "error" if source.name in builder.failed else "ok"
        except asyncio.CancelledError:
            result = "not_waited_for"
            raise
        except TimeoutError:
            result = "timeout"
            return f"no answer within {format_duration(deadline)}"
        except RunLoreError as error:
            return str(error).rstrip(".")
        except Exception as error:  # whatever a source holds, the verdict must still go out
            log.exception("collector failed", collector=source.name)
            return f"it failed with {type(error).__name__}; RunLore's log has the details"
        finally:
            self.metrics.source_collections.labels(source.name, result).inc()
            if result != "not_waited_for":
                self.metrics.source_duration.labels(source.name).observe(time.monotonic() - started)
        return ""

    def _deadline(self, source: Collector) -> timedelta:
        return min(source.timeout, self.longest)


def _names_a_pod_here(builder: EvidenceBuilder) -> bool:
    """Return whether an alert without a cluster label is about a pod of ours, by its name."""
    alert = builder.target.alerts[0]
    pod = subject_of(alert)
    is_unique = pod.kind == "Pod" and owner_by_shape(pod).kind not in ("Pod", "StatefulSet")
    is_here = any(pod.name in related.pods for related in builder.related_objects)
    return not alert.cluster and is_unique and is_here


def _marked_partial(observation: Observation, slow: Sequence[Collector]) -> Observation:
    names = ", ".join(source.name for source in slow)
    gap = Gap(f"Not waited for, since the evidence already proves an entry: {names}.")
    return replace(observation, gaps=(*observation.gaps, gap), is_partial=True)
