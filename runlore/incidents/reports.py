"""An incident as people and programs are shown it.

The API, the commands, the console, chat and the webhook all start from a `Report`. Its JSON is
public: the verdict's fields stand beside the incident's, and are never renamed or removed.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    SerializerFunctionWrapHandler,
    field_serializer,
    model_serializer,
    model_validator,
)
from sqlalchemy import Connection

from runlore.alerts.model import SEVERITIES, Alert
from runlore.alerts.subjects import subject_of
from runlore.alerts.targets import identifying_labels, selector, with_target
from runlore.db.schema import from_json, proposals
from runlore.evidence.changes import Change
from runlore.evidence.model import Signal
from runlore.incidents import answers, episodes, ledger
from runlore.incidents import store as incidents
from runlore.incidents.answers import TracedEntry
from runlore.incidents.ledger import EventType, LedgerEvent, live_votes, voted_down
from runlore.incidents.model import Ending, Incident, resource_in
from runlore.incidents.store import Filter
from runlore.util.errors import InputError
from runlore.util.time import format_time
from runlore.verdict import Call, Source, Verdict

_LISTED_EPISODES = 100
_LISTED_CHANGES = 20
_INCIDENT_NAME = re.compile(r"(?i)(?:INC-?)?([0-9]{1,15})")

_proposal = proposals.c
_STATE = sa.case((_proposal.state.in_(("merged", "closed")), _proposal.state), else_="open")
_PROPOSALS = (
    sa.select(_proposal.incident_id, _proposal.review, _STATE)
    .where(_proposal.incident_id.in_(sa.bindparam("incidents", expanding=True)))
    .where(_proposal.review.is_not(None), _proposal.origin != "retirement")
    .order_by(_proposal.id)
)

Time = Annotated[datetime, PlainSerializer(format_time)]
FiringOrResolved = Literal["firing", "resolved"]


class UnknownIncidentError(InputError):
    """There is no incident of that name, or no longer."""


@dataclass(frozen=True, slots=True)
class ProposalLink:
    """Where a person finds a proposal."""

    path: str
    branch: str | None
    url: str | None


@dataclass(frozen=True, slots=True)
class Votes:
    """Who has a standing vote on the current answer."""

    up: tuple[str, ...] = ()
    down: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ListedEpisode:
    """One of the incident's alerts."""

    alertname: str
    object: str = ""
    status: FiringOrResolved = "firing"
    starts_at: Time | None = None


