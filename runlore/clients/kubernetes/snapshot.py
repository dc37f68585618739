"""A cluster read from files. What the files lack is "could not look", never "is not there"."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path

from runlore.clients.kubernetes import snapshot_files as files
from runlore.clients.kubernetes.cluster import LOG_LINES, MAX_ITEMS, Listing, Object, Seen
from runlore.clients.kubernetes.kinds import BUILT_IN
from runlore.domain.documents import dig_map, dig_text
from runlore.domain.errors import InputError, UnavailableError
from runlore.domain.time import Clock

_POLL_SECONDS = 2


class SnapshotCluster:
    def __init__(self, root: Path, clock: Clock) -> None:
        self._root = root
        self._clock = clock
        self._files: dict[Path, tuple[int, int]] = {}
        self._contents = files.Contents()
        self._reading = asyncio.Lock()

    @classmethod
    async def open(cls, root: Path, clock: Clock) -> "SnapshotCluster":
        if not await asyncio.to_thread(root.is_dir):
            raise InputError(f"{root}: the snapshot is not a folder; `runlore snapshot` saves one")
        cluster = cls(root, clock)
        await cluster.now()
        if not cluster._contents.objects:
            reasons = "".join(f". {problem}" for problem in cluster.problems())
            raise InputError(f"{root}: the snapshot holds no Kubernetes JSON or YAML{reasons}")
        return cluster

    async def now(self) -> datetime:
        """The newest timestamp, after reading the files again if they have changed."""
        async with self._reading:
            await asyncio.to_thread(self._refresh)
        return self._contents.newest or self._clock()

    async def list(
        self,
        kind: str,
        namespace: str = "",
        *,
        labels: Mapping[str, str] | None = None,
        fields: Mapping[str, str] | None = None,
        unless: Sequence[tuple[str, str]] = (),
    ) -> Listing:
        items = [
            item
            for (home, _), item in sorted(self._of_kind(kind, namespace).items())
            if namespace in ("", home)
            and (labels or {}).items() <= dig_map(item, "metadata", "labels").items()
            and all(_field(item, path) == value for path, value in (fields or {}).items())
            and all(_field(item, path) != value for path, value in unless)
        ]
        return Listing(items[:MAX_ITEMS], cut=len(items) > MAX_ITEMS)

    async def get(self, kind: str, name: str, namespace: str = "") -> Object | None:
        objects = self._of_kind(kind, namespace)
        return objects.get((namespace, name)) or objects.get(("", name))

    async def logs(self, namespace: str, pod: str, container: str, *, previous: bool) -> str:
        name = files.PREVIOUS_LOG_FILE if previous else files.LOG_FILE
        path = self._contents.logs.get((namespace, pod, name))
        if path is None:
            raise UnavailableError(f"the snapshot has no {'previous ' * previous}log of this pod")
        text = await asyncio.to_thread(files.read_log, path, container)
        return "\n".join(text.rsplit("\n", LOG_LINES + 1)[-LOG_LINES - 1 :])

    async def custom_kinds(self, *, namespaced: bool = True) -> tuple[str, ...]:
        return tuple(
            kind
            for kind, objects in self._contents.objects.items()
            if "." in kind and any(bool(home) == namespaced for home, _ in objects)
        )

    async def watch(self, kind: str, namespace: str = "") -> AsyncIterator[tuple[Seen, Object]]:
        while True:
            await self.now()
            listing = await self.list(kind, namespace)
            yield Seen.LISTING, {}
            for item in listing.items:
                yield Seen.PRESENT, item
            yield Seen.LISTED, {}
            await asyncio.sleep(_POLL_SECONDS)

    def problems(self) -> tuple[str, ...]:
        return tuple(self._contents.problems)

    async def close(self) -> None:
        pass

    def _refresh(self) -> None:
        found = files.list_files(self._root)
        if found != self._files:
            self._contents = files.read_contents(self._root, [*found])
            self._files = found

    def _of_kind(self, kind: str, namespace: str) -> dict[tuple[str, str], Object]:
        namespaced = kind not in BUILT_IN or BUILT_IN[kind].namespaced
        # A namespace's GitOps objects may be here without the rest of it.
        held = self._contents.namespaces - (self._contents.glimpsed if kind in BUILT_IN else set())
        if namespace and namespaced and namespace not in held:
            raise UnavailableError("the snapshot does not hold this namespace")
        objects = self._contents.objects
        if kind not in BUILT_IN:
            kind = next((known for known in objects if known.partition(".")[0] == kind), kind)
        if kind not in objects:
            raise UnavailableError("not in the snapshot")
        return objects[kind]


def _field(item: Object, path: str) -> str:
    if "regarding" in item:  # how events.k8s.io spells it
        path = path.replace("involvedObject", "regarding")
    return dig_text(item, *path.split("."))
