"""Talks to one configured HTTP server. Its credentials go nowhere else, errors included."""

import asyncio
import base64
import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from runlore.config.fields import read_secret
from runlore.config.integrations import HttpSource
from runlore.util.errors import InputError, UnavailableError
from runlore.util.parsing import dig_text
from runlore.util.redaction import REDACTED, redact
from runlore.util.time import format_duration

# After decompression. Room for a thousand log lines that each hold a stack trace.
MAX_BODY_BYTES = 16 * 2**20
_MAX_ERROR_BYTES = 16 * 2**10
_REASON_CHARS = 300
_MAX_REDIRECTS = 3
_REDIRECTS = (301, 302, 303, 307, 308)
# A shorter header value, such as a tenant's number, is no credential and occurs in any text.
_SHORTEST_SECRET = 6


def proxy_for(url: str) -> str | None:
    """Return the environment's proxy for a URL.

    aiohttp's `trust_env` would find it too, but it also sends what ~/.netrc has.
    """
    try:
        parts = urlsplit(url)
    except ValueError:  # the request will fail too, with an error that hides the URL
        return None
    proxy = None if proxy_bypass(parts.hostname or "") else getproxies().get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


class StatusError(UnavailableError):
    """The server answered, and said no."""

    def __init__(self, status: int, reason: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(f"the server answered {status}" + (f": {reason}" if reason else ""))
        self.status = status
        self.headers = {name.lower(): value for name, value in (headers or {}).items()}


class HttpClient:
    """A client for one server. `section` names its settings in errors. It connects at first use."""

    def __init__(self, section: str, settings: HttpSource) -> None:
        if not settings.url:
            raise InputError(f"{section}.url is not set; set it, or remove the {section} section")
        try:
            url = URL(settings.url)
        except ValueError:
            raise InputError(f"{section}.url has an invalid host or port") from None
        self._base = url.with_user(None)
        self._headers = _headers(section, settings, url)
        self.timeout = settings.timeout
        self._proxy = proxy_for(settings.url)
        self._session: aiohttp.ClientSession | None = None
        sent = (*self._headers.values(), *url.query.values())
        words = {word for value in sent for word in (value, value.rpartition(" ")[2])}
        secrets = {word for word in words if len(word) >= _SHORTEST_SECRET} | {url.password or ""}
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)

    async def get(self, path: str, params: Mapping[str, str]) -> bytes:
        """Return the body at `path`, which goes after any prefix in the configured URL."""
        return (await self.request("GET", quote(path), params))[0]

    async def request(
        self, method: str, path: str, params: Mapping[str, str], body: object = None
    ) -> tuple[bytes, Mapping[str, str]]:
        """Return the body and the headers. `path` is percent-encoded; `body` goes as JSON."""
        url = self._base.with_path(self._base.raw_path.rstrip("/") + path, encoded=True)
        url = url.with_query({**self._base.query, **params})
        try:
            async with asyncio.timeout(self.timeout.total_seconds()):
                return await self._follow(method, url, body)
        except TimeoutError:
            raise UnavailableError(f"no answer within {format_duration(self.timeout)}") from None
        except aiohttp.ClientConnectorError as error:
            reason = self._clean(str(error))
        except (aiohttp.ClientError, ValueError) as error:  # their text may hold the whole request
            reason = type(error).__name__
        raise UnavailableError(f"the server cannot be reached ({reason})")

    async def get_json(self, path: str, params: Mapping[str, str]) -> Any:
        """Return the JSON at `path`."""
        return await self.json_in(await self.get(path, params))

    async def json_in(self, body: bytes) -> Any:
        """Parse an answer's body, off the event loop."""
        try:
            return await asyncio.to_thread(json.loads, body.decode(errors="replace"))
        except (ValueError, RecursionError):
            raise UnavailableError(f"the answer is not JSON: {self.reason_in(body)}") from None

    def reason_in(self, body: bytes) -> str:
        """Return what a server or a proxy says went wrong, in a form that is safe to show."""
        text = body[:_MAX_ERROR_BYTES].decode(errors="replace")
        try:
            data = json.loads(text)
        except (ValueError, RecursionError):
            return self._clean(re.sub(r"</?[a-zA-Z!][^<>]{0,200}>", " ", text))
        return self._clean(dig_text(data, "error") or dig_text(data, "message") or text)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _follow(self, method: str, url: URL, body: object) -> tuple[bytes, Mapping[str, str]]:
        self._session = self._session or aiohttp.ClientSession(
            headers=self._headers, cookie_jar=aiohttp.DummyCookieJar()
        )
        for _ in range(_MAX_REDIRECTS + 1):
            sending = self._session.request(
                method, url, json=body, proxy=self._proxy, allow_redirects=False
            )
            async with sending as response:
                if response.status not in _REDIRECTS:
                    return await self._body(response), response.headers
                url = url.join(URL(response.headers.get("Location", "")))
            if _origin(url) != _origin(self._base):
                raise UnavailableError("the server redirects elsewhere, which is not followed")
        raise UnavailableError("the server keeps redirecting")

    async def _body(self, response: aiohttp.ClientResponse) -> bytes:
        is_refusal = response.status >= 300
        limit = _MAX_ERROR_BYTES if is_refusal else MAX_BODY_BYTES
        body = bytearray()
        while len(body) <= limit and (chunk := await response.content.read(2**16)):
            body += chunk
        if is_refusal:
            raise StatusError(response.status, self.reason_in(bytes(body)), response.headers)
        if len(body) > limit:
            raise UnavailableError(f"the answer is larger than {limit // 2**20} MiB")
        return bytes(body)

    def _clean(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        # Cut in the middle: a server may repeat the whole query before it gives its reason.
        return redact(" ".join(text.split()), _REASON_CHARS)


def _origin(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.host, url.port


def _headers(section: str, settings: HttpSource, url: URL) -> dict[str, str]:
    headers = {name.lower(): value for name, value in settings.headers.items()}
    if settings.token_env:
        token = read_secret(settings.token_env, f"{section}.token_env")
        headers["authorization"] = f"Bearer {token}"
    elif url.user:
        pair = f"{url.user}:{url.password or ''}".encode()
        headers.setdefault("authorization", f"Basic {base64.b64encode(pair).decode()}")
    for name, value in headers.items():
        if not re.fullmatch(r"[a-z0-9_.-]+", name) or not value.isprintable():
            raise InputError(
                f"{section}.headers or the token has a character that HTTP does not allow there"
            )
    return headers
