"""Calls to a forge's REST API: rate limits and refusals for all, and HTTP for GitLab and Gitea.

No request that failed is repeated here. The outbox tries again later, and reads before it writes.
"""

import json
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote

from runlore.config.fields import read_secret
from runlore.config.forge import ForgeSettings
from runlore.config.integrations import HttpSource
from runlore.runtime.http import HttpClient, StatusError
from runlore.util.errors import DeclinedError, InputError, UnavailableError
from runlore.util.parsing import dig_int

# A list longer than this is an error, so that a server that always offers more cannot hold us.
MAX_PAGES = 100

# GitHub asks for at least this long where it names no time.
_DEFAULT_WAIT_SECONDS = 60
_LONGEST_WAIT_SECONDS = 3600  # the longest window of any forge's limits
_PAGE_SIZE = {"per_page": "100", "limit": "50"}  # the most that GitLab, and Gitea, allow
_ADVICE = {
    401: "check the forge's credentials",
    403: "the credentials need write access to the repository's contents and pull requests",
    404: "check forge.kb_repo and forge.base_branch, and that the credentials reach them",
}


class ForgeRefusedError(DeclinedError):
    """The forge understood the request and said no. `reason` holds the forge's own words."""

    def __init__(self, message: str, status: int, reason: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason


class RequestGuard:
    """Turns a forge's failures into RunLore's errors, and sends nothing during a rate limit."""

    def __init__(self, forge_name: str) -> None:
        self._name = forge_name
        self._limited_until = 0.0

    @contextmanager
    def request(self, action: str) -> Iterator[None]:
        """Guard one request. `action` completes the sentence "GitHub refused to ..."."""
        if self._limited_until > time.monotonic():
            raise self._rate_limited()
        try:
            yield
        except StatusError as error:
            raise self._error_for(action, error) from None
        except UnavailableError as error:
            raise UnavailableError(f"{self._name} failed: {error}") from None

    def _error_for(self, action: str, error: StatusError) -> UnavailableError:
        wait = _rate_limit_wait(error)
        if wait is not None:
            self._limited_until = time.monotonic() + wait
            return self._rate_limited()
        message = f"{self._name} refused to {action}: {error}"
        if error.status >= 500:  # the request may have been carried out all the same
            return UnavailableError(message)
        if error.status in _ADVICE:
            message += f"; {_ADVICE[error.status]}"
        return ForgeRefusedError(message, error.status, str(error))

    def _rate_limited(self) -> UnavailableError:
        wait = max(0.0, self._limited_until - time.monotonic())
        return UnavailableError(
            f"{self._name}'s rate limit is reached for {wait:.0f} s", retry_after=wait
        )


class ForgeApi:
    """One repository's REST API on GitLab or Gitea, which take one token that does not expire."""

    def __init__(self, settings: ForgeSettings) -> None:
        """Raises InputError, naming the setting, if the token is missing."""
        repository = settings.kb_repo or ""
        variable, key = settings.token_env, "forge.token_env"
        if settings.provider == "gitlab":
            self.name = "GitLab"
            self._root = f"/projects/{quote(repository, safe='')}"
            if settings.gitlab and settings.gitlab.token_env:
                variable, key = settings.gitlab.token_env, "forge.gitlab.token_env"
        else:
            self.name = "Gitea"
            self._root = f"/repos/{repository}"
        if not variable:
            raise InputError("forge.token_env is not set; set it")
        self._token = read_secret(variable, key)
        server = HttpSource(url=settings.api_url, token_env=variable, timeout=settings.timeout)
        self._http = HttpClient("forge", server)
        self._guard = RequestGuard(self.name)

    async def token(self) -> str:
        """Return the token, for git."""
        return self._token

    async def call(self, method: str, path: str, body: object = None, **params: str) -> Any:
        """Make a request, and return the answer's JSON."""
        try:
            data, _ = await self._send(method, path, params, body)
        except ForgeRefusedError as refusal:
            if refusal.status != 405 or "moved project" not in refusal.reason:
                raise
            # GitLab redirects a read of a renamed project to its number, and refuses a write.
            project, _ = await self._send("GET", "", {}, None)
            self._root = f"/projects/{dig_int(project, 'id')}"
            data, _ = await self._send(method, path, params, body)
        return data

    async def get(self, path: str, **params: str) -> Any:
        """Return a resource, or None if it is not there."""
        try:
            return await self.call("GET", path, **params)
        except ForgeRefusedError as refusal:
            if refusal.status == 404:
                return None
            raise

    async def each(self, path: str, **params: str) -> AsyncIterator[Any]:
        """Yield the items on every page of a list."""
        # By number, since a link to the next page may name a host that is not ours to call.
        for page in range(1, MAX_PAGES + 1):
            query = {**params, **_PAGE_SIZE, "page": str(page)}
            items, headers = await self._send("GET", path, query, None)
            if not isinstance(items, list):
                raise unexpected_answer(self.name)
            for item in items:
                yield item
            if not has_next_page(headers):
                return
        raise UnavailableError(f"{self.name} lists more than {MAX_PAGES} pages of {path}")

    async def close(self) -> None:
        """Close the connection."""
        await self._http.close()

    async def _send(
        self, method: str, path: str, params: Mapping[str, str], body: object
    ) -> tuple[Any, Mapping[str, str]]:
        with self._guard.request(f"{method} {self._root}{path}"):
            answer, headers = await self._http.request(method, self._root + path, params, body)
            try:
                return json.loads(answer or "null"), headers
            except (ValueError, RecursionError):
                reason = self._http.reason_in(answer)
                raise UnavailableError(f"the answer is not JSON: {reason}") from None


def has_next_page(headers: Mapping[str, Any]) -> bool:
    """Return whether a page's headers say that another follows."""
    return 'rel="next"' in headers.get("link", "") or bool(headers.get("x-next-page"))


def unexpected_answer(forge_name: str) -> UnavailableError:
    """Return the error for an answer that lacks what the forge always sends."""
    return UnavailableError(f"the answer is not that of {forge_name}'s API; check its address")


def _rate_limit_wait(error: StatusError) -> float | None:
    """Return the seconds to wait, or None if this is no rate limit. GitHub's may be a 403."""
    headers = {name.removeprefix("x-"): value for name, value in error.headers.items()}
    is_spent = headers.get("ratelimit-remaining") == "0"
    says_so = is_spent or "retry-after" in headers or "rate limit" in str(error).lower()
    is_rate_limit = error.status == 429 or (error.status == 403 and says_so)
    if not is_rate_limit:
        return None
    with suppress(KeyError, ValueError):
        return min(int(headers["retry-after"]), _LONGEST_WAIT_SECONDS)
    if is_spent:
        with suppress(KeyError, ValueError):
            until_reset = int(headers["ratelimit-reset"]) - time.time()
            return min(max(1.0, until_reset), _LONGEST_WAIT_SECONDS)
    return _DEFAULT_WAIT_SECONDS
