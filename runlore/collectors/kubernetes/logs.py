"""Records what is wrong in containers' logs.

It chooses which pods and which runs to read, and compares failing pods with healthy ones.
`evidence.logs` does the reading of each log.
"""

import asyncio
import re
from collections import Counter
from dataclasses import dataclass

from runlore.collectors.kubernetes.pods import (
    is_troubled,
    last_exit,
    main_container,
    troubled_pods,
    was_killed,
)
from runlore.collectors.kubernetes.state import ClusterState, Member
from runlore.evidence.builder import RawSignal
from runlore.evidence.logs.classify import Run, read_log, usual_in
from runlore.evidence.logs.complaints import Complaint
from runlore.evidence.logs.records import LogRecord, parse_records
from runlore.evidence.model import Kind, Relation, Weight
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.util.errors import UnavailableError
from runlore.util.parsing import dig_map, dig_text
from runlore.util.redaction import redact

# How many pods' logs are read: those in trouble, and healthy ones to learn what is normal.
_TROUBLED_PODS = {Relation.SUBJECT: 5, Relation.LINKED: 2, Relation.NEIGHBOUR: 1}
_HEALTHY_PODS = {Relation.SUBJECT: 3, Relation.LINKED: 1, Relation.NEIGHBOUR: 1}
_MAX_CONTAINERS = 5
_TAIL_RECORDS = 6
_TAIL_LINE_CHARS = 200
_MAX_NEIGHBOUR_COMPLAINTS = 2
# A program says which port it listens on as it starts, and near the start of a line.
_STARTUP_RECORDS = 50
_STARTUP_LINE_CHARS = 400

_LISTENING = re.compile(
    r"(?i)(?:listen|serving|started|running)\w*\b.{0,60}?"
    r"(?:port\S{0,3} ?|([\w.-]{0,63}):)(\d{2,5})\b"
)
# After any other word, the number may be a server's port or part of a time.
_OWN_HOSTS = ("", "localhost", "127.0.0.1", "0.0.0.0")


@dataclass(slots=True, eq=False)
class _Log:
    """One container's logs. None where there was none to read, or it could not be read."""

    pod: Object
    status: Object
    # How the container last ended, if that is part of this incident.
    ended: Object
    current: list[LogRecord] | None = None
    previous: list[LogRecord] | None = None
    failure: str = ""

    @property
    def container(self) -> str:
        return dig_text(self.status, "name")

    @property
    def is_running(self) -> bool:
        return "running" in dig_map(self.status, "state") or self.status.get("ready") is True

    @property
    def is_failing(self) -> bool:
        return bool(self.ended) or (self.is_running and not self.status.get("ready"))


async def note_logs(state: ClusterState, member: Member) -> None:
    """Read the logs of a sample of the member's pods, and record their complaints."""
    if not member.pods or not state.may_read_logs(member.ref):
        return
    troubled = troubled_pods(state, member)[: _TROUBLED_PODS[member.relation]]
    healthy = [
        p
        for p in member.pods
        if not is_troubled(state, p) and dig_text(p, "status", "phase") != "Failed"
    ]
    troubled_logs, healthy_logs = await asyncio.gather(
        _fetch_all(state, troubled),
        _fetch_all(state, healthy[: _HEALTHY_PODS[member.relation]]),
    )
    # With no pod in trouble, the healthy ones are all there is to go on.
    logs, baseline = (troubled_logs, healthy_logs) if troubled else (healthy_logs, [])
    readings = await asyncio.to_thread(_read_all, state, logs, baseline)
    for log, complaints in zip(logs, readings, strict=True):
        is_first = log is logs[0] and member.relation is not Relation.NEIGHBOUR
        _note(state, member, log, complaints, with_tail=is_first and log.is_failing)
    if member.relation is Relation.SUBJECT:
        _report_gaps(state, member, logs, readings)


async def _fetch_all(state: ClusterState, pods: list[Object]) -> list[_Log]:
    logs = []
    for pod in pods:
        every = [_Log(pod, s, last_exit(state, pod, s)) for s in objects.container_statuses(pod)]
        finished = dig_text(pod, "status", "phase") == "Succeeded"
        has_run = [log for log in every if log.is_running or log.ended or finished]
        logs += sorted(has_run, key=lambda log: not log.is_failing)[:_MAX_CONTAINERS]
    await asyncio.gather(*(_fetch(state, log) for log in logs))
    return logs


async def _fetch(state: ClusterState, log: _Log) -> None:
    """Fetch the current log, the previous one or both, as the container's state requires."""

    async def read(*, previous: bool) -> list[LogRecord] | None:
        try:
            return (await state.log_of(log.pod, log.container, previous=previous)).records
        except UnavailableError as error:
            if not (previous and log.failure):
                log.failure = str(error).replace(objects.name_of(log.pod), "POD")
            return None

    if not log.ended or "terminated" in dig_map(log.status, "state"):
        log.current = await read(previous=False)
    elif log.is_running:
        log.current, log.previous = await asyncio.gather(read(previous=False), read(previous=True))
    else:
        # While it backs off, both are the log of the run that ended. This one stays so if the
        # container has been started again meanwhile.
        log.previous = await read(previous=True)
        if not log.previous:
            log.current = await read(previous=False)


