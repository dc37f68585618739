"""Reads a folder of entries. Each scan parses only the files that have changed. This blocks."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from runlore.catalog.cache import ParseCache, Parsed, key_of
from runlore.catalog.entry import Entry
from runlore.catalog.format import parse_entry
from runlore.catalog.search import Terms, forget_words
from runlore.catalog.validation import Problem, is_faulty
from runlore.util.errors import InputError
from runlore.util.text import decode

COMMONS_PREFIX = "commons:"

_MARKDOWN = re.compile(r"(?i).+\.(?:md|markdown)")
_NOT_ENTRIES = re.compile(
    r"(?i)(?:_?index|log|readme(?:[._-].*)?|contributing|change(?:log|s)|licen[cs]e|notice|authors"
    r"|code[_-]of[_-]conduct|maintainers|pull_request_template|(?-i:[A-Z_]+))\.\w+"
)
_HAS_TYPE = re.compile(r"(?im)^type *:")

# Only a scan of every file finds one that was edited in place. In a large catalog that is done
# seldom enough to take under 1% of a core: every 20 s for 10,000 files.
_MANY_FILES, _SECONDS_PER_FILE = 500, 0.002

_Stamp = tuple[int, int, int]
# None is for a file that is not meant as an entry.
_Reading = Parsed | Problem | None


class Folder:
    """A folder of entries. A scan parses only the files that have changed. Its methods block."""

    def __init__(
        self,
        root: Path,
        max_entry_bytes: int,
        *,
        commons: bool = False,
        cache: ParseCache | None = None,
    ) -> None:
        self.root = root
        self._max_bytes = max_entry_bytes
        self.is_commons = commons
        self._cache = cache
        self._files: dict[str, _Reading] = {}
        self._cache_keys: dict[str, bytes] = {}
        self._stamps: dict[str, _Stamp] = {}
        self._folders: dict[Path, _Stamp] = {}
        self._walked_at = 0.0

    @property
    def parsed(self) -> list[Parsed]:
        """What the last scan made of the files that it could parse."""
        return [parsed for parsed in self._files.values() if isinstance(parsed, Parsed)]

    @property
    def entries(self) -> list[Entry]:
        """The entries of those files."""
        return [parsed.entry for parsed in self.parsed]

    @property
    def problems(self) -> list[Problem]:
        """Why the other files could not be parsed."""
        return [parsed for parsed in self._files.values() if isinstance(parsed, Problem)]

    def scan(self) -> bool:
        """Parse new and changed files, and return whether anything has changed.

        Raises InputError if the folder cannot be read. The last scan then stands.
        """
        if self._can_skip_scan():
            return False
        self._folders, self._walked_at = {}, time.monotonic()
        try:
            found = dict(self._walk(self.root, "", {self.root.resolve()}))
        except OSError as error:
            self._folders = {}
            raise InputError(
                f"{self.root}: the catalog cannot be read: {error.strerror}"
            ) from error
        if found == self._stamps:
            return False
        changed = [path for path, stamp in found.items() if self._stamps.get(path) != stamp]
        known = self._files | self._load(changed)
        is_only_adding = 0 < len(self._stamps) == len(found) - len(changed)
        self._files, self._stamps = {path: known[path] for path in sorted(found)}, found
        if self._cache and not is_only_adding:
            self._cache_keys = {
                path: key for path, key in self._cache_keys.items() if path in found
            }
            self._cache.keep_only(set(self._cache_keys.values()))
        return True

    def text_of(self, path: str) -> str:
        """Return the text of one file. Raises InputError."""
        return decode(self._read(path))

    def _read(self, path: str) -> bytes:
        try:
            with (self.root / path).open("rb", buffering=0) as stream:
                if os.fstat(stream.fileno()).st_size > self._max_bytes:
                    raise InputError(
                        f"is larger than limits.entry_bytes ({self._max_bytes}); split it"
                    )
                return stream.readall()
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}") from error

    def _can_skip_scan(self) -> bool:
        """Return whether a large catalog was scanned lately, and no folder has changed.

        Adding, removing or replacing a file, as Git does, shows in its folder's stamp.
        """
        files = len(self._stamps)
        if files < _MANY_FILES or time.monotonic() - self._walked_at > files * _SECONDS_PER_FILE:
            return False
        try:
            now = {folder: _stamp(folder.stat()) for folder in self._folders}
        except OSError:
            return False
        return bool(now) and now == self._folders

    def _load(self, paths: Sequence[str]) -> dict[str, _Reading]:
        """Read these files, and parse those that are not in the cache."""
        loaded: dict[str, _Reading] = {}
        contents: dict[str, bytes] = {}
        for path in paths:
            try:
                contents[path] = self._read(path)
            except InputError as error:
                loaded[path] = self._problem(path, error)
        if self._cache is None:
            return loaded | {path: self._parse(path, data) for path, data in contents.items()}

        keys = {path: key_of(self._name(path), data) for path, data in contents.items()}
        # Later scans load only files that have changed, so they do not look in the cache.
        cached = {} if self._stamps else self._cache.get(set(keys.values()))
        fresh = {}
        for path, key in keys.items():
            loaded[path] = reading = cached.get(key) or self._parse(path, contents[path])
            if key not in cached and isinstance(reading, Parsed):
                fresh[key] = reading
        forget_words()
        self._cache.put(fresh)
        self._cache_keys |= keys
        return loaded

    def _parse(self, path: str, data: bytes) -> _Reading:
        text = decode(data)
        try:
            entry = replace(parse_entry(self._name(path), text), commons=self.is_commons)
        except InputError as error:
            return self._problem(path, error, text)
        return Parsed(entry, is_faulty(entry), Terms.of(entry))

    def _problem(self, path: str, error: InputError, text: str = "") -> Problem | None:
        # SECURITY.md is a repository's own file, but OOM.md with a `type` is an entry. A `type` in
        # a code block is only an example.
        has_type = _HAS_TYPE.search(re.split("```|~~~", text, maxsplit=1)[0])
        is_no_entry = _NOT_ENTRIES.fullmatch(Path(path).name) and not has_type
        return None if is_no_entry else Problem(self._name(path), str(error))

    def _name(self, path: str) -> str:
        return COMMONS_PREFIX + path if self.is_commons else path

    def _walk(self, folder: Path, prefix: str, inside: set[Path]) -> Iterator[tuple[str, _Stamp]]:
        """Yield the path and stamp of each file that may be an entry.

        Links are followed, as a ConfigMap mount needs, but not out of the catalog or in circles.
        """
        self._folders[folder] = _stamp(folder.stat())
        with os.scandir(folder) as listing:
            children = [child for child in listing if not child.name.startswith(".")]
        for child in children:
            target = None
            if child.is_symlink() or child.is_dir():
                target = Path(os.path.realpath(child.path))
                if target in inside or not target.is_relative_to(self.root.resolve()):
                    continue
            path = prefix + child.name
            if target and child.is_dir():
                yield from self._walk(target, f"{path}/", inside | {target})
            elif (path in self._stamps or _may_be_an_entry(child.name)) and child.is_file():
                yield path, _stamp(child.stat())


def _stamp(stat: os.stat_result) -> _Stamp:
    return stat.st_mtime_ns, stat.st_size, stat.st_ino


def _may_be_an_entry(name: str) -> bool:
    return bool(_MARKDOWN.fullmatch(name)) and not _NOT_ENTRIES.fullmatch(name.lower())
