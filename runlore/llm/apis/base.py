"""Defines what every API is asked and what it answers, with the helpers that they share."""

import json
import re
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Protocol

from runlore.llm.types import Message, ToolCall, ToolSpec
from runlore.util.errors import InputError
from runlore.util.parsing import dig_int, load_json

Body = dict[str, Any]

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
# No request is this large, so a count beyond it is a server's mistake.
_MOST_TOKENS = 100_000_000


@dataclass(frozen=True, slots=True)
class Prompt:
    """One request, before it is put in an API's form."""

    messages: Sequence[Message]
    tools: Sequence[ToolSpec]
    max_tokens: int
    effort: str | None
    must_call_a_tool: bool
    # Whether no request will continue this one, so that there is nothing to cache or carry over.
    is_last: bool
    # Chat Completions has two names for the cap, and few servers accept both.
    cap_name: str = "max_tokens"

    @property
    def system(self) -> str:
        """The text of its system messages."""
        return "\n\n".join(m["content"] for m in self.messages if m["role"] == "system")

    @property
    def turns(self) -> list[tuple[bool, list[Message]]]:
        """Its other messages in turns, each with whether it is the model's."""
        said = (message for message in self.messages if message["role"] != "system")
        groups = groupby(said, lambda message: bool(message["role"] == "assistant"))
        return [(is_models, list(messages)) for is_models, messages in groups]


@dataclass(frozen=True, slots=True)
class Tokens:
    """The tokens that a server reported, or 0 where it did not."""

    input: int
    output: int
    # The parts of `input` that were read from the prompt cache, and written to it.
    cache_read: int = 0
    cache_written: int = 0


@dataclass(frozen=True, slots=True)
class Completion:
    """A model's answer. An empty one is not an error: it was paid for."""

    text: str
    calls: Sequence[ToolCall]
    # What to send back as the model's message, with its reasoning and signatures as received.
    message: Message
    tokens: Tokens
    # The context window of a server that cuts prompts silently, if it tells.
    window: int | None = None


class Api(Protocol):
    """A client of one API. Each module's is named `Client`."""

    def encode(self, prompt: Prompt) -> Body:
        """Return the request for a prompt."""

    async def send(self, body: Body, prompt: Prompt) -> Completion:
        """Send the prompt's request once. Raises ModelError."""

    async def close(self) -> None:
        """Close the connection."""


def read_call(
    call_id: str, name: str, arguments: Any, prompt: Prompt, earlier: Collection[ToolCall]
) -> ToolCall:
    """Return a tool call with an id of its own, a name without markup, and arguments as text."""
    if not call_id or any(call.id == call_id for call in earlier):
        call_id = secrets.token_hex(5)[:9]  # Mistral's templates take no other length.
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments or {})
    return ToolCall(
        call_id, _tool_name(name, prompt.tools), arguments if arguments.strip() else "{}"
    )


def replayable_arguments(call: ToolCall) -> str:
    """Return arguments that can be sent back. Servers parse them, and fail on broken ones."""
    try:
        return call.arguments if isinstance(load_json(call.arguments), dict) else "{}"
    except InputError:
        return "{}"


def token_count(usage: Any, *path: str) -> int:
    """Return the count at `path` in a server's report of usage, or 0."""
    number = dig_int(usage, *path)
    return number if 0 < number < _MOST_TOKENS else 0


def _tool_name(written: str, tools: Sequence[ToolSpec]) -> str:
    """Return the offered tool that a name such as `logs<|channel|>commentary` means."""
    offered = {tool.name for tool in tools}
    words: list[str] = _NAME.findall(written)
    known = (word for word in (written, *words) if word in offered)
    return next(known, words[0] if words else "unnamed")
