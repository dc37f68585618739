"""Proposes an import's entries for review together: in one pull request, or else one branch.

The branch is named after the entries, so the same import finds its proposal again, whatever
reviewers have done with it since.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import stamina

from runlore.catalog.entry import Entry
from runlore.importer.destination import ImportedEntry, digest, is_unedited
from runlore.proposals import escape
from runlore.proposals.forges.api import ForgeRefusedError
from runlore.proposals.forges.base import (
    Forge,
    Proposal,
    PullRequest,
    PullRequests,
    PullRequestState,
)
from runlore.util.errors import TooLargeError
from runlore.util.text import plural

# GitHub shows no more files than this in a pull request's diff.
MAX_FILES = 300
# With these, a description stays under GitHub's 65,536 characters.
_MOST_LISTED, _LINE_CHARS = 100, 250


@dataclass(frozen=True, slots=True)
class Offered:
    """Where an import was proposed. Its fields are public JSON."""

    branch: str | None
    url: str | None
    # `opened`, or the state of the proposal that was there already. None if nothing is new.
    state: str | None


async def propose(
    forge: Forge, texts: Mapping[Entry, str], notes: Mapping[str, str], merged: Collection[str]
) -> Offered:
    """Propose the entries that are new or updated, unless they have been proposed before.

    `notes` are by path, and `merged` holds the identities that the catalog has.
    """
    if not texts:
        return Offered(None, None, None)
    updates = [entry for entry, text in texts.items() if await _updates_base(forge, entry, text)]
    named_after = [*(entry.identity for entry in texts), *(texts[entry] for entry in updates)]
    branch = f"runlore/kb-import-{digest(sorted(named_after))[:8]}"
    pull = await forge.find(Proposal(next(iter(texts)).path, branch, "", ""))
    if pull:
        if forge.pulls and pull.state is PullRequestState.OPEN:
            await forge.pulls.label(pull)  # in case the run that opened it ended there
        return Offered(branch, pull.url, pull.state)
    new: list[Entry] = []
    for entry in texts:
        if entry in updates or (
            entry.identity not in merged and await forge.read(None, entry.path) is None
        ):
            new.append(entry)
        if len(new) > MAX_FILES:
            raise TooLargeError(
                f"one proposal holds at most {MAX_FILES} entries; import a part at a time, "
                "or leave out --pr and commit the folder"
            )
    if not new:
        return Offered(None, None, None)
    (path, content), *more = ((entry.path, texts[entry]) for entry in new)
    title = f"KB: Import {plural(len(new), 'entry', 'entries')}"
    proposal = Proposal(path, branch, title, content, _description(new, notes), tuple(more))
    await forge.write(proposal, None)
    pull = await _open(forge.pulls, proposal) if forge.pulls else None
    return Offered(branch, pull.url if pull else None, "opened")


async def _updates_base(forge: Forge, entry: Entry, text: str) -> bool:
    """Return whether this is a new version of a merged entry that nobody has edited."""
    ours = ImportedEntry.of(entry)
    if entry.fingerprint == digest(ours.content):  # its input has never changed
        return False
    merged = await forge.read(None, entry.path)
    if merged is None or entry.fingerprint not in merged:
        return False
    return merged != text and is_unedited(merged)


def _is_too_soon(error: BaseException) -> bool:
    """Return whether to retry: Gitea may not know a branch for a moment after its push."""
    return isinstance(error, ForgeRefusedError) and error.status == 404


async def _open(pulls: PullRequests, proposal: Proposal) -> PullRequest | None:
    async for attempt in stamina.retry_context(_is_too_soon, attempts=6, wait_initial=0.3):
        with attempt:
            pull = await pulls.open(proposal)
    if pull:
        await pulls.label(pull)
    return pull


def _description(entries: list[Entry], notes: Mapping[str, str]) -> str:
    counts = ", ".join(plural(n, kind) for kind, n in Counter(e.type for e in entries).items())
    lines = [
        f"`runlore kb import` made these from the team's own documents: {counts}.",
        "Each quotes its whole document. From a Concept, no cause or no fix was extracted. "
        "Check that Cause and Resolution say what they should and that no secret is left, "
        "and delete any file that is not worth keeping.",
        "",
    ]
    for entry in sorted(entries, key=lambda entry: not notes.get(entry.path))[:_MOST_LISTED]:
        summary = ": ".join(filter(None, (entry.title, notes.get(entry.path))))
        lines.append(f"- {entry.type}: {escape.prose(summary, _LINE_CHARS)}")
    if len(entries) > _MOST_LISTED:
        lines.append(f"- and {len(entries) - _MOST_LISTED} more")
    return "\n".join(lines)
