"""What traces and metrics add to the graph: calls that really happen, and how they have changed."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Protocol, TypeVar, runtime_checkable

from runlore.collectors.kubernetes.state import ClusterState
from runlore.evidence.chain import Finding
from runlore.evidence.model import RelatedObject, Scope
from runlore.kube.refs import Ref
from runlore.util.errors import RunLoreError
from runlore.util.time import format_duration

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Shift:
    """A value before the trouble, and now."""

    before: float
    after: float


@dataclass(frozen=True, slots=True)
class Traffic:
    """The calls from one service to another, under the names that telemetry gives them."""

    # Empty for calls from outside.
    client: str
    server: str
    # The server's, where the source says.
    namespace: str = ""
    operation: str = ""
    # Each is set only if it has risen: the share of calls that fail, and the seconds they take.
    failing: Shift | None = None
    slow: Shift | None = None
    # The error or the statement of one such call, and its trace.
    quote: str = ""
    trace: str = ""

    @property
    def is_troubled(self) -> bool:
        """Whether these calls have begun to fail, or have become slow."""
        return bool(self.failing or self.slow)

    @property
    def change(self) -> str:
        """How the calls have changed, with both values."""
        calls = f"{self.operation} calls" if self.operation else "calls"
        if self.failing:
            return f"{self.failing.after:.0%} of {calls} fail, where {self.failing.before:.0%} did"
        if self.slow:
            return f"{calls} take {self.slow.after:.2g} s, where they took {self.slow.before:.2g} s"
        return f"{calls} are as they were"


@runtime_checkable
class TelemetrySource(Protocol):
    """A collector that the walk can ask. What cannot be read raises UnavailableError."""

    name: str
    timeout: timedelta

    async def traffic(self, namespace: str, names: Sequence[str], scope: Scope) -> list[Traffic]:
        """Return the calls in a namespace, or at least those that begin at these services."""

    async def saturation(self, related: RelatedObject, scope: Scope) -> Finding | None:
        """Return the limit that a workload or a claim has run into, if there is one."""


class Telemetry:
    """All such sources, for one walk. One that fails becomes a data gap, and is not asked again."""

    def __init__(
        self, state: ClusterState, sources: Sequence[TelemetrySource], longest: timedelta
    ) -> None:
        self._state = state
        self._sources = list(sources)
        self._longest = longest
        self._traffic: dict[str, list[Traffic]] = {}

    async def traffic(self, namespace: str, names: Sequence[str]) -> list[Traffic]:
        """Return a namespace's calls. They are read once, for the first names that ask."""
        if namespace not in self._traffic:
            scope = self._state.builder.scope
            asking = [self._ask(s, s.traffic(namespace, names, scope)) for s in self._sources]
            answers = await asyncio.gather(*asking)
            self._traffic[namespace] = [calls for answer in answers for calls in answer or ()]
        return self._traffic[namespace]

    async def saturation(self, objects: Sequence[RelatedObject]) -> Finding | None:
        """Return the limit that the first of these objects has run into."""
        scope = self._state.builder.scope
        asking = [self._ask(s, s.saturation(o, scope)) for o in objects for s in self._sources]
        return next(filter(None, await asyncio.gather(*asking)), None)

    async def _ask(self, source: TelemetrySource, question: Awaitable[T]) -> T | None:
        deadline = min(source.timeout, self._longest)
        try:
            async with asyncio.timeout(deadline.total_seconds()):
                return await question
        except TimeoutError:
            reason = f"no answer within {format_duration(deadline)}"
        except RunLoreError as error:
            reason = str(error)
        self._state.missed(f"{source.name} in the search for the root", reason)
        self._sources = [other for other in self._sources if other is not source]
        return None


def is_named(name: str, ref: Ref) -> bool:
    """Return whether telemetry means this workload or Service. Istio adds the namespace."""
    return name.lower() in (ref.name, f"{ref.name}.{ref.namespace}")
