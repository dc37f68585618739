"""What every source of evidence must provide. `runner` calls it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Protocol

from runlore.evidence.builder import EvidenceBuilder
from runlore.evidence.model import Kind, Scope
from runlore.llm.types import Tool
from runlore.util.adapter import Adapter
from runlore.util.errors import UnavailableError


class DegradedError(UnavailableError):
    """What a check raises if the source works only in part. `doctor` makes it a warning."""


class Collector(Adapter, Protocol):
    """A source of evidence.

    Only the cluster may call a signal fatal, so that a recall need not wait for the others. A
    source is asked about another cluster's alert only if it sets `tells_clusters_apart`.
    """

    name: str
    # The kinds of signal that it yields, and how long it may take.
    kinds: frozenset[Kind]
    timeout: timedelta

    async def collect(self, builder: EvidenceBuilder) -> None:
        """Record what was found, and what could not be read."""

    async def tools(self, scope: Scope) -> Sequence[Tool]:
        """Return what a model may ask of this source while it investigates."""


@dataclass(slots=True)
class Unusable:
    """Stands in for a source that is configured but cannot be set up, so that verdicts say so."""

    name: str
    reason: str
    kinds: frozenset[Kind] = frozenset()
    timeout: timedelta = timedelta(seconds=1)

    async def collect(self, builder: EvidenceBuilder) -> None:
        """Fail with the reason, which becomes a data gap."""
        await self.check()

    async def tools(self, scope: Scope) -> Sequence[Tool]:
        """Return no tools."""
        return ()

    async def check(self) -> str:
        """Fail with the reason."""
        raise UnavailableError(self.reason)

    async def close(self) -> None:
        """Do nothing: nothing was opened."""
