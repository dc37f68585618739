"""Opens the catalog, from which knowledge is read, and the forge, to which proposals go."""

import asyncio
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import structlog

from runlore.catalog.cache import ParseCache
from runlore.catalog.embeddings import Embedder, EmbeddingIndex, VectorCache
from runlore.catalog.folder import COMMONS_PREFIX, Folder
from runlore.catalog.sync import Catalog, CatalogSource, Mirror
from runlore.config.fields import read_secret
from runlore.config.forge import ForgeSettings
from runlore.config.load import state_dir
from runlore.config.settings import GitRemote, Settings
from runlore.proposals.forges.api import ForgeApi
from runlore.proposals.forges.base import Forge
from runlore.proposals.forges.git import Branches, DraftsFolder
from runlore.proposals.forges.gitea import Gitea
from runlore.proposals.forges.gitlab import GitLab
from runlore.proposals.forges.hosted import CatalogLocation
from runlore.runtime.metrics import Metrics
from runlore.util.errors import InputError
from runlore.util.git import Git, Remote

if TYPE_CHECKING:
    from runlore.proposals.forges.github_client import GitHubClient

log = structlog.get_logger()


async def open_catalog(settings: Settings, metrics: Metrics, *, sync: bool = True) -> Catalog:
    """Load the team's catalog and the commons. Without `sync`, no remote is fetched."""
    if _catalog_remote_url(settings) or settings.catalog.commons.url:
        # Git would make the folder too, but for all to read. A failure is reported by the sync.
        with suppress(OSError):
            make = state_dir(settings).mkdir
            await asyncio.to_thread(make, mode=0o700, parents=True, exist_ok=True)
    both = (await _own_source(settings), _commons_source(settings))
    catalog = Catalog([source for source in both if source], metrics, _embeddings(settings))
    await catalog.load(sync=sync)
    return catalog


async def open_forge(
    settings: Settings, stack: AsyncExitStack, *, wants_git: bool = False
) -> Forge:
    """Return where proposals go: pull requests, or else branches, or else a folder of drafts.

    Without credentials a proposal is a branch or a draft, until there are some. A checkout that
    merely surrounds the catalog gets no branch, unless the user `wants_git`.
    """
    if settings.forge.kb_repo:
        try:
            return await open_hosted_forge(settings, settings.forge.kb_repo, stack)
        except InputError as error:
            log.warning("pull requests are off", reason=str(error))
    remote = _catalog_remote(settings)
    if remote:
        return _pushing(settings, remote)
    checkout = await _checkout(settings)
    if checkout and (wants_git or not await checkout.is_stray()):
        return Branches(checkout.folder, settings.forge.base_branch)
    return DraftsFolder(state_dir(settings) / "proposals", settings.catalog.dir)


async def open_hosted_forge(settings: Settings, repository: str, stack: AsyncExitStack) -> Forge:
    """Return GitHub, GitLab or Gitea, or raise InputError if its credentials are missing."""
    remote = _catalog_remote(settings)
    checkout = None if remote else await _checkout(settings)
    inside = await checkout.run("rev-parse", "--show-prefix") if checkout else ""
    forge = _hosted(settings, repository, inside, remote)
    stack.push_async_callback(forge.close)
    return forge


async def _own_source(settings: Settings) -> CatalogSource | None:
    wanted = settings.catalog
    remote = _catalog_remote(settings)
    if remote:
        forge = _forge(settings)
        if not remote.credentials and _is_on(forge, remote):
            with suppress(InputError):  # open_forge reports it
                remote = replace(remote, issue_token=_client(forge).token)
        branch = wanted.git.branch or settings.forge.base_branch
        mirror = Mirror(state_dir(settings) / "catalog", remote, branch)
        return CatalogSource(_folder(settings, mirror.folder), mirror, wanted.git.interval)
    if not wanted.dir:
        return None
    if not await asyncio.to_thread(wanted.dir.is_dir):
        raise InputError(f"{wanted.dir}: the catalog is not a folder; `runlore kb init` makes one")
    return CatalogSource(_folder(settings, wanted.dir))


