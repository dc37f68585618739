"""Estimates how many tokens a request holds, without the model's tokenizer.

Budgets and context windows rest on this, so it errs high. A count of characters would not do: logs
are full of digits, punctuation and generated names, which cost up to a token a character.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

from runlore.llm.types import REPORTED_TOKENS, Message, ToolSpec

# Hashes, ids and generated names: a run that holds a digit, or has no vowel.
_NO_WORD = re.compile(
    r"(?i)(?<![a-z\d])(?:[a-z]*+\d[a-z\d]*+|[b-df-hj-np-tv-xz]{3,}+(?![a-z]))", re.ASCII
)
# What a small vocabulary reads as one token. A larger vocabulary needs fewer.
_PIECE = re.compile(
    r"(?<= )[A-Za-z][a-z]{0,6}|[A-Z]?[a-z]{1,4}|[A-Z]{1,2}"
    r'|"[:,]|[{\[]"|\s{2,8}| (?=\d)|[!-~\t\n]'
)

# What a chat template adds around each message and tool, and to explain how tools are called.
_PER_ITEM = 8
_TOOL_PREAMBLE = 100


def count_text(text: str) -> int:
    """Estimate the tokens of a text."""
    # Outside ASCII, a tokenizer may fall back to a token a byte.
    other_bytes = len(text.encode(errors="replace")) - len(text.encode("ascii", errors="ignore"))
    spelled_out = _NO_WORD.sub(lambda run: "0" * len(run[0]), text)
    return len(_PIECE.findall(spelled_out)) + other_bytes


def count_message(message: Message) -> int:
    """Estimate the tokens of one chat message.

    A model's own message counts for no more than the server reported. Its signatures and encrypted
    reasoning are far longer as text than what they stand for.
    """
    values = (value for name, value in message.items() if value and name != REPORTED_TOKENS)
    estimate = sum(map(_count_value, values))
    reported: int = message.get(REPORTED_TOKENS) or estimate
    return _PER_ITEM + min(estimate, reported)


def count_request(messages: Sequence[Message], tools: Sequence[ToolSpec]) -> int:
    """Estimate the tokens of a request's messages and tool schemas."""
    schemas = sum(_PER_ITEM + _count_value(wire_form(tool)) for tool in tools)
    return sum(map(count_message, messages)) + schemas + (_TOOL_PREAMBLE if tools else 0)


def reply_share(window: int) -> int:
    """Return the tokens of a context window to keep for the reply.

    In a window of 4,096 tokens, that just holds an investigation's findings.
    """
    return window // 4


def wire_form(tool: ToolSpec) -> dict[str, Any]:
    """Return a tool as the API describes one."""
    function = {
        "name": tool.name,
        "description": tool.description,
        "parameters": dict(tool.parameters),
    }
    return {"type": "function", "function": function}


def _count_value(value: Any) -> int:
    return count_text(value if isinstance(value, str) else _as_json(value))


def _as_json(value: Any) -> str:
    # Bedrock gives encrypted reasoning as bytes.
    return json.dumps(value, ensure_ascii=False, default=bytes.hex)
