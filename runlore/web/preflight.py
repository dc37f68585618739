"""The routes that CI calls to rate a change, report that it went out, and report how it went.

They parse the request and map errors to statuses. The work is in `preflight/service.py`.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from aiohttp import web

from runlore.config import features as config
from runlore.config.fields import read_secret
from runlore.db.schema import to_json
from runlore.evidence.changes import Deploy
from runlore.preflight import recording
from runlore.preflight.changes import read_change, read_id, read_outcome
from runlore.preflight.model import DeployRecord
from runlore.preflight.service import Preflight
from runlore.triggers.base import read_json
from runlore.util.errors import InputError, TooLargeError, UnavailableError
from runlore.web.api import refuse, turn_away
from runlore.web.auth import TokenAuth
from runlore.web.throttle import Throttle

# Answers a request with data for a JSON response.
Handler = Callable[[web.Request], Awaitable[Any]]


def preflight_auths(settings: config.PreflightSettings, api: TokenAuth) -> tuple[TokenAuth, ...]:
    """Return the auths that admit CI: its own token if it has one, and the API's.

    Once CI has a token, an API that needs none no longer opens these routes.
    """
    if not settings.token_env:
        return (api,)
    token = read_secret(settings.token_env, "preflight.token_env")
    own = TokenAuth(token, throttle=Throttle.for_token(token))
    return (own, api) if api.token else (own,)


@dataclass(frozen=True, slots=True)
class PreflightRoutes:
    """The handlers of `/api/preflight` and `/api/changes`."""

    preflight: Preflight
    # Any one of them lets a caller in.
    auths: tuple[TokenAuth, ...]

    def routes(self) -> list[web.RouteDef]:
        """Return the routes, each behind the token check."""
        return [
            web.post("/api/preflight", partial(self._serve, self._rate)),
            web.post("/api/changes", partial(self._serve, self._report_change)),
            web.post("/api/changes/{id}/outcome", partial(self._serve, self._report_outcome)),
            web.get("/api/changes/{id}", partial(self._serve, self._show)),
        ]

    def _turn_away(self, request: web.Request) -> web.Response | None:
        """Return the response to a caller who may not pass."""
        reasons = [auth.program_refusal(request) for auth in self.auths]
        for auth, reason in zip(self.auths, reasons, strict=True):
            if not reason and not auth.throttle.is_on:
                return None
        # The last is the API's if that is throttled, so guesses at it are counted in one place.
        throttled = [auth for auth in self.auths if auth.throttle.is_on] or self.auths
        return turn_away(request, throttled[-1], reasons[0] if all(reasons) else "")

    async def _serve(self, handle: Handler, request: web.Request) -> web.Response:
        """Check the token, run the handler, and turn its errors into statuses."""
        refusal = self._turn_away(request)
        if refusal is not None:
            return refusal
        try:
            return web.json_response(await handle(request))
        except (web.HTTPRequestEntityTooLarge, TooLargeError):
            return refuse(413, "the request is larger than limits.request_bytes")
        except recording.UnknownChangeError as error:
            return refuse(404, str(error))
        except (InputError, web.RequestPayloadError) as error:
            return refuse(400, str(error))
        except UnavailableError as error:
            return refuse(503, str(error))

    async def _rate(self, request: web.Request) -> Any:
        change = await self._parse_change(await self._read_body(request))
        return to_json(await self.preflight.rate(change))

    async def _report_change(self, request: web.Request) -> Any:
        data = await self._read_body(request)
        change = await self._parse_change(data)
        if data.get("failed") is None:
            record = DeployRecord(change)
        else:
            failed, cause = read_outcome(data)
            record = DeployRecord(change, failed, cause)
        rated_as = read_id(data["rated_as"]) if data.get("rated_as") else ""
        await self.preflight.context.commit(
            recording.report, record, rated_as, is_timed=bool(data.get("at"))
        )
        return await self.preflight.show(change.id)

    async def _report_outcome(self, request: web.Request) -> Any:
        failed, cause = await asyncio.to_thread(read_outcome, await self._read_body(request))
        recorded_on = await self.preflight.context.commit(
            recording.report_outcome, request.match_info["id"], failed, cause
        )
        return await self.preflight.show(recorded_on)

    async def _show(self, request: web.Request) -> Any:
        return await self.preflight.show(request.match_info["id"])

    async def _read_body(self, request: web.Request) -> Any:
        limits = self.preflight.context.settings.limits
        return await asyncio.to_thread(read_json, await request.read(), limits)

    async def _parse_change(self, data: Any) -> Deploy:
        zone = self.preflight.context.settings.preflight.zone
        return await asyncio.to_thread(read_change, data, zone, self.preflight.now)
