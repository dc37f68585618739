"""Reconciles the stored proposals with the forge and with trust, in regular rounds.

A round notes what reviewers have merged or closed, sends held proposals for which there is room
now, and proposes to retire each entry that is withheld. It runs once in a sync interval among all
processes. It asks the forge for one list, and only while something is open or held. Where there are
no pull requests, it looks at each open branch.
"""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import structlog
from sqlalchemy import Connection

from runlore.catalog import format
from runlore.catalog.entry import Entry
from runlore.db import notes
from runlore.feedback.trust import Trust
from runlore.incidents import ledger
from runlore.proposals import amendments, descriptions, outcomes, plans, store
from runlore.proposals.forges.base import Forge, Proposal, PullRequests, PullRequestState
from runlore.proposals.queue import FORGE, enqueue
from runlore.proposals.store import NO_INCIDENT, ProposalOrigin, ProposalState, Proposed
from runlore.recall.memory import Memory
from runlore.runtime.context import Context
from runlore.util.errors import InputError, RunLoreError

log = structlog.get_logger()

# Rounds are at least this far apart, however short the sync interval is. At this pace they use 7%
# of GitHub's hourly rate limit.
_MIN_INTERVAL_SECONDS = 10
# The key of the note with the time of the last round. It is stored, so its wording stays.
_LAST_ROUND = "tended-at"


def reconcile_soon(connection: Connection) -> None:
    """Make the next round due now."""
    notes.put(connection, FORGE, _LAST_ROUND, None)


def last_round(connection: Connection) -> datetime | None:
    """Return when the last round began, or None if one is due now."""
    seconds = notes.get(connection, FORGE, _LAST_ROUND)
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


