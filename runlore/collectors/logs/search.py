"""The types of a log search and its result, which are the same for every store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol

from runlore.collectors.querying import literal
from runlore.runtime.http import HttpClient

# As many as are read of a pod's own log, and under every default cap of any store.
LIMIT = 1000

# Most warnings and errors, and the lines that continue a stack trace.
_TROUBLE = (
    r"err|warn|wrn|fatal|ftl|panic|crit|severe|emerg|exception|traceback|fail|cannot|can't"
    r"|could not|unable|refused|denied|timed? ?out|deadline|unavailable|not found|no such|invalid"
    r'|expired|out of|too many|^[ewf][0-9]{4} |"level": ?[456]0'
    r"|^\s|^caused by|^during handling|^goroutine |^\S+\(.*\)$"
)


@dataclass(frozen=True, slots=True)
class Search:
    """A request for the newest `LIMIT` lines. Patterns are RE2; an empty one matches anything."""

    namespace: str
    # Matches a pod's whole name.
    pods: str
    start: datetime
    end: datetime
    # Found anywhere in a line, in any case.
    text: str = ""
    # Only lines that look like trouble, or whose level is a warning or worse.
    only_trouble: bool = False
    cluster: str = ""
    # That is not our cluster, so a line that names none is not from it.
    is_remote: bool = False

    @property
    def words(self) -> str:
        """A pattern for what a line must say, to be matched in any case."""
        return _TROUBLE if self.only_trouble else literal(self.text)


@dataclass(frozen=True, slots=True)
class Layout:
    """What one shipper calls the fields of a line."""

    namespace: str
    pod: str
    container: str
    level: str = "level"
    cluster: str = "cluster"
    # Only OpenSearch needs these. With no name for the message, the usual ones are tried.
    timestamp: str = "@timestamp"
    message: str = ""


@dataclass(frozen=True, slots=True)
class StoreRow:
    """A line as the store holds it."""

    nanoseconds: int
    text: str
    fields: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Rows:
    """A store's answer to one query. `is_cut` and `missing` are as in `SearchResult`."""

    rows: Sequence[StoreRow]
    is_cut: bool
    missing: str = ""


@dataclass(frozen=True, slots=True)
class StoredLine:
    """A line with its pod and container, whichever shipper sent it."""

    nanoseconds: int
    pod: str
    container: str
    text: str

    @property
    def at(self) -> datetime:
        """Its time, to the microsecond."""
        return datetime.fromtimestamp(self.nanoseconds // 1000 / 1e6, UTC)


@dataclass(frozen=True, slots=True)
class SearchResult:
    """The lines that a search found."""

    # Oldest first.
    lines: Sequence[StoredLine]
    # Whether older lines may have been left out.
    is_cut: bool
    # Why lines of any age may have been left out, such as a shard that failed.
    missing: str = ""

    @property
    def is_whole(self) -> bool:
        """Whether a line that is not here is not in the store either."""
        return not (self.is_cut or self.missing)


class QueryLanguage(Protocol):
    """How to search one product."""

    name: str
    # Those of the common shippers, the commonest first.
    layouts: Sequence[Layout]

    async def rows(self, http: HttpClient, search: Search, layout: Layout) -> Rows:
        """Run a search, taking the store's fields to be named as in `layout`."""


def nanoseconds(at: datetime) -> int:
    """Return a time as nanoseconds since 1970."""
    return round(at.timestamp() * 1e6) * 1000
