"""Stores each verdict that was given, with its evidence, and loads an incident with its answers."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy import Connection

from runlore.alerts.model import PERSON, Alert
from runlore.db.schema import answers, changes, from_json, to_json
from runlore.evidence.changes import Change
from runlore.evidence.model import Observation
from runlore.incidents import episodes, ledger
from runlore.incidents import store as incidents
from runlore.incidents.ledger import live_votes, voted_down
from runlore.incidents.model import Incident
from runlore.verdict import Verdict

_c, _change = answers.c, changes.c
_INSERT = answers.insert().returning(_c.id)
_VERDICTS = sa.select(_c.id, _c.verdict).where(_c.id.in_(sa.bindparam("answers", expanding=True)))
_KEYS_OF_CHANGES = sa.select(_change.key).where(_change.incident_id == sa.bindparam("incident"))

# The alerts of one incident repeat each other, so this many show all that they have to say.
_MAX_ALERTS = 200


@dataclass(frozen=True, slots=True)
class TracedCheck:
    """One condition of an entry, against the evidence."""

    condition: str
    held: bool
    evidence: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class TracedEntry:
    """An entry that recall tried. `why_not` is None if it was proved."""

    entry: str
    checks: tuple[TracedCheck, ...]
    why_not: str | None


@dataclass(frozen=True, slots=True)
class Answer:
    """A verdict with what it rests on."""

    verdict: Verdict
    observation: Observation
    # The identity of the entry that was served.
    identity: str | None = None
    trace: tuple[TracedEntry, ...] = ()


def add(connection: sa.Connection, incident: int, answer: Answer, now: datetime) -> int:
    """Store an answer, and return its number."""
    row = to_json(answer) | {"incident_id": incident, "at": now}
    number: int = connection.execute(_INSERT, row).scalar_one()
    return number


def refresh(connection: sa.Connection, number: int, answer: Answer) -> None:
    """Replace an answer with the same answer on newer evidence. Votes on it stand."""
    connection.execute(answers.update().where(_c.id == number).values(to_json(answer)))


def get(connection: sa.Connection, number: int) -> Answer:
    """Return an answer with its evidence."""
    row = connection.execute(answers.select().where(_c.id == number)).one()
    return from_json(Answer, dict(row._mapping))


def numbers_of(connection: sa.Connection, incident: int) -> list[int]:
    """Return the numbers of an incident's answers, oldest first."""
    return list(
        connection.scalars(sa.select(_c.id).where(_c.incident_id == incident).order_by(_c.id))
    )


def verdict(connection: sa.Connection, number: int) -> Verdict:
    """Return an answer's verdict, without reading its evidence."""
    return verdicts(connection, [number])[number]


def verdicts(connection: sa.Connection, numbers: Collection[int]) -> dict[int, Verdict]:
    """Return the verdicts of these answers, by number."""
    rows = connection.execute(_VERDICTS, {"answers": list(numbers)})
    return {number: from_json(Verdict, verdict) for number, verdict in rows}


def add_changes(connection: sa.Connection, incident: int, seen: Iterable[Change]) -> None:
    """Store the changes that an incident has shown, each once."""
    known = set(connection.scalars(_KEYS_OF_CHANGES, {"incident": incident}))
    for change in seen:
        key = hashlib.sha256(f"{change.resource} {change.summary}".encode()).hexdigest()[:32]
        if key not in known:
            known.add(key)
            row = {"incident_id": incident, "key": key, "resource": change.resource}
            connection.execute(changes.insert(), row | {"at": change.at, "change": to_json(change)})


def changes_of(connection: sa.Connection, resource: str, limit: int) -> list[Change]:
    """Return the changes that any incident has shown on a resource, the newest first."""
    latest = (
        sa.select(sa.func.max(_change.id)).where(_change.resource == resource).group_by(_change.key)
    )
    newest = (_change.at.desc().nulls_last(), _change.id)
    query = sa.select(_change.change).where(_change.id.in_(latest)).order_by(*newest).limit(limit)
    return [from_json(Change, change) for change in connection.scalars(query)]


@dataclass(frozen=True, slots=True)
class Case:
    """An incident with its alerts, and with what has been said about it."""

    incident: Incident
    alerts: tuple[Alert, ...]
    current: Answer | None
    # Answers with a 👎 that stands, by number, and whether the current one has more 👍 than 👎.
    contested: dict[int, Answer]
    is_upvoted: bool

    @property
    def is_contested(self) -> bool:
        """Whether a 👎 stands against the current answer."""
        return self.incident.answer_id in self.contested

    @property
    def contested_identities(self) -> set[str]:
        """The entries that must not be served for this incident again."""
        return {answer.identity for answer in self.contested.values() if answer.identity}

    @property
    def rejected_causes(self) -> list[str]:
        """The first cause of each answer that has been voted down."""
        rejected = [answer.verdict for answer in self.contested.values()]
        return [verdict.causes[0].summary for verdict in rejected if verdict.causes]


def load_case(connection: Connection, number: int) -> Case:
    """Read an incident as the jobs that answer it need it."""
    incident = incidents.get(connection, number)
    alerts = episodes.alerts_of(connection, incident.id, _MAX_ALERTS)
    # The first tells the cluster and the route, and a question has neither.
    alerts.sort(key=lambda alert: alert.trigger == PERSON)
    history = ledger.of_incidents(connection, [incident.id])
    votes, downvoted = live_votes(history), sorted(voted_down(history))
    return Case(
        incident=incident,
        alerts=tuple([alert for alert in alerts if alert.firing] or alerts),
        current=get(connection, incident.answer_id) if incident.answer_id else None,
        contested={answer: get(connection, answer) for answer in downvoted},
        is_upvoted=sum(v for (_, answer), v in votes.items() if answer == incident.answer_id) > 0,
    )
