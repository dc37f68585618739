"""Rates a history as it happened, and scores the warnings against the outcomes.

Each change is rated before its own outcome, or any later one, is seen. Only `high` is a warning.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from operator import add

from runlore.catalog.entry import Entry
from runlore.preflight.history import ChangeHistory
from runlore.preflight.likelihood import Scorer
from runlore.preflight.model import DeployRecord, Rating, Risk
from runlore.preflight.rating import rate


@dataclass(frozen=True, slots=True)
class Score:
    """How many warnings were right and wrong."""

    caught: int = 0
    missed: int = 0
    false_alarms: int = 0
    rightly_quiet: int = 0

    @classmethod
    def of(cls, results: Iterable[tuple[bool, bool]]) -> "Score":
        """Count pairs of whether a change was warned of, and whether it failed."""
        count = Counter(results)
        return cls(
            caught=count[True, True],
            missed=count[False, True],
            false_alarms=count[True, False],
            rightly_quiet=count[False, False],
        )

    def __add__(self, other: "Score") -> "Score":
        return Score(*map(add, astuple(self), astuple(other)))

    @property
    def precision(self) -> float | None:
        """The share of warnings that were right."""
        return _share(self.caught, self.false_alarms)

    @property
    def recall(self) -> float | None:
        """The share of failures that were warned of."""
        return _share(self.caught, self.missed)

    @property
    def false_alarm_rate(self) -> float | None:
        """The share of the changes that went well which were warned of."""
        return _share(self.false_alarms, self.rightly_quiet)


def replay(records: Sequence[DeployRecord], entries: Sequence[Entry] = ()) -> list[Rating]:
    """Rate the changes in the order of time, and return the ratings in the order given."""
    history, ratings = ChangeHistory(), {}
    for number, record in sorted(enumerate(records), key=lambda pair: pair[1].change.at):
        ratings[number] = rate(record.change, Scorer(history), entries)
        history.add(replace(record, risk=ratings[number].risk))
    return [ratings[number] for number in range(len(records))]


def compare(
    records: Sequence[DeployRecord], ratings: Sequence[Rating], entries: Sequence[Entry] = ()
) -> dict[str, Score]:
    """Return the score of the ratings, and those of three baselines."""
    blank = Scorer(ChangeHistory())
    warnings = {
        "preflight": [rating.risk is Risk.HIGH for rating in ratings],
        "always fails": [True] * len(records),
        "never fails": [False] * len(records),
        "no history": [rate(r.change, blank, entries).risk is Risk.HIGH for r in records],
    }
    outcomes = [bool(record.failed) for record in records]
    return {name: Score.of(zip(warned, outcomes, strict=True)) for name, warned in warnings.items()}


def _share(part: int, rest: int) -> float | None:
    return part / (part + rest) if part + rest else None