def _read_all(state: ClusterState, logs: list[_Log], baseline: list[_Log]) -> list[list[Complaint]]:
    """Return the complaints of each log, weighed against the other logs and the baseline."""
    healthy = {text for log in baseline for text in usual_in(log.current or [])}
    readings = [_read(state, log, healthy) for log in logs]
    failing = {objects.name_of(log.pod) for log in logs if log.is_failing}
    has_last_words = any(log.ended and _has_fatal(r) for log, r in zip(logs, readings, strict=True))
    for log, complaints in zip(logs, readings, strict=True):
        # A sidecar's complaints rank below those of the container that fails, and a run that
        # is still starting ranks below the one that crashed.
        beside_failure = objects.name_of(log.pod) in failing and not log.is_failing
        if beside_failure or (has_last_words and not log.ended):
            _demote(complaints)
    # A complaint that seems new in one pod is chance if most of the others have always made it.
    votes: Counter[str] = Counter()
    alive: list[Complaint] = []
    for log, complaints in zip(logs, readings, strict=True):
        if not log.is_failing:
            alive += complaints
    for complaint in alive:
        votes[complaint.text] += 1 if complaint.weight is Weight.FATAL else -1
    _demote([complaint for complaint in alive if votes[complaint.text] <= 0])
    return readings


def _read(state: ClusterState, log: _Log, healthy: set[str]) -> list[Complaint]:
    """Return the complaints of one container: of its run that ended, and of the present one."""

    def read(records: list[LogRecord] | None, run: Run) -> list[Complaint]:
        return read_log(records or [], run, state.builder.onset, healthy)

    alive = Run.UNREADY if log.is_failing and not log.status.get("ready") else Run.READY
    if not log.ended:
        return read(log.current, alive)
    dead = Run.KILLED if was_killed(log.ended) else Run.EXITED
    # Until a container is running again, its current log is that of the run that ended.
    runs = [log.previous] if log.is_running else [log.current, log.previous]
    if log.ended.get("reason") == "Error":  # it may have left a termination message
        runs.append(parse_records(dig_text(log.ended, "message")))
    readings = [read(records, dead) for records in runs]
    found = next(filter(_has_fatal, readings), None) or max(readings, key=len)
    if not log.is_running:
        return found
    since = read(log.current, alive if log.previous is None else Run.READY)
    if _has_fatal(found) or log.ended.get("reason") == "OOMKilled":
        _demote(since)
    return found + since


def _has_fatal(complaints: list[Complaint]) -> bool:
    return any(complaint.weight is Weight.FATAL for complaint in complaints)


def _demote(complaints: list[Complaint]) -> None:
    """Turn fatal complaints into plain causes."""
    for complaint in complaints:
        if complaint.weight is Weight.FATAL:
            complaint.weight = Weight.CAUSE


def _note(
    state: ClusterState, member: Member, log: _Log, complaints: list[Complaint], *, with_tail: bool
) -> None:
    place = member.place(log.pod)
    if member.relation is Relation.NEIGHBOUR:
        complaints = [c for c in complaints if c.weight in (Weight.FATAL, Weight.CAUSE)][
            :_MAX_NEIGHBOUR_COMPLAINTS
        ]
    for complaint in complaints:
        record, count = complaint.last, len(complaint.positions)
        is_last = log.ended and complaint.weight is Weight.FATAL
        reason = "LastWords" if is_last else record.level.name.title()
        raw_signal = RawSignal(Kind.LOG, reason, record.message, complaint.weight, count=count)
        text = record.text if count == 1 else f"{record.text} [{count} times]"
        if "\n" in record.text:  # a trace is cut in the middle, where its cause may be
            text = f"{record.message}\n{text}"
        state.note("pod_logs", place, text, raw_signal, at=record.at)
    records = log.current or log.previous or []
    if log.is_running and log.previous:
        records = log.previous
    _note_ports(state, member, log, records)
    if records and with_tail:
        tail = (
            redact(r.text.partition("\n")[0], _TAIL_LINE_CHARS) for r in records[-_TAIL_RECORDS:]
        )
        state.note(
            "pod_logs", place, f"Last lines of container {log.container}:\n" + "\n".join(tail)
        )


def _note_ports(state: ClusterState, member: Member, log: _Log, records: list[LogRecord]) -> None:
    """Keep the ports on which a container's first lines say that it listens."""
    is_main = log.container == main_container(log.pod).get("name")
    own_hosts = (*_OWN_HOSTS, objects.name_of(log.pod), dig_text(log.pod, "status", "podIP"))
    for record in records[:_STARTUP_RECORDS]:
        for host, port in _LISTENING.findall(record.text[:_STARTUP_LINE_CHARS]):
            state.listening[member.ref].add(port)
            if is_main and host in own_hosts:
                state.logs_its_port.add(member.ref)


def _report_gaps(
    state: ClusterState, member: Member, logs: list[_Log], readings: list[list[Complaint]]
) -> None:
    """Report the logs that could not be read, or were empty where a run had ended."""
    explained = {
        log.container for log, found in zip(logs, readings, strict=True) if _has_fatal(found)
    }
    for log in logs:
        which = "log" if log.current is None else "previous log"
        what = f"{which} of {member.ref} container {log.container}"
        last_run = log.previous if log.is_running and log.ended else log.current or log.previous
        unseen = last_run is None and (log.current is None or log.is_running)
        if log.failure:
            exited = log.ended.get("reason") == "Error" and not was_killed(log.ended)
            hides_fault = unseen and exited and log.container not in explained
            blinds = [Kind.LOG] if unseen else []
            state.missed(f"the {what}", log.failure, *blinds, hides_fault=hides_fault)
        if log.ended and not last_run and not unseen:
            state.missed(
                f"the last words of container {log.container}", "its log is empty", Kind.LOG
            )
