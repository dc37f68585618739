"""Reads a change from JSON or from a range of commits, and outcomes and histories from JSON.

All of it comes from outside, so it is checked and redacted here. Only resolved commit ids reach
git's diff.
"""

import asyncio
import re
from datetime import UTC, datetime, tzinfo
from typing import Any

from runlore.evidence.changes import Deploy
from runlore.preflight.manifests import bumps, reader_for, services_of
from runlore.preflight.model import DeployRecord
from runlore.util.errors import InputError
from runlore.util.git import Git, GitError
from runlore.util.parsing import load_json
from runlore.util.redaction import redact
from runlore.util.text import decode, printable
from runlore.util.time import parse_time

MAX_NAMES, NAME_CHARS = 5000, 500
_ID_CHARS, _TEXT_CHARS = 200, 1000
_LISTS = ("services", "files", "dependencies")

# Past this, a file counts by its path alone. The largest lock files are a few megabytes.
_MANIFEST_BYTES = 16 * 2**20


def read_change(data: Any, zone: tzinfo = UTC, now: datetime | None = None) -> Deploy:
    """Read a change from JSON. Raises InputError.

    `zone` is for a time without an offset, and `now` for a change without a time.
    """
    if not isinstance(data, dict):
        raise InputError('a change must be a JSON object, such as {"id": "c1", "at": "..."}')
    for key in _LISTS:
        # Read as absent, it would give a rating of some other change.
        misspellings = {key.title(), key.upper(), key[:-1], key.replace("ies", "y")} - {key}
        written = misspellings & data.keys()
        if written and key not in data:
            raise InputError(f"`{min(written)}` is not a key; write `{key}`")
    services, files, dependencies = (_names(data, key) for key in _LISTS)
    return Deploy(
        read_id(data.get("id")),
        now.astimezone(zone) if now and not data.get("at") else read_time(data.get("at"), zone),
        services,
        tuple(re.sub(r"^(?:\.?/)+", "", file.replace("\\", "/")) for file in files),
        dependencies,
        _text(data, "summary"),
    )


def read_outcome(data: Any) -> tuple[bool, str]:
    """Read from JSON whether a change failed, and why."""
    if not isinstance(data, dict) or not isinstance(data.get("failed"), bool):
        raise InputError("`failed` must be true or false, without quotes")
    return data["failed"], _text(data, "cause")


def read_report(data: Any, zone: tzinfo = UTC) -> DeployRecord:
    """Read a change together with its outcome."""
    return DeployRecord(read_change(data, zone), *read_outcome(data))


def read_history(text: str, zone: tzinfo = UTC) -> list[DeployRecord]:
    """Read changes with their outcomes from JSON Lines. An error names its line."""
    if not text.strip() or text.lstrip().startswith("["):
        found = "line 1: starts a JSON array" if text.strip() else "is empty"
        raise InputError(f"{found}; write one change a line, each a JSON object")
    records = []
    line_of_id: dict[str, int] = {}
    for number, line in enumerate(text.split("\n"), start=1):
        if not line.strip():
            continue
        try:
            record = read_report(load_json(line), zone)
            first = line_of_id.setdefault(record.change.id, number)
            if first != number:
                raise InputError(f"line {first} has the same `id`; give each change its own")
        except InputError as error:
            reason = str(error).replace("line 1 column", "column")
            raise InputError(f"line {number}: {reason}") from error
        records.append(record)
    return records


def read_id(value: object) -> str:
    """Check a change's id, and return it as text."""
    text = str(value).strip() if type(value) in (str, int) else ""
    if not text or len(text) > _ID_CHARS or not text.isprintable():
        raise InputError(f"`id` must be one line of text, of 1 to {_ID_CHARS} characters")
    return text


def read_time(value: object, zone: tzinfo) -> datetime:
    """Read a time and keep its offset. A date alone is refused, as it would mean midnight."""
    text = value.strip().upper() if isinstance(value, str) else ""
    try:
        if re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:", text) and parse_time(text):
            at = datetime.fromisoformat(text)
            return at if at.tzinfo else at.replace(tzinfo=zone)
    except ValueError:
        pass
    found = "is missing" if value is None else f"{str(value)[:40]!r} is not an RFC 3339 time"
    raise InputError(f"`at` {found}; write it like 2026-03-06T17:30:00+01:00")


async def read_range(git: Git, written: str, at: datetime) -> Deploy:
    """Read the change in a range of commits."""
    return await read_commits(git, *await ends_of(git, written), at)


