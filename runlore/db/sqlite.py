"""The SQLite backend, which is the default, and its backups.

The database is one file in WAL mode, which a daemon and commands on one machine may share.
"""

import os
import shutil
import sqlite3
import stat
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
import stamina

from runlore.db.database import ENGINE_OPTIONS, Access
from runlore.util.errors import InputError, UnavailableError

FILE_NAME = "runlore.db"
# The database itself, its write-ahead log, and the index of that log.
_SUFFIXES = ("", "-wal", "-shm")

# How long to wait for the write lock. Each process holds it for milliseconds.
_BUSY_SECONDS = 5
# With less, one large payload would not fit.
_LEAST_FREE_BYTES = 256 * 2**10


class Sqlite:
    """A `Backend` for the database in a state folder."""

    remedy = "choose another folder with --state"
    write_seconds: float | None = None

    def __init__(self, folder: Path) -> None:
        self.file = folder / FILE_NAME
        self.name = str(self.file)
        self.engine = sa.create_engine(
            sa.URL.create("sqlite", database=self.name),
            connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None},
            **ENGINE_OPTIONS,
        )
        sa.event.listen(self.engine, "connect", _configure)

    def prepare(self) -> None:
        """Create the folder and the file for their owner alone, and turn on WAL mode."""
        self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _make_private(self.file)
        # SQLite does not wait for this lock if another process is making the same new file.
        for attempt in stamina.retry_context(
            _is_busy, timeout=_BUSY_SECONDS, wait_initial=0.01, wait_jitter=0.05
        ):
            with attempt, self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")

    def check_room(self) -> None:
        """Raise UnavailableError if the folder's disk is full."""
        try:
            free = shutil.disk_usage(self.file.parent).free
        except OSError as error:
            raise UnavailableError(f"{self.file.parent}: {error.strerror}") from error
        if free < _LEAST_FREE_BYTES:
            raise UnavailableError("the disk of the state folder is full")

    def begin(self, connection: sa.Connection, access: Access) -> None:
        """Begin a transaction, and for a write, take the lock at once."""
        connection.exec_driver_sql("BEGIN" if access is Access.READ else "BEGIN IMMEDIATE")

    def replace_with(self, copy: Path, keep_as: Path) -> None:
        """Move `copy` into the database's place, and the present one to `keep_as`, with its log.

        No process may have the database open.
        """
        for suffix in _SUFFIXES:
            with suppress(FileNotFoundError):
                Path(f"{self.file}{suffix}").rename(f"{keep_as}{suffix}")
        copy.rename(self.file)


def copy_database(file: Path, empty: Path) -> None:
    """Copy one snapshot of a database into an empty file.

    It includes what is still in the write-ahead log. Writers do not wait for it.
    """
    try:
        with closing(sqlite3.connect(file, timeout=_BUSY_SECONDS)) as source:
            source.execute("VACUUM INTO ?", [str(empty)])
    except sqlite3.Error as error:
        raise UnavailableError(f"{file} cannot be copied: {error}") from error
    with empty.open("rb") as copy:
        os.fsync(copy.fileno())


def check_backup(file: Path) -> None:
    """Raise InputError unless the file is a whole database of RunLore's."""
    try:
        with closing(sqlite3.connect(file)) as connection:
            (problem,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
            connection.execute("SELECT 1 FROM alembic_version, incidents, ledger LIMIT 1")
            (pages,) = connection.execute("PRAGMA page_count").fetchone()
            (page_size,) = connection.execute("PRAGMA page_size").fetchone()
    except sqlite3.Error as error:
        raise InputError(str(error)) from error
    if problem != "ok":
        raise InputError(problem)
    # SQLite reads the missing end of a last page as zeros, which may pass its check.
    if file.stat().st_size != pages * page_size:
        raise InputError("its end is missing")


def _make_private(file: Path) -> None:
    """Create the database for its owner alone, or restrict one that all users may read.

    It holds quotes from logs. SQLite gives its other files the same mode when it makes them.
    """
    # Closing a file drops the locks that this process has on it, so one that exists is not opened.
    with suppress(FileExistsError):
        file.touch(mode=0o600, exist_ok=False)
    for suffix in _SUFFIXES:
        part = Path(f"{file}{suffix}")
        # On a volume that is shared through its group, the file may be another user's.
        with suppress(FileNotFoundError, PermissionError):
            part.chmod(part.stat().st_mode & ~stat.S_IRWXO)


def _is_busy(error: BaseException) -> bool:
    cause = getattr(error, "orig", None)
    return isinstance(cause, sqlite3.Error) and cause.sqlite_errorcode == sqlite3.SQLITE_BUSY


def _configure(connection: sqlite3.Connection, _record: Any) -> None:
    # An acknowledged alert must survive a power cut, so every commit waits for the disk.
    connection.execute("PRAGMA synchronous=FULL")
