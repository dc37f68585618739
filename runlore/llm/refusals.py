"""Reads what a model server's error is about: the key, the quota, the prompt's size and so on.

Statuses alone cannot be trusted: Gemini refuses a key with 400, and llama-server has reported a
full context with 500.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto
from http import HTTPStatus
from typing import Any

from runlore.util.errors import ModelError
from runlore.util.parsing import dig_int, dig_list, dig_text

# The cause is at the start of a message. What follows may be the whole request, echoed.
_MESSAGE_CHARS = 2000

_BAD_KEY = re.compile(r"(?i)invalid.api.key|api key (?:not valid|expired)|pass a valid api key")
_NO_QUOTA = re.compile(r"(?i)insufficient.(?:quota|balance)|credit balance is too low")
_OVERFLOW = re.compile(
    r"(?i)context.(?:length|window|size)|maximum model length|(?:prompt|input) is too long"
    r"|exceeds the maximum number of tokens"
)
_WINDOW = re.compile(
    r"(?i)(?:context (?:length|window|size)|model length|tokens allowed)"
    r"(?: is| of)?(?: only)? \(?(\d[\d,]{2,10})|> (\d{3,9}) maximum"
)
_SECONDS = re.compile(r"(\d{1,9}(?:\.\d+)?)s?")
_TRANSIENT = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class RefusalKind(Enum):
    """What a server's refusal is about."""

    KEY = auto()
    QUOTA = auto()
    OVERFLOW = auto()
    TRANSIENT = auto()
    ADDRESS = auto()
    REQUEST = auto()


@dataclass(frozen=True, slots=True)
class Refusal:
    """An error that a server answered with."""

    status: int
    kind: RefusalKind
    # The server's own words, not yet redacted.
    message: str
    # The parameter at fault and the size of the context window, where the server states them.
    param: str = ""
    window: int | None = None
    # The seconds to wait before trying again, where the server states them.
    retry_after: float | None = None


class ModelRefusedError(ModelError):
    """The server refused. The caller knows the remedy, and words the message."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(f"HTTP {refusal.status}")
        self.refusal = refusal


def read_refusal(status: int, body: Any, retry_after: str = "") -> Refusal:
    """Classify an error from its HTTP status, its parsed body and its Retry-After header."""
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error") or body
    message = _message(body)[:_MESSAGE_CHARS]
    if status == HTTPStatus.OK:  # Gateways answer before they know how the request will end.
        status = dig_int(body, "code") or status
    kind = _classify(status, f"{dig_text(body, 'code')} {dig_text(body, 'type')} {message}")
    window = dig_int(body, "n_ctx") or _stated_window(message)
    wait = _stated_wait(body, retry_after)
    return Refusal(status, kind, message, dig_text(body, "param"), window, wait)


def _message(error: Any) -> str:
    if not isinstance(error, dict):
        return str(error or "")
    # OpenRouter's own message says only that a provider failed, and `raw` says why.
    reason = dig_text(error, "metadata", "raw")
    return reason or str(error.get("message") or error.get("detail") or "")


def _stated_wait(error: Any, retry_after: str) -> float | None:
    """Return the seconds in a Retry-After header, or in Google's RetryInfo."""
    delays = [dig_text(detail, "retryDelay") for detail in dig_list(error, "details")]
    for stated in (retry_after, *delays):
        match = _SECONDS.fullmatch(stated)
        if match:
            return float(match[1])
    return None


def _classify(status: int, words: str) -> RefusalKind:
    if status == HTTPStatus.PAYMENT_REQUIRED or _NO_QUOTA.search(words):
        return RefusalKind.QUOTA
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN) or _BAD_KEY.search(words):
        return RefusalKind.KEY
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or _OVERFLOW.search(words):
        return RefusalKind.OVERFLOW
    if status in _TRANSIENT or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return RefusalKind.TRANSIENT
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED) or status // 100 == 3:
        return RefusalKind.ADDRESS
    return RefusalKind.REQUEST


def _stated_window(message: str) -> int | None:
    match = _WINDOW.search(message)
    return int((match[1] or match[2]).replace(",", "")) if match else None
