"""A scratch catalog and database in which scenarios run through the real pipeline."""

import asyncio
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from runlore.app import open_pipeline
from runlore.config.settings import (
    CatalogSettings,
    Kubernetes,
    ModelSettings,
    RateLimit,
    Settings,
)
from runlore.config.state import Database
from runlore.curation.lessons import from_account
from runlore.domain.errors import InputError
from runlore.evaluation.scenarios import Scenario
from runlore.pipeline import reports
from runlore.pipeline.reports import Report


@dataclass(slots=True)
class Bench:
    """Only the model, its budgets and the limits are the user's, so nothing is sent or fetched."""

    settings: Settings
    scratch: Path
    # The entry that each scenario's account became, by the scenario's folder.
    learned: dict[Path, str] = field(default_factory=dict)
    _runs: int = 0

    @property
    def catalog(self) -> Path:
        return self.scratch / "catalog"

    async def shelve(self, folder: Path | None) -> None:
        await asyncio.to_thread(self.catalog.mkdir, parents=True, exist_ok=True)
        if folder is not None and await asyncio.to_thread(folder.is_dir):
            skip = shutil.ignore_patterns(".*")
            await asyncio.to_thread(
                shutil.copytree, folder, self.catalog, ignore=skip, dirs_exist_ok=True
            )

    def new_state(self) -> Path:
        self._runs += 1
        return self.scratch / f"state-{self._runs}"

    async def answer(
        self, scenario: Scenario, state: Path, *, memory: bool, model: bool
    ) -> list[Report]:
        async with open_pipeline(
            self._settings(scenario, state, model=model), memory=memory
        ) as pipeline:
            incidents = []
            for payload in scenario.payloads:
                incidents += await pipeline.intake.admit_now(payload)
                await pipeline.work_through(incidents)
            found = await pipeline.context.database.read(reports.of, incidents)
        if not found:
            raise InputError(f"{scenario.folder}: its alerts open no incident; give one that fires")
        return found

    async def learn(self, scenario: Scenario, state: Path, incident: str) -> None:
        """Propose the scenario's account, and merge the proposal as a reviewer would."""
        if (account := scenario.account) is None:
            return
        lesson = from_account(account.cause, account.worked, account.failed, cited=account.cite)
        async with open_pipeline(
            self._settings(scenario, state, model=False), answers=False
        ) as pipeline:
            _, review = await pipeline.learn(incident, lesson)
        self.learned[scenario.folder] = review.path
        await self.shelve(state / "proposals")

    def _settings(self, scenario: Scenario, state: Path, *, model: bool) -> Settings:
        given, unlimited = self.settings, {"rate_limit": RateLimit(max_per_window=0)}
        return Settings(
            catalog=CatalogSettings(dir=self.catalog),
            database=Database(dir=state),
            kubernetes=Kubernetes(snapshot=scenario.folder / "snapshot"),
            limits=given.limits,
            model=given.model if model else ModelSettings(),
            investigation=given.investigation.model_copy(update=unlimited),
        )
