"""Copies an SQLite database into an empty PostgreSQL one, with the same numbers for its rows."""

import sqlalchemy as sa

from runlore.db.schema import metadata
from runlore.db.sqlite import Sqlite
from runlore.util.errors import InputError

# An answer with its evidence is up to some hundred kilobytes.
_ROWS_PER_INSERT = 200


def require_empty(target: sa.Connection) -> None:
    """Raise InputError if any of RunLore's tables has a row."""
    existing = sa.inspect(target).get_table_names()
    for name in metadata.tables:
        if name in existing and target.scalar(sa.select(sa.exists().select_from(sa.table(name)))):
            raise InputError(
                f"the PostgreSQL database is not empty (its table {name} has rows); "
                "create a new one, and start no replica on it until it is restored"
            )


def copy_all(target: sa.Connection, backup: Sqlite) -> None:
    """Copy every table. Both databases have the newest schema."""
    require_empty(target)
    with backup.engine.connect() as source:
        for table in metadata.tables.values():
            try:
                for rows in source.execute(table.select()).mappings().partitions(_ROWS_PER_INSERT):
                    target.execute(table.insert(), [dict(row) for row in rows])
            except (ValueError, sa.exc.DataError, sa.exc.IntegrityError) as error:
                raise InputError(f"the backup's table {table.name} has a damaged row") from error
        # These are past the rows that were pruned, whose numbers the ledger still uses.
        sequences = source.exec_driver_sql("SELECT name, seq FROM sqlite_sequence")
        last_numbers = {row.name: row.seq for row in sequences}
    for name in metadata.tables:
        sequence = sa.func.pg_get_serial_sequence(name, "id")
        target.execute(sa.select(sa.func.setval(sequence, last_numbers.get(name, 0) + 1, False)))
