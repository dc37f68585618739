"""Searches VictoriaLogs, in LogsQL."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence

from runlore.collectors.logs.search import LIMIT, Layout, Rows, Search, StoreRow
from runlore.collectors.logs.shipped import as_written, exact_time
from runlore.collectors.querying import quoted
from runlore.runtime.http import HttpClient
from runlore.util.errors import UnavailableError
from runlore.util.parsing import dig_text

_SEVERE = "(?i)^(?:warn|err|fatal|crit|panic|severe|[456]0)"
# What the store and the shippers add to a line.
_METADATA = re.compile(
    r"_.*|(?:kubernetes|k8s)[._].*|stream|source_type|timestamp|(?:host|service|server)\.\w+"
)
_NO_MESSAGE = "missing _msg field"


class VictoriaLogs:
    """The `QueryLanguage` of VictoriaLogs."""

    name = "VictoriaLogs"
    layouts: Sequence[Layout] = (
        # Vector and vlagent, Fluent Bit, OpenTelemetry, Promtail and Alloy.
        Layout("kubernetes.pod_namespace", "kubernetes.pod_name", "kubernetes.container_name"),
        Layout("kubernetes.namespace_name", "kubernetes.pod_name", "kubernetes.container_name"),
        Layout("k8s.namespace.name", "k8s.pod.name", "k8s.container.name"),
        Layout("namespace", "pod", "container"),
    )

    async def rows(self, http: HttpClient, search: Search, layout: Layout) -> Rows:
        """Run a search as a LogsQL query."""
        params = {
            "query": _query(search, layout),
            "start": search.start.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "end": search.end.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "limit": str(LIMIT),
        }
        body = await http.get("/select/logsql/query", params)
        try:
            rows = await asyncio.to_thread(_rows, body, layout)
        except (ValueError, RecursionError):
            # An error that strikes in mid-stream comes last, under the 200 that was already sent.
            last = http.reason_in(body.strip().rpartition(b"\n")[2])
            raise UnavailableError(f"the answer is not log lines: {last}") from None
        return Rows(rows, len(rows) >= LIMIT)


def _query(search: Search, layout: Layout) -> str:
    filters = [f"{_field(layout.namespace)}:={quoted(search.namespace)}"]
    if search.pods:
        filters.append(f"{_field(layout.pod)}:~{quoted(f'^(?:{search.pods})$')}")
    if search.words:
        words = f"_msg:~{quoted('(?i)' + search.words)}"
        levels = (f"{_field(name)}:~{quoted(_SEVERE)}" for name in (layout.level, "log.level"))
        filters.append(f"({' OR '.join((words, *levels))})" if search.only_trouble else words)
    return " ".join(filters)


def _field(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.]*", name) else quoted(name)


def _rows(body: bytes, layout: Layout) -> list[StoreRow]:
    rows = []
    for line in filter(bytes.strip, body.split(b"\n")):
        data = json.loads(line.decode(errors="replace"))
        at = exact_time(dig_text(data, "_time"))
        if not at:
            raise ValueError("a line has no time")
        fields = dict(re.findall(r'(?<![\w.])([\w.]+)="([^"\\]*)"', dig_text(data, "_stream")))
        fields |= {key: dig_text(data, key) for key in data}
        rows.append(StoreRow(at, _as_written(fields, layout), fields))
    return rows[::-1] if rows and rows[0].nanoseconds > rows[-1].nanoseconds else rows


def _as_written(fields: Mapping[str, str], layout: Layout) -> str:
    """Return a line as its program wrote it, where a shipper has taken its JSON apart."""
    message = fields.get("_msg", "")
    located = (layout.namespace, layout.pod, layout.container, layout.cluster)
    own = {}
    for key, value in fields.items():
        if value.startswith("/var/log/"):  # the file that the shipper read
            continue
        if key == layout.level:
            own["level"] = value
        elif not _METADATA.fullmatch(key) and key not in located:
            own[key.removeprefix("log.")] = value
    if message.startswith(_NO_MESSAGE):
        return own.get("log") or json.dumps(own, ensure_ascii=False)
    return as_written(message, own)