class Report(BaseModel):
    """An incident with its current verdict."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    incident: str
    status: FiringOrResolved
    resource: str
    target: Mapping[str, str] = {}
    firing_on: tuple[str, ...] = ()
    alerts: int
    # While it waits for its first verdict, this is an inconclusive one that says so.
    verdict: Verdict
    is_waiting: bool = Field(default=False, exclude=True)
    # The verdict's number, which votes refer to.
    answer: int | None = None
    # The triage that stands in while a model works.
    preliminary: Verdict | None = None
    cluster: str | None = None
    severity: str
    started_at: Time
    resolved_at: Time | None = None
    ended_by: Ending | None = None
    why_closed: str | None = None
    relapses: int = 0
    # Who has said that they are on it, since it last began to fire.
    acknowledged_by: str | None = None
    votes: Votes = Votes()
    # The answers that a 👎 stands against.
    contested: tuple[int, ...] = ()
    proposal: ProposalLink | None = None
    # `open`, `merged` or `closed`.
    proposal_state: str | None = None
    episodes: tuple[ListedEpisode, ...] = ()

    @property
    def shown_verdict(self) -> Verdict:
        """The verdict, or the triage that stands in for it."""
        return self.preliminary if self.is_waiting and self.preliminary else self.verdict

    @model_serializer(mode="wrap")
    def _flatten(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        flat: dict[str, Any] = {}
        for name, value in serialize(self).items():
            flat |= value if name == "verdict" else {name: value}
        if self.is_waiting:
            flat["source"] = None
        return flat

    @model_validator(mode="before")
    @classmethod
    def _unflatten(cls, data: Any) -> Any:
        """Read the JSON back, as it waits in the outbox."""
        if not isinstance(data, dict) or "source" not in data:
            return data
        verdict = data | {"source": data["source"] or Source.TRIAGE}
        return data | {"verdict": verdict, "is_waiting": data["source"] is None}


class DetailedReport(Report):
    """A report with what lies behind the verdict, and all that has happened since."""

    signals: tuple[Signal, ...]
    trace: tuple[TracedEntry, ...]
    change_history: tuple[Change, ...]
    history: tuple[LedgerEvent, ...]

    @field_serializer("signals")
    def _public_signals(self, signals: tuple[Signal, ...]) -> list[dict[str, str]]:
        names = ("kind", "object", "owner", "reason", "text", "weight", "relation", "evidence")
        return [{name: str(getattr(signal, name)) for name in names} for signal in signals]

    @field_serializer("history")
    def _public_history(self, history: tuple[LedgerEvent, ...]) -> list[dict[str, Any]]:
        return [
            {
                "at": format_time(e.at),
                "what": e.what,
                "answer": e.answer,
                "actor": e.actor,
                **e.data,
            }
            for e in history
        ]


def label(incident: int) -> str:
    """Return the name by which people know an incident, such as `INC-12`."""
    return f"INC-{incident}"


def find(connection: Connection, name: str) -> Incident:
    """Return the incident that a person has named, or raise UnknownIncidentError."""
    match = _INCIDENT_NAME.fullmatch(name.strip())
    if match:
        number = int(match[1])
        incident = incidents.find(connection, number)
        if incident:
            return incident
        if ledger.of_incidents(connection, [number]):
            raise UnknownIncidentError(
                f"{label(number)} was older than database.retention and has been pruned; "
                "it still counts in `runlore kb trust`"
            )
    raise UnknownIncidentError(f"there is no incident {name[:40]}; `runlore incidents` lists them")


def page(
    connection: Connection, limit: int, offset: int = 0, only: Filter | None = None
) -> tuple[list[Report], int]:
    """Return a page of the newest incidents, and how many there are in all."""
    listed, total = incidents.newest(connection, limit, offset, only)
    return _reports(connection, listed), total


def one(connection: Connection, number: int, most_episodes: int = _LISTED_EPISODES) -> Report:
    """Return the report of an incident, or of the parent that it has joined."""
    return of(connection, [number], most_episodes)[0]


def of(
    connection: Connection, numbers: Sequence[int], most_episodes: int = _LISTED_EPISODES
) -> list[Report]:
    """Return the reports of these incidents. Several that have joined one parent give one."""
    found = [incidents.get(connection, number) for number in numbers]
    distinct = {incident.id: incident for incident in found}
    return _reports(connection, list(distinct.values()), most_episodes)


def detailed(connection: Connection, name: str) -> DetailedReport:
    """Return an incident's report with its signals, its recall trace and its ledger events."""
    incident = find(connection, name)
    answer = answers.get(connection, incident.answer_id) if incident.answer_id else None
    changes = answers.changes_of(connection, incident.subject.resource, _LISTED_CHANGES)
    return DetailedReport(
        **dict(one(connection, incident.id)),
        signals=tuple(answer.observation.all_signals) if answer else (),
        trace=answer.trace if answer else (),
        change_history=tuple(replace(change, diff="", evidence="") for change in changes),
        history=tuple(ledger.of_incidents(connection, [incident.id])),
    )


def proposal_links(connection: Connection, numbers: Sequence[int]) -> dict[int, ProposalLink]:
    """Return the latest proposal that came of each incident. An entry's retirement is none."""
    return {number: link for number, (link, _) in _latest_proposals(connection, numbers).items()}


def _latest_proposals(
    connection: Connection, numbers: Sequence[int]
) -> dict[int, tuple[ProposalLink, str]]:
    """Return each incident's latest proposal with its state. One that is sent again is open."""
    rows = connection.execute(_PROPOSALS, {"incidents": list(numbers)})
    return {number: (from_json(ProposalLink, link), state) for number, link, state in rows}


