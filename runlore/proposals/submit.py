"""Takes a lesson from the outbox to the forge, as a commit on a branch and a pull request.

The text is made only now (`revise.py`), from the file as it stands on the forge, so that it keeps
whatever a reviewer did meanwhile. Every step reads before it writes, so an attempt that broke off
can be made again. `reconcile.py` later finds out what the reviewers decided.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from runlore.catalog import format
from runlore.catalog.rules import Rule
from runlore.incidents import answers, ledger
from runlore.incidents import store as incidents
from runlore.incidents.ledger import voted_down
from runlore.incidents.reports import ProposalLink
from runlore.notify import routing
from runlore.proposals import outcomes, plans, queue, store
from runlore.proposals.forges.base import (
    Forge,
    Proposal,
    PullRequest,
    PullRequests,
    PullRequestState,
)
from runlore.proposals.plans import Plan
from runlore.proposals.queue import Submission
from runlore.proposals.revise import Branch, ProposedFile, revise, source_of
from runlore.proposals.store import ProposalOrigin, ProposalState, Proposed
from runlore.recall.memory import Memory
from runlore.runtime.context import Context
from runlore.runtime.outbox import Envelope
from runlore.util.errors import DeclinedError, InputError


@dataclass(frozen=True, slots=True)
class Submitter:
    """The handler of the forge's outbox."""

    context: Context
    memory: Memory
    forge: Forge
    # Returns how many failed changes a rule for preflight matches.
    count_failures: Callable[[Connection, Rule], int]

    async def send(self, message: Submission, envelope: Envelope) -> None:
        """Take a lesson, or a comment on its pull request, to the forge."""
        row = await self.context.database.read(store.get, message.proposal)
        try:
            if message.comment:
                await self._comment(row, message.comment)
            elif row.is_queued:
                await self._send_lesson(row)
        except DeclinedError:
            await self._let_others_pass(envelope.incident_id, row.proposal.branch)
            raise

    async def _let_others_pass(self, incident: int, stuck_branch: str) -> None:
        """Send the incident's lessons for other branches than the one that the forge refuses.

        An incident's messages leave the outbox in order, but only the lessons of one branch need
        that. The messages of those that pass find nothing left to do when their turn comes.
        """
        stuck = {stuck_branch}
        queued = await self.context.database.read(
            store.in_state, ProposalState.WAITING, ProposalState.OPENING
        )
        for row in queued:
            if row.incident_id == incident and row.proposal.branch not in stuck:
                try:
                    await self._send_lesson(row)
                except DeclinedError:
                    stuck.add(row.proposal.branch)

    async def _comment(self, row: Proposed, text: str) -> None:
        pull = await self.forge.find(row.proposal, row.number)
        if self.forge.pulls and pull and pull.state is PullRequestState.OPEN:
            await self.forge.pulls.comment(pull, text)

    async def _send_lesson(self, row: Proposed) -> None:
        branch = await self._choose_branch(row)
        pull = branch.pull
        if pull and pull.state is not PullRequestState.OPEN:
            review = None
            if row.state is ProposalState.OPENING:  # an earlier attempt opened this pull request
                review = ProposalLink(branch.proposal.path, branch.proposal.branch, pull.url)
            await self._conclude(row, ProposalState(pull.state), review)
        elif pull or await self._is_still_wanted(row):
            await self._submit(row, branch)
        else:
            await self._conclude(row, ProposalState.NEEDLESS)

    async def _choose_branch(self, row: Proposed) -> Branch:
        """Return the branch for a lesson.

        A branch serves one pull request. Once that is merged or closed, some lessons move on to the
        next branch, and for the others the decision stands.
        """
        proposal = row.proposal
        while True:
            branch = await self._read_branch(proposal, row.plan)
            proposal, pull = branch.proposal, branch.pull
            if pull is None:
                return branch
            await self.context.commit(outcomes.settle, self.context, proposal.branch, pull.state)
            is_own_pull = (
                row.state is ProposalState.OPENING and proposal.branch == row.proposal.branch
            )
            if is_own_pull or row.plan is None or not _moves_on(row, pull):
                return branch
            proposal = await self._on_next_branch(proposal, row.plan, pull)

    async def _read_branch(self, proposal: Proposal, plan: Plan | None) -> Branch:
        rows = await self.context.database.read(store.on_branch, proposal.branch)
        sent = Branch(proposal, rows).sent
        if sent and not (plan and plan.existing):
            proposal = replace(proposal, path=sent[-1].proposal.path)
        pull = await self.forge.find(proposal, max((row.number for row in rows), default=0))
        if pull is None and not self.forge.pulls and any(row.review for row in rows):
            # Without pull requests, a branch that was pushed and is gone has been decided on.
            is_merged = any(row.state is ProposalState.MERGED for row in rows)
            pull = PullRequest(PullRequestState.MERGED if is_merged else PullRequestState.CLOSED)
        return Branch(proposal, rows, pull)

    async def _on_next_branch(self, proposal: Proposal, plan: Plan, ended: PullRequest) -> Proposal:
        if ended.state is PullRequestState.MERGED and not (plan.replaces or plan.existing):
            # The catalog may not have synced since the merge, which may have renamed the file.
            path = await self.forge.path_in(proposal, ended) or proposal.path
        else:
            path = plans.path_for(plan)
        return replace(proposal, branch=plans.branch_after(proposal.branch, plan), path=path)

    async def _is_still_wanted(self, row: Proposed) -> bool:
        """Return whether a lesson still has its grounds. Only an account cannot lose them."""
        if row.is_account:
            return True
        database = self.context.database
        entry = self.memory.catalog.index.by_identity.get(row.identity)
        if row.origin is ProposalOrigin.PATTERN:
            rule = format.parse_entry(row.proposal.path, row.proposal.content).rule
            failures = await database.read(self.count_failures, rule)
            return entry is None and failures >= self.context.settings.preflight.propose_after
        if row.origin is ProposalOrigin.RETIREMENT:
            if entry is None:
                return False
            trusts = await self.memory.trusts([entry])
            return trusts[row.identity].withheld
        if row.plan and row.plan.re_signs:  # it rules a look-alike out, so a 👎 is its ground
            return entry is not None
        events = await database.read(ledger.of_incidents, [row.incident_id])
        is_new = row.origin is ProposalOrigin.SIGNATURE or entry is None
        return is_new and row.answer_id not in voted_down(events)

    async def _submit(self, row: Proposed, branch: Branch) -> None:
        """Write the revised file to its branch, and open or update the pull request."""
        forge = self.forge
        file = await self._read_file(row, branch)
        proposal = await self._revise(row, branch, file)
        if branch.pull is None:
            if proposal.content == file.merged:
                await self._conclude(row, ProposalState.NEEDLESS)
                return
            if await self._is_at_cap():
                await self._conclude(row, ProposalState.HELD)
                return

        # It is stored before it is sent, so that it is known for our own if the reply is lost.
        state = row.state if branch.pull else ProposalState.OPENING
        is_edited = branch.is_edited(file.on_branch)
        await self.context.database.write(
            store.record_sending, row.id, proposal, state, is_edited=is_edited
        )
        review = await forge.write(proposal, file.on_branch)

        pull = branch.pull
        if forge.pulls:
            if pull:
                await _update_pull(forge.pulls, pull, row, proposal, branch.rows)
            else:
                pull = await forge.pulls.open(proposal)
                if pull is None:
                    await self._conclude(row, ProposalState.NEEDLESS)
                    return
                await forge.pulls.label(pull)
            review = replace(review, url=pull.url)
        await self._conclude(row, ProposalState.OPEN, review, pull.number if pull else 0)

    async def _read_file(self, row: Proposed, branch: Branch) -> ProposedFile:
        forge, catalog, name = self.forge, self.memory.catalog, branch.proposal.branch
        entry = catalog.index.by_identity.get(row.identity)
        path = entry.path if entry and not branch.pull else branch.proposal.path
        on_branch = await forge.read(name, path)
        if branch.pull and on_branch is None:  # a reviewer may have renamed it
            path = await forge.path_in(branch.proposal, branch.pull) or path
            on_branch = await forge.read(name, path)
        merged = await forge.read(None, path)
        if not merged:
            merged = await catalog.text_of(entry) if entry else None
        return ProposedFile(path, on_branch, merged)

    async def _revise(self, row: Proposed, branch: Branch, file: ProposedFile) -> Proposal:
        index = self.memory.catalog.index
        try:
            return await asyncio.to_thread(revise, row, branch, file, index, self.forge.url_of)
        except InputError as error:
            raise DeclinedError(
                f"{file.path} on {branch.proposal.branch} must be put right before it is amended: "
                f"{error}"
            ) from error

    async def _is_at_cap(self) -> bool:
        branches = await self.forge.pulls.open_branches() if self.forge.pulls else ()
        return plans.count_ours(branches) >= self.context.settings.forge.max_open_prs

    async def _conclude(
        self,
        row: Proposed,
        state: ProposalState,
        review: ProposalLink | None = None,
        number: int = 0,
    ) -> None:
        """Store what came of a lesson. If it is in review, have the chat message link to it."""

        def conclude(connection: Connection) -> None:
            store.record_result(connection, row.id, state, review, number)
            is_pruned = incidents.find(connection, row.incident_id) is None
            if review and row.origin is not ProposalOrigin.RETIREMENT and not is_pruned:
                routing.refresh(connection, self.context, row.incident_id)
                # A 👎 may have come while there was no pull request to comment on.
                case = answers.load_case(connection, row.incident_id)
                queue.note_objections(connection, self.context, case, {})

        await self.context.commit(conclude)


