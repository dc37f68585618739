"""Pull requests and files on GitHub, through PyGithub. `github_client` runs each call.

Files are written through the API, which needs no clone and works whatever the catalog is read
from. On a server that answers like GitHub but cannot make a branch, they are pushed with git.
"""

from typing import Any, NamedTuple

from github import InputGitTreeElement
from github.GithubObject import NotSet
from github.PullRequest import PullRequest as GitHubPull
from github.Repository import Repository

from runlore.proposals.forges.api import ForgeRefusedError, unexpected_answer
from runlore.proposals.forges.base import (
    Proposal,
    PullRequest,
    PullRequestState,
    needs_writing,
    saved_like,
)
from runlore.proposals.forges.git import Branches
from runlore.proposals.forges.github_client import GitHubClient
from runlore.proposals.forges.hosted import (
    LABEL,
    LABEL_COLOUR,
    CatalogLocation,
    HostedForge,
    current_pull,
    source_branch,
)
from runlore.util.text import decode

# How a server that only reads branches refuses to make one.
_UNSUPPORTED_STATUSES = (404, 405)


class _File(NamedTuple):
    sha: str
    content: bytes


class GitHub(HostedForge):
    """A repository on GitHub or GitHub Enterprise Server."""

    _NAME = "GitHub"
    _BLOB_PATH = "blob"

    def __init__(self, client: GitHubClient, location: CatalogLocation, git: Branches) -> None:
        super().__init__(location)
        self._client = client
        self._git = git
        self._api_has_refs = False

    async def find(self, proposal: Proposal, number: int = 0) -> PullRequest | None:
        if number:
            known = await self._client.get(
                "read a pull request", lambda repo: _with_branch(repo.get_pull(number).complete())
            )
            if known:
                branch, pull = known
                if branch == proposal.branch:
                    return pull
        # A transfer changes the owner, and a list for the old one's branch would be empty.
        owner = (await self._client.current_name()).partition("/")[0]
        listed = await self._client.collect(
            "list pull requests",
            lambda repo: repo.get_pulls(state="all", head=f"{owner}:{proposal.branch}"),
            _with_branch,
        )
        # Not every server heeds `head`.
        return current_pull(pull for branch, pull in listed if branch == proposal.branch)

    async def open_branches(self) -> set[str]:
        branches = await self._client.collect(
            "list pull requests", lambda repo: repo.get_pulls(state="open"), _branch_of
        )
        return set(branches)

    async def edit(self, pull: PullRequest, title: str | None, body: str | None) -> None:
        await self._client.call(
            "edit a pull request",
            lambda repo: repo.get_pull(pull.number).edit(title or NotSet, body or NotSet),
        )

    async def close(self) -> None:
        await self._client.close()

    async def _is_read_only(self) -> bool:
        may = await self._client.call("read the repository", lambda repo: repo.permissions)
        # For an App, every permission reads as false.
        return may is not None and may.pull is True and may.push is False

    async def _default_branch(self) -> str:
        return await self._client.call("read the repository", lambda repo: repo.default_branch)

    async def _check_branch(self, branch: str) -> None:
        await self._client.call(f"read the branch {branch}", lambda repo: repo.get_branch(branch))

    async def _create_pull(self, proposal: Proposal) -> PullRequest:
        base = await self._base_branch()

        def create(repo: Repository) -> PullRequest:
            return _to_pull(
                repo.create_pull(base, proposal.branch, title=proposal.title, body=proposal.body)
            )

        return await self._client.call("open a pull request", create)

    async def _changed_paths(self, pull: PullRequest) -> list[str]:
        files = await self._client.collect(
            "list a pull request's files",
            lambda repo: repo.get_pull(pull.number).get_files(),
            lambda file: (file.filename, file.status),
        )
        return [path for path, status in files if status not in ("removed", "deleted")]

    async def _add_label(self, pull: PullRequest) -> None:
        def add(repo: Repository) -> Any:
            # `add_to_labels` sends a bare list, which only GitHub itself takes, and discards the
            # answer.
            url = f"{repo.get_issue(pull.number).url}/labels"
            _, labels = repo.requester.requestJsonAndCheck("POST", url, input={"labels": [LABEL]})
            return labels

        # GitHub makes a label that is missing. Other servers silently leave it out.
        if not await self._client.call("label a pull request", add):
            await self._client.call(
                "make a label", lambda repo: repo.create_label(LABEL, LABEL_COLOUR)
            )
            await self._client.call("label a pull request", add)

    async def _comments(self, pull: PullRequest) -> list[str]:
        return await self._client.collect(
            "list a pull request's comments",
            lambda repo: repo.get_issue(pull.number).get_comments(),
            lambda comment: comment.body or "",
        )

    async def _add_comment(self, pull: PullRequest, text: str) -> None:
        await self._client.call(
            "comment on a pull request",
            lambda repo: repo.get_issue(pull.number).create_comment(text),
        )

    async def _read(self, branch: str | None, path: str) -> str | None:
        if not await self._can_use_api():
            return await self._git.read(branch, path)
        return _text_of(await self._file(branch or await self._base_branch(), path))

    async def _write(self, proposal: Proposal, seen: str | None) -> None:
        if await self._can_use_api():
            try:
                if proposal.more:
                    await self._commit_many(proposal)
                else:
                    await self._commit_one(proposal, seen)
                return
            except ForgeRefusedError as refusal:
                if refusal.status not in _UNSUPPORTED_STATUSES:
                    raise
        await self._git.write(proposal, seen)

    async def _can_use_api(self) -> bool:
        """Return whether the server has the API for Git refs. Only a yes is remembered."""
        if not self._api_has_refs:
            ref = f"heads/{await self._base_branch()}"
            found = await self._client.get(
                "read the base branch", lambda repo: repo.get_git_ref(ref).complete()
            )
            self._api_has_refs = found is not None
        return self._api_has_refs

    async def _commit_one(self, proposal: Proposal, seen: str | None) -> None:
        branch, path = proposal.branch, proposal.path
        file = await self._file(branch, path)
        if file is None and await self._create_branch(branch, await self._base_commit()):
            # The new branch has the base's version, which nobody can have edited yet.
            file = await self._file(branch, path)
            seen = _text_of(file)
        if not needs_writing(proposal, _text_of(file), seen):
            return

        def commit(repo: Repository) -> None:
            if file:
                content = saved_like(file.content, proposal.content)
                repo.update_file(path, proposal.title, content, file.sha, branch)
            else:
                repo.create_file(path, proposal.title, proposal.content, branch)

        await self._client.call(f"write {path}", commit)

    async def _commit_many(self, proposal: Proposal) -> None:
        """Commit any number of files in three writes, since GitHub allows 80 a minute.

        The branch is made last, so one that is already there has them all.
        """
        call = self._client.call
        sha = await self._base_commit()
        parent = await call("read the base commit", lambda repo: repo.get_git_commit(sha))
        files = [
            InputGitTreeElement(path, "100644", "blob", content) for path, content in proposal.files
        ]

        def create_tree(repo: Repository) -> Any:
            # A tree without a base would delete every other file.
            if not parent.tree.sha:
                raise unexpected_answer(self._NAME)
            return repo.create_git_tree(files, base_tree=parent.tree)

        tree = await call("write the files", create_tree)
        commit = await call(
            "make a commit", lambda repo: repo.create_git_commit(proposal.title, tree, [parent]).sha
        )
        await self._create_branch(proposal.branch, commit)

    async def _file(self, branch: str, path: str) -> _File | None:
        def read(repo: Repository) -> _File:
            file = repo.get_contents(path, ref=branch)
            if isinstance(file, list):  # a folder
                raise unexpected_answer(self._NAME)
            return _File(file.sha, file.decoded_content)

        return await self._client.get(f"read {path}", read)

    async def _base_commit(self) -> str:
        ref = f"heads/{await self._base_branch()}"
        return await self._client.call(
            "read the base branch", lambda repo: repo.get_git_ref(ref).object.sha
        )

    async def _create_branch(self, branch: str, commit: str) -> bool:
        """Make a branch. Return False if it was already there."""
        try:
            await self._client.call(
                f"make the branch {branch}",
                lambda repo: repo.create_git_ref(f"refs/heads/{branch}", commit),
            )
        except ForgeRefusedError as refusal:
            if "already exists" not in refusal.reason:
                raise
            return False
        return True


def _text_of(file: _File | None) -> str | None:
    return decode(file.content) if file else None


def _with_branch(pull: GitHubPull) -> tuple[str, PullRequest]:
    return _branch_of(pull), _to_pull(pull)


def _branch_of(pull: GitHubPull) -> str:
    return source_branch(pull.head.raw_data, pull.base.raw_data)


def _to_pull(pull: GitHubPull) -> PullRequest:
    if not isinstance(pull.number, int):
        raise unexpected_answer("GitHub")
    if pull.state != "closed":
        state = PullRequestState.OPEN
    elif pull.merged_at:  # a list leaves out `merged`, and reading it would cost a request
        state = PullRequestState.MERGED
    else:
        state = PullRequestState.CLOSED
    return PullRequest(state, pull.number, pull.html_url, pull.title or "", pull.body or "")
