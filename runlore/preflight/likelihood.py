"""Finds the pattern of past failures that speaks against a change, by one likelihood ratio.

A pattern is one fact about a change, or two. Of the latest changes that share it, `failed` failed
and `well` went well. Its ratio says how much more common it is among failures than successes:

    (failed / all failures) / ((well + 1) / (all successes + 5))

The 1 and the 5 keep a few changes from proving much. A failure that a stronger pattern explains
is left out, if that pattern is not true of this change. That clears a busy service.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from runlore.catalog.rules import ANYWHERE, Aspect, Rule, Term, holds, terms_of, window
from runlore.evidence.changes import Deploy
from runlore.preflight.history import ChangeHistory, newest

# These were chosen on the development set of benchmarks/preflight.
# How many changes a pattern is judged on, so that it can begin and end.
_LATEST = 10
_ASSUMED_SUCCESSES = 5
# A warning takes this ratio, and these odds that the change fails. The ratio decides where many
# changes fail, and the odds where few do.
_LEAST_RATIO, _LEAST_ODDS = 4, 2
# So many successes in a row end a pattern.
_ENDED_BY = 2
_WINDOW_HOURS = (1, 2, 4)

# A change to a thousand files has a million pairs. Those of the facts that fail most are tried.
_PAIRED_FACTS = 32
TIMES = (Aspect.WEEKDAY, Aspect.HOURS)
# Facts that have always come together go by the first of these.
_NAMES = (Aspect.DEPENDENCY, Aspect.SERVICE, Aspect.PATH, *TIMES)


@dataclass(frozen=True, slots=True)
class Pattern:
    """A rule, the past changes that count for it, and how the latest of those went."""

    rule: Rule
    changes: int
    failed: int
    well: int

    @property
    def odds(self) -> float:
        """The odds that such a change fails. Its ratio is this over the odds of any change."""
        return self.failed / (self.well + 1)

    @property
    def strength(self) -> tuple[float, int]:
        """What ranks patterns: their odds, and then having one fact rather than two."""
        return self.odds, -len(self.rule)

    def outweighs(self, other: "Pattern") -> bool:
        """Return whether it takes the failures that it shares with another pattern.

        If the other is a dependency, a path or a service that has never gone well, this one needs
        twice its odds.
        """
        is_plain = len(other.rule) == 1 and other.rule[0].aspect not in TIMES and not other.well
        return self.odds >= 2 * other.odds if is_plain else self.strength > other.strength


class Scorer:
    """Weighs patterns against a history, as it stands when this is made."""

    def __init__(self, history: ChangeHistory) -> None:
        self.history = history
        self.failures = history.failed.bit_count()
        self.successes = len(history.records) - self.failures
        self._explanations: dict[int, Pattern | None] = {}

    def against(self, change: Deploy) -> Pattern | None:
        """Return the strongest pattern that warns of a change, if any."""
        for pattern in self._patterns_of(change):
            left = self._count(pattern.rule, self.cleared(pattern.changes, change, pattern))
            if self._warns(left):
                return left
        return None

    def cleared(self, changes: int, change: Deploy, own: Pattern | None = None) -> int:
        """Return a set without its latest failures that are due to what `change` does not share.

        If the set has a pattern of its `own`, a failure goes only to one that outweighs it.
        """
        for number in newest(changes, _LATEST):
            rival = self.explanation(number)
            if rival and (own is None or rival.outweighs(own)) and not holds(rival.rule, change):
                changes ^= 1 << number
        return changes

    def explanation(self, number: int) -> Pattern | None:
        """Return the strongest pattern of a past change, if it failed and there is one."""
        if number not in self._explanations:
            record = self.history.records[number]
            patterns = self._patterns_of(record.change) if record.failed else []
            self._explanations[number] = next(iter(patterns), None)
        return self._explanations[number]

    def ratio(self, pattern: Pattern) -> float:
        """Return a pattern's likelihood ratio."""
        return pattern.odds * (self.successes + _ASSUMED_SUCCESSES) / self.failures

    def working(self, pattern: Pattern) -> str:
        """Return a sentence from which a reader can work out a pattern's ratio."""
        return (
            f"In all, {self.failures} failed and {self.successes} went well, so the likelihood "
            f"ratio is ({pattern.failed}/{self.failures}) / (({pattern.well}+1)/"
            f"({self.successes}+{_ASSUMED_SUCCESSES})) = {self.ratio(pattern):.1f}."
        )

    def _patterns_of(self, change: Deploy) -> list[Pattern]:
        """Return the patterns that would warn of a change, the strongest first."""
        rules: dict[int, Rule] = {}
        for fact in sorted(_facts_of(change), key=_preference):
            changes = self.history.matching((fact,))
            if (changes & self.history.failed).bit_count() >= _LEAST_ODDS:
                rules.setdefault(changes, (fact,))
        singles = [self._count(rule, changes) for changes, rule in rules.items()]
        if len(singles) > _PAIRED_FACTS:
            singles = sorted(singles, key=lambda single: -single.odds)[:_PAIRED_FACTS]
        for first, second in combinations(singles, 2):
            both, rule = first.changes & second.changes, first.rule + second.rule
            is_one_time = rule[0].aspect is rule[1].aspect is Aspect.HOURS
            if (both & self.history.failed).bit_count() >= _LEAST_ODDS and not is_one_time:
                rules.setdefault(both, rule)
        current = (self._count(r, c) for c, r in rules.items() if not self._has_ended(c))
        warning = filter(self._warns, current)
        return sorted(warning, key=lambda p: (p.strength, p.changes.bit_count()), reverse=True)

    def _count(self, rule: Rule, changes: int) -> Pattern:
        """Count the latest changes, or those back to the last success if that gives higher odds."""
        outcomes = [record.failed for record in self.history.latest(changes, _LATEST)]
        failed, well = outcomes.count(True), outcomes.count(False)
        if well and outcomes.index(False) / 2 > failed / (well + 1):
            failed, well = outcomes.index(False), 1
        return Pattern(rule, changes, failed, well)

    def _warns(self, pattern: Pattern) -> bool:
        is_strong = pattern.odds >= _LEAST_ODDS and self.ratio(pattern) >= _LEAST_RATIO
        return is_strong and not self._has_ended(pattern.changes)

    def _has_ended(self, changes: int) -> bool:
        since_last_failure = changes >> (changes & self.history.failed).bit_length()
        return since_last_failure.bit_count() >= _ENDED_BY


def _facts_of(change: Deploy) -> Iterator[Term]:
    yield from terms_of(change)
    for length in _WINDOW_HOURS:
        for first in range(change.at.hour - length + 1, change.at.hour + 1):
            yield window(first, first + length - 1)


def _preference(fact: Term) -> tuple[int, bool, int]:
    """Order facts by how well they name a pattern. Of paths, the deepest claims least."""
    depth = len(fact.value) if fact.aspect is Aspect.PATH else 0
    return _NAMES.index(fact.aspect), fact.value.startswith(ANYWHERE), -depth
