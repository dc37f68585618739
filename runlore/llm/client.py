"""Calls a chat model behind an OpenAI-compatible API.

Whatever the server does, the caller gets a Reply or a ModelError that is fit to post in chat.
`server` sends one request, and `replies` reads the answer.
"""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import stamina

from runlore.config.model import Endpoint
from runlore.llm.replies import read_reply
from runlore.llm.server import (
    ModelRefusedError,
    ModelServer,
    Refusal,
    RefusalKind,
    Timeouts,
    UnreachableError,
    read_refusal,
)
from runlore.llm.tokens import reply_share, wire_form
from runlore.llm.types import Message, Reply, ToolSpec
from runlore.runtime.metrics import Metrics
from runlore.util.errors import ContextOverflowError, InputError, ModelError
from runlore.util.parsing import dig, load_json

# Findings take under 1,000 tokens, but the cap covers reasoning too.
DEFAULT_MAX_TOKENS = 8192

# In order of preference: Ollama reads only the first, OpenAI's reasoning models only the second.
_CAPS = ("max_tokens", "max_completion_tokens")
_EFFORT = "reasoning_effort"
_AUTO, _REQUIRED, _NAMED = "auto", "required", "named"

_MENTIONS_THE_CAP = re.compile(r"max_(?:completion_)?tokens|in the completion|output tokens")

BASE_URLS = {
    "openai": "https://api.openai.com/v1/",
    "anthropic": "https://api.anthropic.com/v1/",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai/",
}

# Enough to ride out a restart or a burst. Beyond that, triage now beats an answer later.
ATTEMPTS = 3
_LONGEST_WAIT_SECONDS = 20
# A bad key or an empty account takes a person to mend, so one request a minute is plenty.
COOL_OFF_SECONDS = 60
# A local model may take minutes to reply, and each caller has its own, shorter deadline.
_TIMEOUTS = Timeouts(600, connect=10)


class Dialect:
    """The form of request that one server accepts, learned from what it refuses.

    A model's name does not say what is behind a URL, so nothing is guessed from it. Temperature is
    never sent: reasoning models refuse it. Learning only ever rules a form out, so concurrent
    requests that meet the same refusal learn the same thing.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._refused: set[str] = set()
        self._cap = endpoint.max_tokens or DEFAULT_MAX_TOKENS
        self._fit_cap(endpoint.context_tokens)

    def request(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], require: str | None
    ) -> dict[str, Any]:
        """Return a request's body, in the best form that has not been refused."""
        body: dict[str, Any] = {
            "model": self._endpoint.model,
            "messages": list(map(dict, messages)),
        }
        cap = self._first_allowed(_CAPS)
        if cap:
            body[cap] = self._cap
        if self._endpoint.effort and _EFFORT not in self._refused:
            body[_EFFORT] = self._endpoint.effort
        if tools:
            body["tools"] = [wire_form(tool) for tool in tools]
            choice = self._first_allowed(_choices(len(tools), require))
            if choice == _NAMED:
                body["tool_choice"] = {"type": "function", "function": {"name": require}}
            elif choice == _REQUIRED:
                body["tool_choice"] = choice
        return body

    def learn(self, sent: Mapping[str, Any], refusal: Refusal) -> bool:
        """Record a refusal. Return whether it was for a parameter, not for the prompt."""
        if refusal.kind is RefusalKind.OVERFLOW:
            # vLLM counts the cap against the window before it has written a token.
            self._fit_cap(refusal.window)
            return bool(_MENTIONS_THE_CAP.search(refusal.message))
        if refusal.kind is not RefusalKind.REQUEST:
            return False
        for words in (refusal.param, refusal.message):
            for name in (*_CAPS, _EFFORT, "tool_choice"):
                was_sent = name in sent or name == "tool_choice"
                if was_sent and re.search(name.replace("_", "[_ .]?"), words, re.IGNORECASE):
                    self._refused.add(_choice_in(sent) if name == "tool_choice" else name)
                    return True
        return False

    def _first_allowed(self, forms: Sequence[str]) -> str | None:
        return next((form for form in forms if form not in self._refused), None)

    def _fit_cap(self, window: int | None) -> None:
        if window:
            self._cap = min(self._cap, reply_share(window))


