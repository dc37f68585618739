"""From starting the process until /readyz answers, beside a real kube-apiserver. Each is the median
of 5 restarts, taken in turns. Baselines: an empty catalog, and Python doing nothing.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from statistics import median

from benchmarks.speed.bench import Bench, Measured
from benchmarks.speed.figures import Figure, timed

_RUNS = 5


def measure(bench: Bench) -> Iterator[Figure]:
    empty, large = bench.daemon(bench.catalog(0)), bench.daemon(bench.catalog(10_000))
    _to_ready(empty, 0)
    yield Figure("the first start with 10,000 entries", _to_ready(large, 10_000), "s")
    pairs = [(_to_ready(empty, 0), _to_ready(large, 10_000)) for _ in range(_RUNS)]
    without, with_entries = map(median, zip(*pairs, strict=True))
    yield Figure("a restart with no entries", without, "s")
    yield Figure("with 10,000", with_entries, "s")
    yield Figure("against no entries", with_entries / without, "times", at_most=2)
    yield Figure("Python alone", _to_exit("-c", "pass"), "s")
    yield Figure("--help", _to_exit("-m", "runlore", "--help"), "s", at_most=0.3)


def _to_ready(daemon: Measured, entries: int) -> float:
    began = time.perf_counter()
    with daemon:
        seconds = time.perf_counter() - began
        assert daemon.metric('catalog_entries{state="valid"}') == entries
    return seconds


def _to_exit(*arguments: str) -> float:
    def run() -> None:
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    return median(timed(run) for _ in range(_RUNS))
