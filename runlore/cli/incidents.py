"""The commands that answer, list, vote on, close and learn from incidents.

They go through the same pipeline and database as the daemon, and may run beside it.
"""

import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from runlore.cli.options import Options, command
from runlore.util.errors import InputError

if TYPE_CHECKING:
    from runlore.alerts.model import Alert
    from runlore.app.pipeline import Pipeline
    from runlore.incidents.reports import Report
    from runlore.proposals.learner import Learned

# These repeat `verdict.Call` and `feedback.votes`, which are too slow to import for --help.
_CALLS = ("no_action", "action_suggested", "action_required")
_VOTES = {"up": 1, "down": -1, "withdraw": 0}
# One word that starts or ends like this was meant as a file's name.
_PATH_PREFIXES = ("/", "./", "../", "~")
_PATH_SUFFIXES = (".json", ".yaml", ".yml", ".txt")
# This many of a payload's skipped alerts are named.
_SKIPPED_SHOWN = 10


@click.command()
@click.option(
    "--alert",
    required=True,
    metavar="FILE_OR_TEXT",
    help="Give the alert as a webhook's JSON payload, a file that holds one (- for standard "
    "input), or a sentence that says what is wrong.",
)
@click.option(
    "--webhook", metavar="NAME", help="Read the payload as this webhook of sources.custom does."
)
@click.option("--no-memory", is_flag=True, help="Answer as if the catalog were empty.")
@click.option(
    "--compare",
    is_flag=True,
    help="Also answer without the catalog, to compare. That answer is not recorded.",
)
@command
async def investigate(
    options: Options, alert: str, webhook: str | None, no_memory: bool, compare: bool
) -> None:
    """Answer an alert now, and record the incident."""
    from runlore.app.build import open_pipeline

    async with open_pipeline(options.settings(), memory=not no_memory) as pipeline:
        alerts = await _read_alerts(pipeline, alert, webhook)
        if no_memory:
            reports = await pipeline.answer_only_new(alerts)
        else:
            reports = await pipeline.answer(alerts)
        for report in reports:
            # An incident that was open before keeps its own answer, so ask again on the side.
            if no_memory and (_used_memory(report) or report.is_waiting):
                report = await pipeline.comparer.without_memory(report.incident)
            options.show_report(report)
            if compare:
                without_memory = await pipeline.comparer.without_memory(report.incident)
                _show_comparison(options, report, without_memory)
    if not reports:
        click.echo(
            "No incident: the payload has no alert that triggers.incidents accepts.", err=True
        )


@click.command()
@click.option(
    "-n",
    "--namespace",
    "namespaces",
    multiple=True,
    metavar="NAME",
    help="Look only at this namespace. Repeat the option for more.",
)
@command
async def scan(options: Options, namespaces: tuple[str, ...]) -> None:
    """Say what is wrong now, with no alert: one verdict for each root. Nothing is recorded."""
    from runlore.app.build import open_pipeline

    is_well = True
    async with open_pipeline(options.settings()) as pipeline:
        async for report in pipeline.scan(namespaces):
            options.show_report(report)
            is_well = False
    if is_well:
        options.say("Nothing abnormal was found.")


@click.command()
@click.argument("incident", required=False, metavar="[ID]")
@click.option(
    "--limit",
    type=click.IntRange(1, 10**6),
    default=1000,
    metavar="N",
    help="List at most N incidents. The default is 1000.",
)
@command
async def incidents(options: Options, incident: str | None, limit: int) -> None:
    """List incidents, newest first, or show the one with this ID in full."""
    from runlore.app.build import open_pipeline
    from runlore.cli.views.verdicts import detailed_view, incident_table
    from runlore.db.schema import to_json
    from runlore.incidents import reports

    async with open_pipeline(options.settings(), answers=False, memory=False) as pipeline:
        database = pipeline.context.database
        if incident:
            details = await database.read(reports.detailed, incident)
            options.show(to_json(details), partial(detailed_view, details))
            return
        listed, total = await database.read(reports.page, limit)
    for report in listed:
        options.emit(to_json(report))
    options.say(incident_table(listed, total))


