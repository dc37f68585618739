"""Searches OpenSearch or Elasticsearch, in the query DSL that they share.

A field is either a keyword, which is indexed whole, or text, which is indexed word by word. Left to
itself, the store makes a string both: text, with a keyword under `NAME.keyword`. A query here may
find more than was asked for, since the caller checks each line, but must not find less.
"""

import asyncio
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from typing import Any
from urllib.parse import quote

from runlore.collectors.logs.search import LIMIT, Layout, Rows, Search, StoreRow
from runlore.collectors.logs.shipped import as_written, exact_time
from runlore.evidence.logs.lines import parse_line
from runlore.runtime.http import HttpClient
from runlore.util.errors import UnavailableError
from runlore.util.parsing import as_text, dig, dig_int, dig_list, dig_map, dig_text

Query = dict[str, Any]

_VECTOR = Layout("kubernetes.pod_namespace", "kubernetes.pod_name", "kubernetes.container_name")
# Where shippers put the line. `log` is first, since it stays whole where JSON is also taken apart.
_MESSAGES = ("log", "message", "body.text", "body", "Body", "msg")
# Where a line that was taken apart has the rest of its complaint.
_ERRORS = ("err", "error", "error.message", "exception", "cause", "reason", "detail", "details")
_TEXT_TYPES = frozenset(("text", "match_only_text"))
_KEYWORD_TYPES = frozenset(("keyword", "wildcard"))
# How most words of failure begin. Only the start of a word can be looked up quickly.
_TROUBLE = (
    "err|warn|wrn|fatal|panic|crit|severe|emerg|exception|traceback|fail|cannot|unable|refused"
    "|denied|timeout|timed|deadline|unavailable|invalid|expired"
)
# What the shippers add to a line.
_METADATA = re.compile(
    r"(?:kubernetes|docker|container|orchestrator|cloud|agent|elastic_agent|ecs|event|host|input"
    r"|data_stream|[rR]esource|[sS]cope|instrumentationScope|log|severity|service)\..*"
    r"|_.*|@?timestamp|time|observed_?[tT]imestamp|stream|logtag|tag|file|source_type"
)
_MILLISECOND = 10**6
# The store refuses a longer pattern, by the default of `index.max_regex_length`.
_MAX_PATTERN_CHARS = 1000


def _open_telemetry(resource: str, level: str, dot: str = ".") -> Layout:
    namespace, pod, container, cluster = (
        f"{resource}.k8s{dot}{part}{dot}name"
        for part in ("namespace", "pod", "container", "cluster")
    )
    return Layout(namespace, pod, container, level, cluster)


class OpenSearch:
    """The `QueryLanguage` of OpenSearch and Elasticsearch, on the indices that `index` names."""

    layouts: Sequence[Layout] = (
        # Fluent Bit and Fluentd.
        Layout("kubernetes.namespace_name", "kubernetes.pod_name", "kubernetes.container_name"),
        # Filebeat and Elastic Agent.
        Layout(
            "kubernetes.namespace", "kubernetes.pod.name", "kubernetes.container.name", "log.level"
        ),
        _VECTOR,
        # The collector's exporters for Elasticsearch, for OpenSearch, and for Elasticsearch with no
        # mapping mode. Then Data Prepper.
        _open_telemetry("resource.attributes", "severity_text"),
        _open_telemetry("resource", "severity.text"),
        _open_telemetry("Resource", "SeverityText"),
        replace(_open_telemetry("resource.attributes", "severityText", "@"), timestamp="time"),
        # Vector, outside a data stream.
        replace(_VECTOR, timestamp="timestamp"),
    )

    def __init__(self, name: str, index: str) -> None:
        self.name = name
        self._index = quote(index, safe="*,:")

    async def rows(self, http: HttpClient, search: Search, layout: Layout) -> Rows:
        """Run a search through the `_search` API."""
        filters = _whose_and_when(search, layout)
        if search.text or search.only_trouble:
            filters.append(await self._by_words(http, search, layout))
        newest_first = {"order": "desc", "unmapped_type": "date", "numeric_type": "date"}
        request = {
            "query": {"bool": {"filter": filters}},
            "sort": [{layout.timestamp: newest_first}, {"_doc": "desc"}],
            "size": LIMIT,
            "track_total_hits": False,
            # So that the store stops working on a search that nobody waits for.
            "timeout": f"{int(http.timeout.total_seconds() * 1000)}ms",
        }
        body, _ = await http.request("POST", f"/{self._index}/_search", {}, request)
        answer = await http.json_in(body)
        if not isinstance(dig(answer, "hits"), dict):
            raise UnavailableError(f"the answer is not that of {self.name}")
        if dig(answer, "_shards", "total") == 0:
            raise UnavailableError("it has no index that logs.index matches")
        rows = await asyncio.to_thread(_rows, dig_list(answer, "hits", "hits"), layout)
        # `_TROUBLE` misses `IllegalStateException`, and the rest of a stack trace.
        is_cut = len(rows) >= LIMIT or search.only_trouble
        return Rows(rows, is_cut, _what_is_missing(http, answer))

    async def _by_words(self, http: HttpClient, search: Search, layout: Layout) -> Query:
        """Return the filter on what a line says, which depends on how its fields are indexed."""
        messages = _message_fields(layout)
        names = [*messages, *_ERRORS, *([layout.level] if search.only_trouble else [])]
        path = f"/{self._index}/_field_caps"
        body, _ = await http.request("GET", path, {"fields": ",".join(names)})
        types = dig_map(await http.json_in(body), "fields")
        options = []
        for name in names:
            if _TEXT_TYPES.intersection(dig_map(types, name)):
                options.append(_in_text(name, search))
            if _KEYWORD_TYPES.intersection(dig_map(types, name)):
                options.append(_in_keyword(name, search))
        # A keyword that is too long is not indexed, so nothing rules its line out.
        indexed = [n for n in messages if (_TEXT_TYPES | _KEYWORD_TYPES) & {*dig_map(types, n)}]
        options.append({"bool": {"must_not": [{"exists": {"field": name}} for name in indexed]}})
        return _any_of(*options)


