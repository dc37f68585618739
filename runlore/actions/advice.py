"""Prepares an answer's steps for people, just before the answer is published.

A step that has an operation gets its target and the command that does it, or else the reason why
it cannot be done. An entry's steps are then ordered by how they have fared (`step_records.py`).
This only reads the cluster. `offers.py` later offers each step that has a target.
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from runlore.actions import patches, targets
from runlore.actions.policy import OperationRefusedError
from runlore.actions.step_records import with_records
from runlore.catalog.entry import Entry
from runlore.catalog.sync import Catalog
from runlore.evidence.model import Origin
from runlore.feedback.histories import Histories
from runlore.incidents.answers import Answer
from runlore.kube.cluster import Cluster
from runlore.runtime.context import Context
from runlore.util.errors import UnavailableError
from runlore.util.redaction import redact
from runlore.verdict import Call, Source, Step

# The few reads take milliseconds. No verdict waits longer than this for them.
_TIMEOUT_SECONDS = 3


@dataclass(frozen=True, slots=True)
class StepAdviser:
    """Adds to an answer's steps what the cluster and the ledger say about them."""

    context: Context
    cluster: Cluster
    catalog: Catalog
    histories: Histories

    async def advise(self, answer: Answer, incident: int) -> Answer:
        """Return this incident's answer with its steps prepared and in order."""
        verdict = answer.verdict
        if not any(step.operation for step in verdict.steps):
            return answer
        entry = self.catalog.index.by_path.get(verdict.entry or "")
        if entry and entry.identity != answer.identity:
            entry = None
        if verdict.entry and entry is None:
            # The catalog has just changed, and only the entry says what its steps' targets are.
            steps = _without_operations(verdict.steps)
        else:
            steps = await self._advise_steps(answer, entry)
        if entry:
            # This incident's own results must not reorder steps that people refer to by number.
            steps = with_records(steps, await self.histories.results(entry, but_for=incident))
        return replace(answer, verdict=replace(verdict, steps=steps))

    async def _advise_steps(self, answer: Answer, entry: Entry | None) -> tuple[Step, ...]:
        verdict = answer.verdict
        calls_for_action = verdict.verdict in (Call.ACTION_REQUIRED, Call.ACTION_SUGGESTED)
        if self.context.settings.actions.mode == "off" or not calls_for_action:
            return _without_operations(verdict.steps)
        advising = [self._advise_step(step, answer, entry) for step in verdict.steps]
        return tuple(await asyncio.gather(*advising))

    async def _advise_step(self, step: Step, answer: Answer, entry: Entry | None) -> Step:
        operation, observation = step.operation, answer.observation
        if operation is None:
            return step
        if observation.origin is Origin.FOREIGN:
            return replace(step, obstacle=f"the alert is from cluster {observation.cluster}")
        is_proved = answer.verdict.source is Source.RECALL
        # Where the cluster cannot be read, a person still gets as much as is known by then.
        with suppress(UnavailableError, TimeoutError):
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                try:
                    target = await targets.find_target(
                        self.cluster, operation, observation, entry, is_proved=is_proved
                    )
                    command = patches.command_for(operation, target)
                    step = replace(step, target=target, command=command)
                    item = await targets.read(self.cluster, target)
                    if item:
                        edit = await patches.edit_for(self.cluster, operation, item, observation.at)
                        step = replace(step, command=edit.command)
                except OperationRefusedError as error:
                    step = replace(step, command=None, obstacle=redact(str(error)))
        return step


def _without_operations(steps: Iterable[Step]) -> tuple[Step, ...]:
    return tuple(replace(step, operation=None) for step in steps)
