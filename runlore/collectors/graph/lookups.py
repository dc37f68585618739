"""Reads the log, the events or the changes of one object, for a person's follow-up question.

It keeps to the namespaces that a model's tools may read, and all that it returns is redacted.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from runlore.collectors.graph.changes import latest_changes
from runlore.collectors.graph.graph import Graph, Workload, workloads_in
from runlore.collectors.kubernetes.events import last_seen, message_of
from runlore.collectors.kubernetes.state import regarding
from runlore.collectors.namespaces import Namespaces
from runlore.evidence.logs.lines import parse_line
from runlore.evidence.logs.records import MAX_LINE_CHARS, LogRecord
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.objects import Inventory
from runlore.kube.refs import Ref
from runlore.llm.types import Reading
from runlore.util.errors import InputError, UnavailableError
from runlore.util.parsing import dig_map, dig_text
from runlore.util.redaction import redact
from runlore.util.text import clip

# What fits a chat message.
_MAX_CONTAINERS = 2
_MAX_LINES = 12
_MAX_LINE_CHARS = 200
_MAX_EVENTS = 8
_MAX_TEXT_CHARS = 400


@dataclass(frozen=True, slots=True)
class Lookups:
    """What may be looked up about one incident. Each method raises UnavailableError."""

    graph: Graph
    allowed: Namespaces
    for_logs: Namespaces

    async def named(self, words: Collection[str], namespaces: Collection[str]) -> list[Ref]:
        """Return the workloads, Services, pods and claims there that have one of these names."""
        found: dict[str, Ref] = {}
        for namespace in filter(self.allowed.__contains__, namespaces):
            inventory = await self.graph.state.inventory(namespace)
            others = (inventory.items(kind) for kind in ("Service", "Pod", "PersistentVolumeClaim"))
            refs = [workload.ref for workload in workloads_in(inventory)]
            refs += [objects.ref_of(item) for items in others for item in items]
            for ref in refs:
                if ref.name in words:
                    found.setdefault(ref.name, ref)
        return list(found.values())

    async def logs(self, ref: Ref) -> list[Reading]:
        """Return the end of the log of one of an object's pods. One in trouble comes first."""
        inventory = await self._inventory(ref, self.for_logs, "Pod")
        pods = inventory.pods_by_owner
        own = [pod for w in await self._workloads(ref, inventory) for pod in pods.get(w.ref, [])]
        if ref.kind == "Pod":
            own = [pod for pod in inventory.items("Pod") if objects.name_of(pod) == ref.name]
        started = [pod for pod in own if objects.container_statuses(pod)]
        if not started:
            return []
        pod = max(started, key=lambda pod: (not objects.is_ready(pod), _created(pod)))
        statuses = sorted(objects.container_statuses(pod), key=_has_done_its_job)
        logs = [await self._log(pod, status) for status in statuses[:_MAX_CONTAINERS]]
        return [log for log in logs if log.text]

    async def events(self, ref: Ref) -> list[Reading]:
        """Return the latest events of an object and its pods, the newest first."""
        inventory = await self._inventory(ref, self.allowed, "Event")
        by_owner = self.graph.state.events_by_owner(inventory)
        owners = {ref, *(workload.ref for workload in await self._workloads(ref, inventory))}
        events = [event for owner in sorted(owners) for event in by_owner.get(owner, [])]
        events.sort(key=lambda event: str(last_seen(event) or ""), reverse=True)
        return [
            Reading(
                "events",
                str(regarding(event)),
                redact(f"{event.get('reason')}: {message_of(event)}", _MAX_TEXT_CHARS),
                last_seen(event),
            )
            for event in events[:_MAX_EVENTS]
        ]

    async def changes(self, ref: Ref) -> list[Reading]:
        """Return a workload's last rollout, and the last edit of each of its ConfigMaps."""
        inventory = await self._inventory(ref, self.allowed, "Pod")
        workloads = await self._workloads(ref, inventory)
        found = [change for w in workloads for change in await latest_changes(self.graph, w)]
        return [
            Reading(
                "changes", str(change.object), redact(change.text, _MAX_TEXT_CHARS), change.since
            )
            for change in found
        ]

    async def _inventory(self, ref: Ref, allowed: Namespaces, needed: str) -> Inventory:
        if not ref.namespace:
            raise InputError(f"{ref} is in no namespace; name a workload")
        inventory = await self.graph.state.inventory(allowed.checked(ref.namespace))
        if needed in inventory.unreadable:
            raise UnavailableError(inventory.unreadable[needed])
        return inventory

    async def _workloads(self, ref: Ref, inventory: Inventory) -> list[Workload]:
        service = inventory.find(ref) if ref.kind == "Service" else None
        if service:
            return await self.graph.behind(service)
        return [Workload(inventory.owner_of(ref), inventory)]

    async def _log(self, pod: Object, status: Object) -> Reading:
        container, has_crashed = dig_text(status, "name"), _is_between_runs(status)
        log = await self.graph.state.log_of(pod, container, previous=has_crashed)
        last = log.records[-_MAX_LINES:]
        text = "\n".join(map(_shown, last))
        where = f"{objects.ref_of(pod)}, container {container}"
        return Reading("pod_logs", where, text, last[-1].at if last else None)


def _shown(record: LogRecord) -> str:
    """Return a record as one short line. A stack trace or a long line is given by its message."""
    if "\n" in record.text:
        return redact(record.message, _MAX_LINE_CHARS)
    # Redacted whole, since a message may lack the words that mark a secret.
    line = redact(record.text, MAX_LINE_CHARS)
    if len(line) > _MAX_LINE_CHARS:
        line = parse_line(line).message or line
    return clip(line, _MAX_LINE_CHARS)


def _created(pod: Object) -> float:
    at: datetime | None = objects.created_at(pod)
    return at.timestamp() if at else 0


def _has_done_its_job(status: Object) -> bool:
    return dig_text(status, "state", "terminated", "reason") == "Completed"


def _is_between_runs(status: Object) -> bool:
    return "waiting" in dig_map(status, "state") and "terminated" in dig_map(status, "lastState")
