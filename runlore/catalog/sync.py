"""Keeps the live catalog in step with its folders and Git remotes.

A `Mirror` fetches a remote into a folder, a `Folder` parses the files that have changed, and the
`Catalog` builds a new index (`search`) in a thread and swaps it in whole. After any failure, the
last good index goes on serving.
"""

import asyncio
import contextlib
import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import structlog

from runlore.catalog.embeddings import MIN_RELATED_SIMILARITY, EmbeddingIndex, fuse
from runlore.catalog.entry import Entry
from runlore.catalog.folder import COMMONS_PREFIX, Folder
from runlore.catalog.search import Index
from runlore.catalog.validation import Problem
from runlore.runtime.metrics import Metrics
from runlore.util.clones import MARKER, Clone
from runlore.util.errors import InputError, RunLoreError
from runlore.util.git import Remote

_SYNCED_REF = "refs/runlore/synced"

log = structlog.get_logger()

# How long an answer waits for a re-index before it uses the old one.
_CATCH_UP_SECONDS = 1
# The same, when a remote has to be fetched first.
_FETCH_SECONDS = 5
# After a failed sync, however long the interval is.
_RETRY = timedelta(seconds=30)
# Further down BM25's list, a rank adds next to nothing to a fused score.
_FUSED_HITS = 100
# As many as a verdict has room for as related.
_MAX_SIMILAR = 3


class Mirror:
    """A private checkout that follows a Git remote."""

    def __init__(self, folder: Path, remote: Remote, ref: str | None) -> None:
        self.folder = folder
        self._clone = Clone(folder)
        self._remote = remote
        self._ref = ref or "HEAD"

    async def sync(self) -> None:
        """Fetch the remote and check it out. If the fetch fails, the last checkout stays."""
        fetch = (
            "fetch",
            "--quiet",
            "--no-tags",
            "--",
            self._remote.url,
            f"+{self._ref}:{_SYNCED_REF}",
        )
        env = await self._remote.fresh_environment()
        async with self._clone.use() as git:
            await git.run(*fetch, env=env)
            await git.run("checkout", "--quiet", "--force", "--detach", _SYNCED_REF)
            await git.run("clean", "--quiet", "-fdx", f"--exclude=/{MARKER}")


@dataclass(frozen=True, slots=True)
class CatalogSource:
    """A folder of entries, with the mirror that fills it if it follows a remote."""

    folder: Folder
    mirror: Mirror | None = None
    interval: timedelta = timedelta(seconds=2)


