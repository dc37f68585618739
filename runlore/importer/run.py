"""Runs one import: reads everything, writes an entry for each document, and compares them."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from runlore.catalog.entry import Entry, not_extracted
from runlore.catalog.format import parse_entry
from runlore.catalog.markdown import CAUSE
from runlore.catalog.validation import MAX_TITLE_BYTES, check_entry, is_faulty
from runlore.importer import compose, destination, marked, templates
from runlore.importer.destination import (
    FORMAT,
    NO_CHECKSUM,
    Destination,
    ImportedEntry,
    Places,
    digest,
    short_digest,
    with_checksum,
)
from runlore.importer.documents import Document, Skip
from runlore.importer.inputs import Input, find_files, read_files
from runlore.importer.quoted import Quoter
from runlore.importer.similarity import SimilarityIndex
from runlore.importer.vocabulary import KIND
from runlore.proposals.drafts import slug_of
from runlore.util.errors import InputError
from runlore.util.text import one_line

# Passes on the items of one stage, given its name and their number, and may show progress.
Track = Callable[[Iterable[Any], str, int], Iterable[Any]]

_IMPORTED = "is already imported"
_EDITED = f"{_IMPORTED}, and the entry has been edited since"
# Inputs for one turn in a thread: few enough for Ctrl-C to be felt at once.
_BATCH = 100
_PLANNED_WORK = re.compile(r"(?i)story|epic|(?:sub-?)?task|(?:new )?feature|improvement|spike")
# With no known section, less text than this is a pointer or a stub: about eight words.
_FEWEST_BYTES = 45


@dataclass(slots=True)
class ImportResult:
    """What became of one input. Its fields are public JSON."""

    input: str
    # Also set for an input that is skipped because this entry already holds it.
    path: str | None = None
    skipped: str | None = None
    type: str | None = None
    similar: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # What a person still has to add to its entry.
    needs_person: str | None = None


@dataclass
class Importer:
    """One run of `kb import`."""

    destination: Destination
    places: Places
    entry_bytes: int
    quoter: Quoter | None = None
    date_order: str | None = None
    track: Track = lambda items, stage, total: items
    # The catalog's entries, if the import is to be proposed to one.
    merged: Sequence[Entry] = ()
    # What earlier imports wrote, by the digest of their input's words and by that of its name.
    _by_content: dict[str, ImportedEntry] = field(init=False)
    _by_origin: dict[str, list[ImportedEntry]] = field(init=False)
    # The outdated entries whose input has another name now, or is not here.
    _by_title: dict[str, list[ImportedEntry]] = field(init=False)

    async def run(self, paths: Sequence[Path]) -> list[ImportResult]:
        """Import everything under these paths, and return a result for each input."""
        inputs = await asyncio.to_thread(self._read, paths)
        await asyncio.to_thread(self._index_earlier, inputs)
        import_one = partial(self._import, asyncio.get_running_loop())
        pending = map(import_one, self.track(inputs, "Writing", len(inputs)))
        results: list[ImportResult] = []
        for _ in range(len(inputs) // _BATCH + 1):
            results += await asyncio.to_thread(list, islice(pending, _BATCH))
        await asyncio.to_thread(self._compare, [o for o in results if not o.skipped])
        return results

    def _read(self, paths: Sequence[Path]) -> list[Input]:
        with ExitStack() as stack:
            files = find_files(paths, self.destination.root, stack)
            batches = read_files(files, self.entry_bytes, self.date_order)
            return [each for batch in self.track(batches, "Reading", len(files)) for each in batch]

    def _index_earlier(self, inputs: list[Input]) -> None:
        known = list(self.destination.known.values())
        # To an entry of the catalog that has been rewritten, or is to be, an import into an empty
        # folder would give a second fingerprint.
        elsewhere = (e for e in self.merged if e.fingerprint not in self.destination.fingerprints)
        for each in map(ImportedEntry.of, elsewhere):
            is_rewritten = each.content and each.entry.fingerprint != digest(each.content)
            if each.is_outdated or is_rewritten:
                known.append(each)
        documents = [(each, each.read) for each in inputs if isinstance(each.read, Document)]
        contents = {_content_digest(document) for _, document in documents}
        origins = {_origin_digest(given, document) for given, document in documents}
        self._by_content = {each.content: each for each in known}
        self._by_origin, self._by_title = defaultdict(list), defaultdict(list)
        for each in known:
            if each.is_outdated and each.origin not in origins:
                self._by_title[each.entry.title].append(each)
            # An entry whose own input is here unchanged is no other input's earlier version.
            elif each.content not in contents:
                self._by_origin[each.origin].append(each)

    def _import(self, loop: asyncio.AbstractEventLoop, given: Input) -> ImportResult:
        """Import one input. This blocks, and a model is asked on `loop`."""
        document = given.read
        if isinstance(document, Skip):
            return ImportResult(given.shown, skipped=document.reason)
        if len(document.text) > self.entry_bytes:
            return ImportResult(given.shown, skipped=self._too_large())
        reason = _why_no_entry(document)
        if reason:
            return ImportResult(given.shown, skipped=reason)
        content, origin = _content_digest(document), _origin_digest(given, document)
        self.places.add(content, given.place)
        same = self._by_content.get(content)
        earlier = same or self._earlier_version(origin, document, given.place)
        if earlier and earlier.is_edited:
            self._by_content[content] = earlier  # for a copy of this input
            return _skipped_for(given, earlier, _EDITED)
        extract = marked.extract(document)
        provenance = {"format": FORMAT, "origin": origin, "read": content, "written": NO_CHECKSUM}
        wants_quotes = extract.missing and not (extract.is_runbook or (same and same.used_model))
        if self.quoter and wants_quotes:
            asked = asyncio.run_coroutine_threadsafe(self.quoter.fill_in(document, extract), loop)
            if asked.result():
                provenance["model"] = True
        if same and "model" not in provenance:
            return _skipped_for(given, same, _IMPORTED)
        return self._write(given.shown, document, extract, provenance, earlier)

    def _earlier_version(
        self, origin: str, document: Document, place: Path
    ) -> ImportedEntry | None:
        """Find the entry that this document replaces. No other can then claim it."""
        same_origin = self._by_origin[origin]
        same_title = self._by_title[one_line(compose.title_of(document), MAX_TITLE_BYTES)]
        outdated = [each for each in (*same_origin, *same_title) if each.is_outdated]
        earlier = destination.outdated_copy(document, outdated) or destination.earlier_version(
            document, place, same_origin, self.places
        )
        if earlier:
            (same_origin if earlier in same_origin else same_title).remove(earlier)
        return earlier

    def _new_fingerprint(self, content: str) -> str:
        """Return a fingerprint that is not in use.

        An entry keeps the fingerprint of its first words, which another input may now have.
        """
        fingerprint = digest(content)
        while fingerprint in self.destination.fingerprints:
            fingerprint = digest(fingerprint)
        return fingerprint

    def _write(
        self,
        shown: str,
        document: Document,
        extract: marked.Extract,
        provenance: dict[str, Any],
        earlier: ImportedEntry | None,
    ) -> ImportResult:
        content = provenance["read"]
        fingerprint = earlier.entry.fingerprint if earlier else self._new_fingerprint(content)
        own = {"fingerprint": fingerprint, "import": provenance}
        text = compose.compose(document, extract, own)
        kind = compose.type_of(extract)
        name = f"{slug_of(compose.title_of(document)) or 'entry'}-{fingerprint[:8]}.md"
        path = earlier.entry.path if earlier else f"{kind.lower()}s/{name}"
        text = with_checksum(text)
        if len(text.encode()) > self.entry_bytes:
            return ImportResult(shown, skipped=self._too_large())
        if not self.destination.is_free(path, earlier):
            return ImportResult(shown, path, _EDITED)
        try:
            entry = parse_entry(path, text)
        except InputError as error:
            return ImportResult(shown, skipped=f"gives no valid entry: {error}")
        if is_faulty(entry):
            errors = [problem.message for problem in check_entry(entry) if problem.is_error]
            return ImportResult(shown, skipped=f"gives no valid entry: {errors[0]}")
        self.destination.write(entry, text)
        self._by_content[content] = self.destination.known[path]
        notes = list(document.notes)
        if earlier:
            notes.append("replaces its earlier import")
        return ImportResult(shown, path, type=kind, notes=notes, needs_person=_lacking_in(entry))

    def _compare(self, written: list[ImportResult]) -> None:
        similarity = SimilarityIndex(self.destination.known)
        for result in self.track(written, "Comparing", len(written)):
            notes_by_path = similarity.of(result.path)
            result.similar += notes_by_path
            result.notes += notes_by_path.values()

    def _too_large(self) -> str:
        return f"would be larger than limits.entry_bytes ({self.entry_bytes}); split it"


def _why_no_entry(document: Document) -> str | None:
    """Return why a document gives no entry, or None if it gives one."""
    if templates.is_blank(document):
        return "is a blank template: it has only headings, instructions and placeholders"
    kind = document.fact(KIND)
    if document.key and _PLANNED_WORK.fullmatch(kind) and not document.having(CAUSE):
        return f"is planned work ({kind}), and names no cause"
    # A row that says only what broke and when still counts as an occurrence.
    is_occurrence = document.key and document.title and document.occurred_at
    has_section = any(part.meaning and part.text for part in document.parts)
    prose = re.sub(r"https?://\S+", "", " ".join(part.text for part in document.parts))
    if is_occurrence or has_section or len(prose.encode()) >= _FEWEST_BYTES:
        return None
    return "has nothing to learn from: no symptom, cause, fix or steps"


def _content_digest(document: Document) -> str:
    """Digest a document's words, wherever they are kept and however they are spaced."""
    return short_digest(document.occurred_at, document.resolved_at, document.text.split())


def _origin_digest(given: Input, document: Document) -> str:
    """Digest the name of a document's file and folder, and its key in an export."""
    return short_digest("" if destination.has_global_key(document) else given.home, document.key)


def _lacking_in(entry: Entry) -> str | None:
    """Say what a person has to do before an entry can answer an incident, if anything."""
    if not entry.is_open_case:
        return None
    lacking = not_extracted(cause=not entry.cause, fix=not entry.steps)
    return lacking or "Its type is still Concept."


def _skipped_for(given: Input, earlier: ImportedEntry, reason: str) -> ImportResult:
    notes = given.read.notes if isinstance(given.read, Document) else []
    entry = earlier.entry
    return ImportResult(
        given.shown, entry.path, reason, entry.type, notes=notes, needs_person=_lacking_in(entry)
    )
