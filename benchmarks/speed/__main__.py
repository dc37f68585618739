"""`python -m benchmarks.speed [ROW]...` prints each target as met or missed. Needs `make rig`."""

import os
import platform
import sys
import time

from benchmarks.speed import (
    flood,
    intake,
    memory,
    recall,
    scaling,
    search,
    start,
    storm,
    trust,
    walk,
)
from benchmarks.speed.bench import Bench
from runlore.runtime.logs import configure_logging

ROWS = {
    row.__name__.rpartition(".")[2]: row
    for row in (recall, trust, walk, search, intake, storm, flood, memory, start, scaling)
}


def main(names: list[str]) -> int:
    if unknown := [name for name in names if name not in ROWS]:
        print(f"There is no row {unknown[0]}; choose from {', '.join(ROWS)}", file=sys.stderr)
        return 2
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    configure_logging("text", "warning")
    missed = 0
    with Bench() as bench:
        for name in names or ROWS:
            print(f"\n== {name} (load average {os.getloadavg()[0]:.1f})\n{ROWS[name].__doc__}")
            began = time.monotonic()
            for figure in ROWS[name].measure(bench):
                print(figure, flush=True)
                missed += figure.is_missed
            print(f"({time.monotonic() - began:.0f} s)")
    print(f"\n{missed} missed")
    return int(missed > 0)


sys.exit(main(sys.argv[1:]))
