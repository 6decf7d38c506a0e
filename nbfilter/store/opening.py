"""Open the database that a path or URL names."""

from nbfilter.config.location import is_url
from nbfilter.errors import InputError, StoreError
from nbfilter.store.database import Database
from nbfilter.store.sqlite import SqliteDatabase


def open_database(location: str) -> Database:
    if not location:
        raise InputError("the database's path is empty")
    if not is_url(location):
        return SqliteDatabase(location)
    if not location.startswith(("postgresql://", "postgres://")):
        raise StoreError("a database is a path, or a URL that starts with postgresql://")
    try:
        from nbfilter.store.postgres import PostgresDatabase
    except ImportError as error:
        raise StoreError("PostgreSQL needs psycopg; install nbfilter with its `postgresql` extra") from error
    return PostgresDatabase(location)
