"""`runlore preflight`: rates a change before it goes out, and replays or records a history.

It uses the local database, or with --url the routes of a daemon in `web/preflight.py`.
"""

from collections.abc import Callable
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from runlore.cli.options import Options, command
from runlore.util.errors import InputError

if TYPE_CHECKING:
    from runlore.config.settings import Settings
    from runlore.evidence.changes import Deploy
    from runlore.preflight.fit.edits import Edit
    from runlore.preflight.model import DeployRecord

T = TypeVar("T")


@click.command()
@click.option(
    "--change",
    metavar="FILE",
    help="Rate the change that this JSON file describes. Use - for standard input.",
)
@click.option(
    "--git",
    "commits",
    metavar="RANGE",
    help="Rate this range of commits in the current repository, such as main...HEAD.",
)
@click.option(
    "--manifests",
    metavar="FILE",
    help="Compare these rendered manifests with the cluster, in place of the YAML files of --git. "
    "Use - for standard input.",
)
@click.option(
    "--old-manifests",
    metavar="FILE",
    help="The rendered manifests before the change, which show what --manifests deletes.",
)
@click.option("--namespace", metavar="NAME", help="The namespace of manifests that name none.")
@click.option(
    "--replay",
    metavar="FILE",
    help="Rate each change in this JSON Lines history and score the ratings. Store nothing.",
)
@click.option(
    "--record", metavar="FILE", help="Store the changes and outcomes in this JSON Lines history."
)
@click.option(
    "--at",
    metavar="TIME",
    help="Rate the commits of --git as if they go out at this time. The default is now.",
)
@click.option(
    "--url",
    metavar="URL",
    help="Use the history and the cluster of the daemon at this URL, and not the local ones.",
)
@click.option(
    "--token-env",
    metavar="NAME",
    help="Read the daemon's token from this variable. The default is RUNLORE_TOKEN.",
)
@click.option("--check", is_flag=True, help="Exit with 1 if the risk is high.")
@command
async def preflight(
    options: Options,
    change: str | None,
    commits: str | None,
    manifests: str | None,
    old_manifests: str | None,
    namespace: str | None,
    replay: str | None,
    record: str | None,
    at: str | None,
    url: str | None,
    token_env: str | None,
    check: bool,
) -> int:
    """Rate the risk of a change, from how it fits the cluster and how earlier ones went."""
    from runlore.cli.views.preflight import rating_view

    modes = [mode for mode in (change, commits, replay, record) if mode]
    if len(modes) > 1 or not (modes or manifests):
        raise click.UsageError("give one of --change, --git, --replay and --record, or --manifests")
    if (manifests or namespace) and (replay or record):
        raise click.UsageError("--replay and --record compare no manifests")
    if old_manifests and not manifests:
        raise click.UsageError("--old-manifests goes with --manifests")
    if at and not commits:
        raise click.UsageError("--at goes with --git; in a file, give the time as `at`")
    if replay and url:
        raise click.UsageError("--replay uses no daemon; leave out --url")
    if check and (replay or record):
        raise click.UsageError("--check goes with --git, --change or --manifests; leave it out")
    settings = options.settings()
    if replay:
        await _replay(options, settings, replay)
        return 0
    if record:
        await _record(options, settings, record, url, token_env)
        return 0
    deploy, is_timed, edits = await _read_change(settings, change, commits, at)
    if manifests:
        deploy, edits = _read_manifests(deploy, manifests, old_manifests, namespace or "")
    edits = [edit.within(namespace or "") for edit in edits]
    rating = await _rate(settings, deploy, edits, is_timed, url, token_env)
    options.show(rating, partial(rating_view, rating))
    return 1 if check and rating["risk"] == "high" else 0


async def _read_change(
    settings: "Settings", file: str | None, commits: str | None, at: str | None
) -> tuple["Deploy", bool, list["Edit"]]:
    """Return the change in a file or in commits, whether its time was given, and its edits."""
    from runlore.preflight.changes import read_change, read_range, read_time
    from runlore.preflight.fit.edits import edits_in_range, read_edits
    from runlore.util.git import Git
    from runlore.util.parsing import load_json
    from runlore.util.time import utc_now

    zone = settings.preflight.zone
    now = utc_now().astimezone(zone)

    def parse(text: str) -> tuple["Deploy", bool, list["Edit"]]:
        data = load_json(text)
        return read_change(data, zone, now), bool(data.get("at")), read_edits(data)

    if file:
        return _parse_file(file, parse)
    if not commits:
        return read_change({"id": "manifests"}, zone, now), False, []
    git, when = Git(Path.cwd()), read_time(at, zone) if at else now
    return await read_range(git, commits, when), bool(at), await edits_in_range(git, commits)


