"""Orders an entry's steps by how often each one's operation has worked or failed.

The counts come from the ledger (`feedback/history.py`). They move no trust: the resolve that
follows a fix is already the incident's one observation.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from runlore.actions.model import Stage
from runlore.kube.operations import StepRecord, Verb
from runlore.verdict import Step


def with_records(steps: Sequence[Step], counts: Counter[tuple[str, str]]) -> tuple[Step, ...]:
    """Return an entry's steps, each with its record, best first.

    `counts` has the number of incidents for each pair of an operation and a result. What has worked
    most goes first, and what has failed goes last. The rest stays as written.
    """
    # A suspend prepares for the step after it, so the two move as one group.
    groups: list[list[Step]] = []
    follows_suspend = False
    for step in steps:
        worked = counts[str(step.operation), Stage.WORKED]
        failed = counts[str(step.operation), Stage.FAILED]
        record = StepRecord(worked, failed) if worked or failed else None
        if not follows_suspend:
            groups.append([])
        groups[-1].append(replace(step, record=record))
        follows_suspend = step.operation is not None and step.operation.verb is Verb.SUSPEND
    groups.sort(key=_net_failures)
    return tuple(step for group in groups for step in group)


def _net_failures(steps: Iterable[Step]) -> int:
    return sum(step.record.failed - step.record.worked for step in steps if step.record)
