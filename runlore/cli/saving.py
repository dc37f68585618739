"""Commands that save the cluster or the database to files, and that restore the database."""

import sys
from dataclasses import asdict
from pathlib import Path

import click

from runlore.cli.options import Options, command
from runlore.util.errors import InputError


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), metavar="DIR")
@click.option(
    "-n",
    "--namespace",
    "namespaces",
    multiple=True,
    required=True,
    metavar="NAME",
    help="Save this namespace. Repeat the option for each namespace.",
)
@command
async def snapshot(options: Options, folder: Path, namespaces: tuple[str, ...]) -> None:
    """Save a redacted snapshot of the cluster in DIR, to use with --snapshot."""
    import asyncio

    from runlore.collectors.snapshot import save_snapshot
    from runlore.kube.connect import connect
    from runlore.util.time import utc_now

    if await asyncio.to_thread(lambda: any(folder.glob("*"))):
        raise InputError(
            f"{folder}: is not empty, and old files would mix with new; choose another"
        )
    settings = options.settings()
    cluster = await connect(settings.kubernetes, utc_now)
    try:
        saved = await save_snapshot(settings, cluster, folder, namespaces)
    finally:
        await cluster.close()
    lines = [f"Saved {saved.objects} objects and {saved.logs} logs in {folder}."]
    if saved.series or saved.traces:
        lines.append(f"It also holds {saved.series} metric series and {saved.traces} traces.")
    lines += [f"Not saved: {gap}" for gap in dict.fromkeys(saved.gaps)]
    options.show({"path": str(folder), **asdict(saved)}, lambda: "\n".join(lines))


@click.command()
@click.argument("file", type=click.Path(path_type=Path, allow_dash=True, readable=False))
@command
async def backup(options: Options, file: Path) -> None:
    """Copy the SQLite database to FILE, even while it is in use. Use - for standard output."""
    import asyncio

    from runlore.app.state import back_up, back_up_to_stream

    settings = options.settings()
    if file != Path("-"):
        await asyncio.to_thread(back_up, settings, file)
        options.show({"path": str(file)}, lambda: f"Wrote {file}")
    elif options.as_json:
        raise InputError("--json and - both want standard output; leave one out")
    elif sys.stdout.isatty():
        raise InputError(
            "a terminal would damage the copy; redirect it to a file, "
            "and run kubectl exec without -t"
        )
    else:
        await asyncio.to_thread(back_up_to_stream, settings, sys.stdout.buffer)


@click.command()
@click.argument(
    "file", type=click.Path(path_type=Path, allow_dash=True, exists=True, dir_okay=False)
)
@command
async def restore(options: Options, file: Path) -> None:
    """Restore FILE over SQLite, or into an empty PostgreSQL. Use - for standard input."""
    from runlore.app import state

    source = sys.stdin.buffer if file == Path("-") else file
    previous = await state.restore(options.settings(), source)
    text = f"Restored. The database from before is {previous}" if previous else "Restored."
    options.show({"previous": str(previous) if previous else None}, lambda: text)
