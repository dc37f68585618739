"""The code that each input reaches, in this process, at one size and at ten times that.
Time is the least CPU time of a few runs, and memory the peak that tracemalloc sees.
"""

import asyncio
import gc
import random
import time
import tracemalloc
from collections.abc import Callable, Iterator

from sqlalchemy import Connection

from benchmarks.speed import material
from benchmarks.speed.bench import Bench
from benchmarks.speed.figures import Figure, timed
from runlore.app.build import open_pipeline
from runlore.catalog.folder import Folder
from runlore.catalog.sync import Catalog, CatalogSource
from runlore.config.load import load_settings
from runlore.config.settings import MIB
from runlore.db import schema
from runlore.evidence.logs.classify import Run, read_log
from runlore.evidence.logs.records import parse_records
from runlore.runtime.metrics import Metrics
from runlore.triggers.alertmanager import parse_payload
from tests.support.world import T0, World, stamp

Work = Callable[[], object]

_RUNS = 3


def measure(bench: Bench) -> Iterator[Figure]:
    inputs = {"entries": (_entries, 100), "servings": (_history, 500)}
    inputs |= {"pods": (_pods, 200), "log lines": (_log, 1000)}
    for name, (prepare, size) in inputs.items():
        small, large = (_cost(prepare(bench, count)) for count in (size, 10 * size))
        yield Figure(f"{size:,} {name}, in {small[1] / MIB:.1f} MiB", 1000 * small[0], "ms")
        yield Figure(f"{10 * size:,}: time", large[0] / small[0], "times", at_most=12)
        yield Figure(f"{10 * size:,}: memory", large[1] / small[1], "times", at_most=12)


def _cost(work: Work) -> tuple[float, int]:
    gc.collect()
    seconds = min(timed(work, time.process_time) for _ in range(_RUNS))
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def _entries(bench: Bench, count: int) -> Work:
    """Reading and indexing a catalog."""
    root = bench.catalog(count)
    return lambda: asyncio.run(
        Catalog([CatalogSource(Folder(root, MIB))], Metrics()).load(sync=False)
    )


def _history(bench: Bench, count: int) -> Work:
    """The trust in an entry whose history is not saved, as at the first start of a version."""
    places = {"catalog.dir": bench.catalog(1), "database.dir": bench.folder()}
    material.write_servings(places["database.dir"], count)

    async def weigh() -> None:
        async with open_pipeline(load_settings(None, places)[0], answers=False) as pipeline:
            memory = pipeline.memory
            (trust,) = (await memory.trusts(memory.catalog.index.entries)).values()
            await pipeline.context.database.write(Connection.execute, schema.notes.delete())
        assert trust.record.helped == count

    return lambda: asyncio.run(weigh())


def _pods(bench: Bench, count: int) -> Work:
    """A whole answer from a snapshot, with that many pods in the namespace."""
    world = World.crashing()
    for number in range(count // 5):
        world.deployment(f"service-{number}", 5)
    places = {"kubernetes.snapshot": world.save(bench.folder()), "catalog.dir": bench.catalog(10)}

    async def answer() -> None:
        settings, _ = load_settings(None, places | {"database.dir": bench.folder()})
        async with open_pipeline(settings, clock=lambda: world.now) as pipeline:
            alerts = parse_payload(material.body(world.alert()), settings.limits).alerts
            assert (await pipeline.answer(alerts))[0].verdict.source == "recall"

    return lambda: asyncio.run(answer())


def _log(bench: Bench, lines: int) -> Work:
    """Parsing and weighing a log in which every tenth line is a different error."""
    chance = random.Random(0)
    levels = ("INFO" if number % 10 else "ERROR" for number in range(lines))
    text = "".join(f"{stamp(T0)} {level} {material.words(chance, 10)}\n" for level in levels)
    return lambda: read_log(parse_records(text, T0), Run.EXITED, T0, set())
