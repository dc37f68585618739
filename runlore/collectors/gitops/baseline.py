"""Chooses the commit that a diff starts from: the last healthy one, or the best stand-in for it."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from runlore.collectors.gitops import commits
from runlore.collectors.gitops.commits import Comparison
from runlore.collectors.gitops.history import Suspect
from runlore.collectors.gitops.repositories import MissingCommitError, Repository
from runlore.domain.changes import RECENT

# A commit that is merged without a new date has usually waited less than this for its review.
_SLOWEST_DEPLOY = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Difference:
    comparison: Comparison
    is_recent: bool
    # The healthy commit is gone, so whatever was removed with it is not in the comparison.
    is_rewritten: bool = False


async def since_healthy(suspect: Suspect, repository: Repository, onset: datetime) -> Difference:
    span, git = suspect.span, repository.git
    head, base = span.current.commit, span.healthy.commit if span.healthy else ""
    await repository.have([head])
    paths = await commits.paths_read(git, head, suspect.delivery.paths)
    if span.healthy and base:
        try:
            comparison = await _between_deploys(suspect, repository, base, paths)
        except MissingCommitError:
            # Only a commit that was made after the healthy deploy is surely no part of it.
            since = max(onset - _SLOWEST_DEPLOY, span.healthy.at or onset - RECENT)
            if not (earlier := await commits.before_those_since(git, head, paths, since)):
                raise
            comparison = await commits.compare(git, earlier, head, paths)
            return Difference(comparison, span.is_recent, is_rewritten=True)
        if comparison.files:
            return Difference(comparison, span.is_recent)
    # The engine has forgotten the revision before, or that differs only in other paths.
    earlier, is_recent = await commits.base_before(git, head, paths, onset - RECENT)
    comparison = await commits.compare(git, earlier, head, paths)
    if span.at is None:  # so only the commits' own times can show that they are old
        is_recent &= any(not c.at or c.at >= onset - _SLOWEST_DEPLOY for c in comparison.commits)
    has_never_applied = not (base or span.current.succeeded)
    return Difference(comparison, span.is_recent and (is_recent or has_never_applied))


async def _between_deploys(
    suspect: Suspect, repository: Repository, base: str, paths: list[str]
) -> Comparison:
    span, git = suspect.span, repository.git
    await repository.have([base])
    comparison = await commits.compare(git, base, span.current.commit, paths)
    # The last deploy before the fault may have been another workload's, and hide its own.
    older = span.settled.commit if span.settled else ""
    if older and not await comparison.naming(suspect.names):
        with suppress(MissingCommitError):
            await repository.have([older])
            wider = await commits.compare(git, older, span.current.commit, paths)
            if await wider.naming(suspect.names):
                return wider
    return comparison
