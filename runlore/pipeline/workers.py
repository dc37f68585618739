"""Runs jobs under a claim, and keeps loops alive through failures."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import timedelta

import structlog

from runlore.domain.alerts import CRITICAL
from runlore.domain.errors import UnavailableError
from runlore.pipeline.context import Bell, Context
from runlore.pipeline.reports import label
from runlore.store import jobs
from runlore.store.jobs import Job, Work

log = structlog.get_logger()

# A job that has failed or killed its process this often will not do better.
_MAX_ATTEMPTS = 3
_PAUSE = timedelta(seconds=1)


@dataclass(frozen=True, slots=True)
class Workers:
    context: Context
    handlers: Mapping[Work, Callable[[Job], Awaitable[None]]]
    give_up: Callable[[Job, str], Awaitable[None]]
    # Or every idle worker would see the same job, and take the write lock to find it gone.
    _claiming: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def run_next(
        self,
        kinds: Collection[Work],
        incidents: Collection[int] | None = None,
        *,
        newest_critical: bool = False,
    ) -> bool:
        """Whether any job was due."""
        database, clock = self.context.database, self.context.clock
        async with self._claiming:
            least = CRITICAL if newest_critical else self.context.precedence.mildest_to_start
            if not await database.read(jobs.next_due, kinds, clock(), incidents, least):
                return False
            job = await database.write(
                jobs.claim, kinds, clock(), incidents, least, newest=newest_critical
            )
        if job:
            renewing = asyncio.create_task(self._renew(job))
            try:
                await self._run(job)
            except asyncio.CancelledError:
                # So that the next process need not wait for the claim to lapse.
                with contextlib.suppress(UnavailableError):
                    await database.write(jobs.release, job, clock(), failed=False)
                raise
            finally:
                renewing.cancel()
        return True

    async def _run(self, job: Job) -> None:
        try:
            if job.attempts > 2 * _MAX_ATTEMPTS:
                await self.give_up(job, "it was interrupted again and again")
            elif job.kind is Work.LOOK and job.priority == CRITICAL:
                with self.context.precedence.head_start():
                    await self.handlers[job.kind](job)
            else:
                await self.handlers[job.kind](job)
        except Exception as error:  # the worker's outer edge
            log.exception("job failed", incident=label(job.incident_id), kind=str(job.kind))
            is_ours = not isinstance(error, UnavailableError)
            if is_ours and job.attempts >= _MAX_ATTEMPTS:
                await self.give_up(job, type(error).__name__)
            else:
                due = self.context.clock() + _PAUSE
                await self.context.database.write(jobs.release, job, due, failed=is_ours)

    async def _renew(self, job: Job) -> None:
        while True:
            await asyncio.sleep(jobs.LEASE.total_seconds() / 4)
            with contextlib.suppress(UnavailableError):
                await self.context.database.write(jobs.renew, job, self.context.clock())


async def keep_running(
    step: Callable[[], Awaitable[bool]], bell: Bell, stopping: asyncio.Event
) -> None:
    """Repeats `step`, resting when it finds nothing to do or fails."""
    is_waiting = False
    while not stopping.is_set():
        rung = bell.listen()
        try:
            if not await step():
                await bell.wait(rung)
            is_waiting = False
        except UnavailableError as error:
            if not is_waiting:  # every loop meets an outage of the database, every second
                log.warning("a background step waits, and will be tried again", reason=str(error))
            is_waiting = True
            await asyncio.sleep(_PAUSE.total_seconds())
        except Exception:  # a loop that died would leave the daemon deaf but healthy
            log.exception("a background step failed, and will be tried again")
            await asyncio.sleep(_PAUSE.total_seconds())
