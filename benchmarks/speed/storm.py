"""10,000 alerts on 100 crashing workloads of a real kube-apiserver, with Slack's stand-in and a
scripted model: once as warnings without a debounce, and once as critical alerts. Right behind them
comes a critical alert on another workload, timed until chat names it. Baseline: that alert alone.
"""

import json
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.speed import material
from benchmarks.speed.bench import Bench, Measured
from benchmarks.speed.figures import Figure
from runlore.config.settings import Investigation
from tests.support.model.scripted import ScriptedEndpoint, by_stage, findings, review
from tests.support.rig.processes import wait_for
from tests.support.slack.standin import SlackStandIn

_ALERTS, _WORKLOADS = 10_000, 100
# The target says only "not kept waiting". Among its equals, an alert shares the processor.
_PROMPT_SECONDS = {"warning": 2, "critical": 10}


def measure(bench: Bench) -> Iterator[Figure]:
    assert bench.storm
    for severity in _PROMPT_SECONDS:
        with SlackStandIn() as slack, ScriptedEndpoint() as model:
            model.otherwise = by_stage(findings=findings("No slots", "E2"), review=review(True))
            config = {"model": model.settings(), "notify": {"slack": slack.settings()}}
            config["triggers"] = {"incidents": {"debounce": "0s"}}
            # Short, so that the run need not wait two minutes for the last storm message.
            config["notify"]["storm"] = {"window": "30s"}
            with bench.daemon(bench.catalog(1000), config, **slack.env) as daemon:
                yield from _weather(bench, daemon, slack, severity)


def _weather(bench: Bench, daemon: Measured, slack: SlackStandIn, kind: str) -> Iterator[Figure]:
    def until_named(cluster: str) -> float:
        alert = material.firing("shop", bench.crashing_pod, cluster=cluster)
        seen, began = len(slack.messages()), time.perf_counter()
        daemon.send(material.body(alert))
        wait_for(lambda: "orders-api" in json.dumps(slack.messages()[seen:]), "its message", 300)
        return time.perf_counter() - began

    def named() -> int:
        return len({*re.findall(r"storm/worker-\d+", json.dumps(slack.messages()))})

    bodies, alone = material.flood(_ALERTS, kind), until_named("calm")
    began = time.perf_counter()
    with ThreadPoolExecutor(4) as senders:
        [*senders.map(daemon.send, bodies)]
    behind = until_named("stormy")
    yield Figure("a critical alert alone", alone, "s")
    yield Figure(f"behind the storm of {kind} alerts", behind, "s", at_most=_PROMPT_SECONDS[kind])
    if kind == "critical":
        return  # the row `flood` follows critical alerts to their end
    daemon.drain("inbox", "incidents")
    answered = time.perf_counter() - began
    wait_for(lambda: named() == _WORKLOADS, "chat to name every workload", 90)
    listed = daemon.get("/api/incidents?limit=1000")["incidents"]
    ours, budget = [i for i in listed if i["resource"].startswith("storm/")], Investigation()
    tokens = max(i["usage"]["input_tokens"] + i["usage"]["output_tokens"] for i in ours)
    asked = daemon.metric("investigations_started_total")
    yield Figure("alerts in incidents", sum(i["alerts"] for i in ours), at_least=_ALERTS)
    yield Figure("incidents", len(ours), at_most=_WORKLOADS)
    yield Figure("all answered after", answered, "s")
    yield Figure("chat messages, which name them all", len(slack.messages()) - 1, at_most=15)
    yield Figure("investigations", asked, at_most=budget.rate_limit.max_per_window)
    yield Figure("most tokens for one", tokens, at_most=budget.max_tokens_per_investigation)
