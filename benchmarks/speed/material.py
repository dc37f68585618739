"""Seeded entries and alerts, of the size and shape of real ones."""

import asyncio
import json
import random
from datetime import UTC, datetime, timedelta
from itertools import accumulate, product
from pathlib import Path

from sqlalchemy import Connection

from runlore.catalog.format import parse_entry
from runlore.db import notes, schema
from runlore.db.database import Database
from runlore.db.sqlite import Sqlite
from runlore.preflight import blame
from tests.support.world import SLOTS, T0, alert, payload, stamp

ALERTS_PER_PAYLOAD = 100

_FAULTS = (
    "connection refused timeout certificate expired disk full quota exceeded memory limit probe "
    "failed image pull denied lock deadlock replica lag queue backlog dns lookup volume mount "
    "throttled evicted token rejected migration schema cache upstream reset handshake leader"
)
_SYLLABLES = [c + v for c in "bdklmnrtvz" for v in "aiu"]
_WORDS = _FAULTS.split() + ["".join(parts) for parts in product(_SYLLABLES, repeat=3)]
# Zipf's law: a few words are in most entries, and most words in few.
_WEIGHTS = [*accumulate(1 / rank for rank in range(1, len(_WORDS) + 1))]

_ENTRY = """---
type: Incident
title: {title}
description: {description}.
resource: {resource}
tags: [KubePodCrashLooping, {tag}]
signature:
  all:
    - {{kind: log, object: subject, text: "{error}"}}
---

## Symptom

KubePodCrashLooping fires on `{resource}`. {symptom}.

## Investigate

- `kubectl logs --previous` ends with `{error}`.
- {check}.

## Cause

{cause}.

## Resolution

- Worked: {fix}.
- Suggested: {more}.
"""
_LENGTHS = {"title": 7, "description": 14, "tag": 1, "symptom": 25, "check": 15, "cause": 45}
_LENGTHS |= {"fix": 15, "more": 15}


def words(chance: random.Random, count: int) -> str:
    return " ".join(chance.choices(_WORDS, cum_weights=_WEIGHTS, k=count))


def entry(number: int) -> str:
    """Ten to a workload. The first explains the crash of shop/orders-api, and nine do not."""
    chance, workload = random.Random(number), number // 10
    parts = {name: words(chance, length) for name, length in _LENGTHS.items()}
    resource = f"team-{workload % 50}/service-{workload}" if workload else "shop/orders-api"
    error = f"cannot {words(chance, 6)}" if number else SLOTS
    return _ENTRY.format(resource=resource, error=error, **parts)


def write_entries(folder: Path, numbers: range) -> Path:
    (folder / "incidents").mkdir(parents=True, exist_ok=True)
    for number in numbers:
        (folder / "incidents" / f"{number}.md").write_text(entry(number))
    return folder


def write_servings(state: Path, count: int) -> None:
    """A database whose ledger says that entry 0 has answered so many incidents, since pruned."""
    served, backend = parse_entry("incidents/0.md", entry(0)), Sqlite(state)
    identity, revision, rows = served.identity, {"revision": served.revision}, []
    for number in range(1, count + 1):
        at = T0 - timedelta(minutes=15 * (count - number))
        end = at + timedelta(seconds=60 + number % 600)
        answer = {"source": "recall", "entry": served.path, "seen_at": stamp(at)}
        span = {"started_at": stamp(at), "ended_at": stamp(end)}
        line = {"at": at, "incident": number, "answer": number, "identity": None, "data": {}}
        rows += [
            line | {"what": "opened"},
            line | {"what": "answered", "identity": identity, "data": answer | revision},
            line | {"what": "delivered"},
            line | {"what": "resolved", "at": end, "data": span},
        ]

    def fill(connection: Connection) -> None:
        connection.execute(schema.ledger.insert(), rows)
        notes.put(connection, blame.OWNER, blame._CURSOR, len(rows))  # it would have kept up
        for table in ("incidents", "answers"):
            connection.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, count))

    async def write() -> None:
        database = await Database.open(backend)
        await database.write(fill)
        await database.close()

    asyncio.run(write())


def firing(namespace: str, pod: str, severity: str = "critical", **labels: str) -> dict:
    """With the labels and annotations that kube-prometheus gives it."""
    annotations = {
        "description": f'Pod {namespace}/{pod} (app) is in waiting state ("CrashLoopBackOff").',
        "runbook_url": "https://runbooks.example/kubernetes/kubepodcrashlooping",
        "summary": "Pod is crash looping.",
    }
    labels |= {"container": "app", "job": "kube-state-metrics", "reason": "CrashLoopBackOff"}
    labels |= {"namespace": namespace, "pod": pod, "severity": severity}
    made = alert(starts=datetime.now(UTC), annotations=annotations, **labels)
    fingerprint = f"{random.Random(repr(labels)).getrandbits(64):016x}"
    return made | {"fingerprint": fingerprint, "generatorURL": "http://prometheus.example/graph"}


def body(*alerts: dict) -> bytes:
    return json.dumps(payload(*alerts)).encode()


def flood(count: int, severity: str, first: int = 0) -> list[bytes]:
    """Payloads of distinct alerts, each payload spread over the 100 workloads of `storm`."""

    def numbered(number: int) -> dict:
        suffix = "".join("bcdfghjklm"[int(digit)] for digit in f"{number // 100:05}")
        return firing("storm", f"worker-{number % 100}-7d9c6b5f48-{suffix}", severity)

    starts = range(first, first + count, ALERTS_PER_PAYLOAD)
    return [body(*map(numbered, range(n, n + ALERTS_PER_PAYLOAD))) for n in starts]
