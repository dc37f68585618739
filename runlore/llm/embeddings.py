"""Calls an embedding model behind an OpenAI-compatible API.

Whatever the server does, the caller gets one finite vector for each text, or a ModelError. Nothing
is retried here: a search has BM25 to fall back on, and no time to wait.
"""

import asyncio
import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runlore.config.model import Embeddings
from runlore.llm.refusals import ModelRefusedError, Refusal, RefusalKind
from runlore.llm.server import ModelServer, Timeouts
from runlore.util.errors import ContextOverflowError, ModelError
from runlore.util.redaction import redact

_SECTION = "model.embeddings"
# A model on a CPU may have to be loaded first. A search has its own, shorter deadline.
_TIMEOUTS = Timeouts(60, connect=5)
# Any model has room for this many characters, so their number is not why it refuses them.
_ALWAYS_FITS_CHARS = 200
_TOO_MUCH = re.compile(r"(?i)too (?:large|long|many (?:input|token))|batch size|less than \d+ tok")


class OpenAIEmbedder:
    """An embedding model. Making one blocks while the client is imported."""

    def __init__(self, settings: Embeddings) -> None:
        # Here, so that the import does not use up a search's deadline.
        from runlore.llm.apis.openai import OpenAIRoute

        self._model = settings.model
        url = settings.base_url or ""
        self._server = ModelServer("embeddings", _SECTION, url, settings.api_key_env, _TIMEOUTS)
        self._route = OpenAIRoute(self._server, "embeddings")

    async def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return one row for each text. What a server finds too long is halved until it fits."""
        try:
            return await self._send(texts)
        except ContextOverflowError:
            half = len(texts) // 2
            if half:
                parts = [*await self.embed(texts[:half]), *await self.embed(texts[half:])]
                return self._checked(parts, len(texts))
            if len(texts[0]) <= _ALWAYS_FITS_CHARS:
                raise
            return await self.embed([texts[0][: len(texts[0]) // 2]])

    async def close(self) -> None:
        """Close the connection."""
        await self._route.close()

    async def _send(self, texts: Sequence[str]) -> NDArray[np.float32]:
        redacted = [redact(text) for text in texts]
        request = {"model": self._model, "input": redacted, "encoding_format": "float"}
        try:
            content = await self._route.post(request)
        except ModelRefusedError as error:
            raise self._refused(error.refusal) from None
        return await asyncio.to_thread(self._read, content, len(texts))

    def _read(self, content: bytes, count: int) -> NDArray[np.float32]:
        try:
            items = sorted(json.loads(content)["data"], key=lambda item: item.get("index") or 0)
            rows = [item["embedding"] for item in items]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            quoted = self._server.quoted(content.decode(errors="replace"))
            raise ModelError(
                f"{self._server.name} did not answer with embeddings{quoted}; check "
                f"{_SECTION}.base_url, which usually ends in /v1"
            ) from None
        return self._checked(rows, count)

    def _checked(self, rows: Sequence[Any], count: int) -> NDArray[np.float32]:
        try:
            with np.errstate(over="ignore"):
                vectors = np.array(rows, np.float32)
        except (ValueError, TypeError, OverflowError):
            vectors = np.empty(0, np.float32)
        if (
            vectors.ndim == 2
            and len(vectors) == count
            and vectors.size
            and np.isfinite(vectors).all()
        ):
            return vectors
        raise ModelError(
            f"{self._server.name} did not give each text one vector of finite numbers, all of one "
            f"length; check that {_SECTION}.model is an embedding model"
        )

    def _refused(self, refusal: Refusal) -> ModelError:
        remedy = {
            RefusalKind.KEY: f"check {_SECTION}.api_key_env and its key",
            RefusalKind.QUOTA: "add credit or raise the limit",
            RefusalKind.TRANSIENT: "check its status and your rate limits",
        }.get(refusal.kind, f"check {_SECTION}.model and {_SECTION}.base_url")
        message = f"{self._server.name} refused, {self._server.reason_for(refusal)}"
        if refusal.kind is RefusalKind.OVERFLOW or _TOO_MUCH.search(refusal.message):
            return ContextOverflowError(f"{message}; {remedy}")
        return ModelError(f"{message}; {remedy}")
