"""A cluster read from a tree of `kubectl get` or `kubectl cluster-info dump` files.

What the files lack is "could not look", never "is not there". The functions here block, so
`SnapshotCluster` runs them in a thread.
"""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from runlore.config.settings import MIB
from runlore.kube.cluster import LOG_LINES, MAX_ITEMS, Listing, Object, WatchEvent
from runlore.kube.kinds import BUILT_IN, qualified_kind
from runlore.util.errors import InputError, UnavailableError
from runlore.util.parsing import dig_list, dig_map, dig_text, load_json, load_yaml_documents
from runlore.util.text import decode
from runlore.util.time import Clock, parse_time

LOG_FILE = "logs.txt"
PREVIOUS_LOG_FILE = "previous-logs.txt"
# `runlore snapshot` adds these three beside the namespaces. The first says when it was taken.
ABOUT_FILE = "snapshot.json"
METRICS_FILE = "metrics.json"
TRACES_FILE = "traces.json"

M = TypeVar("M", bound=BaseModel)
# What `kubectl cluster-info dump` writes in place of a log that it could not get.
LOG_ERROR = "Request log error: "

_MAX_FILE_BYTES = 256 * MIB
_OBJECT_SUFFIXES = (".json", ".yaml", ".yml")
_KIND_BY_FILE_NAME = {api.plural: kind for kind, api in BUILT_IN.items()}
_SECTION_MARK = re.compile(r"==== (START|END) logs for container (\S+) of pod \S+ ====\n?")

# Times of things that have happened. Others, such as a certificate's expiry, lie ahead.
_PAST_TIMES = re.compile(
    r"creationTimestamp|(?:deprecated)?(?:[lL]ast|[fF]irst)(?:\w+Time|Timestamp)|eventTime"
    r"|(?:start|completion)Time|(?:started|finished)At"
)

# How often a watch checks whether the files have changed.
_POLL_SECONDS = 2


@dataclass(slots=True)
class Contents:
    """What a snapshot's files hold. Logs are only located, and read when they are asked for."""

    # By kind, then by namespace and name. A kind with no objects was listed and found empty.
    objects: dict[str, dict[tuple[str, str], Object]] = field(default_factory=dict)
    namespaces: set[str] = field(default_factory=set)
    # Those of which it holds only custom resources.
    custom_only: set[str] = field(default_factory=set)
    # By namespace, pod and file name.
    logs: dict[tuple[str, str, str], Path] = field(default_factory=dict)
    newest: datetime | None = None
    problems: list[str] = field(default_factory=list)