def _read_manifests(
    change: "Deploy", file: str, old_file: str | None, namespace: str
) -> tuple["Deploy", list["Edit"]]:
    """Return the change, which may take its services from these manifests, and their edits."""
    from dataclasses import replace

    from runlore.preflight.fit.edits import between, read_rendered

    old = _parse_file(old_file, partial(read_rendered, may_be_empty=True)) if old_file else []
    new = _parse_file(file, partial(read_rendered, may_be_empty=bool(old)))
    edits = between(old, new, namespace)
    workloads = tuple(dict.fromkeys(edit.ref.name for edit in edits if edit.ref.is_workload))
    return replace(change, services=change.services or workloads), edits


async def _rate(
    settings: "Settings",
    change: "Deploy",
    edits: list["Edit"],
    is_timed: bool,
    url: str | None,
    token_env: str | None,
) -> Any:
    """Return the change's rating as JSON, from the daemon at `url` or from the local history."""
    from runlore.app.build import open_pipeline
    from runlore.db.schema import to_json
    from runlore.preflight import client

    if url:
        body = to_json(change) | {"manifests": [to_json(edit) for edit in edits]}
        if not is_timed:
            body["at"] = None  # leave "now" to the daemon, which knows the team's time zone
        return await client.post(url, "/api/preflight", body, token_env)
    async with open_pipeline(settings, collects=bool(edits)) as pipeline:
        return to_json(await pipeline.preflight.rate(change, edits))


async def _replay(options: Options, settings: "Settings", file: str) -> None:
    """Rate each change of a history from those before it, and print how good the ratings were."""
    from runlore.catalog.folder import Folder
    from runlore.cli.views.preflight import rating_view, scores_table
    from runlore.db.schema import to_json
    from runlore.preflight.rating import rules_in_force
    from runlore.preflight.replay import compare, replay
    from runlore.util.time import utc_now

    records = _read_history(file, settings.preflight.zone)
    rules = []
    if options.kb:  # only on request, since its rules may have been learned from this history
        folder = Folder(options.kb, settings.limits.entry_bytes)
        folder.scan()
        rules = rules_in_force(folder.entries, utc_now())
    times = [record.change.at for record in records]
    if times != sorted(times):
        click.echo(f"{file} is not in time order; each change is rated at its time.", err=True)
    ratings = replay(records, rules)
    for rating in ratings:
        data = to_json(rating)
        options.show(data, partial(rating_view, data))
    options.say(scores_table(compare(records, ratings, rules)))


async def _record(
    options: Options, settings: "Settings", file: str, url: str | None, token_env: str | None
) -> None:
    """Store a history in the daemon at `url`, or in the local database."""
    from runlore.app.build import open_pipeline
    from runlore.db.schema import to_json
    from runlore.preflight import client, recording
    from runlore.util.text import plural

    records = _read_history(file, settings.preflight.zone)
    if url:
        for record in records:
            body = to_json(record.change) | {"failed": record.failed, "cause": record.cause}
            await client.post(url, "/api/changes", body, token_env)
    else:
        async with open_pipeline(settings, answers=False) as pipeline:
            # In batches, so that a daemon on the same database can write between them.
            for start in range(0, len(records), recording.BATCH):
                batch = records[start : start + recording.BATCH]
                await pipeline.context.commit(recording.report_all, batch)
            await pipeline.preflight.propose()
            await pipeline.deliver()
    options.show({"recorded": len(records)}, lambda: f"Recorded {plural(len(records), 'change')}.")


def _read_history(file: str, zone: tzinfo) -> list["DeployRecord"]:
    from runlore.preflight.changes import read_history

    return _parse_file(file, partial(read_history, zone=zone))


def _parse_file(file: str, parse: Callable[[str], T]) -> T:
    """Parse a file, or standard input for `-`. An error names the file."""
    from runlore.util.text import decode

    try:
        with click.open_file(file, "rb") as stream:
            return parse(decode(stream.read()))
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
