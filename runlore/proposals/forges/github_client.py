"""The connection to GitHub: PyGithub, signed in as an App's installation or with a token.

PyGithub blocks, so it runs in a thread. Its retries are off: they repeat a POST that may have
worked, and sleep through a rate limit. `github` makes the calls.
"""

import asyncio
import math
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from github import Auth, Github, GithubException, GithubIntegration
from github.PaginatedList import PaginatedList
from github.Repository import Repository
from github.Requester import Requester
from requests.exceptions import RetryError
from urllib3 import Retry

from runlore.config.fields import read_secret
from runlore.config.forge import ForgeSettings, GitHubApp
from runlore.proposals.forges.api import MAX_PAGES, ForgeRefusedError, RequestGuard, has_next_page
from runlore.runtime.http import StatusError
from runlore.util.errors import InputError, UnavailableError
from runlore.util.parsing import dig_text
from runlore.util.redaction import REDACTED, redact

T = TypeVar("T")

_REASON_CHARS = 300
_PAGE_SIZE = 100  # the most that GitHub allows
# One call may have to find the installation and get a token before its own request.
_REQUESTS_PER_CALL = 3
# PyGithub follows a 301 and takes any other redirect for success. This makes those a RetryError.
_FAIL_ON_REDIRECT = Retry(0, status_forcelist=(302, 303, 307, 308), allowed_methods=None)