class SnapshotCluster:
    """The `Cluster` for a folder of files. That protocol describes most of the methods."""

    def __init__(self, root: Path, clock: Clock) -> None:
        self._root = root
        self._clock = clock
        self._files: dict[Path, tuple[int, int]] = {}
        self._contents = Contents()
        self._reading = asyncio.Lock()

    @classmethod
    async def open(cls, root: Path, clock: Clock) -> "SnapshotCluster":
        """Read a snapshot, or raise InputError if it holds no objects."""
        if not await asyncio.to_thread(root.is_dir):
            raise InputError(f"{root}: the snapshot is not a folder; `runlore snapshot` saves one")
        cluster = cls(root, clock)
        await cluster.now()
        if not cluster._contents.objects:
            reasons = "".join(f". {problem}" for problem in cluster.problems())
            raise InputError(f"{root}: the snapshot holds no Kubernetes JSON or YAML{reasons}")
        return cluster

    async def now(self) -> datetime:
        """Return the newest timestamp, after reading the files again if they have changed."""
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
            for (item_namespace, _), item in sorted(self._of_kind(kind, namespace).items())
            if namespace in ("", item_namespace)
            and _matches(item, labels or {}, fields or {}, unless)
        ]
        return Listing(items[:MAX_ITEMS], cut=len(items) > MAX_ITEMS)

    async def get(self, kind: str, name: str, namespace: str = "") -> Object | None:
        objects = self._of_kind(kind, namespace)
        return objects.get((namespace, name)) or objects.get(("", name))

    async def logs(self, namespace: str, pod: str, container: str, *, previous: bool) -> str:
        name = PREVIOUS_LOG_FILE if previous else LOG_FILE
        path = self._contents.logs.get((namespace, pod, name))
        if path is None:
            which = "previous log" if previous else "log"
            raise UnavailableError(f"the snapshot has no {which} of this pod")
        text = await asyncio.to_thread(read_log, path, container)
        pieces = LOG_LINES + 1  # the last line's newline leaves an empty piece after it
        return "\n".join(text.rsplit("\n", pieces)[-pieces:])

    async def custom_kinds(self, *, namespaced: bool = True) -> tuple[str, ...]:
        return tuple(
            kind
            for kind, objects in self._contents.objects.items()
            if "." in kind
            and any(bool(item_namespace) == namespaced for item_namespace, _ in objects)
        )

    async def watch(
        self, kind: str, namespace: str = ""
    ) -> AsyncIterator[tuple[WatchEvent, Object]]:
        while True:
            await self.now()
            listing = await self.list(kind, namespace)
            yield WatchEvent.LISTING, {}
            for item in listing.items:
                yield WatchEvent.PRESENT, item
            yield WatchEvent.LISTED, {}
            await asyncio.sleep(_POLL_SECONDS)

    def problems(self) -> tuple[str, ...]:
        return tuple(self._contents.problems)

    async def close(self) -> None:
        pass

    def _refresh(self) -> None:
        found = list_files(self._root)
        if found != self._files:
            self._contents = read_contents(self._root, list(found))
            self._files = found

    def _of_kind(self, kind: str, namespace: str) -> dict[tuple[str, str], Object]:
        """Return all objects of a kind. Raises if the snapshot lacks the kind or the namespace."""
        namespaced = kind not in BUILT_IN or BUILT_IN[kind].namespaced
        held = self._contents.namespaces
        if kind in BUILT_IN:
            # A namespace's GitOps objects may be here without the rest of it.
            held = held - self._contents.custom_only
        if namespace and namespaced and namespace not in held:
            raise UnavailableError(f"the snapshot does not hold the namespace {namespace}")
        objects = self._contents.objects
        if kind not in BUILT_IN:
            kind = next((known for known in objects if known.partition(".")[0] == kind), kind)
        if kind not in objects:
            raise UnavailableError("not in the snapshot")
        return objects[kind]


def log_section(namespace: str, pod: str, container: str, text: str) -> str:
    """Return a container's log between the marks that `kubectl cluster-info dump` writes."""
    mark = f"logs for container {container} of pod {namespace}/{pod} ====\n"
    return f"==== START {mark}{text}==== END {mark}"


def list_files(root: Path) -> dict[Path, tuple[int, int]]:
    """Return each file of a snapshot with its modification time and size, which show a change."""
    found = {}
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            if path.name.lower() in (LOG_FILE, PREVIOUS_LOG_FILE) and path.is_file():
                found[path] = (0, 0)  # logs are read afresh each time
            elif path.suffix.lower() in _OBJECT_SUFFIXES and path.is_file():
                stat = path.stat()
                found[path] = (stat.st_mtime_ns, stat.st_size)
    return found


def read_contents(root: Path, files: list[Path]) -> Contents:
    """Read the objects in these files. A file that cannot be read is noted in `problems`."""
    contents = Contents()
    stamps = set()
    for path in files:
        if path.suffix.lower() not in _OBJECT_SUFFIXES:
            contents.logs[path.parent.parent.name, path.parent.name, path.name.lower()] = path
            continue
        try:
            for document in _documents(path):
                _add(contents, document, path)
                if path == root / ABOUT_FILE:
                    stamps.add(dig_text(document, "saved_at"))
        except InputError as error:
            contents.problems.append(f"The snapshot's {path.relative_to(root)} is {error}")
    contents.custom_only = _custom_only_namespaces(contents, files)
    stamps.update(_past_times(list(contents.objects.values())))
    times = [parse_time(text) for text in stamps]
    contents.newest = max((time for time in times if time), default=None)
    return contents


def read_log(path: Path, container: str) -> str:
    """Return one container's section of a log file. A file without sections is one log."""
    try:
        text = read_file(path)
    except InputError as error:
        raise UnavailableError(f"the snapshot's {path.name} is {error}") from error
    # After the text before the first mark, the parts come in threes: START or END, the
    # container, and the text up to the next mark.
    before, *parts = _SECTION_MARK.split(text)
    sections = {
        name: body
        for edge, name, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        if edge == "START"
    }
    section = sections.get(container) if sections else before
    if section is None:
        raise UnavailableError("the snapshot has no log of this container")
    if section.lstrip().startswith(LOG_ERROR):
        raise UnavailableError(section.strip()[:300])
    return section


