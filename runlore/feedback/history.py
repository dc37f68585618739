"""An entry's history: what each incident says of it, and the trust that this adds up to.

`trust.py` has the rules. When an incident changes, only the moves from that incident on are made
again, so a long history costs no more to keep up than a short one.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from runlore.feedback.trust import (
    FAILED,
    HELPED,
    PRIOR,
    Move,
    Outcome,
    Trust,
    outcome_of,
    trust_after,
)
from runlore.incidents.ledger import EventType, LedgerEvent, false_relapses
from runlore.util.time import parse_time
from runlore.verdict import TrackRecord

# Results of an operation, as the ledger stores them. One that is only done was never verified.
_DONE, _FAILED = "done", "failed"


class Mark(NamedTuple):
    """A line of the ledger at which trust may move: an entry's answer, or its reconfirmation."""

    line: int
    incident: int
    outcome: Outcome
    # The revision of the entry that answered.
    revision: str | None


class Summary(NamedTuple):
    """All that one incident says of one entry."""

    marks: tuple[Mark, ...] = ()
    resolve_seconds: float | None = None
    # Each operation that was tried, with its result.
    results: tuple[tuple[str, str], ...] = ()


def summarise(identity: str, lines: Mapping[int, LedgerEvent]) -> Summary:
    """Sum up all the events of one incident, given in order by their line in the ledger."""
    events = list(lines.values())
    marks = []
    has_answered = False
    for line, event in lines.items():
        if event.identity != identity:
            continue
        if event.what is EventType.RECONFIRMED:
            marks.append(Mark(line, event.incident, Outcome.RECONFIRMED, None))
        elif event.what is EventType.ANSWERED and not has_answered:
            has_answered = True
            outcome = outcome_of(identity, events)
            marks.append(Mark(line, event.incident, outcome, event.data["revision"]))
    # A finding's step counts for the entry that was learned from it, and not for a rival.
    credited = {identity} if has_answered else {identity, None}
    return Summary(tuple(marks), _resolve_seconds(events), _results(credited, events))


class History:
    """The summaries of an entry's incidents, added up."""

    def __init__(self, floor: float) -> None:
        self.summaries: dict[int, Summary] = {}
        self._floor = floor
        # In the order of the ledger, each with how many moves came before it.
        self._marks: list[Mark] = []
        self._moves_before: list[int] = []
        self._moves: list[Move] = []
        self._outcomes: Counter[Outcome] = Counter()
        # The line at which each revision was first served.
        self._revisions: dict[str, int] = {}
        # Sorted, for the median.
        self._resolve_seconds: list[float] = []
        self._results: Counter[tuple[str, str]] = Counter()

    def update(self, changed: Mapping[int, Summary | None]) -> None:
        """Take the new summaries of these incidents. None takes one out of the history."""
        stale: set[Mark] = set()
        fresh: set[Mark] = set()
        for incident, summary in changed.items():
            if incident in self.summaries:
                stale.update(self._remove(incident).marks)
            if summary is not None:
                self._add(incident, summary)
                fresh.update(summary.marks)
        if stale != fresh:
            first = min(stale ^ fresh).line
            unchanged = self._undo_from(first) - stale
            for mark in sorted(unchanged | {mark for mark in fresh if mark.line >= first}):
                self._apply(mark)

    def trust(self, revision: str) -> Trust:
        """Return the trust in this revision of the entry."""
        moves = tuple(self._moves)
        if revision not in self._revisions and self._is_under_floor:
            moves += (self._move(None, Outcome.CORRECTED),)
        value = moves[-1].trust if moves else PRIOR
        record = TrackRecord(
            trust=round(value, 2),
            recurrences=len(self.summaries),
            helped=sum(self._outcomes[outcome] for outcome in HELPED),
            failed=sum(self._outcomes[outcome] for outcome in FAILED),
            median_resolve_seconds=_median(self._resolve_seconds),
        )
        return Trust(value, record.failed > 0 and value < self._floor, moves, record)

    def results(self, but_for: int) -> Counter[tuple[str, str]]:
        """Count the incidents, but for one, in which each operation had each result."""
        return self._results - Counter(self.summaries.get(but_for, Summary()).results)

    def _add(self, incident: int, summary: Summary) -> None:
        self.summaries[incident] = summary
        for result in summary.results:
            self._results[result] += 1
        if summary.resolve_seconds is not None:
            insort(self._resolve_seconds, summary.resolve_seconds)

    def _remove(self, incident: int) -> Summary:
        summary = self.summaries.pop(incident)
        self._results.subtract(summary.results)
        if summary.resolve_seconds is not None:
            del self._resolve_seconds[bisect_left(self._resolve_seconds, summary.resolve_seconds)]
        return summary

    def _undo_from(self, line: int) -> set[Mark]:
        """Go back to just before this line, and return the marks that are thereby undone."""
        position = bisect_left(self._marks, line, key=lambda mark: mark.line)
        undone = set(self._marks[position:])
        if undone:
            kept = self._moves_before[position]
            self._outcomes.subtract(move.outcome for move in self._moves[kept:])
            del self._marks[position:], self._moves_before[position:], self._moves[kept:]
            self._revisions = {name: at for name, at in self._revisions.items() if at < line}
        return undone

    def _apply(self, mark: Mark) -> None:
        self._marks.append(mark)
        self._moves_before.append(len(self._moves))
        # Only new advice is a correction. Going back to old advice corrects nothing.
        if mark.revision is not None and mark.revision not in self._revisions:
            self._revisions[mark.revision] = mark.line
            if self._is_under_floor:
                self._record(None, Outcome.CORRECTED)
        if mark.outcome is not Outcome.RECONFIRMED or self._is_under_floor:
            self._record(mark.incident, mark.outcome)

    def _record(self, incident: int | None, outcome: Outcome) -> None:
        self._moves.append(self._move(incident, outcome))
        self._outcomes[outcome] += 1

    def _move(self, incident: int | None, outcome: Outcome) -> Move:
        return Move(incident, outcome, trust_after(self._value, outcome, self._floor))

    @property
    def _value(self) -> float:
        return self._moves[-1].trust if self._moves else PRIOR

    @property
    def _is_under_floor(self) -> bool:
        return self._value < min(self._floor, PRIOR)


def _resolve_seconds(events: Sequence[LedgerEvent]) -> float | None:
    resolves = [event.data for event in events if event.what is EventType.RESOLVED]
    if not resolves:
        return None
    start = parse_time(resolves[-1]["started_at"])
    end = parse_time(resolves[-1]["ended_at"])
    return max(0.0, (end - start).total_seconds()) if start and end else None


def _results(
    credited: Collection[str | None], events: Sequence[LedgerEvent]
) -> tuple[tuple[str, str], ...]:
    """Return each operation's last result. A relapse turns that into a failure."""
    not_relapses = false_relapses(events)
    results: dict[str, str] = {}
    for position, event in enumerate(events):
        if event.what is EventType.JUDGED and event.identity in credited:
            if event.data["result"] != _DONE:
                results[event.data["operation"]] = event.data["result"]
        elif event.what is EventType.RELAPSED and position not in not_relapses:
            results = dict.fromkeys(results, _FAILED)
    return tuple(results.items())


def _median(ordered: Sequence[float]) -> float | None:
    """Return the median of sorted numbers, which `statistics.median` would sort again."""
    if not ordered:
        return None
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
