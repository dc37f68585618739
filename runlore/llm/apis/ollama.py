"""Notices when Ollama has cut a prompt, which it does without saying so.

It drops the oldest messages first, and the oldest of ours is the incident. A reply to what is left
would be a confident answer about nothing.
"""

from contextlib import suppress
from dataclasses import replace

from runlore.llm.apis.base import Completion, Prompt
from runlore.llm.apis.openai import OpenAIRoute
from runlore.llm.server import ModelServer
from runlore.llm.tokens import count_request
from runlore.util.errors import ContextOverflowError, InputError
from runlore.util.parsing import dig_int, dig_list, dig_text, load_json

# Ollama puts this in every completion, so it shows through a proxy.
FINGERPRINT = "fp_ollama"
# A field of our own in a model's message: our estimate of the prompt, and the server's count.
PROMPT_SIZES = "runlore_prompt_sizes"

_LIST_SECONDS = 5
# Ollama's smallest default window. A prompt that fits it is taken to have been read whole.
_DEFAULT_WINDOW = 4096
# A server counts at least this share of our estimate, give or take a few tokens.
_LEAST_SHARE = 0.5
_MARGIN_TOKENS = 100


async def loaded_window(route: OpenAIRoute, model: str) -> int | None:
    """Return the window with which a model is loaded, unless a proxy hides Ollama's own API."""
    listed = await route.get(f"{route.base_url.removesuffix('/v1')}/api/ps", _LIST_SECONDS)
    with suppress(InputError):
        for loaded in dig_list(load_json(listed.decode(errors="replace")), "models"):
            if dig_text(loaded, "name").lower() in (model.lower(), f"{model.lower()}:latest"):
                return dig_int(loaded, "context_length") or None
    return None


def checked(
    completion: Completion, prompt: Prompt, window: int | None, server: ModelServer
) -> Completion:
    """Return the completion, or raise ContextOverflowError if its prompt may have been cut."""
    size = count_request(prompt.messages, prompt.tools)
    # A template may leave out the model's own reasoning, so its messages are not relied on.
    ours = count_request([m for m in prompt.messages if m["role"] != "assistant"], prompt.tools)
    read = completion.tokens.input
    if size > (window or _DEFAULT_WINDOW) and (window or read < _least_read(prompt, ours)):
        raise ContextOverflowError(
            f"{server.name} cuts a prompt of this size; raise OLLAMA_CONTEXT_LENGTH on the server",
            window=window,
        )
    message = {**completion.message, PROMPT_SIZES: (ours, read)}
    return replace(completion, message=message, window=window)


def _least_read(prompt: Prompt, estimate: int) -> float:
    """Return the fewest tokens that the whole prompt can be, going by the one before it."""
    earlier = [message[PROMPT_SIZES] for message in prompt.messages if PROMPT_SIZES in message]
    estimate_before, read_before = earlier[-1] if earlier else (0, 0)
    growth = estimate - estimate_before
    return float(read_before + min(growth, _LEAST_SHARE * growth) - _MARGIN_TOKENS)
