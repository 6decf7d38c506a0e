"""Bring an SQLite file up to the current format. Imported only then, as sqlite-utils is slow to load."""

import sqlite3

from sqlite_utils import Database, Migrations

from nbfilter.store import schema


def _create(db: Database) -> None:
    for table in schema.TABLES:
        created = db.create_table(
            table.name, table.columns, pk=table.key[0] if len(table.key) == 1 else table.key
        )
        for columns in table.indexes:
            created.create_index(columns)
    db.execute(schema.FIRST_STATE)


def migrate(connection: sqlite3.Connection) -> None:
    """Runs inside the caller's transaction."""
    migrations = Migrations("nbfilter")
    migrations(name="format_1")(_create)
    migrations.apply(Database(connection, execute_plugins=False))