def _moves_on(row: Proposed, pull: PullRequest) -> bool:
    """Return whether a lesson needs another branch than the one with this pull request."""
    if pull.state is PullRequestState.OPEN:
        return False
    if row.origin is ProposalOrigin.SIGNATURE:
        return pull.state is PullRequestState.MERGED
    return row.is_account


async def _update_pull(
    pulls: PullRequests, pull: PullRequest, row: Proposed, proposal: Proposal, rows: list[Proposed]
) -> None:
    """Update a pull request's title and body, but leave whatever a reviewer has rewritten."""
    is_resumed = row.state is ProposalState.OPENING
    if is_resumed:  # the attempt that opened it may have broken off before the label
        await pulls.label(pull)
    title = _replacement(pull.title, proposal.title, [earlier.proposal.title for earlier in rows])
    body = _replacement(pull.body, proposal.body, [earlier.proposal.body for earlier in rows])
    if title or body:
        await pulls.edit(pull, title, body)
    is_reviewers_body = not body and not _is_same(pull.body, proposal.body)
    if is_reviewers_body and not is_resumed:
        await pulls.comment(pull, f"This now also rests on {source_of(row)}.")


def _replacement(current: str, wanted: str, ours: list[str]) -> str | None:
    """Return the wanted text, unless it is there already or a reviewer wrote the current one."""
    is_ours = any(_is_same(current, text) for text in ours)
    return wanted if is_ours and not _is_same(current, wanted) else None


def _is_same(one: str, other: str) -> bool:
    return one.split() == other.split()  # a forge may trim a text, and change its line ends
