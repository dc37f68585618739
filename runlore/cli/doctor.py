"""The command that checks a set-up."""

from dataclasses import asdict
from functools import partial

import click

from runlore.cli.options import Options, command


@click.command()
@click.option("-n", "--namespace", default="", help="Check permissions here, not cluster-wide.")
@command
async def doctor(options: Options, namespace: str) -> int:
    """Check the config, the permissions and each integration. It changes nothing."""
    from runlore.cli.views.doctor import check_result
    from runlore.doctor import examine
    from runlore.doctor.checks import Status
    from runlore.domain.text import plural
    from runlore.telemetry.logs import configure_logging

    settings, warnings = options.load()
    # What the adapters would warn of is in the results.
    configure_logging("text", "debug" if settings.logging.level == "debug" else "error")
    failed = 0
    async for result in examine(settings, warnings, namespace):
        failed += result.status is Status.FAIL
        options.show(asdict(result), partial(check_result, asdict(result)))
    options.say(f"\n{plural(failed, 'check')} failed." if failed else "\nNo check failed.")
    return 1 if failed else 0
