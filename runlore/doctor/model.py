"""Checks each model with a small task of the kind that RunLore will give it.

A chat model must choose to call a tool, and use its answer. An embedding model must place similar
sentences closer together than unrelated ones.
"""

import secrets
from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from runlore.catalog.embeddings import unit
from runlore.config.model import Embeddings, Endpoint, ModelSettings
from runlore.doctor.checks import Caveat, Check, CheckStatus, off
from runlore.llm.types import Message, ToolSpec
from runlore.runtime.metrics import Metrics

# A local model may have to be loaded first.
_MODEL_TIMEOUT = timedelta(minutes=2)
_EMBEDDING_TIMEOUT = timedelta(minutes=1)

_TOOL = ToolSpec(
    "get_status",
    "Gives the status code of a service.",
    {"type": "object", "properties": {"service": {"type": "string"}}, "required": ["service"]},
)
_QUESTION = "Call get_status for the service `web`, then reply with the status code that it gives."
_NEEDS_TOOLS = (
    "Choose a model that can call tools. vLLM needs --enable-auto-tool-choice and a parser, and "
    "llama-server needs --jinja."
)

# A query, a sentence that means the same in other words, and an unrelated one.
_SENTENCES = (
    "The disk is full.",
    "No storage space is left on the volume.",
    "A certificate expired.",
)


def model_checks(settings: ModelSettings) -> Iterator[Check]:
    """Yield the checks of the model, and of the one that verifies its findings if that is set."""
    if not settings.model:
        detail = "none is set, so what memory cannot answer gets triage"
        yield off("model", detail, "Set model.model, model.base_url and model.api_key_env.")
        return
    endpoints: dict[str, Endpoint] = {"model": settings}
    if settings.verify:
        endpoints["model.verify"] = settings.verifier
    for key, endpoint in endpoints.items():
        remedy = f"Check {key}.base_url, {key}.model and the key in {key}.api_key_env."
        yield Check(key, partial(_probe_tool_use, endpoint), remedy, _MODEL_TIMEOUT)


def embedding_checks(settings: Embeddings) -> Iterator[Check]:
    """Yield the check of the embedding model, if one is set."""
    if settings.model:
        remedy = "Check base_url, model and the key in api_key_env, under model.embeddings."
        probe = partial(_probe_similarity, settings)
        yield Check("model.embeddings", probe, remedy, _EMBEDDING_TIMEOUT)


async def _probe_tool_use(endpoint: Endpoint) -> str | Caveat:
    from runlore.llm.client import OpenAICompatible

    model = OpenAICompatible(endpoint, Metrics())
    # Random, so that the model can only know it from the tool.
    status_code = secrets.token_hex(3)
    try:
        messages: list[Message] = [{"role": "user", "content": _QUESTION}]
        reply = await model.complete(messages, [_TOOL])
        if not any(call.name == _TOOL.name for call in reply.calls):
            detail = f"{endpoint.model} answers, but made no tool call"
            return Caveat(detail, _NEEDS_TOOLS, CheckStatus.FAIL)
        tool_answers = [
            {"role": "tool", "tool_call_id": call.id, "content": status_code}
            for call in reply.calls
        ]
        reply = await model.complete([*messages, reply.message, *tool_answers], [_TOOL])
    finally:
        await model.close()
    if status_code not in reply.text.lower():
        detail = f"{endpoint.model} calls tools, but did not use the answer"
        return Caveat(detail, "Try a stronger model, and score it with `runlore eval`.")
    return f"{endpoint.model} called a tool and used its answer"


async def _probe_similarity(settings: Embeddings) -> str | Caveat:
    from runlore.llm.embeddings import OpenAIEmbedder

    embedder = OpenAIEmbedder(settings)
    try:
        query, similar, unrelated = unit(await embedder.embed(_SENTENCES))
    finally:
        await embedder.close()
    # The dot product of unit vectors is their cosine similarity.
    if query @ similar <= query @ unrelated:
        detail = f"{settings.model} answers, but does not tell like sentences from unlike ones"
        return Caveat(detail, "Choose a model that is made for embeddings.")
    return f"{settings.model} told like sentences from unlike ones, in {len(query)} dimensions"