def _reports(
    connection: Connection, listed: Sequence[Incident], most_episodes: int = _LISTED_EPISODES
) -> list[Report]:
    numbers = [incident.id for incident in listed]
    verdicts = answers.verdicts(connection, [i.answer_id for i in listed if i.answer_id])
    counts = episodes.counts(connection, numbers)
    proposed = _latest_proposals(connection, numbers)
    histories = defaultdict(list)
    for event in ledger.of_incidents(connection, numbers):
        histories[event.incident].append(event)
    reports = []
    for incident in listed:
        alerts = episodes.alerts_of(connection, incident.id, most_episodes)
        history = histories[incident.id]
        proposal, proposal_state = proposed.get(incident.id, (None, None))
        alert_count, subject_count = counts[incident.id]
        resource, merged = incident.resource, []
        if subject_count > 1:  # it is about what they all trace to
            resource = resource_in(incident.root_key or incident.group_key)
            merged = episodes.keys(connection, incident.id, only_firing=not incident.resolved_at)
        verdict = verdicts.get(incident.answer_id or 0)
        if verdict:
            verdict = _without_own_recurrence(verdict, incident.answer_id, history)
        report = Report(
            incident=label(incident.id),
            status="resolved" if incident.resolved_at else "firing",
            resource=resource,
            target=incident.target,
            firing_on=(*map(resource_in, merged), *_parts_that_differ(alerts)),
            alerts=alert_count,
            verdict=verdict or _waiting_verdict(incident, alerts[0]),
            is_waiting=verdict is None,
            answer=incident.answer_id,
            preliminary=incident.preliminary,
            cluster=incident.cluster or None,
            severity=SEVERITIES[incident.priority],
            started_at=incident.started_at,
            resolved_at=incident.resolved_at,
            ended_by=incident.ended_by,
            why_closed=_why_closed(incident, history),
            relapses=incident.relapses,
            acknowledged_by=_acknowledged_by(history),
            votes=_votes_on(incident.answer_id, history),
            contested=tuple(sorted(voted_down(history))),
            proposal=proposal,
            proposal_state=proposal_state,
            episodes=tuple(map(_listed, alerts)),
        )
        reports.append(report)
    return reports


def _waiting_verdict(incident: Incident, alert: Alert) -> Verdict:
    title = f"{alert.name or 'An alert'} is waiting for a verdict"
    return Verdict(Source.TRIAGE, Call.INCONCLUSIVE, 0.0, with_target(title, incident.target))


def _without_own_recurrence(
    verdict: Verdict, answer: int | None, history: Sequence[LedgerEvent]
) -> Verdict:
    """Take the incident itself out of the times that its entry was seen before.

    The stored count includes it if it had taught the entry, or been answered by it, earlier on.
    """
    record = verdict.track_record
    if record is None or not record.recurrences:
        return verdict
    earlier: set[str | None] = set()
    for event in history:
        is_this_answer = event.what is EventType.ANSWERED and event.answer == answer
        if is_this_answer and event.identity and event.identity in earlier:
            others = replace(record, recurrences=record.recurrences - 1)
            return replace(verdict, track_record=others)
        earlier.add(event.identity)
    return verdict


def _why_closed(incident: Incident, history: Sequence[LedgerEvent]) -> str | None:
    if incident.ended_by in (None, Ending.RESOLVE):
        return None
    reasons = [event.data["reason"] for event in history if event.what is EventType.CLOSED]
    return reasons[-1] if reasons else None


def _acknowledged_by(history: Sequence[LedgerEvent]) -> str | None:
    turns = (EventType.ACKNOWLEDGED, EventType.RELAPSED)
    actors = [event.actor for event in history if event.what in turns]
    return actors[-1] if actors else None


def _votes_on(answer: int | None, history: Sequence[LedgerEvent]) -> Votes:
    cast = {person: vote for (person, on), vote in live_votes(history).items() if on == answer}
    return Votes(
        up=tuple(sorted(person for person, vote in cast.items() if vote > 0)),
        down=tuple(sorted(person for person, vote in cast.items() if vote < 0)),
    )


def _listed(alert: Alert) -> ListedEpisode:
    status: FiringOrResolved = "firing" if alert.firing else "resolved"
    return ListedEpisode(alert.name, str(subject_of(alert)), status, alert.starts_at)


def _parts_that_differ(alerts: Sequence[Alert]) -> list[str]:
    """Name each target of a rule that fires on several parts of one subject."""
    firing = [alert for alert in alerts if alert.firing]
    by_rule: dict[str, dict[str, None]] = defaultdict(dict)
    for alert in firing or alerts:
        by_rule[alert.name][selector(identifying_labels(alert))] = None
    return [name + part for name, parts in by_rule.items() if len(parts) > 1 for part in parts]