@click.command()
@click.argument("incident", metavar="ID")
@click.option("--cause", required=True, metavar="TEXT", help="Say what was really wrong.")
@click.option(
    "--worked",
    multiple=True,
    metavar="TEXT",
    help="Name a step that fixed the incident. Repeat the option for each step.",
)
@click.option(
    "--failed",
    multiple=True,
    metavar="TEXT",
    help="Name a step that did not help. Repeat the option for each step.",
)
@click.option(
    "--prevent",
    multiple=True,
    metavar="TEXT",
    help="Say what would prevent a recurrence. Repeat the option for each measure.",
)
@click.option(
    "--cite",
    multiple=True,
    metavar="E1",
    help="Give the id of evidence that shows the cause. Repeat the option for each id.",
)
@click.option(
    "--verdict",
    type=click.Choice(_CALLS),
    help="Choose the verdict to give next time. Use no_action for a false alarm.",
)
@command
async def learn(
    options: Options,
    incident: str,
    cause: str,
    worked: tuple[str, ...],
    failed: tuple[str, ...],
    prevent: tuple[str, ...],
    cite: tuple[str, ...],
    verdict: str | None,
) -> None:
    """Propose a catalog entry from your account of an incident. No model is needed."""
    from runlore.app.build import open_pipeline
    from runlore.cli.views.catalog import proposal_view
    from runlore.proposals.lessons import from_account
    from runlore.verdict import Call

    call = Call(verdict) if verdict else None
    lesson = from_account(cause, worked, failed, prevent, cite, call)
    async with open_pipeline(options.settings(), answers=False) as pipeline:
        learned, link = await pipeline.learn(incident, lesson)
    options.show(asdict(link), partial(proposal_view, link, is_held=learned.is_held))
    for note in _notes_on(learned, chose_verdict=call is not None):
        click.echo(note, err=True)


@click.command()
@click.argument("incident", metavar="ID")
@click.argument(
    "choice", type=click.Choice(list(_VOTES), case_sensitive=False), metavar="up|down|withdraw"
)
@click.option(
    "--user", required=True, metavar="NAME", help="Record the vote under this person's name."
)
@click.option(
    "--answer",
    type=int,
    help="Vote on this answer, as `runlore incidents ID` numbers it, and not the current one.",
)
@command
async def vote(options: Options, incident: str, choice: str, user: str, answer: int | None) -> None:
    """Say whether an incident's verdict helped. A vote down brings a fresh answer."""
    from runlore.app.build import open_pipeline
    from runlore.app.lock import is_daemon_running
    from runlore.feedback import votes
    from runlore.incidents import reports

    settings = options.settings()
    # A daemon does the work that follows. Without one, this command does it.
    works_alone = not is_daemon_running(settings)
    async with open_pipeline(settings, answers=works_alone) as pipeline:
        context = pipeline.context
        number, voted_on = await context.commit(
            votes.vote, context, incident, user, _VOTES[choice], answer
        )
        if works_alone:
            await pipeline.work_through([number])
        report = await pipeline.context.database.read(reports.one, number)
    options.say(f"Recorded: {choice} by {user} on answer {voted_on} of {report.incident}.")
    if options.as_json or report.answer != voted_on:
        options.show_report(report)


