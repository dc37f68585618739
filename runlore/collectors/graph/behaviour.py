"""Reads a workload's logs, and says how it now behaves differently."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from runlore.collectors.graph.graph import Graph, Workload
from runlore.collectors.kubernetes.state import ContainerLog
from runlore.evidence.chain import Finding, FindingType
from runlore.evidence.logs.comparison import LogChange, NewLines, compare_with_past
from runlore.evidence.logs.levels import Level
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.refs import Ref
from runlore.util.errors import UnavailableError
from runlore.util.parsing import dig_map, dig_text

# Replicas behave alike, and each log is a request and a thousand lines to parse.
_MAX_PODS = 2
_MAX_CONTAINERS = 3
_MAX_WORKLOADS = 24
# Two kinds of line belong to one failure if one is at least this share as frequent as the other.
_AS_OFTEN = 0.7
# A program says what it connects to as it starts.
_FIRST_LINES = 20
# Whatever it logs within this is new only because it has just started.
_START_UP = timedelta(seconds=30)
_MAX_SEARCHED_CHARS = 6000
# A trouble that shows this early in the lines that were read was there from the first of them.
_AT_THE_TOP = timedelta(seconds=10)


@dataclass(frozen=True, slots=True)
class Behaviour:
    """What has changed in the logs of one workload."""

    ref: Ref
    logs: tuple[LogChange, ...] = ()
    first_lines: tuple[str, ...] = ()

    @property
    def new_lines(self) -> list[NewLines]:
        """Its new kinds of line, the most severe and frequent first."""
        new_lines = (lines for log in self.logs for lines in log.new_lines)
        return sorted(new_lines, key=lambda lines: lines.rank)

    @property
    def complaints(self) -> list[NewLines]:
        """Its new warnings and errors."""
        return [lines for lines in self.new_lines if lines.record.level > Level.INFO]

    @property
    def serves_well(self) -> bool:
        """Whether its logs show requests being served, and nothing new that is wrong."""
        return any(log.serves_well for log in self.logs) and not self.symptom()

    @property
    def quoted_words(self) -> set[str]:
        """The names that its new complaints put in quotes."""
        messages = " ".join(lines.record.message for lines in self.complaints)
        return set(re.findall(r"[\"'`]([\w.-]+)[\"'`]", messages))

    def symptom(self) -> Finding | None:
        """Return its new complaints, or else its failed or slow requests."""
        quoted = self.complaint_finding()
        if quoted:
            # Requests may have failed in another way first, as while a server restarted.
            starts = [quoted.since, *(log.failures.since for log in self.logs if log.failures)]
            return replace(quoted, since=min(filter(None, starts), default=None))
        for log in self.logs:
            if log.failures:
                says = f"answers {log.failures.share:.0%} of requests with {log.failures.status}"
                return Finding(
                    FindingType.FAILED_REQUESTS, self.ref, says, since=log.failures.since
                )
        for log in self.logs:
            if log.slowness:
                slow = log.slowness
                says = f"is slow: {slow.share:.0%} of requests take {slow.after:.2g} s"
                says += f", where they took {slow.before:.2g} s"
                return Finding(FindingType.SLOW, self.ref, says, since=slow.since)
        return None

    def complaint_finding(self) -> Finding | None:
        """Return a finding that quotes its new lines, if one of them is a warning or an error."""
        return self.new_lines_finding() if self.complaints else None

    def new_lines_finding(self) -> Finding | None:
        """Return a finding that quotes its worst new line, and the first if that is another."""
        new_lines = self.new_lines
        if not new_lines:
            return None
        # A failure often logs a heading and then its reason, as often as each other. The longest
        # of them is taken for the reason.
        top = new_lines[0]
        top_level = min(top.record.level, Level.ERROR)
        together = [
            lines
            for lines in new_lines
            if lines.record.level >= top_level and lines.count >= _AS_OFTEN * top.count
        ]
        worst = max((lines.record.message for lines in together), key=len)
        since = min((lines.since for lines in new_lines if lines.since), default=None)
        first = next(lines for lines in new_lines if lines.since == since)
        messages = [worst] if first in together else [worst, first.record.message]
        distinct = {_without_numbers(message): message for message in messages}
        quote = "; ".join(" ".join(message.split()) for message in distinct.values())
        kind, says = FindingType.NEW_LINES, "has begun to log"
        if top_level is Level.ERROR:
            kind, says = FindingType.NEW_ERRORS, "logs a new error"
        return Finding(kind, self.ref, says, quote, since, keys=(worst,))

    def plain_lines_since(self, earliest: datetime) -> Finding | None:
        """Return a finding for the lines with no log level that began after `earliest`.

        Such a line may be an error in a language that `levels` does not know. Those that began
        during start-up are left out.
        """
        logs = []
        for log in self.logs:
            after = max(earliest, log.begins + _START_UP) if log.begins else earliest
            recent = (lines for lines in log.new_lines if lines.since and lines.since >= after)
            logs.append(LogChange(tuple(lines for lines in recent if not lines.record.levelled)))
        return Behaviour(self.ref, tuple(logs)).new_lines_finding()

    def silence(self) -> Finding | None:
        """Return a finding if every container that used to log steadily has stopped."""
        times = [log.silent_since for log in self.logs if log.silent_since]
        if not times or any(log.new_lines for log in self.logs):
            return None
        says = "has gone silent, after logging steadily"
        return Finding(FindingType.SILENCE, self.ref, says, since=max(times))

    def may_be_older(self, since: datetime) -> bool:
        """Return whether a trouble may predate `since`, because that is where a cut log begins."""
        starts = (log.begins for log in self.logs if log.is_cut and log.begins)
        return any(since - start <= _AT_THE_TOP for start in starts)

    def ran_before(self, since: datetime) -> bool:
        """Return whether its logs show it at work, past its start-up, before this time."""
        return any(log.begins and log.begins + _START_UP < since for log in self.logs)

    def complains_of(self, pattern: str) -> bool:
        """Return whether one of its new complaints matches a pattern."""
        return _any_match(pattern, self.complaints)

    def blames(self, pattern: str) -> bool:
        """Return whether a new complaint, or its last failed request, matches a pattern."""
        lines = (log.failures.last_line for log in self.logs if log.failures)
        return self.complains_of(pattern) or any(re.search(pattern, line) for line in lines)

    def mentions(self, pattern: str) -> bool:
        """Return whether one of its new lines, at any level, matches a pattern."""
        return _any_match(pattern, self.new_lines)


class Behaviours:
    """The behaviour of each workload that one walk has asked about, up to a bound."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._known: dict[Ref, Behaviour] = {}

    async def of(self, workload: Workload) -> Behaviour:
        """Return how a workload's logs have changed, reading them on the first call."""
        if workload.ref not in self._known:
            if len(self._known) >= _MAX_WORKLOADS:
                reason = f"the search for the root reads those of {_MAX_WORKLOADS} workloads"
                self._graph.state.missed("further logs", reason)
                return Behaviour(workload.ref)
            self._known[workload.ref] = await _read(self._graph, workload)
        return self._known[workload.ref]


