"""What every source of cluster data offers. Whatever cannot be read raises UnavailableError."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import Any, Protocol

from runlore.util.errors import UnavailableError
from runlore.util.time import Clock

Object = dict[str, Any]

# Enough for the largest namespaces; past it a listing says that it was cut.
MAX_ITEMS = 5000
# Enough to reach back past the onset in all but the busiest logs.
LOG_LINES = 1000


@dataclass(frozen=True, slots=True)
class Listing:
    """The objects of one kind."""

    items: list[Object]
    # True if there were more than MAX_ITEMS.
    cut: bool = False


class WatchEvent(Enum):
    """What a watch reports. An object that is not PRESENT between LISTING and LISTED is gone."""

    LISTING = auto()
    LISTED = auto()
    PRESENT = auto()
    DELETED = auto()


class Cluster(Protocol):
    """Read access to one cluster."""

    async def now(self) -> datetime:
        """Return the cluster's time. Each collection calls this first."""

    async def list(
        self,
        kind: str,
        namespace: str = "",
        *,
        labels: Mapping[str, str] | None = None,
        fields: Mapping[str, str] | None = None,
        unless: Sequence[tuple[str, str]] = (),
    ) -> Listing:
        """Return the objects of a kind, each with its `kind` set.

        No namespace means all of them. An object that has any field and value of `unless` is left
        out. The objects may share parts, so copy one before you change it.
        """

    async def get(self, kind: str, name: str, namespace: str = "") -> Object | None:
        """Return one object, or None if it does not exist."""

    async def logs(self, namespace: str, pod: str, container: str, *, previous: bool) -> str:
        """Return the last LOG_LINES lines of a container's log, or of its previous run's."""

    async def custom_kinds(self, *, namespaced: bool = True) -> tuple[str, ...]:
        """Return the custom kinds that report a status, as `Kind.group`."""

    def watch(self, kind: str, namespace: str = "") -> AsyncIterator[tuple[WatchEvent, Object]]:
        """Yield every object of a kind and then each change. It may list again at any time."""

    def problems(self) -> tuple[str, ...]:
        """Return what is wrong with the source itself, such as a snapshot's unreadable files."""

    async def close(self) -> None:
        """Close any connection."""


class NoCluster:
    """The `Cluster` where none is configured. Every read fails, so verdicts show a data gap."""

    def __init__(self, clock: Clock, reason: str) -> None:
        self._clock = clock
        self._reason = reason

    async def now(self) -> datetime:
        return self._clock()

    async def _unavailable(self, *args: object, **options: object) -> Any:
        raise UnavailableError(self._reason)

    list = get = logs = custom_kinds = _unavailable

    def watch(self, kind: str, namespace: str = "") -> AsyncIterator[tuple[WatchEvent, Object]]:
        raise UnavailableError(self._reason)

    def problems(self) -> tuple[str, ...]:
        return ()

    async def close(self) -> None:
        pass
