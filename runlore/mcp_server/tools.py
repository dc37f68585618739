"""The tools. An agent chooses by their docstrings, and the SDK checks their arguments' types."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from runlore.domain.entries import Entry
from runlore.domain.errors import InputError
from runlore.domain.redaction import redact_whole
from runlore.mcp_server.results import Answer, Hits, Incident, Page, Summaries, bounded
from runlore.memory.catalog import Catalog
from runlore.pipeline import reports
from runlore.pipeline.pipeline import Pipeline
from runlore.questions.question import MAX_CHARS
from runlore.store.schema import to_json

# About 5,000 tokens, which is a long post-mortem.
PAGE_CHARS = 20_000

_Offset = Annotated[int, Field(ge=0, le=10**9, description="Where to go on from")]


@dataclass(frozen=True, slots=True)
class Tools:
    pipeline: Pipeline

    async def search_catalog(
        self,
        query: Annotated[
            str,
            Field(max_length=MAX_CHARS, description="An error line, a name or a few words"),
        ],
        limit: Annotated[int, Field(ge=1, le=25, description="How many entries")] = 8,
    ) -> Hits:
        """Find the team's runbooks, post-mortems and known causes, best first.

        Use it for an error message, an alert, or a service that you are about to change. A hit is
        a lead and no diagnosis: read it with read_entry, and compare it with what you see.
        """
        if not query.strip():
            raise InputError("query is empty; give an error line, a name or a few words")
        catalog = await self._catalog()
        hits = await catalog.search(query, limit)
        headings = await self._headings([entry for entry, _ in hits])
        entries = [
            heading | {"description": entry.description, "score": round(score, 4)}
            for heading, (entry, score) in zip(headings, hits, strict=True)
        ]
        return Hits(**bounded({"entries": entries, "notes": catalog.gaps}))

    async def read_entry(
        self,
        path: Annotated[str, Field(max_length=1000, description="As another tool gave it")],
        offset: _Offset = 0,
    ) -> Page:
        """Read one entry of the catalog: its symptom, cause, fix and failed attempts.

        A long one comes in parts: call again with next_offset as offset.
        """
        catalog = await self._catalog()
        entry = catalog.entry_at(path)
        text = await asyncio.to_thread(redact_whole, await catalog.text_of(entry))
        if offset >= len(text):
            raise InputError(f"offset is past the end; {entry.path} has {len(text)} characters")
        (heading,), end = await self._headings([entry]), offset + PAGE_CHARS
        return Page(
            **bounded(heading), text=text[offset:end], next_offset=end if end < len(text) else None
        )

    async def list_incidents(
        self,
        limit: Annotated[int, Field(ge=1, le=50, description="How many incidents")] = 20,
        offset: _Offset = 0,
    ) -> Summaries:
        """List incidents, newest first, each with its status and the title of its verdict.

        Use it to see what is firing or has just happened. For one service's history, use ask.
        """
        listed, total = await self.pipeline.context.database.read(reports.page, limit, offset)
        return Summaries(incidents=bounded(listed), total=total)

    async def get_incident(
        self, incident: Annotated[str, Field(max_length=40, description="Such as INC-12")]
    ) -> Incident:
        """Get one incident's verdict: causes, the evidence that they cite, and steps.

        It also has what not to try, what could not be looked at, and people's votes on it.
        """
        database = self.pipeline.context.database
        found = await database.read(reports.find, incident)
        (report,) = await database.read(reports.of, [found.id])
        return Incident(**bounded(report))

    async def ask(
        self,
        question: Annotated[
            str,
            Field(max_length=MAX_CHARS, description="Such as: why does orders-api keep failing?"),
        ],
    ) -> Answer:
        """Answer a question from all past incidents and the catalog, with citations.

        It tells recurring causes, counts, times to resolve, what worked, what failed and how to
        prevent it. No facts means that nothing is recorded. It does not look at the cluster.
        """
        return Answer(**bounded(to_json(await self.pipeline.respondent.answer(question))))

    async def _catalog(self) -> Catalog:
        catalog = self.pipeline.memory.catalog
        if not catalog.shelves:
            raise InputError("no catalog is set; start `runlore mcp` with --kb DIR or --config")
        await catalog.catch_up()
        return catalog

    async def _headings(self, entries: list[Entry]) -> list[dict[str, Any]]:
        trusts, now = await self.pipeline.memory.trusts(entries), self.pipeline.context.clock()

        def caution(entry: Entry) -> str | None:
            withheld = "it is withheld, since its advice has stopped helping"
            is_withheld = trusts[entry.identity].withheld
            why = entry.why_not_in_force(now) or entry.why_never_served(now)
            return why or (withheld if is_withheld else None)

        return [
            {"path": e.path, "title": e.title, "type": e.type, "resource": e.resource}
            | {"caution": caution(e)}
            for e in entries
        ]
