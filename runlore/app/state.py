"""Chooses the database that the settings name, backs up an SQLite one, and restores that backup."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import BinaryIO

from runlore.app.lock import is_daemon_running
from runlore.config.fields import read_secret
from runlore.config.load import state_dir
from runlore.config.settings import Settings
from runlore.db import transfer
from runlore.db.database import Backend, Database
from runlore.db.sqlite import Sqlite, check_backup, copy_database
from runlore.util.errors import InputError
from runlore.util.time import utc_now


def backend_for(settings: Settings) -> Backend:
    """Return SQLite or PostgreSQL.

    A PostgreSQL that cannot be used is an error, since replicas on SQLite would each answer alone.
    """
    variable = settings.database.url_env
    if not variable:
        return Sqlite(state_dir(settings))
    url = read_secret(variable, "database.url_env")
    try:
        from runlore.db.postgres import Postgres
    except ImportError as error:
        raise InputError(
            "database.url_env needs the PostgreSQL driver; install runlore[postgres]"
        ) from error
    return Postgres(url, variable)


def back_up(settings: Settings, target: Path) -> None:
    """Copy the database to a new file, which appears only once it is whole."""
    with _source(settings, target) as source:
        if target.exists():
            raise InputError(f"{target}: already exists; give the name of a new file")
        with _copy_of(source, target.parent) as copy:
            copy.rename(target)


def back_up_to_stream(settings: Settings, stream: BinaryIO) -> None:
    """Write a copy of the database to a stream."""
    # In a pod, the state folder may be the only one that is writable and large enough.
    with (
        _source(settings, "standard output") as source,
        _copy_of(source, source.file.parent) as copy,
        copy.open("rb") as file,
    ):
        shutil.copyfileobj(file, stream)
        stream.flush()


async def restore(settings: Settings, backup: Path | BinaryIO) -> Path | None:
    """Make a backup the database, if it is whole. Return where a replaced SQLite one is now."""
    if is_daemon_running(settings):
        raise InputError("a daemon is using the database; stop it first")
    database, folder = backend_for(settings), state_dir(settings)
    try:
        await asyncio.to_thread(folder.mkdir, mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".runlore-restore-", dir=folder) as scratch:
            copy = Sqlite(Path(scratch))
            await asyncio.to_thread(_receive, backup, copy.file)
            if isinstance(database, Sqlite):
                return await asyncio.to_thread(_replace, database, copy.file)
            await _fill(database, copy)
            return None
    except OSError as error:
        raise InputError(f"{folder}: the backup cannot be put there: {error.strerror}") from error


def _receive(backup: Path | BinaryIO, copy: Path) -> None:
    copy.touch(mode=0o600)
    if isinstance(backup, Path) and Path(f"{backup}-wal").exists():
        # It was not closed, as after a kill, so its latest rows are in the log beside it.
        copy_database(backup, copy.absolute())
    else:
        source = backup.open("rb") if isinstance(backup, Path) else nullcontext(backup)
        with source as stream, copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
            file.flush()
            os.fsync(file.fileno())
    try:
        check_backup(copy)
    except InputError as error:
        raise InputError(
            f"that is not a whole backup by `runlore backup` ({error}); nothing was changed"
        ) from error


def _replace(database: Sqlite, copy: Path) -> Path | None:
    keep_as = database.file.with_name(f"before-restore-{utc_now():%Y%m%dT%H%M%S.%f}.db")
    database.replace_with(copy, keep_as)
    return keep_as if keep_as.exists() else None


async def _fill(postgres: Backend, copy: Sqlite) -> None:
    """Fill an empty PostgreSQL in one transaction. Opening the copy upgrades its schema."""
    async with AsyncExitStack() as stack:

        async def opened(backend: Backend, *, migrate: bool = True) -> Database:
            database = await Database.open(backend, migrate=migrate)
            stack.push_async_callback(database.close)
            return database

        # One that is in use must not even be upgraded.
        await (await opened(postgres, migrate=False)).read(transfer.require_empty)
        copy.name = "the backup"
        await opened(copy)
        await (await opened(postgres)).rebuild(partial(transfer.copy_all, backup=copy))


@contextmanager
def _source(settings: Settings, target: Path | str) -> Iterator[Sqlite]:
    if settings.database.url_env:
        raise InputError("database.url_env names a PostgreSQL; back that up with pg_dump")
    source = Sqlite(state_dir(settings))
    try:
        if not source.file.is_file():
            raise InputError(f"{source.file}: there is no database; pass the daemon's --state")
        yield source
    except OSError as error:
        raise InputError(f"{source.file} cannot be copied to {target}: {error.strerror}") from error


@contextmanager
def _copy_of(source: Sqlite, folder: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=".runlore-backup-", dir=folder) as scratch:
        copy = Path(scratch, source.file.name).absolute()
        copy.touch(mode=0o600)
        copy_database(source.file, copy)
        yield copy
