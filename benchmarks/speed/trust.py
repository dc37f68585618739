"""An entry that has been served 30,000 times, against one served 30 times, in two daemons that take
turns. A recall is timed from its alert to the webhook notifier's message, with a real
kube-apiserver, and then the console's catalog page is. Each figure is the median of 20.
"""

import json
import queue
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from statistics import median

from benchmarks.speed import material
from benchmarks.speed.bench import Bench, Measured
from benchmarks.speed.figures import Figure, timed
from tests.support.rig.loopback import Request, Response, serve

_FEW, _MANY, _SAMPLES = 30, 30_000, 20
# Alerts that start two seconds apart are then separate incidents, each diagnosed afresh.
_CONFIG = {"triggers": {"incidents": {"dedup": {"window": "1s"}}}}
_CONFIG |= {"notify": {"webhook": {"url_env": "HOOK"}}}


def measure(bench: Bench) -> Iterator[Figure]:
    pod, messages, first_start = bench.crashing_pod, queue.Queue(), datetime.now(UTC)

    def receive(request: Request) -> Response:
        messages.put(json.loads(request.body))
        return Response(200)

    def recall(daemon: Measured, servings: int, number: int) -> float:
        starts = first_start - timedelta(seconds=2 * (_SAMPLES - number))
        alert = material.firing("shop", pod, sample=str(number)) | {"startsAt": starts.isoformat()}
        began = time.perf_counter()
        daemon.send(material.body(alert))
        incident = messages.get(timeout=60)["incident"]
        seconds = time.perf_counter() - began
        assert daemon.get(f"/api/incidents/{incident}")["track_record"]["helped"] == servings
        return seconds

    with serve(receive) as port:
        daemons = {
            servings: bench.daemon(bench.catalog(10), _CONFIG, HOOK=f"http://127.0.0.1:{port}")
            for servings in (_FEW, _MANY)
        }
        for servings, daemon in daemons.items():
            material.write_servings(daemon.state, servings)
        with daemons[_MANY] as daemon:
            yield Figure("the first page, before any history is saved", _page(daemon), "s")
            daemon.wait_until_idle()
        recalls, pages = {_FEW: [], _MANY: []}, {_FEW: [], _MANY: []}
        with daemons[_FEW], daemons[_MANY]:
            daemons[_MANY].wait_until_idle()
            for number in range(_SAMPLES):
                for servings, daemon in daemons.items():
                    recalls[servings].append(recall(daemon, servings, number))
                    pages[servings].append(_page(daemon))
    for name, seconds in (("a recall", recalls), ("the catalog page", pages)):
        few, many = median(seconds[_FEW]), median(seconds[_MANY])
        yield Figure(f"{name} at {_FEW}", 1000 * few, "ms")
        yield Figure(f"at {_MANY:,}", many / few, "times", at_most=1.5)


def _page(daemon: Measured) -> float:
    def load() -> None:
        assert b"Trust <b>1.00</b>" in daemon.request("/catalog").body

    return timed(load)
