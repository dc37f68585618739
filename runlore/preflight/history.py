"""Changes whose outcome is known, indexed by what is true of them.

A set of changes is an integer with one bit for each, the oldest lowest. "Failed changes to orders
on a Friday" is then two ANDs, however long the history is.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from runlore.domain.deploys import Record, Risk
from runlore.domain.rules import Aspect, Rule, Term, terms_of
from runlore.preflight.causes import Causes


class History:
    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.records: list[Record] = []
        self.causes = Causes()
        self.everything = self.failed = self.with_cause = self.rated = 0
        self.false_alarms = 0
        self.by_term: dict[Term, int] = defaultdict(int)
        self.by_hour = [0] * 24
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        """In time order."""
        number = len(self.records)
        bit = 1 << number
        self.records.append(record)
        self.everything |= bit
        self.failed |= bit * bool(record.failed)
        self.rated |= bit * (record.risk is not None)
        self.false_alarms += record.risk is Risk.HIGH and not record.failed
        self.by_hour[record.change.at.hour] |= bit
        for term in terms_of(record.change):
            self.by_term[term] |= bit
        if record.failed and record.cause:
            self.with_cause |= bit
            self.causes.add(number, record)

    def matching(self, rule: Rule, since: int = 0) -> int:
        found = self.everything >> since << since
        for term in rule:
            if term.aspect is Aspect.HOURS:
                found &= sum(self.by_hour[hour] for hour in term.hours)
            else:
                found &= self.by_term.get(term, 0)
        return found

    def all_failed(self, changes: int) -> bool:
        return not changes & ~self.failed

    def latest(self, changes: int, limit: int) -> list[Record]:
        return [self.records[number] for number in newest(changes, limit)]


def newest(changes: int, limit: int) -> Iterator[int]:
    """The numbers of the changes in a set, newest first."""
    while changes and limit:
        number = changes.bit_length() - 1
        yield number
        changes ^= 1 << number
        limit -= 1
