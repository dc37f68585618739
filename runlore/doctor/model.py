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
from runlore.llm.client import ModelClient
from runlore.llm.fallbacks import Fallback
from runlore.llm.types import Message, ToolSpec
from runlore.runtime.metrics import Metrics
from runlore.util.errors import ModelError

# A local model may have to be loaded first.
_MODEL_TIMEOUT = timedelta(minutes=2)
_EMBEDDING_TIMEOUT = timedelta(minutes=1)

_TOOL = ToolSpec(
    "get_status",
    "Gives the status code of a service.",
    {"type": "object", "properties": {"service": {"type": "string"}}, "required": ["service"]},
)
_REPORT = ToolSpec(
    "report_status",
    "Reports a status code to the user.",
    {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]},
)
_QUESTION = "Call get_status for the service `web`."
_REQUEST_TO_REPORT = "Call report_status with the status code that get_status gave."
_NEEDS_TOOLS = (
    "Set {section}.model to one that can call tools. vLLM needs --enable-auto-tool-choice and a "
    "parser, and llama-server needs --jinja."
)
# Room for the opening prompt, a step's tool output and the reply.
_ROOMY_WINDOW = 8000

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
        yield off("model", detail, "Set model.model; see docs/connect/model.md.")
        return
    endpoints: dict[str, Endpoint] = {"model": settings}
    if settings.verify:
        endpoints["model.verify"] = settings.verifier
    for key, endpoint in endpoints.items():
        remedy = f"Check {key}.base_url, {key}.model and the key in {key}.api_key_env."
        yield Check(key, partial(_probe_model, key, endpoint), remedy, _MODEL_TIMEOUT)


def embedding_checks(settings: Embeddings) -> Iterator[Check]:
    """Yield the check of the embedding model, if one is set."""
    if settings.model:
        remedy = "Check base_url, model and the key in api_key_env, under model.embeddings."
        probe = partial(_probe_similarity, settings)
        yield Check("model.embeddings", probe, remedy, _EMBEDDING_TIMEOUT)


async def _probe_model(section: str, endpoint: Endpoint) -> str | Caveat:
    model = ModelClient(endpoint, Metrics(), section=section)
    try:
        fault = await _fault_in_tool_use(model, section, endpoint)
    except ModelError as error:
        # The client's messages end with what to do, after a semicolon.
        detail, _, remedy = str(error).rpartition("; ")
        return Caveat(detail, f"{remedy[:1].upper()}{remedy[1:]}.", CheckStatus.FAIL)
    finally:
        await model.close()
    caveat = fault or _limitation(model, section, endpoint)
    return caveat or f"{endpoint.model} called a tool and used its answer"


async def _fault_in_tool_use(model: ModelClient, section: str, endpoint: Endpoint) -> Caveat | None:
    """Hold a conversation shaped like an investigation: a chosen call, and then a forced one."""
    messages: list[Message] = [{"role": "user", "content": _QUESTION}]
    reply = await model.complete(messages, [_TOOL])
    if not reply.calls and not reply.text.strip():
        remedy = (
            f"Raise {section}.max_tokens or lower {section}.effort, if it is a reasoning model."
        )
        return Caveat(f"{endpoint.model} gave an empty reply", remedy, CheckStatus.FAIL)
    if not any(call.name == _TOOL.name for call in reply.calls):
        detail = f"{endpoint.model} answers, but made no tool call"
        return Caveat(detail, _NEEDS_TOOLS.format(section=section), CheckStatus.FAIL)
    # Random, so that the model can only know it from the tool.
    status_code = secrets.token_hex(3)
    messages.append(reply.message)
    messages += [
        {"role": "tool", "tool_call_id": c.id, "content": status_code} for c in reply.calls
    ]
    messages.append({"role": "user", "content": _REQUEST_TO_REPORT})
    reply = await model.complete(messages, [_REPORT], require=_REPORT.name)
    said = " ".join((reply.text, *(call.arguments for call in reply.calls)))
    if status_code not in said.lower():
        detail = f"{endpoint.model} calls tools, but did not use the answer"
        return Caveat(detail, f"Try a stronger {section}.model, and score it with `runlore eval`.")
    return None


def _limitation(model: ModelClient, section: str, endpoint: Endpoint) -> Caveat | None:
    """Return a warning if the model works, but not as the settings ask or not in full."""
    if model.window and model.window < _ROOMY_WINDOW:
        return Caveat(
            f"{endpoint.model} calls tools, but its window of {model.window:,} tokens leaves an "
            "investigation little room for them",
            f"Give it {_ROOMY_WINDOW:,} or more: with OLLAMA_CONTEXT_LENGTH on Ollama, and in "
            f"{section}.context_tokens if that is set.",
        )
    if Fallback.NO_EFFORT in model.fallbacks:
        return Caveat(
            f"{endpoint.model} calls tools, but refuses the effort `{endpoint.effort}`",
            f"Remove {section}.effort, or give one that the model has.",
        )
    if Fallback.LOW_CAP in model.fallbacks and endpoint.max_tokens:
        return Caveat(
            f"{endpoint.model} calls tools, but refuses a cap of {endpoint.max_tokens:,} tokens",
            f"Lower {section}.max_tokens.",
        )
    return None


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
