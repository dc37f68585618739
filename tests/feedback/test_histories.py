"""What is kept of each entry's history always equals a replay of the whole ledger."""

import random
from collections import Counter
from datetime import timedelta

import pytest
import sqlalchemy as sa

from runlore.db import schema
from runlore.feedback import histories
from runlore.feedback.histories import SAVE_AFTER_INCIDENTS, Histories
from runlore.feedback.history import summarise
from runlore.feedback.trust import Outcome
from runlore.incidents import ledger
from runlore.incidents.ledger import EventType, LedgerEvent
from tests.feedback.replay import events_of, replay
from tests.support.replicas import on_both
from tests.support.world import T0

WEIGHTS = {"answered": 8, "delivered": 5, "resolved": 4, "voted": 6, "overdue": 3, "judged": 2}
WEIGHTS |= dict.fromkeys(("relapsed", "reopened", "another_fault", "reconfirmed", "learned"), 1)


def any_event(rng, entries, step):
    """Mostly on a recent incident, and now and then on any."""
    newest, at = 1 + step // 6, T0 + timedelta(minutes=step, microseconds=rng.randrange(10**6))
    incident = rng.randint(1 if rng.random() < 0.2 else max(1, newest - 2), newest)
    (what,) = rng.choices([*WEIGHTS], [*WEIGHTS.values()])
    entry = rng.choice(entries)
    identity = rng.choice([entry.identity, entry.identity, entry.fault_identity, None])
    revision = rng.choice([entry.revision, f"from step {step // 100}"])
    start = at - timedelta(minutes=rng.randrange(30))
    data = {
        "answered": {"entry": entry.path, "revision": revision, "seen_at": at.isoformat()},
        "resolved": {"started_at": start.isoformat(), "ended_at": at.isoformat()},
        "voted": {"vote": rng.choice([1, -1, -1, -1, 0])},
        "judged": {"operation": "restart", "result": rng.choice(["worked", "failed", "done"])},
    }.get(what, {})
    if what not in ("answered", "judged", "reconfirmed", "learned"):
        identity = None
    return LedgerEvent(EventType(what), at, incident, incident, identity, rng.choice("ab"), data)


def append_all(connection, events):
    for event in events:
        ledger.append(connection, event)


def keep_only(connection, lines):
    """As a restore does: the numbers of the lost lines are given out again."""
    last = connection.scalars(sa.select(schema.ledger.c.id).order_by("id")).all()[lines - 1]
    connection.execute(schema.ledger.delete().where(schema.ledger.c.id > last))
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"UPDATE sqlite_sequence SET seq = {last} WHERE name = 'ledger'")
    else:
        connection.exec_driver_sql(f"SELECT setval('ledger_id_seq', {last})")


def results_in(events, identity):
    by_incident = {}
    for line, event in enumerate(events):
        by_incident.setdefault(event.incident, {})[line] = event
    return Counter(r for lines in by_incident.values() for r in summarise(identity, lines).results)


@on_both
async def test_every_replica_agrees_with_a_replay_through_restarts_and_restores(lore, monkeypatch):
    monkeypatch.setattr(histories, "SAVE_AFTER_INCIDENTS", 7)
    lore.write("prod.md", clusters=["prod"])
    lore.write("staging.md", clusters=["staging"])
    lore.write("other.md", resource="shop/other")
    rng, written, outcomes = random.Random(20), [], set()
    async with lore.open() as first, lore.open() as second:
        entries, database = first.memory.catalog.index.entries, first.context.database
        replicas = [first.memory.histories, second.memory.histories]
        for _ in range(120):
            if written and rng.random() < 0.1:
                del written[max(1, len(written) - rng.randrange(15)) :]
                await database.write(keep_only, len(written))
            if rng.random() < 0.2:
                replicas[1] = Histories(second.context, second.memory.catalog)
            events = [any_event(rng, entries, len(written)) for _ in range(rng.randrange(14))]
            await database.write(append_all, events)
            written += events
            replica, asked = rng.choice(replicas), rng.sample(entries, 2)
            trusts = await replica.trusts(asked)
            for entry in asked:
                assert trusts[entry.identity] == replay(entry, entries, written)
                results = results_in(events_of(entry, entries, written), entry.identity)
                assert await replica.results(entry, but_for=0) == results
                outcomes |= {move.outcome for move in trusts[entry.identity].moves}
    assert outcomes == set(Outcome) - {Outcome.PROVISIONAL}


@pytest.mark.parametrize(("code", "is_read_again"), [(None, False), ("another version", True)])
async def test_a_new_process_reads_only_new_incidents_unless_its_code_differs(
    lore, monkeypatch, code, is_read_again
):
    def serving(number):
        data = {"revision": "r", "seen_at": T0.isoformat()}
        return LedgerEvent(EventType.ANSWERED, T0, number, number, entry.identity, data=data)

    lore.write()
    last, read = SAVE_AFTER_INCIDENTS + 1, []
    async with lore.open() as pipeline:
        (entry,) = pipeline.memory.catalog.index.entries
        await pipeline.context.database.write(append_all, [*map(serving, range(1, last))])
        await pipeline.memory.trusts([entry])
        await pipeline.context.database.write(append_all, [serving(last)])
    monkeypatch.setattr(histories, "summarise", lambda *args: read.append(1) or summarise(*args))
    if code:
        monkeypatch.setattr(histories, "code_digest", lambda: code)
    assert (await lore.trust()).record.recurrences == last
    assert len(read) == (last if is_read_again else 1)
