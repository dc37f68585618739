"""The short cut for routine alerts leaves what admitting them one by one leaves."""

import random
from datetime import timedelta

import sqlalchemy as sa

from runlore.alerts.model import Alert
from runlore.db import schema
from runlore.incidents import routine
from runlore.incidents.admission import Admission
from runlore.incidents.model import ReceivedAlert
from runlore.kube.refs import Ref
from tests.support.replicas import on_both
from tests.support.world import T0


def received(workload, pod, start, now, severity="warning", **parts):
    labels = {"alertname": "Crashing", "namespace": "shop", "severity": severity}
    alert = Alert("alertmanager", f"{workload}-{pod}", labels, starts_at=start, **parts)
    return ReceivedAlert(alert, Ref("Deployment", f"web-{workload}", "shop"), {}, now)


def any_alert(rng, now, earlier):
    """A new alert, or one from before: repeated, resolved, or started again."""
    start, luck = now - timedelta(minutes=rng.choice([0, 1, 2, 20, 45, 200])), rng.random()
    severity = rng.choices(["warning", "critical", "info"], [12, 1, 2])[0]
    if luck < 0.5 or not earlier:
        earlier.append((rng.randrange(5), len(earlier), start))
        return received(*earlier[-1], now, severity)
    workload, pod, first_start = rng.choice(earlier[-25:])
    if luck < 0.6:
        return received(workload, pod, first_start, now, firing=False, ends_at=now)
    heard = now - timedelta(minutes=rng.choice([0, 0, 30]))
    return received(workload, pod, start if luck < 0.7 else first_start, heard, severity)


def everything(connection):
    """The numbers of episodes, jobs and lines differ with the order among groups."""
    tables = (schema.incidents, schema.episodes, schema.jobs, schema.ledger)
    rows = [row for table in tables for row in connection.execute(table.select())]
    return sorted(repr(row if "status" in row._fields else row[1:]) for row in rows)


def both_ways(connection, context, batch):
    """Admit the batch one by one and undo that, then admit it as intake does."""
    admission, before = Admission(connection, context), connection.begin_nested()
    last = connection.scalar(sa.select(sa.func.max(schema.incidents.c.id))) or 0
    one_by_one = [*map(admission.admit, batch)], everything(connection)
    before.rollback()
    if connection.dialect.name == "postgresql":  # whose sequences do not roll back
        connection.exec_driver_sql(f"SELECT setval('incidents_id_seq', {last + 1}, false)")
    return one_by_one, (routine.admit_in_order(admission, batch), everything(connection))


@on_both
async def test_any_batch_is_admitted_as_it_would_be_one_by_one(lore):
    lore.config["triggers.incidents.ignore.severity"] = ["info"]
    rng, earlier = random.Random(5), []
    async with lore.open() as pipeline:
        context = pipeline.context
        for _ in range(25):
            lore.now += timedelta(minutes=rng.choice([0, 1, 5, 40]))
            batch = [any_alert(rng, lore.now, earlier) for _ in range(rng.randint(2, 14))]
            expected, found = await context.database.write(both_ways, context, batch)
            assert found == expected
            # As a diagnosis, or the clock, would have it.
            change = rng.choice(
                [
                    schema.jobs.delete(),
                    schema.jobs.update().values(due_at=lore.now + timedelta(hours=1)),
                    schema.jobs.update().values(claim="taken"),
                    schema.jobs.update().values(attempts=0),
                ]
            )
            await context.database.write(sa.Connection.execute, change)


async def test_a_storms_payload_takes_no_more_statements_than_a_small_one(lore):
    def statements(connection, pods, workloads):
        batch = [received(n, pod, T0, T0) for pod in pods for n in range(workloads)]
        executed = []
        sa.event.listen(connection, "before_cursor_execute", lambda *_: executed.append(1))
        routine.admit_in_order(Admission(connection, pipeline.context), batch)
        return len(executed)

    async with lore.open() as pipeline:
        write = pipeline.context.database.write
        await write(statements, [0], 30)
        assert await write(statements, [0, 1], 2) == await write(statements, [0, 2, 3], 30) < 9
