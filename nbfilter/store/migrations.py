"""Create an SQLite file, or bring it up to the current format. Errors are the database's own.

Formats add tables, columns and indexes, and an added column starts as its type's zero. This module is
imported only when there is something to add, as sqlite-utils is slow to load.
"""

import sqlite3

from sqlite_utils import Database

from nbfilter.store import schema, seals, verdict_log
from nbfilter.store.database import Session


def migrate(connection: sqlite3.Connection, session: Session) -> None:
    """Runs inside the caller's transaction."""
    db = Database(connection, execute_plugins=False)
    for table in schema.TABLES:
        stored = db.table(table.name)
        if not stored.exists():
            stored.create(table.columns, pk=table.key[0] if len(table.key) == 1 else table.key)
        for name, kind in table.columns.items():
            if name not in stored.columns_dict:
                stored.add_column(name, kind)
                db.execute(f"UPDATE {table.name} SET {name} = ?", [kind()])
        for columns in table.indexes:
            stored.create_index(columns, if_not_exists=True)
    db.execute(f"{schema.STATE.insert()} ON CONFLICT DO NOTHING", schema.FIRST_STATE)
    seals.seal_old(session, schema.ENTRIES.columns)
    if db.table(verdict_log.OLD_EVENTS.name).exists():
        verdict_log.replace_old_events(session)
