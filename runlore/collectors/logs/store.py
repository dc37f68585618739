"""A client for one log store, which learns from its answers which product and shipper it has."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace

import structlog

from runlore.collectors.logs.loki import Loki
from runlore.collectors.logs.opensearch import OpenSearch
from runlore.collectors.logs.search import (
    LIMIT,
    Layout,
    QueryLanguage,
    Search,
    SearchResult,
    StoredLine,
    StoreRow,
    nanoseconds,
)
from runlore.collectors.logs.victorialogs import VictoriaLogs
from runlore.config.integrations import Logs
from runlore.runtime.http import HttpClient, StatusError
from runlore.util.errors import InputError, UnavailableError
from runlore.util.redaction import REDACTED

log = structlog.get_logger()

# What a container runtime puts before each line, where the shipper has left it.
_RUNTIME_PREFIX = re.compile(r"^\d{4}-\S{15,35} std(?:out|err) [FP] ")
# A search can return the body of a private key without the header that gives it away.
_KEY_MATERIAL = re.compile(r"\s*(?:[A-Za-z0-9+/]{60,}={0,2}|[A-Za-z0-9+/]{8,}={1,2})\s*")


class Store:
    """Searches a log store, and remembers the language and the layout that worked."""

    def __init__(self, http: HttpClient, settings: Logs) -> None:
        self._http = http
        self._dialects = _dialects(settings)
        self._names = _field_names(settings.fields)
        self._layout: Layout | None = None

    @property
    def name(self) -> str:
        """The product, or all of them while that is not known."""
        return " or ".join(dialect.name for dialect in self._dialects)

    async def find(self, search: Search) -> SearchResult:
        """Run a search in each language until the store accepts one."""
        refusals = {}
        for dialect in self._dialects:
            try:
                page = await self._ask(dialect, search)
            except StatusError as error:
                refusals[dialect.name] = error
            else:
                self._dialects = [dialect]
                return page
        if len({str(error) for error in refusals.values()}) == 1:
            raise refusals.popitem()[1]
        raise UnavailableError("; ".join(f"as {name}, {why}" for name, why in refusals.items()))

    async def close(self) -> None:
        """Close the HTTP client."""
        await self._http.close()

    async def _ask(self, dialect: QueryLanguage, search: Search) -> SearchResult:
        """Run a search with each layout until one finds lines."""
        names = self._names
        if isinstance(dialect, Loki):  # it rewrites a label's name so on the way in
            names = {key: re.sub(r"[^A-Za-z0-9_]|^(?=\d)", "_", n) for key, n in names.items()}
        layouts = list(dict.fromkeys(replace(layout, **names) for layout in dialect.layouts))
        is_cut, missing = False, ""
        for layout in [self._layout] if self._layout else layouts:
            found = await dialect.rows(self._http, search, layout)
            lines = await asyncio.to_thread(_lines, found.rows, search, layout, layouts)
            if lines:
                self._layout = layout
                return SearchResult(lines, found.is_cut, found.missing)
            is_cut, missing = is_cut or found.is_cut, missing or found.missing
        if missing:
            raise UnavailableError(missing)
        return SearchResult((), is_cut)


def _lines(
    rows: Sequence[StoreRow], search: Search, layout: Layout, layouts: Sequence[Layout]
) -> list[StoredLine]:
    """Return the rows that were asked for, as lines.

    Those that say they are of another pod are dropped, whatever the store made of the query.
    """
    surer = layouts[: layouts.index(layout)]
    start, end = nanoseconds(search.start), nanoseconds(search.end)
    pods = re.compile(search.pods or ".*")
    lines = []
    for row in sorted(rows, key=lambda row: row.nanoseconds):
        field = row.fields.get
        # A program's own `namespace` field does not outrank the shipper's.
        namespace = next(filter(None, (field(each.namespace) for each in (*surer, layout))), "")
        pod, cluster = field(layout.pod, ""), field(layout.cluster)
        is_foreign = search.cluster not in ("", cluster) if cluster else search.is_remote
        is_asked_for = namespace == search.namespace and bool(pods.fullmatch(pod))
        if not any(field(each.pod) for each in layouts):  # an answer need not repeat the labels
            is_asked_for = {field(each.namespace) for each in layouts} <= {None, search.namespace}
        if is_asked_for and not is_foreign and start <= row.nanoseconds < end:
            text = _RUNTIME_PREFIX.sub("", row.text).rstrip()
            text = REDACTED if _KEY_MATERIAL.fullmatch(text) else text
            lines.append(StoredLine(row.nanoseconds, pod, field(layout.container, ""), text))
    return lines[-LIMIT:]


def _dialects(settings: Logs) -> list[QueryLanguage]:
    """Return the languages to try, the likeliest first."""
    index = ",".join(name.replace(" ", "") for name in settings.index) or "*"
    victoria, loki = VictoriaLogs(), Loki()
    if settings.provider:
        wanted = re.sub(r"[-_ ]", "", settings.provider.lower())
        twins = (OpenSearch(name, index) for name in ("OpenSearch", "Elasticsearch"))
        known: list[QueryLanguage] = [victoria, loki, *twins]
        for dialect in known:
            if dialect.name.lower() == wanted:
                return [dialect]
        raise InputError(
            f"logs.provider is {settings.provider[:40]!r}; "
            "set it to opensearch, elasticsearch, victorialogs or loki"
        )
    either = OpenSearch("OpenSearch/Elasticsearch", index)
    if re.search(r"loki|:3100\b", settings.url or ""):
        return [loki, victoria, either]
    if settings.index or re.search(r"opensearch|elastic|:9200\b", settings.url or ""):
        return [either, victoria, loki]
    return [victoria, loki, either]


def _field_names(written: Mapping[str, str]) -> dict[str, str]:
    """Return the overrides of a layout's fields from `logs.fields`."""
    known = [field.name for field in fields(Layout)]
    names = {}
    for key, name in written.items():
        short = key.removesuffix("_field")
        if short not in known:
            log.warning(f"logs.fields.{key} is ignored: the keys are {', '.join(known)}")
        elif name:
            names[short] = name
    return names
