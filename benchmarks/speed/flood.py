"""1,000 critical alerts on 1,000 crashing workloads, in 10 namespaces of a real kube-apiserver and
in no order. Baseline: 20 such alerts, one at a time, times 50. Then a lasting flood: a new alert on
each of 100 workloads every second for a minute.
"""

import asyncio
import random
import time
from collections.abc import Iterator, Sequence
from unittest import mock

from benchmarks.speed import material
from benchmarks.speed.bench import Bench
from benchmarks.speed.figures import Figure
from runlore.alerts.model import Alert
from runlore.app.build import open_pipeline
from runlore.config.load import load_settings
from runlore.config.settings import Limits
from runlore.triggers.alertmanager import parse_payload

_NAMESPACES, _EACH = 10, 100
_SINGLES = 20
_SECONDS = 60
_DIAGNOSES = 'source_collections_total{result="ok",source="Kubernetes"}'


def measure(bench: Bench) -> Iterator[Figure]:
    pods = []
    for namespace in (f"flood-{number}" for number in range(_NAMESPACES)):
        bench.kubelet.add_node(f"node-{namespace}", cpu="64", memory="256Gi")
        sizes = {f"worker-{number}": 1 for number in range(_EACH)}
        pods += [(namespace, pod) for pod in bench.populate(namespace, sizes, {*sizes})]
    random.Random(0).shuffle(pods)
    alerts = _alerts(pods)
    singles = asyncio.run(_answer(bench, [[alert] for alert in alerts[: _SINGLES + 1]]))
    # The first also discovers the API.
    one_by_one = sum(requests for requests, _, _ in singles[1:]) * len(pods) / _SINGLES
    [(requests, causes, seconds)] = asyncio.run(_answer(bench, [alerts]))
    yield Figure("verdicts with the cause", causes, at_least=len(pods))
    yield Figure("all answered after", seconds, "s")
    yield Figure("API requests", requests)
    yield Figure("one alert at a time", one_by_one)
    yield Figure("against those", requests / one_by_one, "times", at_most=0.2)
    yield from _lasting_flood(bench)


def _lasting_flood(bench: Bench) -> Iterator[Figure]:
    assert bench.storm
    counts = []
    with bench.daemon(bench.catalog(10)) as daemon:
        for body in material.flood(_SECONDS * material.ALERTS_PER_PAYLOAD, "critical"):
            daemon.send(body)
            time.sleep(1)
            counts.append(daemon.metric(_DIAGNOSES))
    yield Figure("diagnoses in a lasting flood", counts[-1], at_least=len(bench.storm))
    yield Figure("in its last quarter", counts[-1] - counts[-_SECONDS // 4], at_most=0)


def _alerts(pods: Sequence[tuple[str, str]]) -> list[Alert]:
    body = material.body(*(material.firing(*pod) for pod in pods))
    return list(parse_payload(body, Limits()).alerts)


async def _answer(bench: Bench, batches: list[list[Alert]]) -> list[tuple[int, int, float]]:
    """Return each batch's API requests, verdicts that quote the crash, and seconds."""
    places = {"catalog.dir": bench.folder(), "database.dir": bench.folder()}
    settings, _ = load_settings(None, places | {"kubernetes.kubeconfig": bench.kubeconfig})
    results = []
    async with open_pipeline(settings) as pipeline:
        api = pipeline.cluster.api
        for alerts in batches:
            began = time.perf_counter()
            with mock.patch.object(api, "call_api", wraps=api.call_api) as spy:
                reports = await pipeline.answer(alerts)
            causes = sum("connection slots" in report.verdict.title for report in reports)
            results.append((spy.call_count, causes, time.perf_counter() - began))
    return results