class Catalog:
    """The entries of all sources, kept up to date and searchable."""

    def __init__(
        self,
        sources: Sequence[CatalogSource],
        metrics: Metrics,
        embeddings: EmbeddingIndex | None = None,
    ) -> None:
        self.sources = sources
        self.embeddings = embeddings
        self.index = Index()
        self._metrics = metrics
        self._failures: dict[Folder, str] = {}
        self._busy = {source.folder: asyncio.Lock() for source in sources}
        self._indexing = asyncio.Lock()
        self._catching_up: dict[bool, asyncio.Future[list[None]]] = {}

    @property
    def problems(self) -> list[Problem]:
        """The files that could not be parsed."""
        return [problem for source in self.sources for problem in source.folder.problems]

    @property
    def failures(self) -> list[str]:
        """Why sources could not be refreshed, for those that are failing now."""
        return list(self._failures.values())

    @property
    def gaps(self) -> list[str]:
        """The same failures, worded as a verdict's data gaps."""
        return [f"The catalog may be out of date: {reason}" for reason in self.failures]

    async def search(self, text: str, limit: int) -> list[tuple[Entry, float]]:
        """Search by words and meaning, best first. Scores compare within one search only."""
        index = self.index
        by_meaning = (
            await self.embeddings.rank([text], index, index.entries) if self.embeddings else []
        )
        if not by_meaning:
            return await asyncio.to_thread(index.search, text, limit)
        by_words = await asyncio.to_thread(index.search, text, max(limit, _FUSED_HITS))
        return (await asyncio.to_thread(fuse, text, index, by_words, by_meaning))[:limit]

    async def similar(self, texts: Sequence[str], among: Sequence[Entry]) -> list[Entry]:
        """Return the few entries that mean much the same as one of `texts`. Needs embeddings."""
        hits = await self.embeddings.rank(texts, self.index, among) if self.embeddings else []
        return [
            entry
            for entry, similarity in hits[:_MAX_SIMILAR]
            if similarity >= MIN_RELATED_SIMILARITY
        ]

    def entry_at(self, path: str) -> Entry:
        """Return the entry at a path that a user gave. Raises InputError.

        Only what is indexed is found, so a path cannot lead to any other file.
        """
        known, path = self.index.by_path, path.removeprefix("./").lstrip("/")
        entry = known.get(path) or known.get(f"{path}.md")
        if entry:
            return entry
        for problem in self.problems:
            if problem.path == path:
                raise InputError(f"{path}: {problem.message}")
        nearest = difflib.get_close_matches(path, known, n=1)
        hint = f"; did you mean {nearest[0]}?" if nearest else ""
        raise InputError(f"{path}: is not an entry of the catalog{hint}")

    async def text_of(self, entry: Entry) -> str:
        """Return an entry's file as it is written."""
        path = entry.path.removeprefix(COMMONS_PREFIX)
        folder = next(s.folder for s in self.sources if s.folder.is_commons == entry.commons)
        return await asyncio.to_thread(folder.text_of, path)

    async def load(self, *, sync: bool) -> None:
        """Read every source once. With `sync`, fetch the remotes first."""
        await asyncio.gather(*(self._refresh(source, sync=sync) for source in self.sources))

    async def follow(self, source: CatalogSource) -> None:
        """Keep one source synced and indexed, until cancelled."""
        while True:
            await self._refresh(source, sync=True)
            if self.embeddings:
                self.embeddings.keep_up(self.index)
            pause = source.interval
            if source.folder in self._failures:
                pause = min(pause, _RETRY)
            await asyncio.sleep(pause.total_seconds())

    async def catch_up(self, *, sync: bool = False) -> None:
        """Pick up what was merged a moment ago: into a local folder, and with `sync` a remote."""
        if sync not in self._catching_up or self._catching_up[sync].done():
            wanted = (source for source in self.sources if sync or not source.mirror)
            self._catching_up[sync] = asyncio.gather(*(self._refresh(s, sync=sync) for s in wanted))
        timeout = _FETCH_SECONDS if sync else _CATCH_UP_SECONDS
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(self._catching_up[sync]), timeout)

    async def close(self) -> None:
        """Close the connection to the embedding model, if any."""
        if self.embeddings:
            await self.embeddings.close()

    async def _refresh(self, source: CatalogSource, *, sync: bool) -> None:
        """Sync and scan one source. A failure is recorded, since no verdict may fail for it."""
        async with self._busy[source.folder]:
            failure = None
            if source.mirror and sync:
                failure = await _try_sync(source.mirror)
            # After a failed sync the checkout may be half-written; only a first load reads it.
            if not (failure and source.folder.entries):
                try:
                    # Not `to_thread`: the caller's context may hold one incident's secrets, and
                    # what is parsed must depend on nothing but the file.
                    if await asyncio.get_running_loop().run_in_executor(None, source.folder.scan):
                        await self._reindex()
                except RunLoreError as error:
                    # A mirror has no folder until its first sync.
                    may_be_absent = source.mirror is not None and not sync
                    if not failure and not may_be_absent:
                        failure = str(error)
                except Exception as error:
                    log.exception("the catalog could not be read")
                    failure = f"RunLore failed with {type(error).__name__}"
            self._record_failure(source.folder, failure)

    def _record_failure(self, folder: Folder, failure: str | None) -> None:
        previous = self._failures.pop(folder, None)
        if failure:
            self._failures[folder] = failure
            if failure != previous:
                log.warning("catalog not refreshed; the last good index serves", reason=failure)
        self._metrics.catalog_sync_failing.set(len(self._failures))

    async def _reindex(self) -> None:
        async with self._indexing:
            parsed = [each for source in self.sources for each in source.folder.parsed]
            entries = [each.entry for each in parsed]
            self.index = await asyncio.to_thread(Index, entries, [each.terms for each in parsed])
        faulty = len([each for each in parsed if each.is_faulty])
        problems = self.problems
        self._metrics.catalog_entries.labels("valid").set(len(entries) - faulty)
        self._metrics.catalog_entries.labels("invalid").set(len(problems) + faulty)
        log.info("catalog indexed", entries=len(entries), invalid=len(problems) + faulty)
        for problem in problems[:10]:
            log.warning("entry skipped", path=problem.path, reason=problem.message)


async def _try_sync(mirror: Mirror) -> str | None:
    """Sync a mirror. Return why that failed, or None."""
    try:
        await mirror.sync()
    except (RunLoreError, OSError) as error:
        return str(error)
    except Exception as error:
        log.exception("the catalog could not be synced")
        return f"RunLore failed with {type(error).__name__}"
    return None
