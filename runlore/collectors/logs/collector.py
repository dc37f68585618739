"""Records what a log store adds to pods' own logs: pods that are gone, counts, and what is new."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta

from runlore.collectors.logs.history import (
    BASELINE,
    Age,
    LineGroup,
    LogHistory,
)
from runlore.collectors.logs.search import Search
from runlore.collectors.logs.store import Store
from runlore.collectors.logs.tools import log_tools
from runlore.collectors.querying import workloads_in
from runlore.evidence.builder import EvidenceBuilder, Place, RawSignal
from runlore.evidence.model import Kind, Scope, Weight
from runlore.llm.types import Tool
from runlore.util.errors import UnavailableError
from runlore.util.text import plural
from runlore.util.time import format_duration, format_time, utc_now

_MAX_EVIDENCE = 8
_SOURCE = "logs"


class LogsCollector:
    """The source for a log store."""

    name = "logs"
    kinds = frozenset((Kind.LOG,))
    tells_clusters_apart = True

    def __init__(self, store: Store, timeout: timedelta, namespaces: Sequence[str]) -> None:
        self.timeout = timeout
        self.store = store
        self._namespaces = namespaces

    async def check(self) -> str:
        """Check that the store answers a search. `doctor` also looks for a real pod's lines."""
        now = utc_now()
        await self.store.find(Search("kube-system", "", now - timedelta(minutes=5), now))
        return f"{self.store.name} answers queries"

    async def close(self) -> None:
        """Close the HTTP client."""
        await self.store.close()

    async def tools(self, scope: Scope) -> Sequence[Tool]:
        """Return `search_logs`."""
        return log_tools(self.store, scope, self._namespaces)

    async def collect(self, builder: EvidenceBuilder) -> None:
        """Record the stored complaints of the subject's workloads."""
        scope = builder.scope
        related_objects = workloads_in(scope)
        room = _MAX_EVIDENCE // max(len(related_objects), 1)
        async with asyncio.TaskGroup() as tasks:
            for related in related_objects:
                tasks.create_task(_collect(builder, LogHistory(self.store, related, scope), room))


async def _collect(builder: EvidenceBuilder, history: LogHistory, room: int) -> None:
    """Record up to `room` complaints of one workload."""
    kept: list[LineGroup] | None = None
    try:
        await history.read()
        # A line that turns out to be old makes room for another, so more are checked than kept.
        kept = await asyncio.to_thread(_ranked, history, 2 * room)
        doubtful = [group for group in kept if history.ages.get(group.text) is Age.UNKNOWN]
        await asyncio.gather(*map(history.look_back, doubtful))
        _note_coverage(builder, history)
    except UnavailableError as error:
        reason = str(error).rstrip(".")
        builder.gap(f"Could not read the stored logs of {history.related.ref}: {reason}.")
        builder.failed.add(LogsCollector.name)
    finally:  # at the deadline too
        kept = kept or sorted(history.groups.values(), key=lambda g: -len(g.times))[: 2 * room]
        _note(builder, history, sorted(kept, key=lambda g: _rank(history, g))[:room])


def _ranked(history: LogHistory, count: int) -> list[LineGroup]:
    return sorted(history.groups.values(), key=lambda group: _rank(history, group))[:count]


def _rank(history: LogHistory, group: LineGroup) -> tuple[int, bool, int, int]:
    weight = _weight(history, group)
    is_proved = history.ages.get(group.text) is Age.NEW
    order = list(Weight).index(weight)
    return order, not is_proved, -group.record.level, -len(group.times)


def _weight(history: LogHistory, group: LineGroup) -> Weight:
    weight = group.weight(history.scope.onset)
    is_old = history.ages.get(group.text) is Age.OLD
    return Weight.NOISE if is_old and weight is not Weight.HISTORY else weight


def _note(builder: EvidenceBuilder, history: LogHistory, groups: list[LineGroup]) -> None:
    owner = history.related.ref
    known = [s for s in builder.signals if s.kind is Kind.LOG and s.owner == owner]
    for group in groups:
        record, age = group.record, history.ages.get(group.text, Age.UNKNOWN)
        weight = _weight(history, group)
        if weight is Weight.CAUSE and age is Age.UNKNOWN:
            weight = Weight.SYMPTOM
            builder.gap(f"Could not tell whether every error in the logs of {owner} is new.")
        text = f"{record.message}\n{record.text}" if "\n" in record.text else record.text
        text = f"[{_describe_occurrences(history, group, age)}] {text}"
        same = [signal for signal in known if signal.text == group.text]
        if not same:
            reason, count = record.level.name.title(), len(group.times)
            raw_signal = RawSignal(Kind.LOG, reason, record.message, weight, count=count)
            builder.note(_SOURCE, group.place, text, raw_signal, at=record.at)
        elif any(signal.is_current for signal in same):
            # The pod's own log has weighed it, knowing how the run ended. This adds the counts.
            builder.note(_SOURCE, group.place, text, at=record.at)


def _describe_occurrences(history: LogHistory, group: LineGroup, age: Age) -> str:
    """Say how often a complaint was made, and whether it is new."""
    since = [at for at in group.times if at >= history.scope.onset]
    times = plural(len(since or group.times), "time")
    if history.is_cut or history.is_partial:
        times = f"at least {times}"
    counted = f"{times} in {plural(len(group.pods), 'pod')}" if group.pods else times
    if not since:
        return f"{counted}, over before the incident"
    if age is Age.OLD:
        return f"{counted}, already there before the incident"
    counted += f" since {format_time(since[0])}"
    if age is Age.UNKNOWN:
        return f"{counted}; it may be older"
    before = f"in the {format_duration(BASELINE)} before the incident"
    if not history.earlier_lines:
        return f"new: {counted}; the store has no lines at all {before}"
    return f"new: {counted}, and never {before}"


def _note_coverage(builder: EvidenceBuilder, history: LogHistory) -> None:
    """Record what could not be read, or else that there were no errors."""
    ref, onset = history.related.ref, format_time(history.scope.onset)
    for gap in history.gaps:
        builder.gap(gap)
    if not history.lines:
        builder.gap(
            f"The log store returned no lines of {ref} since {onset}. "
            "If it should have some, `runlore doctor` names the setting to check."
        )
    elif history.is_cut:
        builder.gap(f"The stored logs of {ref} were cut to the newest; counts are lower bounds.")
    elif not history.groups and not history.is_partial:
        place = Place(ref, ref, history.related.relation)
        builder.note(_SOURCE, place, f"No error was found in its stored lines since {onset}.")
