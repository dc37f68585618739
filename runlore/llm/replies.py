"""Reads a chat completion, as servers really send it, into a Reply.

The assistant's message is kept as received, because reasoning and thought signatures must be sent
back. Only what would get the next request refused is mended: ids, names and arguments of calls.
"""

import json
import re
import secrets
from collections.abc import Sequence
from typing import Any

from runlore.config.model import Pricing
from runlore.llm.tokens import count_message, count_request
from runlore.llm.types import Message, Reply, ToolCall, ToolSpec, Usage
from runlore.util.errors import InputError
from runlore.util.parsing import dig, dig_int, dig_list, dig_map, dig_text, load_json

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
# No request is this large, so a count beyond it is a server's mistake.
_MOST_TOKENS = 100_000_000


def read_reply(
    body: Any, messages: Sequence[Message], tools: Sequence[ToolSpec], pricing: Pricing
) -> Reply:
    """Return a completion's text, tool calls and usage.

    One without a choice or without content is an empty reply, not an error: it was paid for.
    """
    choices = dig_list(body, "choices")
    message = {**dig_map(choices[0] if choices else None, "message"), "role": "assistant"}
    received = dig_list(message, "tool_calls")
    calls: dict[str, ToolCall] = {}
    for item in received:
        call_id = dig_text(item, "id")
        if not call_id or call_id in calls:
            call_id = secrets.token_hex(5)[:9]  # Mistral's templates take no other length.
        calls[call_id] = ToolCall(call_id, _name(item, tools), _arguments(item))
    message.pop("tool_calls", None)
    if calls:
        message["tool_calls"] = list(map(_replayable, received, calls.values()))
    usage = _usage(dig_map(body, "usage"), messages, tools, message, pricing)
    return Reply(_text(message), tuple(calls.values()), message, usage)


def _text(message: dict[str, Any]) -> str:
    parts = dig_list(message, "content")
    return "".join(dig_text(part, "text") for part in parts) or dig_text(message, "content")


def _name(call: dict[str, Any], tools: Sequence[ToolSpec]) -> str:
    """Return the offered tool that a name such as `logs<|channel|>commentary` means."""
    written = dig_text(call, "function", "name")
    offered = {tool.name for tool in tools}
    words: list[str] = _NAME.findall(written)
    known = (word for word in (written, *words) if word in offered)
    return next(known, words[0] if words else "unnamed")


def _arguments(call: dict[str, Any]) -> str:
    value = dig(call, "function", "arguments")
    if isinstance(value, str):
        return value if value.strip() else "{}"
    return json.dumps(value or {})


def _replayable(received: dict[str, Any], call: ToolCall) -> dict[str, Any]:
    """Return a tool call in a form that can be sent back in the next request."""
    # Servers parse earlier arguments to fill their chat template, and fail on broken ones.
    try:
        is_object = isinstance(load_json(call.arguments), dict)
    except InputError:
        is_object = False
    mended = {"name": call.name, "arguments": call.arguments if is_object else "{}"}
    function = dig_map(received, "function") | mended
    return received | {"id": call.id, "type": "function", "function": function}


def _usage(
    stated: dict[str, Any],
    messages: Sequence[Message],
    tools: Sequence[ToolSpec],
    reply: Message,
    pricing: Pricing,
) -> Usage:
    """Return the tokens and cost of a call, estimating what the server does not state."""

    def count(*path: str) -> int:
        number = dig_int(stated, *path)
        return number if 0 < number < _MOST_TOKENS else 0

    sent = count("prompt_tokens") or count_request(messages, tools)
    written = count("completion_tokens") or count_message(reply)
    if count("prompt_tokens"):  # Some servers count reasoning in the total alone.
        written = max(written, count("total_tokens") - sent)
    cached = min(sent, count("prompt_tokens_details", "cached_tokens"))
    cached_price = pricing.cached_input_usd_per_mtok
    cost = (
        (sent - cached) * pricing.input_usd_per_mtok
        + cached * (pricing.input_usd_per_mtok if cached_price is None else cached_price)
        + written * pricing.output_usd_per_mtok
    )
    return Usage(1, sent, written, cost / 1_000_000)
