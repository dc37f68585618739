"""Payloads of 100 new warnings for 100 open incidents, to a daemon with 10,000 entries.
Paced: 2,000 alerts/s for 30 s, each acknowledgement timed from when it was due to be sent. Every
other 5 s, entries are merged, and the daemon re-indexes. Burst: 20,000 alerts from 4 senders that
do not pause. Baseline: appending the same payloads to a file, with an fsync for each.
"""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.speed import material
from benchmarks.speed.bench import Bench, Measured
from benchmarks.speed.figures import Figure, percentile_ms, timed

_ENTRIES, _RATE, _BURST = 10_000, 2000, 20_000
_ROUNDS, _ROUND_SECONDS = 6, 5
_PAYLOADS_A_SECOND = _RATE // material.ALERTS_PER_PAYLOAD
# The daemon looks at its folder every 2 s, so a later merge could be indexed in the next round.
_MERGES_A_ROUND = 3


def measure(bench: Bench) -> Iterator[Figure]:
    assert bench.storm
    catalog = shutil.copytree(bench.catalog(_ENTRIES), bench.folder() / "catalog")
    paced = _RATE * _ROUNDS * _ROUND_SECONDS
    opening, *bodies = material.flood(material.ALERTS_PER_PAYLOAD + paced + _BURST, "warning")
    split = paced // material.ALERTS_PER_PAYLOAD
    # No incident is diagnosed meanwhile. The row `storm` has both at once.
    config = {"triggers": {"incidents": {"debounce": "10m"}}}

    def merge(second: int) -> None:
        if _is_reindexing(second) and second % _ROUND_SECONDS < _MERGES_A_ROUND:
            material.write_entries(catalog, range(_ENTRIES + second, _ENTRIES + second + 1))

    with bench.restarted(bench.daemon(catalog, config)) as daemon:
        os.sync()  # or the daemon's commits would wait while the copies are written back
        daemon.send(opening)
        daemon.wait_until_idle()
        cpu_before, began = daemon.cpu_seconds(), time.perf_counter()
        waits = _paced(daemon, bodies[:split], merge)
        daemon.drain("inbox")
        seconds, cpu = time.perf_counter() - began, daemon.cpu_seconds() - cpu_before
        indexed = daemon.metric('catalog_entries{state="valid"}') - _ENTRIES
        with ThreadPoolExecutor(4) as senders:
            burst_seconds = timed(lambda: [*senders.map(daemon.send, bodies[split:])])
        seconds_more = timed(lambda: daemon.drain("inbox"))
        grouped = sum(each["alerts"] for each in daemon.get("/api/incidents")["incidents"])
    calm, busy = [], []
    for number, wait in enumerate(waits):
        (busy if _is_reindexing(number // _PAYLOADS_A_SECOND) else calm).append(wait)
    calm_ms, busy_ms = percentile_ms(calm, 99), percentile_ms(busy, 99)
    lag = seconds - _ROUNDS * _ROUND_SECONDS
    yield Figure("paced: the last alert is in its incident after another", lag, "s", at_most=1)
    yield Figure("CPU time", 100 * cpu / seconds, "% of a core")
    yield Figure("median acknowledgement", percentile_ms(calm, 50), "ms")
    yield Figure("p99", calm_ms, "ms")
    yield Figure("p99 while re-indexing", busy_ms, "ms")
    yield Figure("against the calm p99", busy_ms / calm_ms, "times", at_most=2)
    yield Figure("entries indexed meanwhile", indexed, at_least=_MERGES_A_ROUND * _ROUNDS / 2)
    yield Figure("burst: acknowledged", _BURST / burst_seconds, "alerts/s", at_least=_RATE)
    rate = _BURST / (burst_seconds + seconds_more)
    yield Figure("acknowledged and grouped", rate, "alerts/s", at_least=_RATE)
    yield Figure("alerts lost", material.ALERTS_PER_PAYLOAD + paced + _BURST - grouped, at_most=0)
    with (bench.folder() / "appended").open("wb", buffering=0) as file:
        bare = [timed(lambda b=body: (file.write(b), os.fsync(file))) for body in bodies[split:]]
    yield Figure("p99 of a bare append", percentile_ms(bare, 99), "ms")
    yield Figure("bare appends", _BURST / sum(bare), "alerts/s")


def _is_reindexing(second: int) -> bool:
    return second // _ROUND_SECONDS % 2 == 1


def _paced(
    daemon: Measured, bodies: list[bytes], each_second: Callable[[int], None]
) -> list[float]:
    def send(body: bytes, due: float) -> float:
        daemon.send(body)
        return time.perf_counter() - due

    began, sent = time.perf_counter(), []
    with ThreadPoolExecutor(32) as senders:
        for number, body in enumerate(bodies):
            due = began + number / _PAYLOADS_A_SECOND
            time.sleep(max(0, due - time.perf_counter()))
            sent.append(senders.submit(send, body, due))
            if number % _PAYLOADS_A_SECOND == 0:
                each_second(number // _PAYLOADS_A_SECOND)
    return [each.result() for each in sent]
