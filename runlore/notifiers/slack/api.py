"""The Web API. Every failure leaves here as one of our errors, and no call is ever repeated."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from datetime import timedelta
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from runlore.domain.errors import UnavailableError
from runlore.notifiers.sessions import open_session
from runlore.notifiers.slack import errors

Json = dict[str, Any]

# Slack's advice for every method that pages.
_PAGE_SIZE = 200
# A channel takes a message a second. To wait that out is cheaper than to fail and be retried.
_SHORT_WAIT_SECONDS = 2

# The libraries' logs quote payloads and URLs. What matters in them is raised, and logged by us.
SILENT = logging.Logger("slack", logging.CRITICAL)


class Api:
    def __init__(self, url: str, token: str, timeout: timedelta) -> None:
        self.timeout = timeout
        self._session = open_session(url, timeout.total_seconds())
        # The SDK's own retry, after a broken connection, would post a message twice.
        self.client = AsyncWebClient(
            token, f"{url.rstrip('/')}/", session=self._session, logger=SILENT, retry_handlers=[]
        )
        # The session picks the proxy. Unlike the SDK, it heeds NO_PROXY.
        self.client.proxy = None
        self._limited_until: dict[str, float] = {}

    async def call(self, method: str, doing: str, **arguments: Any) -> AsyncSlackResponse:
        """`doing` completes the sentence "Slack refused to ..."."""
        wait = self._limited_until.get(method, 0) - time.monotonic()
        if wait > _SHORT_WAIT_SECONDS:
            raise errors.rate_limited(doing, wait)
        await asyncio.sleep(max(wait, 0))
        try:
            response: AsyncSlackResponse = await getattr(self.client, method.replace(".", "_"))(
                **arguments
            )
        except SlackApiError as error:
            failure = _failure(doing, error.response)
            if failure.retry_after:
                self._limited_until[method] = time.monotonic() + failure.retry_after
            raise failure from None
        # The last two are how the SDK trips over an answer that is not a JSON object.
        except (aiohttp.ClientError, TimeoutError, AttributeError, ValueError) as error:
            raise errors.unreachable(doing, error) from None
        return response

    async def pages(
        self, method: str, doing: str, field: str, cursor: str = "", **arguments: Any
    ) -> AsyncIterator[tuple[list[Json], str]]:
        """Each page's items, and the cursor of the next."""
        while True:
            page = await self.call(
                method, doing, limit=_PAGE_SIZE, cursor=cursor or None, **arguments
            )
            cursor = (page.get("response_metadata") or {}).get("next_cursor") or ""
            yield page.get(field) or [], cursor
            if not cursor:
                return

    async def close(self) -> None:
        await self._session.close()


def _failure(doing: str, response: AsyncSlackResponse | aiohttp.ClientResponse) -> UnavailableError:
    if isinstance(response, aiohttp.ClientResponse):
        return errors.failure(doing, response.status, "", response.headers)
    said = response.data if isinstance(response.data, dict) else {}
    code, scope = str(said.get("error", "")), str(said.get("needed", ""))
    return errors.failure(doing, response.status_code, code, response.headers, scope)
