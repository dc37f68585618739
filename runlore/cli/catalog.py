"""`runlore kb`: the commands that start, check and read a catalog. `importing.py` fills one."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from runlore.cli.importing import import_documents
from runlore.cli.options import Options, command
from runlore.util.errors import InputError

if TYPE_CHECKING:
    from runlore.catalog.entry import Entry
    from runlore.catalog.sync import Catalog
    from runlore.feedback.trust import Trust

_FOLDER = click.argument("folder", type=click.Path(path_type=Path), metavar="DIR")


@click.group()
def kb() -> None:
    """Start, fill, check and read a catalog."""


kb.add_command(import_documents)


@kb.command()
@_FOLDER
@click.option("--empty", is_flag=True, help="Leave out the playbooks that ship with RunLore.")
@command
async def init(options: Options, folder: Path, empty: bool) -> None:
    """Start a catalog in a Git repository at DIR. Existing files are left as they are."""
    from runlore.catalog.seed import start_catalog

    started = await start_catalog(folder, with_playbooks=not empty)
    wrote = f"Wrote {len(started.written)} files in {folder}"
    if not started.written:
        done = f"{folder} has every file already."
    elif started.committed:
        done = f"{wrote}, and committed them."
    else:
        done = f"{wrote}. Review and commit them."
    options.show(
        {"path": str(folder), **asdict(started)}, lambda: f"{done}\nUse it with --kb {folder}"
    )


@kb.command()
@_FOLDER
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings as well as on errors.")
@command
async def validate(options: Options, folder: Path, strict: bool) -> int:
    """Check every entry in DIR, and exit with 1 if any is invalid."""
    import asyncio

    from runlore.catalog.folder import Folder
    from runlore.catalog.validation import check_catalog

    catalog = Folder(folder, options.settings().limits.entry_bytes)
    await asyncio.to_thread(catalog.scan)
    problems = sorted(catalog.problems + check_catalog(catalog.entries))
    for problem in problems:
        level = "error" if problem.is_error else "warning"
        options.emit({"path": problem.path, "level": level, "message": problem.message})
        click.echo(f"{problem.path}: {level}: {problem.message}", err=True)
    errors = len([problem for problem in problems if problem.is_error])
    warnings = len(problems) - errors
    _show_totals(options, entries=len(catalog.entries), errors=errors, warnings=warnings)
    return 1 if errors or (strict and warnings) else 0


@kb.command()
@click.argument("words", nargs=-1, required=True, metavar="TEXT")
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=10,
    metavar="N",
    help="Show at most N entries. The default is 10.",
)
@command
async def search(options: Options, words: tuple[str, ...], limit: int) -> None:
    """Search the catalog by words, and also by meaning if an embedding model is set."""
    async with _open_catalog(options) as catalog:
        hits = await catalog.search(" ".join(words), limit)
    for entry, score in hits:
        options.emit({"path": entry.path, "title": entry.title, "score": round(score, 4)})
        if not options.as_json:
            options.say(f"{score:7.2f}  {entry.path}  {entry.title}")
    if not hits:
        click.echo("No entry has any of those words.", err=True)


@kb.command()
@command
async def embed(options: Options) -> None:
    """Compute embeddings for new and changed entries, with no time limit."""
    async with _open_catalog(options) as catalog:
        if catalog.embeddings is None:
            raise InputError("no embedding model is set; set model.embeddings.base_url and .model")
        embedded = await catalog.embeddings.fill(catalog.index)
    _show_totals(options, entries=len(catalog.index.entries), embedded=embedded)


@kb.command()
@click.argument("path")
@command
async def show(options: Options, path: str) -> None:
    """Print the entry that has this PATH in the catalog."""
    from runlore.db.schema import to_json
    from runlore.util.redaction import redact_whole

    async with _open_catalog(options) as catalog:
        entry = catalog.entry_at(path)
        text = await catalog.text_of(entry)
    options.show(to_json(entry) | {"identity": entry.identity}, lambda: redact_whole(text))


@kb.command()
@command
async def trust(options: Options) -> None:
    """Show each entry's trust, and the incidents that moved it."""
    from runlore.app.build import open_pipeline
    from runlore.cli.views.catalog import trust_view, unused_entries_line

    async with open_pipeline(options.settings(), answers=False) as pipeline:
        catalog = pipeline.memory.catalog
        _require_source(catalog)
        entries = [entry for entry in catalog.index.entries if not entry.commons]
        trusts = await pipeline.memory.trusts(entries)
    entries.sort(key=lambda entry: entry.path)
    used = [entry for entry in entries if trusts[entry.identity].moves]
    unused = [entry for entry in entries if not trusts[entry.identity].moves]
    for entry in used:
        found = trusts[entry.identity]
        options.show(_trust_as_json(entry, found), partial(trust_view, entry.path, found))
    for entry in unused:
        options.emit(_trust_as_json(entry, trusts[entry.identity]))
    if unused and not options.as_json:
        options.say(unused_entries_line(len(unused)))


def _trust_as_json(entry: "Entry", trust: "Trust") -> dict[str, Any]:
    from runlore.incidents.reports import label

    history = [
        {
            "incident": label(move.incident) if move.incident else None,
            "outcome": move.outcome,
            "trust": round(move.trust, 3),
        }
        for move in trust.moves
    ]
    return {
        "path": entry.path,
        "title": entry.title,
        "identity": entry.identity,
        "withheld": trust.withheld,
        **asdict(trust.record),
        "history": history,
    }


def _show_totals(options: Options, **totals: int) -> None:
    options.show(totals, lambda: ", ".join(f"{name}: {count}" for name, count in totals.items()))


@asynccontextmanager
async def _open_catalog(options: Options) -> AsyncIterator["Catalog"]:
    """Open the catalog alone, for a command that needs no database."""
    from runlore.app.catalog import open_catalog
    from runlore.runtime.metrics import Metrics

    catalog = await open_catalog(options.settings(), Metrics())
    try:
        _require_source(catalog)
        yield catalog
    finally:
        await catalog.close()


def _require_source(catalog: "Catalog") -> None:
    if not catalog.sources:
        raise InputError("no catalog is set; pass --kb DIR, or set catalog.dir or catalog.git.url")
