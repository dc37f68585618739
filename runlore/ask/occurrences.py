"""Reads stored incidents as occurrences: the small records from which a question is answered.

`history.py` then picks those that the question is about.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from runlore.alerts.subjects import subject_of
from runlore.ask.history import Occurrence
from runlore.catalog.search import Index
from runlore.incidents import answers, episodes, ledger, reports
from runlore.incidents import store as incidents
from runlore.incidents.ledger import EventType, LedgerEvent, voted_down
from runlore.incidents.model import Incident, resource_in
from runlore.incidents.reports import ProposalLink, label
from runlore.verdict import Verdict

# Years of most teams' incidents.
_MAX_INCIDENTS = 5000
# A verdict is a thousand times the size of its incident's row, so only this many are held at once.
_PAGE_SIZE = 500
# A parent's subjects are read from this many of its alerts.
_MAX_ALERTS = 200
# How many of the oldest incidents are checked for pruning. An incident under review outlives its
# retention, so the very first may still be there.
_OLDEST_CHECKED = 20


def read_latest(connection: Connection, index: Index) -> tuple[list[Occurrence], int]:
    """Return the latest incidents as occurrences, and how many incidents there are in all."""
    listed, total = incidents.newest(connection, _MAX_INCIDENTS, 0)
    occurrences = []
    for start in range(0, len(listed), _PAGE_SIZE):
        occurrences += _read_page(connection, listed[start : start + _PAGE_SIZE], index)
    return occurrences, total


def has_pruned(connection: Connection) -> bool:
    """Return whether the ledger tells of incidents that are no longer stored."""
    oldest = ledger.after(connection, 0, [EventType.OPENED], _OLDEST_CHECKED)
    return any(incidents.find(connection, number) is None for _, number in oldest)


def follow_joins(connection: Connection, numbers: frozenset[int]) -> frozenset[int]:
    """Return these incidents' numbers, with its parent's for each that has joined a parent."""
    followed = set()
    for number in numbers:
        incident = incidents.find(connection, number)
        followed.add(incident.id if incident else number)
    return frozenset(followed)


def _read_page(connection: Connection, page: Sequence[Incident], index: Index) -> list[Occurrence]:
    numbers = [incident.id for incident in page]
    events: dict[int, list[LedgerEvent]] = defaultdict(list)
    for event in ledger.of_incidents(connection, numbers):
        events[event.incident].append(event)
    proposals = reports.proposal_links(connection, numbers)
    joined = _joined_resources(connection, numbers)
    current_answers = [incident.answer_id for incident in page if incident.answer_id]
    verdicts = answers.verdicts(connection, current_answers)

    occurrences = []
    for incident in page:
        own_events = events[incident.id]
        verdict = verdicts.get(incident.answer_id) if incident.answer_id else None
        if verdict and incident.answer_id in voted_down(own_events):
            verdict = replace(verdict, causes=())
        identity = _explained_by(incident, own_events, proposals.get(incident.id), index)
        occurrences.append(_occurrence(incident, verdict, identity, joined.get(incident.id, ())))
    return occurrences


def _joined_resources(connection: Connection, numbers: list[int]) -> dict[int, tuple[str, ...]]:
    """Return the resources that alerted, for each incident that has more than one subject."""
    joined = {}
    for number, (_, subjects) in episodes.counts(connection, numbers).items():
        if subjects > 1:
            alerts = episodes.alerts_of(connection, number, _MAX_ALERTS)
            joined[number] = tuple(dict.fromkeys(subject_of(alert).resource for alert in alerts))
    return joined


def _explained_by(
    incident: Incident, events: Sequence[LedgerEvent], proposal: ProposalLink | None, index: Index
) -> str | None:
    """Return the identity of the entry that explains an incident, if one does.

    What was learned from it outweighs its answer, and an answer with a 👎 explains nothing.
    """
    named = [event for event in events if event.identity]
    learned = [event for event in named if event.what is EventType.LEARNED]
    served = [event for event in named if event.answer == incident.answer_id]
    if learned:
        identity, path = learned[-1].identity, proposal.path if proposal else None
    elif served and incident.answer_id not in voted_down(events):
        identity, path = served[-1].identity, served[-1].data.get("entry")
    else:
        return None
    # An entry whose signature was added or edited since has another identity, and the same path.
    entry = index.served_as(path, identity)
    return entry.identity if entry else identity


def _occurrence(
    incident: Incident, verdict: Verdict | None, identity: str | None, joined: tuple[str, ...]
) -> Occurrence:
    causes = verdict.causes if verdict else ()
    evidence = verdict.evidence if verdict else ()
    root = resource_in(incident.root_key) if joined and incident.root_key else ""
    return Occurrence(
        cite=label(incident.id),
        at=incident.started_at,
        has_hour=True,
        lasted=incident.time_to_resolve,
        resource=root or incident.resource,
        identity=identity,
        finding=causes[0].summary if causes else "",
        alerts=" ".join(piece.object for piece in evidence if piece.source == "alert"),
        number=incident.id,
        joined=(incident.subject.resource, *joined) if joined else (),
    )
