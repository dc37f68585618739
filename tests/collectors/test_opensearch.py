"""Stored logs on a real OpenSearch, in documents shaped as each shipper's manual describes."""

import secrets
from datetime import timedelta

import pytest
import yaml

from runlore.evidence.model import Weight
from runlore.kube.refs import Ref
from tests.collectors.test_log_stores import CHRONIC, HOSTILE, TENANT, TRACE, weights
from tests.support.backends import ask, builder_on, gaps_of, observe
from tests.support.daemon import run_json
from tests.support.log_stores import Loki
from tests.support.rig.opensearch import OpenSearch
from tests.support.world import EXPIRED, SLOTS, T0, World

POD = "orders-7d9f8c6b5-x2x4z"


def fluent_bit(at, text, namespace, pod):
    where = {"namespace_name": namespace, "pod_name": pod, "container_name": "app"}
    rough = at.isoformat(timespec="milliseconds")
    return {"@timestamp": rough, "time": at.isoformat(), "log": text, "kubernetes": where}


def fluentd(at, text, namespace, pod):
    where = {"namespace_name": namespace, "pod_name": pod, "container_name": "app"}
    return {"@timestamp": at.isoformat(), "message": text, "kubernetes": where, "tag": "kube"}


def vector(at, text, namespace, pod):
    where = {"pod_namespace": namespace, "pod_name": pod, "container_name": "app"}
    return {"timestamp": at.isoformat(), "message": text, "kubernetes": where, "stream": "stderr"}


def filebeat(at, text, namespace, pod):
    return {
        "@timestamp": at.isoformat(timespec="milliseconds"),
        "message": text,
        "log": {"offset": at.microsecond, "file": {"path": "/var/log/containers/a.log"}},
        "kubernetes": {"namespace": namespace, "pod": {"name": pod}, "container": {"name": "app"}},
    }


def otel_for_opensearch(at, text, namespace, pod):
    where = {"k8s.namespace.name": namespace, "k8s.pod.name": pod}
    return {"@timestamp": at.isoformat(), "body": text, "resource": where, "severity": {}}


def otel_for_elasticsearch(at, text, namespace, pod):
    where = {"attributes": {"k8s.namespace.name": namespace, "k8s.pod.name": pod}}
    return {"@timestamp": at.isoformat(), "body": {"text": text}, "resource": where}


def data_prepper(at, text, namespace, pod):
    where = {"k8s@namespace@name": namespace, "k8s@pod@name": pod}
    flat = {f"resource.attributes.{key}": value for key, value in where.items()}
    return {"time": at.isoformat(), "body": text, **flat}


SHIPPERS = [fluent_bit, fluentd, vector, filebeat]
SHIPPERS += [otel_for_opensearch, otel_for_elasticsearch, data_prepper]
KEYWORD = {"type": "keyword", "ignore_above": 1024}
ALL_KEYWORDS = {"dynamic_templates": [{"a": {"match_mapping_type": "string", "mapping": KEYWORD}}]}
each_mapping = pytest.mark.parametrize("mappings", [{}, ALL_KEYWORDS], ids=["text", "keyword"])


@pytest.fixture(scope="module")
def server():
    with OpenSearch() as started:
        yield started


class Index:
    def __init__(self, server, shipper=fluent_bit, mappings=None, shards=1):
        self.server, self.shipper, self.count = server, shipper, 0
        self.name = f"logs-{secrets.token_hex(4)}"
        self.settings = {"url": server.url, "index": f"{self.name}*"}
        wanted = {"mappings": mappings or {}, "settings": {"number_of_shards": shards}}
        server.request("PUT", f"/{self.name}", wanted)

    def add(self, minutes_ago, text, pod=POD, namespace="shop", **more):
        documents = []
        for line in text.split("\n"):
            self.count += 1
            at = T0 - timedelta(minutes=minutes_ago, microseconds=-self.count)
            documents.append(self.shipper(at, line, namespace, pod) | more)
        self.server.add(self.name, documents)


