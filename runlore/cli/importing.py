"""`runlore kb import`: fills a catalog from the documents that a team already has.

This module wires the importer and prints its results. The work starts in `importer/run.py`.
"""

import sys
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import AsyncExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from runlore.cli.options import Options, command
from runlore.util.errors import InputError
from runlore.util.text import plural, printable

if TYPE_CHECKING:
    from runlore.catalog.entry import Entry
    from runlore.config.settings import Settings
    from runlore.importer.destination import Destination
    from runlore.importer.quoted import Quoter
    from runlore.importer.run import ImportResult
    from runlore.proposals.forges.base import Forge

_PATH = click.Path(path_type=Path, readable=False)
# What to say after --pr, by the state of the proposal.
_PROPOSAL_MESSAGES = {
    "opened": "Proposed for review: {where}",
    "open": "This import is already waiting for review: {where}",
    "merged": "This import has already been merged: {where}",
    "closed": "This import was turned down, and is not proposed again; reopen it: {where}",
    None: "The catalog has all of it, so there is nothing to propose.",
}


@click.command("import")
@click.argument("paths", nargs=-1, required=True, type=_PATH, metavar="PATH...")
@click.option("--out", type=_PATH, metavar="DIR", help="Write the entries into this folder.")
@click.option(
    "--pr",
    is_flag=True,
    help="Propose the entries as one pull request, or as one branch if no forge is set.",
)
@click.option(
    "--dates",
    type=click.Choice(["day-first", "month-first"]),
    help="Read a date such as 03/04/2025 in this order, if its file does not show which.",
)
@command
async def import_documents(
    options: Options, paths: tuple[Path, ...], out: Path | None, pr: bool, dates: str | None
) -> None:
    """Convert post-mortems, runbooks, and Jira, Slack or other exports into entries."""
    import asyncio

    from runlore.config.load import state_dir
    from runlore.importer.destination import Destination, Places
    from runlore.importer.run import Importer

    if not (out or pr):
        raise InputError("say where the entries go: pass --out DIR, --pr, or both")
    settings = options.settings()
    limit = settings.limits.entry_bytes
    async with AsyncExitStack() as stack:
        folder = out or state_dir(settings) / "imported"
        destination = await asyncio.to_thread(Destination, folder, limit)
        has_catalog = any((settings.catalog.dir, settings.catalog.git.url, settings.forge.kb_repo))
        if pr and not has_catalog:  # then --out is the catalog to propose to
            settings = options.settings({"catalog.dir": out})
        forge = await _open_forge(settings, stack) if pr else None
        merged = await _merged_entries(settings, destination) if forge else {}
        quoter = _open_quoter(settings, stack)
        places = Places(state_dir(settings) / "import-places")
        importer = Importer(
            destination, places, limit, quoter, dates, _with_progress, [*merged.values()]
        )
        outcomes = await importer.run(paths)
        for outcome in outcomes:
            options.show(asdict(outcome), partial(_describe, outcome))
        if quoter and quoter.failure:
            _warn(f"The model failed, so the rest was read without it: {quoter.failure}")
        options.say(_totals(outcomes, folder))
        if forge:
            await _propose(options, forge, destination, outcomes, merged)
        options.say(_needing_a_person(outcomes))


def _open_quoter(settings: "Settings", stack: AsyncExitStack) -> "Quoter | None":
    """Return what has a model quote from a document, or None if no model can be used."""
    if not settings.model.model:
        return None
    from runlore.importer.quoted import Quoter
    from runlore.llm.client import OpenAICompatible
    from runlore.runtime.metrics import Metrics

    try:
        model = OpenAICompatible(settings.model, Metrics())
    except InputError as error:
        _warn(f"The model is off, so everything is read without it: {error}")
        return None
    stack.push_async_callback(model.close)
    return Quoter(model, settings.investigation.timeout)


async def _open_forge(settings: "Settings", stack: AsyncExitStack) -> "Forge":
    from runlore.app.catalog import open_forge
    from runlore.proposals.forges.git import DraftsFolder

    forge = await open_forge(settings, stack, wants_git=True)
    if isinstance(forge, DraftsFolder):
        raise InputError("--pr needs a catalog in Git; pass one as --kb DIR, or set forge.kb_repo")
    return forge


async def _merged_entries(settings: "Settings", destination: "Destination") -> "dict[str, Entry]":
    """Return the entries that the catalog has already, by their identity."""
    from runlore.app.catalog import open_catalog
    from runlore.runtime.metrics import Metrics

    local_catalog = settings.catalog.dir
    if local_catalog and destination.root.resolve().is_relative_to(local_catalog.resolve()):
        return {}  # what an import writes into the catalog's folder would all pass for merged
    catalog = await open_catalog(settings, Metrics())
    return dict(catalog.index.by_identity)


async def _propose(
    options: Options,
    forge: "Forge",
    destination: "Destination",
    outcomes: "list[ImportResult]",
    merged: Collection[str],
) -> None:
    """Propose the imported entries that the catalog does not have yet."""
    from runlore.importer.propose import propose

    paths = {outcome.path for outcome in outcomes if outcome.path}
    texts = {
        destination.known[path].entry: destination.text_of(path)
        for path in sorted(paths)
        if path in destination.known
    }
    notes = {
        outcome.path: "; ".join(outcome.notes)
        for outcome in outcomes
        if outcome.path and outcome.notes
    }
    proposal = await propose(forge, texts, notes, merged)
    message = _PROPOSAL_MESSAGES[proposal.state].format(where=proposal.url or proposal.branch)
    # Every line of JSON from this command has these three keys.
    data = {"input": None, "path": None, "skipped": None} | asdict(proposal)
    options.show(data, lambda: message)


def _with_progress(items: Iterable[Any], stage: str, total: int) -> Iterable[Any]:
    """Show a progress bar while the items are read, if standard error is a terminal."""
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, stage, total, console=Console(stderr=True), transient=True)


def _describe(outcome: "ImportResult") -> str:
    result = f"skipped: {outcome.skipped}" if outcome.skipped else outcome.path
    lines = [f"{outcome.input} -> {result}", *(f"  {note}" for note in outcome.notes)]
    return printable("\n".join(lines))


def _totals(outcomes: "list[ImportResult]", folder: Path) -> str:
    kinds = Counter(outcome.type or "" for outcome in outcomes if not outcome.skipped)
    written = ", ".join(plural(count, kind) for kind, count in kinds.most_common()) or "nothing"
    return f"Wrote {written} in {folder}, and skipped {len(outcomes) - kinds.total()}."


def _needing_a_person(outcomes: "list[ImportResult]") -> str:
    """Say how many entries lack their cause or their fix, and list them."""
    lacking = {outcome.path: outcome.needs_person for outcome in outcomes if outcome.needs_person}
    if not lacking:
        return "No entry needs a person to add its cause or its fix."
    count = plural(len(lacking), "entry needs", "entries need")
    advice = "Add what is missing, and set `type` to Incident or Playbook:"
    lines = (f"  {path}: {what}" for path, what in lacking.items())
    return printable("\n".join([f"{count} a person. {advice}", *lines]))


def _warn(text: str) -> None:
    click.echo(text, err=True)
