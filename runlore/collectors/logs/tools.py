"""The tool with which a model searches the log store. It takes text and names, never a query."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from runlore.collectors import querying
from runlore.collectors.logs.history import (
    CLOCK_SKEW,
    grouped,
)
from runlore.collectors.logs.search import LIMIT, Search, SearchResult
from runlore.collectors.logs.store import Store
from runlore.collectors.namespaces import Namespaces
from runlore.collectors.querying import Arguments, minutes_argument, text_argument
from runlore.evidence.logs.levels import Level
from runlore.evidence.model import RelatedObject, Relation, Scope
from runlore.kube.refs import Ref
from runlore.llm.types import Reading, Tool
from runlore.util.errors import UnavailableError
from runlore.util.redaction import redact
from runlore.util.text import plural
from runlore.util.time import format_time

_MAX_ARGUMENT_CHARS = 253
_MAX_GROUPS = 12
_MAX_LINE_CHARS = 600
_BEFORE_ONSET = timedelta(hours=1)


def log_tools(store: Store, scope: Scope, namespaces: Sequence[str]) -> list[Tool]:
    """Return the `search_logs` tool, or none if no namespace is allowed."""
    allowed = Namespaces.of(scope, namespaces, for_logs=True)

    async def search_logs(arguments: Arguments) -> list[Reading]:
        text, name, namespace = (
            text_argument(arguments, key, _MAX_ARGUMENT_CHARS)
            for key in ("text", "workload", "namespace")
        )
        namespace = allowed.checked(namespace)
        ref = Ref("Workload", name.rpartition("/")[2], namespace)  # evidence says Kind/name
        known = (
            related for related in scope.related_objects if related.ref.resource == ref.resource
        )
        related = next((p for p in known if p.pods), RelatedObject(ref, Relation.NEIGHBOUR))
        minutes = minutes_argument(arguments)
        start = scope.now - timedelta(minutes=minutes) if minutes else scope.onset - _BEFORE_ONSET
        pods = querying.pod_pattern(related) if ref.name else ""
        end = scope.now + CLOCK_SKEW
        search = Search(namespace, pods, start, end, text, cluster=scope.cluster)
        page = await store.find(search)
        readings = await asyncio.to_thread(_readings, page, related, scope, text)
        if not readings:  # that shows something only if the store has any lines of those pods
            every = await store.find(replace(search, text="")) if text else page
            if not every.lines:
                raise UnavailableError("the store has no lines at all of those pods in that time")
        return readings

    description = "Plain text in logs, of gone pods too."
    optional = ("text", "workload", "namespace", "minutes")
    search = querying.tool("search_logs", description, search_logs, [], *optional)
    return [search] if allowed.globs else []


def _readings(
    page: SearchResult, related: RelatedObject, scope: Scope, wanted: str
) -> list[Reading]:
    """Group the lines that a search found.

    They are matched again once redacted, so that a search cannot spell out a secret.
    """
    lines = [line for line in page.lines if wanted.casefold() in redact(line.text).casefold()]
    groups = list(grouped(lines, related, scope.now, Level.INFO).values())
    groups.sort(key=lambda group: (group.record.level, len(group.times)), reverse=True)
    readings = [
        Reading(
            "search_logs",
            str(group.place.object),
            f"[{plural(len(group.times), 'time')} since {format_time(group.times[0])}] "
            + redact(group.record.text, _MAX_LINE_CHARS),
            group.record.at,
        )
        for group in groups[:_MAX_GROUPS]
    ]
    cuts = []
    if len(groups) > _MAX_GROUPS:
        cuts.append(f"{len(groups) - _MAX_GROUPS} more kinds of line")
    if page.is_cut:
        cuts.append(f"only the newest {LIMIT} lines were read")
    if page.missing:
        cuts.append(page.missing)
    if cuts:
        readings.append(Reading("search_logs", "logs", f"[cut: {'; '.join(cuts)}]"))
    return readings