async def ends_of(git: Git, written: str) -> tuple[str, str]:
    """Return the commits before and after a range.

    `A..B` and `A...B` are what B adds to A. One commit is what it adds to its first parent.
    """
    if await git.ask("rev-parse", "--git-dir") is None:
        raise InputError(f"{git.folder} is not in a Git repository; run this in the checkout")
    *start, end = re.split(r"\.{2,3}", written, maxsplit=1)
    head = await _commit(git, end or "HEAD")
    if not start:
        return await parent_of(git, head), head
    base = await _commit(git, start[0] or "HEAD")
    fork = await git.ask("merge-base", base, head)
    if not fork and await git.run("rev-parse", "--is-shallow-repository") == "true":
        raise InputError(
            "this shallow clone lacks where the range starts; run git fetch --unshallow"
        )
    # Where B adds nothing, it is a step back.
    return fork if fork and fork != head else base, head


async def parent_of(git: Git, commit: str) -> str:
    """Return a commit's first parent, or the empty tree if it has none."""
    header = (await git.run("cat-file", "commit", commit)).partition("\n\n")[0]
    parent = re.search(r"(?m)^parent (\w+)", header)
    if parent:
        return await _commit(git, parent[1])
    return await git.run("hash-object", "-t", "tree", "--stdin")


async def read_commits(git: Git, base: str, head: str, at: datetime) -> Deploy:
    """Read the files, services and dependencies that differ between two commits."""
    files = await changed_files(git, base, head)
    manifests = set([file for file in files if reader_for(file)][:MAX_NAMES])
    services, dependencies, added, removed = [], [], [], set()
    for file in files:
        if file in manifests:
            old, new = await asyncio.gather(file_at(git, base, file), file_at(git, head, file))
            services += await asyncio.to_thread(services_of, file, old, new)
            if not new:
                removed.update(await asyncio.to_thread(bumps, file, "", old))
            elif not old:
                added += await asyncio.to_thread(bumps, file, "", new)
            else:
                dependencies += await asyncio.to_thread(bumps, file, old, new)
        else:
            services += services_of(file)
    # A file that has moved is one removed and one added.
    dependencies += [pin for pin in added if pin not in removed]
    summary = await git.run("log", "-1", "--no-show-signature", "--format=%s", head, "--")
    lists = {"services": services, "files": files, "dependencies": dependencies}
    fitting = {
        key: [name for name in dict.fromkeys(names) if len(name) <= NAME_CHARS][:MAX_NAMES]
        for key, names in lists.items()
    }
    return read_change({"id": head, "at": at.isoformat(), "summary": summary, **fitting})


async def _commit(git: Git, name: str) -> str:
    is_name = name.isprintable() and not name.startswith(("-", "^"))
    verify = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    commit = await git.ask(*verify) if is_name else None
    if not commit:
        raise InputError(
            f"{name[:80]!r} is not a commit here; fetch it, or write a range like main...HEAD"
        )
    return commit


async def changed_files(git: Git, base: str, head: str) -> list[str]:
    """Return the files that differ between two commits."""
    listed = await git.run("diff-tree", "-r", "-z", "--no-renames", "--name-only", base, head)
    return [file for file in listed.split("\0") if file]


async def file_at(git: Git, commit: str, file: str) -> str:
    """Return a file's text at a commit, or no text if it is not there."""
    try:
        data = await git.output("cat-file", "blob", f"{commit}:{file}", limit=_MANIFEST_BYTES)
    except GitError:
        return ""
    return await asyncio.to_thread(decode, data)


def _names(data: dict[str, Any], key: str) -> tuple[str, ...]:
    listed = [] if data.get(key) is None else data[key]
    if not isinstance(listed, list) or not all(isinstance(name, str) for name in listed):
        raise InputError(f'`{key}` must be a list of texts, such as ["a", "b"]')
    if len(listed) > MAX_NAMES or any(len(name) > NAME_CHARS for name in listed):
        raise InputError(f"`{key}` may have {MAX_NAMES} items of {NAME_CHARS} characters each")
    names = (" ".join(printable(name).split()) for name in listed)
    # Only a URL has room for a credential, and a path such as `secrets/token: x` must stay as is.
    cleaned = (redact(name) if "://" in name else name for name in names if name)
    return tuple(dict.fromkeys(cleaned))


def _text(data: dict[str, Any], key: str) -> str:
    text = data.get(key) or ""
    if not isinstance(text, str):
        raise InputError(f"`{key}` must be text")
    return " ".join(redact(printable(text), _TEXT_CHARS).split())
