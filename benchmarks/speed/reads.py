"""The baseline of a row that reads a cluster: the same requests, with nothing parsed."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any
from unittest import mock

# So that each sample meets an idle API server.
_REST_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Comparison:
    """The seconds that each sample took, and its bare reads after it."""

    seconds: list[float]
    bare: list[float]


async def requests_of(api: Any, work: Callable[[], Awaitable[object]]) -> list[Any]:
    """Return the distinct calls that some work makes to the Kubernetes API."""
    with mock.patch.object(api, "call_api", wraps=api.call_api) as spy:
        await work()
    return list({repr(call): call for call in spy.call_args_list}.values())


async def compare(
    sample: Callable[[], Awaitable[float]], api: Any, requests: list[Any], samples: int
) -> Comparison:
    """Time a sample and the bare requests in turns, since a machine's speed drifts.

    All lists are read at once, and then all the rest.
    """
    lists = [call for call in requests if "limit" in dict(call.kwargs["query_params"])]
    rest = [call for call in requests if call not in lists]

    async def read(call: Any) -> None:
        async with await api.call_api(*call.args, **call.kwargs) as response:
            await response.read()

    seconds, bare = [], []
    for _ in range(samples):
        await asyncio.sleep(_REST_SECONDS)
        seconds.append(await sample())
        await asyncio.sleep(_REST_SECONDS)
        began = time.perf_counter()
        await asyncio.gather(*map(read, lists))
        await asyncio.gather(*map(read, rest))
        bare.append(time.perf_counter() - began)
    return Comparison(seconds, bare)
