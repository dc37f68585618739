"""Finds the files under the paths that a person named, and reads each. This blocks."""

import os
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from runlore.importer.documents import Document, Skip, redacted
from runlore.importer.readers import exports, limits, slack, tables
from runlore.importer.readers.markdown import read_documents
from runlore.importer.timing import set_times
from runlore.util.errors import InputError, TooLargeError
from runlore.util.parsing import load_json
from runlore.util.text import decode

MIB = 1024 * 1024
# Everything is read into memory before anything is written. A year of a busy Slack workspace's
# incident channels, or a Jira export at its own limit, is a fraction of these.
MAX_FILES = 20_000
MAX_EXPORT_BYTES = 50 * MIB
MAX_TOTAL_BYTES = 500 * MIB
MAX_TOTAL_PARTS = 2 * limits.MAX_PARTS
# Some exports pad a field with NULs. Compressed data has twice this share, and other binaries more.
_MOST_NULS = 1 / 512

_EXPORTS = {
    ".csv": tables.read_csv,
    ".tsv": tables.read_csv,
    ".json": exports.read_json,
    ".jsonl": exports.read_json,
    ".ndjson": exports.read_json,
    ".yaml": exports.read_yaml,
    ".yml": exports.read_yaml,
}
# A name may lack an extension, and a dot in it need not start one.
_PROSE = re.compile(r"|\.(?:md|markdown|mdx|mdown|txt|text|rst|wiki|\d+|.*\W.*)")
_REPOSITORY_FILE = re.compile(
    r"(?i)(?:licen[cs]e|copying|notice|contributing|code.of.conduct|changelog|codeowners|authors"
    r"|makefile|dockerfile)(?:\.\w+)?"
)


@dataclass(frozen=True, slots=True)
class InputFile:
    """A file or an archive's member that has not been read yet."""

    # Where the person will look for it, and its name in an entry, which holds nothing above the
    # folder that they named.
    shown: PurePosixPath
    source: str
    # Its folder's name and its own, which stay the same however it is reached.
    home: str
    size: int
    open: Callable[[], IO[bytes]]
    # Its full path on this machine. An archive's member has its name below the archive's.
    place: Path = Path()

    def text(self, limit: int) -> str:
        """Return its text. Raises InputError if it is binary or larger than `limit` bytes."""
        if self.size > limit:
            raise TooLargeError(f"is larger than the limit of {limit / MIB:g} MiB; split it")
        try:
            with self.open() as stream:
                text = decode(stream.read(limit))
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}") from error
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError("cannot be unpacked: it is damaged or encrypted") from error
        if text.count("\0") > max(2, len(text) * _MOST_NULS):
            raise InputError("is not text; save it as markdown, CSV or JSON")
        return text.replace("\0", "")


@dataclass(frozen=True, slots=True)
class Input:
    """A document that was read, or why one was skipped, with where it came from."""

    shown: str
    home: str
    place: Path
    read: Document | Skip


def find_files(paths: Sequence[Path], out: Path, stack: ExitStack) -> list[InputFile]:
    """List the files under these paths, and the members of archives, which `stack` keeps open.

    Raises InputError before anything is read if a path is missing or there is too much.
    """
    files: dict[str, InputFile] = {}
    total = 0
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110, since Path.exists raises for some paths
            raise InputError(f"{path}: there is no such file or folder")
        for found in _walk(path, out.resolve()) if path.is_dir() else [path]:
            top = Path(os.path.abspath(path)).name  # noqa: PTH100, to keep a link's own name
            for file in _unpacked(found, str(top / found.relative_to(path)), stack):
                files.setdefault(str(file.shown), file)
                if file.size <= MAX_EXPORT_BYTES:  # a larger one is skipped unread
                    total += file.size
                if len(files) > MAX_FILES or total > MAX_TOTAL_BYTES:
                    raise TooLargeError(
                        f"{path}: an import takes at most {MAX_FILES:,} files and "
                        f"{MAX_TOTAL_BYTES // MIB} MiB; import a part at a time"
                    )
    return list(files.values())


def read_files(
    files: Sequence[InputFile], entry_bytes: int, order: str | None
) -> Iterator[list[Input]]:
    """Yield each file's inputs in turn. Raises TooLargeError once they are too much to hold."""
    parts = 0
    for batch in _read_each(files, entry_bytes, order):
        parts += sum(limits.parts_in(each.read) for each in batch)
        if parts > MAX_TOTAL_PARTS:
            raise TooLargeError(
                f"an import takes at most {MAX_TOTAL_PARTS:,} records, fields and sections; "
                "import a part at a time"
            )
        yield batch


def _read_each(
    files: Sequence[InputFile], entry_bytes: int, order: str | None
) -> Iterator[list[Input]]:
    """Yield one batch for each file. A Slack channel comes whole, with its last day."""
    by_path = {file.shown: file for file in files}
    days = defaultdict(list)
    for file in files:
        if slack.DAY_FILE.fullmatch(file.shown.name):
            days[file.shown.parent].append(file)
    roots = {channel.parent for channel in days}
    for file in files:
        if slack.DAY_FILE.fullmatch(file.shown.name):
            channel = days[file.shown.parent]
            if file is channel[-1]:
                yield from _read_slack_channel(channel, by_path, order)
            else:
                yield []
        elif file.shown.parent in roots and _is_slack_index(file):
            yield []
        else:
            yield _as_inputs(file, _read(file, entry_bytes), order)


