"""Checked recall: the model picks one of the candidate entries, and code checks its grounds.

A wrong entry costs more than an investigation, so any doubt about the reply means no entry.
"""

from collections.abc import Sequence
from functools import partial

from runlore.domain.entries import Entry
from runlore.domain.evidence import Kind, Observation, Relation, Signal
from runlore.domain.verdict import Call
from runlore.investigation.brief import Brief, Pick
from runlore.investigation.model import prompts
from runlore.investigation.model.asking import Asker, Request
from runlore.investigation.model.budget import Budget
from runlore.investigation.model.checks import DOUBTFUL, entry_named, fatal_signals
from runlore.investigation.model.forms import Choice
from runlore.investigation.model.layout import signals_by_evidence
from runlore.llm.tokens import count_request

# The room that an investigation's opening gives to data, without its tools and longer rules.
_PICK_TOKENS = 3000


async def pick(brief: Brief, candidates: Sequence[Entry], asker: Asker, budget: Budget) -> Pick:
    """Raises ModelError, or StoppedError if the model does not answer in time."""

    def compose(room: int) -> Request:
        tools = [Choice.spec()]
        data = partial(prompts.candidates, brief, candidates)
        tokens = min(room, _PICK_TOKENS) - count_request((), tools)
        return Request(prompts.opening(prompts.PICK, data, tokens), tools, Choice.tool)

    choice = Choice.within(await asker.ask(compose, budget)) if candidates else None
    entry = entry_named(choice.entry, candidates) if choice else None
    if not choice or not entry:
        return Pick(budget.usage)
    live = _live_evidence(brief.observation, entry)
    cited = tuple(name for name in choice.evidence if name in live)
    confidence = DOUBTFUL if choice.confidence is None else choice.confidence
    if not cited or confidence < DOUBTFUL or _ignores_the_fault(brief.observation, entry, cited):
        return Pick(budget.usage)
    return Pick(budget.usage, entry, cited, confidence)


def _ignores_the_fault(observation: Observation, entry: Entry, cited: Sequence[str]) -> bool:
    """Where the evidence shows what stops the subject, a symptom or a false alarm is no answer."""
    if not fatal_signals(observation):
        return False
    cites_a_cause = any(s.is_cause and s.evidence in cited for s in observation.signals)
    return entry.call is Call.NO_ACTION or not cites_a_cause


def _live_evidence(observation: Observation, entry: Entry) -> set[str]:
    def counts(signal: Signal) -> bool:
        # A neighbour's trouble is its own, unless the entry puts the fault there.
        is_ours = (
            signal.relation is not Relation.NEIGHBOUR or signal.owner.resource == entry.resource
        )
        return signal.is_current and signal.kind is not Kind.ALERT and is_ours

    signals = signals_by_evidence(observation)
    return {
        piece.id
        for piece in observation.evidence
        if (
            any(map(counts, signals[piece.id]))
            if piece.id in signals
            else piece.source != Kind.ALERT
        )
    }
