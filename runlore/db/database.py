"""Runs transactions, off the event loop, on SQLite or PostgreSQL.

A query is a plain function that takes a connection, and `Database.read` or `write` runs it in a
thread. There is one writer at a time, among all processes, and a write returns only once it is on
disk. The little that differs between the two databases is in `sqlite.py` and `postgres.py`.
"""

import asyncio
import importlib
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, auto
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import sqlalchemy as sa
from pydantic_core import from_json

from runlore.db import notes
from runlore.db.columns import dump_json
from runlore.db.schema import HEAD, metadata
from runlore.util.errors import InputError, UnavailableError
from runlore.util.text import one_line

# For both backends. A statement's parameters may quote logs, so errors leave them out.
ENGINE_OPTIONS: dict[str, Any] = {
    "hide_parameters": True,
    "json_serializer": dump_json,
    "json_deserializer": from_json,
}

_READER_THREADS = 2
# The most that an error quotes of the driver's message.
_REASON_BYTES = 300
# The note that tests for room is about as large as a verdict with its evidence.
_PROBE_BYTES = 256 * 2**10
# The table in which Alembic keeps the schema's revision.
_VERSION = sa.Table(
    "alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)

P = ParamSpec("P")
T = TypeVar("T")


class Access(Enum):
    """The kinds of transaction."""

    READ = auto()  # one snapshot, and no lock
    WRITE = auto()  # with the only write lock, among all processes
    MIGRATE = auto()  # the same, with no time limit


class Backend(Protocol):
    """What differs between the databases: how to connect, and how to begin a transaction."""

    engine: sa.Engine
    # For errors: what to call it, with no secret, and what to do if it cannot be opened.
    name: str
    remedy: str
    # How long a caller waits for a write. None if there is no server that could fall silent.
    write_seconds: float | None

    def prepare(self) -> None:
        """Set up and check the database, before the first transaction."""

    def check_room(self) -> None:
        """Raise UnavailableError if the disk is known to be full."""

    def begin(self, connection: sa.Connection, access: Access) -> None:
        """Begin a transaction of this kind."""


class Database:
    """The open database. Its methods raise UnavailableError while it does not work."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._writer = ThreadPoolExecutor(1, "database-writer")
        self._readers = ThreadPoolExecutor(_READER_THREADS, "database-reader")
        self._has_failed_to_write = False

    @classmethod
    async def open(cls, backend: Backend, *, migrate: bool = True) -> "Database":
        """Open the database, and create or upgrade its tables. Raise InputError if that fails."""
        database = cls(backend)
        try:
            await asyncio.to_thread(backend.prepare)
            if migrate:
                await asyncio.to_thread(database._migrate)
        except (OSError, InputError, UnavailableError, sa.exc.DBAPIError) as error:
            await database.close()
            if isinstance(error, InputError):
                reason = str(error)  # it says what to do
            else:
                reason = f"{_reason_of(error)}; {backend.remedy}"
            raise InputError(f"{backend.name}: cannot be opened: {reason}") from error
        return database

    async def read(
        self, query: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `query(connection, ...)` in a transaction that sees one snapshot."""
        return await asyncio.get_running_loop().run_in_executor(
            self._readers, self._transact, Access.READ, lambda c: query(c, *args, **kwargs)
        )

    async def write(
        self, change: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `change(connection, ...)` in a transaction, and commit it.

        The write lock is taken first, so what `change` reads cannot go stale. If the connection
        fails during the commit, a write that raises may still have been made.
        """
        try:
            async with asyncio.timeout(self._backend.write_seconds):
                return await asyncio.get_running_loop().run_in_executor(
                    self._writer, self._transact, Access.WRITE, lambda c: change(c, *args, **kwargs)
                )
        except TimeoutError as error:
            self._has_failed_to_write = True
            raise UnavailableError("the database does not answer") from error
        except UnavailableError:
            self._has_failed_to_write = True
            raise

    async def rebuild(self, change: Callable[[sa.Connection], None]) -> None:
        """Like `write`, for a change to the whole database, which may take any time."""
        await asyncio.to_thread(self._transact, Access.MIGRATE, change)

    async def check_writable(self) -> None:
        """Raise UnavailableError unless alerts can be stored.

        Reads go on working on a full disk, and so do writes that change nothing. So once a write
        has failed, only one that needs room shows that the trouble is over.
        """
        await asyncio.to_thread(self._backend.check_room)
        if self._has_failed_to_write:
            filler = secrets.token_hex(_PROBE_BYTES // 2)
            await self.write(notes.put, "health", "probe", filler)
            await self.write(notes.put, "health", "probe", None)
            self._has_failed_to_write = False

    async def close(self) -> None:
        """Wait for the transactions under way, and close every connection."""
        for threads in (self._writer, self._readers):
            await asyncio.to_thread(threads.shutdown)
        await asyncio.to_thread(self._backend.engine.dispose)

    def _migrate(self) -> None:
        revision = self._transact(Access.READ, _revision)
        if revision is None:
            revision = self._transact(Access.MIGRATE, _create)
        if revision != HEAD:
            # Alembic is large and slow to import, so this is done only here, and outside the lock.
            migrations = importlib.import_module("runlore.db.migrations")
            self._transact(Access.MIGRATE, migrations.upgrade)

    def _transact(self, access: Access, work: Callable[[sa.Connection], T]) -> T:
        try:
            with self._backend.engine.begin() as connection:
                self._backend.begin(connection, access)
                return work(connection)
        except (sa.exc.IntegrityError, sa.exc.DataError):
            raise  # the database works, and would refuse this again
        except sa.exc.DBAPIError as error:
            # After a failover, a connection that still works may be to a server that only reads.
            self._backend.engine.dispose()
            raise UnavailableError(f"the database failed: {_reason_of(error)}") from error


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(_VERSION.name):
        return None
    return str(connection.scalar(_VERSION.select()))


def _create(connection: sa.Connection) -> str:
    """Create the tables as they are now, with no migrations, and return the schema's revision."""
    revision = _revision(connection)
    if revision:  # another process has created them meanwhile
        return revision
    metadata.create_all(connection, checkfirst=False)
    _VERSION.create(connection)
    connection.execute(_VERSION.insert(), {"version_num": HEAD})
    return HEAD


def _reason_of(error: Exception) -> str:
    """Return an error's first line. PostgreSQL's later lines may quote a statement's values."""
    cause = error.orig if isinstance(error, sa.exc.DBAPIError) else error
    return one_line(str(cause).partition("\n")[0], _REASON_BYTES)
