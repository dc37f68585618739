"""Searches Loki, in LogQL.

A field is either a label of a stream or structured metadata of a line. A stream selector sees only
labels, and a filter after it sees both.
"""

import asyncio
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from runlore.collectors.logs.search import LIMIT, Layout, Rows, Search, StoreRow, nanoseconds
from runlore.collectors.logs.shipped import as_written
from runlore.collectors.querying import quoted
from runlore.runtime.http import HttpClient
from runlore.util.errors import UnavailableError
from runlore.util.parsing import dig, dig_list, dig_map


class Loki:
    """The `QueryLanguage` of Loki."""

    name = "Loki"
    layouts: Sequence[Layout] = (
        Layout("namespace", "pod", "container"),  # Promtail, Alloy
        Layout("k8s_namespace_name", "k8s_pod_name", "k8s_container_name"),  # OpenTelemetry
        Layout("namespace_name", "pod_name", "container_name"),  # Fluent Bit
        Layout("kubernetes_namespace_name", "kubernetes_pod_name", "kubernetes_container_name"),
    )

    async def rows(self, http: HttpClient, search: Search, layout: Layout) -> Rows:
        """Run a search as a LogQL range query."""
        namespace = f"{layout.namespace}={quoted(search.namespace)}"
        rows = await self._query(http, search, layout, [namespace], [])
        if not rows:
            # The namespace may be metadata too. Loki gives every stream a `service_name`, and only
            # those with no label for a namespace need to be read.
            labels = dict.fromkeys(each.namespace for each in (layout, *self.layouts))
            unlabelled = ['service_name=~".+"', *(f'{label}=""' for label in labels)]
            rows = await self._query(http, search, layout, unlabelled, [namespace])
        return Rows(rows, len(rows) >= LIMIT)

    async def _query(
        self,
        http: HttpClient,
        search: Search,
        layout: Layout,
        matchers: list[str],
        filters: list[str],
    ) -> list[StoreRow]:
        if search.pods:
            # The selector skips other pods' streams, and keeps those that have no such label.
            matchers = [*matchers, f"{layout.pod}=~{quoted(f'(?:{search.pods})?')}"]
            filters = [*filters, f"{layout.pod}=~{quoted(search.pods)}"]
        words = f" |~ {quoted('(?i)' + search.words)}" if search.words else ""
        params = {
            "query": " | ".join([f"{{{', '.join(matchers)}}}{words}", *filters]),
            "start": str(nanoseconds(search.start)),
            "end": str(nanoseconds(search.end)),
            "limit": str(LIMIT),
            "direction": "backward",
        }
        answer = await http.get_json("/loki/api/v1/query_range", params)
        if not isinstance(dig(answer, "data"), dict):
            raise UnavailableError("the answer is not Loki's")
        return await asyncio.to_thread(lambda: list(_rows(answer)))


def _rows(answer: Any) -> Iterator[StoreRow]:
    for stream in dig_list(answer, "data", "result"):
        # These include the structured metadata.
        labels = {key: str(value) for key, value in dig_map(stream, "stream").items()}
        # A program that logs through OpenTelemetry has its level beside the line.
        level = {"level": labels["severity_text"]} if "severity_text" in labels else {}
        values = stream.get("values")
        # Each stream comes newest first, and the lines of a trace may share one time.
        for value in reversed(values) if isinstance(values, list) else ():
            match value:
                case [at, str(line), *_] if re.fullmatch("[0-9]{1,19}", str(at)):
                    yield StoreRow(int(at), as_written(_unwrapped(line), level), labels)


def _unwrapped(line: str) -> str:
    """Return a line without the JSON envelope that Fluent Bit and Docker put it in."""
    if line.startswith("{") and '"log"' in line and '"stream"' in line:
        try:
            inner = dig(json.loads(line), "log")
        except (ValueError, RecursionError):
            return line
        return inner if isinstance(inner, str) else line
    return line
