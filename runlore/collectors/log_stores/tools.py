"""What a model may ask of the log store: plain text and names, never a query."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta

from runlore.collectors import querying
from runlore.collectors.log_stores.groups import grouped
from runlore.collectors.log_stores.history import CLOCK_SKEW
from runlore.collectors.log_stores.search import LIMIT, Page, Search
from runlore.collectors.log_stores.store import Store
from runlore.collectors.querying import Arguments, minutes_argument, text_argument
from runlore.domain.evidence import Party, Relation, Scope
from runlore.domain.logs.lines import Level
from runlore.domain.model import Reading, Tool
from runlore.domain.redaction import redact
from runlore.domain.refs import Ref
from runlore.domain.text import plural
from runlore.domain.time import format_time

_MAX_ARGUMENT_CHARS = 253
_MAX_GROUPS = 12
_MAX_LINE_CHARS = 600
_BEFORE_ONSET = timedelta(hours=1)


def log_tools(store: Store, scope: Scope, namespaces: Sequence[str]) -> list[Tool]:
    allowed = querying.allowed_namespaces(scope, namespaces)

    async def search_logs(arguments: Arguments) -> list[Reading]:
        text, name, namespace = (
            text_argument(arguments, key, _MAX_ARGUMENT_CHARS)
            for key in ("text", "workload", "namespace")
        )
        namespace = namespace or allowed[0]
        if namespace not in allowed:
            raise querying.out_of_scope(allowed)
        ref = Ref("Workload", name.rpartition("/")[2], namespace)  # evidence says Kind/name
        known = (party for party in scope.parties if party.ref.resource == ref.resource)
        party = next((p for p in known if p.pods), Party(ref, Relation.NEIGHBOUR))
        minutes = minutes_argument(arguments)
        start = scope.now - timedelta(minutes=minutes) if minutes else scope.onset - _BEFORE_ONSET
        pods = querying.pod_pattern(party) if ref.name else ""
        end, words = scope.now + CLOCK_SKEW, querying.literal(text)
        page = await store.find(Search(namespace, pods, start, end, words, cluster=scope.cluster))
        return await asyncio.to_thread(_readings, page, party, scope, text)

    description = "Plain text in logs, of gone pods too."
    optional = ("text", "workload", "namespace", "minutes")
    return [querying.tool("search_logs", description, search_logs, [], *optional)] * bool(allowed)


def _readings(page: Page, party: Party, scope: Scope, wanted: str) -> list[Reading]:
    """Matched again once redacted, so that a search cannot spell out a secret."""
    lines = [line for line in page.lines if wanted.casefold() in redact(line.text).casefold()]
    groups = [*grouped(lines, party, scope.now, Level.INFO).values()]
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
    cuts = [f"{len(groups) - _MAX_GROUPS} more kinds of line"] * (len(groups) > _MAX_GROUPS)
    cuts += [f"only the newest {LIMIT} lines were read"] * page.is_cut
    if readings and cuts:
        readings.append(Reading("search_logs", "logs", f"[cut: {'; '.join(cuts)}]"))
    return readings
