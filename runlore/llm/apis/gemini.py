"""Calls a model through the Gemini API, which caches prompts unasked."""

import re
from collections.abc import Mapping

import httpx2
from google import genai
from google.genai import errors, types

from runlore.config.model import Endpoint
from runlore.llm.apis.base import Body, Completion, Prompt, Tokens, read_call, token_count
from runlore.llm.refusals import ModelRefusedError, read_refusal
from runlore.llm.server import NO_KEY, ModelServer
from runlore.llm.types import NATIVE_CONTENT, Message, ToolCall
from runlore.util.parsing import dig_list, dig_map, dig_text

# Gemini 2 takes a number of tokens in place of a level. These are Google's own equivalents.
_THINKING_BUDGETS = {"none": 0, "minimal": 1024, "low": 1024, "medium": 8192, "high": 24576}
# A model's message holds its calls under this name too, by the id that we gave each.
_CALLS = "calls"


class Client:
    """A client of `generateContent`."""

    def __init__(self, endpoint: Endpoint, server: ModelServer) -> None:
        self._model = endpoint.model or ""
        self._server = server
        self._http = server.http_client({"x-goog-api-key": server.key})
        options = types.HttpOptions(
            base_url=re.sub(r"(?:/v1beta(?:/openai)?)?/*$", "", server.url),
            api_version="v1beta",
            timeout=int(server.timeouts.answer * 1000),
            httpx_async_client=self._http,
        )
        self._sdk = genai.Client(vertexai=False, api_key=NO_KEY, http_options=options)
        self._models = self._sdk.aio.models
        # The SDK builds its types when they are first used, which would be on the event loop.
        for kind in (types.Content, types.GenerateContentConfig, types.GenerateContentResponse):
            kind.model_rebuild()

    def encode(self, prompt: Prompt) -> Body:
        """Return the arguments of `generate_content`."""
        config: Body = {
            "max_output_tokens": prompt.max_tokens,
            "system_instruction": prompt.system or None,
            "automatic_function_calling": {"disable": True},
        }
        if prompt.effort:
            config["thinking_config"] = self._thinking(prompt.effort)
        if prompt.tools:
            declarations = [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters_json_schema": dict(tool.parameters),
                }
                for tool in prompt.tools
            ]
            config["tools"] = [{"function_declarations": declarations}]
        if prompt.must_call_a_tool:
            config["tool_config"] = {"function_calling_config": {"mode": "ANY"}}
        return {"model": self._model, "contents": _contents(prompt), "config": config}

    async def send(self, body: Body, prompt: Prompt) -> Completion:
        """Send the request once. Raises ModelError."""
        answer = await self._generate(body)
        if not answer.keys() & {"candidates", "prompt_feedback", "usage_metadata"}:
            raise self._server.wrong_answer("")
        candidates = dig_list(answer, "candidates")
        parts = dig_list(candidates[0] if candidates else None, "content", "parts")
        asked = [dig_map(part, "function_call") for part in parts if "function_call" in part]
        calls: list[ToolCall] = []
        for call in asked:
            call_id, name = dig_text(call, "id"), dig_text(call, "name")
            calls.append(read_call(call_id, name, call.get("args"), prompt, calls))
        usage = answer.get("usage_metadata")
        thoughts = token_count(usage, "thoughts_token_count")
        tokens = Tokens(
            token_count(usage, "prompt_token_count"),
            token_count(usage, "candidates_token_count") + thoughts,
            token_count(usage, "cached_content_token_count"),
        )
        text = "".join(dig_text(part, "text") for part in parts if not part.get("thought"))
        by_id = {ours.id: theirs for ours, theirs in zip(calls, asked, strict=True)}
        message = {"role": "assistant", NATIVE_CONTENT: parts, _CALLS: by_id}
        return Completion(text, calls, message, tokens)

    async def close(self) -> None:
        """Close the connection."""
        self._sdk.close()
        await self._http.aclose()

    async def _generate(self, body: Body) -> Body:
        try:
            response = await self._models.generate_content(**body)
        except errors.APIError as error:
            raise ModelRefusedError(read_refusal(error.code, error.details)) from None
        except httpx2.TimeoutException:
            raise self._server.timed_out() from None
        except httpx2.HTTPError as error:
            raise self._server.unreachable(error) from None
        except (ValueError, TypeError, AttributeError) as error:  # The SDK could not read it.
            raise self._server.wrong_answer(str(error)) from None
        return response.model_dump(mode="json", exclude_none=True)

    def _thinking(self, effort: str) -> Body:
        if effort == "none" or ("gemini-2" in self._model and effort in _THINKING_BUDGETS):
            return {"thinking_budget": _THINKING_BUDGETS[effort]}
        return {"thinking_level": effort.upper()}


def _contents(prompt: Prompt) -> list[Body]:
    """Return the conversation. The answers to one turn's calls must be a turn of their own."""
    contents: list[Body] = []
    calls: dict[str, Body] = {}
    for is_models, turn in prompt.turns:
        answers = [_answer(message, calls) for message in turn if message["role"] == "tool"]
        said = [part for message in turn if message["role"] != "tool" for part in _parts(message)]
        role = "model" if is_models else "user"
        contents += [{"role": role, "parts": parts} for parts in (answers, said) if parts]
        calls = turn[-1].get(_CALLS, {})
    return contents


def _parts(message: Message) -> list[Body]:
    return list(message.get(NATIVE_CONTENT) or [{"text": message.get("content")}])


def _answer(message: Message, calls: Mapping[str, Body]) -> Body:
    call = calls[message["tool_call_id"]]
    response = {"output": message["content"]}
    return {
        "function_response": {"id": call.get("id"), "name": call.get("name"), "response": response}
    }
