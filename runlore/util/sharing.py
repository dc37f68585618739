"""Shares one lookup among all who ask the same thing at once, as the incidents of a storm do."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Shared:
    """A cache of lookups that keeps each outcome, even a failure, for `seconds`."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._lookups: dict[Hashable, asyncio.Task[Any]] = {}

    async def get(self, key: Hashable, lookup: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Return the outcome for `key`, starting `lookup` if needed. It must bound its own time."""
        if key not in self._lookups:
            self._lookups[key] = asyncio.create_task(lookup())
            self._lookups[key].add_done_callback(lambda task: self._expire(key, task))
        # One caller that stops waiting must not end the lookup for the others.
        task = self._lookups[key]
        await asyncio.wait([task])
        found: T = task.result()
        return found

    async def close(self) -> None:
        """Cancel the lookups that are still running."""
        for task in self._lookups.values():
            task.cancel()
        await asyncio.gather(*self._lookups.values(), return_exceptions=True)

    def _expire(self, key: Hashable, task: asyncio.Task[Any]) -> None:
        if not task.cancelled():
            task.exception()  # or asyncio logs a failure that nobody waited for
        task.get_loop().call_later(self._seconds, self._lookups.pop, key)