class GitHubClient:
    """Runs PyGithub's calls on the catalog's repository, one at a time."""

    def __init__(self, settings: ForgeSettings) -> None:
        """Raises InputError, naming the setting, if credentials are missing or unusable."""
        self._settings = settings
        self._repository = settings.kb_repo or ""
        self._credentials = _credentials(settings)
        self._timeout_seconds = math.ceil(settings.timeout.total_seconds())
        self._guard = RequestGuard("GitHub")
        self._github: Github | None = None
        self._call_lock = asyncio.Lock()
        # A call that timed out may still be using the connection in its thread.
        self._thread_lock = threading.Lock()

    async def call(self, action: str, request: Callable[[Repository], T]) -> T:
        """Run a function that makes one request. `action` completes "GitHub refused to ...".

        PyGithub may fetch an attribute when it is first read, so `request` should read those that
        are needed, rather than leave that to the event loop.
        """
        with self._guard.request(action):
            return await self._in_thread(partial(self._on_repository, request))

    async def get(self, action: str, request: Callable[[Repository], T]) -> T | None:
        """Like `call`, but return None if GitHub has no such thing."""
        try:
            return await self.call(action, request)
        except ForgeRefusedError as refusal:
            if refusal.status == 404:
                return None
            raise

    async def collect(
        self,
        action: str,
        listing: Callable[[Repository], PaginatedList[Any]],
        convert: Callable[[Any], T],
    ) -> list[T]:
        """Return `convert` of the items on every page of a list."""

        def read_page(number: int, repo: Repository) -> tuple[list[T], bool]:
            page = listing(repo).get_page(number)
            # Items carry their page's headers. The public `raw_headers` would fetch the item anew.
            has_more = bool(page) and has_next_page(page[0]._headers)
            return [convert(item) for item in page], has_more

        items: list[T] = []
        # By number, since a link to the next page may name a host that is not ours to call.
        for number in range(MAX_PAGES):
            page, has_more = await self.call(action, partial(read_page, number))
            items += page
            if not has_more:
                return items
        raise UnavailableError(f"GitHub gave more than {MAX_PAGES} pages when asked to {action}")

    async def current_name(self) -> str:
        """Return the repository's `owner/name`, which may have changed since it was configured."""
        return await self.call("read the repository", lambda repo: self._learn_name(repo.requester))

    async def token(self) -> str:
        """Return a token that git can use now. An App's is renewed before it expires."""

        def current_token(github: Github) -> str:
            auth = github.requester.auth
            return auth.token if auth else ""

        try:
            return await self._in_thread(current_token)
        except UnavailableError as error:
            raise UnavailableError(f"GitHub gave the App no token: {error}") from None

    async def close(self) -> None:
        """Close the connection."""
        if self._github:
            self._github.close()

    def _on_repository(self, request: Callable[[Repository], T], github: Github) -> T:
        """Make a request, again under the repository's new name if it was renamed or moved."""
        # A new lazy repository costs no request, and builds every URL from the configured
        # address. One that has been fetched would use the address that the server gave.
        try:
            return request(github.get_repo(self._repository))
        except RetryError:
            # GitHub answers a write to the old name with 307, and a read with 301.
            self._learn_name(github.requester)
            return request(github.get_repo(self._repository))

    def _learn_name(self, requester: Requester) -> str:
        _, found = requester.requestJsonAndCheck("GET", f"/repos/{self._repository}")
        self._repository = dig_text(found, "full_name") or self._repository
        return self._repository

    async def _in_thread(self, use: Callable[[Github], T]) -> T:
        def run() -> T:
            with self._thread_lock:
                github = self._github = self._github or self._connect()
                return use(github)

        try:
            async with self._call_lock, asyncio.timeout(self._timeout_seconds * _REQUESTS_PER_CALL):
                return await asyncio.to_thread(run)
        except GithubException as error:
            if error.status == 401:  # a token may be revoked before it expires
                self._github = None
            raise StatusError(error.status, self._reason(error.data), error.headers) from None
        except RetryError:
            raise UnavailableError(
                "it redirects the request; check forge.kb_repo and forge.github_api_url"
            ) from None
        except UnavailableError:
            raise
        except Exception as error:  # noqa: BLE001 - it lets through those of requests, and asserts
            # Their text may hold the whole request.
            raise UnavailableError(f"no usable answer ({type(error).__name__})") from None

    def _connect(self) -> Github:
        options: dict[str, Any] = {
            "base_url": self._settings.api_url,
            "timeout": self._timeout_seconds,
            "per_page": _PAGE_SIZE,
            "lazy": True,
            "retry": _FAIL_ON_REDIRECT,
            # The cap on open pull requests keeps writes far under GitHub's limits.
            "seconds_between_requests": None,
            "seconds_between_writes": None,
        }
        if not isinstance(self._credentials, Auth.AppAuth):
            return Github(auth=self._credentials, **options)
        installation_id = (self._settings.github_app or GitHubApp()).installation_id
        if not installation_id:
            owner, _, name = self._repository.partition("/")
            with GithubIntegration(auth=self._credentials, **options) as app:
                installation_id = app.get_repo_installation(owner, name).id
        return Github(auth=self._credentials.get_installation_auth(installation_id), **options)

    def _reason(self, data: Any) -> str:
        """Return GitHub's words for a refusal, safe to show. A 422 has its meaning in `errors`."""
        messages = [dig_text(data, "message")]
        if isinstance(data, dict) and isinstance(data.get("errors"), list):
            messages += [dig_text(error, "message") for error in data["errors"]]
        reason = ": ".join(message for message in messages if message)
        if isinstance(self._credentials, Auth.Token):
            reason = reason.replace(self._credentials.token, REDACTED)
        return redact(" ".join(reason.split()), _REASON_CHARS)


def _credentials(settings: ForgeSettings) -> Auth.AppAuth | Auth.Token:
    """Return the App's credentials, or the token if the App's are missing or unusable."""
    app = settings.github_app
    if app and (app.app_id or app.private_key_env):
        try:
            return _app_credentials(app)
        except InputError:
            if not settings.token_env:
                raise
    if not settings.token_env:
        raise InputError("neither forge.github_app nor forge.token_env is set; set one")
    return Auth.Token(read_secret(settings.token_env, "forge.token_env"))


def _app_credentials(app: GitHubApp) -> Auth.AppAuth:
    if not app.app_id or not app.private_key_env:
        missing = "private_key_env" if app.app_id else "app_id"
        raise InputError(f"forge.github_app.{missing} is not set; set it")
    key = read_secret(app.private_key_env, "forge.github_app.private_key_env")
    credentials = Auth.AppAuth(app.app_id, key.replace("\\n", "\n"))  # as an env file holds it
    try:
        credentials.create_jwt()
    except Exception:  # noqa: BLE001 - it lets through those of the libraries that sign for it
        raise InputError(
            f"{app.private_key_env}, which forge.github_app.private_key_env names, is not an RSA "
            "private key; give it the whole .pem file from the App's page"
        ) from None
    return credentials
