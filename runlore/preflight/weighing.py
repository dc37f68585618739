"""Finds the pattern that speaks against a change, if there is one.

A rule's weight is the log of the odds that it is a real pattern: each matching change that failed
adds to it, and each that went well takes away. A failure that a better pattern explains is left
out, if that pattern is not true of this change. That is what clears a busy service.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from runlore.domain.deploys import Deploy
from runlore.domain.rules import Aspect, Rule, holds
from runlore.preflight.candidates import Candidate, candidates
from runlore.preflight.explanations import (
    FAILURE,
    MOST_TOLD,
    SUCCESS,
    Explainer,
    Explanation,
    total,
)
from runlore.preflight.history import History

# These were set on the development set of benchmarks/preflight.
# How much better its rivals must be. Under this both stand, until a change tells them apart.
# What used to go well gets no margin on a few failures.
_MARGIN = 1.0
# Until there are more false alarms than this, two failures and no success get a wider margin,
# unless their causes name the rival.
_AFFORDABLE, _BENEFIT = 1, 2.0
# A rival that is this strong without the failures in dispute takes them too.
_STANDS_ALONE = 2.0
# So few failures also say too little of where a window ends.
_FEW = 3
# The promise is at most 5% false alarms. Past this share, and two to spare, a warning takes more
# than the barest evidence.
_FALSE_ALARMS, _SPARE, _CAUTION = 0.02, 2, 3.5
# A rule with less doubt is anything but a wide window or a name in any folder, in a pair.
_LIKELY = 5.1
# What the failures that a rival took are still worth: enough for a dependency, path or service.
_SHARED = 0.45
# A pattern this strong is named without a search for a better one.
_FIRM = 15.0


@dataclass(frozen=True, slots=True)
class Pattern:
    rule: Rule
    # The changes that it is judged on, as a set of the history.
    changes: int
    weight: float


class Scales:
    def __init__(self, history: History) -> None:
        self.history = history
        self._explainer = Explainer(history)

    def against(self, change: Deploy) -> Pattern | None:
        if firm := next((p for p in self.patterns(_FIRM) if holds(p.rule, change)), None):
            return firm
        weighed = ((self._weigh(c), c) for c in candidates(self.history, change))
        contenders = [(p.weight, c) for p, c in weighed if p and p.weight > 0]
        best = None
        for weight, candidate in sorted(contenders, reverse=True):
            if best and best.weight >= weight:
                break
            cleared = self.cleared(candidate, change)
            left = self._weigh(cleared) or self._shared(candidate, cleared)
            if left and left.weight > max(best.weight if best else 0, self._needed(candidate)):
                best = left
        return best

    def patterns(self, least: float) -> Iterator[Pattern]:
        """Those that explain failures with this strength, and have not been fixed."""
        for (rule, changes, _, since), strength in self._explainer.explanations():
            if strength >= least and not self._is_over(changes):
                yield Pattern(rule, self.history.matching(rule, since), strength)

    def cleared(self, candidate: Candidate, change: Deploy) -> Candidate:
        """Without the failures that are due to better patterns that do not threaten `change`.

        Rivals count together: three bad dependencies outweigh the lock file that they share.
        """
        explainer, rivals = self._explainer, []
        for rival, strength in explainer.explanations():
            disputed = candidate.changes & rival.changes & self.history.failed
            if not disputed or (holds(rival.rule, change) and not self._is_over(rival.changes)):
                continue
            if explainer.strength(rival.without(candidate.changes)) > _STANDS_ALONE:
                candidate = candidate.without(disputed)
            elif not self._may_stretch(rival.rule, candidate):
                rivals.append(Explanation(rival._replace(changes=disputed), strength))
        if rivals and total(rivals) > explainer.strength(candidate) + self._margin(
            candidate, rivals
        ):
            for rival, _ in rivals:
                candidate = candidate.without(rival.changes)
        return candidate

    def _margin(self, candidate: Candidate, rivals: list[Explanation]) -> float:
        history, told, changes = self.history, self._explainer.told, candidate.changes
        has_benefit = (
            changes.bit_count() == 2
            and history.all_failed(changes)
            and history.false_alarms <= _AFFORDABLE
            and all(told(r.rule, r.changes) <= told(candidate.rule, r.changes) for r, _ in rivals)
        )
        is_doubtful = candidate.since and changes.bit_count() <= _FEW
        return (0 if is_doubtful else _MARGIN) + _BENEFIT * has_benefit

    def _may_stretch(self, rule: Rule, candidate: Candidate) -> bool:
        """The candidate is that rule with one more hour, which the history cannot rule out."""
        wider, changes = candidate.rule, candidate.changes
        return (
            self.history.all_failed(changes)
            and changes.bit_count() <= _FEW
            and len(rule) == len(wider)
            and rule[:-1] == wider[:-1]
            and rule[-1].aspect is wider[-1].aspect is Aspect.HOURS
            and len({*wider[-1].hours} ^ {*rule[-1].hours}) == 1
        )

    def _is_over(self, changes: int) -> bool:
        """Two successes end a pattern, or three if it has often let a change through before."""
        failures = changes & self.history.failed
        well_since = (changes >> failures.bit_length()).bit_count()
        if well_since != 2:
            return well_since > 2
        return (changes ^ failures).bit_count() - well_since < failures.bit_count() / 4

    def _needed(self, candidate: Candidate) -> float:
        """No caution holds back a likely rule that has failed twice and never gone well."""
        history, changes = self.history, candidate.changes
        if changes.bit_count() > 1 and history.all_failed(changes) and candidate.doubt < _LIKELY:
            return 0
        well = (history.rated & ~history.failed).bit_count()
        return _CAUTION if history.false_alarms > _SPARE + _FALSE_ALARMS * well else 0

    def _shared(self, candidate: Candidate, cleared: Candidate) -> Pattern | None:
        """It has never gone well, and has one failure to itself. The others count for little."""
        rule, changes, doubt, _ = candidate
        if cleared.changes.bit_count() != 1 or not self.history.all_failed(changes):
            return None
        weight = FAILURE + _SHARED - doubt + min(0, self._explainer.told(rule, changes))
        return Pattern(rule, changes, weight) if changes != cleared.changes else None

    def _weigh(self, candidate: Candidate) -> Pattern | None:
        """None if it is not failing now."""
        rule, changes, doubt, since = candidate
        failures = changes & self.history.failed
        if not failures or self._is_over(changes):
            return None
        count, well = failures.bit_count(), (changes ^ failures).bit_count()
        if count == 1:
            return self._first_sign(candidate) if not (well or since) else None
        weight = FAILURE * count + SUCCESS * well - doubt
        if weight + MOST_TOLD <= 0:
            return None
        return Pattern(rule, changes, weight + self._explainer.told(rule, failures))

    def _first_sign(self, candidate: Candidate) -> Pattern | None:
        """One failure is no pattern, unless its cause names the culprit or that is a dependency."""
        rule, changes, doubt, _ = candidate
        told = self._explainer.told(rule, changes)
        if len(rule) == 1 and (told or rule[0].aspect is Aspect.DEPENDENCY):
            return Pattern(rule, changes, FAILURE - doubt + told)
        return None
