"""Keeps each entry's history (`history.py`) in step with the ledger, which stays the only truth.

The ledger only grows, and writes take turns, so its lines become visible in order. A history
therefore needs only the incidents that have a line after the last one that it has seen, whichever
process wrote them. A long history is also saved as a note, for the next process to start from.
"""

import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlalchemy import Connection

from runlore.catalog.entry import Entry
from runlore.catalog.search import Index
from runlore.catalog.sync import Catalog
from runlore.db import notes
from runlore.db.schema import from_json
from runlore.feedback.history import History, Summary, summarise
from runlore.feedback.trust import Trust
from runlore.incidents import ledger
from runlore.incidents.ledger import LedgerEvent, Position
from runlore.runtime.context import Context
from runlore.util.errors import UnavailableError
from runlore.util.version import code_digest

_OWNER = "histories"
# A new process then reads at most this many of an entry's incidents, in under a tenth of a second.
SAVE_AFTER_INCIDENTS = 500
# A recall gets its turn between two reads.
_ENTRIES_PER_READ = 20


class _Names(NamedTuple):
    """What an entry's lines in the ledger are found by.

    An entry keeps what it earned under `shared`, before it was limited to some `clusters`. Where
    several entries were once served under that identity, each answer names the path of its own.
    """

    identity: str
    shared: str
    # The paths of those other entries.
    twins: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Saved:
    """A history as its note holds it."""

    code: str
    names: _Names
    position: Position
    summaries: dict[int, Summary]


@dataclass(slots=True)
class _Followed:
    """A history, and how far into the ledger it goes."""

    history: History
    position: Position = ledger.START
    unsaved_incidents: int = 0


class Histories:
    """Answers for any entry as a replay of the whole ledger would."""

    def __init__(self, context: Context, catalog: Catalog) -> None:
        self._context = context
        self._catalog = catalog
        self._followed: dict[_Names, _Followed] = {}
        self._to_save: dict[str, _Saved] = {}
        # Taken before a transaction's first query, so that none sees less than the one before it.
        self._lock = threading.Lock()

    async def trusts(self, entries: Iterable[Entry]) -> dict[str, Trust]:
        """Return the trust in each of these entries, by identity."""
        trusts = await self._context.database.read(self._trusts, list(entries))
        while self._to_save:
            with suppress(UnavailableError):  # the note only saves time
                await self._context.database.write(notes.put, _OWNER, *self._to_save.popitem())
        return trusts

    async def all_trusts(self) -> list[Trust]:
        """Return the trust in every entry that the ledger speaks of."""
        identities = await self._context.database.read(ledger.identities)
        entries = [entry for each in identities for entry in self._catalog.index.of_fault(each)]
        trusts: dict[str, Trust] = {}
        for start in range(0, len(entries), _ENTRIES_PER_READ):
            trusts |= await self.trusts(entries[start : start + _ENTRIES_PER_READ])
        return list(trusts.values())

    async def results(self, entry: Entry, but_for: int) -> Counter[tuple[str, str]]:
        """Count the incidents, but for one, in which each operation of an entry had each result."""

        def count(connection: Connection) -> Counter[tuple[str, str]]:
            with self._lock:
                return self._history(connection, entry, ledger.end(connection)).results(but_for)

        return await self._context.database.read(count)

    def _trusts(self, connection: Connection, entries: list[Entry]) -> dict[str, Trust]:
        # A copy in the commons has the identity of the team's entry, whose trust must prevail.
        own_last = sorted(entries, key=lambda entry: not entry.commons)
        with self._lock:
            end = ledger.end(connection)
            return {
                entry.identity: self._history(connection, entry, end).trust(entry.revision)
                for entry in own_last
            }

    def _history(self, connection: Connection, entry: Entry, end: Position) -> History:
        """Return an entry's history up to the ledger's end."""
        names = _names_of(entry, self._catalog.index)
        followed = self._followed.get(names)
        if followed and followed.position == end:
            return followed.history
        # After a restore or a failover, the ledger may have lost lines that were read.
        if followed is None or not ledger.has(connection, followed.position):
            followed = self._followed[names] = self._load(connection, names)
        incidents = _changed_incidents(connection, names, followed, end)
        by_incident = ledger.lines_by_incident(connection, incidents)
        followed.history.update({number: _summary(names, lines) for number, lines in by_incident})
        followed.position = end
        followed.unsaved_incidents += len(incidents)
        if followed.unsaved_incidents >= SAVE_AFTER_INCIDENTS:
            summaries = dict(followed.history.summaries)
            self._to_save[names.identity] = _Saved(code_digest(), names, end, summaries)
            followed.unsaved_incidents = 0
        return followed.history

    def _load(self, connection: Connection, names: _Names) -> _Followed:
        """Return the saved history if this code made it from this ledger, or else an empty one."""
        history = History(self._context.settings.catalog.instant_recall.outcome_floor)
        note = notes.get(connection, _OWNER, names.identity)
        if note and note["code"] == code_digest():
            saved = from_json(_Saved, note)
            if saved.names == names and ledger.has(connection, saved.position):
                history.update(saved.summaries)
                return _Followed(history, saved.position)
        return _Followed(history)


def _names_of(entry: Entry, index: Index) -> _Names:
    shared = entry.fault_identity
    twins = {twin.path for twin in index.of_fault(shared)} - {entry.path}
    if not (entry.clusters or twins):
        return _Names(entry.identity, entry.identity, ())
    return _Names(entry.identity, shared, tuple(sorted(twins)))


def _changed_incidents(
    connection: Connection, names: _Names, followed: _Followed, end: Position
) -> set[int]:
    """Return the entry's incidents that have new lines.

    It goes through the entry's incidents or through the new lines, whichever are fewer.
    """
    identities, known = {names.identity, names.shared}, followed.history.summaries
    seen = followed.position.line
    if end.line - seen > len(known):
        return ledger.incidents_of(connection, identities, changed_after=seen)
    return {
        incident
        for incident, identity in ledger.subjects_after(connection, seen)
        if incident in known or identity in identities
    }


def _summary(names: _Names, lines: Mapping[int, LedgerEvent]) -> Summary | None:
    """Return what an incident says of the entry, or None if it speaks only of a twin."""
    shared = {line: event for line, event in lines.items() if event.identity == names.shared}
    if any(event.data.get("entry") in names.twins for event in shared.values()):
        # Those lines are the twin's. The entry may have answered too, before or after a 👎.
        others = (event for line, event in lines.items() if line not in shared)
        has_a_part = any(event.identity == names.identity for event in others)
        return summarise(names.identity, lines) if has_a_part else None
    own = dict(lines)
    if names.shared != names.identity:
        own |= {line: replace(event, identity=names.identity) for line, event in shared.items()}
    return summarise(names.identity, own)