def _custom_only_namespaces(contents: Contents, files: list[Path]) -> set[str]:
    with_custom: set[str] = set()
    # A file such as `shop/pods.json` counts even if it lists nothing.
    with_built_in = {path.parent.name for path in files if path.stem.lower() in _KIND_BY_FILE_NAME}
    for kind, objects in contents.objects.items():
        namespaces = {namespace for namespace, _ in objects}
        if kind in BUILT_IN:
            with_built_in |= namespaces
        else:
            with_custom |= namespaces
    return with_custom - with_built_in


def load_model(path: Path, model: type[M]) -> M | None:
    """Return a snapshot's file of metrics or traces, or None if it has none. It blocks."""
    if not path.is_file():
        return None
    try:
        return model.model_validate_json(read_file(path))
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"damaged at {'.'.join(map(str, first['loc'])) or 'its top'}: {first['msg']}"
        raise InputError(f"the snapshot's {path.name} is {problem}") from None
    except InputError as error:
        raise InputError(f"the snapshot's {path.name} is {error}") from error


def read_file(path: Path) -> str:
    """Return the text of one of a snapshot's files, or raise InputError."""
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise InputError("larger than the limit of 256 MiB")
        return decode(path.read_bytes())
    except OSError as error:
        raise InputError(f"unreadable: {error.strerror}") from error


def _documents(path: Path) -> list[Any]:
    text = read_file(path)
    if path.suffix.lower() == ".json":
        return [load_json(text)]
    return load_yaml_documents(text)


def _add(contents: Contents, document: Any, path: Path) -> None:
    """Add the objects in one document, which is an object, a Kubernetes list or a plain list."""
    items = [document]
    kind, version = dig_text(document, "kind"), dig_text(document, "apiVersion")
    if isinstance(document, list):
        items, kind = document, _KIND_BY_FILE_NAME.get(path.stem.lower(), "")
    elif isinstance(document, dict) and (kind.endswith("List") or "items" in document):
        items = dig_list(document, "items")
        kind = kind.removesuffix("List") or _KIND_BY_FILE_NAME.get(path.stem.lower(), "")
        if kind and not items:
            contents.objects.setdefault(qualified_kind(kind, version), {})
            contents.namespaces.add(path.parent.name)
    for item in items:
        own_kind, name = dig_text(item, "kind") or kind, dig_text(item, "metadata", "name")
        key = qualified_kind(own_kind, dig_text(item, "apiVersion") or version)
        if key == "Event" and isinstance(item, dict):  # events are told apart by more than a name
            name = name or f"{path}-{len(contents.objects.get(key, ()))}"
        if name and (key in BUILT_IN or "." in key):
            namespace = dig_text(item, "metadata", "namespace")
            namespace = namespace or dig_text(item, "involvedObject", "namespace")
            contents.objects.setdefault(key, {})[namespace, name] = item | {"kind": own_kind}
            contents.namespaces.add(namespace)


def _past_times(data: Any) -> Iterator[str]:
    """Yield every timestamp of something that has happened."""
    pending = [data]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            for key, item in value.items():
                if isinstance(item, dict | list) and key not in ("spec", "managedFields"):
                    pending.append(item)
                elif isinstance(item, str) and _PAST_TIMES.fullmatch(str(key)):
                    yield item


def _matches(
    item: Object,
    labels: Mapping[str, str],
    fields: Mapping[str, str],
    unless: Sequence[tuple[str, str]],
) -> bool:
    """Apply label and field selectors, as the API server would."""
    own_labels = dig_map(item, "metadata", "labels")
    return (
        all(own_labels.get(key) == value for key, value in labels.items())
        and all(_field(item, path) == value for path, value in fields.items())
        and all(_field(item, path) != value for path, value in unless)
    )


def _field(item: Object, path: str) -> str:
    if "regarding" in item:  # how events.k8s.io spells it
        path = path.replace("involvedObject", "regarding")
    return dig_text(item, *path.split("."))
