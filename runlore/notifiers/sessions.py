"""The HTTP session of a notifier, which calls one server."""

import aiohttp

from runlore.clients.proxies import proxy_for


def open_session(url: str, seconds: float) -> aiohttp.ClientSession:
    timeout = aiohttp.ClientTimeout(total=seconds)
    return aiohttp.ClientSession(timeout=timeout, proxy=proxy_for(url))