def _whose_and_when(search: Search, layout: Layout) -> list[Query]:
    span = {
        "gte": int(search.start.timestamp() * 1000),
        "lte": int(search.end.timestamp() * 1000),
        "format": "epoch_millis",
    }
    filters = [
        {"range": {layout.timestamp: span}},
        _on_whole_value("term", layout.namespace, {"value": search.namespace}),
    ]
    pods = _for_lucene(search.pods)
    if 0 < len(pods) <= _MAX_PATTERN_CHARS:
        filters.append(_on_whole_value("regexp", layout.pod, {"value": pods, "flags": "NONE"}))
    return filters


def _on_whole_value(kind: str, name: str, test: Query) -> Query:
    """Test `NAME.keyword` where there is one, since as text `shop` also finds `shop-staging`."""
    keyword = f"{name}.keyword"
    plain = {"filter": [{kind: {name: test}}], "must_not": [{"exists": {"field": keyword}}]}
    return _any_of({kind: {keyword: test}}, {"bool": plain})


def _for_lucene(pattern: str) -> str:
    """Rewrite a pattern of pod names. Lucene has only plain groups, and no empty alternative."""
    return pattern.replace("(?:", "(").replace("|)", "|())").replace('"', r"\"")


def _in_text(name: str, search: Search) -> Query:
    if search.only_trouble:
        return {"regexp": {name: {"value": f"({_TROUBLE}).*"}}}
    # The first word may be the end of a longer one, and the last may be the start of one.
    later_words = " ".join(search.text.split()[1:])
    if any(map(str.isalnum, later_words)):
        return {"match_bool_prefix": {name: {"query": later_words, "operator": "and"}}}
    longest = max(re.findall(r"[A-Za-z0-9]+", search.text), key=len, default="")
    return _containing(name, longest)


def _in_keyword(name: str, search: Search) -> Query:
    if search.only_trouble:
        return _any_of(*(_containing(name, word) for word in _TROUBLE.split("|")))
    return _containing(name, search.text)


def _containing(name: str, text: str) -> Query:
    escaped = re.sub(r"[\\*?]", r"\\\g<0>", text)
    return {"wildcard": {name: {"value": f"*{escaped}*", "case_insensitive": True}}}


def _any_of(*options: Query) -> Query:
    return {"bool": {"should": options, "minimum_should_match": 1}}


def _message_fields(layout: Layout) -> Sequence[str]:
    return (layout.message,) if layout.message else _MESSAGES


def _what_is_missing(http: HttpClient, answer: Any) -> str:
    """Return why an answer is partial, which its status of 200 does not show, or ""."""
    shards = dig_map(answer, "_shards")
    total = dig_int(shards, "total")
    unread = max(dig_int(shards, "failed"), total - dig_int(shards, "successful"))
    if unread:
        failures = [dig_map(failure, "reason") for failure in dig_list(shards, "failures")]
        why = f": {http.reason_in(json.dumps(failures[0]).encode())}" if failures else ""
        return f"{unread} of its {total} shards failed{why}"
    if answer.get("timed_out") or answer.get("terminated_early"):
        return "it ran out of time, and gave only what it had found"
    if any(dig_int(answer, "_clusters", state) for state in ("skipped", "partial", "failed")):
        return "a remote cluster did not answer in full"
    return ""


def _rows(hits: list[dict[str, Any]], layout: Layout) -> list[StoreRow]:
    rows = []
    for hit in reversed(hits):
        fields = dict(_flattened(dig_map(hit, "_source")))
        match hit.get("sort"):
            case [int(milliseconds), *_]:
                rows.append(
                    StoreRow(_time(milliseconds, fields, layout), _line(fields, layout), fields)
                )
            case _:
                raise UnavailableError(f"a line in {dig_text(hit, '_index')[:80]} has no time")
    # Of lines with one time, Filebeat's can be ordered by their place in the file.
    return sorted(rows, key=lambda r: (r.nanoseconds, r.fields.get("log.offset", "").zfill(20)))


def _flattened(document: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each value under its dotted name. Keys may be nested, or have dots in them."""
    for key, value in document.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, as_text(value)


def _time(milliseconds: int, fields: Mapping[str, str], layout: Layout) -> int:
    """Return a line's time as finely as it is known. Fluent Bit has a finer one in `time`."""
    for name in ("time", layout.timestamp):
        exact = exact_time(fields.get(name, ""))
        if exact and exact // _MILLISECOND == milliseconds:
            return exact
    return milliseconds * _MILLISECOND


def _line(fields: Mapping[str, str], layout: Layout) -> str:
    holder = next((name for name in _message_fields(layout) if name in fields), "")
    if holder == "log":
        return fields[holder]
    taken = (holder, *astuple(layout))
    own = {
        name.removeprefix("attributes."): value
        for name, value in fields.items()
        if name not in taken and not _METADATA.fullmatch(name)
    }
    level = fields.get(layout.level) or fields.get("level")
    if level:
        own["level"] = level
    if holder:
        return as_written(fields[holder], own)
    # With its text under a name that is not known, a line must not pass for a harmless one.
    whole = json.dumps(own, ensure_ascii=False)
    return whole if parse_line(whole).message else ""
