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
from runlore.util.redaction import KnownSecrets, remembering
from runlore.verdict import Verdict
from tests.support.services import calling, serve
from tests.support.world import T0, World, stamp

Work = Callable[[], object]

_RUNS = 3


def measure(bench: Bench) -> Iterator[Figure]:
    inputs = {"entries": (_entries, 100), "servings": (_history, 500)}
    inputs |= {"pods": (_pods, 200), "log lines": (_log, 1000)}
    inputs |= {"services": (_services, 30), "log lines of 16 kB": (_long_lines, 100)}
    for name, (prepare, size) in inputs.items():
        small, large = (_cost(prepare(bench, count)) for count in (size, 10 * size))
        yield Figure(f"{size:,} {name}, in {small[1] / MIB:.1f} MiB", 1000 * small[0], "ms")
        yield Figure(f"{10 * size:,}", 1000 * large[0], "ms")
        yield Figure("time", large[0] / small[0], "times", at_most=12)
        yield Figure("memory", large[1] / small[1], "times", at_most=12)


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


def _services(bench: Bench, count: int) -> Work:
    """A walk from the edge to a root three calls away, among that many services."""
    world = World()
    for number in range(count):
        called = {f"URL_{n}": f"http://service-{n}:8080" for n in range(number + 1, count)[:3]}
        error = {0: "service-1:8080 fails", 1: "service-2:8080 fails", 2: "service-3:8080 fails"}
        serve(
            world, f"service-{number}", (error | {3: "disk full"}).get(number), **calling(**called)
        )
    alert = world.alert("HighErrorRate", service="service-0")
    return _answering(bench, world, alert, lambda v: v.chain[0].object == "Deployment/service-3")


def _pods(bench: Bench, count: int) -> Work:
    """A whole answer from a snapshot, with that many pods in the namespace."""
    world = World.crashing()
    for number in range(count // 5):
        world.deployment(f"service-{number}", 5)
    return _answering(bench, world, world.alert(), lambda verdict: verdict.source == "recall")


def _answering(
    bench: Bench, world: World, alert: dict, is_right: Callable[[Verdict], bool]
) -> Work:
    places = {"kubernetes.snapshot": world.save(bench.folder()), "catalog.dir": bench.catalog(10)}

    async def answer() -> None:
        settings, _ = load_settings(None, places | {"database.dir": bench.folder()})
        async with open_pipeline(settings, clock=lambda: world.now) as pipeline:
            alerts = parse_payload(material.body(alert), settings.limits).alerts
            assert is_right((await pipeline.answer(alerts))[0].verdict)

    return lambda: asyncio.run(answer())


def _log(bench: Bench, lines: int) -> Work:
    """Parsing and weighing a log in which every tenth line is a different error."""
    chance = random.Random(0)
    levels = ("INFO" if number % 10 else "ERROR" for number in range(lines))
    text = "".join(f"{stamp(T0)} {level} {material.words(chance, 10)}\n" for level in levels)
    return lambda: read_log(parse_records(text, T0), Run.EXITED, T0, set())


def _long_lines(bench: Bench, lines: int) -> Work:
    """The same for errors of 16 kB each, with the search for secrets that a diagnosis makes."""
    chance = random.Random(0)
    errors = (material.words(chance, 3000)[:16_000] for _ in range(lines))
    text = "".join(f"{stamp(T0)} ERROR {error}\n" for error in errors)

    def read() -> None:
        with remembering(KnownSecrets()):
            read_log(parse_records(text, T0), Run.EXITED, T0, set())

    return read
