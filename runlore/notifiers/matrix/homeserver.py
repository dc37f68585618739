"""One attempt at one request to the homeserver, with failures as RunLore's errors.

matrix-nio builds and sends the requests, but its higher layer is left out: that retries for ever,
where the outbox should decide, and parses a sync as a whole, where one odd event must not matter.
"""

import json
from typing import Any

import aiohttp
from nio import AsyncClient
from yarl import URL

from runlore.domain.errors import DeclinedError, InputError, UnavailableError
from runlore.domain.text import one_line, printable
from runlore.notifiers.sessions import open_session

Json = dict[str, Any]

# What nio's request builders are given. They would put it in the URL, and so in a proxy's log.
NO_TOKEN = ""
_TIMEOUT_SECONDS = 20


class RefusedError(DeclinedError):
    """The homeserver understood the request and said no."""

    def __init__(self, message: str, status: int, code: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class Homeserver:
    def __init__(self, url: str, token: str) -> None:
        self._client = AsyncClient(url.rstrip("/"))
        self._token = token

    async def ask(
        self, request: tuple[str, ...], body: Json | None = None, *, waits: float = 0
    ) -> Json:
        """`request` comes from `nio.Api`. `waits` is how long it asks the server to hold it."""
        method, path = request[0], str(URL(request[1]).without_query_params("access_token"))
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        data = None if body is None else encode(body)
        if not self._client.client_session:
            # nio's own session would ignore HTTPS_PROXY.
            self._client.client_session = open_session(self._client.homeserver, _TIMEOUT_SECONDS)
        try:
            async with await self._client.send(
                method, path, data, headers, timeout=_TIMEOUT_SECONDS + waits
            ) as response:
                answer = _decode(await response.read())
        except (aiohttp.ClientError, TimeoutError) as error:
            raise UnavailableError(
                f"the Matrix homeserver cannot be reached ({type(error).__name__})"
            ) from error
        if response.status != 200 or answer is None:
            raise self._failure(response, answer or {})
        return answer

    async def close(self) -> None:
        await self._client.close()

    def _failure(self, response: aiohttp.ClientResponse, answer: Json) -> Exception:
        status, code = response.status, str(answer.get("errcode", ""))
        said = printable(f"{status} {code} {answer.get('error', '')}").replace(self._token, "…")
        said = one_line(said, 200)
        if status == 429:
            return UnavailableError(
                "the Matrix homeserver is limiting the bot's rate",
                retry_after=_pause(response.headers.get("Retry-After", ""), answer),
            )
        if status == 401:
            return InputError(
                f"Matrix rejects the access token ({said}); log the bot in again, and put the new "
                "token in the variable that notify.matrix.access_token_env names"
            )
        if status >= 500:
            return UnavailableError(f"the Matrix homeserver answered {said}")
        if not code:
            said += ", and not as a homeserver does; check notify.matrix.homeserver"
        return RefusedError(f"Matrix answered {said}", status, code)


def encode(content: Json) -> bytes:
    """As compact as the form in which a server measures an event."""
    return json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode()


def field(answer: Json, name: str) -> str:
    if isinstance(value := answer.get(name), str) and value:
        return value
    raise RefusedError(f"Matrix's answer has no {name}; check notify.matrix.homeserver", 200, "")


def _decode(body: bytes) -> Json | None:
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        return None
    return answer if isinstance(answer, dict) else None


def _pause(header: str, answer: Json) -> float | None:
    if header.isdecimal():
        return float(header)
    milliseconds = answer.get("retry_after_ms")
    return milliseconds / 1000 if isinstance(milliseconds, int | float) else None
