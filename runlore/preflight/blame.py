"""Records which deploys each incident was blamed on, which is the history that preflight rates by.

It follows the ledger. Whenever an incident gets an answer, a vote or a relapse, all its answers are
read again, and each deploy in their evidence is marked as its cause or as innocent.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, tzinfo

from sqlalchemy import Connection

from runlore.alerts.model import PERSON
from runlore.db import notes
from runlore.diagnosis.reassess import has_news, is_another_fault
from runlore.evidence.changes import RECENT, Change, Deploy
from runlore.evidence.model import Kind
from runlore.incidents import answers, jobs, ledger
from runlore.incidents.answers import Answer
from runlore.incidents.jobs import JobKind
from runlore.incidents.ledger import ENDS, EventType, LedgerEvent, live_votes
from runlore.incidents.reports import label
from runlore.preflight import store as preflight
from runlore.preflight.manifests import image
from runlore.preflight.recording import OWNER, REPORTED_WITHIN, change_for, rollout_id
from runlore.preflight.store import DeployRow
from runlore.util.time import parse_time
from runlore.verdict import Call, Source

# The keys of two notes: how far the ledger was read, and the incidents that await a diagnosis.
_CURSOR = "ledger-read-to"
_AWAITED = "looks-awaited"
# Few, since webhooks wait for the same lock, and each incident holds it for about 2.5 ms.
_BATCH = 3
_FROM_GITOPS = ("commit", "revision", "chart")

_NEVER = datetime.max.replace(tzinfo=UTC)

_Span = tuple[datetime, datetime]


def has_work(connection: Connection) -> bool:
    """Return whether `follow` has anything to do."""
    return bool(_unread(connection) or _diagnosed_again(connection))


def follow(connection: Connection, zone: tzinfo) -> None:
    """Mark the deploys of the next batch of incidents that have news. `zone` is the team's."""
    lines, due = _unread(connection), _diagnosed_again(connection)
    moved = list(dict.fromkeys(incident for _, incident in lines))
    for incident in dict.fromkeys((*moved, *due)):
        _mark_deploys(connection, incident, zone)
    # Diagnosing a relapse leaves no line in the ledger if the answer stands, so it is awaited.
    awaited = [n for n in notes.get(connection, OWNER, _AWAITED) or () if n not in due]
    waiting = jobs.with_job(connection, JobKind.DIAGNOSE, moved)
    awaited += [n for n in moved if n not in awaited and n in waiting]
    notes.put(connection, OWNER, _AWAITED, awaited or None)
    if lines:
        notes.put(connection, OWNER, _CURSOR, lines[-1][0])


def _unread(connection: Connection) -> list[tuple[int, int]]:
    """Return the next lines of the ledger, each as its number and its incident."""
    read_to = notes.get(connection, OWNER, _CURSOR) or 0
    kinds = (EventType.ANSWERED, EventType.VOTED, EventType.RELAPSED)
    return ledger.after(connection, read_to, kinds, _BATCH)


def _diagnosed_again(connection: Connection) -> list[int]:
    """Return the awaited incidents whose diagnosis has finished."""
    awaited = notes.get(connection, OWNER, _AWAITED) or []
    waiting = jobs.with_job(connection, JobKind.DIAGNOSE, awaited[:_BATCH]) if awaited else set()
    return [incident for incident in awaited[:_BATCH] if incident not in waiting]


def _mark_deploys(connection: Connection, incident: int, zone: tzinfo) -> None:
    """Mark each deploy in an incident's answers with the cause that it is blamed for, or None.

    For each fault, the last answer that saw a deploy as recent decides. Once an answer that blames
    it is voted down, later answers blame it only if they are voted up.
    """
    events = ledger.of_incidents(connection, [incident])
    votes = live_votes(events).items()
    down = {answer for (_, answer), vote in votes if vote == -1}
    up = {answer for (_, answer), vote in votes if vote == 1}
    keys: set[str] = set()
    marks: dict[str, str | None] = {}
    disputed: set[str] = set()
    # Blame from before a relapse with another fault, which later answers cannot lift.
    of_earlier_faults: dict[str, str | None] = {}
    read: dict[int, Answer] = {}
    before: Answer | None = None
    for number in answers.numbers_of(connection, incident):
        answer = answers.get(connection, number)
        read[number] = answer
        if before and is_another_fault(answer.observation, before.observation):
            of_earlier_faults |= {key: cause for key, cause in marks.items() if cause}
        before = answer
        # An answer that stands is stored anew with newer evidence, so what it said is kept here.
        note = f"answer-{number}"
        suspects = _record_suspects(connection, answer, _spans_known(answer, read, events), zone)
        suspects |= notes.get(connection, OWNER, note) or {}
        notes.put(connection, OWNER, note, suspects or None, incident)
        keys.update(suspects)
        for key, is_blamed in suspects.items():
            if is_blamed and number in down:
                disputed.add(key)
            stands = is_blamed and number not in down and (key not in disputed or number in up)
            marks[key] = answer.verdict.title if stands else None
            if _is_harmless(answer):
                del marks[key]
    marks |= of_earlier_faults
    name = label(incident)
    for row in preflight.among(connection, keys):
        others = {other: cause for other, cause in row.incidents.items() if other != name}
        own = {name: marks[row.change.id]} if row.change.id in marks else {}
        preflight.put(connection, replace(row, incidents=others | own))


