"""Adds up the ledger for the `runlore_ledger_*` metrics. docs/operate/monitoring.md explains them.

The figures come from the database, so they are the same whichever process wrote to it. The ledger
only grows, so after the first reading only the incidents that have new events are read again.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TypeVar

import sqlalchemy as sa

from runlore.db.schema import ledger
from runlore.feedback.histories import Histories
from runlore.feedback.tally import Tally, tally
from runlore.feedback.trust import Outcome
from runlore.incidents.ledger import EventType, LedgerEvent, of_incidents
from runlore.runtime.context import Context

# The totals cover the incidents that were first answered within this time.
_WINDOW = timedelta(days=30)
# Each read then takes some tens of milliseconds, and the pipeline's own reads get in between.
_INCIDENTS_PER_READ = 500

_c = ledger.c

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Totals:
    """The tallies of many incidents, added up."""

    # Numbers of incidents.
    answered: int
    recalled: int
    resolved: int
    outcomes: Counter[Outcome]
    votes: Counter[int]
    cost_usd: float
    # The mean of an investigation, and what recalls saved at that rate. Both are None if no
    # investigation was measured.
    investigation_tokens: float | None
    tokens_saved: float | None


class LedgerStats:
    """Keeps the figures in step with the ledger.

    Make one call at a time. One that fails leaves the next to do its work again.
    """

    def __init__(self, context: Context, histories: Histories) -> None:
        self._context = context
        self._histories = histories
        self._cursor: _Cursor | None = None
        self._tallies: dict[int, Tally] = {}

    async def figures(self) -> tuple[Totals, int]:
        """Return the totals of the window, and how many entries are withheld."""
        database = self._context.database
        window_start = self._context.clock() - _WINDOW
        changes = await database.read(_read_changes, self._cursor, window_start)
        if changes.starts_over:
            self._cursor = None
            self._tallies.clear()
        for incidents in _batches(changes.incidents, _INCIDENTS_PER_READ):
            events = await database.read(of_incidents, incidents)
            await asyncio.to_thread(self._update_tallies, events)
        self._cursor = changes.cursor
        totals = await asyncio.to_thread(self._totals_since, window_start)
        return totals, len(
            [trust for trust in await self._histories.all_trusts() if trust.withheld]
        )

    def _update_tallies(self, events: Iterable[LedgerEvent]) -> None:
        by_incident = defaultdict(list)
        for event in events:
            by_incident[event.incident].append(event)
        for incident, own in by_incident.items():
            counted = tally(own)
            if counted:
                self._tallies[incident] = counted

    def _totals_since(self, start: datetime) -> Totals:
        self._tallies = {
            incident: each for incident, each in self._tallies.items() if each.answered_at > start
        }
        return _add_up(self._tallies.values())


def _add_up(tallies: Collection[Tally]) -> Totals:
    mean = None
    saved = None
    measured = [tokens for each in tallies for tokens in each.investigation_tokens]
    if measured:
        mean = sum(measured) / len(measured)
        spent_on_recalls = [each.tokens for each in tallies if each.spared_investigation]
        saved = len(spent_on_recalls) * mean - sum(spent_on_recalls)
    return Totals(
        answered=len(tallies),
        recalled=len([each for each in tallies if each.outcomes]),
        resolved=len([each for each in tallies if each.is_resolved]),
        outcomes=Counter(outcome for each in tallies for outcome in each.outcomes),
        votes=Counter(vote for each in tallies for vote in each.votes),
        cost_usd=sum(each.cost_usd for each in tallies),
        investigation_tokens=mean,
        tokens_saved=saved,
    )


@dataclass(frozen=True, slots=True)
class _Cursor:
    """How far the ledger has been read."""

    last_id: int
    rows: int


@dataclass(frozen=True, slots=True)
class _Changes:
    """The incidents that must be read again, and the cursor for next time."""

    incidents: list[int]
    cursor: _Cursor
    # All that was read before is to be forgotten.
    starts_over: bool


def _read_changes(
    connection: sa.Connection, since: _Cursor | None, window_start: datetime
) -> _Changes:
    """Return the incidents with new events, or all of the window if the cursor does not fit."""
    last_id, rows = connection.execute(sa.select(sa.func.max(_c.id), sa.func.count())).one()
    cursor = _Cursor(last_id or 0, rows)
    if since:
        is_new = _c.id.between(since.last_id + 1, cursor.last_id)
        incidents = connection.scalars(sa.select(_c.incident).where(is_new)).all()
        # Otherwise a row was committed after one with a higher id, or a backup was restored.
        if since.rows + len(incidents) == rows:
            return _Changes(sorted(set(incidents)), cursor, starts_over=False)
    answered = sa.select(_c.incident).where(_c.what == EventType.ANSWERED, _c.at > window_start)
    return _Changes(sorted(set(connection.scalars(answered))), cursor, starts_over=True)


def _batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
