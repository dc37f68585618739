"""Checks that the log store has the lines of a pod that is running.

A store answers a search for the wrong field, tenant or index with no lines and no error.
"""

from collections import defaultdict
from dataclasses import replace

from runlore.collectors.logs.history import BASELINE, CLOCK_SKEW
from runlore.collectors.logs.search import Search
from runlore.collectors.logs.store import Store
from runlore.collectors.querying import literal
from runlore.doctor.checks import Caveat, CheckStatus
from runlore.kube import objects
from runlore.kube.cluster import Cluster
from runlore.util.errors import UnavailableError
from runlore.util.parsing import dig_text
from runlore.util.time import format_duration, utc_now

# Enough that not all of them are silent, or left out by the shipper.
_NAMESPACES_TRIED = 4
_PODS_TRIED = 10


async def probe_logs(store: Store, cluster: Cluster, namespace: str) -> str | Caveat:
    """Search for the lines of running pods. An empty `namespace` takes them from any."""
    try:
        now, running = await cluster.now(), await _running_pods(cluster, namespace)
    except UnavailableError:  # the check of the cluster says why
        now, running = utc_now(), {}
    recent = Search(namespace or "kube-system", "", now - BASELINE, now + CLOCK_SKEW)
    if not running:
        await store.find(recent)
        detail = f"{store.name} answers, but no running pod is known whose lines could be sought"
        return Caveat(detail, "Run doctor where it can list pods, or name a namespace with -n.")

    for name, pods in running.items():
        search = replace(recent, namespace=name, pods="|".join(map(literal, pods)))
        for line in (await store.find(search)).lines:
            if line.text:
                return f"{store.name} has the lines of {name}/{line.pod or pods[0]}"
    for name, pods in running.items():
        lines = (await store.find(replace(recent, namespace=name))).lines
        if lines and not any(line.text for line in lines):
            detail = f"{store.name} has lines of the namespace {name}, but their text is not found"
            return _failure(detail, "Set logs.fields.message to the field that holds it.")
        if lines:
            detail = f"{store.name} has lines of the namespace {name}, but none of {pods[0]}"
            remedy = "Set logs.fields.pod to the field with a pod's whole name, as a keyword."
            return _failure(f"{detail} or its other running pods", remedy)
    span, names = format_duration(BASELINE), ", ".join(running)
    remedy = (
        "Set logs.fields.namespace to your shipper's name for that field, and check the tenant in "
        "logs.headers. For OpenSearch or Elasticsearch, check logs.index and "
        "logs.fields.timestamp. If those namespaces are not shipped, name another with -n."
    )
    return _failure(f"{store.name} has no lines from the last {span} in {names}", remedy)


def _failure(detail: str, remedy: str) -> Caveat:
    return Caveat(detail, remedy, CheckStatus.FAIL)


async def _running_pods(cluster: Cluster, namespace: str) -> dict[str, list[str]]:
    """Return the newest running pods of the namespaces that have most, since a start is logged."""
    listed = await cluster.list("Pod", namespace)
    pods = [pod for pod in listed.items if dig_text(pod, "status", "phase") == "Running"]
    pods.sort(key=lambda pod: dig_text(pod, "metadata", "creationTimestamp"), reverse=True)
    names = defaultdict(list)
    for ref in map(objects.ref_of, pods):
        names[ref.namespace].append(ref.name)
    fullest = sorted(names, key=lambda name: len(names[name]), reverse=True)[:_NAMESPACES_TRIED]
    return {name: names[name][:_PODS_TRIED] for name in fullest}
