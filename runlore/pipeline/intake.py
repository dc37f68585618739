"""The inbox: alerts are stored before they are acknowledged, and admitted afterwards."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby

from sqlalchemy import Connection

from runlore.domain.alerts import PAGERDUTY, STATE_TRIGGERS, Alert
from runlore.domain.pages import Page
from runlore.domain.ports import Locator
from runlore.domain.refs import Ref
from runlore.domain.subjects import labels_naming, subject_of
from runlore.pipeline.context import Bell, Context
from runlore.pipeline.grouping import admit
from runlore.pipeline.kinship import Arrival
from runlore.pipeline.policy import HEARTBEAT
from runlore.pipeline.routine import admit_routine
from runlore.pipeline.transitions import admit_page, admit_state
from runlore.store import episodes, health, inbox
from runlore.store.inbox import Parcel

# Their subjects are located together, with one read of each namespace. A sender may have to wait
# for their transaction, which at this many takes some 20 ms.
_PARCELS_AT_ONCE, _ALERTS_AT_ONCE = 20, 200
# Admitted one by one in a transaction: the least even while senders wait. After the most, what is
# left may have become routine.
_LEAST_PER_TURN, _MOST_PER_TURN = 3, 50
# Other alerts wait behind a page, so a slow cluster gives way to what its title shows.
_PAGE_SECONDS = 3

_ADMITTERS = dict.fromkeys(STATE_TRIGGERS, admit_state) | {PAGERDUTY: admit_page}

# By their row in the inbox.
Batch = dict[int, list[Arrival]]


class Intake:
    def __init__(self, context: Context, locator: Locator) -> None:
        self._context = context
        self._locator = locator
        # Rung for what this process accepts. Only admission has any use for that news.
        self.bell = Bell()
        self._waiting: list[Sequence[Alert]] = []
        self._next_commit: asyncio.Task[None] | None = None
        self._committing = asyncio.Lock()

    async def accept(self, alerts: Sequence[Alert]) -> None:
        """Returns once they are on disk. Requests that arrive during a commit share the next."""
        if not alerts:
            return
        self._waiting.append(alerts)
        if self._next_commit is None:
            self._next_commit = asyncio.create_task(self._commit_waiting())
        await asyncio.shield(self._next_commit)
        self._context.metrics.alerts_received.inc(len(alerts))
        self._context.precedence.note(alerts)

    async def admit_waiting(self) -> bool:
        """Whether there was anything to admit."""
        context, precedence = self._context, self._context.precedence
        precedence.forget_alerts()
        parcels = await context.database.read(
            inbox.peek, _PARCELS_AT_ONCE, _ALERTS_AT_ONCE, precedence.mildest_to_start
        )
        if parcels:
            precedence.note(parcels[0].alerts)
            batch = await self._arrivals(parcels)
            while batch:
                await precedence.give_way()
                batch = await context.commit(self._admit_some, batch)
            await precedence.give_way()
        return bool(parcels)

    async def admit_now(self, alerts: Sequence[Alert]) -> list[int]:
        """For a caller that waits for the verdicts: the incidents that the alerts are part of."""
        self._context.metrics.alerts_received.inc(len(alerts))
        (arrivals,) = (await self._arrivals([Parcel(0, self._context.clock(), [*alerts])])).values()
        return await self._context.commit(self._admit, arrivals)

    async def firing(self, trigger: str) -> list[Alert]:
        """What this trigger has raised and not yet resolved."""
        found = await self._context.database.read(episodes.firing_from, trigger)
        return [alert for _, alert in found]

    async def _commit_waiting(self) -> None:
        async with self._committing:
            payloads, self._waiting, self._next_commit = self._waiting, [], None
            await self._context.database.write(inbox.add, payloads, self._context.clock())
            self.bell.ring()

    async def _place_pages(self, alerts: Sequence[Alert]) -> list[Alert]:
        return [await self._place(a) if a.trigger == PAGERDUTY else a for a in alerts]

    async def _place(self, alert: Alert) -> Alert:
        """A page has no labels, so it is given those of the object that its words name."""
        page = Page.of(alert)
        clues = (*page.clues, *page.plain_words)
        found: Sequence[Ref | None] = ()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PAGE_SECONDS):
                found = await asyncio.gather(*map(self._locator.named_in, clues))
        about = page.subject_among(found[: len(page.clues)], found[len(page.clues) :])
        return replace(alert, labels={**alert.labels, **labels_naming(about)}) if about else alert

    async def _arrivals(self, parcels: Sequence[Parcel]) -> Batch:
        placed = await asyncio.gather(*(self._place_pages(p.alerts) for p in parcels))
        labelled = [[(alert, subject_of(alert)) for alert in alerts] for alerts in placed]
        owners = await self._locator.owners([*{ref for part in labelled for _, ref in part}])
        return {
            parcel.id: _in_order([(alert, owners[ref]) for alert, ref in part], parcel.received_at)
            for parcel, part in zip(parcels, labelled, strict=True)
        }

    def _admit_some(self, connection: Connection, batch: Batch) -> Batch:
        """Stops early for a sender that waits to write. Returns what it has put back."""
        ours = [a for row, part in batch.items() if inbox.remove(connection, row) for a in part]
        rest = admit_routine(connection, self._context, ours)
        for done, arrival in enumerate(rest):
            is_pressed = self._context.precedence.is_with_senders
            if done >= (_LEAST_PER_TURN if is_pressed else _MOST_PER_TURN):
                return _put_back(connection, rest[done:])
            self._admit(connection, [arrival])
            if arrival.alert.name == HEARTBEAT and arrival.alert.firing:
                health.note_heartbeat(connection, arrival.received)
        return {}

    def _admit(self, connection: Connection, arrivals: Sequence[Arrival]) -> list[int]:
        joined = [
            _ADMITTERS.get(arrival.alert.trigger, admit)(connection, self._context, arrival)
            for arrival in arrivals
        ]
        return [*dict.fromkeys(filter(None, joined))]


def _in_order(located: list[tuple[Alert, Ref]], received: datetime) -> list[Arrival]:
    """A payload lists its alerts by label; they are read in the order that they happened."""

    def when(arrival: Arrival) -> tuple[datetime, bool]:
        alert = arrival.alert
        return (alert.starts_at if alert.firing else alert.ends_at) or received, not alert.firing

    places = Counter(name for name, *_ in {(a.name, a.cluster, ref) for a, ref in located})
    return sorted((Arrival(a, ref, received, places[a.name] > 1) for a, ref in located), key=when)


def _put_back(connection: Connection, arrivals: Sequence[Arrival]) -> Batch:
    parts = [(at, [*part]) for at, part in groupby(arrivals, lambda arrival: arrival.received)]
    return {inbox.put_back(connection, [a.alert for a in part], at): part for at, part in parts}
