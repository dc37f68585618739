"""Lets incidents that wait for their turn together share their reads of the cluster.

In a flood, a thousand incidents would each list the same namespace. A read serves an incident only
if it began after that incident was due, so nobody gets older evidence than they would have got
with no queue. Shared objects must not be changed.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, TypeVar

from runlore.kube.cluster import MAX_ITEMS, Cluster, Listing, Object, WatchEvent

T = TypeVar("T")

# Any longer, and a steady log could seem to have gone silent.
_KEPT_SECONDS = 10
# A parsed object takes about as much memory as this much of a log.
_OBJECT_CHARS = 10_000
# In objects. Past this, the oldest reads of other namespaces are dropped early.
_ROOM = MAX_ITEMS


class _Key(NamedTuple):
    namespace: str
    # What is asked for in it.
    request: Hashable


@dataclass(slots=True)
class _Read:
    began: datetime
    task: asyncio.Task[Any]
    expiry: asyncio.TimerHandle
    size: int = 0


class RecentReads:
    """The reads of one cluster that are under way, or were made a moment ago."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._reads: dict[_Key, _Read] = {}
        self._size = 0

    async def result_of(
        self,
        key: _Key,
        read: Callable[[], Coroutine[Any, Any, T]],
        due: datetime,
        now: datetime,
    ) -> T:
        """Return the result of the read with this key, making it unless one began after `due`."""
        if key not in self._reads or self._reads[key].began <= due:
            self._drop(key)
            task = asyncio.create_task(read())
            task.add_done_callback(partial(self._keep, key))
            expiry = asyncio.get_running_loop().call_later(_KEPT_SECONDS, self._drop, key)
            self._reads[key] = _Read(now, task, expiry)
        # One incident's deadline must not end a read that others wait for.
        result: T = await asyncio.shield(self._reads[key].task)
        return result

    def close(self) -> None:
        """Forget every read, and stop those that are under way."""
        for key, read in list(self._reads.items()):
            read.task.cancel()
            self._drop(key)

    def _keep(self, key: _Key, task: asyncio.Task[Any]) -> None:
        """Make room for a finished read. One that failed is forgotten, so that it is tried anew."""
        has_failed = task.cancelled() or task.exception() is not None
        read = self._reads.get(key)
        if read is None or read.task is not task:
            return
        if has_failed:
            self._drop(key)
            return
        read.size = _size_of(task.result())
        self._size += read.size
        if self._size > _ROOM:
            self._make_room(key.namespace)

    def _make_room(self, namespace: str) -> None:
        """Drop the oldest reads, but none of this namespace: a collection holds those anyway."""
        for key in [key for key in self._reads if key.namespace not in ("", namespace)]:
            if self._size > _ROOM:
                self._drop(key)

    def _drop(self, key: _Key) -> None:
        read = self._reads.pop(key, None)
        if read:
            read.expiry.cancel()
            self._size -= read.size


@dataclass(frozen=True, slots=True)
class SharedCluster:
    """The `Cluster` as one collection sees it, which was `due` earlier and has now `begun`."""

    recent: RecentReads
    due: datetime
    begun: datetime

    async def list(
        self,
        kind: str,
        namespace: str = "",
        *,
        labels: Mapping[str, str] | None = None,
        fields: Mapping[str, str] | None = None,
        unless: Sequence[tuple[str, str]] = (),
    ) -> Listing:
        list_all = partial(self.recent.cluster.list, labels=labels, fields=fields, unless=unless)
        key = _Key(namespace, ("list", kind, str(labels), str(fields), *unless))
        return await self._shared(key, partial(list_all, kind, namespace))

    async def get(self, kind: str, name: str, namespace: str = "") -> Object | None:
        read = partial(self.recent.cluster.get, kind, name, namespace)
        return await self._shared(_Key(namespace, ("get", kind, name)), read)

    async def logs(self, namespace: str, pod: str, container: str, *, previous: bool) -> str:
        read = partial(self.recent.cluster.logs, namespace, pod, container, previous=previous)
        return await self._shared(_Key(namespace, ("logs", pod, container, previous)), read)

    async def now(self) -> datetime:
        return await self.recent.cluster.now()

    async def custom_kinds(self, *, namespaced: bool = True) -> tuple[str, ...]:
        return await self.recent.cluster.custom_kinds(namespaced=namespaced)

    def watch(self, kind: str, namespace: str = "") -> AsyncIterator[tuple[WatchEvent, Object]]:
        return self.recent.cluster.watch(kind, namespace)

    def problems(self) -> tuple[str, ...]:
        return self.recent.cluster.problems()

    async def close(self) -> None:
        """Do nothing: the connection is not this collection's own."""

    async def _shared(self, key: _Key, read: Callable[[], Coroutine[Any, Any, T]]) -> T:
        return await self.recent.result_of(key, read, self.due, self.begun)


def _size_of(result: object) -> int:
    if isinstance(result, Listing):
        return len(result.items)
    return 1 + len(result) // _OBJECT_CHARS if isinstance(result, str) else 1