def _read(file: InputFile, entry_bytes: int) -> list[Document | Skip]:
    suffix = file.shown.suffix.lower()
    try:
        if suffix in _EXPORTS:
            text = file.text(MAX_EXPORT_BYTES)
            found = []
            if re.search(r"\S", text):
                found = limits.collect(_EXPORTS[suffix](file.source, text))
            return found or [Skip(file.source, "has no records")]
        if _REPOSITORY_FILE.fullmatch(file.shown.name):
            raise InputError("is a repository's own file")
        if suffix == ".zip":
            raise InputError("is a damaged archive, or one inside another; unpack it")
        if not _PROSE.fullmatch(suffix):
            raise InputError(f"is a {suffix} file; save it as markdown, text, CSV or JSON")
        return limits.collect(read_documents(file.source, file.text(entry_bytes)))
    except InputError as error:
        return [Skip(file.source, str(error))]


def _read_slack_channel(
    days: list[InputFile], files: dict[PurePosixPath, InputFile], order: str | None
) -> Iterator[list[Input]]:
    """Read a channel's days as one export. A file only named like a day is read alone."""
    first, users = days[0], {}
    listed = files.get(first.shown.parent.parent / "users.json")
    if listed:
        with suppress(InputError):  # most messages also carry their author's name
            users = slack.names_in(_load_json(listed)[0])
    source = first.source.rpartition("/")[0] or first.source
    whole = replace(
        first, shown=first.shown.parent, source=source, home=first.home.partition("/")[0]
    )
    messages: list[Any] = []
    values = size = 0
    try:
        for day in days:
            data, count = None, 0
            with suppress(InputError):  # reported below
                data, count = _load_json(day)
            if slack.are_messages(data):
                messages += data or []
                values, size = values + count, size + day.size
                _check_channel(values, size)
            else:
                yield _as_inputs(day, _read(day, 0), order)
        found = limits.collect(slack.read_channel(source, messages, users))
    except TooLargeError as error:
        found = [Skip(source, str(error))]
    yield _as_inputs(whole, found, order)


def _check_channel(values: int, size: int) -> None:
    if values > limits.MAX_JSON_VALUES or size > MAX_EXPORT_BYTES:
        raise TooLargeError(
            f"has more than {MAX_EXPORT_BYTES // MIB} MiB or {limits.MAX_JSON_VALUES:,} JSON "
            "values; import fewer of its days at a time"
        )


def _is_slack_index(file: InputFile) -> bool:
    names = "users|org_users|channels|groups|dms|mpims|integration_logs|canvases|lists|huddle_\\w+"
    return bool(re.fullmatch(rf"(?:{names}|file_conversations)\.json", file.shown.name))


def _load_json(file: InputFile) -> tuple[Any, int]:
    """Return a file's data, and how many values that holds."""
    text = file.text(MAX_EXPORT_BYTES)
    count = limits.check_json(text)
    return load_json(text), count


def _as_inputs(file: InputFile, found: list[Document | Skip], order: str | None) -> list[Input]:
    set_times([read for read in found if isinstance(read, Document)], order)
    return [
        Input(f"{file.shown}{read.source.removeprefix(file.source)}", file.home, file.place, read)
        for read in found
    ]


def _walk(folder: Path, out: Path) -> Iterator[Path]:
    """Yield a folder's files, but not hidden ones, links to folders or the import's own output."""
    unreadable: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=unreadable.append):
        here = Path(parent)
        folders[:] = sorted(n for n in folders if n[0] != "." and (here / n).resolve() != out)
        yield from (here / name for name in sorted(names) if name[0] != ".")
    yield from (Path(error.filename) for error in unreadable)


def _unpacked(path: Path, source: str, stack: ExitStack) -> Iterator[InputFile]:
    """Yield the file, or an archive's members, which are read in place and never extracted."""
    source, shown = redacted(source), PurePosixPath(path)
    place = Path(os.path.realpath(path))
    if path.suffix.lower() == ".zip" and path.is_file():
        with suppress(OSError, zipfile.BadZipFile):
            archive = stack.enter_context(zipfile.ZipFile(path))
            for member in sorted(archive.infolist(), key=lambda member: member.filename):
                name = redacted(member.filename).lstrip("/")
                if not member.is_dir() and not re.search(r"(?:^|/)(?:\.|__MACOSX)", name):
                    home, opener = "/".join(name.split("/")[-2:]), partial(archive.open, member)
                    yield InputFile(
                        shown / name,
                        f"{source}/{name}",
                        home,
                        member.file_size,
                        opener,
                        place / name,
                    )
            return
    size = path.stat().st_size if os.path.isfile(path) else 0  # noqa: PTH113
    home = f"{path.absolute().parent.resolve().name}/{path.name}"
    yield InputFile(shown, source, home, size, partial(_open, path), place)


def _open(path: Path) -> IO[bytes]:
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError("is a pipe or a device; save it as a file")
    return path.open("rb")