async def _read(graph: Graph, workload: Workload) -> Behaviour:
    """Compare a workload's logs with their past, one pod at a time until one shows trouble."""
    behaviour = Behaviour(workload.ref)
    if not graph.state.may_read_logs(workload.ref):
        return behaviour
    for pod in [pod for pod in workload.pods if _running_containers(pod)][:_MAX_PODS]:
        more = await _read_pod(graph, workload, pod)
        behaviour = replace(more, logs=behaviour.logs + more.logs)
        if behaviour.symptom():
            break
    return behaviour


async def _read_pod(graph: Graph, workload: Workload, pod: Object) -> Behaviour:
    containers = _running_containers(pod)
    logs = await asyncio.gather(*(_log_of(graph, workload, pod, status) for status in containers))

    def compare() -> Iterator[LogChange]:
        for status, log in zip(containers, logs, strict=True):
            started = objects.time_at(status, "state", "running", "startedAt")
            now = graph.state.builder.now
            yield compare_with_past(log.records, now, started if log.is_whole else None)

    first_lines = tuple(record.message for log in logs for record in log.records[:_FIRST_LINES])
    return Behaviour(workload.ref, await asyncio.to_thread(tuple, compare()), first_lines)


def _running_containers(pod: Object) -> list[Object]:
    statuses = objects.container_statuses(pod)
    running = [status for status in statuses if "running" in dig_map(status, "state")]
    return running[-_MAX_CONTAINERS:]


async def _log_of(graph: Graph, workload: Workload, pod: Object, status: Object) -> ContainerLog:
    container = dig_text(status, "name")
    try:
        return await graph.state.log_of(pod, container, previous=False)
    except UnavailableError as error:
        reason = str(error).replace(objects.name_of(pod), "POD")
        graph.state.missed(f"the log of {workload.ref} container {container}", reason)
        return ContainerLog([], is_whole=True)


def _any_match(pattern: str, kinds: list[NewLines]) -> bool:
    return any(re.search(pattern, lines.record.text[:_MAX_SEARCHED_CHARS]) for lines in kinds)


def _without_numbers(message: str) -> str:
    return re.sub(r"\d+", "", message)
