"""The two ways to run scenarios: each on its own, or all as one history."""

from collections.abc import AsyncIterator, Sequence

from runlore.config.settings import Settings
from runlore.evaluation.sandbox import open_sandbox
from runlore.evaluation.scenarios import Scenario
from runlore.evaluation.scoring import (
    ScenarioResult,
    claim_of,
    names_the_cause,
    score_baseline,
    score_diagnosis,
    score_model,
    score_recall,
)
from runlore.incidents.reports import Report

# Starts the name of each figure that comes from answering without the catalog.
_WITHOUT_MEMORY = "without_memory_"


async def evaluate(
    scenarios: Sequence[Scenario], settings: Settings
) -> AsyncIterator[ScenarioResult]:
    """Score triage, the model and recall on each scenario.

    First every account is learned into one catalog. Then each scenario runs against the whole
    catalog with an empty ledger. Only the first of a fault is tried before its own account is
    learned, against those of the scenarios before it.
    """
    async with open_sandbox(scenarios, settings) as sandbox:

        async def with_memory(scenario: Scenario) -> list[Report]:
            return await sandbox.answer(scenario, sandbox.new_state(), memory=True, model=True)

        triaged, before_learning = {}, {}
        for scenario in scenarios:
            if scenario.is_first_of_its_fault:
                before_learning[scenario.name] = await with_memory(scenario)
            state = sandbox.new_state()
            reports = await sandbox.answer(scenario, state, memory=False, model=False)
            await sandbox.learn(scenario, state, reports[0].incident)
            triaged[scenario.name] = reports
        index = await sandbox.search_index()

        for scenario in scenarios:
            result, expect = ScenarioResult(scenario.name, scenario.tags), scenario.expect
            reports = triaged[scenario.name]
            score_diagnosis(result, expect, reports, "triage")
            if settings.model.model:
                state = sandbox.new_state()
                by_model = await sandbox.answer(scenario, state, memory=False, model=True)
                score_model(result, expect, by_model)
                result.record_cost(by_model, _WITHOUT_MEMORY)
            if expect.is_about_recall:
                reports = before_learning.get(scenario.name) or await with_memory(scenario)
                wanted = sandbox.expected_entry(scenario)
                score_recall(result, expect, reports, wanted)
                if not scenario.is_first_of_its_fault:  # the index has its own entry by now
                    score_baseline(result, scenario, index, wanted)
            if len(reports) != expect.incidents:
                result.failures.append(f"{len(reports)} incidents, not {expect.incidents}")
            yield result


async def replay(
    scenarios: Sequence[Scenario], settings: Settings
) -> AsyncIterator[ScenarioResult]:
    """Run the scenarios in time order, twice: learning each account as it comes, and never."""
    async with open_sandbox(scenarios, settings) as sandbox:
        state, forgetful_state = sandbox.new_state(), sandbox.new_state()
        for scenario in scenarios:
            result = ScenarioResult(scenario.name, scenario.tags)
            reports = await sandbox.answer(scenario, state, memory=True, model=True)
            forgetful = await sandbox.answer(scenario, forgetful_state, memory=False, model=True)
            if scenario.expect.is_about_recall:
                score_recall(result, scenario.expect, reports, sandbox.expected_entry(scenario))
            _record_usefulness(result, scenario, reports, prefix="")
            _record_usefulness(result, scenario, forgetful, prefix=_WITHOUT_MEMORY)
            await sandbox.learn(scenario, state, reports[0].incident)
            yield result


def _record_usefulness(
    result: ScenarioResult, scenario: Scenario, reports: Sequence[Report], prefix: str
) -> None:
    """Record whether the verdict names the cause and a fix that has worked, and what it cost."""
    has_proven_fix = any(step.confirmed for step in reports[0].verdict.steps)
    result.record(f"{prefix}names_the_cause", names_the_cause(scenario.expect, claim_of(reports)))
    result.record(f"{prefix}gives_a_fix_that_worked", has_proven_fix)
    result.record_cost(reports, prefix)