@click.command()
@click.argument("incident", metavar="ID")
@click.option(
    "--user", required=True, metavar="NAME", help="Record that this person closed the incident."
)
@command
async def close(options: Options, incident: str, user: str) -> None:
    """Close an incident whose alert will never resolve. It reopens if the alert comes again."""
    from runlore.app.build import open_pipeline
    from runlore.app.lock import is_daemon_running
    from runlore.db.schema import to_json
    from runlore.feedback import votes
    from runlore.incidents import reports

    settings = options.settings()
    # A daemon does the work that follows. Without one, this command does it.
    works_alone = not is_daemon_running(settings)
    async with open_pipeline(settings, answers=works_alone) as pipeline:
        number = await pipeline.context.commit(votes.close, pipeline.context, incident, user)
        if works_alone:
            await pipeline.work_through([number])
        report = await pipeline.context.database.read(reports.one, number)
    options.emit(to_json(report))
    options.say(f"{report.incident} is over: {report.why_closed or 'it had resolved'}.")


def _used_memory(report: "Report") -> bool:
    verdict = report.verdict
    return bool(verdict.entry or verdict.look_alikes or verdict.related)


def _show_comparison(options: Options, with_memory: "Report", without_memory: "Report") -> None:
    from runlore.cli.views.verdicts import comparison_view, verdict_view
    from runlore.db.schema import to_json

    data = to_json(without_memory) | {"memory": False}
    options.show(data, partial(verdict_view, without_memory, without_memory=True))
    options.say(comparison_view(with_memory, without_memory))


def _notes_on(learned: "Learned", *, chose_verdict: bool) -> list[str]:
    """Return what the author of an account might not expect of its proposal."""
    notes = list(learned.remarks)
    if learned.is_held:
        notes.append(
            "It waits, because as many pull requests are open as forge.max_open_prs allows. It is "
            "opened once one of them is merged or closed."
        )
    if learned.is_false_alarm and not chose_verdict:
        notes.append(
            "It is marked as a false alarm, from your words. If it is not one, repeat this with "
            "--verdict action_required."
        )
    if not learned.has_signature:
        notes.append(
            "It has no signature, so it will be shown as related and not recalled: no evidence "
            "singled out this cause. If some did, name it with --cite."
        )
    return notes


async def _read_alerts(pipeline: "Pipeline", given: str, webhook: str | None) -> list["Alert"]:
    """Return the alerts that the value of --alert holds or describes."""
    import asyncio

    from runlore.triggers import manual

    settings = pipeline.context.settings
    limits = settings.limits
    # One byte over the limit is enough for the parser to refuse the payload.
    body = await asyncio.to_thread(_read_payload, given, limits.request_bytes + 1)
    if body is None:
        if webhook:
            raise InputError("--webhook reads a payload; give --alert its file, and not a sentence")
        about = await pipeline.locator.named_in(given)
        return [manual.alert_from(given, about, pipeline.context.clock())]
    try:
        if webhook:
            payload = manual.parse_custom(body, webhook, settings)
        else:
            payload = manual.parse_any(body, limits)
    except InputError as error:
        where = "--alert" if _is_inline_json(given) else given
        raise InputError(f"{where}: {error}") from error
    for reason in payload.skipped[:_SKIPPED_SHOWN]:
        click.echo(f"Skipped: {reason}", err=True)
    return payload.alerts


def _read_payload(given: str, max_bytes: int) -> bytes | None:
    """Return the payload that the value of --alert holds or names, or None for a sentence."""
    if not given.strip():
        raise InputError("--alert is empty; give a payload's file, or a sentence")
    if given == "-":
        return sys.stdin.buffer.read(max_bytes)
    if _is_inline_json(given):
        return given.encode(errors="replace")
    try:
        with Path(given).open("rb") as file:
            return file.read(max_bytes)
    except OSError as error:
        # A mistyped file name must not be investigated as if it were a sentence.
        if _is_meant_as_path(given) or isinstance(error, PermissionError):
            raise InputError(f"{given}: cannot be read: {error.strerror}") from error
        return None


def _is_inline_json(given: str) -> bool:
    return given.lstrip().startswith("{")


def _is_meant_as_path(given: str) -> bool:
    if " " in given:
        return False
    return given.startswith(_PATH_PREFIXES) or given.lower().endswith(_PATH_SUFFIXES)