@dataclass(frozen=True, slots=True)
class Reconciler:
    """Runs the rounds."""

    context: Context
    memory: Memory
    forge: Forge

    async def reconcile(self) -> bool:
        """Run a round if one is due, and return whether one was."""
        database = self.context.database
        # The read comes first so that a call with nothing to do does not take the write lock.
        if not await database.read(self._is_due) or not await database.write(self._claim_round):
            return False
        try:
            if self.forge.pulls:
                await self._follow_up(self.forge.pulls)
            else:
                await self._follow_up_branches()
            if not self.context.settings.notify.shadow:
                await self._retire_withheld()
        except RunLoreError as error:
            log.warning("proposals were not followed up; they will be", reason=str(error))
        return True

    def _is_due(self, connection: Connection) -> bool:
        last = notes.get(connection, FORGE, _LAST_ROUND) or 0
        sync_interval = self.context.settings.catalog.git.interval.total_seconds()
        elapsed = abs(self.context.clock().timestamp() - last)  # the clock may have been set back
        return elapsed >= max(sync_interval, _MIN_INTERVAL_SECONDS)

    def _claim_round(self, connection: Connection) -> bool:
        if not self._is_due(connection):
            return False
        notes.put(connection, FORGE, _LAST_ROUND, self.context.clock().timestamp())
        return True

    async def _follow_up(self, pulls: PullRequests) -> None:
        database = self.context.database
        rows = await database.read(store.in_state, ProposalState.OPEN, ProposalState.HELD)
        if not rows:
            return
        open_branches = await pulls.open_branches()
        in_review = {row.proposal.branch: row for row in rows if row.number}
        for branch, row in in_review.items():
            if branch not in open_branches:
                pull = await self.forge.find(row.proposal, row.number)
                state = pull.state if pull else PullRequestState.CLOSED
                await self.context.commit(outcomes.settle, self.context, branch, state)
        # These were held, or became mere branches for want of credentials.
        without_pull = [row for row in rows if not row.number]
        released = self._within_cap(without_pull, open_branches)
        if released:
            await self.context.commit(self._enqueue_all, released)

    async def _follow_up_branches(self) -> None:
        """Settle the mere branches and draft files that a person has merged or deleted."""
        database = self.context.database
        rows = await database.read(store.in_state, ProposalState.OPEN)
        for branch, row in {row.proposal.branch: row for row in rows}.items():
            found = await self.forge.find(row.proposal)
            if found is None:
                is_merged = await self._has_reached_catalog(row)
                state = PullRequestState.MERGED if is_merged else PullRequestState.CLOSED
            else:
                state = found.state
            if state is not PullRequestState.OPEN:
                await self.context.commit(outcomes.settle, self.context, branch, state)

    async def _has_reached_catalog(self, row: Proposed) -> bool:
        """Return whether a branch that is gone was merged first."""
        catalog = self.memory.catalog
        await catalog.catch_up()
        entry = catalog.index.by_identity.get(row.identity)
        text = await self.forge.read(None, row.proposal.path)
        if text is None and entry:  # it was renamed, or the catalog is not in Git
            text = await catalog.text_of(entry)
        return text is not None and await asyncio.to_thread(_is_outcome_of, row, text)

    def _within_cap(self, rows: list[Proposed], open_branches: Collection[str]) -> list[Proposed]:
        """Return the lessons that have an open pull request to join, or room for a new one."""
        room = max(0, self.context.settings.forge.max_open_prs - plans.count_ours(open_branches))
        # People's accounts go first, and otherwise the oldest.
        in_order = [row for row in rows if row.is_account]
        in_order += [row for row in rows if not row.is_account]
        branches = dict.fromkeys(row.proposal.branch for row in in_order)
        unopened = [branch for branch in branches if branch not in open_branches]
        admitted = set(open_branches) | set(unopened[:room])
        return [row for row in rows if row.proposal.branch in admitted]

    def _enqueue_all(self, connection: Connection, rows: Sequence[Proposed]) -> None:
        for row in rows:
            enqueue(connection, self.context, row.id, row.incident_id)

    async def _retire_withheld(self) -> None:
        index, now = self.memory.catalog.index, self.context.clock()
        entries = []
        for identity in await self.context.database.read(ledger.identities):
            entry = index.by_identity.get(identity)
            if entry and not entry.why_never_served(now):
                entries.append(entry)
        trusts = await self.memory.trusts(entries)
        for entry in entries:
            trust = trusts[entry.identity]
            if trust.withheld and not await self._is_dealt_with(entry):
                await self._propose_retirement(entry, trust)

    async def _is_dealt_with(self, entry: Entry) -> bool:
        """Return whether its retirement was proposed, or a person's correction awaits review."""
        rows = await self.context.database.read(store.of_identity, entry.identity)
        if any(row.proposal.branch == plans.branch_to_retire(entry) for row in rows):
            return True
        return any(row.is_live and row.is_account for row in rows)

    async def _propose_retirement(self, entry: Entry, trust: Trust) -> None:
        text = await asyncio.to_thread(amendments.retire, await self.memory.catalog.text_of(entry))
        title = descriptions.title_of(replace(entry, status="retired"))
        body = descriptions.for_retirement(entry, trust, self.forge.url_of)
        proposal = Proposal(entry.path, plans.branch_to_retire(entry), title, text, body)
        # It is filed under the latest incident in the entry's history.
        incident = max(move.incident or NO_INCIDENT for move in trust.moves)

        def record(connection: Connection) -> None:
            origin, now = ProposalOrigin.RETIREMENT, self.context.clock()
            row_id = store.add(connection, origin, entry.identity, incident, proposal, now)
            enqueue(connection, self.context, row_id, incident)
            self.context.metrics.curations.labels(origin, "proposed").inc()

        await self.context.commit(record)


def _is_outcome_of(row: Proposed, text: str) -> bool:
    """Return whether a file in the catalog came of a proposal, which a reviewer may have edited."""
    if text.split() == row.proposal.content.split():
        return True
    if row.plan is None:
        return row.origin is ProposalOrigin.PATTERN
    before = row.plan.existing
    if before is None:
        return True
    try:
        return format.parse_entry(before.path, text).revision != before.revision
    except InputError:
        return False
