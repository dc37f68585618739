"""Answers a question about the past, from the catalog and the ledger. It records nothing.

    occurrences.py -> question.py -> history.py -> facts.py -> wording.py

The stored incidents are read, the question picks some of them and some entries, and code states the
facts about those. A model, if there is one, only puts the facts into a few sentences.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from runlore.ask import occurrences, wording
from runlore.ask.audience import Audience
from runlore.ask.facts import facts_of
from runlore.ask.history import Occurrence, history_for, known_names, within_namespaces_of
from runlore.ask.question import ALWAYS, Period, Question, read_question
from runlore.ask.response import Claim, Response, Statement
from runlore.ask.wording import Wording
from runlore.catalog.entry import Entry
from runlore.diagnosis.agent.investigator import Investigator
from runlore.llm.types import Usage
from runlore.recall.memory import Memory
from runlore.runtime.context import Context
from runlore.runtime.rate_limiter import RateLimiter
from runlore.util.text import plural


@dataclass(frozen=True, slots=True)
class _Summary:
    """What came of asking a model to word the facts."""

    claims: tuple[Claim, ...] = ()
    # Why there are no claims, or fewer than the model made.
    note: str = ""
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True, slots=True)
class Past:
    """Answers questions about past incidents."""

    context: Context
    memory: Memory
    investigator: Investigator | None
    budget: RateLimiter

    async def read(self, audience: Audience) -> tuple[list[Occurrence], int]:
        """Return the latest incidents that may be told, and how many older ones were not read."""
        database, catalog = self.context.database, self.memory.catalog
        await catalog.catch_up()
        latest, total = await database.read(occurrences.read_latest, catalog.index)
        visible = await database.read(audience.visible, [incident.number for incident in latest])
        return [incident for incident in latest if incident.number in visible], total - len(latest)

    async def answer(
        self, text: str, audience: Audience, period: Period | None = None, but: int = 0
    ) -> Response:
        """Return the facts that bear on a question, without the incident numbered `but`."""
        past, unread = await self.read(audience)
        past = [incident for incident in past if incident.number != but]
        database, index, now = (
            self.context.database,
            self.memory.catalog.index,
            self.context.clock(),
        )
        question = read_question(text, await asyncio.to_thread(known_names, index, past), now)
        asked_about = await database.read(occurrences.follow_joins, question.incidents)
        question = replace(question, incidents=asked_about, period=period or question.period)

        history = await asyncio.to_thread(history_for, question, index, past)
        by_words = set(history.entries)
        similar = [entry for entry in await self._similar_to(question) if entry not in by_words]
        if similar:
            history = await asyncio.to_thread(history_for, question, index, past, similar)
        if audience.is_limited:
            history = within_namespaces_of(past, history)
        trusts = await self.memory.trusts(history.entries)
        facts = await asyncio.to_thread(facts_of, history, trusts, question.text, now)

        notes = []
        if not facts:
            entries = plural(len(index.entries), "entry", "entries")
            notes.append(f"Nothing about that is in {entries} and {plural(len(past), 'incident')}.")
        notes += await self._notes_on_coverage(question, len(past), len(past) + unread)
        guessed = ", ".join(entry.path for entry in similar if entry in history.entries)
        if guessed:
            notes.append(f"Found by meaning and not by your words, so check the fit: {guessed}.")
        summary = await self._summarise(question.text, facts)
        if summary.note:
            notes.append(summary.note)
        response = Response.of(question.text, facts, notes)
        return replace(response, claims=summary.claims, usage=summary.usage)

    async def _similar_to(self, question: Question) -> list[Entry]:
        """Return the entries that embeddings find for the question."""
        # To embeddings one service's name is much like another's, so only words can match a name.
        if question.names or question.incidents or question.is_about_everything:
            return []
        catalog = self.memory.catalog
        usable = [entry for entry in catalog.index.entries if entry.status != "draft"]
        return await catalog.similar([question.text], usable)

    async def _notes_on_coverage(self, question: Question, read: int, total: int) -> list[str]:
        """Return a note on each part of the past that the response does not cover."""
        notes = list(self.memory.catalog.gaps)
        if question.period != ALWAYS:
            notes.append(f"The period is {question.period} UTC.")
        if total > read:
            notes.append(f"Only the latest {read} incidents were read.")
        if await self.context.database.read(occurrences.has_pruned):
            notes.append("Incidents older than database.retention have been pruned.")
        return notes

    async def _summarise(self, question: str, facts: Sequence[Statement]) -> _Summary:
        """Have a model word the facts, and keep those of its sentences that they bear out."""
        if not (facts and self.investigator):
            return _Summary()
        if not self.budget.take(self.context):
            return _Summary(note="No model was asked: the budget for questions is spent.")
        compose = partial(wording.request_for, question, facts)
        worded, usage = await self.investigator.fill_in(Wording, compose)
        if isinstance(worded, str):  # it says why the model gave nothing
            return _Summary(note=worded, usage=usage)
        claims = tuple(wording.claims_in(worded, question, facts))
        note = ""
        if len(claims) < len(worded.sentences):
            dropped = plural(len(worded.sentences) - len(claims), "sentence")
            note = f"Left out {dropped} of the model's that the facts do not bear out."
        return _Summary(claims, note, usage)
