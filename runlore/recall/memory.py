"""Looks an incident up in the catalog, and turns the entry that is served into a verdict.

`Memory` joins the catalog with the ledger: `candidates` finds the entries that the evidence proves,
and their trust (`feedback/trust.py`) decides whether one is served.
"""

import asyncio
from collections.abc import Collection, Iterable
from dataclasses import replace

from runlore.catalog.entry import Entry
from runlore.catalog.sync import Catalog
from runlore.evidence.model import Observation
from runlore.feedback.histories import Histories
from runlore.feedback.trust import Trust
from runlore.recall.candidates import (
    Candidates,
    find_candidates,
    passages_in,
    texts_to_compare,
    with_similar,
)
from runlore.recall.proof import Proof
from runlore.recall.ranking import Recollection, decide
from runlore.runtime.context import Context
from runlore.util.text import one_line
from runlore.verdict import Call, Cause, DeadEnd, Source, Verdict

# However often an entry has helped, this time may differ.
_MAX_CONFIDENCE = 0.95
# For an answer that rests on a class of fault, or leaves a change unexplained.
_MAX_PROVISIONAL_CONFIDENCE = 0.6
# The most that a verdict quotes of an entry's cause, and of the evidence.
_SUMMARY_BYTES = 500
_QUOTE_BYTES = 240
# Far more than a card shows, which says how many it leaves out.
_MAX_STEPS = 50


class Memory:
    """The catalog's entries, each weighed by how it has fared."""

    def __init__(self, context: Context, catalog: Catalog) -> None:
        self.catalog = catalog
        self.histories = Histories(context, catalog)
        self._context = context

    async def recall(
        self, observation: Observation, contested: Collection[str] = (), *, by_meaning: bool = True
    ) -> Recollection:
        """Return what the catalog knows of this evidence, and the entry to serve, if any.

        `contested` holds the identities of entries that were voted down in this incident. With
        `by_meaning`, embeddings are asked for similar entries, but only if no entry is served.
        """
        index = self.catalog.index
        candidates = await self._candidates(observation)
        recollection = await self._decide(candidates, observation, contested)
        if not recollection.served or recollection.provisional:
            # A better entry may have been merged since the catalog was last read.
            await self.catalog.catch_up()
            if self.catalog.index is not index:
                candidates = await self._candidates(observation)
                recollection = await self._decide(candidates, observation, contested)
        if recollection.served or not by_meaning:
            return recollection
        similar = await self.catalog.similar(texts_to_compare(observation), candidates.searchable)
        if not similar:
            return recollection
        candidates = with_similar(candidates, similar, observation)
        return await self._decide(candidates, observation, contested)

    def count(self, recollection: Recollection) -> None:
        """Count a diagnosis's lookup in the metrics."""
        metrics = self._context.metrics
        metrics.recall_hits.labels("hit" if recollection.served else "miss").inc()
        for proof in recollection.proofs:
            if proof.objection and not proof.is_wildcard:
                metrics.recall_rejections.labels(proof.objection.code).inc()

    async def trusts(self, entries: Iterable[Entry]) -> dict[str, Trust]:
        """Return the trust in each of these entries, by identity."""
        return await self.histories.trusts(entries)

    async def _candidates(self, observation: Observation) -> Candidates:
        index, now = self.catalog.index, self._context.clock()
        return await asyncio.to_thread(find_candidates, index, observation, now)

    async def _decide(
        self, candidates: Candidates, observation: Observation, contested: Collection[str]
    ) -> Recollection:
        serving = self._context.settings.catalog.instant_recall.enabled
        trusts = await self.trusts(candidates.contenders)
        recollection = decide(candidates, observation, trusts, contested, serving=serving)
        reports = [e for e in recollection.related if e.imported and e != recollection.runbook]
        if not reports:
            return recollection
        passages = await asyncio.to_thread(passages_in, reports, observation)
        return replace(recollection, passages=passages)


def verdict_of_proof(proof: Proof, trust: Trust, provisional: str) -> Verdict:
    """Return the verdict of an entry whose signature the evidence proves.

    `provisional` says why the entry may still be the wrong one. It is empty if there is no doubt.
    """
    ceiling = _MAX_PROVISIONAL_CONFIDENCE if provisional else _MAX_CONFIDENCE
    cited = tuple(dict.fromkeys(signal.evidence for signal in proof.matched))
    verdict = _verdict_of(proof.entry, trust, min(trust.value, ceiling), cited)
    signal = next((signal for signal in proof.matched if signal.is_cause), None)
    if signal:
        cause = verdict.causes[0]
        quote = one_line(signal.quote, _QUOTE_BYTES)
        summary = f'{cause.summary} {signal.owner} shows: "{quote}".'
        verdict = replace(verdict, causes=(replace(cause, summary=summary),))
    if provisional:
        questions = (provisional, *verdict.open_questions)
        verdict = replace(verdict, open_questions=questions, provisional=True)
    return replace(verdict, why=f"The evidence ({', '.join(cited)}) proves this entry's signature.")


def verdict_of_pick(
    entry: Entry, trust: Trust, confidence: float, cited: tuple[str, ...]
) -> Verdict:
    """Return the verdict of an entry that no signature proves, and that a model has chosen."""
    return replace(
        _verdict_of(entry, trust, min(trust.value, confidence), cited),
        source=Source.CHECKED_RECALL,
        why=f"No signature proves an entry; the model chose this one, citing {', '.join(cited)}.",
    )


def _verdict_of(entry: Entry, trust: Trust, confidence: float, cited: tuple[str, ...]) -> Verdict:
    confidence = round(confidence, 2)
    return Verdict(
        source=Source.RECALL,
        verdict=entry.call or Call.ACTION_REQUIRED,
        confidence=confidence,
        title=entry.title,
        entry=entry.path,
        causes=(Cause(_summary_of(entry), confidence, cited),),
        steps=tuple(replace(step, entry=entry.path) for step in entry.steps[:_MAX_STEPS]),
        do_not_try=tuple(DeadEnd(text, entry.path) for text in entry.failed_attempts),
        open_questions=entry.unresolved,
        track_record=trust.record,
        prevention=entry.prevention,
    )


def _summary_of(entry: Entry) -> str:
    """Return the first line of the entry's cause, or all of it if that line only introduces it."""
    first_line = entry.cause.partition("\n")[0]
    cause = entry.cause if first_line.endswith(":") else first_line
    summary = one_line(cause or entry.description or entry.title, _SUMMARY_BYTES)
    return summary if summary.endswith((".", "!", "?", "…")) else f"{summary}."