def _commons_source(settings: Settings) -> CatalogSource | None:
    commons = settings.catalog.commons
    if commons.url:
        remote = _remote(commons.url, commons, "catalog.commons")
        mirror = Mirror(state_dir(settings) / "commons", remote, commons.ref or commons.branch)
        return CatalogSource(
            _folder(settings, mirror.folder, commons=True), mirror, commons.interval
        )
    return CatalogSource(_folder(settings, commons.dir, commons=True)) if commons.dir else None


def _folder(settings: Settings, root: Path, *, commons: bool = False) -> Folder:
    cache = ParseCache(state_dir(settings) / ("commons.cache" if commons else "entries.cache"))
    return Folder(root, settings.limits.entry_bytes, commons=commons, cache=cache)


def _embeddings(settings: Settings) -> EmbeddingIndex | None:
    wanted = settings.model.embeddings
    if not wanted.model:
        return None

    def connect() -> Embedder:
        from runlore.llm.embeddings import OpenAIEmbedder

        return OpenAIEmbedder(wanted)

    cache = VectorCache(state_dir(settings) / "embeddings.cache", wanted.model)
    return EmbeddingIndex(connect, cache, wanted.timeout)


async def _checkout(settings: Settings) -> Git | None:
    folder = settings.catalog.dir
    return Git(folder) if folder and await Git(folder).is_repository() else None


def _hosted(settings: Settings, repository: str, folder: str, catalog: Remote | None) -> Forge:
    forge = _forge(settings)
    client = _client(forge)
    place = CatalogLocation(
        repository, forge.web_url, _base_branch(settings), folder, COMMONS_PREFIX
    )
    if isinstance(client, ForgeApi) and forge.provider == "gitlab":
        return GitLab(client, place)
    remote = Remote(f"{forge.web_url}/{repository}.git", issue_token=client.token)
    if catalog and catalog.url.startswith(("/", "file:", "http")) and not _is_on(forge, catalog):
        remote = catalog  # the repository is served apart from the API
    if isinstance(client, ForgeApi):
        return Gitea(client, place, _pushing(settings, remote))
    from runlore.proposals.forges.github import GitHub

    return GitHub(client, place, _pushing(settings, remote))


def _forge(settings: Settings) -> ForgeSettings:
    """Return the forge's settings. A bare `git_host` is plain HTTP if the catalog's URL is."""
    plain = f"http://{settings.forge.git_host}"
    is_plain = (settings.catalog.git.url or "").startswith(f"{plain}/")
    return settings.forge.model_copy(update={"git_host": plain} if is_plain else {})


def _client(forge: ForgeSettings) -> "ForgeApi | GitHubClient":
    if forge.provider != "github":
        return ForgeApi(forge)
    # PyGithub is slow to import, so only those who use it wait for it.
    from runlore.proposals.forges.github_client import GitHubClient

    return GitHubClient(forge)


def _pushing(settings: Settings, remote: Remote) -> Branches:
    return Branches(state_dir(settings) / "branches", _base_branch(settings), remote)


def _base_branch(settings: Settings) -> str | None:
    return settings.forge.base_branch or settings.catalog.git.branch


def _is_on(forge: ForgeSettings, remote: Remote) -> bool:
    """Whether a remote may get the forge's token: it is that server, and no less secure."""
    ours, theirs = urlsplit(forge.web_url), urlsplit(remote.url)
    is_same = ours.netloc.lower() == theirs.netloc.lower()
    return bool(forge.kb_repo) and is_same and theirs.scheme in (ours.scheme, "https")


def _catalog_remote(settings: Settings) -> Remote | None:
    url = _catalog_remote_url(settings)
    return _remote(url, settings.catalog.git, "catalog.git") if url else None


def _catalog_remote_url(settings: Settings) -> str | None:
    return settings.catalog.git.url or (None if settings.catalog.dir else settings.forge.kb_url)


def _remote(url: str, settings: GitRemote, key: str) -> Remote:
    try:
        return Remote.at(
            url, settings.token_env and read_secret(settings.token_env, f"{key}.token_env")
        )
    except InputError as error:
        log.warning("the catalog's remote is read without a token", reason=str(error))
        return Remote.at(url)
