"""The metrics that are read from the database at each scrape: queues, the ledger and preflight.

Since they come from the database, every replica reports the same figures. A figure that cannot be
read is left out, because an old value or a zero would pass for good news. What each process counts
for itself is in `runtime/metrics.py`.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial
from typing import TypeVar

import structlog
from prometheus_client.core import GaugeMetricFamily as Family

from runlore.feedback.stats import LedgerStats, Totals
from runlore.feedback.trust import FAILED, HELPED, Outcome
from runlore.feedback.votes import DOWN, UP
from runlore.preflight.replay import Score
from runlore.util.errors import UnavailableError
from runlore.util.sharing import Shared
from runlore.web.queues import QueueHealth, read_health
from runlore.web.services import Services

log = structlog.get_logger()

# Well within Prometheus's default scrape timeout of 10 s.
_TIMEOUT_SECONDS = 3
# These happen to an entry, and are not what followed a recall.
_ENTRY_OUTCOMES = (Outcome.CORRECTED, Outcome.RECONFIRMED)

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class GaugeReadings:
    """The gauges of one scrape, in the shape of a Prometheus collector."""

    families: list[Family]

    def collect(self) -> list[Family]:
        """Return the gauges. prometheus-client calls this."""
        return self.families


class Gauges:
    """Reads the gauges for `/metrics`."""

    def __init__(self, services: Services) -> None:
        context = services.context
        self._clock = context.clock
        self._destinations = services.destinations
        self._read_queues = partial(context.database.read, read_health)
        self._read_ledger = LedgerStats(context, services.memory.histories).figures
        self._read_score = services.preflight.score
        # Concurrent scrapes share each read. If it outlasts a scrape, the next one joins it.
        self._reads = Shared(seconds=0)

    async def read(self) -> GaugeReadings:
        """Return every gauge that can be read in time."""
        queues, ledger, score = await asyncio.gather(
            self._in_time(self._read_queues),
            self._in_time(self._read_ledger),
            self._in_time(self._read_score),
        )
        database_up = 0 if queues is None else 1
        families = [_gauge("database_up", "Whether the database answers.", database_up)]
        if queues:
            families.extend(self._queue_gauges(queues))
        if ledger:
            totals, withheld = ledger
            families.extend(_ledger_gauges(totals, withheld))
        if score:
            families.extend(_preflight_gauges(score))
        return GaugeReadings(families)

    async def close(self) -> None:
        """Cancel the reads that are still running."""
        await self._reads.close()

    async def _in_time(self, read: Callable[[], Awaitable[T]]) -> T | None:
        """Return what was read, or None if the read failed or is not done in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                return await self._reads.get(read, partial(_read_or_log, read))
        return None

    def _queue_gauges(self, queues: QueueHealth) -> Iterator[Family]:
        now = self._clock()

        def age(since: datetime | None) -> float:
            return max(0.0, (now - since).total_seconds()) if since else 0.0

        queue_ages = {queue: age(since) for queue, since in queues.oldest.items()}
        message_ages = {name: age(queues.oldest_messages.get(name)) for name in self._destinations}
        yield _labelled("backlog", "Rows waiting in the database.", "queue", queues.backlog)
        yield _labelled(
            "backlog_oldest_seconds", "How long the oldest has been due.", "queue", queue_ages
        )
        yield _labelled(
            "set_aside", "Alerts and jobs that keep failing.", "queue", queues.set_aside
        )
        yield _labelled(
            "outbox_oldest_seconds", "Age of the oldest message.", "destination", message_ages
        )
        yield _gauge("watchdog_timestamp_seconds", "The last Watchdog, or 0.", queues.heartbeat)


async def _read_or_log(read: Callable[[], Awaitable[T]]) -> T | None:
    try:
        return await read()
    except UnavailableError as error:
        log.warning("metrics could not be read from the database", reason=str(error))
    except Exception:  # the task's outer edge: the other metrics must still be served
        log.exception("metrics could not be computed")
    return None


def _ledger_gauges(totals: Totals, withheld: int) -> Iterator[Family]:
    yield _gauge("ledger_withheld_entries", "Entries that trust withholds.", withheld)
    for name, about, value in (
        ("answered_incidents", "Incidents first answered", totals.answered),
        ("recalled_incidents", "Incidents that got an entry", totals.recalled),
        ("resolved_incidents", "Answered incidents that resolved", totals.resolved),
        ("investigation_tokens", "Mean tokens of an investigation", totals.investigation_tokens),
        ("tokens_saved", "Tokens saved by recall", totals.tokens_saved),
        ("cost_usd", "The cost of verdicts", totals.cost_usd),
    ):
        if value is not None:
            yield _gauge(f"ledger_{name}", f"{about}, in the last 30 days.", value)
    votes = {"up": totals.votes[UP], "down": totals.votes[DOWN]}
    yield _labelled("ledger_votes", "Standing votes, in the last 30 days.", "vote", votes)
    outcomes = Family(
        "runlore_ledger_recall_outcomes",
        "What followed recalls, in the last 30 days.",
        labels=["outcome", "effect"],
    )
    for outcome in Outcome:
        if outcome not in _ENTRY_OUTCOMES:
            outcomes.add_metric([outcome, _effect_on_trust(outcome)], totals.outcomes[outcome])
    yield outcomes


def _effect_on_trust(outcome: Outcome) -> str:
    if outcome in HELPED:
        return "helped"
    if outcome in FAILED:
        return "failed"
    return "none"


def _preflight_gauges(score: Score) -> Iterator[Family]:
    yield _labelled("preflight_ratings", "Ratings whose outcome is known.", "result", asdict(score))
    if score.precision is not None:
        yield _gauge("preflight_precision", "Warnings that came true.", score.precision)
    if score.recall is not None:
        yield _gauge("preflight_recall", "Failures that were warned of.", score.recall)


def _gauge(name: str, about: str, value: float) -> Family:
    return Family(f"runlore_{name}", about, value)


def _labelled(name: str, about: str, label: str, values: Mapping[str, float]) -> Family:
    """Return a gauge with one series for each value of `label`."""
    family = Family(f"runlore_{name}", about, labels=[label])
    for label_value, value in values.items():
        family.add_metric([label_value], value)
    return family
