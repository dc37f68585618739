"""The daemon's resident memory with 1,000 entries and a real kube-apiserver, after it has answered
an alert. With every integration on, the alert is one that a model must investigate.
Flat: after 20,000 and after 60,000 distinct alerts on 100 workloads. There is no debounce, so that
their incidents are answered by the first reading.
Baseline: an empty catalog, before any alert.
"""

import time
from collections.abc import Iterator

from benchmarks.speed import material
from benchmarks.speed.bench import Bench
from benchmarks.speed.figures import Figure
from tests.support.model.scripted import ScriptedEndpoint, by_stage, findings, review
from tests.support.slack.standin import SlackStandIn

_STEP, _ALERTS = 20_000, 60_000
_IDLE_SECONDS = 4


def measure(bench: Bench) -> Iterator[Figure]:
    with bench.daemon(bench.catalog(0)) as daemon:
        yield Figure("with no entries", daemon.mebibytes(), "MiB")
    with SlackStandIn() as slack, ScriptedEndpoint() as model:
        model.otherwise = by_stage(findings=findings("No slots", "E2"), review=review(True))
        with bench.with_everything(bench.catalog(1000), slack, model.settings()) as daemon:
            daemon.send(material.body(material.firing("storm", bench.storm[0])))
            daemon.wait_for("the model's verdict", 120, source="investigation")
            yield Figure("with everything on", daemon.mebibytes(), "MiB", at_most=350)
    at_once = {"triggers": {"incidents": {"debounce": "0s"}}}
    with bench.daemon(bench.catalog(1000), at_once) as daemon:
        daemon.send(material.body(material.firing("shop", bench.crashing_pod)))
        daemon.wait_for("the recall", source="recall")
        yield Figure("by default", daemon.mebibytes(), "MiB", at_most=200)
        before = daemon.cpu_seconds()
        time.sleep(_IDLE_SECONDS)
        yield Figure("idle", 100 * (daemon.cpu_seconds() - before) / _IDLE_SECONDS, "% of a core")
        sizes, seconds = [], 0.0
        for first in range(0, _ALERTS, _STEP):
            bodies, began = material.flood(_STEP, "warning", first), time.perf_counter()
            for body in bodies:
                daemon.send(body)
            daemon.drain("inbox")
            seconds += time.perf_counter() - began
            daemon.wait_until("answers_total", lambda answers: answers > len(bench.storm))
            sizes.append(daemon.mebibytes())
        yield Figure("after 20,000 alerts", sizes[0], "MiB")
        yield Figure("after 60,000", sizes[-1], "MiB", at_most=200)
        yield Figure("growth between them", 100 * (sizes[-1] / sizes[0] - 1), "%", at_most=3)
        yield Figure("looks at incidents meanwhile", daemon.metric("recall_hits_total"))
        yield Figure("stored and grouped beside those", _ALERTS / seconds, "alerts/s")
