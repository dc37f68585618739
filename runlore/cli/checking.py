"""The commands that test RunLore: `doctor` checks its set-up, and `eval` scores its answers."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

import click

from runlore.cli.options import Options, command


@click.command()
@click.option(
    "-n",
    "--namespace",
    default="",
    metavar="NAME",
    help="Check permissions in this namespace only, and not cluster-wide.",
)
@command
async def doctor(options: Options, namespace: str) -> int:
    """Check the config, the permissions and each integration. It changes nothing."""
    from runlore.cli.views.doctor import check_view
    from runlore.doctor import run_checks
    from runlore.doctor.checks import CheckStatus
    from runlore.runtime.logs import configure_logging
    from runlore.util.text import plural

    settings, warnings = options.load()
    # The adapters' warnings would only repeat the results.
    configure_logging("text", "debug" if settings.logging.level == "debug" else "error")
    failed = 0
    async for result in run_checks(settings, warnings, namespace):
        if result.status is CheckStatus.FAIL:
            failed += 1
        options.show(asdict(result), partial(check_view, result))
    options.say(f"\n{plural(failed, 'check')} failed." if failed else "\nNo check failed.")
    return 1 if failed else 0


@click.command("eval")
@click.argument(
    "folder", type=click.Path(exists=True, file_okay=False, path_type=Path), metavar="DIR"
)
@click.option(
    "--replay",
    is_flag=True,
    help="Run the scenarios in time order as one history, both with memory and without.",
)
@click.option(
    "--allow-misses",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Exit with 1 only if more than N scenarios miss. The default is 0.",
)
@command
async def evaluate(options: Options, folder: Path, replay: bool, allow_misses: int) -> int:
    """Score the scenarios under DIR, and exit with 1 if any misses its expectation."""
    from runlore.cli.views.evaluation import scenario_view, summary_view
    from runlore.evaluation import runs
    from runlore.evaluation.scenarios import find_scenarios
    from runlore.evaluation.scoring import ScoreCount, summarise
    from runlore.util.text import plural

    settings = options.settings()
    scenarios = find_scenarios(folder, settings.limits)
    click.echo(f"Running {plural(len(scenarios), 'scenario')}.", err=True)
    if settings.model.model and not settings.model.pricing.is_stated:
        click.echo("The cost will show as 0, since model.pricing is not set.", err=True)
    run = runs.replay if replay else runs.evaluate
    results = []
    async for result in run(scenarios, settings):
        results.append(result)
        options.show(asdict(result), partial(scenario_view, result))
    summary = summarise(results)
    figures = {
        name: asdict(figure) if isinstance(figure, ScoreCount) else figure
        for name, figure in summary.items()
    }
    options.show({"summary": figures}, partial(summary_view, summary))
    return 1 if sum(bool(result.failures) for result in results) > allow_misses else 0