def _spans_known(
    answer: Answer, so_far: dict[int, Answer], events: list[LedgerEvent]
) -> list[_Span]:
    """Return the time from each diagnosis that showed this answer's fault to the next resolve."""
    ends = [parse_time(event.data["ended_at"]) for event in events if event.what in ENDS]
    spans = []
    for event in events:
        earlier = so_far.get(event.answer or 0)
        if event.what is not EventType.ANSWERED or earlier is None:
            continue
        if _is_harmless(earlier) or has_news(answer.observation, earlier.observation):
            continue
        seen_at = parse_time(event.data["seen_at"])
        if seen_at:
            later_ends = (end for end in ends if end and end >= seen_at)
            spans.append((seen_at, min(later_ends, default=_NEVER)))
    return spans


def _record_suspects(
    connection: Connection, answer: Answer, known_during: list[_Span], zone: tzinfo
) -> dict[str, bool]:
    """Record the deploys in an answer's evidence. Return whether each recent one is blamed.

    One that went out while the fault was known is an attempt to fix it, and no suspect.
    """
    blamed = _blamed(answer)
    suspects: dict[str, bool] = {}
    for change in _deploys_in(answer):
        went_out = (change.at or answer.observation.onset).astimezone(zone)
        rows = sorted(_rows_for(connection, change, answer, went_out), key=lambda r: r.change.at)
        for row in rows:
            # Evidence has the time of the first of several commits, and CI may have been late.
            at = went_out if row is rows[0] or not row.is_applied else row.change.at
            key = row.change.id
            if not row.is_applied:
                dated = replace(row.change, at=at)
                preflight.put(connection, replace(row, change=dated, is_applied=True))
            if change.recent and not any(start < at < end for start, end in known_during):
                suspects[key] = suspects.get(key) or change.resource in blamed
    return suspects


def _is_harmless(answer: Answer) -> bool:
    """Return whether it is a false alarm, or a person's question about something healthy."""
    seen, verdict = answer.observation, answer.verdict
    was_only_asked = all(alert.trigger == PERSON for alert in seen.alerts)
    is_healthy = not (seen.is_unhealthy or verdict.causes)
    return verdict.verdict is Call.NO_ACTION or (was_only_asked and is_healthy)


def _blamed(answer: Answer) -> set[str]:
    """Return the resources whose change a cause cites.

    An entry cites none, so a change to what it explains is blamed as triage would blame it.
    """
    verdict = answer.verdict
    cited = {evidence for cause in verdict.causes for evidence in cause.evidence}
    if verdict.source in (Source.RECALL, Source.CHECKED_RECALL):
        cited |= {s.evidence for s in answer.observation.own_signals if s.kind is Kind.CHANGE}
    root = answer.observation.root
    blamed = {c.resource for c in verdict.changes if c.recent and c.evidence in cited}
    return blamed & {root.resource} if root else blamed


def _deploys_in(answer: Answer) -> Iterator[Change]:
    """Yield the answer's changes that count as deploys.

    A rollout that a GitOps revision brought counts as that revision. A rollback does not count.
    """
    changes = answer.verdict.changes
    managed = {(c.resource, c.recent) for c in changes if c.kind in _FROM_GITOPS}
    for change in changes:
        is_bare = change.kind == "rollout" and (change.resource, change.recent) not in managed
        is_move_back = change.kind == "commit" and not change.commits
        is_own = is_bare or (change.kind in _FROM_GITOPS and not is_move_back)
        if is_own and (change.recent or change.at):
            yield change


def _rows_for(
    connection: Connection, change: Change, answer: Answer, at: datetime
) -> list[DeployRow]:
    """Return the recorded deploys that a change stands for, or a new row if there are none."""
    service = change.resource.rpartition("/")[2]
    if change.kind == "rollout":
        return _rows_for_rollout(connection, change, service, at)
    objects = (piece.object for piece in answer.verdict.evidence if piece.id == change.evidence)
    manager = next(objects, service).rpartition("/")[2]
    deploy = change_for(manager, change.chart_version or change.revision, change.chart, at)
    if change.chart and change.chart_version == change.previous_chart_version:
        deploy = Deploy(f"{manager}@{change.revision}", at)  # only its values have changed
    known = preflight.among(connection, change.commits) or preflight.among(connection, [deploy.id])
    if known and not change.commits and _is_rollback(connection, known[0], change):
        return []
    if known:
        return known
    key = change.commits[0] if change.commits else deploy.id
    deploy = replace(
        deploy, id=key, services=(service,), files=change.files, summary=change.summary
    )
    return [DeployRow(deploy, unread_since=change.previous if change.kind == "commit" else "")]


def _rows_for_rollout(
    connection: Connection, change: Change, service: str, at: datetime
) -> list[DeployRow]:
    key = rollout_id(change.resource, at)
    known = preflight.among(connection, [key]) or _nearby(connection, service, at)
    if known:
        return known
    dependencies = []
    for reference in change.images:
        name, version = image(reference)
        dependencies.append(f"{name}@{version}" if version else name)
    return [DeployRow(Deploy(key, at, (service,), (), tuple(dependencies), change.summary))]


def _is_rollback(connection: Connection, row: DeployRow, change: Change) -> bool:
    """Return whether a change without commits went back to a revision that was deployed earlier."""
    manager, at_sign, _ = row.change.id.partition("@")
    revision = change.previous_chart_version or change.previous
    previous = preflight.find(connection, f"{manager}@{revision}" if at_sign else revision)
    is_older = previous is not None and previous.is_applied and row.change.at < previous.change.at
    return is_older or change.revision == change.previous


def _nearby(connection: Connection, service: str, at: datetime) -> list[DeployRow]:
    """Return the deploy of this service that was reported nearest to a rollout, if there is one."""
    rows = preflight.between(connection, at - RECENT, at + REPORTED_WITHIN)
    near = [row for row in rows if service in row.change.services]
    return [min(near, key=lambda row: abs(row.change.at - at))] if near else []
