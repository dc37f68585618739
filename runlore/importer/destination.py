"""Writes imported entries to their folder, and recognises what earlier imports left. This blocks.

An entry's front matter holds digests of its input and of its own text. So an input is known again
under any name, and a person's edit is never written over.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from runlore.catalog.entry import Entry
from runlore.catalog.folder import Folder
from runlore.catalog.search import tokenize
from runlore.catalog.validation import MAX_TITLE_BYTES
from runlore.importer import compose
from runlore.importer.documents import Document
from runlore.importer.vocabulary import TIMELINE
from runlore.util.errors import InputError
from runlore.util.text import one_line

# What stands in the checksum's place while it is computed. Existing entries depend on this word.
NO_CHECKSUM = "unsealed"
# The `format` under an entry's `import` key. An entry without one is from a release that kept a
# part of each document and guessed at its cause, so it is written again if nobody has edited it.
FORMAT = 2
_CHECKSUM_LINE = re.compile(r"(?m)^(  written: ).*$")

# A ticket's key or a message's stamp is the same in every export, whatever the file is called.
_GLOBAL_KEY = re.compile(r"[A-Za-z]+-?\d+|\d{10}\.\d+")
# An edit keeps more than this share of the words of an entry's symptom, cause and steps. A new
# cause beside the old symptom and fix keeps about two thirds.
_KEPT_WORDS = 0.5
# What that release added to an author's words: headings, and a note on what it did not find.
_ADDED_WORDS = re.compile(r"(?m)^(?:#+ .*|The (?:cause|fix) is unknown.*|```text|- Title:)")


class Places:
    """Remembers where on this machine each imported document was read.

    Two teams may each have a `docs/2025-03-04.md`, and only the full path tells them apart. An
    entry goes to Git and must not hold such a path, so the paths are kept in the state folder: one
    file for each digest of a document's words, with paths that each end in a NUL.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def of(self, content: str) -> set[Path]:
        """Return the files in which these words were found on this machine."""
        file = self._folder / content
        # The digest may come from an entry, in which anyone can write anything.
        if not (content.isalnum() and os.path.isfile(file)):  # noqa: PTH113, which never raises
            return set()
        try:
            paths = file.read_bytes().split(b"\0")[:-1]
        except OSError as error:
            raise InputError(f"{file}: cannot be read: {error.strerror}") from error
        return {Path(os.fsdecode(path)) for path in paths}

    def add(self, content: str, place: Path) -> None:
        """Record that these words were found in this file."""
        if place in self.of(content):
            return
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with (self._folder / content).open("ab") as file:
                file.write(os.fsencode(place) + b"\0")
        except OSError as error:
            raise InputError(
                f"{self._folder}: cannot be written: {error.strerror}; pass another --state"
            ) from error


@dataclass(frozen=True, slots=True)
class ImportedEntry:
    """An entry in the destination, with what its front matter says of its import."""

    entry: Entry
    # Digests of where its input was, and of what that said.
    origin: str
    content: str
    used_model: bool
    is_outdated: bool
    is_edited: bool

    @classmethod
    def of(cls, entry: Entry, *, is_edited: bool = False) -> "ImportedEntry":
        """Read that from the entry's `import` key."""
        values = dict(entry.provenance)
        return cls(
            entry,
            origin=values.get("origin", ""),
            content=values.get("read", ""),
            used_model="model" in values,
            is_outdated="read" in values and "format" not in values,
            is_edited=is_edited,
        )


def digest(*parts: object) -> str:
    """Return the SHA-256 of some values."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def short_digest(*parts: object) -> str:
    """Return a short digest with a letter in front, so that YAML never reads a number."""
    return f"h{digest(*parts)[:16]}"


def with_checksum(text: str) -> str:
    """Write the checksum of an entry's text into its `written` key."""
    checksum = short_digest(_CHECKSUM_LINE.sub(rf"\1{NO_CHECKSUM}", text, count=1))
    return _CHECKSUM_LINE.sub(rf"\1{checksum}", text, count=1)


def is_unedited(text: str) -> bool:
    """Return whether the text is just as an import wrote it."""
    return bool(_CHECKSUM_LINE.search(text)) and with_checksum(text) == text


