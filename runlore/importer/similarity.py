"""Finds imported entries that tell nearly the same story. They are reported, and all are kept.

Two similar reports from different days are a recurrence, which is worth knowing.
"""

import re
from collections.abc import Mapping
from functools import cache

from runlore.catalog.search import Index
from runlore.importer.destination import ImportedEntry

# The share of their words that two reports have in common. Half is a rewording or a copy with
# additions; reports of unrelated faults from one template share far less.
_SIMILAR = 0.5
# Under one title, much less is enough.
_SIMILAR_WITH_ONE_TITLE = 0.15
_CANDIDATES = 4
_QUERY_CHARS = 400


class SimilarityIndex:
    """Compares entries by the words of their title, symptom, cause and steps."""

    def __init__(self, known: Mapping[str, ImportedEntry]) -> None:
        self._known = known
        self._index = Index(each.entry for each in known.values())
        self._words = cache(self._words_of)

    def of(self, path: str) -> dict[str, str]:
        """Return the paths of the entries like this one, each with a note for the reader."""
        own = self._known[path]
        query = f"{own.entry.title} {own.entry.description} {own.entry.cause}"[:_QUERY_CHARS]
        found = {}
        for entry, _ in self._index.search(query, _CANDIDATES):
            ours, theirs = self._words(path), self._words(entry.path)
            has_same_title = entry.title.casefold() == own.entry.title.casefold()
            needed = _SIMILAR_WITH_ONE_TITLE if has_same_title else _SIMILAR
            if entry.path != path and len(ours & theirs) >= needed * len(ours | theirs):
                days = {own.entry.occurred_at[:10], entry.occurred_at[:10]}
                is_recurrence = len(days - {""}) == 2
                verb = "looks like a recurrence of" if is_recurrence else "is a near-duplicate of"
                found[entry.path] = f"{verb} {entry.path}"
        return found

    def _words_of(self, path: str) -> frozenset[str]:
        entry = self._known[path].entry
        text = " ".join([entry.title, entry.symptom, entry.cause, *(s.text for s in entry.steps)])
        return frozenset(re.findall(r"[^\W\d_]{4,}", text.casefold()))