@each_mapping
@pytest.mark.parametrize("shipper", SHIPPERS)
async def test_each_shippers_fields_are_found(server, source, listen, shipper, mappings):
    index = Index(server, shipper, mappings, shards=2)
    index.add(100, CHRONIC)
    index.add(5, f"{CHRONIC}\n{TRACE}")
    index.add(5, f"ERROR {EXPIRED}", pod="orders-api-7d9f8c6b5-x2x4z")
    index.add(2, "\n".join([f"ERROR {EXPIRED}"] * 1000), namespace="shop-staging")
    seen = await observe(source("logs", **index.settings))
    reference = Loki()
    reference.add(100, CHRONIC)
    reference.add(5, f"{CHRONIC}\n{TRACE}")
    expected = weights(await observe(source("logs", url=listen(reference), headers=TENANT)))
    assert (weights(seen), seen.gaps) == (expected, ())
    assert any("Connection refused" in text for text in expected)


@each_mapping
async def test_a_flood_hides_no_error_and_makes_no_old_line_new(server, source, mappings):
    index = Index(server, mappings=mappings)
    index.add(300, f"{CHRONIC}\n{TRACE}\nERROR shop.db.PoolExhausted")
    index.add(25, f"{CHRONIC}\n{TRACE}\nERROR shop.db.PoolExhausted\nERROR {SLOTS}")
    for minutes in (40, 2):
        index.add(minutes, "\n".join(["INFO served"] * 1100))
    seen = await observe(source("logs", **index.settings))
    assert [(s.text, s.weight) for s in seen.signals if s.is_current] == [(SLOTS, Weight.CAUSE)]
    assert "lower bounds" in gaps_of(seen)


async def test_a_json_line_that_was_taken_apart_reads_like_a_whole_one(server, source):
    index = Index(server, fluentd)
    index.add(5, "query failed", level="error", err=SLOTS)
    seen = await observe(source("logs", **index.settings))
    assert weights(seen) == {f"query failed: {SLOTS}": Weight.CAUSE}


@each_mapping
async def test_names_and_a_models_text_stay_text(server, source, mappings):
    index = Index(server, mappings=mappings)
    logs = source("logs", **index.settings)
    index.add(5, f"ERROR {SLOTS}")
    for text in (*HOSTILE[:-1], "a@b&c~<1-2>#"):
        index.add(5, f"ERROR {EXPIRED}", pod=f"{text}-0", namespace=text)
        index.add(5, f"INFO saw {text} today")
        for kind, name in (("StatefulSet", text), ("Workload", text), ("Pod", f"{text}-0")):
            seen = await observe(logs, builder_on(Ref(kind, name, text)))
            assert weights(seen) == {EXPIRED: Weight.CAUSE}, (kind, text, gaps_of(seen))
        found = await ask(logs, "search_logs", text=text)
        assert ("saw" in found, "pq:" in found) == (True, False), text
    assert "pq:" in await ask(logs, "search_logs", text="MAINING CONNECTION SLO")


async def test_a_shard_that_fails_is_a_gap_and_makes_no_line_new(server, source):
    index = Index(server)
    index.add(60, "INFO served")
    index.add(5, f"ERROR {SLOTS}")
    # No node can hold this index, so its shard is never there.
    nowhere = {"settings": {"index.routing.allocation.require._name": "gone"}}
    server.request("PUT", f"/{index.name}-lost?wait_for_active_shards=0", nowhere)
    seen = await observe(source("logs", **index.settings))
    assert weights(seen) == {SLOTS: Weight.SYMPTOM}
    assert "1 of its 2 shards failed" in gaps_of(seen)


@pytest.mark.parametrize(("index", "says"), [("none-*", "logs.index"), ("none", "no such index")])
async def test_an_index_that_is_not_there_is_a_gap(server, source, index, says):
    logs = source("logs", url=server.url, provider="opensearch", index=index)
    assert says in gaps_of(await observe(logs))


def test_doctor_finds_a_running_pods_lines_with_only_the_url(server, lore, tmp_path):
    world = World(namespace="bank")
    pod = world.deployment("ledger")[0]["metadata"]["name"]
    lore.see(world)
    Index(server, vector).add(5, "INFO served", pod, "bank")
    (tmp_path / "c.yaml").write_text(yaml.safe_dump({"logs": {"url": server.url}}))
    results = run_json(
        "doctor", "--config", tmp_path / "c.yaml", "--snapshot", lore.snapshot, status=None
    )
    (found,) = [result for result in results if result["check"] == "logs"]
    assert (found["status"], f"bank/{pod}" in found["detail"]) == ("ok", True), found
