"""Calls a model through Amazon Bedrock's Converse API.

It signs in with a Bedrock API key if the settings name one, and otherwise as AWS's SDK does.
"""

import asyncio
import threading
from concurrent.futures import Future
from typing import Any

import boto3
import botocore
from botocore import exceptions
from botocore.config import Config

from runlore.config.model import Endpoint
from runlore.llm.apis.base import Body, Completion, Prompt, Tokens, read_call, token_count
from runlore.llm.refusals import ModelRefusedError, read_refusal
from runlore.llm.server import ModelServer
from runlore.llm.types import NATIVE_CONTENT, Message, ToolCall
from runlore.util.errors import ModelError
from runlore.util.parsing import dig_int, dig_list, dig_map, dig_text

# The families with a prompt cache. Others refuse a cache point.
_CACHING_MODELS = ("anthropic.claude", "amazon.nova")


class Client:
    """A client of the Converse API."""

    def __init__(self, endpoint: Endpoint, server: ModelServer) -> None:
        self._model = endpoint.model or ""
        self._server = server
        config = Config(
            # Stated, or boto3 would take a Bedrock API key from the environment.
            signature_version=botocore.UNSIGNED if server.key else "v4",
            ignore_configured_endpoint_urls=True,
            connect_timeout=server.timeouts.connect,
            read_timeout=server.timeouts.answer,
            retries={"total_max_attempts": 1},
        )
        try:
            self._sdk = boto3.Session(region_name=endpoint.region).client(
                "bedrock-runtime", endpoint_url=endpoint.base_url, config=config
            )
        except exceptions.BotoCoreError as error:
            raise self._cannot_sign_in(error) from None
        if server.key:
            self._sdk.meta.events.register("before-send", self._add_key)

    def encode(self, prompt: Prompt) -> Body:
        """Return the arguments of `converse`."""
        messages: list[Body] = [
            {
                "role": "assistant" if is_models else "user",
                "content": [block for message in turn for block in _blocks(message, prompt)],
            }
            for is_models, turn in prompt.turns
        ]
        if not prompt.is_last and any(family in self._model for family in _CACHING_MODELS):
            messages[-1]["content"].append({"cachePoint": {"type": "default"}})
        body: Body = {
            "modelId": self._model,
            "messages": messages,
            "inferenceConfig": {"maxTokens": prompt.max_tokens},
        }
        if prompt.system:
            body["system"] = [{"text": prompt.system}]
        if prompt.effort:
            body["outputConfig"] = {"effort": prompt.effort}
        if prompt.tools:
            specs = (
                {
                    "name": tool.name,
                    "description": tool.description or tool.name,
                    "inputSchema": {"json": dict(tool.parameters)},
                }
                for tool in prompt.tools
            )
            body["toolConfig"] = {"tools": [{"toolSpec": spec} for spec in specs]}
        if prompt.must_call_a_tool:
            body["toolConfig"]["toolChoice"] = {"any": {}}
        return body

    async def send(self, body: Body, prompt: Prompt) -> Completion:
        """Send the request once. Raises ModelError."""
        answer = await self._converse(body)
        if "output" not in answer:
            raise self._server.wrong_answer("")
        blocks = dig_list(answer, "output", "message", "content")
        calls: list[ToolCall] = []
        for use in (dig_map(block, "toolUse") for block in blocks if "toolUse" in block):
            call_id, name = dig_text(use, "toolUseId"), dig_text(use, "name")
            calls.append(read_call(call_id, name, use.get("input"), prompt, calls))
            use.update(toolUseId=calls[-1].id, name=calls[-1].name)
        usage = answer.get("usage")
        read = token_count(usage, "cacheReadInputTokens")
        written = token_count(usage, "cacheWriteInputTokens")
        sent = token_count(usage, "inputTokens") + read + written
        tokens = Tokens(sent, token_count(usage, "outputTokens"), read, written)
        text = "".join(dig_text(block, "text") for block in blocks)
        # A model may write a blank text block, and the server refuses to read one.
        kept = [block for block in blocks if "text" not in block or block["text"].strip()]
        return Completion(text, calls, {"role": "assistant", NATIVE_CONTENT: kept}, tokens)

    async def close(self) -> None:
        """Close the connection."""
        self._sdk.close()

    async def _converse(self, body: Body) -> Body:
        # boto3 blocks and cannot be cancelled. In asyncio's own pool, a slow model would hold up
        # other work and the process's exit.
        answer: Future[Body] = Future()
        answer.set_running_or_notify_cancel()
        threading.Thread(target=self._run, args=(body, answer), daemon=True).start()
        try:
            return await asyncio.wrap_future(answer)
        except exceptions.ClientError as error:
            status = dig_int(error.response, "ResponseMetadata", "HTTPStatusCode")
            message = dig_text(error.response, "Error", "Message")
            raise ModelRefusedError(read_refusal(status, message)) from None
        except exceptions.ReadTimeoutError:
            raise self._server.timed_out() from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise self._server.unreachable(error) from None
        except exceptions.ParamValidationError as error:
            reason = self._server.quoted(str(error))
            raise ModelError(f"boto3 refused the request{reason}; upgrade boto3") from None
        except exceptions.BotoCoreError as error:
            raise self._cannot_sign_in(error) from None

    def _run(self, body: Body, answer: Future[Body]) -> None:
        try:
            answer.set_result(self._sdk.converse(**body))
        except Exception as error:  # The caller handles it.  # noqa: BLE001
            answer.set_exception(error)

    def _add_key(self, request: Any, **_: Any) -> None:
        request.headers["Authorization"] = f"Bearer {self._server.key}"

    def _cannot_sign_in(self, error: Exception) -> ModelError:
        return ModelError(
            f"RunLore cannot sign in to AWS{self._server.quoted(str(error))}; give it AWS "
            f"credentials, or set {self._server.section}.api_key_env"
        )


def _blocks(message: Message, prompt: Prompt) -> list[Body]:
    if NATIVE_CONTENT in message:
        # Reasoning is signed together with the tools, and the last request offers other tools.
        blocks = message[NATIVE_CONTENT]
        return [block for block in blocks if not (prompt.is_last and "reasoningContent" in block)]
    if message["role"] == "tool":
        content = [{"text": message["content"]}]
        return [{"toolResult": {"toolUseId": message["tool_call_id"], "content": content}}]
    return [{"text": message["content"]}]
