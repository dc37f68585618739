"""From posting a critical alert until the webhook notifier brings the recalled verdict, 60 times.
10,000 entries, a real kube-apiserver, 200 pods in the namespace, and a model that is set up.
Baseline: each distinct request of one such answer, unparsed, in two rounds: lists, then the rest.
"""

import asyncio
import json
import queue
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta

from benchmarks.speed import material
from benchmarks.speed.bench import Bench
from benchmarks.speed.figures import Figure, percentile_ms
from benchmarks.speed.reads import Comparison, compare, requests_of
from runlore.app.build import open_pipeline
from runlore.config.load import load_settings
from runlore.triggers.alertmanager import parse_payload
from tests.support.model.scripted import ScriptedEndpoint
from tests.support.rig.loopback import Request, Response, serve

_SAMPLES = 60
# Alerts that start two seconds apart are then separate incidents, each diagnosed afresh.
_NO_DEDUP = {"triggers": {"incidents": {"dedup": {"window": "1s"}}}}


def measure(bench: Bench) -> Iterator[Figure]:
    pod, arrivals, sources = bench.crashing_pod, queue.Queue(), []
    bodies = [_body(pod, number) for number in range(_SAMPLES)]

    def receive(request: Request) -> Response:
        arrivals.put((time.perf_counter(), json.loads(request.body)))
        return Response(200)

    with serve(receive) as port, ScriptedEndpoint() as model:
        config = {"model": model.settings(), "notify": {"webhook": {"url_env": "HOOK"}}}
        config |= _NO_DEDUP
        daemon = bench.daemon(bench.catalog(10_000), config, HOOK=f"http://127.0.0.1:{port}")
        with bench.restarted(daemon):
            daemon.wait_until_idle()

            def recall() -> float:
                body, began = bodies[len(sources)], time.perf_counter()
                daemon.send(body)
                arrived, message = arrivals.get(timeout=30)
                sources.append(daemon.get(f"/api/incidents/{message['incident']}")["source"])
                return arrived - began

            requests, times = asyncio.run(_against_bare_reads(bench, recall, bodies[:2]))
    ours, theirs = percentile_ms(times.seconds, 95), percentile_ms(times.bare, 95)
    yield Figure("verdicts that were recalled", sources.count("recall"), at_least=_SAMPLES)
    yield Figure("model requests", len(model.requests), at_most=0)
    yield Figure("median", percentile_ms(times.seconds, 50), "ms")
    yield Figure("median of its bare API reads", percentile_ms(times.bare, 50), "ms")
    yield Figure("p95", ours, "ms")
    yield Figure(f"p95 of its {requests} bare API reads", theirs, "ms")
    yield Figure("against those", ours / theirs, "times", at_most=1.5)


def _body(pod: str, number: int) -> bytes:
    starts = datetime.now(UTC) - timedelta(seconds=2 * (_SAMPLES - number))
    alert = material.firing("shop", pod, sample=str(number))
    return material.body(alert | {"startsAt": starts.isoformat()})


async def _against_bare_reads(
    bench: Bench, recall: Callable[[], float], bodies: list[bytes]
) -> tuple[int, Comparison]:
    """Return the number of requests in one answer, and the times of `recall` and of those."""
    places = {"catalog.dir": bench.catalog(10), "database.dir": bench.folder()}
    places |= _NO_DEDUP
    settings, _ = load_settings(None, places | {"kubernetes.kubeconfig": bench.kubeconfig})
    first, second = (parse_payload(body, settings.limits).alerts for body in bodies)
    async with open_pipeline(settings) as pipeline:
        api = pipeline.cluster.api
        await pipeline.answer(first)  # it also discovers the API
        requests = await requests_of(api, lambda: pipeline.answer(second))
        times = await compare(lambda: asyncio.to_thread(recall), api, requests, _SAMPLES)
        return len(requests), times
