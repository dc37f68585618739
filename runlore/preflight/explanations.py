"""The few patterns that best explain all past failures, each failure by one of them.

It is a greedy cover: the strongest rule takes its failures, and the others are weighed again on
what is left. A rule that merely rides on another's failures has then nothing. A broad rule can be
the strongest and still explain less than several exact ones, so each is also tried without.
"""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

from runlore.domain.rules import Rule
from runlore.preflight.candidates import Candidate, candidates
from runlore.preflight.history import History, newest

# The log of how much likelier each outcome is under a pattern, which bites 95% of the time, than
# under none, where 6% of changes fail.
FAILURE, SUCCESS = 2.7, -3.0
# The rest were set on the development set of benchmarks/preflight.
# The doubt that a pattern was fixed, which is all that its later successes cost it.
_FIXED = 3.5
# For failures that are told as one fault, and for a cause that names what the rule does.
_SAME_CAUSE, _BLAMED = 1.5, 1.5
MOST_TOLD = _SAME_CAUSE + _BLAMED

# A rule with this many failures may be several patterns. One with this share of them is its like.
_BROAD, _ALIKE = 4, 0.9

# Bounds on the work: failures that are looked into at once; rules taken from each, and exact ones
# besides; rules kept beside the chosen ones; and causes read for a rule.
_FAILURES, _PER_FAILURE, _EXACT, _SPARES, _CAUSES = 150, 3, 2, 8, 3
# A pattern this strong, with under this share of exceptions, needs no rival for a new failure.
_SETTLED, _SETTLED_EXCEPTIONS = 40.0, 0.15


class Explanation(NamedTuple):
    # Without the failures that stronger ones took.
    candidate: Candidate
    strength: float


class Explainer:
    def __init__(self, history: History) -> None:
        self._history = history
        self._pool: dict[tuple[Rule, int], Candidate] = {}
        self._chosen: list[Explanation] = []
        self._seen = 0
        self._told: dict[tuple[Rule, tuple[int, ...]], float] = {}

    def explanations(self) -> list[Explanation]:
        """The strongest first."""
        history = self._history
        if self._seen < len(history.records):
            unseen = history.failed >> self._seen << self._seen
            if unseen:
                self._told.clear()
            for number in reversed([*newest(unseen & ~self._settled(), _FAILURES)]):
                self._look_into(number)
            self._choose()
            chosen = {(candidate.rule, candidate.since) for candidate, _ in self._chosen}
            for key in [key for key in self._pool if key not in chosen][:-_SPARES]:
                del self._pool[key]
            self._seen = len(history.records)
        return self._chosen

    def strength(self, candidate: Candidate) -> float:
        """How well it explains the past, whether or not it has been fixed since."""
        rule, changes, doubt, _ = candidate
        failures = changes & self._history.failed
        count, since = failures.bit_count(), (changes >> failures.bit_length()).bit_count()
        exceptions = changes.bit_count() - count - since
        weight = FAILURE * count + SUCCESS * exceptions + max(SUCCESS * since, -_FIXED)
        is_hopeless = not count or weight + MOST_TOLD <= doubt
        return weight - doubt + (0 if is_hopeless else self.told(rule, failures))

    def told(self, rule: Rule, failures: int) -> float:
        """What the written causes of these failures add to the rule, or take from it."""
        causes = self._history.causes
        numbers = (*newest(failures & self._history.with_cause, _CAUSES),)
        if (told := self._told.get((rule, numbers))) is None:
            is_blamed = any(causes.blames(number, term) for number in numbers for term in rule)
            told = _SAME_CAUSE * causes.agreement(numbers) + _BLAMED * is_blamed
            self._told[rule, numbers] = told
        return told

    def _settled(self) -> int:
        """The changes that match a pattern which is past doubt."""
        history, settled = self._history, 0
        for candidate, strength in self._chosen:
            changes = history.matching(candidate.rule, candidate.since)
            exceptions = (changes & ~history.failed).bit_count() / changes.bit_count()
            if strength > _SETTLED and exceptions < _SETTLED_EXCEPTIONS:
                settled |= changes
        return settled

    def _look_into(self, number: int) -> None:
        history = self._history
        found = candidates(history, history.records[number].change)
        ranked = [e.candidate for e in self._ranked(found) if e.strength > 0]
        exact = [c for c in ranked if history.all_failed(c.changes) and not c.since]
        for candidate in ranked[:_PER_FAILURE] + exact[:_EXACT]:
            key = candidate.rule, candidate.since
            self._pool.pop(key, None)  # so that it is the newest
            self._pool[key] = candidate

    def _choose(self) -> None:
        history = self._history
        pool = self._ranked(c._replace(changes=history.matching(*k)) for k, c in self._pool.items())
        self._chosen = self._cover(pool)
        for broad, _ in [*self._chosen]:
            failures = broad.changes & history.failed
            if failures.bit_count() < _BROAD:
                continue
            most = _ALIKE * failures.bit_count()
            others = [e for e in pool if (e.candidate.changes & failures).bit_count() <= most]
            if total(cover := self._cover(others)) > total(self._chosen):
                self._chosen, pool = cover, others

    def _ranked(self, found: Iterable[Candidate]) -> list[Explanation]:
        weighed = (Explanation(candidate, self.strength(candidate)) for candidate in found)
        return sorted(weighed, key=lambda e: (-e.strength, e.candidate))

    def _cover(self, ranked: list[Explanation]) -> list[Explanation]:
        queue, taken, chosen = [(-strength, candidate) for candidate, strength in ranked], 0, []
        while queue and queue[0][0] < 0:
            weakness, candidate = heapq.heappop(queue)
            if candidate.changes & taken:
                candidate = candidate.without(taken)
                heapq.heappush(queue, (-self.strength(candidate), candidate))
            else:
                chosen.append(Explanation(candidate, -weakness))
                taken |= candidate.changes & self._history.failed
        return chosen


def total(explanations: list[Explanation]) -> float:
    return sum(strength for _, strength in explanations)
