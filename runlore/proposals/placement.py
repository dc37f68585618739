"""Places a new lesson among those already proposed, so that one cause has one pull request.

This decides whether the lesson is wanted at all, which undecided lessons it joins, and on which
branch it goes. It only reads, and `learner.py` stores the result.
"""

from dataclasses import replace

from sqlalchemy import Connection

from runlore.catalog import format
from runlore.catalog.search import Index
from runlore.diagnosis.reassess import is_another_fault
from runlore.proposals import amendments, plans, store
from runlore.proposals.forges.base import Proposal
from runlore.proposals.plans import Plan
from runlore.proposals.store import ProposalOrigin, ProposalState, Proposed


def is_wanted_unasked(connection: Connection, incident: int, plan: Plan) -> bool:
    """Return whether to propose a lesson that nobody asked for.

    That is done once an incident, and never against a person's account or a reviewer's decision.
    """
    own = store.of_incident(connection, incident)
    if any(row.identity == plan.identity or _overrules(row, plan) for row in own):
        return False
    earlier = store.of_identity(connection, plan.identity)
    if plan.re_signs:
        return not any(row.is_live and row.origin is ProposalOrigin.SIGNATURE for row in earlier)
    if plan.existing:
        return all(row.origin is not ProposalOrigin.SIGNATURE for row in earlier)
    return not earlier or any(row.is_live for row in earlier)


def was_declined(plan: Plan, earlier: list[Proposed]) -> bool:
    """Return whether a reviewer has closed a proposal with these dead ends, or the entry itself."""
    closed = [row.proposal for row in earlier if row.state is ProposalState.CLOSED]
    if closed and not plan.existing and not any(row.is_live for row in earlier):
        return True
    entries = (format.parse_entry(proposal.path, proposal.content) for proposal in closed)
    return any(set(plan.lesson.failed) <= set(entry.failed_attempts) for entry in entries)


def find_joined(
    connection: Connection, incident: int, plan: Plan, index: Index
) -> tuple[Plan, list[Proposed]]:
    """Return the plan, and the undecided lessons that it joins, oldest first.

    If it takes over the incident's own draft, the plan comes back with `replaces` set.
    """
    live = [row for row in store.of_identity(connection, plan.identity) if row.is_live]
    # Only a person's word on an entry takes over the proposal to retire it.
    if not plan.lesson.by_person:
        live = [row for row in live if row.origin is not ProposalOrigin.RETIREMENT]
    if live or plan.existing:
        return plan, live
    draft = _replaceable_draft(connection, incident, plan, index)
    if draft:
        plan = replace(plan, replaces=draft[-1].identity)
    return plan, draft


def has_rival_account(connection: Connection, incident: int, plan: Plan) -> bool:
    """Return whether an undecided account of this fault rests on other evidence than the plan."""
    undecided = _undecided(connection, incident, plan)
    return any(_has_persons_conditions(row, plan) for row in undecided)


def assign_branch(
    connection: Connection, plan: Plan, proposal: Proposal, earlier: list[Proposed]
) -> Proposal:
    """Return the proposal on the branch of the last `earlier` lesson, or else on an unused one."""
    if earlier:
        last = earlier[-1]
        keeps_own_path = plan.existing or last.state is ProposalState.CLOSED
        path = proposal.path if keeps_own_path else last.proposal.path
        return replace(proposal, branch=last.proposal.branch, path=path)
    branch = proposal.branch
    while store.on_branch(connection, branch):
        branch = plans.branch_after(branch, plan)
    return replace(proposal, branch=branch)


def _replaceable_draft(
    connection: Connection, incident: int, plan: Plan, index: Index
) -> list[Proposed]:
    """Return the lessons of a proposed new entry for this fault that rests on this incident alone.

    A draft whose conditions come from a person is not returned, since they would be replaced.
    """
    undecided = _undecided(connection, incident, plan)
    if not undecided or undecided[-1].proposal.path in index.by_path:
        return []
    rows = store.on_branch(connection, undecided[-1].proposal.branch)
    if any(row.incident_id != incident or _has_persons_conditions(row, plan) for row in rows):
        return []
    return rows


def _undecided(connection: Connection, incident: int, plan: Plan) -> list[Proposed]:
    """Return the incident's lessons on this fault that no reviewer has merged or closed."""
    rows = store.of_incident(connection, incident)
    return [row for row in rows if row.is_live and not _is_of_another_fault(row, plan)]


def _is_of_another_fault(row: Proposed, plan: Plan) -> bool:
    return row.plan is not None and is_another_fault(row.plan.observation, plan.observation)


def _has_persons_conditions(row: Proposed, plan: Plan) -> bool:
    """Return whether a row's signature is from a person's citations, or words the plan lacks."""
    if not row.is_account or row.plan is None or row.plan.derivation.signature is None:
        return False
    lesson = row.plan.lesson
    if lesson.is_borrowed:
        return lesson.chose_evidence
    return bool(lesson.cited) or not amendments.already_says(plan.lesson.cause, lesson.cause)


def _overrules(row: Proposed, plan: Plan) -> bool:
    """Return whether a row is an account of this fault. Marking an entry's steps does not count."""
    if not row.is_account or row.plan is None:
        return False
    only_marks_steps = row.plan.lesson.is_borrowed and row.plan.existing is not None
    return not only_marks_steps and not _is_of_another_fault(row, plan)
