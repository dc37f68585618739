"""The webhooks, the incidents API, the health probes and `/metrics`.

A webhook is answered with 202 once its alerts are stored in the inbox; `incidents/intake.py` takes
them from there. Every refusal is JSON, with the reason in `error`.
"""

import asyncio
import json
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import structlog
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from runlore.db.schema import to_json
from runlore.incidents import reports
from runlore.incidents.reports import Report
from runlore.triggers.base import Trigger
from runlore.util.errors import InputError, TooLargeError, UnavailableError
from runlore.web.auth import TokenAuth, WebhookAuth
from runlore.web.gauges import Gauges
from runlore.web.missing import explain_missing
from runlore.web.queues import backlog
from runlore.web.services import Services

log = structlog.get_logger()

_DEFAULT_PAGE_SIZE = 100
_MAX_PAGE_SIZE = 1000
# A number of this length fits in a database's 64-bit integer.
_MAX_DIGITS = 15
# A response names this many of the alerts that were skipped.
_SKIPPED_SHOWN = 20
_REFUSAL_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}


@dataclass(frozen=True, slots=True)
class Routes:
    """The handlers of the routes that every daemon has."""

    services: Services
    webhooks: Sequence[tuple[Trigger, WebhookAuth]]
    api_auth: TokenAuth
    stopping: asyncio.Event

    def application(self) -> web.Application:
        """Return an application with these routes, to which the daemon adds the others."""
        limits = self.services.context.settings.limits
        app = web.Application(
            client_max_size=limits.request_bytes + 1, middlewares=[explain_missing(self.services)]
        )
        gauges = Gauges(self.services)
        app.on_cleanup.append(lambda _: gauges.close())
        for trigger, auth in self.webhooks:
            # One payload at a time, since threads that compete for the interpreter only add work.
            parser = ThreadPoolExecutor(max_workers=1, thread_name_prefix=trigger.name)
            receive = partial(self._receive_webhook, trigger, auth, parser)
            app.router.add_post(f"/webhook/{trigger.name}", receive)
        app.add_routes(
            [
                web.get("/api/incidents", self._list_incidents),
                web.get("/api/incidents/{id}", self._show_incident),
                web.get("/healthz", self._liveness),
                web.get("/readyz", self._readiness),
                web.get("/metrics", partial(self._metrics, gauges)),
            ]
        )
        return app

    async def _receive_webhook(
        self, trigger: Trigger, auth: WebhookAuth, parser: Executor, request: web.Request
    ) -> web.Response:
        limits = self.services.context.settings.limits
        reject = partial(self._reject_webhook, trigger.name)
        too_large = f"the request is larger than limits.request_bytes ({limits.request_bytes})"
        reason = auth.header_refusal(request)
        if reason:
            response = reject(401, reason)
            if auth.bearer.takes_password:  # Amazon SNS sends its password only once it is asked
                response.headers["WWW-Authenticate"] = 'Basic realm="RunLore"'
            return response
        if (request.content_length or 0) > limits.request_bytes:
            return reject(413, too_large)
        try:
            body = await request.read()
            if auth.signature:
                reason = await asyncio.to_thread(auth.signature_refusal, request, body)
                if reason:
                    return reject(401, reason)
            parsing = parser.submit(trigger.parse, body, request.headers, limits)
            payload = await asyncio.wrap_future(parsing)
            await self.services.intake.accept(payload.alerts)
            await self.services.preflight.note_applied(payload.applied)
        except web.HTTPRequestEntityTooLarge:
            return reject(413, too_large)
        except TooLargeError as error:
            return reject(413, f"the payload: {error}")
        except (InputError, web.RequestPayloadError) as error:
            return reject(400, f"the payload: {error}")
        except UnavailableError as error:
            return reject(503, str(error))
        if payload.skipped:
            log.warning(
                "part of a payload was skipped",
                trigger=trigger.name,
                count=len(payload.skipped),
                first=payload.skipped[0],
            )
        receipt = {"accepted": len(payload.alerts), "skipped": payload.skipped[:_SKIPPED_SHOWN]}
        return web.json_response(receipt, status=202)

    def _reject_webhook(self, trigger: str, status: int, reason: str) -> web.Response:
        log.warning("webhook rejected", trigger=trigger, status=status, reason=reason)
        self.services.context.metrics.webhooks_rejected.labels(status).inc()
        return refuse(status, reason)

    async def _list_incidents(self, request: web.Request) -> web.Response:
        refusal = turn_away(request, self.api_auth, self.api_auth.refusal(request))
        if refusal is not None:
            return refusal
        try:
            limit = min(_query_number(request, "limit", _DEFAULT_PAGE_SIZE), _MAX_PAGE_SIZE)
            offset = _query_number(request, "offset", 0)
            listed, total = await self.services.context.database.read(reports.page, limit, offset)
        except InputError as error:
            return refuse(400, str(error))
        except UnavailableError as error:
            return refuse(503, str(error))
        return web.json_response(text=await asyncio.to_thread(_page_as_json, listed, total))

    async def _show_incident(self, request: web.Request) -> web.Response:
        refusal = turn_away(request, self.api_auth, self.api_auth.refusal(request))
        if refusal is not None:
            return refusal
        database = self.services.context.database
        try:
            report = await database.read(reports.detailed, request.match_info["id"])
        except reports.UnknownIncidentError as error:
            return refuse(404, str(error))
        except UnavailableError as error:
            return refuse(503, str(error))
        return web.json_response(to_json(report))

    async def _liveness(self, request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def _readiness(self, request: web.Request) -> web.Response:
        """Report ready only while an alert could be stored."""
        if self.stopping.is_set():
            return refuse(503, "shutting down")
        database = self.services.context.database
        try:
            await database.read(backlog)
            await database.check_writable()
        except UnavailableError as error:
            return refuse(503, str(error))
        return web.json_response({"status": "ready"})

    async def _metrics(self, gauges: Gauges, request: web.Request) -> web.Response:
        readings = await gauges.read()
        body = generate_latest(self.services.context.metrics.registry) + generate_latest(readings)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


def refuse(status: int, reason: str) -> web.Response:
    """Return an error response, with the headers that its status calls for."""
    return web.json_response({"error": reason}, status=status, headers=_REFUSAL_HEADERS.get(status))


def turn_away(request: web.Request, auth: TokenAuth, reason: str) -> web.Response | None:
    """Return the response to a caller of the API who may not pass, and count a wrong token.

    `reason` is why the request's token is refused, if it is. While an address must wait, the right
    token is refused too, or guessing could go on.
    """
    address = request.remote or ""
    wait = auth.throttle.seconds_to_wait(address)
    if wait:
        response = refuse(429, f"too many wrong tokens came from this address; wait {wait} s")
        response.headers["Retry-After"] = str(wait)
        return response
    if not reason:
        return None
    if auth.token and "Authorization" in request.headers:
        log.warning("API token refused", peer=address)
        auth.throttle.record_wrong(address, request.headers["Authorization"])
    return refuse(401, reason)


def _page_as_json(listed: Sequence[Report], total: int) -> str:
    return json.dumps({"incidents": [to_json(report) for report in listed], "total": total})


def _query_number(request: web.Request, name: str, default: int) -> int:
    text = request.query.get(name, str(default))
    if not (text.isascii() and text.isdigit() and len(text) <= _MAX_DIGITS):
        raise InputError(f"{name} must be a whole number, zero or more")
    return int(text)
