"""Makes an answer the incident's own: stores it, enters it in the ledger and sends it."""

from datetime import datetime

import structlog
from sqlalchemy import Connection

from runlore.domain.alerts import CRITICAL
from runlore.domain.ledger import Fact, Happening
from runlore.domain.verdict import Source
from runlore.pipeline.context import Context
from runlore.pipeline.notices import announce, refresh
from runlore.pipeline.offering import offer_steps
from runlore.pipeline.reports import label
from runlore.store import answers, changes, incidents, jobs, ledger
from runlore.store.answers import Answer
from runlore.store.incidents import Incident
from runlore.store.jobs import Work

log = structlog.get_logger()


def publish(
    connection: Connection, context: Context, number: int, answer: Answer, revision: str = ""
) -> None:
    """`revision` is that of the entry which the answer serves."""
    now, verdict = context.clock(), answer.verdict
    incident = incidents.get(connection, number)
    answer_id = answers.add(connection, incident.id, answer, now)
    incidents.update(connection, incident.id, answer_id=answer_id, preliminary=None)
    changes.add(connection, incident.id, verdict.changes)
    data: dict[str, object] = {
        "source": verdict.source,
        "entry": verdict.entry,
        "revision": revision,
    }
    data["seen_at"] = answer.observation.at.isoformat()
    data["tokens"] = verdict.usage.input_tokens + verdict.usage.output_tokens
    data["cost_usd"] = verdict.usage.cost_usd
    ledger.append(
        connection,
        Fact(Happening.ANSWERED, now, incident.id, answer_id, answer.identity, data=data),
    )
    # Sparing people an alert that clears by itself is what the debounce is for.
    if incident.answer_id or not incident.resolved_at or incident.priority == CRITICAL:
        announce(connection, context, incident.id, "answered", answer_id)
    else:
        refresh(connection, context, incident.id)
    offer_steps(connection, context, incident.id)
    context.metrics.answers.labels(verdict.source).inc()
    if not incident.answer_id and (opened := _opened_at(connection, incident.id)):
        waited = max(0.0, (now - opened).total_seconds())
        context.metrics.verdict_latency.labels(verdict.source).observe(waited)
    if verdict.source is not Source.TRIAGE and not incident.resolved_at:
        set_deadline(connection, context, incident)
        context.metrics.outcomes_opened.labels("recall" if verdict.entry else "fresh").inc()
    log.info(
        "incident answered",
        incident=label(incident.id),
        source=str(verdict.source),
        entry=verdict.entry,
    )


def set_deadline(connection: Connection, context: Context, incident: Incident) -> None:
    deadline = context.clock() + context.settings.catalog.instant_recall.resolve_deadline
    jobs.cancel(connection, incident.id, Work.SETTLE)
    jobs.schedule(connection, incident.id, Work.SETTLE, incident.priority, deadline)


def _opened_at(connection: Connection, incident: int) -> datetime | None:
    facts = ledger.of_incidents(connection, [incident])
    return next((fact.at for fact in facts if fact.what is Happening.OPENED), None)
