"""Indexes past changes by what is true of them.

A set of changes is an integer with one bit for each, the oldest lowest. "Failed changes to orders
on a Friday" is then two ANDs, however long the history is.
"""

from collections import defaultdict
from collections.abc import Iterator

from runlore.catalog.rules import Aspect, Rule, Term, terms_of
from runlore.preflight.model import DeployRecord


class ChangeHistory:
    """Changes whose outcome is known, oldest first."""

    def __init__(self) -> None:
        self.records: list[DeployRecord] = []
        self.everything = self.failed = 0
        self.by_term: dict[Term, int] = defaultdict(int)
        self._by_hour = [0] * 24

    def add(self, record: DeployRecord) -> None:
        """Append a change, which must be the newest."""
        bit = 1 << len(self.records)
        self.records.append(record)
        self.everything |= bit
        if record.failed:
            self.failed |= bit
        self._by_hour[record.change.at.hour] |= bit
        for term in terms_of(record.change):
            self.by_term[term] |= bit

    def matching(self, rule: Rule) -> int:
        """Return the set of changes that a rule matches."""
        found = self.everything
        for term in rule:
            if term.aspect is Aspect.HOURS:
                found &= sum(self._by_hour[hour] for hour in term.hours)
            else:
                found &= self.by_term.get(term, 0)
        return found

    def latest(self, changes: int, limit: int) -> list[DeployRecord]:
        """Return the newest records of a set, newest first."""
        return [self.records[number] for number in newest(changes, limit)]


def newest(changes: int, limit: int) -> Iterator[int]:
    """Yield the numbers of the changes in a set, newest first."""
    while changes and limit:
        number = changes.bit_length() - 1
        yield number
        changes ^= 1 << number
        limit -= 1
