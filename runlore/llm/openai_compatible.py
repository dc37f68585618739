"""A chat model behind OpenAI's API or one of its imitations.

Whatever the server does, the caller gets a Reply or a ModelError that is fit to post in chat.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import stamina

from runlore.config.settings import Endpoint
from runlore.domain.documents import dig, load_json
from runlore.domain.errors import ContextOverflowError, InputError, ModelError
from runlore.domain.model import Message, Reply, ToolSpec
from runlore.domain.text import decode
from runlore.llm.dialect import Dialect
from runlore.llm.refusals import Refusal, Why, read_refusal
from runlore.llm.replies import read_reply
from runlore.llm.server import Patience, RefusedError, Server, UnreachableError
from runlore.telemetry.metrics import Metrics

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
_PATIENCE = Patience(600, connect=10)


class OpenAICompatible:
    def __init__(
        self, endpoint: Endpoint, metrics: Metrics, *, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._endpoint = endpoint
        self._metrics = metrics
        metrics.expect_provider(endpoint.provider)
        self._clock = clock
        self._dialect = Dialect(endpoint)
        self.base_url = endpoint.base_url or BASE_URLS[endpoint.provider]
        self._server = Server("model", "model", self.base_url, endpoint.api_key_env, _PATIENCE)
        self._cooling_until = float("-inf")
        self._cooling_reason = ""

    async def complete(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], *, require: str | None = None
    ) -> Reply:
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
            except RefusedError as error:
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
                body = self._completion(
                    decode(await self._server.post("chat/completions", request))
                )
            result = "ok"
        finally:
            self._metrics.model_requests.labels(provider, result).inc()
        return body

    def _completion(self, text: str) -> Any:
        body = None
        with suppress(InputError):
            body = load_json(text)
        if dig(body[0] if isinstance(body, list) and body else body, "error"):
            raise RefusedError(read_refusal(HTTPStatus.OK, body))
        if not isinstance(body, dict) or "choices" not in body:
            raise ModelError(
                f"{self._server.name} did not answer with a chat completion"
                f"{self._server.quoted(text)}; check model.base_url, which usually ends in /v1"
            )
        return body

    def _explain(self, refusal: Refusal) -> str:
        variable = self._endpoint.api_key_env
        problem, remedy = {
            Why.KEY: (
                "refused the key" if variable else "wants a key",
                f"check the key in {variable}" if variable else "set model.api_key_env",
            ),
            Why.QUOTA: ("says that the quota is used up", "add credit or raise the limit"),
            Why.OVERFLOW: ("has no room for the prompt", "give the model a larger context window"),
            Why.TRANSIENT: ("is busy or failing", "check its status and your rate limits"),
            Why.ADDRESS: ("has no such model or route", "check model.model and model.base_url"),
            Why.REQUEST: ("refused the request", "check model.model, and that it can call tools"),
        }[refusal.why]
        return f"{self._server.name} {problem}, {self._server.reason_for(refusal)}; {remedy}"

    def _give_up(self, refusal: Refusal) -> ModelError:
        message = self._explain(refusal)
        if refusal.why is Why.OVERFLOW:
            return ContextOverflowError(message, window=refusal.window)
        if refusal.why in (Why.KEY, Why.QUOTA):
            self._cooling_until = self._clock() + COOL_OFF_SECONDS
            self._cooling_reason = message
        return ModelError(message)


def _worth_retrying(error: BaseException) -> bool | float:
    """Whether to try again, or how long the server asked us to wait first."""
    if isinstance(error, RefusedError) and error.refusal.why is Why.TRANSIENT:
        if error.retry_after is None:
            return True
        return error.retry_after <= _LONGEST_WAIT_SECONDS and error.retry_after
    return isinstance(error, UnreachableError)
