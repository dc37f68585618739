"""The environment's HTTP proxy.

aiohttp's `trust_env` would find it too, but also sends what ~/.netrc has, or fails beside a token.
"""

from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass


def proxy_for(url: str) -> str | None:
    try:
        parts = urlsplit(url)
    except ValueError:  # the request will fail too, with an error that hides the URL
        return None
    proxy = None if proxy_bypass(parts.hostname or "") else getproxies().get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
