"""Decides who may call the webhooks and the API.

A token that is configured is always enforced. Without one, a route is open on loopback. On any
other address the API is disabled, and the daemon starts only if the config allows webhooks without
a token. The console adds its login to this in `console/auth.py`.

Each check returns the reason for refusing a request, or an empty string to let it pass.
"""

import base64
import hmac
import ipaddress
import re
from dataclasses import dataclass, field, replace

from aiohttp import web

from runlore.config.fields import read_secret
from runlore.config.settings import ServerSettings
from runlore.triggers.base import RequestSignature, RequiredAuth
from runlore.util.errors import InputError
from runlore.web.throttle import Throttle

_HOST_AND_PORT = re.compile(r"\[?(?P<host>[\w.:-]*?)\]?:(?P<port>[0-9]{1,5})")
_MAX_PORT = 65535


@dataclass(frozen=True, slots=True)
class Address:
    """The host and port that the daemon listens on."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Read `HOST:PORT`. An empty host means every interface."""
        match = _HOST_AND_PORT.fullmatch(text)
        if not match or int(match["port"]) > _MAX_PORT:
            raise InputError(
                f"server.listen: {text!r} is not HOST:PORT; write it like 127.0.0.1:8080"
            )
        return cls(match["host"] or "0.0.0.0", int(match["port"]))

    @property
    def is_loopback(self) -> bool:
        """Whether only this machine can reach the address."""
        return _is_loopback(self.host)


@dataclass(frozen=True, slots=True)
class TokenAuth:
    """Checks a route's bearer token, or decides for a route that has none."""

    token: str | None
    # Set on a route that refuses everyone, because it needs a secret and has none.
    why_disabled: str = ""
    # Without a token, a site could point its own name at 127.0.0.1 and read our answers (DNS
    # rebinding). This refuses any `Host` header that is not a loopback name.
    only_as_localhost: bool = False
    # Whether the token may also be the password of basic authentication, with any user.
    takes_password: bool = False
    # The wrong tries at this token, on whichever route. Webhooks do not consult it.
    throttle: Throttle = field(default_factory=Throttle, compare=False)

    @classmethod
    def disabled(cls, reason: str) -> "TokenAuth":
        """Return an auth that refuses every request with this reason."""
        return cls(None, why_disabled=reason)

    def refusal(self, request: web.Request) -> str:
        """Return why the request is refused, or an empty string."""
        if self.token is not None:
            is_password = self.takes_password and _has_password(request, self.token)
            is_right = is_password or _has_token(request, self.token)
            return "" if is_right else "the bearer token is missing or wrong"
        if self.why_disabled:
            return self.why_disabled
        if self.only_as_localhost and not _is_loopback(_requested_host(request)):
            return "without server.api_token_env, RunLore answers only as localhost or 127.0.0.1"
        return ""

    def program_refusal(self, request: web.Request) -> str:
        """Return why the request is refused, on a route that only programs post to.

        Any web page can make its reader's browser post to loopback, or to a private address.
        A browser always adds `Origin` to such a request, so an open route refuses that header.
        """
        is_open = self.token is None and not self.why_disabled
        if is_open and "Origin" in request.headers:
            return "this route has no token, so it takes no request from a web page"
        return self.refusal(request)


@dataclass(frozen=True, slots=True)
class WebhookAuth:
    """Checks one webhook's bearer token, and its sender's signature if that is set up."""

    bearer: TokenAuth
    signature: RequestSignature | None = None
    secret: str = ""

    @property
    def why_disabled(self) -> str:
        """Why the webhook refuses everyone, or an empty string."""
        return self.bearer.why_disabled

    def header_refusal(self, request: web.Request) -> str:
        """Return why the headers alone refuse the request, so that its body need not be read."""
        if self.signature is None:
            return self.bearer.program_refusal(request)
        if self.signature.needs is RequiredAuth.BOTH:
            reason = self.bearer.refusal(request)
            if reason:
                return reason
        if self.signature.header in request.headers:
            return ""
        # An unsigned request gets the same answer whatever its body is.
        return self.signature_refusal(request, b"")

    def signature_refusal(self, request: web.Request, body: bytes) -> str:
        """Return why the signature refuses a request that `header_refusal` has let pass."""
        signature = self.signature
        if signature is None or signature.is_valid(self.secret, body, request.headers):
            return ""
        if signature.needs is RequiredAuth.EITHER and self.bearer.token:
            if _has_token(request, self.bearer.token):
                return ""
            return f"neither the bearer token nor {signature.header} is there and right"
        return f"{signature.header} is missing or wrong"


def webhook_auth(
    signature: RequestSignature | None, bearer: TokenAuth, *, may_be_open: bool
) -> WebhookAuth:
    """Return the auth of one webhook. It is disabled if it needs a secret that is missing."""
    if signature is None:
        return WebhookAuth(bearer)
    if signature.secret_env:
        try:
            secret = read_secret(signature.secret_env, signature.setting)
        except InputError as error:
            return WebhookAuth(TokenAuth.disabled(f"this route is disabled: {error}"))
        return WebhookAuth(bearer, signature, secret)
    if signature.needs is RequiredAuth.SIGNATURE and not may_be_open:
        reason = f"this route is disabled until {signature.setting} is set"
        return WebhookAuth(TokenAuth.disabled(reason))
    return WebhookAuth(bearer)


def webhook_token_auth(server: ServerSettings, address: Address) -> TokenAuth:
    """Return the token check that all webhooks share. Raise if they would be open by accident."""
    if server.webhook_token_env:
        return TokenAuth(read_secret(server.webhook_token_env, "server.webhook_token_env"))
    if not (address.is_loopback or server.allow_unauthenticated_webhooks):
        raise InputError(
            f"server.webhook_token_env is not set, and {address.host} can be reached by others; "
            "set it, or set server.allow_unauthenticated_webhooks: true"
        )
    return TokenAuth(None)


def custom_token_auth(name: str, token_env: str | None, shared: TokenAuth) -> TokenAuth:
    """Return the token check of a custom webhook, whose sender may not be able to set a header."""
    if not token_env:
        return replace(shared, takes_password=shared.token is not None)
    try:
        token = read_secret(token_env, f"sources.custom.{name}.token_env")
    except InputError as error:
        return TokenAuth.disabled(f"this route is disabled: {error}")
    return TokenAuth(token, takes_password=True)


def api_auth(server: ServerSettings, address: Address) -> TokenAuth:
    """Return the auth of the API and the console.

    A missing token disables them and does not stop the daemon, so that alerts are still answered.
    """
    if server.api_token_env:
        token = read_secret(server.api_token_env, "server.api_token_env")
        return TokenAuth(token, throttle=Throttle.for_token(token))
    if address.is_loopback:
        return TokenAuth(None, only_as_localhost=True)
    return TokenAuth.disabled(
        "the API and the console are disabled until server.api_token_env is set"
    )


def _has_token(request: web.Request, token: str) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    sent = given.strip().encode(errors="surrogateescape")
    return scheme.lower() == "bearer" and hmac.compare_digest(sent, token.encode())


def _has_password(request: web.Request, token: str) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    try:
        password = base64.b64decode(given).partition(b":")[2]
    except ValueError:
        return False
    return scheme.lower() == "basic" and hmac.compare_digest(password, token.encode())


def _requested_host(request: web.Request) -> str:
    """Return the `Host` header without its port, or the brackets of an IPv6 address."""
    return re.sub(r":[0-9]*$", "", request.headers.get("Host", "")).strip("[]").lower()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