class Destination:
    """The folder that an import writes to, with the entries that are in it."""

    def __init__(self, root: Path, entry_bytes: int) -> None:
        try:
            root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{root}: cannot be made a folder: {error.strerror}") from error
        self.root = root
        self._folder = Folder(root, entry_bytes)
        self._folder.scan()
        self.known = {
            entry.path: ImportedEntry.of(entry, is_edited=not is_unedited(self.text_of(entry.path)))
            for entry in self._folder.entries
        }
        # Those of the entries that say which input they hold.
        self.fingerprints = {each.entry.fingerprint for each in self.known.values() if each.content}

    def text_of(self, path: str) -> str:
        """Return the text of one entry's file."""
        return self._folder.text_of(path)

    def is_free(self, path: str, earlier: ImportedEntry | None) -> bool:
        """Return whether nothing is at a path, or `earlier` is and is still unedited."""
        if not os.path.lexists(self.root / path):
            return True
        return earlier is not None and is_unedited(self.text_of(path))

    def write(self, entry: Entry, text: str) -> None:
        """Write an entry atomically, since a daemon may be reading the folder."""
        file = self.root / entry.path
        partial = file.with_name(f".{file.name}.partial")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            partial.write_text(text, encoding="utf-8", newline="\n")
            partial.replace(file)
        except OSError as error:
            raise InputError(f"{file}: cannot be written: {error.strerror}") from error
        self.known[entry.path] = ImportedEntry.of(entry)
        self.fingerprints.add(entry.fingerprint)


def has_global_key(document: Document) -> bool:
    """Return whether a record's id is the same in every export, as a ticket's key is."""
    return bool(_GLOBAL_KEY.fullmatch(document.key))


def earlier_version(
    document: Document, place: Path, same_origin: Iterable[ImportedEntry], places: Places
) -> ImportedEntry | None:
    """Return the entry that a changed document is a new version of, if any.

    `same_origin` are the entries whose input had the same name, and `place` is the document's file.
    A name alone is not enough, since teams reuse file names and row ids. In doubt the answer is
    None: a wrong no makes a second entry, and a wrong yes loses the first.
    """
    found_elsewhere = None
    for earlier in same_origin:
        if _is_another_day(document, earlier.entry):
            continue
        has_its_title = one_line(compose.title_of(document), MAX_TITLE_BYTES) == earlier.entry.title
        has_its_words = _keeps_the_words(document, _gist_of(earlier.entry))
        read_at = places.of(earlier.content)
        # An outdated entry has no known place, and an edited one is never replaced.
        if place in read_at or (earlier.is_outdated and earlier.is_edited):
            if has_its_title or has_its_words:
                return earlier
        elif has_its_words and has_global_key(document):
            began = earlier.entry.occurred_at
            has_its_time = "T" in began and began == document.occurred_at
            if has_its_title or has_its_time:
                found_elsewhere = found_elsewhere or earlier
        # A file that is still in its old place has not moved here.
        elif has_its_words and has_its_title and not any(map(_is_still_there, read_at)):
            found_elsewhere = found_elsewhere or earlier
    return found_elsewhere


def outdated_copy(document: Document, outdated: Iterable[ImportedEntry]) -> ImportedEntry | None:
    """Return the outdated entry that was made of this very document, if any.

    Its digest cannot be computed any more. But it has no word that the document lacks, or else a
    person has edited it and most of its words are the document's.
    """
    for each in outdated:
        words = set(tokenize(f"{document.source} {document.text} Someone"))
        is_copy = words.issuperset(tokenize(_ADDED_WORDS.sub("", each.entry.body)))
        is_edited_copy = each.is_edited and _keeps_the_words(document, each.entry.body)
        if (is_copy or is_edited_copy) and not _is_another_day(document, each.entry):
            return each
    return None


def _is_another_day(document: Document, entry: Entry) -> bool:
    """Return whether the two have different dates, and not just another event of one timeline."""
    if len({entry.occurred_at[:10], document.occurred_at[:10]} - {""}) < 2:
        return False
    dates = [line for line in document.text_of(TIMELINE).split("\n") if re.search(r"\d{4}", line)]
    return not dates or not all(line.strip() in entry.body for line in dates)


def _is_still_there(place: Path) -> bool:
    """Return whether the file exists, or the archive that it was in."""
    return any(map(os.path.isfile, (place, *place.parents)))


def _gist_of(entry: Entry) -> str:
    """Return an entry's symptom, cause and steps, or else all of its text."""
    gist = " ".join([entry.symptom, entry.cause, *(step.text for step in entry.steps)])
    return gist.strip() or entry.body


def _keeps_the_words(document: Document, text: str) -> bool:
    old = set(tokenize(text))
    return len(old.intersection(tokenize(document.text))) > _KEPT_WORDS * len(old)
