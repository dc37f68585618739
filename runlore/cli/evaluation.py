"""`runlore eval`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

import click

from runlore.cli.options import Options, command


@click.command("eval")
@click.argument(
    "folder", type=click.Path(exists=True, file_okay=False, path_type=Path), metavar="DIR"
)
@click.option("--replay", is_flag=True, help="Run them as one history, with memory and without.")
@command
async def evaluate(options: Options, folder: Path, replay: bool) -> int:
    """Score the scenarios under DIR. Exits with 1 if any misses its expectation."""
    from runlore.cli.views.evaluation import evaluation_summary, scenario_result
    from runlore.evaluation import runs
    from runlore.evaluation.scenarios import find_scenarios

    settings = options.settings()
    scenarios = find_scenarios(folder, settings.limits)
    click.echo(f"Running {len(scenarios)} scenarios.", err=True)
    results = []
    async for result in (runs.replay if replay else runs.evaluate)(scenarios, settings):
        results.append(result)
        options.show(asdict(result), partial(scenario_result, asdict(result)))
    summary = runs.summarise(results)
    options.show({"summary": summary}, partial(evaluation_summary, summary))
    return int(any(result.failures for result in results))
