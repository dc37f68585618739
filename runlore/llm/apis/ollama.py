"""Notices when Ollama has cut a prompt, which it does without saying so.

It drops the oldest messages first, and the oldest of ours is the incident. A reply to what is left
would be a confident answer about nothing.
"""

from contextlib import suppress

from runlore.llm.apis.base import Prompt, Tokens
from runlore.llm.apis.openai import OpenAIRoute
from runlore.llm.server import ModelServer
from runlore.llm.tokens import count_request
from runlore.util.errors import ContextOverflowError, InputError
from runlore.util.parsing import dig_int, dig_list, dig_text, load_json

# Ollama puts this in every completion, so it shows through a proxy.
FINGERPRINT = "fp_ollama"

_LIST_SECONDS = 5
# Where a proxy hides the window, this is Ollama's default on all but large GPUs.
_DEFAULT_WINDOW = 4096
# A tokenizer with a large vocabulary counts about 70% of our estimate. Far less means a cut.
_LEAST_SHARE_READ = 0.55


async def context_window(route: OpenAIRoute, model: str) -> int | None:
    """Return the window with which a model is loaded, if the server's own API can be reached."""
    listed = await route.get(f"{route.base_url.removesuffix('/v1')}/api/ps", _LIST_SECONDS)
    with suppress(InputError):
        for loaded in dig_list(load_json(listed.decode(errors="replace")), "models"):
            if dig_text(loaded, "name").lower() in (model.lower(), f"{model.lower()}:latest"):
                return dig_int(loaded, "context_length") or None
    return None


def check_nothing_was_cut(
    prompt: Prompt, tokens: Tokens, window: int | None, server: ModelServer
) -> None:
    """Raise ContextOverflowError unless the model can be taken to have read the whole prompt."""
    size = count_request(prompt.messages, prompt.tools)
    if window:
        may_be_cut = size > window
    else:
        may_be_cut = size > _DEFAULT_WINDOW and tokens.input < _LEAST_SHARE_READ * size
    if may_be_cut:
        raise ContextOverflowError(
            f"{server.name} cuts a prompt of this size; raise OLLAMA_CONTEXT_LENGTH on the server",
            window=window,
        )
