"""Trust by a plain replay of the whole ledger, to compare what RunLore keeps with."""

import statistics
from dataclasses import replace
from datetime import datetime

from runlore.feedback.trust import FAILED, HELPED, PRIOR, Move, Outcome, Trust, outcome_of
from runlore.incidents.ledger import EventType
from runlore.verdict import TrackRecord

GAINS = {Outcome.UPVOTED: 0.5, Outcome.RESOLVED: 0.25}
KEEPS = {Outcome.DOWNVOTED: 0.82, Outcome.RELAPSED: 0.86, Outcome.OVERDUE: 0.86}


def events_of(entry, entries, ledger):
    identity, shared = entry.identity, entry.fault_identity
    twins = {other.path for other in entries if other.fault_identity == shared} - {entry.path}
    theirs = {e.incident for e in ledger if e.identity == shared and e.data.get("entry") in twins}
    ours = {e.incident for e in ledger if e.identity in (identity, shared)} - theirs
    ours |= {e.incident for e in ledger if e.identity == identity != shared}
    return [
        replace(event, identity=identity)
        if event.identity == shared and event.incident not in theirs
        else event
        for event in ledger
        if event.incident in ours
    ]


def replay(entry, entries, ledger, floor=0.5):
    identity, events, by_incident = entry.identity, events_of(entry, entries, ledger), {}
    for event in events:
        by_incident.setdefault(event.incident, []).append(event)
    value, moves, observed, revisions = PRIOR, [], set(), set()

    def bring_back(incident, outcome, level):
        nonlocal value
        if value < floor:
            value = level
            moves.append(Move(incident, outcome, value))

    for event in (event for event in events if event.identity == identity):
        if event.what is EventType.RECONFIRMED:
            bring_back(event.incident, Outcome.RECONFIRMED, 0.6)
        elif event.what is EventType.ANSWERED and event.incident not in observed:
            observed.add(event.incident)
            if event.data["revision"] not in revisions:
                revisions.add(event.data["revision"])
                bring_back(None, Outcome.CORRECTED, PRIOR)
            outcome = outcome_of(identity, by_incident[event.incident])
            value = value * KEEPS.get(outcome, 1) + (1 - value) * GAINS.get(outcome, 0)
            moves.append(Move(event.incident, outcome, value))
    if entry.revision not in revisions:
        bring_back(None, Outcome.CORRECTED, PRIOR)

    spans = {e.incident: e.data for e in events if e.what is EventType.RESOLVED}.values()
    time = datetime.fromisoformat
    seconds = [(time(s["ended_at"]) - time(s["started_at"])).total_seconds() for s in spans]
    record = TrackRecord(
        trust=round(value, 2),
        recurrences=len(by_incident),
        helped=sum(move.outcome in HELPED for move in moves),
        failed=sum(move.outcome in FAILED for move in moves),
        median_resolve_seconds=statistics.median(seconds) if seconds else None,
    )
    return Trust(value, record.failed > 0 and value < floor, tuple(moves), record)
