"""The rules of trust, which `history.py` applies and docs/concepts/recall.md explains.

Each incident that an entry answered is at most one observation. A success closes a share of the
distance to 1, and a failure keeps a share of what there is, so old successes cannot outvote
a recent run of failures. An entry that has failed and is under the floor is withheld: it is not
served until it is corrected, or an investigation reaches its cause again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from runlore.incidents.ledger import EventType, LedgerEvent, Promise, false_relapses, live_votes
from runlore.util.time import parse_time
from runlore.verdict import TrackRecord

# The trust of an entry that has never been served.
PRIOR = 0.75
# Where an entry resumes when an investigation reaches its cause again: two failures from the floor.
_PROBATION = 0.6


class Outcome(StrEnum):
    """What an incident says about the entry that answered it, or what brought an entry back."""

    UPVOTED = "upvoted"
    RESOLVED = "resolved"
    RELAPSED = "relapsed"
    OVERDUE = "overdue"
    DOWNVOTED = "downvoted"
    # These move nothing.
    PENDING = "pending"
    DISPUTED = "disputed"
    RESOLVED_BEFORE_DELIVERY = "resolved_before_delivery"
    REPLACED = "replaced"
    PROVISIONAL = "provisional"
    # These bring a withheld entry back.
    CORRECTED = "corrected"
    RECONFIRMED = "reconfirmed"


# For people who read an entry's history.
DESCRIPTIONS = {
    Outcome.UPVOTED: "people voted it up",
    Outcome.DOWNVOTED: "people voted it down",
    Outcome.DISPUTED: "the votes are even, which counts for nothing",
    Outcome.RESOLVED: "resolved after the verdict went out",
    Outcome.RELAPSED: "fired again within an hour of resolving",
    Outcome.OVERDUE: "still unhealthy at the deadline",
    Outcome.PENDING: "no outcome yet, which counts for nothing",
    Outcome.RESOLVED_BEFORE_DELIVERY: (
        "resolved before the verdict went out, which counts for nothing"
    ),
    Outcome.REPLACED: "another answer replaced it, which counts for nothing",
    Outcome.PROVISIONAL: "the recall was provisional, so only votes count",
    Outcome.CORRECTED: "a merged correction brought it back",
    Outcome.RECONFIRMED: "an investigation reached its cause again",
}

# With the default floor of 0.5, three failures of either kind withhold a new entry and two do not
# (0.75 * 0.82**2 > 0.5), and five withhold any (0.86**5 < 0.5).
_GAINS = {Outcome.UPVOTED: 0.5, Outcome.RESOLVED: 0.25}
_KEEPS = {Outcome.DOWNVOTED: 0.82, Outcome.RELAPSED: 0.86, Outcome.OVERDUE: 0.86}
_RESUMES_AT = {Outcome.CORRECTED: PRIOR, Outcome.RECONFIRMED: _PROBATION}
HELPED = frozenset(_GAINS)
FAILED = frozenset(_KEEPS)


@dataclass(frozen=True, slots=True)
class Move:
    """One outcome, and the trust after it. `runlore kb trust` lists them."""

    incident: int | None
    outcome: Outcome
    trust: float


@dataclass(frozen=True, slots=True)
class Trust:
    """How far an entry is trusted, from 0 to 1, and how it got there."""

    value: float
    withheld: bool
    moves: tuple[Move, ...]
    record: TrackRecord


def trust_after(value: float, outcome: Outcome, floor: float) -> float:
    """Return the trust that follows from one more outcome."""
    if outcome in HELPED:
        return value + (1 - value) * _GAINS[outcome]
    if outcome in FAILED:
        return value * _KEEPS[outcome]
    if outcome in _RESUMES_AT:
        return max(_RESUMES_AT[outcome], floor)
    return value


def outcome_of(identity: str, events: Sequence[LedgerEvent]) -> Outcome:
    """Return what one incident's events say about an entry. Votes outweigh all else."""
    answers = {
        event.answer
        for event in events
        if event.what is EventType.ANSWERED and event.identity == identity
    }
    # Where the entry gave several answers, each person's latest vote counts.
    votes = {
        person: vote for (person, answer), vote in live_votes(events).items() if answer in answers
    }
    if not votes:
        return _outcome_without_votes(identity, events)
    balance = sum(votes.values())
    if balance == 0:
        return Outcome.DISPUTED
    return Outcome.UPVOTED if balance > 0 else Outcome.DOWNVOTED


def _outcome_without_votes(identity: str, events: Sequence[LedgerEvent]) -> Outcome:
    """Judge the entry by what became of the incident while its answer stood."""
    outcome = Outcome.PENDING
    promise = Promise.FIX
    first_answer: LedgerEvent | None = None
    delivered_at: datetime | None = None
    is_current = False
    not_relapses = false_relapses(events)
    for position, event in enumerate(events):
        if event.what is EventType.ANSWERED:
            is_current = event.identity == identity
            if is_current:
                first_answer = first_answer or event
                promise = event.data.get("promise", Promise.FIX)
            if first_answer and outcome in (Outcome.PENDING, Outcome.REPLACED):
                outcome = Outcome.PENDING if is_current else Outcome.REPLACED
        elif first_answer is None or not is_current:
            continue
        elif event.what is EventType.DELIVERED and event.answer == first_answer.answer:
            delivered_at = delivered_at or _by_the_clusters_clock(event.at, first_answer)
        elif position in not_relapses:
            is_current = False  # what follows is the course of another fault
        else:
            outcome = _outcome_after(event, outcome, promise, delivered_at)
            if outcome is Outcome.RELAPSED:
                break
    return outcome


def _outcome_after(
    event: LedgerEvent, outcome: Outcome, promise: Promise, delivered_at: datetime | None
) -> Outcome:
    """Return the outcome once this event has happened too."""
    if event.what is EventType.REOPENED:
        return Outcome.OVERDUE if outcome is Outcome.OVERDUE else Outcome.PENDING
    if event.what not in (EventType.RESOLVED, EventType.RELAPSED, EventType.OVERDUE):
        return outcome
    if promise == Promise.GUESS:
        return Outcome.PROVISIONAL
    if event.what is EventType.RESOLVED:
        ended_at = parse_time(event.data["ended_at"]) or event.at
        is_after_delivery = delivered_at is not None and ended_at >= delivered_at
        return Outcome.RESOLVED if is_after_delivery else Outcome.RESOLVED_BEFORE_DELIVERY
    if delivered_at is None:  # a fix that nobody was told of has not failed
        return outcome
    if event.what is EventType.OVERDUE:
        return Outcome.OVERDUE
    return Outcome.RELAPSED if promise == Promise.FIX else outcome  # a false alarm may well return


def _by_the_clusters_clock(at: datetime, answered: LedgerEvent) -> datetime:
    """Convert one of our times to the clock by which an alert's end is told."""
    seen_at = parse_time(answered.data["seen_at"]) or answered.at
    return seen_at + (at - answered.at)
