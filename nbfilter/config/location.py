"""Where a database is: a path, or a URL that may hold a password."""

import re


def is_url(database: str) -> bool:
    return "://" in database


def without_password(database: str) -> str:
    """Fit to print, even if the URL is malformed: all between the user's name and the last @ is hidden."""
    if not is_url(database):
        return database
    hidden = re.sub(r"(?is)(password=).*", r"\1***", database)
    return re.sub(r"(?s)(://[^:/@]*):.*@", r"\1:***@", hidden)