class OpenAICompatible:
    """A chat model, with retries and metrics."""

    def __init__(
        self, endpoint: Endpoint, metrics: Metrics, *, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._endpoint = endpoint
        self._metrics = metrics
        metrics.expect_provider(endpoint.provider)
        self._clock = clock
        self._dialect = Dialect(endpoint)
        self.base_url = endpoint.base_url or BASE_URLS[endpoint.provider]
        self._server = ModelServer("model", "model", self.base_url, endpoint.api_key_env, _TIMEOUTS)
        self._cooling_until = float("-inf")
        self._cooling_reason = ""

    async def complete(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], *, require: str | None = None
    ) -> Reply:
        """Return one reply, which must call the tool `require` if given.

        Raises ModelError.
        """
        if not (self._endpoint.base_url or self._endpoint.api_key_env):
            raise ModelError(
                f"{self._server.name} needs a key; set model.api_key_env, or model.base_url "
                "for your own"
            )
        request = self._dialect.request(messages, tools, require)
        # Each turn rules out one of a few forms of the request, so this ends.
        while True:
            try:
                body = await self._send_with_retries(request)
                break
            except ModelRefusedError as error:
                learned = self._dialect.learn(request, error.refusal)
                refused, request = request, self._dialect.request(messages, tools, require)
                if not learned or request == refused:
                    raise self._give_up(error.refusal) from None
        reply = read_reply(body, messages, tools, self._endpoint.pricing)
        provider = self._endpoint.provider
        self._metrics.model_input_tokens.labels(provider).inc(reply.usage.input_tokens)
        self._metrics.model_output_tokens.labels(provider).inc(reply.usage.output_tokens)
        return reply

    async def close(self) -> None:
        """Close the connection."""
        await self._server.close()

    async def _send_with_retries(self, request: Mapping[str, Any]) -> Any:
        retries = stamina.retry_context(
            _worth_retrying, attempts=ATTEMPTS, timeout=None, wait_initial=0.5, wait_jitter=0.5
        )
        async for attempt in retries:
            with attempt:
                body = await self._send_counted(request)
        return body

    async def _send_counted(self, request: Mapping[str, Any]) -> Any:
        if self._clock() < self._cooling_until:
            raise ModelError(self._cooling_reason)
        provider, result = self._endpoint.provider, "error"
        try:
            with self._metrics.model_request_duration.labels(provider).time():
                sent = await self._server.post("chat/completions", request)
                body = self._completion(sent.decode(errors="replace"))
            result = "ok"
        finally:
            self._metrics.model_requests.labels(provider, result).inc()
        return body

    def _completion(self, text: str) -> Any:
        body = None
        with suppress(InputError):
            body = load_json(text)
        if dig(body[0] if isinstance(body, list) and body else body, "error"):
            raise ModelRefusedError(read_refusal(HTTPStatus.OK, body))
        if not isinstance(body, dict) or "choices" not in body:
            raise ModelError(
                f"{self._server.name} did not answer with a chat completion"
                f"{self._server.quoted(text)}; check model.base_url, which usually ends in /v1"
            )
        return body

    def _explain(self, refusal: Refusal) -> str:
        variable = self._endpoint.api_key_env
        problem, remedy = {
            RefusalKind.KEY: (
                "refused the key" if variable else "wants a key",
                f"check the key in {variable}" if variable else "set model.api_key_env",
            ),
            RefusalKind.QUOTA: ("says that the quota is used up", "add credit or raise the limit"),
            RefusalKind.OVERFLOW: (
                "has no room for the prompt",
                "give the model a larger context window",
            ),
            RefusalKind.TRANSIENT: ("is busy or failing", "check its status and your rate limits"),
            RefusalKind.ADDRESS: (
                "has no such model or route",
                "check model.model and model.base_url",
            ),
            RefusalKind.REQUEST: (
                "refused the request",
                "check model.model, and that it can call tools",
            ),
        }[refusal.kind]
        return f"{self._server.name} {problem}, {self._server.reason_for(refusal)}; {remedy}"

    def _give_up(self, refusal: Refusal) -> ModelError:
        message = self._explain(refusal)
        if refusal.kind is RefusalKind.OVERFLOW:
            return ContextOverflowError(message, window=refusal.window)
        if refusal.kind in (RefusalKind.KEY, RefusalKind.QUOTA):
            self._cooling_until = self._clock() + COOL_OFF_SECONDS
            self._cooling_reason = message
        return ModelError(message)


def _worth_retrying(error: BaseException) -> bool | float:
    """Return whether to try again, or how long the server asked us to wait first."""
    if isinstance(error, ModelRefusedError) and error.refusal.kind is RefusalKind.TRANSIENT:
        if error.retry_after is None:
            return True
        if error.retry_after > _LONGEST_WAIT_SECONDS:
            return False
        return error.retry_after
    return isinstance(error, UnreachableError)


def _choices(tools: int, require: str | None) -> tuple[str, ...]:
    if not require:
        # vLLM refuses `auto` unless it was started with a flag for it.
        return (_AUTO, _REQUIRED)
    # With one tool `required` means the same as naming it, and more servers honour it.
    return (_REQUIRED, _NAMED) if tools == 1 else (_NAMED,)


def _choice_in(sent: Mapping[str, Any]) -> str:
    choice = sent.get("tool_choice", _AUTO)
    return choice if isinstance(choice, str) else _NAMED
